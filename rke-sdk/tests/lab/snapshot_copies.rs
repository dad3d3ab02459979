//! Listing, verifying, downloading, copying and pruning snapshots.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::lab::{ALL_ROLES, Lab, NO_ADDONS, VERSION_1_31, create_cluster, get_address};

const DIRECTORY: &str = "/opt/rke/etcd-snapshots";

fn list_snapshots(lab: &Lab) -> Vec<Value> {
    serde_json::from_str(&lab.run_rke("etcd snapshot-list --output json").expect_success()).unwrap()
}

#[test]
#[ignore = "needs the lab"]
fn snapshots_outlive_replaced_hosts_and_are_verified_and_pruned() {
    let lab = create_cluster(&[ALL_ROLES, "etcd"], 3, &[VERSION_1_31, NO_ADDONS]);
    lab.run_rke("etcd snapshot-save --name one").expect_success();
    lab.run_ssh(1, &format!("truncate -s 1000 {DIRECTORY}/one.zip"));
    let report = lab.run_rke("etcd snapshot-verify --name one").expect_failure("FAILED: the archive is corrupt");
    assert!(report.contains(&format!("{}:{DIRECTORY}: valid\n", get_address(2))), "{report}");
    lab.run_rke("etcd snapshot-download --name one").expect_success();
    assert_eq!(lab.get_path("one.zip").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    lab.run_rke("etcd snapshot-verify --file one.zip").expect_success();
    lab.run_rke("etcd snapshot-download --name one").expect_failure("one.zip already exists");

    // Host 2 has the only copy, and is replaced by host 3.
    lab.run_ssh(1, &format!("rm {DIRECTORY}/one.zip"));
    lab.run_ssh(2, &format!("touch -d 2020-01-01T00:00:00Z {DIRECTORY}/one.zip"));
    lab.write_config(&[ALL_ROLES, "", "etcd"], &[VERSION_1_31, NO_ADDONS]);
    lab.run_rke("up --allow etcd-quorum").expect_success();
    let copied = list_snapshots(&lab).pop().unwrap();
    assert_eq!((&copied["name"], &copied["time"]), (&json!("one"), &json!("2020-01-01T00:00:00Z")));
    assert_eq!(copied["hosts"], json!([get_address(1), get_address(3)]));
    lab.run_rke("etcd snapshot-verify --name one").expect_success();

    // Without the snapshot container, a helper container lists and deletes.
    lab.run_ssh(3, "docker stop -t 0 etcd-rolling-snapshots");
    lab.run_ssh(
        3,
        &format!("cd {DIRECTORY}; for i in $(seq 1500 1699); do touch before-upgrade-${{i}}0101T000000Z.zip; done"),
    );
    assert_eq!(list_snapshots(&lab).len(), 202);
    lab.run_rke("etcd snapshot-prune").expect_failure("nothing was deleted");
    lab.run_rke("etcd snapshot-prune --force --quiet").expect_success();
    assert_eq!(list_snapshots(&lab).len(), 11);
    lab.run_rke("etcd snapshot-prune --force --keep 0").expect_failure("--allow snapshot=before-member-change-");
    lab.run_rke("etcd snapshot-prune --force --kind manual,automatic --older-than 30d").expect_success();
    assert_eq!(list_snapshots(&lab).len(), 1);
    lab.run_ssh(3, "docker start etcd-rolling-snapshots");
    lab.assert_converged(2);
}
