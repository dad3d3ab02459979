//! Wire schemas: the keys, nesting and types that servers use, in one compact file for all server versions.

mod discovery;
mod norman;
mod openapi;
mod rke_types;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::model::{Body, Definition, Field, Flag, Types};
use crate::{Result, files};

/// The kinds of upstream file that describe a wire format.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Norman,
    Openapi,
    RkeTypes,
    Discovery,
}

impl Format {
    pub fn read_types(self, path: &Path) -> Result<Types> {
        match self {
            Self::Norman => norman::read_types(path),
            Self::Openapi => openapi::read_types(path),
            Self::RkeTypes => rke_types::read_types(path),
            Self::Discovery => discovery::read_types(path),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SchemaFile {
    structs: BTreeMap<String, Vec<Field>>,
    enums: BTreeMap<String, Vec<String>>,
}

pub fn load_schema(path: &Path) -> Result<Types> {
    let file: SchemaFile = files::read_json(path)?;
    let structs = file.structs.into_iter().map(|(id, fields)| (id, Definition::from_fields(fields)));
    Ok(structs.chain(file.enums.into_iter().map(|(id, values)| (id, Definition::new(Body::Enum(values))))).collect())
}

/// Renders the file that [`load_schema`] reads, with one field per line so that a new version gives a readable diff.
pub fn render_schema(types: &Types) -> String {
    let (mut structs, mut enums) = (Vec::new(), Vec::new());
    for (id, definition) in types {
        let id = to_json(id);
        if let Body::Enum(values) = &definition.body {
            enums.push(format!("  {id}: {}", to_json(values)));
        } else {
            let fields: Vec<_> = definition.fields().iter().map(|field| format!("\n    {}", to_json(field))).collect();
            structs.push(format!("  {id}: [{}\n  ]", fields.join(",")));
        }
    }
    format!("{{\"structs\": {{\n{}\n}}, \"enums\": {{\n{}\n}}}}\n", structs.join(",\n"), enums.join(",\n"))
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("strings and fields are serializable as JSON")
}

/// Merges `newer` into `types`. A field of `newer` replaces the existing one, but is required only if both are.
pub fn merge_types(types: &mut Types, newer: Types) {
    for (id, definition) in newer {
        let existing = types.entry(id).or_insert_with(|| definition.clone());
        match (&mut existing.body, definition.body) {
            (Body::Enum(existing), Body::Enum(values)) => {
                let added: Vec<_> = values.into_iter().filter(|value| !existing.contains(value)).collect();
                existing.extend(added);
            }
            (Body::Struct(existing), Body::Struct(body)) => {
                body.fields.into_iter().for_each(|field| merge_field(&mut existing.fields, field))
            }
            (existing, body) => *existing = body,
        }
    }
}

fn merge_field(fields: &mut Vec<Field>, mut newer: Field) {
    let Some(existing) = fields.iter_mut().find(|field| field.key == newer.key) else { return fields.push(newer) };
    if !existing.has_flag(Flag::Required) {
        newer.flags.remove(&Flag::Required);
    }
    newer.flags.extend(existing.has_flag(Flag::Secret).then_some(Flag::Secret));
    *existing = newer;
}

/// Merges the schemas of `servers`, which are ordered oldest first, and records which versions have each field.
pub fn merge_versions(servers: &[(String, Types)]) -> Types {
    let mut merged = Types::new();
    for (_, types) in servers {
        merge_types(&mut merged, types.clone());
    }
    for (id, definition) in &mut merged {
        for field in definition.fields_mut() {
            let has_field =
                |types: &Types| types.get(id).is_some_and(|definition| definition.find_field(&field.key).is_some());
            let versions: Vec<_> =
                servers.iter().filter(|(_, types)| has_field(types)).map(|(version, _)| version.clone()).collect();
            if versions.len() < servers.len() {
                field.only_in = versions;
            }
        }
    }
    merged
}

/// Registers an enum or struct that a schema declares inside a field, and returns its type.
fn define_inline(types: &mut Types, id: &str, definition: Definition) -> crate::model::Type {
    types.insert(id.to_owned(), definition);
    crate::model::Type::Named(id.to_owned())
}
