//! Waits for readiness and deletion.

use std::sync::{Arc, Mutex};

use rancher_sdk::mock::Fault;
use rancher_sdk::mock::wiremock::{Mock, ResponseTemplate, matchers};
use rancher_sdk::models::{ClusterV2, RkeConfig};
use rancher_sdk::{Check, ErrorKind};

use crate::*;

#[tokio::test]
async fn timeout_error_has_last_state_and_object_id() {
    let (mock, client) = attach_client(MockRancher::start().await);
    // On a slow machine, a short timeout can expire before the first poll returns a state.
    for attempt in 0..8 {
        let (name, timeout) = (format!("edge-{attempt}"), Duration::from_millis(300 << attempt));
        let error = client.api().create_and_wait(&build_named_cluster(&name), timeout).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout);
        assert_eq!(get_stored(&mock, &format!("/v3/clusters/{}", error.object_id().unwrap()))["name"], name);
        if let Some(state) = error.last_state() {
            return assert!(state.contains("not Connected"), "{error}");
        }
    }
    panic!("none of 8 timeout errors has a last_state");
}

#[tokio::test]
async fn create_and_wait_retries_and_reports_transient_errors() {
    let (mock, client) = start_mock().await;
    for fault in [Fault::status(403), Fault::status(500), Fault::status(503).times(8)] {
        mock.inject(fault.on("GET", "/v3/projects/"));
    }
    let states = Arc::new(Mutex::new(Vec::new()));
    let sink = states.clone();
    let wait = build_wait().on_progress(move |progress| sink.lock().unwrap().push(progress.state.to_owned()));
    assert_eq!(
        client.api().create_and_wait(&build_local_project("shop"), wait).await.unwrap().state.unwrap(),
        "active"
    );
    assert_eq!(states.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn wait_until_fails_when_object_is_deleted() {
    let (mock, client) = start_mock().await;
    seed_config_map(&mock, "brief");
    let maps = get_config_map_api(&client);
    let delete_map = |_: &ConfigMapV2| {
        call_mock(&mock, "DELETE", "/v1/configmaps/default/brief", Value::Null);
        Check::pending("there")
    };
    assert!(maps.wait_until("brief", build_wait(), delete_map).await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn wait_ready_ignores_stale_status() {
    let (mock, client) = start_mock().await;
    for observed in [1, 2] {
        let status = json!({"observedGeneration": observed, "conditions": [{"type": "Downloaded", "status": "True"}]});
        let repository = json!({"id": "charts", "metadata": {"generation": 2}, "status": status});
        let response = ResponseTemplate::new(200).set_body_json(repository);
        Mock::given(matchers::path_regex("/charts$"))
            .respond_with(response)
            .up_to_n_times(1)
            .mount(mock.server())
            .await;
    }
    let ready =
        client.cluster_api::<rancher_sdk::models::CatalogV2>("local").wait_ready("charts", build_wait()).await.unwrap();
    assert_eq!(ready.status.unwrap().observed_generation, Some(2));
}

#[tokio::test]
async fn forbidden_counts_as_deleted_only_in_deletion_wait() {
    let (mock, client) = attach_client(MockRancher::builder().lag(50).start().await);
    let id = seed_cluster(&mock, "edge");
    mock.settle();
    mock.inject(Fault::status(403).on("GET", "/v3/clusters/").always());
    client.api::<Cluster>().delete_and_wait(&id, build_wait()).await.unwrap();
    assert!(client.api::<Cluster>().get_opt(&id).await.unwrap_err().is_forbidden());
}

#[tokio::test]
async fn wait_gone_accepts_403_only_after_deletion_started() {
    let (mock, client) = attach_client(MockRancher::builder().lag(50).start().await);
    let (clusters, ids) = (client.api::<Cluster>(), ["own", "foreign"].map(|name| seed_cluster(&mock, name)));
    mock.settle();
    let forbid_after = |request_count| {
        mock.clear_faults();
        mock.inject(Fault::status(403).on("GET", "/v3/clusters/").after(request_count).always());
    };
    clusters.delete(&ids[0]).await.unwrap();
    for request_count in [0, 1] {
        forbid_after(request_count);
        assert!(clusters.wait_gone(&ids[1], build_wait()).await.unwrap_err().is_forbidden());
    }
    forbid_after(0);
    clusters.wait_gone(&ids[0], build_wait()).await.unwrap();

    call_mock(&mock, "DELETE", &format!("/v3/clusters/{}", ids[1]), Value::Null);
    forbid_after(1);
    clusters.wait_gone(&ids[1], build_wait()).await.unwrap();
}

#[tokio::test]
async fn wait_ready_of_upgraded_cluster_waits_for_control_plane() {
    let (mock, client) = attach_client(MockRancher::builder().lag(3).start().await);
    let clusters = client.api::<ClusterV2>();
    let build_cluster = |version| {
        let rke_config = RkeConfig::default().with_additional_manifest("");
        ClusterV2::builder().name("edge").kubernetes_version(version).build().with_rke_config(rke_config)
    };
    clusters.create(&build_cluster("v1.32.1+rke2r1")).await.unwrap();
    mock.settle();
    let path = "/v1/provisioning.cattle.io.clusters/fleet-default/edge";
    mock.connect_agent(get_stored(&mock, path)["status"]["clusterName"].as_str().unwrap());
    clusters.wait_ready("edge", build_wait()).await.unwrap();

    clusters.apply(&build_cluster("v1.33.1+rke2r1")).await.unwrap();
    clusters.wait_ready("edge", build_wait()).await.unwrap();
    let control_plane = get_stored(&mock, "/v1/rke.cattle.io.rkecontrolplanes/fleet-default/edge");
    assert_eq!(control_plane["status"]["appliedSpec"]["kubernetesVersion"], "v1.33.1+rke2r1");
}

#[tokio::test]
async fn delete_and_wait_of_hosted_cluster_waits_for_operator() {
    let (mock, client) = attach_client(MockRancher::builder().lag(3).start().await);
    let keys = json!({"amazonec2credentialConfig": {"accessKey": "id", "secretKey": "secret"}});
    let credential_id = &call_mock(&mock, "POST", "/v3/cloudcredentials", keys)["id"];
    let eks_config = json!({"amazonCredentialSecret": credential_id, "displayName": "eks", "region": "eu-north-1"});
    let cluster = call_mock(&mock, "POST", "/v3/clusters", json!({"name": "eks", "eksConfig": eks_config}));
    mock.settle();
    let count_configs = || get_stored(&mock, "/v1/eks.cattle.io.eksclusterconfigs")["data"].as_array().unwrap().len();
    assert_eq!(count_configs(), 1);
    client.api::<Cluster>().delete_and_wait(cluster["id"].as_str().unwrap(), build_wait()).await.unwrap();
    assert_eq!(count_configs(), 0);
}
