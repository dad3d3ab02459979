//! Converts the YAML of one file to [`Document`]s, and checks each against its model.

mod hints;
mod options;
mod values;

use std::path::Path;
use std::sync::Arc;

use rancher_sdk_core::input::MAX_FILE_BYTES;
use rancher_sdk_core::input::yaml::{self, Content, Node, Scalar};
use rancher_sdk_core::model::Kind;
use serde_json::{Map, Value};

pub(super) use self::options::{DEPENDS_ON_KEY, OPTION_FLAGS};
use self::values::{NamedEntry, Position, Reader};
use super::document::{Document, Location};
use super::error::MAX_DIAGNOSTICS;
use super::fields::list_top_level_fields;
use super::kind::{ManifestKind, SET_KIND};
use super::{Diagnostic, FileDiagnostic};
use crate::resource::{Identity, ResourceKind};
use crate::{ApiKind, object};

#[derive(Default)]
pub(super) struct ParsedFile {
    pub documents: Vec<Document>,
    /// The name in each manifest of kind `Set`, with its file and line.
    pub set_names: Vec<(String, Arc<Path>, usize)>,
    pub diagnostics: Vec<FileDiagnostic>,
    /// Whether a document is missing from `documents` because of an error, so that references to it would fail too.
    pub is_incomplete: bool,
}

impl ParsedFile {
    pub fn from_error(path: &Path, diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![FileDiagnostic::new(path, diagnostic)], is_incomplete: true, ..Self::default() }
    }

    fn read_document(&mut self, path: &Arc<Path>, root: &Node, reader: &mut Reader) -> Result<(), Diagnostic> {
        if !matches!(root.content, Content::Map(_)) {
            let diagnostic = Diagnostic::at_line(root.line, "a manifest must be a mapping with the key `kind`");
            return Err(diagnostic.with_fix("separate manifests with a line `---`"));
        }
        let mut entries = reader.list_entries(root, "")?;
        // A key with this prefix only carries an anchor.
        entries.retain(|entry| !entry.name.starts_with("x-"));
        let kind_name =
            take_string(&mut entries, "kind")?.ok_or_else(|| hints::describe_missing_kind(root, &entries))?;
        let api_version = take_string(&mut entries, "apiVersion")?;
        let kind = match (&api_version, ManifestKind::find(&kind_name.0)) {
            (None, None) if kind_name.0 == SET_KIND => {
                let name = read_set_name(entries, root.line)?;
                self.set_names.push((name, path.clone(), root.line));
                return Ok(());
            }
            (None, Some(kind)) => kind.clone(),
            (None, None) => return Err(hints::describe_unknown_kind(&kind_name.0).with_line(kind_name.1)),
            // These names are the SDK's own, so no API group has them.
            (Some((_, line)), Some(kind)) if kind_name.0.ends_with("V2") || kind.is_machine_config() => {
                let diagnostic = Diagnostic::new("apiVersion", format!("the kind {} takes no apiVersion", kind_name.0));
                return Err(diagnostic.with_line(*line).with_fix("remove it"));
            }
            (Some((api_version, _)), _) => ManifestKind::from_api_version(api_version, &kind_name.0),
        };
        let options = take_entry(&mut entries, "options").map(|entry| options::read_options(reader, &entry));
        let options = options.transpose()?.unwrap_or_default();
        reader.allows_unknown_keys = options.allows_unknown_keys;
        // These manifests only identify an object, or disable it.
        let is_disabled = matches!(kind.resource.rules.identity, Identity::Fixed(_))
            && entries.iter().any(|entry| {
                entry.name == "enabled" && matches!(entry.value.as_scalar(), Some((_, Scalar::Bool(false))))
            });
        reader.requires_only_identity = options.is_existing || options.is_released || is_disabled;
        reader.kind = Some(kind.clone());
        let position = Position { location: Location { key: String::new(), line: root.line }, pointer: String::new() };
        let mut object = reader.read_fields(&list_top_level_fields(&kind), kind.shape, entries, &position);
        if let (Some((api_version, _)), false, ApiKind::Steve) =
            (api_version, kind.is_modelled(), kind.resource.api_kind)
        {
            object.extend([("apiVersion".to_owned(), api_version.into()), ("kind".to_owned(), kind_name.0.into())]);
        }
        let document = Document {
            file: path.clone(),
            line: root.line,
            object: add_defaults(&kind, object),
            kind,
            references: std::mem::take(&mut reader.references),
            external_values: std::mem::take(&mut reader.external_values),
            options,
            namespace_location: reader.namespace_location.take(),
            machine_config_locations: std::mem::take(&mut reader.machine_config_locations),
            dependencies: Default::default(),
        };
        if reader.diagnostics.is_empty() {
            reader.diagnostics.extend(check_identity(&document).err());
        }
        self.documents.push(document);
        Ok(())
    }
}

