//! Emits the methods that set, clear and mutably borrow a struct's fields.
//!
//! Each method is `#[inline]`, so that it is compiled to machine code only in a program that calls it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Item;
use crate::model::{BuilderMode, Field, Flag, Struct, Type};
use crate::naming::{to_code_span, to_ident, to_pascal_case};

/// The field that a setter writes: a direct field, or a field of the nested struct that `parents` leads to.
pub struct SetterTarget<'a> {
    pub name: &'a str,
    pub parents: Vec<&'a Field>,
    pub field: &'a Field,
}

impl SetterTarget<'_> {
    /// Returns the statements that create the parents below `root`, and the arguments that identify the field to
    /// `support::set_field` and similar functions.
    pub fn emit_access(&self, root: &TokenStream) -> (TokenStream, TokenStream) {
        let arguments = |owner: &TokenStream, field: &Field| {
            let (name, key) = (to_ident(&field.rust.name), &field.key);
            quote!(&mut #owner.#name, &mut #owner.extra, #key)
        };
        let mut owner = root.clone();
        let mut prelude = TokenStream::new();
        for parent in &self.parents {
            let arguments = arguments(&owner, parent);
            prelude.extend(quote!(let parent = __model::support::get_or_insert_field(#arguments);));
            owner = quote!(parent);
        }
        (prelude, arguments(&owner, self.field))
    }

    /// Returns the doc comment of a setter: the wire path, followed by the field's description if it has one.
    pub fn describe_setter(&self) -> String {
        let summary = format!("Sets {}.", self.format_wire_path());
        match &self.field.rust.doc {
            Some(doc) => format!("{summary} {doc}"),
            None => summary,
        }
    }

    fn format_wire_path(&self) -> String {
        to_code_span(
            &self.parents.iter().chain([&self.field]).map(|field| field.key.as_str()).collect::<Vec<_>>().join("."),
        )
    }
}

impl<'a> Item<'a> {
    /// Returns the direct fields and the shortcuts of `body`, each with how the builder handles it.
    pub fn list_setter_targets(&self, body: &'a Struct) -> impl Iterator<Item = (SetterTarget<'a>, &'a BuilderMode)> {
        let direct = body.list_plain_fields().map(|field| {
            (SetterTarget { name: &field.rust.name, parents: Vec::new(), field }, &field.rust.builder_mode)
        });
        let shortcuts = body.shortcuts.iter().filter_map(|shortcut| {
            Some((self.resolve_target(&shortcut.name, &shortcut.path)?, &shortcut.builder_mode))
        });
        direct.chain(shortcuts)
    }

    fn resolve_target(&self, name: &'a str, path: &[String]) -> Option<SetterTarget<'a>> {
        let mut fields = Vec::<&Field>::new();
        for key in path {
            let owner =
                fields.last().map_or(Some(self.definition), |parent| self.types.get(parent.ty.get_leaf_id()?))?;
            fields.push(owner.find_field(key)?);
        }
        Some(SetterTarget { name, field: fields.pop()?, parents: fields })
    }

    /// Returns the type of a setter's parameter `value`, and the expression that converts it to the field's type.
    pub fn emit_parameter(&self, field: &Field) -> (TokenStream, TokenStream) {
        let secret = field.has_flag(Flag::Secret);
        let into = |ty: &Type| {
            let ty = self.emit_type(ty, secret);
            quote!(impl ::std::convert::Into<#ty>)
        };
        match &field.ty {
            Type::Bool | Type::Int | Type::QuotedInt | Type::Float if !secret => {
                (self.emit_value_type(field), quote!(value))
            }
            Type::List(item) => {
                let item = into(item);
                (quote!(impl ::std::iter::IntoIterator<Item = #item>), quote!(__model::support::collect_list(value)))
            }
            Type::Map(item) => {
                let entry = [quote!(impl ::std::convert::Into<::std::string::String>), into(item)];
                (
                    quote!(impl ::std::iter::IntoIterator<Item = (#(#entry),*)>),
                    quote!(__model::support::collect_map(value)),
                )
            }
            other => (into(other), quote!(value.into())),
        }
    }

    pub fn emit_stored_value(field: &Field, value: TokenStream) -> TokenStream {
        if field.rust.boxed { quote!(::std::boxed::Box::new(#value)) } else { value }
    }

    pub fn emit_setters(&self, body: &'a Struct) -> TokenStream {
        let name = self.emit_name();
        let methods = self
            .list_setter_targets(body)
            .filter(|(target, _)| !target.field.is_read_only())
            .map(|(target, _)| self.emit_field_methods(&target));
        let choices = body.choices.iter().map(|choice| {
            let (field, ty, with) = (
                to_ident(&choice.field),
                to_ident(&to_pascal_case(&choice.name)),
                format_ident!("with_{}", choice.field),
            );
            let doc = &choice.doc;
            quote! {
                #[doc = #doc]
                #[must_use]
                pub fn #with(mut self, value: impl ::std::convert::Into<#ty>) -> Self {
                    self.#field = Some(value.into());
                    self
                }
            }
        });
        quote!(impl #name { #(#methods)* #(#choices)* })
    }

    fn emit_field_methods(&self, target: &SetterTarget) -> TokenStream {
        let field = target.field;
        let (prelude, arguments) = target.emit_access(&quote!(self));
        let path = target.format_wire_path();
        let (parameter, value) = self.emit_parameter(field);
        let value = Self::emit_stored_value(field, value);
        let (with, doc) = (format_ident!("with_{}", target.name), target.describe_setter());
        let mut methods = quote! {
            #[doc = #doc]
            #[inline]
            #[must_use]
            pub fn #with(mut self, value: #parameter) -> Self {
                #prelude
                __model::support::set_field(#arguments, #value);
                self
            }
        };
        let is_container = match &field.ty {
            Type::Named(id) => self.types[id].as_struct().is_some(),
            other => matches!(other, Type::List(_) | Type::Map(_)),
        };
        if is_container {
            let (accessor, ty) =
                (format_ident!("{}_mut", target.name.trim_end_matches('_')), self.emit_value_type(field));
            let doc = format!("Returns a mutable reference to {path}, inserting an empty value if it is unset.");
            let entry = quote!(__model::support::get_or_insert_field(#arguments));
            let entry = if field.rust.boxed { quote!(::std::boxed::Box::as_mut(#entry)) } else { entry };
            methods.extend(quote!(#[doc = #doc] #[inline] pub fn #accessor(&mut self) -> &mut #ty { #prelude #entry }));
        }
        // The server ignores `null` for a non-nullable boolean or number, whose empty value is `false` or 0.
        let can_be_null = field.has_flag(Flag::Nullable) || !matches!(field.ty, Type::Bool | Type::Int | Type::Float);
        if self.clearable && can_be_null && !field.has_flag(Flag::NoUpdate) {
            let clear = format_ident!("clear_{}", target.name);
            let doc = format!("Sets {path} to `null`, so that an update clears it.");
            methods.extend(quote! {
                #[doc = #doc]
                #[inline]
                #[must_use]
                pub fn #clear(mut self) -> Self {
                    #prelude
                    __model::support::clear_field(#arguments);
                    self
                }
            });
        }
        methods
    }
}
