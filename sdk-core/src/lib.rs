//! Code that is common to the Rancher, RKE and GKE On-Prem SDKs.
//!
//! Programs do not depend on this crate directly: each SDK re-exports the items that its API uses.
//!
//! ```
//! let token = rancher_sdk_core::Secret::new("token-abc12:xyz".to_owned());
//! assert_eq!(token.to_string(), "<redacted>");
//! assert_eq!(token.expose(), "token-abc12:xyz");
//! ```

// Shows the required feature of each item on docs.rs.
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod error_chain;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "input")]
pub mod input;
pub mod limit;
#[cfg(feature = "manifest")]
pub mod manifest;
pub mod model;
pub mod quantity;
#[cfg(feature = "wait")]
pub mod retry;
#[cfg(feature = "spelling")]
pub mod spelling;
#[cfg(feature = "schemars")]
pub mod structural;
pub mod text;
#[cfg(feature = "wait")]
pub mod wait;

pub use model::Secret;

/// The name and content of each source file of [`model`], which `codegen generate` copies into the crates it writes.
#[doc(hidden)]
pub const MODEL_SOURCES: [(&str, &str); 9] = [
    ("extra.rs", include_str!("model/extra.rs")),
    ("int_or_string.rs", include_str!("model/int_or_string.rs")),
    ("mod.rs", include_str!("model/mod.rs")),
    ("open_enum.rs", include_str!("model/open_enum.rs")),
    ("redact.rs", include_str!("model/redact.rs")),
    ("secret.rs", include_str!("model/secret.rs")),
    ("shape.rs", include_str!("model/shape.rs")),
    ("support.rs", include_str!("model/support.rs")),
    ("union.rs", include_str!("model/union.rs")),
];
