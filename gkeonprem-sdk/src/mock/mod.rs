//! A stateful mock of the API, built on wiremock.
//!
//! It rejects any request whose path, parameters or body is invalid according to Google's discovery document. Its
//! behaviour follows that document and Google's API guidelines, and has not been compared with the real service.

mod contract;
mod service;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::json;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use self::contract::Contract;
use self::service::{ErrorResponse, Service};
use crate::{AccessToken, Client, ClientBuilder, OperationFailure, models};

const TOKEN: &str = "mock-access-token";

/// A running mock, which stops when it is dropped.
pub struct MockGkeOnPrem {
    server: MockServer,
    service: Arc<Mutex<Service>>,
}

fn lock_service(service: &Mutex<Service>) -> MutexGuard<'_, Service> {
    service.lock().unwrap_or_else(PoisonError::into_inner)
}

impl MockGkeOnPrem {
    /// The project of [`client`](Self::client).
    pub const PROJECT: &str = "mock-project";

    /// Starts a mock without clusters on a free loopback port. An operation completes on its second poll.
    pub async fn start() -> Self {
        let service = Arc::new(Mutex::new(Service::default()));
        let (contract, shared) = (Contract::load(), service.clone());
        let respond = move |request: &Request| {
            let result = authorize_request(request)
                .and_then(|()| contract.validate_request(request))
                .and_then(|call| lock_service(&shared).handle_call(&call));
            match result {
                Ok(body) => ResponseTemplate::new(200).set_body_json(body),
                Err(ErrorResponse(code, status, message)) => ResponseTemplate::new(code)
                    .set_body_json(json!({"error": {"code": code, "status": status, "message": message}})),
            }
        };
        let server = MockServer::start().await;
        Mock::given(any()).respond_with(respond).with_priority(u8::MAX).mount(&server).await;
        Self { server, service }
    }

    /// Returns a client builder with this mock's URL, token and project.
    pub fn client_builder(&self) -> ClientBuilder {
        Client::builder().endpoint(self.server.uri()).project(Self::PROJECT).token_source(AccessToken::new(TOKEN))
    }

    /// Returns a client for this mock.
    pub fn client(&self) -> Client {
        self.client_builder().build().expect("the mock's own settings are valid")
    }

    /// The wiremock server, for inspecting received requests or mounting responses that override the mock's.
    pub fn server(&self) -> &MockServer {
        &self.server
    }

    /// Makes the next operation fail with `status`. `failed_checks` is stored in the cluster, if it exists.
    pub fn fail_next_operation(&self, status: models::Status, failed_checks: Vec<models::ValidationCheckResult>) {
        lock_service(&self.service).next_failure = Some(OperationFailure { status, failed_checks });
    }

    /// Limits each page to `size` clusters, regardless of the requested page size.
    pub fn limit_pages(&self, size: usize) {
        lock_service(&self.service).page_limit = Some(size.max(1));
    }
}

fn authorize_request(request: &Request) -> Result<(), ErrorResponse> {
    match request.headers.get("authorization") {
        Some(header) if *header == format!("Bearer {TOKEN}") => Ok(()),
        _ => Err(ErrorResponse(401, "UNAUTHENTICATED", "the access token is not valid".to_owned())),
    }
}
