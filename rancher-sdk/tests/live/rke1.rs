use rancher_sdk::models::*;
use rancher_sdk::{ErrorKind, Resource};
use serde_json::{Value, json};

use crate::lifecycle::{locate_management_type, require_subset};
use crate::provisioning::create_aws_credential;
use crate::suite::{Suite, TestResult, create_wait, get_id, require};

pub async fn run_cases(suite: &Suite) {
    if !suite.is_2_11 {
        return suite.run_case("RKE1 is rejected", check_rke1_is_rejected(suite)).await;
    }
    suite.run_case("node_template, node_pool, cluster (RKE1), etcd_backup", check_node_template(suite)).await;
    suite.run_case("node_template (built-in drivers)", check_built_in_drivers(suite)).await;
    suite.run_mock_only_case("node_template (downloaded drivers)", check_downloaded_drivers(suite)).await;
    suite.run_case("cluster_template", check_cluster_template(suite)).await;
}

fn create_ec2_config(zone: &str) -> Amazonec2Config {
    Amazonec2Config::builder()
        .ami("ami-1")
        .region("eu-north-1")
        .security_group(["g"])
        .subnet_id("s")
        .vpc_id("v")
        .zone(zone)
        .build()
}

fn create_rke_cluster() -> Cluster {
    let mut config = Rke1Config::default();
    config.network_mut().plugin = Some("calico".into());
    Cluster::builder().name("live-rke1").build().with_driver_config(config)
}

/// A later server would drop the cluster's config as unknown, and create an imported cluster.
async fn check_rke1_is_rejected(suite: &Suite) -> TestResult {
    let template = NodeTemplate::builder().name("live").driver_config(create_ec2_config("a")).build();
    let errors =
        [suite.client.api().create(&template).await.err(), suite.client.api().apply(&create_rke_cluster()).await.err()];
    let kinds = errors.each_ref().map(|error| error.as_ref().map(rancher_sdk::Error::kind));
    require(kinds == [Some(ErrorKind::Unsupported); 2], format!("{errors:?}"))?;
    require(suite.client.api::<Cluster>().find_by_name("live-rke1").await?.is_none(), "a cluster was created")
}

async fn check_node_template(suite: &Suite) -> TestResult {
    let credential = get_id(&suite.client.api().apply(&create_aws_credential("live-rke1", "eu-north-1")).await?.object);
    let desired = NodeTemplate::builder()
        .name("live")
        .driver_config(create_ec2_config("a"))
        .build()
        .with_cloud_credential_id(&credential);
    let expected = json!({"spec": {"cloudCredentialName": credential, "engineLabel": {"a": "1"}}, "amazonec2Config": {"zone": "a"}});
    let (api, desired) = (suite.client.api::<NodeTemplate>(), desired.with_engine_label([("a", "1")]));
    let template = suite
        .create_object(api.clone(), locate_management_type("nodetemplates"), desired, expected)
        .await?
        .wait_until_ready()
        .await?;
    let changed =
        json!({"amazonec2Config": {"zone": "b", "ami": "ami-1"}, "spec": {"cloudCredentialName": credential}});
    let template =
        template.apply_change(|template| template.with_driver_config(create_ec2_config("b")), changed).await?;
    let cleared = json!({"spec": {"engineLabel": null}, "amazonec2Config": {"zone": "b"}});
    let template =
        template.apply_change(NodeTemplate::clear_engine_label, cleared).await?.check_label_changes().await?;
    check_cluster_with_pool(suite, &template.id).await?;
    api.delete_when_unused(&template.id, create_wait()).await?;
    Ok(suite.client.api::<CloudCredential>().delete_and_wait(&credential, create_wait()).await?)
}

async fn check_cluster_with_pool(suite: &Suite, template: &str) -> TestResult {
    let expected = json!({"spec": {"rancherKubernetesEngineConfig": {"network": {"plugin": "calico"}}}});
    let cluster = suite
        .create_object(suite.client.api(), locate_management_type("clusters"), create_rke_cluster(), expected.clone())
        .await?;
    let cluster = cluster.apply_change(|cluster| cluster.with_description("two"), expected).await?;

    // The quantity is 0, so Rancher calls no cloud API.
    let desired = NodePool::builder()
        .cluster_id(&cluster.id)
        .hostname_prefix("w")
        .name("live")
        .node_template_id(template)
        .build();
    let expected = json!({"spec": {"nodeTemplateName": template, "quantity": 0, "worker": true}});
    let pool = suite
        .create_object(
            suite.client.api(),
            locate_management_type("nodepools"),
            desired.with_quantity(0).with_worker(true),
            expected,
        )
        .await?;
    let pool = pool
        .apply_change(
            |pool| pool.with_drain_before_delete(true),
            json!({"spec": {"drainBeforeDelete": true, "quantity": 0}}),
        )
        .await?;
    let pool = pool
        .apply_change(
            |pool| pool.with_drain_before_delete(false),
            json!({"spec": {"drainBeforeDelete": crate::lifecycle::ZERO_VALUE, "quantity": 0}}),
        )
        .await?;
    pool.check_label_changes().await?.delete().await?;

    let desired = EtcdBackup::builder().cluster_id(&cluster.id).build().with_name("live").with_manual(true);
    let backup = suite
        .create_object(
            suite.client.api(),
            locate_management_type("etcdbackups"),
            desired,
            json!({"spec": {"manual": true}}),
        )
        .await?;
    backup.check_label_changes().await?.start_deletion().await?;
    cluster.check_label_changes().await?.start_deletion().await
}

