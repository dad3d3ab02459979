//! A JSON-over-HTTP client for one origin.
//!
//! A [`Request`] is built from path segments on the origin of its [`Transport`], and redirects are never followed, so a
//! token cannot be sent to another host.

mod deadline;
mod error;
mod pool;
mod request;
mod response;
mod settings;
mod transport;
mod trust;

pub use ::http::{Method, StatusCode};
pub use deadline::Deadline;
pub use error::{Error, ErrorKind, Result};
pub use request::Request;
pub use response::{Response, decode_json};
pub use settings::{ClientCertificate, ErrorReader, Settings};
pub use transport::Transport;
pub use trust::Trust;
