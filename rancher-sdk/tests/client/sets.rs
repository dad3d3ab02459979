//! Sets of objects.

mod merge;
mod ownership;
mod plans;
mod property;
mod references;
mod removal;
mod rotation;

use rancher_sdk::mock::Fault;
use rancher_sdk::models::*;
use rancher_sdk::{Action, Approval, ErrorKind, MemberOptions, ObjectSet, Outcome, Report};

use crate::*;

fn create_team_set(client: &Client, namespaces: &[&str]) -> ObjectSet {
    let mut set = ObjectSet::new(client, "team");
    // The config map is declared before the namespace that it refers to by name.
    set.add(&client.cluster_api("local"), &build_config_map("settings", &[("a", "1")]).with_namespace("web"));
    let project = set.add(&client.api(), &build_local_project("shop"));
    for &name in namespaces {
        set.add(&client.cluster_api("local"), &Namespace::builder().name(name).project_id(project.id()).build());
    }
    let secret = ProjectSecret::builder().data([("k", "dg==")]).name("shared").project_id(project.id()).build();
    set.add(&client.project_api(project.id()), &secret);
    let user = set.add(&client.api(), &User::builder().username("ann").password("a-long-password").build());
    let binding = ProjectRoleTemplateBinding::builder().project_id(project.id()).role_template_id("read-only").build();
    set.add(&client.api(), &binding.with_user_id(user.id()));
    set.add(&client.api(), &Setting::builder().name("ui-pl").value("Shop").build());
    set
}

#[track_caller]
fn count_outcomes(report: &Report) -> [usize; 4] {
    assert_eq!(report.failures().count(), 0, "{report}");
    [Outcome::Created, Outcome::Updated, Outcome::Deleted, Outcome::Unchanged].map(|outcome| report.count(outcome))
}

fn list_results(report: &Report) -> Vec<Result<Outcome, ErrorKind>> {
    report.entries().iter().map(|entry| entry.result.clone().map_err(|error| error.kind())).collect()
}

fn create_pruning_set(client: &Client) -> ObjectSet {
    ObjectSet::new(client, "team").with_pruning(build_wait())
}

fn create_namespace(name: &str, project_id: &str) -> Namespace {
    Namespace::builder().name(name).project_id(project_id).build()
}

/// A pruning set of one project and these namespaces in it.
fn create_project_set(client: &Client, project_name: &str, namespaces: &[&str]) -> ObjectSet {
    let mut set = create_pruning_set(client);
    let project = set.add(&client.api(), &build_local_project(project_name));
    for name in namespaces {
        set.add(&client.cluster_api("local"), &create_namespace(name, project.id()));
    }
    set
}

fn parse_approval(text: &str) -> Approval {
    text.parse().unwrap()
}

fn object_exists(mock: &MockRancher, target: &str) -> bool {
    mock.call("GET", target, None).status == 200
}

#[track_caller]
fn get_entry_id(report: &Report, index: usize) -> String {
    report.entries()[index].id.clone().unwrap_or_else(|| panic!("{report}"))
}

