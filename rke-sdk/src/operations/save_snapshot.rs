//! Saves one snapshot on every etcd host, and in S3 if a bucket is configured.

use std::time::Duration;

use jiff::Timestamp;

use crate::engine::host_access::ensure_tools_image;
use crate::engine::running_state::require_running_state;
use crate::engine::snapshot_store::{
    create_archive, create_archive_without_quorum, has_quorum, list_etcd_hosts, store_on_hosts,
};
use crate::engine::waiting::run_concurrently;
use crate::engine::{ClusterContext, Session};
use crate::models::S3BackupConfig;
use crate::remote::s3::Bucket;
use crate::snapshot::spool::Spool;
use crate::snapshot::{on_host, open_bucket, reject_external_etcd, validate_name};
use crate::state::State;
use crate::{Error, ErrorKind, Hint, Result};

/// Options for [`Cluster::save_snapshot`](crate::Cluster::save_snapshot).
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    name: Option<String>,
    s3: Option<S3BackupConfig>,
    overwrite: bool,
}

impl SaveOptions {
    /// Sets the snapshot's name. The default is `rke_etcd_snapshot_TIME`.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Uploads the snapshot to `bucket` instead of the config's bucket.
    #[must_use]
    pub fn with_s3(self, bucket: S3BackupConfig) -> Self {
        Self { s3: Some(bucket), ..self }
    }

    /// Replaces an existing snapshot of the same name, on the hosts and in S3. By default that is an error.
    #[must_use]
    pub fn with_overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }
}

/// A snapshot that has been verified and stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SavedSnapshot {
    /// The name to pass to `restore_snapshot`.
    pub name: String,
    /// The archive's size in bytes.
    pub size: u64,
    /// The addresses of the hosts that store the archive, at `/opt/rke/etcd-snapshots/NAME.zip`.
    pub hosts: Vec<String>,
    /// The URL of the uploaded archive, such as `s3://bucket/folder/NAME.zip`.
    pub s3_url: Option<String>,
    /// Whether etcd had a quorum. If not, the snapshot has one member's data, which can lack the last writes.
    pub had_quorum: bool,
}

pub(crate) async fn save_snapshot(context: ClusterContext, options: SaveOptions) -> Result<SavedSnapshot> {
    let requested_name = options.name.as_deref().map(validate_name).transpose()?;
    let session = Session::open_leniently(&context).await?;
    reject_external_etcd(&session.config)?;
    let choose_destination = async {
        let bucket = open_bucket(options.s3.as_ref(), &session.config).await?;
        let name = choose_name(&session, requested_name, options.overwrite, bucket.as_ref()).await?;
        Ok::<_, Error>((bucket, name))
    };
    // Not `try_join`: a cancelled branch would leave its helper container on the host.
    let (destination, state) = futures::join!(choose_destination, get_state_to_archive(&session));
    let ((bucket, name), state) = (destination?, state?);

    let (archive, had_quorum) =
        context.run_activity(None, "take the snapshot", take_snapshot(&session, &state, &name)).await?;
    let upload = async {
        let Some(bucket) = &bucket else { return Ok(None) };
        let (url, upload) = (bucket.get_url(&name), bucket.upload(&name, archive.stream_chunks(), options.overwrite));
        context.run_activity(None, format!("upload {url}"), upload).await.map(|()| Some(url))
    };
    let (hosts, s3_url) = futures::join!(store_on_hosts(&session, &name, &archive, options.overwrite), upload);
    Error::join(hosts.clone().err().into_iter().chain(s3_url.clone().err()))?;
    session.hosts.connector.finish().await?;
    Ok(SavedSnapshot { name, size: archive.get_size()?, hosts: hosts?, s3_url: s3_url?, had_quorum })
}

/// Returns the archive, and whether it comes from a member with a quorum.
async fn take_snapshot(session: &Session, state: &State, name: &str) -> Result<(Spool, bool)> {
    let error = match create_archive(session, state, name).await {
        Ok(archive) => return Ok((archive, true)),
        Err(error) if has_quorum(session, state).await? => return Err(error),
        Err(error) => error,
    };
    let (archive, address) = create_archive_without_quorum(session, state, name)
        .await
        .map_err(|second_error| error.with_suffix(&format!("\n{second_error}")))?;
    session.context.warn_with_hints(
        format!("etcd has no quorum, so {name} has the data of {address} alone, which can lack the last writes"),
        [&Hint::RecoverEtcd],
    );
    Ok((archive, false))
}

fn generate_name() -> String {
    format!("rke_etcd_snapshot_{}", Timestamp::now().strftime("%FT%TZ"))
}

async fn get_state_to_archive(session: &Session) -> Result<State> {
    match require_running_state(session).await {
        // etcd may be healthy while the control plane is down, and a snapshot must still be possible then.
        Err(error) if error.kind() == ErrorKind::State && !session.state.desired.certificates.is_empty() => {
            Ok(session.state.clone())
        }
        running => running,
    }
}

/// Returns `requested_name` or a generated name. Fails if the name is in use and `overwrite` is not set.
async fn choose_name(
    session: &Session,
    requested_name: Option<&str>,
    overwrite: bool,
    bucket: Option<&Bucket>,
) -> Result<String> {
    let name = requested_name.map_or_else(generate_name, str::to_owned);
    let locations = if overwrite { Vec::new() } else { find_copies(session, &name, bucket).await };
    if locations.is_empty() {
        return Ok(name);
    }
    if requested_name.is_none() {
        // Generated names have a resolution of one second.
        tokio::time::sleep(Duration::from_secs(1)).await;
        return Ok(generate_name());
    }
    let message = format!("snapshot {name} already exists on {}; nothing was changed", locations.join(", "));
    Err(Error::new(ErrorKind::Refused, message).with_hint(Hint::OverwriteSnapshot))
}

/// Returns the host addresses and the S3 URL at which the snapshot `name` exists.
///
/// A failed lookup is ignored, so that it does not prevent the other copies. Each upload checks again.
async fn find_copies(session: &Session, name: &str, bucket: Option<&Bucket>) -> Vec<String> {
    let on_hosts = list_etcd_hosts(session).into_iter().map(|host| async move {
        let connection = session.hosts.connect(host).await.ok()?;
        let image = ensure_tools_image(session, &connection).await.ok()?;
        on_host::has_snapshot(&connection, &image, name).await.ok()?.then(|| host.address.clone())
    });
    let in_bucket = async {
        let bucket = bucket?;
        bucket.has_snapshot(name).await.ok()?.then(|| bucket.get_url(name))
    };
    let (on_hosts, in_bucket) = futures::join!(run_concurrently(session.context.concurrency, on_hosts), in_bucket);
    let mut locations: Vec<_> = on_hosts.into_iter().flatten().chain(in_bucket).collect();
    locations.sort();
    locations
}
