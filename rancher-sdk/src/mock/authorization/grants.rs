//! Converts a user's role bindings to the Kubernetes permissions that Rancher's controllers derive from them.

use serde_json::Value;

use super::Verb;
use super::roles::{Rule, WILDCARD, list_global_role_rules, list_template_rules};
use crate::mock::controllers::PROJECT_ID;
use crate::mock::json::Json;
use crate::mock::rancher::{Rancher, is_being_deleted};
use crate::mock::resources::*;
use crate::mock::store::{Key, LOCAL};

/// The resources that Rancher stores in a cluster's namespace of the local cluster.
const CLUSTER_NAMESPACE_RESOURCES: &[Resource] =
    &[CLUSTER_BINDINGS, ETCD_BACKUPS, NODE_POOLS, NODES, PROJECTS, REGISTRATION_TOKENS];
/// The resources that Rancher stores in a project's backing namespace.
const BACKING_NAMESPACE_RESOURCES: &[Resource] = &[PROJECT_BINDINGS, SECRETS];
/// The cluster-scoped resources for which the rules of a project role apply to the whole cluster.
const PROMOTED_RESOURCES: &[Resource] = &[KUBERNETES_NODES, REPOSITORIES, STORAGE_CLASSES];

/// The equivalent of a `RoleBinding` or, without a namespace, of a `ClusterRoleBinding`.
#[derive(Clone, PartialEq)]
pub(super) struct Grant {
    pub cluster: String,
    pub namespace: Option<String>,
    pub rules: Vec<Rule>,
}

impl Grant {
    fn new(cluster: &str, namespace: Option<&str>, rules: Vec<Rule>) -> Self {
        Self { cluster: cluster.to_owned(), namespace: namespace.map(str::to_owned), rules }
    }
}

pub(super) fn list_grants(rancher: &Rancher, user: &str) -> Vec<Grant> {
    let mut grants = Vec::new();
    for binding in list_bindings(rancher, GLOBAL_BINDINGS, user) {
        grants.push(Grant::new(LOCAL, None, list_global_role_rules(rancher, binding["globalRoleName"].get_string())));
    }
    for binding in list_bindings(rancher, CLUSTER_BINDINGS, user) {
        grants.extend(list_cluster_grants(rancher, binding));
    }
    for binding in list_bindings(rancher, PROJECT_BINDINGS, user) {
        grants.extend(list_project_grants(rancher, binding));
    }
    grants
}

pub(super) fn list_bindings<'a>(rancher: &'a Rancher, resource: Resource, user: &str) -> Vec<&'a Value> {
    let bindings = rancher.store.list(LOCAL, resource).map(|(_, binding)| binding);
    bindings.filter(|binding| binding["userName"] == user && !is_being_deleted(binding)).collect()
}

pub(super) fn list_binding_rules(rancher: &Rancher, binding: &Value) -> Vec<Rule> {
    list_template_rules(rancher, binding["roleTemplateName"].get_string())
}

fn list_cluster_grants(rancher: &Rancher, binding: &Value) -> Vec<Grant> {
    let (cluster, rules) = (binding["clusterName"].get_string(), list_binding_rules(rancher, binding));
    let mut grants = vec![
        create_membership_grant(&Key::new_local(CLUSTERS, cluster), &rules),
        Grant::new(LOCAL, Some(cluster), restrict_rules(&rules, CLUSTER_NAMESPACE_RESOURCES)),
    ];
    for (project, _) in rancher.store.list(LOCAL, PROJECTS).filter(|(project, _)| project.namespace == cluster) {
        grants.push(create_backing_namespace_grant(rancher, &project, &rules));
    }
    grants.push(Grant::new(cluster, None, rules));
    grants
}

fn list_project_grants(rancher: &Rancher, binding: &Value) -> Vec<Grant> {
    let (project_id, rules) = (binding["projectName"].get_string(), list_binding_rules(rancher, binding));
    let project = Key::new_local(PROJECTS, project_id);
    let cluster = project.namespace.as_str();
    let mut grants = vec![
        create_membership_grant(&Key::new_local(CLUSTERS, cluster), &[]),
        create_membership_grant(&project, &rules),
        create_backing_namespace_grant(rancher, &project, &rules),
    ];

    // A role that may create namespaces has every verb on the project's namespaces. Any other role has only `get`.
    let create_namespaces = Rule::new(NAMESPACES, Verb::Create.as_str(), None);
    let manages_namespaces = rules.iter().any(|rule| rule.covers(&create_namespaces));
    let namespace_verb = if manages_namespaces { WILDCARD } else { Verb::Get.as_str() };
    let mut cluster_rules = restrict_rules(&rules, PROMOTED_RESOURCES);
    if manages_namespaces {
        cluster_rules.push(create_namespaces);
        cluster_rules.push(Rule::new(PROJECTS, Verb::ManageNamespaces.as_str(), Some(&project.name)));
    }
    for (key, namespace) in rancher.store.list(cluster, NAMESPACES) {
        if namespace["metadata"]["annotations"][PROJECT_ID] == project_id {
            cluster_rules.push(Rule::new(NAMESPACES, namespace_verb, Some(&key.name)));
            grants.push(Grant::new(cluster, Some(&key.name), rules.clone()));
        }
    }
    grants.push(Grant::new(cluster, None, cluster_rules));
    grants
}

/// Grants `get` on the cluster or project `key`, or every verb if `rules` have the verb `own` on its resource.
fn create_membership_grant(key: &Key, rules: &[Rule]) -> Grant {
    let is_owner = rules.contains(&Rule::new(key.resource, "own", None));
    let rule = Rule::new(key.resource, if is_owner { WILDCARD } else { Verb::Get.as_str() }, Some(&key.name));
    Grant::new(LOCAL, key.resource.namespaced.then_some(key.namespace.as_str()), vec![rule])
}

fn create_backing_namespace_grant(rancher: &Rancher, project: &Key, rules: &[Rule]) -> Grant {
    Grant::new(LOCAL, Some(rancher.get_backing_namespace(project)), restrict_rules(rules, BACKING_NAMESPACE_RESOURCES))
}

/// Returns the part of `rules` that applies to all objects of one of `resources`.
fn restrict_rules(rules: &[Rule], resources: &[Resource]) -> Vec<Rule> {
    let mut restricted_rules = Vec::new();
    for &resource in resources {
        let applicable_rules = rules.iter().filter(|rule| rule.applies_to(resource) && rule.name.is_none());
        restricted_rules.extend(applicable_rules.map(|rule| Rule::new(resource, &rule.verb, None)));
    }
    restricted_rules
}
