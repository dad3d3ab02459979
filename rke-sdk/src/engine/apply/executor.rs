//! Runs a graph of steps. Each step starts as soon as its dependencies have succeeded.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::plan::{Action, Step};
use crate::render::Component;
use crate::{Error, Result};

/// Runs at most `limit` steps at a time, in plan order where possible, and reports every failure.
///
/// After a failure, independent steps continue unless they are disruptive. After `may_start` returns an error, no step
/// starts. In both cases a node that this run cordoned is uncordoned.
pub(super) async fn run_steps<F: Future<Output = Result<()>>>(
    steps: &[Step],
    limit: usize,
    may_start: impl Fn() -> Result<()>,
    perform: impl Fn(usize) -> F,
) -> Result<()> {
    let mut graph = Graph::new(steps);
    let (mut running, mut failures, mut stop_error) = (FuturesUnordered::new(), vec![], None);
    let mut cordoned = std::collections::BTreeSet::new();
    let mut starting_members: usize = 0;
    loop {
        while let Some(&Reverse(id)) = graph.ready.peek() {
            let step = &steps[id];
            let used_slots = running.len() - starting_members.saturating_sub(1);
            if used_slots >= limit && !(starting_members > 0 && starts_etcd_member(step)) {
                break;
            }
            graph.ready.pop();
            stop_error = stop_error.or_else(|| may_start().err());
            let should_skip = graph.failed_or_skipped[id]
                || stop_error.is_some()
                || (!failures.is_empty() && step.action.is_disruptive());
            let reverts_cordon = matches!(step.action, Action::Uncordon { .. }) && cordoned.contains(&step.host());
            graph.failed_or_skipped[id] = should_skip;
            if matches!(step.action, Action::Barrier) || (should_skip && !reverts_cordon) {
                graph.mark_done(id);
                continue;
            }
            cordoned.extend(matches!(step.action, Action::Cordon { .. }).then(|| step.host()));
            starting_members += usize::from(starts_etcd_member(step));
            let work = perform(id);
            running.push(async move { (id, work.await) });
        }
        let Some((id, result)) = running.next().await else { break };
        starting_members -= usize::from(starts_etcd_member(&steps[id]));
        graph.failed_or_skipped[id] |= result.is_err();
        failures.extend(result.err());
        graph.mark_done(id);
    }
    Error::join(failures.into_iter().chain(stop_error))
}

/// No member is healthy before a majority runs, so the members that start together share one slot of the limit.
fn starts_etcd_member(step: &Step) -> bool {
    matches!(&step.action, Action::Deploy(deploy) if deploy.component == Component::Etcd && !deploy.disruptive)
}

struct Graph {
    dependents: Vec<Vec<usize>>,
    /// For each step, the number of its dependencies that have not finished.
    pending_dependency_counts: Vec<usize>,
    /// For each step, whether it or one of its transitive dependencies has failed or was skipped.
    failed_or_skipped: Vec<bool>,
    ready: BinaryHeap<Reverse<usize>>,
}

impl Graph {
    fn new(steps: &[Step]) -> Self {
        let mut dependents = vec![vec![]; steps.len()];
        for (id, step) in steps.iter().enumerate() {
            step.dependencies.iter().for_each(|dependency| dependents[dependency.0].push(id));
        }
        let pending_dependency_counts: Vec<usize> = steps.iter().map(|step| step.dependencies.len()).collect();
        let ready = (0..steps.len()).filter(|&id| pending_dependency_counts[id] == 0).map(Reverse).collect();
        Self { dependents, pending_dependency_counts, failed_or_skipped: vec![false; steps.len()], ready }
    }

