//! An HTTP request, and the redaction of its secrets.

use std::error::Error as StdError;
use std::io;

use bytes::Bytes;
use http::Method;
use rustls::AlertDescription;
use serde::Serialize;
use url::Url;

use super::{Error, ErrorKind, Result};
use crate::Secret;
use crate::error_chain::iterate_causes;
use crate::model::redact_secrets;

/// A method, a URL and an optional JSON body. [`Transport::create_request`](super::Transport::create_request) creates it.
#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) body: Option<Bytes>,
    pub(super) token: Option<Secret>,
    pub(super) headers: Vec<(&'static str, String)>,
    is_idempotent: bool,
    secrets: Vec<String>,
}

impl Request {
    pub(super) fn new(method: Method, base: &Url, segments: &[&str]) -> Result<Self> {
        // A URL parser would drop or resolve these segments, and the URL would then address another object.
        let is_invalid = |segment: &str| matches!(segment, "" | "." | "..") || segment.contains(char::is_control);
        if let Some(segment) = segments.iter().find(|segment| is_invalid(segment)) {
            return Err(Error::new(ErrorKind::InvalidInput, format!("{segment:?} is not a valid name or ID")));
        }
        let mut url = base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        Ok(Self {
            is_idempotent: method.is_idempotent(),
            method,
            url,
            body: None,
            token: None,
            headers: Vec::new(),
            secrets: Vec::new(),
        })
    }

    /// The HTTP method.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// Adds a query parameter.
    pub fn query(mut self, key: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(key, value);
        self
    }

    /// Appends `path` and sets `query`, both of which must already be percent-encoded. The origin does not change.
    pub fn join(mut self, path: &str, query: Option<&str>) -> Self {
        self.url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        self.url.set_query(query);
        self
    }

    /// Adds a header. `value` is not redacted, so it must not contain a secret.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Serializes `body` as the JSON request body.
    pub fn json(mut self, body: &(impl Serialize + ?Sized)) -> Result<Self> {
        let body = serde_json::to_vec(body).map_err(|error| {
            self.create_error(ErrorKind::InvalidInput, &format!("cannot serialize the request body: {error}"))
        })?;
        self.body = Some(body.into());
        Ok(self)
    }

    /// Sends `token` as the bearer token.
    pub fn bearer(mut self, token: Secret) -> Self {
        self.token = Some(token);
        self
    }

    /// Sets whether the request may be retried when the server may already have processed it.
    /// The default depends on the method: `POST` and `PATCH` are not idempotent.
    pub fn with_idempotent(self, is_idempotent: bool) -> Self {
        Self { is_idempotent, ..self }
    }

    /// Redacts `secret`, which is part of the URL or the body, in errors and spans, even if the server quotes it.
    pub fn with_redacted_secret(mut self, secret: &str) -> Self {
        let secret = secret.trim();
        // A server that quotes JSON, or a Go string, escapes quotes, backslashes and line breaks.
        let quoted = serde_json::Value::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        self.secrets.extend((escaped != secret).then(|| escaped.to_owned()));
        self.secrets.push(secret.to_owned());
        self
    }

    /// Formats the URL with its secrets redacted, for errors and spans.
    pub fn format_redacted_url(&self) -> String {
        let origin = &self.url[..url::Position::BeforePath];
        format!("{origin}{}", self.redact(&self.url[url::Position::BeforePath..]))
    }

    /// Creates an error that names this request, with its secrets redacted in `message`.
    pub fn create_error(&self, kind: ErrorKind, message: &str) -> Error {
        Error::new(kind, self.redact(message)).with_request(self.method.clone(), self.format_redacted_url())
    }

