//! The planner's state and graph operations, and the order of its phases.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use super::changes::{Change, HostChanges};
use super::config_keys::ConfigComparison;
use super::encryption::Encryption;
use super::{
    Action, Deferred, Loss, Plan, Reason, RiskKind, Step, StepId, Unreachable, collect_losses, encryption_change,
    losses,
};
use crate::config::{CheckedConfig, Diagnostic, Host};
use crate::models::ClusterConfig;
use crate::pki::Bundle;
use crate::plan::observed::ObservedCluster;
use crate::render::{Addon, Component};
use crate::state::history::History;
use crate::version::KubernetesVersion;
use crate::{Error, Result};

/// Everything that a plan depends on.
pub(crate) struct PlanInputs<'a> {
    pub config: &'a CheckedConfig,
    /// `config` as the user wrote it, without defaults. It distinguishes an explicit value from an omitted key.
    pub declared: &'a ClusterConfig,
    pub history: &'a History,
    pub observed: &'a ObservedCluster,
    /// `None` for a new cluster, whose certificates are generated concurrently with the image pulls.
    pub certificates: Option<&'a Bundle>,
    pub encryption: &'a Encryption,
    /// The encryption config that all stored data is known to be written with. `None` if there is no data yet.
    pub stored_data_encryption: Option<&'a Encryption>,
    /// The enabled add-ons.
    pub addons: &'a [Addon],
    /// Plans no add-on steps. Rotations set this.
    pub skip_addons: bool,
    pub update_only: bool,
    pub check_ports: bool,
}

/// An index into [`Planner::hosts`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct HostIndex(usize);

pub(super) const UPDATE_ONLY_REASON: &str = "the run only adds and removes workers";

pub(super) struct Planner<'a> {
    pub inputs: &'a PlanInputs<'a>,
    pub plan: Plan,
    /// The reachable configured hosts, in the config's order.
    pub hosts: Vec<HostPlan<'a>>,
    /// Whether the Kubernetes version of running API servers changes.
    pub upgrading: bool,
    /// The step that saves the state, once it is added. Every later step depends on it.
    pub state_saved: Vec<StepId>,
    /// The dependencies of every disruptive step: all image pulls, all file writes and the snapshot.
    pub prepared: Vec<StepId>,
    /// The run's only safety snapshot, if a phase has required one.
    pub snapshot: Option<StepId>,
    pub has_deferred_addon: bool,
}

/// One host's remaining changes, and the steps that have been added for it.
pub(super) struct HostPlan<'a> {
    pub changes: HostChanges<'a>,
    /// The dependencies of every container deployment on the host.
    pub ready: Vec<StepId>,
    pub pulls: BTreeMap<String, StepId>,
    pub deployed: BTreeMap<Component, StepId>,
    /// The step that waits for the host's Node and sets its labels and taints.
    pub node_edit_step: Option<StepId>,
    /// The host as a previous run configured it, if it had another Node name then and that Node may still exist.
    pub renamed_from: Option<&'a Host>,
    /// Whether the host's rolling restart ends with an uncordon step.
    pub uncordons: bool,
}

/// The result of planning a phase.
#[derive(Clone, Default)]
pub(super) struct Phase {
    /// The phase is complete when these steps have succeeded.
    pub done: Vec<StepId>,
    /// The reason why part of the phase is deferred.
    pub blocked: Option<String>,
}

impl<'a> Index<HostIndex> for Vec<HostPlan<'a>> {
    type Output = HostPlan<'a>;

    fn index(&self, index: HostIndex) -> &HostPlan<'a> {
        &self.as_slice()[index.0]
    }
}

impl<'a> IndexMut<HostIndex> for Vec<HostPlan<'a>> {
    fn index_mut(&mut self, index: HostIndex) -> &mut HostPlan<'a> {
        &mut self.as_mut_slice()[index.0]
    }
}

/// Computes the steps that take the observed cluster to the desired one.
pub(crate) fn create_plan(inputs: &PlanInputs) -> Result<Plan> {
    inputs.history.get_baseline().map_or(Ok(()), |running| reject_mistyped_keys(inputs.config, running))?;
    let mut planner = Planner::new(inputs)?;
    planner.reject_shared_names()?;
    planner.find_renamed_hosts();
    planner.plan_preparation();
    let etcd = planner.plan_etcd()?;
    let (api, control_plane) = planner.plan_control_plane(&etcd)?;
    let workers = planner.plan_workers(&api, &control_plane)?;
    let removals = planner.plan_host_removals(&api, &etcd, &control_plane, &workers);
    planner.plan_encryption_change(&api, &control_plane, &removals)?;
    if !inputs.skip_addons {
        planner.plan_addons(&api, &control_plane, &workers)?;
    }
    planner.plan_cleanup();
    if !inputs.skip_addons {
        planner.plan_addon_removals();
    }
    planner.defer_unreachable_nodes();
    Ok(planner.into_plan())
}

