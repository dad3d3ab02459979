//! Takes a snapshot from an etcd member, and stores the archive on every etcd host.

use std::cmp::Reverse;
use std::collections::VecDeque;

use jiff::Timestamp;

use super::Session;
use super::host_access::{build_bind, ensure_tools_image, find_etcd_storage};
use super::waiting::run_concurrently;
use crate::etcd_types::AlarmKind;
use crate::plan::paths::{ETCD_DATA_DIR, HOST_ETCD_DIR};
use crate::remote::connection::HostConnection;
use crate::remote::docker::FileAccess;
use crate::remote::etcd::Etcd;
use crate::remote::transport::Tls;
use crate::snapshot::inventory::format_automatic_name;
use crate::snapshot::on_host::StoreMode;
use crate::snapshot::spool::Spool;
use crate::snapshot::{archive, on_host};
use crate::state::State;
use crate::{Error, ErrorKind, Result, config, pki};

/// Returns the name of the automatic snapshot before an upgrade, a membership change or a restore.
pub(crate) fn generate_safety_snapshot_name(reason: &str) -> String {
    format_automatic_name(reason, Timestamp::now())
}

/// Whether this member has a `CORRUPT` alarm. Returns `false` if a request fails, so that the snapshot is still taken.
async fn is_corrupt(etcd: &Etcd) -> bool {
    let mut alarms = etcd.list_alarms().await.unwrap_or_default();
    alarms.retain(|alarm| alarm.kind == AlarmKind::Corrupt);
    !alarms.is_empty()
        && etcd.get_status().await.is_ok_and(|status| alarms.iter().any(|alarm| alarm.member_id == status.member_id))
}

/// Saves a snapshot that includes `state` on every etcd host.
pub(crate) async fn save_snapshot_on_hosts(session: &Session, state: &State, name: &str) -> Result<()> {
    store_on_hosts(session, name, &create_archive(session, state, name).await?, false).await.map(drop)
}

/// Returns the hosts that have the etcd role in the config or the state, including those that are being removed.
pub(crate) fn list_etcd_hosts(session: &Session) -> Vec<&config::Host> {
    session.iter_all_hosts().filter(|host| session.history.has_had_etcd(host)).collect()
}

/// Whether any reachable member has a quorum.
pub(crate) async fn has_quorum(session: &Session, state: &State) -> Result<bool> {
    let tls = &Tls::from_bundle(&state.desired.certificates, pki::NODE)?;
    let probes = list_etcd_hosts(session).into_iter().map(|host| async move {
        Etcd::new(&session.hosts.connect(host).await?, &host.internal_address, tls).check_health().await
    });
    Ok(run_concurrently(session.context.concurrency, probes).await.iter().any(Result::is_ok))
}

pub(crate) async fn create_archive(session: &Session, state: &State, name: &str) -> Result<Spool> {
    let tls = Tls::from_bundle(&state.desired.certificates, pki::NODE)?;
    let mut failures = String::new();
    let members = session.hosts.connect_reachable(list_etcd_hosts(session)).await;
    let mut queue: VecDeque<_> = members.iter().map(|member| (member, false)).collect();
    while let Some((member @ (host, connection), is_known_corrupt)) = queue.pop_front() {
        let etcd = Etcd::new(connection, &host.internal_address, &tls);
        let attempt = async {
            // A member that is partitioned from the quorum would return stale data.
            etcd.check_health().await?;
            if is_known_corrupt {
                session.context.warn(format!("{name} is taken from {}, which has a CORRUPT alarm", host.address));
            } else if is_corrupt(&etcd).await {
                return Ok(None);
            }
            let database = Spool::collect(etcd.stream_snapshot().await?).await?;
            archive::pack_archive(name, database, state.to_file_bytes()).await.map(Some)
        };
        match attempt.await {
            Ok(Some(archive)) => return Ok(archive),
            Ok(None) => queue.push_back((member, true)),
            Err(error) => failures += &format!("\n  {:#}", error.with_host(&host.address)),
        }
    }
    Err(Error::new(ErrorKind::Snapshot, format!("no etcd member returned a snapshot{failures}")).with_retryable(true))
}

