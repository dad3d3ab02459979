//! Reduces a stored object to a manifest: the fields that a user set, with names for IDs and variables for secrets.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rancher_sdk_core::input::{SecretSource, yaml};
use rancher_sdk_core::model::{Flags, Kind, Model, Shape, redact_url_credentials};
use serde_json::{Map, Value, json};

use super::SelectedObject;
use super::free_form::{FreeFormValues, USER_KEYS, can_be_secret, has_independent_entries, is_free_form_field};
use super::secrets::{Variables, find_terraform_secret};
use super::sensitivity::is_sensitive_entry;
use crate::change::{FieldSchema, is_type_tag};
use crate::manifests::fields::{ManifestField, accepts_driver_config, list_nested_fields, list_top_level_fields};
use crate::manifests::names::{NameQuery, StoredNames};
use crate::manifests::reference::ReferenceType;
use crate::object::is_zero;
use crate::resource::Identity;
use crate::{ApiKind, models, object};

type ShapeGetter = fn() -> &'static Shape;

/// By model: the writable fields that Rancher fills in, that trigger a one-time operation, or that differ by server.
const OMITTED_FIELDS: [(ShapeGetter, &[&str]); 11] = [
    (models::Cluster::shape, &["answers", "desiredAgentImage", "desiredAuthImage"]),
    (models::ClusterDriver::shape, &["builtIn"]),
    (models::ClusterTemplate::shape, &["defaultRevisionId"]),
    (models::ClusterV2Spec::shape, &["clusterAPIConfig", "redeploySystemAgentGeneration"]),
    (models::MachinePool::shape, &["dynamicSchemaSpec"]),
    (models::NodeDriver::shape, &["builtin"]),
    (models::ObjectMeta::shape, &["finalizers", "ownerReferences"]),
    (models::ImportedConfig::shape, &["kubeConfig"]),
    (
        models::RkeConfig::shape,
        &[
            "etcdSnapshotCreate",
            "etcdSnapshotRestore",
            "infrastructureRef",
            "provisionGeneration",
            "rotateCertificates",
            "rotateEncryptionKeys",
        ],
    ),
    (models::SecretV2::shape, &["stringData"]),
    (models::User::shape, &["mustChangePassword", "principalIds"]),
];
const SYSTEM_KEY_PARTS: [&str; 7] = [
    "cattle.io",
    "io.cattle.",
    "kubectl.kubernetes.io/",
    "kubernetes.io/metadata.name",
    "rancher-sdk/",
    "management.rancher.io/",
    "lifecycle.",
];
const ACCOUNT_KEYS: &[&str] = &["accessKey", "certs", "user", "username"];
/// Write-only keys, each with the siblings that show that it has a value: an account, or a key's certificate.
const WRITE_ONLY_INDICATORS: [(&str, &[&str]); 6] = [
    ("clientSecret", &["clientId"]),
    ("key", ACCOUNT_KEYS),
    ("password", ACCOUNT_KEYS),
    ("privateKey", &["appId", "certificate"]),
    ("secretKey", ACCOUNT_KEYS),
    ("serviceAccountPassword", &["serviceAccountDistinguishedName", "serviceAccountUsername"]),
];

/// Converts the objects of one export.
pub(super) struct Converter<'a> {
    pub names: &'a StoredNames,
    pub free_form_values: FreeFormValues,
    pub variables: Variables,
    /// The type and ID of each object that a manifest refers to by name.
    pub referents: BTreeSet<(ReferenceType, String)>,
    pub warnings: Vec<String>,
}

/// The position of a value in the object that is being converted.
#[derive(Clone)]
struct Position<'a> {
    selected: &'a SelectedObject,
    /// The words that name the object in a variable.
    object_words: &'a [&'a str],
    keys: Vec<&'a str>,
    schema: FieldSchema,
    is_secret: bool,
    /// Whether the path includes a free-form field, or a key that is not in the model.
    is_free_form: bool,
    /// Whether the last key is a model's field that is not free-form.
    is_typed_field: bool,
}

impl<'a> Position<'a> {
    fn enter(&self, key: &'a str) -> Self {
        Self {
            keys: [self.keys.as_slice(), &[key]].concat(),
            schema: self.schema.get_entry(key),
            is_typed_field: false,
            ..self.clone()
        }
    }
}

