//! Invariants for any change of any cluster, in any order of steps, with the run killed at any point.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::model::ClusterModel;
use super::{NEW_VERSION, OLD_VERSION, create_config};
use crate::config::CheckedConfig;
use crate::plan::Plan;
use crate::plan::encryption::Encryption;
use crate::render::Component;

/// Generates each host's roles as letters, and the rest of the config.
fn generate_cluster() -> impl Strategy<Value = (Vec<&'static str>, String)> {
    let roles = prop::sample::select(vec!["", "ecw", "ecw", "ec", "e", "c", "w", "w", "cw", "ew"]);
    let has_essentials =
        |hosts: &Vec<&str>| ["e", "c"].iter().all(|role| hosts.iter().any(|roles| roles.contains(role)));
    let rest = (100..102, any::<bool>(), any::<bool>()).prop_map(|(pods, encrypted, addon)| {
        let server = format!("kube-api: {{secrets_encryption_config: {{enabled: {encrypted}}}}}");
        let addons = if addon { "addons: 'kind: List'" } else { "" };
        format!("services: {{kubelet: {{extra_args: {{max-pods: {pods}}}}}, {server}}}\n{addons}")
    });
    (prop::collection::vec(roles, 7).prop_filter("no etcd or no control plane", has_essentials), rest)
}

/// Begins and ends steps in an order drawn from `choices`, for at most `max_transitions` transitions.
/// Returns `true` if the plan completed.
fn execute_interleaved(
    model: &mut ClusterModel,
    config: &CheckedConfig,
    plan: &Plan,
    choices: &[usize],
    max_transitions: usize,
    check_invariants: impl Fn(&ClusterModel),
) -> bool {
    // For each step: 0 if it is pending, 1 if it is running, and 2 if it is complete.
    let mut stages = vec![0; plan.steps.len()];
    for choice in choices.iter().cycle().take(max_transitions) {
        let can_advance = |&index: &usize| {
            stages[index] < 2 && plan.steps[index].dependencies.iter().all(|dependency| stages[dependency.0] == 2)
        };
        let candidates: Vec<usize> = (0..stages.len()).filter(can_advance).collect();
        let Some(&index) = candidates.get(choice % candidates.len().max(1)) else {
            model.commit_state(config, plan);
            return true;
        };
        if stages[index] == 0 {
            model.begin_step(config, &plan.steps[index])
        } else {
            model.end_step(config, &plan.steps[index])
        }
        stages[index] += 1;
        check_invariants(model);
    }
    false
}

fn check_guarantees(model: &ClusterModel, before: &CheckedConfig, after: &CheckedConfig) {
    let (voters, down) = model.count_voters();
    assert!(down <= 1, "{down} of {voters} members are down");
    assert!(model.has_quorum() || voters < 3);

    let is_replacing =
        |component| model.hosts.iter().filter(move |(_, host)| host.backup_containers.contains_key(&component));
    assert!(is_replacing(Component::KubeApiserver).count() <= 1, "two API servers are down");
    if before.control_plane_hosts().count() >= 2 && after.control_plane_hosts().count() >= 2 {
        assert!(!model.list_server_encryptions().is_empty(), "no API server is up");
    }
    assert!(is_replacing(Component::Kubelet).count() <= 1, "two kubelets are down");

    let mut unchanged_workers = after
        .hosts()
        .iter()
        .filter(|host| !host.control_plane && before.host(&host.address).is_some_and(|old| !old.control_plane));
    assert!(unchanged_workers.all(|host| model.can_reach_api(host)), "a worker cannot reach any API server");

    for server in model.list_server_encryptions() {
        assert!(model.written_with.iter().all(|writer| server.can_read_data_of(writer)), "a Secret is unreadable");
    }
    let has_new_image = |address: &str, component| {
        model.find_running_container(address, component).map(|live| live.spec.image == after.kubernetes_image())
    };
    let is_control_plane = |address: &&String| after.host(address).is_some_and(|host| host.control_plane);
    let has_old_server = model
        .hosts
        .keys()
        .filter(is_control_plane)
        .any(|address| has_new_image(address, Component::KubeApiserver) == Some(false));
    let mut workers = after.hosts().iter().filter(|host| !host.control_plane);
    assert!(
        !has_old_server || workers.all(|host| has_new_image(&host.address, Component::Kubelet) != Some(true)),
        "a kubelet is newer than an API server"
    );
}

fn check_converged(model: &mut ClusterModel, config: &CheckedConfig) {
    let next = model.create_plan(config).unwrap();
    assert!(next.is_empty(), "{next}");
    assert_eq!(model.count_voters(), (config.etcd_hosts().count(), 0));
    assert_eq!(model.hosts.len(), config.hosts().len());
    assert_eq!(model.api.nodes.len(), config.hosts().len());
    assert!(model.api.nodes.values().all(|node| !node.unschedulable));
    assert!(model.list_server_encryptions().iter().all(|file| *file == model.encryption));
}

proptest! {
    #![proptest_config(Config {
        cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn config_change_preserves_invariants_and_converges(
        (before, after) in (generate_cluster(), generate_cluster()),
        (upgrade, new_key) in any::<(bool, bool)>(),
        choices in prop::collection::vec(0..64_usize, 50),
        killed_after in 0..300_usize,
    ) {
        let before = create_config(&before.0, &format!("{OLD_VERSION}\n{}", before.1));
        let version = if upgrade { NEW_VERSION } else { OLD_VERSION };
        let after = create_config(&after.0, &format!("{version}\n{}", after.1));
        let mut model = ClusterModel::from_config(&before);
        if new_key && before.is_secrets_encryption_enabled() {
            model.encryption = Encryption::generate().unwrap();
        }
        for max_transitions in [killed_after, usize::MAX, usize::MAX] {
            let plan = model.create_plan(&after).unwrap();
            let check_invariants = |model: &ClusterModel| check_guarantees(model, &before, &after);
            execute_interleaved(&mut model, &after, &plan, &choices, max_transitions, check_invariants);
            if plan.deferred().is_empty() && max_transitions == usize::MAX {
                break;
            }
        }
        check_converged(&mut model, &after);
    }

    #[test]
    fn interrupted_creation_converges(
        (roles, rest) in generate_cluster(),
        choices in prop::collection::vec(0..64_usize, 50),
        killed_after in 0..200_usize,
    ) {
        let (config, mut model) = (create_config(&roles, &format!("{OLD_VERSION}\n{rest}")), ClusterModel::default());
        for max_transitions in [killed_after, usize::MAX] {
            let plan = model.create_plan(&config).unwrap();
            execute_interleaved(&mut model, &config, &plan, &choices, max_transitions, |_| {});
        }
        check_converged(&mut model, &config);
    }
}
