//! The messages and likely fixes of the reader's errors. None quotes a value, which could be a secret.

use std::collections::VecDeque;

use rancher_sdk_core::input::ExpectedType;
use rancher_sdk_core::input::yaml::Node;
use rancher_sdk_core::model::{Kind, Shape};
use rancher_sdk_core::spelling::{find_similar, normalize_key};

use super::values::NamedEntry;
use crate::manifests::Diagnostic;
use crate::manifests::document::Location;
use crate::manifests::fields::{ManifestField, list_nested_fields, list_top_level_fields};
use crate::manifests::kind::ManifestKind;

/// The depth to which a model is searched for a key that is at the wrong indentation level.
const MAX_SEARCH_DEPTH: usize = 4;

pub(super) fn describe_missing_kind(root: &Node, entries: &[NamedEntry<'_>]) -> Diagnostic {
    let diagnostic = Diagnostic::new("kind", "the required key is missing").with_line(root.line);
    match find_similar("kind", entries.iter().map(|entry| entry.name)) {
        Some((key, _)) => diagnostic.with_fix(format!("rename `{}` to `kind`", key.escape_debug())),
        None => diagnostic.with_fix("add it, or move the file out of the manifest directory"),
    }
}

pub(super) fn describe_unknown_kind(name: &str) -> Diagnostic {
    let diagnostic = Diagnostic::new("kind", format!("unknown kind {name:?}"));
    diagnostic.with_fix(match ManifestKind::suggest_name(name) {
        Some(similar) => format!("did you mean `{similar}`?"),
        None => "for a type that has no model, add its `apiVersion`".to_owned(),
    })
}

/// Returns the field that `name` can be a misspelling of, and the edit distance.
pub(super) fn find_similar_field(name: &str, fields: &[ManifestField]) -> Option<(ManifestField, usize)> {
    let (key, distance) = find_similar(name, fields.iter().flat_map(|field| [field.key, field.wire_key]))?;
    Some((*fields.iter().find(|field| field.key == key || field.wire_key == key)?, distance))
}

/// Returns the likely fix for `entry`, whose key is not one of the `fields` of `shape`.
pub(super) fn suggest_key_fix(
    entry: &NamedEntry<'_>,
    fields: &[ManifestField],
    shape: &'static Shape,
    kind: &ManifestKind,
) -> String {
    let format_suggestion = |field: ManifestField| match field.reference_type {
        Some(_) if field.key != field.wire_key => format!("did you mean `{}`, which takes a name?", field.key),
        _ => format!("did you mean `{}`?", field.key),
    };
    if entry.follows_comma {
        return "a comma ends an unquoted value inside `{...}`, so put the value before it in quotes".to_owned();
    }
    if entry.name.contains('\u{A0}') {
        return "replace the non-breaking space in it".to_owned();
    }
    if entry.name.contains([':', '=']) {
        return "a key ends in a colon and a space".to_owned();
    }
    match (find_similar_field(entry.name, fields), find_parent_path(kind, entry.name)) {
        (Some((field, 0)), _) => format_suggestion(field),
        _ if shape.find_field(entry.name).is_some() => "remove it: the server sets it".to_owned(),
        (Some((field, 1)), _) => format_suggestion(field),
        (_, Some(path)) if path.is_empty() => "it belongs at the top level".to_owned(),
        (_, Some(path)) => format!("it belongs under `{path}`"),
        (Some((field, _)), None) => format_suggestion(field),
        (None, None) if normalize_key(entry.name).starts_with("option") => "did you mean `options`?".to_owned(),
        (None, None) => "remove it, or set `options.allowUnknownKeys` if the server has it".to_owned(),
    }
}

/// Returns the path of the outermost mapping of `kind` that has the key `name`.
fn find_parent_path(kind: &ManifestKind, name: &str) -> Option<String> {
    let mut queue = VecDeque::from([(Vec::new(), list_top_level_fields(kind))]);
    while let Some((path, fields)) = queue.pop_front() {
        if fields.iter().any(|field| field.key == name) {
            return Some(path.join("."));
        }
        for field in fields.iter().filter(|_| path.len() < MAX_SEARCH_DEPTH) {
            if let Kind::Struct(shape) | Kind::List(&Kind::Struct(shape)) = field.kind {
                queue.push_back(([path.as_slice(), &[field.key]].concat(), list_nested_fields(shape)));
            }
        }
    }
    None
}

pub(super) fn describe_type_error(kind: Kind, node: &Node, location: &Location) -> Diagnostic {
    let expected = match kind {
        Kind::Bool => ExpectedType::Boolean,
        Kind::Int | Kind::QuotedInt => ExpectedType::Integer,
        Kind::Float => ExpectedType::Number,
        Kind::IntOrString => ExpectedType::IntegerOrString,
        Kind::List(_) => ExpectedType::List,
        Kind::Map(_) | Kind::Struct(_) => ExpectedType::Mapping,
        _ => ExpectedType::String,
    };
    let Diagnostic { message, fix, .. } = expected.describe_mismatch(node);
    location.create_diagnostic(message).with_optional_fix(fix)
}
