//! Unknown keys that resemble a setting which the running cluster uses and the file no longer has.

use std::collections::HashMap;
use std::fmt;

use serde_json::Value;

use crate::config::diff::normalize_config;
use crate::config::minimize::remove_defaults;
use crate::config::parse::lines::KeyLines;
use crate::config::redact::truncate_key;
use crate::config::schema::join_key_path;
use crate::config::schema::{CLUSTER_SCHEMA, Type};
use crate::config::state_json::is_empty;
use crate::config::{CheckedConfig, Diagnostic};
use crate::models::ClusterConfig;
use rancher_sdk_core::spelling::{get_max_distance, normalize_key};

/// A key of the file that is not a field of the struct around it.
#[derive(Clone)]
pub(crate) struct UnknownKey {
    /// The path of the mapping that contains the key.
    pub parent_path: String,
    pub name: String,
    pub line: usize,
    /// Whether the key is in a map or inside another unknown key, where any name is valid.
    pub is_nested: bool,
}

/// A misspelt or wrongly indented key. Applying the file would remove the setting `intended_key` from the cluster.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct MistypedKey {
    /// The line in the file, counted from 1.
    pub line: usize,
    /// The path of the key as it is written, such as `services.kube-api.secret_encryption_config`.
    pub key: String,
    /// The path of the key that the running cluster uses.
    pub intended_key: String,
}

impl From<MistypedKey> for Diagnostic {
    fn from(MistypedKey { line, key, intended_key }: MistypedKey) -> Self {
        let message = format!("unknown key; the running cluster uses `{intended_key}`, which the file no longer sets");
        let fix = "correct the key's spelling or indentation, or delete it to remove the setting";
        Self::new(key, message).with_line(line).with_fix(fix)
    }
}

impl fmt::Display for MistypedKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Diagnostic::from(self.clone()).fmt(formatter)
    }
}

impl CheckedConfig {
    /// Returns the file's unknown keys that resemble a key which has a non-default value in `running` and which the
    /// file does not set. `running` is the config in the cluster's state.
    pub fn find_mistyped_keys(&self, running: &ClusterConfig) -> Vec<MistypedKey> {
        if self.0.origin.unknown_keys.is_empty() {
            return Vec::new();
        }
        let (desired, running_json) = (normalize_config(self.config()), normalize_config(running));
        let find_among = |non_default: &Value| {
            let mut search = RemovedKeySearch { lines: &self.0.origin.lines, removed_keys: Vec::new() };
            search.visit_value(
                &CLUSTER_SCHEMA,
                "",
                ComparedValues { non_default, running: &running_json, desired: &desired },
            );
            match_keys(&self.0.origin.unknown_keys, &search.removed_keys)
        };
        // Finding the defaults is slow, so it is done only to confirm candidates.
        let candidates = find_among(&running_json);
        if candidates.is_empty() {
            return candidates;
        }
        remove_defaults(running, &self.0.metadata)
            .map_or(candidates, |non_default| find_among(&crate::config::state_json::to_json(&non_default)))
    }
}

/// A key that the running cluster uses and the file does not set.
struct RemovedKey {
    parent_path: String,
    name: String,
    normalized_name: String,
    /// Whether the key is a struct field rather than a map key.
    is_field: bool,
}

/// The values at one path.
#[derive(Clone, Copy)]
struct ComparedValues<'a> {
    /// The running config without its defaults.
    non_default: &'a Value,
    running: &'a Value,
    desired: &'a Value,
}

struct RemovedKeySearch<'a> {
    lines: &'a KeyLines,
    removed_keys: Vec<RemovedKey>,
}

