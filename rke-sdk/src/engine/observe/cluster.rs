//! Inspects all hosts concurrently, and then etcd and the Kubernetes API through them.

use tracing::Instrument;

use super::{api, host};
use crate::engine::Session;
use crate::engine::health::Prober;
use crate::engine::spans::create_host_span;
use crate::engine::waiting::run_concurrently;
use crate::etcd_types::{Alarm, Member};
use crate::pki::Bundle;
use crate::plan::observed::{ObservedApi, ObservedCluster};
use crate::remote::connection::HostConnection;
use crate::remote::etcd::retry_during_election;
use crate::remote::kubernetes::Kubernetes;
use crate::render::Component;
use crate::{ErrorKind, Result, config};

pub(crate) type HostFilter<'a> = dyn Fn(&config::Host) -> bool + Sync + 'a;

/// Observes the cluster. The only write is that a session with the lock removes a killed run's helper containers.
///
/// If `certificates` is empty, no health probe can run and every component counts as unhealthy.
pub(crate) async fn observe_cluster(session: &Session, certificates: &Bundle) -> Result<ObservedCluster> {
    observe_selected_hosts(session, certificates, &|_| true).await
}

/// Like [`observe_cluster`], but the hosts that are not selected are neither observed nor unreachable.
pub(crate) async fn observe_selected_hosts(
    session: &Session,
    certificates: &Bundle,
    is_selected: &HostFilter<'_>,
) -> Result<ObservedCluster> {
    // Neither error is transient, and a host with a different SSH key must not be treated as unreachable.
    observe_with_fatal_kinds(session, certificates, is_selected, &[ErrorKind::HostKey, ErrorKind::Config]).await
}

/// Like [`observe_cluster`], but records every failing host as unreachable. It is for reports, not for planning.
pub(crate) async fn observe_leniently(session: &Session, certificates: &Bundle) -> Result<ObservedCluster> {
    observe_with_fatal_kinds(session, certificates, &|_| true, &[]).await
}

/// Fails if a host of the config has an error of one of the `fatal_kinds`.
async fn observe_with_fatal_kinds(
    session: &Session,
    certificates: &Bundle,
    is_selected: &HostFilter<'_>,
    fatal_kinds: &[ErrorKind],
) -> Result<ObservedCluster> {
    let prober = (!certificates.is_empty()).then(|| Prober::new(&session.config, certificates)).transpose()?;
    let prober = prober.as_ref();
    let inspections = session.iter_all_hosts().filter(|host| is_selected(host)).map(|host| async move {
        (host, host::observe_host(session, prober, host).instrument(create_host_span(&host.address)).await)
    });
    let mut observed = ObservedCluster::default();
    for (host, result) in run_concurrently(session.context.concurrency, inspections).await {
        match result {
            Ok(observed_host) => _ = observed.hosts.insert(host.address.clone(), observed_host),
            Err(error) if fatal_kinds.contains(&error.kind()) && session.config.host(&host.address).is_some() => {
                return Err(error);
            }
            Err(error) => _ = observed.unreachable.insert(host.address.clone(), error.with_host(&host.address)),
        }
    }
    let Some(prober) = prober else { return Ok(observed) };
    let (etcd, api) =
        futures::join!(read_etcd_status(session, prober, &observed), read_api_objects(session, prober, &observed));
    if let Some((members, leader, alarms)) = etcd? {
        for host in session.iter_all_hosts().filter(|host| leader.contains(&host.get_peer_url())) {
            observed.hosts.entry(host.address.clone()).and_modify(|observed_host| observed_host.is_etcd_leader = true);
        }
        (observed.members, observed.alarms) = (Some(members), alarms);
    }
    observed.api = api?;
    Ok(observed)
}

async fn connect_to_healthy_hosts<'a>(
    session: &'a Session,
    observed: &ObservedCluster,
    component: Component,
) -> Vec<(&'a config::Host, HostConnection)> {
    let is_healthy = |host: &&config::Host| {
        observed.hosts.get(&host.address).is_some_and(|observed_host| observed_host.healthy.contains(&component))
    };
    let hosts = session.iter_all_hosts().filter(is_healthy).collect();
    session.hosts.connect_reachable(hosts).await
}

/// Returns the members, the leader's peer URLs, and the active alarms.
async fn read_etcd_status(
    session: &Session,
    prober: &Prober,
    observed: &ObservedCluster,
) -> Result<Option<(Vec<Member>, Vec<String>, Vec<Alarm>)>> {
    let mut result = Ok(None);
    for (host, connection) in connect_to_healthy_hosts(session, observed, Component::Etcd).await {
        let etcd = prober.create_etcd_client(host, &connection);
        // A learner passes the health probe but rejects the member list request, so try the next host.
        result = futures::try_join!(etcd.list_members(), etcd.get_status(), etcd.list_alarms()).map(
            |(members, status, alarms)| {
                let leader =
                    members.iter().find(|member| member.id == status.leader).map(|leader| leader.peer_urls.clone());
                Some((members, leader.unwrap_or_default(), alarms))
            },
        );
        if result.is_ok() {
            break;
        }
    }
    result
}

async fn read_api_objects(
    session: &Session,
    prober: &Prober,
    observed: &ObservedCluster,
) -> Result<Option<ObservedApi>> {
    let servers = connect_to_healthy_hosts(session, observed, Component::KubeApiserver).await;
    let servers: Vec<HostConnection> = servers.into_iter().map(|(_, connection)| connection).collect();
    if servers.is_empty() {
        return Ok(None);
    }
    let client = Kubernetes::from_hosts(&servers, prober.admin());
    retry_during_election(|| api::observe_api(&client, session)).await.map(Some)
}
