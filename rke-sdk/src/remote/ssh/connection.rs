//! One SSH connection, which reconnects after it is lost.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use russh::client::{self, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, ChannelOpenFailure};
use tokio::sync::{Mutex, oneshot};
use tokio::time::Instant;

use super::SshOptions;
use super::auth::Credentials;
use super::host_keys::{ExpectedKey, HostKeys, PresentedKey};
use super::known_hosts::ServerKey;
use crate::config::SshTarget;
use crate::error::OrError;
use crate::ports::format_authority;
use crate::remote::transport::{BoxStream, connect_tcp};
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// With two missed keepalives allowed, an unresponsive host is disconnected after about 30 seconds.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// How long a connection error is cached, so that queued callers share it instead of each waiting for a timeout.
const ERROR_CACHE_TTL: Duration = Duration::from_secs(1);
const MAX_CHANNELS: usize = 8192;

/// The state that all connections of one connector share.
pub(super) struct ConnectorState {
    pub host_keys: HostKeys,
    credentials: Credentials,
    timeout: Duration,
}

impl ConnectorState {
    pub fn new(storage: Arc<dyn Storage>, options: SshOptions) -> Self {
        Self {
            host_keys: HostKeys::new(storage, options.known_hosts_files.clone()),
            timeout: options.connect_timeout,
            credentials: Credentials::new(options),
        }
    }
}

type SshHandle = Arc<Handle<HostKeyHandler>>;

pub(super) struct SshConnection {
    target: SshTarget,
    bastion: Option<Arc<SshConnection>>,
    shared: Arc<ConnectorState>,
    last_attempt: Mutex<Option<(Instant, Result<SshHandle>)>>,
}

impl SshConnection {
    pub fn new(target: SshTarget, bastion: Option<Arc<SshConnection>>, shared: Arc<ConnectorState>) -> Self {
        Self { target, bastion, shared, last_attempt: Mutex::default() }
    }

    pub async fn ensure_connected(&self) -> Result<SshHandle> {
        let mut last_attempt = self.last_attempt.lock().await;
        match &*last_attempt {
            Some((_, Ok(handle))) if !handle.is_closed() => Ok(handle.clone()),
            Some((finished_at, Err(error))) if finished_at.elapsed() < ERROR_CACHE_TTL => Err(error.clone()),
            _ => {
                let SshTarget { user, address, .. } = &self.target;
                let description = format!("SSH to {user}@{}", format_authority(address, self.target.get_port()?));
                let attempt =
                    self.connect_and_authenticate().await.map(Arc::new).map_err(|error| error.context(description));
                *last_attempt = Some((Instant::now(), attempt.clone()));
                attempt
            }
        }
    }

    pub async fn open_docker_stream(&self, socket: &str) -> Result<BoxStream> {
        let handle = self.ensure_connected().await?;
        self.open_channel(socket, handle.channel_open_direct_streamlocal(socket)).await.map_err(|error| {
            let user = &self.target.user;
            error.context(format!(
                "check that Docker is running, {user} can access its socket, and sshd allows forwarding"
            ))
        })
    }

    /// Returns a boxed future because it is recursive: connecting to a host calls this method on its bastion.
    pub fn open_tcp_stream<'a>(&'a self, address: &'a str, port: u16) -> BoxFuture<'a, Result<BoxStream>> {
        Box::pin(async move {
            let handle = self.ensure_connected().await?;
            let channel = handle.channel_open_direct_tcpip(address, port.into(), "127.0.0.1", 0);
            self.open_channel(&format_authority(address, port), channel).await
        })
    }

