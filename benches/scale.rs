//! The engine's operations on simulated hosts with a round-trip time of 50 ms.
//!
//! It needs `RANCHER_METADATA_URL`, and takes the numbers of hosts as arguments. The memory is the whole process's,
//! with the simulated hosts, and is only measured on Linux.

#[path = "../rke-sdk/tests/simulated/hosts/mod.rs"]
mod simulated;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use rke_sdk::metadata::MetadataSource;
use rke_sdk::plan::RiskKind;
use rke_sdk::render::Component;
use rke_sdk::snapshot::{LookupOptions, PruneOptions, SaveOptions};
use rke_sdk::{
    BoxFuture, CleanOptions, EvictionOptions, HostSelection, LogOptions, MaintainOptions, PreparedOperation, Rotation,
    UpOptions,
};
use simulated::Simulation;

const ROUND_TRIP: Duration = Duration::from_millis(50);

#[tokio::main]
async fn main() -> rke_sdk::Result<()> {
    let metadata = MetadataSource::from_env();
    let host_counts: Vec<u32> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    println!("| Hosts | Operation | Seconds | Docker calls | API calls | SSH logins | Most open | Peak MB |");
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for hosts in if host_counts.is_empty() { vec![10, 100, 1000] } else { host_counts } {
        let simulation = Simulation::start_cluster(hosts, &metadata, ROUND_TRIP).await;
        let (cluster, extended_cluster) = (
            simulation.open_cluster(simulated::create_config(hosts), &metadata),
            simulation.open_cluster(simulated::create_config(hosts + 1), &metadata),
        );
        assert!(measure_operation(&simulation, hosts, "plan", cluster.plan()).await?.is_empty());
        measure_operation(&simulation, hosts, "no change", cluster.up()).await?;
        let outputs = measure_operation(&simulation, hosts, "add a worker", extended_cluster.up()).await?;
        assert_eq!(outputs.worker_hosts.len() + 2, hosts as usize);
        measure_operation(&simulation, hosts, "drop a worker", cluster.up()).await?;
        assert!(measure_operation(&simulation, hosts, "status", cluster.status()).await?.healthy);
        assert!(!measure_operation(&simulation, hosts, "doctor", cluster.doctor()).await?.has_errors());
        let preflight = cluster.prepare_upgrade("1.31", UpOptions::default());
        assert!(!measure_operation(&simulation, hosts, "upgrade preflight", preflight).await?.report().has_errors());
        measure_operation(&simulation, hosts, "recover the state", cluster.recover_state()).await?;
        measure_operation(&simulation, hosts, "rotate certificates", cluster.rotate_certificates(Rotation::default()))
            .await?;

        measure_maintenance(&simulation, hosts, &metadata).await?;

        let mut config = simulated::create_config(hosts);
        config.services_mut().kubelet_mut().extra_args_mut().insert("max-pods".into(), "120".into());
        let edited_cluster = simulation.open_cluster(config, &metadata);
        measure_operation(&simulation, hosts, "change a kubelet flag", edited_cluster.up()).await?;
        measure_operation(&simulation, hosts, "upgrade one minor", edited_cluster.upgrade("1.31")).await?;
        measure_operation(&simulation, hosts, "remove", cluster.remove()).await?;
    }
    Ok(())
}

async fn measure_maintenance(simulation: &Simulation, hosts: u32, metadata: &MetadataSource) -> rke_sdk::Result<()> {
    let cluster = simulation.open_cluster(simulated::create_config(hosts), metadata);
    let measure = async |name, preparation: BoxFuture<'static, rke_sdk::Result<PreparedOperation>>| {
        let operation = async { preparation.await?.allow(RiskKind::Snapshot).apply().await };
        measure_operation(simulation, hosts, name, operation).await
    };
    let (worker, lookup) = (|| HostSelection::named(["host-3"]), LookupOptions::default);
    cluster.save_snapshot(SaveOptions::default().with_name("one")).await?;
    let directory = tempfile::tempdir().expect("a temporary directory");
    measure_operation(simulation, hosts, "snapshot-list", cluster.list_snapshots(lookup())).await?;
    measure_operation(simulation, hosts, "snapshot-verify", cluster.verify_snapshot("one", lookup())).await?;
    let download = cluster.download_snapshot("one", directory.path().join("one.zip"), lookup());
    measure_operation(simulation, hosts, "snapshot-download", download).await?;
    measure("snapshot-prune", Box::pin(cluster.prepare_prune_snapshots(PruneOptions::default().with_name("one"))))
        .await?;
    measure("etcd defrag", cluster.prepare_defragment_etcd()).await?;
    measure("node drain", cluster.prepare_drain_nodes(worker(), EvictionOptions::default())).await?;
    measure("node uncordon", cluster.prepare_uncordon_nodes(worker())).await?;
    measure("node restart --all", cluster.prepare_restart_nodes(HostSelection::All, &[])).await?;
    let task = |_| async { Ok(()) };
    measure("node maintain", cluster.prepare_maintain_nodes(HostSelection::All, MaintainOptions::default(), task))
        .await?;
    let logs = async { cluster.stream_logs(Component::Kubelet, LogOptions::default()).await?.try_collect().await };
    let lines: Vec<_> = measure_operation(simulation, hosts, "logs kubelet", logs).await?;
    assert_eq!(lines.len(), 100 * hosts as usize);

    let extended_config = simulated::create_config(hosts + 1);
    let added_address = extended_config.nodes.iter().flatten().last().and_then(|node| node.address.clone());
    let added_address = added_address.expect("the config has nodes");
    simulation.open_cluster(extended_config, metadata).up().await?;
    simulation.fail_host(&added_address);
    cluster.up().await?;
    simulation.restore_host(&added_address);
    measure("node clean", cluster.prepare_clean_node(&added_address, CleanOptions::default())).await?;

    ["10.0.0.2", "10.0.0.3"].iter().for_each(|address| simulation.stop_etcd(address));
    measure("etcd recover", cluster.prepare_recover_etcd("host-0")).await
}

async fn measure_operation<T>(
    simulation: &Simulation,
    hosts: u32,
    name: &str,
    operation: impl Future<Output = T>,
) -> T {
    let all_counters = simulation.counters();
    let counters = [
        &all_counters.docker_calls,
        &all_counters.api_calls,
        &all_counters.connections,
        &all_counters.max_open_connections,
    ];
    counters.iter().for_each(|counter| counter.store(0, Relaxed));
    // Resets the peak resident set size.
    let _ = std::fs::write("/proc/self/clear_refs", "5");
    let start = Instant::now();
    let result = operation.await;
    let seconds = start.elapsed().as_secs_f64();
    let counts = counters.map(|counter| counter.load(Relaxed).to_string()).join(" | ");
    println!("| {hosts} | {name} | {seconds:.1} | {counts} | {} |", read_peak_megabytes().unwrap_or_default());
    result
}

fn read_peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes * 1024 / 1_000_000)
}
