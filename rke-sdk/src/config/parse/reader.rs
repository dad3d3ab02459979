//! Converts a YAML tree to the JSON of the models, following rke's rules.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rancher_sdk_core::input::ExpectedType;
use rancher_sdk_core::model::REDACTED;
use serde_json::{Map, Value};

use crate::config::parse::lines::KeyLines;
use crate::config::parse::reference::{SecretReference, SecretSource};
use crate::config::parse::suggestions::suggest_fix;
use crate::config::redact::{Sensitivity, redact_string, truncate_key};
use crate::config::schema::{CLUSTER_SCHEMA, Key, Type, join_key_path};
use crate::config::state_json::get_zero_value;
use crate::config::validate::describe_typographic_character;
use crate::config::validate::mistyped_keys::UnknownKey;
use crate::go_compat::yaml::{Content, Entry, Node, Scalar};
use rancher_sdk_core::input::Diagnostic;

/// The limit on errors and on warnings. Each diagnostic costs a search for its suggested fix.
const MAX_DIAGNOSTICS: usize = 200;
/// The limit on recorded unknown keys, for the direct and for the nested ones separately.
const MAX_UNKNOWN_KEYS: usize = 5000;
const COMMA_FIX: &str = "a comma ends an unquoted value inside `{...}`, so put the value before it in quotes";

#[derive(Default)]
pub(crate) struct Reader {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub lines: KeyLines,
    pub unknown_keys: Vec<UnknownKey>,
    pub references: Vec<SecretReference>,
    nested_key_count: usize,
    resolves_references: bool,
    /// With a custom encryption config, rke converts the whole file to JSON and back before it reads it.
    is_json_normalized: bool,
    /// The nodes that have a warning. An alias repeats a node, which is reported only once.
    warned_nodes: HashSet<*const Node>,
}

/// The key path and the context of a value.
#[derive(Clone, Copy)]
struct ValueLocation<'a> {
    path: &'a str,
    key: &'a str,
    through_json: bool,
    sensitivity: Sensitivity,
}

impl Reader {
    pub(crate) fn new(resolves_references: bool) -> Self {
        Self { resolves_references, ..Self::default() }
    }

    pub(crate) fn read_document(&mut self, root: &Node) -> Value {
        let custom_config = ["services", "kube-api", "secrets_encryption_config", "custom_config"]
            .into_iter()
            .try_fold(root, |block, name| {
                let entries = block.list_entries().ok()?;
                Some(entries.iter().rfind(|entry| entry.key.as_scalar().is_some_and(|(key, _)| key == name))?.value)
            });
        self.is_json_normalized = custom_config.is_some_and(|node| matches!(node.content, Content::Map(_)));
        self.read_value(
            &CLUSTER_SCHEMA,
            root,
            Value::Null,
            ValueLocation { path: "", key: "", through_json: false, sensitivity: Sensitivity::Public },
        )
    }

    /// `previous` is the value of a previous duplicate key: go-yaml merges mappings into it.
    fn read_value(&mut self, kind: &Type, node: &Node, previous: Value, location: ValueLocation<'_>) -> Value {
        let previous = match previous {
            Value::Object(fields) if !self.is_json_normalized && !location.through_json => fields,
            _ => Map::new(),
        };
        let value = match (kind, &node.content) {
            (_, Content::Scalar(_, Scalar::Null)) => Ok(Value::Null),
            (Type::Raw, _) => node.to_json(),
            (Type::Struct(keys), Content::Map(_)) => self.read_struct(keys, node, previous, location),
            (Type::Map(item), Content::Map(_)) => self.read_map(item, node, previous, location),
            (Type::List(item), Content::List(items)) => Ok((items.iter().enumerate())
                .map(|(index, node)| {
                    self.read_item(
                        item,
                        node,
                        ValueLocation { path: &format!("{}[{index}]", location.path), ..location },
                    )
                })
                .collect()),
            _ => match (kind, SecretSource::from_node(node)) {
                (Type::Text, Some(source)) => self.resolve_reference(source, location),
                _ => self.read_scalar(kind, node, location).ok_or_else(|| create_type_error(kind, node)),
            },
        };
        value.unwrap_or_else(|mut error| {
            if self.errors.len() < MAX_DIAGNOSTICS {
                (error.key, error.line) = (location.path.to_owned(), error.line.or(Some(node.line)));
                self.errors.push(error);
            }
            Value::Null
        })
    }

    /// In a list or a map, null is the type's zero value.
    fn read_item(&mut self, kind: &Type, node: &Node, location: ValueLocation<'_>) -> Value {
        self.lines.insert(location.path, node.line);
        match (self.read_value(kind, node, Value::Null, location), kind) {
            (Value::Null, Type::List(_)) => Value::Array(Vec::new()),
            (Value::Null, Type::Map(_) | Type::Struct(_)) => Map::new().into(),
            (Value::Null, _) => get_zero_value(kind),
            (value, _) => value,
        }
    }

