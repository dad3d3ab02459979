//! The rules of role templates and global roles.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{CATALOG, GLOBAL_ROLES, MANAGEMENT, RBAC, ROLE_TEMPLATES, Resource};
use crate::mock::store::Key;

pub(super) const WILDCARD: &str = "*";
const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update", "patch", "delete"];

/// One verb on one resource. `group`, `plural` and `verb` can each be [`WILDCARD`].
#[derive(Clone, PartialEq)]
pub(super) struct Rule {
    pub group: String,
    pub plural: String,
    pub verb: String,
    /// Restricts the rule to the object with this name.
    pub name: Option<String>,
}

impl Rule {
    pub fn new(resource: Resource, verb: &str, name: Option<&str>) -> Self {
        let [group, plural, verb] = [resource.group, resource.plural, verb].map(str::to_owned);
        Self { group, plural, verb, name: name.map(str::to_owned) }
    }

    pub fn applies_to(&self, resource: Resource) -> bool {
        matches_pattern(&self.group, resource.group) && matches_pattern(&self.plural, resource.plural)
    }

    /// Returns whether this rule allows everything that `other` allows.
    pub fn covers(&self, other: &Self) -> bool {
        matches_pattern(&self.group, &other.group)
            && matches_pattern(&self.plural, &other.plural)
            && matches_pattern(&self.verb, &other.verb)
            && (self.name.is_none() || self.name == other.name)
    }
}

fn matches_pattern(pattern: &str, value: &str) -> bool {
    pattern == WILDCARD || pattern == value
}

