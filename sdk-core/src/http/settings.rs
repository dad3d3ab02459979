//! The configuration of a transport, and its validation.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, header};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::error::create_input_error;
use super::{Error, Result};
use crate::Secret;
use crate::retry::RetryPolicy;
use crate::text::normalize_pem;

/// The headers that carry credentials, or that determine the routing, framing and encoding of a message.
const RESERVED_HEADERS: &[&str] = &[
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "host",
    "proxy-authorization",
    "transfer-encoding",
    "upgrade",
];

/// Parses the error responses of one API, and returns a more specific error. The first argument has the kind of the
/// HTTP status and the body as its message. The second is the body, with secrets redacted.
pub type ErrorReader = fn(Error, &str) -> Error;

/// The configuration of a [`Transport`](super::Transport).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// PEM certificates that are trusted in addition to the system's root certificates.
    pub ca_certs: Option<String>,
    /// Disables certificate verification.
    pub accept_invalid_certs: bool,
    /// The certificate that the client presents if the server requests one.
    pub client_certificate: Option<ClientCertificate>,
    /// The URL of a proxy, which overrides the proxy environment variables. An `http://` origin uses no proxy.
    pub proxy: Option<Secret>,
    /// The timeout for establishing a connection, 10 s by default.
    pub connect_timeout: Duration,
    /// The timeout of one attempt, including the response body, 60 s by default.
    pub timeout: Duration,
    /// The maximum duration of a call, which a client enforces with a [`Deadline`](super::Deadline). The default is none.
    pub deadline: Option<Duration>,
    /// The maximum size of a response body after decompression, 256 MiB by default.
    pub max_response_bytes: usize,
    /// The maximum number of concurrent requests, 64 by default. Further requests are queued.
    pub max_connections: usize,
    /// The retry policy for failed requests.
    pub retry: RetryPolicy,
    /// The `User-Agent` header.
    pub user_agent: String,
    /// The names and values of additional headers for every request.
    pub headers: Vec<(String, Secret)>,
    /// The parser for the API's error responses.
    pub read_error: ErrorReader,
    /// A header that the API sets on its responses. A 404 with neither this header nor an error code comes from a proxy
    /// that has no backend, and is [`Unavailable`](super::ErrorKind::Unavailable).
    pub server_header: Option<&'static str>,
}

impl Settings {
    /// Creates the default settings for an API whose error responses `read_error` parses.
    pub fn new(user_agent: impl Into<String>, read_error: ErrorReader) -> Self {
        Self {
            ca_certs: None,
            accept_invalid_certs: false,
            client_certificate: None,
            proxy: None,
            connect_timeout: Duration::from_secs(10),
            timeout: Duration::from_secs(60),
            deadline: None,
            max_response_bytes: 256 << 20,
            max_connections: 64,
            retry: RetryPolicy::default(),
            user_agent: user_agent.into(),
            headers: Vec::new(),
            read_error,
            server_header: None,
        }
    }

    /// Validates `user_agent` and `headers`, and returns them as the default headers of every request.
    pub(super) fn build_default_headers(&self) -> Result<HeaderMap> {
        let user_agent = HeaderValue::try_from(self.user_agent.trim()).map_err(|_| {
            create_input_error(format!("the user agent {:?} is not a valid header value", self.user_agent))
        })?;
        let mut headers = HeaderMap::from_iter([(header::USER_AGENT, user_agent)]);
        for (number, (name, value)) in (1..).zip(&self.headers) {
            // The invalid name is not quoted, because it can be a whole `Name: value` line.
            let name = HeaderName::try_from(name.trim()).map_err(|_| {
                create_input_error(format!("additional header {number} does not have a valid HTTP header name"))
            })?;
            if RESERVED_HEADERS.contains(&name.as_str()) {
                return Err(create_input_error(format!("the header {name} is reserved: the client sets it itself")));
            }
            let mut value = HeaderValue::try_from(value.expose().trim())
                .map_err(|_| create_input_error(format!("the value of the header {name} has a control character")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

/// A certificate chain and its private key, for mutual TLS.
#[derive(Clone, Debug)]
pub struct ClientCertificate {
    /// The PEM certificates, leaf first. It is a secret because one file often contains the key too.
    pub certificates: Secret,
    /// The unencrypted PEM private key, in PKCS #8, PKCS #1 or SEC1 format.
    pub key: Secret,
}

impl ClientCertificate {
    /// Returns the chain and the key in DER format. The parser's errors are discarded because they quote the input.
    pub(super) fn parse_pem(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let create_error = |expected| {
            create_input_error(format!("invalid client certificate: expected {expected} in PEM format, not a path"))
        };
        let [certificates, key] = self.normalize_pem();
        let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(certificates.as_bytes()).map(Result::ok).collect();
        Ok((
            chain.filter(|chain| !chain.is_empty()).ok_or_else(|| create_error("a certificate"))?,
            PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| create_error("an unencrypted private key"))?,
        ))
    }

    pub(super) fn normalize_pem(&self) -> [String; 2] {
        [&self.certificates, &self.key].map(|pem| normalize_pem(pem.expose().as_bytes()))
    }
}
