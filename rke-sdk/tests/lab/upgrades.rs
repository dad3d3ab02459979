//! Take-over and upgrades on the `old` profile, with the default add-ons.

use std::env;
use std::time::Duration;

use crate::lab::{ALL_ROLES, CommandOutput, ENCRYPTED, Lab, Profile, wait_until};
use crate::workload::{Workload, wait_for_replicas};

pub const VERSIONS: [&str; 6] = [
    "v1.20.15-rancher2-2",
    "v1.21.14-rancher1-1",
    "v1.22.17-rancher1-2",
    "v1.23.16-rancher2-3",
    "v1.24.17-rancher1-1",
    "v1.25.16-rancher2-3",
];

const MAX_SERVICE_GAP: Duration = Duration::from_secs(3);

/// Rancher's template resets CoreDNS to one replica, and by default stops that pod before its replacement is ready.
const SURGE_DNS: &str = "dns: {provider: coredns, update_strategy: {strategy: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}}";

/// The original `rke` applies add-ons with Jobs, whose image pull can exceed its default of 45 s on a busy machine.
const JOB_TIMEOUT: &str = "addon_job_timeout: 300";

fn configure_version(lab: &Lab, roles: &[&str], version: &str) {
    lab.write_config(roles, &[&format!("kubernetes_version: {version}"), ENCRYPTED, SURGE_DNS, JOB_TIMEOUT]);
}

#[track_caller]
pub fn assert_minor_version(lab: &Lab, node_count: usize, version: &str) {
    let minor = &version[.."v1.20.".len()];
    assert!(lab.run_rke("version").expect_success().starts_with(&format!("Server Version: {minor}")));
    wait_until(&format!("every kubelet reports {minor}"), || {
        lab.run_kubectl("get nodes -o jsonpath={..kubeletVersion}").stdout.matches(minor).count() == node_count
    });
}

/// Does the work of the DNS autoscaler, whose image the lab does not have: two replicas, on different hosts.
fn scale_dns(lab: &Lab) {
    lab.run_kubectl("scale -n kube-system deployment coredns --replicas=2").expect_success();
    wait_for_replicas(lab, "kube-system", "coredns", 2);
}

/// Creates the cluster with the program that `ORIGINAL_RKE` names, or else with ours.
fn create_initial_cluster(lab: &Lab) {
    match env::var_os("ORIGINAL_RKE") {
        Some(program) => println!(
            "{}",
            CommandOutput::from(lab.create_command(program).arg("up").output().unwrap()).expect_success()
        ),
        None => _ = lab.run_rke("up").expect_success(),
    }
}

#[test]
#[ignore = "needs the lab"]
fn takeover_and_upgrades_from_1_20_to_1_25_keep_data_and_service() {
    let (lab, roles) = (Lab::with_profile(Profile::Old, 3), [ALL_ROLES; 3]);
    configure_version(&lab, &roles, VERSIONS[0]);
    create_initial_cluster(&lab);
    lab.create_marker_secret();
    let workload = Workload::deploy(&lab, &[1, 2], 3);
    let read_uids = || {
        lab.run_kubectl("get secret/marker service/web deployment/web pod/client -o jsonpath={.items[*].metadata.uid}")
            .expect_success()
    };
    let (uids, containers) = (read_uids(), lab.list_all_containers());

    // The first run is the take-over, at the version that the cluster already has.
    for version in VERSIONS {
        scale_dns(&lab);
        configure_version(&lab, &roles, version);
        let gap = workload.measure_longest_gap(|| {
            lab.run_rke("up").expect_success();
            lab.assert_converged(3);
            assert_minor_version(&lab, 3, version);
            scale_dns(&lab);
        });
        assert!(gap <= MAX_SERVICE_GAP, "the Service was unreachable for {gap:?} during `up` to {version}");
        assert_eq!(read_uids(), uids);
        if version == VERSIONS[0] {
            assert_eq!(lab.list_all_containers(), containers, "the take-over restarted a container");
        }
    }
    assert_eq!(lab.list_etcd_members(1), "etcd-host1 etcd-host2 etcd-host3");
}

#[test]
#[ignore = "needs the lab"]
fn ci_old_profile_cluster_is_created_upgraded_restored_and_removed() {
    let (lab, roles) = (Lab::with_profile(Profile::Old, 2), [ALL_ROLES, "worker"]);
    configure_version(&lab, &roles, VERSIONS[0]);
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    let workload = Workload::deploy(&lab, &[1], 2);

    configure_version(&lab, &roles, VERSIONS[1]);
    lab.run_rke("up").expect_success();
    assert_minor_version(&lab, 2, VERSIONS[1]);
    workload.wait_for_call();

    lab.run_rke("etcd snapshot-save --name one").expect_success();
    lab.run_kubectl("delete secret marker").expect_success();
    lab.run_rke("etcd snapshot-restore --name one").expect_success();
    lab.assert_converged(2);

    lab.run_rke("remove --force").expect_success();
    assert_eq!(lab.list_all_containers().concat(), "");
}
