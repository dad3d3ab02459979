//! The three-way merge.

use super::*;

async fn apply_project(client: &Client, fields: Value) -> Report {
    let mut object = json!({"name": "shop", "clusterId": "local"});
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let mut set = create_pruning_set(client);
    set.add(&client.api(), &serde_json::from_value::<Project>(object).unwrap());
    set.apply().await
}

fn create_quotas(limit: Value) -> Value {
    json!({"resourceQuota": {"limit": limit}, "namespaceDefaultResourceQuota": {"limit": limit}})
}

#[tokio::test]
async fn apply_removes_undeclared_fields_and_preserves_foreign_label() {
    let (mock, client) = start_mock().await;
    let report =
        apply_project(&client, json!({"description": "Shop", "labels": {"a": "1", "example.com/b": "2"}})).await;
    let path = format!("/v3/projects/{}", get_entry_id(&report, 0));
    call_mock(&mock, "PUT", &path, json!({"labels": {"a": "1", "example.com/b": "2", "foreign": "3"}}));

    assert_eq!(count_outcomes(&apply_project(&client, json!({"labels": {"a": "1"}})).await), [0, 1, 0, 0]);
    let project = get_stored(&mock, &path);
    assert_eq!(
        ["a", "example.com/b", "foreign"].map(|key| project["labels"][key].as_str()),
        [Some("1"), None, Some("3")]
    );
    assert_eq!(project["description"].as_str().unwrap_or_default(), "");
    assert_eq!(count_outcomes(&apply_project(&client, json!({"labels": {"a": "1"}})).await), [0, 0, 0, 1]);
}

#[tokio::test]
async fn undeclared_quota_key_and_whole_quota_are_removed() {
    let (mock, client) = start_mock().await;
    let report = apply_project(&client, create_quotas(json!({"pods": "10", "limitsCpu": "2"}))).await;
    let path = format!("/v3/projects/{}", get_entry_id(&report, 0));

    assert_eq!(count_outcomes(&apply_project(&client, create_quotas(json!({"limitsCpu": "2"}))).await), [0, 1, 0, 0]);
    let limit = get_stored(&mock, &path)["resourceQuota"]["limit"].clone();
    assert_eq!([limit["pods"].as_str().unwrap_or_default(), limit["limitsCpu"].as_str().unwrap()], ["", "2"]);

    assert_eq!(count_outcomes(&apply_project(&client, json!({})).await), [0, 1, 0, 0]);
    assert_eq!(get_stored(&mock, &path)["resourceQuota"], Value::Null);
    assert_eq!(count_outcomes(&apply_project(&client, json!({})).await), [0, 0, 0, 1]);
}

#[tokio::test]
async fn apply_preserves_foreign_label_added_after_plan() {
    let (mock, client) = start_mock().await;
    let id = get_entry_id(&apply_project(&client, json!({"labels": {"a": "1"}})).await, 0);
    let (mock, path) = (std::sync::Arc::new(mock), format!("/v3/projects/{id}"));
    let (other_writer, other_path) = (mock.clone(), path.clone());
    let mut set = create_pruning_set(&client).on_progress(move |event| {
        if matches!(event, rancher_sdk::SetEvent::Planned(_)) {
            call_mock(&other_writer, "PUT", &other_path, json!({"labels": {"a": "1", "foreign": "2"}}));
        }
    });
    set.add(&client.api(), &build_local_project("shop").with_labels([("a", "2")]));
    count_outcomes(&set.apply().await);
    let labels = &get_stored(&mock, &path)["labels"];
    assert_eq!([&labels["a"], &labels["foreign"]], ["2", "2"]);
}

#[tokio::test]
async fn undeclared_pool_is_removed_only_with_approval() {
    let (mock, client) = start_mock().await;
    let create_set = |pool_names: &[&str]| {
        let mut set = create_pruning_set(&client);
        let config = MachineConfigRef::builder().kind("Amazonec2Config").name("small").build();
        let create_pool = |name: &&str| MachinePool::builder().name(*name).machine_config_ref(config.clone()).build();
        let rke_config = RkeConfig::default().with_machine_pools(pool_names.iter().map(create_pool));
        let cluster = ClusterV2::builder().name("edge").kubernetes_version("v1.30.5+rke2r1").build();
        set.add(&client.api(), &cluster.with_rke_config(rke_config));
        set
    };
    count_outcomes(&create_set(&["main", "workers"]).apply().await);
    mock.clear_requests();
    assert_contains(create_set(&["main"]).plan().await, "machine-deletion");
    assert_eq!(list_results(&create_set(&["main"]).apply().await), [Err(ErrorKind::Refused)]);
    assert_no_writes(&mock);

    let report = create_set(&["main"]).with_approval(parse_approval("machine-deletion")).apply().await;
    assert_eq!(count_outcomes(&report), [0, 1, 0, 0]);
    let cluster = get_stored(&mock, "/v1/provisioning.cattle.io.clusters/fleet-default/edge");
    assert_eq!(cluster["spec"]["rkeConfig"]["machinePools"].as_array().unwrap().len(), 1);

    assert_eq!(list_results(&create_pruning_set(&client).apply().await), [Err(ErrorKind::Refused)]);
    assert_eq!(count_outcomes(&create_set(&["main"]).destroy(build_wait()).await), [0, 0, 1, 0]);
}

#[tokio::test]
async fn unknown_key_is_rejected_with_suggestion_before_any_write() {
    let (mock, client) = start_mock().await;
    let error = apply_project(&client, create_quotas(json!({"limitCpu": "2"}))).await.check().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_contains(error, r#""resourceQuota.limit.limitCpu": did you mean "limitsCpu"?"#);
    assert_contains(apply_project(&client, json!({"colour": "red"})).await, "allow_unknown_keys");
    assert_no_writes(&mock);

    let mut set = create_pruning_set(&client);
    let project: Project =
        serde_json::from_value(json!({"name": "shop", "clusterId": "local", "colour": "red"})).unwrap();
    set.add_with(&client.api(), &project, MemberOptions::default().allow_unknown_keys());
    assert_eq!(count_outcomes(&set.apply().await), [1, 0, 0, 0]);
}

#[tokio::test]
async fn member_options_override_set_options() {
    let (mock, client) = start_mock().await;
    let mut set = create_pruning_set(&client);
    let replace_maps = MemberOptions::default().with_apply_options(rancher_sdk::ApplyOptions::default().replace_maps());
    for (name, options) in [("merged", MemberOptions::default()), ("replaced", replace_maps)] {
        get_config_map_api(&client).apply(&build_config_map(name, &[("foreign", "1")])).await.unwrap();
        set.add_with(&get_config_map_api(&client), &build_config_map(name, &[("a", "1")]), options);
    }
    count_outcomes(&set.apply().await);
    assert_eq!(get_stored(&mock, "/v1/configmaps/default/merged")["data"], json!({"a": "1", "foreign": "1"}));
    assert_eq!(get_stored(&mock, "/v1/configmaps/default/replaced")["data"], json!({"a": "1"}));
}
