//! Reads the resources of a Terraform or OpenTofu state.

use serde_json::Value;

use super::{Diagnostic, yaml};
use crate::text::strip_json_comments;

/// The current instance of a managed resource.
pub struct ResourceInstance {
    /// The address, such as `module.prod.rke_cluster.main`.
    pub address: String,
    /// The resource type, such as `rke_cluster`.
    pub resource_type: String,
    /// The attributes, which include secrets. Terraform 0.11 flattens nested keys, as in `registries.0.password`.
    pub attributes: Value,
}

/// Parses a `terraform.tfstate` of format 3 or 4, or the output of `terraform state pull` or `terraform show -json`.
/// Data sources and deposed instances are omitted.
pub fn parse_state(content: &[u8]) -> Result<Vec<ResourceInstance>, Diagnostic> {
    let state: Value = serde_json::from_str(&strip_json_comments(&yaml::decode_text(content)?))
        .map_err(|error| Diagnostic::new("", format!("the Terraform state is not JSON: {error}")))?;
    if state.get("encrypted_data").is_some() {
        let diagnostic = Diagnostic::new("", "the OpenTofu state is encrypted");
        return Err(diagnostic.with_fix("use the output of `tofu show -json`"));
    }
    let mut instances = Vec::new();
    collect_format_3(&state, &mut instances);
    collect_format_4(&state, &mut instances);
    collect_show_output(&state["values"]["root_module"], &mut instances);
    Ok(instances)
}

fn iter_items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn create_instance(address: String, resource: &Value, attributes: &Value) -> ResourceInstance {
    let resource_type = resource["type"].as_str().unwrap_or_default().to_owned();
    ResourceInstance { address, resource_type, attributes: attributes.clone() }
}

/// The format of Terraform 0.11 and earlier.
fn collect_format_3(state: &Value, instances: &mut Vec<ResourceInstance>) {
    for module in iter_items(&state["modules"]) {
        // The first element of `path` is `root`.
        let module_names = iter_items(&module["path"]).skip(1).filter_map(Value::as_str);
        let prefix: String = module_names.flat_map(|name| ["module.", name, "."]).collect();
        let resources = module["resources"].as_object().into_iter().flatten();
        for (name, resource) in resources.filter(|(name, _)| !name.starts_with("data.")) {
            instances.push(create_instance(format!("{prefix}{name}"), resource, &resource["primary"]["attributes"]));
        }
    }
}

fn collect_format_4(state: &Value, instances: &mut Vec<ResourceInstance>) {
    for resource in iter_items(&state["resources"]).filter(|resource| resource["mode"] != "data") {
        let name =
            ["module", "type", "name"].iter().filter_map(|part| resource[part].as_str()).collect::<Vec<_>>().join(".");
        for instance in iter_items(&resource["instances"]).filter(|instance| instance["deposed"].is_null()) {
            let index = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
            // An instance that was last applied by Terraform 0.11 has `attributes_flat`.
            let attributes = instance.get("attributes").filter(|attributes| attributes.is_object());
            let attributes = attributes.unwrap_or(&instance["attributes_flat"]);
            instances.push(create_instance(format!("{name}{index}"), resource, attributes));
        }
    }
}

fn collect_show_output(module: &Value, instances: &mut Vec<ResourceInstance>) {
    for resource in iter_items(&module["resources"]) {
        if resource["mode"] != "data" && resource["deposed_key"].is_null() {
            let address = resource["address"].as_str().unwrap_or_default().to_owned();
            instances.push(create_instance(address, resource, &resource["values"]));
        }
    }
    iter_items(&module["child_modules"]).for_each(|child| collect_show_output(child, instances));
}
