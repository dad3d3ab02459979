//! Creates, updates and deletes every resource type, and checks through the Kubernetes API what the server stored.
//!
//! `cargo test` runs it on the mock. For a real server, which must be a throwaway one, set the `RANCHER_*` variables
//! and add `-- --ignored --nocapture`. The server has to reach this process on the loopback interface.
//! `LIVE_CLUSTER` names the cluster to work in (`local` by default), and `LIVE_ONLY` picks cases by a part of their name.
//! With `LIVE_KUBECONFIG`, the path of an empty cluster's kubeconfig, and the feature `kube`, that cluster is registered.
//! With `LIVE_ADMIN_PASSWORD` the first login is tried too, which changes that password and changes it back.

mod access;
mod auth;
mod catalogs;
mod chart_repository;
mod clusters;
mod connections;
mod edits;
mod error_responses;
mod escaping;
mod hosted;
mod lifecycle;
mod lists;
mod member;
mod provisioning;
mod pruning;
mod rke1;
mod sets;
mod suite;
mod tokens;
mod workloads;
mod writes;

use rancher_sdk::Client;
use rancher_sdk::mock::{MockRancher, ServerVersion};

use crate::suite::Suite;

async fn run_suite(client: Client, cluster: String, mock: Option<MockRancher>) {
    let suite = Suite::start(client, cluster, mock).await;
    clusters::run_cases(&suite).await;
    connections::run_cases(&suite).await;
    tokens::run_cases(&suite).await;
    error_responses::run_cases(&suite).await;
    workloads::run_cases(&suite).await;
    pruning::run_cases(&suite).await;
    sets::run_cases(&suite).await;
    access::run_cases(&suite).await;
    edits::run_cases(&suite).await;
    writes::run_cases(&suite).await;
    // From here on clusters stay in deletion, which blocks the deletion of role templates on 2.15.
    provisioning::run_cases(&suite).await;
    sets::run_cluster_cases(&suite).await;
    catalogs::run_cases(&suite).await;
    lists::run_cases(&suite).await;
    member::run_cases(&suite).await;
    escaping::run_cases(&suite).await;
    auth::run_cases(&suite).await;
    hosted::run_cases(&suite).await;
    writes::run_cluster_cases(&suite).await;
    rke1::run_cases(&suite).await;
    suite.finish().await;
}

async fn run_on_mock(version: ServerVersion) {
    let mock = MockRancher::builder().version(version).start().await;
    let cluster = mock.call("POST", "/v3/clusters", Some(serde_json::json!({"name": "downstream"}))).json();
    let cluster = cluster["id"].as_str().unwrap().to_owned();
    mock.connect_agent(&cluster);
    mock.settle();
    run_suite(mock.client(), cluster, Some(mock)).await;
}

#[tokio::test]
async fn suite_passes_on_mock_2_11() {
    run_on_mock(ServerVersion::V2_11).await;
}

#[tokio::test]
async fn suite_passes_on_mock_2_15() {
    run_on_mock(ServerVersion::V2_15).await;
}

#[tokio::test]
#[ignore = "needs a throwaway Rancher server"]
async fn suite_passes_on_real_server() {
    let cluster = std::env::var("LIVE_CLUSTER").unwrap_or_else(|_| "local".to_owned());
    run_suite(Client::from_env().unwrap(), cluster, None).await;
}

#[tokio::test]
#[should_panic = "matches no case"]
async fn name_filter_without_match_fails() {
    let mock = MockRancher::start().await;
    let mut suite = Suite::start(mock.client(), "local".to_owned(), Some(mock)).await;
    suite.name_filter = "no such case".to_owned();
    tokens::run_cases(&suite).await;
    suite.finish().await;
}
