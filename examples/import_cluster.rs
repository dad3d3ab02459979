//! Imports a cluster into Rancher, enables its proxy config and prints the command that connects it.
//!
//!     cargo run --example import_cluster -- [NAME] [--wait]
//!
//! A second run adopts the cluster of that name. `--wait` ends when the cluster is ready.

use std::process::ExitCode;

use rancher_sdk::models::{Cluster, ClusterProxyConfigV2};
use rancher_sdk_examples::{Arguments, Outcome, Rancher, exit, minutes};

#[tokio::main]
async fn main() -> ExitCode {
    exit(import_cluster().await)
}

async fn import_cluster() -> Outcome {
    let arguments = Arguments::read("[NAME] [--wait]")?;
    let name = arguments.first_or("example");
    let rancher = Rancher::connect().await?;
    let clusters = rancher.client.api::<Cluster>();

    let imported = clusters.import(&Cluster::builder().name(name).build(), minutes(2)).await?;
    let action = if imported.outcome == rancher_sdk::Outcome::Created { "created" } else { "adopted" };
    println!("Cluster {name} ({}): {action}", imported.id);

    let proxy = rancher.client.api::<ClusterProxyConfigV2>().set_enabled(&imported.id, true).await?;
    println!("Proxy config, enabled: {}", proxy.outcome);

    // The command contains a token, so it is redacted unless `expose` is called.
    let command = imported.registration.command.unwrap_or_default();
    println!("Run this against the cluster:\n\n    {}\n", command.expose());

    if arguments.has("--wait") {
        let synced = clusters.sync(&imported.id, minutes(30)).await?;
        println!(
            "Cluster {name} is Ready. Nodes: {}. System project: {}",
            synced.nodes.len(),
            synced.system_project_id
        );
    }
    Ok(())
}
