//! The client and its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rancher_sdk_core::http::{Method, Request, Settings, Transport};
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind, Location, Result, RetryPolicy, TokenSource, VmwareAdminClusters, failure};

const ENDPOINT: &str = "https://gkeonprem.googleapis.com";

/// A connection pool and credentials for the GKE On-Prem API. Clones share them.
#[derive(Clone)]
pub struct Client {
    transport: Transport,
    tokens: Arc<dyn TokenSource>,
    project: Option<Arc<str>>,
}

/// A builder for a [`Client`].
#[must_use]
pub struct ClientBuilder {
    endpoint: String,
    settings: Settings,
    tokens: Option<Arc<dyn TokenSource>>,
    project: Option<Arc<str>>,
}

impl ClientBuilder {
    /// Sets the default project, for names that do not include one.
    pub fn project(self, project: impl AsRef<str>) -> Self {
        Self { project: Some(project.as_ref().trim().into()), ..self }
    }

    /// Gets access tokens from `source` instead of Application Default Credentials.
    pub fn token_source(self, source: impl TokenSource) -> Self {
        Self { tokens: Some(Arc::new(source)), ..self }
    }

    /// Sets the API URL. The default is Google's public endpoint.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: url.into(), ..self }
    }

    /// Sets PEM certificates to trust in addition to the system's root certificates.
    pub fn ca_certs(mut self, pem: impl Into<String>) -> Self {
        self.settings.ca_certs = Some(pem.into());
        self
    }

    /// Sets the timeout of one request, 60 s by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// Sets the retry policy. A request is retried only where that is safe.
    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.settings.retry = policy;
        self
    }

    /// Validates the settings and creates the client, without any I/O.
    pub fn build(self) -> Result<Client> {
        #[cfg(feature = "google-auth")]
        let tokens = self.tokens.unwrap_or_else(|| Arc::new(crate::credentials::google::ApplicationDefault::default()));
        #[cfg(not(feature = "google-auth"))]
        let tokens = self.tokens.ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidInput,
                "`token_source` is required unless the feature `google-auth` is enabled",
            )
        })?;
        Ok(Client { transport: Transport::new(&self.endpoint, self.settings)?, tokens, project: self.project })
    }
}

impl Client {
    /// Returns a builder with the default settings.
    pub fn builder() -> ClientBuilder {
        let settings = Settings::new(concat!("gkeonprem-sdk/", env!("CARGO_PKG_VERSION")), failure::read_error);
        ClientBuilder { endpoint: ENDPOINT.to_owned(), settings, tokens: None, project: None }
    }

    /// Returns the API handle for VMware admin clusters.
    pub fn vmware_admin_clusters(&self) -> VmwareAdminClusters {
        VmwareAdminClusters::new(self.clone())
    }

    pub(crate) fn retry_policy(&self) -> &RetryPolicy {
        &self.transport.settings().retry
    }

    /// Creates a request for the path `segments` under `location`.
    pub(crate) fn create_request(&self, method: Method, location: &Location, segments: &[&str]) -> Result<Request> {
        let create_error = || {
            Error::new(
                ErrorKind::InvalidInput,
                format!("location {location} has no project, and the client has no default"),
            )
        };
        let project = location.project().or(self.project.as_deref()).ok_or_else(create_error)?;
        self.transport
            .create_request(method, &[&["v1", "projects", project, "locations", location.region()], segments].concat())
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let access = self.retry_policy().run(|| self.tokens.token()).await?;
        let request = access
            .quota_project
            .iter()
            .fold(request, |request, project| request.header("x-goog-user-project", project));
        self.transport.send(&request.bearer(access.token)).await?.json()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endpoint = self.transport.origin().as_str();
        formatter
            .debug_struct("Client")
            .field("endpoint", &endpoint)
            .field("project", &self.project)
            .finish_non_exhaustive()
    }
}
