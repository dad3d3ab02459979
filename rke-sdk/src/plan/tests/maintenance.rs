//! The plans of maintenance operations.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::create_config;
use super::model::ClusterModel;
use crate::config::{CheckedConfig, Host};
use crate::etcd_types::{Alarm, AlarmKind};
use crate::plan::maintenance::{
    MaintenanceAction, MaintenanceInputs, MaintenanceSettings, Resume, plan_defragmentation, plan_maintenance,
    plan_recovery,
};
use crate::plan::observed::ObservedCluster;
use crate::plan::{Action, Loss, Plan, RiskKind};
use crate::{ErrorKind, Result};

/// A converged cluster in which the hosts at `down_indexes` are unreachable and NotReady.
struct Scenario {
    config: CheckedConfig,
    model: ClusterModel,
    observed: ObservedCluster,
}

impl Scenario {
    fn new(roles: &[&str], settings: &str, down_indexes: &[usize]) -> Self {
        let config = create_config(roles, settings);
        let mut model = ClusterModel::from_config(&config);
        for host in down_indexes.iter().map(|&index| &config.hosts()[index]) {
            model.unreachable_addresses.insert(host.address.clone());
            model.api.nodes.get_mut(&host.name).unwrap().ready = false;
        }
        Self { observed: model.observe_state(&config), config, model }
    }

    fn to_inputs(&self) -> MaintenanceInputs<'_> {
        MaintenanceInputs { config: &self.config, history: &self.model.history, observed: &self.observed }
    }

    fn plan_maintenance(&self, hosts: &[&Host]) -> Result<Plan> {
        let resume = Resume { waits_for_reboot: false, timeout: Duration::ZERO };
        plan_maintenance(&self.to_inputs(), hosts, &MaintenanceSettings { drain: None, resume })
    }
}

fn list_batches(plan: &Plan) -> Vec<Vec<String>> {
    let batches = plan.steps.iter().filter_map(|step| match &step.action {
        Action::Maintenance(action) => match &**action {
            MaintenanceAction::BeginBatch { addresses, .. } => Some(addresses.clone()),
            _ => None,
        },
        _ => None,
    });
    batches.collect()
}

fn list_steps(plan: &Plan) -> Vec<String> {
    plan.steps().map(|step| format!("{step:?}")).collect()
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn batches_respect_quorum_and_limits(
        hosts in prop::collection::vec(
            (prop::sample::select(&["e", "c", "w", "w", "ec", "ecw"][..]), prop::bool::weighted(0.1), any::<bool>()),
            1..9,
        ),
        worker_limit in 1..4_usize,
        control_plane_limit in 1..4_usize,
    ) {
        let hosts = [&[("ecw", false, true)], &hosts[..]].concat();
        let roles: Vec<_> = hosts.iter().map(|(roles, ..)| *roles).collect();
        let down_indexes: Vec<_> = (0..hosts.len()).filter(|&index| hosts[index].1).collect();
        let settings = format!(
            "upgrade_strategy: {{max_unavailable_worker: {worker_limit}, max_unavailable_controlplane: {control_plane_limit}}}"
        );
        let scenario = Scenario::new(&roles, &settings, &down_indexes);
        let all_hosts = scenario.config.hosts();
        let selected: Vec<_> = all_hosts.iter().zip(&hosts).filter(|(_, entry)| entry.2).map(|(host, _)| host).collect();
        let plan = match scenario.plan_maintenance(&selected) {
            Ok(plan) => plan,
            Err(error) => {
                prop_assert!(error.kind() == ErrorKind::Refused && !down_indexes.is_empty(), "{error}");
                return Ok(());
            }
        };
        let batches = list_batches(&plan);
        let mut planned = batches.concat();
        planned.sort();
        prop_assert_eq!(planned, Vec::from_iter(selected.iter().map(|host| host.address.clone())));

        let mut down: BTreeSet<&str> = down_indexes.iter().map(|&index| all_hosts[index].address.as_str()).collect();
        for batch in &batches {
            let count = |has_role: fn(&Host) -> bool| {
                let members = all_hosts.iter().filter(|host| has_role(host));
                let already_down = members.clone().filter(|host| down.contains(host.address.as_str())).count();
                let is_down = |host: &&Host| down.contains(host.address.as_str()) || batch.contains(&host.address);
                (members.clone().count(), already_down, members.filter(is_down).count())
            };
            let (etcd, servers, workers) =
                (count(|host| host.etcd), count(|host| host.control_plane), count(|host| host.worker));
            for ((_, before, during), limit) in [(etcd, 1), (servers, control_plane_limit), (workers, worker_limit)] {
                prop_assert!(during == before || during <= limit, "{plan}");
            }
            let keeps_api = etcd.0 - etcd.2 > etcd.0 / 2 && servers.2 < servers.0;
            let is_downtime = |risk: &Loss| risk.kind == RiskKind::Downtime && batch.contains(&risk.name);
            prop_assert_eq!(keeps_api, !plan.risks().iter().any(is_downtime), "{}", plan);
            down.retain(|address| batch.iter().all(|other| other != address));
        }
    }
}

