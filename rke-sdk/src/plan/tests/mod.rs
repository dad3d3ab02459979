//! Tests of the planner against a model of a cluster.

mod addons;
mod config_mistakes;
mod hosts;
mod maintenance;
mod model;
mod mutations;
mod properties;
mod removal;
mod simulated_objects;
mod stale_state;

use self::model::ClusterModel;
use super::{Effect, Plan, RiskKind};
use crate::ErrorKind;
use crate::config::CheckedConfig;
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use crate::render::Component;

const OLD_VERSION: &str = "kubernetes_version: v1.30.5-rancher1-1";
const NEW_VERSION: &str = "kubernetes_version: v1.31.1-rancher1-1";
const MORE_PODS: &str = "services: {kubelet: {extra_args: {max-pods: 120}}}";

/// Host `n`, counted from 1, is at `10.0.n.1`. Its entry has the first letter of each role, or is empty to omit it.
fn create_config(roles: &[&str], rest: &str) -> CheckedConfig {
    let nodes = roles.iter().zip(1..).filter(|(roles, _)| !roles.is_empty()).map(|(letters, number): (_, usize)| {
        let roles: Vec<_> =
            ["etcd", "controlplane", "worker"].into_iter().filter(|role| letters.contains(&role[..1])).collect();
        let address = format!("10.{}.{}.1", number / 256, number % 256);
        format!("- {{address: {address}, hostname_override: host{number}, user: root, role: [{}]}}\n", roles.join(","))
    });
    let version = if rest.contains("kubernetes_version") { "" } else { OLD_VERSION };
    let file = ClusterConfig::from_yaml(&format!("nodes:\n{}{version}\n{rest}", nodes.collect::<String>())).unwrap();
    CheckedConfig::new(&file, &Metadata::built_in(), None).unwrap()
}

fn list_changes(plan: &Plan) -> Vec<String> {
    plan.steps().filter(|step| step.effect() != Effect::Support).map(|step| format!("{step:?}")).collect()
}

fn list_risk_kinds(before: (&[&str], &str), after: (&[&str], &str)) -> Vec<RiskKind> {
    let plan = ClusterModel::from_config(&create_config(before.0, before.1))
        .create_plan(&create_config(after.0, after.1))
        .unwrap();
    let mut kinds: Vec<RiskKind> = plan.risks().iter().map(|risk| risk.kind).collect();
    kinds.dedup();
    kinds
}

#[test]
fn flag_change_restarts_component_and_reports_config_key() {
    let plan = ClusterModel::from_config(&create_config(&["ec", "w"], ""))
        .create_plan(&create_config(&["ec", "w"], MORE_PODS))
        .unwrap();
    assert_eq!(list_changes(&plan), ["10.0.1.1: restart kubelet", "10.0.2.1: restart kubelet"]);
    assert!(plan.to_string().contains("add --max-pods=120  (services.kubelet.extra_args.max-pods)"), "{plan}");
}

#[test]
fn adding_and_removing_worker_changes_no_other_host() {
    let mut model = ClusterModel::from_config(&create_config(&["ecw", "ecw", "ecw"], ""));
    for roles in [&["ecw", "ecw", "ecw", "w"][..], &["ecw", "ecw", "ecw"]] {
        let plan = model.run_up(&create_config(roles, ""));
        assert!(plan.steps().all(|step| step.host().is_none_or(|host| host == "10.0.4.1")), "{plan}");
        assert!(plan.risks().is_empty() && !plan.is_empty());
    }
}

#[test]
fn removing_other_roles_does_not_change_etcd() {
    let plan = ClusterModel::from_config(&create_config(&["ecw", "ecw", "ecw"], ""))
        .run_up(&create_config(&["ecw", "ecw", "e"], ""));
    assert!(!list_changes(&plan).concat().contains("etcd"), "{plan}");
}

#[test]
fn upgrade_and_member_change_start_with_snapshot() {
    for after in [create_config(&["ecw", "w"], NEW_VERSION), create_config(&["ecw", "ew"], "")] {
        let plan = ClusterModel::from_config(&create_config(&["ecw", "w"], "")).create_plan(&after).unwrap();
        let position = |text: &str| plan.steps().position(|step| step.description().contains(text));
        let first_change = position("join etcd").or(position("restart etcd")).unwrap();
        assert!(position("take a snapshot").unwrap() < first_change, "{plan}");
    }
}

