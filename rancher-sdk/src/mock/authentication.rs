//! Authenticates requests and issues tokens.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::authorization::Permissions;
use super::json::{Json, from_base64};
use super::message::Request;
use super::rancher::{Rancher, is_being_deleted};
use super::resources::{EXT_TOKENS, GLOBAL_BINDINGS, TOKENS, USERS};
use super::store::{Key, LOCAL};

/// Simulates the JWT of a service account in any downstream cluster.
pub(super) const SERVICE_ACCOUNT_TOKEN: &str = "mock.service-account.token";

/// The authenticated user. An administrator has all permissions; any other user has those of their roles.
#[derive(Clone, Default)]
pub(super) struct Caller {
    pub user: String,
    /// The name of the token that authenticated the request.
    pub token: String,
    pub is_admin: bool,
    pub permissions: Permissions,
}

impl Caller {
    pub fn new(rancher: &Rancher, user: &str, token: &str) -> Self {
        let mut bindings = rancher.store.list(LOCAL, GLOBAL_BINDINGS);
        let is_admin = bindings.any(|(_, binding)| binding["userName"] == user && binding["globalRoleName"] == "admin");
        let permissions = if is_admin { Permissions::default() } else { Permissions::from_bindings(rancher, user) };
        Self { user: user.to_owned(), token: token.to_owned(), is_admin, permissions }
    }
}

/// The kind of a token, which determines its name prefix and the setting that limits its TTL.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenKind {
    Session,
    Api,
    /// An API token of `ext.cattle.io`.
    Ext,
    Kubeconfig,
}

pub(super) fn get_credential(request: &Request) -> Option<String> {
    match request.get_header("authorization").split_once(' ')? {
        ("Bearer", token) => Some(token.to_owned()),
        ("Basic", pair) => from_base64(pair),
        _ => None,
    }
}

/// Returns the owner of the request's token, if the token is valid for `cluster`, the cluster in the request path.
pub(super) fn authenticate(rancher: &Rancher, request: &Request, cluster: Option<&str>) -> Option<Caller> {
    let credential = get_credential(request)?;
    let (name, secret) = credential.split_once(':')?;
    let key =
        name.strip_prefix("ext/").map_or_else(|| Key::new_local(TOKENS, name), |name| Key::new_local(EXT_TOKENS, name));
    let token = rancher.store.get(&key)?;
    let user_id = token["userId"].get_string();
    let user = rancher.store.get(&Key::new_local(USERS, user_id))?;
    let in_scope = token["clusterName"].as_str().is_none_or(|scope| Some(scope) == cluster);
    let is_valid = token["token"] == secret && token["enabled"] != false && !is_expired(token) && in_scope;
    (is_valid && is_enabled(user)).then(|| Caller::new(rancher, user_id, name))
}

pub(super) fn is_enabled(user: &Value) -> bool {
    user["enabled"] != false && !is_being_deleted(user)
}

pub(super) fn is_expired(token: &Value) -> bool {
    token["expiresAt"].get_string().parse::<Timestamp>().is_ok_and(|expiry| expiry <= Timestamp::now())
}

/// Stores a token for `user` with the `description`, `ttl` and `clusterId` of `spec`.
/// Returns the token's key and its bearer value.
pub(super) fn issue_token(rancher: &mut Rancher, user: &str, kind: TokenKind, spec: &Value) -> (Key, String) {
    let (prefix, setting) = match kind {
        TokenKind::Session => ("token-".to_owned(), "auth-user-session-ttl-minutes"),
        TokenKind::Api | TokenKind::Ext => ("token-".to_owned(), "auth-token-max-ttl-minutes"),
        TokenKind::Kubeconfig => (format!("kubeconfig-{user}"), "kubeconfig-default-token-ttl-minutes"),
    };
    let max_ttl = rancher.get_setting(setting).parse::<i64>().unwrap_or(0).saturating_mul(60_000);
    let requested_ttl = spec["ttl"]
        .as_i64()
        .filter(|ttl| matches!(kind, TokenKind::Api | TokenKind::Ext) && *ttl > 0 && (max_ttl == 0 || *ttl < max_ttl));
    let ttl = requested_ttl.unwrap_or(max_ttl);
    let expiry = Timestamp::now().checked_add(SignedDuration::from_millis(ttl)).ok().filter(|_| ttl > 0);
    let (resource, value_prefix) = if kind == TokenKind::Ext { (EXT_TOKENS, "ext/") } else { (TOKENS, "") };
    let key = rancher.generate_name(Key::new_local(resource, ""), &prefix);
    let secret = rancher.generate_random_string(54);
    let mut token = json!({
        "metadata": {"labels": {"authn.management.cattle.io/token-userId": user}},
        "token": secret, "userId": user, "userPrincipal": format!("local://{user}"), "authProvider": "local",
        "description": spec["description"].get_string(), "isDerived": kind != TokenKind::Session, "ttl": ttl,
        "expiresAt": expiry.map(|expiry| format!("{expiry:.0}")).unwrap_or_default(),
    });
    let label = ["metadata", "labels", "authn.management.cattle.io/kind"];
    match kind {
        TokenKind::Session => token.put(&label, "session"),
        TokenKind::Kubeconfig => token.put(&label, "kubeconfig"),
        TokenKind::Api | TokenKind::Ext => {}
    }
    if let Some(cluster) = spec["clusterId"].as_str().filter(|cluster| !cluster.is_empty()) {
        token.put(&["clusterName"], cluster);
    }
    rancher.create_if_absent(&key, token);
    let value = format!("{value_prefix}{}:{secret}", key.name);
    (key, value)
}
