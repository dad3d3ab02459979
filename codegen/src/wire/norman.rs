//! Reads the schemas of Rancher's `/v3` API.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::define_inline;
use crate::model::{Body, Definition, Field, Flag, Type, Types, unwrap_brackets};
use crate::{Result, files};

#[derive(Deserialize)]
struct Collection {
    data: Vec<Schema>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Schema {
    id: String,
    resource_fields: Option<BTreeMap<String, ResourceField>>,
    #[serde(default)]
    collection_filters: BTreeMap<String, IgnoredAny>,
    resource_methods: Option<IgnoredAny>,
    collection_methods: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResourceField {
    #[serde(rename = "type")]
    kind: String,
    create: bool,
    update: bool,
    nullable: bool,
    required: bool,
    write_only: bool,
    dynamic_field: bool,
    default: Option<Value>,
    options: Vec<String>,
}

pub fn read_types(path: &Path) -> Result<Types> {
    let collection: Collection = files::read_json(path)?;
    let mut types = Types::new();
    for schema in collection.data {
        let mut fields = Vec::new();
        for (key, field) in schema.resource_fields.unwrap_or_default() {
            let ty = convert_type(&field.kind, &field.options, &format!("{}/{key}", schema.id), &mut types);
            let has_default = field.default.as_ref().is_some_and(|value| value != "");
            let flags = [
                (Flag::Secret, field.kind == "password"),
                (Flag::Required, field.required && field.create && !has_default),
                (Flag::NoCreate, !field.create),
                (Flag::NoUpdate, !field.update),
                (Flag::WriteOnly, field.write_only || field.kind == "password"),
                (Flag::Nullable, field.nullable),
                (Flag::Filter, schema.collection_filters.contains_key(&key)),
                (Flag::Dynamic, field.dynamic_field),
                (Flag::Reference, field.kind.contains("reference[")),
            ];
            fields.push(Field { default: field.default, ..Field::new(key, ty).with_flags(flags) });
        }
        if schema.resource_methods.is_some() || schema.collection_methods.is_some() {
            add_envelope(&mut fields);
        }
        types.insert(schema.id, Definition::from_fields(fields));
    }
    Ok(types)
}

/// The server adds these keys to every resource, and its schemas do not list them.
fn add_envelope(fields: &mut Vec<Field>) {
    let links = || Type::new_map(Type::String);
    let envelope = [
        ("id", Type::String),
        ("type", Type::String),
        ("baseType", Type::String),
        ("createdTS", Type::Int),
        ("links", links()),
        ("actions", links()),
    ];
    for (key, ty) in envelope {
        if !fields.iter().any(|field| field.key == key) {
            fields.push(Field::new(key, ty).into_read_only());
        }
    }
}

fn convert_type(kind: &str, options: &[String], inline_id: &str, types: &mut Types) -> Type {
    if let Some(item) = unwrap_brackets(kind, "array") {
        return Type::new_list(convert_type(item, options, inline_id, types));
    }
    if let Some(item) = unwrap_brackets(kind, "map") {
        return Type::new_map(convert_type(item, options, inline_id, types));
    }
    match kind {
        "boolean" => Type::Bool,
        "int" => Type::Int,
        "float" => Type::Float,
        "intOrString" => Type::IntOrString,
        "json" => Type::Any,
        "enum" => define_inline(types, inline_id, Definition::new(Body::Enum(options.to_vec()))),
        "string" | "password" | "date" | "base64" | "hostname" | "dnsLabel" | "dnsLabelRestricted" => Type::String,
        _ if kind.starts_with("reference[") => Type::String,
        id => Type::Named(id.to_owned()),
    }
}
