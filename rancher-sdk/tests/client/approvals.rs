//! Approvals of losses other than machines: security settings, a provider's users, and a project's namespaces.

use rancher_sdk::models::*;
use rancher_sdk::{Approval, Deletion, ErrorKind, Impact, LossKind, ResourceType};

use crate::*;

#[track_caller]
pub fn assert_requires_approval<T: std::fmt::Debug>(result: rancher_sdk::Result<T>, expected_grant: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
    assert!(error.message().contains(&format!("({expected_grant})")), "{error}");
}

pub fn clone_with_approval<K: rancher_sdk::Resource>(api: &Api<K>, grants: &str) -> Api<K> {
    api.clone().with_approval(grants.parse().unwrap())
}

fn create_github_config() -> AuthConfigGithub {
    AuthConfigGithub::builder().client_id("id").client_secret("secret").build()
}

#[test]
fn approval_parses_kinds_and_names() {
    let expected = Approval::default().allow(LossKind::Volume).allow_named(LossKind::MachineDeletion, "a/b=c");
    assert_eq!(" volume ,machine-deletion = a/b=c,".parse::<Approval>().unwrap(), expected);
    let error = "machine-deleton".parse::<Approval>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.message().contains("machine-deleton") && error.message().contains("machine-deletion"), "{error}");
}

#[tokio::test]
async fn security_setting_requires_approval_only_for_removal() {
    const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
    let (mock, client) = start_mock().await;
    call_mock(
        &mock,
        "POST",
        "/v1/namespaces",
        json!({"metadata": {"name": "shop", "labels": {ENFORCE: "restricted"}}}),
    );
    let namespaces = client.cluster_api::<Namespace>("local");
    let grant = format!("security-setting=shop/labels.{ENFORCE}");
    let cleared = Namespace::default().with_name("shop").clear_labels();

    assert_eq!(namespaces.diff(&cleared).await.unwrap().get_max_impact(), Impact::LowersSecurity);
    assert_requires_approval(namespaces.apply(&cleared).await, &grant);
    assert_requires_approval(namespaces.update("shop", &cleared).await, &grant);
    assert_requires_approval(namespaces.edit("shop", |namespace| namespace.labels = None).await, &grant);
    let untyped = client.dynamic(ResourceType::steve("namespaces"));
    let result = untyped.update("shop", &json!({"metadata": {"labels": null}}).into()).await;
    assert_requires_approval(result, &format!("security-setting=shop/metadata.labels.{ENFORCE}"));
    assert_no_writes(&mock);

    namespaces.update("shop", &Namespace::default().with_labels([(ENFORCE, "baseline")])).await.unwrap();
    let namespace = clone_with_approval(&namespaces, &grant).update("shop", &cleared).await.unwrap();
    assert!(!namespace.labels.unwrap_or_default().contains_key(ENFORCE));
}

#[tokio::test]
async fn removing_hardening_profile_requires_approval() {
    let (_mock, client) = start_mock().await;
    let create_cluster = |config| {
        let cluster = ClusterV2::builder().name("edge").kubernetes_version("v1.30.5+rke2r1").build();
        cluster.with_rke_config(RkeConfig::default().with_machine_global_config(config))
    };
    let (clusters, options) = (client.api::<ClusterV2>(), rancher_sdk::ApplyOptions::default().replace_maps());
    clusters.apply(&create_cluster(json!({"cni": "calico", "profile": "cis", "debug": true}))).await.unwrap();
    clusters.apply_with(&create_cluster(json!({"cni": "calico", "profile": "cis"})), options).await.unwrap();
    let result = clusters.apply_with(&create_cluster(json!({"cni": "calico"})), options).await;
    assert_requires_approval(result, "security-setting=edge/rkeConfig.machineGlobalConfig.profile");
}

#[tokio::test]
async fn outdated_etcd_restore_requires_approval() {
    let (_mock, client) = start_mock().await;
    let create_cluster = |snapshot: &str, generation: i64| -> ClusterV2 {
        let config = json!({"etcdSnapshotRestore": {"name": snapshot, "generation": generation}});
        let cluster = ClusterV2::builder().name("edge").kubernetes_version("v1.30.5+rke2r1").build();
        cluster.with_rke_config(serde_json::from_value::<RkeConfig>(config).unwrap())
    };
    client.api().apply(&create_cluster("monday", 1)).await.unwrap();
    client.api().apply(&create_cluster("friday", 2)).await.unwrap();
    assert_requires_approval(client.api().apply(&create_cluster("monday", 1)).await, "etcd-data=edge");
}

