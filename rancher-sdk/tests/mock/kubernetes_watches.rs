//! Kubernetes watches, through `kube`.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use rancher_sdk::kube::api::{WatchEvent, WatchParams};
use rancher_sdk::kube::{self, ResourceExt};
use rancher_sdk::mock::{Fault, MockRancher};
use serde_json::{Value, json};

use crate::{create_config_map, create_object, get_json, send_request};

const COLLECTION: &str = "/api/v1/namespaces/default/configmaps";

type Events = BoxStream<'static, kube::Result<WatchEvent<ConfigMap>>>;

async fn open_watch(mock: &MockRancher, cluster: &str, params: WatchParams, version: &str) -> kube::Result<Events> {
    let api = kube::Api::<ConfigMap>::namespaced(mock.client().kube_client(cluster).unwrap(), "default");
    Ok(api.watch(&params, version).await?.boxed())
}

/// Describes the next event, or returns `end` at the end of the stream.
async fn read_next_event(events: &mut Events) -> String {
    match events.try_next().await.unwrap() {
        Some(WatchEvent::Added(object)) => format!("added {}", object.name_any()),
        Some(WatchEvent::Modified(object)) => format!("modified {}", object.name_any()),
        Some(WatchEvent::Deleted(object)) => format!("deleted {}", object.name_any()),
        Some(WatchEvent::Bookmark(bookmark)) => format!("bookmark {:?}", bookmark.metadata.annotations),
        Some(WatchEvent::Error(status)) => format!("error {} {}", status.code, status.reason),
        None => "end".to_owned(),
    }
}

fn set_labels(mock: &MockRancher, name: &str, labels: Value) {
    send_request(mock, "PUT", &format!("{COLLECTION}/{name}"), json!({"metadata": {"name": name, "labels": labels}}));
}

fn get_revision(mock: &MockRancher) -> String {
    get_json(mock, COLLECTION)["metadata"]["resourceVersion"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn watch_resumes_from_revision_and_applies_selector() {
    let mock = MockRancher::start().await;
    let revision = get_revision(&mock);
    for name in ["first", "second", "unlabelled"] {
        create_config_map(&mock, name);
    }
    set_labels(&mock, "first", json!({"app": "shop"}));
    let mut events = open_watch(&mock, "local", WatchParams::default().labels("app=shop"), &revision).await.unwrap();
    set_labels(&mock, "first", json!({"app": "shop", "tier": "gold"}));
    set_labels(&mock, "first", json!({"app": "blog"}));
    set_labels(&mock, "second", json!({"app": "shop"}));
    send_request(&mock, "DELETE", &format!("{COLLECTION}/second"), Value::Null);
    for expected in ["added first", "modified first", "deleted first", "added second", "deleted second"] {
        assert_eq!(read_next_event(&mut events).await, expected);
    }
    mock.stop_watches();
    assert_eq!(read_next_event(&mut events).await, "end");

    mock.expire_revisions();
    let mut events = open_watch(&mock, "local", WatchParams::default(), &revision).await.unwrap();
    assert_eq!([read_next_event(&mut events).await, read_next_event(&mut events).await], ["error 410 Expired", "end"]);
}

#[tokio::test]
async fn watch_sends_existing_objects_and_ends_at_timeout() {
    let mock = MockRancher::start().await;
    create_config_map(&mock, "existing");
    let params = WatchParams::streaming_lists().fields("metadata.name=existing").timeout(3);
    let mut events = open_watch(&mock, "local", params, "0").await.unwrap();
    for expected in ["added existing", r#"bookmark {"k8s.io/initial-events-end": "true"}"#, "end"] {
        assert_eq!(read_next_event(&mut events).await, expected);
    }
}

#[tokio::test]
async fn downstream_watch_ends_when_agent_disconnects() {
    let mock = MockRancher::start().await;
    let cluster = create_object(&mock, "/v3/clusters", json!({"name": "edge"}));
    mock.connect_agent(&cluster);
    mock.settle();
    let mut events = open_watch(&mock, &cluster, WatchParams::default(), &get_revision(&mock)).await.unwrap();
    create_config_map(&mock, "in-local-cluster");
    send_request(&mock, "POST", &format!("/k8s/clusters/{cluster}{COLLECTION}"), json!({"metadata": {"name": "own"}}));
    assert_eq!(read_next_event(&mut events).await, "added own");
    mock.disconnect_agent(&cluster);
    assert_eq!(read_next_event(&mut events).await, "end");

    mock.inject(Fault::status(429));
    for expected_code in [429, 503] {
        let result = open_watch(&mock, &cluster, WatchParams::default(), "0").await;
        assert!(matches!(result, Err(kube::Error::Api(status)) if status.code == expected_code), "{expected_code}");
    }
}
