//! The lists whose items own machines, and the changes that replace or delete those machines.

use std::collections::HashSet;

use serde_json::Value;

use super::impact::{Effect, RawChange};
use super::{Loss, LossKind};
use crate::error::build_input_error;
use crate::object::is_zero;
use crate::{ResourceType, Result};

/// A list of machine pools or hosted node groups. Its items are matched by name, and their order has no meaning.
#[derive(Debug)]
pub(super) struct PoolList {
    /// The key of the struct that contains the list, at the top of the object or of its `spec`.
    pub config_key: &'static str,
    pub list_key: &'static str,
    pub name_key: &'static str,
    /// The status whose `upstreamSpec` has the pools that exist in the cloud.
    status_key: Option<&'static str>,
    /// The keys that set or limit the number of machines.
    quantity_keys: &'static [&'static str],
    /// The keys that are changed in place. Any other is assumed to be part of the machines' template.
    in_place_keys: &'static [&'static str],
}

pub(super) const MACHINE_POOLS: PoolList = PoolList {
    config_key: "rkeConfig",
    list_key: "machinePools",
    name_key: "name",
    status_key: None,
    quantity_keys: &["quantity"],
    in_place_keys: &[
        "autoscalingMaxSize",
        "autoscalingMinSize",
        "displayName",
        "machineDeploymentAnnotations",
        "machineDeploymentLabels",
        "maxUnhealthy",
        "nodeStartupTimeout",
        "paused",
        "rollingUpdate",
        "unhealthyNodeTimeout",
        "unhealthyRange",
    ],
};

pub(super) const HOSTED_NODE_GROUPS: &[PoolList] = &[
    PoolList {
        config_key: "aksConfig",
        list_key: "nodePools",
        name_key: "name",
        status_key: Some("aksStatus"),
        quantity_keys: &["count", "maxCount"],
        in_place_keys: &["enableAutoScaling", "maxSurge", "minCount", "mode", "nodeLabels", "nodeTaints"],
    },
    PoolList {
        config_key: "aliConfig",
        list_key: "nodePools",
        name_key: "name",
        status_key: Some("aliStatus"),
        quantity_keys: &["desiredSize", "maxInstances"],
        in_place_keys: &["autoRenew", "autoRenewPeriod", "enableAutoScaling", "minInstances"],
    },
    PoolList {
        config_key: "eksConfig",
        list_key: "nodeGroups",
        name_key: "nodegroupName",
        status_key: Some("eksStatus"),
        quantity_keys: &["desiredSize", "maxSize"],
        in_place_keys: &["labels", "minSize", "tags"],
    },
    PoolList {
        config_key: "gkeConfig",
        list_key: "nodePools",
        name_key: "name",
        status_key: Some("gkeStatus"),
        quantity_keys: &["initialNodeCount", "maxNodeCount"],
        in_place_keys: &["autoscaling", "management"],
    },
];

/// The configs of kontainer-engine drivers, which describe a cluster's machines in flat keys.
pub(super) const ENGINE_CONFIGS: &[&str] = &[
    "amazonElasticContainerServiceConfig",
    "azureKubernetesServiceConfig",
    "genericEngineConfig",
    "googleKubernetesEngineConfig",
    "okeEngineConfig",
];

impl PoolList {
    /// Returns the list in `cluster`, or `null`.
    fn get_list<'a>(&self, cluster: &'a Value) -> &'a Value {
        &cluster.get("spec").unwrap_or(cluster)[self.config_key][self.list_key]
    }

    pub fn get_name<'a>(&self, pool: &'a Value) -> Option<&'a str> {
        pool[self.name_key].as_str()
    }

    pub fn find_pool<'a>(&self, pools: &'a Value, name: &str) -> Option<&'a Value> {
        pools.as_array()?.iter().find(|pool| self.get_name(pool) == Some(name))
    }

    /// Returns `None` if `change` is outside this list.
    pub fn classify_change(&self, change: RawChange) -> Option<Effect> {
        let (pool, keys) = change.path.strip_prefix(&[self.config_key, self.list_key])?.split_first()?;
        let name = format!("{}/{pool}", change.get_object_name());
        Some(match keys {
            [] if change.after.is_null() => {
                let description = format!("removing pool {name} deletes its machines");
                Loss::new(LossKind::MachineDeletion, name, description).into()
            }
            [] => Effect::None,
            [.., key] if self.quantity_keys.contains(key) => classify_quantity(&name, change),
            [key, ..] if self.in_place_keys.contains(key) => Effect::None,
            // The server does not distinguish a zero value from an absent one.
            [_] if is_zero(change.before) && is_zero(change.after) => Effect::None,
            [key, ..] => create_replacement_loss(name, key).into(),
        })
    }
}

fn create_replacement_loss(pool: String, key: &str) -> Loss {
    let description = format!("changing {key} replaces the machines of {pool}");
    Loss::new(LossKind::MachineReplacement, pool, description)
}

