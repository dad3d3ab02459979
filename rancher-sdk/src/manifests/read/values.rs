//! Converts YAML nodes to JSON values of a model's types.

use std::collections::HashMap;

use rancher_sdk_core::input::SecretSource;
use rancher_sdk_core::input::yaml::{Content, Node, Scalar};
use rancher_sdk_core::model::{Kind, REDACTED, Shape};
use rancher_sdk_core::spelling::{find_similar, normalize_key};
use serde_json::{Map, Value};

use super::hints::{describe_type_error, find_similar_field, suggest_key_fix};
use crate::manifests::Diagnostic;
use crate::manifests::document::{ExternalValue, Location, Reference, Referent};
use crate::manifests::error::MAX_DIAGNOSTICS;
use crate::manifests::fields::{ManifestField, accepts_driver_config, list_nested_fields};
use crate::manifests::kind::ManifestKind;
use crate::manifests::reference::ReferenceType;
use crate::set::format_pointer;

const MAX_PRINTED_KEY_LENGTH: usize = 80;
/// A shorter enum value, such as `v2`, is too close to other valid values to be called a misspelling.
const MIN_CHECKED_ENUM_LENGTH: usize = 5;

/// An entry of a mapping.
pub(super) struct NamedEntry<'a> {
    pub name: &'a str,
    pub value: &'a Node,
    pub line: usize,
    /// Whether the key is probably the rest of the previous value, as in `{password: ab,cd}`.
    pub follows_comma: bool,
}

impl NamedEntry<'_> {
    /// Returns the part of the key that cannot be a part of a secret, as it is in `{password:secret}`.
    pub fn get_printable_name(&self) -> String {
        let key = self.name.split([':', '=', ' ', '\n']).next().unwrap_or_default();
        if self.follows_comma { REDACTED.to_owned() } else { key.escape_debug().take(MAX_PRINTED_KEY_LENGTH).collect() }
    }
}

/// The position of a value in the file and in the JSON object.
#[derive(Default)]
pub(super) struct Position {
    pub location: Location,
    pub pointer: String,
}

impl Position {
    fn enter_key(&self, entry: &NamedEntry<'_>, wire_key: &str) -> Self {
        let location = Location { key: join_keys(&self.location.key, &entry.get_printable_name()), line: entry.line };
        Self { location, pointer: format!("{}{}", self.pointer, format_pointer(&[wire_key])) }
    }

    fn enter_item(&self, index: usize, item: &Node) -> Self {
        let location = Location { key: format!("{}[{index}]", self.location.key), line: item.line };
        Self { location, pointer: format!("{}/{index}", self.pointer) }
    }
}

fn join_keys(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}

/// The state of reading one document.
#[derive(Default)]
pub(super) struct Reader {
    pub kind: Option<ManifestKind>,
    pub allows_unknown_keys: bool,
    pub requires_only_identity: bool,
    pub diagnostics: Vec<Diagnostic>,
    pub references: Vec<Reference>,
    pub external_values: Vec<ExternalValue>,
    pub namespace_location: Option<Location>,
    pub machine_config_locations: Vec<(String, Location)>,
}

