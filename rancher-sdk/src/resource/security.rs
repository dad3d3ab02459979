//! The fields whose removal lowers security. Setting a weaker value explicitly does not count as a loss.

use serde_json::Value;

use crate::object::is_zero;

/// A field, or a block of fields, whose default is less secure than a value that can be stored.
#[derive(Debug)]
pub(crate) struct Protection {
    /// A trailing `*` in a key matches any suffix.
    pub path: &'static [&'static str],
    /// Whether a stored value is stricter than the default.
    pub is_strict: fn(&Value) -> bool,
}

const fn protect_field(path: &'static [&'static str]) -> Protection {
    Protection { path, is_strict: |value| !is_zero(value) }
}

pub(crate) const CLUSTER: &[Protection] = &[
    protect_field(&["defaultPodSecurityAdmissionConfigurationTemplateName"]),
    protect_field(&["enableNetworkPolicy"]),
    protect_field(&["aksConfig", "authorizedIpRanges"]),
    protect_field(&["eksConfig", "loggingTypes"]),
    protect_field(&["eksConfig", "publicAccessSources"]),
    protect_field(&["gkeConfig", "masterAuthorizedNetworks"]),
    protect_field(&["gkeConfig", "networkPolicyEnabled"]),
    protect_field(&["rancherKubernetesEngineConfig", "services", "kubeApi", "admissionConfiguration"]),
    protect_field(&["rancherKubernetesEngineConfig", "services", "kubeApi", "alwaysPullImages"]),
    protect_field(&["rancherKubernetesEngineConfig", "services", "kubeApi", "auditLog"]),
    protect_field(&["rancherKubernetesEngineConfig", "services", "kubeApi", "extraArgs"]),
    protect_field(&["rancherKubernetesEngineConfig", "services", "kubeApi", "podSecurityConfiguration"]),
    protect_field(&["rancherKubernetesEngineConfig", "services", "kubeApi", "secretsEncryptionConfig"]),
    protect_field(&["rkeConfig", "machineGlobalConfig", "audit-policy-file"]),
    // The arguments of each Kubernetes component, which is where hardening guides put their settings.
    protect_field(&["rkeConfig", "machineGlobalConfig", "kube*"]),
    protect_field(&["rkeConfig", "machineGlobalConfig", "pod-security-admission-config-file"]),
    protect_field(&["rkeConfig", "machineGlobalConfig", "profile"]),
    protect_field(&["rkeConfig", "machineGlobalConfig", "protect-kernel-defaults"]),
    protect_field(&["rkeConfig", "machineGlobalConfig", "secrets-encryption*"]),
    protect_field(&["rkeConfig", "machineGlobalConfig", "selinux"]),
    protect_field(&["rkeConfig", "machineSelectorConfig"]),
    protect_field(&["rkeConfig", "machineSelectorFiles"]),
];

pub(crate) const AUTH_PROVIDER: &[Protection] = &[
    Protection { path: &["accessMode"], is_strict: |mode| !is_zero(mode) && mode != "unrestricted" },
    protect_field(&["groupSearchFilter"]),
    protect_field(&["starttls"]),
    protect_field(&["tls"]),
    protect_field(&["userLoginFilter"]),
];

/// Outside its project, a namespace loses the project's network isolation and quota.
pub(crate) const NAMESPACE: &[Protection] = &[
    protect_field(&["labels", "pod-security.kubernetes.io/enforce*"]),
    protect_field(&["metadata", "labels", "pod-security.kubernetes.io/enforce*"]),
    protect_field(&["projectId"]),
    protect_field(&["metadata", "annotations", "field.cattle.io/projectId"]),
];

pub(crate) const POD_SECURITY_TEMPLATE: &[Protection] = &[protect_field(&["configuration", "defaults", "enforce*"])];

pub(crate) const ROLE_TEMPLATE: &[Protection] = &[protect_field(&["locked"])];

pub(crate) const USER: &[Protection] = &[Protection { path: &["enabled"], is_strict: |enabled| enabled == false }];
