//! The desired state of a Helm release.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::Secret;

/// A chart, and the release name, namespace and values to install it with.
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias = "rancher2_app_v2")]
pub struct Release {
    pub(super) repository: String,
    pub(super) chart: String,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) version: Option<String>,
    pub(super) values: Option<Secret<Value>>,
    pub(super) annotations: BTreeMap<String, String>,
    pub(super) project_id: Option<String>,
    /// The fields of the action's body that the server passes to Helm as flags.
    pub(super) flags: Value,
}

impl Release {
    /// Creates a release named after `chart`. `repository` is the name of a [`CatalogV2`](crate::models::CatalogV2).
    #[doc(alias = "repo_name", alias = "chart_name")]
    pub fn new(repository: impl Into<String>, chart: impl Into<String>, namespace: impl Into<String>) -> Self {
        let chart = chart.into();
        Self {
            repository: repository.into(),
            name: chart.clone(),
            chart,
            namespace: namespace.into(),
            version: None,
            values: None,
            annotations: BTreeMap::new(),
            project_id: None,
            // Shorter than the default `Wait`, so that a stuck install fails with Helm's error.
            flags: json!({"wait": true, "timeout": "540s"}),
        }
    }

    /// Sets the release's name. Rancher's own charts have a fixed name and namespace, which take precedence.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the chart's version. Without one, a new release gets the latest, and an installed one keeps its own.
    #[doc(alias = "chart_version")]
    pub fn with_version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// Sets the values that differ from the chart's, as a JSON object. They replace the release's values.
    ///
    /// Without this call an installed release keeps its values. An empty object resets them.
    pub fn with_values(self, values: Value) -> Self {
        Self { values: Some(values.into()), ..self }
    }

    /// Adds an annotation to the chart.
    pub fn with_annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    /// Sets the project of the namespace, if the install creates the namespace.
    #[doc(alias = "project_id")]
    pub fn with_project(self, project_id: impl Into<String>) -> Self {
        Self { project_id: Some(project_id.into()), ..self }
    }

    /// Sets Helm's timeout for each of its steps. The default is 9 minutes.
    pub fn with_helm_timeout(self, timeout: Duration) -> Self {
        self.with_flag("timeout", format!("{}s", timeout.as_secs()))
    }

    /// Lets Helm finish before the chart's workloads are ready.
    #[doc(alias = "wait")]
    pub fn without_waiting_for_workloads(self) -> Self {
        self.with_flag("wait", false)
    }

    /// Skips the chart's hooks.
    #[doc(alias = "disable_hooks")]
    pub fn without_hooks(self) -> Self {
        self.with_flag("noHooks", true)
    }

    /// Skips the check of the rendered objects against the cluster's OpenAPI schema.
    #[doc(alias = "disable_open_api_validation")]
    pub fn without_open_api_validation(self) -> Self {
        self.with_flag("disableOpenAPIValidation", true)
    }

    /// Skips the check of the values against the chart's schema.
    #[doc(alias = "skip_schema_validation")]
    pub fn without_schema_validation(self) -> Self {
        self.with_flag("skipSchemaValidation", true)
    }

    /// Lets an upgrade replace objects that it cannot patch.
    #[doc(alias = "force_upgrade")]
    pub fn with_force(self) -> Self {
        self.with_flag("force", true)
    }

    /// Makes a failed upgrade delete the objects that it created.
    pub fn with_cleanup_on_fail(self) -> Self {
        self.with_flag("cleanupOnFail", true)
    }

    fn with_flag(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.flags[key] = value.into();
        self
    }
}