/// Fails if `config` has an unknown key that resembles one which `running` uses and which `config` no longer has.
pub(crate) fn reject_mistyped_keys(config: &CheckedConfig, running: &CheckedConfig) -> Result<()> {
    Error::check_diagnostics(config.find_mistyped_keys(running.config()).into_iter().map(Diagnostic::from))
}

/// Returns the names of the Nodes that belong to no host of the config or the state.
pub(crate) fn find_unknown_nodes(config: &CheckedConfig, history: &History, observed: &ObservedCluster) -> Vec<String> {
    let hosts = history.iter_configs().chain([config]).flat_map(CheckedConfig::hosts);
    let host_names: BTreeSet<&String> = hosts.map(|host| &host.name).collect();
    let nodes = observed.api.iter().flat_map(|api| &api.nodes);
    nodes.filter(|(host_name, _)| !host_names.contains(host_name)).map(|(_, node)| node.name.clone()).collect()
}

impl<'a> Planner<'a> {
    fn new(inputs: &'a PlanInputs<'a>) -> Result<Self> {
        let PlanInputs { config, observed, history, .. } = inputs;
        if history.completed.is_none() {
            let essential =
                config.hosts().iter().filter(|host| host.etcd || host.control_plane || history.attempted.is_none());
            Error::join(essential.filter_map(|host| observed.unreachable.get(&host.address).cloned()))?;
        }
        let configs = ConfigComparison::new(config, history.get_baseline());
        let mut encryptions = encryption_change::get_initial_encryptions(inputs)?;
        let mut hosts = vec![];
        for host in config.hosts() {
            let Some(observed_host) = observed.hosts.get(&host.address) else { continue };
            let changes = HostChanges::from_observation(
                inputs,
                &configs,
                host,
                observed_host,
                encryptions.remove(&host.address),
            )?;
            let (pulls, deployed) = Default::default();
            hosts.push(HostPlan {
                changes,
                ready: vec![],
                pulls,
                deployed,
                node_edit_step: None,
                renamed_from: None,
                uncordons: false,
            });
        }
        let mut servers =
            observed.hosts.values().filter_map(|host| host.get_active_container(Component::KubeApiserver));
        let upgrading = servers.any(|server| server.spec.image != config.kubernetes_image());
        Ok(Self {
            inputs,
            plan: Plan::default(),
            hosts,
            upgrading,
            state_saved: vec![],
            prepared: vec![],
            snapshot: None,
            has_deferred_addon: false,
        })
    }

    /// Adds a step that depends on all steps in `after`. `host` is `None` for a step on the whole cluster.
    pub(super) fn add_step(&mut self, host: Option<&Host>, action: Action, after: &[&[StepId]]) -> StepId {
        self.add_step_with_reasons(host, action, after, vec![])
    }

    pub(super) fn add_step_with_reasons(
        &mut self,
        host: Option<&Host>,
        action: Action,
        after: &[&[StepId]],
        reasons: Vec<Reason>,
    ) -> StepId {
        let mut after = after.concat();
        after.extend(&self.state_saved);
        after.sort_unstable();
        after.dedup();
        self.plan.steps.push(Step::new(host.map(|host| host.address.as_str()), action, after, reasons));
        StepId(self.plan.steps.len() - 1)
    }

    /// Returns at most one step that is complete when all `steps` are. Adds a barrier if there are several.
    pub(super) fn join_steps(&mut self, steps: &[&[StepId]]) -> Vec<StepId> {
        match steps.concat() {
            steps if steps.len() <= 1 => steps,
            steps => vec![self.add_step(None, Action::Barrier, &[&steps])],
        }
    }

    /// Adds the step for the host's change of `component`. Returns no step if the component has no change.
    pub(super) fn deploy_component(
        &mut self,
        index: HostIndex,
        component: Component,
        after: &[&[StepId]],
    ) -> Vec<StepId> {
        let Some(change) = self.hosts[index].changes.containers.remove(&component) else { return vec![] };
        vec![self.add_change(index, change, after)]
    }

