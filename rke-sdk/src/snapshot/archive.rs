//! `rke`'s snapshot archive: a zip of `/backup/NAME`, etcd's database, and `/etc/kubernetes/NAME.rkestate`.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use aws_lc_rs::digest::{Context, Digest, SHA256, SHA256_OUTPUT_LEN};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::spool::{MAX_GIB, Spool, run_blocking};
use crate::error::OrError;
use crate::state::State;
use crate::{Error, ErrorKind, Result};

const MAX_STATE_BYTES: u64 = 64 << 20;
/// The offset and value of the magic number of bbolt, etcd's database format.
const MAGIC: (u64, [u8; 4]) = (16, 0xED0C_DAED_u32.to_le_bytes());

/// The contents of a verified archive.
pub(crate) struct ArchiveContents {
    /// The file that was unpacked.
    pub archive: Spool,
    pub database: Spool,
    pub state: Option<State>,
}

/// Verifies a database and zips it with the state.
pub(crate) async fn pack_archive(name: &str, database: Spool, state: Vec<u8>) -> Result<Spool> {
    let (name, archive) = (name.to_owned(), Spool::new()?);
    run_blocking(move || {
        verify_checksum(&database)?;
        write_zip(&name, &database, &state, &archive).or_error(ErrorKind::Storage, "cannot write the archive")?;
        Ok(archive)
    })
    .await
}

fn write_zip(name: &str, database: &Spool, state: &[u8], archive: &Spool) -> io::Result<()> {
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(2))
        .unix_permissions(0o600);
    let is_large = database.open_at_start()?.metadata()?.len() >= 1 << 31;
    let mut zip = ZipWriter::new(BufWriter::new(archive.open_at_start()?));
    zip.start_file(format!("/backup/{name}"), options.large_file(is_large))?;
    io::copy(&mut BufReader::with_capacity(1 << 20, database.open_at_start()?), &mut zip)?;
    zip.start_file(format!("/etc/kubernetes/{name}.rkestate"), options)?;
    zip.write_all(state)?;
    zip.finish()?.flush()
}

/// Unpacks and verifies an archive or a raw database. Entry names are not checked, so the file can be renamed.
pub(crate) async fn unpack_archive(archive: Spool) -> Result<ArchiveContents> {
    run_blocking(move || {
        let contents = if is_database(&archive) {
            ArchiveContents { database: archive.clone(), archive, state: None }
        } else {
            let database = Spool::new()?;
            let state = read_zip(&archive, Some(&database)).or_error(ErrorKind::Snapshot, "the archive is corrupt")?;
            ArchiveContents { archive, database, state: parse_state(state)? }
        };
        verify_checksum(&contents.database)?;
        Ok(contents)
    })
    .await
}

/// Returns the state in the local snapshot file `archive`, or `None` if it contains no state.
///
/// # Errors
/// If the file cannot be read, or is not a valid archive.
pub async fn read_state(archive: &Path) -> Result<Option<State>> {
    let path = archive.to_owned();
    run_blocking(move || {
        let state = std::fs::File::open(&path).and_then(|file| read_zip(&file.into(), None));
        parse_state(state.or_error(ErrorKind::Snapshot, format!("cannot read {}", path.display()))?)
    })
    .await
}

fn parse_state(bytes: Option<Vec<u8>>) -> Result<Option<State>> {
    let state = bytes.filter(|bytes| !bytes.trim_ascii().is_empty()).map(|bytes| State::from_bytes(&bytes));
    state.transpose().map_err(|error| error.context("the state in the archive is corrupt"))
}

fn read_zip(archive: &Spool, database: Option<&Spool>) -> io::Result<Option<Vec<u8>>> {
    let mut zip = ZipArchive::new(BufReader::new(archive.open_at_start()?))?;
    let names: Vec<String> = zip.file_names().map(|name| name.map(String::from)).collect::<Result<_, _>>()?;
    let (states, databases): (Vec<_>, Vec<_>) = names
        .iter()
        .filter(|name| !name.ends_with('/'))
        .partition(|name| name.ends_with(".rkestate") && !name.contains("backup/"));
    let [entry] = databases[..] else {
        return Err(io::Error::other(format!("the archive contains {} databases, expected 1", databases.len())));
    };
    if let Some(database) = database {
        let mut output = BufWriter::with_capacity(1 << 20, database.open_at_start()?);
        copy_entry(&mut zip, entry, MAX_GIB << 30, &mut output)?;
    }
    let Some(entry) = states.first() else { return Ok(None) };
    let mut state = Vec::new();
    copy_entry(&mut zip, entry, MAX_STATE_BYTES, &mut state)?;
    Ok(Some(state))
}

/// Copies the entry `name` to `output`. Reading an entry to its end verifies its CRC.
fn copy_entry(
    zip: &mut ZipArchive<impl Read + io::Seek>,
    name: &str,
    limit: u64,
    output: &mut impl Write,
) -> io::Result<()> {
    let entry = zip.by_name(name)?;
    let size = entry.size();
    if size > limit {
        return Err(io::Error::other(format!(
            "zip entry {name} is {size} bytes, over the limit of {} MiB",
            limit >> 20
        )));
    }
    if io::copy(&mut entry.take(size + 1), output)? > size {
        return Err(io::Error::other(format!("zip entry {name} exceeds its declared size of {size} bytes")));
    }
    output.flush()
}

fn is_database(file: &Spool) -> bool {
    let mut magic = [0; 4];
    file.open_at_start().and_then(|file| file.read_exact_at(&mut magic, MAGIC.0)).is_ok() && magic == MAGIC.1
}

