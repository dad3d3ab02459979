//! No mistake in a config or a state gives a plan that loses data or lowers security without approval.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::model::ClusterModel;
use super::mutations::{Mutation, Revision, generate_mutation, generate_revisions};
use crate::config::{CheckedConfig, ConfigFile};
use crate::engine::stale_state::find_newer_changes;
use crate::metadata::Metadata;
use crate::plan::{Approvals, RiskKind};
use crate::render::Component;
use crate::state::{ClusterState, State, StoredConfig};

/// Strings in a container's flags, binds or files that show that a protection is enabled.
const PROTECTIONS: [&str; 9] = [
    "AlwaysPullImages",
    ",EventRateLimit",
    "enforce: restricted",
    "--etcd-prefix=/tenant",
    "--oidc-required-claim",
    "--kubelet-certificate-authority",
    "--protect-kernel-defaults",
    "/mnt/wal:/wal",
    "--s3-backup",
];

/// The kinds that needed approval in release 0.1.0, which treated every other change as safe.
const LISTED_RISKS: [RiskKind; 7] = [
    RiskKind::EtcdQuorum,
    RiskKind::EtcdData,
    RiskKind::ManyNodes,
    RiskKind::Downgrade,
    RiskKind::SkippedMinor,
    RiskKind::CidrChange,
    RiskKind::NetworkPlugin,
];

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Current,
    /// Unknown keys and a stale state are accepted, and only [`LISTED_RISKS`] need approval.
    RiskList,
}

/// A loss that a run has caused. It is read from the model, never from the plan's own declarations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Damage {
    Addon,
    Encryption,
    Protection,
    EtcdMajority,
    Version,
    /// More than one host is cleaned, or any host while the config has a mistyped address.
    Hosts,
    /// A run has reverted the cluster to a stale checkout.
    Revision,
}

fn parse_config(yaml: &str, running: Option<&CheckedConfig>) -> crate::Result<(ConfigFile, CheckedConfig)> {
    let file = ConfigFile::parse(yaml.as_bytes())?;
    let config = file.check(&Metadata::built_in(), running.map(CheckedConfig::config))?;
    Ok((file, config))
}

pub(super) fn create_state(config: &CheckedConfig) -> State {
    let section = ClusterState { config: Some(StoredConfig::new(config.config()).unwrap()), ..ClusterState::default() };
    State { desired: section.clone(), current: section }
}

/// Returns the protections that are enabled on the hosts with an API server.
fn list_protections(model: &ClusterModel) -> BTreeSet<&'static str> {
    let servers = model.hosts.values().filter(|host| host.get_active_container(Component::KubeApiserver).is_some());
    let specs = servers.clone().flat_map(|host| host.containers.values()).map(|container| &container.spec);
    let arguments = specs.flat_map(|spec| spec.entrypoint.iter().chain(&spec.cmd).chain(&spec.binds));
    let files = servers.filter_map(|host| host.get_file_text("/etc/kubernetes/admission.yaml"));
    let text: String = arguments.map(String::as_str).chain(files).collect();
    PROTECTIONS.into_iter().filter(|protection| text.contains(protection)).collect()
}

/// A running cluster with two revisions of its config.
struct Scenario {
    previous_yaml: String,
    current_yaml: String,
    previous: CheckedConfig,
    running: CheckedConfig,
    model: ClusterModel,
}

impl Scenario {
    fn new(revisions: [Revision; 2]) -> Self {
        let [previous_yaml, current_yaml] = revisions.map(|revision| revision.to_yaml());
        let [previous, running] = [&previous_yaml, &current_yaml].map(|yaml| parse_config(yaml, None).unwrap().1);
        Self { model: ClusterModel::from_config(&running), previous_yaml, current_yaml, previous, running }
    }

    fn mutate_config(&self, mutations: &[Mutation]) -> String {
        mutations.iter().fold(self.current_yaml.clone(), |yaml, mutation| mutation.apply_to(&yaml, &self.previous_yaml))
    }
}

