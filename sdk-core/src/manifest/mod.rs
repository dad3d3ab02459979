//! Applies, compares and deletes the objects of Kubernetes manifests, as `kubectl` would, over any HTTP client.

mod apply;
mod cascade;
mod discovery;
mod drift;
mod live;
mod object;
mod parse;
mod patch;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request, Response, StatusCode, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

pub use apply::{apply, repair};
pub use cascade::{Cascades, VOLUME_CLAIM, find_cascades};
pub use drift::{Difference, Drift, find_drift};
pub use live::{CustomType, LiveObject, Workload, delete_objects, read_objects};
pub use object::{DEFINITION, ObjectId, get_defined_kind};
pub use parse::{ParseError, parse_manifest};
pub use patch::is_built_in_group;

use crate::retry::Retryable;

const MAX_CONCURRENT_REQUESTS: usize = 12;
const JSON: &str = "application/json";

/// How a manifest is interpreted and applied.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The name under which the server records the written fields.
    pub field_manager: &'a str,
    /// The namespace of objects that declare none.
    pub default_namespace: &'a str,
}

/// An HTTP client for one Kubernetes API server.
pub trait Transport: Sync {
    /// The error for a request that received no response.
    type Error: std::error::Error + Send + Sync + 'static;

    /// Sends a request whose URI is a path and query. A response of any status is a success.
    fn send(&self, request: Request<Vec<u8>>) -> impl Future<Output = Result<Response<Bytes>, Self::Error>> + Send;
}

/// The reason why an operation on a manifest did not complete.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error<E> {
    /// The input is not a valid manifest. No request was sent.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// The API did not respond.
    #[error(transparent)]
    Transport(E),
    /// The API rejected an object.
    #[error("{object} was rejected: {reason}")]
    #[non_exhaustive]
    Rejected {
        /// The kind, namespace and name of the object.
        object: String,
        /// The response's HTTP status.
        status: u16,
        /// The server's message.
        reason: String,
        /// Whether the cause is that the object or its namespace is being deleted.
        is_terminating: bool,
    },
}

/// A rejection is transient if an operator may still register the kind or create the namespace, or if a deletion may
/// still finish. The caller classifies its own transport's errors.
impl<E> Retryable for Error<E> {
    fn is_retryable(&self) -> bool {
        matches!(self, Self::Rejected { status: 404, .. } | Self::Rejected { is_terminating: true, .. })
    }
}

/// Percent-encodes `text` as a single path segment or query value.
pub fn encode_segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn get_string<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn create_rejection<E>(object: &impl Display, status: StatusCode, reason: impl Into<String>) -> Error<E> {
    let (object, status, reason) = (object.to_string(), status.as_u16(), reason.into());
    Error::Rejected { object, status, reason, is_terminating: false }
}

fn create_terminating_rejection<E>(object: &impl Display, status: StatusCode, reason: impl Into<String>) -> Error<E> {
    Error::Rejected { object: object.to_string(), status: status.as_u16(), reason: reason.into(), is_terminating: true }
}

/// Runs up to [`MAX_CONCURRENT_REQUESTS`] of `futures` at a time, and returns their outputs in input order.
fn run_concurrently<F: Future>(futures: impl IntoIterator<Item = F>) -> impl Future<Output = Vec<F::Output>> {
    stream::iter(futures.into_iter().collect::<Vec<_>>()).buffered(MAX_CONCURRENT_REQUESTS).collect()
}

struct ApiResponse {
    status: StatusCode,
    body: Value,
}

impl ApiResponse {
    fn into_body<E>(self, object: &impl Display) -> Result<Value, Error<E>> {
        if self.status.is_success() { Ok(self.body) } else { Err(self.to_error(object)) }
    }

    /// Like [`Self::into_body`], but returns `None` for status 404.
    fn into_optional_body<E>(self, object: &impl Display) -> Result<Option<Value>, Error<E>> {
        if self.status == StatusCode::NOT_FOUND { Ok(None) } else { self.into_body(object).map(Some) }
    }

    /// The server's decoding error quotes the object, which can be a Secret, so the quoted part is removed.
    fn to_error<E>(&self, object: &impl Display) -> Error<E> {
        let message = get_string(&self.body, "/message");
        let reason = message.split_once("patch: Invalid value: \"").map_or(message, |(_, rest)| skip_quotation(rest));
        let causes = patch::get_items(&self.body["details"]["causes"]);
        if causes.iter().any(|cause| cause["reason"] == "NamespaceTerminating") {
            return create_terminating_rejection(object, self.status, reason);
        }
        match reason.split_once(", error found in #") {
            // Servers before 1.23 can report a decoding error with status 500, although it is not transient.
            Some((reason, _)) => create_rejection(object, StatusCode::BAD_REQUEST, reason),
            None if reason.is_empty() => create_rejection(object, self.status, self.status.to_string()),
            None => create_rejection(object, self.status, reason),
        }
    }
}

/// Returns the rest of `message` after the closing quote of the Go string literal that it starts inside.
fn skip_quotation(message: &str) -> &str {
    let mut characters = message.chars();
    while let Some(character) = characters.next().filter(|character| *character != '"') {
        if character == '\\' {
            characters.next();
        }
    }
    characters.as_str().trim_start_matches(": ")
}

async fn send_get<T: Transport>(transport: &T, path: &str) -> Result<ApiResponse, Error<T::Error>> {
    send(transport, Method::GET, path, None).await
}

async fn send<T: Transport>(
    transport: &T,
    method: Method,
    path: &str,
    body: Option<(&'static str, &Value)>,
) -> Result<ApiResponse, Error<T::Error>> {
    send_with_accept_header(transport, method, path, JSON, body).await
}

async fn send_with_accept_header<T: Transport>(
    transport: &T,
    method: Method,
    path: &str,
    accept: &'static str,
    body: Option<(&'static str, &Value)>,
) -> Result<ApiResponse, Error<T::Error>> {
    let request = Request::builder().method(method).uri(path).header(header::ACCEPT, accept);
    let request = match body {
        Some((media_type, body)) => request.header(header::CONTENT_TYPE, media_type).body(body.to_string().into()),
        None => request.body(Vec::new()),
    };
    let request = request.map_err(|_| ParseError::new("an object's name is too long for a URL"))?;
    let response = transport.send(request).await.map_err(Error::Transport)?;
    // A proxy's error page is not JSON, in which case only the status is used.
    Ok(ApiResponse { status: response.status(), body: serde_json::from_slice(response.body()).unwrap_or_default() })
}
