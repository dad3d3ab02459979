//! The model's type and flags for one path in an object.

use rancher_sdk_core::model::{Field, Flags, Kind, REDACTED, Shape, redact_annotation, redact_free_form};
use serde_json::Value;

use super::machines::PoolList;
use crate::ResourceType;

/// How far a position is along the path to a list of pools.
#[derive(Clone, Copy)]
enum PoolPosition {
    /// The object itself, or its `spec`.
    Root(&'static [PoolList]),
    Config(&'static PoolList),
    List(&'static PoolList),
    Outside,
}

#[derive(Clone, Copy)]
pub(crate) struct FieldSchema {
    pub kind: Kind,
    /// `None` for an item of a list or map, and for a key that is not in the model.
    field: Option<&'static Field>,
    /// Whether the path includes a key that is not in the model.
    is_unknown: bool,
    is_secret: bool,
    is_free_form: bool,
    pools: PoolPosition,
}

impl FieldSchema {
    /// Returns the schema of a whole object, in which pools are treated like any other list.
    pub fn from_shape(shape: &'static Shape) -> Self {
        Self {
            kind: Kind::Struct(shape),
            field: None,
            is_unknown: false,
            is_secret: false,
            is_free_form: false,
            pools: PoolPosition::Outside,
        }
    }

    pub fn from_resource(resource: &ResourceType) -> Self {
        match resource.rules.update.get_pool_lists() {
            [] => Self::from_shape(resource.shape),
            lists => Self { pools: PoolPosition::Root(lists), ..Self::from_shape(resource.shape) },
        }
    }

    pub fn get_entry(self, key: &str) -> Self {
        let pools = match self.pools {
            PoolPosition::Root(_) if key == "spec" => self.pools,
            PoolPosition::Root(lists) => {
                lists.iter().find(|list| list.config_key == key).map_or(PoolPosition::Outside, PoolPosition::Config)
            }
            PoolPosition::Config(list) if list.list_key == key => PoolPosition::List(list),
            _ => PoolPosition::Outside,
        };
        let Kind::Struct(shape) = self.kind else { return Self { pools, ..self.get_item() } };
        match shape.find_field(key) {
            Some(field) => Self {
                kind: field.kind,
                field: Some(field),
                is_secret: self.is_secret || field.has_flags(Flags::SECRET) || field.has_flags(Flags::WRITE_ONLY),
                is_free_form: self.is_free_form || field.has_flags(Flags::FREE_FORM),
                pools,
                ..self
            },
            None => Self { is_unknown: true, pools, ..self.get_item() },
        }
    }

    pub fn get_item(self) -> Self {
        let kind = if let Kind::List(item) | Kind::Map(item) = self.kind { *item } else { Kind::Any };
        Self { kind, field: None, pools: PoolPosition::Outside, ..self }
    }

    /// Returns the pool list at this position, if any.
    pub(super) fn get_pool_list(self) -> Option<&'static PoolList> {
        if let PoolPosition::List(list) = self.pools { Some(list) } else { None }
    }

    /// Returns the name of `item`, if this position is a list of pools.
    #[cfg(feature = "manifests")]
    pub fn get_pool_name(self, item: &Value) -> Option<&str> {
        self.get_pool_list()?.get_name(item)
    }

    /// Whether a list of pools can be below this position.
    pub fn can_contain_pools(self) -> bool {
        matches!(self.pools, PoolPosition::Root(_) | PoolPosition::Config(_))
    }

    pub fn has_flag(self, flags: Flags) -> bool {
        self.field.is_some_and(|field| field.has_flags(flags))
    }

    pub fn is_struct(self) -> bool {
        matches!(self.kind, Kind::Struct(_))
    }

    /// Whether `value` is equivalent to an absent value. Servers omit zero values and fill in defaults.
    pub fn is_blank(self, value: &Value) -> bool {
        let Some(field) = self.field else { return value.is_null() };
        let default = field.server_default.and_then(|text| serde_json::from_str::<Value>(text).ok());
        let zero_is_unset = default.is_none() && !field.has_flags(Flags::NULLABLE);
        default.as_ref() == Some(value)
            || match value {
                Value::Null => true,
                Value::Bool(set) => !set && zero_is_unset,
                Value::Number(number) => number.as_f64() == Some(0.0) && zero_is_unset,
                Value::String(text) => text.is_empty(),
                Value::Array(items) => items.is_empty(),
                Value::Object(entries) => {
                    entries.iter().all(|(key, value)| is_type_tag(key, value) || self.get_entry(key).is_blank(value))
                }
            }
    }

    /// Redacts the secrets in `value`, and potential secrets: free-form values, and strings under unknown keys.
    pub fn redact_value(self, value: &Value) -> Value {
        match value {
            Value::Object(entries) => entries
                .iter()
                .filter(|(key, value)| !is_type_tag(key, value) && !value.is_null())
                .map(|(key, value)| (key.clone(), self.get_entry(key).redact_value(value)))
                .collect(),
            Value::Array(items) => items.iter().map(|item| self.get_item().redact_value(item)).collect(),
            Value::String(_) if self.is_unknown => REDACTED.into(),
            _ if self.is_secret => REDACTED.into(),
            _ if self.is_free_form => redact_free_form(value),
            Value::String(string) => redact_annotation(string).into(),
            _ => value.clone(),
        }
    }
}

/// Whether the entry is the `type` key that `/v3` adds to every nested object.
pub(crate) fn is_type_tag(key: &str, value: &Value) -> bool {
    key == "type" && value.as_str().is_some_and(|text| text.starts_with("/v3/"))
}
