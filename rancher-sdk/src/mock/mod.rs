//! A stateful mock of a Rancher server, for tests.
//!
//! The mock stores objects and responds as Rancher 2.11 or 2.15 does: it drops unknown keys, merges a `/v3` PUT,
//! rejects a `/v1` PUT with a stale `resourceVersion`, and moves a new object through its states asynchronously.
//!
//! ```
//! use rancher_sdk::mock::MockRancher;
//! use serde_json::json;
//!
//! # #[tokio::main] async fn main() {
//! let mock = MockRancher::start().await;
//! let cluster = mock.call("POST", "/v3/clusters", Some(json!({"name": "edge"}))).json();
//! let id = cluster["id"].as_str().unwrap();
//!
//! mock.connect_agent(id);
//! mock.settle();
//! assert_eq!(mock.call("GET", &format!("/v3/clusters/{id}"), None).json()["state"], "active");
//! # }
//! ```
//!
//! The code under test takes [`MockRancher::client`], or connects to [`MockRancher::url`] with [`MockRancher::token`].

// The layout follows Rancher's. `store` contains Kubernetes objects, and `norman`, `steve` and `kubernetes` are three
// APIs over it. `authorization` checks the caller's roles, `norman::rules` validates a `/v3` write, `webhook` admits
// every write, and `controllers` reconciles afterwards. Only `server` does I/O: it serves `Rancher::handle`, a function
// from request to response, on a socket.

mod authentication;
mod authorization;
mod conditions;
mod controllers;
mod error;
mod ext_tokens;
mod fault;
mod handle;
mod helm;
mod json;
mod kubernetes;
mod login;
mod message;
mod norman;
mod rancher;
mod resources;
mod router;
mod seed;
mod server;
mod steve;
mod store;
mod tunnel;
mod watch;
mod webhook;

pub use fault::Fault;
pub use handle::{MockBuilder, MockRancher};
pub use message::{Request, Response};
pub use rancher::ServerVersion;
/// The underlying HTTP mocking library, for [`MockRancher::server`].
pub use wiremock;
