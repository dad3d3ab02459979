//! Decodes every cluster into the ordinary model, and prints the count last. With an ID, reads that one alone.
//!
//!     cargo run --example list_clusters -- [ID]

use std::collections::BTreeMap;
use std::process::ExitCode;

use rancher_sdk::models::Cluster;
use rancher_sdk_examples::{Arguments, Outcome, Rancher, exit};

#[tokio::main]
async fn main() -> ExitCode {
    exit(list_clusters().await)
}

async fn list_clusters() -> Outcome {
    let arguments = Arguments::read("[ID]")?;
    let rancher = Rancher::connect().await?;
    let clusters = rancher.client.api::<Cluster>();

    let mut states = BTreeMap::<String, usize>::new();
    let mut count = |cluster: Cluster| *states.entry(cluster.state.unwrap_or_default()).or_default() += 1;
    if let Some(id) = arguments.words.first() {
        count(clusters.get(id).await?);
    } else {
        let mut all = clusters.list();
        while let Some(cluster) = all.try_next().await? {
            count(cluster);
        }
    }

    for (state, count) in &states {
        println!("{state}: {count}");
    }
    println!("{}", states.values().sum::<usize>());
    Ok(())
}
