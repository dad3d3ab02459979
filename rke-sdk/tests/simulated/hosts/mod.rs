//! In-memory hosts that implement the parts of Docker, etcd and Kubernetes which the engine calls.
//!
//! The tests use them to check which calls the engine makes and in what order, and the benchmarks to time it. Only the
//! lab tests show how real hosts respond.

#![allow(dead_code, reason = "the tests and each benchmark use different parts")]

pub mod docker;
pub mod etcd;
pub mod kubernetes;
mod server;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::future::BoxFuture;
use rke_sdk::config::{ConfigFile, Host};
use rke_sdk::metadata::MetadataSource;
use rke_sdk::models::{ClusterConfig, Node, Role};
use rke_sdk::storage::MemoryStorage;
use rke_sdk::transport::{BoxStream, Connector, Dialer};
use rke_sdk::{Cluster, Error, ErrorKind, Result};

use self::docker::Daemon;
use self::etcd::EtcdCluster;
use self::kubernetes::ApiServer;
use self::server::Service;

/// The TCP handshake, the banners, the key exchange (two), the service request and the authentication (two).
const SSH_ROUND_TRIPS: u32 = 7;

/// Returns a config of `host_count` hosts. The first three run etcd and the control plane, and the rest are workers.
pub fn create_config(host_count: u32) -> ClusterConfig {
    let create_node = |index: u32| {
        let roles = if index < 3 { vec![Role::Etcd, Role::Controlplane] } else { vec![Role::Worker] };
        let node = Node::builder().address(std::net::Ipv4Addr::from_bits(0x0A00_0001 + index).to_string());
        node.user("deploy")
            .role(roles)
            .build()
            .with_hostname_override(format!("host-{index}"))
            .with_labels([("rack", "a")])
    };
    ClusterConfig::default().with_kubernetes_version("v1.30.5-rancher1-1").with_nodes((0..host_count).map(create_node))
}

/// The hosts, the cluster that they run, and its stored state. A host exists from its first connection.
#[derive(Clone, Default)]
pub struct Simulation {
    shared: Arc<SharedState>,
    storage: MemoryStorage,
}

#[derive(Default)]
pub struct Counters {
    pub docker_calls: AtomicU64,
    pub api_calls: AtomicU64,
    pub connections: AtomicU64,
    pub max_open_connections: AtomicU64,
    open_connections: AtomicU64,
}

#[derive(Default)]
struct SharedState {
    round_trip: Mutex<Duration>,
    daemons: Mutex<HashMap<String, Arc<Mutex<Daemon>>>>,
    failed_addresses: Mutex<HashSet<String>>,
    etcd: Mutex<EtcdCluster>,
    api_server: Mutex<ApiServer>,
    counters: Counters,
}

impl Simulation {
    /// Creates a cluster of `host_count` hosts with no latency, and then sets the round-trip time.
    pub async fn start_cluster(host_count: u32, metadata: &MetadataSource, round_trip: Duration) -> Self {
        let simulation = Self::default();
        simulation
            .open_cluster(create_config(host_count), metadata)
            .up()
            .await
            .unwrap_or_else(|error| panic!("{error:#}"));
        *simulation.shared.round_trip.lock().unwrap() = round_trip;
        simulation
    }

    /// Returns a handle that connects to the simulated hosts and stores its state in memory.
    pub fn open_cluster(&self, config: impl Into<ConfigFile>, metadata: &MetadataSource) -> Cluster {
        Cluster::new(config, self.storage.clone()).with_metadata(metadata.clone()).with_connector(self.clone())
    }

    pub fn counters(&self) -> &Counters {
        &self.shared.counters
    }

