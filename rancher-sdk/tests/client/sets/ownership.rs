//! Clones, adoption, release, protection, and the annotations of version 0.1.

use rancher_sdk::ResourceType;

use super::*;

const ANNOTATION: &str = "rancher-sdk/set";

#[tokio::test]
async fn namespace_declared_through_either_api_is_not_pruned() {
    let (mock, client) = start_mock().await;
    let create_set = |is_dynamic: bool| {
        let mut set = create_pruning_set(&client);
        let dynamic = client.dynamic(ResourceType::steve("namespace")).in_cluster("local");
        set.add(&dynamic, &json!({"metadata": {"name": "always-dynamic"}}).into());
        match is_dynamic {
            true => drop(set.add(&dynamic, &json!({"metadata": {"name": "web"}}).into())),
            false => drop(set.add(&client.cluster_api("local"), &create_namespace("web", ""))),
        }
        set
    };
    for (is_dynamic, expected) in [(true, [2, 0, 0, 0]), (true, [0, 0, 0, 2]), (false, [0, 1, 0, 1])] {
        assert_eq!(count_outcomes(&create_set(is_dynamic).apply().await), expected);
    }
    assert_eq!(count_outcomes(&create_pruning_set(&client).apply().await), [0, 0, 2, 0]);
    assert!(!object_exists(&mock, "/v1/namespaces/always-dynamic"));
}

#[tokio::test]
async fn clone_is_not_owned() {
    let (mock, client) = start_mock().await;
    let report = create_project_set(&client, "shop", &["web"]).apply().await;
    let annotate = |path: &str| json!({ANNOTATION: get_stored(&mock, path)["annotations"][ANNOTATION]});
    let annotations = annotate("/v3/cluster/local/namespaces/web");
    call_mock(&mock, "POST", "/v3/cluster/local/namespaces", json!({"name": "web-clone", "annotations": annotations}));
    let annotations = annotate(&format!("/v3/projects/{}", get_entry_id(&report, 0)));
    let clone = call_mock(
        &mock,
        "POST",
        "/v3/projects",
        json!({"name": "clone", "clusterId": "local", "annotations": annotations}),
    );

    assert_eq!(count_outcomes(&create_pruning_set(&client).apply().await), [0, 0, 2, 0]);
    assert!(object_exists(&mock, "/v1/namespaces/web-clone"));
    assert!(object_exists(&mock, &format!("/v3/projects/{}", clone["id"].as_str().unwrap())));
}

#[tokio::test]
async fn clone_with_same_display_name_blocks_deletion_of_both() {
    let (mock, client) = start_mock().await;
    let id = get_entry_id(&create_project_set(&client, "shop", &[]).apply().await, 0);
    let annotations = json!({ANNOTATION: get_stored(&mock, &format!("/v3/projects/{id}"))["annotations"][ANNOTATION]});
    call_mock(&mock, "POST", "/v3/projects", json!({"name": "shop", "clusterId": "local", "annotations": annotations}));
    mock.clear_requests();
    assert_eq!(list_results(&create_pruning_set(&client).apply().await), [Err(ErrorKind::Ambiguous); 2]);
    assert_no_writes(&mock);
}

#[tokio::test]
async fn adopted_object_is_released_unless_deletion_is_approved() {
    let (mock, client) = start_mock().await;
    seed_config_map(&mock, "existing");
    let mut set = create_pruning_set(&client);
    set.add(&get_config_map_api(&client), &build_config_map("existing", &[("a", "1")]));
    for is_destroy in [true, false] {
        assert_eq!(set.apply().await.get_plan().count(Action::Adopt), 1);
        let report =
            if is_destroy { set.destroy(build_wait()).await } else { create_pruning_set(&client).apply().await };
        assert_eq!(list_results(&report), [Ok(Outcome::Released)]);
        let released = get_stored(&mock, "/v1/configmaps/default/existing");
        assert_eq!(
            [&released["data"]["a"], &released["metadata"]["annotations"][ANNOTATION]],
            [&json!("1"), &Value::Null]
        );
    }
    count_outcomes(&set.apply().await);
    let report = set.with_approval(parse_approval("adopted-object=default/existing")).destroy(build_wait()).await;
    assert_eq!(list_results(&report), [Ok(Outcome::Deleted)]);
}

#[tokio::test]
async fn released_object_remains_and_can_be_adopted() {
    let (_mock, client) = start_mock().await;
    count_outcomes(&create_project_set(&client, "shop", &[]).apply().await);
    let mut set = create_pruning_set(&client);
    set.release(&client.api(), &build_local_project("shop"));
    assert_eq!(list_results(&set.apply().await), [Ok(Outcome::Released)]);
    assert_eq!(list_results(&set.apply().await), [Ok(Outcome::Unchanged)]);

    let mut other = ObjectSet::new(&client, "other");
    other.add(&client.api(), &build_local_project("shop"));
    assert_eq!(other.apply().await.get_plan().count(Action::Adopt), 1);
    assert_eq!(list_results(&set.apply().await), [Ok(Outcome::Unchanged)]);
}

