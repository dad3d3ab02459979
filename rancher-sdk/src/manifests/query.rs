//! Lists and watches objects of a kind that is named at run time, in one cluster or in all.

use std::collections::{HashMap, HashSet};

use futures::stream::{self, BoxStream, StreamExt};
use rancher_sdk_core::input::yaml::to_yaml;
use rancher_sdk_core::model::{Flags, REDACTED, redact_annotation, redact_free_form};
use serde_json::Value;

use super::export::sensitivity::is_sensitive_entry;
use super::kind::ManifestKind;
use super::names::{NameQuery, StoredNames};
use super::reference::ReferenceType;
use crate::api::{ApiScope, Endpoint};
use crate::resource::{Identity, ResourceKind, ScopeKind};
use crate::set::{check_is_connected, run_concurrently};
use crate::{ApiKind, Client, DynamicObject, Error, ErrorKind, Event, ListParams, ResourceType, Result, object};

const CONCURRENT_LISTS: usize = 16;

/// The clusters that a [`Query`] searches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ClusterSelection {
    /// `local` for a kind that is stored in a cluster. No filter for a kind that the server stores.
    #[default]
    Default,
    /// The cluster with this name or ID.
    Named(String),
    /// Every cluster.
    All,
}

/// A selection of objects by kind, cluster, project, namespace, name and labels.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    kind: ManifestKind,
    clusters: ClusterSelection,
    project: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    params: ListParams,
    shows_secrets: bool,
}

/// An object, and the names that locate it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueryRow {
    /// The name of its cluster.
    pub cluster: Option<String>,
    /// The name of its project.
    pub project: Option<String>,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its name. For a binding, the subject and the role.
    pub name: String,
    /// Its ID.
    pub id: String,
    /// Its state, such as `active`.
    pub state: Option<String>,
    /// The time since its creation.
    pub age: Option<std::time::Duration>,
    /// The object, with its secrets redacted unless the query [shows them](Query::show_secrets).
    pub object: DynamicObject,
}

impl QueryRow {
    /// Returns the object as a YAML document.
    pub fn to_yaml(&self) -> String {
        to_yaml(&self.object)
    }
}

/// The result of [`Query::list`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct QueryResult {
    /// The objects, sorted by cluster, project, namespace and name.
    pub rows: Vec<QueryRow>,
    /// The name of each cluster that could not be searched, and the error.
    pub failures: Vec<(String, Error)>,
}

/// An event of [`Query::watch`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum QueryEvent {
    /// The object is new to the watch, or has changed.
    Changed(Box<QueryRow>),
    /// The object, shown in its last state, has been deleted.
    Deleted(Box<QueryRow>),
    /// The cluster with this name cannot be watched at the moment.
    Interrupted(String, Error),
    /// Every object that existed at the start has been reported, except in interrupted clusters. It is sent once.
    Synced,
}

impl Query {
    /// Selects all objects of `kind`: a model's name in any case, singular or plural, or else a `/v1` type such as
    /// `pods` or `apps.deployment`.
    pub fn new(kind: &str) -> Self {
        let singulars = [Some(kind), kind.strip_suffix('s'), kind.strip_suffix("es")];
        let singulars = singulars
            .into_iter()
            .flatten()
            .map(str::to_owned)
            .chain(kind.strip_suffix("ies").map(|stem| format!("{stem}y")));
        let mut names = singulars.flat_map(|name| [format!("{name}V2"), name].into_iter().rev());
        let modelled = names.find_map(|name| ManifestKind::find_normalized(&name)).filter(|_| !kind.contains('.'));
        Self {
            kind: modelled
                .cloned()
                .unwrap_or_else(|| ManifestKind::from_resource(ResourceType::steve(kind.to_lowercase()))),
            clusters: ClusterSelection::Default,
            project: None,
            namespace: None,
            name: None,
            params: ListParams::default(),
            shows_secrets: false,
        }
    }

    /// Sets the clusters to search.
    pub fn in_clusters(self, clusters: ClusterSelection) -> Self {
        Self { clusters, ..self }
    }

