//! Builds an RKE cluster from a typed config, and registers it with Rancher.
//!
//!     cargo run --features rke --example provision_and_import -- ADDRESS... [--wait] [--ignore-docker-version]
//!
//! It needs hosts with Docker that it can reach over SSH. The first has every role, and the others are workers.
//! `SSH_USER` (`root`), `SSH_KEY_PATH` (`~/.ssh/id_rsa`), `CLUSTER_NAME` (`example`) and `KUBERNETES_VERSION` change
//! the defaults. The state and the kubeconfig are kept in the working directory, so a second run changes nothing.
//! The mock starts empty each time, though: with it, a second run fails because the cluster is registered with another server.

use std::process::ExitCode;

use rancher_sdk::models::Cluster;
use rancher_sdk_examples::{Arguments, Outcome, Rancher, exit, minutes};
use rke_sdk::Event;
use rke_sdk::models::{ClusterConfig, Node, Role};
use rke_sdk::storage::FileStorage;

#[tokio::main]
async fn main() -> ExitCode {
    exit(run_example().await)
}

async fn run_example() -> Outcome {
    let arguments = Arguments::read("ADDRESS... [--wait] [--ignore-docker-version]")?;
    if arguments.words.is_empty() {
        return Err("this example needs hosts with Docker and SSH: give their addresses as arguments".into());
    }
    let name = std::env::var("CLUSTER_NAME").unwrap_or_else(|_| "example".to_owned());
    let rancher = Rancher::connect().await?;
    let clusters = rancher.client.api::<Cluster>();
    // Check the token before the cluster is built.
    clusters.find_by_name(&name).await?;

    let storage = FileStorage::beside(format!("{name}.yml"));
    let outputs = rke_sdk::Cluster::new(build_config(&name, &arguments), storage).on_event(print_event).up().await?;
    println!("Cluster {name} is up at {}", outputs.api_server_url.unwrap_or_default());

    let kubeconfig = outputs.kube_config_yaml.ok_or("the cluster has no control plane")?;
    let desired = Cluster::builder().name(&name).build();
    let registered = clusters.register(&desired, kubeconfig.expose(), minutes(2)).await?;
    println!("Registered with Rancher as {}: {}", registered.id, registered.outcome);

    if arguments.has("--wait") {
        clusters.sync(&registered.id, minutes(30)).await?;
        println!("Cluster {name} is Ready.");
    }
    Ok(())
}

fn build_config(name: &str, arguments: &Arguments) -> ClusterConfig {
    let user = std::env::var("SSH_USER").unwrap_or_else(|_| "root".to_owned());
    let nodes = arguments.words.iter().enumerate().map(|(index, address)| {
        let roles = if index == 0 { vec![Role::Etcd, Role::Controlplane, Role::Worker] } else { vec![Role::Worker] };
        Node::builder().address(address).user(&user).role(roles).build()
    });
    let mut config = ClusterConfig::builder()
        .cluster_name(name)
        .nodes(nodes)
        .ignore_docker_version(arguments.has("--ignore-docker-version"))
        .build();
    config.ssh_key_path = std::env::var("SSH_KEY_PATH").ok();
    config.kubernetes_version = std::env::var("KUBERNETES_VERSION").ok();
    config
}

fn print_event(event: &Event) {
    match event {
        Event::Started(activity) => eprintln!("{activity}"),
        Event::Warning(warning) => eprintln!("warning: {warning}"),
        _ => {}
    }
}
