//! The redacted difference between two configs.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use rancher_sdk_core::model::REDACTED;
use serde_json::Value;

use super::CheckedConfig;
use super::redact::{Sensitivity, redact_map_key, redact_text, redact_value};
use super::schema::join_key_path;
use super::schema::{CLUSTER_SCHEMA, Type};
use crate::config::defaults::remove_transient_settings;
use crate::config::state_json::{canonicalize_value, is_empty, to_json};
use crate::models::ClusterConfig;

/// A value whose JSON is longer than this is summarised.
const MAX_VALUE_BYTES: usize = 200;

/// One setting that differs between two configs. It contains no secret.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct ConfigChange {
    /// The key's path in `cluster.yml`. A node is indexed by its address, as in `nodes[192.0.2.1].role`.
    pub path: String,
    /// The value in the old config.
    pub old: ConfigValue,
    /// The value in the new config.
    pub new: ConfigValue,
}

/// One side of a [`ConfigChange`].
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConfigValue {
    /// The key is absent, null, empty, `false` or 0.
    Unset,
    /// The value, with a placeholder for each part that can be a secret.
    Value(Value),
    /// Multi-line text, such as `addons`, which is never printed.
    Text {
        /// The number of lines.
        line_count: usize,
    },
    /// A list or mapping that is too long to print.
    Collection {
        /// The number of items or keys.
        item_count: usize,
    },
}

impl ClusterConfig {
    /// Returns the settings that differ between this config and `new`, in the order of the state file.
    ///
    /// Both configs should have defaults applied, as a config from a state or from [`CheckedConfig::config`] does. The
    /// order of nodes and roles, unknown keys, and the per-run options that `rke` stores are ignored.
    ///
    /// ```
    /// use rke_sdk::models::ClusterConfig;
    ///
    /// let old = ClusterConfig::from_yaml("cluster_name: old")?;
    /// let changes = old.diff(&ClusterConfig::from_yaml("cluster_name: new")?);
    /// assert_eq!(changes[0].to_string(), r#"cluster_name: "old" -> "new""#);
    /// # Ok::<(), rke_sdk::Error>(())
    /// ```
    pub fn diff(&self, new: &Self) -> Vec<ConfigChange> {
        let mut changes = ChangeCollector::default();
        changes.compare_values(
            &CLUSTER_SCHEMA,
            Sensitivity::Public,
            "",
            &normalize_config(self),
            &normalize_config(new),
        );
        changes.0
    }
}

impl CheckedConfig {
    /// Redacts each setting of `changes` that has a `from_env` or `from_file` value in this config.
    pub(crate) fn redact_changes(&self, mut changes: Vec<ConfigChange>) -> Vec<ConfigChange> {
        for change in &mut changes {
            change.path = self.redact_references(&change.path);
            let texts = [change.old.to_string(), change.new.to_string()];
            if texts.iter().any(|text| self.redact_references(text) != *text) {
                for value in [&mut change.old, &mut change.new] {
                    if let ConfigValue::Value(value) = value {
                        *value = REDACTED.into();
                    }
                }
            }
        }
        changes
    }
}

/// Returns the JSON of `config`, without the differences between what `rke` and this crate store for the same file.
pub(crate) fn normalize_config(config: &ClusterConfig) -> Value {
    let mut config = config.clone();
    remove_transient_settings(&mut config);
    for roles in config.nodes.iter_mut().flatten().filter_map(|node| node.role.as_mut()) {
        roles.sort_by(|first, second| first.as_str().cmp(second.as_str()));
    }
    canonicalize_value(&CLUSTER_SCHEMA, to_json(&config))
}

#[derive(Default)]
struct ChangeCollector(Vec<ConfigChange>);

