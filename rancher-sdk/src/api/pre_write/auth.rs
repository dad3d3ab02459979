//! The checks that run before an authentication provider is enabled.

use serde_json::Value;

use crate::api::Endpoint;
use crate::error::build_rejection_error;
use crate::models::AuthConfig;
use crate::resource::Identity;
use crate::{ListParams, Result, object};

/// Returns the ID of the provider that `endpoint` configures, or `""` for the generic `AuthConfig` type.
pub(crate) fn get_provider_id(endpoint: &Endpoint) -> &'static str {
    match endpoint.resource.rules.identity {
        Identity::Fixed(id) => id,
        _ => "",
    }
}

/// Checks a PUT of a provider's config. `body` contains `enabled` only if that field changes.
pub(super) async fn check_provider_update(endpoint: &Endpoint, body: &Value) -> Result<()> {
    if body["enabled"] != true {
        return Ok(());
    }
    if endpoint.resource.rules.directory_config_key.is_some() {
        return Err(build_rejection_error(format!(
            "provider {} must be enabled with test_and_enable, which verifies the config with a login",
            get_provider_id(endpoint)
        )));
    }
    check_no_other_provider_enabled(endpoint).await
}

/// Rancher supports only one provider in addition to `local`, but does not enforce that limit.
pub(crate) async fn check_no_other_provider_enabled(endpoint: &Endpoint) -> Result<()> {
    let id = get_provider_id(endpoint);
    let configs = endpoint.client.api::<AuthConfig>().endpoint.list_json(ListParams::default()).await?;
    let mut enabled_ids = configs.iter().filter(|config| config["enabled"] == true).filter_map(object::get_id);
    match enabled_ids.find(|other_id| ![id, "local"].contains(other_id)) {
        Some(other_id) => {
            Err(build_rejection_error(format!("provider {other_id} is enabled; disable it before enabling {id}")))
        }
        None => Ok(()),
    }
}
