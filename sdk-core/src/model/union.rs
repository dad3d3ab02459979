//! Selects the variant of a union that a value belongs to.
//!
//! The variants cannot be tried in order: a struct accepts any object, so the first struct would always match.

use serde::de::{DeserializeOwned, Error};
use serde_json::Value;

use super::{Flags, Kind};

/// Returns the index of the kind that has the fewest mismatches with `value`.
pub fn find_best_variant(kinds: &[Kind], value: &Value) -> Option<usize> {
    kinds
        .iter()
        .enumerate()
        .filter_map(|(index, kind)| Some((count_mismatches(*kind, value)?, index)))
        .min()
        .map(|best| best.1)
}

/// Deserializes the variant that [`find_best_variant`] selected.
pub fn deserialize_variant<T: DeserializeOwned, E: Error>(value: Value) -> Result<T, E> {
    T::deserialize(value).map_err(E::custom)
}

/// Counts unknown keys, unknown enum values and missing required keys. Returns `None` if `value` cannot be of `kind`.
fn count_mismatches(kind: Kind, value: &Value) -> Option<usize> {
    match (kind, value) {
        (Kind::Any, _) | (Kind::Bool, Value::Bool(_)) | (Kind::Float, Value::Number(_)) => Some(0),
        (Kind::String | Kind::IntOrString | Kind::QuotedInt, Value::String(_)) => Some(0),
        (Kind::Int | Kind::IntOrString | Kind::QuotedInt, Value::Number(number)) => number.is_i64().then_some(0),
        (Kind::Enum(values), Value::String(text)) => Some(usize::from(!values.contains(&text.as_str()))),
        (Kind::List(item), Value::Array(items)) => items.iter().map(|value| count_mismatches(*item, value)).sum(),
        (Kind::Map(item), Value::Object(map)) => map.values().map(|value| count_mismatches(*item, value)).sum(),
        (Kind::Struct(shape), Value::Object(object)) => {
            let missing =
                shape.fields.iter().filter(|field| field.has_flags(Flags::REQUIRED) && !object.contains_key(field.key));
            let present =
                object.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| match shape.find_field(key) {
                    Some(field) if field.has_flags(Flags::CONSTANT) => {
                        (field.server_default == Some(&value.to_string())).then_some(0)
                    }
                    Some(field) => count_mismatches(field.kind, value),
                    None => Some(1),
                });
            Some(present.sum::<Option<usize>>()? + missing.count())
        }
        _ => None,
    }
}
