//! Reads the OpenAPI documents of the Kubernetes types behind Rancher's `/v1` API.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::define_inline;
use crate::model::{Body, Definition, Field, Flag, Type, Types};
use crate::{Result, files};

#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: BTreeMap<String, Schema>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Schema>,
    items: Option<Box<Schema>>,
    additional_properties: Option<Box<Schema>>,
    properties: BTreeMap<String, Schema>,
    required: BTreeSet<String>,
    #[serde(rename = "enum")]
    values: Vec<Option<String>>,
    format: String,
    default: Option<Value>,
    nullable: bool,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<GroupKind>,
}

#[derive(Deserialize)]
struct GroupKind {
    group: String,
    kind: String,
}

pub fn read_types(path: &Path) -> Result<Types> {
    let document: Document = files::read_json(path)?;
    let mut reader = Reader { schemas: &document.components.schemas, types: Types::new() };
    for (name, schema) in reader.schemas {
        reader.convert_type(schema, &derive_type_id(name, schema));
    }
    Ok(reader.types)
}

/// Returns the type ID of `schema`. For a Kubernetes kind it is the URL path, such as `v1/storage.k8s.io.storageclass`.
fn derive_type_id(name: &str, schema: &Schema) -> String {
    match schema.kinds.as_slice() {
        [GroupKind { group, kind }] if group.is_empty() => format!("v1/{}", kind.to_lowercase()),
        [GroupKind { group, kind }] => format!("v1/{group}.{}", kind.to_lowercase()),
        _ => name.rsplit('.').next().unwrap_or(name).to_owned(),
    }
}

struct Reader<'a> {
    schemas: &'a BTreeMap<String, Schema>,
    types: Types,
}

impl Reader<'_> {
    fn convert_type(&mut self, schema: &Schema, id: &str) -> Type {
        if let [only] = schema.all_of.as_slice() {
            return self.convert_type(only, id);
        }
        if let Some(reference) = &schema.reference {
            let name = reference.trim_start_matches("#/components/schemas/");
            return match self.schemas.get(name) {
                Some(target) if target.properties.is_empty() => self.convert_type(target, id),
                Some(target) => Type::Named(derive_type_id(name, target)),
                None => Type::Named(name.to_owned()),
            };
        }
        match (schema.kind.as_str(), schema.items.as_ref().or(schema.additional_properties.as_ref())) {
            _ if schema.int_or_string || schema.format == "int-or-string" => Type::IntOrString,
            _ if !schema.properties.is_empty() => self.define_struct(schema, id),
            ("array", Some(item)) => Type::new_list(self.convert_type(item, id)),
            ("object", Some(item)) => Type::new_map(self.convert_type(item, id)),
            ("string", _) if !schema.values.is_empty() => {
                let values = schema.values.iter().flatten().cloned().collect();
                define_inline(&mut self.types, id, Definition::new(Body::Enum(values)))
            }
            ("string", _) => Type::String,
            ("boolean", _) => Type::Bool,
            ("integer", _) => Type::Int,
            ("number", _) => Type::Float,
            _ => Type::Any,
        }
    }

    fn define_struct(&mut self, schema: &Schema, id: &str) -> Type {
        let mut fields = Vec::new();
        for (key, property) in &schema.properties {
            // Built-in Kubernetes types declare Go's zero values as defaults, but the server does not write them.
            let default = property.default.clone().filter(|value| value != "" && !value.is_object());
            let field = Field::new(key, self.convert_type(property, &format!("{id}/{key}"))).with_flags([
                (Flag::Required, schema.required.contains(key) && default.is_none()),
                (Flag::Nullable, property.nullable),
            ]);
            let field = if key == "status" && !schema.kinds.is_empty() { field.into_read_only() } else { field };
            fields.push(Field { default, ..field });
        }
        define_inline(&mut self.types, id, Definition::from_fields(fields))
    }
}
