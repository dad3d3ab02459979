//! Edits that remove part of an object, or that could change omitted fields on the server.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rancher_sdk::models::*;
use rancher_sdk::{ApplyOptions, Outcome};
use serde_json::json;

use crate::lifecycle::{locate_core_type, locate_management_type};
use crate::provisioning::create_aws_credential;
use crate::suite::{NAMESPACE, Suite, TestResult, create_wait, get_id, require};

pub async fn run_cases(suite: &Suite) {
    suite.run_case("edit: flags that are set", check_omitted_booleans(suite)).await;
    suite.run_case("edit: a key of a secret", check_secret_key_removal(suite)).await;
    suite.run_case("edit: one of two registries", check_registry_removal(suite)).await;
    suite.run_case("edit: a credential's secret and region", check_credential_rotation(suite)).await;
    suite.run_case("edit: a role's rules for one namespace", check_namespaced_rules(suite)).await;
    suite.run_case("edit: a cluster with every option", check_cluster_options(suite)).await;
    suite.run_case("edit: quotas", check_quotas(suite)).await;
}

async fn check_secret_key_removal(suite: &Suite) -> TestResult {
    let api = suite.client.project_api::<NamespacedSecret>(&suite.project);
    let desired = NamespacedSecret::builder().data([("a", "MQ==")]).name("live-edit").namespace_id(NAMESPACE);
    let desired = desired.project_id(&suite.project).build();
    let secret = suite
        .create_object(api.clone(), locate_core_type(&suite.cluster, "secrets"), desired.clone(), json!({}))
        .await?;
    api.update(&secret.id, &NamespacedSecret::default().with_data([("b", "Mg==")])).await?;
    secret.check(&json!({"data": {"a": "MQ==", "b": "Mg=="}})).await?;
    api.edit(&secret.id, |secret| drop(secret.data_mut().remove("b"))).await?;
    secret.check(&json!({"data": {"a": "MQ==", "b": null}})).await?;
    secret.delete().await
}

async fn check_registry_removal(suite: &Suite) -> TestResult {
    let api = suite.client.project_api::<Registry>(&suite.project);
    let registry = |addresses: &[&str]| {
        let credential = RegistryCredential::default().with_username("user").with_password("pass");
        let credentials = addresses.iter().map(|address| (*address, credential.clone()));
        Registry::builder().name("live-edit").project_id(&suite.project).registries(credentials).build()
    };
    let secret = suite
        .create_object(api.clone(), locate_core_type("local", "secrets"), registry(&["a.invalid"]), json!({}))
        .await?;
    api.apply_with(&registry(&["a.invalid", "b.invalid"]), ApplyOptions::default().send_write_only()).await?;
    api.apply_with(&registry(&["a.invalid"]), ApplyOptions::default().send_write_only().replace_maps()).await?;
    let config = r#"{"auths":{"a.invalid":{"auth":"dXNlcjpwYXNz","password":"pass","username":"user"}}}"#;
    secret.check(&json!({"data": {".dockerconfigjson": BASE64_STANDARD.encode(config)}})).await?;
    secret.delete().await
}

async fn check_credential_rotation(suite: &Suite) -> TestResult {
    let api = suite.client.api::<CloudCredential>();
    let secret = suite
        .create_object(
            api.clone(),
            locate_core_type("local", "secrets"),
            create_aws_credential("live-edit", "eu-north-1"),
            json!({}),
        )
        .await?;
    let keys =
        Amazonec2CredentialConfig::builder().access_key("access").secret_key("rotated").build().clear_default_region();
    let rotated = CloudCredential::builder().name("live-edit").driver_config(keys).build();
    let data = |text| json!({"data": {"amazonec2credentialConfig-secretKey": BASE64_STANDARD.encode(text), "amazonec2credentialConfig-defaultRegion": null}});
    let secret = secret.apply_change(|_| rotated.clone(), data("secret")).await?;
    api.apply_with(&rotated, ApplyOptions::default().send_write_only()).await?;
    secret.check(&data("rotated")).await?;
    secret.delete().await
}

async fn check_namespaced_rules(suite: &Suite) -> TestResult {
    let api = suite.client.api::<GlobalRole>();
    let rules = vec![PolicyRule::default().with_api_groups([""]).with_resources(["pods"]).with_verbs(["get"])];
    let desired = GlobalRole::builder().name("live-edit").build().with_namespaced_rules([("default", rules.clone())]);
    let role = suite.create_object(api.clone(), locate_management_type("globalroles"), desired, json!({})).await?;
    api.update(&role.id, &GlobalRole::default().with_namespaced_rules([("kube-public", rules)])).await?;
    role.check(&json!({"namespacedRules": {"default": [{"verbs": ["get"]}], "kube-public": [{"verbs": ["get"]}]}}))
        .await?;
    api.edit(&role.id, |role| drop(role.namespaced_rules_mut().remove("kube-public"))).await?;
    role.check(&json!({"namespacedRules": {"default": [{"verbs": ["get"]}], "kube-public": null}})).await?;
    role.check_label_changes().await?.delete().await
}

