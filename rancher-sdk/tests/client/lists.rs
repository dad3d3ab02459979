//! Lists are complete and contain no duplicates.

use std::collections::BTreeSet;

use rancher_sdk::mock::Fault;
use rancher_sdk::mock::wiremock::{Mock, ResponseTemplate, matchers};
use rancher_sdk::{ErrorKind, ListParams, Resource, ResourceStream};

use crate::*;

fn build_small_page_params() -> ListParams {
    ListParams::default().page_size(3)
}

/// Collects the IDs of a list, and calls `after_first` with the first ID.
async fn collect_ids<K: Resource>(mut objects: ResourceStream<K>, after_first: impl FnOnce(&str)) -> BTreeSet<String> {
    let first = objects.try_next().await.unwrap().unwrap().id().unwrap().to_owned();
    after_first(&first);
    let mut ids = BTreeSet::from([first]);
    while let Some(object) = objects.try_next().await.unwrap() {
        assert!(ids.insert(object.id().unwrap().to_owned()), "duplicate ID {:?}", object.id());
    }
    ids
}

#[tokio::test]
async fn v1_list_is_complete_when_deletion_shifts_pages() {
    for sql_cache in [false, true] {
        let (mock, client) = attach_client(MockRancher::builder().lag(0).sql_cache(sql_cache).start().await);
        (0..10).for_each(|n| seed_config_map(&mock, &format!("map-{n}")));
        let expected_ids = collect_ids(get_config_map_api(&client).list(), |_| {}).await;
        assert!(expected_ids.len() >= 10);
        let delete = |id: &str| _ = call_mock(&mock, "DELETE", &format!("/v1/configmaps/{id}"), Value::Null);
        assert_eq!(
            collect_ids(get_config_map_api(&client).list_with(build_small_page_params()), delete).await,
            expected_ids,
            "SQL cache: {sql_cache}"
        );
    }
}

#[tokio::test]
async fn v3_list_is_complete_when_marker_is_deleted() {
    let (mock, client) = start_mock().await;
    let create = |n| call_mock(&mock, "POST", "/v3/globalroles", json!({"name": format!("role-{n}")}));
    (0..10).for_each(|n| _ = create(n));
    let roles = client.api::<rancher_sdk::models::GlobalRole>();
    let mut expected_ids = collect_ids(roles.list(), |_| {}).await;
    let marker = expected_ids.iter().skip(6).step_by(3).find(|id| id.starts_with("gr-")).unwrap().clone();
    // Simulates a marker that is deleted before it is used, for which the server returns the first page.
    let marker_request = Mock::given(matchers::query_param("marker", &marker));
    let first_page = get_stored(&mock, "/v3/globalroles?limit=3");
    marker_request
        .respond_with(ResponseTemplate::new(200).set_body_json(first_page))
        .up_to_n_times(1)
        .expect(1)
        .mount(mock.server())
        .await;
    assert_eq!(
        collect_ids(roles.list_with(build_small_page_params()), |_| {}).await,
        std::mem::take(&mut expected_ids)
    );
}

#[tokio::test]
async fn list_fails_on_pagination_loop() {
    let (mock, client) = start_mock().await;
    let page = json!({"pagination": {"next": "http://localhost/v3/clusters?marker=a"}, "data": [{"id": "a"}]});
    Mock::given(matchers::path("/v3/clusters"))
        .respond_with(ResponseTemplate::new(200).set_body_json(page))
        .mount(mock.server())
        .await;
    assert_eq!(client.api::<Cluster>().list().into_vec().await.unwrap_err().kind(), ErrorKind::UnexpectedReply);
}

#[tokio::test]
async fn list_propagates_error_from_later_page() {
    let (mock, client) = start_mock().await;
    (0..7).for_each(|n| _ = seed_cluster(&mock, &format!("edge-{n}")));
    mock.inject(Fault::status(500).on("GET", "/v3/clusters").after(1));
    let error = client.api::<Cluster>().list_with(build_small_page_params()).into_vec().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Server);
}

#[tokio::test]
async fn list_applies_filters_client_side() {
    let (mock, client) = start_mock_version(ServerVersion::V2_11).await;
    call_mock(
        &mock,
        "POST",
        "/v3/clusters",
        json!({"name": "gold", "labels": {"tier": "gold"}, "importedConfig": {"privateRegistryURL": "r"}}),
    );
    let clusters = client.api::<Cluster>();
    for params in [
        ListParams::default().label("tier", "gold"),
        ListParams::default().filter("importedConfig.privateRegistryURL", "r"),
    ] {
        assert_eq!(clusters.find(params).await.unwrap().unwrap().name.unwrap(), "gold");
    }
    ["app", "app-2"].iter().for_each(|name| seed_config_map(&mock, name));
    assert_eq!(get_config_map_api(&client).find_by_name("app").await.unwrap().unwrap().id.unwrap(), "default/app");
}

#[tokio::test]
async fn first_get_sends_one_request() {
    let (mock, client) = start_mock().await;
    client.api::<Cluster>().get("local").await.unwrap();
    assert_eq!(mock.requests().len(), 1);
}

#[tokio::test]
async fn unknown_filter_key_is_invalid_input() {
    let (mock, client) = start_mock().await;
    let cases = [
        ("cluster_id", r#"use "clusterId""#),
        ("resourceQuota.limits", r#"no key "limits""#),
        ("labels.a.b/c", "label"),
    ];
    for (key, expected_hint) in cases {
        let error = client.api::<Project>().find(ListParams::default().filter(key, "local")).await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.message().contains(expected_hint), "{error}");
    }
    assert!(mock.requests().is_empty());
    let mut events = client.api::<Project>().watch_with(ListParams::default().filter("cluster_id", "local"));
    assert_eq!(events.try_next().await.unwrap_err().kind(), ErrorKind::InvalidInput);

    let pods = client.dynamic(rancher_sdk::ResourceType::steve("pod"));
    assert!(pods.find(ListParams::default().filter("spec.nodeName", "node1")).await.unwrap().is_none());
}

#[tokio::test]
async fn list_that_changes_during_every_pass_is_conflict() {
    let (mock, client) = start_mock().await;
    (0..7).for_each(|index| seed_config_map(&mock, &format!("map-{index}")));
    let mut objects = get_config_map_api(&client).list_with(build_small_page_params());
    // Each new name sorts first, so only the next pass finds it.
    for index in (0..100).rev() {
        match objects.try_next().await {
            Ok(Some(_)) => seed_config_map(&mock, &format!("a-{index:02}")),
            result => return assert_eq!(result.unwrap_err().kind(), ErrorKind::Conflict),
        }
    }
    panic!("the list did not fail within 100 objects");
}
