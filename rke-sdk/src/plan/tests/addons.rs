//! The planner's decisions on applying, repairing and removing add-ons.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::model::ClusterModel;
use super::simulated_objects::list_ids;
use super::{create_config, list_changes};
use crate::config::CheckedConfig;
use crate::plan::{Action, Plan, StepId};
use crate::render::{Addon, AddonKind, Component, Manifest};

const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}}";
const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: orders, namespace: shop}}";
const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}}";
const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
                   metadata: {name: carts.example.com}, spec: {group: example.com, names: {kind: Cart}}}";
const CART: &str = "{apiVersion: example.com/v1, kind: Cart, metadata: {name: first, namespace: default}}";
const DNS_SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: kube-dns}}";
const INCLUDES: &str = "addons_include: [included.yml]";

fn join_documents(objects: &[&str]) -> String {
    objects.join("\n---\n")
}

fn create_deployment(name: &str) -> String {
    format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}}}")
}

/// Returns a one-host config with `objects` in `addons`.
fn create_addon_config(objects: &[&str], rest: &str) -> CheckedConfig {
    let addons = if objects.is_empty() { String::new() } else { format!("addons: {:?}", join_documents(objects)) };
    create_config(&["ecw"], &format!("{addons}\n{rest}"))
}

fn create_addon(kind: AddonKind, objects: &[&str]) -> Vec<Addon> {
    vec![Addon { kind, manifest: Manifest::Text(join_documents(objects).into()) }]
}

fn create_model(config: &CheckedConfig, other_addons: Vec<Addon>) -> ClusterModel {
    let mut model = ClusterModel::default();
    model.other_addons = other_addons;
    model.run_up(config);
    model.other_addons.clear();
    model
}

fn list_approvals(plan: &Plan) -> Vec<String> {
    plan.risks().iter().map(|risk| format!("{}={}", risk.kind.name(), risk.name)).collect()
}

fn list_descriptions(plan: &Plan) -> Vec<String> {
    plan.steps().skip(1).map(|step| step.description()).collect()
}

#[test]
fn user_addon_removal_reports_losses_and_follows_snapshot() {
    let mut model = ClusterModel::from_config(&create_addon_config(&[NAMESPACE, SETTINGS, CRD], ""));
    model.objects.apply_manifest(&join_documents(&[SECRET, CLAIM, CART]));
    let plan = model.create_plan(&create_addon_config(&[], "")).unwrap();
    assert_eq!(list_descriptions(&plan), ["take a snapshot before the add-on removal", "remove add-on rke-user-addon"]);
    let expected = ["addon=rke-user-addon", "crd=carts.example.com", "namespace=shop", "volume=shop/data"];
    assert_eq!(list_approvals(&plan), expected);
    for name in ["ConfigMap shop/settings", "Secret shop/orders", "Cart default/first"] {
        assert!(plan.risks().iter().any(|risk| risk.description.contains(name)), "{name} is not in\n{plan}");
    }
}

#[test]
fn moved_manifest_deletes_nothing_and_needs_no_approval() {
    let mut model = ClusterModel::from_config(&create_addon_config(&[NAMESPACE, SETTINGS], ""));
    model.objects.apply_manifest(SECRET);
    let before = model.objects.get_ids();
    model.other_addons = create_addon(AddonKind::UserIncludes, &[NAMESPACE, SETTINGS]);
    let plan = model.run_up(&create_addon_config(&[], INCLUDES));
    assert_eq!(list_descriptions(&plan), ["apply add-on rke-user-includes-addons", "remove add-on rke-user-addon"]);
    assert_eq!((plan.risks(), model.objects.get_ids()), (&[][..], before));
}

#[test]
fn dns_switch_waits_for_replacement_and_keeps_shared_service() {
    let (kube_dns, core_dns) = (create_deployment("kube-dns"), create_deployment("coredns"));
    let previous = create_addon(AddonKind::KubeDns, &[DNS_SERVICE, &kube_dns]);
    let mut model = create_model(&create_addon_config(&[], "dns: {provider: kube-dns}"), previous);
    model.other_addons = create_addon(AddonKind::CoreDns, &[DNS_SERVICE, &core_dns]);
    let desired = create_addon_config(&[], "");
    let omitted = model.plan_with_declared(&desired, &Default::default(), false).unwrap();
    assert!(list_approvals(&omitted).contains(&"addon=rke-kube-dns-addon".into()), "{omitted}");

    let plan = model.run_up(&desired);
    let expected = [
        "apply add-on rke-coredns-addon",
        "wait until add-on rke-coredns-addon is ready",
        "take a snapshot before the add-on removal",
        "remove add-on rke-kube-dns-addon",
    ];
    assert_eq!((list_descriptions(&plan), plan.risks()), (expected.map(String::from).into(), &[][..]));
    assert_eq!(model.objects.get_ids(), list_ids(&join_documents(&[DNS_SERVICE, &core_dns])).into_iter().collect());
}

