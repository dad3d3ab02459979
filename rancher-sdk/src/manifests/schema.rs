//! The JSON Schema of a manifest, for editors.

use rancher_sdk_core::model::{Kind, Shape};
use serde_json::{Map, Value, json};

use super::fields::{ManifestField, accepts_driver_config, list_nested_fields, list_top_level_fields};
use super::kind::{ManifestKind, SET_KIND};
use super::read::{DEPENDS_ON_KEY, OPTION_FLAGS};

/// Builds a JSON Schema (draft 7) of one manifest, with which an editor completes and checks keys.
pub fn build_json_schema() -> Value {
    let mut builder = SchemaBuilder { definitions: build_common_definitions() };
    let set = json!({
        "required": ["name"], "properties": {"kind": {}, "name": {"type": "string"}}, "additionalProperties": false,
    });
    let mut cases = vec![create_case(SET_KIND, set)];
    let mut kind_names = vec![SET_KIND];
    for kind in ManifestKind::list_modelled() {
        kind_names.push(kind.shape.name);
        cases.push(create_case(kind.shape.name, builder.describe_kind(kind)));
    }
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "rancherctl manifest",
        "type": "object",
        "required": ["kind"],
        "if": {"required": ["apiVersion"]},
        "then": {"properties": {"cluster": refer_to("reference"), "options": refer_to("options")}},
        "else": {"properties": {"kind": {"enum": kind_names}}, "allOf": cases},
        "definitions": builder.definitions,
    })
}

fn create_case(kind_name: &str, schema: Value) -> Value {
    json!({"if": {"required": ["kind"], "properties": {"kind": {"const": kind_name}}}, "then": schema})
}

fn refer_to(definition_name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{definition_name}")})
}

fn build_common_definitions() -> Map<String, Value> {
    let describe_object = |key: &str, properties: Value| {
        json!({
            "type": "object", "required": [key], "properties": properties, "additionalProperties": false,
        })
    };
    let string = json!({"type": "string"});
    let scalar = json!({"type": ["string", "number", "boolean"]});
    let mut options: Map<_, _> = (OPTION_FLAGS.iter())
        .map(|(key, description, _)| ((*key).to_owned(), json!({"type": "boolean", "description": description})))
        .collect();
    let description = "The manifests that are applied first, each as KIND/NAME.";
    options.insert(DEPENDS_ON_KEY.to_owned(), json!({"type": "array", "items": string, "description": description}));
    let format = json!({"const": "yaml", "description": "Parses the text as YAML."});
    let external = json!({"anyOf": [
        describe_object("from_env", json!({"from_env": string, "optional": {"type": "boolean"}, "format": format})),
        describe_object("from_file", json!({"from_file": string, "format": format})),
        describe_object("from_raw_file", json!({"from_raw_file": string, "format": format})),
    ]});
    let definitions = [
        ("external", external),
        ("options", json!({"type": "object", "properties": options, "additionalProperties": false})),
        ("reference", json!({"anyOf": [scalar, describe_object("id", json!({"id": string}))]})),
        ("string", json!({"anyOf": [scalar, refer_to("external")]})),
    ];
    definitions.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect()
}

struct SchemaBuilder {
    definitions: Map<String, Value>,
}

impl SchemaBuilder {
    fn describe_kind(&mut self, kind: &ManifestKind) -> Value {
        let mut schema = self.describe_fields(&list_top_level_fields(kind));
        schema["properties"]["kind"] = json!({});
        schema["properties"]["options"] = refer_to("options");
        schema["patternProperties"] = json!({"^x-": {}});
        if accepts_driver_config(kind) {
            schema["patternProperties"]["Config$"] = json!({"type": "object"});
        }
        // A manifest that only identifies or disables an object needs fewer keys.
        let is_set = |key: &str, value: bool| json!({"required": [key], "properties": {key: {"const": value}}});
        let options = json!({"anyOf": [is_set("existing", true), is_set("release", true)]});
        schema["if"] =
            json!({"anyOf": [{"required": ["options"], "properties": {"options": options}}, is_set("enabled", false)]});
        schema["else"] = json!({"required": schema["required"].take()});
        schema["required"] = json!(["kind"]);
        schema
    }

    fn describe_fields(&mut self, fields: &[ManifestField]) -> Value {
        let properties: Map<_, _> =
            fields.iter().map(|field| (field.key.to_owned(), self.describe_field(field))).collect();
        let required: Vec<_> = fields.iter().filter(|field| field.is_required).map(|field| field.key).collect();
        json!({
            "type": "object", "properties": properties, "required": required, "additionalProperties": fields.is_empty(),
        })
    }

    fn describe_field(&mut self, field: &ManifestField) -> Value {
        let (schema, description) = match (field.reference_type, field.kind) {
            (Some(reference_type), kind) => {
                let schema = match kind {
                    Kind::List(_) => json!({"type": "array", "items": refer_to("reference")}),
                    _ => refer_to("reference"),
                };
                (schema, Some(format!("The name of a {}.", reference_type.as_kind_name())))
            }
            (None, kind) if field.is_secret() => {
                (self.describe_type(kind), Some("A secret: use from_env or from_file.".to_owned()))
            }
            (None, kind) => {
                let default = field.model_field.and_then(|field| field.server_default);
                (self.describe_type(kind), default.map(|json| format!("The default is {json}.")))
            }
        };
        // Draft 7 ignores the siblings of `$ref`.
        description.map_or_else(|| schema.clone(), |description| json!({"description": description, "allOf": [schema]}))
    }

    fn describe_type(&mut self, kind: Kind) -> Value {
        let schema = match kind {
            Kind::String => refer_to("string"),
            Kind::Enum(values) => json!({"anyOf": [{"enum": values}, refer_to("string")]}),
            Kind::Bool => json!({"type": "boolean"}),
            Kind::Int => json!({"type": "integer"}),
            Kind::Float => json!({"type": "number"}),
            Kind::IntOrString | Kind::QuotedInt => json!({"type": ["integer", "string"]}),
            Kind::List(item) => json!({"type": "array", "items": self.describe_type(*item)}),
            Kind::Map(item) => json!({"type": "object", "additionalProperties": self.describe_type(*item)}),
            Kind::Struct(shape) => self.describe_struct(shape),
            _ => json!({}),
        };
        match kind {
            Kind::List(Kind::String | Kind::Any) | Kind::Map(Kind::String | Kind::Any) => {
                json!({"anyOf": [schema, {"required": ["format"], "allOf": [refer_to("external")]}]})
            }
            _ => schema,
        }
    }

    fn describe_struct(&mut self, shape: &'static Shape) -> Value {
        // The placeholder ends the recursion of a shape that contains itself.
        if !self.definitions.contains_key(shape.name) {
            self.definitions.insert(shape.name.to_owned(), Value::Null);
            let schema = self.describe_fields(&list_nested_fields(shape));
            self.definitions.insert(shape.name.to_owned(), schema);
        }
        refer_to(shape.name)
    }
}
