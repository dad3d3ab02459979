//! A successful response, and JSON decoding.

use std::fmt;

use http::{Method, StatusCode};
use serde::Deserialize;

use super::{Error, ErrorKind, Result};
use crate::model::REDACTED;

/// A response with a 2xx status and its complete body.
pub struct Response {
    pub(super) method: Method,
    pub(super) redacted_url: String,
    pub(super) status: StatusCode,
    pub(super) body: Vec<u8>,
}

impl Response {
    /// The HTTP status.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The response body.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// Returns the body as a UTF-8 string.
    pub fn text(&self) -> Result<&str> {
        std::str::from_utf8(&self.body).map_err(|error| self.create_utf8_error(error))
    }

    /// Converts the body to a UTF-8 string without copying it.
    pub fn into_text(mut self) -> Result<String> {
        String::from_utf8(std::mem::take(&mut self.body)).map_err(|error| self.create_utf8_error(error.utf8_error()))
    }

    /// Decodes the body as JSON. An empty body is decoded as `null`.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let text = if self.body.is_empty() { "null" } else { self.text()? };
        decode_json(text).map_err(|error| self.attach_request(error))
    }

    fn create_utf8_error(&self, error: std::str::Utf8Error) -> Error {
        self.attach_request(
            Error::new(ErrorKind::UnexpectedReply, "the response body is not valid UTF-8").with_source(error),
        )
    }

    fn attach_request(&self, error: Error) -> Error {
        error.with_request(self.method.clone(), self.redacted_url.clone()).with_status(self.status)
    }
}

/// Omits the body, which can contain secrets.
impl fmt::Debug for Response {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}: {}, {} bytes", self.method, self.redacted_url, self.status, self.body.len())
    }
}

/// Decodes the JSON document `text`. An error contains the path of the invalid value, and never the value.
pub fn decode_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Error::from_json_error(text, &error))
}

impl Error {
    /// Creates the error for a JSON document `text` that failed to decode. `error` can quote a secret, so it does not
    /// become the source.
    #[doc(hidden)]
    pub fn from_json_error(text: &str, error: &serde_json::Error) -> Self {
        let message = if text.trim_start().starts_with('<') {
            "expected JSON, but received a web page: check the URL of the API".to_owned()
        } else {
            format!(
                "cannot decode the JSON{}: {}",
                format_error_path(text, error),
                redact_quoted_string(&error.to_string())
            )
        };
        Self::new(ErrorKind::UnexpectedReply, message)
    }
}

/// Formats the path at which decoding failed, by parsing `text` again up to that position. Tracking the path during
/// the first parse would slow down every response.
fn format_error_path(text: &str, error: &serde_json::Error) -> String {
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let before = &text.as_bytes()[..(line_start + error.column()).min(text.len()).saturating_sub(1)];
    let reader = &mut serde_json::Deserializer::from_slice(before);
    match serde_path_to_error::deserialize::<_, serde_json::Value>(reader) {
        // Between two keys, the path ends in a question mark.
        Err(truncation_error) => match truncation_error.path().to_string().trim_end_matches(['?', '.']) {
            "" => String::new(),
            path => format!(" at {path}"),
        },
        Ok(_) => String::new(),
    }
}

/// Redacts the string that serde quotes in a type error, because it can be a secret.
fn redact_quoted_string(message: &str) -> String {
    match (message.split_once('"'), message.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => format!("{before}{REDACTED}{after}"),
        _ => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn decode_error_contains_path_but_not_value() {
        let error = decode_json::<BTreeMap<String, Vec<u8>>>("{\n\"ports\": [1, \"hunter2\"]}").unwrap_err();
        assert!(error.message().contains("at ports[1]: invalid type: string <redacted>"), "{error}");
    }

    #[test]
    fn decode_error_identifies_html() {
        assert!(decode_json::<u8>("\n<html>").unwrap_err().message().contains("web page"));
    }
}
