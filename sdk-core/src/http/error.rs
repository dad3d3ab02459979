//! The error type of the HTTP clients.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::Value;

use crate::retry::Retryable;
use crate::wait::WaitError;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting or argument is invalid. No request was sent.
    InvalidInput,
    /// The client rejected a destructive operation that the caller had not approved.
    Refused,
    /// The client could not connect, so the server has not received the request.
    Connect,
    /// The server's certificate is not trusted, or the TLS handshake failed.
    Tls,
    /// The connection failed or timed out. The server may have processed the request.
    Transport,
    /// The response is not valid for this API: a redirect, an HTML page, or JSON with a different schema.
    UnexpectedReply,
    /// The response exceeds the client's size limit.
    TooLarge,
    /// The credentials are missing, invalid or expired.
    Unauthorized,
    /// The caller does not have permission. A caller with limited permissions can also get this for a missing object.
    Forbidden,
    /// The object does not exist.
    NotFound,
    /// The server does not support the resource type or the endpoint.
    Unsupported,
    /// An object with the same name already exists.
    AlreadyExists,
    /// Another client modified the object concurrently.
    Conflict,
    /// The server rejected the request as invalid.
    Rejected,
    /// The request exceeded the server's rate limit.
    RateLimited,
    /// The server, or a proxy in front of it, is temporarily unavailable.
    Unavailable,
    /// The server is available, but the downstream cluster is not connected to it.
    Offline,
    /// The server had an internal error. A retry will probably fail too.
    Server,
    /// A lookup that requires exactly one object matched several.
    Ambiguous,
    /// A wait reached its timeout, or a call reached its deadline. The server may have processed the request.
    Timeout,
    /// The server accepted the operation, and later reported that it failed.
    Failed,
    /// The operation was not attempted, because one of its dependencies failed.
    Skipped,
}

impl ErrorKind {
    /// Returns the kind for an HTTP `status`. The response body can refine it.
    pub fn from_status(status: StatusCode) -> Self {
        match status.as_u16() {
            401 => Self::Unauthorized,
            403 => Self::Forbidden,
            404 => Self::NotFound,
            409 => Self::Conflict,
            429 => Self::RateLimited,
            408 | 502..=504 => Self::Unavailable,
            400..=499 => Self::Rejected,
            500..=599 => Self::Server,
            _ => Self::UnexpectedReply,
        }
    }
}

/// A failed call: its [kind](Self::kind), the request, and the server's message. It contains no secret.
///
/// For a failure below HTTP, [`source`](std::error::Error::source) returns the underlying error: a `rustls::Error` if
/// certificate verification or the TLS handshake failed, and otherwise a `reqwest::Error` without its URL.
#[derive(Clone)]
pub struct Error(Box<ErrorInner>);

