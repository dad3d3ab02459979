//! The mock's request and response types.

use std::fmt;

use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// A request that the mock received.
#[derive(Clone)]
pub struct Request {
    /// The HTTP method.
    pub method: Method,
    /// The path and query, as they were submitted.
    pub target: String,
    /// The headers, with the credentials.
    pub headers: HeaderMap,
    /// The body.
    pub body: Vec<u8>,
}

impl Request {
    /// Returns `target` without the query string.
    pub fn path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    /// Returns the body as JSON, or `null` if it is not valid JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Returns the first value of the query parameter `name`, percent-decoded.
    pub fn get_parameter(&self, name: &str) -> Option<String> {
        self.iter_parameters().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub(super) fn from_head(head: &http::Request<()>) -> Self {
        let (method, headers) = (head.method().clone(), head.headers().clone());
        Self { method, target: head.uri().to_string(), headers, body: Vec::new() }
    }

    pub(super) fn iter_parameters(&self) -> impl Iterator<Item = (String, String)> {
        let query = self.target.split_once('?').map_or("", |(_, query)| query);
        url::form_urlencoded::parse(query.as_bytes()).into_owned()
    }

    pub(super) fn get_integer_parameter(&self, name: &str) -> Option<i64> {
        self.get_parameter(name)?.parse().ok()
    }

    pub(super) fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub(super) fn decode_path_segments(&self) -> Vec<String> {
        let segments = self.path().split('/').filter(|segment| !segment.is_empty());
        segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
    }

    /// Returns the request's URL on `origin`, with the query parameter `name` set to `value`.
    pub(super) fn build_url_with_parameter(&self, origin: &str, name: &str, value: &str) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.iter_parameters().filter(|(key, _)| key != name)).append_pair(name, value);
        format!("{origin}{}?{}", self.path(), query.finish())
    }
}

/// Prints only the method and target, because the headers and body can contain secrets.
impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.method, self.target)
    }
}

/// A response of the mock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// The `Content-Type` header, if the response has one.
    pub content_type: Option<String>,
    body: String,
}

impl Response {
    /// Returns the body as JSON, or `null` if it is not valid JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// Returns the body as a string.
    pub fn text(&self) -> &str {
        &self.body
    }

    pub(super) fn new(status: u16, content_type: &str, body: impl Into<String>) -> Self {
        Self { status, content_type: Some(content_type.to_owned()), body: body.into() }
    }

    pub(super) fn from_json(status: u16, body: impl fmt::Display) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub(super) fn from_text(status: u16, body: impl Into<String>) -> Self {
        Self::new(status, "text/plain; charset=utf-8", body)
    }

    pub(super) fn from_status(status: u16) -> Self {
        Self { status, content_type: None, body: String::new() }
    }

    pub(super) fn route_not_found() -> Self {
        Self::from_text(404, "404 page not found\n")
    }
}
