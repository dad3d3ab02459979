//! `doctor` on simulated hosts, including the faults that a lab host cannot have because it shares the machine's kernel.

use jiff::SignedDuration;
use rke_sdk::checks::{Check, Severity};
use rke_sdk::storage::Item;

use crate::hosts::Simulation;
use crate::{open_cluster, start_cluster};

const ROLES: [&str; 3] = ["etcd, controlplane", "etcd, worker", "worker"];
const ADDRESSES: [&str; 3] = ["10.0.0.1", "10.0.0.2", "10.0.0.3"];

async fn list_findings(simulation: &Simulation, settings: &str) -> Vec<(Severity, Check, String)> {
    let report = open_cluster(simulation, &ROLES, settings).doctor().await.unwrap();
    report
        .findings
        .into_iter()
        .map(|finding| (finding.severity, finding.check, finding.host.unwrap_or_default()))
        .collect()
}

fn list_docker_objects(simulation: &Simulation) -> [impl PartialEq + std::fmt::Debug + use<>; 3] {
    ADDRESSES
        .map(|address| simulation.inspect_daemon(address, |daemon| (daemon.list_container_ids(), daemon.list_images())))
}

#[tokio::test]
async fn doctor_finds_host_faults_before_first_up_and_leaves_nothing() {
    let simulation = Simulation::default();
    ADDRESSES.into_iter().for_each(|address| simulation.edit_daemon(address, |_| {}));
    let empty_hosts = list_docker_objects(&simulation);
    assert_eq!(list_findings(&simulation, "").await, []);

    simulation.edit_daemon(ADDRESSES[0], |daemon| daemon.clock_offset = SignedDuration::from_mins(-10));
    simulation.edit_daemon(ADDRESSES[1], |daemon| daemon.extra_probe_output = "swap /swapfile\nlisten 094B".into());
    simulation.edit_daemon(ADDRESSES[2], |daemon| daemon.clock_offset = SignedDuration::from_mins(2));
    let expected = [
        (Severity::Error, Check::Ports, ADDRESSES[1].to_owned()),
        (Severity::Error, Check::Clock, ADDRESSES[0].to_owned()),
        (Severity::Warning, Check::Clock, ADDRESSES[2].to_owned()),
        (Severity::Warning, Check::Swap, ADDRESSES[1].to_owned()),
    ];
    assert_eq!(list_findings(&simulation, "").await, expected);
    assert_eq!(list_docker_objects(&simulation), empty_hosts);
    assert_eq!(open_cluster(&simulation, &ROLES, "").storage().load(Item::State).await.unwrap(), None);
}

#[tokio::test]
async fn doctor_reports_invalid_config_and_lost_state_as_findings() {
    let simulation = start_cluster(&ROLES).await;
    let docker_objects = list_docker_objects(&simulation);
    assert!(list_findings(&simulation, "").await.iter().all(|(_, check, _)| *check == Check::Snapshot));
    let invalid = list_findings(&simulation, "authentication: {strategy: webhook}").await;
    assert_eq!(invalid, [(Severity::Error, Check::Config, String::new())]);

    let cluster = open_cluster(&simulation, &ROLES, "");
    cluster.storage().save(Item::State, b"{").await.unwrap();
    assert_eq!(list_findings(&simulation, "").await, [(Severity::Error, Check::State, String::new())]);
    cluster.storage().delete(Item::State).await.unwrap();
    assert_eq!(list_findings(&simulation, "").await, [(Severity::Error, Check::State, ADDRESSES[0].to_owned())]);
    assert_eq!(list_docker_objects(&simulation), docker_objects);
}
