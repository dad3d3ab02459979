//! The front end for Pulumi's package schema, in JSON or YAML.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{
    MAX_DEPTH, Package, RESULT_KEY, concat_inputs_and_outputs, create_sorted_enum, create_sorted_struct,
    expand_struct_field, join_id,
};
use crate::model::{Definition, Field, Flag, Type, Types};
use crate::{Diagnostic, Error, Result};

/// Properties are parsed lazily, because the address of a raw value gives its line number for diagnostics.
type Properties<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
struct Schema<'a> {
    name: String,
    #[serde(default)]
    meta: Meta,
    #[serde(default, borrow)]
    provider: Option<Object<'a>>,
    #[serde(default, borrow)]
    resources: BTreeMap<String, Object<'a>>,
    #[serde(default, borrow)]
    functions: BTreeMap<String, Function<'a>>,
    #[serde(default, borrow)]
    types: BTreeMap<String, Object<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    module_format: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    properties: Properties<'a>,
    required: BTreeSet<String>,
    #[serde(borrow)]
    input_properties: Properties<'a>,
    required_inputs: BTreeSet<String>,
    #[serde(rename = "enum")]
    members: Vec<Member>,
    /// The token of the function that implements each method of a resource.
    #[serde(borrow)]
    methods: Properties<'a>,
}

impl Object<'_> {
    fn is_struct(&self) -> bool {
        self.members.is_empty() && matches!(self.kind.as_str(), "" | "object")
    }

    fn is_string_enum(&self) -> bool {
        !self.members.is_empty() && self.kind == "string"
    }
}

#[derive(Deserialize)]
struct Member {
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Function<'a> {
    /// An inline object type, or any type that a property can have.
    #[serde(borrow)]
    inputs: Option<&'a RawValue>,
    /// Has the same forms as `inputs`.
    #[serde(borrow)]
    outputs: Option<&'a RawValue>,
    /// An alternative to `outputs`, with the same forms.
    #[serde(borrow)]
    return_type: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Property {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(rename = "$ref")]
    reference: Option<String>,
    items: Option<Box<Property>>,
    additional_properties: Option<Box<Property>>,
    one_of: Vec<Property>,
    properties: BTreeMap<String, IgnoredAny>,
    #[serde(rename = "const")]
    constant: Option<Value>,
    default: Option<Value>,
    secret: bool,
    deprecation_message: Option<String>,
}

impl Property {
    fn get_depth(&self) -> usize {
        let boxed = self.items.iter().chain(&self.additional_properties).map(AsRef::as_ref);
        boxed.chain(&self.one_of).map(|nested| nested.get_depth() + 1).max().unwrap_or(0)
    }
}

/// Parses the JSON `text`, whose lines are those of the file at `path`.
pub fn parse_package(path: &Path, text: &str) -> Result<Package> {
    let schema = serde_json::from_str(text)
        .map_err(|error| Error::from_invalid_input(path, Some(error.line()), strip_position(&error)))?;
    Reader::new(path, text, &schema).read_package()
}

