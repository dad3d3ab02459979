use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rancher_sdk::models::*;
use rancher_sdk::{Resource, scope};
use serde_json::{Value, json};

use crate::lifecycle::{Location, locate_core_type, locate_management_type};
use crate::suite::{Suite, TestResult, create_wait, require};

pub async fn run_cases(suite: &Suite) {
    suite.run_case("node_driver", check_node_driver(suite)).await;
    suite.run_case("cluster_driver", check_cluster_driver(suite)).await;
    suite.run_case("cloud_credential", check_cloud_credential(suite)).await;
    suite.run_case("cloud_credential (built-in drivers, S3)", check_built_in_credentials(suite)).await;
    suite.run_mock_only_case("cloud_credential (downloaded drivers)", check_downloaded_credentials(suite)).await;
    suite.run_case("machine_config_v2 (built-in drivers)", check_built_in_machine_configs(suite)).await;
    suite.run_mock_only_case("machine_config_v2 (downloaded drivers)", check_downloaded_machine_configs(suite)).await;
    suite.run_case("cluster_v2", check_cluster_v2(suite)).await;
}

async fn check_node_driver(suite: &Suite) -> TestResult {
    let (drivers, url) =
        (suite.client.api::<NodeDriver>(), format!("{}/docker-machine-driver-live", suite.external_server.uri()));
    let desired = NodeDriver::builder().active(false).builtin(false).name("live").url(&url).build();
    let expected = json!({"spec": {"displayName": "live", "url": url}});
    let driver = suite
        .create_object(drivers.clone(), locate_management_type("nodedrivers"), desired, expected)
        .await?
        .wait_until_ready()
        .await?;
    let changed = json!({"spec": {"whitelistDomains": ["live.invalid"]}});
    let driver = driver.apply_change(|driver| driver.with_whitelist_domains(["live.invalid"]), changed).await?;
    let cleared = json!({"spec": {"whitelistDomains": null}});
    driver
        .apply_change(NodeDriver::clear_whitelist_domains, cleared)
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await?;

    for (active, state) in [(false, "inactive"), (true, "active")] {
        let driver = serde_json::to_value(drivers.set_active("digitalocean", active, create_wait()).await?)?;
        require(driver["state"] == state, format!("the driver is {}, not {state}", driver["state"]))?;
    }
    Ok(())
}

async fn check_cluster_driver(suite: &Suite) -> TestResult {
    let url = format!("{}/kontainer-engine-driver-live", suite.external_server.uri());
    let desired = ClusterDriver::builder().active(false).built_in(false).name("live").url(&url).build();
    let driver = suite
        .create_object(
            suite.client.api(),
            locate_management_type("kontainerdrivers"),
            desired,
            json!({"spec": {"url": url}}),
        )
        .await?;
    let changed = json!({"spec": {"url": url, "whitelistDomains": ["live.invalid"]}});
    let driver = driver
        .wait_until_ready()
        .await?
        .apply_change(|driver| driver.with_whitelist_domains(["live.invalid"]), changed)
        .await?;
    let cleared = json!({"spec": {"whitelistDomains": null}});
    driver
        .apply_change(ClusterDriver::clear_whitelist_domains, cleared)
        .await?
        .check_label_changes()
        .await?
        .delete()
        .await
}

fn create_expected_secret(driver: &str, members: &[(&str, &str)]) -> Value {
    let entry = |(key, text): &(&str, &str)| (format!("{driver}credentialConfig-{key}"), BASE64_STANDARD.encode(text));
    json!({"data": members.iter().map(entry).collect::<Value>()})
}

pub fn create_aws_credential(name: &str, region: &str) -> CloudCredential {
    let config = Amazonec2CredentialConfig::builder().access_key("access").secret_key("secret").build();
    CloudCredential::builder().name(name).driver_config(config.with_default_region(region)).build()
}

async fn check_cloud_credential(suite: &Suite) -> TestResult {
    let data = |region| {
        create_expected_secret(
            "amazonec2",
            &[("accessKey", "access"), ("secretKey", "secret"), ("defaultRegion", region)],
        )
    };
    let desired = create_aws_credential("live-aws", "eu-north-1").with_description("one");
    let credential = suite
        .create_object(suite.client.api(), locate_core_type("local", "secrets"), desired, data("eu-north-1"))
        .await?;
    let credential =
        credential.apply_change(|_| create_aws_credential("live-aws", "eu-west-1"), data("eu-west-1")).await?;
    let cleared =
        json!({"metadata": {"annotations": {"field.cattle.io/description": null, "field.cattle.io/name": "live-aws"}}});
    let credential =
        credential.apply_change(CloudCredential::clear_description, cleared).await?.check_label_changes().await?;
    credential.check(&data("eu-west-1")).await?;
    credential.delete().await
}

/// `member` is the key of the config whose value is `secret`.
async fn check_credential(
    suite: &Suite,
    config: impl Into<CloudCredentialConfig>,
    driver: &str,
    member: &str,
) -> TestResult {
    let desired = CloudCredential::builder().name(format!("live-{driver}")).driver_config(config).build();
    let expected = create_expected_secret(driver, &[(member, "secret")]);
    let credential = suite
        .create_object(suite.client.api(), locate_core_type("local", "secrets"), desired, expected.clone())
        .await?
        .check_label_changes()
        .await?;
    credential.check(&expected).await?;
    credential.delete().await
}

