use rancher_sdk::mock::{MockRancher, ServerVersion};
use rancher_sdk::models::*;
use rancher_sdk::{ErrorKind, Outcome, Resource};
use serde_json::json;

use crate::build_wait;

fn build_linode_credential(name: &str) -> CloudCredential {
    CloudCredential::builder().name(name).driver_config(LinodeCredentialConfig::builder().token("t").build()).build()
}

fn list_write_targets(mock: &MockRancher) -> Vec<String> {
    mock.writes().into_iter().map(|request| request.target).collect()
}

#[tokio::test]
async fn create_activates_driver_once_and_waits_for_schema() {
    let mock = MockRancher::builder().lag(3).start().await;
    let credentials = mock.client().api::<CloudCredential>();
    credentials.create(&build_linode_credential("a")).await.unwrap();
    credentials.create(&build_linode_credential("b")).await.unwrap();
    assert_eq!(
        list_write_targets(&mock),
        ["/v3/nodedrivers/linode?action=activate", "/v3/cloudcredentials", "/v3/cloudcredentials"]
    );
}

#[tokio::test]
async fn diff_does_not_activate_driver() {
    let mock = MockRancher::start().await;
    let config = LinodeMachineConfig::builder().name("pool").build();
    assert_eq!(mock.client().api().diff(&config).await.unwrap().outcome, Outcome::Created);
    assert_eq!(list_write_targets(&mock), [""; 0]);
}

#[tokio::test]
async fn create_cluster_keeps_config_of_inactive_driver() {
    let mock = MockRancher::start().await;
    let oke =
        OkeEngineConfig::builder().compartment_id("c").kubernetes_version("v1.33.0").node_image("i").node_shape("s");
    let cluster = Cluster::builder().name("oke").build().with_driver_config(oke.region("r").tenancy_id("t").build());
    let created = mock.client().api().create(&cluster).await.unwrap();
    assert_eq!(json!(created)["okeEngineConfig"]["region"], "r");
}

#[tokio::test]
async fn unsupported_node_template_activates_no_driver() {
    let mock = MockRancher::start().await;
    let template = NodeTemplate::builder().name("small").driver_config(LinodeConfig::default()).build();
    assert_eq!(mock.client().api().create(&template).await.unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(list_write_targets(&mock), [""; 0]);
}

#[tokio::test]
async fn delete_when_unused_waits_for_pool_deletion() {
    let mock = MockRancher::builder().version(ServerVersion::V2_11).lag(3).start().await;
    let (templates, pools) = (mock.client().api::<NodeTemplate>(), mock.client().api::<NodePool>());
    let template = NodeTemplate::builder().name("small").driver_config(AzureConfig::default()).build();
    let template = templates.create(&template).await.unwrap().id.unwrap();
    let pool =
        NodePool::builder().cluster_id("local").hostname_prefix("w").name("w").node_template_id(&template).build();
    pools.delete(pools.create(&pool).await.unwrap().id().unwrap()).await.unwrap();

    assert_eq!(templates.delete(&template).await.unwrap_err().status().unwrap(), 405);
    templates.delete_when_unused(&template, build_wait()).await.unwrap();
    assert_eq!(templates.get_opt(&template).await.unwrap(), None);
}
