//! The phase that removes hosts, etcd members and Nodes, after their replacements are healthy.

use super::etcd::EtcdPhase;
use super::node_rename::get_kubelet_id;
use super::planner::{HostIndex, Phase, Planner, UPDATE_ONLY_REASON};
use super::{Action, CLEAN_HOST, Loss, Reason, RiskKind, StepId, losses};
use crate::config::Host;
use crate::plan::observed::ObservedHost;
use crate::render::Component::{Etcd, EtcdSnapshots, KubeApiserver, Kubelet};
use crate::{Error, ErrorKind, Result};

impl<'a> Planner<'a> {
    pub(super) fn plan_host_removals(
        &mut self,
        api: &[StepId],
        etcd: &EtcdPhase,
        control_plane: &Phase,
        workers: &Phase,
    ) -> Phase {
        let Planner { inputs, .. } = *self;
        let deferred_count = self.plan.deferred.len();
        // After these phases, no API server or proxy refers to a removed member or host.
        let mut last_steps = self.join_steps(&[&control_plane.done, &workers.done]);
        let (replacement_blocker, blocked) =
            (self.find_replacement_blocker(), self.find_server_removal_blocker(control_plane));
        last_steps.extend(self.replicate_snapshots(blocked.is_none() && etcd.converged.blocked.is_none()));
        for member in &etcd.members_to_remove {
            match &blocked {
                Some(reason) => self.defer_change(None, self.create_member_removal(member), reason),
                None => last_steps = vec![self.remove_member(member, &last_steps)],
            }
        }
        // Until its member is removed, a host's copy of the data may be part of the quorum.
        if blocked.is_none() && etcd.converged.blocked.is_none() && inputs.config.get_external_etcd().is_none() {
            self.remove_etcd_roles(&last_steps);
        }
        let removed_hosts = self.list_removed_hosts();
        let removed_count = removed_hosts.len();
        for (host, is_server) in removed_hosts {
            match if is_server { &blocked } else { &replacement_blocker } {
                Some(reason) => self.defer_change(Some(host), CLEAN_HOST, reason),
                None if is_server => last_steps = self.remove_host(host, removed_count, api, &last_steps),
                None => _ = self.remove_host(host, removed_count, api, &workers.done),
            }
        }
        let blocked = self.plan.deferred.get(deferred_count).map(|first| first.reason.clone());
        Phase { done: last_steps, blocked }
    }

    /// Adds the step that copies snapshots, if a member joins or if this run cleans a host that leaves etcd.
    fn replicate_snapshots(&mut self, removes_servers: bool) -> Option<StepId> {
        let Planner { inputs, .. } = *self;
        let mut former_members = inputs.history.iter_configs().flat_map(|config| config.etcd_hosts());
        let leaves_etcd = |host: &Host| {
            inputs.observed.hosts.contains_key(&host.address)
                && inputs.config.host(&host.address).is_none_or(|host| !host.etcd)
        };
        let is_needed = self.plan.steps.iter().any(|step| matches!(step.action, Action::JoinEtcd(_)))
            || removes_servers && inputs.config.get_external_etcd().is_none() && former_members.any(leaves_etcd);
        is_needed.then(|| self.add_step(None, Action::ReplicateSnapshots, &[&self.prepared.clone()]))
    }

    /// Returns the reason why this run must not remove an API server or an etcd member.
    pub(super) fn find_server_removal_blocker(&self, control_plane: &Phase) -> Option<String> {
        self.find_control_plane_blocker(control_plane).or_else(|| self.find_replacement_blocker())
    }

    /// Returns the reason why this run cannot change every API server.
    pub(super) fn find_control_plane_blocker(&self, control_plane: &Phase) -> Option<String> {
        let down = self.list_unreachable(|host| host.control_plane);
        (self.inputs.update_only.then(|| UPDATE_ONLY_REASON.to_owned()))
            .or_else(|| control_plane.blocked.clone())
            .or_else(|| (!down.is_empty()).then(|| format!("control-plane host {} is unreachable", down.join(", "))))
    }

