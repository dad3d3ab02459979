//! Inspects each reachable host, and the connections between the hosts.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use jiff::Timestamp;
use tracing::Instrument;

use super::helper::Helper;
use crate::checks::doctor::clock::ClockSample;
use crate::checks::doctor::host::HostRequirements;
use crate::checks::doctor::ports::{self, BlockedConnection, CLUSTER_PORTS};
use crate::checks::{Check, Finding};
use crate::config::Host;
use crate::engine::Session;
use crate::engine::spans::create_host_span;
use crate::engine::waiting::run_concurrently;
use crate::plan::list_port_targets;
use crate::plan::observed::{ObservedCluster, ObservedHost};
use crate::ports::KUBELET;
use crate::remote::connection::{HostConnection, LOOPBACK};
use crate::snapshot::on_host;
use crate::{ErrorKind, Result};

/// The results of all hosts.
#[derive(Default)]
pub(super) struct HostResults<'a> {
    pub findings: Vec<Finding>,
    pub clocks: Vec<(&'a str, ClockSample)>,
    /// The etcd hosts that have the snapshot directory. Listing another host's snapshots would create it.
    pub snapshot_hosts: Vec<&'a Host>,
}

/// A host whose helper container may be running.
struct InspectedHost<'a> {
    host: &'a Host,
    helper: Option<Helper>,
    findings: Vec<Finding>,
    clock: Option<ClockSample>,
    /// The ports that accept connections. Only these are checked, because a closed port looks like a firewall's reject.
    open_ports: BTreeSet<u16>,
    can_forward: bool,
    has_snapshot_directory: bool,
}

/// The etcd and control-plane hosts keep their helpers until the end, because every host connects to their ports.
pub(super) async fn check_hosts<'a>(
    session: &'a Session,
    observed: &ObservedCluster,
    database_bytes: u64,
) -> HostResults<'a> {
    let reachable = session.config.hosts().iter().filter_map(|host| Some((host, observed.hosts.get(&host.address)?)));
    let (servers, workers): (Vec<_>, Vec<_>) = reachable.partition(|(host, _)| host.etcd || host.control_plane);
    let limit = session.context.concurrency;
    let inspect = |(host, observed_host): (&'a Host, _)| {
        inspect_host(session, host, observed_host, database_bytes).instrument(create_host_span(&host.address))
    };
    let servers = run_concurrently(limit, servers.into_iter().map(inspect)).await;
    let servers: BTreeMap<_, _> = servers.into_iter().map(|server| (server.host.address.as_str(), server)).collect();

    let worker_checks = workers.into_iter().map(inspect).map(|inspection| async {
        let worker = inspection.await;
        let blocked = find_blocked_connections(session, &worker, &servers).await;
        (remove_helper(worker).await, blocked)
    });
    let (mut hosts, mut blocked): (Vec<_>, Vec<_>) = run_concurrently(limit, worker_checks).await.into_iter().unzip();
    let server_checks = servers.values().map(|server| find_blocked_connections(session, server, &servers));
    blocked.extend(run_concurrently(limit, server_checks).await);
    hosts.extend(run_concurrently(limit, servers.into_values().map(remove_helper)).await);

    let blocked: Vec<_> = blocked.into_iter().flatten().collect();
    let mut results = HostResults { findings: ports::describe_blocked_connections(&blocked), ..HostResults::default() };
    for InspectedHost { host, findings, clock, has_snapshot_directory, .. } in hosts {
        results.snapshot_hosts.extend(has_snapshot_directory.then_some(host));
        results.findings.extend(findings.into_iter().map(|finding| finding.with_host(&host.address)));
        results.clocks.extend(clock.map(|clock| (host.address.as_str(), clock)));
    }
    results
}

async fn inspect_host<'a>(
    session: &Session,
    host: &'a Host,
    observed: &ObservedHost,
    database_bytes: u64,
) -> InspectedHost<'a> {
    let mut inspected = InspectedHost {
        host,
        helper: None,
        findings: vec![],
        clock: None,
        open_ports: BTreeSet::new(),
        can_forward: false,
        has_snapshot_directory: false,
    };
    if let Err(error) = inspected.run_checks(session, observed, database_bytes).await {
        let fix = "make sure that Docker has free disk space, and can pull and run `system_images.alpine`";
        inspected.findings.push(Finding::from_error(Check::Docker, &error.context("cannot run a container"), fix));
    }
    inspected
}

