//! Writes a package's models as a crate that does not depend on the SDK crates.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use heck::ToKebabCase;
use quote::quote;
use rancher_sdk_core::MODEL_SOURCES;

use crate::generate::{Modules, list_submodules};
use crate::naming::{to_code_span, to_ident, to_snake_case};
use crate::{Error, Package, Result, emit, files, join};

/// The end of the first line of every generated file. A file without it is never replaced or deleted.
const MARKER: &str = "Written by `codegen generate`, which replaces it.";

/// Returns the files of a crate with the models of `package`, by relative path. The output is deterministic.
pub fn render_crate(package: &Package) -> BTreeMap<PathBuf, String> {
    let modules = emit::emit_modules(&join::convert_package(package));
    let runtime =
        MODEL_SOURCES.into_iter().map(|(name, content)| (Path::new("src/runtime").join(name), content.to_owned()));
    let sources = modules.keys().map(|path| render_module_file(package, &modules, path)).chain(runtime);
    let marked = sources.map(|(path, content)| (path, format!("// {MARKER}\n\n{content}")));
    marked.chain([("Cargo.toml".into(), render_cargo_manifest(package))]).collect()
}

/// Writes [`render_crate`] into `directory`, and deletes the files of a previous run that are no longer generated.
/// If it would overwrite a file that it did not generate, it fails and writes nothing.
pub fn write_crate(package: &Package, directory: &Path) -> Result<()> {
    let desired_files: BTreeMap<_, _> =
        render_crate(package).into_iter().map(|(path, content)| (directory.join(path), content)).collect();
    let is_generated = |path: &Path| {
        files::read_text(path).is_ok_and(|content| content.lines().next().is_some_and(|line| line.ends_with(MARKER)))
    };
    if let Some(path) = desired_files.keys().find(|path| path.exists() && !is_generated(path)) {
        return Err(Error::from_invalid_input(
            path,
            None,
            "the file exists and was not written by `codegen generate`: choose another output directory",
        ));
    }
    for (path, content) in &desired_files {
        files::write_text(path, content)?;
    }
    let stale = files::find_by_suffix(&directory.join("src"), ".rs")?
        .into_iter()
        .filter(|path| !desired_files.contains_key(path) && is_generated(path));
    stale.into_iter().try_for_each(|path| fs::remove_file(&path).map_err(Error::map_io_error(&path)))
}

fn render_cargo_manifest(package: &Package) -> String {
    let name = to_snake_case(package.name()).to_kebab_case();
    format!(
        r#"# {MARKER}

[package]
name = "{name}-models"
version = "0.1.0"
edition = "2024"

[dependencies]
serde = {{ version = "1", features = ["derive"] }}
serde_json = "1"
serde_with = {{ version = "3", default-features = false, features = ["std"] }}
typed-builder = "0.23"

# Allows a build inside the directory of another workspace. Remove this table to make the crate a member of it.
[workspace]
"#
    )
}

fn render_module_file(package: &Package, modules: &Modules, path: &[String]) -> (PathBuf, String) {
    let items = &modules[path];
    let (file, doc, runtime) = match path.last() {
        None => (
            "lib.rs",
            format!("Models of the Pulumi package {}.", to_code_span(package.name())),
            Some(quote!(
                pub mod runtime;
            )),
        ),
        Some(name) => ("mod.rs", format!("The module `{name}`."), None),
    };
    let children = list_submodules(modules, path).map(|name| to_ident(name));
    let import = (!items.is_empty()).then(|| {
        quote!(
            use crate::runtime as __model;
        )
    });
    let content = emit::format_items(&quote!(#runtime #(pub mod #children;)* #import #(#items)*));
    let content = format!("//! {doc}\n\n{content}");
    (PathBuf::from_iter(["src"].into_iter().chain(path.iter().map(String::as_str)).chain([file])), content)
}
