//! Emits builders.
//!
//! typed-builder's compile time is quadratic in the field count, so it tracks only the required fields. The optional
//! ones are set in a partially initialized struct that the builder contains, by setters that delegate to the struct's
//! `with_*` methods. One shared mutator applies them, because each mutator expands to a struct and two functions.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Item;
use super::docs::emit_aliases;
use crate::model::{BuilderMode, Struct};
use crate::naming::{to_ident, to_pascal_case};

/// The code that the fields of a struct contribute to its builder.
#[derive(Default)]
struct BuilderParts {
    required_fields: Vec<TokenStream>,
    optional_setters: Vec<OptionalSetter>,
    /// The statements that store the required fields and the defaults in the struct `built`.
    statements: Vec<TokenStream>,
}

struct OptionalSetter {
    name: String,
    doc: String,
    aliases: TokenStream,
    parameter_type: TokenStream,
}

impl OptionalSetter {
    /// Emits the method. `emit_body` receives the name of the struct's `with_*` method.
    fn emit(&self, emit_body: impl Fn(proc_macro2::Ident) -> TokenStream) -> TokenStream {
        let Self { name, doc, aliases, parameter_type } = self;
        let (method, body) = (to_ident(name), emit_body(format_ident!("with_{name}")));
        quote!(#[doc = #doc] #aliases #[inline] pub fn #method(self, value: #parameter_type) -> Self { #body })
    }
}

impl<'a> Item<'a> {
    pub fn emit_builder(&self, body: &'a Struct) -> TokenStream {
        let parts = self.collect_builder_parts(body);
        if parts.required_fields.is_empty() { self.emit_plain_builder(parts) } else { self.emit_typed_builder(parts) }
    }

    /// Emits the builder of a struct without required fields, which needs no type state.
    fn emit_plain_builder(&self, BuilderParts { optional_setters, statements, .. }: BuilderParts) -> TokenStream {
        let name = self.emit_name();
        let (builder, builder_doc) = (format_ident!("{name}Builder"), format!("The builder of [`{name}`]."));
        let setters = optional_setters.iter().map(|setter| setter.emit(|with| quote!(Self(self.0.#with(value)))));
        let build = match statements.is_empty() {
            true => quote!(self.0),
            false => quote!(let mut built = self.0; #(#statements)* built),
        };
        quote! {
            #[doc = #builder_doc]
            #[derive(Clone)]
            #[must_use]
            pub struct #builder(#name);

            impl #name {
                /// Returns a builder. No field is required.
                #[inline]
                pub fn builder() -> #builder {
                    #builder(Self::default())
                }
            }

            #[allow(clippy::should_implement_trait, clippy::wrong_self_convention)]
            impl #builder {
                #(#setters)*

                /// Builds the value.
                #[inline]
                pub fn build(self) -> #name {
                    #build
                }
            }
        }
    }

    fn emit_typed_builder(&self, parts: BuilderParts) -> TokenStream {
        let BuilderParts { required_fields, optional_setters, statements } = parts;
        let name = self.emit_name();
        let (builder, required) = (format_ident!("{name}Builder"), format_ident!("{name}RequiredFields"));
        let builder_doc = format!("The builder of [`{name}`]. Its type parameter tracks the required fields.");
        let field_states: Vec<_> = (0..required_fields.len()).map(|index| format_ident!("__S{index}")).collect();
        let setters = optional_setters.iter().map(|setter| setter.emit(|with| quote!(self.__set(#name::#with, value))));
        quote! {
            #[doc(hidden)]
            #[derive(::typed_builder::TypedBuilder)]
            #[builder(
                doc,
                builder_type(name = #builder, doc = #builder_doc),
                build_method(into = #name, doc = "Builds the value."),
                mutators(
                    fn __set<__V>(&mut self, setter: fn(#name, __V) -> #name, value: __V) {
                        self.__optional = setter(::std::mem::take(&mut self.__optional), value);
                    }
                )
            )]
            pub struct #required {
                #[builder(via_mutators)]
                __optional: #name,
                #(#required_fields,)*
            }

            impl ::std::convert::From<#required> for #name {
                #[inline]
                fn from(required: #required) -> Self {
                    let mut built = required.__optional;
                    #(#statements)*
                    built
                }
            }

            impl #name {
                /// Returns a builder, which takes the fields in any order. Omitting a required one is a compile error.
                #[inline]
                pub fn builder() -> #builder {
                    #required::builder()
                }
            }

            #[allow(clippy::should_implement_trait, clippy::wrong_self_convention)]
            impl<#(#field_states),*> #builder<((#name,), #(#field_states),*)> {
                #(#setters)*
            }
        }
    }

    fn collect_builder_parts(&self, body: &'a Struct) -> BuilderParts {
        let mut parts = BuilderParts::default();
        for (target, builder_mode) in self.list_setter_targets(body) {
            let (doc, (parameter_type, value)) = (target.describe_setter(), self.emit_parameter(target.field));
            if *builder_mode == BuilderMode::Required {
                let (name, ty) = (to_ident(target.name), self.emit_value_type(target.field));
                parts.required_fields.push(
                    quote!(#[builder(setter(doc = #doc, transform = |value: #parameter_type| #value))] #name: #ty),
                );
                let (prelude, arguments) = target.emit_access(&quote!(built));
                let value = Self::emit_stored_value(target.field, quote!(required.#name));
                parts.statements.push(quote!(#prelude __model::support::set_field(#arguments, #value);));
                continue;
            }
            if let BuilderMode::Defaulted(default) = builder_mode {
                let ((prelude, arguments), json) = (target.emit_access(&quote!(built)), default.to_string());
                parts.statements.push(quote!(#prelude __model::support::apply_default(#arguments, #json);));
            }
            if !target.field.is_read_only() {
                let aliases = emit_aliases(&target.field.rust.terraform_names, target.name);
                parts.optional_setters.push(OptionalSetter {
                    name: target.name.to_owned(),
                    doc,
                    aliases,
                    parameter_type,
                });
            }
        }
        for choice in &body.choices {
            let (name, ty, doc) = (to_ident(&choice.field), to_ident(&to_pascal_case(&choice.name)), &choice.doc);
            if choice.required {
                parts.required_fields.push(quote!(#[builder(setter(doc = #doc, into))] #name: #ty));
                parts.statements.push(quote!(built.#name = Some(required.#name);));
            } else {
                let (name, parameter_type) = (choice.field.clone(), quote!(impl ::std::convert::Into<#ty>));
                parts.optional_setters.push(OptionalSetter {
                    name,
                    doc: doc.clone(),
                    aliases: TokenStream::new(),
                    parameter_type,
                });
            }
        }
        parts
    }
}
