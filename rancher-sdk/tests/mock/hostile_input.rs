//! Sends arbitrary JSON to the mock's routes.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rancher_sdk::mock::MockRancher;
use serde_json::{Value, json};

const TARGETS: &[&str] = &[
    "/v3/clusters",
    "/v3/clusters/local",
    "/v3/clusters?limit=0&marker=x&sort=name",
    "/v3/cluster/local/namespaces",
    "/v3/cluster/local/namespaces/default?action=move",
    "/v3/tokens",
    "/v3/users",
    "/v3/openldapconfigs/openldap?action=testAndApply",
    "/v1/secrets/default",
    "/v1/namespaces?pagesize=9223372036854775807&page=9223372036854775807",
    "/v1/namespaces?filter=[,sort=-",
    "/v1/provisioning.cattle.io.clusters/fleet-default",
    "/v1-public/login",
    "/api/v1/namespaces/default",
    "/apis/management.cattle.io/v3/clusters/local",
    "/apis/management.cattle.io/v3/nodedrivers/linode",
];
const KEYS: &[&str] = &[
    "name",
    "metadata",
    "spec",
    "status",
    "labels",
    "annotations",
    "data",
    "ttl",
    "rkeConfig",
    "machinePools",
    "ldapConfig",
];

fn generate_json() -> impl Strategy<Value = Value> {
    let scalars = vec![json!(null), json!(true), json!(i64::MAX), json!(""), json!("a"), json!("é:/")];
    select(scalars).prop_recursive(3, 24, 4, |inner| {
        let objects = prop::collection::vec((select(KEYS), inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![4 => objects, 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    })
}

/// The statuses that the mock's handlers use for these methods. Rancher itself responds with 500 to some bad input.
const EXPECTED_STATUSES: [u16; 11] = [200, 201, 400, 401, 403, 404, 405, 409, 415, 422, 500];

#[tokio::test]
async fn arbitrary_request_does_not_panic_and_rejected_request_writes_nothing() {
    let mock = MockRancher::builder().lag(0).start().await;
    let config = Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let requests = (select(vec!["GET", "POST", "PUT", "PATCH"]), select(TARGETS), generate_json());
    // The store has one revision counter for all types.
    let get_revision =
        || crate::get_json(&mock, "/api/v1/pods")["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    let initial_revision = get_revision();
    let result = TestRunner::new(config).run(&requests, |(method, target, body)| {
        let previous_revision = get_revision();
        let response = mock.call(method, target, Some(body));
        prop_assert!(EXPECTED_STATUSES.contains(&response.status), "{response:?}");
        if response.content_type.as_deref() == Some("application/json") && !response.text().is_empty() {
            let body = response.json();
            let is_error_body = body["type"] == "error" || body["kind"] == "Status";
            prop_assert!(body.is_object() && is_error_body == (response.status >= 400), "{response:?}");
        }
        if method == "GET" || response.status >= 400 {
            prop_assert_eq!(get_revision(), previous_revision, "{:?}", response);
        }
        Ok(())
    });
    result.unwrap();
    assert_ne!(get_revision(), initial_revision, "no generated request wrote to the store");
    assert_eq!(crate::get_json(&mock, "/v3/clusters/local")["id"], "local");
}
