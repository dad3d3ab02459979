//! Cascading deletion.

use rancher_sdk::mock::MockRancher;
use serde_json::json;

use crate::{create_object, get_json, list_ids, send_request};

fn object_exists(mock: &MockRancher, target: &str) -> bool {
    mock.call("GET", target, None).status == 200
}

fn delete_and_reconcile(mock: &MockRancher, target: &str) {
    send_request(mock, "DELETE", target, json!(null));
    mock.settle();
}

#[tokio::test]
async fn project_deletion_deletes_v3_namespaces_and_detaches_others() {
    let mock = MockRancher::builder().lag(0).start().await;
    let project = create_object(&mock, "/v3/projects", json!({"name": "team", "clusterId": "local"}));
    create_object(&mock, "/v3/cluster/local/namespaces", json!({"name": "from-v3", "projectId": project}));
    let metadata = json!({"name": "from-kubectl", "annotations": {"field.cattle.io/projectId": project}});
    create_object(&mock, "/v1/namespaces", json!({"metadata": metadata}));
    create_object(&mock, "/v1/persistentvolumeclaims", json!({"metadata": {"name": "data", "namespace": "from-v3"}}));
    let counts = get_json(&mock, "/v1/counts/count");
    assert_eq!(counts["counts"]["persistentvolumeclaim"]["namespaces"], json!({"from-v3": {"count": 1}}));
    let bindings = format!("/v3/projectroletemplatebindings?projectId={project}");
    assert_eq!(get_json(&mock, &bindings)["data"][0]["name"], "creator-project-owner");

    delete_and_reconcile(&mock, &format!("/v3/projects/{project}"));
    assert!(!object_exists(&mock, "/v1/namespaces/from-v3"));
    assert!(!object_exists(&mock, "/v1/persistentvolumeclaims/from-v3/data"));
    assert!(list_ids(&get_json(&mock, &bindings)).is_empty());
    assert_eq!(get_json(&mock, "/v3/cluster/local/namespaces/from-kubectl")["projectId"], json!(null));
}

#[tokio::test]
async fn finalizer_blocks_deletion_of_object_and_namespace() {
    let mock = MockRancher::start().await;
    create_object(&mock, "/v1/namespaces", json!({"metadata": {"name": "team"}}));
    let metadata = json!({"name": "held", "namespace": "team", "finalizers": ["example.com/backup"]});
    create_object(&mock, "/v1/configmaps", json!({"metadata": metadata}));
    delete_and_reconcile(&mock, "/v1/namespaces/team");
    assert!(object_exists(&mock, "/v1/namespaces/team"));

    let mut config_map = get_json(&mock, "/v1/configmaps/team/held");
    config_map["metadata"]["finalizers"] = json!([]);
    send_request(&mock, "PUT", "/v1/configmaps/team/held", config_map);
    mock.settle();
    assert!(!object_exists(&mock, "/v1/namespaces/team"));
}

#[tokio::test]
async fn operator_config_outlives_hosted_cluster_and_needs_credential() {
    for deletes_credential in [false, true] {
        let mock = MockRancher::start().await;
        let keys = json!({"accessKey": "id", "secretKey": "secret"});
        let credential = create_object(&mock, "/v3/cloudcredentials", json!({"amazonec2credentialConfig": keys}));
        let eks_config = json!({"amazonCredentialSecret": credential, "displayName": "eks", "region": "eu-north-1"});
        let id = create_object(&mock, "/v3/clusters", json!({"name": "eks", "eksConfig": eks_config}));
        mock.settle();
        send_request(&mock, "DELETE", &format!("/v3/clusters/{id}"), json!(null));
        while object_exists(&mock, &format!("/v3/clusters/{id}")) {}

        let config = format!("/v1/eks.cattle.io.eksclusterconfigs/cattle-global-data/{id}");
        assert!(object_exists(&mock, &config));
        if deletes_credential {
            send_request(&mock, "DELETE", &format!("/v3/cloudcredentials/{credential}"), json!(null));
        }
        mock.settle();
        assert_eq!(object_exists(&mock, &config), deletes_credential);
    }
}

#[tokio::test]
async fn management_cluster_deletion_deletes_provisioning_cluster() {
    let mock = MockRancher::builder().lag(0).start().await;
    let metadata = json!({"name": "edge", "namespace": "fleet-default"});
    create_object(
        &mock,
        "/v1/provisioning.cattle.io.clusters",
        json!({"metadata": metadata, "spec": {"rkeConfig": {}}}),
    );
    let path = "/v1/provisioning.cattle.io.clusters/fleet-default/edge";
    let management_path = format!("/v3/clusters/{}", get_json(&mock, path)["status"]["clusterName"].as_str().unwrap());
    assert_eq!(get_json(&mock, &management_path)["annotations"]["provisioning.cattle.io/administrated"], "true");
    delete_and_reconcile(&mock, &management_path);
    assert!(!object_exists(&mock, path));
}

#[tokio::test]
async fn global_role_deletion_deletes_its_bindings() {
    let mock = MockRancher::start().await;
    let role = create_object(&mock, "/v3/globalroles", json!({"name": "auditor"}));
    let binding = json!({"globalRoleId": role, "groupPrincipalId": "github_team://1"});
    let binding = create_object(&mock, "/v3/globalrolebindings", binding);
    delete_and_reconcile(&mock, &format!("/v3/globalroles/{role}"));
    assert!(!object_exists(&mock, &format!("/v3/globalrolebindings/{binding}")));
}