    fn read_scalar(&mut self, kind: &Type, node: &Node, location: ValueLocation<'_>) -> Option<Value> {
        let (text, scalar) = node.as_scalar()?;
        match (kind, scalar) {
            (Type::Bool, Scalar::Bool(value)) => Some(value.into()),
            (Type::Int | Type::Float | Type::IntOrText, Scalar::Int(value)) => Some(value.into()),
            (Type::Int | Type::IntOrText, Scalar::Float(value)) if value.abs() < 9e18 => Some((value as i64).into()),
            (Type::Float, Scalar::Float(value)) if value.is_finite() => Some(value.into()),
            (Type::IntOrText, Scalar::Text) | (Type::Quantity | Type::Duration, _) => Some(text.into()),
            (Type::Text, _) => {
                if location.through_json && scalar != Scalar::Text {
                    let message = "must be a string: rke rejects a number or a boolean for this key";
                    self.add_warning(node, || Diagnostic::new(location.path, message).with_fix("put it in quotes"));
                }
                // The `extra_*` keys have their own checks, and multi-line text can be a manifest that contains prose.
                if !text.is_ascii()
                    && !text.contains('\n')
                    && !location.path.contains(".extra_")
                    && let Some(message) = describe_typographic_character(text)
                {
                    self.add_warning(node, || Diagnostic::new(location.path, message).with_fix("retype it in ASCII"));
                }
                Some(self.get_scalar_text(node).into())
            }
            _ => None,
        }
    }

    fn get_scalar_text(&self, node: &Node) -> String {
        match node.as_scalar() {
            Some((text, scalar)) if scalar != Scalar::Null && !self.is_json_normalized => text.to_owned(),
            _ => node.to_normalized_text(),
        }
    }

    fn read_struct(
        &mut self,
        keys: &[Key],
        node: &Node,
        mut fields: Map<String, Value>,
        location: ValueLocation<'_>,
    ) -> Result<Value, Diagnostic> {
        for (name, entry) in self.list_named_entries(node, location)? {
            let Some(key) = keys.iter().find(|key| key.matches(&name)) else {
                self.warn_of_unknown_key(&name, &entry, keys, location);
                if !name.starts_with("x-") {
                    self.record_unknown_key(&name, &entry, location.path, false);
                }
                // The key is preserved for serialization, unless serde would read it as a field.
                if let (false, Ok(value)) = (keys.iter().any(|key| key.json == name), entry.value.to_json()) {
                    fields.insert(name, value);
                }
                continue;
            };
            let path = join_key_path(location.path, key.yaml);
            self.lines.insert(&path, entry.key.line);
            let previous = fields.remove(key.json).unwrap_or_default();
            let sensitivity = location.sensitivity.for_field(key);
            let location = ValueLocation { path: &path, key: key.yaml, through_json: key.is_json_decoded, sensitivity };
            let value = match entry.value.as_scalar() {
                // go-yaml allocates the pointer's target before it resolves these two spellings as null.
                Some(("Null" | "NULL", Scalar::Null))
                    if key.is_pointer && !key.is_json_decoded && !self.is_json_normalized =>
                {
                    get_zero_value(&key.value)
                }
                // An empty `timeout:` in `node_drain_input` counts as set.
                Some((_, Scalar::Null)) if key.is_always_written && matches!(key.value, Type::Int) => {
                    get_zero_value(&key.value)
                }
                _ => self.read_value(&key.value, entry.value, previous, location),
            };
            if !value.is_null() {
                fields.insert(key.json.to_owned(), value);
            }
        }
        Ok(fields.into())
    }

