//! `rke etcd defrag` and `rke etcd recover`.

use serde_json::Value;

use crate::lab::{ALL_ROLES, Lab, NO_ADDONS, Profile, VERSION_1_31, create_cluster, get_address, wait_until};

const SMALL_QUOTA: &str = "services: {etcd: {extra_args: {quota-backend-bytes: '16777216'}}}";

fn get_largest_database_size(lab: &Lab) -> u64 {
    let status: Value = serde_json::from_str(&lab.run_rke("status --output json").stdout).unwrap();
    let members = status["etcd_members"].as_array().unwrap().iter();
    members.map(|member| member["database"]["size"].as_u64().unwrap()).max().unwrap()
}

#[test]
#[ignore = "needs the lab"]
fn full_etcd_is_recovered_by_defrag_alone() {
    let lab = create_cluster(&[ALL_ROLES, "etcd", "etcd"], 3, &[VERSION_1_31, NO_ADDONS, SMALL_QUOTA]);
    lab.run_ssh(1, "while head -c 1000000 /dev/zero | docker exec -i etcd etcdctl put filler; do :; done");
    lab.run_kubectl("create configmap rejected").expect_failure("database space exceeded");
    assert!(lab.run_rke("status").expect_failure("has raised the alarm NOSPACE").contains("hint: `rke etcd defrag`"));
    assert!(get_largest_database_size(&lab) > 15_000_000);

    let containers = lab.list_all_containers();
    lab.run_rke("etcd defrag").expect_success();
    assert!(get_largest_database_size(&lab) < 5_000_000);
    assert_eq!(lab.list_all_containers(), containers);
    lab.run_kubectl("create configmap accepted").expect_success();
    lab.assert_converged(3);
    lab.run_rke("etcd defrag").expect_success();
}

/// Creates a cluster of three members, makes a write after its last snapshot, and halts hosts 2 and 3.
fn create_cluster_without_quorum(profile: Profile, version: &str) -> Lab {
    let lab = Lab::with_profile(profile, 3);
    lab.write_config(&[ALL_ROLES, "etcd", "etcd"], &[version, NO_ADDONS]);
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    lab.run_rke("etcd snapshot-save --name old").expect_success();
    lab.run_rke("etcd recover --from host1").expect_failure("etcd has a quorum");
    lab.run_kubectl("create configmap after-snapshot").expect_success();
    lab.run_ssh(1, "docker exec etcd etcdctl get --keys-only /registry/configmaps/default/after-snapshot");
    for host in ["2", "3"] {
        lab.run_script(&["halt", host]).expect_success();
    }
    lab
}

fn assert_recovery_keeps_last_write_and_rejects_former_members(profile: Profile, version: &str) {
    let lab = create_cluster_without_quorum(profile, version);
    lab.kill_rke("etcd recover --from host1", "start etcd as the only member", 2000);
    lab.run_rke("etcd recover --from host1").expect_failure("etcd is recovered, but not all members have joined");
    lab.run_kubectl("get configmap after-snapshot").expect_success();
    lab.run_kubectl("create configmap after-recovery").expect_success();

    // Together, the two former members would be a quorum of the previous membership.
    for host in ["2", "3"] {
        lab.run_script(&["boot", host]).expect_success();
    }
    for host in [2, 3] {
        let count_exits = "docker logs etcd 2>&1 | grep -c 'permanently removed'; true";
        wait_until("the former member keeps exiting", || lab.run_ssh(host, count_exits).parse::<u32>().unwrap() > 5);
    }
    for host in [2, 3] {
        let write = "docker exec etcd etcdctl --command-timeout=10s put split-brain 1";
        assert_ne!(lab.run_script(&["ssh", &host.to_string(), write]).code, Some(0));
    }
    assert_eq!(lab.list_etcd_members(1), "etcd-host1");

    lab.run_rke("up").expect_success();
    assert_eq!(lab.list_etcd_members(3), "etcd-host1 etcd-host2 etcd-host3");
    lab.run_kubectl("get configmap after-snapshot after-recovery").expect_success();
    lab.assert_converged(3);
}

#[test]
#[ignore = "needs the lab"]
fn recovery_of_etcd_3_5_keeps_last_write_and_rejects_former_members() {
    assert_recovery_keeps_last_write_and_rejects_former_members(Profile::Current, VERSION_1_31);
}

#[test]
#[ignore = "needs the lab"]
fn recovery_of_etcd_3_4_keeps_last_write_and_rejects_former_members() {
    assert_recovery_keeps_last_write_and_rejects_former_members(
        Profile::Old,
        "kubernetes_version: v1.20.15-rancher2-2",
    );
}

#[test]
#[ignore = "needs the lab"]
fn survivor_without_quorum_gives_snapshots_and_recovers_without_failed_hosts() {
    let lab = create_cluster_without_quorum(Profile::Current, VERSION_1_31);
    lab.write_config(&[ALL_ROLES], &[VERSION_1_31, NO_ADDONS]);
    let saved = lab.run_rke("etcd snapshot-save --name from-member");
    assert!(saved.code == Some(0) && saved.text.contains(&format!("has the data of {} alone", get_address(1))));
    // A member that starts without a quorum serves no client.
    lab.run_ssh(1, "docker restart -t 1 etcd");
    lab.run_rke("etcd snapshot-save --name from-file").expect_success();

    lab.run_rke("etcd recover --from host1").expect_success();
    lab.run_kubectl("get configmap after-snapshot").expect_success();
    lab.assert_converged(1);
    for name in ["from-member", "from-file"] {
        lab.run_kubectl("delete configmap after-snapshot").expect_success();
        lab.run_rke(&format!("etcd snapshot-restore --name {name}")).expect_success();
        lab.run_kubectl("get configmap after-snapshot").expect_success();
    }
}
