//! Serves one Kubernetes watch as a streaming HTTP response, which wiremock cannot send.

use std::io;
use std::time::{Duration, Instant};

use async_tungstenite::tungstenite::handshake::machine::TryParse;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{AUTH_HEADER, POLL_INTERVAL, ServerState, SharedState, get_status_code};
use crate::mock::kubernetes::{KubernetesWatch, is_watch_request};
use crate::mock::message::{Request, Response};
use crate::mock::router::open_kubernetes_watch;

/// Returns the request at the start of `message` with the length of its head, if it is a Kubernetes watch.
pub(super) fn parse_watch_request(message: &[u8]) -> Option<(usize, Request)> {
    let (length, head) = http::Request::<()>::try_parse(message).ok()??;
    let request = Request::from_head(&head);
    let is_kubernetes_path = ["/k8s/", "/api/", "/apis/"].iter().any(|prefix| request.target.starts_with(prefix));
    (is_kubernetes_path && is_watch_request(&request)).then_some((length, request))
}

/// The response has no length, so closing the connection ends it.
pub(super) async fn serve(mut stream: TcpStream, request: Request, shared: SharedState) -> io::Result<()> {
    let opened_watch = open_watch(&mut shared.lock(), &request);
    let (mut watch, epoch) = match opened_watch {
        Ok(opened_watch) => opened_watch,
        Err(response) => return write_response(&mut stream, &response).await,
    };
    write_response(&mut stream, &Response::from_json(200, "")).await?;
    let timeout_seconds = request.get_integer_parameter("timeoutSeconds").filter(|seconds| *seconds > 0);
    let timeout = timeout_seconds.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.unsigned_abs()));
    let start_time = Instant::now();
    while start_time.elapsed() < timeout {
        let events = {
            let mut state = shared.lock();
            // A client that only watches sends no requests that would advance the controllers.
            state.rancher.tick();
            watch.poll(&state.rancher).filter(|_| state.get_watch_epoch() == epoch)
        };
        let Some(events) = events else { break };
        let lines: String = events.iter().map(|event| event.to_string() + "\n").collect();
        stream.write_all(lines.as_bytes()).await?;
        // The client sends nothing more, so a read finishes only when it disconnects.
        if tokio::time::timeout(POLL_INTERVAL, stream.read_u8()).await.is_ok() {
            break;
        }
    }
    Ok(())
}

fn open_watch(state: &mut ServerState, request: &Request) -> Result<(KubernetesWatch, u64), Response> {
    state.record_stream_request(request)?;
    Ok((open_kubernetes_watch(&state.rancher, request)?, state.get_watch_epoch()))
}

async fn write_response(stream: &mut TcpStream, response: &Response) -> io::Result<()> {
    let (status, body) = (get_status_code(response), response.text());
    let content_type = response.content_type.as_deref().unwrap_or("text/plain");
    let headers = format!("content-type: {content_type}\r\n{AUTH_HEADER}: true\r\nconnection: close\r\n");
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n{body}").as_bytes()).await
}
