//! The Go types of `cluster.yml`: the models' shapes, plus the Kubernetes types that the models leave untyped.

use std::sync::LazyLock;

use rancher_sdk_core::model::{Field, Flags, Kind, Model};

use crate::models::ClusterConfig;

pub(crate) static CLUSTER_SCHEMA: LazyLock<Type> =
    LazyLock::new(|| Type::from_kind(Kind::Struct(ClusterConfig::shape()), false));

const KUBERNETES_TYPES: &str = include_str!("kubernetes_types.txt");

pub(crate) enum Type {
    Text,
    Bool,
    Int,
    Float,
    IntOrText,
    Quantity,
    Duration,
    /// Any value, preserved unchanged.
    Raw,
    List(Box<Type>),
    Map(Box<Type>),
    Struct(Vec<Key>),
}

pub(crate) struct Key {
    pub json: &'static str,
    pub yaml: &'static str,
    pub value: Type,
    /// Written to the state even when empty.
    pub is_always_written: bool,
    /// Whether the Go field is a pointer, so that its zero value differs from its absence.
    pub is_pointer: bool,
    pub is_secret: bool,
    /// Whether rke decodes the value as JSON: a duplicate block replaces the previous one, and a number is not a
    /// string.
    pub is_json_decoded: bool,
    /// Whether the key matches in any case, as with Go's JSON decoder.
    pub is_case_insensitive: bool,
}

impl Type {
    pub(crate) fn keys(&self) -> &[Key] {
        match self {
            Self::Struct(keys) => keys,
            _ => &[],
        }
    }

    /// The type of a list's items or a map's values. Everything inside a raw value is raw.
    pub(crate) fn get_item_type(&self) -> &Self {
        match self {
            Self::List(item) | Self::Map(item) => item,
            _ => &Self::Raw,
        }
    }

    fn from_kind(kind: Kind, in_json: bool) -> Self {
        match kind {
            Kind::String | Kind::Enum(_) => Self::Text,
            Kind::Bool => Self::Bool,
            Kind::Int | Kind::QuotedInt => Self::Int,
            Kind::Float => Self::Float,
            Kind::IntOrString => Self::IntOrText,
            Kind::List(item) => Self::List(Self::from_kind(*item, in_json).into()),
            Kind::Map(item) => Self::Map(Self::from_kind(*item, in_json).into()),
            Kind::Struct(shape) => {
                Self::Struct(shape.fields.iter().map(|field| Key::from_field(field, in_json)).collect())
            }
            _ => Self::Raw,
        }
    }

    /// Parses a type name of `kubernetes_types.txt`.
    fn from_name(name: &'static str, any_case: bool) -> Self {
        if let Some(item) = name.strip_prefix("[]") {
            return Self::List(Self::from_name(item, any_case).into());
        }
        match name {
            "text" => Self::Text,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "quantity" => Self::Quantity,
            "duration" => Self::Duration,
            "map" => Self::Map(Self::Text.into()),
            _ => KUBERNETES_TYPES
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(" ="))
                .map_or(Self::Raw, |keys| {
                    Self::Struct(keys.split_whitespace().map(|key| Key::from_declaration(key, any_case)).collect())
                }),
        }
    }
}

impl Key {
    fn from_field(field: &'static Field, in_json: bool) -> Self {
        let kubernetes_type = match (field.key, field.kind) {
            ("policy", _) => Some(Type::from_name("AuditPolicy", false)),
            ("admissionConfiguration", _) => Some(Type::from_name("AdmissionConfiguration", false)),
            ("customConfig", _) => Some(Type::from_name("EncryptionConfiguration", true)),
            ("configuration", Kind::Any) => Some(Type::from_name("EventRateLimits", true)),
            ("extraEnvs", _) => Some(Type::from_name("[]EnvVar", true)),
            ("extraVolumes", _) => Some(Type::from_name("[]Volume", true)),
            ("extraVolumeMounts", _) => Some(Type::from_name("[]VolumeMount", true)),
            _ => None,
        };
        let contains_json = in_json || field.key == "updateStrategy";
        Self {
            json: field.key,
            yaml: if in_json { field.key } else { field.yaml_key },
            is_always_written: field.has_flags(Flags::ALWAYS_WRITTEN),
            is_pointer: field.has_flags(Flags::NULLABLE) || matches!(field.kind, Kind::IntOrString),
            is_secret: field.has_flags(Flags::SECRET),
            is_json_decoded: contains_json || kubernetes_type.is_some(),
            is_case_insensitive: in_json,
            value: kubernetes_type.unwrap_or_else(|| Type::from_kind(field.kind, contains_json)),
        }
    }

    fn from_declaration(declaration: &'static str, is_case_insensitive: bool) -> Self {
        let (marked_name, marked_type) = declaration.split_once(':').unwrap_or((declaration, "text"));
        let name = marked_name.trim_end_matches('!');
        Self {
            json: name,
            yaml: name,
            value: Type::from_name(marked_type.trim_start_matches('*'), is_case_insensitive),
            is_always_written: marked_name.ends_with('!'),
            is_pointer: marked_type.starts_with('*'),
            is_secret: false,
            is_json_decoded: true,
            is_case_insensitive,
        }
    }

    pub(crate) fn matches(&self, yaml_key: &str) -> bool {
        self.yaml == yaml_key || self.is_case_insensitive && self.yaml.eq_ignore_ascii_case(yaml_key)
    }
}

/// Appends `key` to the key path `parent`.
pub(crate) fn join_key_path(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}