    fn read_map(
        &mut self,
        item: &Type,
        node: &Node,
        mut map: Map<String, Value>,
        location: ValueLocation<'_>,
    ) -> Result<Value, Diagnostic> {
        for (name, entry) in self.list_named_entries(node, location)? {
            // A field of the enclosing struct that is indented too far becomes a key of the map.
            if name.contains('_') && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
                self.record_unknown_key(&name, &entry, location.path, true);
            }
            let path = join_key_path(location.path, get_printable_key(&name, &entry));
            if entry.key_follows_comma {
                self.add_warning(entry.key, || Diagnostic::new(&path, "key with no value").with_fix(COMMA_FIX));
            }
            let sensitivity = location.sensitivity.for_entry(&name);
            let value =
                self.read_item(item, entry.value, ValueLocation { path: &path, key: &name, sensitivity, ..location });
            map.insert(name, value);
        }
        Ok(map.into())
    }

    fn list_named_entries<'a>(
        &mut self,
        node: &'a Node,
        location: ValueLocation<'_>,
    ) -> Result<Vec<(String, Entry<'a>)>, Diagnostic> {
        let entries: Vec<_> =
            node.list_entries()?.into_iter().map(|entry| (self.get_scalar_text(entry.key), entry)).collect();
        let mut line_by_key = HashMap::new();
        for (name, entry) in &entries {
            let previous =
                if entry.merged { line_by_key.get(name).copied() } else { line_by_key.insert(name, entry.key.line) };
            let Some(line) = previous else { continue };
            let merges =
                matches!(entry.value.content, Content::Map(_)) && !self.is_json_normalized && !location.through_json;
            let (effect, fix) = match (entry.merged, merges) {
                (true, _) => ("is merged by a `<<`, which overrides the key", "move the `<<` to the top of the block"),
                (false, true) => ("is a duplicate key, and is merged into the block", "combine the two blocks"),
                (false, false) => ("is a duplicate key, and replaces the value", "remove one of them"),
            };
            let path = join_key_path(location.path, get_printable_key(name, entry));
            self.add_warning(entry.key, || Diagnostic::new(path, format!("{effect} on line {line}")).with_fix(fix));
        }
        Ok(entries)
    }

    fn warn_of_unknown_key(&mut self, name: &str, entry: &Entry<'_>, siblings: &[Key], location: ValueLocation<'_>) {
        // A top-level key that only defines an anchor is intentional.
        if location.path.is_empty() && (entry.value.has_anchor || name.starts_with("x-")) {
            return;
        }
        self.add_warning(entry.key, || {
            let prefix = truncate_key(name);
            let is_field = siblings.iter().any(|key| key.matches(prefix));
            let fix = if name.contains('\u{A0}') {
                Some("replace the non-breaking space in it".to_owned())
            } else if entry.key_follows_comma && !is_field {
                Some(COMMA_FIX.to_owned())
            } else if prefix == name {
                suggest_fix(name, location.path, siblings)
            } else {
                Some("a key ends in a colon and a space".to_owned())
            };
            let path = join_key_path(location.path, if is_field { prefix } else { get_printable_key(name, entry) });
            Diagnostic::new(path, "unknown key, which has no effect").with_optional_fix(fix)
        });
    }

    /// Records a key and the keys inside it, for [`CheckedConfig::find_mistyped_keys`](crate::config::CheckedConfig).
    fn record_unknown_key(&mut self, name: &str, entry: &Entry<'_>, parent_path: &str, is_nested: bool) {
        let direct_key_count = self.unknown_keys.len() - self.nested_key_count;
        if MAX_UNKNOWN_KEYS <= if is_nested { self.nested_key_count } else { direct_key_count } {
            return;
        }
        self.nested_key_count += usize::from(is_nested);
        let (line, name) = (entry.key.line, name.trim_start());
        self.unknown_keys.push(UnknownKey { parent_path: parent_path.into(), name: name.into(), line, is_nested });
        // The keys under an anchor take effect where it is aliased.
        if !entry.value.has_anchor {
            let path = join_key_path(parent_path, get_printable_key(name, entry));
            for child in entry.value.list_entries().unwrap_or_default() {
                self.record_unknown_key(&child.key.to_normalized_text(), &child, &path, true);
            }
        }
    }

    fn add_warning(&mut self, node: &Node, warning: impl FnOnce() -> Diagnostic) {
        if self.warnings.len() < MAX_DIAGNOSTICS && self.warned_nodes.insert(node) {
            self.warnings.push(warning().with_line(node.line));
        }
    }

    fn resolve_reference(&mut self, source: SecretSource, location: ValueLocation<'_>) -> Result<Value, Diagnostic> {
        if !self.resolves_references {
            let message = "`from_env` and `from_file` are not resolved in untrusted input";
            return Err(Diagnostic::new("", message).with_fix("for trusted input, use `ConfigFile::parse_trusted`"));
        }
        let existing =
            self.references.iter().find(|existing| existing.source == source && existing.key == location.key);
        let value = match existing {
            Some(existing) => existing.value.expose().clone(),
            None => source
                .resolve_value(Path::new(""), &|name| std::env::var(name).ok())
                .map_err(|cause| Diagnostic::new("", cause))?,
        };
        let is_in_public_field =
            location.sensitivity == Sensitivity::Public || redact_string(&value, location.sensitivity) == value;
        if existing.is_none_or(|existing| is_in_public_field && !existing.is_in_public_field) {
            let (key, value) = (location.key.to_owned(), value.as_str().into());
            self.references.insert(0, SecretReference { source, key, value, is_in_public_field });
        }
        Ok(value.into())
    }
}

/// Returns the part of a key that cannot belong to a value, as it does in `{password:secret}` and `{password:
/// sec,ret}`.
fn get_printable_key<'a>(name: &'a str, entry: &Entry<'_>) -> &'a str {
    if entry.key_follows_comma { REDACTED } else { truncate_key(name.trim_start()) }
}

fn create_type_error(kind: &Type, node: &Node) -> Diagnostic {
    let expected = match kind {
        Type::Bool => ExpectedType::Boolean,
        Type::Int => ExpectedType::Integer,
        Type::Float => ExpectedType::Number,
        Type::IntOrText => ExpectedType::IntegerOrString,
        Type::List(_) => ExpectedType::List,
        Type::Map(_) | Type::Struct(_) => ExpectedType::Mapping,
        _ => ExpectedType::String,
    };
    expected.describe_mismatch(node)
}
