//! An anonymous temporary file, so that a killed run leaves no copy of the cluster's Secrets.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use tokio::io::AsyncWriteExt;

use crate::error::OrError;
use crate::{Error, ErrorKind, Result};

/// The snapshot size limit. etcd recommends a database of at most 8 GiB.
pub(crate) const MAX_GIB: u64 = 32;
const CHUNK_BYTES: u64 = 256 * 1024;
const IO_ERROR_MESSAGE: &str = "cannot read or write a temporary file in TMPDIR";

#[derive(Clone)]
pub(crate) struct Spool(Arc<File>);

impl Spool {
    pub fn new() -> Result<Self> {
        tempfile::tempfile().map(Self::from).or_error(ErrorKind::Storage, IO_ERROR_MESSAGE)
    }

    pub async fn collect(chunks: impl Stream<Item = Result<Bytes>>) -> Result<Self> {
        let (spool, mut chunks, mut size) = (Self::new()?, std::pin::pin!(chunks), 0);
        let mut file = tokio::fs::File::from_std(spool.open_at_start().or_error(ErrorKind::Storage, IO_ERROR_MESSAGE)?);
        while let Some(chunk) = chunks.try_next().await? {
            size += chunk.len() as u64;
            if size > MAX_GIB << 30 {
                return Err(Error::new(ErrorKind::Snapshot, format!("the snapshot is larger than {MAX_GIB} GiB")));
            }
            file.write_all(&chunk).await.or_error(ErrorKind::Storage, IO_ERROR_MESSAGE)?;
        }
        file.flush().await.or_error(ErrorKind::Storage, IO_ERROR_MESSAGE)?;
        Ok(spool)
    }

    pub fn get_size(&self) -> Result<u64> {
        self.0.metadata().map(|metadata| metadata.len()).or_error(ErrorKind::Storage, IO_ERROR_MESSAGE)
    }

    /// Returns a handle to the file at offset 0. All such handles share one file position.
    pub fn open_at_start(&self) -> io::Result<File> {
        let mut file = self.0.try_clone()?;
        file.rewind()?;
        Ok(file)
    }

    /// Streams the content. Several streams can be read concurrently.
    pub fn stream_chunks(&self) -> impl Stream<Item = io::Result<Bytes>> + Send + use<> {
        stream::try_unfold((self.0.clone(), 0), |(file, offset)| async move {
            let read = move || {
                let mut chunk = vec![0; CHUNK_BYTES as usize];
                let length = file.read_at(&mut chunk, offset)?;
                chunk.truncate(length);
                Ok((length > 0).then(|| (Bytes::from(chunk), (file, offset + length as u64))))
            };
            tokio::task::spawn_blocking(read).await?
        })
    }
}

impl From<File> for Spool {
    fn from(file: File) -> Self {
        Self(Arc::new(file))
    }
}

/// Runs blocking file I/O on Tokio's blocking thread pool.
pub(crate) async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_error(ErrorKind::Cancelled, "the Tokio runtime is shutting down")?
}
