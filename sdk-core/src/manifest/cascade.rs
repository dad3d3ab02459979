//! Finds the objects that the server deletes together with an object.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use serde_json::Value;

use super::discovery::{get_api_path, get_collection_path};
use super::patch::get_items;
use super::{
    Error, LiveObject, ObjectId, Transport, encode_segment, get_string, run_concurrently, send_get,
    send_with_accept_header,
};

/// The kind of a persistent volume claim.
pub const VOLUME_CLAIM: &str = "PersistentVolumeClaim";
/// Requests no more than metadata, so that no Secret's data is transferred. Servers before 1.15 ignore it.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE_SIZE: usize = 500;

/// Maps each object to the other objects that its deletion cascades to.
pub type Cascades = BTreeMap<ObjectId, BTreeSet<ObjectId>>;

/// A resource that can be listed and deleted.
struct Resource {
    api_version: String,
    plural: String,
    is_namespaced: bool,
    /// The group and kind, with no name.
    type_id: ObjectId,
}

/// Finds the contents of each namespace among `objects`, the instances of each CRD, and the volume claims that any of
/// them owns. It omits what Kubernetes generates from other objects, such as a Deployment's pods.
///
/// An API group that is unavailable is reported as an object `*` in each namespace, since it may have objects there.
///
/// # Errors
/// If a list cannot be read.
pub async fn find_cascades<T: Transport>(transport: &T, objects: &[LiveObject]) -> Result<Cascades, Error<T::Error>> {
    let is_container = |object: &&LiveObject| object.id.has_kind("Namespace") || object.defined_type.is_some();
    let containers: Vec<_> = objects.iter().filter(is_container).collect();
    let (resources, unavailable_versions) =
        if containers.is_empty() { Default::default() } else { discover_resources(transport).await? };
    let mut owners: BTreeMap<String, &ObjectId> =
        objects.iter().map(|object| (object.uid.clone(), &object.id)).collect();
    let mut cascades = Cascades::new();
    for container in containers {
        let namespace = if container.defined_type.is_some() { "" } else { container.id.name.as_str() };
        let is_contained = |resource: &&Resource| match &container.defined_type {
            Some(defined) => defined.group == resource.type_id.group && defined.kind == resource.type_id.kind,
            None => resource.is_namespaced,
        };
        let lists = resources.iter().filter(is_contained).map(|resource| list_metadata(transport, resource, namespace));
        let lists: Vec<_> = run_concurrently(lists).await.into_iter().collect::<Result<_, _>>()?;
        let items = lists.concat();
        let contents = cascades.entry(container.id.clone()).or_default();
        let services: BTreeSet<_> =
            items.iter().filter(|(id, _)| id.has_kind("Service")).map(|(id, _)| &id.name).collect();
        for (id, metadata) in &items {
            owners.entry(get_string(metadata, "/uid").into()).or_insert(&container.id);
            contents.extend((namespace.is_empty() || !is_generated(id, metadata, &services)).then(|| id.clone()));
        }
        contents.extend(unavailable_versions.iter().filter(|_| !namespace.is_empty()).map(|version| ObjectId {
            kind: format!("{version} (unavailable)"),
            namespace: namespace.into(),
            name: "*".into(),
            group: String::new(),
        }));
    }
    let type_id = ObjectId { kind: VOLUME_CLAIM.into(), ..ObjectId::default() };
    let claims =
        Resource { api_version: "v1".into(), plural: "persistentvolumeclaims".into(), is_namespaced: true, type_id };
    for (id, metadata) in list_metadata(transport, &claims, "").await? {
        for owner in
            get_items(&metadata["ownerReferences"]).iter().filter_map(|entry| owners.get(get_string(entry, "/uid")))
        {
            cascades.entry(ObjectId::clone(owner)).or_default().insert(id.clone());
        }
    }
    Ok(cascades)
}

