//! What an install or upgrade changes, for a set's plan, and the values that a user gave a release.

use std::time::Duration;

use rancher_sdk_core::model::support::create_field;
use rancher_sdk_core::model::{Flags, Kind, Shape};
use serde_json::{Value, json};

use super::{Charts, Release, ReleasePlan, installed};
use crate::api::Endpoint;
use crate::error::build_input_error;
use crate::models::AppV2;
use crate::{Change, Diff, Outcome, Resource, ResourceType, Result, Secret, Wait};

/// The time that Rancher gets to start Helm and to update the App, in addition to Helm's own timeout.
const OPERATION_OVERHEAD: Duration = Duration::from_secs(120);

/// The form in which a plan shows a release.
static SUMMARY_SHAPE: Shape = Shape {
    name: "Release",
    wire_name: "",
    fields: &[
        create_field("repository", "repository", Kind::String, &[], None, &[]),
        create_field("chart", "chart", Kind::String, &[], None, &[]),
        create_field("version", "version", Kind::String, &[], None, &[]),
        create_field("status", "status", Kind::String, &[], None, &[]),
        create_field("annotations", "annotations", Kind::Map(&Kind::String), &[], None, &[]),
        create_field("values", "values", Kind::Any, &[Flags::FREE_FORM], None, &[]),
    ],
};

fn compare_summaries(before: &Value, after: &Value) -> Vec<Change> {
    Diff::from_update(&ResourceType { shape: &SUMMARY_SHAPE, ..AppV2::resource_type() }, before, after).changes
}

impl Release {
    /// Returns the identity of the release's App.
    pub(crate) fn to_app(&self) -> Value {
        json!({"metadata": {"namespace": self.namespace, "name": self.name}})
    }

    pub(crate) fn describe_install(&self) -> Vec<Change> {
        let values = self.values.as_ref().map(Secret::expose).filter(|values| **values != json!({}));
        let summary =
            json!({"repository": self.repository, "chart": self.chart, "version": self.version, "values": values});
        compare_summaries(&Value::Null, &summary)
    }

    /// Returns the time that an install can take. Helm's timeout applies to the chart and to its chart of CRDs.
    pub(crate) fn get_total_timeout(&self) -> Duration {
        let seconds =
            self.flags["timeout"].as_str().and_then(|timeout| timeout.trim_end_matches('s').parse::<u32>().ok());
        Duration::from_secs(seconds.unwrap_or_default().into()) * 2 + OPERATION_OVERHEAD
    }
}

impl Charts {
    pub(crate) fn get_app_endpoint(&self) -> &Endpoint {
        &self.apps.endpoint
    }

    /// Plans the install or upgrade of a set's member. Fails if the chart has a fixed name other than the member's.
    pub(crate) async fn plan_named_release(&self, release: &Release, wait: &Wait) -> Result<ReleasePlan> {
        let plan = self.plan_release(release, wait).await?;
        if plan.app_id != format!("{}/{}", release.namespace, release.name) {
            let (chart, app_id) = (&release.chart, &plan.app_id);
            return Err(build_input_error(format!(
                "the chart {chart} is always installed as {app_id}; declare that namespace and name"
            )));
        }
        Ok(plan)
    }

    /// Returns the changes that [`apply`](Self::apply) would make.
    pub(crate) async fn diff(&self, release: &Release, wait: &Wait) -> Result<Vec<Change>> {
        let plan = self.plan_named_release(release, wait).await?;
        let Some(app) = &plan.installed else { return Ok(release.describe_install()) };
        if plan.outcome == Outcome::Unchanged {
            return Ok(Vec::new());
        }
        let (version, [installed_values, desired_values]) = (installed::get_chart_version(app), &plan.compared_values);
        let chart_annotations = &app["spec"]["chart"]["metadata"]["annotations"];
        let annotations: Value =
            release.annotations.keys().map(|key| (key.clone(), chart_annotations[key].clone())).collect();
        Ok(compare_summaries(
            &json!({
                "version": version,
                "status": installed::get_status(app),
                "annotations": annotations,
                "values": installed_values,
            }),
            &json!({
                "version": release.version.as_deref().or(version),
                "status": "deployed",
                "annotations": release.annotations,
                "values": desired_values,
            }),
        ))
    }

    /// Returns the values of the installed `app` without those that an install adds for its server and cluster.
    #[cfg(feature = "manifests")]
    pub(crate) async fn fetch_own_values(&self, app: &Value) -> Result<Value> {
        let (mut values, globals) =
            tokio::try_join!(installed::fetch_values(&self.apps.endpoint, app), self.fetch_globals())?;
        let no_values = json!({});
        let registry = globals.select_registry(&no_values);
        let mut added = globals.add_to(&no_values, registry);
        // A registry of the user's own must stay under both keys.
        if globals.select_registry(&values) != registry {
            remove_equal_values(&mut added, &super::globals::build_registry_values(registry));
        }
        remove_equal_values(&mut values, &added);
        Ok(values)
    }
}

/// Removes from `values` each leaf that `other` has too, and each mapping that this empties.
#[cfg(feature = "manifests")]
fn remove_equal_values(values: &mut Value, other: &Value) {
    let Value::Object(entries) = values else { return };
    entries.retain(|key, value| match other.get(key) {
        Some(other @ Value::Object(_)) => {
            remove_equal_values(value, other);
            *value != json!({})
        }
        other => other != Some(value),
    });
}
