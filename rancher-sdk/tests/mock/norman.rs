use rancher_sdk::mock::MockRancher;
use serde_json::json;

use crate::{create_object, get_json, list_ids, send_request};

#[tokio::test]
async fn put_merges_structs_and_replaces_maps() {
    let mock = MockRancher::start().await;
    let limits = json!({"limitsCpu": "1", "limitsMemory": "1Gi"});
    let project = json!({
        "clusterId": "local", "name": " shop ", "description": "unchanged", "labels": {"a": "1", "x.cattle.io/own": "1"},
        "containerDefaultResourceLimit": limits,
    });
    let target = format!("/v3/projects/{}", create_object(&mock, "/v3/projects", project));
    let change = json!({"labels": {"b": "2"}, "containerDefaultResourceLimit": {"limitsCpu": null}, "unknown": 1});
    let project = send_request(&mock, "PUT", &target, change);

    assert_eq!([&project["name"], &project["description"]], ["shop", "unchanged"]);
    assert_eq!(project["labels"], json!({"b": "2", "x.cattle.io/own": "1", "cattle.io/creator": "norman"}));
    assert_eq!(project["containerDefaultResourceLimit"].get("limitsCpu"), None);
    assert_eq!(project["containerDefaultResourceLimit"]["limitsMemory"], "1Gi");
    assert_eq!(project.get("unknown"), None);

    let project =
        send_request(&mock, "PUT", &format!("{target}?_replace=true"), json!({"name": "shop", "clusterId": "local"}));
    assert_eq!((project.get("description"), &project["labels"]["b"]), (None, &json!("2")));
}

#[tokio::test]
async fn put_with_only_description_deletes_secret_annotations() {
    let mock = MockRancher::start().await;
    let secrets = format!("/v3/project/{}/secrets", list_ids(&get_json(&mock, "/v3/projects"))[0]);
    let target =
        format!("{secrets}/{}", create_object(&mock, &secrets, json!({"name": "a", "annotations": {"mine": "1"}})));
    assert_eq!(send_request(&mock, "PUT", &target, json!({"labels": {"a": "1"}}))["annotations"]["mine"], "1");
    assert_eq!(send_request(&mock, "PUT", &target, json!({"description": "d"}))["annotations"].get("mine"), None);
}

#[tokio::test]
async fn filters_apply_only_to_filterable_fields() {
    let mock = MockRancher::start().await;
    let list = |query: &str| list_ids(&get_json(&mock, &format!("/v3/roletemplates?{query}"))).join(" ");
    assert_eq!(list("context=project&order=desc"), "read-only project-owner project-member");
    assert_eq!(list("name_in=read-only&name_in=nodes-view"), "nodes-view read-only");
    assert_eq!(list("context_ne=cluster&limit=1&marker=project-owner"), "project-owner");
    assert_eq!(list("labels=x"), list(""));
}

#[tokio::test]
async fn norman_steve_and_kubernetes_serve_same_object() {
    let mock = MockRancher::start().await;
    let id = create_object(&mock, "/v3/projects", json!({"clusterId": "local", "name": "shop"}));
    let name = id.trim_start_matches("local:");
    let stored = get_json(&mock, &format!("/apis/management.cattle.io/v3/namespaces/local/projects/{name}"));
    assert_eq!(stored["spec"], json!({"clusterName": "local", "displayName": "shop"}));
    assert_eq!(get_json(&mock, &format!("/v1/management.cattle.io.projects/local/{name}"))["spec"], stored["spec"]);
}
