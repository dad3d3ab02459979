//! Pruning and destroying: failures, cascades and order.

use std::sync::Arc;

use rancher_sdk::SetEvent;

use super::*;

fn create_set_in_cluster(client: &Client, cluster_id: &str, namespace: &str) -> ObjectSet {
    let mut set = create_pruning_set(client);
    let project = set.add(&client.api(), &Project::builder().cluster_id(cluster_id).name("shop").build());
    set.add(&client.cluster_api(cluster_id), &create_namespace(namespace, project.id()));
    set
}

fn seed_connected_cluster(mock: &MockRancher, name: &str) -> String {
    let id = seed_cluster(mock, name);
    mock.connect_agent(&id);
    mock.settle();
    id
}

#[tokio::test]
async fn mistyped_cluster_id_deletes_nothing() {
    let (mock, client) = start_mock().await;
    count_outcomes(&create_set_in_cluster(&client, "local", "web").apply().await);
    mock.clear_requests();
    let report = create_set_in_cluster(&client, "locl", "web").apply().await;
    assert_contains(report.check().unwrap_err(), "there is no cluster with the ID \"locl\"");
    assert_contains(&report, "pruning is skipped");
    assert_no_writes(&mock);
}

#[tokio::test]
async fn failed_write_cancels_pruning() {
    let (mock, client) = start_mock().await;
    count_outcomes(&create_project_set(&client, "shop", &["web"]).apply().await);
    mock.inject(Fault::status(422).on("POST", "/v3/cluster/local/namespaces"));
    let report = create_project_set(&client, "shop", &["renamed"]).apply().await;
    assert_eq!(list_results(&report), [Ok(Outcome::Unchanged), Err(ErrorKind::Rejected), Err(ErrorKind::Skipped)]);
    assert!(object_exists(&mock, "/v1/namespaces/web"));
}

#[tokio::test]
async fn move_to_offline_cluster_keeps_original_and_prunes_other_objects() {
    let (mock, client) = start_mock().await;
    let edge = seed_connected_cluster(&mock, "edge");
    count_outcomes(&create_project_set(&client, "shop", &["web", "old"]).apply().await);
    mock.disconnect_agent(&edge);
    let report = create_set_in_cluster(&client, &edge, "web").apply().await;
    assert_contains(&report, &format!("not searched: all types in cluster {edge}"));
    assert_eq!(
        ["web", "old"].map(|name| object_exists(&mock, &format!("/v1/namespaces/{name}"))),
        [true, false],
        "{report}"
    );
    assert_eq!(report.count(Outcome::Deleted), 1, "{report}");
}

#[tokio::test]
async fn unsearched_scopes_are_reported() {
    let (mock, client) = start_mock().await;
    seed_cluster(&mock, "never-connected");
    let forbidden = json!({"type": "error", "code": "PermissionDenied"}).to_string();
    mock.inject(Fault::status(403).body("application/json", forbidden).on("GET", "/v3/users").always());
    let report = create_pruning_set(&client).apply().await;
    report.check().unwrap();
    assert_contains(&report, "not searched: user:");

    let edge = seed_connected_cluster(&mock, "edge");
    mock.disconnect_agent(&edge);
    let report = create_pruning_set(&client).apply().await;
    assert_eq!(report.check().unwrap_err().kind(), ErrorKind::Offline);
    assert_eq!(report.get_plan().unsearched.len(), 2, "{report}");
}

#[tokio::test]
async fn project_with_foreign_namespace_is_deleted_only_with_approval() {
    let (mock, client) = start_mock().await;
    let set = create_project_set(&client, "shop", &[]);
    let id = get_entry_id(&set.apply().await, 0);
    call_mock(&mock, "POST", "/v3/cluster/local/namespaces", json!({"name": "foreign", "projectId": id}));
    call_mock(
        &mock,
        "POST",
        "/v1/persistentvolumeclaims",
        json!({"metadata": {"name": "data", "namespace": "foreign"}}),
    );
    mock.clear_requests();
    for report in [set.destroy(build_wait()).await, create_pruning_set(&client).apply().await] {
        assert_eq!(list_results(&report), [Err(ErrorKind::Refused)]);
        assert_contains(report, "namespace foreign");
    }
    let prune = async |approval| create_pruning_set(&client).with_approval(parse_approval(approval)).apply().await;
    assert_contains(prune("foreign-object=foreign").await.check().unwrap_err(), "foreign/data");
    assert_no_writes(&mock);
    assert_eq!(count_outcomes(&prune("foreign-object=foreign,volume=foreign/data").await), [0, 0, 1, 0]);
    assert!(!object_exists(&mock, "/v1/namespaces/foreign"));
}

