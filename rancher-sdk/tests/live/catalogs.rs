use rancher_sdk::models::*;
use rancher_sdk::{Check, ErrorKind, Outcome, Release};
use serde_json::json;

use crate::chart_repository;
use crate::lifecycle::{Location, require_subset};
use crate::suite::{NAMESPACE, Suite, TestResult, create_wait, require};

const REPOSITORY: &str = "live-charts";

pub async fn run_cases(suite: &Suite) {
    suite.run_case("catalog_v2, app_v2", check_repository(suite)).await;
}

async fn check_repository(suite: &Suite) -> TestResult {
    chart_repository::publish_chart(&suite.external_server, suite.mock.as_ref(), 1, &json!({"greeting": "hi"})).await?;
    let desired = CatalogV2::builder().name(REPOSITORY).build().with_url(suite.external_server.uri());
    let location = Location { cluster: &suite.cluster, api: "apis/catalog.cattle.io/v1", plural: "clusterrepos" };
    let expected = json!({"spec": {"url": suite.external_server.uri()}});
    let repository = suite
        .create_object(suite.client.cluster_api(&suite.cluster), location, desired, expected)
        .await?
        .wait_until_ready()
        .await?;
    let changed = json!({"spec": {"refreshInterval": 7200}});
    let repository = repository.apply_change(|repository| repository.with_refresh_interval(7200), changed).await?;
    let repository = repository
        .apply_change(
            |repository| repository.with_refresh_interval(0),
            json!({"spec": {"refreshInterval": crate::lifecycle::ZERO_VALUE}}),
        )
        .await?;
    check_release(suite).await?;
    repository.check_label_changes().await?.delete().await
}

async fn check_release(suite: &Suite) -> TestResult {
    let (charts, id) = (suite.client.charts(&suite.cluster), format!("{NAMESPACE}/hello"));
    let release = Release::new(REPOSITORY, "hello", NAMESPACE).with_values(json!({"greeting": "yo"}));
    let operation =
        charts.start(&release, create_wait()).await?.ok_or("`start` returned no operation for a new release")?;
    require(
        charts.info(REPOSITORY, "hello", None).await?.values["greeting"] == "hi",
        "the chart's values are missing",
    )?;
    expect_operation(suite, &operation, "install").await?;
    match suite.mock {
        Some(_) => charts.wait_for(&operation, create_wait()).await?,
        None => {
            chart_repository::record_release(&suite.client, &suite.cluster, NAMESPACE, json!({"greeting": "yo"}))
                .await?
        }
    }
    suite.client.cluster_api::<AppV2>(&suite.cluster).wait_until(&id, create_wait(), |_| Check::Done(())).await?;

    require(charts.values(&id).await?.expose()["greeting"] == "yo", "the release's value `greeting` is not `yo`")?;
    require(
        charts.apply(&release, create_wait()).await?.outcome == Outcome::Unchanged,
        "the second apply upgraded the release",
    )?;
    let without_values = charts.apply(&Release::new(REPOSITORY, "hello", NAMESPACE), create_wait()).await?;
    require(without_values.outcome == Outcome::Unchanged, "an apply without values upgraded the release")?;
    let secrets = suite.client.cluster_api::<SecretV2>(&suite.cluster).in_namespace(NAMESPACE);
    let labelled = secrets.update("sh.helm.release.v1.hello.v1", &SecretV2::default().with_labels([("a", "1")])).await;
    require(
        labelled.is_err_and(|error| error.kind() == ErrorKind::Refused),
        "the update of Helm's release Secret was not rejected",
    )?;
    let upgrade = charts
        .start(&release.with_values(json!({})), create_wait())
        .await?
        .ok_or("`start` returned no operation for changed values")?;
    expect_operation(suite, &upgrade, "upgrade").await
}

async fn expect_operation(suite: &Suite, id: &str, action: &str) -> TestResult {
    let path = format!("apis/catalog.cattle.io/v1/namespaces/{}", id.replace('/', "/operations/"));
    let expected = json!({"status": {"action": action, "releaseName": "hello", "namespace": NAMESPACE}});
    require_subset("", &expected, &suite.read_stored(&suite.cluster, &path).await?)
}
