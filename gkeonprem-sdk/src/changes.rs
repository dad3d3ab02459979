//! Builds request bodies, and computes the field mask of an update.

use rancher_sdk_core::http::Request;
use rancher_sdk_core::model::{Flags, Kind, Model, Shape};
use serde_json::{Map, Value};

use crate::models::VmwareAdminCluster;
use crate::{Error, ErrorKind, Result};

pub fn to_json(cluster: &VmwareAdminCluster) -> Result<Value> {
    serde_json::to_value(cluster).map_err(|error| Error::new(ErrorKind::InvalidInput, error.to_string()))
}

/// Sets `cluster` as the body of `request`, and redacts its sensitive values in errors.
pub fn set_body(request: Request, cluster: &Value) -> Result<Request> {
    VmwareAdminCluster::shape()
        .list_sensitive_strings(cluster)
        .into_iter()
        .fold(request, Request::with_redacted_secret)
        .json(cluster)
}

/// Removes nulls and read-only fields from `cluster`, and also `name` and `etag`, which each call sets separately.
pub fn retain_writable_fields(mut cluster: Value) -> Value {
    VmwareAdminCluster::shape().visit_structs(&mut cluster, &mut |shape, object| {
        object.retain(|key, value| {
            !value.is_null() && !shape.find_field(key).is_some_and(|field| field.has_flags(Flags::READ_ONLY))
        });
    });
    if let Some(object) = cluster.as_object_mut() {
        object.retain(|key, _| !["name", "etag"].contains(&key.as_str()));
    }
    cluster
}

/// Returns the paths at which `old` and `new` differ. Both must be results of [`retain_writable_fields`].
pub fn compute_field_mask(old: &Value, new: &Value) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    collect_changed_paths(VmwareAdminCluster::shape(), old, new, "", &mut paths)?;
    Ok(paths)
}

fn collect_changed_paths(shape: &Shape, old: &Value, new: &Value, prefix: &str, paths: &mut Vec<String>) -> Result<()> {
    let mut keys: Vec<_> = [old, new].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
    keys.sort();
    keys.dedup();
    for key in keys {
        let (field, path, old, new) = (shape.find_field(key), format!("{prefix}{key}"), &old[key], &new[key]);
        let kind = field.map_or(Kind::Any, |field| field.kind);
        match kind {
            _ if normalize_empty_values(kind, old) == normalize_empty_values(kind, new) => {}
            _ if field.is_some_and(|field| field.has_flags(Flags::NO_UPDATE)) => {
                return Err(Error::new(
                    ErrorKind::InvalidInput,
                    format!("the field `{path}` is immutable after the cluster is created"),
                ));
            }
            Kind::Struct(inner) if old.is_object() && new.is_object() => {
                collect_changed_paths(inner, old, new, &format!("{path}."), paths)?
            }
            _ => paths.push(path),
        }
    }
    Ok(())
}

/// Normalizes `value` as the server does, which treats `false`, 0, an empty string and an empty list as unset.
pub fn normalize_empty_values(kind: Kind, value: &Value) -> Value {
    match (kind, value) {
        (Kind::Struct(shape), Value::Object(object)) => {
            let stored = object.iter().map(|(key, value)| {
                (
                    key.clone(),
                    normalize_empty_values(shape.find_field(key).map_or(Kind::Any, |field| field.kind), value),
                )
            });
            Value::Object(stored.filter(|(_, value)| !value.is_null()).collect())
        }
        (Kind::List(item @ Kind::Struct(_)), Value::Array(items)) if !items.is_empty() => {
            items.iter().map(|value| normalize_empty_values(*item, value)).collect()
        }
        (Kind::QuotedInt, zero) if zero == "0" => Value::Null,
        (Kind::Map(_), Value::Object(map)) if map.is_empty() => Value::Null,
        (_, Value::Array(items)) if items.is_empty() => Value::Null,
        (_, empty) if empty == "" || empty == false || empty == 0 => Value::Null,
        _ => value.clone(),
    }
}
