//! Every cluster's objects in their Kubernetes form, and the history of their changes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::Value;

use super::json::Json;
use super::resources::Resource;

/// The cluster that Rancher itself runs in.
pub(super) const LOCAL: &str = "local";
/// The maximum number of changes that are retained for watches to resume from.
const MAX_HISTORY_LENGTH: usize = 10_000;

/// Identifies a stored object. `namespace` is empty for a cluster-scoped object.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Key {
    pub cluster: String,
    pub resource: Resource,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(cluster: &str, resource: Resource, namespace: &str, name: &str) -> Self {
        Self { cluster: cluster.to_owned(), resource, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// Returns the key of the object with the `/v3` ID `id` in the local cluster.
    pub fn new_local(resource: Resource, id: &str) -> Self {
        let (namespace, name) = id.split_once(':').unwrap_or(("", id));
        Self::new(LOCAL, resource, namespace, name)
    }

    /// Returns the object's ID. `separator` is `:` for `/v3` and `/` for `/v1`.
    pub fn format_id(&self, separator: char) -> String {
        if self.namespace.is_empty() {
            self.name.clone()
        } else {
            format!("{}{separator}{}", self.namespace, self.name)
        }
    }

    /// Returns whether `key` is in the collection that this key names. An empty namespace means all namespaces.
    pub fn contains_key(&self, key: &Self) -> bool {
        (&self.cluster, self.resource) == (&key.cluster, key.resource)
            && (self.namespace.is_empty() || self.namespace == key.namespace)
    }

    fn to_collection_key(&self) -> CollectionKey {
        (self.cluster.clone(), self.resource.group, self.resource.plural)
    }

    fn to_namespaced_name(&self) -> (String, String) {
        (self.namespace.clone(), self.name.clone())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Created,
    Updated,
    Removed,
}

pub(super) struct Event {
    pub revision: u64,
    pub change: Change,
    pub key: Key,
    pub object: Arc<Value>,
    pub previous_object: Option<Arc<Value>>,
}

/// Cluster, group and plural.
type CollectionKey = (String, &'static str, &'static str);

#[derive(Default)]
pub(super) struct Store {
    collections: BTreeMap<CollectionKey, BTreeMap<(String, String), Arc<Value>>>,
    history: VecDeque<Event>,
    revision: u64,
}

impl Store {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn get(&self, key: &Key) -> Option<&Value> {
        self.collections.get(&key.to_collection_key())?.get(&key.to_namespaced_name()).map(Arc::as_ref)
    }

    /// A resource's objects, ordered by namespace and name.
    pub fn list(&self, cluster: &str, resource: Resource) -> impl Iterator<Item = (Key, &Value)> {
        let members = self.collections.get(&(cluster.to_owned(), resource.group, resource.plural));
        let members = members.into_iter().flatten();
        members.map(move |((namespace, name), object)| (Key::new(cluster, resource, namespace, name), object.as_ref()))
    }

    /// Stores `object` under a new revision. Returns `false` without a write if it equals the stored object.
    pub fn put(&mut self, key: &Key, mut object: Value) -> bool {
        let change = match self.get(key) {
            Some(stored) if *stored == object => return false,
            Some(_) => Change::Updated,
            None => Change::Created,
        };
        object.put(&["metadata", "resourceVersion"], (self.revision + 1).to_string());
        let object = Arc::new(object);
        let collection = self.collections.entry(key.to_collection_key()).or_default();
        let previous_object = collection.insert(key.to_namespaced_name(), object.clone());
        self.record_change(change, key, object, previous_object);
        true
    }

    pub fn remove(&mut self, key: &Key) {
        let members = self.collections.get_mut(&key.to_collection_key());
        if let Some(object) = members.and_then(|members| members.remove(&key.to_namespaced_name())) {
            self.record_change(Change::Removed, key, object.clone(), Some(object));
        }
    }

    pub fn remove_cluster(&mut self, cluster: &str) {
        self.collections.retain(|(owner, ..), _| owner != cluster);
    }

    /// Returns the changes after `revision`, or `None` if the history no longer contains all of them.
    pub fn list_changes_since(&self, revision: u64) -> Option<impl Iterator<Item = &Event>> {
        let change_count = usize::try_from(self.revision.saturating_sub(revision)).ok()?;
        Some(self.history.range(self.history.len().checked_sub(change_count)?..))
    }

    pub fn clear_history(&mut self) {
        self.history.clear();
    }

    fn record_change(&mut self, change: Change, key: &Key, object: Arc<Value>, previous_object: Option<Arc<Value>>) {
        self.revision += 1;
        if self.history.len() == MAX_HISTORY_LENGTH {
            self.history.pop_front();
        }
        self.history.push_back(Event { revision: self.revision, change, key: key.clone(), object, previous_object });
    }
}
