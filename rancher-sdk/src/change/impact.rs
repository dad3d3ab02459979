//! Classifies each change of an update.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::machines::{self, PoolList};
use super::{Loss, LossKind};
use crate::object;
use crate::resource::UpdateClass;
use crate::resource::security::{self, Protection};

/// The effect of a change, in increasing order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Impact {
    /// Nothing restarts, and nothing is lost.
    None,
    /// Kubernetes components or Rancher's agents restart on the existing machines.
    Restarts,
    /// A security setting reverts to a weaker default.
    LowersSecurity,
    /// The server deletes objects or data.
    DeletesData,
    /// Rancher creates new machines and deletes the old ones.
    ReplacesMachines,
    /// Rancher deletes machines.
    DeletesMachines,
}

/// One differing value, before redaction. An absent value is `null`.
#[derive(Clone, Copy)]
pub(super) struct RawChange<'a> {
    /// Without a leading `spec`, so that the `/v3` and `/v1` views of a type have the same paths.
    pub path: &'a [&'a str],
    pub before: &'a Value,
    pub after: &'a Value,
    /// The whole object, before and after the update.
    pub stored: &'a Value,
    pub updated: &'a Value,
}

impl RawChange<'_> {
    /// Returns the object's display name, or else its name or ID.
    pub fn get_object_name(&self) -> &str {
        let pointers = ["/spec/displayName", "/metadata/name", "/username", "/name", "/id"];
        pointers.iter().find_map(|pointer| object::get_string(self.stored, pointer)).unwrap_or_default()
    }
}

/// The classification of one change.
pub(super) enum Effect {
    None,
    Restart,
    Destructive(Vec<Loss>),
}

impl Effect {
    pub fn get_impact(&self) -> Impact {
        let get_impact = |loss: &Loss| match loss.kind {
            LossKind::MachineDeletion => Impact::DeletesMachines,
            LossKind::MachineReplacement => Impact::ReplacesMachines,
            LossKind::SecuritySetting => Impact::LowersSecurity,
            LossKind::ExternalUsers
            | LossKind::EtcdData
            | LossKind::AdoptedObject
            | LossKind::ForeignObject
            | LossKind::Volume => Impact::DeletesData,
        };
        match self {
            Self::None => Impact::None,
            Self::Restart => Impact::Restarts,
            Self::Destructive(losses) => losses.iter().map(get_impact).max().unwrap_or(Impact::None),
        }
    }
}

impl From<Loss> for Effect {
    fn from(loss: Loss) -> Self {
        Self::Destructive(vec![loss])
    }
}

impl UpdateClass {
    /// Returns the lists whose items own machines.
    pub(super) fn get_pool_lists(self) -> &'static [PoolList] {
        match self {
            Self::Cluster => machines::HOSTED_NODE_GROUPS,
            Self::ClusterV2 => &[machines::MACHINE_POOLS],
            Self::InPlace | Self::Protected(_) | Self::MachineConfig | Self::NodePool | Self::AuthProvider => &[],
        }
    }

    fn get_protections(self) -> &'static [Protection] {
        match self {
            Self::Protected(protections) => protections,
            Self::Cluster | Self::ClusterV2 => security::CLUSTER,
            Self::AuthProvider => security::AUTH_PROVIDER,
            Self::InPlace | Self::MachineConfig | Self::NodePool => &[],
        }
    }

    pub(super) fn classify_change(self, change: RawChange) -> Effect {
        if let Some(effect) = self.get_pool_lists().iter().find_map(|list| list.classify_change(change)) {
            return effect;
        }
        if let Some(loss) = find_security_loss(self.get_protections(), change) {
            return loss.into();
        }
        match self {
            Self::InPlace | Self::Protected(_) => Effect::None,
            Self::Cluster => classify_cluster(change),
            Self::ClusterV2 => classify_cluster_v2(change),
            Self::MachineConfig => machines::classify_machine_config(change),
            Self::NodePool if change.path == ["quantity"] => {
                machines::classify_quantity(change.get_object_name(), change)
            }
            Self::NodePool => Effect::None,
            Self::AuthProvider if change.path == ["enabled"] && change.before == true => {
                create_disable_loss(object::get_id(change.stored).unwrap_or_default()).into()
            }
            Self::AuthProvider => Effect::None,
        }
    }
}