#[test]
fn maintenance_starts_with_failed_host_and_ends_servers_with_leader() {
    let mut scenario =
        Scenario::new(&["w", "w", "ec", "ec", "ec"], "upgrade_strategy: {max_unavailable_worker: 2}", &[4]);
    scenario.observed.hosts.get_mut("10.0.3.1").unwrap().is_etcd_leader = true;
    let hosts: Vec<_> = scenario.config.hosts().iter().collect();
    let expected = [&["10.0.5.1"][..], &["10.0.4.1"], &["10.0.3.1"], &["10.0.1.1", "10.0.2.1"]];
    assert_eq!(list_batches(&scenario.plan_maintenance(&hosts).unwrap()), expected);
    let error = scenario.plan_maintenance(&hosts[..4]).unwrap_err().to_string();
    assert!(error.contains("etcd's quorum allows 1 unavailable at a time, and these already are: 10.0.5.1"), "{error}");
}

#[test]
fn defragmentation_with_failed_member_needs_no_space_alarm() {
    let mut scenario = Scenario::new(&["ec"; 3], "", &[2]);
    assert_eq!(plan_defragmentation(&scenario.to_inputs()).unwrap_err().kind(), ErrorKind::Refused);
    scenario.observed.alarms.push(Alarm { member_id: 1, kind: AlarmKind::NoSpace });
    let plan = plan_defragmentation(&scenario.to_inputs()).unwrap();
    assert_eq!(list_steps(&plan)[1..3], ["10.0.1.1: defragment etcd", "10.0.2.1: defragment etcd"]);
    assert!(plan.risks().is_empty() && plan.warnings()[0].contains("etcd-host3"));
    scenario.observed.alarms.push(Alarm { member_id: 1, kind: AlarmKind::Corrupt });
    assert!(plan_defragmentation(&scenario.to_inputs()).unwrap_err().to_string().contains("CORRUPT"));
}

#[test]
fn recovery_needs_lost_quorum_and_approval_for_newer_data() {
    let plan = |scenario: &Scenario, indexes: &[(&str, u64)]| {
        let indexes: BTreeMap<_, _> = indexes.iter().map(|(address, index)| ((*address).into(), *index)).collect();
        plan_recovery(&scenario.to_inputs(), &scenario.config.hosts()[0], &indexes)
    };
    assert_eq!(plan(&Scenario::new(&["ec"; 5], "", &[3, 4]), &[]).unwrap_err().kind(), ErrorKind::Refused);
    let scenario = Scenario::new(&["ec"; 5], "", &[2, 3, 4]);
    let list_risks = |indexes| Vec::from_iter(plan(&scenario, indexes).unwrap().risks().iter().map(|risk| risk.kind));
    assert_eq!(list_risks(&[("10.0.1.1", 7), ("10.0.2.1", 7)]), []);
    assert_eq!(list_risks(&[("10.0.1.1", 7), ("10.0.2.1", 8)]), [RiskKind::EtcdData]);
    assert_eq!(list_risks(&[("10.0.2.1", 8)]), [RiskKind::EtcdData]);
    let expected = [
        "10.0.1.1: check for etcd's data",
        "10.0.1.1: stop etcd",
        "10.0.2.1: stop etcd",
        "10.0.1.1: keep a copy of etcd's data",
        "10.0.1.1: start etcd as the only member",
        "10.0.1.1: restart kube-apiserver",
    ];
    assert_eq!(list_steps(&plan(&scenario, &[]).unwrap())[..6], expected);
}
