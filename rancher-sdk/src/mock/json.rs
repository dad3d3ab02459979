//! JSON accessors that do not panic on a value of an unexpected type.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

/// Accessors that treat a value of the wrong type as an empty one.
pub(super) trait Json {
    fn get_string(&self) -> &str;
    fn as_slice(&self) -> &[Value];
    fn iter_entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// Returns the string by which filters and sorting compare a scalar.
    fn to_plain_string(&self) -> String;
    fn get_path(&self, path: &[&str]) -> &Value;
    /// Sets the value at `path`, and creates missing parent objects.
    fn put(&mut self, path: &[&str], value: impl Into<Value>);
    fn delete(&mut self, path: &[&str]) -> Option<Value>;
    /// Applies a JSON merge patch (RFC 7386).
    fn merge(&mut self, patch: &Value);
}

impl Json for Value {
    fn get_string(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn as_slice(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn iter_entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn to_plain_string(&self) -> String {
        match self {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    fn get_path(&self, path: &[&str]) -> &Value {
        path.iter().fold(self, |value, key| &value[key])
    }

    fn put(&mut self, path: &[&str], value: impl Into<Value>) {
        *path.iter().fold(self, |parent, key| get_or_insert_entry(parent, key)) = value.into();
    }

    fn delete(&mut self, path: &[&str]) -> Option<Value> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self, |value, key| value.get_mut(key))?.as_object_mut()?.remove(*last)
    }

    fn merge(&mut self, patch: &Value) {
        json_patch::merge(self, patch);
    }
}

fn get_or_insert_entry<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent.is_object() {
        *parent = Map::new().into();
    }
    &mut parent[key]
}

pub(super) fn to_base64(text: &str) -> String {
    STANDARD.encode(text)
}

pub(super) fn from_base64(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}
