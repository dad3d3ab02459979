//! Extracts selected methods, and the schemas that they refer to, from a Google discovery document.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::format_compact_json;
use crate::{Error, Result, files};

pub fn extract_methods(path: &Path, method_ids: &[String]) -> Result<String> {
    let mut document: Value = files::read_json(path)?;
    remove_descriptions(&mut document);
    let mut methods = Map::new();
    for id in method_ids {
        let method = collect_objects(&document["resources"])
            .into_iter()
            .find(|object| object.get("id").is_some_and(|candidate| candidate == id));
        methods.insert(
            id.clone(),
            method
                .ok_or_else(|| Error::from_invalid_input(path, None, format!("the method `{id}` does not exist")))?
                .clone()
                .into(),
        );
    }
    let methods = Value::Object(methods);
    let mut schemas = Map::new();
    let mut pending = vec![&methods];
    while let Some(value) = pending.pop() {
        for name in collect_objects(value).into_iter().filter_map(|object| object.get("$ref")?.as_str()) {
            if schemas.insert(name.to_owned(), document["schemas"][name].clone()).is_none() {
                pending.push(&document["schemas"][name]);
            }
        }
    }
    Ok(format_compact_json(&json!({"revision": document["revision"], "methods": methods, "schemas": schemas})))
}

/// Returns every object in `value`, at any depth.
fn collect_objects(value: &Value) -> Vec<&Map<String, Value>> {
    value.as_object().map_or_else(Vec::new, |object| {
        std::iter::once(object).chain(object.values().flat_map(collect_objects)).collect()
    })
}

fn remove_descriptions(value: &mut Value) {
    if let Some(object) = value.as_object_mut() {
        // A property named `description` is an object, and is kept.
        object.retain(|key, value| value.is_object() || !["description", "enumDescriptions"].contains(&key.as_str()));
        object.values_mut().for_each(remove_descriptions);
    }
}