    /// Converts a failure below HTTP to an [`Error`] whose source is `error`, or the rustls error inside it.
    pub(super) fn convert_transport_error(&self, error: reqwest::Error, proxy_address: Option<&str>) -> Error {
        let error = error.without_url();
        let cause = describe_root_cause(&error);
        let route = match proxy_address {
            Some(address) if error.proxy_url().is_some() => format!(" to the proxy {address}"),
            Some(address) => format!(" through the proxy {address}"),
            None => String::new(),
        };
        let tls_error = iterate_causes(&error).find_map(|cause| cause.downcast_ref::<rustls::Error>()).cloned();
        match tls_error {
            // With TLS 1.3 this alert arrives after the client's side of the handshake has finished.
            Some(tls_error) if is_client_certificate_alert(&tls_error) => {
                let message = format!("the server requires a valid client certificate: {cause}");
                self.attach_source(self.create_error(ErrorKind::Tls, &message), tls_error)
            }
            Some(tls_error) if error.is_connect() => {
                let message =
                    format!("TLS handshake{route} failed: {cause} (if the server uses a private CA, set `ca_certs`)");
                self.attach_source(self.create_error(ErrorKind::Tls, &message), tls_error)
            }
            _ if error.is_connect() => {
                let message = format!("cannot connect{route}: {cause}");
                self.attach_source(self.create_error(ErrorKind::Connect, &message), error)
            }
            _ => {
                let summary =
                    if error.is_timeout() { "the request timed out" } else { "the connection was interrupted" };
                self.attach_source(self.create_error(ErrorKind::Transport, &format!("{summary}: {cause}")), error)
            }
        }
    }

    /// Sets `source` on `error`. A source cannot be redacted, so it is omitted if it would print a secret.
    fn attach_source(&self, error: Error, source: impl StdError + Send + Sync + 'static) -> Error {
        let output: String = iterate_causes(&source).map(|cause| format!("{cause} {cause:?}")).collect();
        if self.redact(&output) == output { error.with_source(source) } else { error }
    }

    /// Returns whether a retry after `error` can succeed without the risk of a duplicate write.
    pub(super) fn should_retry(&self, error: &Error) -> bool {
        match error.kind() {
            ErrorKind::Connect | ErrorKind::RateLimited => true,
            ErrorKind::Transport | ErrorKind::Unavailable => self.is_idempotent,
            _ => false,
        }
    }

    pub(super) fn redact(&self, text: &str) -> String {
        let token = self.token.as_ref().map(Secret::expose);
        redact_secrets(text, self.secrets.iter().chain(token).map(String::as_str))
    }
}

fn is_client_certificate_alert(error: &rustls::Error) -> bool {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateRevoked, UnknownCA};
    matches!(
        error,
        rustls::Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateRequired | CertificateRevoked | UnknownCA
        )
    )
}

/// Describes the innermost cause, so that the message is useful without the source chain. A common socket error is
/// described by its kind, which leaves the operating system's message to the chain.
fn describe_root_cause(error: &reqwest::Error) -> String {
    use io::ErrorKind::{
        BrokenPipe, ConnectionRefused, ConnectionReset, HostUnreachable, NetworkUnreachable, TimedOut,
    };
    let cause = iterate_causes(error).last().unwrap_or(error);
    match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(
            kind @ (BrokenPipe | ConnectionRefused | ConnectionReset | HostUnreachable | NetworkUnreachable | TimedOut),
        ) => kind.to_string(),
        _ => cause.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_request(segments: &[&str]) -> Result<Request> {
        Request::new(Method::GET, &Url::parse("https://example.com").unwrap(), segments)
    }

    #[test]
    fn segments_and_query_are_percent_encoded() {
        let request = create_request(&["v3", "a/b?c#d%2e\\"]).unwrap().query("k", "v&action=remove");
        assert_eq!(request.format_redacted_url(), "https://example.com/v3/a%2Fb%3Fc%23d%252e%5C?k=v%26action%3Dremove");
    }

    #[test]
    fn new_rejects_empty_dot_and_control_segments() {
        for name in ["", ".", "..", "a\nb", "a\tb"] {
            assert_eq!(create_request(&["v3", name]).err().map(|error| error.kind()), Some(ErrorKind::InvalidInput));
        }
    }

    #[test]
    fn error_redacts_secrets_in_url_and_message() {
        let request =
            create_request(&["hunter2.yaml"]).unwrap().with_redacted_secret("hunter2").bearer("hunter2-token".into());
        let error = request.create_error(ErrorKind::Rejected, "bad hunter2-token");
        assert_eq!(error.to_string(), "GET https://example.com/<redacted>.yaml: bad <redacted>");
    }
}