impl ChangeCollector {
    fn compare_values(&mut self, kind: &Type, sensitivity: Sensitivity, path: &str, old: &Value, new: &Value) {
        match (kind, kind.get_item_type()) {
            _ if old == new => {}
            (Type::Struct(keys), _) if sensitivity != Sensitivity::Secret => {
                for key in keys {
                    let (path, old, new) = (join_key_path(path, key.yaml), &old[key.json], &new[key.json]);
                    match key.json {
                        "nodes" => self.compare_nodes(key.value.get_item_type(), old, new),
                        // Kubernetes objects are compared whole: `{}` can be significant in them.
                        _ if key.is_json_decoded => {
                            self.push_field(&key.value, sensitivity.for_field(key), path, old, new)
                        }
                        _ => self.compare_values(&key.value, sensitivity.for_field(key), &path, old, new),
                    }
                }
            }
            (Type::Map(_), item_type) if sensitivity != Sensitivity::Secret => {
                let maps = [old, new].into_iter().filter_map(Value::as_object);
                for name in maps.flat_map(|map| map.keys()).collect::<BTreeSet<_>>() {
                    let (old, new) = (&old[name], &new[name]);
                    let path =
                        join_key_path(path, &redact_map_key(name, if old.is_null() { new } else { old }, sensitivity));
                    match item_type {
                        Type::Struct(_) => self.compare_values(item_type, sensitivity, &path, old, new),
                        // An empty flag or label differs from an absent one.
                        _ => self.push_change(item_type, sensitivity.for_entry(name), path, old, new),
                    }
                }
            }
            (Type::List(_), item_type @ Type::Struct(_)) => {
                let count_items = |list: &Value| list.as_array().map_or(0, Vec::len);
                for index in 0..count_items(old).max(count_items(new)) {
                    self.compare_values(item_type, sensitivity, &format!("{path}[{index}]"), &old[index], &new[index]);
                }
            }
            _ => self.push_field(kind, sensitivity, path.to_owned(), old, new),
        }
    }

    /// An added or removed node is one change, whose value is the node's roles.
    fn compare_nodes(&mut self, node_type: &Type, old: &Value, new: &Value) {
        fn list_nodes(nodes: &Value) -> impl Iterator<Item = (&str, &Value)> {
            nodes.as_array().into_iter().flatten().map(|node| (node["address"].as_str().unwrap_or_default(), node))
        }
        let get_path = |address| format!("nodes[{}]", redact_text(address));
        let describe_node = |node: &Value| ConfigValue::Value(serde_json::json!({"role": node["role"]}));
        let mut added_nodes: HashMap<_, _> = list_nodes(new).collect();
        for (address, old_node) in list_nodes(old) {
            let path = get_path(address);
            match added_nodes.remove(address) {
                Some(new_node) => self.compare_values(node_type, Sensitivity::Public, &path, old_node, new_node),
                None => self.0.push(ConfigChange { path, old: describe_node(old_node), new: ConfigValue::Unset }),
            }
        }
        for (address, node) in list_nodes(new).filter(|(address, _)| added_nodes.contains_key(address)) {
            self.0.push(ConfigChange { path: get_path(address), old: ConfigValue::Unset, new: describe_node(node) });
        }
    }

    /// In a struct, a zero value equals an absent key.
    fn push_field(&mut self, kind: &Type, sensitivity: Sensitivity, path: String, old: &Value, new: &Value) {
        let [old, new] = [old, new].map(|value| if is_empty(value) { &Value::Null } else { value });
        self.push_change(kind, sensitivity, path, old, new);
    }

    fn push_change(&mut self, kind: &Type, sensitivity: Sensitivity, path: String, old: &Value, new: &Value) {
        if old != new {
            let [old, new] = [old, new].map(|value| ConfigValue::new(kind, sensitivity, value));
            self.0.push(ConfigChange { path, old, new });
        }
    }
}

impl ConfigValue {
    fn new(kind: &Type, sensitivity: Sensitivity, value: &Value) -> Self {
        match value {
            Value::Null => return Self::Unset,
            Value::String(text) if text.contains('\n') => return Self::Text { line_count: text.lines().count() },
            _ if sensitivity == Sensitivity::Secret => return Self::Value(REDACTED.into()),
            _ => {}
        }
        let mut value = value.clone();
        redact_value(kind, &mut value, sensitivity);
        let item_count = value.as_array().map(Vec::len).or(value.as_object().map(serde_json::Map::len));
        match item_count {
            Some(item_count) if value.to_string().len() > MAX_VALUE_BYTES => Self::Collection { item_count },
            _ => Self::Value(value),
        }
    }
}

impl fmt::Display for ConfigValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let get_suffix = |count: usize| if count == 1 { "" } else { "s" };
        match self {
            Self::Unset => formatter.write_str("(unset)"),
            Self::Value(value) if value == REDACTED => formatter.write_str(REDACTED),
            Self::Value(value) => write!(formatter, "{value}"),
            Self::Text { line_count } => write!(formatter, "({line_count} line{})", get_suffix(*line_count)),
            Self::Collection { item_count } => write!(formatter, "({item_count} item{})", get_suffix(*item_count)),
        }
    }
}

impl fmt::Display for ConfigChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, old, new } = self;
        if old == new {
            write!(formatter, "{path}: changed {new}")
        } else {
            write!(formatter, "{path}: {old} -> {new}")
        }
    }
}
