//! The connection to one Rancher server.

mod builder;
mod credentials;
mod discovery;
mod error_response;
mod recent_writes;
mod request;

use std::fmt;
use std::sync::Arc;

pub use builder::ClientBuilder;
pub(crate) use credentials::{AuthSession, Credentials};
pub use credentials::{CredentialSource, Login};
use rancher_sdk_core::http::{Deadline, Transport};
pub use request::Request;

use crate::{Method, Result, Secret};

/// A client for one Rancher server.
///
/// Creating a client does no I/O. Clones are cheap, and share connections and credentials.
///
/// ```no_run
/// use rancher_sdk::Client;
/// use rancher_sdk::models::Cluster;
///
/// # async fn example() -> rancher_sdk::Result<()> {
/// let client = Client::builder("https://rancher.example.com").token("token-abc12:secret").build()?;
/// let local = client.api::<Cluster>().get("local").await?;
/// # Ok(()) }
/// ```
///
/// # Synchronous programs
///
/// Create one Tokio runtime, and pass each call to its `block_on`. Any number of threads can share the runtime and the
/// client. A client can also be used from several runtimes: each has its own connections.
///
/// ```no_run
/// use rancher_sdk::{Client, models::Cluster};
///
/// fn main() -> Result<(), Box<dyn std::error::Error>> {
///     let runtime = tokio::runtime::Runtime::new()?;
///     let clusters = Client::from_env()?.api::<Cluster>();
///     for cluster in runtime.block_on(clusters.list().into_vec())? {
///         println!("{}", cluster.name.unwrap_or_default());
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(crate) transport: Transport,
    pub(crate) session: Arc<AuthSession>,
}

impl Client {
    /// Returns a builder for a client of the server at `url`. A path such as `/v3` is ignored.
    pub fn builder(url: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(url.into())
    }

    /// Creates a client from the Terraform provider's environment variables. See [`ClientBuilder::from_env`].
    ///
    /// ```no_run
    /// // RANCHER_URL=https://rancher.example.com RANCHER_TOKEN_KEY=token-abc12:secret
    /// let client = rancher_sdk::Client::from_env()?;
    /// # Ok::<_, rancher_sdk::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if `RANCHER_URL` is not set, or if a variable is invalid.
    pub fn from_env() -> Result<Self> {
        ClientBuilder::from_env()?.build()
    }

    /// Creates a client for the Rancher CLI's current server. See [`ClientBuilder::from_cli_config`].
    ///
    /// ```no_run
    /// let client = rancher_sdk::Client::from_cli_config()?;
    /// println!("using {}", client.url());
    /// # Ok::<_, rancher_sdk::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if the config file is missing or invalid.
    pub fn from_cli_config() -> Result<Self> {
        ClientBuilder::from_cli_config()?.build()
    }

    /// Returns the server's origin, such as `https://rancher.example.com`.
    pub fn url(&self) -> &str {
        self.transport.origin().as_str().trim_end_matches('/')
    }

    /// Returns a client that shares this client's connections and settings, and authenticates with `token`.
    pub fn with_token(&self, token: impl Into<Secret>) -> Self {
        self.with_credentials(Credentials::Token(token.into()))
    }

    /// Returns a client that shares this client's connections and settings, and logs in with `login`.
    pub fn with_login(&self, login: Login) -> Self {
        self.with_credentials(Credentials::Login(login))
    }

    pub(crate) fn with_credentials(&self, credentials: Credentials) -> Self {
        Self { transport: self.transport.clone(), session: Arc::new(AuthSession::new(credentials)) }
    }

    /// Starts the [deadline](ClientBuilder::deadline) of a call. In nested calls, the outermost one expires first.
    pub(crate) fn start_deadline(&self) -> Deadline {
        Deadline::start(self.transport.settings().deadline)
    }

    /// Builds a request to any path of the server, for endpoints that [`Api`](crate::Api) does not cover.
    ///
    /// ```no_run
    /// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
    /// let response = client.request(rancher_sdk::Method::GET, &["rancherversion"]).send().await?;
    /// let version: serde_json::Value = response.json()?;
    /// # Ok(()) }
    /// ```
    pub fn request(&self, method: Method, segments: &[&str]) -> Request {
        Request::new(self.clone(), self.transport.create_request(method, segments))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("url", &self.url()).finish_non_exhaustive()
    }
}