#[tokio::test]
async fn protected_object_and_its_parents_are_never_deleted() {
    let (mock, client) = start_mock().await;
    let approval = parse_approval("adopted-object,foreign-object,volume");
    let mut owner = ObjectSet::new(&client, "other").with_approval(approval.clone());
    let data = build_config_map("data", &[]).with_namespace("web");
    owner.add_with(&client.cluster_api("local"), &data, MemberOptions::default().protect());
    let team = create_project_set(&client, "shop", &["web"]).with_approval(approval);
    count_outcomes(&team.apply().await);
    count_outcomes(&owner.apply().await);

    mock.clear_requests();
    assert_eq!(list_results(&owner.destroy(build_wait()).await), [Err(ErrorKind::Refused)]);
    assert_eq!(
        list_results(&ObjectSet::new(&client, "other").with_pruning(build_wait()).apply().await),
        [Err(ErrorKind::Refused)]
    );
    assert_eq!(list_results(&team.destroy(build_wait()).await), [Err(ErrorKind::Skipped), Err(ErrorKind::Refused)]);
    assert_no_writes(&mock);

    let mut unprotected = ObjectSet::new(&client, "other");
    unprotected.add(&client.cluster_api("local"), &data);
    assert_contains(unprotected.apply().await, "removes the protection");
    assert_eq!(count_outcomes(&unprotected.destroy(build_wait()).await), [0, 0, 1, 0]);
}

#[tokio::test]
async fn system_namespace_is_released_despite_approval() {
    let (mock, client) = start_mock().await;
    call_mock(&mock, "PUT", "/v3/settings/system-namespaces", json!({"value": "kube-system,site-monitoring"}));
    let mut set = create_pruning_set(&client).with_approval(parse_approval("adopted-object,foreign-object"));
    for name in ["site-monitoring", "cattle-system"] {
        mock.call("POST", "/v1/namespaces", Some(json!({"metadata": {"name": name}})));
        set.add(&client.cluster_api("local"), &Namespace::default().with_name(name).with_labels([("a", "1")]));
    }
    count_outcomes(&set.apply().await);
    assert_eq!(list_results(&set.destroy(build_wait()).await), [Ok(Outcome::Released); 2]);
}

#[tokio::test]
async fn management_cluster_of_provisioned_cluster_is_not_adopted() {
    let (mock, client) = start_mock().await;
    let provisioned = ClusterV2::builder().name("edge").kubernetes_version("v1.30.5+rke2r1").build();
    client.api().apply(&provisioned.with_rke_config(RkeConfig::default())).await.unwrap();
    mock.settle();
    mock.clear_requests();
    let mut set = create_pruning_set(&client);
    set.add(&client.api(), &build_named_cluster("edge"));
    assert_eq!(list_results(&set.apply().await), [Err(ErrorKind::Refused)]);
    assert_eq!(list_results(&set.destroy(build_wait()).await), [Ok(Outcome::Unchanged)]);
    assert_no_writes(&mock);
}

#[tokio::test]
async fn version_0_1_annotations_are_migrated_without_loss() {
    let (mock, client) = start_mock().await;
    let annotate = |location: &str| json!({ANNOTATION: format!("team ({location})")});
    let body = json!({"name": "shop", "clusterId": "local", "description": "Shop", "annotations": annotate("project in local/")});
    let project_id = call_mock(&mock, "POST", "/v3/projects", body)["id"].as_str().unwrap().to_owned();
    let body = json!({"username": "ann", "password": "the-chosen-password", "annotations": annotate("user in local/")});
    call_mock(&mock, "POST", "/v3/users", body);
    let metadata =
        json!({"name": "old", "namespace": "default", "annotations": annotate("configmap in local/default")});
    call_mock(&mock, "POST", "/v1/configmaps", json!({"metadata": metadata}));
    let body =
        json!({"name": "old", "data": {"k": "dg=="}, "annotations": annotate(&format!("secret in {project_id}/"))});
    call_mock(&mock, "POST", &format!("/v3/project/{project_id}/secrets"), body);

    let mut set = create_project_set(&client, "shop", &[]);
    set.add(&client.api(), &User::builder().username("ann").password("the-first-password").build());
    mock.clear_requests();
    let report = set.apply().await;
    report.check().unwrap();
    let actions: Vec<_> = report.get_plan().entries.iter().map(|entry| entry.action).collect();
    assert_eq!(actions, [Action::Adopt, Action::Adopt, Action::Keep, Action::Keep], "{report}");
    assert_contains(&report, "kept configmap default/old");
    assert_contains(&report, "password: not compared");
    assert!(take_writes(&mock).iter().all(|write| !write.contains("setpassword") && !write.starts_with("DELETE")));
    assert_eq!(get_stored(&mock, &format!("/v3/projects/{project_id}"))["description"], "Shop");
    assert!(set.plan().await.is_empty());

    let set = set.with_approval(parse_approval("adopted-object=default/old"));
    assert_eq!(count_outcomes(&set.apply().await), [0, 0, 1, 3]);
    assert_eq!(list_results(&set.destroy(build_wait()).await), [Ok(Outcome::Released); 2]);
}