    /// Whether `host` has not joined the cluster yet, and so may be the replacement of a removed host.
    pub(super) fn is_added(&self, host: &Host) -> bool {
        let Planner { inputs, .. } = *self;
        inputs.history.completed.as_ref().is_none_or(|previous| previous.host(&host.address).is_none())
            || inputs.observed.api.is_some() && inputs.observed.find_node(host).is_none()
    }

    /// Returns the reason why an added host will not be healthy in this run, which blocks draining and cleaning hosts.
    pub(super) fn find_replacement_blocker(&self) -> Option<String> {
        if let Some(address) = self.list_unreachable(|host| self.is_added(host)).first() {
            return Some(format!("the added host {address} is unreachable"));
        }
        let mut deferred_hosts =
            self.plan.deferred.iter().filter_map(|deferred| self.inputs.config.host(deferred.host.as_ref()?));
        let host = deferred_hosts.find(|host| self.is_added(host))?;
        Some(format!("the added host {} cannot join in this run", host.address))
    }

    /// If hosts are removed, waits until every added host's Node is Ready.
    pub(super) fn wait_for_replacements(&mut self, api: &[StepId], after: Vec<StepId>) -> Vec<StepId> {
        if self.list_removed_hosts().is_empty() || self.find_replacement_blocker().is_some() {
            return after;
        }
        let mut added = self.select_hosts(|changes| self.is_added(changes.host));
        added.retain(|&index| !self.is_rename_pending(index));
        let waits: Vec<StepId> =
            added.into_iter().flat_map(|index| self.wait_for_node(index, &[&after, api])).collect();
        self.join_steps(&[&after, &waits])
    }

    /// Adds no step if no Node is Ready now, as in a cluster without a network plugin, because the wait would time out.
    pub(super) fn wait_for_node(&mut self, index: HostIndex, after: &[&[StepId]]) -> Vec<StepId> {
        let has_ready_node = self.inputs.observed.api.iter().flat_map(|api| api.nodes.values()).any(|node| node.ready);
        let host = self.hosts[index].changes.host;
        Vec::from_iter(
            (has_ready_node && self.has_api()).then(|| self.add_step(Some(host), Action::WaitForNode, after)),
        )
    }

    /// Returns the hosts that the config no longer has, each with whether it runs etcd or an API server.
    fn list_removed_hosts(&self) -> Vec<(&'a Host, bool)> {
        let removed_hosts = self.inputs.history.list_removed_hosts(self.inputs.config).into_iter();
        removed_hosts
            .map(|host| (host, self.inputs.observed.hosts.get(&host.address)))
            .filter(|(_, observed)| !observed.is_some_and(|observed| self.has_changed_address(observed)))
            .map(|(host, observed)| {
                (
                    host,
                    observed.is_some_and(|observed| {
                        observed.get_active_container(Etcd).or(observed.get_active_container(KubeApiserver)).is_some()
                    }),
                )
            })
            .collect()
    }

    /// Whether `removed` has a Node to delete. A configured host with the same name reuses the Node.
    fn has_own_node(&self, removed: &Host) -> bool {
        self.inputs.config.hosts().iter().all(|other| other.name != removed.name)
            && (self.inputs.observed.api.is_none() || self.inputs.observed.find_node(removed).is_some())
    }

    /// Rejects a new host that has the name of a running removed host, since both kubelets would run the Node's pods.
    pub(super) fn reject_shared_names(&self) -> Result<()> {
        for (old, _) in self.list_removed_hosts() {
            let is_running =
                self.inputs.observed.hosts.get(&old.address).is_some_and(|observed| !observed.has_no_containers());
            if let Some(new) = self.inputs.config.hosts().iter().find(|new| is_running && new.name == old.name) {
                let message = format!(
                    "the Node name {1} is in use by the running host {0}; set another hostname_override, or \
                     remove {0} in a separate run",
                    old.address, old.name
                );
                return Err(Error::new(ErrorKind::Refused, message).with_host(&new.address));
            }
        }
        Ok(())
    }

