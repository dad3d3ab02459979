//! Builds the request bodies of creates and updates, for each API.

use std::collections::BTreeSet;

use rancher_sdk_core::model::{Flags, Kind};
use serde_json::Value;

use super::field_schema::{FieldSchema, is_type_tag};
use super::merge::strip_null_fields;
use super::{Object, is_shared_map, is_system_key};
use crate::error::build_input_error;
use crate::{ApiKind, ResourceType, Result};

/// The keys that the server adds to every object, and that a caller cannot set.
const NORMAN_ENVELOPE: &[&str] = &["id", "type", "baseType", "links", "actions", "createdTS", "removedTS"];
const STEVE_ENVELOPE: &[&str] = &["id", "type", "links", "actions", "status"];
const STEVE_METADATA: &[&str] =
    &["creationTimestamp", "fields", "generation", "managedFields", "relationships", "resourceVersion", "state", "uid"];

/// Removes the server-set keys from `desired`, which may have been read from a server.
pub(crate) fn strip_envelope(resource: &ResourceType, desired: &mut Value) -> Result<()> {
    let keys = desired
        .as_object_mut()
        .ok_or_else(|| build_input_error(format!("a {} must be a JSON object", resource.name)))?;
    if resource.api_kind == ApiKind::Norman {
        keys.retain(|key, _| !NORMAN_ENVELOPE.contains(&key.as_str()));
        return Ok(());
    }
    // `/v1` returns an object's own `type`, such as a Secret's, as `_type`. Manifests spell it `type`.
    if let Some(own_type) = keys.get("type").filter(|name| name.is_string() && !is_schema_name(resource, name)).cloned()
    {
        keys.entry("_type").or_insert(own_type);
    }
    keys.retain(|key, _| !STEVE_ENVELOPE.contains(&key.as_str()));
    if let Some(Value::Object(metadata)) = keys.get_mut("metadata") {
        metadata.retain(|key, _| !STEVE_METADATA.contains(&key.as_str()));
    }
    Ok(())
}

fn is_schema_name(resource: &ResourceType, name: &Value) -> bool {
    // An untyped handle may use the plural, which starts with the singular name minus any final `y`.
    name.as_str().is_some_and(|name| resource.plural.starts_with(name.strip_suffix('y').unwrap_or(name)))
}

pub(crate) fn build_create_body(resource: &ResourceType, desired: &Value) -> Result<Value> {
    let mut body = strip_null_fields(FieldSchema::from_shape(resource.shape), desired);
    // The server renames `_type` back to `type` on a PUT, but not on a POST.
    if let Some(own_type) = body.as_object_mut().and_then(|keys| keys.remove("_type")) {
        body["type"] = own_type;
    }
    (resource.rules.finalize_body)(None, &mut body)?;
    Ok(body)
}

/// Returns all of `after` for `/v1`, which replaces the object, and only the difference for `/v3`, which merges.
pub(crate) fn build_update_body(resource: &ResourceType, before: &Value, after: &Value) -> Result<Value> {
    let root = FieldSchema::from_shape(resource.shape);
    let mut body = match resource.api_kind {
        ApiKind::Norman => compute_difference(root, before, after, &|key| resource.rules.is_always_sent(key)).into(),
        ApiKind::Steve => {
            let mut body = strip_null_fields(root, after);
            if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
                metadata.insert("resourceVersion".to_owned(), before["metadata"]["resourceVersion"].clone());
            }
            body
        }
    };
    (resource.rules.finalize_body)(Some(before), &mut body)?;
    Ok(body)
}

/// Returns the entries that differ, and those for which `is_always_sent` is true.
fn compute_difference(
    schema: FieldSchema,
    before: &Value,
    after: &Value,
    is_always_sent: &dyn Fn(&str) -> bool,
) -> Object {
    let entries = [before, after].into_iter().filter_map(Value::as_object).flatten();
    let keys: BTreeSet<_> = entries.filter(|(key, value)| !is_type_tag(key, value)).map(|(key, _)| key).collect();
    let diff_entry = |key: &String| {
        let (schema, before, after, is_whole) = (schema.get_entry(key), &before[key], &after[key], is_always_sent(key));
        let value = match after {
            _ if before == after && (!is_whole || after.is_null()) => return None,
            Value::Null => get_cleared_value(schema, key),
            Value::Object(_) if schema.is_struct() => compute_difference(schema, before, after, &|_| is_whole).into(),
            // The server merges an object for which it has a schema, and the model may not have that schema.
            Value::Object(_) if matches!(schema.kind, Kind::Any) && !is_shared_map(key) => {
                compute_difference(schema, before, after, &|_| true).into()
            }
            _ => strip_null_fields(schema, after),
        };
        Some((key.clone(), value))
    };
    keys.into_iter().filter_map(diff_entry).collect()
}

/// Returns the value that clears a field. The server ignores or rejects `null` for maps and non-nullable scalars.
fn get_cleared_value(schema: FieldSchema, key: &str) -> Value {
    match schema.kind {
        _ if is_shared_map(key) => Object::new().into(),
        _ if schema.has_flag(Flags::NULLABLE) => Value::Null,
        Kind::Bool => false.into(),
        Kind::Int => 0.into(),
        Kind::String | Kind::Enum(_) => "".into(),
        _ => Value::Null,
    }
}

/// Rejects a change at `path` that `/v3` would accept and ignore.
pub(crate) fn check_field_is_mutable(resource: &ResourceType, path: &[String], is_removal: bool) -> Result<()> {
    if resource.api_kind == ApiKind::Steve || resource.rules.is_changed_by_action(path) {
        return Ok(());
    }
    if let [map, key] = path
        && is_shared_map(map)
        && is_system_key(key)
        && (is_removal || !key.starts_with("field.cattle.io/"))
    {
        return Err(build_input_error(format!(
            "{map}.{key} is managed by Rancher, and the /v3 API ignores changes to it"
        )));
    }
    let mut schemas = path.iter().scan(FieldSchema::from_shape(resource.shape), |schema, key| {
        *schema = schema.get_entry(key);
        Some(*schema)
    });
    // Clearing a struct also clears the fields in it that only the server sets.
    if schemas.any(|schema| schema.has_flag(Flags::NO_UPDATE) && (!is_removal || path.len() == 1)) {
        return Err(build_input_error(format!(
            "{} of a {} cannot be changed after creation",
            path.join("."),
            resource.name
        )));
    }
    Ok(())
}
