//! One WebSocket subscription, in either API.

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use rancher_sdk_core::http;
use reqwest_websocket::{Message, Upgrade, WebSocket};
use serde_json::{Value, json};
use tracing::Instrument;

use super::Endpoint;
use crate::object::get_string;
use crate::{ApiKind, Error, ErrorKind, Method, Result, StatusCode};

/// A message that the server sends on a subscription.
pub(super) enum WatchMessage {
    Started,
    Changed(Value),
    Removed(Value),
    /// The subscription ended normally, and must be renewed.
    Stopped,
}

pub(super) struct Subscription {
    socket: WebSocket,
    /// The handshake request, whose method and URL are added to errors.
    request: http::Request,
    /// Several times the server's ping interval.
    read_timeout: Duration,
}

impl Subscription {
    /// Connects, and returns once the subscription has started.
    pub async fn subscribe(endpoint: &Endpoint) -> Result<Self> {
        let (resource, request) = (&endpoint.resource, endpoint.build_request(Method::GET, &["subscribe"]));
        if resource.api_kind == ApiKind::Norman {
            let request = request.query("resourceTypes", &resource.name);
            return request.send_with(|request| Self::open_socket(endpoint, request, Duration::from_secs(30))).await;
        }
        let mut socket =
            request.send_with(|request| Self::open_socket(endpoint, request, Duration::from_secs(100))).await?;
        let mut subscription = json!({"resourceType": resource.name});
        if let Some(namespace) = &endpoint.namespace {
            subscription["namespace"] = namespace.as_str().into();
        }
        socket
            .socket
            .send(Message::Text(subscription.to_string()))
            .await
            .map_err(|error| socket.build_transport_error(&describe_cause(&error)))?;
        let timeout = endpoint.client.transport.settings().timeout;
        match tokio::time::timeout(timeout, socket.wait_for_start()).await {
            Ok(result) => result.map(|()| socket),
            Err(_) => Err(socket.build_transport_error(&format!("no resource.start message within {timeout:?}"))),
        }
    }

    /// Discards changes that arrive before `resource.start`, because the following list includes them.
    async fn wait_for_start(&mut self) -> Result<()> {
        loop {
            match self.receive_message().await? {
                WatchMessage::Started => return Ok(()),
                WatchMessage::Stopped => {
                    return Err(self.build_transport_error(&"the server stopped it before sending resource.start"));
                }
                WatchMessage::Changed(_) | WatchMessage::Removed(_) => {}
            }
        }
    }

    async fn open_socket(endpoint: &Endpoint, request: http::Request, read_timeout: Duration) -> Result<Self> {
        let transport = &endpoint.client.transport;
        let convert_error = |error| match error {
            reqwest_websocket::Error::Reqwest(error) => transport.convert_send_error(&request, error),
            error => {
                let message = format!("the WebSocket handshake failed: {}", describe_cause(&error));
                request.create_error(ErrorKind::UnexpectedReply, &message)
            }
        };
        let handshake = async {
            let response = transport.prepare_request(&request)?.upgrade().send().await.map_err(convert_error)?;
            match response.status() {
                StatusCode::SWITCHING_PROTOCOLS => response.into_websocket().await.map_err(convert_error),
                _ => Err(transport.read_error_response(&request, response.into_inner()).await),
            }
        };
        let handshake = handshake.instrument(tracing::debug_span!("subscribe", url = %request.format_redacted_url()));
        let timeout = transport.settings().timeout;
        let socket = tokio::time::timeout(timeout, handshake).await.map_err(|_| {
            request.create_error(ErrorKind::Transport, &format!("the WebSocket handshake timed out after {timeout:?}"))
        })??;
        Ok(Self { socket, request, read_timeout })
    }

    pub async fn receive_message(&mut self) -> Result<WatchMessage> {
        loop {
            let frame = match tokio::time::timeout(self.read_timeout, self.socket.next()).await {
                Ok(Some(Ok(Message::Text(frame)))) => frame,
                Ok(Some(Ok(Message::Close { .. })) | None) => return Ok(WatchMessage::Stopped),
                Ok(Some(Ok(_))) => continue,
                Ok(Some(Err(error))) => return Err(self.build_transport_error(&describe_cause(&error))),
                Err(_) => {
                    return Err(
                        self.build_transport_error(&format!("no message or ping within {:?}", self.read_timeout))
                    );
                }
            };
            let mut frame: Value = http::decode_json(&frame)?;
            let data = frame.get_mut("data").map(Value::take).unwrap_or_default();
            match frame["name"].as_str() {
                Some("resource.start") => return Ok(WatchMessage::Started),
                Some("resource.create" | "resource.change") => return Ok(WatchMessage::Changed(data)),
                Some("resource.remove") => return Ok(WatchMessage::Removed(data)),
                Some("resource.stop") => return Ok(WatchMessage::Stopped),
                Some("resource.error") => {
                    return Err(self.classify_server_error(get_string(&data, "/error").unwrap_or("unknown error")));
                }
                _ => {}
            }
        }
    }

    fn classify_server_error(&self, message: &str) -> Error {
        let kind = match message {
            _ if message.starts_with("failed to find schema") => ErrorKind::Unsupported,
            _ if message.contains("can not watch") || message.contains("is forbidden") => ErrorKind::Forbidden,
            _ => ErrorKind::Unavailable,
        };
        self.request.create_error(kind, message)
    }

    fn build_transport_error(&self, cause: &dyn std::fmt::Display) -> Error {
        self.request.create_error(ErrorKind::Transport, &format!("the subscription failed: {cause}"))
    }
}

/// The message of `error` itself names only a library, such as `tungstenite error`.
fn describe_cause(error: &reqwest_websocket::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}
