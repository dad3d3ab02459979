//! Reads an installed release: the App that mirrors it, and the values in Helm's release Secret.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::Endpoint;
use crate::error::build_response_error;
use crate::object::{self, get_string};
use crate::{Method, ResourceType, Result};

pub(super) fn get_chart_name(app: &Value) -> Option<&str> {
    get_string(app, "/spec/chart/metadata/name")
}

pub(super) fn get_chart_version(app: &Value) -> Option<&str> {
    get_string(app, "/spec/chart/metadata/version")
}

/// Returns Helm's revision number, which each install or upgrade increments.
pub(super) fn get_revision(app: &Value) -> i64 {
    app["spec"]["version"].as_i64().unwrap_or(0)
}

pub(super) fn get_status(app: &Value) -> &str {
    get_string(app, "/spec/info/status").unwrap_or("unknown")
}

/// Reads the release's user-supplied values. Rancher omits them from the App, because they can contain secrets.
pub(super) async fn fetch_values(apps: &Endpoint, app: &Value) -> Result<Value> {
    let (namespace, name) = (object::get_namespace(app).unwrap_or_default(), object::get_name(app).unwrap_or_default());
    let id = format!("{namespace}/sh.helm.release.v1.{name}.v{}", get_revision(app));
    let secrets = Endpoint { resource: ResourceType::steve("secret"), ..apps.clone() };
    // `/v1` omits `data.release` unless `includeHelmData` is set.
    let secret: Value =
        secrets.build_item_request(Method::GET, &id).query("includeHelmData", "true").send().await?.json()?;
    match &secret["data"]["release"] {
        Value::Object(record) => {
            Ok(record.get("config").filter(|values| values.is_object()).cloned().unwrap_or_else(|| json!({})))
        }
        _ => Err(build_response_error(format!("the Secret {id} has no Helm release in data.release"))),
    }
}

/// Whether `app` shows the result of a successful `operation`. `app` is `None` if the release does not exist.
pub(super) fn has_operation_succeeded(app: Option<&Value>, operation: &Value) -> bool {
    let parse_time = |object, pointer| get_string(object, pointer)?.parse::<Timestamp>().ok();
    match (get_string(operation, "/status/action"), app) {
        (Some("uninstall"), app) => app.is_none_or(|app| get_status(app) == "uninstalled"),
        (_, Some(app)) => {
            get_status(app) == "deployed"
                && parse_time(app, "/spec/info/lastDeployed") >= parse_time(operation, "/metadata/creationTimestamp")
        }
        (_, None) => false,
    }
}
