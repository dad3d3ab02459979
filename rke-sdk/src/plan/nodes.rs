//! A Node's labels, annotations and taints.

use std::collections::BTreeMap;

use super::planner::{HostIndex, Planner};
use super::{Action, Reason, StepId};
use crate::config::Host;
use crate::models;
use crate::plan::observed::{CORDON_ANNOTATION, Node, Taint};
use crate::render::{Component, HostState};

const ROLE_PREFIX: &str = "node-role.kubernetes.io/";
/// Kubernetes sets the taints with these keys from a Node's own conditions.
const CONTROLLER_TAINT_PREFIXES: [&str; 2] = ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"];

/// The labels, annotations and taints to set on a Node or remove from it. The Node's other fields are unchanged.
#[derive(Clone, Default)]
pub(crate) struct NodeEdit {
    /// `None` removes the label.
    labels: BTreeMap<String, Option<String>>,
    annotations: BTreeMap<String, String>,
    add_taints: Vec<Taint>,
    remove_taints: Vec<Taint>,
    /// The host name of the Node that this one replaces after a rename.
    pub previous_name: Option<String>,
}

impl NodeEdit {
    /// `previous` is the Node of [`previous_name`](Self::previous_name), whose labels, taints and cordon are inherited.
    pub(crate) fn apply_to(&self, node: &Node, previous: Option<&Node>) -> Node {
        let mut node = node.clone();
        if let Some(previous) = previous {
            inherit_operator_settings(&mut node, previous);
        }
        for (key, value) in &self.labels {
            match value {
                Some(value) => node.labels.insert(key.clone(), value.clone()),
                None => node.labels.remove(key),
            };
        }
        node.annotations.extend(self.annotations.clone());
        node.taints.retain(|taint| !self.remove_taints.iter().any(|removed| has_same_key_and_effect(removed, taint)));
        for added in &self.add_taints {
            match node.taints.iter_mut().find(|taint| has_same_key_and_effect(taint, added)) {
                Some(taint) => taint.value.clone_from(&added.value),
                None => node.taints.push(added.clone()),
            }
        }
        node
    }
}

fn inherit_operator_settings(node: &mut Node, previous: &Node) {
    for (key, value) in &previous.labels {
        node.labels.entry(key.clone()).or_insert_with(|| value.clone());
    }
    let is_inherited = |taint: &&Taint| {
        !CONTROLLER_TAINT_PREFIXES.iter().any(|prefix| taint.key.starts_with(prefix))
            && !node.taints.iter().any(|own| has_same_key_and_effect(own, taint))
    };
    let inherited: Vec<Taint> = previous.taints.iter().filter(is_inherited).cloned().collect();
    node.taints.extend(inherited);
    node.unschedulable |= previous.unschedulable && !previous.annotations.contains_key(CORDON_ANNOTATION);
}

/// A Node has at most one taint of a key and an effect.
fn has_same_key_and_effect(left: &Taint, right: &Taint) -> bool {
    left.key == right.key && left.effect == right.effect
}

fn convert_taint(taint: &models::Taint) -> Taint {
    let to_string = |to_string: &Option<String>| to_string.clone().unwrap_or_default();
    let effect = taint.effect.as_ref().map(ToString::to_string).unwrap_or_default();
    Taint { key: to_string(&taint.key), value: to_string(&taint.value), effect, time_added: None }
}

fn get_roles(host: &Host) -> [bool; 3] {
    [host.etcd, host.control_plane, host.worker]
}

fn list_role_taints() -> [Taint; 2] {
    [("etcd", "NoExecute"), ("controlplane", "NoSchedule")].map(|(role, effect)| Taint {
        key: format!("{ROLE_PREFIX}{role}"),
        effect: effect.into(),
        ..Taint::default()
    })
}

