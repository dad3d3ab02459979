//! Emits type names. Paths are absolute, because a package can define its own `Option` or `Secret`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::Item;
use crate::model::{Definition, Field, Flag, Type};
use crate::naming::to_ident;

impl Item<'_> {
    pub fn emit_name(&self) -> Ident {
        to_ident(&self.definition.name)
    }

    /// Emits the path from this item's module to `item` in the module of `other`.
    pub fn emit_path(&self, other: &Definition, item: &Ident) -> TokenStream {
        let current_module = &self.definition.module;
        let common_length = current_module.iter().zip(&other.module).take_while(|(a, b)| a == b).count();
        let up = current_module[common_length..].iter().map(|_| quote!(super::));
        let down = other.module[common_length..].iter().map(|part| to_ident(part));
        let start =
            (common_length == current_module.len() && common_length < other.module.len()).then(|| quote!(self::));
        quote!(#start #(#up)* #(#down::)* #item)
    }

    pub fn emit_shape_name(definition: &Definition) -> Ident {
        format_ident!("SHAPE_{}", definition.name)
    }

    pub fn emit_type(&self, ty: &Type, secret: bool) -> TokenStream {
        let plain = match ty {
            Type::List(item) => {
                let item = self.emit_type(item, secret);
                return quote!(::std::vec::Vec<#item>);
            }
            Type::Map(item) => {
                let item = self.emit_type(item, secret);
                return quote!(::std::collections::BTreeMap<::std::string::String, #item>);
            }
            Type::String if secret => return quote!(__model::Secret),
            Type::String => quote!(::std::string::String),
            Type::Bool => quote!(bool),
            Type::Int | Type::QuotedInt => quote!(i64),
            Type::Float => quote!(f64),
            Type::IntOrString => quote!(__model::IntOrString),
            Type::Any | Type::Union(_) => quote!(::serde_json::Value),
            Type::Named(id) => self.emit_path(&self.types[id], &to_ident(&self.types[id].name)),
        };
        if secret { quote!(__model::Secret<#plain>) } else { plain }
    }

    /// Emits the type of `field`, without `Option` and `Box`.
    pub fn emit_value_type(&self, field: &Field) -> TokenStream {
        self.emit_type(&field.ty, field.has_flag(Flag::Secret))
    }

    /// Emits the type of `field`, without `Option`.
    pub fn emit_stored_type(&self, field: &Field) -> TokenStream {
        let ty = self.emit_value_type(field);
        if field.rust.boxed { quote!(::std::boxed::Box<#ty>) } else { ty }
    }

    /// Emits the `serde_with` adapter of `field`, if its wire format differs from that of its Rust type.
    pub fn emit_adapter(field: &Field) -> Option<TokenStream> {
        fn emit_for_type(ty: &Type) -> Option<TokenStream> {
            match ty {
                Type::QuotedInt => Some(quote!(__model::support::Quoted)),
                Type::Float => Some(quote!(__model::support::Number)),
                Type::List(item) => emit_for_type(item).map(|item| quote!(::std::vec::Vec<#item>)),
                Type::Map(item) => {
                    emit_for_type(item).map(|item| quote!(::std::collections::BTreeMap<__model::support::Same, #item>))
                }
                _ => None,
            }
        }
        emit_for_type(&field.ty).filter(|_| !field.has_flag(Flag::Secret))
    }
}
