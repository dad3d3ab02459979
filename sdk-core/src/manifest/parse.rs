//! Parses a multi-document YAML manifest into objects.

use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::get_string;

/// The error for an invalid manifest. It has no source and never quotes the input, which can contain secrets.
#[derive(Clone, Debug, thiserror::Error)]
#[error("invalid manifest: {0}")]
pub struct ParseError(String);

impl ParseError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// Parses the objects of a manifest, in order. Lists are flattened, and empty documents are skipped.
///
/// # Errors
/// If `yaml` is malformed, or an object has no `apiVersion`, `kind` or `metadata.name`.
pub fn parse_manifest(yaml: &str) -> Result<Vec<Value>, ParseError> {
    // These options match the Go parser that kubectl uses, in which `defaultMode: 0644` is octal.
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        strict_indentation: false,
        with_snippet: false,
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options).map_err(|error| {
        ParseError(match error.location() {
            Some(location) => {
                format!("the YAML is malformed or too large at line {}, column {}", location.line(), location.column())
            }
            None => "the YAML is malformed or too large".to_owned(),
        })
    })?;
    let mut objects = Vec::new();
    documents.into_iter().for_each(|document| flatten_lists(document, &mut objects));
    for (index, object) in objects.iter().enumerate() {
        for key in ["apiVersion", "kind", "metadata/name"] {
            if matches!(get_string(object, &format!("/{key}")), "" | "." | "..") {
                return Err(ParseError(format!("object {} has no {}", index + 1, key.replace('/', "."))));
            }
        }
    }
    Ok(objects)
}

fn flatten_lists(mut document: Value, objects: &mut Vec<Value>) {
    let is_list = get_string(&document, "/kind").ends_with("List");
    if let Some(items) = document.get_mut("items").and_then(Value::as_array_mut).filter(|_| is_list) {
        items.drain(..).for_each(|item| flatten_lists(item, objects));
    } else if !document.is_null() {
        objects.push(document);
    }
}