/// Whether Kubernetes or a controller derives the object from others, so that it contains no data of its own.
fn is_generated(id: &ObjectId, metadata: &Value, services: &BTreeSet<&String>) -> bool {
    let has_annotation = |name: &str| metadata["annotations"].get(name).is_some();
    let is_leader_lock = has_annotation("control-plane.alpha.kubernetes.io/leader");
    match (id.group.as_str(), id.kind.as_str()) {
        ("", VOLUME_CLAIM) => false,
        _ if get_items(&metadata["ownerReferences"]).iter().any(|owner| owner["controller"] == true) => true,
        ("" | "events.k8s.io", "Event") | ("coordination.k8s.io", "Lease") => true,
        ("", "ServiceAccount") => id.name == "default",
        ("", "ConfigMap") => id.name == "kube-root-ca.crt" || is_leader_lock,
        ("", "Secret") => has_annotation("kubernetes.io/service-account.uid"),
        ("", "Endpoints") => services.contains(&id.name) || is_leader_lock,
        _ => false,
    }
}

/// Returns each resource in one version, and the API versions whose discovery failed.
async fn discover_resources<T: Transport>(transport: &T) -> Result<(Vec<Resource>, Vec<String>), Error<T::Error>> {
    let groups = send_get(transport, "/apis").await?.into_body(&"the list of API groups")?;
    // The metrics APIs store nothing, and are often unavailable.
    let groups =
        get_items(&groups["groups"]).iter().filter(|group| !get_string(group, "/name").ends_with("metrics.k8s.io"));
    let versions =
        groups.flat_map(|group| get_items(&group["versions"])).map(|entry| get_string(entry, "/groupVersion"));
    let versions: Vec<&str> = ["v1"].into_iter().chain(versions).collect();
    let paths: Vec<_> = versions.iter().map(|version| get_api_path(version)).collect();
    let responses = run_concurrently(paths.iter().map(|path| send_get(transport, path))).await;
    let (mut resources, mut unavailable_versions, mut seen) = (vec![], vec![], BTreeSet::new());
    for (version, response) in versions.into_iter().zip(responses) {
        let (response, group) = (response?, version.split_once('/').map_or("", |(group, _)| group));
        unavailable_versions.extend((!response.status.is_success()).then(|| version.to_owned()));
        for resource in get_items(&response.body["resources"]) {
            let has_verb = |verb: &str| get_items(&resource["verbs"]).iter().any(|entry| entry == verb);
            let (plural, kind) = (get_string(resource, "/name"), get_string(resource, "/kind"));
            if has_verb("list") && has_verb("delete") && seen.insert((group, plural.to_owned())) {
                resources.push(Resource {
                    api_version: version.into(),
                    plural: plural.into(),
                    is_namespaced: resource["namespaced"] == true,
                    type_id: ObjectId { kind: kind.into(), group: group.into(), ..ObjectId::default() },
                });
            }
        }
    }
    Ok((resources, unavailable_versions))
}

async fn list_metadata<T: Transport>(
    transport: &T,
    resource: &Resource,
    namespace: &str,
) -> Result<Vec<(ObjectId, Value)>, Error<T::Error>> {
    let collection = get_collection_path(&resource.api_version, namespace, &resource.plural);
    let (mut items, mut token) = (vec![], String::new());
    loop {
        let path = format!("{collection}?limit={PAGE_SIZE}&continue={}", encode_segment(&token));
        let response = send_with_accept_header(transport, Method::GET, &path, METADATA_ONLY, None).await?;
        let page = response.into_optional_body(&format!("the list of {collection}"))?.unwrap_or_default();
        items.extend(get_items(&page["items"]).iter().map(|item| {
            let ObjectId { namespace, name, .. } = ObjectId::from_object(item);
            (ObjectId { namespace, name, ..resource.type_id.clone() }, item["metadata"].clone())
        }));
        token = get_string(&page, "/metadata/continue").into();
        if token.is_empty() {
            return Ok(items);
        }
    }
}
