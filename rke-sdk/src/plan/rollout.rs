//! The control-plane phase, and the rolling restart that the worker phase also uses.
//!
//! Components that are missing or down start on all hosts concurrently. Serving components restart in up to
//! `max_unavailable` concurrent sequences of hosts, in which each host depends on the one before it.

use super::changes::HostChanges;
use super::etcd::EtcdPhase;
use super::planner::{HostIndex, Phase, Planner, UPDATE_ONLY_REASON};
use super::{Action, StepId};
use crate::Result;
use crate::config::Host;
use crate::plan::observed::CORDON_ANNOTATION;
use crate::render::Component::{
    self, KubeApiserver, KubeControllerManager, KubeProxy, KubeScheduler, Kubelet, NginxProxy,
};

pub(super) const CONTROL_PLANE: [Component; 3] = [KubeApiserver, KubeControllerManager, KubeScheduler];
pub(super) const ROLLING_COMPONENTS: [Component; 6] =
    [NginxProxy, KubeApiserver, KubeControllerManager, KubeScheduler, Kubelet, KubeProxy];

impl Planner<'_> {
    /// Returns the steps after which the API is usable, and the phase's result.
    pub(super) fn plan_control_plane(&mut self, etcd: &EtcdPhase) -> Result<(Vec<StepId>, Phase)> {
        let Planner { inputs, .. } = *self;
        let group = self.select_hosts(|changes| changes.host.control_plane);
        let limit = inputs.config.get_max_unavailable_control_plane(inputs.config.control_plane_hosts().count())?;
        let down = self.list_unreachable(|host| host.control_plane);
        let blocked = match &etcd.converged.blocked {
            _ if inputs.update_only => Some(UPDATE_ONLY_REASON.into()),
            None if down.len() >= limit => Some(describe_unavailable_limit(&down, "controlplane", limit)),
            etcd_blocker => etcd_blocker.clone(),
        };
        let deferred_count = self.plan.deferred.len();
        if inputs.update_only {
            self.defer_hosts(&group, &ROLLING_COMPONENTS, UPDATE_ONLY_REASON);
        }

        // An API server with a new `--etcd-servers` list depends on those members having joined.
        let has_etcd_changes = !etcd.converged.done.is_empty() && inputs.observed.api.is_some();
        let storage =
            if has_etcd_changes || !etcd.members_to_remove.is_empty() { &etcd.converged.done } else { &etcd.serving };
        let mut servers = vec![];
        for &index in &group {
            if !self.hosts[index].changes.has_disruptive_change(KubeApiserver)
                && !self.hosts[index].changes.needs_proxy_port()
            {
                servers.extend(self.start_server(index, storage));
            }
        }
        let is_api_up = inputs.observed.api.is_some();
        let mut api = if is_api_up { vec![] } else { self.join_steps(&[&servers, &etcd.serving]) };
        let needs_restart_for_api = !is_api_up && servers.is_empty();
        if !needs_restart_for_api {
            api = self.plan_rbac(api);
        }
        let mut started = servers;
        for &index in &group {
            // The other components connect to their own host's API server, and must not be newer than it.
            if !self.hosts[index].changes.containers.contains_key(&KubeApiserver) && !needs_restart_for_api {
                started.extend(self.start_components(index, &api, &etcd.serving));
            }
        }

        let mut hosts_to_restart =
            self.select_hosts(|changes| changes.host.control_plane && changes.has_rolling_change());
        hosts_to_restart.sort_by_key(|&index| self.hosts[index].changes.observed.healthy.contains(&KubeApiserver));
        let start = self.join_steps(&[&started, &etcd.converged.done]);
        let done = match &blocked {
            Some(reason) => {
                self.defer_hosts(&hosts_to_restart, &ROLLING_COMPONENTS, reason);
                start
            }
            None => self.plan_rolling_restart(&hosts_to_restart, limit - down.len(), &start, &api),
        };
        if needs_restart_for_api {
            api = self.plan_rbac(done.clone());
        }
        group.iter().for_each(|&index| self.finish_node(index, &api));
        let blocked = blocked.filter(|_| self.plan.deferred.len() > deferred_count || etcd.converged.blocked.is_some());
        Ok((api, Phase { done, blocked }))
    }

    /// Restarts `hosts` with at most `max_unavailable` of them out of service at a time. Returns the last step.
    pub(super) fn plan_rolling_restart(
        &mut self,
        hosts: &[HostIndex],
        max_unavailable: usize,
        start: &[StepId],
        api: &[StepId],
    ) -> Vec<StepId> {
        let mut sequence_ends = vec![start.to_vec(); max_unavailable.min(hosts.len()).max(1)];
        for (position, &index) in hosts.iter().enumerate() {
            let sequence = position % sequence_ends.len();
            sequence_ends[sequence] = self.restart_host(index, &sequence_ends[sequence].clone(), api);
        }
        self.join_steps(&[&sequence_ends.concat()])
    }

    /// Starts those of the host's components that are not serving, other than etcd and the API server.
    pub(super) fn start_components(&mut self, index: HostIndex, api: &[StepId], after: &[StepId]) -> Vec<StepId> {
        let server: Vec<StepId> = self.hosts[index].deployed.get(&KubeApiserver).copied().into_iter().collect();
        // In a new cluster, the kubelet image's ten-second startup delay overlaps the start of etcd and the API.
        let after = if self.inputs.history.completed.is_none() && !self.upgrading { &[] } else { after };
        let mut steps = vec![];
        for component in [NginxProxy, KubeControllerManager, KubeScheduler, Kubelet, KubeProxy] {
            if self.hosts[index].changes.has_disruptive_change(component) {
                continue;
            }
            let is_new = self.hosts[index].changes.observed.get_active_container(component).is_none();
            let dependencies = match component {
                NginxProxy if is_new => vec![],
                Kubelet if is_new && !self.upgrading => vec![],
                // kube-proxy backs off exponentially if its Node does not exist at startup.
                KubeProxy if is_new => self.label_node(index, api),
                _ => [&server, api].concat(),
            };
            steps.extend(self.deploy_component(index, component, &[after, &dependencies]));
        }
        steps
    }

    fn start_server(&mut self, index: HostIndex, after: &[StepId]) -> Vec<StepId> {
        if !self.hosts[index].changes.containers.contains_key(&KubeApiserver) {
            return vec![];
        }
        let proxy_removal = self.remove_obsolete_containers(index, &[NginxProxy], after);
        self.deploy_component(index, KubeApiserver, &[after, &proxy_removal])
    }

    /// Adds the steps for the host's remaining changes, with its Node cordoned if the kubelet or kube-proxy restarts.
    fn restart_host(&mut self, index: HostIndex, after: &[StepId], api: &[StepId]) -> Vec<StepId> {
        let changes = &self.hosts[index].changes;
        let host = changes.host;
        let is_renamed = self.is_rename_pending(index);
        let node_owner = self.hosts[index].renamed_from.filter(|_| is_renamed).unwrap_or(host);
        let cordons = (changes.has_disruptive_change(Kubelet) || changes.has_disruptive_change(KubeProxy))
            && (self.inputs.observed.api.is_none() || self.inputs.observed.find_node(node_owner).is_some());
        // The kubelet's ten-second startup delay can overlap the API server's restart, unless the kubelet needs that
        // server's new version or new files.
        let overlaps = !self.upgrading
            && changes.observed.healthy.contains(&KubeApiserver)
            && changes.containers.get(&KubeApiserver).is_some_and(|change| change.deploy.files.is_empty());
        let mut start: Vec<StepId> = after.iter().chain(self.hosts[index].deployed.values()).copied().collect();
        if cordons && overlaps {
            start = self.cordon_node(host, &node_owner.name, &start, api);
        }
        let mut endpoint = self.deploy_api_endpoint(index, &start, api);
        let servers = [
            self.deploy_component(index, KubeControllerManager, &[&endpoint]),
            self.deploy_component(index, KubeScheduler, &[&endpoint]),
        ];
        if cordons && !overlaps {
            endpoint = self.cordon_node(host, &node_owner.name, &endpoint, api);
        }
        let kubelet = self.deploy_component(index, Kubelet, &[if overlaps { &start } else { &endpoint }]);
        // kube-proxy backs off exponentially if its Node does not exist at startup.
        let registered = if is_renamed { self.label_node(index, api) } else { vec![] };
        let node = [self.deploy_component(index, KubeProxy, &[&endpoint, &registered]), kubelet, endpoint].concat();
        let mut node = self.finish_rename(index, api, node);
        if cordons {
            // After a rename the old Node no longer exists, so this step only has an effect if the rename fails.
            node = vec![self.add_step(Some(host), Action::Uncordon { node_name: node_owner.name.clone() }, &[&node])];
            self.hosts[index].uncordons = true;
        }
        self.join_steps(&[&node, &servers.concat()])
    }

    /// Deploys the host's API server or nginx proxy, through which its other components reach the API.
    fn deploy_api_endpoint(&mut self, index: HostIndex, after: &[StepId], api: &[StepId]) -> Vec<StepId> {
        let mut steps = [after, &self.start_server(index, after)].concat();
        if !self.hosts[index].changes.host.control_plane {
            steps.extend(self.remove_obsolete_containers(index, &CONTROL_PLANE, &steps));
            steps.extend(self.deploy_component(index, NginxProxy, &[&steps, api]));
        }
        steps
    }

    /// A Node that is being renamed is drained regardless of `upgrade_strategy.drain`, because it is then deleted.
    fn cordon_node(&mut self, host: &Host, node_name: &str, after: &[StepId], api: &[StepId]) -> Vec<StepId> {
        let prepared = self.prepared.clone();
        let cordon =
            vec![self.add_step(Some(host), Action::Cordon { node_name: node_name.into() }, &[after, api, &prepared])];
        let config = self.inputs.config;
        let rules = config.get_upgrade_drain().or_else(|| (node_name != host.name).then(|| config.get_removal_drain()));
        let Some(rules) = rules else { return cordon };
        vec![self.add_step(Some(host), Action::Drain { node_name: node_name.into(), rules }, &[&cordon])]
    }

    fn remove_obsolete_containers(
        &mut self,
        index: HostIndex,
        components: &[Component],
        after: &[StepId],
    ) -> Vec<StepId> {
        let changes = &self.hosts[index].changes;
        let (host, dropped): (_, Vec<_>) =
            (changes.host, components.iter().filter(|&&component| changes.has_obsolete_container(component)).collect());
        let prepared = self.prepared.clone();
        dropped
            .into_iter()
            .map(|&component| self.add_step(Some(host), Action::RemoveContainer(component), &[after, &prepared]))
            .collect()
    }

    /// Labels the host's Node, completes a rename, and removes a cordon that an interrupted run left.
    pub(super) fn finish_node(&mut self, index: HostIndex, api: &[StepId]) {
        self.label_node(index, api);
        self.finish_rename(index, api, self.hosts[index].deployed.values().copied().collect());
        let (plan, host) = (&self.hosts[index], self.hosts[index].changes.host);
        let is_marked =
            self.inputs.observed.find_node(host).is_some_and(|node| node.annotations.contains_key(CORDON_ANNOTATION));
        let may_be_marked =
            self.inputs.observed.api.is_none() && plan.changes.observed.get_active_container(Kubelet).is_some();
        if (is_marked || may_be_marked) && !plan.uncordons {
            let deployed: Vec<StepId> = plan.deployed.values().copied().collect();
            self.add_step(Some(host), Action::Uncordon { node_name: host.name.clone() }, &[&deployed, api]);
        }
    }
}

impl HostChanges<'_> {
    pub(super) fn has_rolling_change(&self) -> bool {
        ROLLING_COMPONENTS.iter().any(|component| self.containers.contains_key(component))
    }

    /// Whether the host's new API server needs the port of its nginx proxy, through which the kubelet reaches the API.
    fn needs_proxy_port(&self) -> bool {
        self.has_obsolete_container(NginxProxy)
    }
}

pub(super) fn describe_unavailable_limit(down: &[&str], role: &str, limit: usize) -> String {
    format!("{} is down and upgrade_strategy.max_unavailable_{role} allows {limit}", down.join(", "))
}
