//! One Secret with as many keys as the size.

use rancher_sdk::models::SecretV2;
use rancher_sdk::{Check, Outcome, Wait};

use crate::{Bench, BenchResult, generate_entries};

pub async fn measure_object(Bench { client, cluster, namespace, size, timer, .. }: &Bench) -> BenchResult {
    let secrets = client.cluster_api::<SecretV2>(cluster).in_namespace(namespace);
    let desired =
        SecretV2::builder().name("one").string_data(generate_entries(*size)).build().with_namespace(namespace);
    timer.time("create_and_wait", secrets.create_and_wait(&desired, Wait::default())).await?;
    timer.time("get", secrets.get("one")).await?;
    timer.time("wait_until", secrets.wait_until("one", Wait::default(), |_| Check::Done(()))).await?;
    assert_eq!(timer.time("apply, unchanged", secrets.apply(&desired)).await?.outcome, Outcome::Unchanged);

    let changed = desired.with_string_data(generate_entries(*size).map(|(key, value)| (key, value + "!")));
    assert_eq!(timer.time("diff", secrets.diff(&changed)).await?.changes.len(), *size);
    timer.time("apply, changed", secrets.apply(&changed)).await?;
    timer.time("update", secrets.update("one", &SecretV2::default().with_labels([("a", "1")]))).await?;
    timer.time("edit", secrets.edit("one", |secret| secret.labels_mut().clear())).await?;
    assert!(timer.time("create, rejected", secrets.create(&changed)).await.is_err());
    Ok(timer.time("delete_and_wait", secrets.delete_and_wait("one", Wait::default())).await?)
}
