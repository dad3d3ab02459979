//! Sends requests to the mock as another writer. Each function asserts that its request succeeds.

use rancher_sdk::mock::MockRancher;
use serde_json::Value;

/// Returns the response body.
#[track_caller]
pub fn send_request(mock: &MockRancher, method: &str, target: &str, body: Value) -> Value {
    let response = mock.call(method, target, Some(body));
    assert!(response.status < 300, "{method} {target}: {response:?}");
    response.json()
}

#[track_caller]
pub fn get_json(mock: &MockRancher, target: &str) -> Value {
    send_request(mock, "GET", target, Value::Null)
}

/// Returns the new object's ID.
#[track_caller]
pub fn create_object(mock: &MockRancher, collection: &str, body: Value) -> String {
    send_request(mock, "POST", collection, body)["id"].as_str().unwrap().to_owned()
}
