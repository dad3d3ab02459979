//! Object sets: cascading deletions, field removal, secret rotation and ownership annotations.

use rancher_sdk::models::*;
use rancher_sdk::{Action, Check, Error, ErrorKind, Login, ObjectSet, Outcome, Plan, Report, ResourceType};
use serde_json::{Value, json};

use crate::suite::{NAMESPACE, PASSWORD, Suite, TestResult, create_wait, get_id, require};

const ANNOTATION: &str = "rancher-sdk/set";

pub async fn run_cases(suite: &Suite) {
    suite.run_case("set: mistyped cluster and project rename", check_mistyped_cluster_and_rename(suite)).await;
    suite.run_case("set: field removal", check_field_removal(suite)).await;
    suite.run_case("set: foreign namespace and contents", check_foreign_objects(suite)).await;
    suite.run_case("set: secret rotation", check_secret_rotation(suite)).await;
    suite.run_case("set: clone and both namespace APIs", check_clone_and_views(suite)).await;
    suite.run_case("set: adoption, migration and system namespace", check_adoption(suite)).await;
    suite.run_case("set: inherited roles", check_inherited_roles(suite)).await;
    suite.run_case("set: creator as project owner", check_creator_binding(suite)).await;
}

/// These leave a cluster in deletion, which blocks the deletion of role templates on 2.15.
pub async fn run_cluster_cases(suite: &Suite) {
    suite.run_case("set: provisioned cluster and its management cluster", check_provisioned_cluster(suite)).await;
}

fn create_set(suite: &Suite, name: &str) -> ObjectSet {
    ObjectSet::new(&suite.client, format!("live {name}")).with_pruning(create_wait())
}

fn create_project(cluster_id: &str, name: &str) -> Project {
    Project::builder().cluster_id(cluster_id).name(name).build()
}

/// Requires these numbers of created, updated and deleted objects, and no failure.
fn require_counts(report: &Report, expected: [usize; 3]) -> TestResult {
    let counts = [Outcome::Created, Outcome::Updated, Outcome::Deleted].map(|outcome| report.count(outcome));
    require(report.check().is_ok() && counts == expected, format!("expected {expected:?}:\n{report}"))
}

/// Polls, since `/v1` lists lag behind writes.
async fn wait_for_plan(create_plan: impl AsyncFn() -> Plan, expected: &str) -> TestResult {
    let poll = || async {
        let text = create_plan().await.to_string();
        Ok::<_, Error>(if text.contains(expected) { Check::Done(()) } else { Check::Pending(text) })
    };
    Ok(create_wait().poll_until(&format!("a plan with {expected:?}"), poll).await?)
}

async fn check_mistyped_cluster_and_rename(suite: &Suite) -> TestResult {
    let declare = |cluster_id: &str, project_name: &str| {
        let mut set = create_set(suite, "rename");
        let project = set.add(&suite.client.api(), &create_project(cluster_id, project_name));
        let namespace = Namespace::builder().name("live-set-rename").project_id(project.id()).build();
        set.add(&suite.client.cluster_api(cluster_id), &namespace);
        set
    };
    require_counts(&declare(&suite.cluster, "live-set-old").apply().await, [2, 0, 0])?;
    let namespace = suite.read_stored(&suite.cluster, "api/v1/namespaces/live-set-rename").await?;

    let report = declare("locl", "live-set-old").apply().await;
    require(
        report.count(Outcome::Deleted) == 0 && report.to_string().contains("there is no cluster"),
        report.to_string(),
    )?;

    let renamed = declare(&suite.cluster, "live-set-new");
    let plan = renamed.plan().await;
    require(plan.count(Action::Delete) == 1, plan.to_string())?;
    require_counts(&renamed.apply_plan(&plan, create_wait()).await?, [1, 1, 1])?;
    let moved = suite.read_stored(&suite.cluster, "api/v1/namespaces/live-set-rename").await?;
    let is_intact =
        moved["metadata"]["uid"] == namespace["metadata"]["uid"] && moved["metadata"]["deletionTimestamp"].is_null();
    require(is_intact, "the namespace was deleted with its previous project")?;
    require_counts(&renamed.destroy(create_wait()).await, [0, 0, 2])
}

