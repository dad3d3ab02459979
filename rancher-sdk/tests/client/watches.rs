//! Watches reconnect and resynchronize.

use rancher_sdk::mock::Fault;
use rancher_sdk::mock::wiremock::{Mock, ResponseTemplate, matchers};
use rancher_sdk::{ErrorKind, Event, ListParams, Resource, ResourceStream, ResourceType};

use crate::*;

/// Returns sorted descriptions of the events up to the next `Synced`, or of one event if `until_synced` is false.
async fn collect_events<K: Resource>(watch: &mut ResourceStream<Event<K>>, until_synced: bool) -> Vec<String> {
    let mut descriptions = Vec::new();
    loop {
        match tokio::time::timeout(Duration::from_secs(120), watch.try_next()).await.unwrap().unwrap().unwrap() {
            Event::Changed(object) => descriptions.push(format!("changed {}", object.id().unwrap())),
            Event::Deleted(id) => descriptions.push(format!("deleted {id}")),
            Event::Synced if until_synced => break,
            _ => continue,
        }
        if !until_synced {
            break;
        }
    }
    descriptions.sort();
    descriptions
}

#[tokio::test]
async fn v1_watch_reports_changes_during_outage() {
    for version in VERSIONS {
        let (mock, client) = start_mock_version(version).await;
        ["removed", "unchanged"].iter().for_each(|name| seed_config_map(&mock, name));
        let mut watch = get_config_map_api(&client).watch();
        assert!(collect_events(&mut watch, true).await.contains(&"changed default/unchanged".to_owned()));
        seed_config_map(&mock, "live");
        assert_eq!(collect_events(&mut watch, false).await, ["changed default/live"]);

        mock.close_sockets();
        mock.inject(Fault::status(503).times(12));
        seed_config_map(&mock, "missed");
        call_mock(&mock, "DELETE", "/v1/configmaps/default/removed", Value::Null);
        assert_eq!(collect_events(&mut watch, true).await, ["changed default/missed", "deleted default/removed"]);

        mock.stop_watches();
        assert_eq!(collect_events(&mut watch, true).await, [""; 0]);
    }
}

#[tokio::test]
async fn v3_watch_keeps_filters_after_reconnect() {
    let (mock, client) = start_mock().await;
    let create = |tier| {
        call_mock(&mock, "POST", "/v3/globalroles", json!({"name": tier, "labels": {"tier": tier}}))["id"].clone()
    };
    let mut watch =
        client.api::<rancher_sdk::models::GlobalRole>().watch_with(ListParams::default().label("tier", "gold"));
    assert_eq!(collect_events(&mut watch, true).await, [""; 0]);

    mock.close_sockets();
    create("tin");
    let gold = create("gold").as_str().unwrap().to_owned();
    assert_eq!(collect_events(&mut watch, true).await, [format!("changed {gold}")]);
    call_mock(&mock, "PUT", &format!("/v3/globalroles/{gold}"), json!({"labels": {}}));
    assert_eq!(collect_events(&mut watch, false).await, [format!("deleted {gold}")]);
}

#[tokio::test]
async fn watch_ends_on_permanent_error() {
    let (_mock, client) = start_mock().await;
    let mut unauthorized_watch = client.with_token("token-none:wrong").api::<Cluster>().watch();
    assert_eq!(unauthorized_watch.try_next().await.unwrap_err().kind(), ErrorKind::Unauthorized);
    assert!(unauthorized_watch.try_next().await.unwrap().is_none());
    let mut unknown = client.dynamic(ResourceType::steve("no.such.type")).watch();
    assert_eq!(unknown.try_next().await.unwrap_err().kind(), ErrorKind::Unsupported);
}

#[tokio::test]
async fn watch_detects_change_between_list_and_first_event() {
    let (mock, client) = start_mock().await;
    let empty_list = ResponseTemplate::new(200).set_body_json(json!({"data": []}));
    Mock::given(matchers::path("/v3/clusters")).respond_with(empty_list).up_to_n_times(1).mount(mock.server()).await;
    let mut watch = client.api::<Cluster>().watch();
    assert_eq!(collect_events(&mut watch, true).await, [""; 0]);
    assert_eq!(collect_events(&mut watch, false).await, ["changed local"]);
}

#[tokio::test]
async fn list_from_lagging_replica_causes_no_stale_events() {
    let (mock, client) = start_mock().await;
    ["changed", "deleted"].iter().for_each(|name| seed_config_map(&mock, name));
    let stale_list = ResponseTemplate::new(200).set_body_json(get_stored(&mock, "/v1/configmaps/default"));
    let mut watch = get_config_map_api(&client).watch();
    collect_events(&mut watch, true).await;
    seed_config_map(&mock, "created");
    get_config_map_api(&client).apply(&build_config_map("changed", &[("a", "1")])).await.unwrap();
    call_mock(&mock, "DELETE", "/v1/configmaps/default/deleted", Value::Null);
    for expected in ["changed default/created", "changed default/changed", "deleted default/deleted"] {
        assert_eq!(collect_events(&mut watch, false).await, [expected]);
    }

    Mock::given(matchers::path("/v1/configmaps/default"))
        .respond_with(stale_list)
        .expect(1..)
        .mount(mock.server())
        .await;
    mock.close_sockets();
    assert_eq!(collect_events(&mut watch, true).await, [""; 0]);
}
