//! The API versions that Kubernetes no longer serves, from its Deprecated API Migration Guide.

use super::MinorRange;

/// The kinds that one minor version removes from one group version.
pub(super) struct RemovedApi {
    pub removal_minor: u64,
    pub api_version: &'static str,
    /// Separated by spaces.
    kinds: &'static str,
    /// The group version to use instead, and the first minor version that serves it.
    pub replacement: Option<(&'static str, u64)>,
}

const fn create_row(
    removal_minor: u64,
    api_version: &'static str,
    kinds: &'static str,
    replacement: Option<(&'static str, u64)>,
) -> RemovedApi {
    RemovedApi { removal_minor, api_version, kinds, replacement }
}

const WORKLOADS: &str = "DaemonSet Deployment ReplicaSet StatefulSet";
const WEBHOOKS: &str = "MutatingWebhookConfiguration ValidatingWebhookConfiguration";
const REVIEWS: &str = "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview";
const RBAC: &str = "ClusterRole ClusterRoleBinding Role RoleBinding";
const FLOW_CONTROL: &str = "FlowSchema PriorityLevelConfiguration";

#[rustfmt::skip]
const REMOVED_APIS: &[RemovedApi] = &[
    create_row(16, "apps/v1beta1", WORKLOADS, Some(("apps/v1", 9))),
    create_row(16, "apps/v1beta2", WORKLOADS, Some(("apps/v1", 9))),
    create_row(16, "extensions/v1beta1", WORKLOADS, Some(("apps/v1", 9))),
    create_row(16, "extensions/v1beta1", "NetworkPolicy", Some(("networking.k8s.io/v1", 8))),
    create_row(16, "extensions/v1beta1", "PodSecurityPolicy", Some(("policy/v1beta1", 10))),
    create_row(22, "admissionregistration.k8s.io/v1beta1", WEBHOOKS, Some(("admissionregistration.k8s.io/v1", 16))),
    create_row(22, "apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", Some(("apiextensions.k8s.io/v1", 16))),
    create_row(22, "apiregistration.k8s.io/v1beta1", "APIService", Some(("apiregistration.k8s.io/v1", 10))),
    create_row(22, "authentication.k8s.io/v1beta1", "TokenReview", Some(("authentication.k8s.io/v1", 6))),
    create_row(22, "authorization.k8s.io/v1beta1", REVIEWS, Some(("authorization.k8s.io/v1", 6))),
    create_row(22, "certificates.k8s.io/v1beta1", "CertificateSigningRequest", Some(("certificates.k8s.io/v1", 19))),
    create_row(22, "coordination.k8s.io/v1beta1", "Lease", Some(("coordination.k8s.io/v1", 14))),
    create_row(22, "extensions/v1beta1", "Ingress", Some(("networking.k8s.io/v1", 19))),
    create_row(22, "networking.k8s.io/v1beta1", "Ingress IngressClass", Some(("networking.k8s.io/v1", 19))),
    create_row(22, "rbac.authorization.k8s.io/v1beta1", RBAC, Some(("rbac.authorization.k8s.io/v1", 8))),
    create_row(22, "scheduling.k8s.io/v1beta1", "PriorityClass", Some(("scheduling.k8s.io/v1", 14))),
    create_row(22, "storage.k8s.io/v1beta1", "CSIDriver", Some(("storage.k8s.io/v1", 19))),
    create_row(22, "storage.k8s.io/v1beta1", "CSINode", Some(("storage.k8s.io/v1", 17))),
    create_row(22, "storage.k8s.io/v1beta1", "StorageClass", Some(("storage.k8s.io/v1", 6))),
    create_row(22, "storage.k8s.io/v1beta1", "VolumeAttachment", Some(("storage.k8s.io/v1", 13))),
    create_row(25, "autoscaling/v2beta1", "HorizontalPodAutoscaler", Some(("autoscaling/v2", 23))),
    create_row(25, "batch/v1beta1", "CronJob", Some(("batch/v1", 21))),
    create_row(25, "discovery.k8s.io/v1beta1", "EndpointSlice", Some(("discovery.k8s.io/v1", 21))),
    create_row(25, "events.k8s.io/v1beta1", "Event", Some(("events.k8s.io/v1", 19))),
    create_row(25, "node.k8s.io/v1beta1", "RuntimeClass", Some(("node.k8s.io/v1", 20))),
    create_row(25, "policy/v1beta1", "PodDisruptionBudget", Some(("policy/v1", 21))),
    create_row(25, "policy/v1beta1", "PodSecurityPolicy", None),
    create_row(26, "autoscaling/v2beta2", "HorizontalPodAutoscaler", Some(("autoscaling/v2", 23))),
    create_row(26, "flowcontrol.apiserver.k8s.io/v1beta1", FLOW_CONTROL, Some(("flowcontrol.apiserver.k8s.io/v1beta2", 23))),
    create_row(27, "storage.k8s.io/v1beta1", "CSIStorageCapacity", Some(("storage.k8s.io/v1", 24))),
    create_row(29, "flowcontrol.apiserver.k8s.io/v1beta2", FLOW_CONTROL, Some(("flowcontrol.apiserver.k8s.io/v1beta3", 26))),
    create_row(32, "flowcontrol.apiserver.k8s.io/v1beta3", FLOW_CONTROL, Some(("flowcontrol.apiserver.k8s.io/v1", 29))),
];

/// Iterates over the kinds that the upgrade removes.
pub(super) fn iter_removed_kinds(range: MinorRange) -> impl Iterator<Item = (&'static RemovedApi, &'static str)> {
    let removed = REMOVED_APIS.iter().filter(move |api| range.crosses(api.removal_minor));
    removed.flat_map(|api| api.kinds.split(' ').map(move |kind| (api, kind)))
}

/// Returns the resource name of a built-in `kind`, such as `ingresses` for `Ingress`.
pub(super) fn get_resource_name(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with('s') => singular + "es",
        None => singular + "s",
    }
}

impl RemovedApi {
    /// Returns the fix for `subject`, which uses this API on a cluster that runs `running_minor`.
    pub(super) fn describe_fix(&self, subject: &str, running_minor: u64) -> String {
        match self.replacement {
            Some((replacement, minor)) if minor > running_minor => {
                format!("upgrade to 1.{minor} first, and then change {subject} to {replacement}")
            }
            Some((replacement, _)) => format!("change {subject} to {replacement}"),
            None => format!("remove this kind from {subject}, and use Pod Security Admission"),
        }
    }
}
