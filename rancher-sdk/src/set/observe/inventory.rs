//! A read cache that deduplicates the requests of many members.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::index::Index;
use crate::api::{ApiScope, Endpoint};
use crate::{ApiKind, Client, Error, ErrorKind, ListParams, ResourceType, Result, object};

struct Cache<K, V>(Mutex<HashMap<K, Arc<OnceCell<Result<V>>>>>);

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    async fn get_or_fetch(&self, key: K, fetch: impl Future<Output = Result<V>>) -> Result<V> {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(|| Box::pin(fetch)).await.clone()
    }

    fn insert_error(&self, key: K, error: Error) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key, Arc::new(Err(error).into()));
    }
}

/// A type in one scope.
pub(in crate::set) type CollectionKey = (ApiKind, String, ApiScope);

pub(in crate::set) fn get_collection_key(endpoint: &Endpoint) -> CollectionKey {
    let is_local_steve =
        endpoint.resource.api_kind == ApiKind::Steve && endpoint.scope.get_cluster_id() == Some("local");
    let scope = if is_local_steve { ApiScope::Server } else { endpoint.scope.clone() };
    (endpoint.resource.api_kind, endpoint.resource.name().to_owned(), scope)
}

type ObjectsById = HashMap<String, Value>;

/// A cache of the server's state. A phase that must see the previous phase's writes uses a new one.
pub(in crate::set) struct Inventory {
    pub client: Client,
    lists: Cache<(CollectionKey, Option<String>), Arc<Index>>,
    kubernetes_lists: Cache<(CollectionKey, Option<String>), Arc<ObjectsById>>,
    objects: Cache<(CollectionKey, String), Arc<Value>>,
    connections: Cache<String, ()>,
}

impl Inventory {
    pub fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            lists: Cache(Mutex::default()),
            kubernetes_lists: Cache(Mutex::default()),
            objects: Cache(Mutex::default()),
            connections: Cache(Mutex::default()),
        }
    }

    /// The endpoint of a `/v3` type of the server itself.
    pub fn get_norman_endpoint(&self, type_name: &'static str) -> Endpoint {
        Endpoint::new(self.client.clone(), ResourceType::norman(type_name), ApiScope::Server)
    }

    pub async fn list(&self, endpoint: &Endpoint) -> Result<Arc<Index>> {
        let fetch = async { Ok(Arc::new(Index::new(endpoint.list_json(ListParams::default()).await?))) };
        self.lists.get_or_fetch((get_collection_key(endpoint), endpoint.namespace.clone()), fetch).await
    }

    /// Lists a `/v1` collection through the Kubernetes API. Returns its objects by ID.
    pub async fn list_from_kubernetes(&self, endpoint: &Endpoint) -> Result<Arc<HashMap<String, Value>>> {
        let schemas = Endpoint { resource: ResourceType::steve("schemas"), namespace: None, ..endpoint.clone() };
        let fetch = async {
            let schema = self.get(&schemas, endpoint.resource.name()).await?;
            super::kubernetes_list::list_by_id(endpoint, &schema).await.map(Arc::new)
        };
        self.kubernetes_lists.get_or_fetch((get_collection_key(endpoint), endpoint.namespace.clone()), fetch).await
    }

    pub async fn get(&self, endpoint: &Endpoint, id: &str) -> Result<Arc<Value>> {
        let fetch = async { endpoint.get(id).await.map(Arc::new) };
        self.objects.get_or_fetch((get_collection_key(endpoint), id.to_owned()), fetch).await
    }

    pub async fn get_cluster(&self, id: &str) -> Result<Arc<Value>> {
        match self.get(&self.get_norman_endpoint("cluster"), id).await {
            Err(error) if error.is_not_found() => {
                Err(Error::new(ErrorKind::NotFound, format!("there is no cluster with the ID {id:?}")))
            }
            result => result,
        }
    }

    /// Reads the cluster's condition from Rancher, since a request into an offline cluster takes 15 s to fail.
    pub async fn check_is_online(&self, endpoint: &Endpoint) -> Result<()> {
        let Some(id) = get_downstream_cluster(endpoint) else { return Ok(()) };
        let check = async { check_is_connected(&*self.get_cluster(id).await?) };
        self.connections.get_or_fetch(id.to_owned(), check).await
    }

    /// If `error` shows that the cluster of `endpoint` went offline, makes later checks of it fail immediately.
    pub fn record_failure(&self, endpoint: &Endpoint, error: &Error) {
        if let (ErrorKind::Offline, Some(id)) = (error.kind(), get_downstream_cluster(endpoint)) {
            self.connections.insert_error(id.to_owned(), error.clone());
        }
    }
}

pub(crate) fn check_is_connected(cluster: &Value) -> Result<()> {
    let id = object::get_id(cluster).unwrap_or_default();
    if id == "local" || object::is_condition_true(cluster, "Connected") {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Offline, format!("cluster {id} is not connected ({})", object::format_status(cluster))))
}

/// Whether the cluster has never been reachable, so that no set can have written to it.
pub(super) fn has_never_connected(cluster: &Value) -> bool {
    check_is_connected(cluster).is_err()
        && cluster["version"].is_null()
        && object::get_string(cluster, "/apiEndpoint").is_none()
}

/// Returns the cluster that must be connected for `endpoint` to respond.
pub(in crate::set) fn get_downstream_cluster(endpoint: &Endpoint) -> Option<&str> {
    endpoint.scope.get_cluster_id().filter(|&id| id != "local" && !endpoint.resource.rules.is_stored_in_rancher)
}
