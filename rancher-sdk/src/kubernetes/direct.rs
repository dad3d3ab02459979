//! A client that connects to a cluster's API server directly, bypassing Rancher.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kube::client::{Body, ConfigExt};
use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError};
use rancher_sdk_core::http::{Trust, decode_json};
use rancher_sdk_core::manifest::{self, Transport};
use reqwest::redirect::Policy;
use serde_json::Value;
use tower::{BoxError, ServiceBuilder};

use crate::error::{build_input_error, build_response_error};
use crate::{Client, Error, ErrorKind, Result, RetryPolicy, StatusCode};

pub(crate) struct DirectClient {
    client: kube::Client,
    timeout: Duration,
    retry: RetryPolicy,
}

impl DirectClient {
    /// Uses the timeout and retry policy of `rancher`.
    pub fn new(client: kube::Client, rancher: &Client) -> Self {
        let settings = rancher.transport.settings();
        Self { client, timeout: settings.timeout, retry: settings.retry }
    }

    pub async fn connect(kubeconfig: &str) -> Result<kube::Client> {
        let build_error = |cause: String| build_input_error(format!("invalid kubeconfig: {cause}"));
        let convert_error = |error| match error {
            // The parser's message would quote the file, including its private keys.
            KubeconfigError::Parse(_) => build_error("the text is not YAML in the kubeconfig format".to_owned()),
            error => build_error(error.to_string()),
        };
        let file = Kubeconfig::from_yaml(kubeconfig.trim_start_matches('\u{feff}')).map_err(convert_error)?;
        let mut config =
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.map_err(convert_error)?;
        config.proxy_url = config.proxy_url.map(normalize_proxy_url).transpose()?;
        let has_default_verification = config.tls_server_name.is_none() && !config.accept_invalid_certs;
        let client = match config.root_cert.clone().filter(|_| has_default_verification) {
            Some(certificates) => build_client_with_trust(Trust::from_certificates(certificates)?, &config),
            None => kube::Client::try_from(config).map_err(BoxError::from),
        };
        client.map_err(|error| build_error(error.to_string()))
    }

    pub async fn get_object(&self, segments: &[&str]) -> Result<Option<Value>> {
        let path: String = segments.iter().map(|segment| format!("/{}", manifest::encode_segment(segment))).collect();
        let read = || async {
            let request =
                http::Request::get(&path).body(Vec::new()).map_err(|error| build_input_error(error.to_string()))?;
            let response = self.send(request).await?;
            let body = decode_json::<Value>(&String::from_utf8_lossy(response.body()));
            match response.status() {
                StatusCode::NOT_FOUND => Ok(None),
                status if status.is_success() => body.map(Some),
                status => Err(build_api_error(status, &format!("GET {path}: {}", body.unwrap_or_default()["message"]))),
            }
        };
        self.retry.run(read).await
    }

    pub async fn apply_manifest(&self, yaml: &str) -> Result<()> {
        let options = manifest::Options { field_manager: "rancher-sdk", default_namespace: "default" };
        let apply = || async {
            manifest::apply(self, yaml, options).await.map_err(|error| match error {
                manifest::Error::Transport(error) => error,
                manifest::Error::Rejected { status, .. } => {
                    build_api_error(StatusCode::from_u16(status).unwrap_or_default(), &error.to_string())
                }
                _ => build_response_error(format!("cannot apply the import manifest: {error}")),
            })
        };
        self.retry.run(apply).await
    }
}

/// Adds the default scheme. Rejects an unsupported one here, because `kube`'s error would quote the URL's password.
fn normalize_proxy_url(url: http::Uri) -> Result<http::Uri> {
    match url.scheme_str() {
        Some("http" | "https") => Ok(url),
        None => format!("http://{url}")
            .parse()
            .map_err(|_| build_input_error("the kubeconfig's proxy-url or HTTPS_PROXY is not a valid URL")),
        Some(scheme) => Err(build_input_error(format!(
            "the proxy in the kubeconfig's proxy-url or in HTTPS_PROXY has the scheme {scheme}, expected http or https"
        ))),
    }
}

/// `kube`'s default client rejects a server that presents the kubeconfig's CA certificate, which `kubectl` accepts.
fn build_client_with_trust(trust: Trust, config: &Config) -> Result<kube::Client, BoxError> {
    let mut tls = config.rustls_client_config()?;
    tls.dangerous().set_certificate_verifier(Arc::new(trust));
    let mut builder = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().redirect(Policy::none());
    if let Some(proxy_url) = &config.proxy_url {
        builder = builder.proxy(reqwest::Proxy::all(proxy_url.to_string()).map_err(reqwest::Error::without_url)?);
    }
    let http = builder.build()?;
    let send = move |request: http::Request<Body>| {
        let http = http.clone();
        async move {
            let (parts, body) = request.into_parts();
            let request = http::Request::from_parts(parts, body.collect_bytes().await?);
            Ok::<_, BoxError>(http::Response::<reqwest::Body>::from(http.execute(request.try_into()?).await?))
        }
    };
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    Ok(kube::Client::new(layers.layer(config.extra_headers_layer()?).service_fn(send), &config.default_namespace))
}

impl Transport for DirectClient {
    type Error = Error;

    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Bytes>> {
        let exchange = async {
            let (parts, body) = self.client.send(request.map(Into::into)).await?.into_parts();
            Ok(http::Response::from_parts(parts, body.collect_bytes().await?))
        };
        let cause = match tokio::time::timeout(self.timeout, exchange).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err::<_, kube::Error>(error)) => format_root_cause(&error),
            Err(_) => format!("no response within {:?}", self.timeout),
        };
        let kind = if cause.contains("certificate") { ErrorKind::Tls } else { ErrorKind::Transport };
        Err(Error::new(kind, format!("cannot connect to the kubeconfig's API server: {cause}")))
    }
}

fn format_root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), format_root_cause)
}

fn build_api_error(status: StatusCode, message: &str) -> Error {
    Error::new(ErrorKind::from_status(status), format!("the kubeconfig's API server returned an error: {message}"))
        .with_status(status)
}
