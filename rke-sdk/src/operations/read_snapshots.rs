//! Lists, downloads and verifies snapshots. None of these operations needs the state or the lock.

use std::path::{Path, PathBuf};

use rancher_sdk_core::input::create_private_file;

use crate::engine::snapshot_search::{Location, find_snapshot, unpack_file};
use crate::engine::{ClusterContext, Session, snapshot_inventory};
use crate::error::OrError;
use crate::models::S3BackupConfig;
use crate::remote::s3::Bucket;
use crate::snapshot::archive::ArchiveContents;
use crate::snapshot::spool::run_blocking;
use crate::snapshot::{SnapshotList, open_bucket, reject_external_etcd, validate_name};
use crate::{Error, ErrorKind, Result};

/// Options for listing, downloading and verifying snapshots.
#[derive(Clone, Debug, Default)]
pub struct LookupOptions {
    s3: Option<S3BackupConfig>,
}

impl LookupOptions {
    /// Searches `bucket` instead of the config's bucket.
    #[must_use]
    pub fn with_s3(self, bucket: S3BackupConfig) -> Self {
        Self { s3: Some(bucket) }
    }
}

/// The result of verifying one copy of a snapshot.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifiedCopy {
    /// The copy's S3 URL or local path, or its host and directory as `ADDRESS:DIRECTORY`.
    pub location: String,
    /// Whether the archive is valid and contains the cluster's keys, which a restore otherwise reads from the state.
    pub has_state: bool,
    /// Why the copy is invalid or could not be read. `None` if it is valid.
    pub error: Option<Error>,
}

impl VerifiedCopy {
    fn new(location: String, result: Result<ArchiveContents>) -> Self {
        let state = result.as_ref().ok().and_then(|contents| contents.state.as_ref());
        let has_state = state.is_some_and(|state| !state.desired.certificates.is_empty());
        Self { location, has_state, error: result.err() }
    }
}

/// Verifies the zip structure, the database's checksum and the state of the local archive at `path`.
pub async fn verify_file(path: &Path) -> VerifiedCopy {
    VerifiedCopy::new(path.display().to_string(), unpack_file(path).await)
}

async fn open_locations(context: &ClusterContext, options: &LookupOptions) -> Result<(Session, Option<Bucket>)> {
    let session = Session::open_leniently(context).await?;
    reject_external_etcd(&session.config)?;
    let bucket = open_bucket(options.s3.as_ref(), &session.config).await?;
    Ok((session, bucket))
}

pub(crate) async fn list_snapshots(context: ClusterContext, options: LookupOptions) -> Result<SnapshotList> {
    let (session, bucket) = open_locations(&context, &options).await?;
    Ok(snapshot_inventory::list_snapshots(&session, bucket.as_ref()).await)
}

pub(crate) async fn download_snapshot(
    context: ClusterContext,
    name: String,
    path: PathBuf,
    options: LookupOptions,
) -> Result<u64> {
    let name = validate_name(&name)?;
    if path.exists() {
        return Err(Error::new(ErrorKind::Refused, format!("{} already exists", path.display())));
    }
    let (session, bucket) = open_locations(&context, &options).await?;
    let locations = Location::list_all(&session, bucket.as_ref());
    let search = find_snapshot(&session, name, &locations);
    let archive = context.run_activity(None, format!("fetch and verify {name}"), search).await?.archive;
    run_blocking(move || {
        let created = archive.open_at_start().and_then(|mut content| create_private_file(&path, &mut content));
        created.or_error(ErrorKind::Storage, format!("cannot write {}", path.display()))
    })
    .await
}

pub(crate) async fn verify_snapshot(
    context: ClusterContext,
    name: String,
    options: LookupOptions,
) -> Result<Vec<VerifiedCopy>> {
    let name = validate_name(&name)?;
    let (session, bucket) = open_locations(&context, &options).await?;
    let locations = Location::list_all(&session, bucket.as_ref());
    let mut copies = vec![];
    // One copy at a time, because each needs temporary space for its archive and its database.
    for location in &locations {
        session.check_not_cancelled()?;
        let result = location.fetch_verified(&session, name).await.transpose();
        copies.extend(result.map(|result| VerifiedCopy::new(location.describe(name), result)));
    }
    if copies.is_empty() {
        // The search's error lists the snapshots that exist.
        find_snapshot(&session, name, &locations).await?;
    }
    Ok(copies)
}