/// Checks that every field of the driver's config is stored.
async fn check_driver_template(suite: &Suite, config: impl Into<NodeDriverConfig>) -> TestResult {
    let desired = NodeTemplate::builder().name("live-driver").driver_config(config).build();
    let mut expected = serde_json::to_value(&desired)?;
    expected.as_object_mut().map(|template| template.remove("name"));
    let template = suite
        .create_object(suite.client.api(), locate_management_type("nodetemplates"), desired, expected.clone())
        .await?
        .check_label_changes()
        .await?;
    template.check(&expected).await?;
    template.delete().await
}

async fn check_built_in_drivers(suite: &Suite) -> TestResult {
    check_driver_template(suite, AzureConfig::default().with_location("northeurope").with_client_secret("secret"))
        .await?;
    check_driver_template(suite, DigitaloceanConfig::default().with_region("ams3").with_access_token("secret")).await?;
    check_driver_template(
        suite,
        OpenstackConfig::builder().auth_url(suite.external_server.uri()).availability_zone("z").region("r").build(),
    )
    .await?;
    check_driver_template(suite, VsphereConfig::default().with_cpu_count("4").with_password("secret")).await
}

async fn check_downloaded_drivers(suite: &Suite) -> TestResult {
    let missing = NodeTemplate::builder()
        .name("live")
        .driver_config(HetznerConfig::builder().api_token("secret").build())
        .build();
    let result = suite.client.api().create(&missing).await;
    require(
        result.is_err_and(|error| error.message().contains("driver hetzner is not installed")),
        "the error does not name the missing driver",
    )?;
    for name in ["hetzner", "opennebula"] {
        let driver =
            NodeDriver::builder().active(false).builtin(false).name(name).url(suite.external_server.uri()).build();
        suite.client.api().create(&driver).await?;
    }
    check_driver_template(suite, HarvesterConfig::builder().ssh_user("root").vm_namespace("default").build()).await?;
    check_driver_template(suite, HetznerConfig::builder().api_token("secret").build()).await?;
    check_driver_template(suite, LinodeConfig::default().with_region("eu-west")).await?;
    check_driver_template(
        suite,
        OpennebulaConfig::builder().password("secret").user("user").xmlrpcurl(suite.external_server.uri()).build(),
    )
    .await?;
    check_driver_template(suite, OutscaleConfig::builder().access_key("id").secret_key("secret").build()).await
}

async fn check_cluster_template(suite: &Suite) -> TestResult {
    let desired = ClusterTemplate::builder().name("live").build().with_description("one");
    let template = suite
        .create_object(
            suite.client.api(),
            locate_management_type("clustertemplates"),
            desired,
            json!({"spec": {"displayName": "live"}}),
        )
        .await?;
    let revisions = suite.client.api::<ClusterTemplateRevision>();
    let revision = |name| {
        let config = ClusterSpecBase::builder()
            .rancher_kubernetes_engine_config(Rke1Config::default().with_addon_job_timeout(60))
            .build();
        ClusterTemplateRevision::builder().cluster_config(config).cluster_template_id(&template.id).name(name).build()
    };
    let expected = json!({"spec": {"clusterConfig": {"rancherKubernetesEngineConfig": {"addonJobTimeout": 60}}}});
    let first = suite
        .create_object(
            revisions.clone(),
            locate_management_type("clustertemplaterevisions"),
            revision("one"),
            expected.clone(),
        )
        .await?;
    let second = revisions.create(&revision("two")).await?;
    let default = revisions.make_default(&get_id(&second)).await?.default_revision_id;
    require_subset("", &json!(second.id()), &Value::from(default))?;

    let first =
        first.apply_change(|revision| revision.with_enabled(false), json!({"spec": {"enabled": false}})).await?;
    first.check(&expected).await?;
    first.delete().await?;
    let cleared = json!({"spec": {"description": null, "defaultRevisionName": second.id()}});
    template
        .apply_change(ClusterTemplate::clear_description, cleared)
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}