/// Creates an archive from one member's own data, which can lack the last writes. Returns it with the member's address.
///
/// It uses the responding member with the highest Raft index, or else the first database file that can be read.
pub(crate) async fn create_archive_without_quorum(
    session: &Session,
    state: &State,
    name: &str,
) -> Result<(Spool, String)> {
    let tls = &Tls::from_bundle(&state.desired.certificates, pki::NODE)?;
    let members = session.hosts.connect_reachable(list_etcd_hosts(session)).await;
    let probes = members.iter().map(|(host, connection)| async move {
        let etcd = Etcd::new(connection, &host.internal_address, tls);
        (etcd.probe_status().await.ok().map(|status| status.raft_index), etcd, *host, connection)
    });
    let mut candidates = run_concurrently(session.context.concurrency, probes).await;
    candidates.sort_by_key(|(raft_index, _, host, _)| (Reverse(*raft_index), &host.address));
    let mut failures = String::new();
    for (raft_index, etcd, host, connection) in candidates {
        let attempt = async {
            let database = match raft_index {
                Some(_) => Spool::collect(etcd.stream_snapshot().await?).await?,
                None => read_database_file(session, host, connection).await?,
            };
            archive::pack_archive(name, database, state.to_file_bytes()).await
        };
        match attempt.await {
            Ok(archive) => return Ok((archive, host.address.clone())),
            Err(error) => failures += &format!("\n  {:#}", error.with_host(&host.address)),
        }
    }
    Err(Error::new(ErrorKind::Snapshot, format!("no etcd member's own data could be read{failures}"))
        .with_retryable(true))
}

/// Reads the database of a member that is stopped, or that has not served clients since it started.
async fn read_database_file(session: &Session, host: &config::Host, connection: &HostConnection) -> Result<Spool> {
    let (docker, storage) = (connection.docker(), find_etcd_storage(session, host));
    let default_bind = || build_bind(session, host, connection, HOST_ETCD_DIR, ETCD_DATA_DIR);
    let bind = storage.find_extra_data_bind().cloned().unwrap_or_else(default_bind);
    let access = FileAccess::Helper { image: ensure_tools_image(session, connection).await?, bind };
    let (container, path) =
        (docker.acquire_file_container(&access).await?, format!("{}/member/snap/db", storage.data_directory));
    let download = || async {
        let file = on_host::download_file(docker, &container, &path).await?;
        file.ok_or_else(|| Error::new(ErrorKind::Snapshot, "the host has no etcd database"))
    };
    let result = async { archive::convert_database_file([download().await?, download().await?]).await };
    docker.release_file_container(&access, &container, result.await).await
}

pub(crate) async fn store_on_hosts(
    session: &Session,
    name: &str,
    archive: &Spool,
    overwrite: bool,
) -> Result<Vec<String>> {
    let store = |host: &'_ config::Host| {
        let host = host.clone();
        async move {
            let connection = match session.hosts.connect(&host).await {
                Ok(connection) => connection,
                Err(error) => {
                    session
                        .context
                        .warn_with_hints(format!("{name} is not stored on every etcd host: {error:#}"), error.hints());
                    return Ok(None);
                }
            };
            let work = async {
                let image = ensure_tools_image(session, &connection).await?;
                let mode = if overwrite { StoreMode::Overwrite } else { StoreMode::Create };
                on_host::store_archive(&connection, &image, name, archive, mode).await
            };
            session
                .context
                .run_activity(Some(&host.address), format!("store {name}.zip"), work)
                .await
                .map(|()| Some(host.address.clone()))
        }
    };
    let results = run_concurrently(session.context.concurrency, list_etcd_hosts(session).into_iter().map(store)).await;
    Error::join(results.iter().filter_map(|result| result.clone().err()))?;
    let mut hosts: Vec<_> = results.into_iter().flatten().flatten().collect();
    hosts.sort();
    Ok(hosts)
}
