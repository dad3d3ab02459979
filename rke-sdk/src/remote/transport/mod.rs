//! The transport to a cluster's hosts.
//!
//! The engine needs only a host's Docker socket and TCP connections that originate from the host. It uses no shell. A
//! [`Connector`] returns a [`Dialer`] for each host; implement both for a custom tunnel or for simulated hosts.

mod client;
mod local;
#[cfg(test)]
mod tests;
mod tls;

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) use client::{Body, HttpClient, ServiceAddress, StreamingResponse};
pub use local::LocalConnector;
pub(crate) use local::connect_tcp;
pub(crate) use tls::Tls;

use crate::{Result, config};

/// A bidirectional byte stream.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A boxed [`Stream`].
pub type BoxStream = Box<dyn Stream>;

/// Opens streams on one host.
pub trait Dialer: Send + Sync {
    /// Connects to the host's Docker socket.
    fn docker(&self) -> BoxFuture<'_, Result<BoxStream>>;

    /// Connects from the host to `address` and `port`. The host resolves `address`.
    fn tcp<'a>(&'a self, address: &'a str, port: u16) -> BoxFuture<'a, Result<BoxStream>>;
}

/// Connects to the hosts of a cluster.
pub trait Connector: Send + Sync {
    /// Connects to `host`. The implementation must time out if the host is unresponsive.
    fn connect<'a>(&'a self, host: &'a config::Host) -> BoxFuture<'a, Result<Arc<dyn Dialer>>>;

    /// Saves the data collected while connecting, such as new host keys. Read-only operations do not call it.
    fn finish(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}
