//! Computes the body of a write and the losses that it causes. This module does no I/O.
//!
//! The desired object is [merged](merge) into the stored one, and the [fields] that are no longer declared are removed.
//! The two versions are [compared](diff), each change is [classified](impact), and the difference becomes the request
//! [body].
//! A write with a [`Loss`] must pass [`Approval::check`].

mod approval;
pub(crate) mod body;
pub(crate) mod diff;
mod equivalence;
mod field_schema;
pub(crate) mod fields;
pub(crate) mod impact;
pub(crate) mod machines;
pub(crate) mod merge;

pub use approval::{Approval, Loss, LossKind};
pub use diff::{Change, Diff, Outcome};
pub(crate) use field_schema::FieldSchema;
#[cfg(feature = "manifests")]
pub(crate) use field_schema::is_type_tag;
pub use impact::Impact;

/// The wire keys that lead to a value. A machine pool or hosted node group is addressed by its name. Any other list is
/// a single value.
pub type FieldPath = Vec<String>;

type Object = serde_json::Map<String, serde_json::Value>;

/// Whether `key` is that of the labels or annotations, which several writers share.
fn is_shared_map(key: &str) -> bool {
    matches!(key, "labels" | "annotations")
}

/// Whether `key` is a label or annotation that Rancher's controllers depend on, or that Kubernetes would restore.
fn is_system_key(key: &str) -> bool {
    key.contains("cattle.io/") || key.starts_with("io.cattle.field/") || key == "kubernetes.io/metadata.name"
}
