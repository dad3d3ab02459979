//! Compares a response of the mock with a recorded one.
//!
//! The mock must add no key, omit only the keys listed here, and have equal values except for the keys listed here.
//! A key with an empty value counts as absent, because its presence depends on which controller last wrote the object.

use serde_json::Value;

/// Keys whose values are random, counters or free text, or depend on other objects. Only their JSON type is compared.
#[rustfmt::skip]
const VOLATILE_KEYS: &[&str] = &[
    "uuid", "uid", "resourceVersion", "generation", "observedGeneration", "createdTS", "removedTS",
    "message", "Message", "transitioningMessage", "userPrincipal", "config", "dynamicSchemaSpec", "apiEndpoint", "agentImage",
    "nodeCommand", "insecureNodeCommand", "windowsNodeCommand", "insecureWindowsNodeCommand",
    "gitVersion", "gitCommit", "gitTreeState", "goVersion",
    "reverse", "continue", "count", "pages", "remainingItemCount", "total", "first", "previous", "next", "last",
];

/// Keys that the mock may omit, including their nested keys.
#[rustfmt::skip]
const UNMODELLED_KEYS: &[&str] = &[
    // The controllers' internal state.
    "managedFields", "finalizers", "ownerReferences", "metadata.fields", "relationships", "deletionGracePeriodSeconds",
    "ownerBindingsCreated", "principalId", "tokenSecretName", "serviceAccountTokenSecret", "expiresAt",
    "appliedSpec", "appliedAgentEnvVars", "appliedClusterAgentDeploymentCustomization",
    "status.summary", "summaryLocal", "summaryRemote", "localConditions", "remoteConditions", "status.lastUpdateTime",
    "status.observedGeneration", "observedGenerationLocal", "observedGenerationRemote",
    "indexConfigMapName", "indexConfigMapNamespace", "nextRetryAt", "numberOfRetries", "status.command", "status.token",
    "hello.created", "hello.urls",
    // Status that a real cluster reports.
    "agentFeatures", "allocatable", "capacity", "requested", "capabilities",
    "caCert", "machineProvider", "emulationMajor", "emulationMinor", "minCompatibilityMajor", "minCompatibilityMinor",
    // Fields that the server parses from a certificate.
    "algorithm", "certFingerprint", "cn", "issuedAt", "issuer", "keySize", "serialNumber", "subjectAlternativeNames", "version",
    // RKE's own defaults.
    "rancherKubernetesEngineConfig",
];

/// Keys that depend on the recorded server's version metadata, its cache, or its single node without a kubelet.
const IGNORED_KEYS: &[&str] = &["enableCriDockerd", "nodeCount", "revision"];

/// Conditions on which a client waits. The mock must have these when the real server does.
const AWAITED_CONDITIONS: &[&str] = &["Ready", "Connected", "Updated", "Created", "Downloaded", "Active"];

#[derive(Default)]
pub struct Comparison {
    pub differences: Vec<String>,
    /// Whether the object is built in. Its values then depend on the release, so only its structure is compared.
    pub is_built_in: bool,
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.iter().all(|(key, member)| is_type_tag(key, member) || is_empty(member)),
        Value::Array(items) => items.is_empty(),
        scalar => scalar.is_null() || scalar == "" || scalar == false || scalar == 0,
    }
}

fn is_type_tag(key: &str, value: &Value) -> bool {
    key == "type" && value.as_str().is_some_and(|text| text.starts_with("/v3/"))
}

fn is_listed(list: &[&str], path: &str) -> bool {
    list.iter().any(|name| format!("{path}.").contains(&format!(".{name}.")))
}

/// The mock omits a cluster's top-level `limits`, which are status, but not the `limits` of an agent customization.
fn is_unmodelled(path: &str) -> bool {
    path == ".limits" || is_listed(UNMODELLED_KEYS, path)
}

impl Comparison {
    pub fn compare(&mut self, path: &str, real: &Value, mock: &Value) {
        match (real, mock) {
            _ if is_empty(real) && is_empty(mock) && (real.is_null() || mock.is_null()) => {}
            _ if is_listed(IGNORED_KEYS, path) || (path == ".version" && mock.is_object()) => {}
            // The mock does not remove the `update` and `remove` links from built-in objects.
            (Value::Null, _) if self.is_built_in && path.contains(".links.") => {}
            _ if path.ends_with(".conditions") => self.compare_conditions(path, real, mock),
            (_, Value::Null) if self.is_built_in || is_unmodelled(path) || is_optional_metadata(path, real) => {}
            (Value::Object(_), Value::Object(_) | Value::Null) => self.compare_entries(path, real, mock),
            (Value::Array(real_items), Value::Array(mock_items)) if real_items.len() == mock_items.len() => {
                real_items.iter().zip(mock_items).for_each(|(real, mock)| self.compare(path, real, mock));
            }
            _ if real == mock => {}
            _ if std::mem::discriminant(real) == std::mem::discriminant(mock) && self.may_vary(path, real) => {}
            _ => self.differences.push(format!("{path}: real {:.80}, mock {:.80}", real.to_string(), mock.to_string())),
        }
    }

    fn may_vary(&self, path: &str, real: &Value) -> bool {
        let is_time = real.as_str().is_some_and(|text| text.parse::<jiff::Timestamp>().is_ok());
        (self.is_built_in && path != ".state")
            || is_time
            || is_listed(VOLATILE_KEYS, path)
            || path.contains(".links.")
            || path.contains(".actions.")
    }

    fn compare_entries(&mut self, path: &str, real: &Value, mock: &Value) {
        let mut keys: Vec<_> =
            [real, mock].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
        keys.sort();
        keys.dedup();
        for key in keys.into_iter().filter(|key| !(mock.is_null() && is_type_tag(key, &real[key]))) {
            self.compare(&format!("{path}.{key}"), &real[key], &mock[key]);
        }
    }

    fn compare_conditions(&mut self, path: &str, real: &Value, mock: &Value) {
        let is_true = |conditions: &Value, name: &str| {
            let condition = conditions.as_array().into_iter().flatten().find(|condition| condition["type"] == name);
            condition.is_some_and(|condition| condition["status"] == "True")
        };
        for name in
            AWAITED_CONDITIONS.iter().filter(|name| !self.is_built_in && is_true(real, name) != is_true(mock, name))
        {
            self.differences.push(format!("{path}: {name} is {} on the real server", is_true(real, name)));
        }
    }
}

/// Returns whether `path` is a link or action that the mock does not serve, or a label or annotation of a controller.
fn is_optional_metadata(path: &str, real: &Value) -> bool {
    let is_metadata = path.contains(".labels.") || path.contains(".annotations.");
    let is_link = path.contains(".links.") || path.contains(".actions.") || path.contains(".filters.");
    !real.is_object()
        && ((is_link && !path.ends_with(".self"))
            || (is_metadata && (path.contains("cattle.io/") || path.contains(".io.cattle."))))
}
