//! The phase for the hosts that have no API server.

use super::StepId;
use super::planner::{HostIndex, Phase, Planner, UPDATE_ONLY_REASON};
use super::rollout::{CONTROL_PLANE, ROLLING_COMPONENTS, describe_unavailable_limit};
use crate::Result;
use crate::render::Component::{KubeProxy, Kubelet};

/// The steps that start the workers' missing and failed components.
#[derive(Default)]
struct WorkerStarts<'a> {
    new_hosts: Vec<StepId>,
    repairs: Vec<StepId>,
    /// The number of existing hosts whose kubelet is started by one of `repairs`.
    repaired_kubelet_count: usize,
    /// The addresses of the hosts that are unavailable and that this run does not repair.
    down: Vec<&'a str>,
}

impl<'a> Planner<'a> {
    pub(super) fn plan_workers(&mut self, api: &[StepId], control_plane: &Phase) -> Result<Phase> {
        let Planner { inputs, .. } = *self;
        let deferred_count = self.plan.deferred.len();
        let group = self.select_hosts(|changes| !changes.host.control_plane);
        let (demoted_hosts, other_hosts): (Vec<HostIndex>, Vec<HostIndex>) = group.iter().partition(|&&index| {
            CONTROL_PLANE.iter().any(|&component| self.hosts[index].changes.has_obsolete_container(component))
        });
        // No kubelet may be newer than an API server.
        if let Some(reason) = control_plane.blocked.as_ref().filter(|_| self.upgrading) {
            self.defer_hosts(&group, &ROLLING_COMPONENTS, reason);
        }
        if let Some(reason) = self.find_server_removal_blocker(control_plane) {
            self.defer_hosts(&demoted_hosts, &ROLLING_COMPONENTS, &reason);
        }
        let started = self.start_workers(&other_hosts, api, control_plane);

        let limit = inputs.config.get_max_unavailable_workers(inputs.config.worker_hosts().count().max(1))?;
        let mut max_unavailable = limit.saturating_sub(started.down.len());
        if inputs.update_only {
            self.defer_hosts(&group, &ROLLING_COMPONENTS, UPDATE_ONLY_REASON);
        } else if max_unavailable == 0 {
            // The nginx proxy still gets a new list of API servers, because its restart affects no pod.
            self.defer_hosts(
                &group,
                &[Kubelet, KubeProxy],
                &describe_unavailable_limit(&started.down, "worker", limit),
            );
        }
        let mut last_steps = control_plane.done.clone();
        if max_unavailable > started.repaired_kubelet_count {
            max_unavailable -= started.repaired_kubelet_count;
        } else {
            last_steps = self.join_steps(&[&last_steps, &started.repairs]);
        }
        let (etcd_hosts, mut workers): (Vec<HostIndex>, Vec<HostIndex>) =
            self.filter_changed_hosts(&other_hosts).into_iter().partition(|&index| self.hosts[index].changes.host.etcd);
        workers.sort_by_key(|&index| {
            inputs.observed.find_node(self.hosts[index].changes.host).is_none_or(|node| node.ready)
        });
        last_steps = self.plan_rolling_restart(&etcd_hosts, 1, &last_steps, api);
        last_steps = self.plan_rolling_restart(&workers, max_unavailable.max(1), &last_steps, api);
        // The kubelets of removed hosts use the previous API servers, so drain those hosts before the servers stop.
        last_steps = self.join_steps(&[&last_steps, &started.new_hosts]);
        last_steps = self.wait_for_replacements(api, last_steps);
        last_steps = self.drain_removed_hosts(api, control_plane, last_steps);
        last_steps = self.plan_rolling_restart(&self.filter_changed_hosts(&demoted_hosts), 1, &last_steps, api);

        group.iter().for_each(|&index| self.finish_node(index, api));
        Ok(Phase {
            done: last_steps,
            blocked: self.plan.deferred.get(deferred_count).map(|first| first.reason.clone()),
        })
    }

    fn start_workers(&mut self, hosts: &[HostIndex], api: &[StepId], control_plane: &Phase) -> WorkerStarts<'a> {
        let after = if self.upgrading { &control_plane.done[..] } else { &[] };
        let mut started =
            WorkerStarts { down: self.list_unreachable(|host| !host.control_plane), ..WorkerStarts::default() };
        for &index in hosts {
            let changes = &self.hosts[index].changes;
            let (host, observed, will_restart) =
                (changes.host, changes.observed, changes.has_disruptive_change(Kubelet));
            let steps = self.start_components(index, api, after);
            if observed.get_active_container(Kubelet).is_none() {
                started.new_hosts.extend(steps);
                continue;
            }
            started.repairs.extend(steps);
            let is_ready = observed.healthy.contains(&Kubelet)
                && self.inputs.observed.find_node(host).is_none_or(|node| node.ready);
            if self.hosts[index].deployed.contains_key(&Kubelet) {
                started.repaired_kubelet_count += 1;
            } else if !is_ready && !will_restart {
                started.down.push(&host.address);
            }
        }
        started
    }

    fn filter_changed_hosts(&self, hosts: &[HostIndex]) -> Vec<HostIndex> {
        hosts.iter().copied().filter(|&index| self.hosts[index].changes.has_rolling_change()).collect()
    }
}