#[test]
fn provider_none_needs_approval_only_for_cascading_deletions() {
    let mut model =
        create_model(&create_addon_config(&[], ""), create_addon(AddonKind::Ingress, &[NAMESPACE, SETTINGS]));
    let desired = create_addon_config(&[], "ingress: {provider: none}");
    let plan = model.create_plan(&desired).unwrap();
    assert_eq!((list_changes(&plan).len(), plan.risks()), (1, &[][..]));
    model.objects.apply_manifest(&join_documents(&[SECRET, CLAIM]));
    assert_eq!(list_approvals(&model.create_plan(&desired).unwrap()), ["namespace=shop", "volume=shop/data"]);
}

#[test]
fn removal_is_deferred_while_api_is_down() {
    let mut model = ClusterModel::from_config(&create_addon_config(&[NAMESPACE], ""));
    model.hosts.get_mut("10.0.1.1").unwrap().containers.remove(&Component::KubeApiserver);
    let plan = model.run_up(&create_addon_config(&[], ""));
    assert!(plan.warnings().concat().contains("rke-user-addon is disabled"), "{:?}", plan.warnings());
    assert_eq!(model.objects.get_ids().len(), 1);
    assert_eq!(
        list_approvals(&model.create_plan(&create_addon_config(&[], "")).unwrap()),
        ["addon=rke-user-addon", "namespace=shop"]
    );
}

#[test]
fn removal_is_deferred_while_enabled_manifest_is_invalid() {
    let mut model = ClusterModel::from_config(&create_addon_config(&[NAMESPACE], ""));
    model.other_addons = create_addon(AddonKind::UserIncludes, &["kind: Namespace"]);
    let plan = model.run_up(&create_addon_config(&[], INCLUDES));
    assert!(plan.deferred()[0].to_string().contains("invalid manifest"), "{plan}");
    assert_eq!(model.objects.get_ids().len(), 1);
}

#[test]
fn deleted_object_is_repaired() {
    let desired = create_addon_config(&[NAMESPACE, SETTINGS], "");
    let mut model = ClusterModel::from_config(&desired);
    model.objects.delete_object(&list_ids(SETTINGS)[0]);
    let plan = model.run_up(&desired);
    assert!(
        plan.to_string().contains("repair add-on rke-user-addon\n      ConfigMap shop/settings was deleted\n"),
        "{plan}"
    );
    assert!(model.create_plan(&desired).unwrap().is_empty());
}

#[test]
fn user_object_is_repaired_after_built_in_addon_overwrites_it() {
    let desired = create_addon_config(&[DNS_SERVICE], "");
    let mut model = create_model(&desired, create_addon(AddonKind::CoreDns, &[DNS_SERVICE]));
    model.other_addons = create_addon(AddonKind::CoreDns, &[DNS_SERVICE, SETTINGS]);
    let plan = model.create_plan(&desired).unwrap();
    assert_eq!(list_descriptions(&plan), ["apply add-on rke-coredns-addon", "repair add-on rke-user-addon"]);
}

#[test]
fn included_addon_does_not_depend_on_addon_that_needs_its_crds() {
    for (object, is_dependency_expected) in [(SETTINGS, true), (CART, false)] {
        let mut model = create_model(&create_addon_config(&[], ""), vec![]);
        model.other_addons = create_addon(AddonKind::UserIncludes, &[CRD]);
        let plan = model.create_plan(&create_addon_config(&[object], INCLUDES)).unwrap();
        let first = plan.steps.iter().position(|step| matches!(step.action, Action::ApplyAddon { .. })).unwrap();
        assert_eq!(plan.steps[first + 1].dependencies.contains(&StepId(first)), is_dependency_expected, "{object}");
    }
}

fn generate_objects() -> impl Strategy<Value = Vec<&'static str>> {
    let objects = [NAMESPACE, SETTINGS, SECRET, CLAIM, CRD, CART, DNS_SERVICE];
    prop::sample::subsequence(objects.to_vec(), 1..=objects.len())
}

proptest! {
    #![proptest_config(Config {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn removal_runs_last_keeps_declared_objects_and_reports_all_deletions(
        removed in generate_objects(), current in generate_objects(), foreign in generate_objects(),
    ) {
        let mut model = ClusterModel::from_config(&create_addon_config(&removed, ""));
        model.objects.apply_manifest(&join_documents(&foreign));
        let before = model.objects.get_ids();
        model.other_addons = create_addon(AddonKind::UserIncludes, &current);
        let plan = model.run_up(&create_addon_config(&[], &format!("{INCLUDES}\n{}", super::MORE_PODS)));
        let after = model.objects.get_ids();
        prop_assert!(list_ids(&join_documents(&current)).iter().all(|id| after.contains(id)), "{}", plan);
        for id in before.difference(&after) {
            let is_reported = plan.risks().iter().any(|risk| risk.description.contains(&id.to_string()));
            prop_assert!(is_reported, "{} in\n{}", id, plan);
        }
        let mut is_required = vec![false; plan.steps.len()];
        *is_required.last_mut().unwrap() = matches!(plan.steps.last().unwrap().action, Action::RemoveAddon(_));
        for (index, step) in plan.steps.iter().enumerate().rev() {
            prop_assert!(is_required[index], "the removal does not wait for {:?}", step);
            step.dependencies.iter().for_each(|dependency| is_required[dependency.0] = true);
        }
    }
}
