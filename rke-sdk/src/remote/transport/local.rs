//! A connector that uses the local machine as the host.

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::net::{TcpStream, UnixStream};

use super::{BoxStream, Connector, Dialer};
use crate::error::OrError;
use crate::ports::format_authority;
use crate::{ErrorKind, Result, config};

/// Connects to the local Docker daemon, without SSH.
#[derive(Clone, Debug)]
pub struct LocalConnector {
    socket: PathBuf,
}

impl LocalConnector {
    /// Uses the Docker socket at the path `socket`.
    pub fn new(socket: impl Into<PathBuf>) -> Self {
        Self { socket: socket.into() }
    }
}

impl Default for LocalConnector {
    /// Uses the socket in `DOCKER_HOST`, or else `/var/run/docker.sock`.
    fn default() -> Self {
        match std::env::var("DOCKER_HOST") {
            Ok(url) if !url.is_empty() => Self::new(url.trim_start_matches("unix://")),
            _ => Self::new("/var/run/docker.sock"),
        }
    }
}

impl Connector for LocalConnector {
    fn connect<'a>(&'a self, _: &'a config::Host) -> BoxFuture<'a, Result<Arc<dyn Dialer>>> {
        Box::pin(async { Ok(Arc::new(self.clone()) as _) })
    }
}

impl Dialer for LocalConnector {
    fn docker(&self) -> BoxFuture<'_, Result<BoxStream>> {
        Box::pin(async {
            let message = format!("cannot connect to Docker's Unix socket {}", self.socket.display());
            Ok(Box::new(UnixStream::connect(&self.socket).await.or_error(ErrorKind::Connection, message)?) as _)
        })
    }

    fn tcp<'a>(&'a self, address: &'a str, port: u16) -> BoxFuture<'a, Result<BoxStream>> {
        Box::pin(async move { Ok(Box::new(connect_tcp(address, port).await?) as _) })
    }
}

/// Connects from the local machine. Sets `TCP_NODELAY`, because requests are small and each waits for its response.
pub(crate) async fn connect_tcp(address: &str, port: u16) -> Result<TcpStream> {
    TcpStream::connect((address, port))
        .await
        .and_then(|stream| stream.set_nodelay(true).map(|()| stream))
        .or_error(ErrorKind::Connection, format!("cannot connect to {}", format_authority(address, port)))
}
