//! Rollback of a container whose replacement never becomes healthy.

use std::collections::BTreeMap;

use rke_sdk::ErrorKind;

use crate::hosts::Simulation;
use crate::hosts::docker::UNKNOWN_FLAG;
use crate::{assert_converges, open_cluster, start_cluster};

const ROLES: [&str; 3] = ["etcd, controlplane, worker"; 3];
const ADDRESSES: [&str; 3] = ["10.0.0.1", "10.0.0.2", "10.0.0.3"];

fn list_container_ids(simulation: &Simulation) -> [BTreeMap<String, String>; 3] {
    ADDRESSES.map(|address| simulation.inspect_daemon(address, |daemon| daemon.list_container_ids()))
}

/// Runs `up` with `settings`, which make `container` crash, and asserts that every host has its previous containers.
async fn assert_rolls_back(simulation: &Simulation, container: &str, settings: &str) {
    let previous_ids = list_container_ids(simulation);
    let error = open_cluster(simulation, &ROLES, settings).up().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unhealthy, "{error:#}");
    // The error has the container's log once, because the rollout stops at the first host.
    assert_eq!(format!("{error:#}").matches(&format!("unknown flag: --{UNKNOWN_FLAG}")).count(), 1, "{error:#}");
    assert_eq!(list_container_ids(simulation), previous_ids);
    for (address, node_name) in ADDRESSES.into_iter().zip(["host1", "host2", "host3"]) {
        assert!(simulation.inspect_daemon(address, |daemon| daemon.is_running(container)), "{address}");
        assert!(!simulation.lock_api_server().is_cordoned(node_name), "{node_name}");
    }
}

#[tokio::test]
async fn crashing_replacement_is_rolled_back_and_stops_rollout() {
    let simulation = start_cluster(&ROLES).await;
    for (service, container) in [("etcd", "etcd"), ("kube-api", "kube-apiserver"), ("kubelet", "kubelet")] {
        let settings = format!("services: {{{service}: {{extra_args: {{{UNKNOWN_FLAG}: 1}}}}}}");
        assert_rolls_back(&simulation, container, &settings).await;
    }
    let previous_ids = list_container_ids(&simulation);
    assert_converges(&simulation, &ROLES, "").await;
    assert_eq!(list_container_ids(&simulation), previous_ids);
}

#[tokio::test]
async fn rollback_restores_files_of_replaced_container() {
    let simulation = start_cluster(&ROLES).await;
    let read_admission_files = || {
        ADDRESSES.map(|address| {
            simulation.inspect_daemon(address, |daemon| {
                String::from_utf8(daemon.read_file("/etc/kubernetes/admission.yaml").unwrap().into()).unwrap()
            })
        })
    };
    let previous_files = read_admission_files();
    let format_settings = |flags: &str| {
        format!("services: {{kube-api: {{pod_security_configuration: restricted, extra_args: {{{flags}}}}}}}")
    };
    assert_rolls_back(&simulation, "kube-apiserver", &format_settings(&format!("{UNKNOWN_FLAG}: 1"))).await;
    assert_eq!(read_admission_files(), previous_files);

    assert_converges(&simulation, &ROLES, &format_settings("")).await;
    assert_ne!(read_admission_files(), previous_files);
}