impl Reader {
    /// Lists the entries of the mapping `node`. An explicit key overrides one that `<<` merges.
    pub fn list_entries<'a>(&mut self, node: &'a Node, parent_key: &str) -> Result<Vec<NamedEntry<'a>>, Diagnostic> {
        let mut entries = Vec::<NamedEntry<'a>>::new();
        let mut indexes_by_name = HashMap::new();
        for source in node.list_entries()? {
            let name = source.key.as_scalar().map_or("", |(name, _)| name);
            let entry = NamedEntry {
                name,
                value: source.value,
                line: source.key.line,
                follows_comma: source.key_follows_comma,
            };
            match indexes_by_name.get(name).copied() {
                None => {
                    indexes_by_name.insert(name, (entries.len(), source.merged));
                    entries.push(entry);
                }
                Some((index, true)) => {
                    indexes_by_name.insert(name, (index, source.merged));
                    entries[index] = entry;
                }
                Some(_) if source.merged => {}
                Some((index, false)) => {
                    let key = join_keys(parent_key, &entry.get_printable_name());
                    let diagnostic =
                        Diagnostic::new(key, format!("duplicate of the key on line {}", entries[index].line));
                    let diagnostic = diagnostic.with_line(entry.line);
                    if parent_key.is_empty() && name == "kind" {
                        return Err(diagnostic.with_fix("separate manifests with a line `---`"));
                    }
                    self.report(|| diagnostic.with_fix("remove one of them"));
                }
            }
        }
        Ok(entries)
    }

    /// Reads the `entries` of a struct that has these `fields`.
    pub fn read_fields(
        &mut self,
        fields: &[ManifestField],
        shape: &'static Shape,
        entries: Vec<NamedEntry<'_>>,
        position: &Position,
    ) -> Map<String, Value> {
        let mut object = Map::new();
        // The keys whose absence has been reported already, as a misspelling.
        let mut misspelled_keys = Vec::new();
        for entry in entries {
            match fields.iter().find(|field| field.key == entry.name) {
                Some(_) if matches!(entry.value.as_scalar(), Some((_, Scalar::Null))) => {}
                Some(field) => {
                    let position = position.enter_key(&entry, field.wire_key);
                    let value = self.read_value(field.kind, entry.value, field.reference_type, &position);
                    if field.is_required && value == "" && is_identity_key(field) {
                        self.report(|| position.location.create_diagnostic("expected a non-empty string"));
                    }
                    object.insert(field.wire_key.to_owned(), value);
                }
                None if self.accepts_unknown_key(&entry, fields, shape, position) => {
                    let value = self.read_value(Kind::Any, entry.value, None, &position.enter_key(&entry, entry.name));
                    object.insert(entry.name.to_owned(), value);
                }
                None if self.diagnostics.len() >= MAX_DIAGNOSTICS => {}
                None => {
                    misspelled_keys.extend(find_similar_field(entry.name, fields).map(|(field, _)| field.key));
                    let fix = self.kind.as_ref().map(|kind| suggest_key_fix(&entry, fields, shape, kind));
                    let diagnostic = position.enter_key(&entry, entry.name).location.create_diagnostic("unknown key");
                    self.diagnostics.push(diagnostic.with_optional_fix(fix));
                }
            }
        }
        for field in fields.iter().filter(|field| field.is_required && !misspelled_keys.contains(&field.key)) {
            if !object.contains_key(field.wire_key) && (!self.requires_only_identity || is_identity_key(field)) {
                let diagnostic =
                    Diagnostic::new(join_keys(&position.location.key, field.key), "the required key is missing");
                let fix = (field.key == "cluster").then_some("add it; Rancher's own cluster is `local`");
                self.report(|| diagnostic.with_line(position.location.line).with_optional_fix(fix));
            }
        }
        object
    }

    fn accepts_unknown_key(
        &self,
        entry: &NamedEntry<'_>,
        fields: &[ManifestField],
        shape: &Shape,
        position: &Position,
    ) -> bool {
        let is_driver_config = || {
            position.pointer.is_empty()
                && entry.name.ends_with("Config")
                && matches!(entry.value.content, Content::Map(_))
                && self.kind.as_ref().is_some_and(accepts_driver_config)
                && find_similar_field(entry.name, fields).is_none_or(|(_, distance)| distance > 1)
        };
        // A wire key such as `clusterId` would overwrite the value of the manifest's own key.
        let is_wire_key = fields.iter().any(|field| field.wire_key == entry.name);
        !is_wire_key && (shape.fields.is_empty() || self.allows_unknown_keys || is_driver_config())
    }

    /// Returns `null` after reporting an error.
    pub fn read_value(
        &mut self,
        kind: Kind,
        node: &Node,
        reference_type: Option<ReferenceType>,
        position: &Position,
    ) -> Value {
        match position.pointer.as_str() {
            "/metadata/namespace" | "/namespaceId" => self.namespace_location = Some(position.location.clone()),
            pointer if pointer.ends_with("/machineConfigRef") && matches!(kind, Kind::Struct(_)) => {
                self.machine_config_locations.push((pointer.to_owned(), position.location.clone()));
            }
            _ => {}
        }
        let result = match (kind, &node.content, reference_type) {
            (Kind::List(_) | Kind::Any, Content::List(items), _) => {
                let read_item = |(index, item): (usize, &std::rc::Rc<Node>)| {
                    self.read_value(get_item_kind(kind), item, reference_type, &position.enter_item(index, item))
                };
                Ok(items.iter().enumerate().map(read_item).collect())
            }
            (Kind::String, _, Some(reference_type)) => self.read_reference(node, reference_type, position),
            (_, Content::Map(_), None) => self.read_mapping(kind, node, position),
            _ => self.read_scalar(kind, node, &position.location),
        };
        result.unwrap_or_else(|diagnostic| {
            self.report(|| diagnostic);
            Value::Null
        })
    }

    fn read_mapping(&mut self, kind: Kind, node: &Node, position: &Position) -> Result<Value, Diagnostic> {
        let entries = self.list_entries(node, &position.location.key)?;
        if let Some(mut value) = read_external_value(&entries, kind, position)? {
            if position.pointer == "/values" && self.kind.as_ref().is_some_and(ManifestKind::is_helm_release) {
                value.yaml_kind = Some(Kind::Map(&Kind::Any));
            }
            let value_kind = match kind {
                Kind::List(item) | Kind::Map(item) if value.yaml_kind.is_some() => *item,
                _ => kind,
            };
            if !matches!(value_kind, Kind::String | Kind::Enum(_) | Kind::Any) {
                let message = "from_env and from_file are valid only in place of a string";
                let fix = "for a list or mapping of strings, add `format: yaml`";
                return Err(position.location.create_diagnostic(message).with_fix(fix));
            }
            self.external_values.push(value);
            return Ok(Value::Null);
        }
        match kind {
            Kind::Struct(shape) => Ok(self.read_fields(&list_nested_fields(shape), shape, entries, position).into()),
            Kind::Map(_) | Kind::Any => {
                let read_entry = |entry: NamedEntry<'_>| {
                    let position = position.enter_key(&entry, entry.name);
                    (entry.name.to_owned(), self.read_value(get_item_kind(kind), entry.value, None, &position))
                };
                Ok(entries.into_iter().map(read_entry).collect())
            }
            _ => Err(describe_type_error(kind, node, &position.location)),
        }
    }

    fn read_reference(
        &mut self,
        node: &Node,
        reference_type: ReferenceType,
        position: &Position,
    ) -> Result<Value, Diagnostic> {
        let (scalar, referent) = match &node.content {
            Content::Map(_) => match self.list_entries(node, &position.location.key)?.as_slice() {
                [entry] if entry.name == "id" => (entry.value.as_scalar(), Referent::Id),
                _ => (None, Referent::Id),
            },
            _ => (node.as_scalar(), Referent::Stored),
        };
        let name = scalar.filter(|(_, scalar)| *scalar != Scalar::Null).map_or("", |(text, _)| text.trim());
        if name.is_empty() {
            let message = format!("expected the name of a {}, or `{{id: ID}}`", reference_type.as_kind_name());
            return Err(position.location.create_diagnostic(message));
        }
        let (location, pointer) = (position.location.clone(), position.pointer.clone());
        self.references.push(Reference { location, pointer, reference_type, name: name.to_owned(), referent });
        Ok(name.into())
    }

    /// A string field takes the scalar as it is written, so `1.10` and `no` need no quotes.
    fn read_scalar(&self, kind: Kind, node: &Node, location: &Location) -> Result<Value, Diagnostic> {
        let create_error = || describe_type_error(kind, node, location);
        let (text, scalar) = node.as_scalar().ok_or_else(create_error)?;
        Ok(match (kind, scalar, Scalar::from_plain_text(text)) {
            (Kind::Any, ..) => scalar.to_json(text),
            (_, Scalar::Null, _) => return Err(create_error()),
            (Kind::Enum(values), ..) if !values.contains(&text) && !self.allows_unknown_keys => {
                let is_misspelling = |(value, distance): &(&str, usize)| {
                    *distance == 0 || (*distance == 1 && value.len() >= MIN_CHECKED_ENUM_LENGTH)
                };
                if let Some((value, _)) = find_similar(text, values.iter().copied()).filter(is_misspelling) {
                    return Err(location
                        .create_diagnostic("unknown value")
                        .with_fix(format!("did you mean `{value}`?")));
                }
                text.into()
            }
            (Kind::String | Kind::Enum(_), ..) => text.into(),
            (Kind::Bool, _, Scalar::Bool(value)) => value.into(),
            (Kind::Int, _, Scalar::Int(value)) if text.parse::<i64>().is_ok_and(|decimal| decimal != value) => {
                return Err(create_error());
            }
            (Kind::Int | Kind::Float, _, Scalar::Int(value)) | (Kind::IntOrString, Scalar::Int(value), _) => {
                value.into()
            }
            (Kind::QuotedInt, _, Scalar::Int(value)) => value.to_string().into(),
            (Kind::Float, _, Scalar::Float(value)) if value.is_finite() => value.into(),
            (Kind::IntOrString, Scalar::Text, _) => text.into(),
            _ => return Err(create_error()),
        })
    }

    fn report(&mut self, create_diagnostic: impl FnOnce() -> Diagnostic) {
        if self.diagnostics.len() < MAX_DIAGNOSTICS {
            self.diagnostics.push(create_diagnostic());
        }
    }
}

