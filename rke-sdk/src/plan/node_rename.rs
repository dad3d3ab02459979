//! Renames a host's Node. The old Node is drained and deleted, and the new one inherits its labels, taints and cordon.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::{HostIndex, Planner};
use super::{Action, Loss, Reason, RiskKind, StepId};
use crate::config::{CheckedConfig, Host};
use crate::plan::observed::ObservedHost;
use crate::render::Component::Kubelet;

pub(super) fn get_kubelet_id(host: &ObservedHost) -> Option<&str> {
    host.get_active_container(Kubelet).map(|kubelet| kubelet.id.as_str())
}

impl Planner<'_> {
    /// Matches hosts by their kubelet's container, because the address may change along with the name.
    pub(super) fn find_renamed_hosts(&mut self) {
        let Planner { inputs, .. } = *self;
        let names: BTreeSet<&str> = inputs.config.hosts().iter().map(|host| host.name.as_str()).collect();
        let may_have_node = |host: &Host| inputs.observed.api.is_none() || inputs.observed.find_node(host).is_some();
        let previous_hosts = inputs.history.iter_configs().flat_map(CheckedConfig::hosts);
        let by_kubelet: BTreeMap<&str, &Host> = previous_hosts
            .filter(|previous| !names.contains(previous.name.as_str()) && may_have_node(previous))
            .filter_map(|previous| Some((get_kubelet_id(inputs.observed.hosts.get(&previous.address)?)?, previous)))
            .collect();
        for plan in &mut self.hosts {
            plan.renamed_from = get_kubelet_id(plan.changes.observed).and_then(|id| by_kubelet.get(id).copied());
        }
    }

    /// Whether no step has restarted the host's kubelet with its new name yet, so that the new Node does not exist.
    pub(super) fn is_rename_pending(&self, index: HostIndex) -> bool {
        let plan = &self.hosts[index];
        let live_name = plan
            .changes
            .observed
            .get_active_container(Kubelet)
            .and_then(|kubelet| kubelet.spec.get_flag("hostname-override"));
        !plan.deployed.contains_key(&Kubelet) && plan.renamed_from.is_some_and(|old| live_name == Some(&old.name))
    }

    /// Deletes the old Node once the new one has its labels and is Ready. Returns `after` if there is no rename.
    pub(super) fn finish_rename(&mut self, index: HostIndex, api: &[StepId], after: Vec<StepId>) -> Vec<StepId> {
        let Some(previous) = self.hosts[index].renamed_from.filter(|_| !self.is_rename_pending(index)) else {
            return after;
        };
        let inherited = self.label_node(index, api);
        let ready = self.wait_for_node(index, &[&after, &inherited]);
        let plan = &mut self.hosts[index];
        plan.renamed_from = None;
        let (host, name) = (plan.changes.host, previous.name.clone());
        let description = format!("Node {name} is replaced by {}", host.name);
        let loss = Loss::new(RiskKind::Host, &host.address, description).with_requested(true);
        let reasons = vec![Reason::new("the host has a new name", Some("nodes.hostname_override"))];
        vec![self.add_step_with_reasons(
            Some(host),
            Action::DeleteNode { name, loss },
            &[&after, &inherited, &ready, api],
            reasons,
        )]
    }
}
