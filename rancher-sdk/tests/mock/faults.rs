use rancher_sdk::mock::wiremock::{Mock, ResponseTemplate, matchers};
use rancher_sdk::mock::{Fault, MockRancher};
use serde_json::json;

use crate::{get_json, list_ids};

async fn create_cluster(mock: &MockRancher, name: &str) -> reqwest::Result<reqwest::Response> {
    let request = reqwest::Client::new().post(format!("{}/v3/clusters", mock.url()));
    request.bearer_auth(mock.token()).json(&json!({"name": name})).send().await
}

fn cluster_exists(mock: &MockRancher, name: &str) -> bool {
    !list_ids(&get_json(mock, &format!("/v3/clusters?name={name}"))).is_empty()
}

#[tokio::test]
async fn fault_applies_only_to_matching_requests() {
    let mock = MockRancher::start().await;
    mock.inject(Fault::status(500).on("GET", "/v3/clusters").always());
    mock.inject(Fault::status(429).on("POST", "/v3/clusters").after(1).times(2).retry_after(3));
    let mut responses = Vec::new();
    for name in ["a", "b", "c", "d"] {
        let response = create_cluster(&mock, name).await.unwrap();
        responses.push((
            response.status().as_u16(),
            response.headers().contains_key("retry-after"),
            cluster_exists(&mock, name),
        ));
    }
    assert_eq!(responses, [(201, false, true), (429, true, false), (429, true, false), (201, false, true)]);
    assert_eq!(
        mock.writes().iter().map(|request| request.json()["name"].clone()).collect::<Vec<_>>(),
        ["a", "b", "c", "d"]
    );
}

#[tokio::test]
async fn connection_fault_stores_write_only_if_handled() {
    let mock = MockRancher::start().await;
    for fault in [Fault::reset(), Fault::reset().once_handled(), Fault::cut_off()] {
        mock.inject(fault);
    }
    assert!(create_cluster(&mock, "lost").await.is_err());
    assert!(create_cluster(&mock, "stored").await.is_err());
    assert!(create_cluster(&mock, "truncated").await.unwrap().bytes().await.is_err());
    assert_eq!(["lost", "stored", "truncated"].map(|name| cluster_exists(&mock, name)), [false, true, true]);
}

#[tokio::test]
async fn mounted_mock_takes_precedence() {
    let mock = MockRancher::start().await;
    Mock::given(matchers::path("/v3/clusters")).respond_with(ResponseTemplate::new(418)).mount(mock.server()).await;
    assert_eq!(create_cluster(&mock, "a").await.unwrap().status(), 418);
}
