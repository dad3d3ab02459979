//! `apply` and `diff`.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rancher_sdk::models::*;
use rancher_sdk::{ApplyOptions, ErrorKind, Outcome, Resource};
use serde_json::json;

use crate::*;

/// Applies `object` and runs the controllers. Asserts that neither `object` nor the stored object causes another write.
async fn assert_converges<K: Resource>(mock: &MockRancher, api: &Api<K>, object: &K) -> K {
    api.apply(object).await.unwrap();
    mock.settle();
    mock.clear_requests();
    let second_apply = api.apply(object).await.unwrap();
    let expected_outcome = if second_apply.not_compared.is_empty() { Outcome::Unchanged } else { Outcome::NotCompared };
    assert_eq!((second_apply.outcome, second_apply.changes), (expected_outcome, vec![]));
    assert_eq!(api.diff(&second_apply.object).await.unwrap().changes, vec![]);
    assert_no_writes(mock);
    second_apply.object
}

#[tokio::test]
async fn second_apply_writes_nothing() {
    for version in VERSIONS {
        let (mock, client) = start_mock_version(version).await;
        let toleration = Toleration::builder().key("k").build().with_operator("Exists").with_value("");
        let agent = AgentDeploymentCustomization::default().with_append_tolerations([toleration]);
        let edge = build_named_cluster("edge")
            .with_description("trimmed\n")
            .with_cluster_agent_deployment_customization(agent);
        assert_converges(&mock, &client.api(), &edge.clear_agent_env_vars().clear_docker_root_dir()).await;
        let project = assert_converges(&mock, &client.api(), &build_local_project("shop")).await.id.unwrap();
        let user = User::builder().username("ann").password("a-long-password").build();
        let user = assert_converges(&mock, &client.api(), &user).await.id.unwrap();
        let binding = ProjectRoleTemplateBinding::builder().project_id(&project).role_template_id("read-only").build();
        assert_converges(&mock, &client.api(), &binding.with_user_id(user)).await;
        let secret = SecretV2::builder().name("login").string_data([("username", "u")]).build();
        let secret = secret.with_secret_type("kubernetes.io/basic-auth");
        let secret = assert_converges(&mock, &client.cluster_api("local"), &secret).await;
        assert_eq!(secret.secret_type.as_deref(), Some("kubernetes.io/basic-auth"));
        let secret = ProjectSecret::builder().data([("k", "dg==")]).name("shared").project_id(&project).build();
        assert_converges(&mock, &client.project_api(&project), &secret).await;
        for value in ["Example", ""] {
            assert_converges(&mock, &client.api(), &Setting::builder().name("ui-pl").value(value).build()).await;
        }
    }
}

#[tokio::test]
async fn apply_converges_for_random_clusters() {
    let optional_string = || prop::option::of("[ab ]{0,2}");
    let labels = prop::collection::btree_map("[ab]", "[ab]?", 0..3);
    let tolerations = prop::option::of(prop::collection::vec((optional_string(), prop::option::of(0..2_i64)), 0..3));
    let clusters = (optional_string(), labels, tolerations, any::<bool>()).prop_map(
        |(description, labels, tolerations, should_clear)| {
            let mut desired = if should_clear {
                build_named_cluster("edge").clear_description().clear_cluster_agent_deployment_customization()
            } else {
                build_named_cluster("edge")
            };
            desired.description = description;
            if let Some(tolerations) = tolerations {
                let tolerations = tolerations.into_iter().map(|(value, seconds)| {
                    let mut toleration = Toleration::builder().key("k").build();
                    (toleration.value, toleration.toleration_seconds) = (value, seconds);
                    toleration
                });
                *desired.cluster_agent_deployment_customization_mut().append_tolerations_mut() = tolerations.collect();
            }
            desired.with_labels(labels)
        },
    );
    let (mock, client) = start_mock().await;
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    for _ in 0..40 {
        let desired = clusters.new_tree(&mut runner).unwrap().current();
        let result = assert_converges(&mock, &client.api(), &desired).await;
        let list_seconds = |cluster: &Cluster| {
            let tolerations = cluster.cluster_agent_deployment_customization.as_ref()?.append_tolerations.as_ref()?;
            Some(tolerations.iter().map(|toleration| toleration.toleration_seconds).collect::<Vec<_>>())
        };
        assert!(
            list_seconds(&desired).is_none_or(|desired| desired == list_seconds(&result).unwrap_or_default()),
            "{desired:?}"
        );
    }
}

