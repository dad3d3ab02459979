//! The type-specific functions that [`Rules`](super::Rules) entries refer to.

use serde_json::Value;

use crate::Result;

/// An unset setting reads as its default, and writing `""` resets a setting.
pub(super) fn normalize_setting(stored: Option<&Value>, desired: &mut Value) {
    let is_reset = desired.get("value").is_some_and(|value| value.is_null() || value == "");
    if is_reset {
        desired["value"] =
            stored.filter(|stored| stored["customized"] != true).map_or("".into(), |s| s["value"].clone());
    }
}

/// Sends `""` for a default value. Writing the default back would pin it across server upgrades.
pub(super) fn finalize_setting_body(stored: Option<&Value>, body: &mut Value) -> Result<()> {
    let is_default = stored.is_some_and(|stored| stored["customized"] != true && stored["value"] == body["value"]);
    if is_default || body["value"].is_null() {
        body["value"] = "".into();
    }
    Ok(())
}

/// Sets `accessMode` to its default, `unrestricted`, if neither the stored object nor `body` has one.
#[cfg(feature = "auth")]
pub(super) fn fill_access_mode(stored: Option<&Value>, body: &mut Value) -> Result<()> {
    if body["accessMode"].is_null()
        && stored.is_some_and(|stored| crate::object::get_string(stored, "/accessMode").is_none())
    {
        body["accessMode"] = "unrestricted".into();
    }
    Ok(())
}

/// The webhook's mutation of a provisioned cluster, which installs the cluster's pod security template.
#[cfg(feature = "provisioning")]
pub(super) mod pod_security {
    use serde_json::Value;

    use crate::object::{get_string, is_zero};

    /// Keeps the webhook's entries in the two lists that it edits, so that a diff does not report them as removed.
    pub fn predict_mutation(stored: &Value, updated: &mut Value) {
        let has_template = get_string(updated, "/spec/defaultPodSecurityAdmissionConfigurationTemplateName").is_some();
        let is_generated_argument = |argument: &Value| {
            let path = argument.as_str().and_then(|argument| argument.strip_prefix("admission-control-config-file="));
            path.is_some_and(|path| path.ends_with("/config/rancher-psact.yaml"))
        };
        let is_generated_file =
            |file: &Value| get_string(file, "/fileSources/0/secret/items/0/key") == Some("admission-config-psact");
        let arguments = ("/spec/rkeConfig/machineGlobalConfig", "kube-apiserver-arg");
        keep_generated_items(stored, updated, arguments, &|item| has_template && is_generated_argument(item));
        let files = ("/spec/rkeConfig", "machineSelectorFiles");
        keep_generated_items(stored, updated, files, &|item| has_template && is_generated_file(item));
    }

    /// Rancher's controllers write a file source back with an empty `secret` or `configMap`, whichever it did not have.
    fn strip_empty_fields(value: &Value) -> Value {
        match value {
            Value::Object(entries) => entries
                .iter()
                .map(|(key, value)| (key.clone(), strip_empty_fields(value)))
                .filter(|(_, value)| !is_zero(value))
                .collect(),
            Value::Array(items) => items.iter().map(strip_empty_fields).collect(),
            _ => value.clone(),
        }
    }

    fn keep_generated_items(
        stored: &Value,
        updated: &mut Value,
        (parent_pointer, key): (&str, &str),
        is_generated: &dyn Fn(&Value) -> bool,
    ) {
        let stored_list = stored.pointer(parent_pointer).and_then(|parent| parent.get(key));
        let Some(Value::Object(parent)) = updated.pointer_mut(parent_pointer) else { return };
        let list_declared_items = |list: Option<&Value>| {
            let items = list.filter(|list| !list.is_null()).map_or(Some(&[][..]), |list| Some(list.as_array()?))?;
            let mut items: Vec<_> = items.iter().filter(|item| !is_generated(item)).map(strip_empty_fields).collect();
            // Webhooks before v0.7.3 shuffle the arguments. Only the order of a repeated flag's values is significant.
            items.sort_by_key(|item| Some(item.as_str()?.split('=').next()?.to_owned()));
            Some(items)
        };
        let declared_items = list_declared_items(parent.get(key));
        if declared_items.is_some() && declared_items == list_declared_items(stored_list) {
            match stored_list {
                Some(list) => parent.insert(key.to_owned(), list.clone()),
                None => parent.remove(key),
            };
        } else if let Some(Value::Array(items)) = parent.get_mut(key).filter(|items| items.is_array())
            && !items.iter().any(is_generated)
        {
            let stored_items = stored_list.and_then(Value::as_array).into_iter().flatten();
            items.extend(stored_items.filter(|item| is_generated(item)).cloned());
        }
    }
}

#[cfg(feature = "workloads")]
pub(super) mod secrets {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use serde_json::Value;

    use crate::Result;
    use crate::error::build_rejection_error;
    use crate::object::{get_label, get_string};

    /// Moves `stringData` into `data`, as the server does, so that the desired and stored values can be compared.
    pub fn fold_string_data(_: Option<&Value>, desired: &mut Value) {
        let Some(Value::Object(entries)) = desired.as_object_mut().and_then(|keys| keys.remove("stringData")) else {
            return;
        };
        if !desired["data"].is_object() && !entries.is_empty() {
            desired["data"] = Value::Object(serde_json::Map::new());
        }
        for (key, value) in entries {
            desired["data"][key] = value.as_str().map(|text| BASE64_STANDARD.encode(text)).into();
        }
    }

    /// `/v1` omits `data.release` from a Helm release's record, so writing the record back would destroy the release.
    pub fn check_helm_record(stored: Option<&Value>, body: &mut Value) -> Result<()> {
        let is_helm_record =
            |stored: &Value| get_label(stored, "owner") == Some("helm") || get_label(stored, "OWNER") == Some("TILLER");
        if stored.is_some_and(is_helm_record) && body["data"]["release"].is_null() {
            let id = stored.and_then(crate::object::get_id).unwrap_or_default();
            return Err(build_rejection_error(format!(
                "{id} stores a Helm release, and a write through /v1 would erase data.release"
            )));
        }
        Ok(())
    }

    /// All registries are stored in one JSON string, so an update must contain the password of each.
    pub fn check_registry_passwords(stored: Option<&Value>, body: &mut Value) -> Result<()> {
        let loses_password = |(address, credentials): &(&String, &Value)| {
            let had_username =
                stored.is_some_and(|stored| get_string(&stored["registries"][*address], "/username").is_some());
            let has_username = get_string(credentials, "/username").is_some();
            had_username
                && has_username
                && get_string(credentials, "/password").or_else(|| get_string(credentials, "/auth")).is_none()
        };
        match body["registries"].as_object().and_then(|registries| registries.iter().find(loses_password)) {
            Some((address, _)) => Err(build_rejection_error(format!(
                "registry {address} has no password: an update rewrites all registries, and the server does not \
                 return their stored passwords"
            ))),
            None => Ok(()),
        }
    }
}
