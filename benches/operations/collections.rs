//! As many objects of one type as the size: applied as a set, listed, watched and pruned.

use std::collections::HashSet;

use rancher_sdk::models::{ConfigMapV2, PolicyRule, RoleTemplate};
use rancher_sdk::{Api, Event, ListParams, ObjectSet, Outcome, Report, Resource, ResourceStream, Wait};

use crate::{Bench, BenchResult, generate_entries};

/// The ID of a ConfigMap is its name, so an apply reads it directly.
pub async fn measure_config_maps(bench: &Bench) -> BenchResult {
    let api = bench.client.cluster_api::<ConfigMapV2>(&bench.cluster).in_namespace(&bench.namespace);
    measure_collection(bench, api, |name, round| {
        let map = ConfigMapV2::builder().name(name).data(generate_entries(2)).build();
        map.with_namespace(&bench.namespace).with_labels([("round", round)])
    })
    .await
}

/// The server generates role IDs, so an apply must search by name.
pub async fn measure_roles(bench: &Bench) -> BenchResult {
    measure_collection(bench, bench.client.api::<RoleTemplate>(), |name, round| {
        let rule = PolicyRule::default().with_api_groups([""]).with_resources(["pods"]).with_verbs(["get"]);
        let role = RoleTemplate::builder().name(name).build().with_context("project");
        role.with_rules([rule]).with_labels([("round", round)])
    })
    .await
}

async fn measure_collection<K: Resource>(
    bench: &Bench,
    api: Api<K>,
    build_object: impl Fn(&str, &str) -> K,
) -> BenchResult {
    let Bench { client, size, timer, .. } = bench;
    let set = |count: usize, round: &str| {
        let mut set = ObjectSet::new(client, "bench-collection");
        (0..count).for_each(|number| _ = set.add(&api, &build_object(&format!("bench-{number}"), round)));
        set
    };
    let all = set(*size, "1");
    assert_outcome_count(timer.time("set: create", all.apply()).await, Outcome::Created, *size)?;
    assert_outcome_count(timer.time("set: again", all.apply()).await, Outcome::Unchanged, *size)?;
    assert_outcome_count(timer.time("set: diff", set(*size, "2").diff()).await, Outcome::Updated, *size)?;

    assert!(timer.time("list", api.list().into_vec()).await?.len() >= *size);
    timer.time("list, in pages of 1,000", api.list_with(ListParams::default().page_size(1000)).into_vec()).await?;
    let labelled = api.list_with(ListParams::default().label("round", "1"));
    assert_eq!(timer.time("list by label", labelled.into_vec()).await?.len(), *size);
    assert!(timer.time("find_by_name", api.find_by_name("bench-1")).await?.is_some());
    timer.time("apply one", api.apply(&build_object("bench-1", "1"))).await?;
    drop(timer.time("watch: catch up", wait_until_synced(api.watch())).await?);

    let events = wait_until_synced(api.watch_with(ListParams::default().label("round", "2"))).await?;
    let changed = set(*size, "2");
    let both = async { tokio::join!(changed.apply(), wait_for_changes(events, *size)) };
    let (report, watched) = timer.time("set: update, until a watch has seen all", both).await;
    assert_outcome_count(report, Outcome::Updated, *size).and(watched)?;

    let half = set(size / 2, "2").with_pruning(Wait::default());
    assert_outcome_count(timer.time("set: prune half", half.apply()).await, Outcome::Deleted, size - size / 2)?;
    assert_outcome_count(
        timer.time("set: destroy the rest", half.destroy(Wait::default())).await,
        Outcome::Deleted,
        size / 2,
    )
}

pub fn assert_outcome_count(report: Report, outcome: Outcome, count: usize) -> BenchResult {
    report.check()?;
    assert_eq!(report.count(outcome), count, "{outcome}");
    Ok(())
}

async fn wait_until_synced<K>(mut events: ResourceStream<Event<K>>) -> BenchResult<ResourceStream<Event<K>>> {
    while !matches!(events.try_next().await?.ok_or("the watch ended")?, Event::Synced) {}
    Ok(events)
}

async fn wait_for_changes<K: Resource>(mut events: ResourceStream<Event<K>>, count: usize) -> BenchResult {
    let mut seen = HashSet::new();
    while seen.len() < count {
        if let Event::Changed(object) = events.try_next().await?.ok_or("the watch ended")? {
            seen.extend(object.id().map(str::to_owned));
        }
    }
    Ok(())
}
