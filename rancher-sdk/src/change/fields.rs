//! Lists the fields of a desired object by path, and removes or sets fields by path.

use std::collections::{BTreeMap, BTreeSet};

use rancher_sdk_core::model::{Flags, Kind};
use serde_json::Value;

use super::field_schema::{FieldSchema, is_type_tag};
use super::merge::strip_null_fields;
use super::{FieldPath, body};
use crate::ResourceType;

/// Calls `visit` for each non-null leaf that an update can change. Empty structs and non-pool lists are leaves.
fn visit_leaves(resource: &ResourceType, desired: &Value, visit: &mut dyn FnMut(&[String], FieldSchema, &Value)) {
    let mut pending = vec![(FieldPath::new(), FieldSchema::from_resource(resource), desired)];
    while let Some((path, schema, value)) = pending.pop() {
        let join = |key: &str| [path.as_slice(), &[key.to_owned()]].concat();
        match (value, schema.get_pool_list()) {
            (Value::Null, _) => {}
            _ if schema.has_flag(Flags::NO_UPDATE) && !resource.rules.is_changed_by_action(&path) => {}
            (Value::Array(pools), Some(list)) => {
                pending.extend(
                    pools.iter().filter_map(|pool| Some((join(list.get_name(pool)?), schema.get_item(), pool))),
                );
            }
            (Value::Object(entries), _) if !entries.is_empty() || !schema.is_struct() || path.is_empty() => {
                let entries = entries.iter().filter(|(key, value)| !is_type_tag(key, value));
                pending.extend(entries.map(|(key, value)| (join(key), schema.get_entry(key), value)));
            }
            _ => visit(&path, schema, value),
        }
    }
}

pub(crate) fn list_leaf_paths(resource: &ResourceType, desired: &Value) -> BTreeSet<FieldPath> {
    let mut paths = BTreeSet::new();
    visit_leaves(resource, desired, &mut |path, _, _| paths.extend([path.to_vec()]));
    paths
}

/// Lists the values that the server does not return. For a value inside a list, the entry is the whole list.
pub(crate) fn list_write_only_values(resource: &ResourceType, desired: &Value) -> BTreeMap<FieldPath, Value> {
    fn contains_write_only(schema: FieldSchema, value: &Value) -> bool {
        match value {
            Value::Object(entries) => {
                entries.iter().any(|(key, value)| contains_write_only(schema.get_entry(key), value))
            }
            Value::Array(items) => items.iter().any(|item| contains_write_only(schema.get_item(), item)),
            _ => schema.has_flag(Flags::WRITE_ONLY) && !crate::object::is_zero(value),
        }
    }
    let mut values = BTreeMap::new();
    visit_leaves(resource, desired, &mut |path, schema, value| {
        if contains_write_only(schema, value) {
            values.insert(path.to_vec(), strip_null_fields(schema, value));
        }
    });
    values
}

/// Copies write-only values from `desired` into `updated`: those at `changed_paths`, and those in a map of structs
/// that differs from `stored`, because such a map is sent whole. Returns the paths of the values that are not sent.
pub(crate) fn add_write_only_values(
    resource: &ResourceType,
    [stored, desired]: [&Value; 2],
    updated: &mut Value,
    changed_paths: &BTreeSet<FieldPath>,
) -> Vec<FieldPath> {
    let values = list_write_only_values(resource, desired);
    for (path, value) in values.iter().filter(|(path, _)| changed_paths.contains(*path)) {
        set_value(updated, path, value);
    }
    for (path, value) in &values {
        let mut schema = FieldSchema::from_resource(resource);
        let map_index = path.iter().position(|key| {
            schema = schema.get_entry(key);
            matches!(schema.kind, Kind::Map(Kind::Struct(_)))
        });
        if map_index.is_some_and(|index| get_value(stored, &path[..=index]) != get_value(updated, &path[..=index])) {
            set_value(updated, path, value);
        }
    }
    values.into_iter().filter(|(path, value)| get_value(updated, path) != value).map(|(path, _)| path).collect()
}

fn get_value<'a>(object: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(object, |value, key| &value[key])
}

fn set_value(object: &mut Value, path: &[String], value: &Value) {
    let target = path.iter().fold(object, |parent, key| {
        if !parent.is_object() {
            *parent = Value::Null;
        }
        &mut parent[key]
    });
    *target = value.clone();
}

/// Removes `paths` from `updated`, except those that `desired` sets and those that the server cannot remove.
///
/// A struct or map that is left with only defaults is removed whole. A pool is removed with the path of its name.
pub(crate) fn remove_fields(
    resource: &ResourceType,
    desired: &Value,
    updated: &mut Value,
    paths: &BTreeSet<FieldPath>,
) {
    for path in paths.iter().filter(|path| body::check_field_is_mutable(resource, path, true).is_ok()) {
        remove_field(FieldSchema::from_resource(resource), desired, updated, path);
    }
}

/// Returns whether `parent` changed.
fn remove_field(schema: FieldSchema, desired: &Value, parent: &mut Value, path: &[String]) -> bool {
    let Some((key, rest)) = path.split_first() else { return false };
    if let (Some(list), Value::Array(pools)) = (schema.get_pool_list(), &mut *parent) {
        let Some(index) = pools.iter().position(|pool| list.get_name(pool) == Some(key)) else { return false };
        return match list.find_pool(desired, key) {
            None if rest == [list.name_key] => {
                pools.remove(index);
                true
            }
            desired => remove_field(schema.get_item(), desired.unwrap_or(&Value::Null), &mut pools[index], rest),
        };
    }
    let (schema, desired) = (schema.get_entry(key), &desired[key]);
    let Some(entries) = parent.as_object_mut() else { return false };
    let Some(value) = entries.get_mut(key).filter(|_| !schema.has_flag(Flags::WRITE_ONLY)) else { return false };
    let has_changed = remove_field(schema, desired, value, rest);
    let is_removed = desired.is_null()
        && match value {
            // The presence of a config, such as `eksConfig`, determines the cluster's provider.
            Value::Object(_) if schema.can_contain_pools() => false,
            Value::Object(children) => {
                let is_default = |(key, value): (&String, &Value)| {
                    is_type_tag(key, value)
                        || schema.get_entry(key).has_flag(Flags::READ_ONLY)
                        || schema.get_entry(key).is_blank(value)
                };
                (has_changed || rest.is_empty()) && children.iter().all(is_default)
            }
            _ => rest.is_empty() && !schema.is_blank(value),
        };
    if is_removed {
        entries.remove(key);
    }
    has_changed || is_removed
}