#[tokio::test]
async fn diff_lists_changes_and_redacts_secrets() {
    let (mock, client) = start_mock().await;
    let secrets = client.cluster_api::<SecretV2>("local");
    let secret = |password| SecretV2::builder().name("login").string_data([("password", password)]).build();
    assert_eq!(secrets.diff(&secret("one")).await.unwrap().outcome, Outcome::Created);
    assert_no_writes(&mock);
    secrets.apply(&secret("one")).await.unwrap();
    let diff = secrets.diff(&secret("two").with_labels([("a", "b")])).await.unwrap();
    assert_eq!(diff.to_string(), "~ data.password: \"<redacted>\" -> \"<redacted>\"\n+ metadata.labels.a: \"b\"\n");
}

#[tokio::test]
async fn apply_removes_map_keys_only_with_replace_maps() {
    let (_mock, client) = start_mock().await;
    let maps = get_config_map_api(&client);
    maps.apply(&build_config_map("settings", &[("a", "1"), ("b", "2")]).with_labels([("foreign", "x")])).await.unwrap();
    let reduced_map = build_config_map("settings", &[("a", "1")]).with_labels([("own", "x")]);
    assert_eq!(maps.apply(&reduced_map).await.unwrap().object.data.unwrap().len(), 2);
    let replaced = maps.apply_with(&reduced_map, ApplyOptions::default().replace_maps()).await.unwrap().object;
    assert_eq!((replaced.data.unwrap().len(), replaced.metadata.unwrap().labels.unwrap().len()), (1, 2));
}

#[tokio::test]
async fn apply_removes_field_omitted_from_list_item() {
    let (_mock, client) = start_mock().await;
    let rule = PolicyRule::default().with_verbs(["get"]).with_resources(["pods"]).with_api_groups([""]);
    let role = |rule| GlobalRole::builder().name("reader").build().with_rules([rule]);
    client.api().apply(&role(rule.clone().with_resource_names(["one"]))).await.unwrap();
    assert_eq!(client.api().apply(&role(rule)).await.unwrap().object.rules.unwrap()[0].resource_names, None);
}

#[tokio::test]
async fn apply_sends_password_on_create_or_with_send_write_only() {
    let (mock, client) = start_mock().await;
    let user = |password| User::builder().username("ann").password(password).build();
    let id = client.api().apply(&user("the-first-password")).await.unwrap().object.id.unwrap();
    let can_log_in = async |password| client.log_in(&rancher_sdk::Login::local("ann", password)).await.is_ok();

    client.api().apply(&user("the-second-password").with_description("d")).await.unwrap();
    assert!(can_log_in("the-first-password").await);
    mock.clear_requests();
    client.api().apply_with(&user("the-second-password"), ApplyOptions::default().send_write_only()).await.unwrap();
    assert_eq!(take_writes(&mock), [format!("POST /v3/users/{id}?action=setpassword")]);
    assert!(can_log_in("the-second-password").await);
}

#[tokio::test]
async fn apply_sends_secret_key_with_changed_access_key() {
    let (mock, client) = start_mock().await;
    let credential = |key: &str, region: &str| {
        let keys = Amazonec2CredentialConfig::builder().access_key(key).secret_key("secret").build();
        let config = CloudCredentialConfig::Amazonec2(keys.with_default_region(region).into());
        CloudCredential::builder().name("aws").driver_config(config).build()
    };
    let sent_secret = || mock.writes().last().unwrap().json()["amazonec2credentialConfig"]["secretKey"].is_string();
    assert_converges(&mock, &client.api(), &credential("one", "north")).await;
    client.api().apply(&credential("one", "south")).await.unwrap();
    assert!(!sent_secret());
    client.api().apply(&credential("two", "south")).await.unwrap();
    assert!(sent_secret());
}

