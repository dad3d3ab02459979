//! Detects a stale state by comparing its config with the config in the in-cluster copy of the state.

use std::collections::BTreeSet;

use crate::Result;
use crate::config::accessors::{AsStr, as_slice_or_empty};
use crate::config::{CheckedConfig, ConfigChange};
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use crate::plan::observed::ObservedCluster;
use crate::render::{self, Component, ContainerSpec};
use crate::state::{ClusterState, State, StoredConfig};

/// Returns `config` with `rke`'s restore flag set. During a restore, the in-cluster copy is the snapshot's.
pub(crate) fn mark_restoring(config: &ClusterConfig) -> Result<StoredConfig> {
    let mut config = config.clone();
    config.restore_mut().restore = Some(true);
    StoredConfig::new(&config)
}

/// Whether a restore has saved `state`, and no run has completed since.
pub(super) fn is_restoring(state: &State) -> bool {
    let is_marked = |config: ClusterConfig| config.restore.is_some_and(|restore| restore.restore == Some(true));
    state.current.config.is_none() && parse_config(&state.desired).is_some_and(is_marked)
}

/// Returns how the in-cluster copy differs from the `local` state. Empty unless the local state is stale.
pub(crate) fn find_newer_changes(local: &State, observed: &ObservedCluster, metadata: &Metadata) -> Vec<ConfigChange> {
    let Some(copy) = observed.api.as_ref().and_then(|api| api.state.as_ref()) else { return vec![] };
    if copy.current.config.is_some() && copy.current.config == local.current.config || is_restoring(local) {
        return vec![];
    }
    let [local_configs, copied_configs] = [local, copy]
        .map(|state| [&state.current, &state.desired].into_iter().filter_map(parse_config).collect::<Vec<_>>());
    let (Some(local_config), Some(copied_config)) = (local_configs.first(), copied_configs.first()) else {
        return vec![];
    };
    // `rke` omits unreachable hosts from `current`, so the copy's `desired` section may be the one that matches.
    let has_match = |copied| local_configs.iter().any(|local| compare_effective(local, copied).is_empty());
    // `rke` saves the local state before the copy, and can fail in between. The containers show which is outdated.
    let is_copy_behind =
        || count_deviations(local_config, observed, metadata) < count_deviations(copied_config, observed, metadata);
    if copied_configs.iter().any(has_match) || is_copy_behind() {
        return vec![];
    }
    compare_effective(local_config, copied_config)
}

fn parse_config(section: &ClusterState) -> Option<ClusterConfig> {
    section.config.as_ref()?.parse().ok()
}

/// Returns the changes between two defaulted configs, ignoring SSH settings.
pub(crate) fn compare_effective(old: &ClusterConfig, new: &ClusterConfig) -> Vec<ConfigChange> {
    with_access_settings(old.clone(), new).diff(new)
}

/// Returns `config` with the SSH settings that `source` has for the same hosts.
pub(crate) fn with_access_settings(mut config: ClusterConfig, source: &ClusterConfig) -> ClusterConfig {
    macro_rules! copy_fields {
        ($from:expr => $to:expr; $($field:ident),*) => { $($to.$field.clone_from(&$from.$field);)* };
    }
    copy_fields!(source => config; ssh_key_path, ssh_cert_path, ssh_agent_auth, bastion_host);
    let by_address: std::collections::HashMap<_, _> =
        as_slice_or_empty(&source.nodes).iter().map(|node| (node.address.as_str_or_empty(), node)).collect();
    for node in config.nodes.iter_mut().flatten() {
        let Some(from) = by_address.get(node.address.as_str_or_empty()) else { continue };
        copy_fields!(from => node; port, user, ssh_agent_auth, ssh_key, ssh_key_path, ssh_cert, ssh_cert_path);
    }
    config
}

/// Counts the images and flags of the etcd and control-plane containers that differ from `config`.
fn count_deviations(config: &ClusterConfig, observed: &ObservedCluster, metadata: &Metadata) -> usize {
    const COMPONENTS: [Component; 4] =
        [Component::Etcd, Component::KubeApiserver, Component::KubeControllerManager, Component::KubeScheduler];
    let Ok(config) = CheckedConfig::from_state(config, metadata) else { return usize::MAX };
    let list_arguments = |spec: Option<&ContainerSpec>| -> BTreeSet<String> {
        spec.into_iter()
            .flat_map(|spec| spec.entrypoint.iter().chain(&spec.cmd).chain([&spec.image]))
            .cloned()
            .collect()
    };
    let mut count = 0;
    for (address, observed_host) in &observed.hosts {
        let host = config.host(address).filter(|host| host.etcd || host.control_plane);
        let desired =
            host.map(|host| render::render_host(&config, host, &observed_host.facts).containers).unwrap_or_default();
        for component in COMPONENTS {
            let live = list_arguments(observed_host.get_active_container(component).map(|live| &live.spec));
            count += live.symmetric_difference(&list_arguments(desired.get(&component))).count();
        }
    }
    count
}
