//! Lists on `/v1`, served directly from Kubernetes or from the SQL cache.

use serde_json::{Value, json};

use super::filter::{Column, Filter};
use super::{build_collection_url, render_object};
use crate::mock::authentication::Caller;
use crate::mock::error::ApiResult;
use crate::mock::json::Json;
use crate::mock::kubernetes;
use crate::mock::message::{Request, Response};
use crate::mock::rancher::Rancher;
use crate::mock::store::Key;

pub(super) fn list(rancher: &Rancher, request: &Request, caller: &Caller, collection: &Key) -> ApiResult {
    let sql_cache = rancher.has_sql_cache();
    let (objects, mut continuation) = if sql_cache {
        (kubernetes::list_objects(rancher, collection).filter(|(key, _)| caller.can_view(key)).collect(), None)
    } else {
        let chunk = kubernetes::read_chunk(rancher, request, caller, collection)?;
        (chunk.objects, chunk.continuation)
    };
    let mut items: Vec<_> = objects.iter().map(|(key, object)| render_object(rancher, key, object)).collect();
    filter_and_sort(&mut items, request, sql_cache)?;

    let (url, kind, count) =
        (build_collection_url(rancher, collection), collection.resource.format_steve_type(), items.len());
    let mut body = json!({
        "type": "collection", "resourceType": kind, "links": {"self": url}, "actions": {},
    });
    let has_permission = caller.has_any_permission(&collection.cluster, collection.resource, None);
    if has_permission || sql_cache {
        body.put(&["revision"], rancher.store.revision().to_string());
    }
    if has_permission {
        body.merge(&json!({"createTypes": {kind: url}, "count": (count > 0).then_some(count)}));
    }
    let get_positive_parameter =
        |name| request.get_integer_parameter(name).and_then(|number| usize::try_from(number).ok()).filter(|n| *n > 0);
    if let Some(size) = get_positive_parameter("pagesize") {
        let end = get_positive_parameter("page").unwrap_or(1).saturating_mul(size);
        items = items.into_iter().skip(end - size).take(size).collect();
        if sql_cache {
            // The SQL cache ignores `continue`, so its `next` link returns the same page again.
            continuation = (end < count).then(|| end.to_string());
        } else if count > 0 {
            body.put(&["pages"], count.div_ceil(size));
        }
    }
    if let Some(token) = continuation {
        let next = request.build_url_with_parameter(&rancher.url, "continue", &token);
        body.merge(&json!({"continue": token, "pagination": {"first": url, "next": next, "partial": true}}));
    }
    Ok(Response::from_json(200, serialize_collection(&body, &items, sql_cache)))
}

fn filter_and_sort(items: &mut Vec<Value>, request: &Request, sql_cache: bool) -> ApiResult<()> {
    for (_, text) in request.iter_parameters().filter(|(name, _)| name == "filter") {
        let filter = Filter::parse(&text, sql_cache)?;
        items.retain(|item| filter.matches(item));
    }
    for text in request.get_parameter("sort").unwrap_or_default().rsplit(',').filter(|text| !text.is_empty()) {
        let column = Column::parse(text.trim_start_matches('-'), sql_cache)?;
        items.sort_by(|a, b| {
            let order = column.get_value(a).cmp(&column.get_value(b));
            if text.starts_with('-') { order.reverse() } else { order }
        });
    }
    Ok(())
}

/// Serializes the collection as a string, because an item from the SQL cache has the key `id` twice.
fn serialize_collection(envelope: &Value, items: &[Value], sql_cache: bool) -> String {
    let write = |item: &Value| match item.to_string() {
        text if sql_cache => format!(r#"{{"id":{},{}"#, item["id"], &text[1..]),
        text => text,
    };
    let (mut envelope, items) = (envelope.to_string(), items.iter().map(write).collect::<Vec<_>>());
    envelope.pop();
    format!(r#"{envelope},"data":[{}]}}"#, items.join(","))
}
