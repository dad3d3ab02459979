//! Adds a chart repository to a cluster, and installs or upgrades a chart from it.
//!
//! `cargo run --example install_chart [REPOSITORY_URL] [CHART] [CLUSTER_ID] [--no-wait]`
//!
//! The release and its namespace are named as the chart. `--no-wait` stops once Helm's operation has been created.

use std::process::ExitCode;

use rancher_sdk::models::CatalogV2;
use rancher_sdk::{Release, Resource};
use rancher_sdk_examples::{Arguments, Outcome, Rancher, exit, minutes};
use serde_json::json;

#[tokio::main]
async fn main() -> ExitCode {
    exit(install_chart().await)
}

async fn install_chart() -> Outcome {
    let arguments = Arguments::read("[REPOSITORY_URL] [CHART] [CLUSTER_ID] [--no-wait]")?;
    let word = |index: usize, default| arguments.words.get(index).map_or(default, String::as_str);
    let (url, chart, cluster) =
        (word(0, "https://stefanprodan.github.io/podinfo"), word(1, "podinfo"), word(2, "local"));
    let rancher = Rancher::connect().await?;
    if let Some(mock) = &rancher.mock {
        mock.publish_chart(url, json!({"name": chart, "version": "1.0.0"}), json!({"replicaCount": 1}));
    }

    let name = format!("{chart}-example");
    let repository = CatalogV2::builder().name(&name).url(url).build();
    println!("repository {name} {}", rancher.client.cluster_api(cluster).apply(&repository).await?.outcome);

    let charts = rancher.client.charts(cluster);
    let release = Release::new(name, chart, chart).with_values(json!({"replicaCount": 2}));
    if arguments.has("--no-wait") {
        match charts.start(&release, minutes(2)).await? {
            Some(operation) => println!("operation {operation} started"),
            None => println!("release {chart} unchanged"),
        }
    } else {
        let applied = charts.apply(&release, minutes(15)).await?;
        println!("release {} {}", applied.app.id().unwrap_or_default(), applied.outcome);
    }
    Ok(())
}
