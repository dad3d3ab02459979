//! Replays the recorded requests against the mock in their original order, and compares the responses.

use std::collections::BTreeMap;

use http::HeaderMap;
use rancher_sdk::mock::{MockRancher, Request, Response, ServerVersion};
use serde_json::{Value, json};

use crate::comparison::Comparison;
use crate::recordings::{self, Exchange};

/// The recordings that others depend on, in replay order. The rest are replayed between these and [`LAST_RECORDINGS`].
const FIRST_RECORDINGS: &[&str] = &[
    "authentication",
    "import-cluster",
    "proxy-config",
    "project",
    "namespace",
    "user",
    "node-drivers",
    "cloud-credential",
    "machine-config-v2-amazonec2",
    "node-template",
    "cluster-rke",
];
const LAST_RECORDINGS: &[&str] = &["errors", "paging", "disconnect-and-delete"];
const RECORDED_ORIGIN: &str = "https://198.18.1.1:8443";
/// APIs that the SDK does not use, and the mock does not have.
const NOT_SERVED: &[&str] = &["/apis/ext.cattle.io/", "/v1-rke2-release/"];

#[tokio::test]
#[ignore = "needs the recordings in SHARED_DIR"]
async fn mock_responses_match_2_11_recordings() {
    replay_recordings(ServerVersion::V2_11).await;
}

#[tokio::test]
#[ignore = "needs the recordings in SHARED_DIR"]
async fn mock_responses_match_2_15_recordings() {
    replay_recordings(ServerVersion::V2_15).await;
}

async fn replay_recordings(version: ServerVersion) {
    let mut names = recordings::list_names(version);
    names.retain(|name| !name.starts_with("watch-"));
    let rank = |list: &[&str], name: &str| list.iter().position(|listed| *listed == name);
    names.sort_by_key(|name| {
        (rank(LAST_RECORDINGS, name), rank(FIRST_RECORDINGS, name).unwrap_or(FIRST_RECORDINGS.len()))
    });

    let mut session = ReplaySession::start(version).await;
    let (mut count, mut failures) = (0, Vec::new());
    for name in names {
        let exchanges = recordings::read_recording::<Exchange>(version, &name);
        for (line, exchange) in exchanges.iter().enumerate() {
            if NOT_SERVED.iter().any(|prefix| exchange.path.starts_with(prefix)) || is_unfinished_deletion(exchange) {
                continue;
            }
            session.simulate_external_events(&name, line, exchange);
            let Exchange { method, path, .. } = exchange;
            let differences = session.replay_exchange(exchange).into_iter();
            failures.extend(differences.map(|difference| format!("{name}:{} {method} {path}: {difference}", line + 1)));
            count += 1;
        }
        session.mock.settle();
    }
    println!("{count} exchanges replayed");
    assert!(count > 250, "the recordings have {count} exchanges, expected more than 250");
    assert!(failures.is_empty(), "{} differences:\n{}", failures.len(), failures.join("\n"));
}

/// The recorded servers ran no pods, so the deletion of a provisioned cluster never finished on them.
fn is_unfinished_deletion(exchange: &Exchange) -> bool {
    exchange.path.starts_with("/v1/provisioning.")
        && exchange.method == "GET"
        && exchange.response.contains("deletionTimestamp")
}

struct ReplaySession {
    mock: MockRancher,
    /// Maps each name that the real server generated to the name that the mock generated.
    names: BTreeMap<String, String>,
    revisions: BTreeMap<String, Value>,
    /// The administrator's login token, and the token that the mock issued last.
    login_token: String,
    latest_token: String,
    imported_cluster: String,
}

impl ReplaySession {
    async fn start(version: ServerVersion) -> Self {
        // With the maximum lag, the controllers run only on `step` and `settle`.
        let mock = MockRancher::builder().version(version).webhook(false).fresh_install().lag(u32::MAX).start().await;
        mock.call("PUT", "/v3/settings/server-url", Some(json!({"value": mock.url()})));
        let chart = json!({"apiVersion": "v2", "name": "hello", "version": "1.0.0"});
        mock.publish_chart("http://127.0.0.1:8099", chart, json!({"greeting": "hi"}));
        let credentials = json!({"username": "admin", "password": mock.password()});
        let login_token = mock.call("POST", "/v3-public/localProviders/local?action=login", Some(credentials)).json();
        let names = [("lab-admin-password", mock.password()), (RECORDED_ORIGIN, &mock.url())];
        let names = names.map(|(real, mock)| (real.to_owned(), mock.to_owned())).into();
        let (login_token, latest_token, imported_cluster) =
            (to_owned_string(&login_token["token"]), String::new(), String::new());
        Self { mock, names, revisions: BTreeMap::new(), login_token, latest_token, imported_cluster }
    }

    /// Simulates the events outside the API, such as an agent's connection, that preceded `exchange`.
    fn simulate_external_events(&mut self, recording_name: &str, line: usize, exchange: &Exchange) {
        if exchange.path.starts_with("/v3/import/") {
            assert!(self.mock.connect_agent(&self.imported_cluster));
        }
        if (recording_name, line) == ("disconnect-and-delete", 1) {
            assert!(self.mock.disconnect_agent(&self.imported_cluster));
        }
        if exchange.note == "the login token in use" {
            let name = |token: &str, separator| {
                token.split(separator).find(|part| part.starts_with("token-")).unwrap().to_owned()
            };
            self.names.insert(name(&exchange.path, '/'), name(&self.login_token, ':'));
        }
    }

