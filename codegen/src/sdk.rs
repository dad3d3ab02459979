//! Generates an SDK's models from its subdirectory of `schema/`.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use crate::generate::render_inline_module;
use crate::join::{Coverage, Inputs};
use crate::{Error, Result, emit, files};

/// The only feature that adds trait impls instead of types.
const SCHEMARS: &str = "schemars";

/// Writes `$OUT_DIR/models.rs` from a `directory` that contains `bindings.toml`, `wire.json` and the package.
/// Each SDK calls it from `build.rs`. The crate's enabled Cargo features select the types.
pub fn build_sdk_models(directory: impl AsRef<Path>) -> Result<()> {
    let directory = directory.as_ref();
    println!("cargo::rerun-if-changed={}", directory.display());
    let inputs = Inputs::load(directory)?;
    let is_enabled =
        |feature: &String| env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase().replace('-', "_"))).is_some();
    let features = inputs.list_features().into_iter().chain([SCHEMARS.to_owned()]).filter(is_enabled).collect();
    files::write_text(&get_output_directory()?.join("models.rs"), &render_models(inputs, &features)?)
}

/// Returns the source code that [`build_sdk_models`] would write with `features` enabled.
pub fn render_sdk_models(directory: impl AsRef<Path>, features: &[&str]) -> Result<String> {
    render_models(Inputs::load(directory.as_ref())?, &features.iter().map(|feature| (*feature).to_owned()).collect())
}

/// Returns how the bindings in `directory` handle each field of the package.
pub fn compute_coverage(directory: impl AsRef<Path>) -> Result<Coverage> {
    Ok(Inputs::load(directory.as_ref())?.join(&BTreeSet::new())?.1)
}

pub(crate) fn get_output_directory() -> Result<PathBuf> {
    let create_error =
        || Error::from_invalid_input(Path::new("OUT_DIR"), None, "not set: this function requires a build script");
    env::var_os("OUT_DIR").map(PathBuf::from).ok_or_else(create_error)
}

fn render_models(inputs: Inputs, features: &BTreeSet<String>) -> Result<String> {
    let (joined, _) = inputs.join(features)?;
    let schemas = features.contains(SCHEMARS).then(|| emit::emit_structural_schemas(&joined).to_string());
    Ok(render_inline_module(&emit::emit_modules(&joined), &[]) + &schemas.unwrap_or_default())
}
