//! Classifies the cascading deletions of each type.

use serde_json::Value;

use crate::object;

/// The dependents that the server deletes with an object. Every row of the resource table must specify one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "full"), allow(dead_code, reason = "only some families use some variants"))]
pub(crate) enum Cascade {
    None,
    /// The project's bindings and secrets, and each namespace for which [`is_deleted_with_project`] is true.
    ProjectNamespaces,
    /// Every object in the namespace.
    NamespaceContents,
    /// The cluster's projects and bindings, and its machines unless it is imported.
    ClusterContents,
    /// The machines, and the management cluster with its contents.
    ProvisionedCluster,
    /// The machines of an RKE1 node pool, or the machine of a node.
    Machines,
    /// The user's tokens and bindings.
    UserResources,
    /// The cluster and project bindings to the role.
    RoleTemplateBindings,
    /// The global bindings to the role.
    GlobalRoleBindings,
    /// The template's revisions.
    TemplateRevisions,
    /// The driver's schema, and with it the configs that use the driver.
    DriverObjects,
    /// The copies of a project's secret in the project's namespaces.
    SecretCopies,
    /// The data of a persistent volume.
    Volume,
    /// Every object of the type that a CustomResourceDefinition defines.
    CustomResources,
    /// For a type that the table does not list: the objects whose `ownerReferences` name it.
    OwnedObjects,
}

/// Whether Rancher deletes `namespace`, from either API, with the project. One without a creator is only detached.
pub(crate) fn is_deleted_with_project(namespace: &Value, project_id: &str) -> bool {
    let get_field = |key: &str| {
        namespace[key].as_str().or_else(|| object::get_annotation(namespace, &format!("field.cattle.io/{key}")))
    };
    get_field("projectId") == Some(project_id) && get_field("creatorId").is_some()
}
