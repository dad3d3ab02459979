use rancher_sdk::models::*;
use rancher_sdk::{ErrorKind, Outcome};
use serde_json::json;

use crate::lifecycle::{ANY_NONEMPTY_STRING, locate_management_type, require_subset};
use crate::suite::{Suite, TestResult, create_wait, get_id, require};

pub async fn run_cases(suite: &Suite) {
    suite.run_case("cluster, cluster_proxy_config_v2", check_imported_cluster(suite)).await;
    suite.run_case("setting", check_setting(suite)).await;
    suite.run_case("feature", check_feature(suite)).await;
    suite.run_case("token", check_token(suite)).await;
}

async fn check_imported_cluster(suite: &Suite) -> TestResult {
    let tolerations = [Toleration::builder().key("dedicated").build().with_operator("Exists")];
    let desired = Cluster::builder()
        .name("live-imported")
        .build()
        .with_description("one")
        .with_imported_config(ImportedConfig::default().with_private_registry_url("registry.invalid"))
        .with_cluster_agent_deployment_customization(
            AgentDeploymentCustomization::default().with_append_tolerations(tolerations),
        );
    let spec = json!({
        "displayName": "live-imported", "description": "one", "importedConfig": {"privateRegistryURL": "registry.invalid"},
        "clusterAgentDeploymentCustomization": {"appendTolerations": [{"key": "dedicated", "operator": "Exists"}]},
    });
    let cluster = suite
        .create_object(suite.client.api(), locate_management_type("clusters"), desired, json!({"spec": spec}))
        .await?;
    check_proxy_config(suite, &cluster.id).await?;
    let variables = [EnvVar::builder().name("TZ").value("UTC").build()];
    let changed = json!({"spec": {"description": "one", "agentEnvVars": [{"name": "TZ", "value": "UTC"}]}});
    let cluster = cluster.apply_change(|cluster| cluster.with_agent_env_vars(variables), changed).await?;
    let clear = |cluster: Cluster| {
        cluster.clear_description().clear_agent_env_vars().clear_cluster_agent_deployment_customization()
    };
    let cleared =
        json!({"spec": {"description": null, "agentEnvVars": null, "clusterAgentDeploymentCustomization": null}});
    cluster.apply_change(clear, cleared).await?.check_label_changes().await?.delete().await
}

async fn check_proxy_config(suite: &Suite, cluster: &str) -> TestResult {
    let desired = ClusterProxyConfigV2::builder().enabled(true).cluster_id(cluster).build();
    let config = suite
        .create_object(
            suite.client.api(),
            locate_management_type("clusterproxyconfigs"),
            desired,
            json!({"enabled": true}),
        )
        .await?;
    config
        .apply_change(|config| config.with_enabled(false), json!({"enabled": false}))
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}

async fn check_setting(suite: &Suite) -> TestResult {
    let settings = suite.client.api::<Setting>();
    let desired = Setting::builder().name("live-setting").value("one").build();
    let custom = suite
        .create_object(settings.clone(), locate_management_type("settings"), desired, json!({"value": "one"}))
        .await?;
    custom
        .apply_change(|setting| setting.with_value("two"), json!({"value": "two"}))
        .await?
        .check_label_changes()
        .await?;
    settings.reset("live-setting").await?;
    require(settings.get_opt("live-setting").await?.is_none(), "reset did not delete the custom setting")?;

    let default = settings.value("ui-pl").await?;
    let built_in = suite.track_object(
        settings.clone(),
        locate_management_type("settings"),
        "ui-pl",
        Setting::builder().name("ui-pl").value("").build(),
    );
    built_in.apply_change(|setting| setting.with_value("Example"), json!({"value": "Example"})).await?;
    settings.reset("ui-pl").await?;
    require_subset(
        "",
        &json!({"value": null}),
        &suite.read_stored("local", "apis/management.cattle.io/v3/settings/ui-pl").await?,
    )?;
    require(settings.value("ui-pl").await? == default, "reset did not restore the default of ui-pl")
}

async fn check_feature(suite: &Suite) -> TestResult {
    let (features, name) = (suite.client.api::<Feature>(), "unsupported-storage-drivers");
    for (enabled, outcome) in [(true, Outcome::Updated), (true, Outcome::Unchanged), (false, Outcome::Updated)] {
        require(
            features.set(name, enabled, create_wait()).await?.outcome == outcome,
            format!("setting the feature to {enabled} did not return {outcome}"),
        )?;
        let stored = suite.read_stored("local", &format!("apis/management.cattle.io/v3/features/{name}")).await?;
        require_subset("", &json!({"spec": {"value": enabled}}), &stored)?;
    }
    Ok(())
}

async fn check_token(suite: &Suite) -> TestResult {
    let tokens = suite.client.api::<Token>();
    let token = tokens.create(&Token::default().with_description("live").with_ttl(3_600_000)).await?;
    let id = get_id(&token);
    let stored = suite.read_stored("local", &format!("apis/management.cattle.io/v3/tokens/{id}")).await?;
    require_subset("", &json!({"description": "live", "ttl": 3_600_000, "token": ANY_NONEMPTY_STRING}), &stored)?;
    require(tokens.get(&id).await?.token.is_none(), "`get` returned the token's secret")?;

    let token_client = suite.client.with_token(token.token.ok_or("the token has no value")?);
    token_client.api::<User>().me().await?;
    tokens.delete_and_wait(&id, create_wait()).await?;
    let is_rejected = || async {
        let is_rejected =
            token_client.api::<User>().me().await.is_err_and(|error| error.kind() == ErrorKind::Unauthorized);
        Ok::<_, rancher_sdk::Error>(if is_rejected {
            rancher_sdk::Check::Done(())
        } else {
            rancher_sdk::Check::pending("the token is accepted")
        })
    };
    Ok(create_wait().poll_until("the deleted token to be rejected", is_rejected).await?)
}
