//! Manifests as a set.

use rancher_sdk::manifests::{SavedPlan, format_markdown};
use rancher_sdk::mock::Fault;

use super::*;

const LOGIN: &str = "kind: SecretV2\ncluster: local\nmetadata: {namespace: default, name: login}\n\
    stringData: {user: ann, password: {from_env: TEST_LOGIN, optional: true}}\n---\n\
    kind: User\nusername: ann\npassword: {from_env: TEST_LOGIN, optional: true}\n";

#[tokio::test]
async fn examples_apply_converge_and_destroy() {
    let variables = [
        "ANN_PASSWORD",
        "EC2_ACCESS_KEY",
        "EC2_SECRET_KEY",
        "HELLO_API_TOKEN",
        "REGISTRY_PASSWORD",
        "SHOP_DATABASE_PASSWORD",
    ];
    let mock = start_mock().await;
    for entry in get_example_path("").read_dir().unwrap() {
        let manifests = Manifests::load([entry.unwrap().path()]).unwrap();
        let with_variables = manifests.clone().with_variables(variables.map(|name| (name, "example-password")));
        let plan = create_plan(&mock, &with_variables).await;
        assert_eq!(plan.count(Action::Create), manifests.count_objects(), "{plan}");
        assert!(!json!(plan).to_string().contains("example-password"), "{plan}");
        apply_manifests(&mock, &with_variables).await;
        assert_plan_is_empty(&mock, &with_variables).await;
        let report = manifests.create_set_for_destroy(&mock.client()).await.unwrap().destroy(create_wait()).await;
        assert_eq!(report.count(rancher_sdk::Outcome::Deleted), manifests.count_objects(), "{report}");
    }
}

#[tokio::test]
async fn existing_objects_resolve_by_name_and_are_not_written() {
    let mock = start_mock().await;
    let cluster_id = create_object(&mock, "/v3/clusters", json!({"name": "edge"}));
    let documents = "{kind: Cluster, name: edge, options: {existing: true}}\n---\n\
        {kind: ProjectRoleTemplateBinding, cluster: edge, project: Default, user: admin, roleTemplate: read-only}\n";
    let plan = create_plan(&mock, &parse_manifests(documents)).await;
    assert_eq!((plan.entries.len(), plan.count(Action::Create)), (1, 1), "{plan}");
    assert_contains(&plan.to_string(), &format!("user admin as read-only in project Default in cluster {cluster_id}"));
    let errors = format_errors(parse_manifests(&documents.replace("edge", "egde")).create_set(&mock.client()).await);
    assert_eq!(errors, "m.yaml:4: name: the server has no Cluster named \"egde\"; did you mean \"edge\"?");
}

