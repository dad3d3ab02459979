//! Upgrades, role changes, encryption changes and add-on changes on a running cluster.

use std::fs;

use crate::api_monitor::assert_api_stays_up;
use crate::lab::{
    ALL_ROLES, ENCRYPTED, Lab, NO_ADDONS, STATE_FILE, VERSION_1_30, VERSION_1_31, create_cluster, wait_until,
};

/// Returns the first bytes of the marker Secret's value in etcd.
fn read_stored_prefix(lab: &Lab) -> String {
    lab.run_ssh(1, "docker exec etcd etcdctl get --print-value-only /registry/secrets/default/marker | head -c 25 | tr -cd '[:print:]'")
}

#[test]
#[ignore = "needs the lab"]
fn api_stays_up_through_upgrade_and_member_change() {
    let lab = create_cluster(&[ALL_ROLES; 3], 4, &[VERSION_1_30, NO_ADDONS]);
    lab.write_config(&[ALL_ROLES; 3], &[VERSION_1_31, NO_ADDONS]);
    assert_api_stays_up(&lab, &[1, 2, 3], || _ = lab.run_rke("up").expect_success());
    lab.write_config(&["controlplane,worker", ALL_ROLES, ALL_ROLES, "etcd"], &[VERSION_1_31, NO_ADDONS]);
    assert_api_stays_up(&lab, &[1, 2, 3], || _ = lab.run_rke("up").expect_success());

    assert_eq!(lab.list_etcd_members(2), "etcd-host2 etcd-host3 etcd-host4");
    assert_eq!(lab.run_ssh(1, "ls -A /var/lib/etcd"), "");
    let snapshots = lab.run_ssh(2, "ls /opt/rke/etcd-snapshots");
    assert!(snapshots.contains("upgrade") && snapshots.contains("member"), "{snapshots}");
    lab.assert_converged(4);
}

#[test]
#[ignore = "needs the lab"]
fn secrets_stay_readable_while_encryption_changes() {
    let roles = [ALL_ROLES, "controlplane"];
    let lab = create_cluster(&roles, 2, &[VERSION_1_30, NO_ADDONS]);
    let run_monitored = |arguments| assert_api_stays_up(&lab, &[1, 2], || _ = lab.run_rke(arguments).expect_success());

    lab.write_config(&roles, &[VERSION_1_30, NO_ADDONS, ENCRYPTED]);
    run_monitored("up");
    let (first, stale_state) = (read_stored_prefix(&lab), lab.read_file(STATE_FILE));
    assert!(first.starts_with("k8s:enc:aescbc:v1:k-"), "{first}");
    run_monitored("encrypt rotate-key");
    assert!(read_stored_prefix(&lab).starts_with("k8s:enc:aescbc:v1:k-") && read_stored_prefix(&lab) != first);

    let state = lab.read_file(STATE_FILE);
    fs::write(lab.get_path(STATE_FILE), stale_state).unwrap();
    lab.run_rke("up").expect_failure("a key that is not in the state");
    fs::write(lab.get_path(STATE_FILE), state).unwrap();

    let secretbox = "{secretbox: {keys: [{name: own, secret: YWJjZGVmZ2hpamtsbW5vcHFyc3R1dnd4eXoxMjM0NTY=}]}}";
    let custom = format!(
        "apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: [{{resources: [secrets], providers: [{secretbox}]}}]"
    );
    lab.write_config(
        &roles,
        &[VERSION_1_30, NO_ADDONS, &ENCRYPTED.replace("true", &format!("true, custom_config: {{{custom}}}"))],
    );
    run_monitored("up");
    assert!(read_stored_prefix(&lab).starts_with("k8s:enc:secretbox:v1:own"));
    lab.write_config(&roles, &[VERSION_1_30, NO_ADDONS, &ENCRYPTED.replace("true", "false")]);
    run_monitored("up");
    assert!(!read_stored_prefix(&lab).starts_with("k8s:enc"));
    assert!(!lab.run_ssh(2, "ls /etc/kubernetes/ssl").contains("encryption"));
    lab.assert_converged(2);
}

