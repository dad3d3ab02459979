//! An open connection to a host, and health probes through it.

use std::sync::Arc;
use std::time::Duration;

use bollard::models::SystemInfo;
use http::Method;

use super::docker::Docker;
use super::transport::{Connector, Dialer, HttpClient, ServiceAddress, Tls};
use crate::ports::format_authority;
use crate::{Error, ErrorKind, Result, config};

pub(crate) const LOOPBACK: &str = "127.0.0.1";
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct HostConnection {
    address: Arc<str>,
    dialer: Arc<dyn Dialer>,
    docker: Docker,
    info: Arc<SystemInfo>,
}

/// A health endpoint on a host's loopback interface.
#[derive(Clone, Debug)]
pub(crate) struct Probe {
    port: u16,
    path: String,
    security: TlsMode,
}

#[derive(Clone, Debug)]
enum TlsMode {
    Plain,
    SelfSigned,
    Verified(Tls),
}

impl Probe {
    pub fn new_http(port: u16, path: &str) -> Self {
        Self { port, path: path.to_owned(), security: TlsMode::Plain }
    }

    pub fn new_https(port: u16, path: &str, tls: &Tls) -> Self {
        Self { security: TlsMode::Verified(tls.clone()), ..Self::new_http(port, path) }
    }

    pub fn new_https_self_signed(port: u16, path: &str) -> Self {
        Self { security: TlsMode::SelfSigned, ..Self::new_http(port, path) }
    }
}

impl HostConnection {
    pub async fn connect(connector: &dyn Connector, host: &config::Host) -> Result<Self> {
        let dialer = connector.connect(host).await.map_err(|error| error.with_host(&host.address))?;
        let docker = Docker::connect(&host.address, dialer.clone()).await?;
        let info = docker.get_info().await?;
        if info.os_type.as_deref() == Some("windows") {
            return Err(Error::new(ErrorKind::Config, "Windows hosts are not supported").with_host(&host.address));
        }
        Ok(Self { address: host.address.as_str().into(), dialer, docker, info: Arc::new(info) })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn docker(&self) -> &Docker {
        &self.docker
    }

    pub fn info(&self) -> &SystemInfo {
        &self.info
    }

    /// Identifies the machine under any address. The name distinguishes clones of an image that has a Docker ID.
    pub fn get_machine_id(&self) -> (Option<String>, Option<String>) {
        (self.info.id.clone(), self.info.name.clone())
    }

    /// Creates a client for a service that is reachable from this host.
    pub fn create_http_client(
        &self,
        address: &str,
        port: u16,
        tls: Option<Tls>,
        error_kind: ErrorKind,
        timeout: Duration,
    ) -> HttpClient {
        let target = ServiceAddress::Tcp { address: address.to_owned(), port, tls };
        HttpClient::new(&self.address, self.dialer.clone(), target, error_kind, timeout)
    }

    /// Sends one request on a new connection, because a pooled one could lead to a process that is being replaced.
    pub async fn check_health(&self, probe: &Probe) -> Result<()> {
        let tls = match &probe.security {
            TlsMode::Plain => None,
            TlsMode::SelfSigned => Some(Tls::new_unverified()?),
            TlsMode::Verified(tls) => Some(tls.clone()),
        };
        let client = self.create_http_client(LOOPBACK, probe.port, tls, ErrorKind::Unhealthy, PROBE_TIMEOUT);
        client.send_json(Method::GET, &probe.path, None).await.map(drop).map_err(|error| error.with_retryable(true))
    }

    /// Opens a TCP connection from this host to `address` and `port`, and closes it.
    pub async fn check_connection(&self, address: &str, port: u16) -> Result<()> {
        let result = tokio::time::timeout(PROBE_TIMEOUT, self.dialer.tcp(address, port)).await.unwrap_or_else(|_| {
            let message = format!("no response from {} within {PROBE_TIMEOUT:?}", format_authority(address, port));
            Err(Error::new(ErrorKind::Timeout, message))
        });
        result.map(drop).map_err(|error| error.with_host(self.address()))
    }
}
