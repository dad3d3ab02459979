//! An update changes only the specified fields.

use rancher_sdk::mock::Fault;
use rancher_sdk::models::*;
use rancher_sdk::{ErrorKind, ResourceType, VersionManagement};
use serde_json::json;

use crate::*;

#[tokio::test]
async fn update_distinguishes_omitted_set_and_cleared_fields() {
    for version in VERSIONS {
        let (mock, client) = start_mock_version(version).await;
        let clusters = client.api::<Cluster>();
        let full = build_named_cluster("edge")
            .with_description("first")
            .with_labels([("team", "a")])
            .with_agent_env_vars([EnvVar::builder().name("TZ").value("UTC").build()])
            .with_imported_config(ImportedConfig::default().with_private_registry_url("registry.example.com"))
            .with_version_management(VersionManagement::Disabled);
        let id = clusters.create(&full).await.unwrap().id.unwrap();

        let patch =
            Cluster::default().with_labels([("tier", "gold")]).with_annotations([("note", "n")]).clear_agent_env_vars();
        let updated = clusters.update(&id, &patch).await.unwrap();
        assert_eq!(updated.get_version_management(), VersionManagement::Disabled);
        let current = get_stored(&mock, &format!("/v3/clusters/{id}"));
        assert_eq!(
            [&current["description"], &current["labels"]["team"], &current["labels"]["tier"]],
            ["first", "a", "gold"]
        );
        assert!(current["agentEnvVars"].is_null() && current["importedConfig"].is_object());

        let patch = Cluster::default().with_description("").clear_imported_config().clear_labels();
        clusters.update(&id, &patch).await.unwrap();
        let current = get_stored(&mock, &format!("/v3/clusters/{id}"));
        assert_eq!((&current["description"], &current["importedConfig"]), (&json!(""), &json!(null)));
        assert!(current["labels"]["team"].is_null() && current["labels"]["cattle.io/creator"].is_string());

        let edited = clusters.edit(&id, |cluster| (cluster.labels, cluster.annotations) = (None, None)).await.unwrap();
        assert!(
            edited.labels.unwrap().contains_key("cattle.io/creator")
                && !edited.annotations.unwrap_or_default().contains_key("note")
        );
    }
}

#[tokio::test]
async fn update_sends_false_and_empty_list() {
    let (_mock, client) = start_mock().await;
    let roles = client.api::<GlobalRole>();
    let rule = PolicyRule::default().with_verbs(["get"]).with_resources(["pods"]).with_api_groups([""]);
    let role = GlobalRole::builder().name("reader").build().with_new_user_default(true).with_rules([rule]);
    let id = roles.create(&role).await.unwrap().id.unwrap();
    let patch = GlobalRole::default().with_new_user_default(false).with_rules(Vec::<PolicyRule>::new());
    let role = roles.update(&id, &patch).await.unwrap();
    assert_eq!((role.new_user_default, role.rules.unwrap_or_default().len()), (Some(false), 0));
}

#[tokio::test]
async fn namespace_update_keeps_annotations_and_moves_project() {
    let (mock, client) = start_mock().await;
    let mut projects = Vec::new();
    for name in ["one", "two"] {
        projects.push(client.api().create(&build_local_project(name)).await.unwrap().id.unwrap());
    }
    let namespaces = client.cluster_api::<Namespace>("local");
    let shop = Namespace::builder().name("shop").project_id(&projects[0]).build().with_annotations([("own", "kept")]);
    namespaces.create(&shop).await.unwrap();
    namespaces.update("shop", &Namespace::default().with_description("d").with_project_id(&projects[1])).await.unwrap();

    let annotations = &get_stored(&mock, "/k8s/clusters/local/api/v1/namespaces/shop")["metadata"]["annotations"];
    assert_eq!([&annotations["own"], &annotations["field.cattle.io/description"]], ["kept", "d"]);
    assert_eq!(annotations["field.cattle.io/projectId"], projects[1]);
}

