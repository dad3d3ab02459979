//! Creating and removing a cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::lab::{ALL_ROLES, CommandOutput, KUBECONFIG_FILE, Lab, STATE_FILE, VERSION_1_30, get_address};
use crate::workload::Workload;

#[test]
#[ignore = "needs the lab"]
fn ci_cluster_with_separate_roles_is_created_runs_pod_and_is_removed() {
    let lab = Lab::with_hosts(3);
    lab.write_config(&["etcd", "controlplane", "worker"], &[VERSION_1_30]);
    assert_ne!(lab.get_ssh_user(), "root");
    // With the preloaded images removed, `up` has to pull them.
    lab.run_ssh(1, "docker images -q | xargs docker rmi");
    assert_eq!(lab.run_rke("plan --detailed-exitcode").code, Some(2));
    assert!(
        !lab.get_path(STATE_FILE).exists() && lab.list_all_containers().concat().is_empty(),
        "`plan` created a state file or a container"
    );

    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    lab.assert_converged(3);
    lab.run_kubectl("get -n kube-system daemonset/canal deployment/coredns deployment/metrics-server").expect_success();
    assert!(lab.run_rke("version").expect_success().starts_with("Server Version: v1.30"));
    Workload::deploy(&lab, &[2], 3);
    assert_eq!(lab.run_ssh(1, "stat -c %a /var/lib/etcd"), "700");
    for file in [STATE_FILE, KUBECONFIG_FILE] {
        assert_eq!(fs::metadata(lab.get_path(file)).unwrap().permissions().mode() & 0o777, 0o600);
    }

    let capture_state = || (lab.list_all_containers(), lab.read_file(STATE_FILE), lab.read_file(KUBECONFIG_FILE));
    let before = capture_state();
    assert!(lab.run_rke("up").expect_success().starts_with("No changes."));
    assert!(capture_state() == before, "the second `up` changed a container, the state file or the kubeconfig");

    lab.run_script(&["halt", "3"]).expect_success();
    lab.run_rke("remove --force").expect_failure(&get_address(3));
    assert!(lab.get_path(STATE_FILE).exists(), "the state file was deleted although host 3 was not cleaned");
    lab.run_script(&["boot", "3"]).expect_success();
    lab.run_rke("remove --force").expect_success();
    assert!(!lab.get_path(STATE_FILE).exists() && !lab.get_path(KUBECONFIG_FILE).exists());
    for host in 1..=3 {
        assert_eq!(
            lab.run_ssh(host, "docker ps -aq; find /etc/kubernetes /var/lib/etcd -type f 2>/dev/null; true"),
            ""
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn running_cluster_needs_no_metadata() {
    let lab = Lab::with_hosts(2);
    lab.write_config(&[ALL_ROLES], &[VERSION_1_30]);
    let run_offline = |arguments| {
        CommandOutput::from(lab.create_rke_command(arguments).env_remove("RANCHER_METADATA_URL").output().unwrap())
    };
    run_offline("up").expect_failure("RANCHER_METADATA_URL");
    assert!(lab.list_containers(1).is_empty());
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();

    lab.write_config(&[ALL_ROLES, "worker"], &["services: {scheduler: {extra_args: {v: 3}}}"]);
    run_offline("up").expect_success();
    assert_eq!(run_offline("plan").expect_success(), "No changes.");
    lab.assert_converged(2);
    lab.write_config(&[ALL_ROLES, "worker"], &["dns: {upstreamnameservers: [192.0.2.1]}"]);
    let before = lab.list_all_containers();
    run_offline("up").expect_failure("change a built-in add-on");
    assert_eq!(lab.list_all_containers(), before);
}
