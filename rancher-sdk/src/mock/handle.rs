//! The public handle of a running mock, and its builder.

use std::fmt;

use http::{HeaderMap, Method};
use serde_json::{Value, json};
use wiremock::MockServer;

use super::authentication::{SERVICE_ACCOUNT_TOKEN, TokenKind, issue_token};
use super::fault::Fault;
use super::message::{Request, Response};
use super::rancher::{Options, ServerVersion};
use super::server::{self, Relay, SharedState};
use super::{controllers, seed};
use crate::Client;

/// Configures and starts a [`MockRancher`].
#[derive(Clone, Debug)]
#[must_use]
pub struct MockBuilder(Options);

impl MockBuilder {
    /// Sets the Rancher release to simulate. The default is 2.15.
    pub fn version(self, version: ServerVersion) -> Self {
        Self(Options { version, ..self.0 })
    }

    /// Sets whether `/v1` lists come from the SQL cache, which paginates and filters differently.
    /// The default is that of the release: enabled for 2.15.
    pub fn sql_cache(self, enabled: bool) -> Self {
        Self(Options { sql_cache: Some(enabled), ..self.0 })
    }

    /// Sets whether a cluster's agent connects automatically once its registration token has been read.
    pub fn auto_connect(self, auto_connect: bool) -> Self {
        Self(Options { auto_connect, ..self.0 })
    }

    /// Sets the number of requests by which each controller step is delayed. The default is 1.
    /// With 0, the controllers finish before the next request.
    pub fn lag(self, request_count: u32) -> Self {
        Self(Options { lag: request_count, ..self.0 })
    }

    /// Sets whether rancher-webhook validates and mutates writes, as on a production server. The default is `true`.
    pub fn webhook(self, enabled: bool) -> Self {
        Self(Options { webhook: enabled, ..self.0 })
    }

    /// Makes the webhook reject references to a new object for `request_count` requests. The default is 0.
    pub fn webhook_cache_lag(self, request_count: u32) -> Self {
        Self(Options { webhook_cache_lag: request_count, ..self.0 })
    }

    /// Starts in the state before the first login: `server-url` is empty, and `admin` must change the password.
    pub fn fresh_install(self) -> Self {
        Self(Options { fresh_install: true, ..self.0 })
    }

    /// Starts the mock on a free port of the loopback interface.
    ///
    /// # Panics
    ///
    /// If the operating system cannot allocate a port or a thread.
    pub async fn start(self) -> MockRancher {
        let mut relay = Relay::bind().expect("failed to bind the mock to a loopback port");
        let (rancher, token) = seed::create_seeded_server(self.0, format!("http://{}", relay.address));
        let shared = SharedState::new(rancher);
        let server = server::start_wiremock(shared.clone()).await;
        relay.serve(*server.address(), shared.clone());
        MockRancher { shared, token, relay, server }
    }
}

/// A Rancher server in this process, with the cluster `local` and the user `admin`. It stops when dropped.
///
/// Its controllers measure time in requests, so tests do not depend on machine speed. See [`MockBuilder::lag`].
pub struct MockRancher {
    shared: SharedState,
    token: String,
    relay: Relay,
    server: MockServer,
}

impl MockRancher {
    /// Starts a mock of Rancher 2.15.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    /// Returns a builder with the default options.
    pub fn builder() -> MockBuilder {
        let version = ServerVersion::default();
        MockBuilder(Options {
            version,
            sql_cache: None,
            auto_connect: false,
            lag: 1,
            fresh_install: false,
            webhook: true,
            webhook_cache_lag: 0,
        })
    }

    /// Creates a client for this mock, with the administrator's token.
    ///
    /// # Panics
    ///
    /// If the HTTP client cannot be initialized.
    pub fn client(&self) -> Client {
        Client::builder(self.url()).token(self.token()).build().expect("the mock's own URL and token are valid")
    }

    /// Creates a client with a new API token of the user `user_id`. The user's roles determine what it may do.
    ///
    /// The token is rejected if the user does not exist or is disabled.
    pub fn client_for_user(&self, user_id: &str) -> Client {
        let (_, token) = issue_token(&mut self.shared.lock().rancher, user_id, TokenKind::Api, &Value::Null);
        self.client().with_token(token)
    }

    /// Returns the server's URL, for HTTP and websockets. The server does not use TLS.
    pub fn url(&self) -> String {
        format!("http://{}", self.relay.address)
    }

