//! Computes the losses of a restore, so that they can be approved while the cluster still runs.

use crate::config::{CheckedConfig, Host};
use crate::models::ClusterConfig;
use crate::plan::encryption::Encryption;
use crate::plan::{DeclaresImpact, Impact, Loss, RiskKind, losses, reject_mistyped_keys};
use crate::{Error, ErrorKind, Result};

/// The phases of a restore, in order.
pub(super) enum RestoreAction {
    /// Unpacks the snapshot on the etcd hosts, backs up the current data, and saves the state.
    Stage,
    StopContainers,
    ReplaceData(Loss),
    /// Starts the cluster with the config, which may differ from the snapshot's and from the running one.
    Converge(Vec<Loss>),
    /// Deletes the Nodes of hosts that the config does not have.
    DeleteNodes(Vec<Loss>),
    RestartSystemPods,
}

impl DeclaresImpact for RestoreAction {
    fn impact(&self) -> Impact {
        match self {
            Self::Stage => Impact::None,
            Self::StopContainers | Self::RestartSystemPods => Impact::Restart,
            Self::ReplaceData(loss) => Impact::Destructive(vec![loss.clone()]),
            Self::Converge(losses) | Self::DeleteNodes(losses) => Impact::Restart.with_losses(losses),
        }
    }
}

/// The inputs from which a restore is planned.
pub(super) struct RestoreInputs<'a> {
    pub snapshot_name: &'a str,
    pub config: &'a CheckedConfig,
    /// `config` as the user wrote it.
    pub declared: &'a ClusterConfig,
    /// The config that the snapshot's data was written with.
    pub snapshot_config: Option<&'a CheckedConfig>,
    /// The config of the cluster that the hosts run now.
    pub running_config: Option<&'a CheckedConfig>,
    pub snapshot_encryption: &'a Encryption,
    pub target_encryption: &'a Encryption,
    /// The hosts of `running_config` that are reachable, among those that [lose a role](find_demoted_hosts).
    pub reachable_demoted_hosts: &'a [&'a Host],
}

/// Returns the hosts of `running` that `config` removes, or from which it removes the etcd role.
pub(super) fn find_demoted_hosts<'a>(running: &'a CheckedConfig, config: &CheckedConfig) -> Vec<&'a Host> {
    let is_demoted = |host: &&Host| config.host(&host.address).is_none_or(|new_host| host.etcd && !new_host.etcd);
    running.hosts().iter().filter(is_demoted).collect()
}

pub(super) fn plan_restore(inputs: &RestoreInputs) -> Result<Vec<RestoreAction>> {
    let &RestoreInputs { config, declared, snapshot_config, running_config, .. } = inputs;
    running_config.map_or(Ok(()), |running| reject_prefix_path_change(running, config))?;
    // The snapshot's data must be compatible with the config. Edits that `up` applied after the snapshot were already
    // approved.
    let mut config_losses = snapshot_config.map_or(vec![], |old| losses::find_incompatibilities(old, config, None));
    let last_applied = running_config.or(snapshot_config);
    last_applied.map_or(Ok(()), |old| reject_mistyped_keys(config, old))?;
    config_losses.extend(last_applied.into_iter().flat_map(|old| losses::find_dropped_settings(old, config, declared)));
    let files_in_use = [inputs.snapshot_encryption].into_iter();
    config_losses.extend(losses::find_encryption_losses(
        files_in_use,
        inputs.target_encryption,
        snapshot_config,
        declared,
    ));
    let description = format!("etcd's data is replaced by the snapshot {}", inputs.snapshot_name);
    Ok(vec![
        RestoreAction::Stage,
        RestoreAction::StopContainers,
        RestoreAction::ReplaceData(
            Loss::new(RiskKind::EtcdData, inputs.snapshot_name, description).with_requested(true),
        ),
        RestoreAction::Converge(config_losses),
        RestoreAction::DeleteNodes(running_config.map_or(vec![], |running| find_host_losses(inputs, running))),
        RestoreAction::RestartSystemPods,
    ])
}

fn reject_prefix_path_change(running: &CheckedConfig, config: &CheckedConfig) -> Result<()> {
    let (old, new) = (&running.config().prefix_path, &config.config().prefix_path);
    if old == new {
        return Ok(());
    }
    let [old, new] = [old, new].map(|path| path.as_deref().unwrap_or("/"));
    let message = format!(
        "prefix_path changes from {old} to {new}, which is not supported on running hosts; nothing was changed"
    );
    Err(Error::new(ErrorKind::Refused, message))
}

