use rancher_sdk::models::*;
use rancher_sdk::{AuthProvider, Check, DirectoryProvider, ErrorKind};
use serde_json::{Value, json};

use crate::lifecycle::{ANY_NONEMPTY_STRING, TrackedObject, locate_management_type};
use crate::suite::{Suite, TestResult, create_wait, get_id, require};

/// The four SAML providers, and the three of OIDC, have the same fields under different types.
macro_rules! saml {
    ($model:ident, $url:expr) => {
        $model::builder()
            .display_name_field("name")
            .groups_field("groups")
            .idp_metadata_content("<EntityDescriptor/>")
            .rancher_api_host($url)
            .sp_cert("certificate")
            .sp_key("secret")
            .uid_field("uid")
            .user_name_field("user")
            .build()
    };
}

macro_rules! oidc {
    ($model:ident, $url:expr) => {
        $model::builder().client_id("id").client_secret("secret").issuer($url).rancher_url($url).build()
    };
}

pub async fn run_cases(suite: &Suite) {
    let url = &suite.external_server.uri();
    suite.run_case("auth_config_adfs", check_provider(suite, saml!(AuthConfigAdfs, url))).await;
    suite.run_case("auth_config_keycloak", check_provider(suite, saml!(AuthConfigKeycloak, url))).await;
    suite.run_case("auth_config_okta", check_provider(suite, saml!(AuthConfigOkta, url))).await;
    suite.run_case("auth_config_ping", check_provider(suite, saml!(AuthConfigPing, url))).await;
    suite.run_case("auth_config_generic_oidc", check_provider(suite, oidc!(AuthConfigGenericOidc, url))).await;
    suite.run_case("auth_config_keycloak_oidc", check_provider(suite, oidc!(AuthConfigKeycloakOidc, url))).await;
    let host = suite.external_server.address();
    let github =
        AuthConfigGithub::builder().client_id("id").client_secret("secret").build().with_hostname(host.to_string());
    suite.run_case("auth_config_github", check_provider(suite, github)).await;
    let azure = AuthConfigAzureAd::builder().application_id("id").application_secret("secret").auth_endpoint(url);
    let azure =
        azure.graph_endpoint(url).rancher_url(url).tenant_id("tenant").token_endpoint(url).build().with_endpoint(url);
    suite.run_case("auth_config_azuread", check_provider(suite, azure)).await;
    if !suite.is_2_11 {
        suite.run_case("auth_config_cognito", check_provider(suite, oidc!(AuthConfigCognito, url))).await;
        let app = AuthConfigGithubapp::builder()
            .app_id("1")
            .client_id("id")
            .client_secret("secret")
            .private_key("secret")
            .build();
        suite.run_case("auth_config_githubapp", check_provider(suite, app.with_hostname(host.to_string()))).await;
        suite.run_case("oidc_client", check_oidc_client(suite)).await;
    }
    run_directory_cases(suite).await;
}

async fn run_directory_cases(suite: &Suite) {
    let (servers, port) =
        ([suite.external_server.address().ip().to_string()], i64::from(suite.external_server.address().port()));
    let active = AuthConfigActiveDirectory::builder().servers(&servers).service_account_password("secret");
    let active = active.service_account_username("rancher").user_search_base("dc=example").build().with_port(port);
    suite.run_case("auth_config_activedirectory", check_directory(suite, active)).await;
    let ipa = AuthConfigFreeIpa::builder().servers(&servers).service_account_distinguished_name("cn=rancher");
    let ipa = ipa.service_account_password("secret").user_search_base("dc=example").build().with_port(port);
    suite.run_case("auth_config_freeipa", check_directory(suite, ipa)).await;
    let ldap = AuthConfigOpenLdap::builder().servers(&servers).service_account_distinguished_name("cn=rancher");
    let ldap = ldap.service_account_password("secret").user_search_base("dc=example").build().with_port(port);
    suite.run_case("auth_config_openldap", check_directory(suite, ldap)).await;
}

fn create_field_setter<K: AuthProvider>(key: &'static str, value: Value) -> impl FnOnce(K) -> K {
    move |config| {
        let mut config = serde_json::to_value(config).unwrap();
        config[key] = value;
        serde_json::from_value(config).unwrap()
    }
}

