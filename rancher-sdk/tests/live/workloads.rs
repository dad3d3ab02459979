use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rancher_sdk::models::*;
use rancher_sdk::{Resource, scope};
use serde_json::{Value, json};

use crate::lifecycle::{ANY_NONEMPTY_STRING, Location, locate_core_type, locate_management_type};
use crate::suite::{NAMESPACE, Suite, TestResult, create_wait, get_id};

const DESCRIPTION: &str = "field.cattle.io/description";

pub async fn run_cases(suite: &Suite) {
    suite.run_case("project", check_project(suite)).await;
    suite.run_case("namespace", check_namespace(suite)).await;
    suite.run_case("secret", check_secrets(suite)).await;
    suite.run_case("certificate", check_certificates(suite)).await;
    suite.run_case("registry", check_registries(suite)).await;
    suite.run_case("secret_v2", check_secret_v2(suite)).await;
    suite.run_case("config_map_v2", check_config_map(suite)).await;
    suite.run_case("storage_class_v2", check_storage_class(suite)).await;
}

fn create_pod_limit(count: &str) -> ResourceQuotaLimit {
    ResourceQuotaLimit::default().with_pods(count)
}

async fn check_project(suite: &Suite) -> TestResult {
    let quota = |count| ProjectResourceQuota::builder().limit(create_pod_limit(count)).build();
    let desired = Project::builder()
        .cluster_id(&suite.cluster)
        .name("live-project")
        .build()
        .with_resource_quota(quota("50"))
        .with_namespace_default_resource_quota(NamespaceResourceQuota::builder().limit(create_pod_limit("5")).build())
        .with_container_default_resource_limit(ContainerResourceLimit::default().with_limits_cpu("100m"));
    let spec = json!({
        "displayName": "live-project", "resourceQuota": {"limit": {"pods": "50"}},
        "namespaceDefaultResourceQuota": {"limit": {"pods": "5"}}, "containerDefaultResourceLimit": {"limitsCpu": "100m"},
    });
    let project = suite
        .create_object(suite.client.api(), locate_management_type("projects"), desired, json!({"spec": spec}))
        .await?
        .wait_until_ready()
        .await?;
    let changed = json!({"spec": {"resourceQuota": {"limit": {"pods": "60"}}, "namespaceDefaultResourceQuota": {"limit": {"pods": "5"}}}});
    let project = project.apply_change(|project| project.with_resource_quota(quota("60")), changed).await?;
    let clear = |project: Project| {
        project.clear_resource_quota().clear_namespace_default_resource_quota().clear_container_default_resource_limit()
    };
    let cleared = json!({"spec": {"resourceQuota": null, "namespaceDefaultResourceQuota": null, "containerDefaultResourceLimit": null}});
    project.apply_change(clear, cleared).await?.check_label_changes().await?.delete().await
}

fn wrap_annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

async fn check_namespace(suite: &Suite) -> TestResult {
    let (projects, limit) = (suite.client.api::<Project>(), "field.cattle.io/containerDefaultResourceLimit");
    let other = Project::builder().cluster_id(&suite.cluster).name("live-other").build();
    let other = get_id(&projects.create_and_wait(&other, create_wait()).await?);
    let desired =
        Namespace::builder().name("live-namespace").project_id(&suite.project).build().with_description("one");
    let expected = wrap_annotations(json!({DESCRIPTION: "one", "field.cattle.io/projectId": suite.project}));
    let api = suite.client.cluster_api(&suite.cluster);
    let namespace = suite
        .create_object(api, locate_core_type(&suite.cluster, "namespaces"), desired, expected)
        .await?
        .wait_until_ready()
        .await?;

    let limits = ContainerResourceLimit::default().with_limits_cpu("1");
    let changed = wrap_annotations(json!({DESCRIPTION: "one", limit: {"limitsCpu": "1"}}));
    let namespace =
        namespace.apply_change(|namespace| namespace.with_container_default_resource_limit(limits), changed).await?;
    let moved = wrap_annotations(json!({"field.cattle.io/projectId": other}));
    let namespace = namespace.apply_change(|namespace| namespace.with_project_id(&other), moved).await?;
    let clear = |namespace: Namespace| namespace.clear_description().clear_container_default_resource_limit();
    namespace
        .apply_change(clear, wrap_annotations(json!({DESCRIPTION: null, limit: null})))
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await?;
    Ok(projects.delete_and_wait(&other, create_wait()).await?)
}

/// The six types that a project stores as Secrets differ only in their data.
async fn check_project_secret<K>(suite: &Suite, cluster: &str, desired: K, expected: Value) -> TestResult
where
    K: Resource<Scope = scope::InProject>,
{
    let describe = |description: Value| {
        move |secret: K| {
            let mut secret = serde_json::to_value(secret).unwrap();
            secret["description"] = description;
            serde_json::from_value(secret).unwrap()
        }
    };
    let secret = suite
        .create_object(
            suite.client.project_api(&suite.project),
            locate_core_type(cluster, "secrets"),
            desired,
            expected.clone(),
        )
        .await?;
    let secret = secret.apply_change(describe("two".into()), wrap_annotations(json!({DESCRIPTION: "two"}))).await?;
    let secret = secret
        .apply_change(describe(Value::Null), wrap_annotations(json!({DESCRIPTION: null})))
        .await?
        .check_label_changes()
        .await?;
    secret.check(&expected).await?;
    secret.delete().await
}