    /// Returns an API token of the administrator.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Returns the initial password of the user `admin`.
    pub fn password(&self) -> &str {
        seed::ADMIN_PASSWORD
    }

    /// Returns the token of a downstream service account. It is valid only if the cluster's proxy config is enabled.
    pub fn service_account_token(&self) -> &str {
        SERVICE_ACCOUNT_TOKEN
    }

    /// Returns the underlying wiremock server. A [`wiremock::Mock`] mounted on it takes precedence over Rancher.
    pub fn server(&self) -> &MockServer {
        &self.server
    }

    /// Connects a cluster's agent, as applying its manifest would. Returns false if there is no such cluster.
    pub fn connect_agent(&self, cluster_id: &str) -> bool {
        self.apply_event(|rancher| controllers::connect_agent(rancher, cluster_id))
    }

    /// Takes a downstream cluster offline. Returns false if there is no such cluster.
    pub fn disconnect_agent(&self, cluster_id: &str) -> bool {
        self.apply_event(|rancher| controllers::disconnect_agent(rancher, cluster_id))
    }

    /// Adds a chart to the repository at `repository_url`. A repository with no published chart fails to download.
    ///
    /// `chart` is the content of `Chart.yaml`, with at least `name` and `version`. The most recently published version
    /// is the latest. If the values of an install or upgrade have a string under `mockFailure`, Helm fails with it.
    pub fn publish_chart(&self, repository_url: &str, chart: Value, default_values: Value) {
        let published = json!({"chart": chart, "values": default_values});
        self.shared.lock().rancher.helm.charts.entry(repository_url.to_owned()).or_default().push(published);
    }

    /// Reconciles each enqueued object once. Returns `false` if the queue was empty.
    pub fn step(&self) -> bool {
        self.shared.lock().rancher.step()
    }

    /// Runs the controllers until their queue is empty.
    pub fn settle(&self) {
        self.shared.lock().rancher.run_until_idle();
    }

    /// Handles a request as the administrator, bypassing the network, the injected faults and the request log.
    /// Use it to seed objects, to simulate a concurrent writer, and to read the stored state.
    pub fn call(&self, method: &str, target: &str, body: Option<Value>) -> Response {
        let mut headers = HeaderMap::new();
        headers.extend(format!("Bearer {}", self.token).parse().map(|value| (http::header::AUTHORIZATION, value)));
        let Ok(method) = method.parse() else { return Response::from_status(405) };
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        self.handle(&Request { method, target: target.to_owned(), headers, body })
    }

    /// Handles `request` without I/O, for use with a custom server or transport.
    pub fn handle(&self, request: &Request) -> Response {
        self.shared.lock().rancher.handle(request)
    }

    /// Adds a fault. If several faults apply to a request, the first one added takes precedence.
    pub fn inject(&self, fault: Fault) {
        self.shared.lock().faults.push(fault);
    }

    /// Removes all injected faults.
    pub fn clear_faults(&self) {
        self.shared.lock().faults.clear();
    }

    /// Returns the request log, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().requests.clone()
    }

    /// Returns the logged [`requests`](Self::requests) whose method is not GET.
    pub fn writes(&self) -> Vec<Request> {
        self.shared.lock().requests.iter().filter(|request| request.method != Method::GET).cloned().collect()
    }

    /// Clears the request log.
    pub fn clear_requests(&self) {
        self.shared.lock().requests.clear();
    }

    /// Simulates the timeout of every watch: `/v1` sends `resource.stop`, and the others close the connection.
    pub fn stop_watches(&self) {
        let mut state = self.shared.lock();
        state.rancher.watch_epoch += 1;
        state.timeout_epoch += 1;
    }

    /// Closes the connection of every open watch, as a server restart would. Later changes are not sent on it.
    pub fn close_sockets(&self) {
        self.shared.lock().socket_epoch += 1;
    }

    /// Clears the change history, so that a `/v1` watch from an earlier revision fails with `tooOld`, and a
    /// Kubernetes watch with 410 `Expired`.
    pub fn expire_revisions(&self) {
        self.shared.lock().rancher.store.clear_history();
    }

    /// Applies an `event` that is not an API request, and advances the controllers by one tick.
    fn apply_event<T>(&self, event: impl FnOnce(&mut super::rancher::Rancher) -> T) -> T {
        let rancher = &mut self.shared.lock().rancher;
        let result = event(rancher);
        rancher.tick();
        result
    }
}

impl fmt::Debug for MockRancher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MockRancher").field("url", &self.url()).finish_non_exhaustive()
    }
}
