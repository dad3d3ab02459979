//! Converts between a flat `/v3` object and the Kubernetes object that stores it.

use rancher_sdk_core::model::{Field, Flags, Kind};
use serde_json::{Value, json};

use super::input::is_driver_config;
use super::schemas::{Schema, StorageLocation};
use crate::mock::json::{Json, from_base64, to_base64};
use crate::mock::resources::{CLUSTER_DRIVERS, NODE_TEMPLATES, SECRETS, TOKENS};

/// Fields that are computed for a response and not stored.
const DERIVED: &[&str] = &[
    "id",
    "type",
    "baseType",
    "links",
    "actions",
    "createdTS",
    "removedTS",
    "state",
    "transitioning",
    "transitioningMessage",
];

/// The location of a `/v3` field in the stored object.
enum FieldLocation {
    NotStored,
    Path(Vec<String>),
    Annotation(String),
    /// A base64-encoded string under this key of a Secret's `data`.
    SecretValue(&'static str),
    /// Registry credentials, in a Secret's `.dockerconfigjson`.
    DockerConfig,
    /// A struct whose members are the keys `<field>-<member>` of a Secret's data.
    SecretMembers,
}

fn locate_field(schema: &Schema, field: &Field) -> FieldLocation {
    let build_location = |path: &[&str]| FieldLocation::Path(path.iter().map(|key| key.to_string()).collect());
    let is_secret = schema.resource == SECRETS;
    match field.key {
        key if DERIVED.contains(&key) => FieldLocation::NotStored,
        key if key == "creatorId" || schema.annotation_fields.contains(&key) => {
            FieldLocation::Annotation(format!("field.cattle.io/{key}"))
        }
        "labels" | "annotations" | "ownerReferences" => build_location(&["metadata", field.key]),
        "uuid" => build_location(&["metadata", "uid"]),
        "created" => build_location(&["metadata", "creationTimestamp"]),
        "removed" => build_location(&["metadata", "deletionTimestamp"]),
        "name" if !schema.has_display_name => build_location(&["metadata", "name"]),
        "name" if schema.resource == CLUSTER_DRIVERS => build_location(&["status", "displayName"]),
        "namespaceId" if schema.storage == StorageLocation::Namespace => build_location(&["metadata", "namespace"]),
        "namespaceId" => FieldLocation::NotStored,
        "conditions" => build_location(&["status", "conditions"]),
        "status" => build_location(&["status"]),
        "userId" if schema.resource == TOKENS => build_location(&["userId"]),
        "kind" if is_secret => build_location(&["type"]),
        "certs" if is_secret => FieldLocation::SecretValue("tls.crt"),
        "key" if is_secret => FieldLocation::SecretValue("tls.key"),
        "registries" if is_secret => FieldLocation::DockerConfig,
        key if is_secret && key.ends_with("credentialConfig") => FieldLocation::SecretMembers,
        key if schema.resource == NODE_TEMPLATES && is_driver_config(field) => build_location(&[key]),
        _ if !schema.has_spec => build_location(&[&get_stored_key(field)]),
        _ if field.has_flags(Flags::READ_ONLY) => build_location(&["status", &get_stored_key(field)]),
        _ => build_location(&["spec", &get_stored_key(field)]),
    }
}

/// A reference `xxxId` is stored as `xxxName`.
fn get_stored_key(field: &Field) -> String {
    match (field.key, field.key.strip_suffix("Id").filter(|_| field.has_flags(Flags::REFERENCE))) {
        ("name", _) => "displayName".to_owned(),
        ("roleTemplateIds", _) => "roleTemplateNames".to_owned(),
        (_, Some(stem)) => format!("{stem}Name"),
        (key, None) => key.to_owned(),
    }
}

fn to_str_path(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

/// Returns whether `field` is stored as one serialized string, so that a PUT replaces it instead of merging into it.
pub(super) fn is_stored_as_string(schema: &Schema, field: &Field) -> bool {
    matches!(locate_field(schema, field), FieldLocation::Annotation(_) | FieldLocation::DockerConfig)
}

pub(super) fn flatten(schema: &Schema, stored: &Value) -> Value {
    let mut flat = json!({});
    let mut field_annotations = Vec::new();
    let decode_secret_value = |key: &str| stored["data"][key].as_str().and_then(from_base64);
    for field in (schema.shape)().fields {
        let value = match locate_field(schema, field) {
            FieldLocation::NotStored => Value::Null,
            FieldLocation::Path(path) => stored.get_path(&to_str_path(&path)).clone(),
            FieldLocation::Annotation(key) => {
                let text = &stored["metadata"]["annotations"][&key];
                field_annotations.push(key);
                if matches!(field.kind, Kind::String) {
                    text.clone()
                } else {
                    text.get_string().parse().unwrap_or_default()
                }
            }
            FieldLocation::SecretValue(key) => decode_secret_value(key).into(),
            FieldLocation::DockerConfig => decode_secret_value(".dockerconfigjson")
                .unwrap_or_default()
                .parse::<Value>()
                .unwrap_or_default()["auths"]
                .clone(),
            FieldLocation::SecretMembers => stored["data"].iter_entries().fold(Value::Null, |mut config, (key, _)| {
                if let Some((_, member)) = key.split_once('-').filter(|(owner, _)| *owner == field.key) {
                    config.put(&[member], decode_secret_value(key));
                }
                config
            }),
        };
        if !value.is_null() {
            flat.put(&[field.key], value);
        }
    }
    for key in field_annotations {
        flat.delete(&["annotations", &key]);
    }
    flat
}

/// Writes the fields of `flat` into `stored`, and removes the fields that `flat` does not have.
pub(super) fn unflatten(schema: &Schema, flat: &Value, stored: &mut Value) {
    let mut locations: Vec<_> =
        (schema.shape)().fields.iter().map(|field| (field, locate_field(schema, field))).collect();
    // Write `annotations` and `status` first, so that they do not overwrite the fields that are stored inside them.
    locations.sort_by_key(|(field, _)| !matches!(field.key, "annotations" | "status"));
    for (field, location) in locations {
        match (location, &flat[field.key]) {
            (FieldLocation::Path(path), Value::Null) => drop(stored.delete(&to_str_path(&path))),
            (FieldLocation::NotStored, _) | (_, Value::Null) => {}
            (FieldLocation::Path(path), value) => stored.put(&to_str_path(&path), value.clone()),
            (FieldLocation::Annotation(key), value) => {
                stored.put(&["metadata", "annotations", &key], value.to_plain_string())
            }
            (FieldLocation::SecretValue(key), value) => stored.put(&["data", key], to_base64(value.get_string())),
            (FieldLocation::DockerConfig, value) => {
                stored.put(&["data", ".dockerconfigjson"], to_base64(&json!({"auths": value}).to_string()));
            }
            (FieldLocation::SecretMembers, value) => {
                for (member, text) in value.iter_entries() {
                    stored.put(&["data", &format!("{}-{member}", field.key)], to_base64(&text.to_plain_string()));
                }
            }
        }
    }
    if let Some(kind) = schema.stored_type {
        stored.put(&["type"], kind);
    }
}
