use futures::{SinkExt, StreamExt};
use rancher_sdk::mock::MockRancher;
use reqwest_websocket::{Message, Upgrade, WebSocket};
use serde_json::{Value, json};

use crate::{create_config_map, create_object, get_json, send_request};

/// Upgrades a connection that has already served a plain request, as a pooled client connection has.
async fn open_socket(mock: &MockRancher, path: &str, token: &str) -> Result<WebSocket, reqwest_websocket::Error> {
    let client = reqwest::Client::builder().http1_only().build()?;
    client.get(format!("{}/ping", mock.url())).send().await?.text().await?;
    client.get(format!("{}{path}", mock.url())).bearer_auth(token).upgrade().send().await?.into_websocket().await
}

/// Returns the next event's name and object ID, or `None` if the socket is closed.
async fn read_next_event(socket: &mut WebSocket) -> Option<String> {
    loop {
        let Message::Text(text) = socket.next().await?.ok()? else { continue };
        let frame: Value = text.parse().unwrap();
        if frame["name"] != "ping" {
            let [name, id] = [&frame["name"], &frame["data"]["id"]].map(|text| text.as_str().unwrap_or_default());
            return Some(format!("{name} {id}").trim().to_owned());
        }
    }
}

async fn subscribe_to_config_maps(socket: &mut WebSocket, revision: &Value) {
    let frame = json!({"resourceType": "configmap", "resourceVersion": revision});
    socket.send(Message::Text(frame.to_string())).await.unwrap();
    assert_eq!(read_next_event(socket).await.unwrap(), "resource.start");
}

#[tokio::test]
async fn v1_watch_resumes_from_unexpired_revision() {
    let mock = MockRancher::start().await;
    let revision = get_json(&mock, "/v1/configmaps")["revision"].clone();
    create_config_map(&mock, "early");
    let mut socket = open_socket(&mock, "/v1/subscribe", mock.token()).await.unwrap();
    subscribe_to_config_maps(&mut socket, &revision).await;
    send_request(&mock, "DELETE", "/v1/configmaps/default/early", json!(null));
    assert_eq!(read_next_event(&mut socket).await.unwrap(), "resource.create default/early");
    assert_eq!(read_next_event(&mut socket).await.unwrap(), "resource.remove default/early");

    mock.stop_watches();
    assert_eq!(read_next_event(&mut socket).await.unwrap(), "resource.stop");
    mock.expire_revisions();
    subscribe_to_config_maps(&mut socket, &revision).await;
    assert_eq!(read_next_event(&mut socket).await.unwrap(), "resource.error");
}

#[tokio::test]
async fn v3_watch_advances_controllers_without_requests() {
    let mock = MockRancher::start().await;
    let id = create_object(&mock, "/v3/clusters", json!({"name": "edge"}));
    mock.settle();
    let mut socket = open_socket(&mock, "/v3/subscribe?resourceTypes=cluster", mock.token()).await.unwrap();
    send_request(&mock, "DELETE", &format!("/v3/clusters/{id}"), json!(null));
    assert_eq!(read_next_event(&mut socket).await.unwrap(), format!("resource.change {id}"));
    assert_eq!(read_next_event(&mut socket).await.unwrap(), format!("resource.remove {id}"));

    mock.close_sockets();
    assert_eq!(read_next_event(&mut socket).await, None);
}

#[tokio::test]
async fn upgrade_requires_token_and_known_type() {
    let mock = MockRancher::start().await;
    let get_upgrade_error = async |path, token| format!("{:?}", open_socket(&mock, path, token).await.unwrap_err());
    assert!(get_upgrade_error("/v1/subscribe", "wrong:token").await.contains("401"));
    assert!(get_upgrade_error("/v3/subscribe?resourceTypes=Cluster", mock.token()).await.contains("404"));
}
