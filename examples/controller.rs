//! A controller that creates a `monitoring` project in each cluster with the label `example.com/monitoring=enabled`,
//! as soon as the cluster is ready.
//!
//!     cargo run --example controller
//!
//! On a real server it runs until it is interrupted. On the mock it imports and deletes one cluster, and exits.

use std::process::ExitCode;

use rancher_sdk::conditions::{has_label, is_deleted, is_ready};
use rancher_sdk::models::{Cluster, Project};
use rancher_sdk::{Client, ListParams, Resource, Store, StoreEvent, Wait, reflector};
use rancher_sdk_examples::{Outcome, Rancher, exit};

const LABEL: (&str, &str) = ("example.com/monitoring", "enabled");
const PROJECT_NAME: &str = "monitoring";

#[tokio::main]
async fn main() -> ExitCode {
    exit(run_example().await)
}

async fn run_example() -> Outcome {
    let rancher = Rancher::connect().await?;
    let controller = run_controller(&rancher.client, rancher.mock.is_some());
    if rancher.mock.is_some() {
        tokio::try_join!(controller, simulate_cluster_lifecycle(&rancher.client))?;
    } else {
        controller.await?;
    }
    Ok(())
}

async fn run_controller(client: &Client, stops_after_deletion: bool) -> rancher_sdk::Result<()> {
    // A background task keeps the projects cached, so that a cluster event needs no request to find its project.
    let project_filter = ListParams::default().filter("name", PROJECT_NAME);
    let (projects, mut project_events) = reflector(client.api::<Project>().watch_with(project_filter));
    let mut project_task = tokio::spawn(async move {
        while project_events.try_next().await?.is_some() {}
        Ok::<_, rancher_sdk::Error>(())
    });
    projects.wait_until_ready().await?;

    let needs_monitoring = has_label(LABEL.0, LABEL.1).and(is_ready());
    let (clusters, mut cluster_events) = reflector(client.api::<Cluster>().watch());
    loop {
        let event = tokio::select! {
            event = cluster_events.try_next() => event?,
            result = &mut project_task => return result.expect("the project task does not panic"),
        };
        match event {
            Some(StoreEvent::Changed(cluster)) if needs_monitoring.matches_object(Some(&*cluster)) => {
                // One cluster's failure does not stop the controller. The cluster's next change retries it.
                if let Err(error) = reconcile_cluster(client, &projects, &cluster).await {
                    eprintln!("cannot reconcile {}: {error}", get_name(&cluster));
                }
            }
            Some(StoreEvent::Deleted(cluster)) => {
                println!("{}: deleted; clusters remaining: {}", get_name(&cluster), clusters.len());
                if stops_after_deletion {
                    return Ok(());
                }
            }
            Some(StoreEvent::Interrupted(error)) => eprintln!("reconnecting: {error}"),
            Some(_) => {}
            None => return Ok(()),
        }
    }
}

async fn reconcile_cluster(client: &Client, projects: &Store<Project>, cluster: &Cluster) -> rancher_sdk::Result<()> {
    if projects.find(|project| project.cluster_id == cluster.id).is_some() {
        return Ok(());
    }
    // The cache can lag behind the server. `apply` reads the server, so it creates no duplicate.
    let project = Project::builder().cluster_id(cluster.id().unwrap_or_default()).name(PROJECT_NAME).build();
    let applied = client.api().apply(&project).await?;
    println!("{}: project {PROJECT_NAME} {}", get_name(cluster), applied.outcome);
    Ok(())
}

fn get_name(cluster: &Cluster) -> &str {
    cluster.name.as_deref().unwrap_or_default()
}

/// Imports a labelled cluster, waits for the controller's project, and deletes the cluster.
async fn simulate_cluster_lifecycle(client: &Client) -> rancher_sdk::Result<()> {
    let (clusters, projects) = (client.api::<Cluster>(), client.api::<Project>());
    let edge = Cluster::builder().name("edge").labels([LABEL]).build();
    let cluster_id = clusters.import(&edge, Wait::default()).await?.id;

    let mut project_events = projects.watch_with(ListParams::default().filter("name", PROJECT_NAME));
    while let Some(event) = project_events.try_next().await? {
        if let rancher_sdk::Event::Changed(project) = event {
            projects.await_condition(project.id().unwrap_or_default(), &is_ready(), Wait::default()).await?;
            break;
        }
    }

    clusters.delete(&cluster_id).await?;
    clusters.await_condition(&cluster_id, &is_deleted(), Wait::default()).await.map(drop)
}