impl Converter<'_> {
    /// Returns the manifest's keys other than `kind`.
    pub fn convert_object(&mut self, selected: &SelectedObject) -> Map<String, Value> {
        let SelectedObject { kind, .. } = selected;
        let stored = self.remove_derived_values(selected);
        let cluster_name = selected.get_cluster_id().and_then(|id| self.names.get_name(ReferenceType::Cluster, id));
        let own_name = object::get_string(&stored, "/username").or_else(|| object::get_name(&stored));
        let project_name = stored["projectId"].as_str().and_then(|id| self.names.get_name(ReferenceType::Project, id));
        let location = [
            cluster_name.filter(|name| Some(*name) != own_name),
            object::get_namespace(&stored).or(project_name),
            own_name,
        ];
        let object_words: Vec<_> =
            [kind.get_name().trim_end_matches("V2")].into_iter().chain(location.into_iter().flatten()).collect();
        let schema = FieldSchema::from_shape(kind.shape);
        let position = Position {
            selected,
            object_words: &object_words,
            keys: Vec::new(),
            schema,
            is_secret: false,
            is_free_form: false,
            is_typed_field: true,
        };
        let mut manifest = self.convert_fields(&list_top_level_fields(kind), kind.shape, &stored, &position);
        for (key, value) in
            stored.as_object().into_iter().flatten().filter(|(key, _)| kind.shape.find_field(key).is_none())
        {
            let is_driver_config = accepts_driver_config(kind) && key.ends_with("Config") && value.is_object();
            let is_envelope = matches!(key.as_str(), "actions" | "id" | "kind" | "links" | "status" | "type");
            if key == "metadata" && !kind.is_modelled() {
                manifest.insert(key.clone(), json!({"name": value["name"], "namespace": value["namespace"]}));
            } else if key == "apiVersion" && !kind.is_modelled() {
                manifest.insert(key.clone(), value.clone());
            } else if (is_driver_config || !kind.is_modelled() && !is_envelope) && !is_zero(value) {
                let position = Position { is_free_form: true, ..position.enter(key) };
                let value_kind = if is_driver_config { Kind::Map(&Kind::Any) } else { Kind::Any };
                manifest.insert(key.clone(), self.convert_value(value_kind, value, &position));
            }
        }
        manifest
    }

    /// Returns the stored object without the values that a fresh server derives, and with its scope as fields.
    fn remove_derived_values(&self, selected: &SelectedObject) -> Value {
        let SelectedObject { kind, terraform_attributes, .. } = selected;
        let mut stored = selected.stored.clone();
        let mut removed_pointers = vec![];
        let mut remove_if =
            |pointer: &'static str, is_derived: bool| removed_pointers.extend(is_derived.then_some(pointer));
        let has_value = |pointer: &str, value: &str| object::get_string(&selected.stored, pointer) == Some(value);
        remove_if("/fleetWorkspaceName", has_value("/fleetWorkspaceName", "fleet-default"));
        remove_if("/_type", has_value("/_type", "Opaque"));
        remove_if("/kind", has_value("/kind", "Opaque"));
        let default_namespace = kind.resource.rules.default_namespace.filter(|_| kind.is_modelled());
        remove_if("/metadata/namespace", default_namespace.is_some_and(|name| has_value("/metadata/namespace", name)));
        remove_if("/metadata", kind.is_in_cluster_namespace());
        // Rancher copies the version of an imported cluster into these. Declaring it would undo the next upgrade.
        remove_if("/k3sConfig", is_zero(&terraform_attributes["k3s_config"]));
        remove_if("/rke2Config", is_zero(&terraform_attributes["rke2_config"]));
        match kind.resource.rules.identity {
            Identity::Binding(_) => {
                let name_parts = object::get_name(&stored).and_then(|name| name.split_once('-'));
                remove_if("/name", name_parts.is_some_and(|(prefix, _)| matches!(prefix, "crtb" | "grb" | "prtb")));
                let user_name = stored["userId"].as_str().and_then(|id| self.names.get_name(ReferenceType::User, id));
                remove_if(
                    "/userPrincipalId",
                    user_name.is_some() && !user_name.is_some_and(|name| has_value("/userPrincipalId", name)),
                );
                remove_if(
                    "/userId",
                    stored["userPrincipalId"].is_string()
                        && user_name.is_none_or(|name| has_value("/userPrincipalId", name)),
                );
            }
            Identity::Fixed(_) => {
                ["/name", "/logoutAllSupported"].into_iter().for_each(|pointer| remove_if(pointer, true))
            }
            _ => {}
        }
        let project = stored["projectId"].as_str().and_then(|id| self.names.get_object(ReferenceType::Project, id));
        for (pointer, default_key) in [
            ("/resourceQuota", "namespaceDefaultResourceQuota"),
            ("/containerDefaultResourceLimit", "containerDefaultResourceLimit"),
        ] {
            let is_inherited = |project: &Value| {
                stored.pointer(pointer).map(strip_type_tags) == Some(strip_type_tags(&project[default_key]))
            };
            remove_if(pointer, project.is_some_and(is_inherited));
        }
        for (parent, key) in removed_pointers.into_iter().filter_map(|pointer| pointer.rsplit_once('/')) {
            stored.pointer_mut(parent).and_then(Value::as_object_mut).map(|parent| parent.remove(key));
        }
        if list_top_level_fields(kind).iter().any(|field| field.wire_key == "clusterId") {
            stored["clusterId"] = selected.get_cluster_id().into();
        }
        stored
    }

    fn convert_fields<'a>(
        &mut self,
        fields: &[ManifestField],
        shape: &Shape,
        stored: &'a Value,
        parent: &Position<'a>,
    ) -> Map<String, Value> {
        let omitted_keys = OMITTED_FIELDS
            .iter()
            .find(|(get_shape, _)| std::ptr::eq(get_shape(), shape))
            .map_or(&[][..], |(_, keys)| keys);
        let mut manifest = Map::new();
        for field in fields.iter().filter(|field| !omitted_keys.contains(&field.wire_key)) {
            let value = &stored[field.wire_key];
            let mut position =
                Position { is_secret: parent.is_secret || field.is_secret(), ..parent.enter(field.wire_key) };
            position.keys.extend(get_variable_name(stored, field.wire_key));
            position.is_free_form = is_free_form_field(field);
            position.is_typed_field =
                !field.has_flags(Flags::FREE_FORM) && get_variable_name(stored, field.wire_key).is_none();
            let converted = match (field.reference_type, value) {
                (_, Value::Object(data)) if field.wire_key == "data" && field.is_secret() => {
                    manifest.extend(self.convert_secret_data(data, &position));
                    continue;
                }
                _ if field.has_flags(Flags::WRITE_ONLY) && is_zero(value) => {
                    self.convert_write_only(field, stored, &position)
                }
                (_, Value::Null) => field.is_required.then(|| create_zero_value(field.kind)),
                _ if is_default(field, value, &position) => None,
                (Some(reference_type), Value::Array(ids)) => {
                    Some(ids.iter().map(|id| self.convert_reference(reference_type, id, &position)).collect())
                }
                (Some(reference_type), id) => Some(self.convert_reference(reference_type, id, &position)),
                (None, Value::Object(entries))
                    if matches!(field.wire_key, "annotations" | "labels") && is_own_metadata(parent) =>
                {
                    let entries = entries.iter().filter(|(key, value)| is_user_entry(key, value));
                    Some(
                        entries
                            .map(|(key, value)| {
                                (key.clone(), self.convert_value(Kind::Any, value, &position.enter(key)))
                            })
                            .collect(),
                    )
                }
                (None, _) => Some(self.convert_value(field.kind, value, &position)),
            };
            // Even if it has only defaults, such a block selects the driver or the type of a cluster.
            let selects_type = field.wire_key == "rkeConfig"
                || field.wire_key.ends_with("EngineConfig")
                || field.has_flags(Flags::DYNAMIC) && value.is_object();
            let is_kept = |value: &Value| field.is_required || selects_type || *value != json!({});
            manifest.extend(converted.filter(is_kept).map(|value| (field.key.to_owned(), value)));
        }
        manifest
    }

    fn convert_value<'a>(&mut self, kind: Kind, value: &'a Value, position: &Position<'a>) -> Value {
        let item_kind = if let Kind::List(item) | Kind::Map(item) = kind { *item } else { Kind::Any };
        let needs_reference = position.is_free_form
            && self.free_form_values == FreeFormValues::Referenced
            && !(value.is_object() && has_independent_entries(kind, &position.keys))
            && can_be_secret(&position.keys, value);
        match (kind, value) {
            _ if needs_reference => self.add_exact_variable(position, value),
            (Kind::Struct(shape), Value::Object(_)) => {
                self.convert_fields(&list_nested_fields(shape), shape, value, position).into()
            }
            (_, Value::Object(entries)) => {
                let convert_entry = |(key, item): (&'a String, &'a Value)| {
                    let mut position = position.enter(key);
                    position.keys.extend(get_variable_name(value, key));
                    (key.clone(), self.convert_value(item_kind, item, &position))
                };
                entries.iter().filter(|(key, item)| !is_type_tag(key, item)).map(convert_entry).collect()
            }
            (_, Value::Array(items)) => {
                let position = Position { schema: position.schema.get_item(), ..position.clone() };
                items.iter().map(|item| self.convert_value(item_kind, item, &position)).collect()
            }
            _ if is_secret_value(value, position) => self.add_exact_variable(position, value),
            _ => value.clone(),
        }
    }

    /// Text goes to `stringData`. Other values stay in base64, since a variable cannot contain them exactly.
    fn convert_secret_data<'a>(&mut self, data: &'a Map<String, Value>, position: &Position<'a>) -> Map<String, Value> {
        let mut maps = json!({});
        for (key, value) in data {
            let encoded = value.as_str().unwrap_or_default();
            let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let at_key = |keys| Position { keys, ..position.clone() };
            match text.filter(|text| is_valid_variable_value(text)) {
                Some(text) if text.is_empty() => maps["stringData"][key] = "".into(),
                Some(text) => maps["stringData"][key] = self.add_variable(&at_key(vec![key]), Some(text)),
                None => maps["data"][key] = self.add_variable(&at_key(vec![key, "base64"]), Some(encoded.to_owned())),
            }
        }
        maps.as_object().cloned().unwrap_or_default()
    }

    /// Returns `None` if the object probably has no value for the write-only `field`.
    fn convert_write_only(&mut self, field: &ManifestField, parent: &Value, position: &Position<'_>) -> Option<Value> {
        if !matches!(field.kind, Kind::String) {
            return None;
        }
        let sibling_strings = parent.as_object().into_iter().flat_map(Map::values).filter_map(Value::as_str);
        let block_names: Vec<_> =
            position.keys.iter().copied().chain(sibling_strings).filter(|name| !name.is_empty()).collect();
        let indicators = WRITE_ONLY_INDICATORS.iter().find(|(key, _)| *key == field.wire_key);
        let has_indicator = indicators.map(|(_, keys)| keys.iter().any(|key| !is_zero(&parent[*key])));
        let is_expected = field.is_required || has_indicator == Some(true);
        // Another block of the resource can have a key of the same name.
        let value = find_terraform_secret(&position.selected.terraform_attributes, field.wire_key, &block_names)
            .filter(|_| is_expected || has_indicator.is_none());
        let exists = value.is_some() || is_expected;
        exists.then(|| self.add_variable(position, value))
    }

    fn convert_reference(&mut self, reference_type: ReferenceType, id: &Value, position: &Position<'_>) -> Value {
        let (names, id) = (self.names, id.as_str().unwrap_or_default());
        let cluster_id = position.selected.get_cluster_id().filter(|_| reference_type == ReferenceType::Project);
        let role_context = names.get_object(reference_type, id).and_then(|role| role["context"].as_str());
        let is_unique = |name: &&str| {
            reference_type.is_predeclared(id)
                || names.find_id(&NameQuery { reference_type, name, cluster_id, role_context }).ok() == Some(id)
        };
        let Some(name) = names.get_name(reference_type, id).filter(is_unique) else {
            let (key, kind_name) = (position.keys.join("."), reference_type.as_kind_name());
            self.warnings.push(format!(
                "{}: {key} is exported as the ID {id:?}, since no {kind_name} with a unique name has that ID",
                position.selected
            ));
            return json!({"id": id});
        };
        if !reference_type.is_predeclared(name) {
            self.referents.insert((reference_type, id.to_owned()));
        }
        name.into()
    }

    /// Returns a reference that resolves to exactly `value`. Its variable is YAML unless `value` is a plain string.
    fn add_exact_variable(&mut self, position: &Position<'_>, value: &Value) -> Value {
        if let Some(text) = value.as_str().filter(|text| is_valid_variable_value(text)) {
            return self.add_variable(position, Some(text.to_owned()));
        }
        let mut reference = self.add_variable(position, Some(yaml::to_yaml(value)));
        reference["format"] = "yaml".into();
        reference
    }

    fn add_variable(&mut self, position: &Position<'_>, value: Option<String>) -> Value {
        let is_container = |key: &&str| matches!(*key, "data" | "metadata" | "rkeConfig" | "spec" | "value" | "values");
        let keys = position.keys.iter().copied().filter(|key| !is_container(key));
        let words: Vec<_> = position.object_words.iter().copied().chain(keys).collect();
        json!({"from_env": self.variables.add(&words, value), "optional": true})
    }
}

