//! The host connections of one operation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use super::waiting::run_concurrently;
use crate::remote::connection::HostConnection;
use crate::remote::transport::Connector;
use crate::{Result, config};

/// Connects to each host on first use. A connection error is cached, so an unreachable host times out only once.
pub(crate) struct ConnectionPool {
    pub connector: Arc<dyn Connector>,
    /// If `false`, a worker's connection is closed after each use, which limits the open sockets of a large cluster.
    keep_workers: bool,
    connections: Mutex<HashMap<String, Arc<OnceCell<Result<HostConnection>>>>>,
}

impl ConnectionPool {
    pub(crate) fn new(connector: Arc<dyn Connector>, keep_workers: bool) -> Self {
        Self { connector, keep_workers, connections: Mutex::default() }
    }

    pub(crate) async fn connect(&self, host: &config::Host) -> Result<HostConnection> {
        let connections = || self.connections.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = connections().entry(host.address.clone()).or_default().clone();
        let connection = slot.get_or_init(|| HostConnection::connect(&*self.connector, host)).await.clone();
        if connection.is_ok() && !(self.keep_workers || host.etcd || host.control_plane) {
            connections().remove(&host.address);
        }
        connection
    }

    /// Discards a cached connection error of `host`, so that the next use connects again.
    pub(crate) fn clear_error(&self, host: &config::Host) {
        let mut connections = self.connections.lock().unwrap_or_else(PoisonError::into_inner);
        if connections.get(&host.address).and_then(|slot| slot.get()).is_some_and(Result::is_err) {
            connections.remove(&host.address);
        }
    }

    /// Returns the reachable `hosts` with their connections, in input order.
    pub(crate) async fn connect_reachable<'a>(
        &self,
        hosts: Vec<&'a config::Host>,
    ) -> Vec<(&'a config::Host, HostConnection)> {
        let attempts =
            hosts.iter().enumerate().map(|(index, &host)| async move { (index, host, self.connect(host).await) });
        let mut results = run_concurrently(hosts.len().max(1), attempts).await;
        results.sort_by_key(|(index, ..)| *index);
        results.into_iter().filter_map(|(_, host, connection)| Some((host, connection.ok()?))).collect()
    }
}
