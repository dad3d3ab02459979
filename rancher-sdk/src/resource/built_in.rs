//! Recognizes the objects that Rancher or Kubernetes created, which a set may change but never deletes.

use serde_json::Value;

use crate::object;

pub(super) fn has_built_in_flag(stored: &Value) -> bool {
    stored["builtin"] == true || stored["builtIn"] == true
}

pub(super) fn is_local_cluster(stored: &Value) -> bool {
    matches!(object::get_id(stored), Some("local" | "fleet-local/local"))
}

/// Covers the namespaces that always exist. The setting `system-namespaces` lists additional ones.
pub(super) fn is_system_namespace(stored: &Value) -> bool {
    let id = object::get_id(stored).unwrap_or_default();
    matches!(id, "default" | "local" | "cattle-system" | "cattle-global-data" | "fleet-default" | "fleet-local")
        || id.starts_with("kube-")
}

pub(super) fn is_initial_project(stored: &Value) -> bool {
    has_authz_label(stored, "default-project") || has_authz_label(stored, "system-project")
}

pub(super) fn has_no_creator(stored: &Value) -> bool {
    object::get_string(stored, "/creatorId").is_none()
}

/// Matches the bootstrap administrator, its binding, and the calling user.
pub(super) fn is_bootstrap_or_caller(stored: &Value) -> bool {
    has_authz_label(stored, "bootstrapping") || stored["me"] == true
}

fn has_authz_label(stored: &Value, name: &str) -> bool {
    object::get_label(stored, &format!("authz.management.cattle.io/{name}")).is_some()
}