    /// Replays `exchange` and returns the differences. The recorded request may have arrived after more controller
    /// steps, so a request that had no effect is retried after each step.
    fn replay_exchange(&mut self, exchange: &Exchange) -> Vec<String> {
        loop {
            let response = self.mock.handle(&self.build_request(exchange));
            let real = serde_json::from_str(&exchange.response).unwrap_or_default();
            if response.status == exchange.status {
                self.record_generated_names(&real, &response.json());
            }
            let differences = self.compare_response(exchange, &response);
            let had_effect = exchange.method != "GET" && response.status < 300;
            if differences.is_empty() || had_effect || !self.mock.step() {
                return differences;
            }
        }
    }

    fn build_request(&self, exchange: &Exchange) -> Request {
        let token = match exchange.note.as_str() {
            "without a token" => "",
            "unknown token" => "token-absent:secret",
            "a token for one cluster, used elsewhere" | "as a user without rights" => &self.latest_token,
            note if note.starts_with("a downstream service account") => self.mock.service_account_token(),
            _ => &self.login_token,
        };
        let mut headers = HeaderMap::new();
        headers.insert("authorization", format!("Bearer {token}").parse().unwrap());
        if exchange.method == "PATCH" {
            headers.insert("content-type", "application/json-patch+json".parse().unwrap());
        }
        let mut body = exchange.request.clone().unwrap_or_default();
        if let Some(revision) = body.pointer_mut("/metadata/resourceVersion") {
            *revision = self.revisions[&to_owned_string(revision)].clone();
        }
        let (target, body) =
            (self.substitute_names(&exchange.path), self.substitute_names(&body.to_string()).into_bytes());
        Request { method: exchange.method.parse().unwrap(), target, headers, body }
    }

    fn substitute_names(&self, recorded: &str) -> String {
        self.names.iter().fold(recorded.to_owned(), |text, (real, mock)| text.replace(real, mock))
    }

    fn record_generated_names(&mut self, real: &Value, mock: &Value) {
        for pointer in ["/id", "/creatorId", "/userId", "/token", "/operationName", "/status/clusterName"] {
            let [real, mock] =
                [real, mock].map(|object| object.pointer(pointer).map(to_owned_string).unwrap_or_default());
            for (real, mock) in real.split([':', '/']).zip(mock.split([':', '/'])) {
                if real != mock && !real.is_empty() && !mock.is_empty() {
                    self.names.insert(real.to_owned(), mock.to_owned());
                }
            }
        }
        self.revisions
            .insert(to_owned_string(&real["metadata"]["resourceVersion"]), mock["metadata"]["resourceVersion"].clone());
        if mock["type"] == "token" {
            self.latest_token = to_owned_string(&mock["token"]);
        }
        if mock["type"] == "cluster" && mock["name"] == "imported" {
            self.imported_cluster = to_owned_string(&mock["id"]);
        }
        // An object that a controller created first appears in a list, where it is matched by name.
        for real in get_items(real)
            .iter()
            .filter(|real| matches!(to_owned_string(&real["type"]).as_str(), "project" | "user" | "node"))
        {
            let is_same = |mock: &&Value| {
                mock["name"] == real["name"]
                    && to_owned_string(&mock["clusterId"])
                        == self.substitute_names(&to_owned_string(&real["clusterId"]))
            };
            if let Some(mock) = get_items(mock).iter().find(is_same) {
                self.record_generated_names(&json!({"id": real["id"]}), &json!({"id": mock["id"]}));
            }
        }
    }

    fn compare_response(&self, exchange: &Exchange, response: &Response) -> Vec<String> {
        if (response.status, response.text().is_empty()) != (exchange.status, exchange.response.is_empty())
            && exchange.path != "/cacerts"
        {
            return vec![format!(
                "real {} {:.200}, mock {} {:.200}",
                exchange.status,
                exchange.response,
                response.status,
                response.text()
            )];
        }
        let mut comparison = Comparison::default();
        if !response.text().is_empty() {
            comparison.compare("content type", &json!(exchange.content_type), &json!(response.content_type));
        }
        let mut real: Value = serde_json::from_str(&self.substitute_names(&exchange.response)).unwrap_or_default();
        let mut mock = response.json();
        let [real_items, mock_items] = [&mut real, &mut mock].map(take_items);
        if real["type"] == "provisioning.cattle.io.cluster" && real["metadata"]["state"]["error"] == true {
            // The recorded server ran without the webhook, which provisioning needs.
            real["metadata"]["state"] = mock["metadata"]["state"].clone();
        }
        comparison.is_built_in = real["builtin"] == true || real["type"] == "feature";
        comparison.compare("", &real, &mock);
        // The length of a page or of a filtered list does not depend on the number of built-in objects.
        if exchange.path.contains('?') && real_items.len() <= 2 {
            comparison.compare("items", &real_items.len().into(), &mock_items.len().into());
        }
        comparison.is_built_in = true;
        for real in &real_items {
            match mock_items.iter().find(|mock| mock["id"] == real["id"]) {
                Some(mock) => comparison.compare(&format!("[{}]", real["id"]), real, mock),
                None if real["labels"]["cattle.io/creator"] == "norman" && real["creatorId"].is_string() => {
                    comparison.differences.push(format!("{} is not listed", real["id"]));
                }
                None => {}
            }
        }
        comparison.differences
    }
}

fn to_owned_string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn get_items(collection: &Value) -> &[Value] {
    collection["data"].as_array().map_or(&[], Vec::as_slice)
}

fn take_items(response: &mut Value) -> Vec<Value> {
    let lists = response.as_object_mut().into_iter().flatten().filter(|(key, _)| *key == "data" || *key == "items");
    lists.filter_map(|(_, list)| list.as_array_mut()).flat_map(std::mem::take).collect()
}
