//! etcd's user, directories and quota.

use crate::lab::{ALL_ROLES, Lab, NO_ADDONS, Profile, VERSION_1_31, create_cluster, wait_until};

/// Rancher's layout for a large etcd, but with the WAL's disk outside `/var/lib/etcd`.
const SEPARATE_DISKS: &str = "services: {etcd: {uid: 52034, gid: 52034,
  extra_args: {data-dir: /var/lib/rancher/etcd/data/, wal-dir: /var/lib/rancher/etcd/wal/wal_dir},
  extra_binds: ['/var/lib/etcd/data:/var/lib/rancher/etcd/data', '/mnt/wal:/var/lib/rancher/etcd/wal']}}";

fn configure_etcd(lab: &Lab, version: &str, settings: &str) {
    lab.write_config(&[ALL_ROLES], &[version, NO_ADDONS, &format!("services: {{etcd: {{{settings}}}}}")]);
}

#[test]
#[ignore = "needs the lab"]
fn etcd_uid_can_be_added_changed_and_removed() {
    let lab = create_cluster(&[ALL_ROLES], 1, &[VERSION_1_31, NO_ADDONS]);
    let assert_uid = |expected: &str| {
        let script = "stat -c %u /proc/$(docker inspect -f {{.State.Pid}} etcd) /etc/kubernetes/ssl/kube-etcd-* | uniq";
        assert_eq!(lab.run_ssh(1, script), expected);
        assert_eq!(lab.list_etcd_members(1), "etcd-host1");
    };
    configure_etcd(&lab, VERSION_1_31, "uid: 52034, gid: 52034");
    lab.run_rke("up").expect_success();
    assert_uid("52034");
    configure_etcd(&lab, VERSION_1_31, "uid: 1000, gid: 1000, extra_args: {no-such-flag: 1}");
    assert!(!lab.run_rke("up").expect_failure("rolled back").contains("the rollback also failed"));
    assert_uid("52034");
    configure_etcd(&lab, VERSION_1_31, "");
    lab.run_rke("up --allow dropped-setting").expect_success();
    assert_uid("0");
    lab.assert_converged(1);
}

#[test]
#[ignore = "needs the lab"]
fn separate_data_and_wal_disks_survive_recreation_and_restore_and_are_cleaned() {
    let lab = Lab::with_hosts(1);
    lab.run_ssh(
        1,
        "for d in /var/lib/etcd/data /mnt/wal /etc/kubernetes/logs; do mkdir -p $d; mount -t tmpfs tmpfs $d; done",
    );
    lab.run_ssh(1, "touch /mnt/wal/foreign /etc/kubernetes/logs/foreign");
    lab.write_config(&[ALL_ROLES], &[VERSION_1_31, NO_ADDONS, SEPARATE_DISKS]);
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();

    lab.run_ssh(1, "docker rm -f etcd");
    lab.run_rke("up").expect_success();
    lab.run_rke("etcd snapshot-save --name one").expect_success();
    lab.run_kubectl("delete secret marker").expect_success();
    lab.run_rke("etcd snapshot-restore --name one").expect_success();
    lab.assert_converged(1);

    lab.run_rke("remove --force").expect_success();
    let remaining = lab.run_ssh(1, "find /etc/kubernetes /var/lib/etcd /mnt/wal -type f");
    assert_eq!(remaining, "/etc/kubernetes/logs/foreign\n/mnt/wal/foreign");
}

#[test]
#[ignore = "needs the lab"]
fn member_with_separate_disks_keeps_id_unless_disk_is_lost() {
    let lab = create_cluster(&[ALL_ROLES, "etcd", "etcd"], 3, &[VERSION_1_31, NO_ADDONS, SEPARATE_DISKS]);
    let list_members = || lab.run_ssh(1, "docker exec etcd etcdctl member list");
    let expected = list_members();
    lab.run_ssh(2, "docker rm -f etcd");
    lab.run_rke("up").expect_success();
    assert_eq!(list_members(), expected);

    lab.run_ssh(3, "docker rm -f etcd && rm -r /mnt/wal");
    lab.run_rke("up").expect_success();
    assert_ne!(list_members(), expected);
    lab.assert_converged(3);

    // With two members lost, the third does not wait for a quorum until its timeout.
    for host in [2, 3] {
        lab.run_ssh(host, "docker rm -f etcd && rm -r /mnt/wal /var/lib/etcd");
    }
    let output = lab.run_rke("up").expect_failure("create etcd: FAILED: the etcd member's data is missing");
    assert!(output.contains("etcd cannot reach a quorum"), "{output}");
}

fn assert_full_etcd_accepts_larger_quota(profile: Profile, version: &str) {
    let lab = Lab::with_profile(profile, 1);
    configure_etcd(&lab, version, "extra_args: {quota-backend-bytes: '16777216'}");
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    let fill_database =
        "while head -c 1000000 /dev/zero | docker exec -i etcd etcdctl put key$(date +%s%N); do :; done";
    lab.run_ssh(1, fill_database);
    lab.run_rke("etcd snapshot-save --name full").expect_success();
    // Each defragmentation frees fewer pages, until the data itself fills the quota.
    wait_until("the defragmented database is still full", || {
        let is_full = lab.run_rke("etcd defrag").text.contains("the database still has");
        lab.run_ssh(1, fill_database);
        is_full
    });

    lab.edit_config("16777216", "1073741824");
    assert!(lab.run_rke("plan").text.contains("etcd-host1 has raised the alarm NOSPACE"));
    assert!(!lab.run_rke("up").expect_failure("rke etcd defrag").contains("rolled back"));
    assert!(lab.run_ssh(1, "docker inspect etcd").contains("--quota-backend-bytes=1073741824"));
    lab.run_rke("etcd defrag").expect_success();

    // The metadata's snapshot program reads the state from this ConfigMap, so `up` must update it and not delete it.
    lab.run_kubectl("create -n kube-system configmap full-cluster-state --from-literal=full-cluster-state=stale")
        .expect_success();
    lab.run_rke("up").expect_success();
    assert!(
        lab.run_kubectl("get -n kube-system configmap full-cluster-state -o yaml")
            .expect_success()
            .contains("1073741824")
    );
    lab.assert_converged(1);
}

#[test]
#[ignore = "needs the lab"]
fn full_etcd_3_5_accepts_larger_quota() {
    assert_full_etcd_accepts_larger_quota(Profile::Current, VERSION_1_31);
}

#[test]
#[ignore = "needs the lab"]
fn full_etcd_3_4_accepts_larger_quota() {
    assert_full_etcd_accepts_larger_quota(Profile::Old, "kubernetes_version: v1.20.15-rancher2-2");
}