#[test]
fn risky_config_changes_need_approval() {
    let (three, five) = (&["ecw"; 3][..], &["ec", "w", "w", "w", "w"][..]);
    assert_eq!(list_risk_kinds((three, ""), (&["ecw", "cw", "cw"], "")), [RiskKind::EtcdQuorum]);
    assert_eq!(list_risk_kinds((three, ""), (&["ecw", "ecw", "cw"], "")), []);
    assert_eq!(list_risk_kinds((five, ""), (&five[..3], "")), [RiskKind::ManyNodes]);
    assert_eq!(list_risk_kinds((three, NEW_VERSION), (three, OLD_VERSION)), [RiskKind::Downgrade]);
    assert_eq!(
        list_risk_kinds((three, "kubernetes_version: v1.29.9-rancher1-1"), (three, NEW_VERSION)),
        [RiskKind::SkippedMinor]
    );
    assert_eq!(list_risk_kinds((three, ""), (three, NEW_VERSION)), []);
    assert_eq!(
        list_risk_kinds((three, ""), (three, "services: {kube-controller: {cluster_cidr: 10.52.0.0/16}}")),
        [RiskKind::CidrChange]
    );
    assert_eq!(list_risk_kinds((three, ""), (three, "network: {plugin: calico}")), [RiskKind::NetworkPlugin]);
    let other_prefix = "services: {kube-api: {extra_args: {etcd-prefix: /other}}}";
    assert_eq!(list_risk_kinds((three, ""), (three, other_prefix)), [RiskKind::EtcdData]);
}

#[test]
fn data_directory_change_is_rejected() {
    let error = ClusterModel::from_config(&create_config(&["ecw"], ""))
        .create_plan(&create_config(&["ecw"], "prefix_path: /opt/rke"))
        .unwrap_err();
    assert_eq!((error.kind(), error.host()), (ErrorKind::Refused, Some("10.0.1.1")));
}

#[test]
fn unreachable_host_causes_no_restarts() {
    let roles = ["ecw", "ecw", "ecw", "w"];
    for unreachable_address in ["10.0.2.1", "10.0.4.1"] {
        let mut model = ClusterModel::from_config(&create_config(&roles, ""));
        model.unreachable_addresses.insert(unreachable_address.into());
        let plan = model.create_plan(&create_config(&roles, "")).unwrap();
        assert!(plan.is_empty() && plan.unreachable().len() == 1, "{plan}");
    }
}

#[test]
fn unreachable_worker_defers_only_restarts_over_max_unavailable() {
    let mut model = ClusterModel::from_config(&create_config(&["ec", "w", "w"], ""));
    model.unreachable_addresses.insert("10.0.2.1".into());
    let desired = create_config(&["ec", "w", "w", "w"], &format!("{MORE_PODS}\naddons: 'kind: List'"));
    let plan = model.run_up(&desired);
    for expected_change in
        ["10.0.1.1: restart kubelet", "10.0.4.1: create kubelet", "cluster: apply add-on rke-user-addon"]
    {
        assert!(list_changes(&plan).contains(&expected_change.into()), "{plan}");
    }
    let deferred: Vec<_> = plan.deferred().iter().map(ToString::to_string).collect();
    let reason = "because 10.0.2.1 is down and upgrade_strategy.max_unavailable_worker allows 1";
    assert_eq!(deferred, [format!("10.0.3.1: restart kubelet, {reason}")]);

    model.unreachable_addresses.clear();
    assert_eq!(list_changes(&model.run_up(&desired)), ["10.0.2.1: restart kubelet", "10.0.3.1: restart kubelet"]);
}

#[test]
fn unreachable_member_is_removed_before_replacement_joins() {
    let mut model = ClusterModel::from_config(&create_config(&["ec", "e", "e"], ""));
    model.unreachable_addresses.insert("10.0.3.1".into());
    let changes = list_changes(&model.run_up(&create_config(&["ec", "e", "", "e"], "")));
    let position = |text: &str| changes.iter().position(|change| change.contains(text)).unwrap();
    assert!(position("remove etcd member etcd-host3") < position("10.0.4.1: join etcd"));
    assert_eq!(model.count_voters(), (3, 0));
}

#[test]
fn node_name_is_reusable_only_if_previous_host_is_unreachable() {
    let mut model = ClusterModel::from_config(&create_config(&["ec", "w"], ""));
    let yaml = create_config(&["ec", "w"], "").config().to_yaml().replace("10.0.2.1", "10.0.9.1");
    let replaced = CheckedConfig::new(&ClusterConfig::from_yaml(&yaml).unwrap(), &Metadata::built_in(), None).unwrap();
    assert_eq!(model.create_plan(&replaced).unwrap_err().kind(), ErrorKind::Refused);
    model.unreachable_addresses.insert("10.0.2.1".into());
    let plan = model.run_up(&replaced);
    assert!(model.api.nodes.contains_key("host2") && plan.warnings()[0].contains("10.0.2.1"), "{plan}");
}