    pub(super) fn add_change(
        &mut self,
        index: HostIndex,
        Change { deploy, reasons }: Change,
        after: &[&[StepId]],
    ) -> StepId {
        let (host, component) = (&self.hosts[index], deploy.component);
        let mut dependencies = [after.concat(), host.ready.clone()].concat();
        dependencies.extend(host.pulls.get(&deploy.spec.image));
        dependencies.extend(host.deployed.get(&Component::Sidekick).filter(|_| !deploy.spec.volumes_from.is_empty()));
        dependencies.extend(self.prepared.iter().filter(|_| deploy.disruptive));
        let step = self.add_step_with_reasons(
            Some(host.changes.host),
            Action::Deploy(Box::new(deploy)),
            &[&dependencies],
            reasons,
        );
        self.hosts[index].deployed.insert(component, step);
        step
    }

    /// Defers the changes of `components` on `hosts`.
    pub(super) fn defer_hosts(&mut self, hosts: &[HostIndex], components: &[Component], reason: &str) {
        for (&index, component) in
            hosts.iter().flat_map(|index| components.iter().map(move |component| (index, component)))
        {
            if let Some(change) = self.hosts[index].changes.containers.remove(component) {
                self.defer_change(
                    Some(self.hosts[index].changes.host),
                    Action::Deploy(Box::new(change.deploy)),
                    reason,
                );
            }
        }
    }

    pub(super) fn defer_change(&mut self, host: Option<&Host>, description: impl ToString, reason: &str) {
        let host = host.map(|host| host.address.clone());
        self.plan.deferred.push(Deferred { host, description: description.to_string(), reason: reason.into() });
    }

    /// Returns the reachable hosts that match `predicate`, in the config's order.
    pub(super) fn select_hosts(&self, predicate: impl Fn(&HostChanges) -> bool) -> Vec<HostIndex> {
        (0..self.hosts.len()).map(HostIndex).filter(|&index| predicate(&self.hosts[index].changes)).collect()
    }

    /// Returns the addresses of the unreachable configured hosts that match `predicate`.
    pub(super) fn list_unreachable(&self, predicate: impl Fn(&Host) -> bool) -> Vec<&'a str> {
        let hosts = self.inputs.config.hosts().iter().filter(|host| predicate(host));
        hosts
            .map(|host| host.address.as_str())
            .filter(|address| !self.inputs.observed.hosts.contains_key(*address))
            .collect()
    }

    /// Returns the losses that adopting the config causes, other than the deletions of later steps.
    pub(super) fn find_config_losses(&self) -> Vec<Loss> {
        let PlanInputs { config, declared, history, observed, .. } = self.inputs;
        let Some(previous) = history.get_baseline().filter(|_| observed.has_containers()) else { return vec![] };
        let servers = observed.hosts.values().filter_map(|host| host.get_active_container(Component::KubeApiserver));
        let images = servers.map(|server| &server.spec.image).filter(|image| *image != config.kubernetes_image());
        let newest_server: Option<KubernetesVersion> =
            images.filter_map(|image| image.rsplit(':').next()?.parse().ok()).max();
        let mut config_losses = losses::find_incompatibilities(previous, config, newest_server.as_ref());
        // Only a completed run's settings count. A failed run's setting protects nothing and may be invalid.
        config_losses
            .extend(history.completed.iter().flat_map(|old| losses::find_dropped_settings(old, config, declared)));
        if config.control_plane_hosts().next().is_none() && previous.control_plane_hosts().next().is_some() {
            config_losses.push(Loss::new(RiskKind::ManyNodes, "controlplane", "no control-plane host remains"));
        }
        config_losses
    }

    fn into_plan(mut self) -> Plan {
        let changes_nothing = |step: &Step| match &step.action {
            // A dropped setting that changes no container had no effect, so nothing is lost.
            Action::SaveState { losses } => losses.iter().all(|loss| loss.kind == RiskKind::DroppedSetting),
            action => matches!(action, Action::Barrier),
        };
        if self.plan.steps.iter().all(changes_nothing) {
            self.plan.steps.clear();
        }
        let errors =
            self.inputs.observed.unreachable.iter().filter(|(address, _)| self.inputs.config.host(address).is_some());
        self.plan.unreachable =
            errors.map(|(host, error)| Unreachable { host: host.clone(), error: format!("{error:#}") }).collect();
        self.plan.risks = collect_losses(&self.plan.steps).into_iter().filter(|loss| !loss.requested).collect();
        self.plan.unknown_nodes = find_unknown_nodes(self.inputs.config, self.inputs.history, self.inputs.observed);
        self.plan
    }
}
