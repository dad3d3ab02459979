//! A client's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rancher_sdk_core::http::{ClientCertificate, Settings, Transport};

use super::{AuthSession, Client, CredentialSource, Credentials, Login, error_response};
use crate::error::build_input_error;
use crate::{Result, RetryPolicy, Secret};

const USER_AGENT: &str = concat!("rancher-sdk/", env!("CARGO_PKG_VERSION"));

/// The settings of a [`Client`]. A client without credentials can only make unauthenticated requests.
///
/// ```
/// use std::time::Duration;
///
/// let client = rancher_sdk::Client::builder("https://rancher.example.com")
///     .token("token-abc12:secret")
///     .user_agent("onboarding/1.4")
///     .header("X-Gateway-Key", "gateway-secret")
///     .deadline(Duration::from_secs(20))
///     .build()?;
/// # Ok::<_, rancher_sdk::Error>(())
/// ```
#[must_use]
pub struct ClientBuilder {
    url: String,
    credentials: Credentials,
    settings: Settings,
}

impl ClientBuilder {
    pub(super) fn new(url: String) -> Self {
        let mut settings = Settings::new(USER_AGENT, error_response::classify_error);
        // Rancher's UI depends on this header, so a correctly configured proxy forwards it.
        settings.server_header = Some("x-api-cattle-auth");
        Self { url, credentials: Credentials::None, settings }
    }

    /// Authenticates with an API token, of the form `token-abc12:secret`.
    pub fn token(self, token: impl Into<Secret>) -> Self {
        Self { credentials: Credentials::Token(token.into()), ..self }
    }

    /// Logs in as a local user before the first request, and again when the session has expired.
    pub fn login(self, username: impl Into<String>, password: impl Into<Secret>) -> Self {
        self.login_with(Login::local(username, password))
    }

    /// Like [`login`](Self::login), for any password-based authentication provider.
    pub fn login_with(self, login: Login) -> Self {
        Self { credentials: Credentials::Login(login), ..self }
    }

    /// Gets a token from `source` before the first request, and again when the server rejects that token.
    pub fn credentials(self, source: impl CredentialSource) -> Self {
        Self { credentials: Credentials::Source(Arc::new(source)), ..self }
    }

    /// Trusts these PEM certificates in addition to the system's root certificates.
    pub fn ca_certs(mut self, pem: impl Into<String>) -> Self {
        self.settings.ca_certs = Some(pem.into());
        self
    }

    /// Disables certificate verification, which exposes the token to a man-in-the-middle attack.
    /// Prefer [`ca_certs`](Self::ca_certs).
    pub fn danger_accept_invalid_certs(mut self, accept: bool) -> Self {
        self.settings.accept_invalid_certs = accept;
        self
    }

    /// Presents a certificate to a load balancer or gateway that requires mutual TLS. Rancher still requires a token.
    ///
    /// `certificates` is the PEM chain, leaf first, and `key` is the unencrypted PEM private key.
    pub fn client_certificate(mut self, certificates: impl Into<Secret>, key: impl Into<Secret>) -> Self {
        let (certificates, key) = (certificates.into(), key.into());
        self.settings.client_certificate = Some(ClientCertificate { certificates, key });
        self
    }

    /// Adds a header to every request, including logins, watches and the requests of a `kube` client.
    ///
    /// A later value replaces an earlier one with the same `name`. `value` is redacted in `Debug` output.
    /// [`build`](Self::build) rejects the headers that the client sets itself, such as `Authorization` and `Host`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.settings.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the `User-Agent` header, which Rancher's audit log records. The default is `rancher-sdk/VERSION`.
    pub fn user_agent(mut self, user_agent: impl Into<String>) -> Self {
        self.settings.user_agent = user_agent.into();
        self
    }

    /// Connects through the proxy at `url`, overriding `HTTPS_PROXY` and `NO_PROXY`.
    ///
    /// A server at an `http://` loopback URL is always reached directly, because a proxy could read the token.
    pub fn proxy(mut self, url: impl Into<Secret>) -> Self {
        self.settings.proxy = Some(url.into());
        self
    }

    /// Sets the timeout of one request attempt, including reading the response body. The default is 60 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// Sets the timeout for opening a connection, including a proxy tunnel and the TLS handshake. The default is 10 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.settings.connect_timeout = timeout;
        self
    }

    /// Limits the duration of a call, such as a [`list`](crate::Api::list) or an [`apply`](crate::Api::apply), with all
    /// its requests, pages, retries and logins. The default is no limit.
    ///
    /// A call that exceeds `deadline` is cancelled, and fails with [`Timeout`](crate::ErrorKind::Timeout). The server
    /// may have processed a write. A list's deadline starts when its stream is first polled.
    ///
    /// In a method that takes a [`Wait`](crate::Wait), a watch, an object set's run and
    /// [`rotate_token`](Client::rotate_token), `deadline` limits each read and write instead. It does not apply to
    /// a `kube` client.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.settings.deadline = Some(deadline);
        self
    }

    /// Sets the retry policy for failed requests that are safe to retry.
    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.settings.retry = policy;
        self
    }

    /// Limits the number of in-flight requests, excluding watches. Further requests are queued. The default is 64.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.settings.max_connections = count;
        self
    }

    /// Limits the decompressed size of one response. The default is 256 MiB.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_response_bytes = bytes;
        self
    }

    /// Validates the settings and creates the client, without I/O.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if the URL is not `https://` (plain HTTP is
    /// for localhost only), if the token, a certificate, the private key or a header is malformed, or if a header
    /// is reserved.
    pub fn build(self) -> Result<Client> {
        if let Credentials::Token(token) = &self.credentials {
            let token = token.expose().trim();
            if !token.contains(':') || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(build_input_error(
                    "the token must have the form NAME:SECRET, such as token-abc12:xyz, without spaces",
                ));
            }
        }
        let transport = Transport::new(&self.url, self.settings)?;
        Ok(Client { transport, session: Arc::new(AuthSession::new(self.credentials)) })
    }
}

/// Prints no fields, because the unvalidated URL may contain a password.
impl fmt::Debug for ClientBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ClientBuilder").finish_non_exhaustive()
    }
}
