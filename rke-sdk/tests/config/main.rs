//! Tests of parsing, validation and rendering of `cluster.yml` through the public API.

#[cfg(feature = "cli")]
mod commands;
mod diff;
mod export;
#[cfg(feature = "cli")]
mod leaks;
mod malformed_values;
mod mistyped_keys;
mod parsing;
mod properties;
mod pulumi;
mod recovery;
mod rendering;
#[cfg(feature = "cli")]
mod state_commands;
#[cfg(feature = "cli")]
mod test_directory;
mod validation;

use rke_sdk::config::{CheckedConfig, ConfigFile, StateJson};
use rke_sdk::metadata::Metadata;
use rke_sdk::models::ClusterConfig;
use rke_sdk::state::State;
use serde_json::{Value, json};

const ONE_NODE: &str = "nodes: [{address: 192.0.2.1, user: deploy, role: [etcd, controlplane, worker]}]\n";

fn parse_config(text: &str) -> ConfigFile {
    ConfigFile::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Validates the config in `text`, and adds one node if it has none.
fn try_validate_config(text: &str) -> rke_sdk::Result<CheckedConfig> {
    let nodes = if text.contains("nodes:") { "" } else { ONE_NODE };
    ConfigFile::parse(format!("{text}\n{nodes}").as_bytes())?.check(&Metadata::built_in(), None)
}

fn validate_config(text: &str) -> CheckedConfig {
    try_validate_config(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn to_state_json(config: &ClusterConfig) -> Value {
    serde_json::to_value(StateJson(config)).unwrap()
}

fn build_state(desired: &Value, current: &Value) -> State {
    let state = json!({"desiredState": {"rkeConfig": desired}, "currentState": {"rkeConfig": current}});
    State::from_bytes(state.to_string().as_bytes()).unwrap()
}
