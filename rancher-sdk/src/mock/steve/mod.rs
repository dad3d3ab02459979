//! The `/v1` API: Kubernetes objects with an envelope.

mod counts;
mod filter;
mod list;

use serde_json::{Value, json};

use super::authentication::Caller;
use super::authorization::Verb;
use super::conditions;
use super::controllers::{handle_chart_action, handle_chart_link};
use super::error::{ApiError, ApiResult};
use super::json::{Json, from_base64};
use super::kubernetes;
use super::message::{Request, Response};
use super::rancher::Rancher;
use super::resources::*;
use super::store::{Key, LOCAL};

/// The management resources that `/v1` accepts writes for. The others are writable only through `/v3`.
const WRITABLE: &[Resource] =
    &[PROXY_CONFIGS, PROJECTS, GLOBAL_ROLES, GLOBAL_BINDINGS, CLUSTER_BINDINGS, PROJECT_BINDINGS, ADMISSION_TEMPLATES];

/// The resources for which `caller` has permissions.
fn list_visible_types(rancher: &Rancher, caller: &Caller, cluster: &str) -> impl Iterator<Item = Resource> {
    kubernetes::list_served_resources(rancher, cluster)
        .filter(move |resource| *resource == NAMESPACES || caller.has_any_permission(cluster, *resource, None))
}

/// The visible resource with this type name or plural.
pub(super) fn find_type(rancher: &Rancher, caller: &Caller, cluster: &str, name: &str) -> Option<Resource> {
    list_visible_types(rancher, caller, cluster)
        .find(|resource| resource.format_steve_type() == name || resource.format_steve_plural() == name)
}

pub(super) fn handle(
    rancher: &mut Rancher,
    request: &Request,
    caller: &Caller,
    cluster: &str,
    path: &[&str],
) -> Response {
    if let ["schemas", name] = path {
        return serve_schema(rancher, caller, cluster, name);
    }
    if let ["counts" | "count", "count"] = path {
        return counts::count_objects(rancher, caller, cluster, list_visible_types(rancher, caller, cluster));
    }
    let Some((resource, path)) =
        path.split_first().and_then(|(name, rest)| Some((find_type(rancher, caller, cluster, name)?, rest)))
    else {
        return Response::from_status(404);
    };
    let (namespace, name, link) = match (resource.namespaced, path) {
        (_, []) => ("", "", None),
        (true, [namespace]) => (*namespace, "", None),
        (false, [name]) => ("", *name, None),
        (true, [namespace, name]) => (*namespace, *name, None),
        (true, [namespace, name, link]) => (*namespace, *name, Some(link.to_string())),
        _ => return Response::from_status(404),
    };
    let key = Key::new(cluster, resource, namespace, name);
    let is_read = request.method == "GET";
    let is_denied = resource == TOKENS || (!is_read && resource.group == MANAGEMENT && !WRITABLE.contains(&resource));
    let result = if is_denied {
        Err(ApiError::new(403, "PermissionDenied", format!("Method {} not supported", request.method)))
    } else if is_read && name.is_empty() {
        list::list(rancher, request, caller, &key)
    } else if !name.is_empty() && !caller.can_perform(Verb::from_method(&request.method), &key) {
        Err(ApiError::forbidden(&key, &caller.user))
    } else if let Some(link) = link.or_else(|| request.get_parameter("link")) {
        handle_chart_link(rancher, request, &key, &link)
    } else {
        serve(rancher, request, key)
    };
    result.unwrap_or_else(ApiError::into_steve_response)
}

/// Responds with a minimal schema, which names only the Kubernetes resource.
fn serve_schema(rancher: &Rancher, caller: &Caller, cluster: &str, name: &str) -> Response {
    match find_type(rancher, caller, cluster, name) {
        Some(resource) => {
            let api_version = resource.format_api_version();
            let attributes = json!({
                "group": resource.group, "version": api_version.rsplit('/').next(), "kind": resource.kind,
                "resource": resource.plural, "namespaced": resource.namespaced,
            });
            Response::from_json(
                200,
                json!({"type": "schema", "id": resource.format_steve_type(), "attributes": attributes}),
            )
        }
        None => ApiError::new(404, "NotFound", "no such schema").into_steve_response(),
    }
}

