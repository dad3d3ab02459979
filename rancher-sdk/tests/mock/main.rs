//! Tests the behaviour of the mock that the recordings do not cover.

mod cascades;
mod faults;
mod hostile_input;
#[cfg(feature = "kube")]
mod kubernetes_watches;
mod lifecycle;
mod norman;
#[path = "../support/requests.rs"]
mod requests;
mod roles;
mod steve;
mod watches;
mod webhook;

use rancher_sdk::mock::MockRancher;
use requests::{create_object, get_json, send_request};
use serde_json::{Value, json};

fn create_config_map(mock: &MockRancher, name: &str) -> String {
    create_object(mock, "/v1/configmaps", json!({"metadata": {"name": name, "namespace": "default"}}))
}

fn list_ids(collection: &Value) -> Vec<&str> {
    collection["data"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}