#[tokio::test]
async fn disabling_provider_by_update_requires_approval() {
    let (mock, client) = start_mock().await;
    let providers = client.api::<AuthConfigGithub>();
    providers.apply(&create_github_config().with_enabled(true)).await.unwrap();
    mock.clear_requests();
    let disabled = create_github_config().with_enabled(false);
    assert_requires_approval(providers.apply(&disabled).await, "external-users=github");
    assert_requires_approval(providers.edit("github", |config| config.enabled = None).await, "external-users=github");
    assert_no_writes(&mock);
    let applied = clone_with_approval(&providers, "external-users=github").apply(&disabled).await.unwrap();
    assert_ne!(applied.object.enabled, Some(true));
}

#[tokio::test]
async fn builder_defaults_keep_stored_access_mode() {
    let (mock, client) = start_mock().await;
    let providers = client.api::<AuthConfigGithub>();
    let applied = providers.apply(&create_github_config().with_enabled(true)).await.unwrap();
    assert_eq!(applied.object.access_mode, Some(AccessMode::Unrestricted));
    providers.apply(&create_github_config().with_access_mode(AccessMode::Required)).await.unwrap();
    let applied = providers.apply(&create_github_config().with_hostname("github.example")).await.unwrap();
    assert_eq!(applied.object.access_mode, Some(AccessMode::Required));
    let result = providers.apply(&create_github_config().clear_access_mode()).await;
    assert_requires_approval(result, "security-setting=github/accessMode");
    providers.disable().await.unwrap();

    let restriction =
        json!({"type": "openLdapConfig", "accessMode": "required", "allowedPrincipalIds": ["local://u-1"]});
    call_mock(&mock, "PUT", "/v3/openldapconfigs/openldap", restriction);
    let directory = AuthConfigOpenLdap::builder().servers(["ldap.invalid"]).service_account_distinguished_name("cn=a");
    let directory = directory.service_account_password("secret").user_search_base("dc=example").build();
    client.api().test_and_enable(&directory, "ann", "secret").await.unwrap();
    let sent = &mock.writes().last().unwrap().json()["ldapConfig"];
    assert_eq!((&sent["accessMode"], &sent["allowedPrincipalIds"]), (&json!("required"), &json!(["local://u-1"])));
}

#[tokio::test]
async fn builder_defaults_keep_stored_feature_value_and_namespace() {
    let (mock, client) = start_mock().await;
    client.api().apply(&Feature::builder().name("fleet").build().with_value(true)).await.unwrap();
    let applied = client.api().apply(&Feature::builder().name("fleet").build().with_labels([("a", "b")])).await;
    assert_eq!(applied.unwrap().object.value, Some(true));

    call_mock(&mock, "POST", "/v1/configmaps", json!({"metadata": {"name": "settings", "namespace": "kube-system"}}));
    let patch = build_config_map("settings", &[("a", "1")]);
    let updated = client.cluster_api("local").update("kube-system/settings", &patch).await.unwrap();
    assert_eq!(updated.metadata.unwrap().namespace.as_deref(), Some("kube-system"));
}

#[tokio::test]
async fn deleting_project_requires_approval_for_cascaded_namespaces() {
    let (mock, client) = start_mock().await;
    let projects = client.api::<Project>();
    let project_id = projects.create(&build_local_project("shop")).await.unwrap().id.unwrap();
    client
        .cluster_api("local")
        .create(&Namespace::builder().name("web").project_id(&project_id).build())
        .await
        .unwrap();
    // Without a creator, Rancher only detaches it.
    let metadata = json!({"name": "detached", "annotations": {"field.cattle.io/projectId": project_id}});
    call_mock(&mock, "POST", "/v1/namespaces", json!({"metadata": metadata}));
    mock.clear_requests();

    assert_requires_approval(projects.delete(&project_id).await, "foreign-object=web");
    let untyped = client.dynamic(ResourceType::steve("management.cattle.io.project"));
    assert_requires_approval(untyped.delete(&project_id.replace(':', "/")).await, "foreign-object=web");
    assert_no_writes(&mock);
    assert_ne!(
        clone_with_approval(&projects, "foreign-object=web").delete(&project_id).await.unwrap(),
        Deletion::Absent
    );
}