async fn check_secrets(suite: &Suite) -> TestResult {
    let (data, expected) = ([("key", "dmFsdWU=")], json!({"type": "Opaque", "data": {"key": "dmFsdWU="}}));
    let desired = ProjectSecret::builder().data(data).name("live-secret").project_id(&suite.project).build();
    check_project_secret(suite, "local", desired, expected.clone()).await?;
    let desired =
        NamespacedSecret::builder().data(data).name("live-secret-2").namespace_id(NAMESPACE).project_id(&suite.project);
    check_project_secret(suite, &suite.cluster, desired.build(), expected).await
}

async fn check_certificates(suite: &Suite) -> TestResult {
    let pair = rcgen::generate_simple_self_signed(["live.invalid".to_owned()])?;
    let (certs, key) = (pair.cert.pem(), pair.signing_key.serialize_pem());
    let data = json!({"tls.crt": BASE64_STANDARD.encode(certs.trim()), "tls.key": BASE64_STANDARD.encode(key.trim())});
    let expected = json!({"type": "kubernetes.io/tls", "data": data});
    let desired = Certificate::builder().certs(&certs).key(&key).name("live-tls").project_id(&suite.project).build();
    check_project_secret(suite, "local", desired, expected.clone()).await?;
    let desired = NamespacedCertificate::builder().certs(certs).key(key).name("live-tls-2").namespace_id(NAMESPACE);
    check_project_secret(suite, &suite.cluster, desired.project_id(&suite.project).build(), expected).await
}

async fn check_registries(suite: &Suite) -> TestResult {
    let credentials = [("registry.invalid", RegistryCredential::default().with_username("user").with_password("pass"))];
    let config = r#"{"auths":{"registry.invalid":{"auth":"dXNlcjpwYXNz","password":"pass","username":"user"}}}"#;
    let expected = json!({"type": "kubernetes.io/dockerconfigjson", "data": {".dockerconfigjson": BASE64_STANDARD.encode(config)}});
    let desired =
        Registry::builder().name("live-registry").project_id(&suite.project).registries(credentials.clone()).build();
    check_project_secret(suite, "local", desired, expected.clone()).await?;
    let desired =
        NamespacedRegistry::builder().name("live-registry-2").namespace_id(NAMESPACE).project_id(&suite.project);
    check_project_secret(suite, &suite.cluster, desired.registries(credentials).build(), expected).await
}

async fn check_secret_v2(suite: &Suite) -> TestResult {
    let kind = "example.com/own";
    let desired = SecretV2::builder().string_data([("user", "u")]).name("live-v2").build();
    let desired = desired.with_namespace(NAMESPACE).with_secret_type(kind);
    let (api, location) = (suite.client.cluster_api(&suite.cluster), locate_core_type(&suite.cluster, "secrets"));
    let secret = suite.create_object(api, location, desired, json!({"type": kind, "data": {"user": "dQ=="}})).await?;
    let changed = json!({"type": kind, "data": {"user": "dQ==", "password": ANY_NONEMPTY_STRING}});
    let secret = secret.apply_change(|secret| secret.with_string_data([("password", "p")]), changed).await?;
    let clear = |secret: SecretV2| secret.clear_string_data().clear_data();
    secret.apply_change(clear, json!({"type": kind, "data": null})).await?.check_label_changes().await?.delete().await
}

async fn check_config_map(suite: &Suite) -> TestResult {
    let desired = ConfigMapV2::builder().data([("a", "1")]).name("live-v2").build().with_namespace(NAMESPACE);
    let (api, location) = (suite.client.cluster_api(&suite.cluster), locate_core_type(&suite.cluster, "configmaps"));
    let map = suite.create_object(api, location, desired, json!({"data": {"a": "1"}})).await?;
    let map = map.apply_change(|map| map.with_data([("empty", "")]), json!({"data": {"a": "1", "empty": ""}})).await?;
    map.apply_change(ConfigMapV2::clear_data, json!({"data": null})).await?.check_label_changes().await?.delete().await
}

async fn check_storage_class(suite: &Suite) -> TestResult {
    let desired =
        StorageClassV2::builder().provisioner("example.com/fast").name("live-class").build().with_mount_options(["ro"]);
    let location = Location { cluster: &suite.cluster, api: "apis/storage.k8s.io/v1", plural: "storageclasses" };
    let expected = json!({"provisioner": "example.com/fast", "mountOptions": ["ro"]});
    let class = suite.create_object(suite.client.cluster_api(&suite.cluster), location, desired, expected).await?;
    let class = class
        .apply_change(|class| class.with_allow_volume_expansion(true), json!({"allowVolumeExpansion": true}))
        .await?;
    let clear = |class: StorageClassV2| class.with_allow_volume_expansion(false).clear_mount_options();
    class
        .apply_change(clear, json!({"allowVolumeExpansion": false, "mountOptions": null}))
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}
