//! Destructive steps run last, and only after the replacement is healthy.

use super::model::ClusterModel;
use super::{create_config, list_changes};
use crate::config::CheckedConfig;
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use crate::plan::{Impact, Plan, RiskKind, StepId};

/// Whether the step that matches `later` cannot start until the one that matches `earlier` has succeeded.
fn depends_on(plan: &Plan, later: &str, earlier: &str) -> bool {
    let find_index = |text: &str| {
        let index = plan.steps.iter().position(|step| format!("{step:?}").contains(text));
        StepId(index.unwrap_or_else(|| panic!("no step matches `{text}` in\n{plan}")))
    };
    let (mut pending, target) = (plan.steps[find_index(later).0].dependencies.clone(), find_index(earlier));
    while let Some(id) = pending.pop() {
        if id == target {
            return true;
        }
        pending.extend(plan.steps[id.0].dependencies.iter().filter(|&&dependency| dependency >= target));
    }
    false
}

fn rename_host(config: &CheckedConfig, old: &str, new: &str) -> CheckedConfig {
    let file = ClusterConfig::from_yaml(&config.config().to_yaml().replace(old, new)).unwrap();
    CheckedConfig::new(&file, &Metadata::built_in(), None).unwrap()
}

#[test]
fn drain_is_deferred_while_added_host_is_unreachable() {
    let mut model = ClusterModel::from_config(&create_config(&["ec", "w"], ""));
    model.unreachable_addresses.insert("10.0.3.1".into());
    let plan = model.run_up(&create_config(&["ec", "", "w"], ""));
    assert!(plan.steps().all(|step| step.impact() == Impact::None), "{plan}");
    assert!(plan.deferred()[0].to_string().ends_with("the added host 10.0.3.1 is unreachable"), "{plan}");
}

#[test]
fn unjoined_host_counts_as_added_in_later_run() {
    let mut model = ClusterModel::from_config(&create_config(&["ec", "w"], ""));
    model.unreachable_addresses.insert("10.0.3.1".into());
    model.run_up(&create_config(&["ec", "w", "w"], ""));
    model.run_up(&create_config(&["ec", "", "w"], ""));
    assert!(model.hosts.contains_key("10.0.2.1"));
}

#[test]
fn removed_host_is_cordoned_after_replacement_is_ready() {
    let plan = ClusterModel::from_config(&create_config(&["ec", "w"], "")).run_up(&create_config(&["ec", "", "w"], ""));
    assert!(depends_on(&plan, "10.0.2.1: cordon", "10.0.3.1: wait until the node is Ready"));
    assert!(plan.risks().is_empty());
}

#[test]
fn failed_member_removal_waits_for_reachable_replacement() {
    let mut model = ClusterModel::from_config(&create_config(&["ec", "e", "e"], ""));
    model.unreachable_addresses.extend(["10.0.3.1".into(), "10.0.4.1".into()]);
    let plan = model.run_up(&create_config(&["ec", "e", "", "e"], ""));
    assert_eq!((list_changes(&plan), model.members.len()), (vec![], 3));
}

#[test]
fn renamed_node_is_drained_and_inherits_cordon_and_labels() {
    let before = create_config(&["ec", "w"], "");
    let mut model = ClusterModel::from_config(&before);
    let node = model.api.nodes.get_mut("host2").unwrap();
    node.unschedulable = true;
    node.labels.insert("rack".into(), "seven".into());
    let after = rename_host(&before, "host2", "renamed");
    assert!(model.plan_with_update_only(&after, true).unwrap().steps().all(|step| step.host().is_none()));

    let plan = model.run_up(&after);
    assert!(depends_on(&plan, "restart kubelet", "10.0.2.1: drain"));
    assert!(depends_on(&plan, "delete node host2", "wait until the node is Ready"));
    assert_eq!(Vec::from_iter(model.api.nodes.keys()), ["host1", "renamed"]);
    let node = &model.api.nodes["renamed"];
    assert!(node.unschedulable && node.labels["rack"] == "seven");
    assert!(model.create_plan(&after).unwrap().is_empty());
}

#[test]
fn disabling_encryption_follows_snapshot_and_needs_approval_only_if_implicit() {
    let encryption =
        |is_enabled| format!("services: {{kube-api: {{secrets_encryption_config: {{enabled: {is_enabled}}}}}}}");
    let running = ClusterModel::from_config(&create_config(&["ecw"], &encryption(true)));
    let plan = running.clone().create_plan(&create_config(&["ecw"], "")).unwrap();
    assert!(depends_on(&plan, "restart kube-apiserver", "take a snapshot"));
    assert_eq!(Vec::from_iter(plan.risks().iter().map(|risk| risk.kind)), [RiskKind::Encryption]);
    let json = serde_json::to_value(&plan).unwrap();
    let step = json["steps"].as_array().unwrap().iter().find(|step| step["impact"] == "destructive").unwrap();
    assert_eq!((&step["losses"][0]["kind"], &step["losses"][0]["name"]), (&"encryption".into(), &"secrets".into()));

    let declared = ClusterConfig::from_yaml(&encryption(false)).unwrap();
    let plan =
        running.clone().plan_with_declared(&create_config(&["ecw"], &encryption(false)), &declared, false).unwrap();
    assert!(plan.risks().is_empty() && plan.to_string().contains("loss: all secrets"), "{plan}");
}

#[test]
fn plan_reports_unknown_node() {
    let mut model = ClusterModel::from_config(&create_config(&["ec", "w"], ""));
    let node = model.api.nodes["host2"].clone();
    model.run_up(&create_config(&["ec"], ""));
    model.api.nodes.insert("host2".into(), node);
    let plan = model.create_plan(&create_config(&["ec"], "")).unwrap();
    assert!(plan.unknown_nodes() == ["host2"] && plan.to_string().starts_with("Unknown node: host2"), "{plan}");
}
