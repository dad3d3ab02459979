//! Guarantees 2, 4 and 7 on one cluster, for CI. `faults` and `changes` test each in more depth.

use crate::api_monitor::assert_api_stays_up;
use crate::lab::{Lab, NO_ADDONS, VERSION_1_31, get_address, wait_until};

const CONTROL_PLANE: &str = "etcd,controlplane";
const ROLES: [&str; 4] = [CONTROL_PLANE, CONTROL_PLANE, CONTROL_PLANE, "worker"];

/// Writes a config in which `revision` changes the flags of etcd and the API server.
fn configure_revision(lab: &Lab, revision: u32, extra: &str) {
    let etcd = format!("{{extra_args: {{snapshot-count: 1000{revision}}}}}");
    let api = format!("{{extra_args: {{event-ttl: {revision}h}}, secrets_encryption_config: {{enabled: true}}}}");
    lab.write_config(
        &ROLES,
        &[VERSION_1_31, NO_ADDONS, &format!("services: {{etcd: {etcd}, kube-api: {api}}}"), extra],
    );
}

/// A killed run is completed by the next run (guarantee 2).
fn check_killed_creation_converges(lab: &Lab) {
    configure_revision(lab, 1, "");
    lab.kill_rke("up", "create etcd", 300);
    lab.kill_rke("up", "create kube-apiserver", 200);
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
}

/// The API stays available through a rolling restart (guarantee 4), also if the run is killed (guarantee 2).
fn check_api_stays_up(lab: &Lab) {
    configure_revision(lab, 2, "");
    assert_api_stays_up(lab, &[1, 2, 3], || {
        lab.kill_rke("up", "restart etcd", 150);
        lab.run_rke("up").expect_success();
        lab.run_rke("encrypt rotate-key").expect_success();
    });
    assert_eq!(lab.list_etcd_members(1), "etcd-host1 etcd-host2 etcd-host3");
    assert!(!lab.list_all_containers().concat().contains("/old-"));
}

/// An unreachable worker does not block unrelated steps (guarantee 7).
fn check_unreachable_worker_blocks_no_other_step(lab: &Lab) {
    lab.run_script(&["halt", "4"]).expect_success();
    let list_containers = || [1, 2, 3].map(|host| lab.list_containers(host));
    let containers = list_containers();
    configure_revision(
        lab,
        2,
        "addons: '{apiVersion: v1, kind: ConfigMap, metadata: {name: added, namespace: default}}'",
    );
    lab.run_rke("up").expect_failure(&get_address(4));
    lab.run_kubectl("get configmap added").expect_success();
    lab.run_script(&["boot", "4"]).expect_success();
    wait_until("`up` succeeds", || lab.run_rke("up").code == Some(0));
    assert_eq!(list_containers(), containers);
}

#[test]
#[ignore = "needs the lab"]
fn ci_api_stays_available_through_kills_restarts_key_rotation_and_host_failure() {
    let lab = Lab::with_hosts(4);
    check_killed_creation_converges(&lab);
    check_api_stays_up(&lab);
    check_unreachable_worker_blocks_no_other_step(&lab);
    lab.assert_converged(4);
}
