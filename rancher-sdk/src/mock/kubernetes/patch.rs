//! The patch formats of the Kubernetes API.

use serde_json::Value;

use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;

pub(super) const APPLY: &str = "application/apply-patch+yaml";

pub(super) fn parse(media_type: &str, body: &[u8]) -> ApiResult<Value> {
    let parsed = serde_json::from_slice(body).ok();
    let parsed = parsed.or_else(|| serde_saphyr::from_slice(body).ok().filter(|_| media_type == APPLY));
    parsed.ok_or_else(|| ApiError::new(400, "BadRequest", "the patch cannot be parsed"))
}

/// Applies `patch` to `object`. Strategic merge and server-side apply are simulated by a merge patch, so they replace
/// lists and do not track field managers.
pub(super) fn apply(object: &mut Value, media_type: &str, patch: &Value, is_custom: bool) -> ApiResult<()> {
    match media_type {
        "application/json-patch+json" => {
            let applied = patch.as_slice().iter().try_for_each(|operation| apply_operation(object, operation));
            return applied.ok_or_else(|| ApiError::new(422, "Invalid", "the JSON Patch does not apply to the object"));
        }
        "application/merge-patch+json" | APPLY => object.merge(patch),
        "application/strategic-merge-patch+json" if !is_custom => object.merge(patch),
        _ => return Err(ApiError::new(415, "UnsupportedMediaType", format!("unsupported patch type {media_type:?}"))),
    }
    Ok(())
}

/// Applies one `add`, `replace`, `remove` or `test` operation of a JSON Patch. Returns `None` if it fails.
fn apply_operation(object: &mut Value, operation: &Value) -> Option<()> {
    let (pointer, value) = (operation["path"].get_string(), operation["value"].clone());
    let (parent, last) = pointer.rsplit_once('/')?;
    let key = last.replace("~1", "/").replace("~0", "~");
    match operation["op"].get_string() {
        "test" => (*object.pointer(pointer)? == value).then_some(())?,
        "replace" => *object.pointer_mut(pointer)? = value,
        verb => match (verb, object.pointer_mut(parent)?) {
            ("add", Value::Object(members)) => drop(members.insert(key, value)),
            ("add", Value::Array(items)) if key == "-" => items.push(value),
            ("add", Value::Array(items)) => {
                items.insert(key.parse().ok().filter(|index| *index <= items.len())?, value)
            }
            ("remove", Value::Object(members)) => drop(members.remove(&key)?),
            ("remove", Value::Array(items)) => {
                drop(items.remove(key.parse().ok().filter(|index| *index < items.len())?))
            }
            _ => return None,
        },
    }
    Some(())
}