/// Counts only reachable hosts, because removing failed hosts from the config is the way to restore without them.
fn find_host_losses(inputs: &RestoreInputs, running: &CheckedConfig) -> Vec<Loss> {
    let demoted = inputs.reachable_demoted_hosts.iter();
    let members: Vec<_> = demoted.clone().filter(|host| host.etcd).collect();
    let removed: Vec<_> = demoted.filter(|host| inputs.config.host(&host.address).is_none()).collect();
    let (member_count, host_count) = (running.etcd_hosts().count(), running.hosts().len());
    let mut host_losses = vec![];
    if losses::is_majority_removal(members.len(), member_count) {
        host_losses.extend(members.iter().map(|host| {
            let (name, removed_count) = (host.get_etcd_member_name(), members.len());
            let description =
                format!("etcd member {name} is removed, in a change that removes {removed_count} of {member_count}");
            Loss::new(RiskKind::EtcdQuorum, name, description)
        }));
    }
    host_losses.extend(removed.iter().map(|host| losses::create_host_loss(host, removed.len(), host_count)));
    host_losses
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metadata::Metadata;
    use crate::plan::Approvals;

    const OLDER: &str = "kubernetes_version: v1.30.5-rancher1-1";
    const NEWER: &str = "kubernetes_version: v1.31.1-rancher1-1";

    fn parse_config(host_count: usize, settings: &str) -> (ClusterConfig, CheckedConfig) {
        let node = |number| format!("- {{address: 10.0.0.{number}, user: root, role: [etcd, controlplane]}}\n");
        let nodes: String = (1..=host_count).map(node).collect();
        let declared = ClusterConfig::from_yaml(&format!("nodes:\n{nodes}{settings}")).unwrap();
        let config = CheckedConfig::new(&declared, &Metadata::built_in(), None).unwrap();
        (declared, config)
    }

    /// Returns the risk kinds to approve for a restore on three running hosts, of which the config keeps `host_count`.
    fn list_required_approvals(
        settings: [&str; 3],
        host_count: usize,
        are_reachable: bool,
    ) -> Result<Vec<&'static str>> {
        let [snapshot, running] = [settings[0], settings[1]].map(|settings| parse_config(3, settings).1);
        let (declared, config) = parse_config(host_count, settings[2]);
        let get_encryption = |config| Encryption::resolve_desired(config, &Default::default()).unwrap();
        let demoted = if are_reachable { find_demoted_hosts(&running, &config) } else { vec![] };
        let actions = plan_restore(&RestoreInputs {
            snapshot_name: "one",
            config: &config,
            declared: &declared,
            snapshot_config: Some(&snapshot),
            running_config: Some(&running),
            snapshot_encryption: &get_encryption(&snapshot),
            target_encryption: &get_encryption(&config),
            reachable_demoted_hosts: &demoted,
        })?;
        let error = Approvals::default().check_actions(&actions).err();
        let mut kinds: Vec<_> = error.iter().flat_map(Error::unapproved_losses).map(|loss| loss.kind.name()).collect();
        kinds.dedup();
        Ok(kinds)
    }

    #[test]
    fn restore_requires_same_approvals_as_up() {
        let encrypted = "services: {kube-api: {secrets_encryption_config: {enabled: true}}}";
        let hardened = "services: {kube-api: {always_pull_images: true}}";
        for (settings, expected) in [
            ([NEWER, NEWER, OLDER], &["downgrade"][..]),
            ([encrypted, encrypted, ""], &["encryption"]),
            (["", hardened, ""], &["dropped-setting"]),
            (["", "", "network: {plugin: flannel}"], &["network-plugin"]),
            // Undoing an upgrade, and a setting whose removal `up` has applied.
            ([OLDER, NEWER, OLDER], &[]),
            ([hardened, "", ""], &[]),
        ] {
            assert_eq!(list_required_approvals(settings, 3, true).unwrap(), expected, "{settings:?}");
        }
        let moved = list_required_approvals(["", "prefix_path: /opt/k8s", ""], 3, true).unwrap_err();
        assert!(moved.to_string().contains("prefix_path changes from /opt/k8s to /"), "{moved}");
    }

    #[test]
    fn restore_requires_approval_only_for_reachable_removed_hosts() {
        assert_eq!(list_required_approvals([""; 3], 1, true).unwrap(), ["etcd-quorum", "many-nodes"]);
        assert_eq!(list_required_approvals([""; 3], 1, false).unwrap(), [""; 0]);
    }
}
