//! The Kubernetes API of a cluster: discovery, reads, writes and watches of the resources in [`ALL`].

mod patch;
mod selector;
mod validation;
mod watch;
mod writes;

use serde_json::{Value, json};

pub(super) use self::selector::Selector;
pub(super) use self::watch::{KubernetesWatch, is_watch_request};
pub(super) use self::writes::{create, patch, replace};
use super::authentication::Caller;
use super::authorization::Verb;
use super::error::{ApiError, ApiResult};
use super::json::{Json, from_base64, to_base64};
use super::message::{Request, Response};
use super::rancher::Rancher;
use super::resources::{ALL, DYNAMIC_SCHEMAS, MACHINE_CONFIG, MANAGEMENT, Resource};
use super::store::{Key, LOCAL};

/// Returns the resources that `cluster` currently serves.
pub(super) fn list_served_resources(rancher: &Rancher, cluster: &str) -> impl Iterator<Item = Resource> {
    ALL.iter().copied().filter(move |resource| match resource.group {
        MACHINE_CONFIG => {
            cluster == LOCAL
                && rancher.store.get(&Key::new_local(DYNAMIC_SCHEMAS, &resource.kind.to_lowercase())).is_some()
        }
        MANAGEMENT
        | "provisioning.cattle.io"
        | "rke.cattle.io"
        | "eks.cattle.io"
        | "aks.cattle.io"
        | "gke.cattle.io" => cluster == LOCAL,
        _ => true,
    })
}

pub(super) fn handle(
    rancher: &mut Rancher,
    request: &Request,
    caller: &Caller,
    cluster: &str,
    path: &[&str],
) -> Response {
    match resolve_path(rancher, cluster, path) {
        Ok(key) => serve(rancher, request, caller, &key).unwrap_or_else(ApiError::into_kubernetes_response),
        Err(response) => response,
    }
}

pub(super) fn open_watch(
    rancher: &Rancher,
    request: &Request,
    caller: &Caller,
    cluster: &str,
    path: &[&str],
) -> Result<KubernetesWatch, Response> {
    let collection = resolve_path(rancher, cluster, path)?;
    let watch = if collection.name.is_empty() {
        caller
            .require_permission(Verb::Watch, &collection)
            .and_then(|()| KubernetesWatch::open(rancher, request, collection))
    } else {
        Err(ApiError::new(400, "BadRequest", "to watch one object, use fieldSelector=metadata.name=NAME"))
    };
    watch.map_err(ApiError::into_kubernetes_response)
}

/// Returns the object or collection at `path`. For any other path, returns the response: discovery data or a 404.
fn resolve_path(rancher: &Rancher, cluster: &str, path: &[&str]) -> Result<Key, Response> {
    let (api_version, path) = match path {
        ["version"] => return Err(Response::from_json(200, rancher.options.version.build_kubernetes_version())),
        ["api", version, rest @ ..] => (version.to_string(), rest),
        ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
        _ => return Err(Response::route_not_found()),
    };
    let resources: Vec<_> = list_served_resources(rancher, cluster)
        .filter(|resource| resource.format_api_version() == api_version)
        .collect();
    let (namespace, plural, name) = match *path {
        [] if !resources.is_empty() => return Err(serve_discovery(&api_version, &resources)),
        [plural] => ("", plural, ""),
        [plural, name] => ("", plural, name),
        ["namespaces", namespace, plural] => (namespace, plural, ""),
        ["namespaces", namespace, plural, name] => (namespace, plural, name),
        _ => return Err(Response::route_not_found()),
    };
    let resource = resources.into_iter().find(|resource| resource.plural == plural);
    resource.map(|resource| Key::new(cluster, resource, namespace, name)).ok_or_else(Response::route_not_found)
}

fn serve_discovery(api_version: &str, resources: &[Resource]) -> Response {
    let describe = |resource: &Resource| {
        json!({
            "name": resource.plural, "singularName": resource.kind.to_lowercase(), "kind": resource.kind,
            "namespaced": resource.namespaced,
            "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"],
        })
    };
    let resources: Vec<_> = resources.iter().map(describe).collect();
    Response::from_json(200, json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}))
}

