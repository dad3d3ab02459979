//! The etcd phase: starts stopped members, then adds and restarts members one at a time.
//!
//! Healthy members that the config no longer has are removed later, in the host removal phase.

use super::changes::{Change, HostChanges};
use super::planner::{HostIndex, Phase, Planner, UPDATE_ONLY_REASON};
use super::{Action, DeployMode, Loss, Reason, RiskKind, StepId, losses};
use crate::config::{CheckedConfig, Host};
use crate::etcd_types::Member;
use crate::render::Component::{Etcd, EtcdSnapshots};
use crate::{Error, ErrorKind, Hint, Result};

/// The result of planning the etcd phase.
#[derive(Default)]
pub(super) struct EtcdPhase {
    /// The steps after which etcd has a quorum.
    pub serving: Vec<StepId>,
    /// Complete when every configured member has joined and has the desired spec.
    pub converged: Phase,
    /// The members that the host removal phase must remove.
    pub members_to_remove: Vec<Member>,
}

pub(super) fn is_member(member: &Member, host: &Host) -> bool {
    member.peer_urls.contains(&host.get_peer_url())
}

impl Planner<'_> {
    pub(super) fn plan_etcd(&mut self) -> Result<EtcdPhase> {
        let deferred_count = self.plan.deferred.len();
        let mut phase = match &self.inputs.observed.members {
            Some(members) => self.plan_etcd_with_quorum(members)?,
            None => self.plan_etcd_without_quorum()?,
        };
        if let Some(first) = self.plan.deferred.get(deferred_count) {
            phase.converged.blocked = Some(first.reason.clone());
        }
        for index in self.select_hosts(|_| true) {
            let host = &self.hosts[index];
            let member: Vec<StepId> = host.deployed.get(&Etcd).copied().into_iter().collect();
            if host.changes.host.etcd && host.changes.has_obsolete_container(EtcdSnapshots) {
                self.add_step(Some(host.changes.host), Action::RemoveContainer(EtcdSnapshots), &[]);
            } else if member.is_empty() && host.changes.observed.get_active_container(Etcd).is_none() {
                self.hosts[index].changes.containers.remove(&EtcdSnapshots);
            }
            self.deploy_component(index, EtcdSnapshots, &[&member]);
        }
        Ok(phase)
    }

    /// Bootstraps the cluster, or starts its previous members. The membership cannot change without a quorum.
    fn plan_etcd_without_quorum(&mut self) -> Result<EtcdPhase> {
        const NO_QUORUM: &str = "etcd has no quorum yet";
        let (config, history) = (self.inputs.config, self.inputs.history);
        let was_member = |host: &Host| {
            history
                .completed
                .as_ref()
                .is_none_or(|previous| previous.etcd_hosts().any(|old| old.get_peer_url() == host.get_peer_url()))
        };
        let members = self.select_hosts(|changes| {
            changes.host.etcd && (changes.observed.get_active_container(Etcd).is_some() || was_member(changes.host))
        });
        let previous = history.completed.iter().flat_map(|previous| previous.etcd_hosts());
        if config.get_external_etcd().is_none()
            && members.len() <= previous.clone().count() / 2
            && previous.clone().count() > 0
        {
            let message = format!(
                "etcd has no quorum, and only {} of its {} members are reachable and configured; a quorum needs {}",
                members.len(),
                previous.clone().count(),
                previous.clone().count() / 2 + 1
            );
            let error = Error::new(ErrorKind::Refused, message)
                .with_hint(Hint::RecoverEtcd)
                .with_hint(Hint::RestoreSnapshot)
                .with_retryable(!self.inputs.observed.unreachable.is_empty());
            Error::join([error].into_iter().chain(self.inputs.observed.unreachable.values().cloned()))?;
        }
        for old in previous.filter(|old| {
            config.get_external_etcd().is_none()
                && !config.etcd_hosts().any(|host| host.get_peer_url() == old.get_peer_url())
        }) {
            self.defer_change(Some(old), "remove the etcd member", NO_QUORUM);
        }
        for index in self.select_hosts(|changes| changes.host.etcd).into_iter().filter(|index| !members.contains(index))
        {
            self.defer_hosts(&[index], &[Etcd], NO_QUORUM);
        }
        let started = self.start_members(&members);
        let done = self.restart_members(members, started);
        Ok(EtcdPhase { serving: done.clone(), converged: Phase { done, blocked: None }, members_to_remove: vec![] })
    }

    fn plan_etcd_with_quorum(&mut self, members: &[Member]) -> Result<EtcdPhase> {
        let config = self.inputs.config;
        let is_voter = |changes: &HostChanges| {
            changes.observed.get_active_container(Etcd).is_some()
                && members.iter().any(|member| is_member(member, changes.host) && !member.is_learner)
        };
        let retained = self.select_hosts(|changes| changes.host.etcd && is_voter(changes));
        let joining = self.select_hosts(|changes| changes.host.etcd && !is_voter(changes));
        let members_to_remove =
            members.iter().filter(|member| !config.etcd_hosts().any(|host| is_member(member, host)));
        let members_to_remove = members_to_remove.filter(|_| config.get_external_etcd().is_none()).cloned();
        // A failed member still counts toward the quorum size, so it is removed before any member is added.
        let (failed_members, members_to_remove): (Vec<_>, Vec<_>) =
            members_to_remove.partition(|member| !self.is_serving(member));
        let down = self.list_unreachable(|host| host.etcd);
        let blocked = match down.is_empty() {
            _ if self.inputs.update_only => Some(UPDATE_ONLY_REASON.into()),
            false => Some(format!("etcd host {} is unreachable", down.join(", "))),
            true => None,
        };

        // A mistyped address is indistinguishable from a failed member's replacement, so added hosts must be reachable.
        let failed_member_blocker = match self.list_unreachable(|host| host.etcd && self.is_added(host)).first() {
            _ if self.inputs.update_only => Some(UPDATE_ONLY_REASON.into()),
            address => address.map(|address| format!("the added etcd host {address} is unreachable")),
        };

        let members_change = !(joining.is_empty() && members_to_remove.is_empty()) && blocked.is_none()
            || !failed_members.is_empty() && failed_member_blocker.is_none();
        if !self.inputs.update_only && (members_change || self.upgrading) {
            let snapshot = self.require_snapshot(if members_change { "member change" } else { "upgrade" }, &[]);
            self.prepared = if snapshot.is_empty() { self.prepared.clone() } else { snapshot };
        }
        let mut last_steps = self.start_members(&retained);
        for member in failed_members {
            match &failed_member_blocker {
                Some(reason) => self.defer_change(None, self.create_member_removal(&member), reason),
                None => last_steps = vec![self.remove_member(&member, &last_steps)],
            }
        }
        if let Some(reason) = &blocked {
            self.defer_hosts(&[retained, joining].concat(), &[Etcd], reason);
            members_to_remove
                .iter()
                .for_each(|member| self.defer_change(None, self.create_member_removal(member), reason));
            return Ok(EtcdPhase { converged: Phase { done: last_steps, blocked: None }, ..EtcdPhase::default() });
        }
        // A registered member that is not running blocks every other addition, so it joins first.
        let (registered, unregistered): (Vec<HostIndex>, Vec<HostIndex>) = joining
            .iter()
            .partition(|&&index| members.iter().any(|member| is_member(member, self.hosts[index].changes.host)));
        for index in registered.into_iter().chain(unregistered) {
            last_steps = self.join_member(index, &last_steps);
        }
        let done = self.restart_members([retained, joining].concat(), last_steps);
        Ok(EtcdPhase { serving: vec![], converged: Phase { done, blocked: None }, members_to_remove })
    }

    fn is_serving(&self, member: &Member) -> bool {
        self.find_member_host(member)
            .is_some_and(|host| self.inputs.observed.hosts[&host.address].healthy.contains(&Etcd))
    }

    /// Returns the reachable host that runs `member`.
    fn find_member_host(&self, member: &Member) -> Option<&Host> {
        let known_hosts = self
            .inputs
            .config
            .hosts()
            .iter()
            .chain(self.inputs.history.iter_configs().flat_map(|config| config.hosts()));
        known_hosts
            .filter(|host| self.inputs.observed.hosts.contains_key(&host.address))
            .find(|host| is_member(member, host))
    }

    /// Returns the run's safety snapshot, and adds it if there is none yet. Empty if the cluster's etcd is external.
    ///
    /// `after` are the steps that restore etcd's quorum, if it has none now.
    pub(super) fn require_snapshot(&mut self, trigger: &'static str, after: &[StepId]) -> Vec<StepId> {
        let Planner { inputs, .. } = *self;
        let members = inputs.history.iter_configs().chain([inputs.config]).flat_map(|config| config.etcd_hosts());
        let reachable = members.filter_map(|host| Some((host, inputs.observed.hosts.get(&host.address)?)));
        let member = reachable.min_by_key(|(_, observed)| !observed.healthy.contains(&Etcd));
        if let (None, Some((host, _))) = (self.snapshot, member) {
            self.snapshot =
                Some(self.add_step(Some(host), Action::Snapshot { trigger }, &[&self.prepared.clone(), after]));
        }
        self.snapshot.into_iter().collect()
    }

    pub(super) fn remove_member(&mut self, member: &Member, after: &[StepId]) -> StepId {
        let reasons = vec![Reason::new("no etcd host of the config has its peer URL", Some("nodes"))];
        self.add_step_with_reasons(None, self.create_member_removal(member), &[after, &self.prepared.clone()], reasons)
    }

    pub(super) fn create_member_removal(&self, member: &Member) -> Action {
        let Planner { inputs, .. } = *self;
        let name = if member.name.is_empty() { member.peer_urls.join(",") } else { member.name.clone() };
        let is_in = |member, config: &CheckedConfig| config.etcd_hosts().any(|host| is_member(member, host));
        let voters = inputs.observed.members.iter().flatten().filter(|member| !member.is_learner);
        let (voter_count, removed_count) =
            (voters.clone().count(), voters.filter(|voter| !is_in(voter, inputs.config)).count());
        let loss = if !inputs.history.iter_configs().any(|config| is_in(member, config)) {
            let description = format!("etcd member {name} is removed, and is in neither the config nor the state");
            Loss::new(RiskKind::EtcdQuorum, &name, description)
        } else if losses::is_majority_removal(removed_count, voter_count) {
            let description =
                format!("etcd member {name} is removed, in a change that removes {removed_count} of {voter_count}");
            Loss::new(RiskKind::EtcdQuorum, &name, description)
        } else {
            Loss::new(RiskKind::Host, &name, format!("etcd member {name} is removed")).with_requested(true)
        };
        Action::RemoveMember { id: member.id, name, loss }
    }

    /// Starts concurrently those of `members` that are not serving.
    fn start_members(&mut self, members: &[HostIndex]) -> Vec<StepId> {
        let idle: Vec<HostIndex> =
            members.iter().copied().filter(|&index| !self.hosts[index].changes.has_disruptive_change(Etcd)).collect();
        let started: Vec<StepId> = idle.into_iter().flat_map(|index| self.deploy_component(index, Etcd, &[])).collect();
        self.join_steps(&[&started])
    }

    fn restart_members(&mut self, mut members: Vec<HostIndex>, mut last_steps: Vec<StepId>) -> Vec<StepId> {
        // Unhealthy members restart first and the leader last, so that the leadership is transferred only once.
        members.sort_by_key(|&index| {
            let observed = self.hosts[index].changes.observed;
            (
                observed.healthy.contains(&Etcd) || self.hosts[index].deployed.contains_key(&Etcd),
                observed.is_etcd_leader,
            )
        });
        for index in members {
            if self.hosts[index].changes.containers.contains_key(&Etcd) {
                last_steps = self.deploy_component(index, Etcd, &[&last_steps]);
            }
        }
        last_steps
    }

    fn join_member(&mut self, index: HostIndex, last_steps: &[StepId]) -> Vec<StepId> {
        let changes = &mut self.hosts[index].changes;
        let (host, Some(spec)) = (changes.host, changes.desired.containers.get(&Etcd).cloned()) else {
            return last_steps.into();
        };
        changes.containers.remove(&Etcd);
        // The member joins with other flags than rke renders, so it restarts once more. Otherwise rke would restart it.
        if self.inputs.config.etcd_hosts().count() >= 3 {
            let deploy = super::Deploy {
                component: Etcd,
                spec: spec.clone(),
                mode: DeployMode::Replace,
                files: vec![],
                previous_files: vec![],
                disruptive: true,
            };
            changes
                .containers
                .insert(Etcd, Change { deploy, reasons: vec![Reason::new("the member has joined", Some("nodes"))] });
        }
        let reasons = vec![Reason::new("the host has no voting etcd member", Some("nodes"))];
        let step = self.add_step_with_reasons(
            Some(host),
            Action::JoinEtcd(Box::new(spec)),
            &[last_steps, &self.prepared.clone()],
            reasons,
        );
        self.hosts[index].deployed.insert(Etcd, step);
        vec![step]
    }
}
