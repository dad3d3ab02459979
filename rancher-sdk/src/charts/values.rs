//! Merges and compares Helm values.

use serde_json::{Map, Value};

/// Where Rancher injects the image pull secrets of the repository `rancher-charts`: JSON pointers to the parents of
/// the key `imagePullSecrets`.
const PULL_SECRET_PARENTS: [&str; 3] = ["/global/cattle", "/global", ""];
/// Rancher truncates a generated name of 64 or more characters to this length, or one more, and appends a hash.
const TRUNCATED_NAME_LENGTH: usize = 56;

/// Merges `overlay` into `base`, recursively for objects.
///
/// Unlike a JSON merge patch (RFC 7386), this keeps a `null`, which makes Helm delete one of the chart's defaults.
fn merge_into(base: &mut Value, overlay: &Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            overlay.iter().for_each(|(key, value)| merge_into(base.entry(key).or_insert(Value::Null), value));
        }
        (base, overlay) => base.clone_from(overlay),
    }
}

/// Merges `layers`. A later one takes precedence.
pub(super) fn merge_layers<const N: usize>(layers: [&Value; N]) -> Value {
    let mut merged = Value::Object(Map::new());
    layers.into_iter().for_each(|layer| merge_into(&mut merged, layer));
    merged
}

/// Compares numbers as floats, because Helm may write `1.0` back as `1`.
pub(super) fn are_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| are_equal(a, b)))
        }
        _ => a == b,
    }
}

/// Removes the pull secrets that Rancher injects for `repository`, and then each empty list of pull secrets.
pub(super) fn remove_injected_pull_secrets(values: &mut Value, repository: &Value, release_name: &str) {
    let sources = repository["spec"]["defaultImagePullSecrets"].as_array().map_or(&[][..], Vec::as_slice);
    let injected_names: Vec<_> =
        sources.iter().filter_map(|source| Some(format!("{release_name}-{}", source["name"].as_str()?))).collect();
    let is_injected = |secret: &Value| {
        let name = secret["name"].as_str().unwrap_or_default();
        injected_names.iter().any(|injected| match injected.get(..TRUNCATED_NAME_LENGTH) {
            Some(prefix) if injected.len() >= 64 => name.starts_with(prefix),
            _ => name == injected,
        })
    };
    for pointer in PULL_SECRET_PARENTS {
        let Some(Value::Object(parent)) = values.pointer_mut(pointer) else { continue };
        if let Some(Value::Array(secrets)) = parent.get_mut("imagePullSecrets").filter(|_| !sources.is_empty()) {
            secrets.retain(|secret| !is_injected(secret));
            if secrets.is_empty() {
                parent.remove("imagePullSecrets");
            }
        }
    }
}

/// Lists the strings in `values`, any of which can be a secret.
pub(super) fn list_sensitive_strings(values: &Value) -> Vec<&str> {
    match values {
        Value::String(string) => vec![string],
        Value::Array(items) => items.iter().flat_map(list_sensitive_strings).collect(),
        Value::Object(members) => members.values().flat_map(list_sensitive_strings).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn remove_injected_pull_secrets_keeps_user_entries() {
        let long_name = "x".repeat(70);
        let repository = json!({"spec": {"defaultImagePullSecrets": [{"name": "login"}, {"name": long_name}]}});
        let truncated = format!("web-{}-1a2b3", "x".repeat(53));
        let mut values = json!({
            "imagePullSecrets": [{"name": "web-own"}, {"name": "web-login"}],
            "global": {"cattle": {"imagePullSecrets": [{"name": "web-login"}, {"name": truncated}]}},
        });
        remove_injected_pull_secrets(&mut values, &repository, "web");
        assert_eq!(values, json!({"imagePullSecrets": [{"name": "web-own"}], "global": {"cattle": {}}}));
    }
}