    /// Keeps the objects of the project with this name or ID.
    pub fn in_project(self, project: impl Into<String>) -> Self {
        Self { project: Some(project.into()), ..self }
    }

    /// Keeps the objects of this namespace.
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Keeps the objects with this name or ID.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Keeps the objects that have this label.
    pub fn with_label(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { params: self.params.clone().label(key, value), ..self }
    }

    /// Returns secret values as the server does.
    pub fn show_secrets(self) -> Self {
        Self { shows_secrets: true, ..self }
    }

    /// Lists the objects. The failure of one cluster does not fail a query of [all](ClusterSelection::All).
    pub async fn list(&self, client: &Client) -> Result<QueryResult> {
        let (search, endpoints, mut failures) = self.prepare(client).await?;
        let lists = endpoints.iter().map(|endpoint| endpoint.list_json(self.params.clone())).collect();
        let mut rows = Vec::new();
        for (endpoint, result) in endpoints.iter().zip(run_concurrently(lists, CONCURRENT_LISTS).await) {
            match result {
                Ok(objects) => {
                    rows.extend(objects.into_iter().filter_map(|stored| search.create_row(endpoint, stored)))
                }
                Err(error) if self.clusters == ClusterSelection::All => {
                    failures.push((search.get_cluster_name(endpoint), error))
                }
                Err(error) => return Err(self.add_kind_hint(error)),
            }
        }
        rows.sort_by(|a, b| {
            (&a.cluster, &a.project, &a.namespace, &a.name).cmp(&(&b.cluster, &b.project, &b.namespace, &b.name))
        });
        Ok(QueryResult { rows, failures })
    }