impl InspectedHost<'_> {
    async fn run_checks(&mut self, session: &Session, observed: &ObservedHost, database_bytes: u64) -> Result<()> {
        session.check_not_cancelled()?;
        let helper = self.helper.insert(Helper::new(session.hosts.connect(self.host).await?));
        let (clock, forwarding) =
            futures::join!(read_clock(&helper.connection), helper.connection.check_connection(LOOPBACK, KUBELET));
        self.clock = clock?;
        match forwarding {
            Err(error) if error.kind() == ErrorKind::Connection && !error.is_retryable() => {
                self.findings.push(Finding::from_error(Check::Ssh, &error, "set `AllowTcpForwarding yes` for sshd"));
            }
            _ => self.can_forward = true,
        }

        let requirements =
            HostRequirements::new(&session.config, self.host, &observed.facts, on_host::DIRECTORY, database_bytes);
        helper.start(session, observed).await?;
        let probe = helper.probe_host(&requirements).await?;
        let unclaimed = ports::list_unclaimed_ports(&requirements.desired, observed);
        self.findings.extend(requirements.check_probe(&probe));
        self.findings.extend(ports::check_port_conflicts(&unclaimed, &probe.listening_ports));
        self.has_snapshot_directory = self.host.etcd && !probe.absent_directories.contains(on_host::DIRECTORY);
        self.open_ports = probe.listening_ports;

        // The port of a stopped component gets no listener, which would prevent that component from starting.
        let closed_ports =
            CLUSTER_PORTS.into_iter().filter(|port| unclaimed.contains_key(port) && !self.open_ports.contains(port));
        let closed_ports: Vec<_> = closed_ports.collect();
        if !closed_ports.is_empty() {
            match helper.start_listeners(&closed_ports).await {
                Ok(()) => self.open_ports.extend(closed_ports),
                Err(error) => {
                    let message = format!("the host's ports were not checked: {}", error.to_summary());
                    self.findings.push(Finding::new_warning(Check::Ports, message, "use a tools image that has `nc`"));
                }
            }
        }
        Ok(())
    }
}

async fn read_clock(connection: &HostConnection) -> Result<Option<ClockSample>> {
    let start = Timestamp::now();
    let host_time = connection.docker().get_info().await?.system_time.and_then(|text| text.parse().ok());
    Ok(host_time.map(|host_time| ClockSample::new(host_time, start..Timestamp::now())))
}

/// Connects from `inspected` to etcd and the API servers, and from each control-plane host to its kubelet.
async fn find_blocked_connections<'a>(
    session: &'a Session,
    inspected: &InspectedHost<'a>,
    servers: &BTreeMap<&str, InspectedHost<'a>>,
) -> Vec<BlockedConnection<'a>> {
    let outgoing = list_port_targets(&session.config, inspected.host)
        .filter_map(|(target, port)| Some((inspected, servers.get(target.address.as_str())?, port)));
    let incoming =
        servers.values().filter(|server| server.host.control_plane).map(|server| (server, inspected, KUBELET));
    let connections = outgoing
        .chain(incoming)
        .filter(|(source, target, port)| source.can_forward && target.open_ports.contains(port));
    let attempts = connections.map(|(source, target, port)| async move {
        source.helper.as_ref()?.connection.check_connection(&target.host.internal_address, port).await.err()?;
        Some(BlockedConnection { source: &source.host.address, target: &target.host.address, port })
    });
    join_all(attempts.collect::<Vec<_>>()).await.into_iter().flatten().collect()
}

async fn remove_helper(mut inspected: InspectedHost<'_>) -> InspectedHost<'_> {
    if let Some(helper) = inspected.helper.take()
        && let Err(error) = helper.remove().await
    {
        let message = format!("the helper container or its image was not removed: {}", error.to_summary());
        inspected.findings.push(Finding::new_warning(Check::Docker, message, "remove it with Docker"));
    }
    inspected
}
