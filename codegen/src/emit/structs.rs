//! Emits a struct's declaration and its impls.

use proc_macro2::TokenStream;
use quote::quote;

use super::Item;
use crate::model::{Choice, Field, Flag, Struct};
use crate::naming::{to_ident, to_pascal_case};

impl Struct {
    pub fn find_choice(&self, field: &Field) -> Option<&Choice> {
        self.choices.iter().find(|choice| choice.variants.contains_key(&field.key))
    }

    /// Returns the fields that are not part of a choice.
    pub fn list_plain_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| self.find_choice(field).is_none())
    }
}

impl Item<'_> {
    pub fn emit_struct(&self, body: &Struct) -> TokenStream {
        let (name, docs) = (self.emit_name(), self.emit_type_docs());
        let fields = body.list_plain_fields().map(|field| {
            let (docs, name, ty) =
                (Self::emit_field_docs(field), to_ident(&field.rust.name), self.emit_stored_type(field));
            quote!(#docs pub #name: ::std::option::Option<#ty>,)
        });
        let choice_fields = body.choices.iter().map(|choice| {
            let (doc, name, ty) = (&choice.doc, to_ident(&choice.field), to_ident(&to_pascal_case(&choice.name)));
            quote!(#[doc = #doc] pub #name: ::std::option::Option<#ty>,)
        });
        let choices = body.choices.iter().map(|choice| self.emit_choice(choice));
        let rest = [
            self.emit_builder(body),
            self.emit_setters(body),
            self.emit_debug(body),
            self.emit_serde(body),
            self.emit_shape(body),
        ];
        quote! {
            #docs
            #[derive(Clone, Default, PartialEq)]
            #[non_exhaustive]
            pub struct #name {
                #(#fields)*
                #(#choice_fields)*
                /// Unknown keys, and the fields that are `null`.
                pub extra: __model::Extra,
            }
            #(#choices)*
            #(#rest)*
        }
    }

    fn emit_debug(&self, body: &Struct) -> TokenStream {
        let (name, label) = (self.emit_name(), &self.definition.name);
        let plain_fields = body.list_plain_fields().map(|field| (&field.rust.name, field.has_flag(Flag::FreeForm)));
        let choices = body.choices.iter().map(|choice| (&choice.field, false));
        let fields = plain_fields.chain(choices).map(|(label, is_free_form)| {
            let name = to_ident(label);
            match is_free_form {
                true => quote!((#label, &__model::support::FreeForm(&self.#name))),
                false => quote!((#label, &self.#name)),
            }
        });
        quote! {
            impl ::std::fmt::Debug for #name {
                #[inline]
                fn fmt(&self, formatter: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                    __model::support::format_debug(formatter, #label, &[#(#fields),*], &self.extra)
                }
            }
        }
    }
}
