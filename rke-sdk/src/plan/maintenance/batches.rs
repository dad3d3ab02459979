//! Divides hosts into batches that can be out of service together.

use std::collections::BTreeSet;

use super::{MaintenanceInputs, create_refusal, list_running_hosts};
use crate::config::Host;
use crate::plan::{Loss, RiskKind};
use crate::render::Component;
use crate::{Hint, Result};

/// The hosts that provide one service, and how many of them may be unavailable at once.
struct Pool<'a> {
    /// Names the limit in an error.
    limit_source: &'static str,
    limit: usize,
    addresses: BTreeSet<&'a str>,
    unavailable: BTreeSet<&'a str>,
    /// The number of available hosts that the Kubernetes API needs.
    required_count: usize,
}

pub(super) struct Batch<'a> {
    pub hosts: Vec<&'a Host>,
    pub losses: Vec<Loss>,
}

impl Pool<'_> {
    /// Whether taking `host` out of service makes one more of the pool's hosts unavailable.
    fn is_reduced_by(&self, host: &Host) -> bool {
        self.addresses.contains(host.address.as_str()) && !self.unavailable.contains(host.address.as_str())
    }

    fn is_exceeded_by(&self, host: &Host) -> bool {
        self.is_reduced_by(host) && self.unavailable.len() >= self.limit
    }
}

/// Returns the pools that stopping `components` reduces.
fn build_pools<'a>(inputs: &MaintenanceInputs<'a>, components: &[Component]) -> Result<Vec<Pool<'a>>> {
    let hosts = list_running_hosts(inputs.history);
    let build_pool = |limit_source, has_role: fn(&Host) -> bool, is_available: &dyn Fn(&Host) -> bool| {
        let has_role = |host: &&'a Host| {
            inputs.history.iter_configs().filter_map(|config| config.host(&host.address)).any(has_role)
        };
        let members = hosts.iter().copied().filter(has_role);
        let unavailable =
            members.clone().filter(|host| !is_available(host)).map(|host| host.address.as_str()).collect();
        let addresses = members.map(|host| host.address.as_str()).collect();
        Pool { limit_source, limit: 1, addresses, unavailable, required_count: 0 }
    };
    let mut pools = vec![];
    if components.contains(&Component::Etcd) {
        let pool = build_pool("etcd's quorum", |host| host.etcd, &|host| inputs.is_healthy(host, Component::Etcd));
        pools.push(Pool { required_count: pool.addresses.len() / 2 + 1, ..pool });
    }
    let control_plane = [Component::KubeApiserver, Component::KubeControllerManager, Component::KubeScheduler];
    if control_plane.iter().any(|component| components.contains(component)) {
        let is_serving = |host: &Host| inputs.is_healthy(host, Component::KubeApiserver);
        let pool = build_pool("upgrade_strategy.max_unavailable_controlplane", |host| host.control_plane, &is_serving);
        let count = pool.addresses.len();
        let limit = inputs.config.get_max_unavailable_control_plane(count)?.min(count.max(2) - 1);
        pools.push(Pool { limit, required_count: components.contains(&Component::KubeApiserver).into(), ..pool });
    }
    // Without a network plugin no Node is Ready, and readiness then says nothing about a host.
    let has_ready_node = inputs.observed.api.iter().flat_map(|api| api.nodes.values()).any(|node| node.ready);
    let is_ready = |host: &Host| !has_ready_node || inputs.observed.find_node(host).is_some_and(|node| node.ready);
    if [Component::NginxProxy, Component::Kubelet, Component::KubeProxy].iter().any(|c| components.contains(c)) {
        let pool = build_pool("upgrade_strategy.max_unavailable_worker", |host| host.worker, &is_ready);
        pools.push(Pool { limit: inputs.config.get_max_unavailable_workers(pool.addresses.len())?, ..pool });
    }
    Ok(pools)
}

/// Orders `hosts`, whose `components` are to stop, into batches. A host is available after its batch.
///
/// Hosts that are already unavailable come first, and etcd's leader is the last server. No batch has both servers and
/// workers, so that a drain never depends on an API server that is stopping.
pub(super) fn plan_batches<'a>(
    inputs: &MaintenanceInputs<'a>,
    hosts: &[&'a Host],
    components: &[Component],
) -> Result<Vec<Batch<'a>>> {
    let mut pools = build_pools(inputs, components)?;
    let is_server = |host: &Host| host.etcd || host.control_plane;
    let mut remaining = hosts.to_vec();
    remaining.sort_by_key(|host| {
        let is_available = pools.iter().all(|pool| !pool.unavailable.contains(host.address.as_str()));
        let is_leader = inputs.observed.hosts.get(&host.address).is_some_and(|observed| observed.is_etcd_leader);
        (is_available, !is_server(host), is_leader)
    });
    let mut batches = vec![];
    while let Some(&first) = remaining.first() {
        let mut batch = Batch { hosts: vec![], losses: vec![] };
        remaining.retain(|&host| {
            let is_other_class = batch.hosts.first().is_some_and(|first| is_server(first) != is_server(host));
            if is_other_class || pools.iter().any(|pool| pool.is_exceeded_by(host)) {
                return true;
            }
            let mut stops_api = false;
            for pool in pools.iter_mut().filter(|pool| pool.is_reduced_by(host)) {
                pool.unavailable.insert(&host.address);
                stops_api |= pool.addresses.len() - pool.unavailable.len() < pool.required_count;
            }
            batch.losses.extend(stops_api.then(|| {
                let description = format!("the Kubernetes API is down while {} is out of service", host.address);
                Loss::new(RiskKind::Downtime, &host.address, description)
            }));
            batch.hosts.push(host);
            false
        });
        if let Some(pool) = pools.iter().find(|pool| batch.hosts.is_empty() && pool.is_exceeded_by(first)) {
            let problem = format!(
                "cannot take {} out of service: {} allows {} unavailable at a time, and these already are: {}",
                first.address,
                pool.limit_source,
                pool.limit,
                Vec::from_iter(pool.unavailable.iter().copied()).join(", ")
            );
            return Err(create_refusal(problem, Hint::Up));
        }
        for pool in &mut pools {
            batch.hosts.iter().for_each(|host| _ = pool.unavailable.remove(host.address.as_str()));
        }
        batches.push(batch);
    }
    Ok(batches)
}