/// Whether both an environment variable and a secrets file return `text` unchanged.
fn is_valid_variable_value(text: &str) -> bool {
    SecretSource::preserves_text(text) && !text.contains(['\0', '\r'])
}

/// Returns the name of a `{name, value}` pair, such as an environment variable, if `key` is its value.
fn get_variable_name<'a>(pair: &'a Value, key: &str) -> Option<&'a str> {
    pair["name"].as_str().filter(|_| key == "value" && pair["id"].is_null())
}

fn is_own_metadata(parent: &Position<'_>) -> bool {
    matches!(parent.keys[..], [] | ["metadata"])
}

fn is_user_entry(key: &str, value: &Value) -> bool {
    let is_system_key = SYSTEM_KEY_PARTS.iter().any(|part| key.contains(part));
    (!is_system_key || USER_KEYS.iter().any(|prefix| key.starts_with(prefix))) && value != "system-default"
}

/// Whether a fresh server stores `value` if the manifest omits `field`.
fn is_default(field: &ManifestField, value: &Value, position: &Position<'_>) -> bool {
    let default = field.model_field.and_then(|field| field.server_default);
    // `/v3` replaces an empty value with the default, and Kubernetes does not.
    let overrides_default = position.selected.kind.resource.api_kind == ApiKind::Steve
        && default.is_some_and(|json| json.parse::<Value>().is_ok_and(|default| default != *value));
    !field.is_required && !overrides_default && !value.is_object() && position.schema.is_blank(value)
}

