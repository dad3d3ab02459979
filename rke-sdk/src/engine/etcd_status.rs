//! Reads what each etcd member reports about itself, with or without a quorum.

use std::collections::BTreeMap;

use super::Session;
use super::health::Prober;
use super::waiting::run_concurrently;
use crate::Result;
use crate::etcd_types::DatabaseSize;
use crate::plan::observed::{ContainerStatus, ObservedCluster};
use crate::render::{Component, get_etcd_quota};

pub(crate) struct MemberReport {
    pub database: DatabaseSize,
    /// The index of the last Raft entry that the member knows to be committed.
    pub raft_index: u64,
}

/// Returns the report of each member that responds, by host address.
pub(crate) async fn fetch_member_reports(
    session: &Session,
    observed: &ObservedCluster,
) -> Result<BTreeMap<String, MemberReport>> {
    if session.state.desired.certificates.is_empty() {
        return Ok(BTreeMap::new());
    }
    let prober = &Prober::new(&session.config, &session.state.desired.certificates)?;
    let requests = session.iter_all_hosts().filter_map(|host| {
        let container = observed.hosts.get(&host.address)?.get_active_container(Component::Etcd)?;
        (container.status == ContainerStatus::Running).then_some(async move {
            let connection = session.hosts.connect(host).await.ok()?;
            let status = prober.create_etcd_client(host, &connection).probe_status().await.ok()?;
            let size_in_use = if status.db_size_in_use == 0 { status.db_size } else { status.db_size_in_use };
            let database = DatabaseSize { size: status.db_size, size_in_use, quota: get_etcd_quota(&container.spec) };
            Some((host.address.clone(), MemberReport { database, raft_index: status.raft_index }))
        })
    });
    Ok(run_concurrently(session.context.concurrency, requests).await.into_iter().flatten().collect())
}
