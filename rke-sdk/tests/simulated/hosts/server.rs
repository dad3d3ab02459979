//! Serves HTTP on an in-memory stream. Opening the stream, a TLS handshake and each request take one round trip.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use http_body_util::{BodyExt as _, Full};
use hyper::StatusCode;
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use rke_sdk::transport::BoxStream;
use serde_json::{Value, json};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject as _;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::SimulatedHost;
use super::docker::Daemon;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Service {
    Docker,
    Etcd,
    Kubernetes,
    Health,
    SecureHealth,
}

pub(super) struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub body: Bytes,
}

/// A status code and a body.
pub(super) type Response = (u16, Vec<u8>);

impl Request {
    pub(super) fn get_parameter(&self, name: &str) -> String {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned()).unwrap_or_default()
    }

    pub(super) fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub(super) fn respond_ok(body: &Value) -> Response {
    (200, body.to_string().into_bytes())
}

pub(super) fn respond_error(status: u16, message: &str) -> Response {
    (status, json!({"message": message}).to_string().into_bytes())
}

pub(super) fn respond_not_found() -> Response {
    respond_error(404, "not found")
}

impl SimulatedHost {
    pub(super) async fn open_stream(&self, service: Service) -> BoxStream {
        self.shared.wait_round_trips(1).await;
        let (client_end, server_end) = tokio::io::duplex(64 << 10);
        tokio::spawn(self.clone().serve_stream(service, Box::new(server_end)));
        Box::new(client_end)
    }

    async fn serve_stream(self, service: Service, mut stream: BoxStream) -> Option<()> {
        if !matches!(service, Service::Docker | Service::Health) {
            self.shared.wait_round_trips(1).await;
            let name = if service == Service::Etcd {
                self.config.get_etcd_certificate_name()
            } else {
                "kube-apiserver".into()
            };
            stream = Box::new(tokio_rustls::TlsAcceptor::from(self.load_tls_config(&name)?).accept(stream).await.ok()?);
        }
        let handler = hyper::service::service_fn(move |request| self.clone().handle_request(service, request));
        hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(stream), handler)
            .with_upgrades()
            .await
            .ok()
    }

    /// Uses the certificate `name` that the engine has uploaded to this host.
    fn load_tls_config(&self, name: &str) -> Option<Arc<ServerConfig>> {
        // nginx-proxy forwards to a host that has the certificate.
        let has_certificate = |daemon: &&Arc<Mutex<Daemon>>| {
            daemon.lock().unwrap().read_file(&format!("/etc/kubernetes/ssl/{name}.pem")).is_some()
        };
        let daemons = self.shared.daemons.lock().unwrap();
        let daemon = [&self.daemon].into_iter().chain(daemons.values()).find(has_certificate)?.lock().unwrap();
        let read_pem = |suffix: &str| daemon.read_file(&format!("/etc/kubernetes/ssl/{name}{suffix}.pem"));
        let certificate = CertificateDer::from_pem_slice(read_pem("")?).ok()?;
        let key = PrivateKeyDer::from_pem_slice(read_pem("-key")?).ok()?;
        let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().ok()?;
        config.with_no_client_auth().with_single_cert(vec![certificate], key).ok().map(Arc::new)
    }

    async fn handle_request(
        self,
        service: Service,
        mut request: hyper::Request<Incoming>,
    ) -> Result<hyper::Response<Full<Bytes>>, Infallible> {
        self.shared.wait_round_trips(1).await;
        if request.uri().path().ends_with("/attach") {
            return Ok(upgrade_to_echo(&mut request));
        }
        let (head, body) = request.into_parts();
        let request = Request {
            method: head.method.to_string(),
            path: head.uri.path().replace("%3A", ":"),
            query: head.uri.query().unwrap_or_default().to_owned(),
            body: body.collect().await.map(|body| body.to_bytes()).unwrap_or_default(),
        };
        let (status, body) = match service {
            Service::Docker => self.handle_docker_request(&request),
            Service::Kubernetes if !self.shared.etcd.lock().unwrap().has_quorum() => respond_error(500, "etcd failed"),
            Service::Kubernetes => {
                self.shared.counters.api_calls.fetch_add(1, Relaxed);
                self.shared.api_server.lock().unwrap().handle_request(&request)
            }
            Service::Etcd => self.shared.etcd.lock().unwrap().handle_request(&self.config, &request),
            Service::Health | Service::SecureHealth => (200, b"[+]job-controller ok".to_vec()),
        };
        Ok(hyper::Response::builder().status(status).header("api-version", "1.43").body(body.into()).unwrap())
    }

    /// Also updates the host's etcd member and Node when their containers start or stop.
    fn handle_docker_request(&self, request: &Request) -> Response {
        self.shared.counters.docker_calls.fetch_add(1, Relaxed);
        let mut daemon = self.daemon.lock().unwrap();
        let response = daemon.handle_request(&self.config, request);
        if request.method != "GET" {
            self.shared.etcd.lock().unwrap().update_member(&self.config, &daemon);
        }
        if request.path.ends_with("start") && request.path.contains("/kubelet/") && daemon.is_running("kubelet") {
            self.shared.api_server.lock().unwrap().record_kubelet_start(&self.config);
        }
        response
    }
}

/// Echoes the attached stream, as the lock container does with each heartbeat.
fn upgrade_to_echo(request: &mut hyper::Request<Incoming>) -> hyper::Response<Full<Bytes>> {
    let upgrade = hyper::upgrade::on(request);
    tokio::spawn(async {
        let (mut input, mut output) = tokio::io::split(TokioIo::new(upgrade.await.ok()?));
        tokio::io::copy(&mut input, &mut output).await.ok()
    });
    let response = hyper::Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
    response.header("connection", "Upgrade").header("upgrade", "tcp").body(Full::default()).unwrap()
}
