//! The JSON form of a config that rke writes to the state file.

use rancher_sdk_core::quantity::Quantity;
use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::config::schema::{CLUSTER_SCHEMA, Key, Type};
use crate::error::OrError;
pub(crate) use crate::go_compat::json::is_empty;
use crate::go_compat::units;
use crate::models::ClusterConfig;
use crate::{ErrorKind, Result};

/// Serializes a config as rke's state file stores it: in Go's field order, without empty values or unknown keys.
///
/// The output contains the config's secrets.
#[derive(Debug)]
pub struct StateJson<'a>(pub &'a ClusterConfig);

impl Serialize for StateJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = serde_json::to_value(self.0).map_err(S::Error::custom)?;
        SchemaOrdered(&CLUSTER_SCHEMA, &canonicalize_value(&CLUSTER_SCHEMA, value)).serialize(serializer)
    }
}

/// Converts a model to JSON. This cannot fail, since all map keys in the models are strings.
pub(crate) fn to_json(model: &impl Serialize) -> Value {
    serde_json::to_value(model).unwrap_or_default()
}

pub(crate) fn from_json(value: Value) -> Result<ClusterConfig> {
    serde_json::from_value(value).or_error(ErrorKind::Config, "the config has a value of the wrong type")
}

/// Returns `config` after a round trip through the state format, which makes empty and unset values equal.
pub(crate) fn canonicalize_config(config: &ClusterConfig) -> Result<ClusterConfig> {
    from_json(canonicalize_value(&CLUSTER_SCHEMA, to_json(config)))
}

pub(crate) fn canonicalize_value(kind: &Type, value: Value) -> Value {
    match (kind, value) {
        (Type::Struct(keys), Value::Object(mut fields)) => keys
            .iter()
            .filter_map(|key| Some((key.json.to_owned(), canonicalize_field(key, fields.remove(key.json))?)))
            .collect(),
        (Type::List(item), Value::Array(items)) => {
            items.into_iter().map(|value| canonicalize_value(item, value)).collect()
        }
        (Type::Map(item), Value::Object(map)) => {
            map.into_iter().map(|(key, value)| (key, canonicalize_value(item, value))).collect()
        }
        (Type::Float, Value::Number(number)) => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < 9e15 => (float as i64).into(),
            _ => number.into(),
        },
        (Type::Quantity, Value::Number(number)) => canonicalize_value(kind, number.to_string().into()),
        (Type::Quantity, Value::String(text)) => {
            Quantity::parse(&text).and_then(|quantity| quantity.to_canonical_string()).unwrap_or(text).into()
        }
        (Type::Duration, Value::String(text)) => units::canonicalize_duration(&text).unwrap_or(text).into(),
        (_, Value::Null) => get_zero_value(kind),
        (_, value) => value,
    }
}

fn canonicalize_field(key: &Key, value: Option<Value>) -> Option<Value> {
    match value {
        None | Some(Value::Null) => {
            key.is_always_written.then(|| if key.is_pointer { Value::Null } else { get_zero_value(&key.value) })
        }
        Some(value) => {
            let is_kept =
                key.is_always_written || key.is_pointer || matches!(key.value, Type::Struct(_)) || !is_empty(&value);
            is_kept.then(|| canonicalize_value(&key.value, value))
        }
    }
}

pub(crate) fn get_zero_value(kind: &Type) -> Value {
    match kind {
        Type::Text => "".into(),
        Type::Bool => false.into(),
        Type::Int | Type::Float | Type::IntOrText => 0.into(),
        Type::Quantity => "0".into(),
        Type::Duration => "0s".into(),
        Type::Struct(_) => canonicalize_value(kind, Map::new().into()),
        Type::Raw | Type::List(_) | Type::Map(_) => Value::Null,
    }
}

/// Writes each struct's keys in the order of its type.
pub(crate) struct SchemaOrdered<'a>(pub &'a Type, pub &'a Value);

impl Serialize for SchemaOrdered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.0, self.1) {
            (Type::Struct(keys), Value::Object(fields)) => serializer.collect_map(
                keys.iter().filter_map(|key| Some((key.json, SchemaOrdered(&key.value, fields.get(key.json)?)))),
            ),
            (Type::List(item), Value::Array(items)) => {
                serializer.collect_seq(items.iter().map(|value| SchemaOrdered(item, value)))
            }
            (Type::Map(item), Value::Object(map)) => {
                serializer.collect_map(map.iter().map(|(key, value)| (key, SchemaOrdered(item, value))))
            }
            (_, value) => value.serialize(serializer),
        }
    }
}
