//! Decoding and encoding a connected cluster, typed and as plain JSON.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use rancher_sdk::mock::MockRancher;
use rancher_sdk::models::Cluster;
use serde_json::{Value, json};

/// A cluster as the mock serves it once its agent has connected.
async fn fetch_connected_cluster() -> String {
    let mock = MockRancher::start().await;
    let created = mock.call("POST", "/v3/clusters", Some(json!({"name": "bench", "labels": {"env": "bench"}}))).json();
    let id = created["id"].as_str().expect("a created cluster has an ID");
    mock.connect_agent(id);
    mock.settle();
    mock.call("GET", &format!("/v3/clusters/{id}"), None).json().to_string()
}

fn main() {
    let one = tokio::runtime::Runtime::new().expect("a runtime starts").block_on(fetch_connected_cluster());
    let mut criterion = Criterion::default().configure_from_args();
    for count in [1, 1000] {
        let text = format!("[{}]", vec![one.as_str(); count].join(","));
        let clusters: Vec<Cluster> = serde_json::from_str(&text).expect("the mock's clusters decode");
        let mut group = criterion.benchmark_group(format!("{count} clusters of {} bytes", one.len()));
        group.throughput(Throughput::Bytes(text.len() as u64));
        group.bench_function("decode", |bencher| {
            bencher.iter(|| serde_json::from_str::<Vec<Cluster>>(black_box(&text)))
        });
        group.bench_function("decode untyped", |bencher| {
            bencher.iter(|| serde_json::from_str::<Value>(black_box(&text)))
        });
        group.bench_function("encode", |bencher| bencher.iter(|| serde_json::to_vec(black_box(&clusters))));
    }
    criterion.final_summary();
}
