//! `/v1/counts/count`: the number of objects of each type, in total and by namespace.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::mock::authentication::Caller;
use crate::mock::json::Json;
use crate::mock::message::Response;
use crate::mock::rancher::Rancher;
use crate::mock::resources::Resource;

pub(super) fn count_objects(
    rancher: &Rancher,
    caller: &Caller,
    cluster: &str,
    resources: impl Iterator<Item = Resource>,
) -> Response {
    let mut counts = json!({});
    for resource in resources {
        let mut count_by_namespace = BTreeMap::<String, usize>::new();
        for (key, _) in rancher.store.list(cluster, resource).filter(|(key, _)| caller.can_view(key)) {
            *count_by_namespace.entry(key.namespace).or_default() += 1;
        }
        // The server omits a count of zero, and an empty map of namespaces.
        let total: usize = count_by_namespace.values().sum();
        let mut entry: Value = if total == 0 { json!({"summary": {}}) } else { json!({"summary": {"count": total}}) };
        for (namespace, count) in count_by_namespace.iter().filter(|_| resource.namespaced) {
            entry.put(&["namespaces", namespace, "count"], *count);
        }
        counts.put(&[&resource.format_steve_type()], entry);
    }
    Response::from_json(200, json!({"id": "count", "type": "count", "counts": counts}))
}
