//! The configs of hosted clusters. No operator runs, so nothing is created in a cloud.

use rancher_sdk::models::*;
use serde_json::{Value, json};

use crate::lifecycle::locate_management_type;
use crate::provisioning::create_aws_credential;
use crate::suite::{Suite, TestResult, create_wait, get_id};

pub async fn run_cases(suite: &Suite) {
    suite.run_case("cluster (EKS)", check_eks(suite)).await;
    suite.run_case("cluster (AKS)", check_aks(suite)).await;
    suite.run_case("cluster (GKE)", check_gke(suite)).await;
    // Rancher itself calls the cloud for these.
    if suite.is_2_11 {
        suite.run_mock_only_case("cluster (first-generation EKS)", check_first_generation_eks(suite)).await;
    }
}

/// Creates a cluster with the first config, and changes it to the second. Every field of each must be stored.
async fn check_hosted_cluster<C>(
    suite: &Suite,
    name: &str,
    credential: CloudCredential,
    configs: impl Fn(&str) -> [C; 2],
) -> TestResult
where
    C: Into<ClusterDriverConfig>,
{
    let credentials = suite.client.api::<CloudCredential>();
    let credential = get_id(&credentials.apply(&credential).await?.object);
    let [first, second] = configs(&credential).map(|config| Cluster::default().with_driver_config(config));
    let spec = |cluster: &Cluster| -> Value { json!({"spec": cluster}) };
    let (expected, changed) = (spec(&first), spec(&second));
    let cluster = suite
        .create_object(suite.client.api(), locate_management_type("clusters"), first.with_name(name), expected)
        .await?;
    let cluster =
        cluster.apply_change(|_| second.with_name(name), changed.clone()).await?.check_label_changes().await?;
    cluster.check(&changed).await?;
    cluster.start_deletion().await?;
    Ok(credentials.delete_and_wait(&credential, create_wait()).await?)
}

async fn check_eks(suite: &Suite) -> TestResult {
    let configs = |credential: &str| {
        [2, 3].map(|size| {
            let group =
                EksNodeGroup::builder().nodegroup_name("all").build().with_desired_size(size).with_version("1.31");
            let config = EksClusterConfigSpec::builder().amazon_credential_secret(credential).build();
            config
                .with_display_name("live-eks")
                .with_region("eu-north-1")
                .with_kubernetes_version("1.31")
                .with_node_groups([group])
        })
    };
    check_hosted_cluster(suite, "live-eks", create_aws_credential("live-eks", "eu-north-1"), configs).await
}

async fn check_aks(suite: &Suite) -> TestResult {
    let keys = AzureCredentialConfig::builder().client_id("id").client_secret("secret").subscription_id("id").build();
    let configs = |credential: &str| {
        [2, 3].map(|count| {
            let pool = AksNodePool::builder().name("all").build().with_count(count).with_orchestrator_version("1.31.1");
            let config = AksClusterConfigSpec::builder().azure_credential_secret(credential).resource_group("group");
            let config = config.resource_location("northeurope").build().with_cluster_name("live-aks");
            config.with_kubernetes_version("1.31.1").with_node_pools([pool])
        })
    };
    check_hosted_cluster(
        suite,
        "live-aks",
        CloudCredential::builder().name("live-aks").driver_config(keys).build(),
        configs,
    )
    .await
}

async fn check_gke(suite: &Suite) -> TestResult {
    let keys = GoogleCredentialConfig::builder().auth_encoded_json("{}").build();
    let configs = |credential: &str| {
        [2, 3].map(|count| {
            let pool = GkeNodePoolConfig::builder()
                .config(GkeNodeConfig::default().with_machine_type("e2-medium"))
                .initial_node_count(count)
                .name("all")
                .version("1.31")
                .build();
            let config = GkeClusterConfigSpec::builder().cluster_name("live-gke").google_credential_secret(credential);
            config
                .project_id("project")
                .build()
                .with_zone("europe-north1-a")
                .with_kubernetes_version("1.31")
                .with_node_pools([pool])
        })
    };
    check_hosted_cluster(
        suite,
        "live-gke",
        CloudCredential::builder().name("live-gke").driver_config(keys).build(),
        configs,
    )
    .await
}

async fn check_first_generation_eks(suite: &Suite) -> TestResult {
    let configs = |_: &str| {
        ["1.30", "1.31"].map(|version| {
            AmazonElasticContainerServiceConfig::builder()
                .access_key("id")
                .kubernetes_version(version)
                .secret_key("secret")
                .build()
        })
    };
    check_hosted_cluster(suite, "live-eks-v1", create_aws_credential("live-eks-v1", "eu-north-1"), configs).await
}
