//! The identity of a Kubernetes object, and the order in which objects depend on each other.

use std::fmt;

use serde_json::Value;

use super::get_string;

/// The kind of a CRD.
pub const DEFINITION: &str = "CustomResourceDefinition";

/// Identifies an object, in any version of its API.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    /// The kind, such as `Deployment`.
    pub kind: String,
    /// The namespace, which is empty for a cluster-scoped object.
    pub namespace: String,
    /// `metadata.name`.
    pub name: String,
    /// The API group, which is empty for the core group.
    pub group: String,
}

impl ObjectId {
    /// Copies the namespace of `object` unchanged, because only the server knows whether the kind is namespaced.
    pub fn from_object(object: &Value) -> Self {
        let [kind, namespace, name] =
            ["/kind", "/metadata/namespace", "/metadata/name"].map(|pointer| get_string(object, pointer).to_owned());
        Self { kind, namespace, name, group: get_group(object).into() }
    }

    /// Returns whether the object has the built-in `kind`, as opposed to a custom kind with the same name.
    pub fn has_kind(&self, kind: &str) -> bool {
        self.kind == kind && super::is_built_in_group(&self.group)
    }

    /// Returns `NAMESPACE/NAME`, or `NAME` for a cluster-scoped object.
    pub fn get_qualified_name(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.get_qualified_name())
    }
}

pub(super) fn get_group(object: &Value) -> &str {
    get_string(object, "/apiVersion").split_once('/').map_or("", |(group, _)| group)
}

/// Returns the group and kind that `object` defines, if it is a CRD.
pub fn get_defined_kind(object: &Value) -> Option<(&str, &str)> {
    (object["kind"] == DEFINITION).then(|| (get_string(object, "/spec/group"), get_string(object, "/spec/names/kind")))
}

/// Returns the apply order of `kind`: dependencies of other objects first, and kinds that can block requests last.
pub(super) fn get_rank(kind: &str) -> u8 {
    match kind {
        "Namespace" | DEFINITION | "PriorityClass" => 0,
        "ServiceAccount" | "Secret" | "ConfigMap" | "Role" | "ClusterRole" | "RoleBinding" | "ClusterRoleBinding"
        | "LimitRange" | "ResourceQuota" | "StorageClass" | "RuntimeClass" | "PodSecurityPolicy" => 1,
        "APIService" | "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => 3,
        _ => 2,
    }
}
