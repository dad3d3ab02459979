//! Reads the Kubernetes API. The number of calls grows only with the pages of the node list and the user's add-ons.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures::future::try_join_all;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::addons::observe_addon;
use crate::Result;
use crate::config::{CheckedConfig, Host};
use crate::engine::Session;
use crate::plan::observed::{Node, ObjectMetadata, ObservedApi, are_nodes_matched_by_address};
use crate::remote::kubernetes::{CONFIG_MAPS, Kubernetes, NODES, SECRETS};
use crate::render::{self, AddonKind};
use crate::state::State;

/// The name of the Secret with the cluster's copy of the state, and of its only key.
pub(crate) const STATE_SECRET: &str = "full-cluster-state";

pub(super) async fn observe_api(api: &Kubernetes, session: &Session) -> Result<ObservedApi> {
    let addons = AddonKind::ALL.map(|kind| async move { Ok((kind, observe_addon(api, &session.config, kind).await?)) });
    let (nodes, addons, rbac_is_complete, state) = futures::try_join!(
        api.list_and_convert(NODES, strip_unused_fields),
        try_join_all(addons),
        has_rbac(api, &session.config),
        read_state_copy(api)
    )?;
    Ok(ObservedApi {
        nodes: index_nodes_by_host_name(&nodes, &session.config, session.iter_all_hosts()),
        addons: addons.into_iter().collect(),
        rbac_is_complete,
        state,
    })
}

/// Removes the image list and the managed fields, which are most of a Node's size.
fn strip_unused_fields(mut node: Value) -> Value {
    for pointer in ["/status/images", "/metadata/managedFields"] {
        node.pointer_mut(pointer).map(Value::take);
    }
    node
}

/// A ConfigMap or a Secret.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct DataObject {
    metadata: ObjectMetadata,
    data: Option<BTreeMap<String, String>>,
}

impl DataObject {
    pub(super) fn has_annotation(&self, key: &str) -> bool {
        self.metadata.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(key))
    }

    pub(super) fn into_value(self, key: &str) -> Option<String> {
        self.data?.remove(key)
    }
}

pub(super) async fn read_data_object(api: &Kubernetes, path: &str) -> Result<Option<DataObject>> {
    Ok(api.get(path).await?.map(|object| DataObject::deserialize(object).unwrap_or_default()))
}

/// Returns the cluster's copy of the state, if it can be parsed. Older releases of rke store it in a ConfigMap.
pub(crate) async fn read_state_copy(api: &Kubernetes) -> Result<Option<State>> {
    let bytes = match read_data_object(api, &format!("{SECRETS}/{STATE_SECRET}")).await? {
        Some(secret) => secret.into_value(STATE_SECRET).and_then(|data| BASE64_STANDARD.decode(data).ok()),
        None => {
            let config_map = read_data_object(api, &format!("{CONFIG_MAPS}/{STATE_SECRET}")).await?;
            config_map.and_then(|config_map| config_map.into_value(STATE_SECRET)).map(String::into_bytes)
        }
    };
    Ok(bytes.and_then(|bytes| State::from_bytes(&bytes).ok()))
}

fn index_nodes_by_host_name<'a>(
    nodes: &[Value],
    config: &CheckedConfig,
    hosts: impl Iterator<Item = &'a Host>,
) -> BTreeMap<String, Node> {
    let names_by_address: BTreeMap<_, _> = hosts
        .filter(|_| are_nodes_matched_by_address(config))
        .map(|host| (&host.internal_address, &host.name))
        .collect();
    let entries = nodes.iter().map(Node::from_json).map(|node| {
        let name = node.internal_ips.iter().find_map(|address| names_by_address.get(address)).map(|&name| name.clone());
        (name.unwrap_or_else(|| node.get_host_name()), node)
    });
    entries.collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RbacObject {
    kind: String,
    metadata: ObjectMetadata,
    subjects: Option<IgnoredAny>,
}

/// Whether every RBAC object that the config requires exists.
async fn has_rbac(api: &Kubernetes, config: &CheckedConfig) -> Result<bool> {
    let checks = render::render_rbac_objects(config).into_iter().filter_map(|object| {
        let desired = RbacObject::deserialize(object).ok()?;
        let collection = match desired.kind.as_str() {
            "ServiceAccount" => "/api/v1/namespaces/kube-system/serviceaccounts",
            "ClusterRole" => "/apis/rbac.authorization.k8s.io/v1/clusterroles",
            "ClusterRoleBinding" => "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
            _ => return None,
        };
        let path = format!("{collection}/{}", desired.metadata.name);
        // The API server creates the binding `system:node` itself, without subjects.
        Some(async move {
            let live = api.get(&path).await?.and_then(|object| RbacObject::deserialize(object).ok());
            Ok(live.is_some_and(|live| live.subjects.is_some() == desired.subjects.is_some()))
        })
    });
    let results: Result<Vec<bool>> = try_join_all(checks.collect::<Vec<_>>()).await;
    Ok(!results?.contains(&false))
}
