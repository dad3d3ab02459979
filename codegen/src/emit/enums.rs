//! Emits enums: string enums, unions of types, and choices between mutually exclusive keys.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Item;
use crate::model::{Choice, Field, Type};
use crate::naming::{Scope, to_code_span, to_ident, to_pascal_case};

/// Emits the conversion of a `source_type` to `variant` of the enum `name`. `payload` refers to the source as `value`.
fn emit_from(name: &Ident, source_type: TokenStream, variant: &Ident, payload: TokenStream) -> TokenStream {
    quote! {
        impl ::std::convert::From<#source_type> for #name {
            fn from(value: #source_type) -> Self {
                Self::#variant(#payload)
            }
        }
    }
}

impl Item<'_> {
    pub fn emit_enum(&self, values: &[String]) -> TokenStream {
        let (name, docs) = (self.emit_name(), self.emit_type_docs());
        let mut scope = Scope::with_reserved(&["Other"]);
        let variants = values.iter().map(|value| {
            let (variant, doc) = (to_ident(&scope.allocate(&to_pascal_case(value))), to_code_span(value));
            quote!(#[doc = #doc] #variant = #value,)
        });
        quote!(__model::support::open_enum! { #docs #name { #(#variants)* } })
    }

    pub fn emit_union(&self, variants: &[Type]) -> TokenStream {
        let (name, docs) = (self.emit_name(), self.emit_type_docs());
        let mut scope = Scope::with_reserved(&["Other"]);
        let names: Vec<_> =
            variants.iter().map(|ty| to_ident(&scope.allocate(&self.derive_variant_name(ty)))).collect();
        let variant_docs = variants.iter().map(|ty| format!("A value of type {}.", to_code_span(&ty.to_string())));
        let payloads = variants.iter().map(|ty| match (ty, self.emit_type(ty, false)) {
            (Type::Named(_), payload) => quote!(::std::boxed::Box<#payload>),
            (_, payload) => payload,
        });
        let kinds = variants.iter().map(|ty| self.emit_kind(ty));
        let conversions = variants.iter().zip(&names).map(|(ty, variant)| {
            let payload = self.emit_type(ty, false);
            let value =
                if matches!(ty, Type::Named(_)) { quote!(::std::boxed::Box::new(value)) } else { quote!(value) };
            let from_str = (*ty == Type::String).then(|| emit_from(&name, quote!(&str), variant, quote!(value.into())));
            let from_payload = emit_from(&name, payload, variant, value);
            quote!(#from_payload #from_str)
        });
        let indices = 0..variants.len();
        quote! {
            #docs
            #[derive(Clone, Debug, PartialEq, ::serde::Serialize)]
            #[serde(untagged)]
            #[non_exhaustive]
            pub enum #name {
                #(#[doc = #variant_docs] #names(#payloads),)*
                /// A value that matches none of the types. It is serialized unchanged.
                Other(__model::Secret<::serde_json::Value>),
            }

            #(#conversions)*

            impl<'de> ::serde::Deserialize<'de> for #name {
                fn deserialize<__D: ::serde::Deserializer<'de>>(deserializer: __D) -> ::std::result::Result<Self, __D::Error> {
                    static KINDS: &[__model::Kind] = &[#(#kinds),*];
                    let value = ::serde_json::Value::deserialize(deserializer)?;
                    match __model::support::find_best_variant(KINDS, &value) {
                        #(Some(#indices) => __model::support::deserialize_variant(value).map(Self::#names),)*
                        _ => Ok(Self::Other(value.into())),
                    }
                }
            }
        }
    }

    fn derive_variant_name(&self, ty: &Type) -> String {
        match ty {
            Type::Named(id) => self.types[id].name.clone(),
            Type::List(item) => format!("{}List", self.derive_variant_name(item)),
            Type::Map(item) => format!("{}Map", self.derive_variant_name(item)),
            scalar => to_pascal_case(&scalar.to_string()),
        }
    }

    /// Returns each field of `choice` with the identifier of its variant.
    pub fn list_choice_variants<'a>(&'a self, choice: &'a Choice) -> impl Iterator<Item = (&'a Field, Ident)> {
        self.definition
            .fields()
            .iter()
            .filter_map(|field| Some((field, to_ident(&to_pascal_case(choice.variants.get(&field.key)?)))))
    }

    pub fn emit_choice(&self, choice: &Choice) -> TokenStream {
        let (name, doc) = (to_ident(&to_pascal_case(&choice.name)), &choice.doc);
        let variants = self.list_choice_variants(choice).map(|(field, variant)| {
            let (docs, ty) = (Self::emit_field_docs(field), self.emit_stored_type(field));
            quote!(#docs #variant(#ty),)
        });
        let has_unique_type =
            |field: &Field| self.list_choice_variants(choice).filter(|(other, _)| other.ty == field.ty).count() == 1;
        let conversions =
            self.list_choice_variants(choice).filter(|(field, _)| has_unique_type(field)).map(|(field, variant)| {
                emit_from(&name, self.emit_value_type(field), &variant, Self::emit_stored_value(field, quote!(value)))
            });
        quote! {
            #[doc = #doc]
            #[derive(Clone, Debug, PartialEq)]
            #[non_exhaustive]
            pub enum #name { #(#variants)* }
            #(#conversions)*
        }
    }
}
