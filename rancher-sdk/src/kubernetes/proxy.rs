//! A `kube::Client` that connects through Rancher's Kubernetes proxy.

use kube::client::Body;

use crate::error::build_input_error;
use crate::{Client, Error, ErrorKind, Method, Request, Result};

impl Client {
    /// Returns a Kubernetes client for the cluster `cluster_id`, with this client's credentials and CA certificates.
    /// It creates no token, and must be called within a Tokio runtime.
    ///
    /// ```no_run
    /// # async fn example(client: rancher_sdk::Client) -> Result<(), Box<dyn std::error::Error>> {
    /// let version = client.kube_client("c-abc12")?.apiserver_version().await?;
    /// # Ok(()) }
    /// ```
    pub fn kube_client(&self, cluster_id: &str) -> Result<kube::Client> {
        let root = self.transport.create_request(Method::GET, &["k8s", "clusters", cluster_id]);
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(build_input_error("kube_client must be called within a Tokio runtime"));
        }
        let (client, cluster_id) = (self.clone(), cluster_id.to_owned());
        let service = tower::service_fn(move |request| forward_request(client.clone(), cluster_id.clone(), request));
        root.map(|_| kube::Client::new(service, "default"))
    }
}

/// Sends without this client's timeout and retries, because `kube` streams watches and logs and parses errors itself.
async fn forward_request(
    client: Client,
    cluster_id: String,
    request: http::Request<Body>,
) -> Result<http::Response<reqwest::Body>> {
    let (parts, body) = request.into_parts();
    let body = body
        .collect_bytes()
        .await
        .map_err(|error| build_input_error(format!("cannot read the request's body: {error}")))?;
    let (transport, parts, body) = (&client.transport, &parts, &body);
    let target = transport.create_request(parts.method.clone(), &["k8s", "clusters", &cluster_id]);
    let target = target.map(|root| root.join(parts.uri.path(), parts.uri.query()));
    let exchange = |request| async move {
        let pending_response =
            transport.prepare_request(&request)?.headers(parts.headers.clone()).body(body.clone()).send();
        let response = pending_response.await.map_err(|error| transport.convert_send_error(&request, error))?;
        if response.error_for_status_ref().is_ok() {
            return Ok(response.into());
        }
        match transport.read_error_response(&request, response).await {
            error if error.kind() == ErrorKind::Unauthorized => Err(error),
            error => Ok(build_status_response(&error)),
        }
    };
    Request::new(client.clone(), target).send_with(exchange).await
}

/// Converts `error` to a Kubernetes `Status` response. `kube` would parse Rancher's own format as an empty error.
fn build_status_response(error: &Error) -> http::Response<reqwest::Body> {
    let status = error.status().unwrap_or_default();
    let body = serde_json::json!({
        "kind": "Status",
        "status": "Failure",
        "code": status.as_u16(),
        "reason": error.code().unwrap_or_default(),
        "message": error.message(),
        "details": error.details(),
    });
    let mut response = http::Response::new(body.to_string().into());
    *response.status_mut() = status;
    response
}
