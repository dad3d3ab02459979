//! Runtime support for the generated models.
//!
//! Every generated struct implements [`Model`], whose [`Shape`] describes its wire format. Code that is generic over
//! all models (redaction, diffs, reading YAML) traverses JSON together with that shape.

// `codegen generate` copies this directory into the crates that it writes (see `MODEL_SOURCES`), so its only
// permitted dependencies are serde, serde_json, serde_with and typed-builder.

mod extra;
mod int_or_string;
mod open_enum;
mod redact;
mod secret;
mod shape;
#[doc(hidden)]
pub mod support;
mod union;

pub use extra::Extra;
pub use int_or_string::IntOrString;
pub use redact::{redact_annotation, redact_free_form, redact_secrets, redact_url_credentials};
pub use secret::{REDACTED, Secret};
pub use shape::{Field, Flags, Kind, Shape};

/// A generated struct.
pub trait Model:
    Clone + Default + PartialEq + std::fmt::Debug + serde::Serialize + serde::de::DeserializeOwned + Send + Sync + 'static
{
    /// Returns the description of this type's wire format.
    fn shape() -> &'static Shape;
}
