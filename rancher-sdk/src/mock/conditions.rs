//! An object's conditions, and the state that Rancher derives from them.

use serde_json::{Value, json};

use super::json::Json;
use super::rancher::{format_current_time, is_being_deleted};
use super::resources::CLUSTERS_V2;

pub(super) const TRUE: &str = "True";
pub(super) const FALSE: &str = "False";
pub(super) const UNKNOWN: &str = "Unknown";

/// Maps a condition to the object's state while that condition is not `True`. The first match takes precedence.
const STATES_BY_CONDITION: &[(&str, &str)] = &[
    ("Pending", "pending"),
    ("Updated", "updating"),
    ("Provisioned", "provisioning"),
    ("Waiting", "waiting"),
    ("Active", "activating"),
    ("Inactive", "deactivating"),
    ("Downloaded", "downloading"),
    ("OCIDownloaded", "downloading"),
    ("InitialRolesPopulated", "activating"),
    ("Ready", "unavailable"),
];

fn find_condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_slice().iter().find(|condition| condition["type"] == name)
}

/// Returns `True`, `False` or `Unknown`, or an empty string if `object` does not have the condition `name`.
pub(super) fn get_status<'a>(object: &'a Value, name: &str) -> &'a str {
    find_condition(object, name).map_or("", |condition| condition["status"].get_string())
}

pub(super) fn is_true(object: &Value, name: &str) -> bool {
    get_status(object, name) == TRUE
}

pub(super) fn set_all(object: &mut Value, names: &[&str], status: &str) {
    for name in names {
        set(object, name, status, "");
    }
}

pub(super) fn set(object: &mut Value, name: &str, status: &str, message: &str) {
    if find_condition(object, name)
        .is_some_and(|existing| existing["status"] == status && existing["message"].get_string() == message)
    {
        return;
    }
    let mut condition = json!({"type": name, "status": status, "lastUpdateTime": format_current_time()});
    if !message.is_empty() {
        condition.put(&["message"], message);
    }
    let mut conditions = object["status"]["conditions"].as_slice().to_vec();
    match conditions.iter_mut().find(|existing| existing["type"] == name) {
        Some(existing) => *existing = condition,
        None => conditions.push(condition),
    }
    object.put(&["status", "conditions"], conditions);
}

pub(super) struct ObjectState<'a> {
    pub name: &'static str,
    pub transitioning: bool,
    pub error: bool,
    pub message: &'a str,
}

pub(super) fn compute_state(object: &Value) -> ObjectState<'_> {
    let build_state = |name, transitioning| ObjectState { name, transitioning, error: false, message: "" };
    // The state of a provisioning cluster follows its conditions even during deletion.
    if is_being_deleted(object) && object["apiVersion"] != CLUSTERS_V2.format_api_version() {
        return build_state("removing", true);
    }
    if let Some(stalled) = find_condition(object, "Stalled").filter(|stalled| stalled["status"] == TRUE) {
        return ObjectState { error: true, message: stalled["message"].get_string(), ..build_state("failed", false) };
    }
    for (kind, name) in STATES_BY_CONDITION {
        if let Some(condition) = find_condition(object, kind).filter(|condition| condition["status"] != TRUE) {
            // Rancher does not report a disconnected agent (`Ready` is `False`) as an error.
            let error = condition["status"] == FALSE && *kind != "Ready";
            return ObjectState { name, transitioning: !error, error, message: condition["message"].get_string() };
        }
    }
    let generation = &object["metadata"]["generation"];
    let is_stale = object["status"].get("observedGeneration").is_some_and(|observed| observed != generation);
    if is_stale || is_true(object, "Reconciling") {
        return build_state("in-progress", true);
    }
    build_state(if object["spec"]["active"] == false { "inactive" } else { "active" }, false)
}
