//! Renders a package as TypeScript declarations.

use crate::Package;
use crate::model::{Definition, Field, Flag, Type};
use crate::naming::to_pascal_case;

const HEADER: &str = "// Written by `codegen import`.\nimport * as pulumi from \"@pulumi/pulumi\";\n";

/// Returns the name and content of each file. All types of `package` must be structs, with resources in one module.
pub fn render_files(package: &Package) -> impl Iterator<Item = (&'static str, String)> {
    let mut index = format!("{HEADER}import * as inputs from \"./types/input\";\n");
    for (id, resource) in &package.resources {
        let (name, (inputs, outputs)) = (strip_module(id), render_members(resource));
        let constructor = format!("    constructor(name: string, args: {name}Args);\n");
        index += &format!("\nexport declare class {name} extends pulumi.CustomResource {{\n{outputs}{constructor}}}\n");
        index += &format!("export interface {name}Args {{\n{inputs}}}\n");
    }
    for (id, lookup) in &package.lookups {
        let (name, (inputs, outputs)) = (strip_module(id), render_members(lookup));
        let stem = to_pascal_case(name);
        index += &format!("\nexport declare function {name}(args: {stem}Args): Promise<{stem}Result>;\n");
        index +=
            &format!("export interface {stem}Args {{\n{inputs}}}\nexport interface {stem}Result {{\n{outputs}}}\n");
    }
    let mut types = format!("{HEADER}import * as inputs from \"./input\";\n");
    for (id, definition) in &package.types {
        types += &format!("\nexport interface {} {{\n{}}}\n", strip_module(id), render_members(definition).0);
    }
    [("index.d.ts", index), ("types/input.d.ts", types)].into_iter()
}

fn strip_module(id: &str) -> &str {
    id.rsplit('.').next().unwrap_or(id)
}

/// Renders the input members and the output-only members of `definition`, in that order.
fn render_members(definition: &Definition) -> (String, String) {
    let members = |read_only| {
        definition.fields().iter().filter(|field| field.is_read_only() == read_only).map(render_member).collect()
    };
    (members(false), members(true))
}

fn render_member(field: &Field) -> String {
    let tag = |flag, tag| if field.has_flag(flag) { format!("    /** @{tag} */\n") } else { String::new() };
    let tags = (tag(Flag::Deprecated, "deprecated") + &tag(Flag::Secret, "secret")).replace(" */\n    /**", "\n     *");
    let modifier = if field.is_read_only() { "readonly " } else { "" };
    let optional = if field.has_flag(Flag::Required) || field.is_read_only() { "" } else { "?" };
    let is_identifier = field.key.starts_with(char::is_alphabetic) && field.key.chars().all(char::is_alphanumeric);
    let key = if is_identifier { field.key.clone() } else { serde_json::Value::from(field.key.as_str()).to_string() };
    format!("{tags}    {modifier}{key}{optional}: {};\n", render_type(&field.ty))
}

fn render_type(ty: &Type) -> String {
    match ty {
        Type::String | Type::QuotedInt => "string".to_owned(),
        Type::Bool => "boolean".to_owned(),
        Type::Int | Type::Float => "number".to_owned(),
        Type::IntOrString => "(number | string)".to_owned(),
        Type::Any => "any".to_owned(),
        Type::List(item) => format!("{}[]", render_type(item)),
        Type::Map(item) => format!("{{ [key: string]: {} }}", render_type(item)),
        Type::Named(id) => format!("inputs.{}", strip_module(id)),
        Type::Union(variants) => format!("({})", variants.iter().map(render_type).collect::<Vec<_>>().join(" | ")),
    }
}
