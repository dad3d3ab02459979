//! The readiness check of each type.

use serde_json::Value;

use crate::object::{find_condition, format_status, get_string, is_condition_true};
use crate::{Check, Result};

/// The default check: the object is neither transitioning nor in an error state.
pub(crate) fn check_not_transitioning(object: &Value) -> Result<Check> {
    let has_flag = |name: &str| object["metadata"]["state"][name] == true;
    let is_pending = matches!(get_string(object, "/transitioning"), Some("yes" | "error"))
        || has_flag("transitioning")
        || has_flag("error");
    Ok(if is_pending { Check::Pending(format_status(object)) } else { Check::Done(()) })
}

/// A new cluster is `active` before any controller has run, and `Updated` stays true after its agent disconnects.
pub(crate) fn check_cluster(cluster: &Value) -> Result<Check> {
    Ok(check_conditions(cluster, if cluster["id"] == "local" { &["Ready"] } else { &["Connected", "Ready"] }))
}

/// A new project is `active` before its backing namespace exists.
pub(crate) fn check_project(project: &Value) -> Result<Check> {
    match check_conditions(project, &["BackingNamespaceCreated"]) {
        Check::Done(()) => check_not_transitioning(project),
        pending => Ok(pending),
    }
}

#[cfg(feature = "provisioning")]
pub(crate) fn check_cluster_v2(cluster: &Value) -> Result<Check> {
    let provisioned_by_rancher = cluster["spec"]["rkeConfig"].is_object();
    Ok(check_conditions(
        cluster,
        if provisioned_by_rancher { &["Created", "Updated", "Ready"] } else { &["Created", "Ready"] },
    ))
}

/// A repository is ready once its index is downloaded. The server retries failed downloads, so they count as pending.
pub(crate) fn check_catalog(repository: &Value) -> Result<Check> {
    let is_oci = get_string(repository, "/spec/url").is_some_and(|url| url.starts_with("oci://"));
    let is_disabled = repository["spec"]["enabled"] == false;
    Ok(if is_disabled {
        Check::Done(())
    } else {
        check_conditions(repository, &[if is_oci { "OCIDownloaded" } else { "Downloaded" }])
    })
}

#[cfg(feature = "auth")]
pub(crate) fn check_oidc_client(client: &Value) -> Result<Check> {
    let has_secret = client["status"]["clientSecrets"].as_object().is_some_and(|secrets| !secrets.is_empty());
    Ok(if has_secret { Check::Done(()) } else { Check::pending("status.clientSecrets is empty") })
}

pub(crate) fn check_conditions(object: &Value, names: &[&str]) -> Check {
    let Some(name) = names.iter().find(|name| !is_condition_true(object, name)) else { return Check::Done(()) };
    let status_text = format_status(object);
    match find_condition(object, name).and_then(|condition| get_string(condition, "/message")) {
        Some(message) if !status_text.contains(message) => {
            Check::Pending(format!("{status_text} (not {name}: {message})"))
        }
        _ => Check::Pending(format!("{status_text} (not {name})")),
    }
}
