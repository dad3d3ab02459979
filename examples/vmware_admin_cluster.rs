//! Builds three typed configs of a VMware admin cluster, and creates each on the embedded mock.
//!
//!     cargo run --example vmware_admin_cluster
//!
//! The addresses in them are examples, so it never calls Google. A real program starts from
//! `Client::builder().project("...").build()`, which uses Application Default Credentials.

use std::time::Duration;

use futures::TryStreamExt;
use gkeonprem_sdk::mock::MockGkeOnPrem;
use gkeonprem_sdk::models::{
    VmwareAdminCluster, VmwareAdminClusterBuilder, VmwareAdminControlPlaneNodeConfig, VmwareAdminF5BigIpConfig,
    VmwareAdminLoadBalancerConfig, VmwareAdminManualLbConfig, VmwareAdminMetalLbConfig, VmwareAdminNetworkConfig,
    VmwareAdminProxy, VmwareAdminVCenterConfig, VmwareAdminVipConfig, VmwareDhcpIpConfig, VmwareHostConfig,
    VmwareHostIp, VmwareIpBlock, VmwareStaticIpConfig,
};
use gkeonprem_sdk::{CreateOptions, Result, Wait};

const POD_CIDR: &str = "192.168.0.0/16";
const SERVICE_CIDR: &str = "10.96.232.0/24";

#[tokio::main]
async fn main() -> Result<()> {
    let mock = MockGkeOnPrem::start().await;
    let clusters = mock.client().vmware_admin_clusters();
    println!("Running against the embedded mock of the GKE On-Prem API.");

    let configs = [
        ("dhcp-f5", build_dhcp_with_f5()),
        ("static-manual", build_static_with_manual_lb()),
        ("metallb", build_metallb_with_proxy()),
    ];
    for (id, config) in configs {
        let wait =
            Wait::new(Duration::from_secs(3600)).on_progress(move |progress| println!("{id}: {}", progress.state));
        let creation = clusters.create(&format!("us-west1/{id}").parse()?, &config, &CreateOptions::default()).await?;
        creation.wait(&wait).await?;
    }

    let mut created = clusters.list(&"us-west1".parse()?);
    while let Some(cluster) = created.try_next().await? {
        println!("{}: {}", cluster.name.unwrap_or_default(), cluster.description.unwrap_or_default());
    }
    Ok(())
}

fn build_dhcp_with_f5() -> VmwareAdminCluster {
    let f5 =
        VmwareAdminF5BigIpConfig::builder().address("192.0.2.5").partition("admin").snat_pool("admin-snat").build();
    create_cluster_builder()
        .description("DHCP, behind an F5 BIG-IP")
        .network_config(build_dhcp_network())
        .load_balancer(VmwareAdminLoadBalancerConfig::builder().vip_config(build_vip_config()).f5_config(f5).build())
        .build()
}

fn build_static_with_manual_lb() -> VmwareAdminCluster {
    let hosts = (1..=3)
        .map(|n| VmwareHostIp::builder().ip(format!("192.0.2.{}", 20 + n)).hostname(format!("admin-{n}")).build());
    let block = VmwareIpBlock::builder().gateway("192.0.2.1").netmask("255.255.255.0").ips(hosts).build();
    let network = VmwareAdminNetworkConfig::builder()
        .pod_address_cidr_blocks([POD_CIDR])
        .service_address_cidr_blocks([SERVICE_CIDR])
        .static_ip_config(VmwareStaticIpConfig::builder().ip_blocks([block]).build())
        .host_config(VmwareHostConfig::builder().dns_servers(["192.0.2.2"]).ntp_servers(["192.0.2.3"]).build())
        .build();
    let ports = VmwareAdminManualLbConfig::builder().control_plane_node_port(30968).addons_node_port(31405).build();
    let load_balancer =
        VmwareAdminLoadBalancerConfig::builder().vip_config(build_vip_config()).manual_lb_config(ports).build();
    create_cluster_builder()
        .description("Static addresses, behind a load balancer of your own")
        .network_config(network)
        .load_balancer(load_balancer)
        .build()
}

fn build_metallb_with_proxy() -> VmwareAdminCluster {
    let load_balancer = VmwareAdminLoadBalancerConfig::builder()
        .vip_config(build_vip_config())
        .metal_lb_config(VmwareAdminMetalLbConfig::builder().enabled(true).build())
        .build();
    create_cluster_builder()
        .description("MetalLB, with an egress proxy")
        .network_config(build_dhcp_network())
        .load_balancer(load_balancer)
        .proxy(VmwareAdminProxy::builder().url("http://proxy.example.com:3128").no_proxy("192.0.2.0/24").build())
        .build()
}

/// Returns a builder with the optional fields that the three clusters have in common.
fn create_cluster_builder() -> VmwareAdminClusterBuilder {
    VmwareAdminCluster::builder()
        .on_prem_version("1.31.0-gke.889")
        .bootstrap_cluster_membership("projects/my-project/locations/global/memberships/bootstrap")
        .control_plane_node(VmwareAdminControlPlaneNodeConfig::builder().cpus(4).memory(16384).replicas(3).build())
        .vcenter(
            VmwareAdminVCenterConfig::builder()
                .address("vcenter.example.com")
                .datacenter("dc1")
                .datastore("ds1")
                .build(),
        )
}

fn build_dhcp_network() -> VmwareAdminNetworkConfig {
    VmwareAdminNetworkConfig::builder()
        .pod_address_cidr_blocks([POD_CIDR])
        .service_address_cidr_blocks([SERVICE_CIDR])
        .dhcp_ip_config(VmwareDhcpIpConfig::builder().enabled(true).build())
        .build()
}

fn build_vip_config() -> VmwareAdminVipConfig {
    VmwareAdminVipConfig::builder().control_plane_vip("192.0.2.10").build()
}