#[tokio::test]
async fn edit_reapplies_closure_after_conflict() {
    let (mock, client) = start_mock().await;
    let maps = get_config_map_api(&client);
    maps.create(&build_config_map("settings", &[("own", "1"), ("old", "1")])).await.unwrap();
    let interfere = std::sync::Once::new();
    let edited = maps.edit("settings", |map| {
        interfere.call_once(|| {
            let mut foreign_update = get_stored(&mock, "/v1/configmaps/default/settings");
            foreign_update["data"]["foreign"] = "1".into();
            call_mock(&mock, "PUT", "/v1/configmaps/default/settings", foreign_update);
        });
        map.data_mut().remove("old");
    });
    assert_eq!(edited.await.unwrap().data.unwrap().into_keys().collect::<Vec<_>>(), ["foreign", "own"]);
}

#[tokio::test]
async fn edit_is_not_retried_after_lost_response() {
    let (mock, client) = start_mock().await;
    let maps = get_config_map_api(&client);
    maps.create(&build_config_map("counter", &[("marks", "")])).await.unwrap();
    mock.inject(Fault::status(502).on("PUT", "/v1").once_handled());
    let result = maps.edit("counter", |map| map.data_mut().entry("marks".into()).or_default().push('x')).await;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(get_stored(&mock, "/v1/configmaps/default/counter")["data"]["marks"], "x");
}

#[tokio::test]
async fn update_rejects_immutable_fields() {
    let (mock, client) = start_mock().await;
    let id = seed_cluster(&mock, "edge");
    let immutable_patch = Cluster::default().with_windows_prefered_cluster(true);
    for patch in [immutable_patch, Cluster::default().with_labels([("cattle.io/creator", "me")])] {
        assert_eq!(client.api().update(&id, &patch).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert_no_writes(&mock);
}

#[tokio::test]
async fn registry_update_requires_all_passwords() {
    let (_mock, client) = start_mock().await;
    let project = client.api().create(&build_local_project("shop")).await.unwrap().id.unwrap();
    let login = |user: &str| RegistryCredential::default().with_username(user).with_password("password");
    let registry = |logins: &[(&str, &str)]| {
        let logins = logins.iter().map(|&(address, user)| (address, login(user)));
        Registry::builder().name("pull").project_id(&project).registries(logins).build()
    };
    let registries = client.project_api::<Registry>(&project);
    registries.apply(&registry(&[("a.example", "a"), ("b.example", "b")])).await.unwrap();
    assert_eq!(registries.apply(&registry(&[("a.example", "new")])).await.unwrap_err().kind(), ErrorKind::Refused);
    registries.apply(&registry(&[("a.example", "new"), ("b.example", "b")])).await.unwrap();
}

#[tokio::test]
async fn dynamic_handle_supports_apply_update_and_get() {
    let (mock, client) = start_mock().await;
    let accounts = client.dynamic(ResourceType::steve("serviceaccount")).in_cluster("local");
    let account = json!({"metadata": {"name": "ci", "namespace": "default"}, "automountServiceAccountToken": true});
    accounts.apply(&account.into()).await.unwrap();
    accounts.update("default/ci", &json!({"automountServiceAccountToken": false}).into()).await.unwrap();
    assert_eq!(accounts.get("default/ci").await.unwrap()["automountServiceAccountToken"], false);
    assert_eq!(accounts.get("default").await.unwrap_err().kind(), ErrorKind::UnexpectedReply);

    let id = seed_cluster(&mock, "edge");
    let clusters = client.dynamic(ResourceType::norman("cluster"));
    assert_eq!(clusters.update(&id, &json!({"description": "d"}).into()).await.unwrap()["description"], "d");
}

#[tokio::test]
async fn id_cannot_escape_resource_path() {
    let (mock, client) = start_mock().await;
    for id in ["", "..", "default/..", "a\nb"] {
        assert_eq!(get_config_map_api(&client).delete(id).await.unwrap_err().kind(), ErrorKind::InvalidInput, "{id:?}");
    }
    let unscoped_maps = client.cluster_api::<ConfigMapV2>("local");
    assert_eq!(unscoped_maps.delete("default").await.unwrap_err().kind(), ErrorKind::InvalidInput);
    let result =
        unscoped_maps.in_namespace("shop").apply(&build_config_map("in-default", &[]).with_namespace("default")).await;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert!(mock.requests().is_empty());
    assert!(client.api::<Cluster>().get_opt("local?action=remove").await.unwrap().is_none());
}
