//! Reading a host's files changes nothing on it.

use crate::lab::{ALL_ROLES, Lab, NO_ADDONS, Profile, VERSION_1_31};

/// The mounts of the host and of its kubelet, the containers and volumes, and the engine's files.
fn capture_host_state(lab: &Lab, host: usize) -> String {
    let script = "cut -d' ' -f5 /proc/1/mountinfo /proc/$(docker inspect -f {{.State.Pid}} kubelet)/mountinfo | sort
                  docker volume ls -q; find /etc/kubernetes /var/lib/rancher /opt/rke -printf '%p %m %U %s %T@\\n' 2>&1 | sort";
    lab.run_ssh(host, script) + &lab.list_containers(host)
}

fn assert_status_changes_nothing(profile: Profile, version: &str) {
    let lab = Lab::with_profile(profile, 2);
    lab.write_config(&[ALL_ROLES, "worker"], &[version, NO_ADDONS]);
    // A leak needs mounts below a bind, as every pod adds under `/run`.
    lab.run_ssh(2, "mkdir /run/pod && mount -t tmpfs tmpfs /run/pod");
    lab.run_rke("up").expect_success();
    lab.run_ssh(2, "docker restart kube-proxy");
    lab.create_marker_secret();
    lab.assert_converged(2);

    let expected = [1, 2].map(|host| capture_host_state(&lab, host));
    for _ in 0..100 {
        assert!(lab.create_rke_command("status").output().unwrap().status.success());
    }
    lab.run_rke("util get-state-file").expect_success();
    assert_eq!([1, 2].map(|host| capture_host_state(&lab, host)), expected);

    if profile == Profile::Old {
        // The control: a read through kube-proxy does leak here.
        lab.run_ssh(2, "docker cp kube-proxy:/etc/kubernetes - >/dev/null");
        assert_ne!(capture_host_state(&lab, 2), expected[1]);
    }

    // An audit log of any size neither makes a host unreachable nor hides a changed file.
    for host in [1, 2] {
        lab.run_ssh(host, "truncate -s 4G /etc/kubernetes/audit.log");
    }
    assert_eq!(lab.run_rke("plan --detailed-exitcode").expect_success(), "No changes.");
    lab.run_ssh(2, "chmod 666 /etc/kubernetes/ssl/kube-node-key.pem");
    let containers = lab.list_all_containers();
    lab.run_rke("up").expect_success();
    assert_eq!(lab.run_ssh(2, "stat -c %a /etc/kubernetes/ssl/kube-node-key.pem"), "600");
    assert_eq!(lab.list_all_containers(), containers);
    lab.run_rke("remove --force").expect_success();
}

#[test]
#[ignore = "needs the lab"]
fn hundred_status_runs_change_nothing_on_current_docker() {
    assert_status_changes_nothing(Profile::Current, VERSION_1_31);
}

#[test]
#[ignore = "needs the lab"]
fn hundred_status_runs_change_nothing_on_old_docker() {
    assert_status_changes_nothing(Profile::Old, "kubernetes_version: v1.20.15-rancher2-2");
}
