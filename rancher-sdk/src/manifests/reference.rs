//! The fields that refer to another object, and the objects that every server has.

use super::kind::ManifestKind;
use crate::models::{
    CloudCredential, Cluster, ClusterTemplate, ClusterTemplateRevision, GlobalRole, NodeTemplate, Project,
    RoleTemplate, User,
};
use crate::resource::ResourceKind;
use crate::{Resource, ResourceType};

/// Built-in roles are referred to by their IDs, which are the same on every server.
const BUILT_IN_GLOBAL_ROLES: &str = "admin authn-manage clusters-create features-manage kontainerdrivers-manage \
    manage-oidc-clients nodedrivers-manage proxy-endpoints-manage roles-manage settings-manage user user-base \
    users-manage view-rancher-metrics";
const BUILT_IN_ROLE_TEMPLATES: &str = "admin backups-manage cluster-admin cluster-member cluster-owner \
    clustercatalogs-manage clustercatalogs-view clusterroletemplatebindings-manage clusterroletemplatebindings-view \
    configmaps-manage configmaps-view create-ns edit events-view ingress-manage ingress-view monitoring-ui-view \
    navlinks-manage navlinks-view nodes-manage nodes-view persistentvolumeclaims-manage persistentvolumeclaims-view \
    project-member project-monitoring-readonly project-owner projectroletemplatebindings-manage \
    projectroletemplatebindings-view projects-create projects-view read-only secrets-manage secrets-view \
    serviceaccounts-manage serviceaccounts-view services-manage services-view storage-manage view workloads-manage \
    workloads-view";

/// A type whose IDs the server generates, so that a manifest uses the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum ReferenceType {
    CloudCredential,
    Cluster,
    ClusterTemplate,
    ClusterTemplateRevision,
    GlobalRole,
    NodeTemplate,
    Project,
    RoleTemplate,
    User,
}

impl ReferenceType {
    pub const ALL: [Self; 9] = [
        Self::CloudCredential,
        Self::Cluster,
        Self::ClusterTemplate,
        Self::ClusterTemplateRevision,
        Self::GlobalRole,
        Self::NodeTemplate,
        Self::Project,
        Self::RoleTemplate,
        Self::User,
    ];

    /// Returns the type that the field `wire_key` refers to, and the field's key in a manifest.
    pub fn from_field(wire_key: &'static str, is_top_level: bool) -> Option<(Self, &'static str)> {
        Some(match (wire_key, is_top_level) {
            ("cloudCredentialId", true) => (Self::CloudCredential, "cloudCredential"),
            ("clusterId", true) => (Self::Cluster, "cluster"),
            ("clusterTemplateId", true) => (Self::ClusterTemplate, "clusterTemplate"),
            ("clusterTemplateRevisionId", true) => (Self::ClusterTemplateRevision, "clusterTemplateRevision"),
            ("globalRoleId", true) => (Self::GlobalRole, "globalRole"),
            ("nodeTemplateId", true) => (Self::NodeTemplate, "nodeTemplate"),
            ("projectId", true) => (Self::Project, "project"),
            ("roleTemplateId", true) => (Self::RoleTemplate, "roleTemplate"),
            ("roleTemplateIds", true) => (Self::RoleTemplate, "roleTemplates"),
            ("userId", true) => (Self::User, "user"),
            ("defaultClusterRoleForProjectMembers" | "inheritedClusterRoles", _) => (Self::RoleTemplate, wire_key),
            (
                "alibabaCredentialSecret"
                | "amazonCredentialSecret"
                | "azureCredentialSecret"
                | "cloudCredentialName"
                | "cloudCredentialSecretName"
                | "googleCredentialSecret",
                _,
            ) => (Self::CloudCredential, wire_key),
            _ => return None,
        })
    }

    /// Returns the type of the references that can name an object of `kind`.
    pub fn from_kind(kind: &ManifestKind) -> Option<Self> {
        Some(match kind.get_model_kind() {
            ResourceKind::CloudCredential => Self::CloudCredential,
            ResourceKind::Cluster | ResourceKind::ClusterV2 => Self::Cluster,
            ResourceKind::ClusterTemplate => Self::ClusterTemplate,
            ResourceKind::ClusterTemplateRevision => Self::ClusterTemplateRevision,
            ResourceKind::GlobalRole => Self::GlobalRole,
            ResourceKind::NodeTemplate => Self::NodeTemplate,
            ResourceKind::Project => Self::Project,
            ResourceKind::RoleTemplate => Self::RoleTemplate,
            ResourceKind::User => Self::User,
            _ => return None,
        })
    }

    fn get_resource_type(self) -> ResourceType {
        match self {
            Self::CloudCredential => CloudCredential::resource_type(),
            Self::Cluster => Cluster::resource_type(),
            Self::ClusterTemplate => ClusterTemplate::resource_type(),
            Self::ClusterTemplateRevision => ClusterTemplateRevision::resource_type(),
            Self::GlobalRole => GlobalRole::resource_type(),
            Self::NodeTemplate => NodeTemplate::resource_type(),
            Self::Project => Project::resource_type(),
            Self::RoleTemplate => RoleTemplate::resource_type(),
            Self::User => User::resource_type(),
        }
    }

    pub fn to_kind(self) -> ManifestKind {
        ManifestKind::from_resource(self.get_resource_type())
    }

    pub fn as_kind_name(self) -> &'static str {
        self.get_resource_type().shape.name
    }

    /// Returns the key that contains an object's name.
    pub fn get_name_key(self) -> &'static str {
        if self == Self::User { "username" } else { "name" }
    }

    /// Lists the names that a manifest can refer to without a declaration.
    pub fn list_built_in_names(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Self::Cluster => "local",
            Self::GlobalRole => BUILT_IN_GLOBAL_ROLES,
            Self::Project => "Default System",
            Self::RoleTemplate => BUILT_IN_ROLE_TEMPLATES,
            Self::User => "admin",
            Self::CloudCredential | Self::ClusterTemplate | Self::ClusterTemplateRevision | Self::NodeTemplate => "",
        };
        names.split_whitespace()
    }

    /// Whether `name` needs no declaration: it is built in, or is the principal ID of a user.
    pub fn is_predeclared(self, name: &str) -> bool {
        self.list_built_in_names().any(|built_in| built_in == name) || (self == Self::User && name.contains("://"))
    }
}
