//! Retries writes that the server rejects only because a cache or a controller has not caught up with a create.

use std::time::Duration;

use serde_json::Value;

use super::Endpoint;
use crate::{Error, ErrorKind, RetryPolicy};

/// An informer cache normally lags by milliseconds. This many retries take about 4 s, after which the reference is
/// considered invalid.
const MAX_CACHE_RETRIES: usize = 8;

impl Endpoint {
    /// Whether the server rejected `body` without storing it, and may accept it shortly.
    pub(super) fn is_premature(&self, error: &Error, body: &Value, retry_count: usize) -> bool {
        let (recent_creates, message) = (&self.client.session.recent_creates, error.message());
        let is_not_found = message.contains("not found") || message.contains("Not found");
        match error.kind() {
            ErrorKind::Forbidden => recent_creates.has_pending_permissions(),
            ErrorKind::NotFound if message.starts_with("namespaces ") => self.resource.rules.has_async_namespace,
            // A new cluster's webhook is registered before its pod is ready.
            ErrorKind::Server if message.contains("failed calling webhook") => true,
            _ if !is_not_found || error.status().is_none() || retry_count >= MAX_CACHE_RETRIES => false,
            // The validator's cache does not yet have the pod security Secret that the mutating webhook created.
            ErrorKind::Server if message.contains("failed to get secret") => true,
            _ => recent_creates.is_referenced_by(body),
        }
    }
}

/// Retries for about 20 s, while a controller completes a create, for example by adding a namespace or permissions.
pub(crate) fn build_post_create_retry_policy() -> RetryPolicy {
    RetryPolicy::default().with_retries(16).with_backoff(Duration::from_millis(40), Duration::from_secs(1))
}