#[tokio::test]
async fn apply_rejects_ambiguous_or_missing_identity() {
    let (mock, client) = start_mock().await;
    for _ in 0..2 {
        call_mock(&mock, "POST", "/v3/projects", json!({"clusterId": "local", "name": "twin"}));
    }
    assert_eq!(client.api().apply(&build_local_project("twin")).await.unwrap_err().kind(), ErrorKind::Ambiguous);
    let binding_without_subject = GlobalRoleBinding::builder().global_role_id("user").build();
    assert_eq!(client.api().apply(&binding_without_subject).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_no_writes(&mock);
}

#[tokio::test]
async fn get_opt_reports_missing_type_as_unsupported() {
    let (_mock, client) = start_mock().await;
    let error = client.api::<NodeTemplate>().get_opt("cattle-global-nt:nt-1").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    let error = client.api::<LinodeMachineConfig>().get_opt("pool").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
}

#[tokio::test]
async fn apply_reports_write_only_value_as_not_compared() {
    let (mock, client) = start_mock().await;
    let create_user = |password| User::builder().username("ann").password(password).build();
    let created = client.api().apply(&create_user("the-first-password")).await.unwrap();
    assert_eq!((created.outcome, created.not_compared.len()), (Outcome::Created, 0));
    mock.clear_requests();

    let diff = client.api().diff(&create_user("the-second-password")).await.unwrap();
    assert_eq!((diff.outcome, diff.is_empty()), (Outcome::NotCompared, true));
    assert_eq!(diff.to_string(), "? password: write-only, not compared\n");
    let applied = client.api().apply(&create_user("the-second-password")).await.unwrap();
    assert_eq!((applied.outcome, applied.not_compared), (Outcome::NotCompared, vec![vec!["password".to_owned()]]));
    let without_password = User::default().with_username("ann");
    assert_eq!(client.api().apply(&without_password).await.unwrap().outcome, Outcome::Unchanged);
    assert_no_writes(&mock);

    let applied = client.api().apply(&create_user("the-second-password").with_description("d")).await.unwrap();
    assert_eq!((applied.outcome, applied.not_compared.len()), (Outcome::Updated, 1));
}

#[tokio::test]
async fn apply_sends_secret_with_changed_account() {
    let (mock, client) = start_mock().await;
    for (config_type, id, account_key, secret_key) in [
        ("activeDirectoryConfig", "activedirectory", "serviceAccountUsername", "serviceAccountPassword"),
        ("openLdapConfig", "openldap", "serviceAccountDistinguishedName", "serviceAccountPassword"),
        ("freeIpaConfig", "freeipa", "serviceAccountDistinguishedName", "serviceAccountPassword"),
        ("azureADConfig", "azuread", "applicationId", "applicationSecret"),
        ("oktaConfig", "okta", "spCert", "spKey"),
        ("genericOIDCConfig", "genericoidc", "certificate", "privateKey"),
        ("githubAppConfig", "githubapp", "appId", "privateKey"),
    ] {
        let path = format!("/v3/{}s/{id}", config_type.to_lowercase());
        call_mock(&mock, "PUT", &path, json!({"type": config_type, "enabled": true, account_key: "first"}));
        let providers = client.dynamic(rancher_sdk::ResourceType::norman(config_type));
        let applied = providers.apply(&json!({account_key: "second", secret_key: "new"}).into()).await.unwrap();
        assert_eq!(mock.writes().last().unwrap().json()[secret_key], "new", "{config_type}");
        assert!(applied.not_compared.is_empty(), "{config_type}");
    }
}

#[tokio::test]
async fn create_adds_project_label_to_project_secret() {
    let (mock, client) = start_mock().await;
    let project_id = client.api().create(&build_local_project("shop")).await.unwrap().id.unwrap();
    let secret = ProjectSecret::builder().data([("k", "dg==")]).name("shared").project_id(&project_id).build();
    client.project_api(&project_id).create(&secret).await.unwrap();
    let labels = &mock.writes().last().unwrap().json()["labels"];
    assert_eq!(labels["management.cattle.io/project-scoped-secret"], project_id.strip_prefix("local:").unwrap());
}

#[tokio::test]
async fn apply_does_not_adopt_credential_of_other_user() {
    let (mock, client) = start_mock().await;
    let keys = Amazonec2CredentialConfig::builder().access_key("access").secret_key("secret").build();
    let credential = CloudCredential::builder().name("aws").driver_config(keys).build();
    let foreign_id = client.api().create(&credential).await.unwrap().id.unwrap();
    let path = format!("/k8s/clusters/local/api/v1/namespaces/{}", foreign_id.replace(':', "/secrets/"));
    let mut secret = get_stored(&mock, &path);
    secret["metadata"]["annotations"]["field.cattle.io/creatorId"] = "u-other".into();
    call_mock(&mock, "PUT", &path, secret);

    let created = client.api().apply(&credential).await.unwrap();
    assert_eq!(created.outcome, Outcome::Created);
    assert_eq!(client.api().apply(&credential).await.unwrap().object.id, created.object.id);
}
