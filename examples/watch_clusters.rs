//! Prints each cluster's state, and then each change of it, across reconnects.
//!
//!     cargo run --example watch_clusters
//!
//! On a real server it runs until it is interrupted. On the mock it creates and deletes one cluster, and exits.

use std::collections::HashMap;
use std::process::ExitCode;

use rancher_sdk::models::Cluster;
use rancher_sdk::{Api, Event};
use rancher_sdk_examples::{Outcome, Rancher, exit};

#[tokio::main]
async fn main() -> ExitCode {
    exit(watch_clusters().await)
}

async fn watch_clusters() -> Outcome {
    let rancher = Rancher::connect().await?;
    let clusters = rancher.client.api::<Cluster>();
    let mut demonstration = rancher.mock.is_some().then(|| create_and_delete_cluster(clusters.clone()));

    let mut states = HashMap::new();
    let mut events = clusters.watch();
    while let Some(event) = events.try_next().await? {
        match event {
            Event::Changed(cluster) => {
                let [id, name, state] = [cluster.id, cluster.name, cluster.state].map(Option::unwrap_or_default);
                if states.insert(id.clone(), state.clone()).as_ref() != Some(&state) {
                    println!("{name} ({id}): {state}");
                }
            }
            Event::Deleted(id) => {
                println!("{id}: deleted");
                states.remove(&id);
                if rancher.mock.is_some() {
                    break;
                }
            }
            Event::Synced => {
                println!("up to date; clusters: {}", states.len());
                if let Some(demonstration) = demonstration.take() {
                    demonstration.await?;
                }
            }
            Event::Interrupted(error) => eprintln!("reconnecting: {error}"),
            _ => {}
        }
    }
    Ok(())
}

/// Creates and deletes a cluster, so that the watch has events on the mock.
async fn create_and_delete_cluster(clusters: Api<Cluster>) -> rancher_sdk::Result<()> {
    let wait = rancher_sdk::Wait::default();
    let imported = clusters.import(&Cluster::builder().name("example").build(), wait.clone()).await?;
    clusters.wait_ready(&imported.id, wait.clone()).await?;
    clusters.delete_and_wait(&imported.id, wait).await
}
