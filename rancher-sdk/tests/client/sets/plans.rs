//! Reviewing, saving and executing plans; progress events; request counts.

use std::sync::{Arc, Mutex};

use rancher_sdk::{Plan, SetEvent};

use super::*;

#[tokio::test]
async fn plan_shows_values_bindings_and_cascade_but_no_secret() {
    let (_mock, client) = start_mock().await;
    let set = create_team_set(&client, &["web"]);
    let plan = set.plan().await;
    assert_eq!(set.diff().await.to_string(), plan.to_string());
    assert_contains(&plan, "create projectRoleTemplateBinding user ann as read-only in project shop");
    assert_contains(&plan, "create configmap web/settings in cluster local\n    + data.a: \"1\"");
    assert!(plan.to_string().ends_with("\n6 to create, 1 to update, 0 to delete\n"), "{plan}");
    let report = set.apply().await;
    for text in [plan.to_string(), json!(plan).to_string(), json!(report).to_string(), format!("{plan:?} {report:?}")] {
        assert!(!text.contains("a-long-password") && !text.contains("dg=="), "{text}");
    }
    assert_eq!(json!(report)["entries"][1]["name"], "shop");

    let plan = create_pruning_set(&client).plan().await;
    assert_contains(&plan, "delete projectRoleTemplateBinding user ann as read-only in project shop in cluster local");
    let mut partial = ObjectSet::new(&client, "team");
    partial.add(&client.api(), &build_local_project("shop"));
    let plan = partial.plan_destroy().await;
    for cascaded in ["namespace web", "configmap web/settings", "secret shared", "projectRoleTemplateBinding user ann"]
    {
        assert_contains(&plan, &format!("along with it: {cascaded}"));
    }
}

#[tokio::test]
async fn project_rename_executes_as_planned() {
    let (mock, client) = start_mock().await;
    let old_id = get_entry_id(&create_project_set(&client, "shop", &["web"]).apply().await, 0);
    let uid = get_stored(&mock, "/v1/namespaces/web")["metadata"]["uid"].clone();
    let renamed = create_project_set(&client, "store", &["web"]);
    assert_eq!(count_outcomes(&renamed.diff().await), [1, 1, 1, 0]);
    assert_eq!(count_outcomes(&renamed.apply().await), [1, 1, 1, 0]);
    assert!(!object_exists(&mock, &format!("/v3/projects/{old_id}")));
    assert_eq!(get_stored(&mock, "/v1/namespaces/web")["metadata"]["uid"], uid);
}

#[tokio::test]
async fn saved_plan_is_executed_by_equal_set() {
    let (_mock, client) = start_mock().await;
    let save = |plan: Plan| serde_json::from_str::<Plan>(&serde_json::to_string(&plan).unwrap()).unwrap();
    let plan = save(create_team_set(&client, &["web"]).plan().await);
    let set = create_team_set(&client, &["web"]);
    assert_eq!(count_outcomes(&set.apply_plan(&plan, build_wait()).await.unwrap()), [6, 1, 0, 0]);
    let plan = save(set.plan_destroy().await);
    assert_eq!(count_outcomes(&set.apply_plan(&plan, build_wait()).await.unwrap()), [0, 0, 6, 0]);
}

#[tokio::test]
async fn stale_plan_is_rejected_before_any_write() {
    let (mock, client) = start_mock().await;
    count_outcomes(&create_project_set(&client, "shop", &["web", "old"]).apply().await);
    let set = create_project_set(&client, "shop", &["web", "new"]).with_approval(parse_approval("foreign-object"));
    let plan = set.plan().await;
    mock.clear_requests();
    for other in [create_project_set(&client, "shop", &["new"]), ObjectSet::new(&client, "other")] {
        assert_eq!(other.apply_plan(&plan, build_wait()).await.unwrap_err().kind(), ErrorKind::Refused);
    }
    call_mock(&mock, "POST", "/v1/configmaps", json!({"metadata": {"name": "late", "namespace": "old"}}));
    assert_contains(set.apply_plan(&plan, build_wait()).await.unwrap_err(), "changed at namespace old");
    assert_no_writes(&mock);
}

fn record_events(set: ObjectSet) -> (ObjectSet, Arc<Mutex<Vec<String>>>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let sink = events.clone();
    let set = set.on_progress(move |event| {
        sink.lock().unwrap().push(match event {
            SetEvent::Started { object, action } => format!("{action} {}", object.name),
            SetEvent::Waiting { object, progress } => format!("{} waits for {}", object.name, progress.what),
            SetEvent::Finished(entry) => format!("{} {}", entry.result.as_ref().unwrap(), entry.name),
            _ => "planned".to_owned(),
        });
    });
    (set, events)
}

#[tokio::test]
async fn progress_reports_writes_and_driver_wait() {
    let (_mock, client) = attach_client(MockRancher::builder().lag(3).start().await);
    let (mut set, events) = record_events(ObjectSet::new(&client, "team"));
    set.add(&client.api(), &LinodeMachineConfig::default().with_name("small"));
    count_outcomes(&set.apply().await);
    let mut events = events.lock().unwrap().clone();
    events.dedup();
    assert_eq!(events.len(), 4, "{events:?}");
    for (event, expected) in events.iter().zip(["planned", "create ", "waits for driver linode", "created "]) {
        assert_contains(event, expected);
    }
}

/// The objects of the example `platform`.
fn create_platform_set(client: &Client) -> ObjectSet {
    let mut set = ObjectSet::new(client, "platform");
    let projects: Vec<_> = (0..5).map(|n| set.add(&client.api(), &build_local_project(&format!("team-{n}")))).collect();
    let mut users = Vec::new();
    for n in 0..10 {
        let user =
            set.add(&client.api(), &User::builder().username(format!("u{n}")).password("a-long-password").build());
        set.add(&client.api(), &GlobalRoleBinding::builder().global_role_id("user").build().with_user_id(user.id()));
        users.push(user);
    }
    for n in 0..20 {
        let project_id = projects[n % 5].id();
        let namespace = set.add(&client.cluster_api("local"), &create_namespace(&format!("app-{n}"), project_id));
        let secret = SecretV2::builder().name("login").string_data([("password", "x")]).build();
        set.add(&client.cluster_api("local"), &secret.with_namespace(namespace.id()));
        let role = if n < 10 { "project-member" } else { "read-only" };
        let binding = ProjectRoleTemplateBinding::builder().project_id(project_id).role_template_id(role).build();
        set.add(&client.api(), &binding.with_user_id(users[n % 10].id()));
    }
    set.add(&client.api(), &Setting::builder().name("ui-pl").value("Example").build());
    set
}

#[tokio::test]
async fn platform_request_counts_are_bounded() {
    let (mock, client) = start_mock().await;
    let set = create_platform_set(&client);
    let take_counts = || {
        let counts = (mock.requests().len() - mock.writes().len(), mock.writes().len());
        mock.clear_requests();
        counts
    };
    assert_eq!(count_outcomes(&set.apply().await), [85, 1, 0, 0]);
    let create = take_counts();
    assert_eq!(count_outcomes(&set.apply().await), [0, 0, 0, 86]);
    let repeat = take_counts();
    assert_eq!(count_outcomes(&set.destroy(build_wait()).await), [0, 0, 85, 0]);
    let destroy = take_counts();
    println!("(reads, writes): create {create:?}, repeat {repeat:?}, destroy {destroy:?}");
    assert_eq!([create.1, repeat.1, destroy.1], [87, 0, 86]);
    assert!(create.0 <= 8 && repeat.0 <= 27 && destroy.0 <= 130);
}
