//! Removal of the settings that equal their defaults.

use serde_json::{Value, json};

use super::checked::resolve_defaults;
use super::defaults::remove_default_drain_input;
use super::schema::join_key_path;
use super::schema::{CLUSTER_SCHEMA, Type};
use crate::Result;
use crate::config::state_json::{from_json, is_empty, to_json};
use crate::metadata::Metadata;
use crate::models::ClusterConfig;

/// A map with more entries than this is user data, and is not searched for defaults.
const MAX_SEARCHED_ENTRIES: usize = 200;

/// Removes each key whose default equals its value. `kubernetes_version` is kept, since its default changes over time.
pub(crate) fn remove_defaults(config: &ClusterConfig, metadata: &Metadata) -> Result<ClusterConfig> {
    let mut config_json = to_json(config);
    let mut nodes = config_json["nodes"].take();
    nodes.as_array_mut().into_iter().flatten().for_each(|node| remove_node_defaults(node, &config_json));
    let mut search = DefaultRemover {
        effective_config: resolve_effective_config(&config_json, metadata)?,
        config: config_json,
        metadata,
    };
    search.remove_default_keys(&CLUSTER_SCHEMA, "");
    search.config["nodes"] = nodes;
    from_json(search.config)
}

fn remove_node_defaults(node: &mut Value, config: &Value) {
    let defaults = json!({
        "port": "22",
        "internalAddress": node["address"],
        "hostnameOverride": node["address"],
        "sshKeyPath": config["sshKeyPath"],
        "sshAgentAuth": config["sshAgentAuth"],
    });
    if let Some(fields) = node.as_object_mut() {
        fields.retain(|key, value| defaults[key] != *value);
    }
}

fn resolve_effective_config(config: &Value, metadata: &Metadata) -> Result<ClusterConfig> {
    let mut config = resolve_defaults(&from_json(config.clone())?, metadata, None)?;
    remove_default_drain_input(&mut config);
    Ok(config)
}

struct DefaultRemover<'a> {
    config: Value,
    effective_config: ClusterConfig,
    metadata: &'a Metadata,
}

impl DefaultRemover<'_> {
    fn remove_default_keys(&mut self, kind: &Type, pointer: &str) {
        let Some(Value::Object(block)) = self.config.pointer(pointer) else { return };
        let children: Vec<(String, &Type)> = match kind {
            Type::Struct(keys) => keys.iter().map(|key| (key.json.to_owned(), &key.value)).collect(),
            Type::Map(_) if block.len() <= MAX_SEARCHED_ENTRIES => {
                block.keys().map(|key| (key.clone(), &Type::Raw)).collect()
            }
            _ => return,
        };
        for (key, kind) in children.into_iter().filter(|(key, _)| key != "kubernetesVersion") {
            if !self.try_remove_key(pointer, &key) {
                self.remove_default_keys(kind, &format!("{pointer}/{key}"));
            }
        }
    }

    fn try_remove_key(&mut self, pointer: &str, key: &str) -> bool {
        let block = self.config.pointer_mut(pointer).and_then(Value::as_object_mut);
        let Some(removed) = block.and_then(|block| block.remove(key)) else { return true };
        let is_same =
            resolve_effective_config(&self.config, self.metadata).is_ok_and(|config| config == self.effective_config);
        if let (false, Some(block)) = (is_same, self.config.pointer_mut(pointer)) {
            block[key] = removed;
        }
        is_same
    }
}

/// Returns the `cluster.yml` path of each setting in `config`. A list or a map counts as one setting.
pub(crate) fn list_setting_paths(config: &ClusterConfig) -> Vec<String> {
    fn collect_paths(kind: &Type, path: &str, value: &Value, paths: &mut Vec<String>) {
        for (key, value) in kind.keys().iter().filter_map(|key| Some((key, value.get(key.json)?))) {
            let path = join_key_path(path, key.yaml);
            match key.value {
                Type::Struct(_) if !key.is_json_decoded && !is_empty(value) => {
                    collect_paths(&key.value, &path, value, paths)
                }
                _ if value.is_null() => {}
                _ => paths.push(path),
            }
        }
    }
    let mut paths = Vec::new();
    collect_paths(&CLUSTER_SCHEMA, "", &to_json(config), &mut paths);
    paths
}