/// An explicit quantity counts as requested. A removed one reverts to a default, so it requires approval.
pub(super) fn classify_quantity(pool: &str, change: RawChange) -> Effect {
    let (key, before) = (change.path.last().unwrap_or(&""), change.before.as_i64().unwrap_or(1));
    let description = match change.after.as_i64() {
        Some(after) if after < before => format!("{key} of pool {pool} decreases from {before} to {after}"),
        None if before > 0 => format!("removing {key} can delete machines of pool {pool}"),
        _ => return Effect::None,
    };
    Loss::new(LossKind::MachineDeletion, pool, description).with_requested(change.after.is_i64()).into()
}

/// Every field of a machine config except its metadata is copied into the template of each pool that uses it.
pub(super) fn classify_machine_config(change: RawChange) -> Effect {
    if change.path.first() == Some(&"metadata") {
        return Effect::None;
    }
    let name = change.get_object_name();
    let description = format!("changing the machine config {name} replaces the machines of each pool that uses it");
    Loss::new(LossKind::MachineReplacement, name, description).into()
}

/// A cluster-wide value is part of the template of each pool that does not override `key`.
pub(super) fn replace_inheriting_pools(key: &str, change: RawChange) -> Effect {
    if is_zero(change.before) && is_zero(change.after) {
        return Effect::None;
    }
    let pools = MACHINE_POOLS.get_list(change.stored).as_array().into_iter().flatten();
    let names = pools.filter(|pool| is_zero(&pool[key])).filter_map(|pool| MACHINE_POOLS.get_name(pool));
    let create_loss = |pool| create_replacement_loss(format!("{}/{pool}", change.get_object_name()), key);
    Effect::Destructive(names.map(create_loss).collect())
}

pub(super) fn classify_engine_config(key: &str, change: RawChange) -> Effect {
    let cluster = change.get_object_name();
    match key {
        "count" | "desiredNodes" | "maxNodeCount" | "maximumNodes" | "nodeCount" | "quantityPerSubnet" => {
            classify_quantity(cluster, change)
        }
        "kubernetesVersion" | "masterVersion" => Effect::Restart,
        "accessKey"
        | "clientId"
        | "clientSecret"
        | "credential"
        | "displayName"
        | "fingerprint"
        | "minNodeCount"
        | "minimumNodes"
        | "privateKeyContents"
        | "privateKeyPassphrase"
        | "secretKey"
        | "sessionToken"
        | "tags" => Effect::None,
        _ if is_zero(change.before) && is_zero(change.after) => Effect::None,
        _ => create_replacement_loss(cluster.to_owned(), key).into(),
    }
}

/// Pools are matched by name, so two with the same name would silently become one.
pub(crate) fn check_pool_names(resource: &ResourceType, cluster: &Value) -> Result<()> {
    for list in resource.rules.update.get_pool_lists() {
        let mut names = HashSet::new();
        let mut pools = list.get_list(cluster).as_array().into_iter().flatten();
        if let Some(pool) = pools.find(|pool| !list.get_name(pool).is_some_and(|name| names.insert(name))) {
            let PoolList { list_key, name_key, .. } = list;
            return Err(build_input_error(format!(
                "each item of {list_key} needs a unique {name_key}; got {}",
                pool[name_key]
            )));
        }
    }
    Ok(())
}

/// Copies the pools that exist in the cloud into `stored`, if `stored` has no pool list and `desired` has one.
///
/// An imported hosted cluster has no list in its config. Once it has one, the operator deletes every unlisted pool.
pub(crate) fn fill_unmanaged_pools(resource: &ResourceType, stored: &mut Value, desired: &Value) {
    for list in resource.rules.update.get_pool_lists() {
        let Some(status_key) = list.status_key.filter(|_| list.get_list(desired).is_array()) else { continue };
        let upstream = stored.get("status").unwrap_or(stored)[status_key]["upstreamSpec"][list.list_key].clone();
        if list.get_list(stored).is_null() && upstream.is_array() {
            let spec = if stored["spec"].is_object() { &mut stored["spec"] } else { &mut *stored };
            if let Some(Value::Object(config)) = spec.get_mut(list.config_key) {
                config.insert(list.list_key.to_owned(), upstream);
            }
        }
    }
}

/// Lists the names of the pools that `stored` has and a list in `desired` omits, without the `CLUSTER/` prefix.
pub(crate) fn list_omitted_pools<'a>(resource: &ResourceType, stored: &'a Value, desired: &Value) -> Vec<&'a str> {
    let lists = resource.rules.update.get_pool_lists().iter();
    let list_omitted = |list: &'static PoolList| {
        let names = list.get_list(stored).as_array().into_iter().flatten().filter_map(|pool| list.get_name(pool));
        names.filter(move |name| list.find_pool(list.get_list(desired), name).is_none())
    };
    lists.flat_map(list_omitted).collect()
}
