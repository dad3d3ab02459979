//! Builds the install or upgrade action for a desired release, with the values that Rancher's UI adds.

use serde_json::{Value, json};

use super::globals::build_registry_values;
use super::values::{are_equal, merge_layers, remove_injected_pull_secrets};
use super::{Charts, Release, installed};
use crate::error::{build_input_error, build_rejection_error, build_response_error};
use crate::object::get_string;
use crate::{Outcome, Result, Secret, Wait};

pub(crate) struct ReleasePlan {
    pub app_id: String,
    /// The App before the operation, if the release is installed.
    pub installed: Option<Value>,
    pub outcome: Outcome,
    /// The input of the install or upgrade.
    pub body: Value,
    /// The caller's values, or else those that the release keeps. They are redacted in errors.
    pub user_values: Value,
    /// The installed and the desired values, in the form in which they are compared.
    pub compared_values: [Value; 2],
}

fn get_chart_annotation<'a>(chart: &'a Value, name: &str) -> Option<&'a str> {
    chart["annotations"][format!("catalog.cattle.io/{name}")].as_str().filter(|value| !value.is_empty())
}

/// Returns the namespace and name of a release. Rancher's own charts override both with annotations.
fn resolve_release_name<'a>(chart: &'a Value, namespace: &'a str, name: &'a str) -> (&'a str, &'a str) {
    let get_override =
        |key| get_chart_annotation(chart, key).filter(|_| get_chart_annotation(chart, "certified") == Some("rancher"));
    (get_override("namespace").unwrap_or(namespace), get_override("release-name").unwrap_or(name))
}

/// The server passes the names on Helm's command line, where a leading `-` would be parsed as a flag.
fn validate_release(release: &Release) -> Result<()> {
    let is_valid_name = |name: &&String| {
        let is_allowed =
            |character: char| character.is_ascii_lowercase() || character.is_ascii_digit() || "-.".contains(character);
        name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.chars().all(is_allowed)
    };
    if let Some(name) = [&release.name, &release.namespace].into_iter().find(|name| !is_valid_name(name)) {
        return Err(build_input_error(format!(
            "invalid release name or namespace {name:?}: expected only a-z, 0-9, '.' and '-', starting with a-z or 0-9"
        )));
    }
    if release.values.as_ref().is_some_and(|values| !values.expose().is_object()) {
        return Err(build_input_error("a release's values must be a JSON object"));
    }
    Ok(())
}

impl Charts {
    pub(super) async fn plan_release(&self, release: &Release, wait: &Wait) -> Result<ReleasePlan> {
        validate_release(release)?;
        let fetch_chart = async {
            let repository = self.repositories.endpoint.wait_ready(&release.repository, wait).await?;
            Ok((repository, self.fetch_chart_metadata(release, &release.chart, release.version.as_deref()).await?))
        };
        let ((repository, chart), globals) = tokio::try_join!(fetch_chart, self.fetch_globals())?;
        let (namespace, name) = resolve_release_name(&chart, &release.namespace, &release.name);
        let app_id = format!("{namespace}/{name}");
        let (app, installed_values) = self.fetch_installed(&app_id).await?;
        if let Some(installed_chart) =
            app.as_ref().and_then(installed::get_chart_name).filter(|name| *name != release.chart)
        {
            return Err(build_rejection_error(format!(
                "release {app_id} uses the chart {installed_chart}, expected {}",
                release.chart
            )));
        }
        let installed_version =
            app.as_ref().and_then(installed::get_chart_version).filter(|_| release.version.is_none());
        let version = installed_version.or(get_string(&chart, "/version"));
        let version = version.ok_or_else(|| build_response_error(format!("chart {} has no version", release.chart)))?;

        let own_values = release.values.as_ref().map_or(&installed_values, Secret::expose);
        let registry = globals.select_registry(own_values);
        let values = globals.add_to(own_values, registry);
        // A default that is missing from the installed values does not trigger an upgrade.
        let normalize = |values: &Value| {
            let mut values = merge_layers([&globals.defaults, values]);
            remove_injected_pull_secrets(&mut values, &repository, name);
            values
        };
        let desired_values = if release.values.is_some() { &values } else { &installed_values };
        let compared_values = [&installed_values, desired_values].map(normalize);
        let has_same_values = are_equal(&compared_values[0], &compared_values[1]);
        let outcome = match &app {
            None => Outcome::Created,
            Some(app) if has_same_values && is_deployed_as(app, release, version) => Outcome::Unchanged,
            Some(_) => Outcome::Updated,
        };
        let mut body = release.flags.clone();
        if outcome != Outcome::Unchanged {
            let mut charts = Vec::new();
            for prerequisite in self.list_prerequisites(release, &chart, version).await? {
                let chart_name = get_string(&prerequisite, "/name").unwrap_or_default();
                let release_name = get_chart_annotation(&prerequisite, "release-name").unwrap_or(chart_name);
                let (_, previous_values) = self.fetch_installed(&format!("{namespace}/{release_name}")).await?;
                let values =
                    globals.add_to(&merge_layers([&previous_values, &build_registry_values(registry)]), registry);
                let version = get_string(&prerequisite, "/version").unwrap_or(version);
                charts.push(build_chart_entry(release, chart_name, version, release_name, &values));
            }
            body["namespace"] = namespace.into();
            body["projectId"] = json!(release.project_id);
            // A prerequisite must be ready before the chart that depends on it is installed.
            body["wait"] = (release.flags["wait"] == true || !charts.is_empty()).into();
            charts.push(build_chart_entry(release, &release.chart, version, name, &values));
            body["charts"] = charts.into();
        }
        Ok(ReleasePlan { app_id, installed: app, outcome, body, user_values: own_values.clone(), compared_values })
    }

