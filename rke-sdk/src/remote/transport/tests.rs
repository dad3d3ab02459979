//! The HTTP client's inactivity timeout.

use std::time::Duration;

use bytes::Bytes;
use futures::{TryStreamExt, stream};
use http::Request;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::sleep;

use super::*;
use crate::ErrorKind;

const CHUNK: &[u8] = &[b'x'; 256 << 10];
const CHUNK_COUNT: usize = 64;
const CHUNK_INTERVAL: Duration = Duration::from_millis(50);

/// A server that reads an upload and then sends a download, at one chunk per interval.
#[derive(Clone, Copy)]
struct SlowServer {
    /// It stalls after transferring this many chunks.
    chunk_limit: usize,
}

impl SlowServer {
    async fn serve_connection(self, mut stream: DuplexStream) -> std::io::Result<()> {
        for index in 0..2 * CHUNK_COUNT {
            if index == self.chunk_limit {
                return std::future::pending().await;
            }
            sleep(CHUNK_INTERVAL).await;
            if index < CHUNK_COUNT {
                stream.read_exact(&mut vec![0; CHUNK.len()]).await?;
                continue;
            }
            if index == CHUNK_COUNT {
                let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", CHUNK.len() * CHUNK_COUNT);
                stream.write_all(head.as_bytes()).await?;
            }
            stream.write_all(CHUNK).await?;
        }
        stream.read_to_end(&mut Vec::new()).await.map(drop)
    }

    /// Returns the number of bytes downloaded.
    async fn run_transfer(self, timeout: Duration) -> Result<usize> {
        let client = HttpClient::new("node-1", Arc::new(self), ServiceAddress::Docker, ErrorKind::Docker, timeout);
        let upload = Body::from_stream(stream::iter((0..CHUNK_COUNT).map(|_| Ok(Bytes::from_static(CHUNK)))));
        let download = client.send(Request::put("/").body(upload)).await?.into_chunks();
        download.try_fold(0, |total, chunk| async move { Ok(total + chunk.len()) }).await
    }
}

impl Dialer for SlowServer {
    fn docker(&self) -> BoxFuture<'_, Result<BoxStream>> {
        let (client, server) = tokio::io::duplex(64 << 10);
        tokio::spawn(self.serve_connection(server));
        Box::pin(async { Ok(Box::new(client) as _) })
    }

    fn tcp<'a>(&'a self, _: &'a str, _: u16) -> BoxFuture<'a, Result<BoxStream>> {
        unreachable!()
    }
}

/// Shorter than the upload, and than the download.
const TIMEOUT: Duration = CHUNK_INTERVAL.saturating_mul(CHUNK_COUNT as u32 * 3 / 4);

#[tokio::test]
async fn active_transfer_does_not_time_out() {
    assert_eq!(SlowServer { chunk_limit: usize::MAX }.run_transfer(TIMEOUT).await.unwrap(), CHUNK.len() * CHUNK_COUNT);
}

#[tokio::test]
async fn stalled_upload_times_out() {
    let error = SlowServer { chunk_limit: 2 }.run_transfer(4 * CHUNK_INTERVAL).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
}
