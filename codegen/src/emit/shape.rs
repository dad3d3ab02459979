//! Emits the static `Shape` that describes a struct's wire format.

use heck::ToShoutySnakeCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Item;
use crate::model::{Body, Field, Flag, Struct, Type};

impl Item<'_> {
    pub fn emit_shape(&self, body: &Struct) -> TokenStream {
        let (name, type_name, id, shape) =
            (self.emit_name(), &self.definition.name, self.id, Self::emit_shape_name(self.definition));
        let fields = body.fields.iter().map(|field| self.emit_field_shape(field));
        quote! {
            #[allow(non_upper_case_globals)]
            pub(crate) static #shape: __model::Shape = __model::Shape { name: #type_name, wire_name: #id, fields: &[#(#fields),*] };

            impl __model::Model for #name {
                fn shape() -> &'static __model::Shape {
                    &#shape
                }
            }
        }
    }

    fn emit_field_shape(&self, field: &Field) -> TokenStream {
        let (key, yaml_key, only_in) = (&field.key, field.yaml_key.as_ref().unwrap_or(&field.key), &field.only_in);
        let kind = self.emit_kind(&field.ty);
        let flags = field.flags.iter().filter(|flag| **flag != Flag::Deprecated);
        let flags = flags.map(|flag| format_ident!("{}", format!("{flag:?}").to_shouty_snake_case()));
        let default =
            field.default.as_ref().map(ToString::to_string).map_or_else(|| quote!(None), |json| quote!(Some(#json)));
        quote!(__model::support::create_field(#key, #yaml_key, #kind, &[#(__model::Flags::#flags),*], #default, &[#(#only_in),*]))
    }

    pub fn emit_kind(&self, ty: &Type) -> TokenStream {
        let kind = match ty {
            Type::String => quote!(String),
            Type::Bool => quote!(Bool),
            Type::Int => quote!(Int),
            Type::QuotedInt => quote!(QuotedInt),
            Type::Float => quote!(Float),
            Type::IntOrString => quote!(IntOrString),
            Type::Any | Type::Union(_) => quote!(Any),
            Type::List(item) | Type::Map(item) => {
                let item = self.emit_kind(item);
                if matches!(ty, Type::List(_)) { quote!(List(&#item)) } else { quote!(Map(&#item)) }
            }
            Type::Named(id) => match &self.types[id].body {
                Body::Enum(values) => quote!(Enum(&[#(#values),*])),
                Body::Union(_) => quote!(Any),
                Body::Struct(_) => {
                    let shape = self.emit_path(&self.types[id], &Self::emit_shape_name(&self.types[id]));
                    quote!(Struct(&#shape))
                }
            },
        };
        quote!(__model::Kind::#kind)
    }
}