    async fn fetch_chart_metadata(&self, release: &Release, chart: &str, version: Option<&str>) -> Result<Value> {
        Ok(self.info(&release.repository, chart, version).await?.chart)
    }

    /// Reads the App and the values of a release. If it is not installed, the values are an empty object.
    async fn fetch_installed(&self, app_id: &str) -> Result<(Option<Value>, Value)> {
        match self.apps.endpoint.get_opt(app_id).await?.filter(|app| installed::get_status(app) != "uninstalled") {
            Some(app) => installed::fetch_values(&self.apps.endpoint, &app).await.map(|values| (Some(app), values)),
            None => Ok((None, json!({}))),
        }
    }

    /// Reads the metadata of the charts, mostly of CRDs, that must be installed before `version` of the chart.
    async fn list_prerequisites(&self, release: &Release, fetched_chart: &Value, version: &str) -> Result<Vec<Value>> {
        // Each lookup makes the server download the chart.
        let is_fetched = fetched_chart["version"] == version;
        let chart = if is_fetched {
            fetched_chart
        } else {
            &self.fetch_chart_metadata(release, &release.chart, Some(version)).await?
        };
        let mut prerequisites = Vec::new();
        for reference in get_chart_annotation(chart, "auto-install").into_iter().flat_map(|list| list.split(',')) {
            let (name, required_version) = reference.trim().split_once('=').unwrap_or((reference.trim(), "match"));
            let required_version = if required_version == "match" { version } else { required_version };
            prerequisites.push(self.fetch_chart_metadata(release, name, Some(required_version)).await?);
        }
        Ok(prerequisites)
    }
}

/// Whether `app` is deployed with the chart `version` and the annotations of `release`.
fn is_deployed_as(app: &Value, release: &Release, version: &str) -> bool {
    let annotations = &app["spec"]["chart"]["metadata"]["annotations"];
    installed::get_status(app) == "deployed"
        && installed::get_chart_version(app) == Some(version)
        && release.annotations.iter().all(|(key, value)| annotations[key] == **value)
}

fn build_chart_entry(release: &Release, chart: &str, version: &str, name: &str, values: &Value) -> Value {
    // The UI uses these two annotations to find the upgrades of a release.
    let mut annotations = json!({
        "catalog.cattle.io/ui-source-repo-type": "cluster",
        "catalog.cattle.io/ui-source-repo": release.repository,
    });
    release.annotations.iter().for_each(|(key, value)| annotations[key] = value.as_str().into());
    json!({"chartName": chart, "version": version, "releaseName": name, "values": values, "annotations": annotations})
}
