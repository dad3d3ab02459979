//! Compares a desired value with a stored one, ignoring the server's normalization.

use jiff::SignedDuration;
use rancher_sdk_core::model::Flags;
use rancher_sdk_core::quantity::Quantity;
use serde_json::Value;

use super::field_schema::{FieldSchema, is_type_tag};
use crate::ApiKind;

#[derive(Clone, Copy)]
pub(super) struct Equivalence {
    pub api_kind: ApiKind,
    /// Whether a write-only value, which the server never returns, counts as a difference.
    pub write_only: bool,
}

impl Equivalence {
    /// Compares whole values. Unlike in a merge, a field that `desired` omits must be blank in `stored`.
    pub fn matches_value(self, schema: FieldSchema, key: &str, stored: &Value, desired: &Value) -> bool {
        match (stored, desired) {
            (Value::Null, other) | (other, Value::Null) => schema.is_blank(other),
            (Value::Array(stored), Value::Array(desired)) => {
                stored.len() == desired.len()
                    && stored
                        .iter()
                        .zip(desired)
                        .all(|(stored, desired)| self.matches_value(schema.get_item(), key, stored, desired))
            }
            (Value::Object(stored_entries), Value::Object(desired_entries)) => {
                stored_entries.iter().chain(desired_entries).all(|(key, value)| {
                    let schema = schema.get_entry(key);
                    is_type_tag(key, value)
                        || schema.has_flag(Flags::READ_ONLY)
                        || (schema.has_flag(Flags::WRITE_ONLY) && !self.write_only)
                        || self.matches_value(schema, key, &stored[key], &desired[key])
                })
            }
            (Value::String(stored_string), Value::String(desired_string)) => {
                let reads_as_default =
                    self.api_kind == ApiKind::Norman && desired_string.is_empty() && schema.is_blank(stored);
                reads_as_default || self.matches_string(key, stored_string, desired_string)
            }
            (Value::Number(stored), Value::Number(desired)) if stored.is_f64() || desired.is_f64() => {
                stored.as_f64() == desired.as_f64()
            }
            _ => stored == desired,
        }
    }

    fn matches_string(self, key: &str, stored: &str, desired: &str) -> bool {
        fn is_parsed_equal<T: PartialEq>(stored: Option<T>, desired: Option<T>) -> bool {
            stored.is_some() && stored == desired
        }
        stored == desired
            || (self.api_kind == ApiKind::Norman && stored == desired.trim())
            || (key.ends_with("Timeout")
                && is_parsed_equal(stored.parse::<SignedDuration>().ok(), desired.parse().ok()))
            || (matches!(key, "cpu" | "memory" | "ephemeral-storage")
                && is_parsed_equal(Quantity::parse(stored), Quantity::parse(desired)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_string_ignores_normalization() {
        let steve = Equivalence { api_kind: ApiKind::Steve, write_only: false };
        assert!(steve.matches_string("cpu", "500m", "0.5"));
        assert!(steve.matches_string("memory", "1Gi", "1024Mi"));
        assert!(steve.matches_string("nodeStartupTimeout", "1h30m0s", "90m"));
        assert!(!steve.matches_string("memory", "1G", "1Gi"));
        assert!(!steve.matches_string("cpu", "many", "few"));
        assert!(!steve.matches_string("version", "1.10", "1.1"));
        assert!(!steve.matches_string("certs", "pem", "pem\n"));
        assert!(Equivalence { api_kind: ApiKind::Norman, ..steve }.matches_string("certs", "pem", "pem\n"));
    }
}