#[tokio::test]
async fn default_project_of_new_cluster_resolves_in_one_run() {
    let mock = start_mock().await;
    let manifests = parse_manifests(
        "{kind: ProjectRoleTemplateBinding, cluster: edge, project: Default, groupPrincipalId: 'github_team://1', roleTemplate: read-only}\n\
         ---\n{kind: Cluster, name: edge}\n",
    );
    apply_manifests(&mock, &manifests).await;
    assert_plan_is_empty(&mock, &manifests).await;
    assert_eq!(get_json(&mock, "/v3/projects?name=Default")["data"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn namespaced_secret_is_applied_after_its_namespace() {
    let mock = start_mock().await;
    let manifests = parse_manifests(
        "{kind: NamespacedSecret, cluster: local, project: shop, namespace: web, name: a}\n---\n\
         {kind: Namespace, cluster: local, project: shop, name: web}\n---\n\
         {kind: Project, cluster: local, name: shop}\n",
    );
    let report = create_set(&mock, &manifests).await.with_concurrency(1).apply().await;
    assert!(report.check().is_ok(), "{report}");
}

#[tokio::test]
async fn missing_namespace_or_variable_fails_before_any_write() {
    let mock = start_mock().await;
    let documents = LOGIN.replace(", optional: true", "").replace("default", "defualt");
    let errors = format_errors(parse_manifests(&documents).create_set(&mock.client()).await);
    assert_contains(&errors, "m.yaml:6: metadata.namespace: cluster \"local\" has no namespace \"defualt\"");
    assert_contains(&errors, "m.yaml:11: password: the environment variable TEST_LOGIN is not set");
    assert!(mock.writes().is_empty());
}

#[tokio::test]
async fn unset_optional_variable_keeps_stored_value_and_blocks_create() {
    let mock = start_mock().await;
    let manifests = parse_manifests(LOGIN);
    let plan = create_plan(&mock, &manifests).await;
    assert_eq!(
        plan.entries
            .iter()
            .filter(|entry| entry.error.as_ref().is_some_and(|error| error.contains("TEST_LOGIN")))
            .count(),
        2
    );

    let with_password = |password: &str| manifests.clone().with_variables([("TEST_LOGIN", password)]);
    apply_manifests(&mock, &with_password("first-password")).await;
    assert_plan_is_empty(&mock, &manifests).await;
    apply_manifests(&mock, &parse_manifests(&LOGIN.replace("user: ann", "user: bob"))).await;
    assert_eq!(
        get_json(&mock, "/v1/secrets/default/login")["data"],
        json!({"user": "Ym9i", "password": "Zmlyc3QtcGFzc3dvcmQ="})
    );
    assert_eq!(create_plan(&mock, &with_password("second-password")).await.count(Action::Update), 2);
}

#[tokio::test]
async fn external_value_in_public_field_is_redacted() {
    let mock = start_mock().await;
    let manifests = parse_manifests("kind: Project\ncluster: local\nname: shop\ndescription: {from_env: TEST_TEXT}\n");
    apply_manifests(&mock, &manifests.clone().with_variables([("TEST_TEXT", "first-secret")])).await;
    let plan = create_plan(&mock, &manifests.with_variables([("TEST_TEXT", "second-secret")])).await;
    assert_contains(&plan.to_string(), "~ description: \"<redacted>\" -> \"<redacted>\"");
}

#[tokio::test]
async fn untyped_object_is_applied_with_its_own_fields() {
    let mock = start_mock().await;
    let manifests = parse_manifests(
        "apiVersion: v1\nkind: Pod\ncluster: local\nmetadata: {namespace: default, name: web}\nspec: {priority: 3}\n",
    );
    apply_manifests(&mock, &manifests).await;
    let pod = get_json(&mock, "/v1/pods/default/web");
    assert_eq!((&pod["spec"], &pod["clusterId"]), (&json!({"priority": 3}), &Value::Null));
    assert_plan_is_empty(&mock, &manifests).await;
}

#[tokio::test]
async fn unchanged_plan_lists_each_type_once() {
    let mock = start_mock().await;
    let format_tenant = |index: usize| {
        format!(
            "{{kind: Namespace, cluster: local, name: n{index}}}\n---\n\
             {{kind: SecretV2, cluster: local, metadata: {{namespace: n{index}, name: a}}, type: example/a, stringData: {{a: b}}}}\n---\n\
             {{kind: ConfigMapV2, cluster: local, metadata: {{namespace: default, name: c{index}}}, data: {{a: b}}}}\n---\n"
        )
    };
    let documents: String = (0..20).map(format_tenant).collect();
    let manifests = parse_manifests(&documents);
    apply_manifests(&mock, &manifests).await;
    mock.clear_requests();
    assert!(create_plan(&mock, &manifests).await.is_empty());
    let mut paths: Vec<_> = mock.requests().iter().map(|request| request.path().to_owned()).collect();
    paths.sort();
    let expected = [
        "/k8s/clusters/local/api/v1/namespaces/default/configmaps",
        "/k8s/clusters/local/api/v1/secrets",
        "/v1/schemas/configmap",
        "/v1/schemas/secret",
        "/v3/cluster/local/namespaces",
        "/v3/cluster/local/namespaces",
    ];
    assert_eq!(paths, expected);

    apply_manifests(&mock, &parse_manifests(&documents.replace("a: b", "a: c"))).await;
    let secret = get_json(&mock, "/v1/secrets/n7/a");
    assert_eq!((&secret["data"]["a"], &secret["_type"]), (&json!("Yw=="), &json!("example/a")));
}

#[tokio::test]
async fn saved_plan_detects_edit_of_redacted_value() {
    let mock = start_mock().await;
    let documents =
        "apiVersion: v1\nkind: Pod\ncluster: local\nmetadata: {namespace: default, name: web}\nspec: {nodeName: a}\n";
    let manifests = parse_manifests(documents);
    let saved = SavedPlan::new(&manifests, create_plan(&mock, &manifests).await);
    saved.check_manifests(&parse_manifests(&format!("# A comment.\n{documents}"))).unwrap();
    let error = saved.check_manifests(&parse_manifests(&documents.replace("nodeName: a", "nodeName: b"))).unwrap_err();
    assert_contains(error.message(), "the manifests have changed");
}

#[tokio::test]
async fn markdown_fence_is_longer_than_backticks_in_values() {
    let mock = start_mock().await;
    let plan =
        create_plan(&mock, &parse_manifests("{kind: Project, cluster: local, name: shop, description: '```'}")).await;
    let markdown = format_markdown(&plan);
    assert_contains(&markdown, "**1 to create, 0 to update, 0 to delete**");
    assert_contains(&markdown, "````diff\n+ create project shop in cluster local\n+     clusterId: \"local\"\n");
}

#[tokio::test]
async fn short_external_value_is_not_redacted_in_error() {
    let mock = start_mock().await;
    let body = json!({"type": "error", "status": 422, "message": "rejected the label first-secret"}).to_string();
    mock.inject(Fault::status(422).body("application/json", body).on("POST", "/v3/projects"));
    let documents =
        "{kind: Project, cluster: local, name: shop, labels: {a: {from_env: TEST_A}, b: {from_env: TEST_B}}}";
    let manifests = parse_manifests(documents).with_variables([("TEST_A", "e"), ("TEST_B", "first-secret")]);
    let error = create_set(&mock, &manifests).await.apply().await.check().unwrap_err();
    assert_contains(error.message(), "rejected the label <redacted>");
}

#[tokio::test]
async fn request_error_keeps_its_source() {
    let mock = start_mock().await;
    mock.inject(Fault::reset().on("GET", "/v3/clusters").always());
    let manifests = parse_manifests("{kind: Cluster, name: edge, options: {existing: true}}");
    let error = manifests.create_set(&mock.client()).await.unwrap_err();
    assert!(std::error::Error::source(&error).is_some(), "{error}");
}
