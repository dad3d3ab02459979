//! Composable wait conditions.

use rancher_sdk::ErrorKind;
use rancher_sdk::conditions::{Condition, exists, has_condition, has_label, has_state, is_deleted, is_ready};
use rancher_sdk::mock::Fault;
use rancher_sdk::models::ClusterV2;

use crate::*;

#[tokio::test]
async fn await_condition_follows_cluster_lifecycle() {
    let (mock, client) = start_mock().await;
    let (clusters, id) = (client.api::<Cluster>(), seed_cluster(&mock, "edge"));
    let is_edge = Condition::new("is named edge", |cluster: &Cluster| cluster.name.as_deref() == Some("edge"));
    let is_usable = is_ready().and(is_edge).or(is_deleted());

    let error = clusters.await_condition(&id, &is_usable, Duration::ZERO).await.unwrap_err();
    assert_eq!((error.kind(), error.object_id()), (ErrorKind::Timeout, Some(id.as_str())));
    assert!(error.message().contains("`((is ready and is named edge) or is deleted)`"), "{error}");

    mock.connect_agent(&id);
    mock.inject(Fault::status(500).times(2));
    let cluster = clusters.await_condition(&id, &is_usable, build_wait()).await.unwrap().unwrap();
    assert!(is_usable.clone().and(has_state("active")).and(has_condition("Connected")).matches_object(Some(&cluster)));

    mock.disconnect_agent(&id);
    assert!(clusters.await_condition(&id, &!is_ready(), build_wait()).await.unwrap().is_some());
    clusters.delete(&id).await.unwrap();
    assert_eq!(clusters.await_condition(&id, &is_usable, build_wait()).await.unwrap(), None);
}

#[tokio::test]
async fn await_condition_waits_for_missing_object() {
    let (mock, client) = start_mock().await;
    let config_maps = get_config_map_api(&client);
    let error = config_maps.await_condition("late", &exists(), Duration::ZERO).await.unwrap_err();
    assert_eq!(error.last_state(), Some("the object does not exist"));
    seed_config_map(&mock, "late");
    assert!(config_maps.await_condition("late", &exists(), build_wait()).await.unwrap().is_some());
}

#[tokio::test]
async fn forbidden_object_does_not_count_as_deleted() {
    let (mock, client) = start_mock().await;
    mock.inject(Fault::status(403).always());
    let result = client.api::<Cluster>().await_condition("local", &is_deleted(), Duration::ZERO).await;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Timeout);
}

#[test]
fn stale_status_satisfies_neither_condition_nor_negation() {
    let build_cluster = |observed_generation: u32| -> ClusterV2 {
        let status =
            json!({"observedGeneration": observed_generation, "conditions": [{"type": "Ready", "status": "True"}]});
        let metadata = json!({"name": "edge", "generation": 2, "labels": {"tier": "gold"}});
        serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap()
    };
    let (stale, current) = (build_cluster(1), build_cluster(2));
    let [ready, gold, tin] = [has_condition("Ready"), has_label("tier", "gold"), has_label("tier", "tin")];
    // The expected results for the stale object, the current object and a missing object.
    let cases = [
        (ready.clone(), [false, true, false]),
        (!ready.clone(), [false, false, true]),
        (ready.clone().or(gold.clone()), [true, true, false]),
        (gold.and(ready.clone()), [false, true, false]),
        (!ready.clone().and(tin.clone()), [true, true, true]),
        (!ready.or(tin), [false, false, true]),
    ];
    for (condition, expected) in cases {
        let actual = [Some(&stale), Some(&current), None].map(|cluster| condition.matches_object(cluster));
        assert_eq!(actual, expected, "{condition}");
    }
}
