//! The rules of types that have no model, but whose updates or deletions can destroy something.
//!
//! These are the `/v1` views of modelled types, types whose feature is off, and a few Kubernetes types.

use super::{ApiKind, Cascade, RemovalPhase, ResourceKind, Rules, UpdateClass, built_in, kind, security, table};

const fn build_rules(update: UpdateClass, cascade: Cascade, removal: RemovalPhase) -> Rules {
    Rules { update, cascade, removal, ..Rules::UNTYPED }
}

/// Keyed by the lower-case singular name, without the API group `management.cattle.io`.
static CLASSIFIED_TYPES: &[(&str, Rules)] = &[
    (
        "apiextensions.k8s.io.customresourcedefinition",
        build_rules(UpdateClass::InPlace, Cascade::CustomResources, RemovalPhase::Templates),
    ),
    ("authconfig", build_rules(UpdateClass::AuthProvider, Cascade::None, RemovalPhase::Never)),
    (
        "cluster",
        Rules {
            kind: ResourceKind::Cluster,
            is_built_in: built_in::is_local_cluster,
            ..build_rules(UpdateClass::Cluster, Cascade::ClusterContents, RemovalPhase::Clusters)
        },
    ),
    (
        "globalrole",
        Rules {
            kind: ResourceKind::GlobalRole,
            ..build_rules(UpdateClass::InPlace, Cascade::GlobalRoleBindings, RemovalPhase::Owners)
        },
    ),
    (
        "namespace",
        Rules {
            kind: ResourceKind::Namespace,
            is_built_in: built_in::is_system_namespace,
            ..build_rules(
                UpdateClass::Protected(security::NAMESPACE),
                Cascade::NamespaceContents,
                RemovalPhase::Namespaces,
            )
        },
    ),
    ("nodepool", build_rules(UpdateClass::NodePool, Cascade::Machines, RemovalPhase::Clusters)),
    ("persistentvolume", build_rules(UpdateClass::InPlace, Cascade::Volume, RemovalPhase::Contents)),
    ("persistentvolumeclaim", build_rules(UpdateClass::InPlace, Cascade::Volume, RemovalPhase::Contents)),
    (
        "podsecurityadmissionconfigurationtemplate",
        build_rules(UpdateClass::Protected(security::POD_SECURITY_TEMPLATE), Cascade::None, RemovalPhase::Templates),
    ),
    (
        "project",
        Rules {
            kind: ResourceKind::Project,
            is_built_in: built_in::is_initial_project,
            ..build_rules(UpdateClass::InPlace, Cascade::ProjectNamespaces, RemovalPhase::Owners)
        },
    ),
    (
        "provisioning.cattle.io.cluster",
        Rules {
            kind: ResourceKind::ClusterV2,
            has_control_plane: true,
            is_built_in: built_in::is_local_cluster,
            ..build_rules(UpdateClass::ClusterV2, Cascade::ProvisionedCluster, RemovalPhase::Clusters)
        },
    ),
    (
        "roletemplate",
        Rules {
            kind: ResourceKind::RoleTemplate,
            ..build_rules(
                UpdateClass::Protected(security::ROLE_TEMPLATE),
                Cascade::RoleTemplateBindings,
                RemovalPhase::Owners,
            )
        },
    ),
    (
        "user",
        Rules {
            kind: ResourceKind::User,
            is_built_in: built_in::is_bootstrap_or_caller,
            ..build_rules(UpdateClass::Protected(security::USER), Cascade::UserResources, RemovalPhase::Owners)
        },
    ),
];

static MACHINE_CONFIG: Rules =
    Rules { update: UpdateClass::MachineConfig, cascade: Cascade::None, ..table::MACHINE_CONFIG };

pub(super) fn get_rules(dialect: ApiKind, name: &str) -> &'static Rules {
    let name = name.to_lowercase();
    if dialect == ApiKind::Steve && name.starts_with("rke-machine-config.") {
        return &MACHINE_CONFIG;
    }
    let name = name.strip_prefix("management.cattle.io.").unwrap_or(&name);
    let singular = name.strip_suffix('s').unwrap_or(name);
    CLASSIFIED_TYPES
        .iter()
        .find(|(type_name, _)| *type_name == singular)
        .map_or_else(|| kind::get_untyped_rules(singular), |(_, rules)| rules)
}