fn get_item_kind(kind: Kind) -> Kind {
    if let Kind::List(item) | Kind::Map(item) = kind { *item } else { Kind::Any }
}

fn is_identity_key(field: &ManifestField) -> bool {
    matches!(
        field.key,
        "cluster" | "globalRole" | "id" | "metadata" | "name" | "namespace" | "project" | "roleTemplate" | "username"
    )
}

/// Returns `None` if `entries` are those of an ordinary mapping.
fn read_external_value(
    entries: &[NamedEntry<'_>],
    kind: Kind,
    position: &Position,
) -> Result<Option<ExternalValue>, Diagnostic> {
    let Position { location, pointer } = position;
    let is_source_key = |entry: &&NamedEntry<'_>| SecretSource::from_entry(entry.name, "").is_some();
    let Some(source_entry) = entries.iter().find(is_source_key) else {
        // In free-form values, a misspelled key would otherwise be sent as data.
        return match entries {
            [entry] if entry.value.as_scalar().is_some() && entry.name.len() < MAX_PRINTED_KEY_LENGTH => {
                let key = ["from_env", "from_file"].into_iter().find(|key| {
                    entry.name.contains(['_', '-']) && normalize_key(key) == normalize_key(entry.name)
                        || entry.name.starts_with(&format!("{key}:"))
                });
                key.map_or(Ok(None), |key| {
                    Err(location.create_diagnostic("invalid reference").with_fix(format!("write `{{{key}: NAME}}`")))
                })
            }
            _ => Ok(None),
        };
    };
    let name = source_entry.value.as_scalar().filter(|(name, scalar)| *scalar != Scalar::Null && !name.is_empty());
    let source = name.and_then(|(name, _)| SecretSource::from_entry(source_entry.name, name));
    let source = source.ok_or_else(|| location.create_diagnostic(format!("{} takes a string", source_entry.name)))?;
    let (mut is_optional, mut yaml_kind) = (false, None);
    for entry in entries.iter().filter(|entry| entry.name != source_entry.name) {
        match (entry.name, entry.value.as_scalar(), &source) {
            ("optional", Some((_, Scalar::Bool(value))), SecretSource::Variable(_)) => is_optional = value,
            ("format", Some(("yaml", _)), _) => yaml_kind = Some(kind),
            _ => {
                let message = format!("unexpected key `{}` after {}", entry.get_printable_name(), source_entry.name);
                let fix = "a reference takes `format: yaml`, and from_env also takes `optional: true`";
                return Err(location.create_diagnostic(message).with_fix(fix));
            }
        }
    }
    Ok(Some(ExternalValue { location: location.clone(), pointer: pointer.clone(), source, is_optional, yaml_kind }))
}
