//! HTTP downloads with a size limit, for the metadata and `addons_include`.

use std::time::Duration;

use rancher_sdk_core::limit::LimitedBuffer;
use url::Url;

use crate::config::input::create_size_limit_error;
use crate::redaction::redact_text;
use crate::{Error, ErrorKind, Result};

pub(crate) fn is_url(location: &str) -> bool {
    location.starts_with("http://") || location.starts_with("https://")
}

/// Returns `url` without the parts that can contain credentials. The path is kept only if it ends in `/data.json`.
pub(crate) fn redact_url(url: &str) -> String {
    let Ok(url) = Url::parse(url) else { return "a malformed URL".to_owned() };
    let text = url.origin().ascii_serialization() + url.path();
    if text.ends_with("/data.json") { text } else { redact_text(&text).into_owned() }
}

pub(crate) fn create_client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(30))
        .timeout(Duration::from_secs(300))
}

pub(crate) async fn download_bytes(url: &str, limit: usize, kind: ErrorKind) -> Result<Vec<u8>> {
    let to_download_error = |error: reqwest::Error| {
        let is_transient =
            error.status().map_or(!error.is_builder(), |status| status.is_server_error() || status == 429);
        let message = format!("cannot download {}", redact_url(url));
        Error::new(kind, message).with_source(error.without_url()).with_retryable(is_transient)
    };
    let request = create_client_builder().build().map_err(to_download_error)?.get(url);
    let mut response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(to_download_error)?;
    let to_limit_error = |_| create_size_limit_error(redact_url(url), limit);
    let mut body = LimitedBuffer::new(limit, response.content_length()).map_err(to_limit_error)?;
    while let Some(chunk) = response.chunk().await.map_err(to_download_error)? {
        body.push(&chunk).map_err(to_limit_error)?;
    }
    Ok(body.into_bytes())
}