/// Rancher's cleanup controller reacts to `enabled` becoming false, whether by the action or by an update.
pub(crate) fn create_disable_loss(provider_id: &str) -> Loss {
    let description = format!("disabling the provider {provider_id} deletes its users, their bindings and its config");
    Loss::new(LossKind::ExternalUsers, provider_id, description)
}

/// The keys of either cluster type that redeploy the agents or reconfigure the API server.
const RESTARTING_KEYS: &[&str] = &[
    "agentEnvVars",
    "agentImageOverride",
    "clusterAgentDeploymentCustomization",
    "defaultPodSecurityAdmissionConfigurationTemplateName",
    "desiredAgentImage",
    "fleetAgentDeploymentCustomization",
    "kubernetesVersion",
    "localClusterAuthEndpoint",
    "redeploySystemAgentGeneration",
    "webhookDeploymentCustomization",
];

fn classify_cluster(change: RawChange) -> Effect {
    match change.path {
        [config, key, ..] if machines::ENGINE_CONFIGS.contains(config) => machines::classify_engine_config(key, change),
        ["rancherKubernetesEngineConfig" | "clusterTemplateRevisionId" | "answers", ..] | [_, "kubernetesVersion"] => {
            Effect::Restart
        }
        [key, ..] if RESTARTING_KEYS.contains(key) => Effect::Restart,
        _ => Effect::None,
    }
}

fn classify_cluster_v2(change: RawChange) -> Effect {
    match change.path {
        ["cloudCredentialSecretName"] => machines::replace_inheriting_pools("cloudCredentialSecretName", change),
        ["rkeConfig", "machinePoolDefaults", key, ..] => machines::replace_inheriting_pools(key, change),
        ["rkeConfig", "etcdSnapshotRestore", ..] => classify_restore(change),
        ["rkeConfig", "etcdSnapshotCreate" | "upgradeStrategy", ..] => Effect::None,
        ["rkeConfig", ..] => Effect::Restart,
        [key, ..] if RESTARTING_KEYS.contains(key) => Effect::Restart,
        _ => Effect::None,
    }
}

/// Any change of `etcdSnapshotRestore` starts a restore. A lower `generation` indicates an outdated declaration, so
/// that restore does not count as requested.
fn classify_restore(change: RawChange) -> Effect {
    let [before, after] =
        [change.stored, change.updated].map(|cluster| &cluster["spec"]["rkeConfig"]["etcdSnapshotRestore"]);
    let Some(snapshot) = object::get_string(after, "/name") else { return Effect::None };
    let cluster = change.get_object_name();
    let description = format!("the etcd data of cluster {cluster} is replaced by the snapshot {snapshot}");
    let is_requested = after["generation"].as_i64() >= before["generation"].as_i64();
    Loss::new(LossKind::EtcdData, cluster, description).with_requested(is_requested).into()
}

fn find_security_loss(protections: &[Protection], change: RawChange) -> Option<Loss> {
    let matches_key = |(pattern, key): (&&str, &&str)| {
        pattern.strip_suffix('*').map_or(pattern == key, |prefix| key.starts_with(prefix))
    };
    let is_lowered = |protection: &Protection| {
        protection.path.len() <= change.path.len()
            && protection.path.iter().zip(change.path).all(matches_key)
            && (protection.is_strict)(change.before)
    };
    (change.after.is_null() && protections.iter().any(is_lowered)).then(|| {
        let (object, field) = (change.get_object_name(), change.path.join("."));
        let description = format!("removing {field} lowers the security of {object}");
        Loss::new(LossKind::SecuritySetting, format!("{object}/{field}"), description)
    })
}
