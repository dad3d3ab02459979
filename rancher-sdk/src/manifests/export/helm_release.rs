//! Converts an installed App to the fields of a `HelmRelease`.

use serde_json::{Value, json};

use super::{CONCURRENCY, SelectedObject};
use crate::set::run_concurrently;
use crate::{Client, Result, object};

/// The Terraform attribute of each Helm flag. The server does not store the flags.
const TERRAFORM_FLAGS: [(&str, &str); 6] = [
    ("cleanupOnFail", "cleanup_on_fail"),
    ("disableHooks", "disable_hooks"),
    ("disableOpenApiValidation", "disable_open_api_validation"),
    ("forceUpgrade", "force_upgrade"),
    ("skipSchemaValidation", "skip_schema_validation"),
    ("wait", "wait"),
];

/// Returns the name of the repository that the App of `selected` was installed from.
pub(super) fn get_repository(selected: &SelectedObject) -> Option<&str> {
    let chart_annotations = &selected.stored["spec"]["chart"]["metadata"]["annotations"];
    object::get_string(&selected.terraform_attributes, "/repo_name")
        .or_else(|| chart_annotations["catalog.cattle.io/ui-source-repo"].as_str())
        .or_else(|| object::get_label(&selected.stored, "catalog.cattle.io/cluster-repo-name"))
}

/// Adds to each App of `objects` the top-level keys of a `HelmRelease`.
pub(super) async fn convert_apps(
    client: &Client,
    objects: Vec<SelectedObject>,
    warnings: &mut Vec<String>,
) -> Result<Vec<SelectedObject>> {
    let (mut apps, mut objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(|other| other.kind.is_helm_release());
    apps.retain(|app| {
        let has_repository = get_repository(app).is_some();
        warnings.extend(
            (!has_repository)
                .then(|| format!("{app} is not exported: it was not installed from a repository of Rancher")),
        );
        has_repository
    });
    let reads = apps.iter().map(|app| fetch_release_fields(client, app)).collect();
    let results = run_concurrently(reads, CONCURRENCY).await;
    for (mut app, fields) in apps.into_iter().zip(results) {
        if let (Some(stored), Value::Object(fields)) = (app.stored.as_object_mut(), fields?) {
            stored.extend(fields);
        }
        objects.push(app);
    }
    Ok(objects)
}

async fn fetch_release_fields(client: &Client, app: &SelectedObject) -> Result<Value> {
    let chart = &app.stored["spec"]["chart"]["metadata"];
    let values = client.charts(app.scope.get_cluster_id().unwrap_or("local")).fetch_own_values(&app.stored).await?;
    let mut fields = json!({
        "namespace": object::get_namespace(&app.stored),
        "name": object::get_name(&app.stored),
        "repository": get_repository(app),
        "chart": chart["name"],
        "version": chart["version"],
        "values": values,
    });
    for (key, attribute) in TERRAFORM_FLAGS {
        fields[key] = app.terraform_attributes[attribute].as_bool().into();
    }
    Ok(fields)
}