/// Returns the SHA-256 of the first `length` bytes of `file`.
fn compute_digest(file: &Spool, length: u64) -> io::Result<Digest> {
    let (mut file, mut digest, mut buffer) =
        (file.open_at_start()?.take(length), Context::new(&SHA256), vec![0; 1 << 20]);
    while let read @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..read]);
    }
    Ok(digest.finish())
}

/// Converts a member's database file to a snapshot by appending its checksum. `copies` are two consecutive reads of
/// the file, and must be equal: otherwise etcd wrote to it during the reads.
pub(crate) async fn convert_database_file(copies: [Spool; 2]) -> Result<Spool> {
    run_blocking(move || {
        let [first, second] = copies
            .each_ref()
            .map(|copy| compute_digest(copy, u64::MAX).or_error(ErrorKind::Storage, "cannot read the database"));
        let (checksum, [database, _]) = (first?, copies);
        if checksum.as_ref() != second?.as_ref() {
            return Err(Error::new(ErrorKind::Snapshot, "the database file changed while it was read"));
        }
        let size = database.get_size()?;
        let appended = database.open_at_start().and_then(|file| file.write_all_at(checksum.as_ref(), size));
        appended.or_error(ErrorKind::Storage, "cannot write the database").map(|()| database)
    })
    .await
}

/// Verifies the SHA-256 checksum that etcd appends to a snapshot.
fn verify_checksum(database: &Spool) -> Result<()> {
    let length = database.get_size()?.saturating_sub(SHA256_OUTPUT_LEN as u64);
    let has_valid_checksum = || -> io::Result<bool> {
        let mut checksum = [0; SHA256_OUTPUT_LEN];
        let has_checksum = database.open_at_start()?.read_exact_at(&mut checksum, length).is_ok();
        Ok(has_checksum && compute_digest(database, length)?.as_ref() == checksum)
    };
    if is_database(database) && has_valid_checksum().or_error(ErrorKind::Storage, "cannot read the database")? {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Snapshot, "the database is corrupt or truncated: its checksum does not match"))
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn create_spool(bytes: &[u8]) -> Spool {
        let spool = Spool::new().unwrap();
        spool.open_at_start().unwrap().write_all(bytes).unwrap();
        spool
    }

    async fn read_bytes(spool: &Spool) -> Vec<u8> {
        spool.stream_chunks().try_collect::<Vec<_>>().await.unwrap().concat()
    }

    fn build_database() -> Vec<u8> {
        let mut pages: Vec<u8> = (0..4096_u32).map(|index| (index * index % 251) as u8).collect();
        pages[16..20].copy_from_slice(&MAGIC.1);
        pages.extend(aws_lc_rs::digest::digest(&SHA256, &pages).as_ref());
        pages
    }

    async fn build_archive() -> Vec<u8> {
        read_bytes(
            &pack_archive("one", create_spool(&build_database()), State::default().to_file_bytes()).await.unwrap(),
        )
        .await
    }

    #[tokio::test]
    async fn archive_has_rke_compatible_entries() {
        let zip = ZipArchive::new(io::Cursor::new(build_archive().await)).unwrap();
        let names: Vec<_> = zip.file_names().map(Result::unwrap).collect();
        assert_eq!(names, ["/backup/one", "/etc/kubernetes/one.rkestate"]);

        let contents = unpack_archive(create_spool(&build_archive().await)).await.unwrap();
        assert_eq!((read_bytes(&contents.database).await, contents.state), (build_database(), Some(State::default())));
        assert_eq!(unpack_archive(create_spool(&build_database())).await.unwrap().state, None);
    }

    #[tokio::test]
    async fn pack_and_unpack_reject_truncated_database() {
        let truncated = &build_database()[..2048];
        assert!(pack_archive("one", create_spool(truncated), Vec::new()).await.is_err());
        assert!(unpack_archive(create_spool(truncated)).await.is_err());
        assert!(unpack_archive(create_spool(b"")).await.is_err());
    }

    #[tokio::test]
    async fn database_file_becomes_snapshot_only_if_both_reads_are_equal() {
        let snapshot = build_database();
        let file = &snapshot[..4096];
        let converted = convert_database_file([create_spool(file), create_spool(file)]).await.unwrap();
        assert_eq!(read_bytes(&converted).await, snapshot);
        assert!(convert_database_file([create_spool(file), create_spool(&file[1..])]).await.is_err());
    }

    #[tokio::test]
    async fn unpack_rejects_oversized_state() {
        let mut zip = build_archive().await;
        // The state is the last entry of the central directory, and its uncompressed size is at offset 24.
        let entry = zip.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
        zip[entry + 24..entry + 28].copy_from_slice(&(1_u32 << 30).to_le_bytes());
        let error = format!("{:#}", unpack_archive(create_spool(&zip)).await.err().unwrap());
        assert!(error.ends_with("over the limit of 64 MiB"), "{error}");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn unpack_never_returns_corrupt_database(offset: prop::sample::Index, flip in 1..=255_u8, should_truncate: bool) {
            tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
                let mut corrupted = build_archive().await;
                let offset = offset.index(corrupted.len());
                if should_truncate { corrupted.truncate(offset) } else { corrupted[offset] ^= flip }
                if let Ok(contents) = unpack_archive(create_spool(&corrupted)).await {
                    assert_eq!(read_bytes(&contents.database).await, build_database());
                }
            });
        }
    }
}
