//! The observed state of the hosts and the cluster. `engine::observe` fetches it.

use std::collections::{BTreeMap, BTreeSet};

use rancher_sdk_core::manifest::{Cascades, Drift, LiveObject};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::encryption::{self, Encryption};
use crate::config::{CheckedConfig, Host};
use crate::etcd_types::{Alarm, Member};
use crate::host_file::HostFile;
use crate::render::{AddonKind, Component, ContainerSpec, HostFacts};
use crate::state::State;
use crate::{Error, Result};

/// The annotation on a Node that the engine cordoned. A Node that the operator cordoned is never uncordoned.
pub(crate) const CORDON_ANNOTATION: &str = "rke.cattle.io/cordoned-for-restart";

/// The file that lists the IDs of containers whose certificates have been replaced on disk since they started.
///
/// It is uploaded before those certificates, so that the next run restarts the containers if this run is killed.
pub(crate) const OUTDATED_CONTAINERS_PATH: &str = "/etc/kubernetes/.outdated-containers";

/// Everything that a plan depends on, other than the config and the state.
#[derive(Clone, Default)]
pub(crate) struct ObservedCluster {
    /// The reachable hosts by address, including those that the config no longer has.
    pub hosts: BTreeMap<String, ObservedHost>,
    /// The error of each unreachable host, by address.
    pub unreachable: BTreeMap<String, Error>,
    /// etcd's members, if it has a quorum.
    pub members: Option<Vec<Member>>,
    /// etcd's active alarms.
    pub alarms: Vec<Alarm>,
    /// The objects read from the Kubernetes API, if it responds.
    pub api: Option<ObservedApi>,
}

#[derive(Clone, Default)]
pub(crate) struct ObservedHost {
    pub facts: HostFacts,
    pub docker_version: String,
    pub containers: BTreeMap<Component, ObservedContainer>,
    /// The backup containers, named `old-NAME`, that an interrupted replacement left.
    pub backup_containers: BTreeMap<Component, ObservedContainer>,
    /// The components that pass their health probe, or are running and have no probe.
    pub healthy: BTreeSet<Component>,
    /// The files under `/etc/kubernetes`, by path. Empty if there is no container to read them through.
    pub files: BTreeMap<String, HostFile>,
    /// The images known to be present, each with its environment variables.
    pub images: BTreeMap<String, Vec<String>>,
    pub is_etcd_leader: bool,
    /// Whether the host has the lock container of a run.
    pub locked: bool,
}

/// An existing container.
#[derive(Clone)]
pub(crate) struct ObservedContainer {
    pub id: String,
    pub spec: ContainerSpec,
    pub status: ContainerStatus,
    pub restart_count: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ContainerStatus {
    Running,
    Crashing,
    Stopped,
}

#[derive(Clone, Default)]
pub(crate) struct ObservedApi {
    /// The Nodes by [host name](Node::get_host_name).
    pub nodes: BTreeMap<String, Node>,
    pub addons: BTreeMap<AddonKind, ObservedAddon>,
    pub rbac_is_complete: bool,
    /// The cluster's own copy of the state.
    pub state: Option<State>,
}

/// The fields of a Kubernetes Node that the engine uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Node {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
    pub ready: bool,
    pub heartbeat: String,
    pub internal_ips: Vec<String>,
    pub resource_version: String,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<String>,
}

/// A Node in the API's format.
#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeObject {
    metadata: ObjectMetadata,
    spec: NodeSpec,
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ObjectMetadata {
    pub name: String,
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
    pub resource_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: Option<Vec<Taint>>,
    unschedulable: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    conditions: Option<Vec<Condition>>,
    addresses: Option<Vec<NodeAddress>>,
}

/// An entry of `status.conditions`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    pub r#type: String,
    pub status: String,
    last_heartbeat_time: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeAddress {
    r#type: String,
    address: String,
}

impl ObservedCluster {
    /// Whether any host has a container of the cluster.
    pub(crate) fn has_containers(&self) -> bool {
        self.hosts.values().any(|host| !host.has_no_containers())
    }

    pub(crate) fn find_node(&self, host: &Host) -> Option<&Node> {
        self.api.as_ref()?.nodes.get(&host.name)
    }
}

impl ObservedHost {
    /// Whether the host has none of the cluster's containers.
    pub(crate) fn has_no_containers(&self) -> bool {
        self.containers.is_empty() && self.backup_containers.is_empty()
    }

    /// Returns the running backup container of `component`, or else its current container, or else its stopped backup.
    pub(crate) fn get_active_container(&self, component: Component) -> Option<&ObservedContainer> {
        let backup = self.backup_containers.get(&component);
        backup.filter(|backup| backup.status == ContainerStatus::Running).or(self.containers.get(&component)).or(backup)
    }

