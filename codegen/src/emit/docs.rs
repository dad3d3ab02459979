//! Emits doc comments from the attributes of types and fields.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::Item;
use crate::model::{BuilderMode, Field, Flag};
use crate::naming::to_code_span;

fn format_code_list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    items.into_iter().map(|item| to_code_span(item)).collect::<Vec<_>>().join(", ")
}

/// Emits a `#[doc(alias)]` for each of `names`, so that rustdoc's search and rustc's suggestions find the item by them.
pub fn emit_aliases(names: &BTreeSet<String>, own_name: &str) -> TokenStream {
    let names = names.iter().filter(|name| *name != own_name);
    quote!(#(#[doc(alias = #names)])*)
}

impl Item<'_> {
    pub fn emit_type_docs(&self) -> TokenStream {
        let definition = self.definition;
        let mut text = definition.doc.clone().unwrap_or_else(|| match self.id.rsplit_once('/') {
            Some((parent, key)) if let Some(parent) = self.types.get(parent) => {
                format!("The type of the field {} of {}.", to_code_span(key), to_code_span(&parent.name))
            }
            _ => format!("The wire type {}.", to_code_span(self.id)),
        });
        if !definition.terraform_names.is_empty() {
            text += &format!("\n\nIn Terraform: {}.", format_code_list(&definition.terraform_names));
        }
        if definition.unverified {
            text += "\n\nUnverified: no recorded server has this type, so its keys come from the Terraform provider.";
        }
        let aliases = emit_aliases(&definition.terraform_names, &definition.name);
        quote!(#[doc = #text] #aliases)
    }

    pub fn emit_field_docs(field: &Field) -> TokenStream {
        let text = Self::describe_field(field);
        let aliases = emit_aliases(&field.rust.terraform_names, &field.rust.name);
        quote!(#[doc = #text] #aliases)
    }

    pub fn describe_field(field: &Field) -> String {
        let mut sentences: Vec<String> = field.rust.doc.iter().cloned().collect();
        sentences.push(match &field.yaml_key {
            Some(yaml_key) => format!("Key {} in YAML, {} in JSON.", to_code_span(yaml_key), to_code_span(&field.key)),
            None => format!("Key {}.", to_code_span(&field.key)),
        });
        let notes = [
            (field.is_read_only(), "Read-only."),
            (field.has_flag(Flag::NoUpdate) && !field.is_read_only(), "Set on create only."),
            (field.has_flag(Flag::NoCreate) && !field.is_read_only(), "Ignored on create."),
            (field.has_flag(Flag::WriteOnly), "Write-only: the server does not return it."),
            (field.has_flag(Flag::FreeForm), "Free-form, so `Debug` redacts its values."),
            (field.has_flag(Flag::Dynamic), "Exists only while its driver is active."),
            (field.has_flag(Flag::Deprecated), "Deprecated upstream."),
            (field.rust.builder_mode == BuilderMode::Required, "Required by the builder."),
        ];
        sentences.extend(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()));
        match (&field.rust.builder_mode, &field.default) {
            (BuilderMode::Defaulted(value), _) => {
                sentences.push(format!("Builder default: {}.", to_code_span(&value.to_string())))
            }
            (_, Some(value)) if value != "" && !field.is_read_only() => {
                sentences.push(format!("Default: {}.", to_code_span(&value.to_string())))
            }
            _ => {}
        }
        if !field.only_in.is_empty() {
            sentences.push(format!("Present only in the schema of version {}.", field.only_in.join(", ")));
        }
        sentences.extend(
            field.rust.feature.iter().map(|feature| format!("Requires the feature {}.", to_code_span(feature))),
        );
        if field.rust.terraform_names.iter().any(|name| *name != field.rust.name) {
            sentences.push(format!("In Terraform or Pulumi: {}.", format_code_list(&field.rust.terraform_names)));
        }
        sentences.join(" ")
    }
}
