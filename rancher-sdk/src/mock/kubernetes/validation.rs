//! Kubernetes' pruning, defaulting and type validation of an object before it is stored.

use rancher_sdk_core::model::{Field, Flags, Kind, Shape};
use serde_json::{Value, json};

use crate::mock::json::{Json, to_base64};
use crate::mock::rancher::ServerVersion;
use crate::mock::resources::{Resource, SECRETS, STORAGE_CLASSES};

/// The metadata that a client may set, and the type of each key.
const METADATA: &[(&str, Kind)] = &[
    ("generateName", Kind::String),
    ("labels", Kind::Map(&Kind::String)),
    ("annotations", Kind::Map(&Kind::String)),
    ("finalizers", Kind::List(&Kind::String)),
    ("ownerReferences", Kind::List(&Kind::Any)),
];
/// Keys that the API defines, regardless of the model of a `/v1` resource.
const ENVELOPE: &[&str] = &["apiVersion", "kind", "metadata", "status", "id", "type", "_type", "links", "actions"];

/// Returns `submitted` with unknown keys pruned and defaults applied. The error names the first invalid field.
pub(super) fn validate_object(resource: Resource, version: ServerVersion, submitted: &Value) -> Result<Value, String> {
    let validator = Validator { version };
    let mut object = match resource.shape {
        Some(shape) => validator.validate_fields(shape(), submitted, ENVELOPE, "")?,
        None => Value::from_iter(
            submitted.iter_entries().filter(|(key, _)| !ENVELOPE.contains(&key.as_str())).map(clone_entry),
        ),
    };
    for (key, kind) in METADATA.iter().filter(|(key, _)| !submitted["metadata"][key].is_null()) {
        let value = validator.validate_value(*kind, &submitted["metadata"][key], &format!("metadata.{key}"))?;
        if value != json!({}) {
            object.put(&["metadata", key], value);
        }
    }
    if resource == SECRETS {
        object.put(&["type"], submitted["type"].as_str().filter(|kind| !kind.is_empty()).unwrap_or("Opaque"));
        for (key, text) in object.delete(&["stringData"]).unwrap_or_default().iter_entries() {
            object.put(&["data", key], to_base64(text.get_string()));
        }
    }
    if resource == STORAGE_CLASSES {
        let mut defaults = json!({"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"});
        defaults.merge(&object);
        object = defaults;
    }
    if let Some(members) = object.as_object_mut().filter(|_| !resource.is_custom()) {
        // Built-in types are serialized from Go structs, which omit empty maps and lists.
        members.retain(|_, value| *value != json!({}) && *value != json!([]));
    }
    Ok(object)
}

fn clone_entry((key, value): (&String, &Value)) -> (String, Value) {
    (key.clone(), value.clone())
}

struct Validator {
    version: ServerVersion,
}

impl Validator {
    fn validate_fields(&self, shape: &Shape, submitted: &Value, skipped: &[&str], path: &str) -> Result<Value, String> {
        let is_served = |field: &&Field| self.version.has_field(field) && !skipped.contains(&field.key);
        let mut pruned = json!({});
        for field in shape.fields.iter().filter(is_served) {
            let path = format!("{path}{}", field.key);
            match (&submitted[field.key], field.server_default) {
                // The defaults and required fields of a struct that is shared with `/v3` apply only to `/v3`.
                (Value::Null, _) if !shape.wire_name.starts_with("v1/") => {}
                (Value::Null, Some(default)) => pruned.put(&[field.key], default.parse::<Value>().unwrap_or_default()),
                (Value::Null, None) if field.has_flags(Flags::REQUIRED) => {
                    return Err(format!("{path}: Required value"));
                }
                (Value::Null, None) => {}
                (value, _) => pruned.put(&[field.key], self.validate_value(field.kind, value, &path)?),
            }
        }
        Ok(pruned)
    }

    fn validate_value(&self, kind: Kind, value: &Value, path: &str) -> Result<Value, String> {
        match (kind, value) {
            (Kind::Struct(shape), Value::Object(_)) => self.validate_fields(shape, value, &[], &format!("{path}.")),
            (Kind::List(item), Value::Array(items)) => {
                items.iter().map(|element| self.validate_value(*item, element, path)).collect()
            }
            (Kind::Map(item), Value::Object(members)) => {
                let members = members.iter().filter(|(_, member)| !member.is_null());
                members.map(|(key, member)| Ok((key.clone(), self.validate_value(*item, member, path)?))).collect()
            }
            (Kind::String | Kind::Enum(_) | Kind::QuotedInt | Kind::IntOrString, Value::String(_))
            | (Kind::Int | Kind::Float | Kind::IntOrString, Value::Number(_))
            | (Kind::Bool, Value::Bool(_))
            | (Kind::Any, _) => Ok(value.clone()),
            _ => Err(format!("{path}: Invalid value: wrong type")),
        }
    }
}
