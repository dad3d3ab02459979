//! Runs the members of a set concurrently, in dependency order.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use futures::stream::{self, FuturesUnordered, StreamExt};

/// The concurrency that a cluster gets regardless of the number of clusters.
const MIN_SLOTS_PER_CLUSTER: usize = 4;

/// Runs the future that `start` returns for each index, after those of its `dependencies` have finished.
///
/// `start` also receives the results so far. The result is `None` for an index that is in, or depends on, a cycle.
pub(super) async fn run_in_order<T, F: Future<Output = T>>(
    dependencies: &[BTreeSet<usize>],
    clusters: Vec<Option<String>>,
    concurrency: usize,
    mut start: impl FnMut(usize, &[Option<T>]) -> F,
) -> Vec<Option<T>> {
    let mut schedule = Schedule::new(dependencies, clusters, concurrency);
    let mut results: Vec<_> = dependencies.iter().map(|_| None).collect();
    let mut running = FuturesUnordered::new();
    loop {
        while running.len() < concurrency
            && let Some(index) = schedule.start_next()
        {
            running.push(attach_index(index, start(index, &results)));
        }
        let Some((index, result)) = running.next().await else { return results };
        schedule.finish(index);
        results[index] = Some(result);
    }
}

/// Runs up to `concurrency` of `futures` at a time, and returns their results in order.
pub(crate) async fn run_concurrently<F: Future>(futures: Vec<F>, concurrency: usize) -> Vec<F::Output> {
    let indexed: Vec<_> = futures.into_iter().enumerate().map(|(index, future)| attach_index(index, future)).collect();
    let mut results: Vec<_> = stream::iter(indexed).buffer_unordered(concurrency).collect().await;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

async fn attach_index<T>(index: usize, future: impl Future<Output = T>) -> (usize, T) {
    (index, future.await)
}

/// The indexes in dependency order, without those that are in, or depend on, a cycle.
pub(crate) fn sort_topologically(dependencies: &[BTreeSet<usize>]) -> Vec<usize> {
    let mut schedule = Schedule::new(dependencies, vec![None; dependencies.len()], 1);
    std::iter::from_fn(|| schedule.start_next().inspect(|&index| schedule.finish(index))).collect()
}

struct Schedule {
    /// For each member, the number of its unfinished dependencies.
    pending_dependency_counts: Vec<usize>,
    dependents: Vec<Vec<usize>>,
    /// The downstream cluster of each member.
    clusters: Vec<Option<String>>,
    /// A request to a cluster that has just gone offline takes 15 s to fail, so each cluster has a limit.
    slots_per_cluster: usize,
    ready: VecDeque<usize>,
    slots_by_cluster: HashMap<String, ClusterSlots>,
}

#[derive(Default)]
struct ClusterSlots {
    in_use: usize,
    queue: VecDeque<usize>,
}

impl Schedule {
    fn new(dependencies: &[BTreeSet<usize>], clusters: Vec<Option<String>>, concurrency: usize) -> Self {
        let mut dependents = vec![Vec::new(); dependencies.len()];
        for (member, dependencies) in dependencies.iter().enumerate() {
            for &dependency in dependencies {
                dependents.get_mut(dependency).into_iter().for_each(|members| members.push(member));
            }
        }
        let ready = (0..dependencies.len()).filter(|&member| dependencies[member].is_empty()).collect();
        let cluster_count = clusters.iter().collect::<HashSet<_>>().len().max(1);
        Self {
            slots_per_cluster: MIN_SLOTS_PER_CLUSTER.max(concurrency / cluster_count),
            pending_dependency_counts: dependencies.iter().map(BTreeSet::len).collect(),
            dependents,
            clusters,
            ready,
            slots_by_cluster: HashMap::new(),
        }
    }

    fn start_next(&mut self) -> Option<usize> {
        loop {
            let member = self.ready.pop_front()?;
            let Some(cluster) = &self.clusters[member] else { return Some(member) };
            let slots = self.slots_by_cluster.entry(cluster.clone()).or_default();
            if slots.in_use < self.slots_per_cluster {
                slots.in_use += 1;
                return Some(member);
            }
            slots.queue.push_back(member);
        }
    }

    fn finish(&mut self, member: usize) {
        if let Some(slots) = self.clusters[member].as_ref().and_then(|cluster| self.slots_by_cluster.get_mut(cluster)) {
            slots.in_use -= 1;
            self.ready.extend(slots.queue.pop_front());
        }
        for &next in &self.dependents[member] {
            self.pending_dependency_counts[next] -= 1;
            if self.pending_dependency_counts[next] == 0 {
                self.ready.push_back(next);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn schedule_divides_concurrency_among_clusters() {
        for (clusters, started) in [(1, 32), (2, 32), (20, 20 * MIN_SLOTS_PER_CLUSTER)] {
            let cluster_ids = (0..200).map(|member| Some((member % clusters).to_string())).collect();
            let mut schedule = Schedule::new(&vec![BTreeSet::new(); 200], cluster_ids, 32);
            assert_eq!(std::iter::from_fn(|| schedule.start_next()).count(), started);
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn each_member_runs_once_after_its_dependencies_within_cluster_limit(
            members in prop::collection::vec((prop::collection::vec(any::<usize>(), 0..2), prop::option::of("[ab]")), 1..40),
            finishing_order: usize,
        ) {
            let pick_dependencies = |(index, (dependencies, _)): (usize, &(Vec<usize>, _))| dependencies.iter().filter_map(|dependency| dependency.checked_rem(index)).collect();
            let dependencies: Vec<BTreeSet<usize>> = members.iter().enumerate().map(pick_dependencies).collect();
            let clusters: Vec<_> = members.into_iter().map(|member| member.1).collect();
            let mut schedule = Schedule::new(&dependencies, clusters.clone(), MIN_SLOTS_PER_CLUSTER);
            let (mut running, mut finished) = (Vec::new(), BTreeSet::new());
            loop {
                while let Some(member) = schedule.start_next() {
                    running.push(member);
                    prop_assert!(dependencies[member].is_subset(&finished));
                    let in_same_cluster = running.iter().filter(|&&other| clusters[other].is_some() && clusters[other] == clusters[member]);
                    prop_assert!(in_same_cluster.count() <= MIN_SLOTS_PER_CLUSTER);
                }
                let Some(position) = finishing_order.checked_rem(running.len()) else { break };
                let member = running.remove(position);
                schedule.finish(member);
                prop_assert!(finished.insert(member));
            }
            prop_assert_eq!(finished.len(), dependencies.len());
        }
    }
}
