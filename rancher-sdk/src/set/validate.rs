//! Rejects keys that a model does not have. The server would drop them without an error.

use rancher_sdk_core::model::{Kind, Shape};
use rancher_sdk_core::spelling::find_similar;
use serde_json::Value;

use crate::Result;
use crate::error::build_input_error;

/// Fails if `object` has a key that `shape` does not, and suggests the most similar known key.
pub(super) fn check_keys(shape: &'static Shape, object: &Value) -> Result<()> {
    let mut messages = Vec::new();
    collect_unknown_keys(Kind::Struct(shape), object, "", &mut messages);
    if messages.is_empty() { Ok(()) } else { Err(build_input_error(messages.join("; "))) }
}

fn collect_unknown_keys(kind: Kind, value: &Value, path: &str, messages: &mut Vec<String>) {
    let join_path = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match (kind, value) {
        (Kind::List(item_kind), Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                collect_unknown_keys(*item_kind, item, &format!("{path}[{index}]"), messages);
            }
        }
        (Kind::Map(item_kind), Value::Object(entries)) => {
            entries.iter().for_each(|(key, item)| collect_unknown_keys(*item_kind, item, &join_path(key), messages));
        }
        (Kind::Struct(shape), Value::Object(entries)) if !shape.fields.is_empty() => {
            for (key, item) in entries {
                match shape.find_field(key) {
                    Some(field) => collect_unknown_keys(field.kind, item, &join_path(key), messages),
                    None => messages.extend(
                        describe_unknown_key(shape, path.is_empty(), key, item)
                            .map(|hint| format!("{} has no key {:?}: {hint}", shape.name, join_path(key))),
                    ),
                }
            }
        }
        _ => {}
    }
}

/// Returns the hint for an unknown key, or `None` if the key is valid although the model does not list it.
fn describe_unknown_key(shape: &Shape, is_top_level: bool, key: &str, value: &Value) -> Option<String> {
    let is_type_tag = key == "type" && value.as_str().is_some_and(|tag| tag.starts_with("/v3/"));
    if is_type_tag || (is_top_level && matches!(key, "apiVersion" | "kind")) {
        return None;
    }
    // A custom driver adds a top-level `NAMEConfig` or `NAMEcredentialConfig` to the server's schema.
    let is_driver_config = is_top_level && key.ends_with("Config") && value.is_object();
    let similar = find_similar(key, shape.fields.iter().map(|field| field.key));
    match similar.filter(|(_, distance)| !is_driver_config || *distance <= 1) {
        Some((known_key, _)) => Some(format!("did you mean {known_key:?}?")),
        None if is_driver_config => None,
        None => Some("remove it, or use MemberOptions::allow_unknown_keys if the server has it".to_owned()),
    }
}