    pub fn lock_etcd(&self) -> MutexGuard<'_, EtcdCluster> {
        self.shared.etcd.lock().unwrap()
    }

    pub fn lock_api_server(&self) -> MutexGuard<'_, ApiServer> {
        self.shared.api_server.lock().unwrap()
    }

    /// Makes the host at `address` refuse new connections, and stops its etcd member.
    pub fn fail_host(&self, address: &str) {
        self.shared.failed_addresses.lock().unwrap().insert(address.into());
        self.stop_etcd(address);
    }

    pub fn stop_etcd(&self, address: &str) {
        self.shared.daemons.lock().unwrap()[address].lock().unwrap().stop_container("etcd");
        self.lock_etcd().fail_member(address);
    }

    /// Makes the failed host at `address` accept connections again.
    pub fn restore_host(&self, address: &str) {
        self.shared.failed_addresses.lock().unwrap().remove(address);
    }

    pub fn write_file(&self, address: &str, path: &str, content: &[u8]) {
        self.shared.daemons.lock().unwrap()[address].lock().unwrap().write_file(path, content.into());
    }

    /// Calls `edit` with the Docker daemon of the host at `address`, which need not have been connected to.
    pub fn edit_daemon(&self, address: &str, edit: impl FnOnce(&mut Daemon)) {
        edit(&mut self.shared.daemons.lock().unwrap().entry(address.into()).or_default().lock().unwrap());
    }

    /// Calls `read` with the Docker daemon of the host at `address`.
    pub fn inspect_daemon<T>(&self, address: &str, read: impl FnOnce(&Daemon) -> T) -> T {
        read(&self.shared.daemons.lock().unwrap()[address].lock().unwrap())
    }
}

impl SharedState {
    async fn wait_round_trips(&self, count: u32) {
        let delay = *self.round_trip.lock().unwrap() * count;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    }
}

impl Connector for Simulation {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Arc<dyn Dialer>>> {
        Box::pin(async {
            if self.shared.failed_addresses.lock().unwrap().contains(&host.address) {
                return Err(Error::new(ErrorKind::Connection, "the host is down"));
            }
            let counters = self.counters();
            counters.connections.fetch_add(1, Relaxed);
            counters.max_open_connections.fetch_max(counters.open_connections.fetch_add(1, Relaxed) + 1, Relaxed);
            let daemon = self.shared.daemons.lock().unwrap().entry(host.address.clone()).or_default().clone();
            let simulated_host = SimulatedHost { shared: self.shared.clone(), daemon, config: Arc::new(host.clone()) };
            self.shared.wait_round_trips(SSH_ROUND_TRIPS).await;
            Ok(Arc::new(SimulatedConnection(simulated_host)) as _)
        })
    }
}

#[derive(Clone)]
struct SimulatedHost {
    shared: Arc<SharedState>,
    daemon: Arc<Mutex<Daemon>>,
    config: Arc<Host>,
}

/// Represents one SSH connection, which uses one socket for any number of streams.
struct SimulatedConnection(SimulatedHost);

impl Dialer for SimulatedConnection {
    fn docker(&self) -> BoxFuture<'_, Result<BoxStream>> {
        Box::pin(async { Ok(self.0.open_stream(Service::Docker).await) })
    }

    fn tcp<'a>(&'a self, address: &'a str, port: u16) -> BoxFuture<'a, Result<BoxStream>> {
        Box::pin(async move {
            let (container, service) = match port {
                // Only the port check connects to another host, or to the kubelet's API.
                _ if port == 10250 || address != "127.0.0.1" && address != self.0.config.internal_address => {
                    return Ok(self.0.open_stream(Service::Health).await);
                }
                2379 | 2380 => ("etcd", Service::Etcd),
                6443 if !self.0.config.control_plane => ("nginx-proxy", Service::Kubernetes),
                6443 => ("kube-apiserver", Service::Kubernetes),
                10257 => ("kube-controller-manager", Service::SecureHealth),
                10259 => ("kube-scheduler", Service::SecureHealth),
                10256 => ("kube-proxy", Service::Health),
                _ => ("kubelet", Service::Health),
            };
            let stream = self.0.open_stream(service).await;
            let daemon = self.0.daemon.lock().unwrap();
            if daemon.is_running(container) || service == Service::Etcd && daemon.find_etcd_container().is_some() {
                return Ok(stream);
            }
            let cause = std::io::Error::from(std::io::ErrorKind::ConnectionRefused);
            Err(Error::new(ErrorKind::Connection, format!("cannot connect to {address}:{port}")).with_source(cause))
        })
    }
}

impl Drop for SimulatedConnection {
    fn drop(&mut self) {
        self.0.shared.counters.open_connections.fetch_sub(1, Relaxed);
    }
}
