//! Lists, copies and deletes the stored snapshots of a cluster.

use jiff::Timestamp;

use super::Session;
use super::host_access::ensure_tools_image;
use super::snapshot_store::list_etcd_hosts;
use super::waiting::run_concurrently;
use crate::config::Host;
use crate::remote::connection::HostConnection;
use crate::remote::s3::Bucket;
use crate::snapshot::archive::unpack_archive;
use crate::snapshot::on_host::{self, StoreMode};
use crate::snapshot::spool::Spool;
use crate::snapshot::{SnapshotInfo, SnapshotList, replication, retention};
use crate::{Error, ErrorKind, Hint, Result};

/// Returns the connection to `host`, and a tools image that is present on it.
pub(crate) async fn connect_with_tools(session: &Session, host: &Host) -> Result<(HostConnection, String)> {
    let connection = session.hosts.connect(host).await?;
    ensure_tools_image(session, &connection).await.map(|image| (connection, image))
}

/// Lists the snapshots in `bucket`, and on the hosts that have the etcd role in the config or the state.
pub(crate) async fn list_snapshots(session: &Session, bucket: Option<&Bucket>) -> SnapshotList {
    list_snapshots_on_hosts(session, list_etcd_hosts(session), bucket).await
}

pub(crate) async fn list_snapshots_on_hosts(
    session: &Session,
    hosts: Vec<&Host>,
    bucket: Option<&Bucket>,
) -> SnapshotList {
    let on_hosts = hosts.into_iter().map(|host| async move {
        list_host_copies(session, host).await.map_err(|error| error.with_host(&host.address))
    });
    let in_bucket = async {
        let Some(bucket) = bucket else { return Ok(vec![]) };
        let copies = bucket.list_snapshots().await?.into_iter().map(|entry| SnapshotInfo {
            s3_url: Some(bucket.get_url(&entry.name)),
            ..SnapshotInfo::new(entry.name, entry.time, entry.size)
        });
        Ok(copies.collect())
    };
    let (mut listings, in_bucket) = futures::join!(run_concurrently(session.context.concurrency, on_hosts), in_bucket);
    listings.push(in_bucket);
    let errors = listings.iter().filter_map(|listing| listing.as_ref().err().cloned()).collect();
    SnapshotList::from_copies(listings.into_iter().flatten().flatten(), errors)
}

pub(crate) async fn list_host_copies(session: &Session, host: &Host) -> Result<Vec<SnapshotInfo>> {
    let (connection, image) = connect_with_tools(session, host).await?;
    let copies = on_host::list_snapshots(&connection, &image, &[]).await?.into_iter();
    Ok(copies
        .map(|copy| SnapshotInfo { hosts: vec![copy.host], ..SnapshotInfo::new(copy.name, copy.time, copy.size) })
        .collect())
}

pub(crate) async fn fetch_host_copy(session: &Session, host: &Host, name: &str) -> Result<Option<Spool>> {
    let (connection, image) = connect_with_tools(session, host).await?;
    on_host::fetch_archive(&connection, &image, name).await
}

pub(crate) async fn delete_host_copies(session: &Session, host: &Host, names: &[String]) -> Result<()> {
    let (connection, image) = connect_with_tools(session, host).await?;
    on_host::delete_snapshots(&connection, &image, names).await
}

/// Applies the retention of automatic snapshots. The run has already succeeded, so a failure is only a warning.
pub(crate) async fn delete_expired_snapshots(session: &Session) {
    let list = list_snapshots(session, None).await;
    let expired = &retention::select_expired(&list.snapshots, Timestamp::now());
    let deletions = list_etcd_hosts(session).into_iter().map(|host| async move {
        let on_host = expired.iter().filter(|snapshot| snapshot.hosts.contains(&host.address));
        let names: Vec<String> = on_host.map(|snapshot| snapshot.name.clone()).collect();
        if names.is_empty() {
            return;
        }
        let description = format!("delete the expired snapshots {}", names.join(", "));
        let deletion = delete_host_copies(session, host, &names);
        if let Err(error) = session.context.run_activity(Some(&host.address), description, deletion).await {
            session.context.warn(format!("{error:#}"));
        }
    });
    run_concurrently(session.context.concurrency, deletions).await;
}

/// Copies snapshots to the config's etcd hosts. Fails only if a snapshot would remain on none of them.
pub(crate) async fn replicate_snapshots(session: &Session) -> Result<()> {
    let SnapshotList { snapshots, errors } = list_snapshots(session, None).await;
    let find_error = |host: &Host| errors.iter().find(|error| error.host() == Some(&host.address));
    let is_remaining = |address: &str| session.config.host(address).is_some_and(|host| host.etcd);
    for host in list_etcd_hosts(session).into_iter().filter(|host| !is_remaining(&host.address)) {
        if let (Some(error), Ok(_)) = (find_error(host), session.hosts.connect(host).await) {
            return Err(error.clone().context("cannot list the snapshots of a host that leaves etcd"));
        }
    }
    let targets = session.config.etcd_hosts().filter(|host| find_error(host).is_none());
    let targets: Vec<&str> = targets.map(|host| host.address.as_str()).collect();
    for (snapshot, targets) in replication::select_copies(&snapshots, &targets) {
        session.check_not_cancelled()?;
        let results = match fetch_best_copy(session, snapshot).await {
            Ok(archive) => store_copies(session, snapshot, &archive, &targets).await,
            Err(error) => vec![Err(error)],
        };
        let has_copy = results.iter().any(Result::is_ok) || snapshot.hosts.iter().any(|host| is_remaining(host));
        match Error::join(results.into_iter().filter_map(Result::err)) {
            Ok(()) => {}
            Err(error) if has_copy => session.context.warn(format!("cannot copy {}: {error:#}", snapshot.name)),
            Err(error) => {
                let context = format!("cannot copy {}, which no remaining etcd host has", snapshot.name);
                return Err(error.context(context).with_hint(Hint::PruneSnapshots));
            }
        }
    }
    Ok(())
}

/// Returns the first valid copy, or else any copy: an archive that this crate cannot read may still be of use.
async fn fetch_best_copy(session: &Session, snapshot: &SnapshotInfo) -> Result<Spool> {
    let mut fallback = Err(Error::new(ErrorKind::Snapshot, "the snapshot was deleted after it was listed"));
    for host in list_etcd_hosts(session).into_iter().filter(|host| snapshot.hosts.contains(&host.address)) {
        match fetch_host_copy(session, host, &snapshot.name).await.transpose() {
            Some(Ok(archive)) if snapshot.hosts.len() == 1 || unpack_archive(archive.clone()).await.is_ok() => {
                return Ok(archive);
            }
            Some(result) => fallback = fallback.or(result),
            None => {}
        }
    }
    fallback
}

async fn store_copies(
    session: &Session,
    snapshot: &SnapshotInfo,
    archive: &Spool,
    targets: &[&str],
) -> Vec<Result<()>> {
    let stores = targets.iter().filter_map(|address| session.config.host(address)).map(|host| {
        session.context.run_activity(Some(&host.address), format!("store {}.zip", snapshot.name), async move {
            let (connection, image) = connect_with_tools(session, host).await?;
            on_host::store_archive(&connection, &image, &snapshot.name, archive, StoreMode::Copy(snapshot.time)).await
        })
    });
    run_concurrently(session.context.concurrency, stores).await
}