    fn mark_done(&mut self, id: usize) {
        for &dependent in &self.dependents[id] {
            self.failed_or_skipped[dependent] |= self.failed_or_skipped[id];
            self.pending_dependency_counts[dependent] -= 1;
            self.ready.extend((self.pending_dependency_counts[dependent] == 0).then_some(Reverse(dependent)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;
    use crate::ErrorKind;
    use crate::config::DrainOptions;
    use crate::plan::{Deploy, DeployMode, StepId};

    /// Returns the IDs of the started steps, the peak concurrency, and the result.
    async fn record_run(
        steps: &[Step],
        limit: usize,
        failing: usize,
        cancel_after: usize,
    ) -> (Vec<usize>, usize, Result<()>) {
        let (started, running, peak_concurrency) = (&RefCell::new(vec![]), &Cell::new(0), &Cell::new(0));
        let fail_if = |fails: bool, kind| if fails { Err(Error::new(kind, "test")) } else { Ok(()) };
        let perform = |id| {
            started.borrow_mut().push(id);
            running.set(running.get() + 1);
            peak_concurrency.set(peak_concurrency.get().max(running.get()));
            async move {
                tokio::task::yield_now().await;
                running.set(running.get() - 1);
                fail_if(id == failing, ErrorKind::Unhealthy)
            }
        };
        let result =
            run_steps(steps, limit, || fail_if(started.borrow().len() >= cancel_after, ErrorKind::Cancelled), perform)
                .await;
        (started.take(), peak_concurrency.get(), result)
    }

    /// Returns a rolling update of hosts `a` and `b`, and two steps that depend only on the first cordon.
    fn build_rolling_update() -> Vec<Step> {
        let rules = DrainOptions {
            force: false,
            ignore_daemon_sets: true,
            delete_local_data: false,
            grace_period: -1,
            timeout: Default::default(),
        };
        let drain = || Action::Drain { node_name: String::new(), rules };
        let cordon = || Action::Cordon { node_name: String::new() };
        let uncordon = || Action::Uncordon { node_name: String::new() };
        let host_actions = [("a", cordon()), ("a", drain()), ("a", uncordon()), ("b", cordon()), ("b", uncordon())];
        let mut steps: Vec<_> = (host_actions.into_iter().enumerate())
            .map(|(id, (host, action))| {
                Step::new(Some(host), action, id.checked_sub(1).map(StepId).into_iter().collect(), vec![])
            })
            .collect();
        steps.extend([
            Step::new(None, Action::ApplyRbac, vec![StepId(0)], vec![]),
            Step::new(Some("c"), cordon(), vec![StepId(0)], vec![]),
        ]);
        steps
    }

    #[tokio::test]
    async fn executor_runs_steps_concurrently_up_to_limit() {
        let steps = vec![Step::new(None, Action::ApplyRbac, vec![], vec![]); 20];
        let (started, peak_concurrency, result) = record_run(&steps, 8, usize::MAX, usize::MAX).await;
        assert_eq!((started, peak_concurrency, result.is_ok()), ((0..20).collect(), 8, true));
    }

    #[tokio::test]
    async fn limit_of_one_is_exceeded_only_by_starting_etcd_members() {
        let deploy = |component| {
            let (spec, files, previous_files) = Default::default();
            let deploy = Deploy { component, spec, mode: DeployMode::Create, files, previous_files, disruptive: false };
            Step::new(None, Action::Deploy(Box::new(deploy)), vec![], vec![])
        };
        let kubelets = vec![deploy(Component::Kubelet); 4];
        assert_eq!(record_run(&kubelets, 1, usize::MAX, usize::MAX).await.1, 1);
        let steps = [vec![deploy(Component::Etcd); 3], kubelets].concat();
        let (started, most_running, _) = record_run(&steps, 1, usize::MAX, usize::MAX).await;
        assert_eq!((started.len(), most_running), (7, 3));
    }

    #[tokio::test]
    async fn failure_uncordons_host_and_skips_disruptive_steps() {
        let (started, _, result) = record_run(&build_rolling_update(), 1, 1, usize::MAX).await;
        assert_eq!((started, result.unwrap_err().kind()), (vec![0, 1, 2, 5], ErrorKind::Unhealthy));
    }

    #[tokio::test]
    async fn cancellation_runs_only_uncordon_steps() {
        let (started, _, result) = record_run(&build_rolling_update(), 1, usize::MAX, 1).await;
        assert_eq!((started, result.unwrap_err().kind()), (vec![0, 2], ErrorKind::Cancelled));
    }
}