#[test]
fn api_server_removal_is_deferred_if_another_is_down_or_update_only() {
    let (before, after) = (create_config(&["ecw", "c", "c"], ""), create_config(&["ecw", "c", "w"], ""));
    let mut model = ClusterModel::from_config(&before);
    assert!(!list_changes(&model.plan_with_update_only(&after, true).unwrap()).concat().contains("remove"));
    model.unreachable_addresses.insert("10.0.2.1".into());
    assert!(!list_changes(&model.create_plan(&after).unwrap()).concat().contains("remove"));
}

#[test]
fn taint_of_unreachable_host_is_applied_in_next_run() {
    let mut file = create_config(&["ec", "w"], "").config().clone();
    file.nodes_mut()[1].taints_mut().push(crate::models::Taint::default().with_key("a").with_effect("NoSchedule"));
    let tainted = CheckedConfig::new(&file, &Metadata::built_in(), None).unwrap();
    let mut model = ClusterModel::from_config(&create_config(&["ec", "w"], ""));
    model.unreachable_addresses.insert("10.0.2.1".into());
    model.run_up(&tainted);
    model.unreachable_addresses.clear();
    model.run_up(&tainted);
    assert_eq!(model.api.nodes["host2"].taints[0].key, "a");
}

#[test]
fn planning_fails_without_etcd_quorum() {
    let mut model = ClusterModel::from_config(&create_config(&["ecw"; 3], ""));
    model.unreachable_addresses.extend(["10.0.2.1".into(), "10.0.3.1".into()]);
    let error = model.create_plan(&create_config(&["ecw"], "")).unwrap_err();
    assert_eq!(
        (error.kind(), error.hints()),
        (ErrorKind::Refused, vec![&crate::Hint::RecoverEtcd, &crate::Hint::RestoreSnapshot])
    );
}

#[test]
fn restart_preserves_operator_cordon() {
    let mut model = ClusterModel::from_config(&create_config(&["ec", "w"], ""));
    model.api.nodes.get_mut("host2").unwrap().unschedulable = true;
    model.run_up(&create_config(&["ec", "w"], MORE_PODS));
    assert_eq!(model.api.nodes.values().map(|node| node.unschedulable).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn update_only_adds_workers_and_restarts_nothing() {
    let plan = ClusterModel::from_config(&create_config(&["ec", "w"], ""))
        .plan_with_update_only(&create_config(&["ec", "w", "w"], MORE_PODS), true)
        .unwrap();
    let container_steps = plan.steps().filter(|step| step.container().is_some());
    let expected = ["service-sidekick", "nginx-proxy", "kubelet", "kube-proxy"];
    assert_eq!(
        Vec::from_iter(container_steps.map(|step| format!("{step:?}"))),
        expected.map(|container| format!("10.0.3.1: create {container}"))
    );
    assert!(list_changes(&plan).iter().all(|change| change.starts_with("10.0.3.1")), "{plan}");
    assert_eq!(plan.deferred().len(), 2);
}

#[test]
fn differences_from_older_rke_releases_cause_no_restart() {
    let config = create_config(&["ecw"], "");
    let mut model = ClusterModel::from_config(&config);
    let containers = &mut model.hosts.get_mut("10.0.1.1").unwrap().containers;
    for live in containers.values_mut() {
        live.spec.env.retain(|entry| !entry.starts_with("RKE_ADMISSION") && !entry.contains("BR_NETFILTER"));
    }
    containers.get_mut(&Component::Etcd).unwrap().spec.set_flag("initial-cluster-state", "existing");
    containers.get_mut(&Component::EtcdSnapshots).unwrap().spec.image = "rancher/rke-tools:v0.1.96".into();
    let plan = model.create_plan(&config).unwrap();
    assert!(plan.is_empty(), "{plan}");
}

#[test]
fn plan_output_redacts_secrets() {
    let secrets = "private_registries: [{url: example.com, user: me, password: MARKER}]\n\
                   services: {etcd: {backup_config: {s3backupconfig: \
                   {endpoint: e, bucket_name: b, secret_key: MARKER}}}}";
    let plan =
        ClusterModel::from_config(&create_config(&["ecw"], "")).create_plan(&create_config(&["ecw"], secrets)).unwrap();
    let output = format!("{plan}{}", serde_json::to_string(&plan).unwrap());
    assert!(
        output.contains("RKE_KUBELET_DOCKER_CONFIG=<redacted>") && output.contains("S3_SECRET_KEY=<redacted>"),
        "{output}"
    );
    assert!(!output.contains("MARKER"));
}

#[test]
fn edge_count_is_linear_in_host_count() {
    let count_edges = |worker_count: usize| {
        let roles = [vec!["ec"; 3], vec!["w"; worker_count]].concat();
        let plan = ClusterModel::from_config(&create_config(&roles[..worker_count / 2], ""))
            .create_plan(&create_config(&roles, NEW_VERSION))
            .unwrap();
        plan.steps.iter().map(|step| step.dependencies.len()).sum::<usize>()
    };
    assert!(count_edges(200) < 11 * count_edges(20));
}
