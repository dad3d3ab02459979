//! The copies and the retention of snapshots.

use rke_sdk::plan::RiskKind;
use rke_sdk::snapshot::{LookupOptions, PruneOptions, SaveOptions};

use crate::hosts::Simulation;
use crate::hosts::docker::Daemon;
use crate::{assert_converges, open_cluster, start_cluster};

const ALL_ROLES: &str = "etcd, controlplane, worker";
const ROLES: [&str; 3] = [ALL_ROLES, "etcd", "etcd"];

fn list_names(simulation: &Simulation, address: &str) -> Vec<String> {
    simulation.inspect_daemon(address, Daemon::list_snapshots)
}

#[tokio::test]
async fn replacement_host_gets_snapshots_of_removed_host() {
    const RECURRING: &str = "2027-01-01T00:00:00Z_etcd";
    let simulation = start_cluster(&ROLES).await;
    simulation.write_file("10.0.0.3", "/backup/only-copy.zip", b"archive");
    simulation.write_file("10.0.0.3", &format!("/backup/{RECURRING}.zip"), b"archive");
    assert_converges(&simulation, &[ALL_ROLES, "etcd", "", "etcd"], "").await;
    let names = ["10.0.0.1", "10.0.0.2", "10.0.0.4"].map(|address| list_names(&simulation, address)).concat();
    let count_copies = |expected| names.iter().filter(|name| *name == expected).count();
    assert_eq!((count_copies("only-copy"), count_copies(RECURRING)), (3, 1), "{names:?}");
}

#[tokio::test]
async fn joining_member_gets_valid_copy_of_snapshot() {
    let simulation = start_cluster(&ROLES).await;
    open_cluster(&simulation, &ROLES, "").save_snapshot(SaveOptions::default().with_name("one")).await.unwrap();
    simulation.write_file("10.0.0.1", "/backup/one.zip", b"truncated");
    assert_converges(&simulation, &[ALL_ROLES, "etcd", "etcd", "etcd"], "").await;
    let read_copy =
        |address| simulation.inspect_daemon(address, |daemon| daemon.read_file("/backup/one.zip").map(Vec::from));
    assert_eq!(read_copy("10.0.0.4"), read_copy("10.0.0.2"));
}

#[tokio::test]
async fn run_with_snapshot_deletes_only_expired_automatic_snapshots() {
    let simulation = start_cluster(&[ALL_ROLES]).await;
    let old_names: Vec<_> = (10..22).map(|day| format!("before-upgrade-202001{day}T000000Z")).collect();
    for name in old_names.iter().map(String::as_str).chain(["before-upgrade"]) {
        simulation.write_file("10.0.0.1", &format!("/backup/{name}.zip"), b"archive");
    }
    assert_converges(&simulation, &ROLES, "").await;
    let mut names = list_names(&simulation, "10.0.0.1");
    names.sort();
    assert!(names[0].starts_with("before-member-change-") && names[1] == "before-upgrade", "{names:?}");
    assert_eq!(names[2..], old_names[3..]);
}

#[tokio::test]
async fn verification_reports_corrupt_copy_and_download_skips_it() {
    let simulation = start_cluster(&ROLES).await;
    let cluster = open_cluster(&simulation, &ROLES, "");
    cluster.save_snapshot(SaveOptions::default().with_name("one")).await.unwrap();
    simulation.write_file("10.0.0.1", "/backup/one.zip", b"truncated");
    let copies = cluster.verify_snapshot("one", LookupOptions::default()).await.unwrap();
    assert_eq!(Vec::from_iter(copies.iter().map(|copy| copy.error.is_none() && copy.has_state)), [false, true, true]);

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("one.zip");
    cluster.download_snapshot("one", path.clone(), LookupOptions::default()).await.unwrap();
    assert!(rke_sdk::snapshot::verify_file(&path).await.has_state);
    assert!(cluster.download_snapshot("one", path, LookupOptions::default()).await.is_err());
}

#[tokio::test]
async fn pruning_newest_snapshot_needs_approval() {
    let simulation = start_cluster(&ROLES).await;
    let cluster = open_cluster(&simulation, &ROLES, "");
    simulation.write_file("10.0.0.2", "/backup/old.zip", b"archive");
    cluster.save_snapshot(SaveOptions::default().with_name("new")).await.unwrap();
    let prepare = async |name| cluster.prepare_prune_snapshots(PruneOptions::default().with_name(name)).await.unwrap();
    prepare("old").await.apply().await.unwrap();
    assert_eq!(prepare("new").await.apply().await.unwrap_err().unapproved_losses()[0].kind, RiskKind::Snapshot);
    assert_eq!(list_names(&simulation, "10.0.0.2"), ["new"]);
    prepare("new").await.allow(RiskKind::Snapshot).apply().await.unwrap();
    assert_eq!(cluster.list_snapshots(LookupOptions::default()).await.unwrap().snapshots, []);
}

#[tokio::test]
async fn snapshot_without_quorum_is_marked() {
    let simulation = start_cluster(&ROLES).await;
    simulation.fail_host("10.0.0.2");
    simulation.fail_host("10.0.0.3");
    let saved = open_cluster(&simulation, &ROLES, "").save_snapshot(SaveOptions::default()).await.unwrap();
    assert_eq!((saved.had_quorum, saved.hosts), (false, vec!["10.0.0.1".to_owned()]));
}