    /// Reports every object, and then each change. The clusters and projects are those that exist now.
    pub async fn watch(&self, client: &Client) -> Result<BoxStream<'static, Result<QueryEvent>>> {
        let (search, endpoints, failures) = self.prepare(client).await?;
        let watches = endpoints.iter().enumerate().map(|(index, endpoint)| {
            endpoint.watch::<DynamicObject>(self.params.clone()).map(move |event| (index, event))
        });
        let watches = stream::select_all(watches);
        let mut unsynced_indexes: HashSet<_> = (0..endpoints.len()).collect();
        let initial_events = (failures.into_iter().map(|(cluster, error)| QueryEvent::Interrupted(cluster, error)))
            .chain(endpoints.is_empty().then_some(QueryEvent::Synced));
        let mut last_rows = HashMap::new();
        let convert = move |(index, event): (usize, Result<Event<DynamicObject>>)| {
            let ends_list = matches!(event, Ok(Event::Synced | Event::Interrupted(_)));
            let is_synced = ends_list && unsynced_indexes.remove(&index) && unsynced_indexes.is_empty();
            let converted = match event {
                Ok(Event::Changed(DynamicObject(stored))) => {
                    search.create_row(&endpoints[index], stored).map(Box::new).map(|row| {
                        last_rows.insert((index, row.id.clone()), row.clone());
                        Ok(QueryEvent::Changed(row))
                    })
                }
                Ok(Event::Deleted(id)) => last_rows.remove(&(index, id)).map(|row| Ok(QueryEvent::Deleted(row))),
                Ok(Event::Interrupted(error)) => {
                    Some(Ok(QueryEvent::Interrupted(search.get_cluster_name(&endpoints[index]), error)))
                }
                Ok(Event::Synced) => None,
                Err(error) => Some(Err(search.query.add_kind_hint(error))),
            };
            stream::iter(converted.into_iter().chain(is_synced.then_some(Ok(QueryEvent::Synced))))
        };
        Ok(stream::iter(initial_events).map(Ok).chain(watches.flat_map(convert)).boxed())
    }

    fn add_kind_hint(&self, error: Error) -> Error {
        match ManifestKind::suggest_name(self.kind.get_name().trim_end_matches('s')) {
            Some(similar) if !self.kind.is_modelled() && error.kind() == ErrorKind::Unsupported => {
                let message = format!("{}; did you mean {similar}?", error.message());
                error.with_message(message)
            }
            _ => error,
        }
    }

    /// Resolves the names. Returns the collections to read, and the clusters that are not connected.
    async fn prepare(&self, client: &Client) -> Result<(Search, Vec<Endpoint>, Vec<(String, Error)>)> {
        let mut types = vec![ReferenceType::Cluster];
        if self.project.is_some() || self.kind.shape.find_field("projectId").is_some() {
            types.push(ReferenceType::Project);
        }
        if matches!(self.kind.resource.rules.identity, Identity::Binding(_)) {
            types.extend([ReferenceType::User, ReferenceType::RoleTemplate, ReferenceType::GlobalRole]);
        }
        let names = StoredNames::fetch(client, types).await?;
        let cluster_id = match &self.clusters {
            ClusterSelection::Named(name) => Some(names.find_cluster_id(name)?),
            ClusterSelection::Default if self.kind.scope_kind != ScopeKind::Global => Some("local"),
            ClusterSelection::Default | ClusterSelection::All => None,
        };
        let find_project = |name| {
            names.find_id(&NameQuery { reference_type: ReferenceType::Project, name, cluster_id, role_context: None })
        };
        let project_id = self.project.as_deref().map(find_project).transpose()?;
        let list_ids =
            |reference_type| names.list_objects(reference_type).filter_map(object::get_id).map(str::to_owned);
        let mut scopes: Vec<_> = match (self.kind.scope_kind, cluster_id) {
            (ScopeKind::Global, _) => vec![ApiScope::Server],
            (ScopeKind::InCluster, Some(id)) => vec![ApiScope::Cluster(id.to_owned())],
            (ScopeKind::InCluster, None) => list_ids(ReferenceType::Cluster).map(ApiScope::Cluster).collect(),
            (ScopeKind::InProject, _) => {
                let ids =
                    list_ids(ReferenceType::Project).filter(|id| project_id.is_none_or(|selected| id == selected));
                ids.map(ApiScope::Project)
                    .filter(|scope| cluster_id.is_none() || scope.get_cluster_id() == cluster_id)
                    .collect()
            }
        };
        let mut failures = Vec::new();
        scopes.retain(|scope| {
            let cluster = scope.get_cluster_id().and_then(|id| names.get_object(ReferenceType::Cluster, id));
            let cluster = cluster.filter(|_| !self.kind.resource.rules.is_stored_in_rancher);
            let failure = cluster
                .and_then(|cluster| Some((object::get_name(cluster)?.to_owned(), check_is_connected(cluster).err()?)));
            failure.map(|failure| failures.push(failure)).is_none()
        });
        failures.dedup_by(|a, b| a.0 == b.0);
        if let (Some((_, error)), Some(_)) = (failures.first(), cluster_id) {
            return Err(error.clone());
        }
        let namespace = self.namespace.clone().filter(|_| self.kind.resource.api_kind == ApiKind::Steve);
        let create_endpoint =
            |scope| Endpoint { namespace: namespace.clone(), ..self.kind.create_endpoint(client, scope) };
        let endpoints = scopes.into_iter().map(create_endpoint).collect();
        let (cluster_id, project_id) = (cluster_id.map(str::to_owned), project_id.map(str::to_owned));
        Ok((Search { query: self.clone(), names, cluster_id, project_id }, endpoints, failures))
    }
}

/// A query with its names resolved.
struct Search {
    query: Query,
    names: StoredNames,
    cluster_id: Option<String>,
    project_id: Option<String>,
}

impl Search {
    fn get_display_name(&self, reference_type: ReferenceType, id: &str) -> String {
        self.names.get_name(reference_type, id).unwrap_or(id).to_owned()
    }

    fn get_cluster_name(&self, endpoint: &Endpoint) -> String {
        self.get_display_name(ReferenceType::Cluster, endpoint.scope.get_cluster_id().unwrap_or("local"))
    }

