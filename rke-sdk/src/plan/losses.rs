//! The losses that a change from one config to another causes. `up` and a restore both use these rules.

use super::encryption::Encryption;
use super::{Loss, RiskKind};
use crate::config::accessors::{AsStr, get_map_value};
use crate::config::validate::omissions::find_omitted_settings;
use crate::config::{CheckedConfig, Host};
use crate::models::ClusterConfig;
use crate::version::KubernetesVersion;

/// Returns the losses from running `desired` on data that a cluster with `previous` wrote.
///
/// `newest_server` is the newest API server that has used the data, if an interrupted upgrade may have started one.
pub(crate) fn find_incompatibilities(
    previous: &CheckedConfig,
    desired: &CheckedConfig,
    newest_server: Option<&KubernetesVersion>,
) -> Vec<Loss> {
    let find_change = |kind, key: &str, get_value: fn(&CheckedConfig) -> String| {
        let (old, new) = (get_value(previous), get_value(desired));
        (old != new).then(|| Loss::new(kind, key, format!("{key} changes from {old} to {new}")))
    };
    let get_plugin = |config: &CheckedConfig| config.config().network().plugin.as_str_or_empty().to_owned();
    let losses = [
        find_change(RiskKind::EtcdData, "storage", describe_storage),
        find_version_loss(previous.version(), desired.version(), newest_server),
        find_change(RiskKind::CidrChange, "cluster_cidr", |config| config.cluster_cidr().into()),
        find_change(RiskKind::CidrChange, "service_cluster_ip_range", |config| config.service_cidr().into()),
        find_change(RiskKind::NetworkPlugin, "network.plugin", get_plugin).filter(|_| get_plugin(desired) != "none"),
    ];
    losses.into_iter().flatten().collect()
}

fn describe_storage(config: &CheckedConfig) -> String {
    match config.get_external_etcd() {
        Some(external) => format!("external etcd at {}", external.path),
        None => {
            let prefix = get_map_value(&config.config().kube_api().extra_args, "etcd-prefix");
            format!("the cluster's own etcd at {}", prefix.map_or("/registry", |prefix| prefix.as_str_or_empty()))
        }
    }
}

fn find_version_loss(
    previous: &KubernetesVersion,
    desired: &KubernetesVersion,
    newest_server: Option<&KubernetesVersion>,
) -> Option<Loss> {
    let newest = newest_server.map_or(previous, |server| server.max(previous));
    if (desired.minor(), desired.patch()) < (newest.minor(), newest.patch()) {
        let description = format!("Kubernetes {desired} runs on data that the newer {newest} wrote");
        return Some(Loss::new(RiskKind::Downgrade, desired.as_str(), description));
    }
    let description = format!("the upgrade from Kubernetes {previous} to {desired} skips a minor version");
    (desired.minor() > previous.minor() + 1).then(|| Loss::new(RiskKind::SkippedMinor, desired.as_str(), description))
}

/// Returns the settings of `previous` that revert to defaults because `declared`, the source of `desired`, omits them.
pub(crate) fn find_dropped_settings(
    previous: &CheckedConfig,
    desired: &CheckedConfig,
    declared: &ClusterConfig,
) -> Vec<Loss> {
    let describe = |key: String| {
        let description = format!("the config omits {key} or a part of it, which the cluster uses");
        Loss::new(RiskKind::DroppedSetting, key, description)
    };
    find_omitted_settings(previous.config(), desired.config(), declared).into_iter().map(describe).collect()
}

/// Returns a loss for each resource that one of `files_in_use` encrypts and that `target` protects less.
pub(crate) fn find_encryption_losses<'a>(
    files_in_use: impl Iterator<Item = &'a Encryption>,
    target: &Encryption,
    previous: Option<&CheckedConfig>,
    declared: &ClusterConfig,
) -> Vec<Loss> {
    let has_custom_keys = |config: &ClusterConfig| {
        config.kube_api().secrets_encryption_config.as_ref().is_some_and(|block| block.custom_config.is_some())
    };
    let is_disabled =
        declared.kube_api().secrets_encryption_config.as_ref().is_some_and(|block| block.enabled == Some(false));
    let drops_custom_keys =
        previous.is_some_and(|previous| has_custom_keys(previous.config())) && !has_custom_keys(declared);
    let encrypted: std::collections::BTreeSet<&String> = files_in_use
        .flat_map(|file| file.list_resources().filter(|resource| file.encrypts_resource(resource)))
        .collect();
    let find_loss = |resource: &String| {
        if !target.encrypts_resource(resource) {
            // A custom file that lists the resource with `identity` first is as explicit as `enabled: false`.
            let is_explicit = is_disabled || target.list_resources().any(|listed| listed == resource);
            let description = format!("all {resource} are rewritten to etcd unencrypted");
            return Some(Loss::new(RiskKind::Encryption, resource, description).with_requested(is_explicit));
        }
        let description = format!("all {resource} are encrypted with a managed key, because custom_config is missing");
        drops_custom_keys.then(|| Loss::new(RiskKind::Encryption, resource, description))
    };
    encrypted.into_iter().filter_map(find_loss).collect()
}

/// Returns the loss from removing `host`, in a change that removes `removed_count` of `host_count` hosts.
///
/// The removal of a few hosts counts as requested. The removal of many is more likely a bad merge, and needs approval.
pub(crate) fn create_host_loss(host: &Host, removed_count: usize, host_count: usize) -> Loss {
    let description = format!("host {} is removed from the cluster", host.address);
    if removed_count > (host_count / 5).clamp(1, 10) {
        let description = format!("{description}, in a change that removes {removed_count} of {host_count} hosts");
        return Loss::new(RiskKind::ManyNodes, &host.address, description);
    }
    Loss::new(RiskKind::Host, &host.address, description).with_requested(true)
}

/// Whether `removed_count` is half or more of `voter_count`.
pub(crate) fn is_majority_removal(removed_count: usize, voter_count: usize) -> bool {
    removed_count > 0 && voter_count.saturating_sub(removed_count) <= voter_count / 2
}
