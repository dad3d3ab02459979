//! Users, their tokens and principals, and role bindings.

use serde_json::{Value, json};

use super::{Rules, Write};
use crate::mock::authentication::{Caller, TokenKind, is_expired, issue_token};
use crate::mock::conditions::{self, TRUE};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::message::{Request, Response};
use crate::mock::norman::{self, RequestContext, View};
use crate::mock::rancher::Rancher;
use crate::mock::resources::{SETTINGS, TOKENS, USERS};
use crate::mock::store::{Key, LOCAL};

pub(in crate::mock::norman) struct Users;

impl Rules for Users {
    fn admit_write(&self, rancher: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        if !write.is_create {
            return Ok(());
        }
        let password = write.object.delete(&["password"]).unwrap_or_default();
        check_password(rancher, password.get_string())?;
        if rancher.store.list(LOCAL, USERS).any(|(_, user)| user["username"] == write.submitted["username"]) {
            return Err(ApiError::from_field("NotUnique", "username", "Username is already in use."));
        }
        rancher.passwords.insert(write.key.name.clone(), password.to_plain_string());
        write.object.put(&["principalIds"], vec![format!("local://{}", write.key.name)]);
        Ok(())
    }

    fn after_create(&self, rancher: &mut Rancher, key: &Key) {
        rancher.edit(key, |user| conditions::set_all(user, &["InitialRolesPopulated"], TRUE));
    }

    fn check_delete(&self, _: &Rancher, call: &RequestContext, key: &Key) -> ApiResult<()> {
        if key.name == call.caller.user {
            return Err(ApiError::new(422, "InvalidAction", "You cannot delete yourself"));
        }
        Ok(())
    }

    fn adjust_response(&self, view: &View, _: &Value, object: &mut Value) {
        object.put(&["me"], object["id"] == *view.caller.user);
        object.put(&["description"], object["description"].to_plain_string());
    }

    fn list_actions(&self, _: &Value) -> &'static [&'static str] {
        &["setpassword"]
    }

    fn run_action(&self, rancher: &mut Rancher, call: &RequestContext, key: &Key, action: &str) -> ApiResult {
        if action != "setpassword" {
            return Err(ApiError::invalid_action(action));
        }
        set_password(rancher, key, call.request.parse_json_object()?["newPassword"].get_string())?;
        call.respond_with_object(rancher, key)
    }

    fn run_collection_action(&self, rancher: &mut Rancher, call: &RequestContext, action: &str) -> ApiResult {
        if action != "changepassword" {
            return Err(ApiError::invalid_action(action));
        }
        let body = call.request.parse_json_object()?;
        if rancher.passwords.get(&call.caller.user).is_none_or(|expected| body["currentPassword"] != **expected) {
            return Err(ApiError::new(422, "InvalidBodyContent", "invalid current password"));
        }
        set_password(rancher, &Key::new_local(USERS, &call.caller.user), body["newPassword"].get_string())?;
        Ok(Response::from_json(200, ""))
    }
}

fn check_password(rancher: &Rancher, password: &str) -> ApiResult<()> {
    let minimum = rancher.get_setting("password-min-length").parse().unwrap_or(0);
    if password.chars().count() < minimum {
        return Err(ApiError::new(
            422,
            "InvalidBodyContent",
            format!("Password must be at least {minimum} characters"),
        ));
    }
    Ok(())
}

fn set_password(rancher: &mut Rancher, user: &Key, password: &str) -> ApiResult<()> {
    check_password(rancher, password)?;
    rancher.passwords.insert(user.name.clone(), password.to_owned());
    rancher.edit(user, |user| user.put(&["mustChangePassword"], false));
    rancher.edit(&Key::new_local(SETTINGS, "first-login"), |setting| setting.put(&["value"], "false"));
    Ok(())
}

pub(in crate::mock::norman) struct Tokens;

impl Rules for Tokens {
    fn check_delete(&self, rancher: &Rancher, call: &RequestContext, key: &Key) -> ApiResult<()> {
        if key.name == call.caller.token && rancher.get(key)?["isDerived"] == false {
            return Err(ApiError::new(
                400,
                "ServerError",
                "the current session token cannot be deleted; use the action logout",
            ));
        }
        Ok(())
    }

    fn adjust_response(&self, view: &View, stored: &Value, object: &mut Value) {
        object.put(&["current"], object["id"] == *view.caller.token && stored["isDerived"] == false);
        object.put(&["expired"], is_expired(stored));
    }

    fn run_collection_action(&self, rancher: &mut Rancher, call: &RequestContext, action: &str) -> ApiResult {
        if action != "logout" {
            return Err(ApiError::invalid_action(action));
        }
        rancher.delete(&Key::new_local(TOKENS, &call.caller.token));
        Ok(Response::from_json(200, ""))
    }
}

/// Creates an API token for the caller. Only this response contains the token's value.
pub(in crate::mock::norman) fn create_token(rancher: &mut Rancher, call: &RequestContext) -> ApiResult {
    let (key, value) = issue_token(rancher, &call.caller.user, TokenKind::Api, &call.request.parse_json_object()?);
    let mut token = call.respond_with_object(rancher, &key)?.json();
    token.merge(&json!({"token": value, "expiresAt": ""}));
    Ok(Response::from_json(201, token))
}

/// Serves the principals of local users: the one with `id`, the caller's, or the results of a search.
pub(in crate::mock::norman) fn serve_principals(
    rancher: &Rancher,
    request: &Request,
    caller: &Caller,
    id: Option<&str>,
) -> ApiResult {
    let mut principals = rancher.store.list(LOCAL, USERS).map(|(key, user)| {
        json!({
            "id": format!("local://{}", key.name), "type": "principal", "baseType": "principal", "creatorId": null,
            "links": {"self": format!("{}/v3/principals/local%3A%2F%2F{}", rancher.url, key.name)},
            "name": user["displayName"].as_str().unwrap_or(user["username"].get_string()), "loginName": user["username"],
            "principalType": "user", "provider": "local", "me": key.name == caller.user, "memberOf": false,
        })
    });
    if let Some(id) = id {
        let principal = principals.find(|principal| principal["id"] == id);
        return principal
            .map(|principal| Response::from_json(200, principal))
            .ok_or_else(|| ApiError::new(404, "NotFound", "no such principal"));
    }
    let search = request.json();
    let search_term = search["name"].get_string().to_lowercase();
    let is_match = |principal: &Value| match request.method.as_str() {
        "POST" => {
            let has_name = ["name", "loginName"]
                .iter()
                .any(|key| principal[key].get_string().to_lowercase().contains(&search_term));
            has_name && search["principalType"] != "group"
        }
        _ => principal["me"] == true,
    };
    let mut body = norman::build_collection(rancher, request, "principal", principals.filter(is_match).collect());
    body.merge(&json!({"pagination": null, "sort": {"order": null}}));
    Ok(Response::from_json(200, body))
}

pub(in crate::mock::norman) struct Bindings;

impl Rules for Bindings {
    fn admit_write(&self, _: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        let has_subject = |keys: [&str; 2]| keys.iter().any(|key| !write.submitted[key].get_string().is_empty());
        if write.is_create && has_subject(["userId", "userPrincipalId"]) == has_subject(["groupId", "groupPrincipalId"])
        {
            return Err(ApiError::new(422, "InvalidBodyContent", "a binding needs either a user or a group"));
        }
        Ok(())
    }
}
