//! The `/v3` (Norman) API, which serves flat objects that are defined by schemas.

mod input;
mod layout;
mod list;
mod merge;
mod rules;
pub(super) mod schemas;
mod view;
mod writes;

use serde_json::{Value, json};

pub(super) use self::input::InputParser;
pub(super) use self::list::build_collection;
use self::schemas::{Root, Schema, StorageLocation};
pub(super) use self::view::View;
pub(super) use self::writes::{check_name, update};
use super::authentication::Caller;
use super::authorization::Verb;
use super::error::{ApiError, ApiResult};
use super::json::Json;
use super::message::{Request, Response};
use super::rancher::Rancher;
use super::resources::{SETTINGS, TOKENS, USERS};
use super::store::{Key, LOCAL};
use super::tunnel::check_norman_tunnel;

/// A request for one type under one root.
#[derive(Clone, Copy)]
pub(super) struct RequestContext<'a> {
    pub request: &'a Request,
    pub caller: &'a Caller,
    pub schema: &'static Schema,
    /// The cluster of the root: `local` for the management root.
    pub cluster: &'a str,
    /// The ID of the project, under a project's root.
    pub project: &'a str,
}

/// Splits the path after `/v3` into its root, the root's cluster and project, and the rest.
pub(super) fn split_root<'a>(path: &'a [&'a str]) -> (Root, &'a str, &'a str, &'a [&'a str]) {
    match path {
        ["cluster" | "clusters", cluster, rest @ ..] if !rest.is_empty() => (Root::Cluster, cluster, "", rest),
        ["project" | "projects", project, rest @ ..] if !rest.is_empty() => {
            (Root::Project, project.split(':').next().unwrap_or_default(), project, rest)
        }
        _ => (Root::Management, LOCAL, "", path),
    }
}

pub(super) fn handle(rancher: &mut Rancher, request: &Request, caller: &Caller, path: &[&str]) -> Response {
    let (root, cluster, project, path) = split_root(path);
    let find = |name: &str| {
        let schema = schemas::list_served_schemas(rancher.options.version)
            .find(|schema| schema.root == root && schema.matches_name(name));
        schema.ok_or_else(|| ApiError::new(404, "NotFound", format!("failed to find schema {name}")))
    };
    let result = match path {
        [] => Ok(Response::from_json(200, json!({"type": "apiRoot", "apiVersion": {"path": "/v3", "version": "v3"}}))),
        ["schemas", name] => find(name).map(|schema| serve_schema(rancher, schema)),
        ["principals", id @ ..] => rules::serve_principals(rancher, request, caller, id.first().copied()),
        [name] | [name, _] => find(name).and_then(|schema| {
            check_norman_tunnel(rancher, cluster)?;
            RequestContext { request, caller, schema, cluster, project }.serve(rancher, path.get(1).copied())
        }),
        _ => Err(ApiError::new(404, "NotFound", format!("the mock does not serve {}", request.path()))),
    };
    result.unwrap_or_else(ApiError::into_norman_response)
}

/// Responds with a minimal schema, which has only the ID and the field names.
fn serve_schema(rancher: &Rancher, schema: &Schema) -> Response {
    let fields = (schema.shape)().fields.iter().filter(|field| input::is_served(rancher, field));
    let fields: Value = fields.map(|field| (field.key, json!({}))).collect();
    Response::from_json(200, json!({"type": "schema", "id": schema.id, "resourceFields": fields}))
}

impl RequestContext<'_> {
    fn serve(&self, rancher: &mut Rancher, id: Option<&str>) -> ApiResult {
        let (method, rules) = (self.request.method.as_str(), self.schema.rules);
        let action = self.request.get_parameter("action").filter(|_| method == "POST");
        let Some(id) = id else {
            return match (method, action) {
                ("GET", _) => Ok(list::list(rancher, self)),
                ("POST", Some(action)) => rules.run_collection_action(rancher, self, &action),
                ("POST", None) if self.schema.resource == TOKENS => rules::create_token(rancher, self),
                ("POST", None) if self.can_create_any() => writes::create(rancher, self),
                ("POST", None) => {
                    Err(ApiError::new(403, "PermissionDenied", format!("can not create {}", self.schema.id)))
                }
                _ => Err(ApiError::method_not_allowed(&self.request.method)),
            };
        };
        let key = self.find_key(rancher, id)?;
        let verb = match action.as_deref() {
            Some("generateKubeconfig") => Verb::Get,
            _ => Verb::from_method(&self.request.method),
        };
        match (method, action) {
            ("GET", _) => {
                rules.after_read(rancher, &key);
                self.respond_with_object(rancher, &key)
            }
            _ if !self.caller.can_perform(verb, &key) && self.schema.resource != TOKENS => {
                Err(ApiError::forbidden(&key, &self.caller.user))
            }
            ("POST", Some(action)) => rules.run_action(rancher, self, &key, &action),
            ("PUT", _) => update(rancher, self, &key, &self.request.parse_json_object()?),
            ("DELETE", _) => writes::delete(rancher, self, &key),
            _ => Err(ApiError::method_not_allowed(&self.request.method)),
        }
    }

    /// Kubernetes authorizes before it reads, so a caller without permission gets 403 even for a missing object.
    fn find_key(&self, rancher: &Rancher, id: &str) -> ApiResult<Key> {
        let key = Key { cluster: self.get_storage_cluster().to_owned(), ..Key::new_local(self.schema.resource, id) };
        match rancher.store.get(&key) {
            Some(stored) if self.is_in_scope(rancher, &key, stored) && self.can_read(&key, stored) => Ok(key),
            _ if self.caller.can_perform(Verb::Get, &key) || key.resource == TOKENS => Err(ApiError::not_found(&key)),
            _ => Err(ApiError::forbidden(&key, &self.caller.user)),
        }
    }

    /// Returns the ID of the cluster that stores this type's objects.
    pub fn get_storage_cluster(&self) -> &str {
        if self.schema.storage == StorageLocation::Project { LOCAL } else { self.cluster }
    }

    /// Returns whether `stored` has the request's type and is under the request's root.
    pub fn is_in_scope(&self, rancher: &Rancher, key: &Key, stored: &Value) -> bool {
        let schema = self.schema;
        schema.stored_type.is_none_or(|kind| stored["type"] == kind)
            && !matches!(schema.storage, StorageLocation::Fixed(namespace) if namespace != key.namespace)
            && view::get_project_id(rancher, schema, key) == self.project
    }

    fn can_create_any(&self) -> bool {
        self.caller.has_any_permission(self.get_storage_cluster(), self.schema.resource, Some(Verb::Create))
    }

    pub fn can_read(&self, key: &Key, stored: &Value) -> bool {
        let is_own = |owner: &Value| owner.get_string() == self.caller.user;
        match self.schema.resource {
            resource if resource == TOKENS => is_own(&stored["userId"]),
            resource if resource == USERS => self.caller.can_view(key) || is_own(&stored["metadata"]["name"]),
            resource => self.caller.can_view(key) || resource == SETTINGS,
        }
    }

    /// Responds with status 200 and the object `key`.
    pub fn respond_with_object(&self, rancher: &Rancher, key: &Key) -> ApiResult {
        Ok(Response::from_json(200, View::new(rancher, self.schema, self.caller).render_object(key, rancher.get(key)?)))
    }
}