/// Formats `error` without its position, which is not that in the input file for a fragment or for converted YAML.
fn strip_position(error: &serde_json::Error) -> String {
    error.to_string().trim_end_matches(&format!(" at line {} column {}", error.line(), error.column())).to_owned()
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    line_ends: Vec<usize>,
    schema: &'a Schema<'a>,
    /// The type IDs with the schema's own capitalization.
    type_ids: BTreeSet<String>,
    unrepresented: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    fn new(path: &'a Path, text: &'a str, schema: &'a Schema<'a>) -> Self {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut reader = Self { path, text, line_ends, schema, type_ids: BTreeSet::new(), unrepresented: Vec::new() };
        reader.type_ids = schema.types.keys().map(|token| reader.parse_token(token)).collect();
        reader
    }

    fn read_package(mut self) -> Result<Package> {
        let schema = self.schema;
        let mut package = Package { name: schema.name.clone(), ..Package::default() };
        for (token, object) in &schema.types {
            let definition = if object.is_struct() {
                create_sorted_struct(self.read_fields(&object.properties, &object.required)?)
            } else if object.is_string_enum() {
                let to_string = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                create_sorted_enum(object.members.iter().map(|member| to_string(&member.value)).collect())
            } else {
                // `resolve_reference` replaces any other type with its scalar type, which has no properties.
                if parse_scalar_type(&object.kind).is_err() || !object.properties.is_empty() {
                    let line = object.properties.values().map(|raw| self.find_line(raw)).min();
                    let message = format!("`{token}` is omitted: its `type` is `{}`, expected `object`", object.kind);
                    self.unrepresented.push(Diagnostic::new(self.path, line, message));
                }
                continue;
            };
            self.insert_definition(&mut package.types, self.parse_type_token(token), definition)?;
        }

        let provider = schema.provider.iter().map(|provider| ("Provider".to_owned(), provider));
        let resources: Vec<_> =
            schema.resources.iter().map(|(token, object)| (self.parse_token(token), object)).collect();
        let mut method_ids = BTreeMap::new();
        for (id, object) in provider.chain(resources) {
            for (name, raw) in &object.methods {
                let token: String = self.parse_property(name, raw)?;
                if !schema.functions.contains_key(&token) {
                    let message = format!("the method `{name}` is omitted: the function `{token}` is not defined");
                    self.unrepresented.push(Diagnostic::new(self.path, Some(self.find_line(raw)), message));
                }
                method_ids.insert(token, format!("{id}_{name}"));
            }
            let inputs = self.read_fields(&object.input_properties, &object.required_inputs)?;
            let outputs = self.read_fields(&object.properties, &object.required)?;
            self.insert_definition(&mut package.resources, id, concat_inputs_and_outputs(inputs, outputs))?;
        }

        for (token, function) in &schema.functions {
            let inputs = self.read_function_fields("args", function.inputs, &package.types)?;
            let result = function.return_type.or(function.outputs);
            let outputs = self.read_function_fields(RESULT_KEY, result, &package.types)?;
            let id = method_ids.remove(token).unwrap_or_else(|| self.parse_token(token));
            self.insert_definition(&mut package.lookups, id, concat_inputs_and_outputs(inputs, outputs))?;
        }
        package.unrepresented = self.unrepresented;
        Ok(package)
    }

    /// Reads the inputs or the result of a function. Unless `raw` describes an object, they are the one field `key`.
    fn read_function_fields(&mut self, key: &str, raw: Option<&'a RawValue>, types: &Types) -> Result<Vec<Field>> {
        let Some(raw) = raw else { return Ok(Vec::new()) };
        let keywords: Properties = self.parse_property(key, raw)?;
        let has_keyword = |keyword: &str| keywords.contains_key(keyword);
        // As a result, an object without `properties` is a map. As inputs, it means that there are none.
        let is_typed = has_keyword("type") && key == RESULT_KEY;
        if has_keyword("properties") || !(is_typed || has_keyword("$ref") || has_keyword("oneOf")) {
            let mut object: Object = self.parse_property(key, raw)?;
            // A method's receiver is a resource, and not data.
            object.properties.remove("__self__");
            return self.read_fields(&object.properties, &object.required);
        }
        Ok(expand_struct_field(self.read_field(key, raw, false)?, types))
    }

    /// Converts a token such as `aws:ec2/vpc:Vpc` to an ID such as `ec2.Vpc`.
    fn parse_token(&self, token: &str) -> String {
        let (prefix, name) = token.rsplit_once(':').unwrap_or(("", token));
        let mut module = prefix.split_once(':').map_or("", |(_, module)| module);
        // The only non-default `moduleFormat` in use drops the last segment, which is a file name.
        if self.schema.meta.module_format.as_ref().is_some_and(|format| format.contains('/')) {
            module = module.rsplit_once('/').map_or(module, |(module, _)| module);
        }
        let segments: Vec<_> =
            module.split('/').filter(|part| !["", "index"].contains(part)).map(|part| part.replace('.', "_")).collect();
        join_id(&segments, &name.replace(['.', '/'], "_"))
    }

    /// Capitalizes the name unless that causes a collision. The schema has lowercase type names; TypeScript has none.
    fn parse_type_token(&self, token: &str) -> String {
        let mut capitalized = token.to_owned();
        let name = token.rfind(':').map_or(0, |colon| colon + 1);
        capitalized.get_mut(name..=name).into_iter().for_each(str::make_ascii_uppercase);
        self.parse_token(if self.type_ids.contains(&self.parse_token(&capitalized)) { token } else { &capitalized })
    }

    fn insert_definition(
        &self,
        section: &mut BTreeMap<String, Definition>,
        id: String,
        definition: Definition,
    ) -> Result<()> {
        match section.insert(id.clone(), definition) {
            None => Ok(()),
            Some(_) => Err(Error::from_invalid_input(self.path, None, format!("two tokens map to the same ID `{id}`"))),
        }
    }

    fn find_line(&self, raw: &RawValue) -> usize {
        let offset = raw.get().as_ptr().addr() - self.text.as_ptr().addr();
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    fn create_property_error(&self, key: &str, raw: &RawValue, reason: &str) -> Error {
        Error::from_invalid_input(self.path, Some(self.find_line(raw)), format!("property `{key}`: {reason}"))
    }

    fn parse_property<T: Deserialize<'a>>(&self, key: &str, raw: &'a RawValue) -> Result<T> {
        serde_json::from_str(raw.get()).map_err(|error| self.create_property_error(key, raw, &strip_position(&error)))
    }

    fn read_fields(&mut self, properties: &Properties<'a>, required: &BTreeSet<String>) -> Result<Vec<Field>> {
        properties.iter().map(|(key, raw)| self.read_field(key, raw, required.contains(key))).collect()
    }

    fn read_field(&mut self, key: &str, raw: &'a RawValue, is_required: bool) -> Result<Field> {
        let property: Property = self.parse_property(key, raw)?;
        if property.get_depth() > MAX_DEPTH {
            let reason = format!("the nesting depth exceeds the limit of {MAX_DEPTH}");
            return Err(self.create_property_error(key, raw, &reason));
        }
        let ty = self.convert_type(&property).unwrap_or_else(|reason| {
            self.unrepresented.push(Diagnostic::from_untyped_field(self.path, self.find_line(raw), key, &reason));
            Type::Any
        });
        let field = Field::new(key, ty).with_flags([
            (Flag::Required, is_required && property.default.is_none()),
            (Flag::Secret, property.secret),
            (Flag::Constant, property.constant.is_some()),
            (Flag::Deprecated, property.deprecation_message.is_some()),
        ]);
        Ok(Field { default: property.constant, ..field })
    }

    fn convert_type(&self, property: &Property) -> Result<Type, String> {
        if let Some(reference) = &property.reference {
            return self.resolve_reference(&percent_decode_str(reference).decode_utf8_lossy());
        }
        if !property.one_of.is_empty() {
            return property
                .one_of
                .iter()
                .map(|variant| self.convert_type(variant))
                .collect::<Result<_, _>>()
                .map(Type::Union);
        }
        match (property.kind.as_deref(), &property.items, &property.additional_properties) {
            (Some("array"), Some(items), _) => self.convert_type(items).map(Type::new_list),
            (Some("array"), None, _) => Err("the array type has no `items`".to_owned()),
            (Some("object"), ..) if !property.properties.is_empty() => {
                Err("an object type cannot be inline, and must be defined under `types`".to_owned())
            }
            (Some("object"), _, Some(values)) => self.convert_type(values).map(Type::new_map),
            // In Pulumi, an object without `additionalProperties` is a map of strings.
            (Some("object"), _, None) => Ok(Type::new_map(Type::String)),
            (Some(kind), ..) => parse_scalar_type(kind),
            (None, ..) => Err("the property has no `type`".to_owned()),
        }
    }

    fn resolve_reference(&self, reference: &str) -> Result<Type, String> {
        if matches!(reference, "pulumi.json#/Any" | "pulumi.json#/Json") {
            return Ok(Type::Any);
        }
        let token = reference.strip_prefix("#/types/").unwrap_or_default();
        match self.schema.types.get(token) {
            Some(object) if object.is_struct() || object.is_string_enum() => {
                Ok(Type::Named(self.parse_type_token(token)))
            }
            Some(object) => parse_scalar_type(&object.kind),
            None => Err(format!("the type `{reference}` is not defined in this package")),
        }
    }
}

fn parse_scalar_type(kind: &str) -> Result<Type, String> {
    match kind {
        "string" => Ok(Type::String),
        "boolean" => Ok(Type::Bool),
        "integer" => Ok(Type::Int),
        "number" => Ok(Type::Float),
        other => Err(format!("the type `{other}` is unknown")),
    }
}
