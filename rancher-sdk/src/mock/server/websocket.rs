//! Serves one websocket connection.

use std::time::Duration;

use async_tungstenite::tungstenite::handshake::server as handshake;
use async_tungstenite::tungstenite::{Error, Message};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::interval;
use tokio_util::compat::TokioAsyncReadCompatExt;

use super::{AUTH_HEADER, POLL_INTERVAL, ServerState, SharedState, get_status_code};
use crate::mock::message::{Request, Response};
use crate::mock::watch::WatchSession;

const PING_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn serve(stream: TcpStream, shared: SharedState) -> Result<(), Error> {
    let mut watch = None;
    let handle_upgrade = |request: &handshake::Request, accepted| {
        watch = Some(Watch::open(&mut shared.lock(), request).map_err(|response| *response)?);
        Ok(accepted)
    };
    let mut socket = async_tungstenite::accept_hdr_async(stream.compat(), handle_upgrade).await?;
    let Some(mut watch) = watch else { return Ok(()) };
    let (mut poll, mut ping) = (interval(POLL_INTERVAL), interval(PING_INTERVAL));
    ping.reset();
    loop {
        let frames = tokio::select! {
            message = socket.next() => {
                let Some(message) = message else { return Ok(()) };
                match message?.into_text().ok().and_then(|text| text.parse().ok()) {
                    Some(frame) => Some(watch.session.receive(&shared.lock().rancher, &frame)),
                    None => continue,
                }
            }
            _ = poll.tick() => watch.poll(&mut shared.lock()),
            _ = ping.tick() => Some(vec![json!({"name": "ping", "data": {}})]),
        };
        let Some(frames) = frames else { return Ok(()) };
        for frame in frames {
            socket.send(Message::text(format!("{frame}\n"))).await?;
        }
    }
}

fn build_error_response(response: &Response) -> Box<handshake::ErrorResponse> {
    let mut error_response = http::Response::new(Some(response.text().to_owned()));
    *error_response.status_mut() = get_status_code(response);
    Box::new(error_response)
}

struct Watch {
    session: WatchSession,
    epoch: u64,
}

impl Watch {
    fn open(state: &mut ServerState, upgrade: &handshake::Request) -> Result<Self, Box<handshake::ErrorResponse>> {
        let request = Request::from_head(upgrade);
        state.record_stream_request(&request).map_err(|response| build_error_response(&response))?;
        let session = WatchSession::open(&state.rancher, &request).map_err(|response| {
            let mut error_response = build_error_response(&response);
            error_response.headers_mut().insert(AUTH_HEADER, http::HeaderValue::from_static("true"));
            error_response
        })?;
        Ok(Self { epoch: get_epoch(state, &session), session })
    }

    /// Also advances the controllers by one tick, because a client that only watches sends no requests that would.
    fn poll(&mut self, state: &mut ServerState) -> Option<Vec<Value>> {
        if self.epoch != get_epoch(state, &self.session) {
            return None;
        }
        state.rancher.tick();
        self.session.poll(&state.rancher)
    }
}

fn get_epoch(state: &ServerState, session: &WatchSession) -> u64 {
    if matches!(session, WatchSession::Norman(_)) { state.get_watch_epoch() } else { state.socket_epoch }
}
