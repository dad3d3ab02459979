//! The `/v3` types, with the root, storage location, naming and rules of each.

use rancher_sdk_core::model::{Model, Shape};

use crate::mock::norman::rules::{self, Rules};
use crate::mock::rancher::ServerVersion;
use crate::mock::resources::*;
use crate::models::*;

/// The root under which a type is served.
#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    Management,
    Cluster,
    Project,
}

/// Where an object is stored.
#[derive(Clone, Copy, PartialEq)]
pub enum StorageLocation {
    /// Cluster-scoped.
    Global,
    /// In this namespace of the local cluster.
    Fixed(&'static str),
    /// In the local namespace of its `clusterId`.
    Cluster,
    /// In the local namespace of its `projectId`.
    Project,
    /// In its `namespaceId`, in the project's cluster.
    Namespace,
}

pub struct Schema {
    /// The wire name, such as `clusterRegistrationToken`.
    pub id: &'static str,
    pub shape: fn() -> &'static Shape,
    pub resource: Resource,
    pub root: Root,
    pub storage: StorageLocation,
    /// The fields are stored under `spec` and `status`, not at the top level.
    pub has_spec: bool,
    /// `name` is a display name, and the Kubernetes name is always generated.
    pub has_display_name: bool,
    /// The fields that are stored as `field.cattle.io/*` annotations.
    pub annotation_fields: &'static [&'static str],
    /// The `type` of the stored object, where several schemas share a resource.
    pub stored_type: Option<&'static str>,
    pub only_in: Option<ServerVersion>,
    pub rules: &'static dyn Rules,
}

impl Schema {
    const fn new<M: Model>(id: &'static str, resource: Resource, storage: StorageLocation) -> Self {
        Self {
            id,
            shape: M::shape,
            resource,
            root: Root::Management,
            storage,
            has_spec: false,
            has_display_name: false,
            annotation_fields: &[],
            stored_type: None,
            only_in: None,
            rules: &rules::DefaultRules,
        }
    }

    const fn new_global<M: Model>(id: &'static str, resource: Resource) -> Self {
        Self::new::<M>(id, resource, StorageLocation::Global)
    }

    const fn new_secret<M: Model>(
        id: &'static str,
        storage: StorageLocation,
        stored_type: Option<&'static str>,
    ) -> Self {
        let base = Self::new::<M>(id, SECRETS, storage).rules(&rules::Secrets);
        Self { root: Root::Project, annotation_fields: &["description", "projectId"], stored_type, ..base }
    }

    const fn new_auth_config<M: Model>(id: &'static str) -> Self {
        Self { stored_type: Some(id), ..Self::new_global::<M>(id, AUTH_CONFIGS).rules(&rules::AuthConfigs) }
    }

    const fn with_spec(self) -> Self {
        Self { has_spec: true, ..self }
    }

    const fn with_display_name(self) -> Self {
        Self { has_display_name: true, ..self }
    }

    const fn only_in(self, version: ServerVersion) -> Self {
        Self { only_in: Some(version), ..self }
    }

    const fn with_rke1_defaults(self) -> Self {
        self.with_spec().only_in(ServerVersion::V2_11)
    }

    const fn rules(self, rules: &'static dyn Rules) -> Self {
        Self { rules, ..self }
    }

    /// Returns the prefix of a generated name, which consists of the initials of the type name.
    pub fn build_name_prefix(&self) -> String {
        let initials = self.id.char_indices().filter(|(index, letter)| *index == 0 || letter.is_ascii_uppercase());
        initials.map(|(_, letter)| letter.to_ascii_lowercase()).chain(['-']).collect()
    }

    pub fn matches_name(&self, segment: &str) -> bool {
        [Some(segment), segment.strip_suffix('s')].into_iter().flatten().any(|name| name.eq_ignore_ascii_case(self.id))
    }
}

pub const TLS: &str = "kubernetes.io/tls";
pub const DOCKER_CONFIG: &str = "kubernetes.io/dockerconfigjson";

pub const TOKEN: Schema = Schema::new_global::<Token>("token", TOKENS).rules(&rules::Tokens);

