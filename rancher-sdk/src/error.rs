//! Constructors for client-side errors, and JSON conversions that return them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, ErrorKind, Result};

pub(crate) fn build_input_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

pub(crate) fn build_rejection_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Refused, message)
}

pub(crate) fn build_response_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::UnexpectedReply, message)
}

pub(crate) fn to_json(value: &(impl Serialize + ?Sized)) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|error| build_input_error(format!("cannot serialize the value as JSON: {error}")))
}

/// Decodes a value from a server response.
pub(crate) fn from_json<T: DeserializeOwned>(value: Value) -> Result<T> {
    // Decoding from a string adds the line and column to an error.
    rancher_sdk_core::http::decode_json(&value.to_string())
}

/// Converts a `NotFound` error to `None`.
pub(crate) fn ignore_not_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}
