//! Tests of the client against the mock.

mod calls;
mod faults;
mod operations;
mod redaction;
mod updates;

use std::time::Duration;

use gkeonprem_sdk::mock::MockGkeOnPrem;
use gkeonprem_sdk::models::{VmwareAdminCluster, VmwareAdminControlPlaneNodeConfig, VmwareAdminNetworkConfig};
use gkeonprem_sdk::{ClusterName, CreateOptions, RetryPolicy, VmwareAdminClusters, Wait};
use wiremock::Request;

fn get_cluster_name() -> ClusterName {
    "us-west1/admin".parse().unwrap()
}

fn create_wait() -> Wait {
    Wait::new(Duration::from_secs(600)).with_poll_interval(Duration::ZERO, Duration::ZERO)
}

fn build_cluster() -> VmwareAdminCluster {
    let network = VmwareAdminNetworkConfig::builder()
        .pod_address_cidr_blocks(["192.168.0.0/16"])
        .service_address_cidr_blocks(["10.96.0.0/12"])
        .build();
    let control_plane = VmwareAdminControlPlaneNodeConfig::default().with_cpus(4).with_memory(16384);
    VmwareAdminCluster::builder()
        .network_config(network)
        .build()
        .with_description("first")
        .with_control_plane_node(control_plane)
}

async fn start_mock() -> (MockGkeOnPrem, VmwareAdminClusters) {
    let mock = MockGkeOnPrem::start().await;
    let retry = RetryPolicy::default().with_backoff(Duration::ZERO, Duration::ZERO);
    let clusters = mock.client_builder().retry(retry).build().unwrap().vmware_admin_clusters();
    (mock, clusters)
}

async fn create_cluster(clusters: &VmwareAdminClusters, name: &ClusterName) -> VmwareAdminCluster {
    clusters
        .create(name, &build_cluster(), &CreateOptions::default())
        .await
        .unwrap()
        .wait(&create_wait())
        .await
        .unwrap()
}

async fn list_requests(mock: &MockGkeOnPrem, method: &str) -> Vec<Request> {
    mock.server().received_requests().await.unwrap().into_iter().filter(|request| request.method == method).collect()
}