async fn check_built_in_credentials(suite: &Suite) -> TestResult {
    let azure = AzureCredentialConfig::builder().client_id("id").client_secret("secret").subscription_id("id").build();
    check_credential(suite, azure, "azure", "clientSecret").await?;
    check_credential(
        suite,
        DigitaloceanCredentialConfig::builder().access_token("secret").build(),
        "digitalocean",
        "accessToken",
    )
    .await?;
    check_credential(
        suite,
        GoogleCredentialConfig::builder().auth_encoded_json("secret").build(),
        "google",
        "authEncodedJson",
    )
    .await?;
    // This driver starts inactive.
    check_credential(suite, OpenstackCredentialConfig::builder().password("secret").build(), "openstack", "password")
        .await?;
    check_credential(
        suite,
        S3CredentialConfig::builder().access_key("id").secret_key("secret").build(),
        "s3",
        "secretKey",
    )
    .await?;
    let vsphere =
        VsphereCredentialConfig::builder().password("secret").username("user").vcenter("vcenter.invalid").build();
    check_credential(suite, vsphere, "vmwarevsphere", "password").await
}

async fn check_downloaded_credentials(suite: &Suite) -> TestResult {
    let harvester = HarvesterCredentialConfig::builder().cluster_type("external").kubeconfig_content("secret").build();
    check_credential(suite, harvester, "harvester", "kubeconfigContent").await?;
    check_credential(suite, LinodeCredentialConfig::builder().token("secret").build(), "linode", "token").await?;
    let nutanix =
        NutanixCredentialConfig::builder().endpoint("prism.invalid").password("secret").username("user").build();
    check_credential(suite, nutanix, "nutanix", "password").await
}

/// Checks that every field given is stored, and then changes and clears the string field `key`.
async fn check_machine_config<K: Resource<Scope = scope::Global>>(
    suite: &Suite,
    desired: K,
    key: &'static str,
) -> TestResult {
    let api = suite.client.api::<K>().with_approval("machine-replacement=live".parse()?);
    let plural = format!("{}s", api.resource_type().name().rsplit('.').next().unwrap_or_default());
    let location = Location { cluster: "local", api: "apis/rke-machine-config.cattle.io/v1", plural: &plural };
    let mut config = suite.create_object(api, location, desired.clone(), serde_json::to_value(&desired)?).await?;
    for text in ["changed", ""] {
        let mut changed = serde_json::to_value(&desired)?;
        changed[key] = text.into();
        let typed = serde_json::from_value(changed.clone())?;
        config = config.apply_change(|_| typed, changed).await?;
    }
    config.check_label_changes().await?.delete().await
}

async fn check_built_in_machine_configs(suite: &Suite) -> TestResult {
    let ec2 = Amazonec2MachineConfig::builder().ami("ami-1").region("eu-north-1").security_group(["g"]).subnet_id("s");
    check_machine_config(suite, ec2.vpc_id("v").zone("b").name("live").build().with_root_size("32"), "keypairName")
        .await?;
    check_machine_config(suite, AzureMachineConfig::builder().name("live").build().with_disk_size("50"), "dns").await?;
    check_machine_config(suite, DigitaloceanMachineConfig::builder().name("live").build().with_ipv6(true), "tags")
        .await?;
    // On 2.11 this driver has only credential fields.
    if !suite.is_2_11 {
        let google =
            GoogleMachineConfig::builder().disk_size("50").disk_type("pd-ssd").machine_image("i").machine_type("t");
        check_machine_config(suite, google.network("n").project("p").zone("z").name("live").build(), "tags").await?;
    }
    let openstack =
        OpenstackMachineConfig::builder().auth_url(suite.external_server.uri()).availability_zone("z").region("r");
    check_machine_config(suite, openstack.name("live").build(), "flavorName").await?;
    check_machine_config(suite, VsphereMachineConfig::builder().name("live").build().with_cpu_count("4"), "folder")
        .await
}

async fn check_downloaded_machine_configs(suite: &Suite) -> TestResult {
    let harvester = HarvesterMachineConfig::builder().ssh_user("root").vm_namespace("default").name("live").build();
    check_machine_config(suite, harvester, "userData").await?;
    check_machine_config(suite, LinodeMachineConfig::builder().name("live").build(), "tags").await?;
    let nutanix = NutanixMachineConfig::builder().cluster("c").vm_image("i").vm_network(["n"]).name("live").build();
    check_machine_config(suite, nutanix, "project").await
}

async fn check_cluster_v2(suite: &Suite) -> TestResult {
    let config = RkeConfig::default().with_machine_global_config(json!({"cni": "calico"}));
    let desired =
        ClusterV2::builder().kubernetes_version("v1.30.5+rke2r1").name("live-custom").build().with_rke_config(config);
    let expected = json!({"spec": {"kubernetesVersion": "v1.30.5+rke2r1", "rkeConfig": {"machineGlobalConfig": {"cni": "calico"}}}});
    let (api, location) = (
        suite.client.api::<ClusterV2>(),
        Location { cluster: "local", api: "apis/provisioning.cattle.io/v1", plural: "clusters" },
    );
    let cluster = suite.create_object(api.clone(), location, desired, expected.clone()).await?;
    api.wait_for_conditions(&cluster.id, &["Created"], create_wait()).await?;
    cluster.check(&expected).await?;

    let variables = [EnvVar::builder().name("TZ").value("UTC").build()];
    let changed = json!({"spec": {"agentEnvVars": [{"name": "TZ", "value": "UTC"}]}});
    let cluster = cluster.apply_change(|cluster| cluster.with_agent_env_vars(variables), changed).await?;
    let cluster = cluster
        .apply_change(ClusterV2::clear_agent_env_vars, json!({"spec": {"agentEnvVars": null}}))
        .await?
        .check_label_changes()
        .await?;
    cluster.check(&expected).await?;
    cluster.start_deletion().await
}
