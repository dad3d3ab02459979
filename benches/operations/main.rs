//! Times each public operation of `rancher-sdk` and `gkeonprem-sdk` once, on small and large inputs.
//!
//! Numbers among the arguments are the sizes, and words pick groups. With the `RANCHER_*` variables it uses that server,
//! which must be a throwaway one that reaches this process on the loopback interface, and otherwise the mock.
//! `BENCH_CLUSTER` names the cluster to work in, `local` by default. With `BENCH_KUBECONFIG`, the path of an empty
//! cluster's kubeconfig, and the feature `kube`, that cluster is registered.

mod admin;
#[path = "../../rancher-sdk/tests/live/chart_repository.rs"]
mod chart_repository;
mod charts;
mod collections;
mod fleet;
mod gkeonprem;
mod object;
mod timer;

use std::env;

use rancher_sdk::mock::MockRancher;
use rancher_sdk::models::{Namespace, Project};
use rancher_sdk::{Client, ObjectSet, Wait};

use crate::timer::OperationTimer;

type BenchResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The client, scope and input size that each benchmark group uses.
struct Bench {
    client: Client,
    mock: Option<MockRancher>,
    cluster: String,
    namespace: String,
    size: usize,
    timer: OperationTimer,
}

// On one thread, so that its CPU time is the client's alone.
#[tokio::main(flavor = "current_thread")]
async fn main() -> BenchResult {
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let sizes: Vec<usize> = arguments.iter().filter_map(|argument| argument.parse().ok()).collect();
    let is_chosen = |group: &str| arguments.len() == sizes.len() || arguments.iter().any(|word| word == group);
    timer::install_subscriber();
    for &size in if sizes.is_empty() { &[10, 1000] } else { sizes.as_slice() } {
        let bench = Bench::new(size).await?;
        let namespace_set = bench.build_namespace_set();
        namespace_set.apply().await.check()?;
        let groups: [(_, futures::future::LocalBoxFuture<'_, BenchResult>); _] = [
            ("object", Box::pin(object::measure_object(&bench))),
            ("v1", Box::pin(collections::measure_config_maps(&bench))),
            ("v3", Box::pin(collections::measure_roles(&bench))),
            ("charts", Box::pin(charts::measure_charts(&bench))),
            ("admin", Box::pin(admin::measure_admin(&bench))),
            ("fleet", Box::pin(fleet::measure_fleet(&bench))),
            ("gkeonprem", Box::pin(gkeonprem::measure_gkeonprem(&bench))),
        ];
        for (name, group) in groups.into_iter().filter(|(name, _)| is_chosen(name)) {
            bench.timer.set_heading(format!("{name} | {size}"));
            group.await?;
        }
        namespace_set.destroy(Wait::default()).await.check()?;
    }
    Ok(())
}

impl Bench {
    async fn new(size: usize) -> BenchResult<Self> {
        let mock = if env::var_os("RANCHER_URL").is_some() { None } else { Some(MockRancher::start().await) };
        Ok(Self {
            client: mock.as_ref().map_or_else(Client::from_env, |mock| Ok(mock.client()))?,
            mock,
            cluster: env::var("BENCH_CLUSTER").unwrap_or_else(|_| "local".to_owned()),
            namespace: format!("bench-{size}"),
            size,
            timer: OperationTimer::default(),
        })
    }

    fn build_namespace_set(&self) -> ObjectSet {
        let mut set = ObjectSet::new(&self.client, "bench-home");
        let project = Project::builder().cluster_id(&self.cluster).name("bench").build();
        let project = set.add(&self.client.api(), &project);
        let namespace = Namespace::builder().name(&self.namespace).project_id(project.id()).build();
        set.add(&self.client.cluster_api(&self.cluster), &namespace);
        set
    }
}

/// `count` keys with 500 bytes each.
fn generate_entries(count: usize) -> impl Iterator<Item = (String, String)> {
    (0..count).map(|number| (format!("key-{number}"), format!("{number:0500}")))
}
