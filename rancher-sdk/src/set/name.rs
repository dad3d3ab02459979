//! The names of objects in plans, reports and errors.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::Endpoint;
use crate::object;
use crate::resource::{Identity, ResourceKind};

/// Display names by ID.
pub(super) type DisplayNames = BTreeMap<String, String>;

/// The human-readable identifier of an object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObjectName {
    /// The server's name for the object's type.
    pub resource_type: String,
    /// The object's name, with its namespace if it has one. For a binding: the subject, the role and the project.
    pub name: String,
    /// The ID of the cluster that the object belongs to, if any.
    pub cluster_id: Option<String>,
}

impl ObjectName {
    pub(super) fn new(endpoint: &Endpoint, object: &Value) -> Self {
        Self::with_display_names(endpoint, object, &DisplayNames::new())
    }

    pub(super) fn with_display_names(endpoint: &Endpoint, object: &Value, display_names: &DisplayNames) -> Self {
        let kind = endpoint.resource.get_kind();
        let binding = (kind == ResourceKind::Binding).then(|| describe_binding(object, display_names)).flatten();
        let name = binding.unwrap_or_else(|| {
            let name =
                ["/username", "/metadata/name", "/name", "/id"].iter().find_map(|key| object::get_string(object, key));
            let name = match endpoint.resource.rules.identity {
                Identity::Fixed(id) => id,
                _ => name.unwrap_or_default(),
            };
            let namespace = object::get_namespace(object).or(endpoint.namespace.as_deref());
            let namespace = namespace.filter(|_| endpoint.resource.rules.namespaced != Some(false));
            namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
        });
        let project_cluster = || Some(object::get_string(object, "/projectId")?.split_once(':')?.0);
        let cluster_id = endpoint.scope.get_cluster_id().or_else(|| object::get_string(object, "/clusterId"));
        Self {
            resource_type: endpoint.resource.name().to_owned(),
            name,
            cluster_id: cluster_id.or_else(project_cluster).map(str::to_owned),
        }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A control character in a name must not start a line of the plan.
        write!(formatter, "{} {}", self.resource_type, self.name.replace(char::is_control, " "))?;
        self.cluster_id.iter().try_for_each(|id| write!(formatter, " in cluster {id}"))
    }
}

/// The `/v3` keys that contain the ID of an object with a display name, each with that object's type and the prefix
/// of a generated ID. The ID of a built-in role does not have the prefix, and is readable without a display name.
pub(super) const NAMED_REFERENCES: [(&str, &str, &str); 4] = [
    ("userId", "user", ""),
    ("projectId", "project", ""),
    ("roleTemplateId", "roleTemplate", "rt-"),
    ("globalRoleId", "globalRole", "gr-"),
];

/// Describes `binding` by its subject, role and project, such as `user ann as read-only in project shop`.
fn describe_binding(binding: &Value, display_names: &DisplayNames) -> Option<String> {
    let get_name = |key: &str| {
        let id = binding[key].as_str().filter(|id| !id.is_empty())?;
        Some(display_names.get(id).map_or(id, String::as_str))
    };
    let user = get_name("userId").or_else(|| get_name("userPrincipalId")).map(|name| format!("user {name}"));
    let group = || get_name("groupPrincipalId").or_else(|| get_name("groupId")).map(|name| format!("group {name}"));
    let (subject, role) = (user.or_else(group)?, get_name("roleTemplateId").or_else(|| get_name("globalRoleId"))?);
    let project = get_name("projectId").map(|name| format!(" in project {name}")).unwrap_or_default();
    Some(format!("{subject} as {role}{project}"))
}