/// An API group, resource plurals and verbs.
type RuleGroup = (&'static str, &'static [&'static str], &'static [&'static str]);

struct BuiltInRole {
    name: &'static str,
    inherited_role: Option<&'static str>,
    /// Limited to the resources that the mock stores.
    rules: &'static [RuleGroup],
}

const fn define_role(
    name: &'static str,
    inherited_role: Option<&'static str>,
    rules: &'static [RuleGroup],
) -> BuiltInRole {
    BuiltInRole { name, inherited_role, rules }
}

const CORE_WORKLOADS: &[&str] = &["configmaps", "persistentvolumeclaims", "pods", "serviceaccounts", "services"];
const APPS_WORKLOADS: &[&str] = &["daemonsets", "deployments"];
const PROJECT_BINDINGS: &[&str] = &["projectroletemplatebindings"];
const READ_STORAGE_CLASSES: RuleGroup = ("storage.k8s.io", &["storageclasses"], READ);
const READ_CHARTS: RuleGroup = (CATALOG, &["apps", "clusterrepos", "operations"], READ);
const READ_NODES: RuleGroup = ("", &["nodes"], READ);
const READ_MANAGED_NODES: RuleGroup = (MANAGEMENT, &["nodes", "nodepools"], READ);
const CREATE_NAMESPACES: RuleGroup = ("", &["namespaces"], &["create"]);
const MANAGE_CLAIMS: RuleGroup = ("", &["persistentvolumeclaims"], &[WILDCARD]);

const BUILT_IN_TEMPLATES: &[BuiltInRole] = &[
    // Kubernetes' default roles.
    define_role(
        "view",
        None,
        &[("", CORE_WORKLOADS, READ), ("", &["namespaces"], READ), ("apps", APPS_WORKLOADS, READ)],
    ),
    define_role(
        "edit",
        Some("view"),
        &[
            ("", CORE_WORKLOADS, WRITE),
            ("apps", APPS_WORKLOADS, WRITE),
            ("", &["secrets"], READ),
            ("", &["secrets"], WRITE),
        ],
    ),
    define_role(
        "admin",
        Some("edit"),
        &[(RBAC, &["roles", "rolebindings"], READ), (RBAC, &["roles", "rolebindings"], WRITE)],
    ),
    define_role("cluster-admin", None, &[(WILDCARD, &[WILDCARD], &[WILDCARD])]),
    // Rancher's roles.
    define_role("cluster-owner", Some("cluster-admin"), &[(MANAGEMENT, &["clusters"], &["own"])]),
    define_role(
        "cluster-member",
        Some("nodes-view"),
        &[
            (MANAGEMENT, &["clusterroletemplatebindings"], READ),
            (MANAGEMENT, &["projects"], &["create"]),
            (CATALOG, &["clusterrepos"], READ),
            READ_STORAGE_CLASSES,
        ],
    ),
    define_role("nodes-view", None, &[READ_NODES, READ_MANAGED_NODES]),
    define_role(
        "project-owner",
        Some("admin"),
        &[
            (MANAGEMENT, &["projects"], &["own"]),
            (MANAGEMENT, PROJECT_BINDINGS, &[WILDCARD]),
            CREATE_NAMESPACES,
            MANAGE_CLAIMS,
            READ_CHARTS,
            READ_NODES,
            READ_STORAGE_CLASSES,
        ],
    ),
    define_role(
        "project-member",
        Some("edit"),
        &[(MANAGEMENT, PROJECT_BINDINGS, READ), CREATE_NAMESPACES, MANAGE_CLAIMS, READ_CHARTS, READ_STORAGE_CLASSES],
    ),
    define_role("read-only", Some("view"), &[(MANAGEMENT, PROJECT_BINDINGS, READ), READ_CHARTS, READ_STORAGE_CLASSES]),
];

/// Only the read permissions. The mock does not let a standard user create clusters or cloud credentials.
const BUILT_IN_GLOBAL_ROLES: &[BuiltInRole] = &[
    define_role("user-base", None, &[(MANAGEMENT, &["features", "settings"], READ)]),
    define_role(
        "user",
        Some("user-base"),
        &[
            (MANAGEMENT, &["kontainerdrivers", "nodedrivers", "roletemplates"], READ),
            (MANAGEMENT, &["podsecurityadmissionconfigurationtemplates"], READ),
            (CATALOG, &["clusterrepos"], READ),
        ],
    ),
];

/// Returns the rules of the role template `name`, including those that it inherits.
pub(super) fn list_template_rules(rancher: &Rancher, name: &str) -> Vec<Rule> {
    list_rules(rancher, ROLE_TEMPLATES, BUILT_IN_TEMPLATES, name)
}

pub(super) fn list_global_role_rules(rancher: &Rancher, name: &str) -> Vec<Rule> {
    list_rules(rancher, GLOBAL_ROLES, BUILT_IN_GLOBAL_ROLES, name)
}

fn list_rules(rancher: &Rancher, resource: Resource, built_in_roles: &[BuiltInRole], name: &str) -> Vec<Rule> {
    let (mut rules, mut pending_names, mut visited_names) = (Vec::new(), vec![name], BTreeSet::new());
    while let Some(name) = pending_names.pop() {
        if !visited_names.insert(name) {
            continue;
        }
        if let Some(role) = built_in_roles.iter().find(|role| role.name == name) {
            pending_names.extend(role.inherited_role);
            for (group, plurals, verbs) in role.rules {
                rules.extend(expand_rules(&[*group], plurals, verbs, &[]));
            }
        } else if let Some(role) = rancher.store.get(&Key::new_local(resource, name)) {
            pending_names.extend(list_strings(&role["roleTemplateNames"]));
            for rule in role["rules"].as_slice() {
                let [groups, plurals, verbs, names] =
                    ["apiGroups", "resources", "verbs", "resourceNames"].map(|key| list_strings(&rule[key]));
                rules.extend(expand_rules(&groups, &plurals, &verbs, &names));
            }
        }
    }
    rules
}

fn list_strings(array: &Value) -> Vec<&str> {
    array.as_slice().iter().filter_map(Value::as_str).collect()
}

/// Returns one rule for each combination. An empty `names` means all objects.
fn expand_rules(groups: &[&str], plurals: &[&str], verbs: &[&str], names: &[&str]) -> Vec<Rule> {
    let names: Vec<_> = if names.is_empty() { vec![None] } else { names.iter().map(|&name| Some(name)).collect() };
    let mut rules = Vec::new();
    for (&group, &plural) in groups.iter().flat_map(|group| plurals.iter().map(move |plural| (group, plural))) {
        for (&verb, name) in verbs.iter().flat_map(|verb| names.iter().map(move |name| (verb, name))) {
            let name = name.map(str::to_owned);
            rules.push(Rule { group: group.into(), plural: plural.into(), verb: verb.into(), name });
        }
    }
    rules
}
