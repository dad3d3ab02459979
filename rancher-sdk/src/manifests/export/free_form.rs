//! Decides which free-form values a manifest may contain. No model says which of them are secrets.

use rancher_sdk_core::model::{Flags, Kind};
use serde_json::Value;

use crate::manifests::fields::ManifestField;
use crate::object::is_zero;

/// The options of RKE2 and K3s whose values are names, addresses or modes.
const PUBLIC_RKE2_OPTIONS: [&str; 16] = [
    "cloud-provider-name",
    "cluster-cidr",
    "cluster-dns",
    "cluster-domain",
    "cni",
    "disable",
    "flannel-backend",
    "ingress-controller",
    "node-label",
    "node-taint",
    "profile",
    "service-cidr",
    "service-node-port-range",
    "system-default-registry",
    "tls-san",
    "write-kubeconfig-mode",
];
/// The labels and annotations in Rancher's domains that users set, by prefix.
pub(super) const USER_KEYS: [&str; 3] =
    ["field.cattle.io/description", "rke.cattle.io/object-authorized-for-clusters", "ui.cattle.io/"];

/// How an export writes free-form values, such as a chart's values, a ConfigMap's data, annotations and user data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FreeFormValues {
    /// Each value that can be a secret becomes a `from_env` reference.
    #[default]
    Referenced,
    /// The manifests contain the values, except those whose key or content suggests a secret. Other secrets are
    /// written, so the files need a review before they are committed.
    Inline,
}

/// Unlike a plan, which is only displayed, an export also treats annotations and a ConfigMap's `data` as free-form.
pub(super) fn is_free_form_field(field: &ManifestField) -> bool {
    let key = field.wire_key;
    field.has_flags(Flags::FREE_FORM) || matches!(key, "annotations" | "data") || key.ends_with("Annotations")
}

/// Whether the free-form mapping at `keys` has independent entries. Any other is replaced by a single reference.
pub(super) fn has_independent_entries(kind: Kind, keys: &[&str]) -> bool {
    matches!(kind, Kind::Map(_)) || is_rke2_config(keys) || keys.ends_with(&["rkeConfig", "chartValues"])
}

fn is_rke2_config(keys: &[&str]) -> bool {
    matches!(keys, [.., "machineGlobalConfig"] | [.., "machineSelectorConfig", "config"])
}

/// Whether the free-form `value` at `keys` can be a secret.
pub(super) fn can_be_secret(keys: &[&str], value: &Value) -> bool {
    let is_public = match keys {
        [.., "annotations", key] => USER_KEYS.iter().any(|prefix| key.starts_with(prefix)),
        [parent_keys @ .., key] => is_rke2_config(parent_keys) && PUBLIC_RKE2_OPTIONS.contains(key),
        [] => false,
    };
    !(is_public || is_zero(value) || value.is_boolean() || value == "true" || value == "false")
}
