//! Connects to hosts over SSH, with one connection per host and one channel per stream.
//!
//! At first contact a host's key is checked against `known_hosts`, and then pinned. A changed key is rejected until
//! [`accept_host_key`] replaces the pin.

mod accept;
mod auth;
mod connection;
mod host_keys;
mod known_hosts;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use rancher_sdk_core::Secret;

use self::connection::{ConnectorState, SshConnection};
pub use self::host_keys::{PresentedKey, accept_host_key};
pub(crate) use self::host_keys::{parse_fingerprint, replace_pin};
use super::transport::{BoxStream, Connector, Dialer};
use crate::Result;
use crate::config::{self, SshTarget};
use crate::storage::Storage;

/// The SSH settings that are not part of `cluster.yml`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SshOptions {
    /// Decrypts encrypted private keys. By default `RKE_SSH_KEY_PASSPHRASE`.
    pub passphrase: Option<Secret>,
    /// The SSH agent's socket, used when the config sets `ssh_agent_auth`. By default `SSH_AUTH_SOCK`.
    pub agent_socket: Option<PathBuf>,
    /// The timeout for connecting, and separately for authenticating. By default 15 seconds.
    pub connect_timeout: Duration,
    /// The OpenSSH `known_hosts` files that a host with no pinned key is checked against. By default those of `ssh`:
    /// `~/.ssh/known_hosts` and `/etc/ssh/ssh_known_hosts`, each also with the suffix `2`.
    pub known_hosts_files: Vec<PathBuf>,
}

impl Default for SshOptions {
    fn default() -> Self {
        let get_variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            passphrase: get_variable(auth::PASSPHRASE_VARIABLE).map(Secret::new),
            agent_socket: get_variable("SSH_AUTH_SOCK").map(PathBuf::from),
            connect_timeout: Duration::from_secs(15),
            known_hosts_files: known_hosts::list_default_files(),
        }
    }
}

/// Connects over SSH, directly or through a bastion.
#[derive(Clone)]
pub struct SshConnector {
    shared: Arc<ConnectorState>,
    bastion: Option<Arc<SshConnection>>,
}

impl SshConnector {
    /// Creates a connector that pins host keys in `storage`. It performs no I/O until the first connection.
    pub fn new(bastion: Option<SshTarget>, storage: Arc<dyn Storage>, options: SshOptions) -> Self {
        let shared = Arc::new(ConnectorState::new(storage, options));
        Self { bastion: bastion.map(|target| Arc::new(SshConnection::new(target, None, shared.clone()))), shared }
    }
}

impl Connector for SshConnector {
    fn connect<'a>(&'a self, host: &'a config::Host) -> BoxFuture<'a, Result<Arc<dyn Dialer>>> {
        Box::pin(async move {
            let link = SshConnection::new(host.ssh.clone(), self.bastion.clone(), self.shared.clone());
            link.ensure_connected().await.map_err(|error| error.with_host(&host.address))?;
            Ok(Arc::new(SshDialer { link, socket: host.docker_socket.clone() }) as _)
        })
    }

    fn finish(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.shared.host_keys.save_new_pins())
    }
}

struct SshDialer {
    link: SshConnection,
    socket: String,
}

impl Dialer for SshDialer {
    fn docker(&self) -> BoxFuture<'_, Result<BoxStream>> {
        Box::pin(self.link.open_docker_stream(&self.socket))
    }

    fn tcp<'a>(&'a self, address: &'a str, port: u16) -> BoxFuture<'a, Result<BoxStream>> {
        self.link.open_tcp_stream(address, port)
    }
}