/// Applies a config, and checks that each of its fields is stored. A secret is stored as a reference to a Secret.
async fn apply_config<K: AuthProvider>(suite: &Suite, desired: K) -> TestResult<TrackedObject<'_, K>> {
    let api = suite.client.api::<K>();
    let mut expected = serde_json::to_value(&desired)?;
    for value in
        expected.as_object_mut().into_iter().flat_map(|config| config.values_mut()).filter(|value| *value == "secret")
    {
        *value = ANY_NONEMPTY_STRING.into();
    }
    let id = get_id(&api.config().await?);
    let config = suite
        .track_object(api, locate_management_type("authconfigs"), &id, desired)
        .apply_change(|config| config, expected.clone())
        .await?;
    let principals = json!([format!("local://{}", suite.user)]);
    let config = config
        .apply_change(
            create_field_setter("allowedPrincipalIds", principals.clone()),
            json!({"allowedPrincipalIds": principals}),
        )
        .await?;
    let config = config
        .apply_change(create_field_setter("allowedPrincipalIds", Value::Null), json!({"allowedPrincipalIds": null}))
        .await?;
    config.check(&expected).await.map(|()| config)
}

async fn check_provider<K: AuthProvider>(suite: &Suite, desired: K) -> TestResult {
    let configured = apply_config(suite, create_field_setter("enabled", true.into())(desired)).await.map(drop);
    // Only one provider can be enabled, so disable this one even after a failure.
    let disabled = check_disable::<K>(suite).await;
    configured.and(disabled)
}

async fn check_disable<K: AuthProvider>(suite: &Suite) -> TestResult {
    let api = suite.client.api::<K>();
    require(api.disable().await?, "the provider was not enabled")?;
    let is_disabled =
        |config: &K| if json!(config)["enabled"] == true { Check::pending("enabled") } else { Check::Done(()) };
    api.wait_until(&get_id(&api.config().await?), create_wait(), is_disabled).await?;
    require(!api.disable().await?, "the second `disable` reported a change")
}

async fn check_directory<K: DirectoryProvider>(suite: &Suite, desired: K) -> TestResult {
    apply_config(suite, desired.clone()).await?;
    let api = suite.client.api::<K>();
    let untested = api.apply(&create_field_setter("enabled", true.into())(desired.clone())).await;
    require(
        untested.is_err_and(|error| error.kind() == ErrorKind::Refused),
        "apply enabled the directory provider without a login test",
    )?;
    match api.test_and_enable(&desired, "tester", "the-tester's-password").await {
        Ok(_) if suite.mock.is_some() => check_disable::<K>(suite).await,
        // The address is not an LDAP server, so a real Rancher accepts the config and then fails to log in.
        Err(error) if suite.mock.is_none() && error.field().is_none() => {
            println!("test_and_enable returned {error}");
            require(json!(api.config().await?)["enabled"] != true, "a failed test enabled the provider")
        }
        other => Err(format!("test_and_enable returned {other:?}").into()),
    }
}

async fn check_oidc_client(suite: &Suite) -> TestResult {
    let (api, uri) = (suite.client.api::<OidcClient>(), format!("{}/callback", suite.external_server.uri()));
    let desired = OidcClient::builder().redirect_uris([&uri]).build().with_name("live").with_description("one");
    let client = suite
        .create_object(
            api.clone(),
            locate_management_type("oidcclients"),
            desired,
            json!({"spec": {"redirectURIs": [uri]}}),
        )
        .await?;
    // A real server creates the secret only with the feature `oidc-provider`, which needs a restart.
    if suite.mock.is_some() || suite.client.api::<Feature>().get("oidc-provider").await?.value == Some(true) {
        require(!api.client_secret(&client.id, create_wait()).await?.expose().is_empty(), "the secret is empty")?;
        println!("the client's secret was read");
    }
    let changed = json!({"spec": {"tokenExpirationSeconds": 900}});
    let client = client.apply_change(|client| client.with_token_expiration_seconds(900), changed).await?;
    client
        .apply_change(OidcClient::clear_description, json!({"spec": {"description": null}}))
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}