async fn check_field_removal(suite: &Suite) -> TestResult {
    let declare = |mut fields: Value| -> TestResult<ObjectSet> {
        (fields["name"], fields["clusterId"]) = ("live-set-fields".into(), suite.cluster.as_str().into());
        let mut set = create_set(suite, "fields");
        set.add(&suite.client.api(), &serde_json::from_value::<Project>(fields)?);
        Ok(set)
    };
    let with_quotas = |limit: Value, mut fields: Value| {
        fields["resourceQuota"] = json!({"limit": limit});
        fields["namespaceDefaultResourceQuota"] = json!({"limit": limit});
        fields
    };
    let fields = json!({"description": "first", "labels": {"a": "1", "b": "2"}});
    let report = declare(with_quotas(json!({"pods": "10", "limitsCpu": "2"}), fields))?.apply().await;
    require_counts(&report, [1, 0, 0])?;
    let id = report.entries()[0].id.clone().unwrap_or_default();
    suite.client.api::<Project>().update(&id, &Project::default().with_labels([("foreign", "3")])).await?;
    let path = format!("apis/management.cattle.io/v3/namespaces/{}", id.replace(':', "/projects/"));

    let reduced = declare(with_quotas(json!({"limitsCpu": "2"}), json!({"labels": {"a": "1"}})))?;
    require_counts(&reduced.apply().await, [0, 1, 0])?;
    let Value::Object(stored) = suite.read_stored("local", &path).await? else { return Err("no project".into()) };
    let (labels, spec) = (&stored["metadata"]["labels"], &stored["spec"]);
    let is_blank = |value: &Value| value.is_null() || value == "";
    let is_removed =
        [&labels["b"], &spec["description"], &spec["resourceQuota"]["limit"]["pods"]].into_iter().all(is_blank);
    require(is_removed && labels["a"] == "1" && labels["foreign"] == "3", format!("{labels} {spec}"))?;
    require_counts(&reduced.apply().await, [0, 0, 0])?;

    let minimal = declare(json!({}))?;
    require_counts(&minimal.apply().await, [0, 1, 0])?;
    require(suite.read_stored("local", &path).await?["spec"]["resourceQuota"].is_null(), "the quota is still stored")?;
    require_counts(&minimal.apply().await, [0, 0, 0])?;
    require_counts(&minimal.destroy(create_wait()).await, [0, 0, 1])
}

async fn check_foreign_objects(suite: &Suite) -> TestResult {
    let mut set = create_set(suite, "foreign");
    set.add(&suite.client.api(), &create_project(&suite.cluster, "live-set-foreign"));
    let project_id = set.apply().await.entries()[0].id.clone().ok_or("the project was not created")?;
    let namespaces = suite.client.cluster_api::<Namespace>(&suite.cluster);
    namespaces.create(&Namespace::builder().name("live-set-foreign").project_id(project_id).build()).await?;
    let config_map = ConfigMapV2::builder().name("data").data([("a", "1")]).build().with_namespace("live-set-foreign");
    suite.client.cluster_api(&suite.cluster).create(&config_map).await?;

    wait_for_plan(async || set.plan_destroy().await, "along with it: configmap live-set-foreign/data").await?;
    let error = create_set(suite, "foreign").apply().await.check().err().ok_or("the project was pruned")?;
    require(
        error.kind() == ErrorKind::Refused && error.message().contains("namespace live-set-foreign"),
        error.to_string(),
    )?;
    require_counts(
        &set.with_approval("foreign-object=live-set-foreign".parse()?).destroy(create_wait()).await,
        [0, 0, 1],
    )?;
    Ok(namespaces.wait_gone("live-set-foreign", create_wait()).await?)
}

async fn check_secret_rotation(suite: &Suite) -> TestResult {
    let declare = |password: &str| {
        let mut set = create_set(suite, "rotation");
        let user = set.add(&suite.client.api(), &User::builder().username("live-set").password(password).build());
        set.add(
            &suite.client.api(),
            &GlobalRoleBinding::builder().global_role_id("user").build().with_user_id(user.id()),
        );
        let credential = RegistryCredential::default().with_username("ci").with_password(password);
        let registry =
            NamespacedRegistry::builder().name("live-set").namespace_id(NAMESPACE).project_id(&suite.project);
        set.add(&suite.client.project_api(&suite.project), &registry.registries([("example.com", credential)]).build());
        set
    };
    require_counts(&declare(PASSWORD).apply().await, [3, 0, 0])?;
    require_counts(&declare(PASSWORD).apply().await, [0, 0, 0])?;
    let rotated = declare("the-second-password");
    require_counts(&rotated.apply().await, [0, 2, 0])?;
    require_counts(&rotated.apply().await, [0, 0, 0])?;

    let user = suite.client.with_login(Login::local("live-set", "the-second-password"));
    let log_in = || async {
        Ok::<_, Error>(
            user.api::<User>().me().await.map_or_else(|error| Check::Pending(error.to_string()), |_| Check::Done(())),
        )
    };
    create_wait().poll_until("a login with the new password", log_in).await?;
    let secret = suite.read_stored(&suite.cluster, &format!("api/v1/namespaces/{NAMESPACE}/secrets/live-set")).await?;
    let encoded = secret["data"][".dockerconfigjson"].as_str().unwrap_or_default();
    let config = String::from_utf8(base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded)?)?;
    require(config.contains("the-second-password"), "the registry has its previous password")?;
    require_counts(&rotated.destroy(create_wait()).await, [0, 0, 3])
}

