//! Recognizes the objects that Rancher, Kubernetes or a chart creates, which an export of a server omits.

use std::collections::HashSet;

use serde_json::Value;

use super::SelectedObject;
use crate::object;
use crate::resource::{ResourceKind, ScopeKind};

/// Settings that Rancher writes itself, or that identify one server.
const SERVER_SETTINGS: &str = "cacerts eula-agreed first-login install-uuid internal-cacerts internal-server-url \
    k3s-default-version k8s-version k8s-versions-current k8s-versions-deprecated kev2-operators rke2-default-version \
    rke-version server-url server-version ui-k8s-default-version-range ui-k8s-supported-versions";
const SYSTEM_NAMESPACE_PREFIXES: [&str; 4] = ["cattle-", "cluster-fleet-", "fleet-", "kube-"];

/// Whether no user declared `selected`. `system_namespaces` are those of its cluster.
pub(super) fn is_built_in(selected: &SelectedObject, system_namespaces: &HashSet<String>) -> bool {
    let SelectedObject { kind, stored, .. } = selected;
    let (id, name) = (selected.get_id(), object::get_name(stored).unwrap_or_default());
    let is_system_namespace = |name: &str| {
        system_namespaces.contains(name) || SYSTEM_NAMESPACE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    match kind.get_model_kind() {
        ResourceKind::Setting => {
            stored["customized"] != true
                || stored["source"] == "env"
                || stored["value"] == stored["default"]
                || SERVER_SETTINGS.split_whitespace().any(|name| name == id)
        }
        ResourceKind::Feature => stored["value"].is_null() || stored["value"] == stored["status"]["default"],
        // The system charts of Rancher do not name a repository.
        ResourceKind::HelmRelease => {
            let is_hidden = stored["spec"]["chart"]["metadata"]["annotations"]["catalog.cattle.io/hidden"] == "true";
            let is_in_system_namespace = is_system_namespace(object::get_namespace(stored).unwrap_or_default());
            is_hidden || (super::helm_release::get_repository(selected).is_none() && is_in_system_namespace)
        }
        _ if is_managed_by_controller(stored) => true,
        ResourceKind::ChartRepository => {
            matches!(id, "rancher-charts" | "rancher-partner-charts" | "rancher-rke2-charts")
        }
        ResourceKind::Cluster => {
            id == "local" || object::get_annotation(stored, "provisioning.cattle.io/administrated") == Some("true")
        }
        // Rancher mirrors each imported or hosted cluster as one without `rkeConfig`.
        ResourceKind::ClusterV2 => !stored["spec"]["rkeConfig"].is_object(),
        ResourceKind::Driver => object::get_string(stored, "/creatorId").is_none(),
        ResourceKind::PodSecurityTemplate => matches!(id, "rancher-privileged" | "rancher-restricted"),
        // External and system users have no user name.
        ResourceKind::User => stored["username"].as_str().is_none_or(|name| matches!(name, "" | "admin")),
        ResourceKind::Binding => {
            name.starts_with("creator-")
                || object::get_label(stored, "authz.management.cattle.io/grb-owner").is_some()
                || (kind.resource.rules.is_built_in)(stored)
        }
        ResourceKind::Namespace => id == "default" || is_system_namespace(id),
        ResourceKind::ConfigMap | ResourceKind::Secret if kind.scope_kind == ScopeKind::InCluster => {
            is_system_namespace(object::get_namespace(stored).unwrap_or_default()) || is_generated(stored)
        }
        _ => (kind.resource.rules.is_built_in)(stored),
    }
}

fn is_managed_by_controller(stored: &Value) -> bool {
    object::get_label(stored, "app.kubernetes.io/managed-by") == Some("Helm")
        || object::get_label(stored, "objectset.rio.cattle.io/hash").is_some()
        || object::get_label(stored, "addonmanager.kubernetes.io/mode").is_some()
}

/// Whether a controller generated the Secret or ConfigMap `stored`.
pub(super) fn is_generated(stored: &Value) -> bool {
    crate::set::is_derived_object(stored)
        || object::get_label(stored, "owner") == Some("helm")
        || object::get_annotation(stored, "cert-manager.io/certificate-name").is_some()
        || object::get_annotation(stored, "management.cattle.io/project-scoped-secret-copy").is_some()
        || object::get_annotation(stored, "control-plane.alpha.kubernetes.io/leader").is_some()
}
