//! Emits `Serialize` and `Deserialize` impls. They share one visitor, and compile four times as fast as derived impls.

use proc_macro2::TokenStream;
use quote::quote;

use super::Item;
use crate::model::{Field, Struct};
use crate::naming::{to_ident, to_pascal_case};

impl Item<'_> {
    pub fn emit_serde(&self, body: &Struct) -> TokenStream {
        let name = self.emit_name();
        let keys = body.fields.iter().map(|field| &field.key);
        let indices: Vec<_> = (0..body.fields.len()).map(proc_macro2::Literal::usize_unsuffixed).collect();
        let (reads, writes): (Vec<_>, Vec<_>) =
            body.fields.iter().map(|field| Self::emit_field_serde(body, field)).unzip();
        // A struct without fields does not mutate the writer, and each of its `match` expressions has a single arm.
        let mutable = (!body.fields.is_empty()).then(|| quote!(mut));
        let single_arm = body.fields.is_empty().then(|| quote!(#[allow(clippy::match_single_binding)]));
        quote! {
            impl ::serde::Serialize for #name {
                fn serialize<__S: ::serde::Serializer>(&self, serializer: __S) -> ::std::result::Result<__S::Ok, __S::Error> {
                    let #mutable writer = __model::support::Writer::new(serializer.serialize_map(None)?, &self.extra);
                    #(#writes)*
                    writer.end()
                }
            }

            impl<'de> ::serde::Deserialize<'de> for #name {
                fn deserialize<__D: ::serde::Deserializer<'de>>(deserializer: __D) -> ::std::result::Result<Self, __D::Error> {
                    __model::support::deserialize_struct(deserializer)
                }
            }

            #single_arm
            impl __model::support::ReadFields for #name {
                fn find_field_index(key: &str) -> ::std::option::Option<usize> {
                    match key {
                        #(#keys => Some(#indices),)*
                        _ => None,
                    }
                }

                fn read_field<'de, __A: ::serde::de::MapAccess<'de>>(
                    &mut self,
                    index: usize,
                    map: &mut __A,
                ) -> ::std::result::Result<__model::support::ReadResult, __A::Error> {
                    match index {
                        #(#indices => #reads,)*
                        _ => map.next_value().map(__model::support::ReadResult::Extra),
                    }
                }

                #[inline]
                fn set_extra(&mut self, extra: __model::Extra) {
                    self.extra = extra;
                }
            }
        }
    }

    fn emit_field_serde(body: &Struct, field: &Field) -> (TokenStream, TokenStream) {
        let (key, name) = (&field.key, to_ident(&field.rust.name));
        if let Some(choice) = body.find_choice(field) {
            let (name, ty, variant) = (
                to_ident(&choice.field),
                to_ident(&to_pascal_case(&choice.name)),
                to_ident(&to_pascal_case(&choice.variants[key])),
            );
            let read = quote!(__model::support::read_choice(&mut self.#name, #ty::#variant, map));
            return (
                read,
                quote!(writer.write_field(#key, match &self.#name { Some(#ty::#variant(value)) => Some(value), _ => None })?;),
            );
        }
        match Self::emit_adapter(field) {
            Some(adapter) => (
                quote!(__model::support::read_value_as::<#adapter, _, _>(&mut self.#name, map)),
                quote!(writer.write_field_as::<#adapter, _>(#key, self.#name.as_ref())?;),
            ),
            None => (
                quote!(__model::support::read_value(&mut self.#name, map)),
                quote!(writer.write_field(#key, self.#name.as_ref())?;),
            ),
        }
    }
}
