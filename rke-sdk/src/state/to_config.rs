//! Recovery of a `cluster.yml` from a state.

use std::collections::HashSet;

use serde_json::Value;

use crate::config::accessors::{AsStr, as_slice_or_empty};
use crate::config::defaults::remove_transient_settings;
use crate::config::minimize::remove_defaults;
use crate::config::redact::truncate_key;
use crate::config::schema::join_key_path;
use crate::config::schema::{CLUSTER_SCHEMA, Type};
use crate::config::state_json::{canonicalize_config, is_empty, to_json};
use crate::config::{ConfigFile, Diagnostic};
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use crate::state::State;
use crate::{Error, ErrorKind, Result};

impl ConfigFile {
    /// Builds the minimal config that describes the cluster in `state`. The config pins the version, and sets an image
    /// only if it differs from the one in `metadata`.
    ///
    /// # Errors
    /// If `state` contains no config.
    pub fn from_state(state: &State, metadata: &Metadata) -> Result<Self> {
        let stored =
            state.get_running_config()?.ok_or_else(|| Error::new(ErrorKind::State, "the state contains no config"))?;
        let mut config = canonicalize_config(&stored)?;
        let mut warnings = match &state.desired.config {
            Some(desired) => add_skipped_nodes(&mut config, &canonicalize_config(&desired.parse()?)?),
            None => Vec::new(),
        };
        find_unsupported_settings(&CLUSTER_SCHEMA, "", &to_json(&stored), &mut warnings);
        remove_transient_settings(&mut config);
        set_explicit_zero_values(&mut config);
        let mut file = Self::from(remove_defaults(&config, metadata)?);
        file.warnings = warnings;
        Ok(file)
    }
}

/// Adds a warning for each key of another rke release that has a value in the state and that a config cannot have.
fn find_unsupported_settings(kind: &Type, path: &str, value: &Value, warnings: &mut Vec<Diagnostic>) {
    fn has_content(value: &Value) -> bool {
        value.as_object().map_or_else(|| !is_empty(value), |map| map.values().any(has_content))
    }
    match (kind, value) {
        (Type::Struct(keys), Value::Object(fields)) => {
            for (name, value) in fields {
                match keys.iter().find(|key| key.json == name) {
                    Some(key) => find_unsupported_settings(&key.value, &join_key_path(path, key.yaml), value, warnings),
                    None if has_content(value) => warnings.push(Diagnostic::new(
                        join_key_path(path, truncate_key(name)),
                        "is set in the state, but is not supported and is omitted from the config",
                    )),
                    None => {}
                }
            }
        }
        (Type::List(item_type), Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                find_unsupported_settings(item_type, &format!("{path}[{index}]"), item, warnings);
            }
        }
        _ => {}
    }
}

/// Adds the nodes that only `desired` has. rke omits an unreachable host from the current state, although it is still a
/// member.
fn add_skipped_nodes(config: &mut ClusterConfig, desired: &ClusterConfig) -> Vec<Diagnostic> {
    let current_addresses: HashSet<_> =
        as_slice_or_empty(&config.nodes).iter().map(|node| node.address.as_str_or_empty().to_owned()).collect();
    let skipped = as_slice_or_empty(&desired.nodes)
        .iter()
        .enumerate()
        .filter(|(_, node)| !current_addresses.contains(node.address.as_str_or_empty()));
    let nodes = config.nodes_mut();
    let add_node = |(index, node): (usize, &crate::models::Node)| {
        nodes.insert(index.min(nodes.len()), node.clone());
        let message =
            format!("host {} is in the desired state but not in the current state", node.address.as_str_or_empty());
        Diagnostic::new("nodes", message).with_fix("remove the node if it is not a member of the cluster")
    };
    skipped.map(add_node).collect()
}

/// Sets the keys that the state omits to `false` or 0 where the current default differs.
fn set_explicit_zero_values(config: &mut ClusterConfig) {
    config.network_mut().enable_br_netfilter.get_or_insert(false);
    config.services_mut().kube_api_mut().audit_log_mut().enabled.get_or_insert(false);
    if let Some(drain) = &mut config.upgrade_strategy_mut().node_drain_input {
        drain.grace_period.get_or_insert(0);
    }
}
