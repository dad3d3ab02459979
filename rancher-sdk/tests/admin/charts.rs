use rancher_sdk::mock::MockRancher;
use rancher_sdk::models::{AppV2, CatalogV2};
use rancher_sdk::{Charts, ErrorKind, Outcome, Release};
use serde_json::{Value, json};

use crate::build_wait;

const REPOSITORY_URL: &str = "https://charts.invalid";

async fn start_mock_with_charts(charts: impl IntoIterator<Item = Value>) -> (MockRancher, Charts) {
    let mock = MockRancher::start().await;
    charts.into_iter().for_each(|chart| mock.publish_chart(REPOSITORY_URL, chart, json!({})));
    let repository = CatalogV2::builder().name("charts").build().with_url(REPOSITORY_URL);
    mock.client().cluster_api("local").create(&repository).await.unwrap();
    mock.clear_requests();
    let charts = mock.client().charts("local");
    (mock, charts)
}

fn build_chart(name: &str, version: &str) -> Value {
    json!({"name": name, "version": version})
}

async fn apply_release(charts: &Charts, release: &Release) -> (Outcome, Value) {
    let applied = charts.apply(release, build_wait()).await.unwrap();
    (applied.outcome, json!(applied.app)["spec"]["chart"]["metadata"]["version"].clone())
}

#[tokio::test]
async fn apply_upgrades_only_on_version_or_value_change() {
    let (mock, charts) = start_mock_with_charts([build_chart("web", "1.0.0")]).await;
    let release = Release::new("charts", "web", "shop").with_values(json!({"replicas": 2, "debug": true}));
    assert_eq!(apply_release(&charts, &release).await, (Outcome::Created, json!("1.0.0")));

    // A newer chart version does not trigger an upgrade, even when the values change.
    mock.publish_chart(REPOSITORY_URL, build_chart("web", "2.0.0"), json!({}));
    assert_eq!(apply_release(&charts, &release).await, (Outcome::Unchanged, json!("1.0.0")));
    assert_eq!(mock.writes().len(), 1);
    let release = release.with_values(json!({"replicas": 2.0}));
    assert_eq!(apply_release(&charts, &release).await, (Outcome::Updated, json!("1.0.0")));
    assert_eq!(charts.values("shop/web").await.unwrap().expose().get("debug"), None);
    assert_eq!(apply_release(&charts, &release.with_version("2.0.0")).await, (Outcome::Updated, json!("2.0.0")));

    assert!(charts.uninstall("shop/web", build_wait()).await.unwrap());
    assert!(!charts.uninstall("shop/web", build_wait()).await.unwrap());
}

#[tokio::test]
async fn certified_chart_gets_crds_fixed_name_and_global_values() {
    let mut monitoring = build_chart("monitoring", "1.0.0");
    monitoring["annotations"] = json!({
        "catalog.cattle.io/certified": "rancher", "catalog.cattle.io/auto-install": "monitoring-crd=match",
        "catalog.cattle.io/namespace": "cattle-monitoring", "catalog.cattle.io/release-name": "fixed",
    });
    let (mock, charts) = start_mock_with_charts([
        monitoring,
        build_chart("monitoring-crd", "1.0.0"),
        build_chart("monitoring-crd", "9.0.0"),
    ])
    .await;
    let values = json!({"own": 1, "global": {"own": 2, "cattle": {"clusterId": "wrong"}}});
    let release = Release::new("charts", "monitoring", "mine").with_values(values).without_waiting_for_workloads();
    let applied = charts.apply(&release, build_wait()).await.unwrap();
    assert_eq!(applied.app.id.unwrap(), "cattle-monitoring/fixed");

    let body = mock.writes()[0].json();
    let [crds, own] = [&body["charts"][0], &body["charts"][1]];
    assert_eq!(body["wait"], true);
    assert_eq!([&crds["chartName"], &crds["version"]], ["monitoring-crd", "1.0.0"]);
    assert_eq!((crds["values"].get("own"), &own["values"]["global"]["own"]), (None, &json!(2)));
    assert_eq!(own["values"]["global"]["cattle"]["clusterId"], "local");

    charts.uninstall("cattle-monitoring/fixed", build_wait()).await.unwrap();
    let remaining_apps = mock.client().cluster_api::<AppV2>("local").list().into_vec().await.unwrap();
    assert_eq!(
        remaining_apps.iter().map(|app| app.id.as_deref().unwrap()).collect::<Vec<_>>(),
        ["cattle-monitoring/monitoring-crd"]
    );
}

