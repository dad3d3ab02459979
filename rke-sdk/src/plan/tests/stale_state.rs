//! Detection of a stale local state by comparison with the cluster's own copy.

use super::config_mistakes::create_state;
use super::create_config;
use super::model::ClusterModel;
use crate::config::CheckedConfig;
use crate::engine::stale_state::{find_newer_changes, mark_restoring};
use crate::metadata::Metadata;
use crate::state::{ClusterState, State};

const API_FLAG: &str = "services: {kube-api: {extra_args: {event-ttl: 2h}}}";

fn create_two_host_config(settings: &str) -> CheckedConfig {
    create_config(&["ec", "w"], settings)
}

fn list_newer_changes(local: &State, copy: State, running: &CheckedConfig) -> Vec<String> {
    let mut model = ClusterModel::from_config(running);
    model.api.state = Some(copy);
    find_newer_changes(local, &model.observe_state(running), &Metadata::built_in())
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn newer_setting_makes_state_stale_and_is_redacted() {
    let local = create_state(&create_two_host_config(""));
    for (settings, expected_key) in [
        ("authentication: {sans: [api.example.com]}", "authentication.sans"),
        ("addons: |\n  kind: Secret\n  password: MARKER", "addons"),
        ("private_registries: [{url: example.com, user: me, password: MARKER}]", "private_registries"),
        (API_FLAG, "event-ttl"),
    ] {
        let newer = create_two_host_config(settings);
        let changes = list_newer_changes(&local, create_state(&newer), &newer).concat();
        assert!(changes.contains(expected_key) && !changes.contains("MARKER"), "{changes}");
    }
}

#[test]
fn state_without_completed_run_is_stale_unless_restoring() {
    let (older, newer) = (create_two_host_config(""), create_two_host_config(API_FLAG));
    let mut local = State { current: ClusterState::default(), ..create_state(&older) };
    assert_eq!(list_newer_changes(&local, create_state(&newer), &newer).len(), 1);
    local.desired.config = Some(mark_restoring(older.config()).unwrap());
    assert_eq!(list_newer_changes(&local, create_state(&newer), &newer), [""; 0]);
}

#[test]
fn states_written_by_rke_are_not_stale() {
    let (older, newer) = (create_two_host_config(""), create_two_host_config(API_FLAG));
    let merge_sections = |desired, current| State { desired: create_state(desired).desired, ..create_state(current) };
    let (rotating, other_key) =
        (create_two_host_config("rotate_encryption_key: true"), create_two_host_config("ssh_key_path: /other"));
    let without_worker = create_config(&["ec"], "");
    for (case, local, copy, running) in [
        ("key rotation", create_state(&rotating), create_state(&older), &older),
        ("failure before the control plane", merge_sections(&newer, &older), create_state(&older), &older),
        ("failure before the copy is saved", create_state(&newer), create_state(&older), &newer),
        ("unreachable worker", create_state(&older), merge_sections(&older, &without_worker), &older),
        ("another operator's SSH key", create_state(&older), create_state(&other_key), &older),
    ] {
        assert_eq!(list_newer_changes(&local, copy, running), [""; 0], "{case}");
    }
}
