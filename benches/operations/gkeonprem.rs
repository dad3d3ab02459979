//! A cluster with as many addresses and annotations as the size, among ten times as many clusters. Always on the mock.

use futures::{StreamExt, TryStreamExt, stream};
use gkeonprem_sdk::mock::MockGkeOnPrem;
use gkeonprem_sdk::models::{VmwareAdminCluster, VmwareAdminNetworkConfig, VmwareHostIp, VmwareIpBlock};
use gkeonprem_sdk::{ClusterName, CreateOptions, UnenrollOptions, UpdateOptions};

use crate::{Bench, BenchResult, generate_entries};

pub async fn measure_gkeonprem(Bench { size, timer, .. }: &Bench) -> BenchResult {
    let mock = MockGkeOnPrem::start().await;
    let (clusters, name) = (mock.client().vmware_admin_clusters(), "us-west1/large".parse::<ClusterName>()?);
    let (create, update) = (CreateOptions::default(), UpdateOptions::default());

    let poller = timer.time("create", clusters.create(&name, &create_cluster(*size), &create)).await?;
    timer.time("poll", poller.poll()).await?;
    timer.time("wait", poller).await?;
    timer.time("get", clusters.get(&name)).await?;
    timer.time("update, unchanged", clusters.update(&name, &create_cluster(*size), &update)).await?.await?;
    let poller = timer.time("update", clusters.update(&name, &create_cluster(size + 1), &update)).await?;
    timer.time("resume, and wait", clusters.resume::<VmwareAdminCluster>(poller.name().unwrap_or_default())).await?;
    timer.time("edit", clusters.edit(&name, &update, |cluster| cluster.annotations = None)).await?.await?;
    timer.time("unenroll", clusters.unenroll(&name, &UnenrollOptions::default())).await?.await?;
    timer.time("enroll", clusters.enroll(&name, "projects/p/locations/global/memberships/m")).await?.await?;

    let create_small = async |number| {
        BenchResult::Ok(
            clusters.create(&format!("us-east1/c-{number}").parse()?, &create_cluster(3), &create).await.map(drop)?,
        )
    };
    stream::iter(0..size * 10).then(create_small).try_collect::<()>().await?;
    let listed: Vec<_> = timer.time("list", clusters.list(&"us-east1".parse()?).try_collect()).await?;
    assert_eq!(listed.len(), size * 10);
    Ok(())
}

fn create_cluster(size: usize) -> VmwareAdminCluster {
    let address = |number| VmwareHostIp::builder().ip(format!("10.0.{}.{}", number / 250, number % 250)).build();
    let block = VmwareIpBlock::builder().gateway("10.0.0.254").ips((0..size).map(address)).netmask("255.255.0.0");
    let mut network = VmwareAdminNetworkConfig::builder()
        .pod_address_cidr_blocks(["192.168.0.0/16"])
        .service_address_cidr_blocks(["10.96.0.0/12"])
        .build();
    network.static_ip_config_mut().ip_blocks_mut().push(block.build());
    VmwareAdminCluster::builder().network_config(network).build().with_annotations(generate_entries(size))
}
