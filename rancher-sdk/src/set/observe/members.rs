//! Finds the stored object of each member.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::inventory::{Inventory, get_collection_key, get_downstream_cluster};
use crate::api::{DesiredObject, Endpoint, Lookup};
use crate::resource::Identity;
use crate::resource::ResourceKind;
#[cfg(feature = "catalog")]
use crate::set::helm_release;
use crate::set::member::Declaration;
use crate::set::ownership::Owner;
use crate::set::reference::{Placeholders, ReferenceTarget, ResolvedMember};
use crate::set::schedule::run_in_order;
use crate::set::step::create_dependency_error;
use crate::set::{ObjectSet, PlanMode};
use crate::{ApiKind, ErrorKind, ListParams, Result, object};

/// From this many members of one collection on, a list replaces their reads by ID.
const MIN_MEMBERS_PER_LIST: usize = 16;
/// If the members of a `/v1` collection are in at most this many namespaces, only those are listed.
const MAX_LISTED_NAMESPACES: usize = 3;

pub(in crate::set) struct Observation {
    pub target: ReferenceTarget,
    pub stored: Result<Option<Value>>,
    /// What Helm would change, if the member is a release.
    #[cfg(feature = "catalog")]
    pub helm_changes: Vec<crate::Change>,
}

/// Returns one observation for each declaration. A lookup waits only for the members that its identity refers to.
pub(in crate::set) async fn observe_members(
    set: &ObjectSet,
    inventory: &Inventory,
    mode: PlanMode,
) -> Vec<Observation> {
    let declarations = &set.declarations;
    let dependencies: Vec<_> =
        declarations.iter().map(|declaration| list_identity_references(set, declaration)).collect();
    // For each collection: the number of its members, and their namespaces.
    let mut collections = HashMap::<_, (usize, BTreeSet<_>)>::new();
    for Declaration { endpoint, object, .. } in declarations {
        let (member_count, namespaces) = collections.entry(get_collection_key(endpoint)).or_default();
        *member_count += 1;
        namespaces.insert(object.as_ref().ok().and_then(object::get_namespace).or(endpoint.namespace.as_deref()));
    }
    let clusters = declarations.iter().map(|member| get_downstream_cluster(&member.endpoint).map(str::to_owned));
    let start = |index: usize, observations: &[Option<Observation>]| {
        let declaration = &declarations[index];
        let resolved = set.codec.resolve(declaration, &|other| Some(&observations.get(other)?.as_ref()?.target));
        let input_error = resolved.as_ref().err().cloned();
        let ResolvedMember { endpoint, object, placeholders } =
            resolved.unwrap_or_else(|_| ResolvedMember::from_unresolved(declaration));
        let parents: Vec<_> = dependencies[index].iter().filter_map(|&other| observations[other].as_ref()).collect();
        let failed_parent = parents.iter().find(|parent| parent.stored.is_err());
        let error = input_error.or(failed_parent.map(|parent| create_dependency_error(&parent.target.object_name)));
        let namespace = object::get_namespace(&object).or(endpoint.namespace.as_deref());
        let (member_count, namespaces) = &collections[&get_collection_key(&declaration.endpoint)];
        let search = MemberSearch {
            set_name: &set.name,
            inventory,
            placeholders,
            is_namespace_missing: parents.iter().any(|parent| {
                matches!(parent.stored, Ok(None)) && namespace.is_some_and(|name| parent.target.is_namespace(name))
            }),
            prefers_list: *member_count >= MIN_MEMBERS_PER_LIST,
            lists_by_namespace: namespaces.len() <= MAX_LISTED_NAMESPACES,
            is_for_apply: mode != PlanMode::Destroy && !declaration.is_release,
        };
        async move {
            let stored = match error {
                Some(error) => Err(error),
                None => search.find(&endpoint, object.clone()).await,
            };
            #[cfg(feature = "catalog")]
            let (stored, helm_changes) = match stored {
                Ok(app) if search.is_for_apply => {
                    match helm_release::read_changes(declaration, &endpoint, app.as_ref()).await {
                        Ok(changes) => (Ok(app), changes),
                        Err(error) => (Err(error), Vec::new()),
                    }
                }
                stored => (stored, Vec::new()),
            };
            stored.as_ref().err().inspect(|error| inventory.record_failure(&endpoint, error));
            let stored_object = stored.as_ref().ok().and_then(Option::as_ref);
            Observation {
                target: ReferenceTarget::new(&endpoint, &object, stored_object),
                stored,
                #[cfg(feature = "catalog")]
                helm_changes,
            }
        }
    };
    // A reference can only name an earlier member, so there is no cycle.
    run_in_order(&dependencies, clusters.collect(), set.concurrency, start).await.into_iter().flatten().collect()
}