pub const ALL: &[Schema] = &[
    Schema::new_global::<Cluster>("cluster", CLUSTERS).with_spec().with_display_name().rules(&rules::Clusters),
    Schema::new::<ClusterRegistrationToken>("clusterRegistrationToken", REGISTRATION_TOKENS, StorageLocation::Cluster)
        .with_spec()
        .rules(&rules::RegistrationTokens),
    Schema::new::<Project>("project", PROJECTS, StorageLocation::Cluster)
        .with_spec()
        .with_display_name()
        .rules(&rules::Projects),
    Schema::new::<Node>("node", NODES, StorageLocation::Cluster).with_spec().with_display_name(),
    TOKEN,
    Schema::new_global::<Setting>("setting", SETTINGS).rules(&rules::Settings),
    Schema::new_global::<Feature>("feature", FEATURES).with_spec().rules(&rules::Features),
    Schema::new_global::<User>("user", USERS).with_display_name().rules(&rules::Users),
    Schema::new_global::<GlobalRole>("globalRole", GLOBAL_ROLES).with_display_name(),
    Schema::new_global::<RoleTemplate>("roleTemplate", ROLE_TEMPLATES).with_display_name(),
    Schema::new_global::<GlobalRoleBinding>("globalRoleBinding", GLOBAL_BINDINGS).rules(&rules::Bindings),
    Schema::new::<ClusterRoleTemplateBinding>("clusterRoleTemplateBinding", CLUSTER_BINDINGS, StorageLocation::Cluster)
        .rules(&rules::Bindings),
    Schema::new::<ProjectRoleTemplateBinding>("projectRoleTemplateBinding", PROJECT_BINDINGS, StorageLocation::Project)
        .rules(&rules::Bindings),
    Schema::new_global::<PodSecurityAdmissionConfigurationTemplate>(
        "podSecurityAdmissionConfigurationTemplate",
        ADMISSION_TEMPLATES,
    ),
    Schema::new_global::<OidcClient>("oidcClient", OIDC_CLIENTS).with_spec().only_in(ServerVersion::V2_15),
    Schema::new_global::<NodeDriver>("nodeDriver", NODE_DRIVERS).with_spec().with_display_name().rules(&rules::Drivers),
    Schema::new_global::<ClusterDriver>("kontainerDriver", CLUSTER_DRIVERS)
        .with_spec()
        .with_display_name()
        .rules(&rules::Drivers),
    Schema {
        annotation_fields: &["name", "description"],
        ..Schema::new::<CloudCredential>("cloudCredential", SECRETS, StorageLocation::Fixed(GLOBAL_DATA))
            .with_display_name()
            .rules(&rules::CloudCredentials)
    },
    Schema {
        root: Root::Cluster,
        annotation_fields: &["description", "projectId", "resourceQuota", "containerDefaultResourceLimit"],
        ..Schema::new_global::<Namespace>("namespace", NAMESPACES).rules(&rules::Namespaces)
    },
    Schema::new_secret::<ProjectSecret>("secret", StorageLocation::Project, None),
    Schema::new_secret::<NamespacedSecret>("namespacedSecret", StorageLocation::Namespace, None),
    Schema::new_secret::<Certificate>("certificate", StorageLocation::Project, Some(TLS)),
    Schema::new_secret::<NamespacedCertificate>("namespacedCertificate", StorageLocation::Namespace, Some(TLS)),
    Schema::new_secret::<Registry>("dockerCredential", StorageLocation::Project, Some(DOCKER_CONFIG)),
    Schema::new_secret::<NamespacedRegistry>(
        "namespacedDockerCredential",
        StorageLocation::Namespace,
        Some(DOCKER_CONFIG),
    ),
    Schema::new::<NodeTemplate>("nodeTemplate", NODE_TEMPLATES, StorageLocation::Fixed("cattle-global-nt"))
        .with_rke1_defaults()
        .with_display_name()
        .rules(&rules::NodeTemplates),
    Schema::new::<NodePool>("nodePool", NODE_POOLS, StorageLocation::Cluster)
        .with_rke1_defaults()
        .rules(&rules::NodePools),
    Schema::new::<ClusterTemplate>("clusterTemplate", CLUSTER_TEMPLATES, StorageLocation::Fixed(GLOBAL_DATA))
        .with_rke1_defaults()
        .with_display_name(),
    Schema::new::<ClusterTemplateRevision>(
        "clusterTemplateRevision",
        TEMPLATE_REVISIONS,
        StorageLocation::Fixed(GLOBAL_DATA),
    )
    .with_rke1_defaults()
    .with_display_name()
    .rules(&rules::TemplateRevisions),
    Schema::new::<EtcdBackup>("etcdBackup", ETCD_BACKUPS, StorageLocation::Cluster).with_rke1_defaults(),
    Schema::new_global::<AuthConfig>("authConfig", AUTH_CONFIGS).rules(&rules::AuthConfigs),
    Schema::new_auth_config::<AuthConfigActiveDirectory>("activeDirectoryConfig"),
    Schema::new_auth_config::<AuthConfigAdfs>("adfsConfig"),
    Schema::new_auth_config::<AuthConfigAzureAd>("azureADConfig"),
    Schema::new_auth_config::<AuthConfigCognito>("cognitoConfig").only_in(ServerVersion::V2_15),
    Schema::new_auth_config::<AuthConfigFreeIpa>("freeIpaConfig"),
    Schema::new_auth_config::<AuthConfigGenericOidc>("genericOIDCConfig"),
    Schema::new_auth_config::<AuthConfigGithub>("githubConfig"),
    Schema::new_auth_config::<AuthConfigGithubapp>("githubAppConfig").only_in(ServerVersion::V2_15),
    Schema::new_auth_config::<AuthConfigKeycloak>("keyCloakConfig"),
    Schema::new_auth_config::<AuthConfigKeycloakOidc>("keyCloakOIDCConfig"),
    Schema::new_auth_config::<AuthConfigOkta>("oktaConfig"),
    Schema::new_auth_config::<AuthConfigOpenLdap>("openLdapConfig"),
    Schema::new_auth_config::<AuthConfigPing>("pingConfig"),
];

pub fn list_served_schemas(version: ServerVersion) -> impl Iterator<Item = &'static Schema> {
    ALL.iter().filter(move |schema| schema.only_in.is_none_or(|only| only == version))
}