#[track_caller]
fn assert_contains(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

#[tokio::test]
async fn set_plans_applies_reapplies_and_destroys() {
    for version in VERSIONS {
        let (mock, client) = attach_client(MockRancher::builder().version(version).lag(2).start().await);
        let set = create_team_set(&client, &["web"]).with_pruning(build_wait());
        assert_eq!(count_outcomes(&set.diff().await), [6, 1, 0, 0]);
        assert_no_writes(&mock);
        assert_eq!(count_outcomes(&set.apply().await), [6, 1, 0, 0]);
        mock.clear_requests();
        assert_eq!(count_outcomes(&set.apply().await), [0, 0, 0, 7]);
        assert_no_writes(&mock);

        assert_eq!(count_outcomes(&set.destroy(build_wait()).await), [0, 0, 6, 0]);
        assert_eq!(mock.call("GET", "/v1/namespaces/web", None).status, 404);
        assert_eq!(get_stored(&mock, "/v3/settings/ui-pl")["customized"], false);
        assert_eq!(count_outcomes(&set.destroy(build_wait()).await), [0, 0, 0, 7]);
    }
}

#[tokio::test]
async fn existing_object_is_adopted_unless_another_set_owns_it() {
    let (mock, client) = start_mock().await;
    let existing = json!({"clusterId": "local", "name": "shop", "description": "by hand", "annotations": {"a": "b"}});
    let id = call_mock(&mock, "POST", "/v3/projects", existing)["id"].as_str().unwrap().to_owned();
    let create_set = |name| {
        let mut set = ObjectSet::new(&client, name);
        (set.add(&client.api(), &build_local_project("shop")), set)
    };
    let (member, set) = create_set("first");
    assert_eq!(count_outcomes(&set.destroy(build_wait()).await), [0, 0, 0, 1]);
    let adopted = set.apply().await.get(&member).unwrap();
    assert_eq!(
        [adopted.id.unwrap(), adopted.description.unwrap(), adopted.annotations.unwrap()["a"].clone()],
        [&id, "by hand", "b"]
    );
    assert_eq!(list_results(&create_set("second").1.apply().await), [Err(ErrorKind::Refused)]);
}

#[tokio::test]
async fn pruning_deletes_only_owned_and_unused_objects() {
    let (mock, client) = start_mock().await;
    count_outcomes(&create_team_set(&client, &["web", "old"]).apply().await);
    // Copy an owned object with its annotations, as a controller would.
    let annotations = get_stored(&mock, "/v1/configmaps/web/settings")["metadata"]["annotations"].clone();
    call_mock(
        &mock,
        "POST",
        "/v1/configmaps",
        json!({"metadata": {"name": "settings", "namespace": "default", "annotations": annotations}}),
    );

    assert_eq!(count_outcomes(&create_team_set(&client, &["web"]).apply().await), [0, 0, 0, 7]);
    assert_eq!(
        count_outcomes(&create_team_set(&client, &["web"]).with_pruning(build_wait()).diff().await),
        [0, 0, 1, 7]
    );
    let report = create_team_set(&client, &[]).with_pruning(build_wait()).apply().await;
    assert_eq!(list_results(&report)[6..], [Ok(Outcome::Deleted), Err(ErrorKind::Refused)], "{report}");

    assert_eq!(count_outcomes(&ObjectSet::new(&client, "team").with_pruning(build_wait()).apply().await), [0, 0, 6, 0]);
    assert_eq!(get_stored(&mock, "/v1/configmaps/default/settings")["id"], "default/settings");
}

#[tokio::test]
async fn failed_lookup_prunes_nothing() {
    let (mock, client) = start_mock().await;
    count_outcomes(&create_team_set(&client, &["web"]).apply().await);
    for path in ["/v3/projects", "/v3/users", "/v1/configmaps", "/v3/cluster/local/namespaces"] {
        mock.clear_requests();
        mock.inject(Fault::status(500).on("GET", path));
        let report = create_team_set(&client, &["web"]).with_pruning(build_wait()).apply().await;
        assert_eq!(report.check().unwrap_err().kind(), ErrorKind::Server);
        assert_no_writes(&mock);
    }
}

#[tokio::test]
async fn invalid_member_fails_alone_and_skips_dependents() {
    let (_mock, client) = start_mock().await;
    let foreign = ObjectSet::new(&client, "other").add(&client.api(), &build_named_cluster("edge"));
    let mut set = ObjectSet::new(&client, "team").with_concurrency(1);
    let invalid = set.add(&client.api(), &build_named_cluster("Not a label"));
    set.add_after(&client.api(), &build_local_project("later"), &[invalid.id()]);
    set.add(&client.api(), &build_local_project("foreign").with_description(foreign.id()));
    for _ in 0..2 {
        set.add(&client.api(), &build_local_project("twice"));
    }
    use ErrorKind::*;
    assert_eq!(
        list_results(&set.apply().await),
        [Err(Rejected), Err(Skipped), Err(InvalidInput), Ok(Outcome::Created), Err(InvalidInput)]
    );
}

#[tokio::test]
async fn offline_clusters_do_not_block_other_clusters() {
    let (mock, client) = start_mock().await;
    let ids: Vec<_> = (0..200).map(|n| seed_cluster(&mock, &format!("edge-{n}"))).collect();
    let mut set = ObjectSet::new(&client, "fleet");
    for (n, id) in ids.iter().enumerate() {
        mock.connect_agent(id);
        if n % 20 == 0 {
            mock.disconnect_agent(id);
            mock.inject(Fault::delay(Duration::from_secs(3600)).on("GET", &format!("/k8s/clusters/{id}/")).always());
        }
        let cluster = set.add(&client.api(), &build_named_cluster(&format!("edge-{n}")));
        set.add(&client.api(), &ClusterProxyConfigV2::builder().cluster_id(cluster.id()).enabled(true).build());
        set.add(&client.cluster_api(cluster.id()), &build_config_map("settings", &[("a", "1")]));
    }
    for expected in [[390, 200, 0], [0, 0, 590]] {
        let report = set.apply().await;
        assert_eq!(
            [Outcome::Created, Outcome::Updated, Outcome::Unchanged].map(|outcome| report.count(outcome)),
            expected
        );
        let offline =
            report.failures().map(|entry| (entry.cluster_id.as_ref(), entry.result.as_ref().unwrap_err().kind()));
        assert!(offline.eq(ids.iter().step_by(20).map(|id| (Some(id), ErrorKind::Offline))));
    }
}

#[tokio::test]
async fn pruning_ignores_cluster_deleted_during_search() {
    let (mock, client) = start_mock().await;
    let deleted_cluster = seed_cluster(&mock, "deleted");
    mock.connect_agent(&deleted_cluster);
    mock.settle();
    count_outcomes(&create_team_set(&client, &["web", "old"]).apply().await);
    let missing = json!({"type": "error", "code": "NotFound"}).to_string();
    mock.inject(
        Fault::status(404)
            .body("application/json", missing)
            .on("GET", &format!("/v3/clusters/{deleted_cluster}"))
            .always(),
    );
    assert_eq!(
        count_outcomes(&create_team_set(&client, &["web"]).with_pruning(build_wait()).apply().await),
        [0, 0, 1, 7]
    );
}
