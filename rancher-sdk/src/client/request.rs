//! A request with the client's credentials.

use std::fmt;
use std::pin::pin;

use rancher_sdk_core::http;
use serde::Serialize;
use serde_json::Value;

use super::Client;
use crate::error::to_json;
use crate::{ErrorKind, Method, Response, Result};

/// A request to any path of the server, created by [`Client::request`].
///
/// It uses the client's token, retry policy and limits. [`send`](Self::send) returns any error from building it.
#[must_use]
pub struct Request {
    client: Client,
    inner: Result<http::Request>,
}

impl Request {
    pub(crate) fn new(client: Client, inner: Result<http::Request>) -> Self {
        Self { client, inner }
    }

    /// Adds a query parameter.
    pub fn query(self, key: &str, value: &str) -> Self {
        self.map_request(|request| Ok(request.query(key, value)))
    }

    /// Sets a JSON body. Values under keys such as `password` are [redacted](Self::with_redacted_secret).
    pub fn json(self, body: &(impl Serialize + ?Sized)) -> Self {
        self.map_request(|request| {
            let body = to_json(body)?;
            redact_secret_keys(request, &body).json(&body)
        })
    }

    /// Sets whether the request may be retried when the server might already have processed it.
    /// The default is `false` for `POST` and `PATCH`, and `true` for other methods.
    pub fn with_idempotent(self, is_idempotent: bool) -> Self {
        self.map_request(|request| Ok(request.with_idempotent(is_idempotent)))
    }

    /// Redacts `secret`, a part of the URL or the body, in errors and tracing spans.
    pub fn with_redacted_secret(self, secret: &str) -> Self {
        self.map_request(|request| Ok(request.with_redacted_secret(secret)))
    }

    /// Sends the request, and retries it where that is safe. [`Client::request`] has an example.
    ///
    /// # Errors
    ///
    /// Any status other than 2xx is an error, with the matching [`ErrorKind`]. A connection failure is
    /// [`Connect`](ErrorKind::Connect), [`Tls`](ErrorKind::Tls) or [`Transport`](ErrorKind::Transport).
    pub async fn send(self) -> Result<Response> {
        let client = &self.client.clone();
        let exchange = |request| async move {
            let response = client.transport.send(&request).await?;
            if request.method() == Method::DELETE {
                client.session.recent_deletions.record_deletion(&request.format_redacted_url());
            }
            Ok(response)
        };
        client.start_deadline().run(pin!(self.send_with(exchange))).await
    }

    /// Runs `exchange` with the token. After a 401, runs it once more if a different token is available.
    pub(crate) async fn send_with<T, F>(self, exchange: impl Fn(http::Request) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (client, request) = (&self.client, self.inner?);
        let Some(token) = client.session.get_token(client).await? else { return exchange(request).await };
        let unauthorized_error = match exchange(request.clone().bearer(token.clone())).await {
            Err(error) if error.kind() == ErrorKind::Unauthorized => error,
            result => return result,
        };
        match client.session.get_or_renew_token(client, Some(&token)).await? {
            Some(new_token) if new_token != token => exchange(request.bearer(new_token)).await,
            _ => Err(unauthorized_error),
        }
    }

    fn map_request(self, change: impl FnOnce(http::Request) -> Result<http::Request>) -> Self {
        Self { inner: self.inner.and_then(change), ..self }
    }
}

/// Redacts by key name, because the bodies of actions and untyped objects have no model that marks their secrets.
fn redact_secret_keys(request: http::Request, body: &Value) -> http::Request {
    let is_secret_key = |key: &str| {
        let key = key.to_lowercase();
        ["password", "secret", "token", "secretkey", "privatekey"].iter().any(|suffix| key.ends_with(suffix))
    };
    match body {
        Value::Object(object) => object.iter().fold(request, |request, (key, value)| match value {
            Value::String(text) if is_secret_key(key) => request.with_redacted_secret(text),
            _ => redact_secret_keys(request, value),
        }),
        Value::Array(items) => items.iter().fold(request, redact_secret_keys),
        _ => request,
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Request").field(&self.inner.as_ref().map(http::Request::format_redacted_url)).finish()
    }
}
