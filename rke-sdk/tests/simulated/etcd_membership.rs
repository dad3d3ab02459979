//! The order of etcd's membership changes and restarts.

use rke_sdk::ErrorKind;

use crate::hosts::Simulation;
use crate::hosts::etcd::EtcdEvent::{self, AddLearner, Promote, Remove, Snapshot, Start, Stop, TransferLeadership};
use crate::{assert_converges, open_cluster, start_cluster};

const ALL_ROLES: &str = "etcd, controlplane, worker";
const THREE_MEMBERS: [&str; 3] = ["etcd", ALL_ROLES, "etcd"];

fn format_address(number: u8) -> String {
    format!("10.0.0.{number}")
}

async fn start_cluster_and_clear_events(roles: &[&str]) -> Simulation {
    let simulation = start_cluster(roles).await;
    simulation.lock_etcd().take_events();
    simulation
}

/// Asserts that each member that stops starts again before any other event.
fn assert_restarts_are_sequential(events: &[EtcdEvent]) {
    for (index, event) in events.iter().enumerate() {
        if let Stop(address) = event {
            assert_eq!(events.get(index + 1), Some(&Start(address.clone())), "{events:?}");
        }
    }
}

#[tokio::test]
async fn members_join_as_learners_one_at_a_time_after_snapshot() {
    let simulation = start_cluster_and_clear_events(&["", ALL_ROLES]).await;
    assert_converges(&simulation, &THREE_MEMBERS, "").await;
    let events = simulation.lock_etcd().take_events();
    let joins =
        [1, 3].map(|number| [AddLearner, Start, Promote].map(|create_event| create_event(format_address(number))));
    assert_eq!(events[..7], [&[Snapshot], joins.as_flattened()].concat());
    // All three members then restart with the new `--initial-cluster`.
    assert_eq!(events.iter().filter(|event| matches!(event, Stop(_))).count(), 3, "{events:?}");
    assert_restarts_are_sequential(&events);
    assert_eq!(simulation.lock_etcd().list_voter_addresses(), [2, 1, 3].map(format_address));
}

#[tokio::test]
async fn leader_is_removed_after_snapshot_and_leadership_transfer() {
    let simulation = start_cluster_and_clear_events(&THREE_MEMBERS).await;
    assert_converges(&simulation, &["", ALL_ROLES, "etcd"], "").await;
    // No `Stop` event: the container stopped only after its member was removed.
    let expected = [Snapshot, TransferLeadership { from: format_address(1) }, Remove(format_address(1))];
    assert_eq!(simulation.lock_etcd().take_events(), expected);
    assert_eq!(simulation.lock_etcd().list_voter_addresses(), [2, 3].map(format_address));
    assert!(!simulation.inspect_daemon(&format_address(1), |daemon| daemon.is_running("etcd")));
}

#[tokio::test]
async fn replaced_member_is_removed_after_replacement_is_promoted() {
    let simulation = start_cluster_and_clear_events(&THREE_MEMBERS).await;
    assert_converges(&simulation, &["etcd", ALL_ROLES, "", "etcd"], "").await;
    let mut events = simulation.lock_etcd().take_events();
    assert_restarts_are_sequential(&events);
    events.retain(|event| matches!(event, AddLearner(_) | Promote(_) | Remove(_)));
    assert_eq!(events, [AddLearner(format_address(4)), Promote(format_address(4)), Remove(format_address(3))]);
}

#[tokio::test]
async fn removal_of_majority_is_rejected_without_approval() {
    let simulation = start_cluster_and_clear_events(&THREE_MEMBERS).await;
    let error = open_cluster(&simulation, &["", ALL_ROLES], "").up().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error:#}");
    assert!(error.unapproved_losses().iter().any(|loss| loss.kind.name() == "etcd-quorum"), "{error:#}");
    assert_eq!(simulation.lock_etcd().take_events(), []);
}