    /// Returns the backup container of `component`, if any, followed by its current container.
    pub(crate) fn list_containers(&self, component: Component) -> impl Iterator<Item = &ObservedContainer> {
        self.backup_containers.get(&component).into_iter().chain(self.containers.get(&component))
    }

    pub(crate) fn get_file_text(&self, path: &str) -> Option<&str> {
        str::from_utf8(&self.files.get(path)?.content).ok()
    }

    /// Returns the encryption config of the host's API server, or `None` if the host has no API server.
    pub(crate) fn parse_encryption(&self) -> Result<Option<Encryption>> {
        let Some(server) =
            self.containers.get(&Component::KubeApiserver).or(self.get_active_container(Component::KubeApiserver))
        else {
            return Ok(None);
        };
        match (Encryption::is_used_by(&server.spec), self.get_file_text(encryption::ENCRYPTION_CONFIG_PATH)) {
            (false, _) => Ok(Some(Encryption::default())),
            (true, text) => text.map(|text| Encryption::parse(text.trim_end())).transpose(),
        }
    }
}

impl Node {
    pub(crate) fn from_json(node: &Value) -> Self {
        let NodeObject { metadata, spec, status } = NodeObject::deserialize(node).unwrap_or_default();
        let mut conditions = status.conditions.into_iter().flatten();
        let ready = conditions.find(|condition| condition.r#type == "Ready").unwrap_or_default();
        let internal_addresses = status.addresses.into_iter().flatten().filter(|entry| entry.r#type == "InternalIP");
        Self {
            name: metadata.name,
            labels: metadata.labels.unwrap_or_default(),
            annotations: metadata.annotations.unwrap_or_default(),
            taints: spec.taints.unwrap_or_default(),
            unschedulable: spec.unschedulable == Some(true),
            ready: ready.status == "True",
            heartbeat: ready.last_heartbeat_time.unwrap_or_default(),
            internal_ips: internal_addresses.map(|entry| entry.address).collect(),
            resource_version: metadata.resource_version,
        }
    }

    /// Returns the host's name in the config, in lower case. A cloud provider may give the Node a different name.
    pub(crate) fn get_host_name(&self) -> String {
        self.labels.get("kubernetes.io/hostname").unwrap_or(&self.name).to_lowercase()
    }
}

/// Whether kubelets may take their names from the cloud, so that Nodes must be matched to hosts by address.
pub(crate) fn are_nodes_matched_by_address(config: &CheckedConfig) -> bool {
    config.cloud_provider_name() == "external-aws"
}

#[derive(Clone, Default)]
pub(crate) struct ObservedAddon {
    /// The manifest in the add-on's ConfigMap.
    pub manifest: Option<String>,
    /// Whether the add-on's deploy Job exists. rke treats an add-on with such a Job as enabled.
    pub has_job: bool,
    pub job_is_complete: bool,
    /// How the live objects differ from `manifest`. Read only for an enabled user add-on.
    pub drift: Vec<Drift>,
    /// The live objects that the config has disabled, if any, or the error from reading them.
    pub inventory: Option<Result<Inventory, String>>,
}

/// Live objects, and the objects that the API server would delete together with them.
#[derive(Clone, Default)]
pub(crate) struct Inventory {
    pub objects: Vec<LiveObject>,
    pub cascades: Cascades,
}

impl ObservedAddon {
    /// Whether `manifest` is the stored manifest, and was applied completely.
    pub(crate) fn has_applied(&self, manifest: &str) -> bool {
        self.job_is_complete && self.manifest.as_deref() == Some(manifest)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn node_is_parsed_with_null_and_unknown_fields() {
        let node = Node::from_json(&json!({
            "metadata": {"name": "ip-1", "labels": {"kubernetes.io/hostname": "Host1"}, "managedFields": null},
            "spec": {"unschedulable": true, "taints": [{"key": "a", "effect": "NoExecute", "timeAdded": null}]},
            "status": {
                "conditions": [
                    {"type": "DiskPressure", "status": "False", "lastHeartbeatTime": null},
                    {"type": "Ready", "status": "True", "lastHeartbeatTime": "2024-01-01T00:00:00Z"},
                ],
                "addresses": [{"type": "Hostname", "address": "host1"}, {"type": "InternalIP", "address": "10.0.0.1"}],
                "images": null,
            },
        }));
        assert_eq!((node.get_host_name().as_str(), node.ready, node.unschedulable), ("host1", true, true));
        assert_eq!((node.heartbeat.as_str(), node.taints[0].key.as_str()), ("2024-01-01T00:00:00Z", "a"));
        assert_eq!(node.internal_ips, ["10.0.0.1"]);
    }
}
