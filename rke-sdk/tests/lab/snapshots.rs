//! Snapshots and `status` while part of the cluster is faulty.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{ALL_ROLES, Lab, NO_ADDONS, STATE_FILE, VERSION_1_31, create_cluster, get_address};
use crate::ssh::{replace_host_key, run_shell};

const DIRECTORY: &str = "/opt/rke/etcd-snapshots";

#[test]
#[ignore = "needs the lab"]
fn ci_snapshots_and_status_work_with_faulty_host() {
    let lab = create_cluster(&[ALL_ROLES, "etcd"], 2, &[VERSION_1_31, NO_ADDONS]);
    check_snapshot_is_replaced_only_on_request(&lab);
    check_full_disk_leaves_no_partial_file(&lab);
    check_unknown_node_is_reported(&lab);
    check_changed_host_key_stops_only_up(&lab);
    check_v1_admin_certificate_is_accepted(&lab);
    check_alarms_are_reported_and_allow_snapshot(&lab);

    lab.run_ssh(2, "iptables -A INPUT -p tcp --dport 22 --syn -j REJECT");
    assert!(
        lab.run_rke("etcd snapshot-save --name unreachable")
            .expect_success()
            .ends_with(&format!(" on {}", get_address(1)))
    );
    assert!(get_status(&lab)["hosts"][1]["error"].as_str().unwrap().contains("cannot connect"));
}

fn get_status(lab: &Lab) -> Value {
    serde_json::from_str(&lab.run_rke("status --output json").stdout).unwrap()
}

fn check_snapshot_is_replaced_only_on_request(lab: &Lab) {
    let hash_archive = |host| lab.run_ssh(host, &format!("sha256sum {DIRECTORY}/one.zip"));
    lab.run_rke("etcd snapshot-save --name one").expect_success();
    let original_hash = hash_archive(2);
    lab.run_kubectl("create configmap after-snapshot").expect_success();

    // The only copy is on a host whose snapshot container is stopped, so the lookup needs a helper container.
    lab.run_ssh(1, &format!("rm {DIRECTORY}/one.zip"));
    lab.run_ssh(2, "docker stop -t 0 etcd-rolling-snapshots");
    lab.run_rke("etcd snapshot-save --name one").expect_failure(&format!("one already exists on {};", get_address(2)));
    assert_eq!(
        (lab.run_ssh(1, &format!("ls -A {DIRECTORY}")), hash_archive(2)),
        (String::new(), original_hash.clone())
    );

    lab.run_rke("etcd snapshot-save --name one --overwrite").expect_success();
    assert_ne!(hash_archive(2), original_hash);
    assert_eq!(hash_archive(1), hash_archive(2));
    lab.run_ssh(2, "docker start etcd-rolling-snapshots");
    lab.run_rke("etcd snapshot-restore --name absent")
        .expect_failure("not found; existing snapshots, newest first: one\n");
}

fn check_full_disk_leaves_no_partial_file(lab: &Lab) {
    lab.run_ssh(2, &format!("mount -t tmpfs -o size=8k tmpfs {DIRECTORY}"));
    // The upload goes through the snapshot container if that runs, and otherwise through a helper.
    for (name, verb) in [("full1", "restart"), ("full2", "stop")] {
        lab.run_ssh(2, &format!("docker {verb} -t 0 etcd-rolling-snapshots"));
        lab.run_rke(&format!("etcd snapshot-save --name {name}")).expect_failure("no space left on device");
        assert_eq!(lab.run_ssh(2, &format!("ls -A {DIRECTORY}; docker ps -aq -f label=io.rancher.rke.helper")), "");
    }
    lab.run_ssh(2, &format!("umount {DIRECTORY} && docker start etcd-rolling-snapshots"));
}

fn check_unknown_node_is_reported(lab: &Lab) {
    fs::write(lab.get_path("node.yml"), "apiVersion: v1\nkind: Node\nmetadata: {name: removed-host}").unwrap();
    lab.run_kubectl("create -f node.yml").expect_success();
    assert!(lab.run_rke("status").stdout.contains("Unknown nodes:       removed-host\n"));
}