impl RemovedKeySearch<'_> {
    fn visit_value(&mut self, kind: &Type, path: &str, values: ComparedValues<'_>) {
        match (kind, values.non_default) {
            _ if values.running == values.desired => {}
            (Type::Struct(keys), _) => {
                keys.iter().for_each(|key| self.visit_key(&key.value, path, key.json, Some(key.yaml), values));
            }
            (Type::Map(item_type), Value::Object(map)) => {
                map.keys().for_each(|name| self.visit_key(item_type, path, name, None, values));
            }
            (Type::List(item_type), Value::Array(items)) if matches!(**item_type, Type::Struct(_)) => {
                let desired_items = values.desired.as_array().into_iter().flatten().enumerate();
                let indexes: HashMap<_, _> =
                    desired_items.filter_map(|(index, item)| Some((get_item_id(item)?, index))).collect();
                for (running_index, non_default) in items.iter().enumerate() {
                    let index = match get_item_id(non_default).and_then(|id| indexes.get(id)) {
                        Some(&index) => index,
                        // The node itself was removed, which the plan reports.
                        None if path == "nodes" => continue,
                        None => running_index,
                    };
                    let (running, desired) = (&values.running[running_index], &values.desired[index]);
                    self.visit_value(
                        item_type,
                        &format!("{path}[{index}]"),
                        ComparedValues { non_default, running, desired },
                    );
                }
            }
            _ => {}
        }
    }

    /// `field_name` is the YAML name of a struct's field, and `None` for a map's key.
    fn visit_key(
        &mut self,
        kind: &Type,
        path: &str,
        json_name: &str,
        field_name: Option<&str>,
        parent: ComparedValues<'_>,
    ) {
        let [non_default, running, desired] =
            [parent.non_default, parent.running, parent.desired].map(|value| &value[json_name]);
        if non_default.is_null() || running == desired {
            return;
        }
        let name = field_name.unwrap_or(truncate_key(json_name));
        let key_path = join_key_path(path, name);
        if !self.lines.contains(&key_path) || is_empty(desired) && !matches!(kind, Type::Bool | Type::Int) {
            self.removed_keys.push(RemovedKey {
                parent_path: path.to_owned(),
                name: name.to_owned(),
                normalized_name: normalize_key(name),
                is_field: field_name.is_some(),
            });
        }
        self.visit_value(kind, &key_path, ComparedValues { non_default, running, desired });
    }
}

/// Returns the identifier of a list item: a node's `address` or a registry's `url`.
fn get_item_id(item: &Value) -> Option<&str> {
    item["address"].as_str().or(item["url"].as_str())
}

fn match_keys(unknown_keys: &[UnknownKey], removed_keys: &[RemovedKey]) -> Vec<MistypedKey> {
    let mut mistyped_keys: Vec<MistypedKey> = Vec::new();
    for unknown in unknown_keys {
        let is_inside = |outer: &MistypedKey| {
            unknown.parent_path.strip_prefix(&outer.key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        if mistyped_keys.last().is_some_and(is_inside) {
            continue;
        }
        let name = normalize_key(&unknown.name);
        let candidates = removed_keys.iter().filter(|removed| is_similar(unknown, &name, removed));
        let best = candidates.min_by_key(|removed| {
            (removed.parent_path != unknown.parent_path, strsim::damerau_levenshtein(&name, &removed.normalized_name))
        });
        mistyped_keys.extend(best.map(|removed| MistypedKey {
            line: unknown.line,
            key: join_key_path(&unknown.parent_path, truncate_key(&unknown.name)),
            intended_key: join_key_path(&removed.parent_path, &removed.name),
        }));
    }
    mistyped_keys
}

/// `name` is the normalized name of `unknown`.
fn is_similar(unknown: &UnknownKey, name: &str, removed: &RemovedKey) -> bool {
    /// A shorter name, such as `key`, is a part of too many others.
    const MIN_SUBSTRING_LENGTH: usize = 4;
    let expected = removed.normalized_name.as_str();
    let item_paths =
        [&unknown.parent_path, &removed.parent_path].map(|path| path.split_once(']').map(|(item, _)| item));
    if matches!(item_paths, [Some(first), Some(second)] if first != second) || name.is_empty() {
        return false;
    }
    if unknown.is_nested {
        return removed.is_field && name == expected;
    }
    let is_near = || strsim::damerau_levenshtein(name, expected) <= get_max_distance(name);
    let is_part = |part: &str, whole: &str| part.len() >= MIN_SUBSTRING_LENGTH && whole.contains(part);
    let is_sibling = unknown.parent_path == removed.parent_path;
    is_sibling && (is_part(name, expected) || is_part(expected, name))
        || name.len().abs_diff(expected.len()) <= get_max_distance(name) && is_near()
}
