//! Writes converge despite the webhook's mutations, and are retried while its caches lag.

use rancher_sdk::mock::Fault;
use rancher_sdk::models::*;
use rancher_sdk::{ErrorKind, Outcome, VersionManagement};

use crate::*;

fn create_fault(status: u16, code: &str, message: &str) -> Fault {
    Fault::status(status).body("application/json", json!({"code": code, "message": message}).to_string())
}

fn create_cluster(config: Value) -> ClusterV2 {
    let cluster = ClusterV2::builder().name("edge").kubernetes_version("v1.30.5+rke2r1").build();
    cluster.with_rke_config(serde_json::from_value::<RkeConfig>(config).unwrap())
}

fn create_binding(project_id: &str, role_id: &str) -> ProjectRoleTemplateBinding {
    let binding = ProjectRoleTemplateBinding::builder().project_id(project_id).role_template_id(role_id).build();
    binding.with_group_principal_id("github_team://1")
}

#[tokio::test]
async fn cluster_with_pod_security_template_converges() {
    let (mock, client) = start_mock().await;
    let template = PodSecurityAdmissionConfigurationTemplate::builder().name("strict");
    let template =
        serde_json::to_value(template.defaults(PodSecurityAdmissionConfigurationTemplateDefaults::default()).build())
            .unwrap();
    call_mock(&mock, "POST", "/v3/podsecurityadmissionconfigurationtemplates", template);
    let file = json!({"fileSources": [{"configMap": {"name": "audit", "items": [{"key": "a", "path": "/a"}]}}]});
    for arguments in [json!(["b=1", "a=1"]), json!(["b=2"]), json!([])] {
        let config = json!({"machineGlobalConfig": {"kube-apiserver-arg": arguments}, "machineSelectorFiles": [file]});
        let cluster = create_cluster(config).with_default_pod_security_admission_configuration_template_name("strict");
        assert_ne!(client.api().apply(&cluster).await.unwrap().outcome, Outcome::Unchanged);
        // As a controller's typed update does.
        let path = "/v1/provisioning.cattle.io.clusters/fleet-default/edge";
        let mut object = get_stored(&mock, path);
        object["spec"]["rkeConfig"]["machineSelectorFiles"][0]["fileSources"][0]["secret"] = json!({"name": ""});
        let config = &call_mock(&mock, "PUT", path, object)["spec"]["rkeConfig"];
        let stored_count = config["machineGlobalConfig"]["kube-apiserver-arg"].as_array().unwrap().len();
        assert_eq!(stored_count, arguments.as_array().unwrap().len() + 1);
        assert_eq!(client.api().diff(&cluster).await.unwrap().changes, []);
    }
}

#[tokio::test]
async fn empty_api_server_arguments_converge() {
    let (_mock, client) = start_mock().await;
    let cluster = create_cluster(json!({"machineGlobalConfig": {"cni": "calico", "kube-apiserver-arg": []}}));
    client.api().apply(&cluster).await.unwrap();
    assert_eq!(client.api().diff(&cluster).await.unwrap().changes, []);
}

#[tokio::test]
async fn clear_annotations_keeps_version_management() {
    let (mock, client) = start_mock().await;
    let edge = build_named_cluster("edge").with_k3s_config(K3sConfig::default()).with_annotations([("note", "n")]);
    let created = client.api().create(&edge.with_version_management(VersionManagement::Disabled)).await.unwrap();
    mock.connect_agent(&created.id.unwrap());
    mock.settle();
    let cleared = build_named_cluster("edge").clear_annotations();
    let applied = client.api().apply(&cleared).await.unwrap();
    assert_eq!(
        (applied.outcome, applied.object.get_version_management()),
        (Outcome::Updated, VersionManagement::Disabled)
    );
    assert_eq!(client.api().apply(&cleared).await.unwrap().outcome, Outcome::Unchanged);
}

#[tokio::test]
async fn write_is_retried_while_webhook_cache_lags() {
    let (mock, client) = attach_client(MockRancher::builder().lag(0).webhook_cache_lag(3).start().await);
    let project_id = client.api().create(&build_local_project("shop")).await.unwrap().id.unwrap();
    mock.clear_requests();
    client.api().create(&create_binding(&project_id, "read-only")).await.unwrap();
    assert!(take_writes(&mock).len() > 1);
}

