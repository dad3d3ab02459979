use rancher_sdk::mock::{MockRancher, ServerVersion};
use serde_json::json;

use crate::{create_object, get_json, list_ids, send_request};

/// Steps the controllers until they are idle, and returns the distinct consecutive states of the cluster `id`.
fn collect_states(mock: &MockRancher, id: &str) -> Vec<String> {
    let get_state = || get_json(mock, &format!("/v3/clusters/{id}"))["state"].as_str().unwrap().to_owned();
    let mut states = vec![get_state()];
    while mock.step() {
        states.push(get_state());
    }
    states.dedup();
    states
}

#[tokio::test]
async fn cluster_state_transitions_match_server_version() {
    let releases = [(ServerVersion::V2_15, vec!["active", "pending"]), (ServerVersion::V2_11, vec!["provisioning"])];
    for (version, states_before_connection) in releases {
        let mock = MockRancher::builder().version(version).lag(u32::MAX).start().await;
        let id = create_object(&mock, "/v3/clusters", json!({"name": "edge"}));
        assert_eq!(collect_states(&mock, &id), states_before_connection);
        assert!(mock.connect_agent(&id));
        assert_eq!(collect_states(&mock, &id)[1..], ["waiting", "active"]);
        assert!(mock.disconnect_agent(&id));
        assert_eq!(collect_states(&mock, &id), ["active", "unavailable"]);
        assert!(mock.connect_agent(&id));
        assert_eq!(collect_states(&mock, &id), ["unavailable", "active"]);
    }
}

#[tokio::test]
async fn cluster_deletion_cascades_to_its_objects() {
    let mock = MockRancher::builder().lag(0).start().await;
    let id = create_object(&mock, "/v3/clusters", json!({"name": "edge"}));
    mock.connect_agent(&id);
    let owned = ["projects", "nodes", "clusterregistrationtokens"].map(|kind| format!("/v3/{kind}?clusterId={id}"));
    assert_eq!(owned.each_ref().map(|list| list_ids(&get_json(&mock, list)).len()), [2, 1, 1]);

    assert_eq!(send_request(&mock, "DELETE", &format!("/v3/clusters/{id}"), json!(null))["state"], "removing");
    assert_eq!(owned.each_ref().map(|list| list_ids(&get_json(&mock, list)).len()), [0, 0, 0]);
    assert!(!mock.connect_agent(&id));
}

#[tokio::test]
async fn registration_commands_require_server_url() {
    let mock = MockRancher::builder().fresh_install().lag(0).start().await;
    let id = create_object(&mock, "/v3/clusters", json!({"name": "edge"}));
    let get_token = || get_json(&mock, &format!("/v3/clusterregistrationtokens/{id}:default-token"));
    assert_eq!(get_token()["command"], "");

    send_request(&mock, "PUT", "/v3/settings/server-url", json!({"value": mock.url()}));
    let manifest = reqwest::get(get_token()["manifestUrl"].as_str().unwrap()).await.unwrap().text().await.unwrap();
    assert!(manifest.contains("cattle-cluster-agent"), "{manifest}");
    assert_eq!(mock.call("GET", &format!("/v3/import/wrong_{id}.yaml"), None).status, 404);
}

#[tokio::test]
async fn driver_schemas_are_published_after_activation() {
    let mock = MockRancher::builder().lag(u32::MAX).start().await;
    let create_credential =
        || mock.call("POST", "/v3/cloudcredentials", Some(json!({"linodecredentialConfig": {"token": "t"}})));
    send_request(&mock, "POST", "/v3/nodedrivers/linode?action=activate", json!({}));
    while get_json(&mock, "/v3/nodedrivers/linode")["state"] != "active" {
        assert!(mock.step());
    }
    assert_eq!(create_credential().status, 422);
    mock.settle();
    assert_eq!(create_credential().status, 201);
}
