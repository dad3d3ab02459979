//! Checks the TCP ports that a host's components listen on.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::{Check, Finding, format_names};
use crate::plan::observed::ObservedHost;
use crate::ports::{API_SERVER, ETCD_CLIENT, ETCD_PEER, KUBELET};
use crate::render::{Component, HostState};

/// The ports that other hosts connect to.
pub(crate) const CLUSTER_PORTS: [u16; 4] = [ETCD_CLIENT, ETCD_PEER, API_SERVER, KUBELET];

/// A failed connection between two hosts.
pub(crate) struct BlockedConnection<'a> {
    pub source: &'a str,
    pub target: &'a str,
    pub port: u16,
}

fn list_service_ports(component: Component) -> &'static [u16] {
    match component {
        Component::Etcd => &[ETCD_CLIENT, ETCD_PEER],
        Component::KubeApiserver | Component::NginxProxy => &[API_SERVER],
        Component::Kubelet => &[KUBELET],
        _ => &[],
    }
}

/// Returns the ports of the `desired` components that have no container yet. No component can be using them.
pub(crate) fn list_unclaimed_ports(desired: &HostState, observed: &ObservedHost) -> BTreeMap<u16, Component> {
    let has_container = |component: &Component| observed.get_active_container(*component).is_some();
    let claimed: BTreeSet<_> = Component::ALL.into_iter().filter(has_container).flat_map(list_service_ports).collect();
    let absent = desired.containers.iter().filter(|(component, _)| !has_container(component));
    let ports = absent.flat_map(|(&component, spec)| {
        let health_port = spec.health.as_ref().map(|probe| probe.port);
        list_service_ports(component).iter().copied().chain(health_port).map(move |port| (port, component))
    });
    ports.filter(|(port, _)| !claimed.contains(port)).collect()
}

/// Returns an error for each of the `unclaimed` ports on which another program listens. The findings have no host.
pub(crate) fn check_port_conflicts(unclaimed: &BTreeMap<u16, Component>, listening: &BTreeSet<u16>) -> Vec<Finding> {
    let conflicts = unclaimed.iter().filter(|(port, _)| listening.contains(port));
    let findings = conflicts.map(|(port, component)| {
        let message = format!("another program listens on port {port}, which {} needs", component.name());
        Finding::new_error(Check::Ports, message, format!("stop the program that `ss -ltnp sport = {port}` shows"))
    });
    findings.collect()
}

/// Returns one finding for each target and port.
pub(crate) fn describe_blocked_connections(connections: &[BlockedConnection<'_>]) -> Vec<Finding> {
    let mut sources_by_target: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for BlockedConnection { source, target, port } in connections {
        sources_by_target.entry((*target, *port)).or_default().insert(source);
    }
    let findings = sources_by_target.into_iter().map(|((target, port), sources)| {
        let message = format!("TCP port {port} is unreachable from {}", format_names(sources));
        let fix = "allow the port in the firewalls, and check the route and the host's `internal_address`";
        match port {
            KUBELET => Finding::new_warning(Check::Ports, message + ", so pod logs and exec fail", fix),
            _ => Finding::new_error(Check::Ports, message, fix),
        }
        .with_host(target)
    });
    findings.collect()
}