async fn check_clone_and_views(suite: &Suite) -> TestResult {
    let dynamic = suite.client.dynamic(ResourceType::steve("namespace")).in_cluster(&suite.cluster);
    let mut set = create_set(suite, "clone");
    let member = set.add(&dynamic, &json!({"metadata": {"name": "live-set-original"}}).into());
    let report = set.apply().await;
    require_counts(&report, [1, 0, 0])?;
    let annotation = &report.get(&member).ok_or("no namespace")?["metadata"]["annotations"][ANNOTATION];
    dynamic
        .create(&json!({"metadata": {"name": "live-set-clone", "annotations": {ANNOTATION: annotation}}}).into())
        .await?;

    require_counts(&set.apply().await, [0, 0, 0])?;
    require_counts(&create_set(suite, "clone").apply().await, [0, 0, 1])?;
    require(dynamic.get("live-set-clone").await?["metadata"]["deletionTimestamp"].is_null(), "the clone was deleted")?;
    Ok(dynamic.delete("live-set-clone").await.map(drop)?)
}

async fn check_adoption(suite: &Suite) -> TestResult {
    let config_maps = suite.client.cluster_api::<ConfigMapV2>(&suite.cluster).in_namespace(NAMESPACE);
    let legacy_annotation = format!("live adoption (configmap in {}/{NAMESPACE})", suite.cluster);
    let create_map =
        |name: &str, key: &str| ConfigMapV2::builder().name(name).data([(key, "1")]).build().with_namespace(NAMESPACE);
    for name in ["live-set-declared", "live-set-undeclared"] {
        config_maps.create(&create_map(name, "old").with_annotations([(ANNOTATION, &legacy_annotation)])).await?;
    }
    // It is in the default of the setting `system-namespaces`.
    let system_namespace = Namespace::default().with_name("security-scan");
    let namespaces = suite.client.cluster_api::<Namespace>(&suite.cluster);
    namespaces.apply(&system_namespace).await?;

    let mut set = create_set(suite, "adoption");
    set.add(&config_maps, &create_map("live-set-declared", "new"));
    set.add(&namespaces, &system_namespace);
    wait_for_plan(async || set.plan().await, "keep configmap").await?;
    require_counts(&set.apply().await, [0, 2, 0])?;
    let approval = format!("adopted-object={NAMESPACE}/live-set-undeclared,adopted-object=security-scan");
    let set = set.with_approval(approval.parse()?);
    require_counts(&set.apply().await, [0, 0, 1])?;
    let report = set.destroy(create_wait()).await;
    require(report.count(Outcome::Released) == 2, report.to_string())?;
    require(config_maps.get("live-set-declared").await?.data.is_some_and(|data| data.len() == 2), "a key was removed")?;
    Ok(namespaces.delete("security-scan").await.map(drop)?)
}

async fn check_inherited_roles(suite: &Suite) -> TestResult {
    let mut set = create_set(suite, "roles");
    let mut inherited = Vec::new();
    for name in ["live-set-base", "live-set-middle", "live-set-top"] {
        let role = RoleTemplate::builder().name(name).build().with_context("cluster").with_role_template_ids(inherited);
        inherited = vec![set.add(&suite.client.api(), &role).id().to_owned()];
    }
    set.add(
        &suite.client.api(),
        &GlobalRole::builder().name("live-set").build().with_inherited_cluster_roles(inherited),
    );
    require_counts(&set.apply().await, [4, 0, 0])?;
    require_counts(&set.destroy(create_wait()).await, [0, 0, 4])
}

async fn check_creator_binding(suite: &Suite) -> TestResult {
    let creator_id = get_id(&suite.client.api::<User>().me().await?);
    let mut set = create_set(suite, "creator");
    let project = set.add(&suite.client.api(), &create_project(&suite.cluster, "live-set-creator"));
    let binding = ProjectRoleTemplateBinding::builder().project_id(project.id()).role_template_id("project-owner");
    set.add(&suite.client.api(), &binding.build().with_user_id(creator_id));
    require_counts(&set.apply().await, [1, 1, 0])?;
    require_counts(&set.apply().await, [0, 0, 0])?;
    require_counts(&set.destroy(create_wait()).await, [0, 0, 1])
}

async fn check_provisioned_cluster(suite: &Suite) -> TestResult {
    let mut set = create_set(suite, "provisioned");
    let cluster = ClusterV2::builder().name("live-set").kubernetes_version("v1.30.5+rke2r1").build();
    let cluster = set.add(&suite.client.api(), &cluster.with_rke_config(RkeConfig::default()));
    set.add(&suite.client.api(), &create_project(cluster.id(), "live-set"));
    require_counts(&set.apply().await, [2, 0, 0])?;

    let mut other = create_set(suite, "management");
    other.add(&suite.client.api(), &Cluster::builder().name("live-set").build());
    let report = other.apply().await;
    require(report.check().is_err_and(|error| error.kind() == ErrorKind::Refused), report.to_string())?;
    let plan = set.plan_destroy().await;
    require(plan.count(Action::Delete) == 2, plan.to_string())?;
    Ok(suite.client.api::<ClusterV2>().delete("live-set").await.map(drop)?)
}
