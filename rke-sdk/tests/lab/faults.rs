//! Typos, invalid flags, wrong state files, unreachable hosts, killed runs and concurrent runs.

use std::fs;

use crate::lab::{
    ALL_ROLES, ENCRYPTED, Lab, NO_ADDONS, STATE_FILE, VERSION_1_30, VERSION_1_31, create_cluster, get_address,
    wait_until,
};

const MORE_PODS: &str = "services: {kubelet: {extra_args: {max-pods: 120}}}";

/// Returns `state` with its cluster CA replaced by the request-header CA.
fn replace_ca(state: &str) -> String {
    let mut state: serde_json::Value = serde_json::from_str(state).unwrap();
    for section in ["desiredState", "currentState"] {
        let bundle = &mut state[section]["certificatesBundle"];
        bundle["kube-ca"] = bundle["kube-apiserver-requestheader-ca"].clone();
    }
    state.to_string()
}

#[test]
#[ignore = "needs the lab"]
fn ci_wrong_state_typo_and_concurrent_run_change_nothing() {
    let roles = [ALL_ROLES, "etcd"];
    let lab = create_cluster(&roles, 2, &[VERSION_1_31, NO_ADDONS]);
    let (containers, state) = (lab.list_all_containers(), lab.read_file(STATE_FILE));

    fs::remove_file(lab.get_path(STATE_FILE)).unwrap();
    lab.run_rke("up").expect_failure("rke util get-state-file");
    assert!(!lab.get_path(STATE_FILE).exists());
    fs::write(lab.get_path(STATE_FILE), &state[..state.len() / 2]).unwrap();
    lab.run_rke("up").expect_failure("rke util get-state-file");
    fs::write(lab.get_path(STATE_FILE), replace_ca(&state)).unwrap();
    lab.run_rke("remove --force").expect_failure("another CA");
    fs::write(lab.get_path(STATE_FILE), &state).unwrap();

    lab.write_config(&[ALL_ROLES, "worker"], &[VERSION_1_31, NO_ADDONS]);
    lab.run_rke("up").expect_failure("--allow etcd-quorum");
    lab.write_config(&roles, &[VERSION_1_30, NO_ADDONS]);
    lab.run_rke("up").expect_failure("--allow downgrade");
    lab.write_config(&roles, &[VERSION_1_31, NO_ADDONS, "services: {kube-controller: {cluster_cidr: 10.52.0.0/16}}"]);
    lab.run_rke("up").expect_failure("--allow cidr-change");
    assert!((lab.list_all_containers(), lab.read_file(STATE_FILE)) == (containers, state));

    // The concurrent run has its own files, as it would on another machine.
    lab.write_config(&roles, &[VERSION_1_31, NO_ADDONS, MORE_PODS]);
    let mut first = lab.start_rke_until("up", "restart kubelet");
    fs::copy(lab.get_path("cluster.yml"), lab.get_path("concurrent.yml")).unwrap();
    fs::copy(lab.get_path(STATE_FILE), lab.get_path("concurrent.rkestate")).unwrap();
    lab.run_rke("up --config concurrent.yml").expect_failure("locked by process");
    first.kill().unwrap();
    first.wait().unwrap();
    lab.run_rke("up").expect_success();
    lab.assert_converged(2);
}

#[test]
#[ignore = "needs the lab"]
fn ci_failed_change_is_rolled_back_before_next_host() {
    let roles = [ALL_ROLES, "controlplane"];
    let lab = create_cluster(&roles, 2, &[VERSION_1_30, NO_ADDONS]);
    let list_container_ids = |host| lab.run_ssh(host, "docker ps -aq --no-trunc | sort");
    // While the only etcd member is down, a leader can lose its lease, exit, and be started again by Docker.
    let list_start_times = || {
        let uses_lease =
            |line: &&str| line.starts_with("/kube-controller-manager") || line.starts_with("/kube-scheduler");
        lab.list_containers(2).lines().filter(|line| !uses_lease(line)).collect::<Vec<_>>().join("\n")
    };
    let capture_containers = || (list_container_ids(1), list_container_ids(2), list_start_times());
    let expected = capture_containers();
    let bad_policy = "{audit_log: {enabled: true, configuration: {policy: {apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Loud}]}}}}";
    for (change, expected_error) in [
        ("{kube-api: {extra_args: {no-such-flag: 1}}}", "unknown flag: --no-such-flag"),
        (&format!("{{kube-api: {bad_policy}}}"), "Loud"),
        ("{etcd: {extra_args: {no-such-flag: 1}}}", "rolled back"),
    ] {
        lab.write_config(&roles, &[VERSION_1_30, NO_ADDONS, &format!("services: {change}")]);
        // A `configuration` block that has only a policy drops the audit log's default path.
        lab.run_rke("up --allow dropped-setting").expect_failure(expected_error);
        assert_eq!(capture_containers(), expected);
    }
    lab.write_config(&roles, &[VERSION_1_30, NO_ADDONS]);
    lab.run_rke("up").expect_success();
    assert_eq!(list_container_ids(1), expected.0);
    lab.assert_converged(2);
}

