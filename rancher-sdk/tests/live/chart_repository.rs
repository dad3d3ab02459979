//! A chart repository and a Helm release Secret, for a Rancher that has no internet access and runs no pods.

use std::error::Error;
use std::io::{self, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzEncoder;
use rancher_sdk::Client;
use rancher_sdk::mock::MockRancher;
use rancher_sdk::mock::wiremock::{Mock, MockServer, ResponseTemplate, matchers};
use rancher_sdk::models::{Cluster, SecretV2};
use serde_json::{Value, json};

pub const CHART: &str = "hello";

fn create_chart_metadata() -> Value {
    json!({"apiVersion": "v2", "name": CHART, "version": "1.0.0"})
}

fn compress_gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressed = Vec::new();
    GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut compressed)?;
    Ok(compressed)
}

/// Serves a repository with one chart. Of its `versions`, only the latest can be downloaded. JSON is YAML too.
pub async fn publish_chart(
    server: &MockServer,
    mock: Option<&MockRancher>,
    versions: usize,
    defaults: &Value,
) -> io::Result<()> {
    let mut archive = tar::Builder::new(Vec::new());
    for (file, content) in [("Chart.yaml", create_chart_metadata().to_string()), ("values.yaml", defaults.to_string())]
    {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, format!("{CHART}/{file}"), content.as_bytes())?;
    }
    let entry = |version: String| {
        let mut entry = create_chart_metadata();
        (entry["urls"], entry["version"]) = (json!([format!("{version}.tgz")]), version.into());
        entry
    };
    let versions = ["1.0.0".to_owned()].into_iter().chain((1..versions).map(|minor| format!("0.{minor}.0")));
    let index = json!({"apiVersion": "v1", "entries": {CHART: versions.map(entry).collect::<Value>()}});
    for (path, body) in
        [("/index.yaml", index.to_string().into_bytes()), ("/1.0.0.tgz", compress_gzip(&archive.into_inner()?)?)]
    {
        Mock::given(matchers::path(path))
            .respond_with(ResponseTemplate::new(200).set_body_bytes(body))
            .mount(server)
            .await;
    }
    if let Some(mock) = mock {
        mock.publish_chart(&server.uri(), create_chart_metadata(), defaults.clone());
    }
    Ok(())
}

/// Creates the release Secret that Helm would write. Rancher derives the App object from it.
pub async fn record_release(
    client: &Client,
    cluster: &str,
    namespace: &str,
    mut values: Value,
) -> Result<(), Box<dyn Error>> {
    let name = client.api::<Cluster>().get(cluster).await?.name;
    let cattle = json!({"clusterId": cluster, "clusterName": name, "systemDefaultRegistry": ""});
    values["global"] = json!({"cattle": cattle, "systemDefaultRegistry": ""});
    let record = json!({
        "name": CHART, "namespace": namespace, "version": 1, "info": {"status": "deployed"}, "chart": {"metadata": create_chart_metadata()},
        "config": values,
    });
    let record = BASE64_STANDARD.encode(compress_gzip(record.to_string().as_bytes())?);
    let secret = SecretV2::builder().string_data([("release", record)]).name(format!("sh.helm.release.v1.{CHART}.v1"));
    let labels = [("owner", "helm"), ("name", CHART), ("status", "deployed"), ("version", "1")];
    let secret = secret.build().with_namespace(namespace).with_secret_type("helm.sh/release.v1").with_labels(labels);
    client.cluster_api(cluster).create(&secret).await?;
    Ok(())
}
