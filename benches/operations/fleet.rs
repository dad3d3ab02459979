//! Clusters, projects and users with `size / 10` of each on the server.

use rancher_sdk::models::{Cluster, ClusterProxyConfigV2, Principal, Project, User};
use rancher_sdk::{ObjectSet, Outcome, Wait};

use crate::collections::assert_outcome_count;
use crate::{Bench, BenchResult};

const PASSWORD: &str = "the-bench-password";

pub async fn measure_fleet(bench: &Bench) -> BenchResult {
    let Bench { client, cluster, timer, .. } = bench;
    let count = bench.size.div_ceil(10);
    let mut set = ObjectSet::new(client, "bench-fleet");
    for name in (0..count).map(|number| format!("fleet-{number}")) {
        set.add(&client.api(), &Cluster::builder().name(&name).build());
        set.add(&client.api(), &Project::builder().cluster_id(cluster).name(&name).build());
        set.add(&client.api(), &User::builder().username(&name).password(PASSWORD).build());
    }
    assert_outcome_count(timer.time("set: create", set.apply()).await, Outcome::Created, 3 * count)?;
    measure_clusters(bench).await?;
    measure_users(bench).await?;
    #[cfg(feature = "kube")]
    measure_kubernetes(bench).await?;
    assert_outcome_count(timer.time("set: again", set.apply()).await, Outcome::Unchanged, 3 * count)?;
    let set = set.with_pruning(Wait::default());
    assert_outcome_count(timer.time("set: again, with pruning", set.apply()).await, Outcome::Unchanged, 3 * count)?;
    assert_outcome_count(timer.time("set: destroy", set.destroy(Wait::default())).await, Outcome::Deleted, 3 * count)
}

async fn measure_clusters(Bench { client, cluster, timer, .. }: &Bench) -> BenchResult {
    let (clusters, desired) = (client.api::<Cluster>(), Cluster::builder().name("bench-imported").build());
    let id = timer.time("import", clusters.import(&desired, Wait::default())).await?.id;
    timer.time("import, again", clusters.import(&desired, Wait::default())).await?;
    timer.time("registration", clusters.registration(&id, Wait::default())).await?;
    timer.time("sync", clusters.sync(cluster, Wait::default())).await?;

    let created = timer.time("kubeconfig", clusters.kubeconfig(&id, None)).await?;
    assert_eq!(timer.time("kubeconfig, kept", clusters.kubeconfig(&id, Some(&created))).await?, created);
    assert!(timer.time("revoke_kubeconfig", clusters.revoke_kubeconfig(&created)).await?);

    let proxies = client.api::<ClusterProxyConfigV2>();
    timer.time("proxy config: set_enabled", proxies.set_enabled(&id, true)).await?;
    assert!(timer.time("proxy config: for_cluster", proxies.for_cluster(&id)).await?.is_some());
    Ok(timer.time("delete a cluster", clusters.delete_and_wait(&id, Wait::default())).await?)
}

async fn measure_users(Bench { client, timer, .. }: &Bench) -> BenchResult {
    let (users, principals) = (client.api::<User>(), client.api::<Principal>());
    timer.time("me", users.me()).await?;
    let user = timer.time("find_by_username", users.find_by_username("fleet-0")).await?;
    timer.time("find_external", users.find_external("nobody")).await?;
    timer.time("search_users", principals.search_users("fleet")).await?;
    timer.time("find_user", principals.find_user("fleet-0")).await?;
    timer.time("find_group", principals.find_group("nobody")).await?;
    let id = user.and_then(|user| user.id).ok_or("a user is missing")?;
    Ok(timer.time("set_password", users.set_password(&id, PASSWORD)).await?)
}

#[cfg(feature = "kube")]
async fn measure_kubernetes(Bench { client, cluster, timer, .. }: &Bench) -> BenchResult {
    let version = async { BenchResult::Ok(client.kube_client(cluster)?.apiserver_version().await?) };
    timer.time("kube_client, and one call", version).await?;
    if let Ok(path) = std::env::var("BENCH_KUBECONFIG") {
        let (desired, kubeconfig) =
            (Cluster::builder().name("bench-registered").build(), std::fs::read_to_string(path)?);
        timer.time("register", client.api().register(&desired, &kubeconfig, Wait::default())).await?;
    }
    Ok(())
}
