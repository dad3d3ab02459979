//! The Kubernetes resources that the mock stores.

use rancher_sdk_core::model::{Model, Shape};

use crate::models;

pub(super) const MANAGEMENT: &str = "management.cattle.io";
pub(super) const MACHINE_CONFIG: &str = "rke-machine-config.cattle.io";
/// The namespace of cloud credentials, cluster templates and operator configs.
pub(super) const GLOBAL_DATA: &str = "cattle-global-data";
pub(super) const CATALOG: &str = "catalog.cattle.io";
pub(super) const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Copy, Debug)]
pub(super) struct Resource {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
    /// Whether a deleted object remains, with a deletion timestamp, until its controller has finalized it.
    pub finalized: bool,
    /// The schema that `/v1` and the Kubernetes API validate against. With `None` they store all submitted keys.
    pub shape: Option<fn() -> &'static Shape>,
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        (self.group, self.plural) == (other.group, other.plural)
    }
}

impl Resource {
    const fn new_global(group: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { group, kind, plural, namespaced: false, finalized: false, shape: None }
    }

    const fn namespaced(group: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { namespaced: true, ..Self::new_global(group, kind, plural) }
    }

    const fn finalized(self) -> Self {
        Self { finalized: true, ..self }
    }

    const fn with_model<M: Model>(self) -> Self {
        Self { shape: Some(M::shape), ..self }
    }

    pub fn is_custom(&self) -> bool {
        self.group.ends_with("cattle.io")
    }

    pub fn format_api_version(&self) -> String {
        match self.group {
            "" => "v1".to_owned(),
            MANAGEMENT => format!("{MANAGEMENT}/v3"),
            group => format!("{group}/v1"),
        }
    }

    /// Returns `name.group`, the form that Kubernetes uses in error messages.
    pub fn append_group(&self, name: &str) -> String {
        format!("{name}.{}", self.group).trim_end_matches('.').to_owned()
    }

    pub fn format_steve_type(&self) -> String {
        self.prepend_group(&self.kind.to_lowercase())
    }

    pub fn format_steve_plural(&self) -> String {
        self.prepend_group(self.plural)
    }

    fn prepend_group(&self, name: &str) -> String {
        format!("{}.{name}", self.group).trim_start_matches('.').to_owned()
    }
}

/// Served by its own handler, so it is not in [`ALL`].
pub(super) const EXT_TOKENS: Resource = Resource::new_global("ext.cattle.io", "Token", "tokens");

/// Declares each resource as a constant, and [`ALL`] as their list.
macro_rules! resources {
    ($($name:ident = $resource:expr;)* @unnamed $($other:expr,)*) => {
        $(pub(super) const $name: Resource = $resource;)*
        pub(super) const ALL: &[Resource] = &[$($name,)* $($other,)*];
    };
}

const fn define_machine_config<M: Model>(kind: &'static str, plural: &'static str) -> Resource {
    Resource::namespaced(MACHINE_CONFIG, kind, plural).with_model::<M>()
}