/// Handles a request for the object `key`, or for its collection if `key.name` is empty.
fn serve(rancher: &mut Rancher, request: &Request, caller: &Caller, key: &Key) -> ApiResult {
    if !key.name.is_empty() {
        caller.require_permission(Verb::from_method(&request.method), key)?;
    }
    match (request.method.as_str(), key.name.is_empty()) {
        ("GET", true) if is_watch_request(request) => {
            return Err(ApiError::new(400, "BadRequest", "the mock serves a watch only on a connection to its URL"));
        }
        ("GET", true) => return list(rancher, request, caller, key),
        ("POST", true) => {
            let key = create(rancher, key, request.parse_json_object()?)?;
            return Ok(Response::from_json(201, rancher.get(&key)?));
        }
        ("GET", false) => {}
        ("PUT", false) => replace(rancher, key, request.parse_json_object()?)?,
        ("PATCH", false) => patch(rancher, key, request.get_header("content-type"), &request.body)?,
        ("DELETE", false) => {
            let object = rancher.get(key)?.clone();
            rancher.request_deletion(key)?;
            return Ok(Response::from_json(200, rancher.store.get(key).unwrap_or(&object)));
        }
        _ => return Err(ApiError::new(405, "MethodNotAllowed", "the server does not allow this method here")),
    }
    Ok(Response::from_json(200, rancher.get(key)?))
}

fn list(rancher: &Rancher, request: &Request, caller: &Caller, collection: &Key) -> ApiResult {
    caller.require_permission(Verb::List, collection)?;
    let chunk = read_chunk(rancher, request, caller, collection)?;
    let mut metadata = json!({"resourceVersion": rancher.store.revision().to_string()});
    if let Some(token) = chunk.continuation {
        metadata.merge(&json!({"continue": token, "remainingItemCount": chunk.remaining_count}));
    }
    let resource = collection.resource;
    let items = chunk.objects.into_iter().map(|(_, object)| {
        let mut item = object.clone();
        if !resource.is_custom() {
            item.merge(&json!({"apiVersion": null, "kind": null}));
        }
        item
    });
    let (kind, items) = (format!("{}List", resource.kind), items.collect::<Vec<_>>());
    Ok(Response::from_json(
        200,
        json!({"kind": kind, "apiVersion": resource.format_api_version(), "metadata": metadata, "items": items}),
    ))
}

/// The part of a list that `limit` and `continue` select.
pub(super) struct Chunk<'a> {
    pub objects: Vec<(Key, &'a Value)>,
    pub continuation: Option<String>,
    remaining_count: usize,
}

/// Returns the objects of `collection`, limited to `collection.namespace` unless that is empty.
pub(super) fn list_objects<'a>(rancher: &'a Rancher, collection: &'a Key) -> impl Iterator<Item = (Key, &'a Value)> {
    let objects = rancher.store.list(&collection.cluster, collection.resource);
    objects.filter(|(key, _)| collection.contains_key(key))
}

pub(super) fn read_chunk<'a>(
    rancher: &'a Rancher,
    request: &Request,
    caller: &Caller,
    collection: &'a Key,
) -> ApiResult<Chunk<'a>> {
    let labels = Selector::parse_labels(&request.get_parameter("labelSelector").unwrap_or_default())?;
    let fields = Selector::parse_fields(&request.get_parameter("fieldSelector").unwrap_or_default())?;
    let last_seen = from_base64(&request.get_parameter("continue").unwrap_or_default());
    let last_seen = last_seen.ok_or_else(|| ApiError::new(400, "BadRequest", "the continue token is not valid"))?;
    let last_seen = last_seen.split_once('/').unwrap_or_default();
    let mut objects: Vec<_> = list_objects(rancher, collection)
        .filter(|(key, _)| (key.namespace.as_str(), key.name.as_str()) > last_seen)
        .filter(|(key, object)| caller.can_view(key) && labels.matches(object) && fields.matches(object))
        .collect();
    let limit =
        request.get_integer_parameter("limit").and_then(|limit| usize::try_from(limit).ok()).filter(|limit| *limit > 0);
    let remaining_count = objects.len().saturating_sub(limit.unwrap_or(usize::MAX));
    objects.truncate(objects.len() - remaining_count);
    let last = objects.last().filter(|_| remaining_count > 0);
    let continuation = last.map(|(key, _)| to_base64(&format!("{}/{}", key.namespace, key.name)));
    Ok(Chunk { objects, continuation, remaining_count })
}
