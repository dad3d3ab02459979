//! Pages and watches, on each `/v3` and `/v1` base path.

use std::time::Duration;

use rancher_sdk::models::*;
use rancher_sdk::{Api, Event, ListParams, Resource, ResourceStream};

use crate::suite::{NAMESPACE, Suite, TestResult, get_id, require};

pub async fn run_cases(suite: &Suite) {
    let (client, cluster, project) = (&suite.client, &suite.cluster, &suite.project);
    let setting = |name| Setting::builder().name(name).value("one").build().with_labels([("live", "list")]);
    suite.run_case("lists and watches: /v3", check_list_and_watch(client.api(), setting)).await;
    let namespace = |name| Namespace::builder().name(name).project_id(project).build().with_labels([("live", "list")]);
    suite
        .run_case("lists and watches: /v3/cluster", check_list_and_watch(client.cluster_api(cluster), namespace))
        .await;
    let secret = |name| {
        let secret =
            NamespacedSecret::builder().data([("a", "MQ==")]).name(name).namespace_id(NAMESPACE).project_id(project);
        secret.build().with_labels([("live", "list")])
    };
    suite.run_case("lists and watches: /v3/project", check_list_and_watch(client.project_api(project), secret)).await;
    let map = |name| {
        ConfigMapV2::builder()
            .data([("a", "1")])
            .name(name)
            .build()
            .with_namespace(NAMESPACE)
            .with_labels([("live", "list")])
    };
    suite.run_case("lists and watches: /v1", check_list_and_watch(client.cluster_api(cluster), map)).await;
}

async fn wait_for_event<K: Resource>(
    events: &mut ResourceStream<Event<K>>,
    description: &str,
    predicate: impl Fn(&Event<K>) -> bool,
) -> TestResult {
    let search = async {
        while !predicate(&events.try_next().await?.ok_or("the watch ended")?) {}
        Ok(())
    };
    tokio::time::timeout(Duration::from_secs(120), search).await.map_err(|_| format!("no event for {description}"))?
}

/// Creates five objects, lists them in pages of two and deletes them, and expects a watch event for each write.
async fn check_list_and_watch<K: Resource>(api: Api<K>, create_object: impl Fn(String) -> K) -> TestResult {
    let params = ListParams::default().label("live", "list");
    let (mut events, mut ids) = (api.watch_with(params.clone()), Vec::new());
    wait_for_event(&mut events, "the initial sync", |event| matches!(event, Event::Synced)).await?;
    for number in 0..5 {
        let id = get_id(&api.create(&create_object(format!("live-list-{number}"))).await?);
        wait_for_event(&mut events, &id, |event| matches!(event, Event::Changed(object) if get_id(object) == id))
            .await?;
        ids.push(id);
    }
    let listed: Vec<_> = api.list_with(params.page_size(2)).into_vec().await?.iter().map(get_id).collect();
    require(listed == ids, format!("expected the IDs {ids:?}, got {listed:?}"))?;
    for id in ids {
        api.delete(&id).await?;
        wait_for_event(&mut events, &id, |event| matches!(event, Event::Deleted(deleted_id) if *deleted_id == id))
            .await?;
    }
    Ok(())
}
