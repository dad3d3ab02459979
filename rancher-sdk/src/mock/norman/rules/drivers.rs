//! Node and cluster drivers, and the cloud credentials that depend on them.

use serde_json::Value;

use super::{Rules, Write};
use crate::mock::conditions::{self, UNKNOWN};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::norman::RequestContext;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{CLUSTER_DRIVERS, CLUSTERS_V2};
use crate::mock::store::{Key, LOCAL};

pub(in crate::mock::norman) struct Drivers;

impl Rules for Drivers {
    /// A missing `url` is treated as empty, which conflicts with the empty URL of a built-in cluster driver.
    fn admit_write(&self, rancher: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        let url = write.submitted["url"].get_string();
        let mut others = rancher.store.list(LOCAL, CLUSTER_DRIVERS).filter(|(key, _)| key != write.key);
        if write.key.resource == CLUSTER_DRIVERS && others.any(|(_, other)| other["spec"]["url"] == url) {
            return Err(ApiError::new(409, "Conflict", format!("Driver URL already in use: {url}")));
        }
        Ok(())
    }

    fn list_actions(&self, driver: &Value) -> &'static [&'static str] {
        match (driver["type"] == "nodeDriver", driver["active"] == true) {
            (true, _) => &["activate", "deactivate"],
            _ if driver["state"] == "removing" => &[],
            (false, true) => &["deactivate"],
            (false, false) => &["activate"],
        }
    }

    fn run_action(&self, rancher: &mut Rancher, call: &RequestContext, key: &Key, action: &str) -> ApiResult {
        let (active, condition) = match action {
            "activate" => (true, "Active"),
            "deactivate" => (false, "Inactive"),
            _ => return Err(ApiError::invalid_action(action)),
        };
        rancher.edit(key, |driver| {
            driver.put(&["spec", "active"], active);
            conditions::set_all(driver, &[condition], UNKNOWN);
        });
        call.respond_with_object(rancher, key)
    }
}

/// Returns the name of the driver whose config `write` contains. Input parsing drops the config of an inactive
/// driver, so that case fails with the same error as a missing config.
pub(super) fn get_submitted_driver<'a>(write: &'a Write, suffix: &str) -> ApiResult<&'a str> {
    let mut configs = write.submitted.iter_entries().filter(|(_, config)| config.is_object());
    let driver = configs.find_map(|(key, _)| key.strip_suffix(suffix));
    driver.ok_or_else(|| ApiError::new(422, "MissingRequired", "a Config field must be set"))
}

pub(in crate::mock::norman) struct CloudCredentials;

impl Rules for CloudCredentials {
    fn admit_write(&self, _: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        get_submitted_driver(write, "credentialConfig").map(drop)
    }

    fn check_delete(&self, rancher: &Rancher, _: &RequestContext, key: &Key) -> ApiResult<()> {
        let is_reference = |owner: &Value| owner["cloudCredentialSecretName"] == key.format_id(':');
        let uses_credential =
            |spec: &Value| is_reference(spec) || spec["rkeConfig"]["machinePools"].as_slice().iter().any(is_reference);
        match rancher.store.list(LOCAL, CLUSTERS_V2).find(|(_, cluster)| uses_credential(&cluster["spec"])) {
            Some((cluster_key, _)) => {
                Err(ApiError::new(422, "InvalidAction", format!("in use by cluster {}", cluster_key.name)))
            }
            None => Ok(()),
        }
    }
}
