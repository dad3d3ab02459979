//! Generates `docs/cluster-yml-reference.md` from the models' shapes, the bindings' descriptions and the defaults.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rancher_sdk_core::model::{Field, Flags, Kind, Model, Shape};
use rke_sdk::config::ConfigFile;
use rke_sdk::metadata::Metadata;
use rke_sdk::models::ClusterConfig;
use serde_json::Value;

use crate::generated_page::{assert_page_is_current, format_table};
use crate::to_anchor;

const VERSION: &str = "v1.30.5-rancher1-1";

struct ReferenceWriter {
    /// The table `types` of `bindings.toml`.
    type_bindings: toml::Table,
    /// The heading of the section that describes each type, by wire name. A type has one section, at its first use.
    headings: HashMap<&'static str, String>,
}

impl ReferenceWriter {
    /// Formats the section for the mapping at `path`, followed by the sections of its nested mappings.
    fn format_section(&mut self, shape: &'static Shape, path: &str, defaults: &Value) -> String {
        let mut nested_sections = String::new();
        let mut rows = Vec::new();
        for field in shape.fields {
            let field_path = format!("{path}.{}", field.yaml_key);
            let default = &defaults[field.key];
            let type_name =
                self.format_type(field.kind, field_path.trim_start_matches('.'), default, &mut nested_sections);
            let suffix = if field.has_flags(Flags::SECRET) { " (secret)" } else { "" };
            let description = self.find_description(shape, field).unwrap_or_default().replace('\n', " ");
            rows.push([format!("`{}`", field.yaml_key), type_name + suffix, format_default(default), description]);
        }
        let heading = if path.is_empty() { "Top level".to_owned() } else { format!("`{path}`") };
        let table = format_table(["Key", "Type", "Default", "Description"], &rows);
        format!("\n## {heading}\n{table}{nested_sections}")
    }

    /// Returns the name of `kind`. Appends the section of a mapping to `sections`, unless its type already has one.
    fn format_type(&mut self, kind: Kind, path: &str, defaults: &Value, sections: &mut String) -> String {
        match kind {
            Kind::String => "string".into(),
            Kind::Bool => "boolean".into(),
            Kind::Int | Kind::QuotedInt => "integer".into(),
            Kind::Float => "number".into(),
            Kind::IntOrString => "integer or string".into(),
            Kind::Enum(values) => format!("one of `{}`", values.join("`, `")),
            Kind::List(item) => {
                format!("list of {}", self.format_type(*item, &format!("{path}[]"), &Value::Null, sections))
            }
            Kind::Map(item) => {
                format!("map of {}", self.format_type(*item, &format!("{path}.NAME"), &Value::Null, sections))
            }
            Kind::Struct(shape) => {
                if !self.headings.contains_key(shape.wire_name) {
                    self.headings.insert(shape.wire_name, path.to_owned());
                    *sections += &self.format_section(shape, path, defaults);
                }
                format!("[mapping](#{})", to_anchor(&self.headings[shape.wire_name]))
            }
            _ => "any YAML".into(),
        }
    }

    fn find_description(&self, shape: &Shape, field: &Field) -> Option<&str> {
        let mut bindings =
            self.type_bindings.iter().filter(|(names, _)| names.split('|').any(|name| name == shape.wire_name));
        bindings.find_map(|(_, binding)| binding.get("docs")?.get(field.key)?.as_str())
    }
}

fn format_default(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() => format!("`{text}`"),
        Value::Bool(_) | Value::Number(_) => format!("`{value}`"),
        _ => String::new(),
    }
}

/// Returns a minimal config with its defaults applied, as JSON.
fn compute_defaults() -> Value {
    let nodes = "nodes: [{address: 192.0.2.1, user: root, role: [etcd, controlplane, worker]}]";
    let file = ConfigFile::parse(format!("kubernetes_version: {VERSION}\n{nodes}").as_bytes()).unwrap();
    let mut config = file.check(&Metadata::built_in(), None).unwrap().config().clone();
    config.kubernetes_version = None;
    serde_json::to_value(config).unwrap()
}

#[test]
fn config_reference_is_current() {
    let bindings = fs::read_to_string(Path::new(rancher_sdk_schema::RKE_DIRECTORY).join("bindings.toml")).unwrap();
    let type_bindings = bindings.parse::<toml::Table>().unwrap()["types"].as_table().unwrap().clone();
    let mut writer = ReferenceWriter { type_bindings, headings: HashMap::new() };
    let sections = writer.format_section(ClusterConfig::shape(), "", &compute_defaults());
    let page = format!(
        "# cluster.yml key reference

This page lists every key of [`cluster.yml`](cluster-yml.md). Each key has the same meaning as in the original `rke`.

The defaults are those of a minimal config for Kubernetes `{VERSION}`. Defaults that depend on another key, and
those inside lists, are not shown; `rke render` prints all values for your own file. A key marked \"secret\" is redacted in
output.
{sections}"
    );
    assert_page_is_current("cluster-yml-reference.md", &page);
}
