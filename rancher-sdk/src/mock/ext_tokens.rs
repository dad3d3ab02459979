//! `/apis/ext.cattle.io/v1/tokens`: the tokens whose value starts with `ext/`, which `/v3/tokens` does not serve.

use serde_json::{Value, json};

use super::authentication::{Caller, TokenKind, is_expired, issue_token};
use super::error::{ApiError, ApiResult};
use super::message::{Request, Response};
use super::rancher::Rancher;
use super::resources::EXT_TOKENS;
use super::store::Key;

pub(super) fn handle(rancher: &mut Rancher, request: &Request, caller: &Caller, name: Option<&str>) -> ApiResult {
    let Some(name) = name else {
        return if request.method == "POST" {
            create(rancher, request, caller)
        } else {
            Err(ApiError::method_not_allowed(&request.method))
        };
    };
    let key = Key::new_local(EXT_TOKENS, name);
    let stored = rancher.store.get(&key).filter(|token| caller.is_admin || token["userId"] == caller.user);
    let token = render(stored.ok_or_else(|| ApiError::not_found(&key))?);
    match request.method.as_str() {
        "GET" => {}
        "DELETE" => rancher.delete(&key),
        _ => return Err(ApiError::method_not_allowed(&request.method)),
    }
    Ok(Response::from_json(200, token))
}

fn create(rancher: &mut Rancher, request: &Request, caller: &Caller) -> ApiResult {
    let (key, bearer_token) = issue_token(rancher, &caller.user, TokenKind::Ext, &request.parse_json_object()?["spec"]);
    let mut token = render(rancher.get(&key)?);
    token["status"]["bearerToken"] = bearer_token.into();
    Ok(Response::from_json(201, token))
}

/// Converts from the stored form, which is that of a `/v3` token.
fn render(stored: &Value) -> Value {
    json!({
        "apiVersion": stored["apiVersion"], "kind": "Token", "metadata": stored["metadata"],
        "spec": {"userID": stored["userId"], "description": stored["description"], "ttl": stored["ttl"], "enabled": true},
        "status": {"expired": is_expired(stored), "expiresAt": stored["expiresAt"]},
    })
}
