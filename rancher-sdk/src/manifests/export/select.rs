//! Selects the objects of a whole server, or of one cluster.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::built_in::{is_built_in, is_generated};
use super::{CONCURRENCY, SelectedObject};
use crate::api::ApiScope;
use crate::manifests::kind::{MACHINE_CONFIG_GROUP, ManifestKind};
use crate::manifests::names::StoredNames;
use crate::manifests::reference::ReferenceType;
use crate::resource::{Identity, ResourceKind, ScopeKind};
use crate::set::{check_is_connected, run_concurrently};
use crate::{Client, ErrorKind, ListParams, ResourceType, Result, object};

/// Lists the objects that users created in the cluster `only_cluster_id`, or on the whole server.
pub(super) async fn select_objects(
    client: &Client,
    names: &StoredNames,
    only_cluster_id: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Vec<SelectedObject>> {
    let collections = list_collections(names, only_cluster_id, warnings);
    let lists = collections.iter().map(|(kind, scope)| list_collection(client, kind, scope)).collect();
    let mut objects = Vec::new();
    for ((kind, scope), result) in collections.iter().zip(run_concurrently(lists, CONCURRENCY).await) {
        match result {
            Ok(list) => objects.extend(list.into_iter().map(|stored| SelectedObject::new(kind, scope.clone(), stored))),
            Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::NotFound) => {}
            Err(error) if error.is_forbidden() => {
                warnings.push(format!("{} is not exported: {error}", kind.get_name()))
            }
            Err(error) => return Err(error),
        }
    }
    let system_namespaces = list_system_namespaces(names, &objects);
    let no_namespaces = HashSet::new();
    let is_prime_server = get_setting(&objects, "server-version-type") == Some("prime");
    // Any other server reports a feature of Rancher Prime as disabled, whatever is stored.
    objects.retain(|other| {
        is_prime_server
            || other.kind.get_model_kind() != ResourceKind::Feature
            || other.stored["status"]["prime"] != true
    });
    let (mut selected, omitted): (Vec<_>, Vec<_>) = objects.into_iter().partition(|candidate| {
        let namespaces = candidate.get_cluster_id().and_then(|id| system_namespaces.get(id)).unwrap_or(&no_namespaces);
        !is_built_in(candidate, namespaces)
            && !is_binding_of_built_in_user(names, candidate)
            && only_cluster_id.is_none_or(|id| candidate.get_cluster_id() == Some(id))
    });
    add_used_objects(client, &mut selected, omitted, only_cluster_id).await?;
    Ok(selected)
}

fn list_collections(
    names: &StoredNames,
    only_cluster_id: Option<&str>,
    warnings: &mut Vec<String>,
) -> Vec<(&'static ManifestKind, ApiScope)> {
    let is_in_scope = |id: &str| only_cluster_id.is_none_or(|only_id| only_id == id);
    let mut clusters = Vec::new();
    for cluster in names.list_objects(ReferenceType::Cluster) {
        match (object::get_id(cluster).filter(|id| is_in_scope(id)), check_is_connected(cluster)) {
            (Some(id), Ok(())) => clusters.push(ApiScope::Cluster(id.to_owned())),
            (Some(_), Err(error)) => {
                let name = object::get_name(cluster).unwrap_or_default();
                warnings.push(format!("the contents of cluster {name:?} are not exported: {error}"));
            }
            (None, _) => {}
        }
    }
    let project_ids = names.list_objects(ReferenceType::Project).filter_map(object::get_id);
    let projects: Vec<_> = (project_ids.map(|id| ApiScope::Project(id.to_owned())))
        .filter(|project| clusters.iter().any(|cluster| cluster.get_cluster_id() == project.get_cluster_id()))
        .collect();
    let is_exported = |kind: &&ManifestKind| {
        // These record an event, or are another view of an exported kind.
        use ResourceKind::{Auxiliary, NamespacedSecretView, OperationResult};
        !matches!(kind.get_model_kind(), Auxiliary | NamespacedSecretView | OperationResult)
            && !matches!(kind.resource.rules.identity, Identity::IdOnly)
    };
    let mut collections = Vec::new();
    for kind in ManifestKind::list_modelled().iter().filter(is_exported) {
        let scopes = match kind.scope_kind {
            ScopeKind::Global => &[ApiScope::Server][..],
            ScopeKind::InCluster => &clusters,
            ScopeKind::InProject => &projects,
        };
        collections.extend(scopes.iter().map(|scope| (kind, scope.clone())));
    }
    collections
}

async fn list_collection(client: &Client, kind: &ManifestKind, scope: &ApiScope) -> Result<Vec<Value>> {
    let endpoint = kind.create_endpoint(client, scope.clone());
    if let Identity::Fixed(id) = kind.resource.rules.identity {
        return Ok(endpoint.get_opt(id).await?.into_iter().filter(|config| config["enabled"] == true).collect());
    }
    let mut objects = endpoint.list_json(ListParams::default()).await?;
    // A project's collection of secrets also contains its registries and certificates.
    let has_other_kind = |stored: &Value| {
        (kind.get_model_kind(), kind.scope_kind) == (ResourceKind::Secret, ScopeKind::InProject)
            && (stored["type"] != "secret"
                || matches!(stored["kind"].as_str(), Some("kubernetes.io/dockerconfigjson" | "kubernetes.io/tls")))
    };
    objects.retain(|stored| !object::is_being_deleted(stored) && !has_other_kind(stored));
    Ok(objects)
}

fn get_setting<'a>(objects: &'a [SelectedObject], name: &str) -> Option<&'a str> {
    let is_match =
        |other: &&SelectedObject| other.kind.get_model_kind() == ResourceKind::Setting && other.get_id() == name;
    objects.iter().find(is_match)?.stored["value"].as_str()
}