#[tokio::test]
async fn helm_failure_reports_error_with_values_redacted() {
    let (_mock, charts) = start_mock_with_charts([build_chart("web", "1.0.0")]).await;
    let values = json!({"mockFailure": "hunter2"});
    let error =
        charts.apply(&Release::new("charts", "web", "shop").with_values(values), build_wait()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert!(error.message().ends_with("Error: <redacted>"), "{error}");
    assert!(charts.log(error.object_id().unwrap()).await.unwrap().expose().contains("hunter2"));
}

#[tokio::test]
async fn apply_rejects_name_conflict_and_invalid_input() {
    let (mock, charts) = start_mock_with_charts([build_chart("web", "1.0.0"), build_chart("database", "1.0.0")]).await;
    apply_release(&charts, &Release::new("charts", "database", "shop")).await;
    let web = Release::new("charts", "web", "shop");
    let cases = [
        (web.clone().with_name("database"), ErrorKind::Refused),
        (web.clone().with_version("3.0.0"), ErrorKind::NotFound),
        (web.clone().with_name("--post-renderer=sh"), ErrorKind::InvalidInput),
        (Release::new("charts", "web", "shop/database"), ErrorKind::InvalidInput),
        (web.with_values(json!("replicas: 2")), ErrorKind::InvalidInput),
    ];
    for (release, expected_kind) in cases {
        assert_eq!(charts.apply(&release, build_wait()).await.unwrap_err().kind(), expected_kind);
    }
    assert_eq!(mock.writes().len(), 1);
}

async fn get_values(charts: &Charts, app_id: &str) -> Value {
    charts.values(app_id).await.unwrap().into_exposed()
}

#[tokio::test]
async fn apply_without_values_keeps_installed_values() {
    let build_charts = |version| {
        let mut web = build_chart("web", version);
        web["annotations"] = json!({"catalog.cattle.io/auto-install": "web-crd=match"});
        [web, build_chart("web-crd", version)]
    };
    let (_mock, charts) = start_mock_with_charts(["1.0.0", "2.0.0"].into_iter().flat_map(build_charts)).await;
    for name in ["web", "web-crd"] {
        let release = Release::new("charts", name, "shop").with_version("1.0.0");
        apply_release(&charts, &release.with_values(json!({"owner": name}))).await;
    }
    let release = Release::new("charts", "web", "shop");
    assert_eq!(apply_release(&charts, &release).await.0, Outcome::Unchanged);
    assert_eq!(apply_release(&charts, &release.clone().with_version("2.0.0")).await.0, Outcome::Updated);
    for name in ["web", "web-crd"] {
        assert_eq!(get_values(&charts, &format!("shop/{name}")).await["owner"], name);
    }
    apply_release(&charts, &release.with_values(json!({}))).await;
    assert_eq!(get_values(&charts, "shop/web").await.get("owner"), None);
}

#[tokio::test]
async fn registry_precedence_is_values_then_cluster_then_server() {
    let (mock, _) = start_mock_with_charts([build_chart("web", "1.0.0")]).await;
    mock.call("PUT", "/v3/settings/system-default-registry", Some(json!({"value": "server.example"})));
    let imported = json!({"name": "imported", "importedConfig": {"privateRegistryURL": "imported.example"}});
    let imported_id = mock.call("POST", "/v3/clusters", Some(imported)).json()["id"].clone();
    let rke_config = json!({"machineSelectorConfig": [{"config": {"system-default-registry": "rke2.example"}}]});
    let rke2 = json!({"metadata": {"name": "rke2", "namespace": "fleet-default"}, "spec": {"rkeConfig": rke_config}});
    mock.call("POST", "/v1/provisioning.cattle.io.clusters", Some(rke2));
    mock.settle();
    let rke2 = mock.call("GET", "/v1/provisioning.cattle.io.clusters/fleet-default/rke2", None).json();

    let own_registry = json!({"global": {"cattle": {"systemDefaultRegistry": "own.example"}}});
    let cases = [
        ("local", json!({}), "server.example"),
        ("local", own_registry, "own.example"),
        (imported_id.as_str().unwrap(), json!({}), "imported.example"),
        (rke2["status"]["clusterName"].as_str().unwrap(), json!({}), "rke2.example"),
    ];
    for (cluster_id, values, expected_registry) in cases {
        mock.connect_agent(cluster_id);
        let repository = CatalogV2::builder().name("charts").build().with_url(REPOSITORY_URL);
        mock.client().cluster_api(cluster_id).apply(&repository).await.unwrap();
        let charts = mock.client().charts(cluster_id);
        apply_release(&charts, &Release::new("charts", "web", "shop").with_values(values)).await;
        let global = &get_values(&charts, "shop/web").await["global"];
        assert_eq!(
            [&global["systemDefaultRegistry"], &global["cattle"]["systemDefaultRegistry"]],
            [expected_registry; 2]
        );
        assert_eq!(global["cattle"]["url"], mock.url());
        assert!(global["cattle"]["systemProjectId"].as_str().unwrap().starts_with("p-"));
    }
}

#[tokio::test]
async fn injected_pull_secrets_cause_no_upgrade() {
    let mock = MockRancher::start().await;
    mock.publish_chart(
        REPOSITORY_URL,
        build_chart("web", "1.0.0"),
        json!({"global": {"cattle": {"imagePullSecrets": []}}}),
    );
    let spec =
        json!({"url": REPOSITORY_URL, "defaultImagePullSecrets": [{"name": "login", "namespace": "cattle-system"}]});
    mock.call(
        "POST",
        "/v1/catalog.cattle.io.clusterrepos",
        Some(json!({"metadata": {"name": "rancher-charts"}, "spec": spec})),
    );
    let charts = mock.client().charts("local");
    let release = Release::new("rancher-charts", "web", "shop").with_values(json!({"replicas": 2}));
    apply_release(&charts, &release).await;
    assert_eq!(
        get_values(&charts, "shop/web").await["global"]["cattle"]["imagePullSecrets"],
        json!([{"name": "web-login"}])
    );
    assert_eq!(apply_release(&charts, &release).await.0, Outcome::Unchanged);
}

#[tokio::test]
async fn wait_for_fails_if_pod_is_deleted_before_helm_finishes() {
    for has_helm_finished in [false, true] {
        let mock = MockRancher::builder().lag(u32::MAX).start().await;
        mock.publish_chart(REPOSITORY_URL, build_chart("web", "1.0.0"), json!({}));
        mock.client()
            .cluster_api("local")
            .create(&CatalogV2::builder().name("charts").build().with_url(REPOSITORY_URL))
            .await
            .unwrap();
        mock.settle();
        let charts = mock.client().charts("local");
        let operation_id = charts.start(&Release::new("charts", "web", "shop"), build_wait()).await.unwrap().unwrap();
        if has_helm_finished {
            mock.settle();
        }
        assert_eq!(
            mock.call("DELETE", &format!("/v1/pods/{}", operation_id.replace("shop/", "cattle-system/")), None).status,
            204
        );
        mock.settle();
        let result = charts.wait_for(&operation_id, build_wait()).await.map_err(|error| error.kind());
        assert_eq!(result, if has_helm_finished { Ok(()) } else { Err(ErrorKind::Failed) });
    }
}