fn is_secret_value(value: &Value, position: &Position<'_>) -> bool {
    let key = position.keys.last().copied().unwrap_or_default();
    if position.is_secret {
        return value.as_str().is_some_and(|text| !text.is_empty());
    }
    let is_identity = matches!(position.keys[..], ["metadata", "name" | "namespace"]);
    match value.as_str() {
        // A model marks the fields that are secrets, so only a URL can hide one in its other fields.
        Some(text) if position.is_typed_field => redact_url_credentials(text) != text,
        _ => !position.is_typed_field && !is_identity && is_sensitive_entry(key, value),
    }
}

fn create_zero_value(kind: Kind) -> Value {
    match kind {
        Kind::Bool => false.into(),
        Kind::Int | Kind::Float | Kind::IntOrString | Kind::QuotedInt => 0.into(),
        Kind::List(_) => json!([]),
        Kind::Any | Kind::Map(_) | Kind::Struct(_) => json!({}),
        _ => "".into(),
    }
}

fn strip_type_tags(value: &Value) -> Value {
    let Value::Object(entries) = value else { return value.clone() };
    let entries = entries.iter().filter(|(key, value)| !is_type_tag(key, value) && !value.is_null());
    entries.map(|(key, value)| (key.clone(), strip_type_tags(value))).collect()
}
