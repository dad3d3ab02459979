//! Compares the mock's websocket frames with the recorded ones.

use futures::{SinkExt, StreamExt};
use rancher_sdk::mock::{MockRancher, ServerVersion};
use reqwest_websocket::{Message, Upgrade, WebSocket};
use serde_json::{Value, json};

use crate::comparison::Comparison;
use crate::recordings::{self, Frame};

const PROXY_CONFIGS: &str = "/v1/management.cattle.io.clusterproxyconfigs";

async fn open_socket(mock: &MockRancher, path: &str) -> WebSocket {
    let client = reqwest::Client::builder().http1_only().build().unwrap();
    let request = client.get(format!("{}{path}", mock.url())).bearer_auth(mock.token());
    request.upgrade().send().await.unwrap().into_websocket().await.unwrap()
}

/// The next `count` frames other than pings.
async fn receive_frames(socket: &mut WebSocket, count: usize) -> Vec<Value> {
    let frames = socket.filter_map(async |message| match message.unwrap() {
        Message::Text(text) => Some(text.parse::<Value>().unwrap()).filter(|frame| frame["name"] != "ping"),
        _ => None,
    });
    frames.take(count).collect().await
}

fn assert_frame_matches(recorded: &Value, frames: &[Value]) {
    let frame = frames.iter().find(|frame| frame["name"] == recorded["name"]);
    let frame = frame.unwrap_or_else(|| panic!("the mock sent no frame named {}", recorded["name"]));
    let keys = |frame: &Value| frame.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(keys(frame), keys(recorded));
    let mut comparison = Comparison { is_built_in: true, ..Comparison::default() };
    comparison.compare("", recorded, frame);
    assert_eq!(comparison.differences, [""; 0]);
}

fn parse_received_frames(frames: &[Frame]) -> impl Iterator<Item = Value> {
    let parsed = frames.iter().filter_map(|frame| frame.received.as_ref()?.parse::<Value>().ok());
    parsed.filter(|frame| frame["name"] != "ping")
}

#[tokio::test]
#[ignore = "needs the recordings in SHARED_DIR"]
async fn v1_frames_match_recordings() {
    for version in [ServerVersion::V2_11, ServerVersion::V2_15] {
        let mock = MockRancher::builder().version(version).start().await;
        let mut socket = open_socket(&mock, "/v1/subscribe").await;
        let stopped = recordings::read_recording::<Frame>(version, "watch-v1-stopped");
        for frame in stopped.iter().filter_map(|frame| frame.sent.as_ref()) {
            socket.send(Message::Text(frame.to_string())).await.unwrap();
        }
        let mut frames = receive_frames(&mut socket, 3).await;

        let config = json!({"metadata": {"name": "a", "namespace": "local"}, "enabled": true});
        let mut config = mock.call("POST", PROXY_CONFIGS, Some(config)).json();
        config["enabled"] = false.into();
        mock.call("PUT", &format!("{PROXY_CONFIGS}/local/a"), Some(config));
        mock.call("DELETE", &format!("{PROXY_CONFIGS}/local/a"), None);
        frames.extend(receive_frames(&mut socket, 3).await);
        mock.call("POST", "/v3/clusters", Some(json!({"name": "edge"})));
        assert_eq!(receive_frames(&mut socket, 1).await[0]["name"], "resource.stop");

        for recorded in parse_received_frames(&stopped)
            .chain(parse_received_frames(&recordings::read_recording(version, "watch-v1")))
        {
            assert_frame_matches(&recorded, &frames);
        }
    }
}

#[tokio::test]
#[ignore = "needs the recordings in SHARED_DIR"]
async fn v3_frames_match_recordings() {
    for version in [ServerVersion::V2_11, ServerVersion::V2_15] {
        let mock = MockRancher::builder().version(version).start().await;
        let mut socket = open_socket(&mock, "/v3/subscribe?resourceTypes=cluster").await;
        mock.call("POST", "/v3/clusters", Some(json!({"name": "edge"})));
        let frames = receive_frames(&mut socket, 1).await;
        let recorded = recordings::read_recording(version, "watch-v3");
        assert_frame_matches(
            &parse_received_frames(&recorded).find(|frame| frame["data"]["name"] == "imported").unwrap(),
            &frames,
        );
    }
}