resources! {
    NAMESPACES = Resource::new_global("", "Namespace", "namespaces").finalized();
    SECRETS = Resource::namespaced("", "Secret", "secrets").with_model::<models::SecretV2>();
    CONFIG_MAPS = Resource::namespaced("", "ConfigMap", "configmaps").with_model::<models::ConfigMapV2>();
    PODS = Resource::namespaced("", "Pod", "pods");
    KUBERNETES_NODES = Resource::new_global("", "Node", "nodes");
    STORAGE_CLASSES =
        Resource::new_global("storage.k8s.io", "StorageClass", "storageclasses").with_model::<models::StorageClassV2>();

    CLUSTERS = Resource::new_global(MANAGEMENT, "Cluster", "clusters").finalized();
    REGISTRATION_TOKENS = Resource::namespaced(MANAGEMENT, "ClusterRegistrationToken", "clusterregistrationtokens");
    PROXY_CONFIGS = Resource::namespaced(MANAGEMENT, "ClusterProxyConfig", "clusterproxyconfigs")
        .with_model::<models::ClusterProxyConfigV2>();
    PROJECTS = Resource::namespaced(MANAGEMENT, "Project", "projects").finalized();
    NODES = Resource::namespaced(MANAGEMENT, "Node", "nodes");
    TOKENS = Resource::new_global(MANAGEMENT, "Token", "tokens");
    SETTINGS = Resource::new_global(MANAGEMENT, "Setting", "settings");
    FEATURES = Resource::new_global(MANAGEMENT, "Feature", "features");
    USERS = Resource::new_global(MANAGEMENT, "User", "users").finalized();
    GLOBAL_ROLES = Resource::new_global(MANAGEMENT, "GlobalRole", "globalroles").finalized();
    ROLE_TEMPLATES = Resource::new_global(MANAGEMENT, "RoleTemplate", "roletemplates").finalized();
    GLOBAL_BINDINGS = Resource::new_global(MANAGEMENT, "GlobalRoleBinding", "globalrolebindings").finalized();
    CLUSTER_BINDINGS =
        Resource::namespaced(MANAGEMENT, "ClusterRoleTemplateBinding", "clusterroletemplatebindings").finalized();
    PROJECT_BINDINGS =
        Resource::namespaced(MANAGEMENT, "ProjectRoleTemplateBinding", "projectroletemplatebindings").finalized();
    ADMISSION_TEMPLATES = Resource::new_global(
        MANAGEMENT,
        "PodSecurityAdmissionConfigurationTemplate",
        "podsecurityadmissionconfigurationtemplates",
    );
    AUTH_CONFIGS = Resource::new_global(MANAGEMENT, "AuthConfig", "authconfigs");
    OIDC_CLIENTS = Resource::new_global(MANAGEMENT, "OIDCClient", "oidcclients");
    NODE_DRIVERS = Resource::new_global(MANAGEMENT, "NodeDriver", "nodedrivers").finalized();
    CLUSTER_DRIVERS = Resource::new_global(MANAGEMENT, "KontainerDriver", "kontainerdrivers").finalized();
    DYNAMIC_SCHEMAS = Resource::new_global(MANAGEMENT, "DynamicSchema", "dynamicschemas");
    NODE_TEMPLATES = Resource::namespaced(MANAGEMENT, "NodeTemplate", "nodetemplates");
    NODE_POOLS = Resource::namespaced(MANAGEMENT, "NodePool", "nodepools").finalized();
    CLUSTER_TEMPLATES = Resource::namespaced(MANAGEMENT, "ClusterTemplate", "clustertemplates");
    TEMPLATE_REVISIONS = Resource::namespaced(MANAGEMENT, "ClusterTemplateRevision", "clustertemplaterevisions");
    ETCD_BACKUPS = Resource::namespaced(MANAGEMENT, "EtcdBackup", "etcdbackups").finalized();

    CLUSTERS_V2 =
        Resource::namespaced("provisioning.cattle.io", "Cluster", "clusters").with_model::<models::ClusterV2>().finalized();
    REPOSITORIES = Resource::new_global(CATALOG, "ClusterRepo", "clusterrepos").with_model::<models::CatalogV2>();
    APPS = Resource::namespaced(CATALOG, "App", "apps");
    OPERATIONS = Resource::namespaced(CATALOG, "Operation", "operations");

    CONTROL_PLANES = Resource::namespaced("rke.cattle.io", "RKEControlPlane", "rkecontrolplanes");
    EKS_CONFIGS = Resource::namespaced("eks.cattle.io", "EKSClusterConfig", "eksclusterconfigs");
    AKS_CONFIGS = Resource::namespaced("aks.cattle.io", "AKSClusterConfig", "aksclusterconfigs");
    GKE_CONFIGS = Resource::namespaced("gke.cattle.io", "GKEClusterConfig", "gkeclusterconfigs");

    @unnamed
    define_machine_config::<models::Amazonec2MachineConfig>("Amazonec2Config", "amazonec2configs"),
    define_machine_config::<models::AzureMachineConfig>("AzureConfig", "azureconfigs"),
    define_machine_config::<models::DigitaloceanMachineConfig>("DigitaloceanConfig", "digitaloceanconfigs"),
    define_machine_config::<models::GoogleMachineConfig>("GoogleConfig", "googleconfigs"),
    define_machine_config::<models::HarvesterMachineConfig>("HarvesterConfig", "harvesterconfigs"),
    define_machine_config::<models::LinodeMachineConfig>("LinodeConfig", "linodeconfigs"),
    define_machine_config::<models::NutanixMachineConfig>("NutanixConfig", "nutanixconfigs"),
    define_machine_config::<models::OpenstackMachineConfig>("OpenstackConfig", "openstackconfigs"),
    define_machine_config::<models::VsphereMachineConfig>("VmwarevsphereConfig", "vmwarevsphereconfigs"),
    // The Kubernetes resources that an import manifest and the tests of the untyped API need.
    Resource::namespaced("", "PersistentVolumeClaim", "persistentvolumeclaims"),
    Resource::namespaced("", "Service", "services"),
    Resource::namespaced("", "ServiceAccount", "serviceaccounts"),
    Resource::namespaced("apps", "DaemonSet", "daemonsets"),
    Resource::namespaced("apps", "Deployment", "deployments"),
    Resource::new_global(RBAC, "ClusterRole", "clusterroles"),
    Resource::new_global(RBAC, "ClusterRoleBinding", "clusterrolebindings"),
    Resource::namespaced(RBAC, "Role", "roles"),
    Resource::namespaced(RBAC, "RoleBinding", "rolebindings"),
}
