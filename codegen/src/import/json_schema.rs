//! Renders a package as a Pulumi JSON schema.

use serde_json::{Map, Value, json};

use super::format_compact_json;
use crate::Package;
use crate::model::{Body, Definition, Field, Flag, Type, Types};

pub fn render_schema(package: &Package) -> String {
    let printer = Renderer { package };
    let schema = json!({
        "name": package.name,
        "resources": printer.render_section(&package.resources, |resource| {
            let inputs = printer.render_object(resource, false);
            let outputs = printer.render_object(resource, true);
            json!({"inputProperties": inputs["properties"], "requiredInputs": inputs["required"], "properties": outputs["properties"]})
        }),
        "functions": printer.render_section(&package.lookups, |lookup| {
            json!({"inputs": printer.render_object(lookup, false), "outputs": printer.render_object(lookup, true)})
        }),
        "types": printer.render_section(&package.types, |definition| match &definition.body {
            Body::Enum(values) => json!({"type": "string", "enum": Value::from_iter(values.iter().map(|value| json!({"value": value})))}),
            _ => printer.render_object(definition, false),
        }),
    });
    format_compact_json(&schema)
}

struct Renderer<'a> {
    package: &'a Package,
}

impl Renderer<'_> {
    fn format_token(&self, id: &str) -> String {
        let (module, name) = id.rsplit_once('.').unwrap_or(("index", id));
        format!("{}:{}:{name}", self.package.name, module.replace('.', "/"))
    }

    fn render_section(&self, section: &Types, print: impl Fn(&Definition) -> Value) -> Value {
        Value::Object(section.iter().map(|(id, definition)| (self.format_token(id), print(definition))).collect())
    }

    fn render_object(&self, definition: &Definition, read_only: bool) -> Value {
        let fields = || definition.fields().iter().filter(|field| field.is_read_only() == read_only);
        json!({
            "type": "object",
            "properties": Map::from_iter(fields().map(|field| (field.key.clone(), self.render_property(field)))),
            "required": Value::from_iter(fields().filter(|field| field.has_flag(Flag::Required)).map(|field| field.key.as_str())),
        })
    }

    fn render_property(&self, field: &Field) -> Value {
        let mut property = self.render_type(&field.ty);
        if field.has_flag(Flag::Secret) {
            property["secret"] = true.into();
        }
        if field.has_flag(Flag::Deprecated) {
            property["deprecationMessage"] = "deprecated".into();
        }
        if let Some(constant) = &field.default {
            property["const"] = constant.clone();
        }
        property
    }

    fn render_type(&self, ty: &Type) -> Value {
        match ty {
            Type::String | Type::QuotedInt => json!({"type": "string"}),
            Type::Bool => json!({"type": "boolean"}),
            Type::Int => json!({"type": "integer"}),
            Type::Float => json!({"type": "number"}),
            Type::IntOrString => self.render_type(&Type::Union(vec![Type::Int, Type::String])),
            Type::Any => json!({"$ref": "pulumi.json#/Any"}),
            Type::List(item) => json!({"type": "array", "items": self.render_type(item)}),
            Type::Map(item) => json!({"type": "object", "additionalProperties": self.render_type(item)}),
            Type::Named(id) => json!({"$ref": format!("#/types/{}", self.format_token(id))}),
            Type::Union(variants) => {
                json!({"oneOf": Value::from_iter(variants.iter().map(|variant| self.render_type(variant)))})
            }
        }
    }
}
