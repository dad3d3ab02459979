//! etcd's repairs, host maintenance and logs.

use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use rke_sdk::config::Host;
use rke_sdk::plan::RiskKind;
use rke_sdk::render::Component;
use rke_sdk::{CleanOptions, Error, ErrorKind, EvictionOptions, HostSelection, LogOptions, MaintainOptions};

use crate::drain::create_pod;
use crate::hosts::etcd::EtcdEvent::{Compact, Defragment, ForceNewCluster, TransferLeadership};
use crate::{assert_converges, open_cluster, start_cluster};

const SERVER: &str = "etcd, controlplane";
const ROLES: [&str; 4] = [SERVER, SERVER, SERVER, "worker"];

#[tokio::test]
async fn defragmentation_handles_leader_last_after_transfer() {
    let simulation = start_cluster(&ROLES).await;
    simulation.lock_etcd().take_events();
    open_cluster(&simulation, &ROLES, "").prepare_defragment_etcd().await.unwrap().apply().await.unwrap();
    let [first, second, third] = ["10.0.0.1", "10.0.0.2", "10.0.0.3"].map(String::from);
    let transfer = TransferLeadership { from: first.clone() };
    let expected = [Compact, Defragment(second), Defragment(third), transfer, Defragment(first)];
    assert_eq!(simulation.lock_etcd().take_events(), expected);
}

#[tokio::test]
async fn recovery_replaces_failed_hosts_and_applies_no_other_edit() {
    let simulation = start_cluster(&ROLES).await;
    let error = open_cluster(&simulation, &ROLES, "").prepare_recover_etcd("host3").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
    simulation.fail_host("10.0.0.1");
    simulation.fail_host("10.0.0.2");
    let roles = ["", "", SERVER, "worker", SERVER, SERVER];

    let edited = open_cluster(&simulation, &roles, "services: {kubelet: {extra_args: {max-pods: 120}}}");
    edited.prepare_recover_etcd("host3").await.unwrap().apply().await.unwrap();
    assert!(simulation.lock_etcd().take_events().contains(&ForceNewCluster("10.0.0.3".into())));
    assert_eq!(simulation.lock_etcd().list_voter_addresses(), ["10.0.0.3"]);
    assert_eq!(simulation.inspect_daemon("10.0.0.4", |daemon| daemon.get_flag("kubelet", "max-pods")), None);

    let cluster = open_cluster(&simulation, &roles, "");
    cluster.prepare_recover_etcd("host3").await.unwrap().apply().await.unwrap();
    assert_eq!(simulation.lock_etcd().list_voter_addresses(), ["10.0.0.3", "10.0.0.5", "10.0.0.6"]);
    assert!(cluster.plan().await.unwrap().is_empty());
}

#[tokio::test]
async fn drained_node_stays_cordoned_through_up_and_restart() {
    let simulation = start_cluster(&ROLES).await;
    simulation.lock_api_server().pods.push(create_pod("bare", "host4", None));
    let (cluster, worker) = (open_cluster(&simulation, &ROLES, ""), || HostSelection::named(["host4"]));
    let drain = async |options| cluster.prepare_drain_nodes(worker(), options).await?.apply().await;
    assert!(drain(EvictionOptions::default()).await.unwrap_err().to_string().contains("has no controller"));
    drain(EvictionOptions::default().with_force(true)).await.unwrap();
    assert!(simulation.lock_api_server().pods.is_empty());

    assert_converges(&simulation, &ROLES, "").await;
    cluster.prepare_restart_nodes(worker(), &[Component::KubeProxy]).await.unwrap().apply().await.unwrap();
    assert!(simulation.lock_api_server().is_cordoned("host4"));
    cluster.prepare_uncordon_nodes(worker()).await.unwrap().apply().await.unwrap();
    assert!(!simulation.lock_api_server().is_cordoned("host4"));
}

#[tokio::test]
async fn failed_task_returns_host_to_service_and_stops_rollout() {
    let simulation = start_cluster(&ROLES).await;
    let cluster = open_cluster(&simulation, &ROLES, "");
    let visited_names = Arc::new(Mutex::new(vec![]));
    let (names, hosts) = (visited_names.clone(), simulation.clone());
    let task = move |host: Host| {
        assert!(hosts.lock_api_server().is_cordoned(&host.name));
        assert!(hosts.inspect_daemon(&host.address, |daemon| daemon.find_etcd_container().is_none()));
        names.lock().unwrap().push(host.name.clone());
        async move { if host.name == "host3" { Err(Error::new(ErrorKind::Task, "failed")) } else { Ok(()) } }
    };
    let operation = cluster.prepare_maintain_nodes(HostSelection::All, MaintainOptions::default(), task).await;
    let error = operation.unwrap().apply().await.unwrap_err();
    assert_eq!((error.kind(), error.host()), (ErrorKind::Task, Some("10.0.0.3")));
    assert_eq!(*visited_names.lock().unwrap(), ["host2", "host3"]);
    assert!(cluster.plan().await.unwrap().is_empty());
}

#[tokio::test]
async fn restart_without_redundancy_needs_approval() {
    let roles = [SERVER, "worker"];
    let simulation = start_cluster(&roles).await;
    let cluster = open_cluster(&simulation, &roles, "");
    let prepare = async || cluster.prepare_restart_nodes(HostSelection::All, &[Component::Etcd]).await.unwrap();
    assert_eq!(prepare().await.apply().await.unwrap_err().unapproved_losses()[0].kind, RiskKind::Downtime);
    prepare().await.allow(RiskKind::Downtime).apply().await.unwrap();
}

#[tokio::test]
async fn cleanup_accepts_only_host_that_has_left() {
    let roles = [SERVER, "worker", "worker"];
    let simulation = start_cluster(&roles).await;
    let cluster = open_cluster(&simulation, &roles[..2], "");
    let prepare = async |address| cluster.prepare_clean_node(address, CleanOptions::default()).await;
    for address in ["10.0.0.2", "host2", "10.0.0.3"] {
        assert_eq!(prepare(address).await.unwrap_err().kind(), ErrorKind::Refused, "{address}");
    }
    simulation.fail_host("10.0.0.3");
    cluster.up().await.unwrap();
    simulation.restore_host("10.0.0.3");
    assert!(simulation.inspect_daemon("10.0.0.3", |daemon| daemon.is_running("kubelet")));
    prepare("10.0.0.3").await.unwrap().apply().await.unwrap();
    assert!(simulation.inspect_daemon("10.0.0.3", |daemon| daemon.list_container_ids().is_empty()));
}

#[tokio::test]
async fn logs_are_merged_by_time_and_report_failed_host() {
    let simulation = start_cluster(&ROLES).await;
    simulation.fail_host("10.0.0.3");
    let cluster = open_cluster(&simulation, &ROLES, "");
    let mut lines = cluster.stream_logs(Component::Etcd, LogOptions::default().with_tail(2)).await.unwrap();
    for expected in ["line 0", "line 0", "line 1", "line 1"] {
        assert_eq!(lines.try_next().await.unwrap().unwrap().text, expected);
    }
    assert_eq!(lines.try_next().await.unwrap_err().host(), Some("10.0.0.3"));
    assert!(lines.try_next().await.unwrap().is_none());
}
