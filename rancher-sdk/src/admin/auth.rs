//! Authentication providers, and the clients of Rancher's own OIDC provider.

use std::pin::pin;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::api::pre_write::auth::{check_no_other_provider_enabled, get_provider_id};
use crate::api::{ApiScope, Endpoint};
use crate::change::impact::create_disable_loss;
use crate::error::{build_rejection_error, build_response_error, to_json};
use crate::models::*;
use crate::object::get_string;
use crate::{Api, Method, Resource, ResourceType, Result, Secret, Wait, scope};

/// The config of an authentication provider. The server has exactly one of each, which is never created or deleted.
///
/// [`Api::apply`] with `enabled` set enables a provider, unless it is a [`DirectoryProvider`] or another provider is
/// enabled. Clearing `enabled` deletes the provider's users, so it requires [approval](Api::with_approval).
/// [`Api::disable`] does not.
pub trait AuthProvider: Resource<Scope = scope::Global> {}

/// A provider whose config the server verifies with a login before enabling it. See [`Api::test_and_enable`].
pub trait DirectoryProvider: AuthProvider {}

impl AuthProvider for AuthConfigActiveDirectory {}
impl AuthProvider for AuthConfigAdfs {}
impl AuthProvider for AuthConfigAzureAd {}
impl AuthProvider for AuthConfigCognito {}
impl AuthProvider for AuthConfigFreeIpa {}
impl AuthProvider for AuthConfigGenericOidc {}
impl AuthProvider for AuthConfigGithub {}
impl AuthProvider for AuthConfigGithubapp {}
impl AuthProvider for AuthConfigKeycloak {}
impl AuthProvider for AuthConfigKeycloakOidc {}
impl AuthProvider for AuthConfigOkta {}
impl AuthProvider for AuthConfigOpenLdap {}
impl AuthProvider for AuthConfigPing {}
impl DirectoryProvider for AuthConfigActiveDirectory {}
impl DirectoryProvider for AuthConfigFreeIpa {}
impl DirectoryProvider for AuthConfigOpenLdap {}

impl<K: AuthProvider> Api<K> {
    /// Reads the provider's config. The server omits its secrets.
    pub async fn config(&self) -> Result<K> {
        self.get(get_provider_id(&self.endpoint)).await
    }

    /// Disables the provider, and returns whether it was enabled.
    ///
    /// **The server then deletes the provider's users, their bindings and its config.**
    pub async fn disable(&self) -> Result<bool> {
        let call = async {
            let id = get_provider_id(&self.endpoint);
            let was_enabled = self.endpoint.get(id).await?["enabled"] == true;
            if was_enabled {
                self.endpoint.approval.check(&[create_disable_loss(id).with_requested(true)])?;
                self.action::<IgnoredAny>(id, "disable", &()).await?;
            }
            Ok(was_enabled)
        };
        self.run_with_deadline(pin!(call)).await
    }
}

impl<K: DirectoryProvider> Api<K> {
    /// Makes the server log in to the directory with `config`. If the login succeeds, stores and enables `config`.
    ///
    /// `config` replaces the stored config. If it has no access mode, the stored mode and principals are kept.
    /// The directory account `username` is linked to the calling user.
    ///
    /// # Errors
    ///
    /// If another provider is enabled, or the login to the directory fails.
    #[doc(alias = "test_username", alias = "test_password", alias = "testAndApply")]
    pub async fn test_and_enable(&self, config: &K, username: &str, password: impl Into<Secret>) -> Result<K> {
        let call = async {
            let (endpoint, id) = (&self.endpoint, get_provider_id(&self.endpoint));
            let key = endpoint.resource.rules.directory_config_key;
            let key = key.ok_or_else(|| build_rejection_error(format!("provider {id} is not a directory provider")))?;
            check_no_other_provider_enabled(endpoint).await?;
            let mut config = endpoint.build_create_body(&endpoint.parse_desired(to_json(config)?)?)?;
            config["enabled"] = true.into();
            if get_string(&config, "/accessMode").is_none() {
                let stored = endpoint.get(id).await?;
                config["accessMode"] = get_string(&stored, "/accessMode").unwrap_or("unrestricted").into();
                if config.get("allowedPrincipalIds").is_none() && stored["allowedPrincipalIds"].is_array() {
                    config["allowedPrincipalIds"] = stored["allowedPrincipalIds"].clone();
                }
            }
            let input = json!({key: config, "username": username, "password": password.into(), "enabled": true});
            let request = endpoint.build_item_request(Method::POST, id).query("action", "testAndApply");
            endpoint.redact_errors(request, &config).json(&input).send().await?;
            self.config().await
        };
        self.run_with_deadline(pin!(call)).await
    }
}

impl Api<OidcClient> {
    /// Waits for the first secret of the OIDC client `id`, and returns it. Requires the server feature `oidc-provider`.
    pub async fn client_secret(&self, id: &str, wait: impl Into<Wait>) -> Result<Secret> {
        let client = self.endpoint.wait_ready(id, &wait.into()).await?;
        let name = get_string(&client, "/status/clientID")
            .ok_or_else(|| build_response_error(format!("oidcClient {id} has no client ID")))?;
        let secrets = Endpoint::new(self.client().clone(), ResourceType::steve("secret"), ApiScope::Server);
        let secret = secrets.get(&format!("cattle-oidc-client-secrets/{name}")).await?;
        let mut keys = client["status"]["clientSecrets"].as_object().into_iter().flat_map(|secrets| secrets.keys());
        let decoded =
            keys.find_map(|key| String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok());
        decoded
            .map(Secret::new)
            .ok_or_else(|| build_response_error(format!("the Secret of oidcClient {id} contains no client secret")))
    }
}
