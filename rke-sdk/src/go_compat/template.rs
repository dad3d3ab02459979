//! Renders Rancher's Go templates, and implements the functions that they call.

use gtmpl_ng::{Context, Func, FuncError, Template, Value};
use serde_json::Value as Json;

use super::{json as go_json, yaml};

/// The only key of a map that represents a struct with no fields set.
pub(crate) const EMPTY_STRUCT: &str = "(empty)";

type FunctionResult = Result<Value, FuncError>;

const FUNCTIONS: [(&str, Func); 8] = [
    ("toYaml", to_yaml),
    ("GetKubednsStubDomains", to_compact_json),
    ("indent", indent_lines),
    ("default", apply_default),
    ("splitList", split_list),
    ("first", |arguments| get_list_end(arguments, <[Value]>::first)),
    ("last", |arguments| get_list_end(arguments, <[Value]>::last)),
    ("index", get_indexed_value),
];

pub(crate) fn render_template(text: String, values: &Json) -> Result<String, String> {
    let mut template = Template::default();
    template.add_funcs(&FUNCTIONS);
    template.parse(text).map_err(|error| error.to_string())?;
    template.render(&Context::from(from_json(values))).map_err(|error| error.to_string())
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Value::from),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::Array(items.iter().map(from_json).collect()),
        Json::Object(map) => Value::Map(map.iter().map(|(key, value)| (key.clone(), from_json(value))).collect()),
    }
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Json::from),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::Map(map) if map.contains_key(EMPTY_STRUCT) => serde_json::json!({}),
        Value::Map(map) | Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), to_json(value))).collect(),
        Value::Nil | Value::NoValue | Value::Function(_) => Json::Null,
    }
}

fn to_yaml(arguments: &[Value]) -> FunctionResult {
    let [value] = arguments else { return Err(FuncError::UnableToConvertFromValue) };
    let text = yaml::to_yaml(&to_json(value));
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}

fn to_compact_json(arguments: &[Value]) -> FunctionResult {
    let [value] = arguments else { return Err(FuncError::UnableToConvertFromValue) };
    let mut json = to_json(value);
    json.sort_all_objects();
    Ok(go_json::to_string(&json).into())
}

fn indent_lines(arguments: &[Value]) -> FunctionResult {
    let [Value::Number(width), Value::String(text)] = arguments else {
        return Err(FuncError::UnableToConvertFromValue);
    };
    let width = width.as_u64().and_then(|width| u8::try_from(width).ok()).ok_or(FuncError::UnableToConvertFromValue)?;
    let padding = " ".repeat(width.into());
    Ok(format!("{padding}{}", text.replace('\n', &format!("\n{padding}"))).into())
}

fn apply_default(arguments: &[Value]) -> FunctionResult {
    match arguments {
        [_, value] if !go_json::is_empty(&to_json(value)) => Ok(value.clone()),
        [fallback, ..] => Ok(fallback.clone()),
        [] => Err(FuncError::UnableToConvertFromValue),
    }
}

fn split_list(arguments: &[Value]) -> FunctionResult {
    let [Value::String(separator), Value::String(text)] = arguments else {
        return Err(FuncError::UnableToConvertFromValue);
    };
    Ok(Value::Array(text.split(separator.as_str()).map(Value::from).collect()))
}

fn get_list_end(arguments: &[Value], end: fn(&[Value]) -> Option<&Value>) -> FunctionResult {
    let [Value::Array(items)] = arguments else { return Err(FuncError::UnableToConvertFromValue) };
    Ok(end(items).cloned().unwrap_or(Value::Nil))
}

/// Go's `index`. The values of rke's maps are strings, so a missing key yields an empty string.
fn get_indexed_value(arguments: &[Value]) -> FunctionResult {
    gtmpl_ng::funcs::index(arguments).map(|value| if value == Value::NoValue { "".into() } else { value })
}
