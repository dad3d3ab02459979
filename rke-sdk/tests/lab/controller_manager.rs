//! A controller manager is healthy only after it has been the leader.

use crate::lab::{ALL_ROLES, Lab, NO_ADDONS, Profile, VERSION_1_31, create_cluster, wait_until};

const SIGNING_FLAGS: &str = "cluster-signing-cert-file: /etc/kubernetes/ssl/kube-ca.pem, \
                             cluster-signing-key-file: /etc/kubernetes/ssl/kube-ca-key.pem";

fn format_flags(flags: &str) -> String {
    format!("services: {{kube-controller: {{extra_args: {{{flags}}}}}}}")
}

fn assert_leader_only_failure_is_rolled_back(profile: Profile, version: &str) {
    let (lab, roles) = (Lab::with_profile(profile, 2), [ALL_ROLES, "controlplane"]);
    lab.write_config(&roles, &[version, NO_ADDONS]);
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    let inspect = |host| lab.run_ssh(host, "docker inspect -f '{{.Id}} {{.State.Running}}' kube-controller-manager");
    let expected = [inspect(1), inspect(2)];
    lab.write_config(
        &roles,
        &[version, NO_ADDONS, &format_flags(&SIGNING_FLAGS.replace("kube-ca.pem", "missing.pem"))],
    );
    let output = lab.run_rke("up").expect_failure("rolled back");
    assert!(output.contains("missing.pem") && !output.contains("the rollback also failed"), "{output}");
    assert_eq!([inspect(1), inspect(2)], expected);

    lab.write_config(&roles, &[version, NO_ADDONS, &format_flags(SIGNING_FLAGS)]);
    lab.run_rke("up").expect_success();
    lab.assert_converged(2);
}

#[test]
#[ignore = "needs the lab"]
fn leader_only_failure_is_rolled_back_on_1_31() {
    assert_leader_only_failure_is_rolled_back(Profile::Current, VERSION_1_31);
}

#[test]
#[ignore = "needs the lab"]
fn leader_only_failure_is_rolled_back_on_1_20() {
    assert_leader_only_failure_is_rolled_back(Profile::Old, "kubernetes_version: v1.20.15-rancher2-2");
}

#[test]
#[ignore = "needs the lab"]
fn ca_rotation_keeps_signing_controller_manager_running() {
    let lab = create_cluster(&[ALL_ROLES], 1, &[VERSION_1_31, NO_ADDONS, &format_flags(SIGNING_FLAGS)]);
    lab.run_rke("cert rotate --rotate-ca").expect_success();
    lab.run_kubectl("create namespace after-rotation").expect_success();
    wait_until("the controllers have reacted to the namespace", || {
        lab.run_kubectl("get -n after-rotation serviceaccount/default").code == Some(0)
    });
    assert_eq!(lab.run_ssh(1, "docker inspect -f {{.RestartCount}} kube-controller-manager"), "0");
    lab.assert_converged(1);
}
