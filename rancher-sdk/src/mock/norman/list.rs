//! Collections on `/v3`: filters, sorting and pages.

use std::collections::BTreeMap;

use rancher_sdk_core::model::Flags;
use serde_json::{Value, json};

use super::{RequestContext, View};
use crate::mock::json::Json;
use crate::mock::message::{Request, Response};
use crate::mock::rancher::Rancher;
use crate::mock::resources::{AUTH_CONFIGS, TOKENS};

const DEFAULT_LIMIT: usize = 1000;
const MAXIMUM_LIMIT: usize = 10_000;

pub(in crate::mock) fn build_collection(rancher: &Rancher, request: &Request, kind: &str, items: Vec<Value>) -> Value {
    let mut body = json!({
        "type": "collection", "resourceType": kind, "actions": {}, "filters": {},
        "links": {"self": format!("{}{}", rancher.url, request.path())},
        "pagination": {"limit": DEFAULT_LIMIT, "total": items.len()},
        "sort": {"order": "asc", "reverse": request.build_url_with_parameter(&rancher.url, "order", "desc"), "links": {}},
    });
    body.put(&["data"], items);
    body
}

pub(super) fn list(rancher: &Rancher, call: &RequestContext) -> Response {
    let RequestContext { request, schema, .. } = *call;
    let view = View::new(rancher, schema, call.caller);
    let stored = rancher.store.list(call.get_storage_cluster(), schema.resource);
    let visible = stored.filter(|(key, stored)| call.is_in_scope(rancher, key, stored) && call.can_read(key, stored));
    let mut items: Vec<_> = visible.map(|(key, stored)| view.render_object(&key, stored)).collect();
    // Rancher serves tokens from a separate handler, which does not filter or paginate.
    let pagination = if schema.resource == TOKENS {
        json!({"limit": DEFAULT_LIMIT})
    } else {
        filter_and_sort(call, &mut items);
        take_page(rancher, request, &mut items)
    };
    let mut body = build_collection(rancher, request, schema.id, items);
    body.put(&["pagination"], pagination);
    if schema.resource != AUTH_CONFIGS {
        body.put(&["createTypes", schema.id], body["links"]["self"].clone());
    }
    Response::from_json(200, body)
}

/// Applies the filter, `sort` and `order` parameters to `items`. Ignores a parameter that names no filterable field.
fn filter_and_sort(call: &RequestContext, items: &mut Vec<Value>) {
    let shape = (call.schema.shape)();
    let can_filter = |key: &str| shape.find_field(key).is_some_and(|field| field.has_flags(Flags::FILTER));
    let mut filters = BTreeMap::<String, Vec<String>>::new();
    for (name, value) in call.request.iter_parameters() {
        filters.entry(name).or_default().push(value);
    }
    for (name, values) in &filters {
        let (key, modifier) = name.split_once('_').unwrap_or((name, "eq"));
        let (values, should_match) = match modifier {
            "eq" | "ne" => (&values[..1], modifier == "eq"),
            "in" | "notin" => (&values[..], modifier == "in"),
            _ => continue,
        };
        if can_filter(key) {
            items.retain(|item| values.contains(&item[key].to_plain_string()) == should_match);
        }
    }
    let column = call.request.get_parameter("sort").filter(|key| can_filter(key)).unwrap_or_else(|| "id".to_owned());
    items.sort_by_cached_key(|item| item[&column].to_plain_string());
    if call.request.get_parameter("order").as_deref() == Some("desc") {
        items.reverse();
    }
}

/// Reduces `items` to the requested page, and returns the `pagination` object. An unknown `marker` selects page one.
fn take_page(rancher: &Rancher, request: &Request, items: &mut Vec<Value>) -> Value {
    let requested_limit =
        request.get_integer_parameter("limit").map(|limit| usize::try_from(limit).unwrap_or(MAXIMUM_LIMIT));
    let limit = requested_limit.unwrap_or(DEFAULT_LIMIT).min(MAXIMUM_LIMIT);
    let marker = request.get_parameter("marker");
    let start = items.iter().position(|item| item["id"].as_str() == marker.as_deref()).unwrap_or(0);
    let build_link = |index: usize| {
        items.get(index).map(|item| request.build_url_with_parameter(&rancher.url, "marker", item["id"].get_string()))
    };
    let mut pagination = json!({"limit": limit, "total": items.len()});
    pagination.merge(&json!({"marker": marker}));
    if limit > 0 && (start > 0 || limit < items.len()) {
        let previous = build_link(start.saturating_sub(limit)).filter(|_| start > 0);
        let (next, last) = (build_link(start + limit), build_link((items.len() - 1) / limit * limit));
        pagination
            .merge(&json!({"partial": true, "first": build_link(0), "previous": previous, "next": next, "last": last}));
    }
    *items = items.drain(start..).take(limit).collect();
    pagination
}
