//! A reflector keeps its store up to date.

use rancher_sdk::{ErrorKind, ListParams, Resource, ResourceStream, StoreEvent, reflector};

use crate::*;

/// Returns the next event other than `Interrupted`.
async fn read_next_event<K>(events: &mut ResourceStream<StoreEvent<K>>) -> StoreEvent<K> {
    loop {
        match tokio::time::timeout(Duration::from_secs(120), events.try_next()).await.unwrap().unwrap().unwrap() {
            StoreEvent::Interrupted(_) => {}
            event => return event,
        }
    }
}

#[tokio::test]
async fn reflector_reports_deletion_during_outage_with_last_object() {
    for version in VERSIONS {
        let (mock, client) = start_mock_version(version).await;
        let config_maps = get_config_map_api(&client);
        config_maps.apply(&build_config_map("settings", &[("mode", "initial")])).await.unwrap();
        let (store, mut events) = reflector(config_maps.watch());
        assert!(!store.is_ready() && store.is_empty());
        while !matches!(read_next_event(&mut events).await, StoreEvent::Synced) {}
        store.wait_until_ready().await.unwrap();
        let initial_count = store.len();

        config_maps.apply(&build_config_map("settings", &[("mode", "final")])).await.unwrap();
        let StoreEvent::Changed(changed) = read_next_event(&mut events).await else { panic!("expected a change") };
        assert_eq!(serde_json::to_value(&*changed).unwrap()["data"], json!({"mode": "final"}));
        assert_eq!(store.get("default/settings").as_ref(), Some(&changed));
        assert_eq!(store.find(|map| map.id() == Some("default/settings")).as_ref(), Some(&changed));

        mock.close_sockets();
        call_mock(&mock, "DELETE", "/v1/configmaps/default/settings", Value::Null);
        let StoreEvent::Deleted(deleted) = read_next_event(&mut events).await else { panic!("expected a deletion") };
        assert_eq!(deleted, changed);
        assert_eq!((store.get("default/settings"), store.list().len()), (None, initial_count - 1));
    }
}

#[tokio::test]
async fn reflector_removes_object_that_stops_matching_filter() {
    let (mock, client) = start_mock().await;
    let id = seed_cluster(&mock, "edge");
    let set_labels =
        |labels| call_mock(&mock, "PUT", &format!("/v3/clusters/{id}"), json!({"name": "edge", "labels": labels}));
    set_labels(json!({"tier": "gold"}));
    let (store, mut events) =
        reflector(client.api::<Cluster>().watch_with(ListParams::default().label("tier", "gold")));
    while !matches!(read_next_event(&mut events).await, StoreEvent::Synced) {}
    assert_eq!(store.len(), 1);

    set_labels(json!({"tier": "tin"}));
    let StoreEvent::Deleted(cluster) = read_next_event(&mut events).await else { panic!("expected a deletion") };
    assert_eq!((cluster.name.as_deref(), store.len()), (Some("edge"), 0));
}

#[tokio::test]
async fn wait_until_ready_fails_if_stream_fails_or_is_dropped() {
    let (_mock, client) = start_mock().await;
    let (store, events) = reflector(client.with_token("token-none:wrong").api::<Cluster>().watch());
    let (readiness, stream_result) = tokio::join!(store.wait_until_ready(), events.into_vec());
    assert_eq!([readiness.unwrap_err().kind(), stream_result.unwrap_err().kind()], [ErrorKind::Unauthorized; 2]);

    let (store, events) = reflector(client.api::<Cluster>().watch());
    drop(events);
    assert_eq!(store.wait_until_ready().await.unwrap_err().kind(), ErrorKind::Failed);
}
