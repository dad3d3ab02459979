//! Ordering, errors and parsing. The RKE engine's lab tests compare the patches with kubectl's, on real servers.

use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::patch::{PatchType, create_patch};
use super::*;

const OPTIONS: Options = Options { field_manager: "test", default_namespace: "home" };

/// Serves three kinds, rejects the names `bad`, `late` and `typo`, and records the other writes.
#[derive(Default)]
struct FakeApi(Mutex<Vec<String>>);

impl Transport for FakeApi {
    type Error = Infallible;

    async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Bytes>, Infallible> {
        let path = request.uri().path();
        let (status, body) = match path {
            "/api/v1" => (
                200,
                json!({"resources": [
                    {"name": "namespaces", "kind": "Namespace", "namespaced": false},
                    {"name": "pods/status", "kind": "Pod", "namespaced": true},
                    {"name": "pods", "kind": "Pod", "namespaced": true},
                    {"name": "secrets", "kind": "Secret", "namespaced": true},
                ]}),
            ),
            _ if request.method() == Method::GET => (200, json!({})),
            _ if path.ends_with("/typo") => (
                422,
                json!({"message": r#" "" is invalid: patch: Invalid value: "{\"a\": 424242}": expected a string"#}),
            ),
            _ if path.ends_with("/late") => {
                (403, json!({"message": "forbidden", "details": {"causes": [{"reason": "NamespaceTerminating"}]}}))
            }
            _ if path.ends_with("/bad") => (422, json!({"message": "spec.containers: Required value"})),
            _ => {
                self.0.lock().unwrap().push(format!("{} {path}", request.method()));
                (200, json!({}))
            }
        };
        Ok(Response::builder().status(status).body(body.to_string().into()).unwrap())
    }
}

fn create_object(kind: &str, name: &str) -> String {
    format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: '{name}'}}\n")
}

#[tokio::test]
async fn dependencies_are_applied_first_and_deleted_last() {
    let yaml = create_object("Pod", "a/b?c") + &create_object("Secret", "s") + &create_object("Namespace", "n");
    let api = FakeApi::default();
    apply(&api, &yaml, OPTIONS).await.unwrap();
    delete_objects(&api, &read_objects(&api, &yaml, OPTIONS).await.unwrap()).await.unwrap();
    let paths = ["n", "home/secrets/s", "home/pods/a%2Fb%3Fc"].map(|path| format!("/api/v1/namespaces/{path}"));
    let applied = paths.iter().map(|path| format!("PATCH {path}"));
    let expected: Vec<_> = applied.chain(paths.iter().rev().map(|path| format!("DELETE {path}"))).collect();
    assert_eq!(*api.0.lock().unwrap(), expected);
}

#[tokio::test]
async fn rejection_names_the_object_and_does_not_stop_the_others() {
    for (kind, name, expected) in [
        ("Secret", "bad", "Secret home/bad was rejected: spec.containers: Required value"),
        ("Secret", "typo", "Secret home/typo was rejected: expected a string"),
        ("Widget", "w", "Widget w was rejected: the server has no such kind in v1"),
    ] {
        let (api, yaml) = (FakeApi::default(), create_object(kind, name) + &create_object("Pod", "p"));
        assert_eq!(apply(&api, &yaml, OPTIONS).await.unwrap_err().to_string(), expected);
        assert_eq!(*api.0.lock().unwrap(), ["PATCH /api/v1/namespaces/home/pods/p"]);
    }
}

#[tokio::test]
async fn only_missing_kind_and_terminating_namespace_are_retryable() {
    for (kind, name, expected) in [("Secret", "late", true), ("Widget", "w", true), ("Secret", "bad", false)] {
        let error = apply(&FakeApi::default(), &create_object(kind, name), OPTIONS).await.unwrap_err();
        assert_eq!(error.is_retryable(), expected, "{error}");
    }
}

/// Serves CRDs, and serves the kind `Widget` from the third discovery request on.
#[derive(Default)]
struct DelayedDiscoveryApi(AtomicUsize);

impl Transport for DelayedDiscoveryApi {
    type Error = Infallible;

    async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Bytes>, Infallible> {
        let body = match request.uri().path() {
            "/apis/apiextensions.k8s.io/v1" => json!({"resources": [{"name": "crds", "kind": DEFINITION}]}),
            "/apis/example.com/v1" if self.0.fetch_add(1, Ordering::Relaxed) >= 2 => {
                json!({"resources": [{"name": "widgets", "kind": "Widget"}]})
            }
            _ => json!({}),
        };
        Ok(Response::new(body.to_string().into()))
    }
}

#[tokio::test]
async fn apply_polls_until_new_kind_is_served() {
    let yaml = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}\n---\n\
                {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets}, \
                spec: {group: example.com, names: {kind: Widget}}}";
    let api = DelayedDiscoveryApi::default();
    apply(&api, yaml, OPTIONS).await.unwrap();
    assert_eq!(api.0.into_inner(), 3);
}

#[test]
fn patch_removes_only_what_the_previous_apply_set() {
    let create_service = |ports: Value| json!({"spec": {"ports": ports}});
    let previous = create_service(json!([{"port": 80}]));
    let live = create_service(json!([{"port": 80, "protocol": "TCP"}, {"port": 9000}]));
    assert_eq!(create_patch(PatchType::Strategic, &previous, &previous, &live), json!({}));
    let expected = json!({"spec": {
        "ports": [{"port": 81}, {"$patch": "delete", "port": 80}],
        "$setElementOrder/ports": [{"port": 81}],
    }});
    assert_eq!(create_patch(PatchType::Strategic, &previous, &create_service(json!([{"port": 81}])), &live), expected);
}

#[test]
fn parse_matches_kubectl() {
    let yaml = "\u{feff}---\r\n# nothing\r\n---\r\nkind: List\r\nitems:\r\n\
                - {apiVersion: v1, kind: Pod, metadata: {name: a}, mode: 0644, x: 1, x: yes}";
    let expected = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "mode": 420, "x": true});
    assert_eq!(parse_manifest(yaml).unwrap(), [expected]);
}

#[test]
fn parse_error_gives_the_position_and_not_the_source() {
    let error = parse_manifest("kind: Secret\ndata: {token: hunter2\n  ]").unwrap_err().to_string();
    assert!(error.contains("line") && !error.contains("hunter2"), "{error}");
    assert_eq!(
        parse_manifest("apiVersion: v1\nkind: Pod").unwrap_err().to_string(),
        "invalid manifest: object 1 has no metadata.name"
    );
}
