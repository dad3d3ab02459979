//! Runs operations through the public API on simulated hosts. These tests need no root, no network and no lab.

mod doctor;
mod drain;
mod etcd_membership;
mod hosts;
mod maintenance;
mod readme;
mod rollback;
mod snapshots;
mod spans;
mod upgrade;

use rke_sdk::Cluster;
use rke_sdk::metadata::{Metadata, MetadataSource};
use rke_sdk::models::ClusterConfig;
use serde_json::json;

use self::hosts::Simulation;

const VERSION: &str = "v1.30.5-rancher1-1";
const NO_ADDONS: &str = "network: {plugin: none}
dns: {provider: none}
ingress: {provider: none}
monitoring: {provider: none}";

/// A new cluster needs a `data.json`. This one has the built-in images of [`VERSION`], and no add-on template.
fn create_metadata() -> MetadataSource {
    let data = json!({
        "RKEDefaultK8sVersions": {"default": VERSION},
        "K8sVersionRKESystemImages": {VERSION: Metadata::built_in().images(VERSION).unwrap()},
        "K8sVersionServiceOptions": {VERSION: {"kubelet": {"v": "2"}}},
        "K8sVersionedTemplates": {"templateKeys": {}},
    });
    Metadata::from_json(data.to_string().as_bytes()).unwrap().into()
}

/// Entry `N` of `roles`, counted from 1, is `hostN` at `10.0.0.N`. An empty entry is omitted from the config.
fn open_cluster(simulation: &Simulation, roles: &[&str], settings: &str) -> Cluster {
    let hosts = roles.iter().zip(1..).filter(|(roles, _)| !roles.is_empty());
    let nodes: String = hosts
        .map(|(roles, number)| {
            format!("- {{address: 10.0.0.{number}, hostname_override: host{number}, user: root, role: [{roles}]}}\n")
        })
        .collect();
    let config = ClusterConfig::from_yaml(&format!("nodes:\n{nodes}{NO_ADDONS}\n{settings}")).unwrap();
    simulation.open_cluster(config, &create_metadata())
}

/// Runs `up`, and asserts that it succeeds and that the next plan is empty.
async fn assert_converges(simulation: &Simulation, roles: &[&str], settings: &str) {
    let cluster = open_cluster(simulation, roles, settings);
    cluster.up().await.unwrap_or_else(|error| panic!("{error:#}"));
    let plan = cluster.plan().await.unwrap();
    assert!(plan.is_empty(), "{plan}");
}

async fn start_cluster(roles: &[&str]) -> Simulation {
    let simulation = Simulation::default();
    assert_converges(&simulation, roles, "").await;
    simulation
}
