//! Helm releases as members of a set.

use rancher_sdk::Check;
use rancher_sdk::mock::Fault;

use super::*;

const REPOSITORY: &str =
    "{kind: CatalogV2, cluster: local, metadata: {name: example}, spec: {url: 'https://charts.example.com'}}\n---\n";
const RELEASE: &str =
    "kind: HelmRelease\ncluster: local\nnamespace: web\nname: hello\nrepository: example\nchart: hello\n";
const APP_PATH: &str = "/v1/catalog.cattle.io.apps/web/hello";

fn parse_release(keys: &str) -> Manifests {
    parse_manifests(&format!("{REPOSITORY}{RELEASE}{keys}"))
}

#[tokio::test]
async fn plan_shows_version_and_value_keys() {
    let mock = start_mock().await;
    apply_manifests(&mock, &parse_release("version: 1.0.0\nvalues: {replicas: 2, token: hunter2}\n")).await;
    let upgrade = parse_release("version: 1.1.0\nvalues: {replicas: 2}\n");
    let expected = "update catalog.cattle.io.app web/hello in cluster local\n    - values.token: \"<redacted>\"\n    \
        ~ version: \"1.0.0\" -> \"1.1.0\"\n0 to create, 1 to update, 0 to delete\n";
    assert_eq!(create_plan(&mock, &upgrade).await.to_string(), expected);
    apply_manifests(&mock, &upgrade).await;
    assert_eq!(get_json(&mock, APP_PATH)["spec"]["version"], 2);
    assert_plan_is_empty(&mock, &upgrade).await;
}

#[tokio::test]
async fn values_file_is_parsed_as_yaml() {
    let (mock, directory) = (start_mock().await, tempfile::tempdir().unwrap());
    std::fs::write(directory.path().join("values.yaml"), "replicas: 2\r\n").unwrap();
    let content = format!("{SET}{REPOSITORY}{RELEASE}values: {{from_file: values.yaml}}\n");
    apply_manifests(&mock, &Manifests::parse(directory.path().join("m.yaml"), content).unwrap()).await;
    assert_eq!(mock.client().charts("local").values("web/hello").await.unwrap().expose()["replicas"], 2);
}

#[tokio::test]
async fn adoption_does_not_run_helm_and_pruning_releases() {
    let mock = start_mock().await;
    apply_manifests(&mock, &parse_manifests(REPOSITORY)).await;
    mock.client()
        .charts("local")
        .apply(&rancher_sdk::Release::new("example", "hello", "web"), create_wait())
        .await
        .unwrap();
    apply_manifests(&mock, &parse_release("")).await;
    let report = create_set(&mock, &parse_manifests(REPOSITORY)).await.with_pruning(create_wait()).apply().await;
    assert_eq!(report.count(rancher_sdk::Outcome::Released), 1, "{report}");
    assert_eq!(get_json(&mock, APP_PATH)["spec"]["version"], 1);
}

#[tokio::test]
async fn pruning_uninstalls_only_with_volume_approval() {
    let mock = start_mock().await;
    apply_manifests(&mock, &parse_release("")).await;
    let mut app = get_json(&mock, APP_PATH);
    app["spec"]["resources"] = json!([{"kind": "PersistentVolumeClaim", "namespace": "web", "name": "data"}]);
    send_request(&mock, "PUT", APP_PATH, app);
    let set = create_set(&mock, &parse_manifests(REPOSITORY)).await.with_pruning(create_wait());
    assert_contains(set.apply().await.check().unwrap_err().message(), "volume=web/data");
    assert_eq!(mock.call("GET", APP_PATH, None).status, 200);
    set.with_approval("volume=web/data".parse().unwrap()).apply().await.check().unwrap();
    assert_eq!(mock.call("GET", "/v1/secrets/web/sh.helm.release.v1.hello.v1", None).status, 404);
}

#[tokio::test]
async fn release_whose_first_install_failed_is_uninstalled_by_destroy() {
    for is_repaired in [false, true] {
        let mock = start_mock().await;
        let report = create_set(&mock, &parse_release("values: {mockFailure: timed out}\n")).await.apply().await;
        assert_eq!(report.check().unwrap_err().kind(), rancher_sdk::ErrorKind::Failed);
        assert_eq!(get_json(&mock, APP_PATH)["spec"]["info"]["status"], "failed");
        if is_repaired {
            apply_manifests(&mock, &parse_release("")).await;
        }
        create_set(&mock, &parse_release("")).await.destroy(create_wait()).await.check().unwrap();
        assert_eq!(mock.call("GET", APP_PATH, None).status, 404);
    }
}

#[tokio::test]
async fn release_is_owned_before_helm_finishes() {
    let mock = start_mock().await;
    mock.inject(Fault::delay(Duration::from_secs(3600)).on("GET", "/v1/catalog.cattle.io.operations").always());
    let set = create_set(&mock, &parse_release("")).await;
    let check_has_owner = || async {
        let has_owner =
            mock.call("GET", APP_PATH, None).json()["metadata"]["annotations"]["rancher-sdk/set"].is_string();
        Ok::<_, rancher_sdk::Error>(if has_owner { Check::Done(()) } else { Check::pending("no owner annotation") })
    };
    let wait = Wait::new(Duration::from_secs(20));
    // Dropping the apply is equivalent to Ctrl-C.
    tokio::select! {
        report = set.apply() => panic!("{report}"),
        result = wait.poll_until("the App", check_has_owner) => result.unwrap(),
    }
    mock.clear_faults();
    assert_eq!(set.plan_destroy().await.count(Action::Delete), 2);
}

#[tokio::test]
async fn install_reads_chart_once() {
    let mock = start_mock().await;
    apply_manifests(&mock, &parse_release("")).await;
    assert_eq!(mock.requests().iter().filter(|request| request.get_parameter("chartName").is_some()).count(), 1);
}
