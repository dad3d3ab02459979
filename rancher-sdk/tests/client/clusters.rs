//! Importing, syncing, proxy configs and kubeconfigs.

use rancher_sdk::models::{ClusterProxyConfigV2, Token};
use rancher_sdk::{Deletion, ErrorKind, Kubeconfig, Outcome, SyncOptions};

use crate::*;

#[tokio::test]
async fn import_is_idempotent_and_sync_requires_connected_agent() {
    for version in VERSIONS {
        let (mock, client) = attach_client(MockRancher::builder().version(version).lag(2).start().await);
        let clusters = client.api::<Cluster>();
        let first = clusters.import(&build_named_cluster("edge"), build_wait()).await.unwrap();
        client.api::<ClusterProxyConfigV2>().set_enabled(&first.id, true).await.unwrap();
        assert!(first.registration.command.unwrap().expose().starts_with("kubectl apply -f http"));
        assert!(!first.cluster.is_ready());

        mock.clear_requests();
        let second = clusters.import(&build_named_cluster("edge"), build_wait()).await.unwrap();
        assert_eq!((first.outcome, second.outcome, &second.id), (Outcome::Created, Outcome::Unchanged, &first.id));
        mock.connect_agent(&first.id);
        let options = SyncOptions::from(build_wait()).steady_for(SHORT_DELAY).catalogs();
        let synced = clusters.sync(&first.id, options).await.unwrap();
        assert!(synced.cluster.is_ready() && synced.default_project_id.is_some() && synced.nodes.len() == 1);
        assert_no_writes(&mock);

        mock.disconnect_agent(&first.id);
        mock.settle();
        assert_eq!(clusters.sync(&first.id, Duration::ZERO).await.unwrap_err().kind(), ErrorKind::Timeout);
    }
}

#[tokio::test]
async fn import_errors_name_their_cause() {
    let (_mock, client) = attach_client(MockRancher::builder().fresh_install().start().await);
    let clusters = client.api::<Cluster>();
    assert_eq!(
        clusters.import(&build_named_cluster("local"), build_wait()).await.unwrap_err().kind(),
        ErrorKind::Refused
    );
    assert_eq!(
        clusters.import(&build_named_cluster("Not a label"), build_wait()).await.unwrap_err().field(),
        Some("name")
    );
    assert!(
        clusters.import(&build_named_cluster("edge"), build_wait()).await.unwrap_err().message().contains("server-url")
    );
    assert!(clusters.registration("c-absent", build_wait()).await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn for_cluster_finds_proxy_config_under_any_name() {
    let (mock, client) = start_mock().await;
    let (id, configs) = (seed_cluster(&mock, "edge"), client.api::<ClusterProxyConfigV2>());
    assert_eq!(configs.for_cluster(&id).await.unwrap(), None);
    let foreign_config = json!({"metadata": {"name": "foreign", "namespace": id}, "enabled": true});
    call_mock(&mock, "POST", "/v1/management.cattle.io.clusterproxyconfigs", foreign_config);
    assert_eq!(configs.set_enabled(&id, false).await.unwrap().outcome, Outcome::Updated);
    let config = configs.for_cluster(&id).await.unwrap().unwrap();
    assert_eq!((config.id.as_deref(), config.enabled), (Some(&*format!("{id}/foreign")), Some(false)));
    assert_eq!(configs.delete(&config.id.unwrap()).await.unwrap(), Deletion::Finished);
}

#[tokio::test]
async fn kubeconfig_is_reused_until_revoked() {
    let (mock, client) = start_mock().await;
    let (id, clusters) = (seed_cluster(&mock, "edge"), client.api::<Cluster>());
    let first = clusters.kubeconfig(&id, None).await.unwrap();
    mock.clear_requests();
    let saved = Kubeconfig::new(format!("\u{feff}{}", first.expose().replace('\n', "\r\n")));
    assert_eq!(clusters.kubeconfig(&id, Some(&saved)).await.unwrap(), saved);
    assert_no_writes(&mock);
    assert_ne!(clusters.kubeconfig("local", Some(&first)).await.unwrap(), first);

    assert!(clusters.revoke_kubeconfig(&first).await.unwrap());
    assert_eq!(client.api::<Token>().get_opt(&first.get_token_id().unwrap()).await.unwrap(), None);
    assert_ne!(clusters.kubeconfig(&id, Some(&first)).await.unwrap(), first);
    assert!(clusters.kubeconfig(&id, Some(&Kubeconfig::new("{not yaml"))).await.unwrap().get_token_id().is_some());
}

#[tokio::test]
async fn offline_cluster_supports_read_update_and_delete() {
    let (mock, client) = start_mock().await;
    let (id, clusters) = (seed_cluster(&mock, "edge"), client.api::<Cluster>());
    mock.connect_agent(&id);
    mock.disconnect_agent(&id);
    let error = client.cluster_api::<ConfigMapV2>(&id).get("default/x").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Offline && error.is_retryable());
    assert_eq!(
        clusters.apply(&build_named_cluster("edge").with_description("away")).await.unwrap().outcome,
        Outcome::Updated
    );
    clusters.delete_and_wait(&id, build_wait()).await.unwrap();
    assert_eq!(clusters.delete(&id).await.unwrap(), Deletion::Absent);
}

#[tokio::test]
async fn revoke_kubeconfig_with_several_tokens_is_invalid_input() {
    let (_mock, client) = start_mock().await;
    let clusters = client.api::<Cluster>();
    let (first, second) =
        (clusters.kubeconfig("local", None).await.unwrap(), clusters.kubeconfig("local", None).await.unwrap());
    let merged = Kubeconfig::new(format!("{}{}", first.expose(), second.expose()));
    assert_eq!(clusters.revoke_kubeconfig(&merged).await.unwrap_err().kind(), ErrorKind::InvalidInput);
}
