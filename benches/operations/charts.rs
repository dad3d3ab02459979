//! A chart with as many versions and values as the size.

use rancher_sdk::mock::wiremock::MockServer;
use rancher_sdk::models::{AppV2, CatalogV2};
use rancher_sdk::{Check, Outcome, Release, Wait};
use serde_json::Value;

use crate::{Bench, BenchResult, chart_repository, generate_entries};

pub async fn measure_charts(Bench { client, mock, cluster, namespace, size, timer }: &Bench) -> BenchResult {
    let (repository_server, values) = (MockServer::start().await, generate_entries(*size).collect::<Value>());
    chart_repository::publish_chart(&repository_server, mock.as_ref(), *size, &values).await?;
    let repositories = client.cluster_api::<CatalogV2>(cluster);
    let repository = CatalogV2::builder().name(namespace).build().with_url(repository_server.uri());
    timer.time("add a repository, and wait", repositories.create_and_wait(&repository, Wait::default())).await?;

    let (charts, id) = (client.charts(cluster), format!("{namespace}/{}", chart_repository::CHART));
    timer.time("info", charts.info(namespace, chart_repository::CHART, None)).await?;
    let release = Release::new(namespace, chart_repository::CHART, namespace).with_values(values.clone());
    let operation = timer.time("start", charts.start(&release, Wait::default())).await?.ok_or("nothing started")?;
    if mock.is_some() {
        timer.time("wait_for", charts.wait_for(&operation, Wait::default())).await?;
        timer.time("log", charts.log(&operation)).await?;
    } else {
        chart_repository::record_release(client, cluster, namespace, values).await?;
    }
    client.cluster_api::<AppV2>(cluster).wait_until(&id, Wait::default(), |_| Check::Done(())).await?;
    timer.time("values", charts.values(&id)).await?;
    let again = timer.time("apply, unchanged", charts.apply(&release, Wait::default())).await?;
    assert_eq!(again.outcome, Outcome::Unchanged);
    if mock.is_some() {
        timer.time("apply, changed", charts.apply(&release.with_annotation("a", "1"), Wait::default())).await?;
        assert!(timer.time("uninstall", charts.uninstall(&id, Wait::default())).await?);
    }
    Ok(repositories.delete_and_wait(namespace, Wait::default()).await?)
}
