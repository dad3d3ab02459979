//! Tests the client against a daemon that sends scripted responses, including malformed ones.

use std::collections::VecDeque;
use std::sync::Mutex;

use futures::future::BoxFuture;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::*;
use crate::config::RegistryCredentials;
use crate::remote::transport::BoxStream;

const NO_RESPONSE: &str = "";

#[derive(Clone, Default)]
struct ScriptedDaemon {
    responses: Arc<Mutex<VecDeque<String>>>,
    request_heads: Arc<Mutex<Vec<String>>>,
}

impl ScriptedDaemon {
    async fn connect_with_responses(responses: impl IntoIterator<Item = String>) -> (Self, Docker) {
        let daemon = Self::default();
        let ping = "HTTP/1.1 200 OK\r\nApi-Version: 1.41\r\nContent-Length: 2\r\n\r\nOK".to_owned();
        daemon.responses.lock().unwrap().extend([ping].into_iter().chain(responses));
        (daemon.clone(), Docker::connect("node-1", Arc::new(daemon)).await.unwrap())
    }

    async fn serve_connection(self, stream: DuplexStream) {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut head).await.is_ok_and(|length| length > 0) {
            if head.ends_with("\r\n\r\n") {
                self.request_heads.lock().unwrap().push(std::mem::take(&mut head));
                let response = self.responses.lock().unwrap().pop_front().unwrap();
                stream.write_all(response.as_bytes()).await.unwrap();
                if response.contains("Connection: close") {
                    return;
                }
            }
        }
    }
}

impl Dialer for ScriptedDaemon {
    fn docker(&self) -> BoxFuture<'_, Result<BoxStream>> {
        let (client, server) = tokio::io::duplex(4096);
        tokio::spawn(self.clone().serve_connection(server));
        Box::pin(async { Ok(Box::new(client) as _) })
    }

    fn tcp<'a>(&'a self, _: &'a str, _: u16) -> BoxFuture<'a, Result<BoxStream>> {
        unreachable!()
    }
}

fn format_response(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

#[tokio::test]
async fn request_uses_daemon_api_version_and_escapes_names() {
    let (daemon, docker) =
        ScriptedDaemon::connect_with_responses([format_response(404, r#"{"message": "No such container"}"#)]).await;
    assert_eq!(docker.inspect_container("a/../b?c").await.unwrap(), None);
    assert!(daemon.request_heads.lock().unwrap()[1].starts_with("GET /v1.41/containers/a%2F..%2Fb%3Fc/json "));
}

#[tokio::test]
async fn pull_reports_streamed_error_without_password() {
    let lines = "{\"status\":\"Downloading\"}\r\n{\"errorDetail\":{\"message\":\"no space left on device\"}}";
    let (daemon, docker) = ScriptedDaemon::connect_with_responses([format_response(200, lines)]).await;
    let credentials =
        RegistryCredentials { server: "r.test:5000".into(), user: "me".into(), password: "hunter2".into() };
    let error = format!("{:#}", docker.pull_image("r.test:5000/etcd", Some(&credentials)).await.unwrap_err());
    assert!(error.starts_with("host node-1: cannot pull r.test:5000/etcd"), "{error}");
    assert!(error.ends_with("no space left on device") && !error.contains("hunter2"), "{error}");
    let head = &daemon.request_heads.lock().unwrap()[1];
    assert!(head.contains("&tag=latest ") && head.contains("x-registry-auth: "), "{head}");
}

#[tokio::test]
async fn read_files_distinguishes_missing_container_from_missing_path() {
    let responses =
        [format_response(404, ""), format_response(200, "{}"), format_response(404, ""), format_response(404, "")];
    let (_, docker) = ScriptedDaemon::connect_with_responses(responses).await;
    let access = FileAccess::Container("etcd".into());
    assert_eq!(docker.read_files(&access, "/etc/kubernetes").await.unwrap(), []);
    assert!(docker.read_files(&access, "/etc/kubernetes").await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn invalid_responses_set_error_kind_and_retryability() {
    let truncated = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 99\r\n\r\n[]";
    for (response, kind, retryable) in [
        (truncated.to_owned(), ErrorKind::Connection, true),
        (format_response(503, "<html>busy</html>"), ErrorKind::Docker, true),
        (format_response(500, "{}"), ErrorKind::Docker, false),
        (format_response(200, "<html>"), ErrorKind::Docker, false),
    ] {
        let error = ScriptedDaemon::connect_with_responses([response]).await.1.list_containers().await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable(), error.host()), (kind, retryable, Some("node-1")), "{error:#}");
    }
}

#[tokio::test]
async fn request_times_out_before_and_during_response() {
    for stalled in [NO_RESPONSE, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n["] {
        let docker = ScriptedDaemon::connect_with_responses([stalled.to_owned()])
            .await
            .1
            .with_timeout(Duration::from_millis(50));
        assert_eq!(docker.list_containers().await.unwrap_err().kind(), ErrorKind::Timeout);
    }
}

#[tokio::test]
async fn read_files_up_to_stops_at_size_limit() {
    let oversized = format!("HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n{}", "x".repeat(2000));
    let (_, docker) = ScriptedDaemon::connect_with_responses([oversized]).await;
    assert_eq!(docker.read_files_up_to("etcd", "/etc/kubernetes", 1000).await.unwrap(), None);
}
