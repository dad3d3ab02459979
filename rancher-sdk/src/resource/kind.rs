//! The kinds of resource that object sets and manifests treat specially, regardless of the API that serves them.

use super::{ResourceType, Rules};

pub(crate) const MACHINE_CONFIG_GROUP: &str = "rke-machine-config.cattle.io.";

/// What the objects of a type represent. The `/v3` and `/v1` types of one resource have the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "full"), allow(dead_code, reason = "only some families use some variants"))]
pub(crate) enum ResourceKind {
    /// A namespaced type with no data or workload: controllers generate it, or it only configures its namespace.
    Auxiliary,
    /// A global, cluster or project role binding.
    Binding,
    ChartRepository,
    CloudCredential,
    Cluster,
    ClusterTemplate,
    ClusterTemplateRevision,
    ClusterV2,
    ConfigMap,
    /// A node driver or a cluster driver.
    Driver,
    Feature,
    GlobalRole,
    /// The App that stands for a Helm release.
    HelmRelease,
    MachineConfig,
    Namespace,
    /// A `/v3` view of the Secrets in a project's namespaces, such as `namespacedCertificate`.
    NamespacedSecretView,
    NodeTemplate,
    /// The result of an operation on one server, such as a backup or a registration token.
    OperationResult,
    PodSecurityTemplate,
    Project,
    RoleTemplate,
    Secret,
    Setting,
    User,
    Other,
}

impl ResourceType {
    pub(crate) fn get_kind(&self) -> ResourceKind {
        self.rules.kind
    }

    /// Returns whether both types read and write the same Kubernetes resource.
    pub(crate) fn has_same_storage(&self, other: &Self) -> bool {
        use ResourceKind::{Namespace, NamespacedSecretView, Secret};
        match (self.get_kind(), other.get_kind()) {
            (Secret | NamespacedSecretView, Secret | NamespacedSecretView) | (Namespace, Namespace) => true,
            _ => self.name == other.name,
        }
    }

    /// Returns the Kubernetes kind of a machine config type. Rancher capitalizes the driver and appends `Config`.
    pub(crate) fn format_machine_config_kind(&self) -> Option<String> {
        let (initial, rest) = self.get_machine_config_kind()?.strip_suffix("config")?.split_at_checked(1)?;
        Some(format!("{}{rest}Config", initial.to_uppercase()))
    }

    /// Returns the lower-case Kubernetes kind of a machine config type, such as `amazonec2config`.
    pub(crate) fn get_machine_config_kind(&self) -> Option<&str> {
        Some(self.name.strip_prefix(MACHINE_CONFIG_GROUP)?.trim_end_matches('s'))
    }
}

/// Returns the name of the `/v1` machine config type that the node driver `driver_name` provides.
pub(crate) fn format_machine_config_type(driver_name: &str) -> String {
    format!("{MACHINE_CONFIG_GROUP}{driver_name}config")
}

/// Returns the rules of an untyped resource that differs from [`Rules::UNTYPED`] only in its kind, if at all.
///
/// `singular` is the lower-case type name without `management.cattle.io.` and without a trailing `s`.
pub(super) fn get_untyped_rules(singular: &str) -> &'static Rules {
    match singular {
        "clusterroletemplatebinding" | "globalrolebinding" | "projectroletemplatebinding" => {
            &Rules { kind: ResourceKind::Binding, ..Rules::UNTYPED }
        }
        "cloudcredential" => &Rules { kind: ResourceKind::CloudCredential, ..Rules::UNTYPED },
        "secret" => &Rules { kind: ResourceKind::Secret, ..Rules::UNTYPED },
        "coordination.k8s.io.lease"
        | "discovery.k8s.io.endpointslice"
        | "endpoint"
        | "event"
        | "events.k8s.io.event"
        | "limitrange"
        | "metrics.k8s.io.podmetric"
        | "networking.k8s.io.networkpolicy"
        | "rbac.authorization.k8s.io.rolebinding"
        | "resourcequota"
        | "serviceaccount" => &Rules { kind: ResourceKind::Auxiliary, ..Rules::UNTYPED },
        name if name.starts_with("namespaced") => &Rules { kind: ResourceKind::NamespacedSecretView, ..Rules::UNTYPED },
        _ => &Rules::UNTYPED,
    }
}
