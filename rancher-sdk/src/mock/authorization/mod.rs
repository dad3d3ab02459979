//! Authorizes requests by the caller's global, cluster and project roles.

mod grants;
mod roles;

use serde_json::Value;

use self::grants::{Grant, list_binding_rules, list_bindings, list_grants};
use self::roles::Rule;
use super::authentication::Caller;
use super::error::{ApiError, ApiResult};
use super::json::Json;
use super::rancher::Rancher;
use super::resources::{CLUSTER_BINDINGS, CLUSTERS, PROJECT_BINDINGS, Resource};
use super::store::Key;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    /// The verb on a project that is required to put a namespace in it.
    ManageNamespaces,
}

impl Verb {
    /// Returns the verb of an HTTP `method` on a single object. A `POST` is an action, and counts as an update.
    pub fn from_method(method: &http::Method) -> Self {
        match method.as_str() {
            "GET" => Self::Get,
            "PATCH" => Self::Patch,
            "DELETE" => Self::Delete,
            _ => Self::Update,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::ManageNamespaces => "manage-namespaces",
        }
    }
}

/// The permissions of a user who is not an administrator.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Permissions(Vec<Grant>);

impl Permissions {
    pub fn from_bindings(rancher: &Rancher, user: &str) -> Self {
        Self(list_grants(rancher, user))
    }
}

impl Caller {
    /// Returns whether `verb` is allowed on the object `key`, or on its whole collection if `key.name` is empty.
    pub fn can_perform(&self, verb: Verb, key: &Key) -> bool {
        self.is_admin || {
            let name = (!key.name.is_empty() && verb != Verb::Create).then_some(key.name.as_str());
            let required_rule = Rule::new(key.resource, verb.as_str(), name);
            let applies = |grant: &&Grant| {
                grant.cluster == key.cluster
                    && grant.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
            };
            self.permissions
                .0
                .iter()
                .filter(applies)
                .flat_map(|grant| &grant.rules)
                .any(|rule| rule.covers(&required_rule))
        }
    }

    pub fn require_permission(&self, verb: Verb, key: &Key) -> ApiResult<()> {
        self.can_perform(verb, key).then_some(()).ok_or_else(|| ApiError::forbidden(key, &self.user))
    }

    /// Returns whether the lists and watches of `/v3` and `/v1` include the object `key`.
    pub fn can_view(&self, key: &Key) -> bool {
        self.can_perform(Verb::Get, key) || self.can_perform(Verb::List, key)
    }

    pub fn can_access_cluster(&self, cluster: &str) -> bool {
        self.can_perform(Verb::Get, &Key::new_local(CLUSTERS, cluster))
    }

    /// Returns whether any object of `resource` in `cluster` is open to `verb`, or to any verb if `verb` is `None`.
    pub fn has_any_permission(&self, cluster: &str, resource: Resource, verb: Option<Verb>) -> bool {
        let is_relevant =
            |grant: &&Grant| grant.cluster == cluster && (resource.namespaced || grant.namespace.is_none());
        let mut rules = self.permissions.0.iter().filter(is_relevant).flat_map(|grant| &grant.rules);
        self.is_admin
            || rules.any(|rule| {
                rule.covers(&Rule::new(
                    resource,
                    verb.map_or(rule.verb.as_str(), |verb| verb.as_str()),
                    rule.name.as_deref(),
                ))
            })
    }

    /// Returns this caller with the permissions that the user's bindings currently give.
    pub fn with_current_permissions(&self, rancher: &Rancher) -> Self {
        Self::new(rancher, &self.user, &self.token)
    }

    /// Returns whether the new cluster or project `binding` has a rule that the caller does not have in its scope.
    pub fn would_escalate(&self, rancher: &Rancher, binding: &Value) -> bool {
        let project_id = binding["projectName"].get_string();
        let cluster = project_id.split_once(':').map_or(binding["clusterName"].get_string(), |(cluster, _)| cluster);
        let mut own_rules = Vec::new();
        for (resource, field, id) in
            [(CLUSTER_BINDINGS, "clusterName", cluster), (PROJECT_BINDINGS, "projectName", project_id)]
        {
            let bindings = list_bindings(rancher, resource, &self.user).into_iter().filter(|own| own[field] == id);
            own_rules.extend(bindings.flat_map(|own| list_binding_rules(rancher, own)));
        }
        let is_covered = |rule: &Rule| own_rules.iter().any(|own_rule| own_rule.covers(rule));
        !self.is_admin && !list_binding_rules(rancher, binding).iter().all(is_covered)
    }
}
