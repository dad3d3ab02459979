//! A plan in a file.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest;
use rancher_sdk_core::input::yaml;
use rancher_sdk_core::limit::read_file;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Manifests;
use crate::error::{build_input_error, build_rejection_error};
use crate::{Plan, Result};

const FORMAT_VERSION: u32 = 1;
const MAX_PLAN_BYTES: usize = 256 << 20;

/// A [`Plan`], and the manifests that it was computed from. It contains no secret.
///
/// To execute it, [load](Manifests::load) its `paths`, [check](Self::check_manifests) the result, and pass `plan` to
/// [`ObjectSet::apply_plan`](crate::ObjectSet::apply_plan).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedPlan {
    format_version: u32,
    /// The paths of the manifests, as they were given to [`Manifests::load`].
    pub paths: Vec<PathBuf>,
    /// Detects an edit of a value that the plan redacts, such as a chart's values.
    manifest_digest: String,
    /// The plan.
    pub plan: Plan,
}

impl SavedPlan {
    /// `plan` is a plan of the set of `manifests`.
    pub fn new(manifests: &Manifests, plan: Plan) -> Self {
        let (paths, manifest_digest) = (manifests.paths.clone(), compute_digest(manifests));
        Self { format_version: FORMAT_VERSION, paths, manifest_digest, plan }
    }

    /// Reads the JSON form of a saved plan from `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let create_error = |cause: &dyn std::fmt::Display| {
            build_input_error(format!("cannot read the saved plan {}: {cause}", path.display()))
        };
        let content = read_file(path, MAX_PLAN_BYTES).map_err(|error| create_error(&error))?;
        let text = yaml::decode_text(&content).map_err(|error| create_error(&error))?;
        // serde's message can quote a value of a file that is not a plan.
        let saved: Self = serde_json::from_str(&text)
            .map_err(|error| create_error(&format_args!("line {} is not part of a saved plan", error.line())))?;
        if saved.format_version != FORMAT_VERSION {
            return Err(create_error(&format_args!(
                "its format is {}, expected {FORMAT_VERSION}",
                saved.format_version
            )));
        }
        Ok(saved)
    }

    /// Fails with [`Refused`](crate::ErrorKind::Refused) if `manifests` differ from those of the plan.
    ///
    /// Formatting, comments, secret fields and the values of `from_env` and `from_file` are not compared.
    pub fn check_manifests(&self, manifests: &Manifests) -> Result<()> {
        if self.manifest_digest == compute_digest(manifests) {
            return Ok(());
        }
        Err(build_rejection_error("the plan is stale: the manifests have changed since it was saved; plan again"))
    }
}

/// Secret fields are redacted first, so that the digest cannot be used to test guesses of them.
fn compute_digest(manifests: &Manifests) -> String {
    let mut context = digest::Context::new(&digest::SHA256);
    for document in &manifests.documents {
        let mut object = document.object.clone();
        document.kind.shape.redact(&mut object);
        object.sort_all_objects();
        let sources = document.external_values.iter().map(|value| (&value.pointer, format!("{:?}", value.source)));
        let sources: std::collections::BTreeSet<_> = sources.collect();
        context.update(json!([document.kind.get_name(), object, sources]).to_string().as_bytes());
    }
    hex::encode(context.finish())
}
