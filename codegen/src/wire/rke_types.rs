//! Reads the table of `cluster.yml`'s types.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::model::{Definition, Field, Flag, Type, Types, unwrap_brackets};
use crate::{Result, files};

#[derive(Deserialize)]
struct Table {
    types: BTreeMap<String, Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    yaml: String,
    json: String,
    #[serde(rename = "type")]
    kind: String,
    always_in_json: bool,
    nullable: bool,
    password: bool,
}

pub fn read_types(path: &Path) -> Result<Types> {
    let table: Table = files::read_json(path)?;
    let definition = |entries: Vec<Entry>| Definition::from_fields(entries.into_iter().map(convert_entry).collect());
    Ok(table.types.into_iter().map(|(id, entries)| (id, definition(entries))).collect())
}

fn convert_entry(entry: Entry) -> Field {
    let yaml_key = (entry.yaml != entry.json).then_some(entry.yaml);
    let flags =
        [(Flag::Secret, entry.password), (Flag::Nullable, entry.nullable), (Flag::AlwaysWritten, entry.always_in_json)];
    Field { yaml_key, ..Field::new(entry.json, convert_type(&entry.kind)).with_flags(flags) }
}

fn convert_type(kind: &str) -> Type {
    match (kind, unwrap_brackets(kind, "array"), unwrap_brackets(kind, "map")) {
        (_, Some(item), _) => Type::new_list(convert_type(item)),
        (_, _, Some(item)) => Type::new_map(convert_type(item)),
        ("string", ..) => Type::String,
        ("bool", ..) => Type::Bool,
        ("int" | "int32" | "int64", ..) => Type::Int,
        ("float64", ..) => Type::Float,
        // The table has no definitions for the types that come from Kubernetes.
        _ if kind.starts_with("k8s.io/") => Type::Any,
        (id, ..) => Type::Named(id.to_owned()),
    }
}