#[tokio::test]
async fn unknown_reference_is_not_retried_without_recent_create() {
    let (mock, client) = start_mock().await;
    let project = call_mock(&mock, "POST", "/v3/projects", json!({"clusterId": "local", "name": "shop"}));
    mock.settle();
    let result = client.api().create(&create_binding(project["id"].as_str().unwrap(), "project-membr")).await;
    assert!(result.unwrap_err().message().contains("not found"));
    assert_eq!(take_writes(&mock).len(), 1);
}

#[tokio::test]
async fn write_is_retried_while_webhook_starts() {
    let (mock, client) = start_mock().await;
    let message = r#"Internal error occurred: failed calling webhook "rancher.cattle.io.secrets": no endpoints"#;
    for (method, value) in [("POST", "1"), ("PUT", "2")] {
        mock.inject(create_fault(500, "InternalError", message).on(method, "/v1/configmaps").times(2));
        get_config_map_api(&client).apply(&build_config_map("settings", &[("a", value)])).await.unwrap();
        assert_eq!(take_writes(&mock).len(), 3);
    }
    mock.inject(create_fault(500, "ServerError", "etcd timed out").on("POST", "/v1/configmaps"));
    assert_eq!(
        get_config_map_api(&client).create(&build_config_map("other", &[])).await.unwrap_err().kind(),
        ErrorKind::Server
    );
}

#[tokio::test]
async fn cluster_create_is_retried_until_its_new_credential_is_granted() {
    let (mock, client) = start_mock().await;
    let keys = Amazonec2CredentialConfig::builder().access_key("access").secret_key("secret").build();
    let credential = client.api().create(&CloudCredential::builder().name("aws").driver_config(keys).build()).await;
    let message = r#"admission webhook "rancher.cattle.io.clusters" denied the request: Unauthorized"#;
    mock.inject(create_fault(401, "Unauthorized", message).on("POST", "/v1/provisioning").times(2));
    let cluster = create_cluster(json!({})).with_cloud_credential_secret_name(credential.unwrap().id.unwrap());
    assert_eq!(client.api().apply(&cluster).await.unwrap().outcome, Outcome::Created);
}

#[tokio::test]
async fn apply_adopts_binding_missed_by_lookup() {
    let (mock, client) = start_mock().await;
    let project_id = client.api().create(&build_local_project("shop")).await.unwrap().id.unwrap();
    let binding = create_binding(&project_id, "read-only");
    let existing = client.api().create(&binding).await.unwrap();
    let empty_list = Fault::status(200).body("application/json", r#"{"type":"collection","data":[]}"#);
    mock.inject(empty_list.on("GET", "/v3/projectroletemplatebindings"));
    let applied = client.api().apply(&binding).await.unwrap();
    assert_eq!((applied.outcome, applied.object.id), (Outcome::Unchanged, existing.id));
}

#[tokio::test]
async fn duplicate_bindings_are_not_ambiguous() {
    let (mock, client) = start_mock_version(ServerVersion::V2_11).await;
    let project_id = client.api().create(&build_local_project("shop")).await.unwrap().id.unwrap();
    let binding = create_binding(&project_id, "read-only");
    for _ in 0..2 {
        call_mock(&mock, "POST", "/v3/projectroletemplatebindings", json!(binding));
    }
    assert_eq!(client.api().apply(&binding).await.unwrap().outcome, Outcome::Unchanged);
}

#[tokio::test]
async fn forbidden_project_secret_is_retried_with_backing_namespace() {
    let (mock, client) = start_mock().await;
    let project = call_mock(&mock, "POST", "/v3/projects", json!({"clusterId": "local", "name": "shop"}));
    let project_id = project["id"].as_str().unwrap();
    mock.settle();
    let backing_namespace = get_stored(&mock, &format!("/v3/projects/{project_id}"))["backingNamespace"].clone();
    mock.inject(Fault::status(403).on("POST", "/v3/project/"));
    let secret = ProjectSecret::builder().data([("k", "dg==")]).name("shared").project_id(project_id).build();
    client.project_api(project_id).create(&secret).await.unwrap();
    let namespaces: Vec<_> = mock.writes().iter().map(|request| request.json()["namespaceId"].clone()).collect();
    assert_eq!(namespaces, [Value::Null, backing_namespace]);
}