async fn check_cluster_options(suite: &Suite) -> TestResult {
    let limits = ResourceRequirements::default().with_limits([("cpu", "1"), ("memory", "1Gi")]);
    let desired = Cluster::builder()
        .name("live-edit")
        .build()
        .with_enable_network_policy(true)
        .with_docker_root_dir("/data/docker")
        .with_default_pod_security_admission_configuration_template_name("rancher-restricted")
        .with_default_cluster_role_for_project_members("cluster-member")
        .with_agent_env_vars([EnvVar::builder().name("TZ").value("UTC").build()])
        .with_imported_config(ImportedConfig::default().with_private_registry_url("registry.invalid"))
        .with_fleet_agent_deployment_customization(
            AgentDeploymentCustomization::default().with_override_resource_requirements(limits),
        );
    let (api, expected) = (
        suite.client.api::<Cluster>(),
        json!({"spec": {"enableNetworkPolicy": true, "dockerRootDir": "/data/docker"}}),
    );
    let cluster =
        suite.create_object(api.clone(), locate_management_type("clusters"), desired, expected.clone()).await?;
    let endpoint = LocalClusterAuthEndpoint::default().with_enabled(true).with_fqdn("api.invalid");
    let cluster = cluster
        .apply_change(|cluster| cluster.with_local_cluster_auth_endpoint(endpoint), expected)
        .await?
        .check_label_changes()
        .await?;

    let drop_memory = |cluster: &mut Cluster| {
        cluster
            .fleet_agent_deployment_customization_mut()
            .override_resource_requirements_mut()
            .limits_mut()
            .remove("memory");
    };
    api.edit(&cluster.id, drop_memory).await?;
    let limits = json!({"overrideResourceRequirements": {"limits": {"cpu": "1", "memory": null}}});
    let without_memory = |mut cluster: Cluster| {
        drop_memory(&mut cluster);
        cluster.with_description("two")
    };
    cluster
        .apply_change(without_memory, json!({"spec": {"fleetAgentDeploymentCustomization": limits}}))
        .await?
        .start_deletion()
        .await
}

async fn check_quotas(suite: &Suite) -> TestResult {
    let limit = |pods: &str| ResourceQuotaLimit::default().with_pods(pods).with_secrets(pods);
    let quota = |pods| NamespaceResourceQuota::builder().limit(limit(pods)).build();
    let desired = Project::builder().cluster_id(&suite.cluster).name("live-edit").build();
    let desired = desired.with_resource_quota(ProjectResourceQuota::builder().limit(limit("50")).build());
    let desired = desired.with_namespace_default_resource_quota(quota("5")).with_description("kept");
    let desired = desired.with_container_default_resource_limit(ContainerResourceLimit::default().with_limits_cpu("1"));
    let project = suite
        .create_object(suite.client.api(), locate_management_type("projects"), desired, json!({}))
        .await?
        .wait_until_ready()
        .await?;

    let desired =
        Namespace::builder().name("live-edit").project_id(&project.id).build().with_resource_quota(quota("7"));
    let stored = |pods| json!({"metadata": {"annotations": {"field.cattle.io/resourceQuota": {"limit": {"pods": pods, "secrets": "7"}}}}});
    let api = suite.client.cluster_api(&suite.cluster);
    let namespace = suite
        .create_object(api, locate_core_type(&suite.cluster, "namespaces"), desired, stored("7"))
        .await?
        .wait_until_ready()
        .await?;
    let only_pods = NamespaceResourceQuota::builder().limit(ResourceQuotaLimit::default().with_pods("8")).build();
    let namespace = namespace
        .apply_change(|namespace| namespace.with_resource_quota(only_pods), stored("8"))
        .await?
        .check_label_changes()
        .await?;
    let project = project.check_label_changes().await?;
    namespace.delete().await?;
    project.delete().await
}

/// A PUT that leaves a boolean out must not reset it to its default.
async fn check_omitted_booleans(suite: &Suite) -> TestResult {
    let user = User::builder().password("the-first-password").username("live-edit").build();
    let (user, expected) = (
        user.with_enabled(false).with_must_change_password(true),
        json!({"enabled": false, "mustChangePassword": true}),
    );
    suite
        .create_object(suite.client.api(), locate_management_type("users"), user, expected)
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await?;

    let role =
        RoleTemplate::builder().name("live-edit").build().with_context("cluster").with_hidden(true).with_locked(true);
    let (api, expected) = (suite.client.api::<RoleTemplate>(), json!({"hidden": true, "locked": true}));
    let role = suite
        .create_object(api.clone(), locate_management_type("roletemplates"), role, expected)
        .await?
        .check_label_changes()
        .await?;

    // Applying an object exactly as it was read changes nothing.
    require(
        api.apply(&api.get(&role.id).await?).await?.outcome == Outcome::Unchanged,
        "applying the stored role template changed it",
    )?;
    Ok(api.delete_and_wait(&get_id(&api.get(&role.id).await?), create_wait()).await?)
}
