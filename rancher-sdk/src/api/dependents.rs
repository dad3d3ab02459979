//! Checks the dependent objects that report progress which a cluster's own status omits.

use futures::future::try_join_all;
use serde_json::Value;

use super::Endpoint;
use crate::object::{self, get_string};
use crate::resource::hosted::{HOSTED_OPERATORS, OPERATOR_NAMESPACE};
use crate::{Check, ErrorKind, Method, Result};

/// The keys of a `ClusterV2`'s `spec` that Rancher copies to the spec of its `RKEControlPlane`.
const SPEC_KEYS: [&str; 3] = ["kubernetesVersion", "agentEnvVars", "localClusterAuthEndpoint"];
/// The keys of `spec.rkeConfig` that Rancher copies to the spec of the `RKEControlPlane`.
const RKE_CONFIG_KEYS: [&str; 15] = [
    "additionalManifest",
    "chartValues",
    "dataDirectories",
    "etcd",
    "etcdSnapshotCreate",
    "etcdSnapshotRestore",
    "machineGlobalConfig",
    "machineSelectorConfig",
    "machineSelectorFiles",
    "networking",
    "provisionGeneration",
    "registries",
    "rotateCertificates",
    "rotateEncryptionKeys",
    "upgradeStrategy",
];

/// Checks whether the control plane of a `ClusterV2` has applied the current spec. Returns `Done` for other types.
///
/// Rancher updates `observedGeneration` immediately, while the conditions still describe the previous spec.
pub(super) async fn check_control_plane(endpoint: &Endpoint, object: &Value) -> Result<Check> {
    let spec = &object["spec"];
    if !endpoint.resource.rules.has_control_plane || !spec["rkeConfig"].is_object() {
        return Ok(Check::Done(()));
    }
    let (namespace, name) =
        (object::get_namespace(object).unwrap_or_default(), object::get_name(object).unwrap_or_default());
    let Some(control_plane) = get_if_visible(endpoint, "rke.cattle.io", "rkecontrolplanes", namespace, name).await?
    else {
        return Ok(Check::Done(()));
    };
    let applied = &control_plane["status"]["appliedSpec"];
    let desired = SPEC_KEYS.map(|key| (key, &spec[key])).into_iter();
    let mut desired = desired.chain(RKE_CONFIG_KEYS.map(|key| (key, &spec["rkeConfig"][key])));
    Ok(match desired.find(|(key, value)| !are_equal_ignoring_zeros(value, &applied[key])) {
        Some((key, _)) => Check::Pending(format!("the control plane has not applied {key} yet")),
        None => Check::Done(()),
    })
}

/// Checks whether the hosted operator has finished deleting the cluster `id`. Returns `Done` for other types.
///
/// The operator's config is garbage-collected after the cluster, and needs the cloud credential until it is deleted.
pub(super) async fn check_operator_cleanup(endpoint: &Endpoint, id: &str) -> Result<Check> {
    if !endpoint.resource.rules.has_hosted_operator {
        return Ok(Check::Done(()));
    }
    let mut reads = Vec::new();
    for operator in HOSTED_OPERATORS {
        let (group, plural) = operator.format_config_type();
        reads.push(async move { get_if_visible(endpoint, &group, &plural, OPERATOR_NAMESPACE, id).await });
    }
    let configs = try_join_all(reads).await?;
    Ok(configs.iter().flatten().next().map_or(Check::Done(()), |config| {
        let detail =
            get_string(config, "/status/failureMessage").map(|message| format!(": {message}")).unwrap_or_default();
        Check::Pending(format!("the operator is deleting the cloud resources{detail}"))
    }))
}

/// Reads a `v1` object of the local cluster. Returns `None` if it or its type does not exist, or is forbidden.
async fn get_if_visible(
    endpoint: &Endpoint,
    group: &str,
    plural: &str,
    namespace: &str,
    name: &str,
) -> Result<Option<Value>> {
    let request = endpoint.client.request(Method::GET, &["apis", group, "v1", "namespaces", namespace, plural, name]);
    match request.send().await {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported | ErrorKind::Forbidden) => {
            Ok(None)
        }
        result => result?.json().map(Some),
    }
}

/// Go omits zero values when it copies a spec, so they are equal to an absent key.
fn are_equal_ignoring_zeros(a: &Value, b: &Value) -> bool {
    let is_zero = |value: &Value| value.is_null() || value == false || value == "" || value == 0;
    let is_empty_list = |value: &Value| value.as_array().is_some_and(Vec::is_empty);
    match (a, b) {
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            let mut keys = [a, b].into_iter().filter_map(Value::as_object).flat_map(serde_json::Map::keys);
            keys.all(|key| a.get(key) == b.get(key) || are_equal_ignoring_zeros(&a[key], &b[key]))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal_ignoring_zeros(a, b))
        }
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Null, other) | (other, Value::Null) => is_zero(other) || is_empty_list(other),
        _ => a == b,
    }
}
