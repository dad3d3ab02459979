//! Routes a request to the API that handles it.

use serde_json::json;

use super::authentication::{self, Caller, SERVICE_ACCOUNT_TOKEN};
use super::controllers;
use super::error::{ApiError, ApiResult, build_unauthenticated_response};
use super::json::Json;
use super::kubernetes::KubernetesWatch;
use super::message::{Request, Response};
use super::rancher::Rancher;
use super::resources::{CLUSTERS, PROXY_CONFIGS};
use super::store::{Key, LOCAL};
use super::tunnel::{check_tunnel, find_steve_access_error};
use super::{ext_tokens, kubernetes, login, norman, steve};

const BODY_LIMIT: usize = 1 << 20;

impl Rancher {
    /// Handles `request`, and then runs the controller steps that are due.
    pub fn handle(&mut self, request: &Request) -> Response {
        let segments = request.decode_path_segments();
        let path: Vec<&str> = segments.iter().map(String::as_str).collect();
        let response = if request.body.len() > BODY_LIMIT {
            Response::from_text(413, format!("the request body exceeds the limit of {BODY_LIMIT} bytes"))
        } else {
            route_public(self, request, &path).unwrap_or_else(|| route_authenticated(self, request, &path))
        };
        self.restricted_caller = None;
        self.tick();
        response
    }
}

/// Handles the routes that need no token. Returns `None` for any other route.
fn route_public(rancher: &mut Rancher, request: &Request, path: &[&str]) -> Option<Response> {
    let providers = json!([{
        "id": "local", "type": "localProvider",
        "logoutAllEnabled": false, "logoutAllForced": false, "logoutAllSupported": false,
    }]);
    Some(match (request.method.as_str(), path) {
        ("GET", ["ping"]) => Response::from_text(200, "pong"),
        ("GET", ["rancherversion"]) => {
            let release = rancher.options.version.as_str();
            Response::from_text(
                200,
                json!({"Version": release, "GitCommit": "HEAD", "RancherPrime": "false"}).to_string(),
            )
        }
        ("GET", ["cacerts"]) => Response::new(200, "text/plain", rancher.get_setting("cacerts")),
        ("GET", ["v3", "import", file]) => controllers::serve_import_manifest(rancher, file),
        ("GET", ["v3", "settings", "cacerts" | "first-login" | "ui-pl" | "ui-brand"]) => {
            let caller = authentication::authenticate(rancher, request, None).unwrap_or_default();
            norman::handle(rancher, request, &caller, &path[1..])
        }
        (_, ["v1-public", ..]) if rancher.is_2_11() => Response::route_not_found(),
        ("GET", ["v1-public", "authproviders"]) => Response::from_json(200, json!({"data": providers})),
        ("GET", ["v3-public", "authProviders" | "authproviders"]) => Response::from_json(
            200,
            norman::build_collection(rancher, request, "authProvider", providers.as_slice().to_vec()),
        ),
        ("POST", ["v1-public", "login"] | ["v3-public", "localProviders" | "localproviders", "local"]) => {
            login::handle(rancher, request).unwrap_or_else(ApiError::into_norman_response)
        }
        (_, ["v1-public" | "v3-public", ..]) => Response::route_not_found(),
        _ => return None,
    })
}

/// Returns the cluster ID in `path`, which is checked against the scope of a token.
pub(super) fn get_path_cluster<'a>(path: &[&'a str]) -> Option<&'a str> {
    match path {
        ["k8s", "clusters", cluster, ..] | ["v3", "cluster" | "clusters", cluster, ..] => Some(cluster),
        _ => None,
    }
}

/// Splits `path` into the cluster that serves it and the path in that cluster.
fn split_cluster_prefix<'a>(path: &'a [&'a str]) -> (&'a str, &'a [&'a str]) {
    match path {
        ["k8s", "clusters", cluster, rest @ ..] => (*cluster, rest),
        _ => (LOCAL, path),
    }
}

fn route_authenticated(rancher: &mut Rancher, request: &Request, path: &[&str]) -> Response {
    let caller = authentication::authenticate(rancher, request, get_path_cluster(path));
    rancher.restricted_caller = caller.clone().filter(|caller| !caller.is_admin);
    let (cluster, path) = split_cluster_prefix(path);
    match (path, caller) {
        (["v1", rest @ ..], Some(caller)) => match find_steve_access_error(rancher, &caller, cluster) {
            Some(error_response) => error_response,
            None => steve::handle(rancher, request, &caller, cluster, rest),
        },
        (["v3", rest @ ..], Some(caller)) if cluster == LOCAL => norman::handle(rancher, request, &caller, rest),
        (["apis", "ext.cattle.io", "v1", "tokens", name @ ..], Some(caller))
            if cluster == LOCAL && !rancher.is_2_11() =>
        {
            ext_tokens::handle(rancher, request, &caller, name.first().copied())
                .unwrap_or_else(ApiError::into_kubernetes_response)
        }
        (["version" | "api" | "apis", ..], caller) => {
            match authorize_kubernetes_request(rancher, request, caller, cluster, path) {
                Ok(caller) => kubernetes::handle(rancher, request, &caller, cluster, path),
                Err(error_response) => error_response,
            }
        }
        (_, None) => build_unauthenticated_response(),
        _ => Response::route_not_found(),
    }
}

pub(super) fn open_kubernetes_watch(rancher: &Rancher, request: &Request) -> Result<KubernetesWatch, Response> {
    let segments = request.decode_path_segments();
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    let caller = authentication::authenticate(rancher, request, get_path_cluster(&path));
    let (cluster, path) = split_cluster_prefix(&path);
    let caller = authorize_kubernetes_request(rancher, request, caller, cluster, path)?;
    kubernetes::open_watch(rancher, request, &caller, cluster, path)
}

/// Returns the caller that the Kubernetes API of `cluster` sees. A downstream service account has all permissions.
fn authorize_kubernetes_request(
    rancher: &Rancher,
    request: &Request,
    caller: Option<Caller>,
    cluster: &str,
    path: &[&str],
) -> Result<Caller, Response> {
    if cluster != LOCAL {
        check_proxy(rancher, request, caller.as_ref(), cluster).map_err(ApiError::into_proxy_response)?;
        return Ok(caller.unwrap_or_else(|| Caller { is_admin: true, ..Caller::default() }));
    }
    let caller = caller.ok_or_else(build_unauthenticated_response)?;
    if path.first() != Some(&"version") && !caller.can_access_cluster(LOCAL) {
        return Err(ApiError::forbidden(&Key::new_local(CLUSTERS, LOCAL), &caller.user).into_kubernetes_response());
    }
    Ok(caller)
}

/// Fails unless `request` is authorized for the Kubernetes API of the downstream `cluster`, and its tunnel is open.
fn check_proxy(rancher: &Rancher, request: &Request, caller: Option<&Caller>, cluster: &str) -> ApiResult<()> {
    let key = Key::new_local(CLUSTERS, cluster);
    let is_allowed = match caller {
        Some(caller) => caller.can_access_cluster(cluster),
        None => {
            let configs = rancher.store.list(LOCAL, PROXY_CONFIGS).filter(|(key, _)| key.namespace == cluster);
            let enabled: Vec<bool> = configs.map(|(_, config)| config["enabled"] == true).collect();
            enabled == [true] && authentication::get_credential(request).as_deref() == Some(SERVICE_ACCOUNT_TOKEN)
        }
    };
    if !is_allowed {
        return Err(ApiError::forbidden(&key, caller.map_or("system:unauthenticated", |caller| &caller.user)));
    }
    check_tunnel(rancher, cluster)
}
