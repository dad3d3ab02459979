//! Merges the body of a `/v3` PUT into the stored object.

use rancher_sdk_core::model::{Flags, Kind, Shape};
use serde_json::{Value, json};

use super::layout::is_stored_as_string;
use super::schemas::Schema;
use crate::mock::json::Json;

/// Merges `submitted` into the flat `object`. With `replace`, removes the updatable fields that `submitted` omits.
pub(super) fn merge_update(schema: &Schema, object: &mut Value, submitted: &Value, replace: bool) {
    let shape = (schema.shape)();
    let mut submitted = submitted.clone();
    // The server treats a field that it stores as an annotation as an entry of the submitted `annotations`.
    if submitted["annotations"].is_null() && schema.annotation_fields.iter().any(|key| submitted.get(key).is_some()) {
        submitted.put(&["annotations"], json!({}));
    }
    for key in ["labels", "annotations"] {
        let merged =
            if submitted[key].is_null() { object[key].clone() } else { merge_metadata(&object[key], &submitted[key]) };
        submitted.put(&[key], merged);
    }
    for field in
        shape.fields.iter().filter(|field| is_stored_as_string(schema, field) && submitted.get(field.key).is_some())
    {
        object.delete(&[field.key]);
    }
    merge_struct(shape, object, &submitted, replace);
}

fn merge_struct(shape: &Shape, object: &mut Value, submitted: &Value, replace: bool) {
    for field in shape.fields {
        match submitted.get(field.key) {
            Some(value) => {
                let mut merged = object.delete(&[field.key]).unwrap_or_default();
                merge_value(field.kind, &mut merged, value, replace);
                object.put(&[field.key], merged);
            }
            None if replace && !field.has_flags(Flags::NO_UPDATE) => drop(object.delete(&[field.key])),
            None => {}
        }
    }
}

fn merge_value(kind: Kind, stored: &mut Value, submitted: &Value, replace: bool) {
    match kind {
        _ if !stored.is_object() || !submitted.is_object() => stored.clone_from(submitted),
        Kind::Struct(shape) => merge_struct(shape, stored, submitted, replace),
        Kind::Map(item @ Kind::Struct(_)) if !replace => {
            for (key, member) in submitted.iter_entries() {
                merge_value(*item, &mut stored[key], member, replace);
            }
        }
        _ => stored.clone_from(submitted),
    }
}

/// Replaces the `stored` labels or annotations with the `submitted` ones. Keys that contain `cattle.io/` are never
/// removed, and only the `field.cattle.io/` keys other than `creatorId` can be set.
pub(super) fn merge_metadata(stored: &Value, submitted: &Value) -> Value {
    let is_reserved = |key: &str| key.contains("cattle.io/");
    let is_settable =
        |key: &str| !is_reserved(key) || key.starts_with("field.cattle.io/") && !key.ends_with("/creatorId");
    let preserved = stored.iter_entries().filter(|(key, _)| is_reserved(key));
    let accepted = submitted.iter_entries().filter(|(key, _)| is_settable(key));
    preserved.chain(accepted).map(|(key, value)| (key.clone(), value.to_plain_string())).collect()
}
