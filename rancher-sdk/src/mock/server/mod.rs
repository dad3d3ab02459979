//! Serves the mock on a TCP socket.
//!
//! wiremock serves HTTP but not websockets or streams, and a client expects all at one address. So a relay listens at
//! that address: it forwards plain requests to wiremock, and serves an upgrade or a Kubernetes watch itself.

mod relay;
mod watch_stream;
mod websocket;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::StatusCode;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

pub(super) use self::relay::Relay;
use super::fault::{Fault, FaultEffect};
use super::message::{Request, Response};
use super::rancher::Rancher;

/// Rancher sets it on its responses. An injected status does not have it, like the response of a proxy.
const AUTH_HEADER: &str = "x-api-cattle-auth";
/// The interval at which an open watch is checked for new events.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct ServerState {
    pub rancher: Rancher,
    pub requests: Vec<Request>,
    pub faults: Vec<Fault>,
    /// A websocket closes when this counter differs from its value at the time of the upgrade.
    pub socket_epoch: u64,
    /// Like `socket_epoch`, but only for `/v3` websockets and Kubernetes watches, which end when they time out.
    pub timeout_epoch: u64,
}

impl ServerState {
    /// Logs `request`, and returns the first fault that applies to it.
    fn record_request(&mut self, request: &Request) -> Option<Fault> {
        self.requests.push(request.clone());
        self.faults.iter_mut().find_map(|fault| fault.try_trigger(request).then(|| fault.clone()))
    }

    /// Logs the `request` that opens a watch. Returns the error response of the first fault that applies to it.
    fn record_stream_request(&mut self, request: &Request) -> Result<(), Response> {
        match self.record_request(request).map(|fault| fault.effect) {
            Some(FaultEffect::Respond(response)) => Err(response),
            Some(FaultEffect::Reset | FaultEffect::Truncate) => Err(Response::from_status(502)),
            Some(FaultEffect::Delay(_)) | None => Ok(()),
        }
    }

    /// A `/v3` or Kubernetes watch ends when this value changes.
    fn get_watch_epoch(&self) -> u64 {
        self.socket_epoch + self.timeout_epoch
    }
}

#[derive(Clone)]
pub(super) struct SharedState(Arc<Mutex<ServerState>>);

impl SharedState {
    pub fn new(rancher: Rancher) -> Self {
        let state =
            ServerState { rancher, requests: Vec::new(), faults: Vec::new(), socket_epoch: 0, timeout_epoch: 0 };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn lock(&self) -> MutexGuard<'_, ServerState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Starts wiremock with the Rancher handler at the lowest priority, so that a test's own mocks take precedence.
pub(super) async fn start_wiremock(shared: SharedState) -> MockServer {
    let server = MockServer::builder().disable_request_recording().start().await;
    let responder = move |request: &wiremock::Request| respond(&mut shared.lock(), request);
    Mock::given(matchers::any()).respond_with(responder).with_priority(u8::MAX).mount(&server).await;
    server
}

fn respond(state: &mut ServerState, request: &wiremock::Request) -> ResponseTemplate {
    let request = Request {
        method: request.method.clone(),
        target: request.url[url::Position::BeforePath..].to_owned(),
        headers: request.headers.clone(),
        body: request.body.clone(),
    };
    let fault = state.record_request(&request);
    let is_handled = fault.as_ref().is_none_or(|fault| fault.is_handled);
    let response = if is_handled { state.rancher.handle(&request) } else { Response::from_status(200) };
    let http_response = build_response_template(&response).insert_header(AUTH_HEADER, "true");
    let Some(fault) = fault else { return http_response };
    let http_response = match &fault.effect {
        FaultEffect::Respond(injected) => build_response_template(injected),
        FaultEffect::Delay(delay) => http_response.set_delay(*delay),
        FaultEffect::Reset => http_response.insert_header(relay::RESET_HEADER, "1"),
        FaultEffect::Truncate => http_response.insert_header(relay::TRUNCATE_HEADER, "1"),
    };
    http_response.append_headers(fault.retry_after.map(|seconds| ("retry-after", seconds)))
}

fn get_status_code(response: &Response) -> StatusCode {
    StatusCode::from_u16(response.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

fn build_response_template(response: &Response) -> ResponseTemplate {
    let http_response = ResponseTemplate::new(get_status_code(response));
    match &response.content_type {
        Some(content_type) => http_response.set_body_raw(response.text(), content_type),
        None => http_response,
    }
}