#[test]
#[ignore = "needs the lab"]
fn killed_run_converges_on_next_run() {
    let lab = Lab::with_hosts(3);
    lab.write_config(&[ALL_ROLES, "worker"], &[VERSION_1_30, NO_ADDONS, ENCRYPTED]);
    for (log_text, delay) in
        [("acquire the lock", 150), ("write certificates", 100), ("create etcd", 300), ("create kube-apiserver", 200)]
    {
        lab.kill_rke("up", log_text, delay);
    }
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();

    lab.write_config(&[ALL_ROLES, "etcd,worker", "etcd"], &[VERSION_1_30, NO_ADDONS, ENCRYPTED]);
    for (log_text, delay) in [("join etcd", 900), ("join etcd: done", 0), ("restart etcd", 400)] {
        lab.kill_rke("up", log_text, delay);
    }
    lab.run_rke("up").expect_success();
    assert_eq!(lab.list_etcd_members(1), "etcd-host1 etcd-host2 etcd-host3");

    lab.write_config(&[ALL_ROLES, "etcd,worker", "etcd"], &[VERSION_1_31, NO_ADDONS, ENCRYPTED]);
    for (log_text, delay) in [
        ("restart etcd", 150),
        ("restart kube-apiserver", 1000),
        ("restart kubelet", 100),
        ("12] restart kubelet", 3000),
    ] {
        lab.kill_rke("up", log_text, delay);
    }
    lab.run_rke("up").expect_success();

    lab.kill_rke("encrypt rotate-key", "restart kube-apiserver", 500);
    lab.kill_rke("encrypt rotate-key", "rewrite all secrets", 0);
    lab.run_rke("encrypt rotate-key").expect_success();
    lab.assert_converged(3);
    assert!(
        !lab.list_all_containers().concat().contains("/old-") && !lab.list_all_containers().concat().contains("/rke-")
    );
}

#[test]
#[ignore = "needs the lab"]
fn run_converges_after_dropped_connection() {
    let roles = [ALL_ROLES, "worker"];
    let lab = create_cluster(&roles, 2, &[VERSION_1_30, NO_ADDONS]);
    lab.write_config(&roles, &[VERSION_1_30, NO_ADDONS, MORE_PODS]);
    let mut run = lab.start_rke_until("up", "12] restart kubelet");
    lab.run_script(&["halt", "2"]).expect_success();
    lab.run_script(&["boot", "2"]).expect_success();
    run.wait().unwrap();
    lab.run_rke("up").expect_success();
    lab.assert_converged(2);
}

#[test]
#[ignore = "needs the lab"]
fn unreachable_worker_blocks_only_dependent_steps() {
    let lab = create_cluster(&["etcd,controlplane", "worker", "worker"], 4, &[VERSION_1_30, NO_ADDONS]);
    lab.run_script(&["halt", "2"]).expect_success();
    let list_other_containers = || (lab.list_containers(1), lab.list_containers(3));
    let before = list_other_containers();
    let roles = ["etcd,controlplane", "worker", "worker", "worker"];
    let addon = "addons: '{apiVersion: v1, kind: ConfigMap, metadata: {name: added, namespace: default}}'";
    lab.write_config(&roles, &[VERSION_1_30, NO_ADDONS, addon]);
    lab.edit_config("host3,", "host3, labels: {tier: gold},");
    lab.run_rke("up").expect_failure(&get_address(2));
    assert_eq!(list_other_containers(), before);
    lab.run_kubectl("get configmap/added node/host4").expect_success();
    assert_eq!(lab.run_kubectl("get nodes -l tier=gold -o name").expect_success(), "node/host3");

    lab.write_config(&roles, &[VERSION_1_30, NO_ADDONS, addon, "services: {kubeproxy: {extra_args: {v: 3}}}"]);
    lab.run_rke("up").expect_failure(&format!("deferred: {}: restart kube-proxy", get_address(3)));
    assert_eq!(lab.list_containers(3), before.1);
    lab.run_script(&["boot", "2"]).expect_success();
    wait_until("`up` succeeds", || lab.run_rke("up").code == Some(0));
    assert_eq!(lab.run_kubectl("get nodes -l tier=gold -o name").expect_success(), "");
    lab.assert_converged(4);
}
