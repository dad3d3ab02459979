//! Every modelled type, with its scope and its rules.

use rancher_sdk_core::model::{Model, Shape};

use super::UpdateClass::{self, InPlace};
#[cfg(any(feature = "access", feature = "workloads"))]
use super::security;
use super::{
    ApiKind, Cascade, DriverSource, Identity, PreWrite, RemovalPhase, Resource, ResourceKind, ResourceType, Rules,
    built_in, quirks, readiness, scope,
};
use crate::models::*;

/// A [`scope`] as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "full"), allow(dead_code, reason = "only some families use some variants"))]
pub(crate) enum ScopeKind {
    Global,
    InCluster,
    InProject,
}

/// Each row is `Model: Scope, UpdateClass, Cascade = rules;`. It has no default for what an update or a deletion
/// destroys, so a new type does not compile until it is classified.
macro_rules! resources {
    ($($(#[$feature:meta])? { $($model:ident: $scope:ident, $update:expr, $cascade:ident = $rules:expr;)* })*) => {
        $($(#[$feature])? const _: () = {
            $(impl Resource for $model {
                type Scope = scope::$scope;

                fn resource_type() -> ResourceType {
                    static RULES: Rules = Rules { update: $update, cascade: Cascade::$cascade, ..$rules };
                    build_resource_type(Self::shape(), &RULES)
                }

                fn id(&self) -> Option<&str> {
                    self.id.as_deref()
                }
            })*
        };)*

        /// Lists the types of the enabled features.
        pub(crate) fn list_resource_types() -> impl Iterator<Item = (ResourceType, ScopeKind)> {
            let mut types = Vec::new();
            $($(#[$feature])? types.extend([$(($model::resource_type(), ScopeKind::$scope)),*]);)*
            types.into_iter()
        }
    };
}

fn build_resource_type(shape: &'static Shape, rules: &'static Rules) -> ResourceType {
    let (api_kind, name) = match shape.wire_name.strip_prefix("v1/") {
        Some(name) => (ApiKind::Steve, name),
        None => (ApiKind::Norman, shape.wire_name),
    };
    let plural = name.to_lowercase() + if name.ends_with('s') { "es" } else { "s" };
    ResourceType { api_kind, name: name.into(), plural: plural.into(), shape, rules }
}

const BY_DISPLAY_NAME: Rules = Rules { identity: Identity::Keys(&["name"]), ..Rules::DEFAULT };

/// Stored in the namespace of its cluster.
const CLUSTER_SCOPED: Rules =
    Rules { identity: Identity::Keys(&["name", "clusterId"]), has_async_namespace: true, ..Rules::NAMESPACED };

/// A `/v3` view of a Secret. Its `description` is an annotation, so sending only that would delete the others.
#[cfg(feature = "workloads")]
const PROJECT_SECRET: Rules = Rules {
    identity: Identity::Keys(&["name"]),
    has_async_namespace: true,
    is_stored_in_rancher: true,
    // From 2.12 on, a secret without it is not copied until one of the project's namespaces changes.
    project_label: Some("management.cattle.io/project-scoped-secret"),
    always_sent: &["annotations"],
    ..Rules::NAMESPACED
};

#[cfg(feature = "workloads")]
const NAMESPACED_SECRET: Rules =
    Rules { kind: ResourceKind::NamespacedSecretView, always_sent: &["annotations"], ..Rules::NAMESPACED };

pub(super) const MACHINE_CONFIG: Rules = Rules {
    kind: ResourceKind::MachineConfig,
    default_namespace: Some("fleet-default"),
    pre_write: Some(PreWrite::ActivateDriver(DriverSource::TypeName)),
    removal: RemovalPhase::Templates,
    ..Rules::NAMESPACED
};

#[cfg(feature = "auth")]
const fn build_auth_rules(id: &'static str) -> Rules {
    Rules {
        identity: Identity::Fixed(id),
        always_sent: &["type"],
        // Disabling a provider deletes its secrets.
        is_missing_secrets: |stored| stored["enabled"] != true,
        finalize_body: quirks::fill_access_mode,
        pre_write: Some(PreWrite::CheckAuthProvider),
        removal: RemovalPhase::Never,
        ..Rules::DEFAULT
    }
}

#[cfg(feature = "auth")]
const fn build_directory_rules(id: &'static str, config_key: &'static str) -> Rules {
    Rules { directory_config_key: Some(config_key), ..build_auth_rules(id) }
}

resources! {
    {
        Cluster: Global, UpdateClass::Cluster, ClusterContents = Rules {
            kind: ResourceKind::Cluster,
            always_sent: &["name"],
            pre_write: Some(PreWrite::ActivateDriver(DriverSource::ClusterConfigKey)),
            has_hosted_operator: true,
            check_ready: readiness::check_cluster,
            grants_permissions: true,
            is_built_in: built_in::is_local_cluster,
            removal: RemovalPhase::Clusters,
            ..BY_DISPLAY_NAME
        };
        ClusterProxyConfigV2: Global, InPlace, None = Rules { identity: Identity::OnePerNamespace, ..CLUSTER_SCOPED };
        ClusterRegistrationToken: Global, InPlace, None = Rules { kind: ResourceKind::OperationResult, ..CLUSTER_SCOPED };
        Node: Global, InPlace, Machines = Rules { identity: Identity::IdOnly, always_sent: &["annotations"], removal: RemovalPhase::Never, ..Rules::NAMESPACED };
        Project: Global, InPlace, ProjectNamespaces = Rules {
            kind: ResourceKind::Project,
            // The server validates the two quotas against each other.
            always_sent: &["resourceQuota", "namespaceDefaultResourceQuota"],
            check_ready: readiness::check_project,
            grants_permissions: true,
            is_built_in: built_in::is_initial_project,
            removal: RemovalPhase::Owners,
            ..CLUSTER_SCOPED
        };
        Setting: Global, InPlace, None = Rules {
            kind: ResourceKind::Setting,
            always_sent: &["value"],
            normalize: quirks::normalize_setting,
            finalize_body: quirks::finalize_setting_body,
            is_built_in: built_in::has_no_creator,
            reset: |setting| setting["value"] = "".into(),
            ..Rules::DEFAULT
        };
        Token: Global, InPlace, None = Rules { identity: Identity::IdOnly, removal: RemovalPhase::Never, ..Rules::DEFAULT };
    }

    #[cfg(feature = "access")]
    {
        ClusterRoleTemplateBinding: Global, InPlace, None = Rules { kind: ResourceKind::Binding, identity: Identity::Binding(&["roleTemplateId", "clusterId"]), ..CLUSTER_SCOPED };
        GlobalRole: Global, InPlace, GlobalRoleBindings = Rules { kind: ResourceKind::GlobalRole, removal: RemovalPhase::Owners, ..BY_DISPLAY_NAME };
        GlobalRoleBinding: Global, InPlace, None = Rules { kind: ResourceKind::Binding, identity: Identity::Binding(&["globalRoleId"]), is_built_in: built_in::is_bootstrap_or_caller, ..Rules::DEFAULT };
        PodSecurityAdmissionConfigurationTemplate: Global, UpdateClass::Protected(security::POD_SECURITY_TEMPLATE), None = Rules { kind: ResourceKind::PodSecurityTemplate, removal: RemovalPhase::Templates, ..Rules::DEFAULT };
        Principal: Global, InPlace, None = Rules { identity: Identity::IdOnly, removal: RemovalPhase::Never, ..Rules::DEFAULT };
        ProjectRoleTemplateBinding: Global, InPlace, None = Rules { kind: ResourceKind::Binding, identity: Identity::Binding(&["roleTemplateId", "projectId"]), ..CLUSTER_SCOPED };
        RoleTemplate: Global, UpdateClass::Protected(security::ROLE_TEMPLATE), RoleTemplateBindings = Rules { kind: ResourceKind::RoleTemplate, identity: Identity::NameAndOptional("context"), removal: RemovalPhase::Owners, ..Rules::DEFAULT };
        User: Global, UpdateClass::Protected(security::USER), UserResources = Rules {
            kind: ResourceKind::User,
            identity: Identity::Keys(&["username"]),
            always_sent: &["enabled"],
            changed_by_action: Some(super::rules::ActionField { key: "password", action: "setpassword", input: "newPassword" }),
            is_built_in: built_in::is_bootstrap_or_caller,
            removal: RemovalPhase::Owners,
            ..Rules::DEFAULT
        };
    }

    #[cfg(feature = "auth")]
    {
        AuthConfig: Global, UpdateClass::AuthProvider, None = Rules { identity: Identity::IdOnly, ..build_auth_rules("") };
        AuthConfigActiveDirectory: Global, UpdateClass::AuthProvider, None = build_directory_rules("activedirectory", "activeDirectoryConfig");
        AuthConfigAdfs: Global, UpdateClass::AuthProvider, None = build_auth_rules("adfs");
        AuthConfigAzureAd: Global, UpdateClass::AuthProvider, None = build_auth_rules("azuread");
        AuthConfigCognito: Global, UpdateClass::AuthProvider, None = build_auth_rules("cognito");
        AuthConfigFreeIpa: Global, UpdateClass::AuthProvider, None = build_directory_rules("freeipa", "ldapConfig");
        AuthConfigGenericOidc: Global, UpdateClass::AuthProvider, None = build_auth_rules("genericoidc");
        AuthConfigGithub: Global, UpdateClass::AuthProvider, None = build_auth_rules("github");
        AuthConfigGithubapp: Global, UpdateClass::AuthProvider, None = build_auth_rules("githubapp");
        AuthConfigKeycloak: Global, UpdateClass::AuthProvider, None = build_auth_rules("keycloak");
        AuthConfigKeycloakOidc: Global, UpdateClass::AuthProvider, None = build_auth_rules("keycloakoidc");
        AuthConfigOkta: Global, UpdateClass::AuthProvider, None = build_auth_rules("okta");
        AuthConfigOpenLdap: Global, UpdateClass::AuthProvider, None = build_directory_rules("openldap", "ldapConfig");
        AuthConfigPing: Global, UpdateClass::AuthProvider, None = build_auth_rules("ping");
        OidcClient: Global, InPlace, None = Rules { check_ready: readiness::check_oidc_client, ..Rules::DEFAULT };
    }

    #[cfg(feature = "catalog")]
    {
        AppV2: InCluster, InPlace, None = Rules { kind: ResourceKind::HelmRelease, ..Rules::NAMESPACED };
        CatalogV2: InCluster, InPlace, None = Rules { kind: ResourceKind::ChartRepository, check_ready: readiness::check_catalog, ..Rules::DEFAULT };
        ChartOperation: InCluster, InPlace, None = Rules { kind: ResourceKind::Auxiliary, removal: RemovalPhase::Never, ..Rules::NAMESPACED };
    }

    #[cfg(feature = "provisioning")]
    {
        Amazonec2MachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        AzureMachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        DigitaloceanMachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        GoogleMachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        HarvesterMachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        LinodeMachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        NutanixMachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        OpenstackMachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        VsphereMachineConfig: Global, UpdateClass::MachineConfig, None = MACHINE_CONFIG;
        CloudCredential: Global, InPlace, None = Rules {
            kind: ResourceKind::CloudCredential,
            namespaced: Some(true),
            always_sent: &["annotations", "*credentialConfig"],
            grants_permissions: true,
            is_per_user: true,
            pre_write: Some(PreWrite::ActivateDriver(DriverSource::NodeConfigKey)),
            removal: RemovalPhase::Credentials,
            ..BY_DISPLAY_NAME
        };
        ClusterDriver: Global, InPlace, DriverObjects = Rules { kind: ResourceKind::Driver, always_sent: &["url"], removal: RemovalPhase::Drivers, ..BY_DISPLAY_NAME };
        ClusterV2: Global, UpdateClass::ClusterV2, ProvisionedCluster = Rules {
            kind: ResourceKind::ClusterV2,
            default_namespace: Some("fleet-default"),
            check_ready: readiness::check_cluster_v2,
            has_control_plane: true,
            predict_mutation: quirks::pod_security::predict_mutation,
            is_built_in: built_in::is_local_cluster,
            removal: RemovalPhase::Clusters,
            ..Rules::NAMESPACED
        };
        Feature: Global, InPlace, None = Rules { kind: ResourceKind::Feature, always_sent: &["value"], removal: RemovalPhase::Never, ..Rules::DEFAULT };
        NodeDriver: Global, InPlace, DriverObjects = Rules { kind: ResourceKind::Driver, removal: RemovalPhase::Drivers, ..BY_DISPLAY_NAME };
    }

    #[cfg(feature = "rke1")]
    {
        ClusterTemplate: Global, InPlace, TemplateRevisions = Rules { kind: ResourceKind::ClusterTemplate, namespaced: Some(true), removal: RemovalPhase::Credentials, ..BY_DISPLAY_NAME };
        ClusterTemplateRevision: Global, InPlace, None = Rules {
            kind: ResourceKind::ClusterTemplateRevision,
            identity: Identity::Keys(&["name", "clusterTemplateId"]),
            always_sent: &["clusterConfig", "questions"],
            loses_labels_on_create: true,
            removal: RemovalPhase::Templates,
            ..Rules::NAMESPACED
        };
        EtcdBackup: Global, InPlace, None = Rules { kind: ResourceKind::OperationResult, ..CLUSTER_SCOPED };
        NodePool: Global, UpdateClass::NodePool, Machines = Rules { removal: RemovalPhase::Clusters, ..CLUSTER_SCOPED };
        NodeTemplate: Global, InPlace, None = Rules {
            kind: ResourceKind::NodeTemplate,
            namespaced: Some(true),
            always_sent: &["*Config"],
            is_per_user: true,
            pre_write: Some(PreWrite::ActivateDriver(DriverSource::NodeConfigKey)),
            removal: RemovalPhase::Templates,
            ..BY_DISPLAY_NAME
        };
    }

    #[cfg(feature = "workloads")]
    {
        Certificate: InProject, InPlace, SecretCopies = PROJECT_SECRET;
        ConfigMapV2: InCluster, InPlace, None = Rules { kind: ResourceKind::ConfigMap, finalize_body: quirks::secrets::check_helm_record, ..Rules::NAMESPACED };
        Namespace: InCluster, UpdateClass::Protected(security::NAMESPACE), NamespaceContents = Rules {
            kind: ResourceKind::Namespace,
            // Each is stored as one annotation, and so is replaced in full. Omitted limits revert to the project's.
            always_sent: &["annotations", "resourceQuota", "containerDefaultResourceLimit"],
            changed_by_action: Some(super::rules::ActionField { key: "projectId", action: "move", input: "projectId" }),
            grants_permissions: true,
            is_built_in: built_in::is_system_namespace,
            removal: RemovalPhase::Namespaces,
            ..Rules::DEFAULT
        };
        NamespacedCertificate: InProject, InPlace, None = NAMESPACED_SECRET;
        NamespacedRegistry: InProject, InPlace, None = Rules { finalize_body: quirks::secrets::check_registry_passwords, ..NAMESPACED_SECRET };
        NamespacedSecret: InProject, InPlace, None = Rules { normalize: quirks::secrets::fold_string_data, ..NAMESPACED_SECRET };
        ProjectSecret: InProject, InPlace, SecretCopies = Rules { kind: ResourceKind::Secret, normalize: quirks::secrets::fold_string_data, ..PROJECT_SECRET };
        Registry: InProject, InPlace, SecretCopies = Rules { finalize_body: quirks::secrets::check_registry_passwords, ..PROJECT_SECRET };
        SecretV2: InCluster, InPlace, None = Rules {
            kind: ResourceKind::Secret,
            normalize: quirks::secrets::fold_string_data,
            finalize_body: quirks::secrets::check_helm_record,
            ..Rules::NAMESPACED
        };
        StorageClassV2: InCluster, InPlace, None = Rules::DEFAULT;
    }
}
