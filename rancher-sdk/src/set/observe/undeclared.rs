//! Searches the server for the objects that a set owns and does not declare.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::inventory::{CollectionKey, Inventory, check_is_connected, get_collection_key, has_never_connected};
use crate::api::{ApiScope, Endpoint};
use crate::resource::{ScopeKind, list_resource_types};
use crate::set::ownership::{Owner, get_annotated_location, supports_annotation};
use crate::set::schedule::run_concurrently;
use crate::set::step::{Step, StoredObject, get_uid};
use crate::set::{ObjectSet, UnsearchedScope};
use crate::{DynamicObject, Error, ErrorKind, ListParams, Result, object};

type Collections = HashMap<CollectionKey, Endpoint>;

#[derive(Default)]
pub(in crate::set) struct SearchResult {
    pub objects: Vec<StoredObject>,
    /// Each scope that could not be searched, with the error to report if that is a failure.
    pub unsearched: Vec<(UnsearchedScope, Option<Error>)>,
    /// The type names and scopes in the set's annotations, including copied ones.
    annotated_locations: BTreeSet<(String, String)>,
}

/// Searches every modelled type on the server and in every connected cluster, and the collections of `members`.
pub(in crate::set) async fn find_undeclared(set: &ObjectSet, inventory: &Inventory, members: &[Step]) -> SearchResult {
    let mut result = SearchResult::default();
    let mut clusters = vec![ApiScope::Cluster("local".to_owned())];
    if let Err(error) = list_connected_clusters(inventory, &mut clusters, &mut result).await {
        result.unsearched.push((UnsearchedScope::new(None, None, &error, true), Some(error)));
    }
    let mut collections = Collections::new();
    for (resource, level) in list_resource_types() {
        let places = match level {
            ScopeKind::Global => &[ApiScope::Server][..],
            ScopeKind::InCluster => &clusters,
            ScopeKind::InProject => &[],
        };
        let endpoints = places.iter().map(|place| Endpoint::new(set.client.clone(), resource.clone(), place.clone()));
        collections.extend(endpoints.map(|endpoint| (get_collection_key(&endpoint), endpoint)));
    }
    let stored_members = members.iter().filter(|member| member.stored.is_some());
    let member_collections: Collections = stored_members
        .map(|member| (get_collection_key(&member.endpoint), Endpoint { namespace: None, ..member.endpoint.clone() }))
        .collect();
    collections.extend(member_collections.clone());
    let declared_uids = members.iter().filter_map(Step::get_uid).collect();
    let search = Search { set, inventory, declared_uids, member_collections };
    search.search_collections(&collections, &mut result).await;

    // A project's types are views of Secrets, whose annotations have been read by now.
    // Listing each of those types in each project would take thousands of requests on a large server.
    let mut project_collections = Collections::new();
    for (resource, _) in list_resource_types().filter(|(_, level)| *level == ScopeKind::InProject) {
        let locations =
            result.annotated_locations.iter().filter(|(name, scope)| name == resource.name() && scope.contains(':'));
        for (_, project_id) in locations {
            let endpoint = Endpoint::new(set.client.clone(), resource.clone(), ApiScope::Project(project_id.clone()));
            project_collections.insert(get_collection_key(&endpoint), endpoint);
        }
    }
    project_collections.retain(|key, _| !collections.contains_key(key));
    search.search_collections(&project_collections, &mut result).await;

    // Of several views of one object, keep the one through which it was written.
    result.objects.sort_by_cached_key(|candidate| {
        let owner = Owner::read(&candidate.endpoint, &candidate.value);
        let record = owner.as_ref().and_then(Owner::get_record);
        let is_other_view = record.is_some_and(|record| !record.object.has_type_of(&candidate.endpoint));
        (is_other_view, candidate.get_name().to_string(), get_uid(&candidate.value).to_owned())
    });
    let mut seen_uids = HashSet::new();
    result.objects.retain(|candidate| seen_uids.insert(get_uid(&candidate.value).to_owned()));
    result.unsearched.sort_by_cached_key(|(scope, _)| scope.to_string());
    result
}

/// Keeps only the IDs, since the clusters of a large server would fill the memory.
async fn list_connected_clusters(
    inventory: &Inventory,
    places: &mut Vec<ApiScope>,
    result: &mut SearchResult,
) -> Result<()> {
    let mut clusters = inventory.get_norman_endpoint("cluster").list::<DynamicObject>(ListParams::default());
    while let Some(DynamicObject(cluster)) = clusters.try_next().await? {
        let id = object::get_id(&cluster).unwrap_or_default();
        match check_is_connected(&cluster) {
            Ok(()) => places.push(ApiScope::Cluster(id.to_owned())),
            Err(_) if has_never_connected(&cluster) || object::is_being_deleted(&cluster) => {}
            Err(error) => result.unsearched.push((UnsearchedScope::new(None, Some(id), &error, true), Some(error))),
        }
    }
    Ok(())
}

struct Search<'a> {
    set: &'a ObjectSet,
    inventory: &'a Inventory,
    declared_uids: HashSet<&'a str>,
    member_collections: Collections,
}

impl Search<'_> {
    async fn search_collections(&self, collections: &Collections, result: &mut SearchResult) {
        let endpoints: Vec<_> = collections.values().filter(|endpoint| supports_annotation(endpoint)).collect();
        let searches = endpoints.iter().map(|endpoint| self.search_collection(endpoint)).collect();
        for (endpoint, collection_result) in
            endpoints.iter().zip(run_concurrently(searches, self.set.concurrency).await)
        {
            match collection_result {
                Ok(collection_result) => {
                    result.objects.extend(collection_result.objects);
                    result.annotated_locations.extend(collection_result.annotated_locations);
                }
                // The server does not have the type, or the cluster or project has just been deleted.
                Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::NotFound) => {}
                Err(error) => {
                    // A caller who is not an administrator cannot list most types, and normally owns none of them.
                    let is_failure =
                        !error.is_forbidden() || self.member_collections.contains_key(&get_collection_key(endpoint));
                    let (type_name, cluster_id) = (endpoint.resource.name(), endpoint.scope.get_cluster_id());
                    let scope = UnsearchedScope::new(Some(type_name), cluster_id, &error, is_failure);
                    result.unsearched.push((scope, is_failure.then_some(error)));
                }
            }
        }
    }

    async fn search_collection(&self, endpoint: &Endpoint) -> Result<SearchResult> {
        self.inventory.check_is_online(endpoint).await?;
        let mut result = SearchResult::default();
        let mut objects = endpoint.list::<DynamicObject>(ListParams::default());
        let record_failure = |error: &Error| self.inventory.record_failure(endpoint, error);
        while let Some(DynamicObject(value)) = objects.try_next().await.inspect_err(record_failure)? {
            let Some(location) = get_annotated_location(&self.set.name, &value) else { continue };
            result.annotated_locations.insert(location);
            let is_undeclared = !self.declared_uids.contains(get_uid(&value)) && !object::is_being_deleted(&value);
            if is_undeclared && Owner::read(endpoint, &value).is_some_and(|owner| owner.get_set_name() == self.set.name)
            {
                result.objects.push(StoredObject { endpoint: endpoint.clone(), value });
            }
        }
        Ok(result)
    }
}
