//! Tests that a proxy password appears in no `Debug` output and no error.

use gkeonprem_sdk::CreateOptions;
use gkeonprem_sdk::models::VmwareAdminProxy;
use wiremock::{Mock, Request, ResponseTemplate, matchers};

use crate::{build_cluster, get_cluster_name, start_mock};

#[tokio::test]
async fn proxy_url_is_redacted() {
    let (mock, clusters) = start_mock().await;
    let quote_body = |request: &Request| {
        let error = serde_json::json!({"code": 400, "message": String::from_utf8_lossy(&request.body)});
        ResponseTemplate::new(400).set_body_json(serde_json::json!({"error": error}))
    };
    Mock::given(matchers::method("POST")).respond_with(quote_body).with_priority(1).mount(mock.server()).await;
    for url in ["http://ann:secret-marker@proxy.example:3128", "ann:secret-marker@proxy.example"] {
        let cluster = build_cluster().with_proxy(VmwareAdminProxy::builder().url(url).build());
        let error = clusters.create(&get_cluster_name(), &cluster, &CreateOptions::default()).await.unwrap_err();
        let output = format!("{cluster:?} {error} {error:?}");
        assert!(error.message().contains("<redacted>") && !output.contains("secret-marker"), "{output}");
    }
}