/// Parses the `content` of the file at `path`.
pub(super) fn parse_file(path: &Path, content: &[u8]) -> ParsedFile {
    if content.len() > MAX_FILE_BYTES {
        let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return ParsedFile::from_error(path, Diagnostic::new("", message));
    }
    let roots = match yaml::decode_text(content).and_then(|text| yaml::parse_documents(&text)) {
        Ok(roots) => roots,
        Err(diagnostic) => return ParsedFile::from_error(path, diagnostic),
    };
    let (mut file, path) = (ParsedFile::default(), Arc::from(path));
    for root in roots.iter().filter(|root| !matches!(root.as_scalar(), Some((_, Scalar::Null)))) {
        let mut reader = Reader::default();
        let error = file.read_document(&path, root, &mut reader).err();
        file.is_incomplete |= error.is_some();
        let diagnostics = reader.diagnostics.into_iter().chain(error);
        file.diagnostics.extend(diagnostics.map(|diagnostic| FileDiagnostic::new(&path, diagnostic)));
        if file.diagnostics.len() >= MAX_DIAGNOSTICS {
            file.is_incomplete = true;
            break;
        }
    }
    file
}

/// Parses the YAML text of a `from_env` or `from_file` value as `kind`.
pub(super) fn parse_external_yaml(text: &str, kind: Kind) -> Result<Value, Diagnostic> {
    let mut reader = Reader::default();
    let mut roots = yaml::parse_documents(text)?;
    roots.retain(|root| !matches!(root.as_scalar(), Some((_, Scalar::Null))));
    let value = match (roots.as_slice(), kind) {
        ([], Kind::Map(_)) => Map::new().into(),
        ([], _) => return Err(Diagnostic::new("", "expected a value")),
        ([root], _) => {
            let location = Location { key: String::new(), line: root.line };
            reader.read_value(kind, root, None, &Position { location, pointer: String::new() })
        }
        ([_, second, ..], _) => return Err(Diagnostic::at_line(second.line, "expected one YAML document")),
    };
    if !reader.external_values.is_empty() {
        return Err(Diagnostic::new("", "from_env and from_file cannot be nested"));
    }
    reader.diagnostics.pop().map_or(Ok(value), Err)
}

fn take_entry<'a>(entries: &mut Vec<NamedEntry<'a>>, name: &str) -> Option<NamedEntry<'a>> {
    entries.iter().position(|entry| entry.name == name).map(|index| entries.remove(index))
}

/// Removes the entry `name`, and returns its value and line.
fn take_string(entries: &mut Vec<NamedEntry<'_>>, name: &str) -> Result<Option<(String, usize)>, Diagnostic> {
    let Some(entry) = take_entry(entries, name) else { return Ok(None) };
    match entry.value.as_scalar() {
        Some((text, scalar)) if scalar != Scalar::Null && !text.trim().is_empty() => {
            Ok(Some((text.trim().to_owned(), entry.line)))
        }
        _ => Err(Diagnostic::new(name, "expected a non-empty string").with_line(entry.line)),
    }
}

