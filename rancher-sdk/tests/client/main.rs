//! Tests the client's public API against the mock.

mod apply;
mod approvals;
mod builders;
mod clusters;
mod conditions;
mod credentials;
mod deadlines;
mod error_responses;
mod faults;
#[cfg(feature = "kube")]
mod kubernetes;
mod lists;
mod machines;
#[cfg(feature = "kube")]
mod proxies;
mod reflector;
mod runtimes;
mod secrets;
mod sets;
mod settings;
mod updates;
mod waits;
mod watches;
mod webhook_writes;

use std::time::Duration;

use rancher_sdk::mock::{MockRancher, ServerVersion};
use rancher_sdk::models::{Cluster, ConfigMapV2, Project};
use rancher_sdk::{Api, Client, ClientBuilder, RetryPolicy, Wait};
use serde_json::{Value, json};

const VERSIONS: [ServerVersion; 2] = [ServerVersion::V2_11, ServerVersion::V2_15];
const SHORT_DELAY: Duration = Duration::from_millis(1);

/// Starts a mock whose controllers have no lag, and a client with a retry delay of 1 ms.
async fn start_mock() -> (MockRancher, Client) {
    start_mock_version(ServerVersion::V2_15).await
}

async fn start_mock_version(version: ServerVersion) -> (MockRancher, Client) {
    attach_client(MockRancher::builder().version(version).lag(0).start().await)
}

fn attach_client(mock: MockRancher) -> (MockRancher, Client) {
    let client = create_client_builder(&mock).token(mock.token()).build().unwrap();
    (mock, client)
}

fn create_client_builder(mock: &MockRancher) -> ClientBuilder {
    Client::builder(mock.url()).retry(RetryPolicy::default().with_backoff(SHORT_DELAY, SHORT_DELAY))
}

/// The timeout is far longer than any test needs.
fn build_wait() -> Wait {
    Wait::new(Duration::from_secs(120)).with_poll_interval(SHORT_DELAY, SHORT_DELAY)
}

/// Sends a request to the mock as another writer, and asserts that it succeeds.
#[track_caller]
fn call_mock(mock: &MockRancher, method: &str, target: &str, body: Value) -> Value {
    let response = mock.call(method, target, Some(body));
    assert!(response.status < 300, "{method} {target}: {response:?}");
    response.json()
}

#[track_caller]
fn get_stored(mock: &MockRancher, target: &str) -> Value {
    call_mock(mock, "GET", target, Value::Null)
}

#[track_caller]
fn seed_cluster(mock: &MockRancher, name: &str) -> String {
    call_mock(mock, "POST", "/v3/clusters", json!({"name": name}))["id"].as_str().unwrap().to_owned()
}

fn seed_config_map(mock: &MockRancher, name: &str) {
    call_mock(mock, "POST", "/v1/configmaps", json!({"metadata": {"name": name, "namespace": "default"}}));
}

fn build_named_cluster(name: &str) -> Cluster {
    Cluster::builder().name(name).build()
}

fn build_local_project(name: &str) -> Project {
    Project::builder().cluster_id("local").name(name).build()
}

fn build_config_map(name: &str, data: &[(&str, &str)]) -> ConfigMapV2 {
    ConfigMapV2::builder().name(name).data(data.iter().copied()).build()
}

fn get_config_map_api(client: &Client) -> Api<ConfigMapV2> {
    client.cluster_api("local").in_namespace("default")
}

/// Returns the writes since the last call, as `METHOD path`.
fn take_writes(mock: &MockRancher) -> Vec<String> {
    let writes = mock.writes().iter().map(|request| format!("{} {}", request.method, request.target)).collect();
    mock.clear_requests();
    writes
}

#[track_caller]
fn assert_no_writes(mock: &MockRancher) {
    assert_eq!(take_writes(mock), [""; 0]);
}