fn serve(rancher: &mut Rancher, request: &Request, mut key: Key) -> ApiResult {
    let mut status = 200;
    match (request.method.as_str(), request.get_parameter("action")) {
        ("GET", _) => {}
        ("POST", Some(action)) => return handle_chart_action(rancher, request, &key, &action),
        ("POST", None) if key.name.is_empty() => {
            let mut submitted = request.parse_json_object()?;
            if submitted["metadata"]["name"].is_null() && submitted["metadata"]["generateName"].is_null() {
                submitted.put(&["metadata", "generateName"], format!("{}-", &key.resource.format_steve_type()[..1]));
            }
            (key, status) = (kubernetes::create(rancher, &key, submitted)?, 201);
        }
        ("PUT", _) => {
            let mut submitted = request.parse_json_object()?;
            if submitted["metadata"]["resourceVersion"].get_string().is_empty() {
                return Err(ApiError::new(500, "ServerError", "metadata.resourceVersion is required for update"));
            }
            // Only a PUT reads the Kubernetes field `type` from `_type`.
            submitted.put(&["type"], submitted["_type"].clone());
            kubernetes::replace(rancher, &key, submitted)?;
        }
        ("PATCH", _) if rancher.is_2_11() => {
            return Err(ApiError::new(404, "NotFound", "the server could not find the requested resource"));
        }
        ("PATCH", _) => kubernetes::patch(rancher, &key, request.get_header("content-type"), &request.body)?,
        ("DELETE", _) => {
            rancher.request_deletion(&key)?;
            if rancher.store.get(&key).is_none() {
                return Ok(Response::from_status(204));
            }
        }
        _ => return Err(ApiError::method_not_allowed(&request.method)),
    }
    let stored = rancher.get(&key)?;
    let mut object = render_object(rancher, &key, stored);
    if is_helm_record(stored) && request.get_parameter("includeHelmData").as_deref() == Some("true") {
        let record = from_base64(stored["data"]["release"].get_string()).as_deref().and_then(from_base64);
        object.put(&["data", "release"], record.and_then(|text| text.parse::<Value>().ok()));
    }
    Ok(Response::from_json(status, object))
}

fn is_helm_record(stored: &Value) -> bool {
    stored["metadata"]["labels"]["owner"] == "helm"
}

fn build_collection_url(rancher: &Rancher, key: &Key) -> String {
    let prefix = if key.cluster == LOCAL { String::new() } else { format!("/k8s/clusters/{}", key.cluster) };
    format!("{}{prefix}/v1/{}", rancher.url, key.resource.format_steve_plural())
}

/// Returns `stored` with Steve's envelope and derived state.
pub(super) fn render_object(rancher: &Rancher, key: &Key, stored: &Value) -> Value {
    let mut object = stored.clone();
    if let Some(object_type) = object.delete(&["type"]) {
        object.put(&["_type"], object_type);
    }
    let url = format!("{}/{}", build_collection_url(rancher, key), key.format_id('/'));
    object.put(&["id"], key.format_id('/'));
    object.put(&["type"], key.resource.format_steve_type());
    let (links, actions): (&[&str], &[&str]) = match key.resource {
        resource if resource == REPOSITORIES => (&["chart", "icon", "index", "info"], &["install", "upgrade"]),
        resource if resource == APPS => (&[], &["uninstall"]),
        resource if resource == OPERATIONS && stored["status"]["podCreated"] == true => (&["logs"], &[]),
        _ => (&[], &[]),
    };
    for link in ["patch", "remove", "self", "update", "view"] {
        object.put(&["links", link], url.as_str());
    }
    for link in links {
        object.put(&["links", link], format!("{url}?link={link}"));
    }
    for action in actions {
        object.put(&["actions", action], format!("{url}?action={action}"));
    }
    let conditions::ObjectState { name, transitioning, error, message } = conditions::compute_state(stored);
    let state = json!({"name": name, "transitioning": transitioning, "error": error, "message": message});
    object.put(&["metadata", "state"], state);
    object.put(&["metadata", "relationships"], Value::Null);
    for condition in object.pointer_mut("/status/conditions").and_then(Value::as_array_mut).into_iter().flatten() {
        let is_unknown = condition["status"] == conditions::UNKNOWN;
        let has_failed = error && condition["message"] == message;
        condition.merge(&json!({"transitioning": is_unknown, "error": has_failed}));
    }
    if is_helm_record(stored) {
        object.delete(&["data", "release"]);
    }
    if key.resource == NAMESPACES {
        object.delete(&["status", "conditions"]);
    }
    object
}