/// Returns the namespaces that belong to Rancher or Kubernetes, by cluster ID.
fn list_system_namespaces(names: &StoredNames, objects: &[SelectedObject]) -> HashMap<String, HashSet<String>> {
    let configured = get_setting(objects, "system-namespaces").unwrap_or_default();
    let configured: HashSet<_> = configured.split(',').map(|name| name.trim().to_owned()).collect();
    let cluster_ids = names.list_objects(ReferenceType::Cluster).filter_map(object::get_id);
    let mut namespaces: HashMap<_, _> = cluster_ids.map(|id| (id.to_owned(), configured.clone())).collect();
    // Rancher stores the objects of each cluster, project and user in a namespace of its own cluster.
    let owners =
        [ReferenceType::Cluster, ReferenceType::Project, ReferenceType::User].map(|owner| names.list_objects(owner));
    for id in owners.into_iter().flatten().filter_map(object::get_id) {
        let backing_names = [id.replace(':', "-"), id.rsplit(':').next().unwrap_or(id).to_owned()];
        namespaces.entry("local".to_owned()).or_default().extend(backing_names);
    }
    for namespace in objects.iter().filter(|other| other.kind.is_namespace()) {
        let project =
            namespace.stored["projectId"].as_str().and_then(|id| names.get_object(ReferenceType::Project, id));
        if project
            .is_some_and(|project| object::get_label(project, "authz.management.cattle.io/system-project").is_some())
        {
            let cluster_id = namespace.get_cluster_id().unwrap_or_default().to_owned();
            namespaces.entry(cluster_id).or_default().insert(namespace.get_id().to_owned());
        }
    }
    namespaces
}

/// Whether `candidate` binds a system account, or makes the first administrator an administrator.
fn is_binding_of_built_in_user(names: &StoredNames, candidate: &SelectedObject) -> bool {
    let user_id = candidate.stored["userId"].as_str().filter(|id| !id.is_empty());
    match user_id.map(|id| names.get_name(ReferenceType::User, id)) {
        Some(None) => user_id.is_some_and(|id| names.get_object(ReferenceType::User, id).is_some()),
        Some(Some(name)) => name == "admin" && candidate.stored["globalRoleId"] == "admin",
        None => false,
    }
}

/// Adds the machine configs and Secrets that the selected clusters and chart repositories name.
async fn add_used_objects(
    client: &Client,
    selected: &mut Vec<SelectedObject>,
    omitted: Vec<SelectedObject>,
    only_cluster_id: Option<&str>,
) -> Result<()> {
    // Each is a type name, a cluster ID and an object ID.
    let mut used = BTreeSet::new();
    for SelectedObject { kind, scope, stored, .. } in selected.iter() {
        let namespace = object::get_namespace(stored).unwrap_or_default();
        let spec = &stored["spec"];
        let mut add = |type_name: String, namespace: &str, name: &Value| {
            let cluster_id = scope.get_cluster_id().unwrap_or("local").to_owned();
            used.extend(
                name.as_str()
                    .filter(|name| !name.is_empty())
                    .map(|name| (type_name, cluster_id, format!("{namespace}/{name}"))),
            );
        };
        match kind.get_model_kind() {
            ResourceKind::ChartRepository => add(
                "secret".into(),
                spec["clientSecret"]["namespace"].as_str().unwrap_or_default(),
                &spec["clientSecret"]["name"],
            ),
            ResourceKind::ClusterV2 => {
                for pool in spec["rkeConfig"]["machinePools"].as_array().into_iter().flatten() {
                    let kind_name = pool["machineConfigRef"]["kind"].as_str().unwrap_or_default().to_lowercase();
                    add(format!("{MACHINE_CONFIG_GROUP}{kind_name}"), namespace, &pool["machineConfigRef"]["name"]);
                }
                for config in spec["rkeConfig"]["registries"]["configs"]
                    .as_object()
                    .into_iter()
                    .flat_map(|configs| configs.values())
                {
                    ["authConfigSecretName", "tlsSecretName"]
                        .iter()
                        .for_each(|key| add("secret".into(), namespace, &config[*key]));
                }
            }
            _ => {}
        }
    }
    let get_key = |other: &SelectedObject| {
        (
            other.kind.resource.name().to_owned(),
            other.scope.get_cluster_id().unwrap_or("local").to_owned(),
            other.get_id().to_owned(),
        )
    };
    selected.iter().for_each(|other| _ = used.remove(&get_key(other)));
    selected.extend(omitted.into_iter().filter(|other| used.remove(&get_key(other)) && !is_generated_secret(other)));
    // What remains was not listed: a custom driver's config, or a Secret outside the exported cluster.
    for (type_name, cluster_id, id) in used {
        let kind = ManifestKind::from_resource(ResourceType::steve(type_name));
        let scope = if kind.scope_kind == ScopeKind::Global { ApiScope::Server } else { ApiScope::Cluster(cluster_id) };
        if kind.is_modelled() && only_cluster_id.is_none() {
            continue;
        }
        let endpoint = kind.create_endpoint(client, scope.clone());
        match endpoint.get_opt(&id).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            result => {
                let stored = result?.map(|stored| SelectedObject::new(&kind, scope, stored));
                selected.extend(stored.filter(|other| !is_generated_secret(other)));
            }
        }
    }
    Ok(())
}

fn is_generated_secret(candidate: &SelectedObject) -> bool {
    candidate.kind.get_model_kind() == ResourceKind::Secret && is_generated(&candidate.stored)
}