fn check_changed_host_key_stops_only_up(lab: &Lab) {
    let fingerprint = replace_host_key(lab, 2);
    let containers = lab.list_all_containers();
    lab.run_rke("up").expect_failure(&fingerprint);

    let status = get_status(lab);
    assert!(status["hosts"][1]["error"].as_str().unwrap().contains(&fingerprint));
    assert_eq!(status["hosts"][0]["components"][0]["health"], "healthy");
    assert_eq!((&status["healthy"], &status["unknown_nodes"]), (&json!(false), &json!(["removed-host"])));

    let saved = lab.run_rke("etcd snapshot-save --name changed-key");
    assert!(saved.text.contains(&fingerprint), "the warning is missing");
    assert!(saved.expect_success().ends_with(&format!(" on {}", get_address(1))));
    assert_eq!(
        (lab.run_ssh(2, &format!("ls -A {DIRECTORY}")), lab.list_all_containers()),
        ("one.zip".into(), containers)
    );
    lab.run_rke(&format!("util accept-host-key {} {fingerprint}", get_address(2))).expect_success();
}

fn check_v1_admin_certificate_is_accepted(lab: &Lab) {
    let mut state: Value = serde_json::from_str(&lab.read_file(STATE_FILE)).unwrap();
    let bundle = &state["currentState"]["certificatesBundle"];
    for (file, name, field) in [
        ("ca.pem", "kube-ca", "certificatePEM"),
        ("ca.key", "kube-ca", "keyPEM"),
        ("admin.key", "kube-admin", "keyPEM"),
    ] {
        fs::write(lab.get_path(file), bundle[name][field].as_str().unwrap()).unwrap();
    }
    let sign = "openssl req -new -key admin.key -subj /O=system:masters/CN=kube-admin |
        openssl x509 -req -CA ca.pem -CAkey ca.key -days 365 -text";
    let output = run_shell(lab, sign).expect_success();
    assert!(output.contains("Version: 1 "), "{output}");
    let certificate = format!("{}\n", &output[output.find("-----BEGIN").unwrap()..]);
    for section in ["currentState", "desiredState"] {
        state[section]["certificatesBundle"]["kube-admin"]["certificatePEM"] = certificate.as_str().into();
    }
    fs::write(lab.get_path(STATE_FILE), state.to_string()).unwrap();

    lab.run_rke("up").expect_success();
    assert!(lab.read_file(STATE_FILE).contains(certificate.lines().nth(1).unwrap()), "the certificate was reissued");
    assert_eq!(get_status(lab)["unknown_nodes"], json!(["removed-host"]));
    assert!(lab.run_rke("version").expect_success().starts_with("Server Version: v1.31"));
}

fn check_alarms_are_reported_and_allow_snapshot(lab: &Lab) {
    let status = get_status(lab);
    assert_eq!(status["etcd_alarms"], json!([]));
    let send_alarm = |action: &str, alarm: &str, member_index: usize| {
        let member_id = u64::from_str_radix(status["etcd_members"][member_index]["id"].as_str().unwrap(), 16).unwrap();
        let request = json!({"action": action, "alarm": alarm, "memberID": member_id.to_string()});
        let tls = "--cacert kube-ca.pem --cert kube-node.pem --key kube-node-key.pem";
        let url = format!("https://{}:2379/v3/maintenance/alarm", get_address(1));
        lab.run_ssh(1, &format!("cd /etc/kubernetes/ssl && curl -fsS --noproxy '*' {tls} -d '{request}' {url}"));
    };
    let uses_corrupt_member = |name: &str| {
        let saved = lab.run_rke(&format!("etcd snapshot-save --name {name}"));
        assert_eq!(saved.code, Some(0));
        saved.text.contains("which has a CORRUPT alarm")
    };

    send_alarm("ACTIVATE", "NOSPACE", 0);
    lab.run_rke("status").expect_failure("etcd-host1 has raised the alarm NOSPACE");
    assert!(!uses_corrupt_member("no-space"));
    send_alarm("DEACTIVATE", "NOSPACE", 0);

    send_alarm("ACTIVATE", "CORRUPT", 0);
    assert!(!uses_corrupt_member("one-corrupt"));
    send_alarm("ACTIVATE", "CORRUPT", 1);
    assert!(uses_corrupt_member("both-corrupt"));
    (0..2).for_each(|member_index| send_alarm("DEACTIVATE", "CORRUPT", member_index));
}
