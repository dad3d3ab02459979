//! Create, update and delete on `/v3`.

use serde_json::{Value, json};

use super::input::InputParser;
use super::schemas::{Root, StorageLocation};
use super::{RequestContext, View, layout, merge};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::message::Response;
use crate::mock::norman::rules::Write;
use crate::mock::rancher::{Rancher, is_dns_name};
use crate::mock::resources::{PROJECTS, SECRETS};
use crate::mock::store::Key;

pub(in crate::mock) fn create(rancher: &mut Rancher, call: &RequestContext) -> ApiResult {
    let schema = call.schema;
    let submitted =
        InputParser { rancher, is_create: true }.parse_body((schema.shape)(), &call.request.parse_json_object()?)?;
    let mut object = submitted.clone();
    object.put(&["labels", "cattle.io/creator"], "norman");
    object.put(&["creatorId"], call.caller.user.as_str());
    if schema.root == Root::Project {
        object.put(&["projectId"], call.project);
    }
    let key = build_key(rancher, call, &object)?;
    let mut write = Write { key: &key, submitted: &submitted, object, is_create: true };
    schema.rules.admit_write(rancher, call, &mut write)?;

    let mut stored = if schema.resource == SECRETS { json!({"type": "Opaque"}) } else { json!({}) };
    layout::unflatten(schema, &write.object, &mut stored);
    rancher.create(&key, stored)?;
    schema.rules.after_create(rancher, &key);
    let view = View { includes_write_only: schema.root == Root::Project, ..View::new(rancher, schema, call.caller) };
    Ok(Response::from_json(201, view.render_object(&key, rancher.get(&key)?)))
}

fn build_key(rancher: &mut Rancher, call: &RequestContext, object: &Value) -> ApiResult<Key> {
    let schema = call.schema;
    let project = Key::new_local(PROJECTS, object["projectId"].get_string());
    let namespace = match schema.storage {
        StorageLocation::Global => "",
        StorageLocation::Fixed(namespace) => namespace,
        StorageLocation::Cluster => object["clusterId"].get_string(),
        StorageLocation::Project => rancher.get_backing_namespace(&project),
        StorageLocation::Namespace => object["namespaceId"].get_string(),
    };
    let key = Key::new(call.get_storage_cluster(), schema.resource, namespace, object["name"].get_string());
    if schema.has_display_name || key.name.is_empty() {
        return Ok(rancher.generate_name(key, &schema.build_name_prefix()));
    }
    check_name(&key.name, schema.resource == SECRETS)?;
    Ok(key)
}

pub(in crate::mock) fn check_name(name: &str, allows_dots: bool) -> ApiResult<()> {
    let create_error =
        || ApiError::from_field("InvalidFormat", "name", format!("{name:?} is not a lower-case RFC 1123 name"));
    is_dns_name(name, allows_dots).then_some(()).ok_or_else(create_error)
}

/// Merges `body` into an object, as a PUT does.
pub(in crate::mock) fn update(rancher: &mut Rancher, call: &RequestContext, key: &Key, body: &Value) -> ApiResult {
    let schema = call.schema;
    let submitted = InputParser { rancher, is_create: false }.parse_body((schema.shape)(), body)?;
    let mut object = layout::flatten(schema, rancher.get(key)?);
    merge::merge_update(
        schema,
        &mut object,
        &submitted,
        call.request.get_parameter("_replace").as_deref() == Some("true"),
    );
    let mut write = Write { key, submitted: &submitted, object, is_create: false };
    schema.rules.admit_write(rancher, call, &mut write)?;
    let mut stored = rancher.get(key)?.clone();
    layout::unflatten(schema, &write.object, &mut stored);
    rancher.update(key, stored)?;
    call.respond_with_object(rancher, key)
}

pub(super) fn delete(rancher: &mut Rancher, call: &RequestContext, key: &Key) -> ApiResult {
    call.schema.rules.check_delete(rancher, call, key)?;
    rancher.request_deletion(key)?;
    call.respond_with_object(rancher, key).or(Ok(Response::from_status(204)))
}