    async fn open_channel(
        &self,
        destination: &str,
        channel: impl Future<Output = Result<Channel<Msg>, russh::Error>>,
    ) -> Result<BoxStream> {
        let create_error =
            |reason| Error::new(ErrorKind::Connection, format!("cannot connect to {destination}: {reason}"));
        match tokio::time::timeout(self.shared.timeout, channel).await {
            Ok(Ok(channel)) => Ok(Box::new(channel.into_stream())),
            Ok(Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited))) => {
                Err(create_error("sshd forbids forwarding (AllowTcpForwarding)").with_retryable(false))
            }
            // OpenSSH sends the same code for every errno, and for a DNS failure.
            Ok(Err(russh::Error::ChannelOpenFailure(_))) => Err(create_error("connection refused, or unreachable")),
            Ok(Err(cause)) => Err(create_error("the SSH connection was lost").with_source(cause)),
            Err(_) => Err(create_error(&format!("no response within {:?}", self.shared.timeout))),
        }
    }

    /// Performs only the key exchange.
    pub async fn fetch_host_key(&self) -> Result<PresentedKey> {
        let host_keys = &self.shared.host_keys;
        let (_, key) = self.exchange_keys(&host_keys.get_expected_key(&self.target).await?).await?;
        host_keys.describe_key(&self.target, &key).await
    }

    async fn connect_and_authenticate(&self) -> Result<Handle<HostKeyHandler>> {
        let ConnectorState { host_keys, credentials, .. } = &*self.shared;
        // Loaded before connecting, so that an invalid key is reported even if the host is unreachable.
        let identity = credentials.load_identity(&self.target).await?;
        let expected = host_keys.get_expected_key(&self.target).await?;
        let (mut handle, key) = self.exchange_keys(&expected).await?;
        host_keys.verify_key(&expected, &key).await?;
        self.run_with_timeout(identity.authenticate(&mut handle, &self.target.user)).await??;
        Ok(handle)
    }

    /// The returned key has not been checked against `expected`, which only selects its type.
    async fn exchange_keys(&self, expected: &ExpectedKey<'_>) -> Result<(Handle<HostKeyHandler>, ServerKey)> {
        let mut config = client::Config::default();
        (config.keepalive_interval, config.keepalive_max, config.max_channels) =
            (Some(KEEPALIVE_INTERVAL), 2, MAX_CHANNELS);
        expected.set_preferred_algorithms(&mut config.preferred);

        let stream = self.dial_host().await?;
        let (sender, presented) = oneshot::channel();
        let handshake = client::connect_stream(Arc::new(config), stream, HostKeyHandler(Some(sender)));
        let handle =
            self.run_with_timeout(handshake).await?.or_error(ErrorKind::Connection, "the SSH handshake failed")?;
        let key = self
            .run_with_timeout(presented)
            .await?
            .or_error(ErrorKind::Connection, "the host presented no host key")?;
        Ok((handle, key))
    }

    async fn dial_host(&self) -> Result<BoxStream> {
        let SshTarget { address, .. } = &self.target;
        match &self.bastion {
            Some(bastion) => bastion
                .open_tcp_stream(address, self.target.get_port()?)
                .await
                .map_err(|error| error.context("at the bastion")),
            None => Ok(Box::new(self.run_with_timeout(connect_tcp(address, self.target.get_port()?)).await??)),
        }
    }

    async fn run_with_timeout<T>(&self, operation: impl Future<Output = T>) -> Result<T> {
        let timeout = self.shared.timeout;
        let report_timeout = |_| Error::new(ErrorKind::Connection, format!("no response within {timeout:?}"));
        tokio::time::timeout(timeout, operation).await.map_err(report_timeout)
    }
}

/// Captures the server's host key, which [`SshConnection`] verifies before it sends credentials.
pub(super) struct HostKeyHandler(Option<oneshot::Sender<ServerKey>>);

impl client::Handler for HostKeyHandler {
    type Error = russh::Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        let (key, certificate) = match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data().clone(), None),
            PublicKeyOrCertificate::Certificate(cert) => (cert.public_key().clone(), Some(cert.clone())),
        };
        Ok(self.0.take().is_some_and(|sender| sender.send(ServerKey { key, certificate }).is_ok()))
    }
}
