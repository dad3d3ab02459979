//! Generates the models of any Pulumi package as one file, for a build script.

use std::collections::BTreeMap;
use std::path::Path;

use proc_macro2::TokenStream;
use quote::quote;

use crate::naming::to_ident;
use crate::{Package, Result, emit, files, join, sdk};

/// Writes `$OUT_DIR/<file_name>` from a package in any format that [`Package::load`] reads.
///
/// Call it from `build.rs`, and `include!` the file in a module. The crate needs the dependencies
/// `rancher-sdk-core`, `serde`, `serde_json` and `typed-builder`.
///
/// ```no_run
/// rancher_codegen::build_models("schema.json", "models.rs")?;
/// # Ok::<(), rancher_codegen::Error>(())
/// ```
pub fn build_models(input: impl AsRef<Path>, file_name: &str) -> Result<()> {
    println!("cargo::rerun-if-changed={}", input.as_ref().display());
    let package = Package::load(input)?;
    for diagnostic in package.unrepresented() {
        println!("cargo::warning={}", diagnostic.to_string().replace('\n', " "));
    }
    let modules = emit::emit_modules(&join::convert_package(&package));
    let source = emit::format_items(&emit_inline_module(&modules, &[]));
    files::write_text(&sdk::get_output_directory()?.join(file_name), &source)
}

pub(crate) type Modules = BTreeMap<Vec<String>, Vec<TokenStream>>;

/// Returns the names of the direct children of the module at `path`.
pub(crate) fn list_submodules<'a>(modules: &'a Modules, path: &'a [String]) -> impl Iterator<Item = &'a String> {
    modules
        .keys()
        .filter_map(move |other| other.split_last().filter(|(_, parent)| *parent == path).map(|(name, _)| name))
}

fn emit_inline_module(modules: &Modules, path: &[String]) -> TokenStream {
    let items = &modules[path];
    let import = (!items.is_empty()).then(|| quote! { use ::rancher_sdk_core::model as __model; });
    let children = list_submodules(modules, path).map(|name| {
        let content = emit_inline_module(modules, &[path, std::slice::from_ref(name)].concat());
        let (doc, name) = (format!("The module `{name}`."), to_ident(name));
        quote!(#[doc = #doc] pub mod #name { #content })
    });
    quote!(#import #(#items)* #(#children)*)
}