#[derive(Clone, Debug)]
struct ErrorInner {
    kind: ErrorKind,
    message: String,
    request: Option<(Method, String)>,
    status: Option<StatusCode>,
    code: Option<String>,
    field: Option<String>,
    details: Option<Value>,
    retry_after: Option<Duration>,
    attempt_count: Option<usize>,
    object_id: Option<String>,
    last_state: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Creates an error with `kind` and `message`, for example in a custom credential source.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorInner {
            kind,
            message: message.into(),
            request: None,
            status: None,
            code: None,
            field: None,
            details: None,
            retry_after: None,
            attempt_count: None,
            object_id: None,
            last_state: None,
            source: None,
        }))
    }

    /// Sets the error that [`source`](std::error::Error::source) returns. It is not redacted, so it must contain no
    /// secret.
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The server's error message, or the client's if the server sent none.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The method of the request that failed.
    pub fn method(&self) -> Option<&Method> {
        self.0.request.as_ref().map(|(method, _)| method)
    }

    /// The URL of the request that failed, with any secret part redacted.
    pub fn url(&self) -> Option<&str> {
        self.0.request.as_ref().map(|(_, url)| url.as_str())
    }

    /// The HTTP status, if a response was received.
    pub fn status(&self) -> Option<StatusCode> {
        self.0.status
    }

    /// The server's error code, such as `NotUnique`.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// The field that the server reported as invalid.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    /// The structured details that the server added.
    pub fn details(&self) -> Option<&Value> {
        self.0.details.as_ref()
    }

    /// The delay in the response's `Retry-After` header.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The number of times that the client tried to send the request, including the first attempt.
    pub fn attempt_count(&self) -> Option<usize> {
        self.0.attempt_count
    }

    pub(super) fn with_attempt_count(mut self, attempt_count: usize) -> Self {
        self.0.attempt_count = Some(attempt_count);
        self
    }

    /// The ID of the affected object. If the wait after a create failed, it identifies the created object.
    pub fn object_id(&self) -> Option<&str> {
        self.0.object_id.as_deref()
    }

    /// For a [timeout](ErrorKind::Timeout), the last observed state with the server's status message.
    pub fn last_state(&self) -> Option<&str> {
        self.0.last_state.as_deref()
    }

    /// Returns whether the error is transient, so that the same call may succeed later.
    ///
    /// This does not mean that a retry is safe: after a connection failure, a create may already have succeeded.
    pub fn is_retryable(&self) -> bool {
        use ErrorKind::{Conflict, Connect, Offline, RateLimited, Timeout, Transport, Unavailable};
        matches!(self.kind(), Connect | Transport | RateLimited | Unavailable | Offline | Conflict | Timeout)
    }

    /// Returns whether the object does not exist. An unknown resource type is [`ErrorKind::Unsupported`] instead.
    pub fn is_not_found(&self) -> bool {
        self.kind() == ErrorKind::NotFound
    }

    /// Returns whether the caller does not have permission.
    pub fn is_forbidden(&self) -> bool {
        self.kind() == ErrorKind::Forbidden
    }

    /// Returns whether another client modified the object concurrently.
    pub fn is_conflict(&self) -> bool {
        self.kind() == ErrorKind::Conflict
    }
}

/// Setters for use by the SDK crates.
#[doc(hidden)]
impl Error {
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.message = message.into();
        self
    }

    pub fn with_request(mut self, method: Method, url: String) -> Self {
        self.0.request = Some((method, url));
        self
    }

    pub fn with_status(mut self, status: StatusCode) -> Self {
        self.0.status = Some(status);
        self
    }

    pub fn with_code(mut self, code: Option<&str>) -> Self {
        self.0.code = code.map(str::to_owned);
        self
    }

    pub fn with_field(mut self, field: Option<&str>) -> Self {
        self.0.field = field.map(str::to_owned);
        self
    }

    pub fn with_details(mut self, details: Option<Value>) -> Self {
        self.0.details = details;
        self
    }

    pub fn with_retry_after(mut self, delay: Option<Duration>) -> Self {
        self.0.retry_after = delay;
        self
    }

    pub fn with_object_id(mut self, id: impl Into<String>) -> Self {
        self.0.object_id = Some(id.into());
        self
    }
}

pub(super) fn create_input_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

impl Retryable for Error {
    fn is_retryable(&self) -> bool {
        self.is_retryable()
    }

    fn retry_after(&self) -> Option<Duration> {
        self.retry_after()
    }
}

impl From<WaitError<Error>> for Error {
    fn from(error: WaitError<Error>) -> Self {
        match error {
            WaitError::Failed(error) => error,
            WaitError::TimedOut(timeout) => {
                let mut error = Self::new(ErrorKind::Timeout, timeout.to_string());
                error.0.last_state = timeout.last_state;
                error
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inner = &self.0;
        let status = inner.status.map(|status| match &inner.code {
            Some(code) => format!("{} {code}", status.as_u16()),
            None => status.to_string(),
        });
        let parts = [
            inner.request.as_ref().map(|(method, url)| format!("{method} {url}")),
            status,
            inner.field.as_ref().map(|field| format!("field {field}")),
            Some(inner.message.clone()).filter(|message| !message.is_empty()),
        ];
        formatter.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(": "))?;
        match inner.attempt_count {
            Some(count @ 2..) => write!(formatter, " (after {count} attempts)"),
            _ => Ok(()),
        }
    }
}

/// Prints one line, because `unwrap` and an error returned from `main` use `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
