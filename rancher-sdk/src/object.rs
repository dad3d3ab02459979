//! Accessors for the fields that all objects have, in the JSON of either API.

use serde_json::Value;

/// Returns the string at the JSON `pointer`, or `None` if it is absent or empty.
pub(crate) fn get_string<'a>(object: &'a Value, pointer: &str) -> Option<&'a str> {
    object.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

pub(crate) fn get_id(object: &Value) -> Option<&str> {
    get_string(object, "/id")
}

pub(crate) fn get_name(object: &Value) -> Option<&str> {
    get_string(object, "/metadata/name").or_else(|| get_string(object, "/name"))
}

pub(crate) fn get_namespace(object: &Value) -> Option<&str> {
    get_string(object, "/metadata/namespace").or_else(|| get_string(object, "/namespaceId"))
}

pub(crate) fn get_label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.get("metadata").unwrap_or(object)["labels"][key].as_str()
}

pub(crate) fn get_annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.get("metadata").unwrap_or(object)["annotations"][key].as_str()
}

pub(crate) fn is_being_deleted(object: &Value) -> bool {
    get_string(object, "/removed").or_else(|| get_string(object, "/metadata/deletionTimestamp")).is_some()
}

pub(crate) fn get_state(object: &Value) -> Option<&str> {
    get_string(object, "/state").or_else(|| get_string(object, "/metadata/state/name"))
}

/// Formats the object's state and the server's status message, for progress reports and timeout errors.
pub(crate) fn format_status(object: &Value) -> String {
    let state = get_state(object).unwrap_or("present");
    match get_string(object, "/transitioningMessage").or_else(|| get_string(object, "/metadata/state/message")) {
        Some(message) => format!("{state}: {message}"),
        None => state.to_owned(),
    }
}

pub(crate) fn find_condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let conditions = object.get("conditions").or_else(|| object.pointer("/status/conditions"))?;
    conditions.as_array()?.iter().find(|condition| condition["type"] == name)
}

pub(crate) fn is_condition_true(object: &Value, name: &str) -> bool {
    find_condition(object, name).is_some_and(|condition| condition["status"] == "True")
}

/// Whether `status.observedGeneration` is lower than `metadata.generation`.
pub(crate) fn has_stale_status(object: &Value) -> bool {
    let get_integer = |pointer| object.pointer(pointer).and_then(Value::as_i64);
    let generations = get_integer("/status/observedGeneration").zip(get_integer("/metadata/generation"));
    generations.is_some_and(|(observed, current)| observed < current)
}

/// Whether `value` is absent, or is the zero value of its type.
pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_set) => !is_set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(string) => string.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
    }
}