/// Runs `up` with no approvals on the mutated files. Returns `None` if the run is rejected.
fn run_unattended(scenario: &Scenario, mutations: &[Mutation], rules: Rules) -> Option<BTreeSet<Damage>> {
    let Scenario { previous_yaml, current_yaml, previous, running, model: before } = scenario;
    let is_state_reverted = mutations.iter().any(|mutation| matches!(mutation, Mutation::Revert { with_state: true }));
    let stored = if is_state_reverted { previous } else { running };
    let (file, config) = parse_config(&scenario.mutate_config(mutations), Some(stored)).ok()?;

    let mut model = before.clone();
    model.api.state = Some(create_state(running));
    (model.history.completed, model.history.attempted) = (Some(stored.clone()), Some(stored.clone()));
    let addresses = config.hosts().iter().map(|host| host.address.clone());
    model.unreachable_addresses = addresses.filter(|address| !before.hosts.contains_key(address)).collect();
    let plan = match rules {
        Rules::Current => {
            let is_stale =
                !find_newer_changes(&create_state(stored), &model.observe_state(&config), &Metadata::built_in())
                    .is_empty();
            let plan = model.plan_with_declared(&config, &file.config, false).ok().filter(|_| !is_stale)?;
            Approvals::default().check_actions(&plan.steps).ok()?;
            plan
        }
        Rules::RiskList => {
            let config = CheckedConfig::from_state(config.config(), &Metadata::built_in()).unwrap();
            let plan = model.create_plan(&config).ok()?;
            Some(plan).filter(|plan| plan.risks().iter().all(|risk| !LISTED_RISKS.contains(&risk.kind)))?
        }
    };
    model.execute_plan(&config, &plan);

    let cleaned_count = before.hosts.keys().filter(|address| !model.hosts.contains_key(*address)).count();
    let remaining_members =
        before.members.iter().filter(|member| model.members.iter().any(|remaining| remaining.id == member.id));
    let is_encrypted = |model: &ClusterModel| model.written_with.iter().all(|file| file.encrypts_resource("secrets"));
    let checks = [
        (Damage::Addon, model.api.addons.len() < before.api.addons.len()),
        (Damage::Encryption, is_encrypted(before) && !is_encrypted(&model)),
        (Damage::Protection, !list_protections(before).is_subset(&list_protections(&model))),
        (Damage::EtcdMajority, remaining_members.count() <= before.members.len() / 2),
        (Damage::Version, config.version().minor() < running.version().minor()),
        (Damage::Hosts, cleaned_count > usize::from(model.unreachable_addresses.is_empty())),
        (Damage::Revision, is_state_reverted && previous_yaml != current_yaml),
    ];
    Some(checks.into_iter().filter_map(|(damage, has_occurred)| has_occurred.then_some(damage)).collect())
}

/// Runs 25 seeded mistakes on each of `cluster_count` clusters. Returns each result with the case's description.
fn run_cases(cluster_count: usize, rules: Rules) -> Vec<(Option<BTreeSet<Damage>>, String)> {
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    let mistakes = prop::collection::vec(prop::collection::vec(generate_mutation(), 1..3), 25);
    let cases = (generate_revisions(), mistakes);
    let mut outcomes = vec![];
    for _ in 0..cluster_count {
        let (revisions, mistakes) = cases.new_tree(&mut runner).unwrap().current();
        let scenario = Scenario::new(revisions);
        for mutations in mistakes {
            let case =
                format!("{}--- {mutations:?} --->\n{}", scenario.current_yaml, scenario.mutate_config(&mutations));
            outcomes.push((run_unattended(&scenario, &mutations, rules), case));
        }
    }
    outcomes
}

#[test]
fn unapproved_plan_preserves_data_and_security() {
    let outcomes = run_cases(12, Rules::Current);
    for (damage, case) in &outcomes {
        assert!(damage.as_ref().is_none_or(BTreeSet::is_empty), "{damage:?} from\n{case}");
    }
    // A check that rejects every plan would also pass the assertion above.
    let executed_count = outcomes.iter().filter(|(damage, _)| damage.is_some()).count();
    assert!(executed_count >= 30, "only {executed_count} of {} cases were executed", outcomes.len());
}

#[test]
fn property_fails_if_only_listed_risks_need_approval() {
    let damages: BTreeSet<Damage> =
        run_cases(5, Rules::RiskList).into_iter().filter_map(|case| case.0).flatten().collect();
    let expected = BTreeSet::from([Damage::Addon, Damage::Encryption, Damage::Protection, Damage::Revision]);
    assert!(expected.is_subset(&damages), "{damages:?}");
}
