//! `services.kube-api.pod_security_policy`, as rke 1.4 implements it. Kubernetes 1.25 removed the feature.

use super::Diagnostic;
use super::accessors::AsStr;
use crate::models::ClusterConfig;
use crate::version::KubernetesVersion;

const KEY: &str = "services.kube-api.pod_security_policy";

impl ClusterConfig {
    pub(crate) fn has_pod_security_policy(&self) -> bool {
        self.kube_api().pod_security_policy == Some(true)
    }
}

/// Unsets the key where it can have no effect. The releases of rke that support Kubernetes 1.25 and later ignore it.
pub(super) fn apply_defaults(config: &mut ClusterConfig, version: &KubernetesVersion) {
    if version.is_at_least(25) || config.authorization().mode.as_str_or_empty() != "rbac" {
        config.services_mut().kube_api_mut().pod_security_policy = None;
    }
}

/// Returns the diagnostic for a key that is `true` in `input` and that [`apply_defaults`] unset in `defaulted`.
pub(super) fn diagnose_ignored_key(input: &ClusterConfig, defaulted: &ClusterConfig) -> Option<Diagnostic> {
    (input.has_pod_security_policy() && !defaulted.has_pod_security_policy()).then(|| {
        Diagnostic::new(KEY, "is not enforced: it needs Kubernetes 1.24 or earlier, and `authorization.mode: rbac`")
            .with_fix("move to `pod_security_configuration`, then set this key to false")
    })
}
