//! Reads the discovery document of a Google API.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::define_inline;
use crate::model::{Body, Definition, Field, Flag, Type, Types};
use crate::{Result, files};

#[derive(Deserialize)]
struct Document {
    schemas: BTreeMap<String, Schema>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "$ref")]
    reference: Option<String>,
    format: String,
    items: Option<Box<Schema>>,
    additional_properties: Option<Box<Schema>>,
    properties: BTreeMap<String, Schema>,
    #[serde(rename = "enum")]
    values: Vec<String>,
    read_only: bool,
    deprecated: bool,
    /// Only its leading sentences specify "Required.", "Immutable." or "Input only."
    description: String,
}

pub fn read_types(path: &Path) -> Result<Types> {
    let document: Document = files::read_json(path)?;
    let mut types = Types::new();
    for (id, schema) in &document.schemas {
        let mut fields = Vec::new();
        for (key, property) in &schema.properties {
            let has_annotation = |annotation| {
                property.description.split_inclusive(". ").take(2).any(|sentence| sentence.trim() == annotation)
            };
            let field = Field::new(key, convert_type(property, &format!("{id}/{key}"), &mut types)).with_flags([
                (Flag::Required, has_annotation("Required.")),
                (Flag::NoUpdate, has_annotation("Immutable.")),
                (Flag::WriteOnly, has_annotation("Input only.")),
                (Flag::Deprecated, property.deprecated),
            ]);
            fields.push(if property.read_only { field.into_read_only() } else { field });
        }
        types.insert(id.clone(), Definition::from_fields(fields));
    }
    Ok(types)
}

fn convert_type(schema: &Schema, inline_id: &str, types: &mut Types) -> Type {
    match (schema.kind.as_str(), schema.items.as_ref().or(schema.additional_properties.as_ref())) {
        _ if let Some(id) = &schema.reference => Type::Named(id.clone()),
        ("array", Some(item)) => Type::new_list(convert_type(item, inline_id, types)),
        ("object", Some(item)) => Type::new_map(convert_type(item, inline_id, types)),
        ("string", _) if !schema.values.is_empty() => {
            define_inline(types, inline_id, Definition::new(Body::Enum(schema.values.clone())))
        }
        ("string", _) if schema.format == "int64" => Type::QuotedInt,
        ("string", _) => Type::String,
        ("boolean", _) => Type::Bool,
        ("integer", _) => Type::Int,
        ("number", _) => Type::Float,
        _ => Type::Any,
    }
}
