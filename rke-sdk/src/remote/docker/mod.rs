//! A client for the parts of the Docker API that the engine uses.
//!
//! It uses bollard's types but not bollard's client, which logs every request and response. Those contain the
//! containers' environments and private keys.

mod containers;
mod exec_stream;
mod files;
mod frames;
mod helpers;
mod images;
mod logs;
mod spec;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use bollard::models::SystemInfo;
use http::Method;
use serde_json::Value;

pub(crate) use self::files::FileAccess;
pub(crate) use self::helpers::{HELPER_LABEL, disable_tools_volume};
pub(crate) use self::logs::LogQuery;
pub(crate) use self::spec::IntoCreateBody;
use super::transport::{Dialer, HttpClient, ServiceAddress, StreamingResponse};

use crate::{ErrorKind, Result};

const TIMEOUT: Duration = Duration::from_secs(120);
/// For requests that send no data while they work, such as extracting a large image layer.
const LONG_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub(crate) struct Docker {
    http: HttpClient,
    /// The API version prefix, such as `/v1.41`.
    version: Arc<str>,
}

impl Docker {
    /// Negotiates the newest API version that both the client and the daemon support.
    pub async fn connect(host: &str, dialer: Arc<dyn Dialer>) -> Result<Self> {
        let http = HttpClient::new(host, dialer, ServiceAddress::Docker, ErrorKind::Docker, TIMEOUT);
        let mut response = http.send_json(Method::GET, "/_ping", None).await?;
        response.read_bytes().await?;
        let header = response.headers.get("api-version");
        let daemon_minor: usize =
            header.and_then(|value| value.to_str().ok()?.strip_prefix("1.")?.parse().ok()).ok_or_else(|| {
                response.create_error("the socket is not Docker's: the response has no valid Api-Version header")
            })?;
        let minor = daemon_minor.min(bollard::API_DEFAULT_VERSION.minor_version);
        Ok(Self { http, version: format!("/v1.{minor}").into() })
    }

    pub async fn get_info(&self) -> Result<SystemInfo> {
        self.get("/info").await?.read_json().await
    }

    fn with_timeout(&self, timeout: Duration) -> Self {
        Self { http: self.http.with_timeout(timeout), version: self.version.clone() }
    }

    fn prepend_api_version(&self, path: &str) -> String {
        format!("{}{path}", self.version)
    }

    async fn get(&self, path: &str) -> Result<StreamingResponse> {
        self.http.send_json(Method::GET, &self.prepend_api_version(path), None).await
    }

    async fn post(&self, path: &str, body: Option<&Value>) -> Result<StreamingResponse> {
        self.http.send_json(Method::POST, &self.prepend_api_version(path), body).await
    }
}
