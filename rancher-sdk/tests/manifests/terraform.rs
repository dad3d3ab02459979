//! Exports of a Terraform state.

use rancher_sdk::manifests::{ExportScope, TerraformState};

use super::export::seed_unowned_objects;
use super::*;

pub const NAMESPACED_KINDS: &str = "---\n\
    {kind: NamespacedSecret, cluster: local, project: shop, namespace: web, name: a, stringData: {a: hunter2}}\n---\n\
    {kind: NamespacedCertificate, cluster: local, project: shop, namespace: web, name: b, certs: c, key: hunter2}\n---\n\
    {kind: NamespacedRegistry, cluster: local, project: shop, namespace: web, name: c, \
      registries: {a.example: {username: ann, password: hunter2-a}, b.example: {username: ann, password: hunter2-b}}}\n";

fn format_state(resources: &[(&str, Value)]) -> Vec<u8> {
    let format_resource = |(type_name, attributes): &(&str, Value)| {
        let (mode, type_name) = type_name.strip_prefix("data.").map_or(("managed", *type_name), |name| ("data", name));
        json!({"mode": mode, "type": format!("rancher2_{type_name}"), "name": "a", "instances": [{"attributes": attributes}]})
    };
    json!({"version": 4, "resources": resources.iter().map(format_resource).collect::<Value>()}).to_string().into()
}

/// Returns resources with the IDs and attribute names of the provider's source.
fn list_resources(mock: &MockRancher) -> Vec<(&'static str, Value)> {
    let find_id = |target: &str| get_json(mock, target)["data"][0]["id"].as_str().unwrap().to_owned();
    let (project_id, cluster_id) =
        (find_id("/v3/projects?name=shop&clusterId=local"), find_id("/v3/clusters?name=edge"));
    let in_project = |collection: &str| find_id(&format!("/v3/project/{project_id}/{collection}"));
    let registries = ["a", "b"].map(
        |name| json!({"address": format!("{name}.example"), "username": "ann", "password": format!("hunter2-{name}")}),
    );
    vec![
        ("app_v2", json!({"id": "local.web/hello", "cluster_id": "local", "repo_name": "example", "wait": false})),
        ("auth_config_github", json!({"id": "github", "client_secret": "hunter2-secret"})),
        ("catalog_v2", json!({"id": "local.example", "cluster_id": "local"})),
        ("certificate", json!({"id": "web:b", "project_id": project_id, "namespace_id": "web", "key": "hunter2"})),
        (
            "cloud_credential",
            json!({"id": find_id("/v3/cloudcredentials"), "amazonec2_credential_config": [{"secret_key": "hunter2-key"}]}),
        ),
        ("cluster", json!({"id": cluster_id})),
        ("cluster_proxy_config_v2", json!({"id": format!("{cluster_id}/clusterproxyconfig")})),
        ("cluster_v2", json!({"id": "fleet-default/custom"})),
        ("config_map_v2", json!({"id": "local.web/settings", "cluster_id": "local"})),
        ("machine_config_v2", json!({"id": "fleet-default/a", "kind": "VmwarevsphereConfig"})),
        ("namespace", json!({"id": "web", "project_id": project_id})),
        ("project", json!({"id": project_id})),
        (
            "project_role_template_binding",
            json!({"id": find_id("/v3/projectroletemplatebindings?roleTemplateId=read-only")}),
        ),
        ("registry", json!({"id": "web:c", "project_id": project_id, "namespace_id": "web", "registries": registries})),
        ("secret", json!({"id": in_project("secrets?name=shared"), "project_id": project_id, "namespace_id": ""})),
        ("secret", json!({"id": "web:a", "project_id": project_id, "namespace_id": "web"})),
        ("secret_v2", json!({"id": "local.web/login", "cluster_id": "local"})),
        ("setting", json!({"id": "ui-pl"})),
        ("storage_class_v2", json!({"id": "local.fast", "cluster_id": "local"})),
        ("user", json!({"id": find_id("/v3/users?username=ann"), "password": "hunter2-password"})),
    ]
}

#[tokio::test]
async fn state_round_trips_with_write_only_values() {
    let source = start_mock().await;
    seed_unowned_objects(&source, &format!("{}{NAMESPACED_KINDS}", include_str!("every_kind.yaml"))).await;
    let mut resources = list_resources(&source);
    let object_count = resources.len();
    resources.extend([
        ("data.cluster", json!({"id": "local"})),
        ("token", json!({"id": "t"})),
        ("user", json!({"id": "u-deleted"})),
    ]);
    let state = TerraformState::parse(&format_state(&resources)).unwrap();
    let export = Export::create(&source.client(), ExportScope::Terraform(&state), "exported").await.unwrap();
    assert_eq!((export.object_count, export.warnings.len()), (object_count, 2), "{export:?}");
    assert!(!join_files(&export).contains("hunter2"));
    assert!(export.secrets.iter().all(|secret| secret.value.is_some()), "{:?}", export.secrets);
    let variables = list_variables(&export);
    let (_, password) = variables.iter().find(|(name, _)| name.ends_with("B_EXAMPLE_PASSWORD")).unwrap();
    assert_eq!(password.expose(), "hunter2-b");

    let manifests = load_export(&export).with_variables(variables);
    assert_only_adopts(&create_plan(&source, &manifests).await);
    let target = start_mock().await;
    apply_manifests(&target, &manifests).await;
    assert_plan_is_empty(&target, &manifests).await;
    target.client().log_in(&rancher_sdk::Login::local("ann", "hunter2-password")).await.unwrap();
}

#[tokio::test]
async fn state_of_other_server_is_rejected() {
    let state = format_state(&[("project", json!({"id": "local:p-other"})), ("setting", json!({"id": "ui-pl"}))]);
    let (state, mock) = (TerraformState::parse(&state).unwrap(), start_mock().await);
    let error = Export::create(&mock.client(), ExportScope::Terraform(&state), "exported").await.unwrap_err();
    assert_contains(error.message(), "has none of the 1 objects");
}

#[test]
fn parse_rejects_other_files() {
    for (content, expected) in [
        ("resource \"a\" {}", "is not JSON"),
        ("{}", "no managed resource"),
        (r#"{"encrypted_data": ""}"#, "is encrypted"),
    ] {
        assert_contains(TerraformState::parse(content.as_bytes()).unwrap_err().message(), expected);
    }
}
