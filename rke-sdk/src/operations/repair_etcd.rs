//! Defragments etcd, and recovers it from one member's data.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::prepared::{PreparedOperation, build_inputs, lock_and_observe, open_session};
use crate::config::{CheckedConfig, Host};
use crate::engine::converge::converge;
use crate::engine::etcd_status::fetch_member_reports;
use crate::engine::health::Prober;
use crate::engine::stale_state::compare_effective;
use crate::engine::waiting::run_concurrently;
use crate::engine::{ClusterContext, Session, UpOptions};
use crate::plan::maintenance::{list_running_hosts, plan_defragmentation, plan_recovery, select_hosts};
use crate::plan::observed::ObservedCluster;
use crate::plan::{Approval, Plan, RiskKind};
use crate::{Error, ErrorKind, Hint, Result};

async fn open_etcd_session(context: &ClusterContext) -> Result<Session> {
    let session = open_session(context).await?;
    if session.config.get_external_etcd().is_some() {
        return Err(Error::new(ErrorKind::Config, "cannot repair an external etcd (services.etcd.external_urls)"));
    }
    Ok(session)
}

pub(crate) async fn prepare_defragmentation(context: ClusterContext) -> Result<PreparedOperation> {
    let mut session = open_etcd_session(&context).await?;
    let planned = lock_and_observe(&mut session, &|_| false)
        .await
        .and_then(|observed| plan_defragmentation(&build_inputs(&session, &observed)).map(|plan| (observed, plan)));
    PreparedOperation::new(session, planned).await
}

pub(crate) async fn prepare_recovery(context: ClusterContext, host: String) -> Result<PreparedOperation> {
    let mut session = open_etcd_session(&context).await?;
    let survivor = select_hosts(&list_running_hosts(&session.history), &[host])?[0].clone();
    let planned = observe_and_plan_recovery(&mut session, &survivor).await;
    let mut operation = PreparedOperation::new(session, planned).await?;
    operation.continuation = Some(join_members);
    Ok(operation)
}

async fn observe_and_plan_recovery(session: &mut Session, survivor: &Host) -> Result<(ObservedCluster, Plan)> {
    let observed = lock_and_observe(session, &|_| true).await?;
    let (reports, ()) = futures::try_join!(
        fetch_member_reports(session, &observed),
        reject_hidden_quorum(session, &observed, survivor)
    )?;
    let raft_indexes: BTreeMap<_, _> =
        reports.into_iter().map(|(address, report)| (address, report.raft_index)).collect();
    plan_recovery(&build_inputs(session, &observed), survivor, &raft_indexes).map(|plan| (observed, plan))
}

/// Fails if a member whose host is unreachable over SSH has a quorum, as seen from `survivor`.
async fn reject_hidden_quorum(session: &Session, observed: &ObservedCluster, survivor: &Host) -> Result<()> {
    let connection = &session.hosts.connect(session.config.host(&survivor.address).unwrap_or(survivor)).await?;
    let prober = &Prober::new(&session.config, &session.state.desired.certificates)?;
    let mut hosts = list_running_hosts(&session.history);
    hosts.retain(|host| host.etcd && observed.unreachable.contains_key(&host.address));
    let probes = hosts.into_iter().map(|host| async move {
        prober.create_etcd_client(host, connection).check_health().await.ok()?;
        let message = "the host is unreachable over SSH, but its etcd member has a quorum; nothing was changed";
        Some(Error::new(ErrorKind::Refused, message).with_host(&host.address))
    });
    Error::join(run_concurrently(session.context.concurrency, probes).await.into_iter().flatten())
}

/// Runs `up`, which joins the other etcd hosts of the config, unless it would also apply unrelated pending changes.
fn join_members(session: &mut Session, mut options: UpOptions) -> BoxFuture<'_, Result<()>> {
    let strip_nodes = |config: &CheckedConfig| {
        let mut config = config.config().clone();
        config.nodes = None;
        config
    };
    async move {
        let Some(running) = session.history.get_baseline() else { return Ok(()) };
        if !compare_effective(&strip_nodes(running), &strip_nodes(&session.config)).is_empty() {
            let warning = "etcd is recovered with one member. No other member has joined, because the config has \
                           pending changes besides `nodes`";
            session.context.warn_with_hints(warning, [&Hint::ApplyPendingChanges]);
            return Ok(());
        }
        // Removing failed etcd hosts from the config is the way to recover without them.
        let removed = session.history.list_removed_hosts(&session.config).into_iter().filter(|host| host.etcd);
        for host in removed.collect::<Vec<_>>() {
            if session.hosts.connect(host).await.is_err() {
                options = options.allow(Approval::named(RiskKind::ManyNodes, &host.address));
            }
        }
        let result = converge(session, session.state.clone(), &options).await;
        result.map_err(|error| error.context("etcd is recovered, but not all members have joined").with_hint(Hint::Up))
    }
    .boxed()
}