#[test]
#[ignore = "needs the lab"]
fn hosts_change_roles_and_are_replaced() {
    let lab = create_cluster(&["etcd,controlplane", "worker"], 3, &[VERSION_1_30, NO_ADDONS]);
    let inspect_etcd = || lab.run_ssh(1, "docker inspect -f '{{.Id}} {{.State.StartedAt}}' etcd");
    let before = inspect_etcd();
    lab.write_config(&["etcd", "controlplane,worker"], &[VERSION_1_30, NO_ADDONS]);
    lab.run_rke("up").expect_success();
    assert_eq!(inspect_etcd(), before);
    // Kubernetes' own taint for a new node stays until the new controller manager has the lease.
    wait_until("only the role's taint is left", || {
        lab.run_kubectl("get node host1 -o jsonpath={.spec.taints[*].key}").expect_success()
            == "node-role.kubernetes.io/etcd"
    });

    lab.run_kubectl("create deployment moving --image=rancher/mirrored-pause:3.7").expect_success();
    wait_until("the pod runs", || lab.run_kubectl("get pods -o jsonpath={..phase}").expect_success() == "Running");
    lab.run_kubectl(
        "patch deployment moving -p {\"spec\":{\"template\":{\"spec\":{\"terminationGracePeriodSeconds\":1}}}}",
    )
    .expect_success();
    lab.write_config(&["", "", ALL_ROLES], &[VERSION_1_30, NO_ADDONS]);
    lab.run_rke("up").expect_failure("--allow many-nodes");
    lab.run_rke("up --allow many-nodes,etcd-quorum").expect_success();
    assert_eq!(
        (lab.list_etcd_members(3), lab.list_containers(1), lab.list_containers(2)),
        ("etcd-host3".into(), String::new(), String::new())
    );
    wait_until("the pod has moved", || {
        lab.run_kubectl("get pods -o jsonpath={..phase},{..nodeName}").expect_success() == "Running,host3"
    });
    lab.assert_converged(1);
}

#[test]
#[ignore = "needs the lab"]
fn addons_taints_and_cordons_match_config() {
    let lab = Lab::with_hosts(1);
    let addon = |value: &str| {
        format!("addons: '{{apiVersion: v1, kind: ConfigMap, metadata: {{name: mine}}, data: {{key: {value}}}}}'")
    };
    lab.write_config(&[ALL_ROLES], &[VERSION_1_30, &addon("one")]);
    lab.edit_config("host1,", "host1, taints: [{key: a, value: b, effect: PreferNoSchedule}],");
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    let get_taint =
        || lab.run_kubectl("get node host1 -o jsonpath={.spec.taints[?(@.key==\"a\")].value}").expect_success();
    assert_eq!(get_taint(), "b");

    lab.write_config(&[ALL_ROLES], &[VERSION_1_30, &addon("[]")]);
    lab.run_rke("up").expect_failure("ConfigMap");
    lab.run_kubectl("cordon host1").expect_success();
    let restart = "services: {kubeproxy: {extra_args: {v: 3}}}\nupgrade_strategy: {drain: true, node_drain_input: {delete_local_data: true}}";
    lab.write_config(
        &[ALL_ROLES],
        &[VERSION_1_30, &addon("two"), "ingress: {provider: none}\nmonitoring: {provider: none}", restart],
    );
    lab.run_rke("up").expect_success();
    assert_eq!(lab.run_kubectl("get -n kube-system configmap mine -o jsonpath={.data.key}").expect_success(), "two");
    lab.run_kubectl("get -n kube-system deployment metrics-server").expect_failure("not found");
    assert_eq!(
        (get_taint(), lab.run_kubectl("get node host1 -o jsonpath={.spec.unschedulable}").expect_success()),
        (String::new(), "true".into())
    );

    lab.run_kubectl("uncordon host1").expect_success();
    // Ingress is enabled while its namespace is terminating. A metrics API without a pod would block that deletion.
    lab.write_config(&[ALL_ROLES], &[VERSION_1_30, "monitoring: {provider: none}", restart]);
    lab.run_rke("up --allow addon").expect_success();
    lab.run_kubectl("get -n kube-system configmap mine").expect_failure("not found");
    lab.run_kubectl("get -n ingress-nginx daemonset nginx-ingress-controller").expect_success();
    lab.assert_converged(1);
}
