//! Authentication providers, which are built-in objects that can be enabled and disabled but not created or deleted.

use serde_json::{Value, json};

use super::{Rules, Write};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::message::Response;
use crate::mock::norman::{self, InputParser, RequestContext, View, schemas};
use crate::mock::rancher::Rancher;
use crate::mock::store::Key;

pub(in crate::mock::norman) struct AuthConfigs;

impl Rules for AuthConfigs {
    fn admit_write(&self, _: &mut Rancher, call: &RequestContext, write: &mut Write) -> ApiResult<()> {
        if write.is_create { Err(ApiError::method_not_allowed(&call.request.method)) } else { Ok(()) }
    }

    fn check_delete(&self, _: &Rancher, call: &RequestContext, _: &Key) -> ApiResult<()> {
        Err(ApiError::method_not_allowed(&call.request.method))
    }

    /// The `authConfig` collection renders each config with the schema of its provider.
    fn adjust_response(&self, view: &View, stored: &Value, object: &mut Value) {
        let provider_schema = schemas::ALL.iter().find(|schema| schema.id == stored["type"].get_string());
        if let Some(schema) = provider_schema.filter(|provider_schema| provider_schema.id != view.schema.id) {
            let key = Key::new_local(schema.resource, object["id"].get_string());
            *object = View::new(view.rancher, schema, view.caller).render_object(&key, stored);
        }
        object.merge(&json!({"type": stored["type"], "baseType": "authConfig", "links": {"remove": null}}));
    }

    fn list_actions(&self, config: &Value) -> &'static [&'static str] {
        if config["enabled"] == true && config["id"] != "local" { &["disable"] } else { &[] }
    }

    fn run_action(&self, rancher: &mut Rancher, call: &RequestContext, key: &Key, action: &str) -> ApiResult {
        match (action, call.schema.id) {
            ("disable", _) => rancher.edit(key, |config| config.put(&["enabled"], false)),
            ("testAndApply", "activeDirectoryConfig") => test_and_apply(rancher, call, key, "activeDirectoryConfig")?,
            ("testAndApply", "openLdapConfig" | "freeIpaConfig") => test_and_apply(rancher, call, key, "ldapConfig")?,
            _ => return Err(ApiError::invalid_action(action)),
        }
        Ok(Response::from_json(200, ""))
    }
}

/// The mock has no LDAP server, so it accepts any complete config with a non-empty user name and password.
fn test_and_apply(rancher: &mut Rancher, call: &RequestContext, key: &Key, config_key: &str) -> ApiResult<()> {
    let body = call.request.parse_json_object()?;
    let config = InputParser { rancher, is_create: true }.parse_body((call.schema.shape)(), &body[config_key]);
    let mut config =
        config.map_err(|_| ApiError::from_field("InvalidFormat", config_key, "a required field is missing"))?;
    if body["username"].get_string().is_empty() || body["password"].get_string().is_empty() {
        return Err(ApiError::new(422, "MissingRequired", "a user name and password are required"));
    }
    config.put(&["enabled"], true);
    norman::update(rancher, call, key, &config).map(drop)
}
