//! JSON with the escapes of Go's encoder, which rke's files and checksums have.

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

/// Serializes `value` on one line. Returns an empty string if JSON cannot represent `value`, such as a map with list
/// keys.
pub(crate) fn to_string(value: &impl Serialize) -> String {
    escape_html(&serde_json::to_string(value).unwrap_or_default())
}

pub(crate) fn to_string_pretty(value: &impl Serialize) -> String {
    to_string_indented(value, "  ")
}

pub(crate) fn to_string_indented(value: &impl Serialize, indent: &str) -> String {
    let mut serializer = Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(indent.as_bytes()));
    match value.serialize(&mut serializer) {
        Ok(()) => escape_html(&String::from_utf8_lossy(&serializer.into_inner())),
        Err(_) => String::new(),
    }
}

/// Applies Go's HTML escapes. These characters occur only inside strings, so the serialized JSON can be patched.
fn escape_html(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Whether `value` is a zero value, which Go's `omitempty` omits.
pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}
