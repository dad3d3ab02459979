//! The login route of the local authentication provider.

use serde_json::{Value, json};

use super::authentication::{Caller, TokenKind, is_enabled, issue_token};
use super::error::{ApiError, ApiResult};
use super::json::Json;
use super::message::{Request, Response};
use super::norman::{self, schemas};
use super::rancher::Rancher;
use super::resources::USERS;
use super::store::{Key, LOCAL};

/// Authenticates a local user by password, and responds with a session token.
pub(super) fn handle(rancher: &mut Rancher, request: &Request) -> ApiResult {
    let body = request.parse_json_object()?;
    let is_match = |key: &Key, user: &Value| {
        let password = rancher.passwords.get(&key.name);
        user["username"] == body["username"]
            && is_enabled(user)
            && password.is_some_and(|expected| body["password"] == **expected)
    };
    let user = rancher.store.list(LOCAL, USERS).find(|(key, user)| is_match(key, user)).map(|(key, _)| key.name);
    let user = user.ok_or_else(|| ApiError::new(401, "Unauthorized", "authentication failed"))?;
    let (key, value) = issue_token(rancher, &user, TokenKind::Session, &json!({"description": body["description"]}));
    let token = rancher.get(&key)?;
    let mut response_body = if rancher.is_2_11() {
        let mut rendered = norman::View::new(rancher, &schemas::TOKEN, &Caller::default()).render_object(&key, token);
        rendered.merge(&json!({"expiresAt": "", "links": {"update": null, "remove": null}}));
        rendered
    } else {
        json!({"type": "token", "baseType": "token", "id": key.name, "expiresAt": token["expiresAt"]})
    };
    response_body.put(&["token"], value);
    Ok(Response::from_json(201, response_body))
}
