//! The type-specific behaviour of `/v3`: validation, derived fields and actions.

mod access;
mod auth_configs;
mod clusters;
mod drivers;
mod settings;
mod templates;
mod workloads;

use serde_json::Value;

pub(super) use self::access::{Bindings, Tokens, Users, create_token, serve_principals};
pub(super) use self::auth_configs::AuthConfigs;
pub(super) use self::clusters::{Clusters, Projects, RegistrationTokens};
pub(super) use self::drivers::{CloudCredentials, Drivers};
pub(super) use self::settings::{Features, Settings};
pub(super) use self::templates::{NodePools, NodeTemplates, TemplateRevisions};
pub(super) use self::workloads::{Namespaces, Secrets};
use super::{RequestContext, View};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::store::Key;

/// A create or update that is about to be stored. Both objects are flat.
pub(in crate::mock) struct Write<'a> {
    pub key: &'a Key,
    /// The request body after input parsing.
    pub submitted: &'a Value,
    /// The object to store.
    pub object: Value,
    pub is_create: bool,
}

impl Write<'_> {
    /// Fails if the body has no value for `key`, which the type requires even in a PUT.
    fn require_field(&self, key: &str, field_name: &str) -> ApiResult<()> {
        let is_present = !self.submitted[key].to_plain_string().is_empty();
        is_present.then_some(()).ok_or_else(|| ApiError::from_field("MissingRequired", field_name, ""))
    }
}

pub(in crate::mock) trait Rules: Sync {
    /// Validates and mutates a write.
    fn admit_write(&self, _: &mut Rancher, _: &RequestContext, _: &mut Write) -> ApiResult<()> {
        Ok(())
    }

    /// Runs after an object is created, before the response is rendered.
    fn after_create(&self, _: &mut Rancher, _: &Key) {}

    fn after_read(&self, _: &mut Rancher, _: &Key) {}

    fn check_delete(&self, _: &Rancher, _: &RequestContext, _: &Key) -> ApiResult<()> {
        Ok(())
    }

    /// Adjusts the flat object that a response contains for a stored object.
    fn adjust_response(&self, _: &View, _stored: &Value, _object: &mut Value) {}

    /// Returns the names of the actions that are available on a flat object.
    fn list_actions(&self, _object: &Value) -> &'static [&'static str] {
        &[]
    }

    fn run_action(&self, _: &mut Rancher, _: &RequestContext, _: &Key, action: &str) -> ApiResult {
        Err(ApiError::invalid_action(action))
    }

    fn run_collection_action(&self, _: &mut Rancher, _: &RequestContext, action: &str) -> ApiResult {
        Err(ApiError::invalid_action(action))
    }
}

/// The rules of a type that has no specific behaviour.
pub(super) struct DefaultRules;

impl Rules for DefaultRules {}
