//! Derives the objects that an object uses from that object's fields.

use std::collections::HashSet;

use serde_json::Value;

use crate::api::{ApiScope, Endpoint};
use crate::object;
use crate::resource::ResourceKind;

/// The identifier by which the fields of other objects refer to an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum UsageKey {
    Id(String),
    Namespace { cluster_id: String, name: String },
    MachineConfig { kind: String, name: String },
    Secret { cluster_id: String, namespace: String, name: String },
}

impl UsageKey {
    /// Returns the key of `object`. For a desired object the key is `None` unless other objects use it by name.
    pub fn from_object(endpoint: &Endpoint, object: &Value) -> Option<Self> {
        let (cluster_id, name) = (get_cluster_id(endpoint), object::get_name(object).map(str::to_owned));
        let namespace = object::get_namespace(object).or(endpoint.namespace.as_deref());
        match (endpoint.resource.get_kind(), namespace) {
            (ResourceKind::Namespace, _) => Some(Self::Namespace { cluster_id, name: name? }),
            (ResourceKind::MachineConfig, _) => {
                Some(Self::MachineConfig { kind: endpoint.resource.get_machine_config_kind()?.to_owned(), name: name? })
            }
            (ResourceKind::ClusterV2, _) => {
                Some(Self::Id(object::get_string(object, "/status/clusterName")?.to_owned()))
            }
            (ResourceKind::Project, _) => Some(Self::Id(object::get_id(object)?.replace('/', ":"))),
            (ResourceKind::Secret, Some(namespace)) => {
                Some(Self::Secret { cluster_id, namespace: namespace.to_owned(), name: name? })
            }
            _ => Some(Self::Id(object::get_id(object)?.to_owned())),
        }
    }
}

/// Returns the keys of the objects that `object` at `endpoint` uses.
pub(super) fn list_used_keys(endpoint: &Endpoint, object: &Value) -> HashSet<UsageKey> {
    let cluster_id = get_cluster_id(endpoint);
    let namespace = object::get_namespace(object).or(endpoint.namespace.as_deref());
    let mut keys = HashSet::new();
    keys.extend(endpoint.scope.get_cluster_id().map(|id| UsageKey::Id(id.to_owned())));
    if let ApiScope::Project(id) = &endpoint.scope {
        keys.insert(UsageKey::Id(id.clone()));
    }
    keys.extend(namespace.map(|name| UsageKey::Namespace { cluster_id: cluster_id.clone(), name: name.to_owned() }));
    keys.extend(
        object::get_annotation(object, "field.cattle.io/projectId").map(|id| UsageKey::Id(id.to_owned())).filter(
            // In `/v3` the field `projectId` is authoritative, and an update leaves the annotation at its previous value.
            |_| object.get("metadata").is_some(),
        ),
    );
    for pool in object["spec"]["rkeConfig"]["machinePools"].as_array().into_iter().flatten() {
        let config =
            object::get_string(pool, "/machineConfigRef/kind").zip(object::get_string(pool, "/machineConfigRef/name"));
        keys.extend(
            config.map(|(kind, name)| UsageKey::MachineConfig { kind: kind.to_lowercase(), name: name.into() }),
        );
    }
    visit_reference_fields("", object, &mut |key, text| {
        keys.insert(UsageKey::Id(text.to_owned()));
        if let Some(namespace) = namespace.filter(|_| key.to_lowercase().ends_with("secretname")) {
            let (cluster_id, namespace) = (cluster_id.clone(), namespace.to_owned());
            keys.insert(UsageKey::Secret { cluster_id, namespace, name: text.to_owned() });
        }
    });
    keys
}

fn visit_reference_fields(key: &str, value: &Value, visit: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::String(text) => {
            let has_suffix = ["Id", "Ids", "Name", "Secret", "Roles"].iter().any(|suffix| key.ends_with(suffix));
            if has_suffix && !matches!(key, "creatorId" | "displayName") {
                visit(key, text);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| visit_reference_fields(key, item, visit)),
        Value::Object(entries) if !matches!(key, "labels" | "annotations" | "status" | "appliedSpec") => {
            entries.iter().for_each(|(key, item)| visit_reference_fields(key, item, visit));
        }
        _ => {}
    }
}

fn get_cluster_id(endpoint: &Endpoint) -> String {
    endpoint.scope.get_cluster_id().unwrap_or("local").to_owned()
}
