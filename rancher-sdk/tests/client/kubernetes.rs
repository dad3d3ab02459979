//! `kube` clients and cluster registration. A second mock's Kubernetes API acts as the downstream cluster.

use rancher_sdk::kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use rancher_sdk::mock::Fault;
use rancher_sdk::{ErrorKind, Method, Outcome, kube};

use crate::*;

const AGENT_PATH: &str = "/k8s/clusters/local/apis/apps/v1/namespaces/cattle-system/deployments/cattle-cluster-agent";

pub async fn start_downstream_cluster() -> (MockRancher, String) {
    let (mock, _) = start_mock().await;
    // All mocks generate the same UIDs, whereas each real cluster has its own.
    let uid = json!({"metadata": {"uid": mock.url()}});
    let response = rancher_sdk::mock::wiremock::ResponseTemplate::new(200).set_body_json(uid);
    let kube_system = rancher_sdk::mock::wiremock::matchers::path_regex("/namespaces/kube-system$");
    rancher_sdk::mock::wiremock::Mock::given(kube_system).respond_with(response).mount(mock.server()).await;
    let kubeconfig = json!({
        "current-context": "x",
        "contexts": [{"name": "x", "context": {"cluster": "x", "user": "x"}}],
        "clusters": [{"name": "x", "cluster": {"server": format!("{}/k8s/clusters/local", mock.url())}}],
        "users": [{"name": "x", "user": {"token": mock.token()}}],
    });
    (mock, kubeconfig.to_string())
}

#[tokio::test]
async fn kube_client_uses_client_credentials() {
    let (mock, _) = start_mock().await;
    let id = seed_cluster(&mock, "edge");
    mock.connect_agent(&id);
    let client = create_client_builder(&mock).login("admin", mock.password()).build().unwrap();
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "ConfigMap"));
    let maps = kube::Api::<DynamicObject>::default_namespaced_with(client.kube_client(&id).unwrap(), &kind);
    maps.create(&PostParams::default(), &DynamicObject::new("made", &kind)).await.unwrap();
    client.log_out().await.unwrap();
    assert!(maps.get_opt("absent").await.unwrap().is_none());
    assert_eq!(get_stored(&mock, &format!("/k8s/clusters/{id}/v1/configmaps/default/made"))["id"], "default/made");
}

#[tokio::test]
async fn register_is_idempotent_and_links_one_name_to_one_cluster() {
    let ((mock, client), (first_mock, first_kubeconfig), (second_mock, second_kubeconfig)) =
        (start_mock().await, start_downstream_cluster().await, start_downstream_cluster().await);
    let clusters = client.api::<Cluster>();
    let imported = clusters.register(&build_named_cluster("edge"), &first_kubeconfig, build_wait()).await.unwrap();
    assert_eq!(get_stored(&first_mock, AGENT_PATH)["kind"], "Deployment");
    mock.clear_requests();
    assert_eq!(
        clusters.register(&build_named_cluster("edge"), &first_kubeconfig, build_wait()).await.unwrap().outcome,
        Outcome::Unchanged
    );

    mock.connect_agent(&imported.id);
    first_mock.clear_requests();
    clusters.register(&build_named_cluster("edge"), &first_kubeconfig, build_wait()).await.unwrap();
    for (name, kubeconfig) in
        [("edge", &second_kubeconfig), ("other", &first_kubeconfig), ("local", &second_kubeconfig)]
    {
        assert_eq!(
            clusters.register(&build_named_cluster(name), kubeconfig, build_wait()).await.unwrap_err().kind(),
            ErrorKind::Refused
        );
    }
    [&mock, &first_mock, &second_mock].into_iter().for_each(assert_no_writes);
}

#[tokio::test]
async fn register_identifies_unannotated_cluster_by_agent() {
    let ((mock, client), (_first_mock, first_kubeconfig), (_second_mock, second_kubeconfig)) =
        (start_mock().await, start_downstream_cluster().await, start_downstream_cluster().await);
    let clusters = client.api::<Cluster>();
    let id = clusters.register(&build_named_cluster("edge"), &first_kubeconfig, build_wait()).await.unwrap().id;
    mock.connect_agent(&id);
    mock.disconnect_agent(&id);
    call_mock(&mock, "PUT", &format!("/v3/clusters/{id}"), json!({"name": "edge", "annotations": {}}));
    assert_eq!(
        clusters.register(&build_named_cluster("edge"), &second_kubeconfig, build_wait()).await.unwrap_err().kind(),
        ErrorKind::Refused
    );
    assert_eq!(clusters.register(&build_named_cluster("edge"), &first_kubeconfig, build_wait()).await.unwrap().id, id);
}

#[tokio::test]
async fn register_errors_redact_manifest_url_and_kubeconfig() {
    let ((mock, client), (_downstream, kubeconfig)) = (start_mock().await, start_downstream_cluster().await);
    let clusters = client.api::<Cluster>();
    let error = clusters.register(&build_named_cluster("edge"), "users: [hunter2", build_wait()).await.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && !error.to_string().contains("hunter2"));
    assert_no_writes(&mock);

    let token = clusters
        .import(&build_named_cluster("edge"), build_wait())
        .await
        .unwrap()
        .registration
        .token
        .unwrap()
        .into_exposed();
    mock.inject(Fault::status(500).on("GET", "/v3/import").body("text/plain", format!("no such token {token}")));
    let error = clusters.register(&build_named_cluster("edge"), &kubeconfig, build_wait()).await.unwrap_err();
    assert!(error.method() == Some(&Method::GET) && !error.to_string().contains(&token), "{error}");
}
