//! Settings and features.

use serde_json::Value;

use super::{Rules, Write};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::norman::{RequestContext, View};
use crate::mock::rancher::Rancher;

pub(in crate::mock::norman) struct Settings;

impl Rules for Settings {
    fn admit_write(&self, _: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        if write.key.name == "cacerts" {
            return Err(ApiError::new(405, "MethodNotAllow", "cacerts is readOnly"));
        }
        if !write.submitted["value"].is_string() {
            return Err(ApiError::new(500, "ServerError", "value not found"));
        }
        Ok(())
    }

    /// Renders an empty `value` as the setting's `default`.
    fn adjust_response(&self, view: &View, stored: &Value, object: &mut Value) {
        if !view.caller.is_admin {
            object.delete(&["links", "update"]);
        }
        let is_customized = !stored["value"].get_string().is_empty();
        object.put(&["customized"], is_customized);
        object.put(&["source"], if is_customized { "db" } else { "default" });
        if !is_customized {
            object.put(&["value"], stored["default"].get_string());
        }
    }
}

pub(in crate::mock::norman) struct Features;

impl Rules for Features {
    fn admit_write(&self, _: &mut Rancher, call: &RequestContext, write: &mut Write) -> ApiResult<()> {
        if write.is_create {
            return Err(ApiError::method_not_allowed(&call.request.method));
        }
        if !write.submitted["value"].is_boolean() {
            return Err(ApiError::new(422, "InvalidBodyContent", "feature value must be a bool"));
        }
        if write.object["status"]["lockedValue"].is_boolean() {
            return Err(ApiError::new(422, "InvalidBodyContent", "the feature is locked"));
        }
        Ok(())
    }

    fn adjust_response(&self, _: &View, stored: &Value, object: &mut Value) {
        object.put(&["status", "lockedValue"], stored["status"]["lockedValue"].clone());
        let is_enabled = stored["spec"]["value"].as_bool().unwrap_or(stored["status"]["default"] == true);
        // The mock is not Rancher Prime.
        object.put(&["value"], is_enabled && stored["status"]["prime"] != true);
    }
}