#[tokio::test]
async fn namespace_with_foreign_workload_is_not_deleted() {
    let (mock, client) = start_mock().await;
    let set = create_project_set(&client, "shop", &["web"]);
    count_outcomes(&set.apply().await);
    call_mock(&mock, "POST", "/v1/apps.deployments", json!({"metadata": {"name": "api", "namespace": "web"}}));
    let report = set.destroy(build_wait()).await;
    assert_eq!(list_results(&report), [Err(ErrorKind::Skipped), Err(ErrorKind::Refused)]);
    assert_contains(report, "apps.deployment web/api");
}

#[tokio::test]
async fn foreign_object_in_undeclared_own_namespace_blocks_project_deletion() {
    let (mock, client) = start_mock().await;
    count_outcomes(&create_project_set(&client, "shop", &["web"]).apply().await);
    call_mock(&mock, "POST", "/v1/configmaps", json!({"metadata": {"name": "foreign", "namespace": "web"}}));
    assert_contains(create_project_set(&client, "shop", &[]).destroy(build_wait()).await, "foreign-object=web/foreign");
    assert!(object_exists(&mock, "/v1/configmaps/web/foreign"));
}

#[tokio::test]
async fn object_created_after_plan_is_not_deleted() {
    let (mock, client) = start_mock().await;
    let id = get_entry_id(&create_project_set(&client, "shop", &[]).apply().await, 0);
    let mock = Arc::new(mock);
    let other_writer = mock.clone();
    let set = create_pruning_set(&client).with_approval(parse_approval("foreign-object")).on_progress(move |event| {
        if matches!(event, SetEvent::Planned(_)) {
            call_mock(&other_writer, "POST", "/v3/cluster/local/namespaces", json!({"name": "late", "projectId": id}));
        }
    });
    assert_contains(
        set.apply().await.check().unwrap_err(),
        "namespace late in cluster local, which the plan does not show",
    );
    assert!(object_exists(&mock, "/v1/namespaces/late"));
}

#[tokio::test]
async fn inheriting_roles_are_deleted_first() {
    let (mock, client) = attach_client(MockRancher::builder().lag(2).start().await);
    let mut set = create_pruning_set(&client);
    let mut inherited = Vec::new();
    for name in ["base", "middle", "top"] {
        let role = RoleTemplate::builder().name(name).build().with_context("cluster").with_role_template_ids(inherited);
        inherited = vec![set.add(&client.api(), &role).id().to_owned()];
    }
    set.add(&client.api(), &GlobalRole::builder().name("global").build().with_inherited_cluster_roles(inherited));
    let report = set.apply().await;
    mock.clear_requests();
    assert_eq!(count_outcomes(&set.destroy(build_wait()).await), [0, 0, 4, 0]);
    let deleted_ids: Vec<_> =
        take_writes(&mock).iter().map(|write| write.rsplit('/').next().unwrap().to_owned()).collect();
    assert_eq!(deleted_ids, [3, 2, 1, 0].map(|index| get_entry_id(&report, index)));
}

#[tokio::test]
async fn credential_in_use_by_cluster_or_operator_is_not_deleted() {
    let (mock, client) = start_mock().await;
    let keys = Amazonec2CredentialConfig::builder().access_key("access").secret_key("secret").build();
    let credential =
        CloudCredential::builder().name("aws").driver_config(CloudCredentialConfig::Amazonec2(keys.into()));
    let mut set = create_pruning_set(&client);
    set.add(&client.api(), &credential.build());
    let id = get_entry_id(&set.apply().await, 0);

    let body = json!({"name": "hosted", "eksConfig": {"amazonCredentialSecret": id, "displayName": "hosted"}});
    let cluster_id = call_mock(&mock, "POST", "/v3/clusters", body)["id"].as_str().unwrap().to_owned();
    assert_contains(
        set.destroy(build_wait()).await.check().unwrap_err(),
        "cluster hosted still uses cloudCredential aws",
    );
    call_mock(&mock, "DELETE", &format!("/v3/clusters/{cluster_id}"), Value::Null);
    mock.settle();

    let metadata = json!({"name": "c-deleted", "namespace": "cattle-global-data"});
    let configs = "/v1/eks.cattle.io.eksclusterconfigs";
    call_mock(&mock, "POST", configs, json!({"metadata": metadata, "spec": {"amazonCredentialSecret": id}}));
    assert_eq!(list_results(&set.destroy(Duration::ZERO).await), [Err(ErrorKind::Timeout)]);
    call_mock(&mock, "DELETE", &format!("{configs}/cattle-global-data/c-deleted"), Value::Null);
    assert_eq!(count_outcomes(&set.destroy(build_wait()).await), [0, 0, 1, 0]);
}
