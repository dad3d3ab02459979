//! `codegen import`: updates a subdirectory of `schema/` from upstream files, without their descriptions.

mod compact_json;
mod declarations;
mod discovery;
mod json_schema;
mod subset;

use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::compact_json::format_compact_json;
use crate::bindings::Bindings;
use crate::model::{Types, find_reachable_ids};
use crate::{Package, Result, files, wire};

/// The content of `sources.toml`, which lists the upstream sources of a directory's files.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sources {
    package: Vec<PackageSource>,
    /// The wire schemas, from the oldest server version to the newest.
    wire: Vec<WireSource>,
    #[serde(default)]
    discovery: Vec<DiscoverySource>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DiscoverySource {
    from: PathBuf,
    to: PathBuf,
    methods: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PackageSource {
    from: PathBuf,
    /// The output path: a JSON schema if it ends in `.json`, and otherwise a directory of TypeScript declarations.
    to: PathBuf,
    /// The `Resource` or `Resource.field` entries to import. If it is empty, every resource and lookup is imported.
    #[serde(default)]
    keep: Vec<String>,
    /// A JSON schema of the same package, which provides the secret flags that TypeScript does not have.
    secrets_from: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WireSource {
    #[serde(default)]
    version: String,
    format: wire::Format,
    files: Vec<PathBuf>,
}

/// Returns the files that `sources.toml` in `directory` derives from those under `upstream`, by relative path.
pub fn render_imported_files(directory: &Path, upstream: &Path) -> Result<Vec<(PathBuf, String)>> {
    let sources: Sources = files::read_toml(&directory.join("sources.toml"))?;
    let bindings: Bindings = files::read_toml(&directory.join("bindings.toml"))?;
    let mut imported =
        vec![("wire.json".into(), wire::render_schema(&read_wire_types(&sources.wire, upstream, &bindings)?))];
    for source in sources.discovery {
        imported.push((source.to, discovery::extract_methods(&upstream.join(source.from), &source.methods)?));
    }
    for source in sources.package {
        let mut package = Package::load(upstream.join(&source.from))?;
        if let Some(diagnostic) = package.unrepresented().first() {
            return Err(crate::Error::Input(diagnostic.clone()));
        }
        if let Some(path) = &source.secrets_from {
            subset::copy_secrets(&mut package, Package::load(upstream.join(path))?);
        }
        subset::retain_selection(&mut package, &source.keep)?;
        if source.to.extension().is_some_and(|extension| extension == "json") {
            imported.push((source.to, json_schema::render_schema(&package)));
        } else {
            imported.extend(declarations::render_files(&package).map(|(name, text)| (source.to.join(name), text)));
        }
    }
    Ok(imported)
}

/// Writes [`render_imported_files`] into `directory`, and returns their paths.
pub fn import(directory: &Path, upstream: &Path) -> Result<Vec<PathBuf>> {
    let write = |(path, text): (PathBuf, String)| {
        files::write_text(&directory.join(&path), &text).map(|()| directory.join(path))
    };
    render_imported_files(directory, upstream)?.into_iter().map(write).collect()
}

fn read_wire_types(sources: &[WireSource], upstream: &Path, bindings: &Bindings) -> Result<Types> {
    let mut servers = Vec::<(String, Types)>::new();
    for source in sources {
        let index = servers.iter().position(|(version, _)| *version == source.version).unwrap_or(servers.len());
        if index == servers.len() {
            servers.push((source.version.clone(), Types::new()));
        }
        for file in &source.files {
            wire::merge_types(&mut servers[index].1, source.format.read_types(&upstream.join(file))?);
        }
    }
    let mut types = wire::merge_versions(&servers);
    let retyped =
        bindings.types.values().flat_map(|binding| &binding.fields).flat_map(|(_, ty)| ty.list_referenced_ids());
    let reachable_ids = find_reachable_ids(&types, bindings.list_all_roots().chain(retyped).collect::<Vec<_>>());
    types.retain(|id, _| reachable_ids.contains(id));
    Ok(types)
}
