//! The formatting of imported JSON.

use serde_json::{Map, Value, json};

/// Formats `value` with one line per schema property, which takes a third of the lines of full indentation.
pub fn format_compact_json(value: &Value) -> String {
    let mut text = String::new();
    write_value(value, 0, &mut text);
    text + "\n"
}

fn write_value(value: &Value, depth: usize, text: &mut String) {
    let is_property =
        |object: &Map<String, Value>| ["type", "$ref"].iter().any(|key| object.get(*key).is_some_and(Value::is_string));
    match value
        .as_object()
        .filter(|object| !object.is_empty() && (object.contains_key("properties") || !is_property(object)))
    {
        None => *text += &value.to_string(),
        Some(object) => {
            for (index, (key, value)) in object.iter().enumerate() {
                *text += &format!("{}\n{}{}: ", if index == 0 { '{' } else { ',' }, "  ".repeat(depth + 1), json!(key));
                write_value(value, depth + 1, text);
            }
            *text += &format!("\n{}}}", "  ".repeat(depth));
        }
    }
}
