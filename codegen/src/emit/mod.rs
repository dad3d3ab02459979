//! The emitter, which converts named types to Rust tokens.

mod builder;
mod docs;
mod enums;
mod format;
mod serde_impls;
mod setters;
mod shape;
mod structs;
mod types;

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;

pub use self::format::format_items;
use crate::join::Joined;
use crate::model::{Body, Definition, Type, Types};

/// Returns each definition with its items, sorted by name.
///
/// The items refer to the runtime support module as `__model`, which the caller must bring into scope.
pub fn emit_definitions(joined: &Joined) -> impl Iterator<Item = (&Definition, TokenStream)> {
    let mut definitions: Vec<_> = joined.types.iter().collect();
    definitions.sort_by_key(|(_, definition)| &definition.name);
    definitions.into_iter().map(|(id, definition)| {
        let item = Item { types: &joined.types, clearable: joined.clearable, id, definition };
        let tokens = match &definition.body {
            Body::Struct(body) => item.emit_struct(body),
            Body::Enum(values) => item.emit_enum(values),
            Body::Union(variants) => item.emit_union(variants),
        };
        (definition, tokens)
    })
}

/// Returns the items of each module, by module path. The map also contains every ancestor of a module.
pub fn emit_modules(joined: &Joined) -> BTreeMap<Vec<String>, Vec<TokenStream>> {
    let mut modules = BTreeMap::from([(Vec::new(), Vec::new())]);
    for (definition, tokens) in emit_definitions(joined) {
        for depth in 0..definition.module.len() {
            modules.entry(definition.module[..depth].to_vec()).or_default();
        }
        modules.entry(definition.module.clone()).or_default().push(tokens);
    }
    modules
}

/// Emits the `JsonSchema` impls of an SDK's types, which are all in one module.
pub fn emit_structural_schemas(joined: &Joined) -> TokenStream {
    let entries = joined.types.iter().map(|(id, definition)| {
        let item = Item { types: &joined.types, clearable: joined.clearable, id, definition };
        let (name, kind) = (item.emit_name(), item.emit_kind(&Type::Named(id.clone())));
        quote!(#name: #kind,)
    });
    quote!(::rancher_sdk_core::structural_schemas! { #(#entries)* })
}

/// The definition that is being emitted, with its context.
struct Item<'a> {
    types: &'a Types,
    clearable: bool,
    id: &'a str,
    definition: &'a Definition,
}
