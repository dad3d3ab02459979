//! A JSON client for the Kubernetes API, tunnelled through the control-plane hosts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, header};
use rancher_sdk_core::manifest;
pub(crate) use rancher_sdk_core::manifest::encode_segment;
use serde_json::Value;

use super::connection::{HostConnection, LOOPBACK};
use super::transport::{HttpClient, StreamingResponse, Tls};
use crate::error::{OrAbsent, OrError};
use crate::plan::DEFAULT_NAMESPACE;
use crate::{Error, ErrorKind, Result, ports};

/// The API server's own request timeout is 60 seconds.
const TIMEOUT: Duration = Duration::from_secs(70);
const PAGE_SIZE: usize = 250;
const JSON: &str = "application/json";
pub(crate) const NODES: &str = "/api/v1/nodes";
pub(crate) const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
pub(crate) const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";
pub(crate) const JOBS: &str = "/apis/batch/v1/namespaces/kube-system/jobs";
pub(crate) const MANIFEST_OPTIONS: manifest::Options =
    manifest::Options { field_manager: "rke", default_namespace: DEFAULT_NAMESPACE };

#[derive(Clone)]
pub(crate) struct Kubernetes {
    servers: Arc<[HttpClient]>,
    /// The index of the server that responded last.
    preferred_index: Arc<AtomicUsize>,
}

impl Kubernetes {
    /// Uses the API server of one of `hosts`, and fails over to the next when it stops responding.
    pub fn from_hosts(hosts: &[HostConnection], tls: &Tls) -> Self {
        let server = |host: &HostConnection| {
            host.create_http_client(LOOPBACK, ports::API_SERVER, Some(tls.clone()), ErrorKind::Kubernetes, TIMEOUT)
        };
        Self { servers: hosts.iter().map(server).collect(), preferred_index: Arc::default() }
    }

    /// Returns a client for the same servers with another inactivity `timeout`.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { servers: self.servers.iter().map(|http| http.with_timeout(timeout)).collect(), ..self.clone() }
    }

    pub async fn request_json(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        self.send_json(method, path, media_type, body).await?.read_json().await
    }

    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        self.request_json(Method::GET, path, JSON, None).await.or_absent()
    }

    /// Returns a response that is not JSON, such as the metrics.
    pub async fn get_text(&self, path: &str) -> Result<String> {
        let body = self.send_json(Method::GET, path, JSON, None).await?.read_bytes().await?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// Lists all pages of a collection. `path` can include a query.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.list_and_convert(path, std::convert::identity).await
    }

    /// Applies `convert` to the items of each page as it arrives, so that only one raw page is in memory.
    pub async fn list_and_convert<T>(&self, path: &str, convert: impl Fn(Value) -> T) -> Result<Vec<T>> {
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let query = format!("limit={PAGE_SIZE}&continue={}", encode_segment(&token));
            let mut page = self.request_json(Method::GET, &append_query(path, &query), JSON, None).await?;
            token = page["metadata"]["continue"].as_str().unwrap_or_default().to_owned();
            let objects = page.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
            items.extend(objects.into_iter().flatten().map(&convert));
            if token.is_empty() {
                return Ok(items);
            }
        }
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Value> {
        self.request_json(Method::POST, collection, JSON, Some(object)).await
    }

    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value> {
        self.request_json(Method::PUT, path, JSON, Some(object)).await
    }

    /// Applies a JSON merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.request_json(Method::PATCH, path, "application/merge-patch+json", Some(patch)).await
    }

    /// Returns whether the object existed. Its dependents, such as a Job's pods, are deleted in the background.
    pub async fn delete(&self, path: &str) -> Result<bool> {
        let path = append_query(path, "propagationPolicy=Background");
        Ok(self.request_json(Method::DELETE, &path, JSON, None).await.or_absent()?.is_some())
    }

    /// Replaces the object with the same name in `collection`, or creates it if there is none.
    pub async fn put(&self, collection: &str, object: &Value) -> Result<()> {
        let path = format!("{collection}/{}", object["metadata"]["name"].as_str().unwrap_or_default());
        match self.replace(&path, object).await {
            // `create` also returns 404 until the API server has created the namespace.
            Err(error) if error.is_not_found() => {
                self.create(collection, object).await.map_err(mark_races_retryable).map(drop)
            }
            replaced => replaced.map_err(mark_races_retryable).map(drop),
        }
    }

    pub async fn apply_manifest(&self, yaml: &str) -> Result<()> {
        Ok(manifest::apply(self, yaml, MANIFEST_OPTIONS).await?)
    }

    async fn send_json(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<StreamingResponse> {
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, media_type);
        let request = request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default());
        self.send(request.or_error(ErrorKind::Config, "cannot build the HTTP request")?).await?.error_for_status().await
    }

    /// Retries a request that gets no response on the next server. Every object that the engine creates has a name, so
    /// retrying a create that did succeed gives a conflict and not a duplicate.
    async fn send(&self, request: Request<Vec<u8>>) -> Result<StreamingResponse> {
        let first_index = self.preferred_index.load(Ordering::Relaxed);
        let mut result = Err(Error::new(ErrorKind::Connection, "no control-plane host is reachable"));
        for index in (first_index..self.servers.len()).chain(0..first_index) {
            result = self.servers[index].send(Ok(request.clone().map(Into::into))).await;
            if result.is_ok() {
                self.preferred_index.store(index, Ordering::Relaxed);
                break;
            }
        }
        result
    }
}

impl manifest::Transport for Kubernetes {
    type Error = Error;

    async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Bytes>> {
        let mut streaming = Self::send(self, request).await?;
        let mut response = Response::new(streaming.read_bytes().await?);
        *response.status_mut() = streaming.status;
        Ok(response)
    }
}

impl From<manifest::Error<Error>> for Error {
    fn from(error: manifest::Error<Error>) -> Self {
        match error {
            manifest::Error::Transport(error) => error,
            manifest::Error::Rejected { status, .. } => {
                let is_transient = rancher_sdk_core::retry::Retryable::is_retryable(&error);
                let error = Self::new(ErrorKind::Kubernetes, error.to_string()).with_status(status);
                if is_transient { error.with_retryable(true) } else { error }
            }
            _ => Self::new(ErrorKind::Config, error.to_string()),
        }
    }
}

/// Marks 409 and 404 as retryable, for a write that races with another writer or with the API server's startup.
pub(crate) fn mark_races_retryable(error: Error) -> Error {
    if error.is_conflict() || error.is_not_found() { error.with_retryable(true) } else { error }
}

fn append_query(path: &str, query: &str) -> String {
    format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' })
}