fn list_identity_references(set: &ObjectSet, declaration: &Declaration) -> BTreeSet<usize> {
    let (endpoint, object) = declaration.clone_unresolved();
    let identity = match endpoint.parse_desired(object.clone()).and_then(|desired| endpoint.build_lookup(&desired)) {
        Ok(Lookup::Id(id)) => id.split(endpoint.get_id_separator()).collect(),
        Ok(Lookup::Search(params)) => params.list_values().collect(),
        Err(_) => object,
    };
    set.codec.list_references(&endpoint, &identity)
}

struct MemberSearch<'a> {
    set_name: &'a str,
    inventory: &'a Inventory,
    placeholders: Placeholders,
    /// Whether the object's namespace is a member that does not exist.
    is_namespace_missing: bool,
    prefers_list: bool,
    lists_by_namespace: bool,
    is_for_apply: bool,
}

impl MemberSearch<'_> {
    async fn find(&self, endpoint: &Endpoint, object: Value) -> Result<Option<Value>> {
        let desired = endpoint.parse_desired(object)?;
        let lookup = endpoint.build_lookup(&desired)?;
        let is_unknown = |identifier: &str| self.placeholders.occur_in(identifier);
        let has_unknown_identity = match &lookup {
            Lookup::Id(id) => is_unknown(id),
            Lookup::Search(params) => params.list_values().any(is_unknown),
        };
        if has_unknown_identity || self.is_namespace_missing || endpoint.scope.get_cluster_id().is_some_and(is_unknown)
        {
            return Ok(None);
        }
        self.inventory.check_is_online(endpoint).await?;
        let stored = match lookup {
            Lookup::Search(params) => self.search(endpoint, &desired, &params).await?,
            Lookup::Id(id) if self.prefers_list && endpoint.resource.api_kind == ApiKind::Norman => {
                self.inventory.list(endpoint).await?.search(&ListParams::default().filter("id", id)).pop()
            }
            Lookup::Id(id) if let Some(stored) = self.find_in_kubernetes_list(endpoint, &id).await? => stored,
            Lookup::Id(_) if self.is_for_apply => endpoint.find_to_apply(&desired).await?,
            Lookup::Id(_) => endpoint.find_stored(&desired, None).await?,
        };
        if stored.is_none() && self.is_for_apply {
            self.check_cluster_exists(endpoint, &desired).await?;
        }
        Ok(stored)
    }

    /// Returns `None` if the object has to be read by its ID, as by a caller who cannot list its type.
    async fn find_in_kubernetes_list(&self, endpoint: &Endpoint, id: &str) -> Result<Option<Option<Value>>> {
        if !self.prefers_list {
            return Ok(None);
        }
        let namespace =
            id.split_once('/').filter(|_| self.lists_by_namespace).map(|(namespace, _)| namespace.to_owned());
        match self.inventory.list_from_kubernetes(&Endpoint { namespace, ..endpoint.clone() }).await {
            Ok(objects) => {
                let can_have_other_name = matches!(endpoint.resource.rules.identity, Identity::OnePerNamespace);
                Ok(Some(objects.get(id).cloned()).filter(|stored| stored.is_some() || !can_have_other_name))
            }
            Err(error) if error.kind() == ErrorKind::Offline => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// `/v3` lists the whole type for any search, so one list serves all members.
    async fn search(&self, endpoint: &Endpoint, desired: &DesiredObject, params: &ListParams) -> Result<Option<Value>> {
        let matches = self.inventory.list(endpoint).await?.search(params);
        let is_owned = |stored: &&Value| {
            !object::is_being_deleted(stored)
                && Owner::read(endpoint, stored).is_some_and(|owner| owner.get_set_name() == self.set_name)
        };
        // Display names are not unique. The set's own object is the member, whoever created it.
        if let [owned] = matches.iter().filter(is_owned).collect::<Vec<_>>().as_slice() {
            return Ok(Some((*owned).clone()));
        }
        let stored = endpoint.find_stored(desired, Some(matches)).await?;
        // An object that is being deleted does not prevent a successor with another ID.
        Ok(stored.filter(|stored| !self.is_for_apply || !object::is_being_deleted(stored)))
    }

    /// Fails if `clusterId` names no cluster, because the server's error for that case mentions only a namespace.
    async fn check_cluster_exists(&self, endpoint: &Endpoint, desired: &DesiredObject) -> Result<()> {
        let id = object::get_string(&desired.object, "/clusterId")
            .filter(|&id| id != "local" && !self.placeholders.occur_in(id));
        match id.filter(|_| {
            endpoint.resource.api_kind == ApiKind::Norman && endpoint.resource.get_kind() != ResourceKind::Cluster
        }) {
            Some(id) => self.inventory.get_cluster(id).await.map(drop).or_else(|error| match error.is_not_found() {
                true => Err(error),
                false => Ok(()),
            }),
            None => Ok(()),
        }
    }
}
