//! Pagination, watches, cluster registration and access to a registered cluster.

use std::time::Duration;

use rancher_sdk::models::{ConfigMapV2, Namespace, RoleTemplate};
use rancher_sdk::{Api, Event, ListParams, Resource, ResourceStream};

use crate::suite::{NAMESPACE, Suite, TestResult, create_wait, get_id, require};

pub async fn run_cases(suite: &Suite) {
    suite.run_case("pages", check_pagination(suite)).await;
    let map = ConfigMapV2::builder().name("watched").data([("a", "1")]).build().with_namespace(NAMESPACE);
    suite
        .run_case("watch /v1", check_watch(suite.client.cluster_api(&suite.cluster).in_namespace(NAMESPACE), map))
        .await;
    let role = RoleTemplate::builder().name("watched").build().with_context("project");
    suite.run_case("watch /v3", check_watch(suite.client.api(), role)).await;
    let namespace = Namespace::builder().name("live-watched").project_id(&suite.project).build();
    suite.run_case("watch /v3/cluster", check_watch(suite.client.cluster_api(&suite.cluster), namespace)).await;
    #[cfg(feature = "kube")]
    if let (None, Ok(path)) = (&suite.mock, std::env::var("LIVE_KUBECONFIG")) {
        suite.run_case("register", registration::check_registration(suite, &path)).await;
    }
}

async fn check_pagination(suite: &Suite) -> TestResult {
    async fn compare_page_sizes<K: Resource>(api: Api<K>) -> TestResult {
        let ids = async |size| -> TestResult<_> {
            let objects = api.list_with(ListParams::default().page_size(size)).into_vec().await?;
            let mut ids: Vec<_> = objects.iter().map(get_id).collect();
            ids.sort();
            Ok(ids)
        };
        let (unpaged, paged) = (ids(1000).await?, ids(1).await?);
        require(
            unpaged.len() > 1 && unpaged == paged,
            format!("expected the IDs {unpaged:?}, got {paged:?} with a page size of 1"),
        )
    }
    compare_page_sizes(suite.client.api::<RoleTemplate>()).await?;
    let maps = suite.client.cluster_api::<ConfigMapV2>(&suite.cluster).in_namespace(NAMESPACE);
    let mut events = maps.watch();
    wait_for_event(&mut events, |event| matches!(event, Event::Synced)).await?;
    for name in ["page-1", "page-2", "page-3"] {
        let id = get_id(
            &maps
                .create(&ConfigMapV2::builder().name(name).data([("a", "1")]).build().with_namespace(NAMESPACE))
                .await?,
        );
        // A list can lag behind a write, but not behind its event.
        wait_for_event(&mut events, |event| matches!(event, Event::Changed(object) if object.id() == Some(&id)))
            .await?;
    }
    compare_page_sizes(maps).await
}

async fn check_watch<K: Resource>(api: Api<K>, object: K) -> TestResult {
    let mut events = api.watch();
    wait_for_event(&mut events, |event| matches!(event, Event::Synced)).await?;
    let id = get_id(&api.create(&object).await?);
    wait_for_event(&mut events, |event| matches!(event, Event::Changed(object) if object.id() == Some(&id))).await?;
    api.delete_and_wait(&id, create_wait()).await?;
    wait_for_event(&mut events, |event| matches!(event, Event::Deleted(deleted_id) if *deleted_id == id)).await
}

async fn wait_for_event<K>(events: &mut ResourceStream<Event<K>>, predicate: impl Fn(&Event<K>) -> bool) -> TestResult {
    let search = async {
        while !predicate(&events.try_next().await?.ok_or("the watch ended")?) {}
        Ok(())
    };
    tokio::time::timeout(Duration::from_secs(120), search).await?
}

#[cfg(feature = "kube")]
mod registration {
    use rancher_sdk::models::{Cluster, Token};
    use rancher_sdk::{Error, ErrorKind, Outcome};

    use super::*;

    /// `path` is the kubeconfig of an empty cluster, in which the Rancher agent can run.
    pub async fn check_registration(suite: &Suite, path: &str) -> TestResult {
        let (clusters, kubeconfig) = (suite.client.api::<Cluster>(), std::fs::read_to_string(path)?);
        let create_cluster = |name| Cluster::builder().name(name).build();
        let first = clusters.register(&create_cluster("live-registered"), &kubeconfig, create_wait()).await?;
        let again = clusters.register(&create_cluster("live-registered"), &kubeconfig, create_wait()).await?;
        require(
            (&again.id, again.outcome) == (&first.id, Outcome::Unchanged),
            "the second `register` was not Unchanged",
        )?;
        clusters.sync(&first.id, Duration::from_secs(600)).await?;

        // Remove the annotation that identifies the downstream cluster, as after a manual import.
        clusters.edit(&first.id, |cluster| cluster.annotations = None).await?;
        let another = clusters
            .register_through(&create_cluster("live-registered"), suite.client.kube_client("local")?, create_wait())
            .await;
        for result in [another, clusters.register(&create_cluster("live-renamed"), &kubeconfig, create_wait()).await] {
            require(result.as_ref().err().map(Error::kind) == Some(ErrorKind::Refused), format!("{result:?}"))?;
        }
        clusters.register(&create_cluster("live-registered"), &kubeconfig, create_wait()).await?;

        let generated = clusters.kubeconfig(&first.id, None).await?;
        require(
            clusters.kubeconfig(&first.id, Some(&generated)).await? == generated,
            "a valid kubeconfig was replaced",
        )?;
        require(clusters.revoke_kubeconfig(&generated).await?, "the kubeconfig had no token")?;

        let old = suite.client.api().create(&Token::default()).await?.token.ok_or("no token")?;
        let client = suite.client.with_token(old.clone());
        let kubernetes = client.kube_client(&first.id)?;
        client.rotate_token(async |_| Ok::<_, Error>(())).await?;
        require(kubernetes.apiserver_version().await?.major == "1", "the cluster gave no version")?;
        let result = suite.client.with_token(old).kube_client(&first.id)?.apiserver_version().await;
        require(format!("{result:?}").contains("Unauthorized"), format!("the old token gave {result:?}"))
    }
}