    /// Cordons all removed hosts before draining any, so that no pod is rescheduled from one to another.
    pub(super) fn drain_removed_hosts(
        &mut self,
        api: &[StepId],
        control_plane: &Phase,
        last_steps: Vec<StepId>,
    ) -> Vec<StepId> {
        let (observed, is_blocked) = (self.inputs.observed, self.find_server_removal_blocker(control_plane).is_some());
        let has_kubelet = |host: &Host| {
            observed.hosts.get(&host.address).is_some_and(|observed_host| observed_host.healthy.contains(&Kubelet))
                && observed.find_node(host).is_none_or(|node| node.ready)
        };
        let mut hosts = self.list_removed_hosts();
        hosts.retain(|&(host, is_server)| !(is_server && is_blocked) && has_kubelet(host) && self.has_own_node(host));
        if hosts.is_empty() || !self.has_api() || self.find_replacement_blocker().is_some() {
            return last_steps;
        }
        let before = [&last_steps, api, &self.prepared].concat();
        let cordon = |(host, _): &(&Host, bool)| {
            self.add_step(Some(host), Action::Cordon { node_name: host.name.clone() }, &[&before])
        };
        let cordons: Vec<StepId> = hosts.iter().map(cordon).collect();
        let cordoned = self.join_steps(&[&cordons]);
        let rules = self.inputs.config.get_removal_drain();
        let drain = |(host, _): &(&Host, bool)| {
            self.add_step(Some(host), Action::Drain { node_name: host.name.clone(), rules }, &[&cordoned])
        };
        let drains: Vec<StepId> = hosts.iter().map(drain).collect();
        self.join_steps(&[&drains])
    }

    fn remove_etcd_roles(&mut self, after: &[StepId]) {
        let history = self.inputs.history;
        let had_role =
            |host: &Host| history.iter_configs().any(|config| config.host(&host.address).is_some_and(|old| old.etcd));
        for index in self.select_hosts(|changes| {
            !changes.host.etcd && (changes.has_obsolete_container(Etcd) || had_role(changes.host))
        }) {
            let changes = &self.hosts[index].changes;
            let (host, dropped) = (
                changes.host,
                [Etcd, EtcdSnapshots].map(|component| changes.has_obsolete_container(component).then_some(component)),
            );
            let removals = dropped
                .into_iter()
                .flatten()
                .map(|component| self.add_step(Some(host), Action::RemoveContainer(component), &[after]));
            let removed: Vec<StepId> = removals.collect();
            let reasons = vec![Reason::new("the host no longer has the etcd role", Some("nodes.role"))];
            let description = format!("the copy of etcd's data on {} is deleted", host.address);
            let loss = Loss::new(RiskKind::Host, &host.address, description).with_requested(true);
            self.add_step_with_reasons(
                Some(host),
                Action::DeleteEtcdData(loss),
                &[after, &removed, &self.prepared.clone()],
                reasons,
            );
        }
    }

    /// Whether the config still has the host `removed`, under another address.
    fn has_changed_address(&self, removed: &ObservedHost) -> bool {
        let kubelet_id = get_kubelet_id(removed);
        kubelet_id.is_some() && self.hosts.iter().any(|plan| get_kubelet_id(plan.changes.observed) == kubelet_id)
    }

    fn remove_host(&mut self, host: &Host, removed_count: usize, api: &[StepId], after: &[StepId]) -> Vec<StepId> {
        let host_count = self.inputs.history.get_baseline().map_or(0, |previous| previous.hosts().len());
        let loss = losses::create_host_loss(host, removed_count, host_count);
        let create_reasons = || vec![Reason::new("the config no longer has the host", Some("nodes"))];
        let mut last_steps = [after, &self.prepared].concat();
        if self.inputs.observed.hosts.contains_key(&host.address) {
            last_steps = vec![self.add_step_with_reasons(
                Some(host),
                Action::CleanHost(loss.clone()),
                &[&last_steps],
                create_reasons(),
            )];
        } else {
            let warning = format!(
                "host {} is removed from the cluster while unreachable, so its containers and keys are not deleted",
                host.address
            );
            self.plan.warnings.push(warning);
        }
        if self.has_own_node(host) && self.has_api() {
            last_steps = vec![self.add_step_with_reasons(
                Some(host),
                Action::DeleteNode { name: host.name.clone(), loss },
                &[&last_steps, api],
                create_reasons(),
            )];
        }
        last_steps
    }
}