    /// Returns `None` if `stored` does not match the query.
    fn create_row(&self, endpoint: &Endpoint, mut stored: Value) -> Option<QueryRow> {
        let Query { kind, name, namespace, .. } = &self.query;
        let id = object::get_id(&stored)?.to_owned();
        let project_id = object::get_string(&stored, "/projectId");
        let cluster_id = (endpoint.scope.get_cluster_id().or_else(|| object::get_string(&stored, "/clusterId")))
            .or_else(|| Some(project_id?.split_once(':')?.0))
            .or_else(|| object::get_namespace(&stored).filter(|_| kind.is_in_cluster_namespace()));
        let name_pointers = ["/username", "/metadata/name", "/name", "/nodeName"];
        let own_name = name_pointers.iter().find_map(|pointer| object::get_string(&stored, pointer)).unwrap_or(&id);
        let is_equal =
            |expected: &Option<String>, actual: Option<&str>| expected.is_none() || expected.as_deref() == actual;
        let own_id = |model_kind| Some(id.as_str()).filter(|_| kind.get_model_kind() == model_kind);
        // All auth configs are in one collection.
        let is_other_provider = matches!(kind.resource.rules.identity, Identity::Fixed(fixed_id) if fixed_id != id);
        let is_match = (is_equal(name, Some(own_name)) || is_equal(name, Some(&id)))
            && is_equal(namespace, object::get_namespace(&stored))
            && is_equal(&self.cluster_id, cluster_id.or(own_id(ResourceKind::Cluster)))
            && is_equal(&self.project_id, project_id.or(own_id(ResourceKind::Project)))
            && !is_other_provider;
        let created = object::get_string(&stored, "/created")
            .or_else(|| object::get_string(&stored, "/metadata/creationTimestamp"));
        let created = created.and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let mut row = is_match.then(|| QueryRow {
            cluster: cluster_id.map(|id| self.get_display_name(ReferenceType::Cluster, id)),
            project: project_id.map(|id| self.get_display_name(ReferenceType::Project, id)),
            namespace: object::get_namespace(&stored).map(str::to_owned),
            name: self.describe_binding(kind, &stored).unwrap_or_else(|| own_name.to_owned()),
            id: id.clone(),
            state: object::get_state(&stored).map(str::to_owned),
            age: created.and_then(|time| jiff::Timestamp::now().duration_since(time).try_into().ok()),
            object: DynamicObject::default(),
        })?;
        stored.as_object_mut()?.retain(|key, _| !matches!(key.as_str(), "actions" | "links"));
        stored.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("managedFields"));
        if !self.query.shows_secrets {
            kind.resource.shape.redact(&mut stored);
            kind.resource.shape.visit_structs(&mut stored, &mut |shape, object| {
                let is_free_form =
                    |key: &str| shape.find_field(key).is_some_and(|field| field.has_flags(Flags::FREE_FORM));
                for (_, value) in object.iter_mut().filter(|(key, value)| is_free_form(key) && !object::is_zero(value))
                {
                    *value = redact_free_form(value);
                }
            });
            redact_unmarked_secrets("", &mut stored);
        }
        row.object = DynamicObject(stored);
        Some(row)
    }

    fn describe_binding(&self, kind: &ManifestKind, binding: &Value) -> Option<String> {
        let get_name = |reference_type, key: &str| {
            Some(self.get_display_name(reference_type, binding[key].as_str().filter(|id| !id.is_empty())?))
        };
        let subject = Identity::SUBJECT_KEYS.iter().find_map(|key| get_name(ReferenceType::User, key))?;
        let role = get_name(ReferenceType::RoleTemplate, "roleTemplateId")
            .or_else(|| get_name(ReferenceType::GlobalRole, "globalRoleId"))?;
        matches!(kind.resource.rules.identity, Identity::Binding(_)).then(|| format!("{subject} as {role}"))
    }
}

/// Redacts the values that no model marks as secrets, but whose key or content suggests one.
fn redact_unmarked_secrets(key: &str, value: &mut Value) {
    match value {
        Value::Object(entries) => {
            let variable_name = entries.get("name").and_then(Value::as_str).map(str::to_owned);
            for (key, value) in entries {
                redact_unmarked_secrets(variable_name.as_deref().filter(|_| key == "value").unwrap_or(key), value);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| redact_unmarked_secrets(key, item)),
        Value::String(text) if redact_annotation(text) == REDACTED => *text = REDACTED.to_owned(),
        _ if is_sensitive_entry(key, value) => *value = redact_free_form(value),
        _ => {}
    }
}
