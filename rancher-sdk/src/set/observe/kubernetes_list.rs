//! Reads many `/v1` objects with a list of the Kubernetes API, which, unlike a `/v1` list, cannot lag behind a write.

use std::collections::HashMap;

use serde_json::Value;

use crate::api::Endpoint;
use crate::error::build_response_error;
use crate::{Method, Result, object};

const PAGE_SIZE: &str = "2000";

/// Lists the objects of `endpoint`, in its namespace if it has one. Returns them in the form of `/v1`, by ID.
pub(super) async fn list_by_id(endpoint: &Endpoint, schema: &Value) -> Result<HashMap<String, Value>> {
    let get_attribute = |key: &str| schema["attributes"][key].as_str().unwrap_or_default();
    let [group, version, plural, kind] = ["group", "version", "resource", "kind"].map(get_attribute);
    if version.is_empty() || plural.is_empty() {
        return Err(build_response_error(format!(
            "the schema of {} names no Kubernetes resource",
            endpoint.resource.name()
        )));
    }
    let mut path = vec!["k8s", "clusters", endpoint.scope.get_cluster_id().unwrap_or("local")];
    path.extend(if group.is_empty() { vec!["api", version] } else { vec!["apis", group, version] });
    let namespace = endpoint.namespace.as_deref().filter(|_| schema["attributes"]["namespaced"] == true);
    path.extend(namespace.into_iter().flat_map(|namespace| ["namespaces", namespace]));
    path.push(plural);
    let api_version = format!("{group}/{version}");
    let mut objects = HashMap::new();
    let mut continuation = String::new();
    loop {
        let mut request = endpoint.client.request(Method::GET, &path).query("limit", PAGE_SIZE);
        if (group, plural) == ("", "secrets") {
            // Helm's records are most of the size of a cluster's Secrets.
            request = request.query("fieldSelector", "type!=helm.sh/release.v1");
        }
        if !continuation.is_empty() {
            request = request.query("continue", &continuation);
        }
        let mut page: Value = request.send().await?.json()?;
        let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) else {
            return Err(build_response_error(format!("the list of {plural} has no items")));
        };
        for mut item in items.into_iter().filter(Value::is_object) {
            let id = [object::get_namespace(&item), object::get_name(&item)]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("/");
            if let Some(own_type) = item.get_mut("type").map(Value::take) {
                item["_type"] = own_type;
            }
            item["id"] = id.as_str().into();
            item["type"] = schema["id"].clone();
            item["apiVersion"] = api_version.trim_start_matches('/').into();
            item["kind"] = kind.into();
            objects.insert(id, item);
        }
        match object::get_string(&page, "/metadata/continue") {
            Some(token) if token == continuation => {
                return Err(build_response_error(format!("the list of {plural} repeats a page")));
            }
            Some(token) => continuation = token.to_owned(),
            None => return Ok(objects),
        }
    }
}
