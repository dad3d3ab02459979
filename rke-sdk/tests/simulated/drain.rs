//! Pod eviction before a kubelet restart and before a host's removal.

use rke_sdk::ErrorKind;
use serde_json::{Value, json};

use crate::hosts::Simulation;
use crate::hosts::kubernetes::Eviction;
use crate::{assert_converges, open_cluster, start_cluster};

const ROLES: [&str; 3] = ["etcd, controlplane", "worker", "worker"];
const ROLES_WITHOUT_HOST3: [&str; 2] = ["etcd, controlplane", "worker"];
const KUBELET_FLAG: &str = "services: {kubelet: {extra_args: {max-pods: 120}}}";
const SHORT_DRAIN: &str = "upgrade_strategy: {drain: true, node_drain_input: {timeout: 1}}";

pub fn create_pod(name: &str, node_name: &str, controller_kind: Option<&str>) -> Value {
    let owners = Vec::from_iter(controller_kind.map(|kind| json!({"kind": kind, "controller": true})));
    json!({
        "metadata": {"name": name, "namespace": "shop", "uid": name, "ownerReferences": owners},
        "spec": {"nodeName": node_name},
        "status": {"phase": "Running"},
    })
}

/// Puts a pod on `host3`, under a disruption budget that allows no eviction.
fn add_protected_pod(simulation: &Simulation) {
    let mut api_server = simulation.lock_api_server();
    api_server.pods.push(create_pod("web", "host3", Some("ReplicaSet")));
    let budget = json!({"metadata": {"name": "web-budget", "namespace": "shop"}, "status": {"disruptionsAllowed": 0}});
    api_server.disruption_budgets.push(budget);
}

fn assert_evicted_after_cordon(simulation: &Simulation, pod_names: &[&str]) {
    let mut api_server = simulation.lock_api_server();
    api_server.evictions.sort_by(|left, right| left.pod_name.cmp(&right.pod_name));
    let expected = pod_names.iter().map(|&name| Eviction { pod_name: name.into(), was_node_cordoned: true });
    assert_eq!(api_server.evictions, Vec::from_iter(expected));
}

fn get_max_pods(simulation: &Simulation, address: &str) -> Option<String> {
    simulation.inspect_daemon(address, |daemon| daemon.get_flag("kubelet", "max-pods"))
}

#[tokio::test]
async fn restart_drain_evicts_pods_except_daemon_set_and_mirror_pods() {
    let simulation = start_cluster(&ROLES).await;
    let mut mirror_pod = create_pod("static", "host2", None);
    mirror_pod["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    simulation.lock_api_server().pods = vec![
        create_pod("database", "host3", Some("StatefulSet")),
        create_pod("log-agent", "host2", Some("DaemonSet")),
        create_pod("web", "host2", Some("ReplicaSet")),
        mirror_pod,
    ];
    assert_converges(&simulation, &ROLES, &format!("{KUBELET_FLAG}\nupgrade_strategy: {{drain: true}}")).await;
    assert_evicted_after_cordon(&simulation, &["database", "web"]);
    assert!(["host1", "host2", "host3"].iter().all(|name| !simulation.lock_api_server().is_cordoned(name)));
}

#[tokio::test]
async fn restart_drain_rejects_pod_without_controller() {
    let simulation = start_cluster(&ROLES).await;
    simulation.lock_api_server().pods =
        vec![create_pod("web", "host3", Some("ReplicaSet")), create_pod("debug", "host3", None)];
    let error = open_cluster(&simulation, &ROLES, &format!("{KUBELET_FLAG}\n{SHORT_DRAIN}")).up().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error:#}");
    assert!(format!("{error:#}").contains("shop/debug"), "{error:#}");
    assert_evicted_after_cordon(&simulation, &[]);
}

#[tokio::test]
async fn disruption_budget_blocks_kubelet_restart_and_node_is_uncordoned() {
    let simulation = start_cluster(&ROLES).await;
    add_protected_pod(&simulation);
    let error = open_cluster(&simulation, &ROLES, &format!("{KUBELET_FLAG}\n{SHORT_DRAIN}")).up().await.unwrap_err();
    assert_eq!((error.kind(), error.host()), (ErrorKind::Timeout, Some("10.0.0.3")), "{error:#}");
    assert!(format!("{error:#}").contains("shop/web-budget"), "{error:#}");
    assert_eq!(get_max_pods(&simulation, "10.0.0.2").as_deref(), Some("120"));
    assert_eq!(get_max_pods(&simulation, "10.0.0.3"), None);
    assert!(!simulation.lock_api_server().is_cordoned("host3"));
}

#[tokio::test]
async fn disruption_budget_blocks_host_removal_until_it_allows_eviction() {
    let simulation = start_cluster(&ROLES).await;
    add_protected_pod(&simulation);
    let error = open_cluster(&simulation, &ROLES_WITHOUT_HOST3, SHORT_DRAIN).up().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout, "{error:#}");
    assert!(simulation.lock_api_server().is_cordoned("host3"));
    assert!(simulation.inspect_daemon("10.0.0.3", |daemon| daemon.is_running("kubelet")));

    simulation.lock_api_server().disruption_budgets[0]["status"]["disruptionsAllowed"] = 1.into();
    simulation.lock_api_server().pods.extend([create_pod("debug", "host3", None), create_pod("other", "host2", None)]);
    assert_converges(&simulation, &ROLES_WITHOUT_HOST3, "").await;
    assert_evicted_after_cordon(&simulation, &["debug", "web"]);
    assert_eq!(simulation.lock_api_server().get_node("host3"), None);
    assert_eq!(simulation.inspect_daemon("10.0.0.3", |daemon| daemon.list_container_ids()), [].into());
}