impl Planner<'_> {
    /// Adds the step that waits for the host's Node and edits it, if the Node differs. Returns that step.
    pub(super) fn label_node(&mut self, index: HostIndex, api: &[StepId]) -> Vec<StepId> {
        let plan = &self.hosts[index];
        let (host, kubelet) = (plan.changes.host, plan.deployed.get(&Component::Kubelet).copied());
        let node = self.inputs.observed.find_node(host);
        let has_kubelet = kubelet.is_some() || plan.changes.observed.get_active_container(Component::Kubelet).is_some();
        if plan.node_edit_step.is_some()
            || !has_kubelet
            || self.is_rename_pending(index)
            || self.inputs.config.control_plane_hosts().next().is_none()
        {
            return plan.node_edit_step.into_iter().collect();
        }
        let is_new =
            plan.changes.observed.has_no_containers() || (node.is_none() && self.inputs.observed.api.is_some());
        let previous_name = plan.renamed_from.map(|previous| previous.name.clone());
        let edit = NodeEdit { previous_name, ..self.create_node_edit(host, &plan.changes.desired, is_new) };
        let previous_node = plan.renamed_from.and_then(|previous| self.inputs.observed.find_node(previous));
        let reasons = node.map(|node| describe_node_changes(node, &edit.apply_to(node, previous_node)));
        if reasons.as_ref().is_some_and(Vec::is_empty) {
            return vec![];
        }
        let registration: Vec<StepId> = kubelet.filter(|_| node.is_none()).into_iter().collect();
        let step = self.add_step_with_reasons(
            Some(host),
            Action::EditNode(Box::new(edit)),
            &[api, &registration],
            reasons.unwrap_or_default(),
        );
        self.hosts[index].node_edit_step = Some(step);
        vec![step]
    }

    /// Defers the Node changes of unreachable hosts. Node edits are derived from the changes since the last completed
    /// run, so this run must not be recorded as completed.
    pub(super) fn defer_unreachable_nodes(&mut self) {
        let Planner { inputs, .. } = *self;
        let get_node_settings =
            |host: &Host| (host.name.clone(), host.labels.clone(), host.taints.clone(), get_roles(host));
        for address in self.list_unreachable(|_| true) {
            let previous = inputs.history.completed.as_ref().and_then(|config| config.host(address));
            if let Some((_, host)) = previous
                .zip(inputs.config.host(address))
                .filter(|(old, new)| get_node_settings(old) != get_node_settings(new))
            {
                self.defer_change(
                    Some(host),
                    "change the node's name, roles, labels or taints",
                    "the host is unreachable",
                );
            }
        }
    }

    fn create_node_edit(&self, host: &Host, desired: &HostState, is_new: bool) -> NodeEdit {
        let history = self.inputs.history;
        let previous_hosts: Vec<&Host> =
            history.iter_configs().filter_map(|config| config.host(&host.address)).collect();
        let role_labels = ["etcd", "controlplane", "worker"].map(|role| format!("{ROLE_PREFIX}{role}"));
        let previous_labels = previous_hosts.iter().flat_map(|host| host.labels.keys().cloned()).chain(role_labels);
        let mut labels: BTreeMap<_, _> = previous_labels.map(|key| (key, None)).collect();
        labels.extend(desired.labels.iter().map(|(key, value)| (key.clone(), Some(value.clone()))));

        // A taint is added only once, because restoring one that the operator has removed could evict pods.
        let completed = history.completed.as_ref().and_then(|config| config.host(&host.address)).filter(|_| !is_new);
        let has_same_roles = completed.is_some_and(|old| get_roles(old) == get_roles(host));
        let was_added =
            |taint: &Taint| completed.is_some_and(|old| old.taints.iter().any(|old| convert_taint(old) == *taint));
        let mut add_taints: Vec<Taint> =
            desired.taints.iter().map(convert_taint).filter(|taint| !was_added(taint)).collect();
        add_taints.extend(desired.role_taints.iter().filter(|_| !has_same_roles).map(convert_taint));
        let desired_taints: Vec<Taint> = desired.taints.iter().chain(&desired.role_taints).map(convert_taint).collect();
        let previous_taints = previous_hosts
            .iter()
            .flat_map(|host| &host.taints)
            .map(convert_taint)
            .chain(list_role_taints().into_iter().filter(|_| !has_same_roles));
        let remove_taints = previous_taints
            .filter(|old| !desired_taints.iter().any(|desired| has_same_key_and_effect(old, desired)))
            .collect();
        NodeEdit { labels, annotations: desired.annotations.clone(), add_taints, remove_taints, previous_name: None }
    }
}

fn describe_node_changes(before: &Node, after: &Node) -> Vec<Reason> {
    let list_entries = |node: &Node| {
        let labels = node.labels.iter().map(|(key, value)| (format!("label {key}={value}"), "nodes.labels"));
        let annotations = node.annotations.iter().map(|(key, value)| (format!("annotation {key}={value}"), "nodes"));
        let taints = node
            .taints
            .iter()
            .map(|taint| (format!("taint {}={}:{}", taint.key, taint.value, taint.effect), "nodes.taints"));
        let cordon = node.unschedulable.then(|| ("cordon".to_owned(), "nodes.hostname_override"));
        labels.chain(annotations).chain(taints).chain(cordon).collect::<BTreeMap<_, _>>()
    };
    let (before, after) = (list_entries(before), list_entries(after));
    let dropped = before.iter().filter(|(entry, _)| !after.contains_key(*entry)).map(|entry| ("drop", entry));
    let added = after.iter().filter(|(entry, _)| !before.contains_key(*entry)).map(|entry| ("add", entry));
    (dropped.chain(added))
        .map(|(verb, (entry, field))| {
            Reason::new(
                format!("{verb} {entry}"),
                Some(if entry.contains(ROLE_PREFIX) { "nodes.role" } else { *field }),
            )
        })
        .collect()
}
