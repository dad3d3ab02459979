//! Renders a stored object in its `/v3` form.

use jiff::Timestamp;
use rancher_sdk_core::model::{Field, Flags, Kind, Shape};
use serde_json::{Value, json};

use super::input::{get_default_value, is_driver_config, is_served};
use super::layout::{flatten, is_stored_as_string};
use super::schemas::{Root, Schema, StorageLocation};
use crate::mock::authentication::Caller;
use crate::mock::conditions;
use crate::mock::json::Json;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{NAMESPACES, NODES};
use crate::mock::store::Key;

pub(in crate::mock) struct View<'a> {
    pub rancher: &'a Rancher,
    pub schema: &'a Schema,
    pub caller: &'a Caller,
    /// Whether write-only fields are included, as in the response to a create under a project's root.
    pub includes_write_only: bool,
}

impl<'a> View<'a> {
    pub fn new(rancher: &'a Rancher, schema: &'a Schema, caller: &'a Caller) -> Self {
        Self { rancher, schema, caller, includes_write_only: false }
    }

    pub fn render_object(&self, key: &Key, stored: &Value) -> Value {
        let schema = self.schema;
        let mut flat = flatten(schema, stored);
        let state = conditions::compute_state(stored);
        let transitioning = match (state.error, state.transitioning) {
            (true, _) => "error",
            (_, true) => "yes",
            _ => "no",
        };
        flat.merge(
            &json!({"state": state.name, "transitioning": transitioning, "transitioningMessage": state.message}),
        );
        let project = get_project_id(self.rancher, schema, key);
        if schema.root == Root::Project {
            flat.put(&["projectId"], project.as_str());
        }
        let mut object = self.render_fields((schema.shape)(), &flat, true);
        let url =
            format!("{}/{}", build_collection_url(self.rancher, schema, &key.cluster, &project), key.format_id(':'));
        let links = json!({"self": url, "update": url, "remove": url});
        object.merge(&json!({"id": key.format_id(':'), "type": schema.id, "baseType": schema.id, "links": links}));
        for action in schema.rules.list_actions(&object) {
            object.put(&["actions", action], format!("{url}?action={action}"));
        }
        schema.rules.adjust_response(self, stored, &mut object);
        object
    }

    /// With `adds_type_tag`, each object gets its schema's path under `type`, unless the schema has a field `type`.
    fn render_fields(&self, shape: &Shape, flat: &Value, adds_type_tag: bool) -> Value {
        let mut object = json!({});
        if adds_type_tag {
            let root = match self.schema.root {
                Root::Management => "",
                Root::Cluster => "/cluster",
                Root::Project => "/project",
            };
            object.put(&["type"], format!("/v3{root}/schemas/{}", shape.wire_name));
        }
        let fields = shape.fields.iter().filter(|field| is_served(self.rancher, field));
        for field in fields.filter(|field| self.includes_write_only || !field.has_flags(Flags::WRITE_ONLY)) {
            let value = match &flat[field.key] {
                Value::Null if field.has_flags(Flags::REFERENCE) && matches!(field.kind, Kind::String) => Value::Null,
                Value::Null if let Some(default) = get_default_value(field) => default,
                Value::Null => continue,
                value => self.render_value(field.kind, value, adds_type_tag && !self.omits_type_tag(field)),
            };
            let is_date = matches!(field.key, "created" | "removed");
            if let Some(date) = value.get_string().parse::<Timestamp>().ok().filter(|_| is_date) {
                object.put(&[&format!("{}TS", field.key)], date.as_millisecond());
            }
            object.put(&[field.key], value);
        }
        object
    }

    /// Returns whether the server builds the value of `field` after it adds the `type` tags, so that it has none.
    fn omits_type_tag(&self, field: &Field) -> bool {
        is_driver_config(field)
            || is_stored_as_string(self.schema, field)
            || (self.schema.resource == NODES && field.key == "info")
    }

    fn render_value(&self, kind: Kind, value: &Value, adds_type_tag: bool) -> Value {
        match (kind, value) {
            (Kind::Struct(shape), Value::Object(_)) => self.render_fields(shape, value, adds_type_tag),
            (Kind::List(item), Value::Array(items)) => {
                items.iter().map(|element| self.render_value(*item, element, adds_type_tag)).collect()
            }
            (Kind::Map(item), Value::Object(members)) => members
                .iter()
                .map(|(key, member)| (key.clone(), self.render_value(*item, member, adds_type_tag)))
                .collect(),
            _ => value.clone(),
        }
    }
}

/// Returns the ID of the project whose root serves the object `key`, or an empty string for the other roots.
pub(super) fn get_project_id(rancher: &Rancher, schema: &Schema, key: &Key) -> String {
    let project = match (schema.root, schema.storage) {
        (Root::Project, StorageLocation::Namespace) => {
            let namespace = rancher.store.get(&Key::new(&key.cluster, NAMESPACES, "", &key.namespace));
            namespace
                .map(|namespace| namespace["metadata"]["annotations"]["field.cattle.io/projectId"].to_plain_string())
        }
        (Root::Project, _) => rancher.find_backed_project(&key.namespace).map(|project| project.format_id(':')),
        _ => None,
    };
    project.unwrap_or_default()
}

fn build_collection_url(rancher: &Rancher, schema: &Schema, cluster: &str, project: &str) -> String {
    let root = match schema.root {
        Root::Management => String::new(),
        Root::Cluster => format!("/cluster/{cluster}"),
        Root::Project => format!("/project/{project}"),
    };
    format!("{}/v3{root}/{}s", rancher.url, schema.id)
}
