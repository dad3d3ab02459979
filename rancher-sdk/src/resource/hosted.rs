//! The operators that manage hosted clusters.

/// The namespace of every operator's config objects, in Rancher's own cluster.
pub(crate) const OPERATOR_NAMESPACE: &str = "cattle-global-data";

/// The operator of one hosted Kubernetes service. It has one config object per cluster, named after the cluster's ID.
pub(crate) struct HostedOperator {
    pub name: &'static str,
    /// The key of a management cluster that configures this service.
    pub cluster_key: &'static str,
    /// The key of a cloud credential that this operator can use.
    pub credential_key: &'static str,
}

pub(crate) const HOSTED_OPERATORS: &[HostedOperator] = &[
    HostedOperator { name: "aks", cluster_key: "aksConfig", credential_key: "azurecredentialConfig" },
    HostedOperator { name: "ali", cluster_key: "aliConfig", credential_key: "alibabacredentialConfig" },
    HostedOperator { name: "eks", cluster_key: "eksConfig", credential_key: "amazonec2credentialConfig" },
    HostedOperator { name: "gke", cluster_key: "gkeConfig", credential_key: "googlecredentialConfig" },
];

impl HostedOperator {
    /// Returns the API group and the plural name of the operator's config type.
    pub fn format_config_type(&self) -> (String, String) {
        (format!("{}.cattle.io", self.name), format!("{}clusterconfigs", self.name))
    }
}