fn read_set_name(mut entries: Vec<NamedEntry<'_>>, line: usize) -> Result<String, Diagnostic> {
    let name = take_string(&mut entries, "name")?;
    if let Some(entry) = entries.first() {
        let diagnostic = Diagnostic::new(entry.get_printable_name(), "unknown key").with_line(entry.line);
        return Err(diagnostic.with_fix("a Set has only `kind` and `name`"));
    }
    name.map(|(name, _)| name).ok_or_else(|| Diagnostic::new("name", "the required key is missing").with_line(line))
}

fn add_defaults(kind: &ManifestKind, fields: Map<String, Value>) -> Value {
    let mut object = Value::Object(fields);
    if kind.is_in_cluster_namespace() && object::get_name(&object).is_none() {
        object["metadata"]["name"] = "clusterproxyconfig".into();
    }
    // The manifest is the whole declaration, so a release that no longer has `values` is reset to the chart's.
    if kind.is_helm_release() && object.get("values").is_none() {
        object["values"] = Map::new().into();
    }
    object
}

/// Checks the keys that identify the object, where a model does not mark them as required.
fn check_identity(document: &Document) -> Result<(), Diagnostic> {
    let Document { kind, object, line, .. } = document;
    let rules = kind.resource.rules;
    let create_error = |key: &str| Diagnostic::new(key, "the required key is missing").with_line(*line);
    let identity_pointers = ["/id", "/metadata/name", "/metadata/namespace", "/name", "/namespace", "/namespaceId"];
    for value in &document.external_values {
        let is_username = value.pointer == "/username" && kind.get_model_kind() == ResourceKind::User;
        if is_username || identity_pointers.contains(&value.pointer.as_str()) {
            return Err(value.location.create_diagnostic("a key that identifies the object must be a literal string"));
        }
    }
    match (rules.identity, kind.resource.api_kind) {
        _ if kind.is_helm_release() => {
            let is_included = document.external_values.iter().any(|value| value.pointer == "/values");
            if !is_included && !object["values"].is_object() {
                let diagnostic = Diagnostic::new("values", "expected a mapping").with_line(*line);
                return Err(diagnostic.with_fix("remove the `|` after `values:`, or write `{from_file: PATH}`"));
            }
        }
        (Identity::Binding(_), _) if !Identity::SUBJECT_KEYS.iter().any(|key| object[*key].is_string()) => {
            return Err(create_error("user").with_fix("set `user`, `userPrincipalId` or `groupPrincipalId`"));
        }
        (_, ApiKind::Steve) if object::get_string(object, "/metadata/name").is_none() => {
            return Err(create_error("metadata.name"));
        }
        (_, ApiKind::Steve) if rules.namespaced == Some(true) && !kind.is_in_cluster_namespace() => {
            document.get_namespace().ok_or_else(|| create_error("metadata.namespace"))?;
        }
        (Identity::Untyped, ApiKind::Norman) if object::get_name(object).is_none() => return Err(create_error("name")),
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const TEXT_PATTERN: &str = "([ a0:#'\"\n\r\t\0\u{85}\u{FEFF}é-]|no|null|1e3|---){0,6}";

    fn generate_value() -> impl Strategy<Value = Value> {
        let numbers = prop_oneof![any::<i64>().prop_map(Value::from), Just(Value::from(0.25))];
        let scalars = prop_oneof![TEXT_PATTERN.prop_map(Value::from), numbers, any::<bool>().prop_map(Value::from)];
        scalars.prop_recursive(3, 16, 3, |inner| {
            let entries = prop::collection::vec((TEXT_PATTERN, inner.clone()), 0..3);
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), entries.prop_map(Value::from_iter)]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn exported_yaml_round_trips_through_variable(value in generate_value()) {
            let source = rancher_sdk_core::input::SecretSource::Variable("A".to_owned());
            let text = source.resolve_value(Path::new(""), &|_| Some(yaml::to_yaml(&value))).unwrap();
            prop_assert_eq!(parse_external_yaml(&text, Kind::Any), Ok(value));
        }
    }
}
