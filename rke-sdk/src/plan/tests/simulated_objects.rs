//! A model of the Kubernetes objects that add-ons create and delete.

use std::collections::{BTreeMap, BTreeSet};

use rancher_sdk_core::manifest::{self, CustomType, DEFINITION, Difference, Drift, LiveObject, ObjectId, Workload};
use serde_json::Value;

use crate::config::CheckedConfig;
use crate::plan::declared_objects::get_declared_id;
use crate::plan::observed::{Inventory, ObservedApi};

const CLUSTER_SCOPED_KINDS: [&str; 4] = ["Namespace", DEFINITION, "ClusterRole", "PersistentVolume"];

/// The objects of a cluster.
#[derive(Clone, Default)]
pub(super) struct SimulatedObjects(BTreeMap<ObjectId, LiveObject>);

fn get_live_id(object: &Value) -> ObjectId {
    let id = get_declared_id(object);
    if CLUSTER_SCOPED_KINDS.contains(&id.kind.as_str()) { ObjectId { namespace: String::new(), ..id } } else { id }
}

pub(super) fn list_ids(yaml: &str) -> Vec<ObjectId> {
    manifest::parse_manifest(yaml).unwrap_or_default().iter().map(get_live_id).collect()
}

impl SimulatedObjects {
    /// Creates the objects of `yaml`. Every Deployment is available immediately.
    pub fn apply_manifest(&mut self, yaml: &str) {
        for object in manifest::parse_manifest(yaml).unwrap_or_default() {
            let id = get_live_id(&object);
            let workload = (id.kind == "Deployment").then_some(Workload { is_serving: true, is_ready: true });
            let defined_type = manifest::get_defined_kind(&object);
            let defined_type = defined_type.map(|(group, kind)| CustomType { group: group.into(), kind: kind.into() });
            self.0.insert(id.clone(), LiveObject { id, workload, defined_type, ..LiveObject::default() });
        }
    }

    /// Deletes an object as the API server does, together with a namespace's contents or a CRD's instances.
    pub fn delete_object(&mut self, id: &ObjectId) {
        let contents = self.0.remove(id).map(|object| self.list_contents(&object)).unwrap_or_default();
        self.0.retain(|id, _| !contents.contains(id));
    }

    pub fn get_ids(&self) -> BTreeSet<ObjectId> {
        self.0.keys().cloned().collect()
    }

    fn list_contents(&self, container: &LiveObject) -> BTreeSet<ObjectId> {
        let is_contained = |id: &&ObjectId| match &container.defined_type {
            Some(defined) => defined.group == id.group && defined.kind == id.kind,
            None => container.id.kind == "Namespace" && id.namespace == container.id.name,
        };
        self.0.keys().filter(is_contained).cloned().collect()
    }

    /// Adds each add-on's drift or inventory to `api`.
    pub fn observe_state(&self, config: &CheckedConfig, mut api: ObservedApi) -> ObservedApi {
        for (kind, addon) in &mut api.addons {
            let ids = list_ids(addon.manifest.as_deref().unwrap_or_default());
            if kind.is_enabled(config) {
                let deleted = ids.into_iter().enumerate().filter(|(_, id)| !self.0.contains_key(id));
                addon.drift = deleted.map(|(index, id)| Drift { id, index, difference: Difference::Deleted }).collect();
            } else {
                let objects: Vec<_> = ids.iter().filter_map(|id| self.0.get(id)).cloned().collect();
                let cascades = objects.iter().map(|object| (object.id.clone(), self.list_contents(object))).collect();
                addon.inventory = Some(Ok(Inventory { objects, cascades }));
            }
        }
        api
    }
}
