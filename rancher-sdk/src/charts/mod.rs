//! Installs, upgrades and uninstalls Helm charts through Rancher.

mod diff;
mod globals;
mod installed;
mod plan;
mod release;
mod values;

use std::pin::pin;

use rancher_sdk_core::model::redact_secrets;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::plan::ReleasePlan;
pub use self::release::Release;
use self::values::list_sensitive_strings;
use crate::error::from_json;
use crate::models::{AppV2, CatalogV2, ChartOperation};
use crate::object::{self, get_string};
use crate::{Api, Check, Client, Error, ErrorKind, Method, Outcome, Request, Result, Secret, Wait};

/// The charts of one cluster, from [`Client::charts`].
///
/// ```no_run
/// use rancher_sdk::{Release, Wait};
/// use serde_json::json;
///
/// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
/// let release = Release::new("rancher-charts", "longhorn", "longhorn-system").with_values(json!({"replicas": 2}));
/// let installed = client.charts("c-abc12").apply(&release, Wait::default()).await?;
/// println!("{}", installed.outcome);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Charts {
    cluster_id: String,
    repositories: Api<CatalogV2>,
    apps: Api<AppV2>,
    operations: Api<ChartOperation>,
}

/// The metadata, default values and README of one chart version.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ChartInfo {
    /// The content of `Chart.yaml`, with `name`, `version` and `annotations`.
    pub chart: Value,
    /// The default values.
    #[serde(default)]
    pub values: Value,
    /// The chart's README.
    #[serde(default)]
    pub readme: String,
}

/// The result of [`Charts::apply`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AppliedRelease {
    /// The App object that mirrors the release.
    pub app: AppV2,
    /// Whether the release was installed, upgraded or unchanged.
    pub outcome: Outcome,
}

impl Client {
    /// Returns the handle for the Helm charts of a cluster. The ID of Rancher's own cluster is `local`.
    pub fn charts(&self, cluster_id: impl Into<String>) -> Charts {
        let cluster_id = cluster_id.into();
        Charts {
            repositories: self.cluster_api(&cluster_id),
            apps: self.cluster_api(&cluster_id),
            operations: self.cluster_api(&cluster_id),
            cluster_id,
        }
    }
}

impl Charts {
    /// Reads a chart from a repository whose index is downloaded. A `version` of `None` selects the latest.
    pub async fn info(&self, repository: &str, chart: &str, version: Option<&str>) -> Result<ChartInfo> {
        let query: Vec<_> =
            [("chartName", chart)].into_iter().chain(version.map(|version| ("version", version))).collect();
        self.repositories.link(repository, "info", &query).await
    }

    /// Installs a release, or upgrades it if its version, values or annotations differ, and waits for Helm.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Failed`] has Helm's own error, and the operation's ID for [`log`](Self::log).
    /// [`ErrorKind::Refused`] means that a release of another chart has this name.
    pub async fn apply(&self, release: &Release, wait: impl Into<Wait>) -> Result<AppliedRelease> {
        let wait = wait.into().with_shared_deadline();
        self.apply_release_plan(release, self.plan_release(release, &wait).await?, &wait).await
    }

    pub(crate) async fn apply_release_plan(
        &self,
        release: &Release,
        plan: ReleasePlan,
        wait: &Wait,
    ) -> Result<AppliedRelease> {
        let previous_revision = plan.installed.as_ref().map_or(0, installed::get_revision);
        let secrets = list_sensitive_strings(&plan.user_values);
        let app = match (self.execute_plan(release, &plan).await?, plan.installed) {
            (None, Some(app)) => app,
            (operation, _) => {
                self.wait_for_operation(&operation.unwrap_or_default(), wait, &secrets).await?;
                // A controller creates the App asynchronously from Helm's release Secret.
                let check_revision = |app: Value| match installed::get_status(&app) {
                    "deployed" if installed::get_revision(&app) > previous_revision => Ok(Check::Done(app)),
                    status => Ok(Check::Pending(format!("revision {} is {status}", installed::get_revision(&app)))),
                };
                self.apps.endpoint.wait_until(&plan.app_id, "to show the new revision", wait, &check_revision).await?
            }
        };
        Ok(AppliedRelease { app: from_json(app)?, outcome: plan.outcome })
    }

    /// Starts the operation that [`apply`](Self::apply) would run, and waits only for the repository's index.
    ///
    /// Returns the ID of the [`ChartOperation`], or `None` if the installed release already matches `release`.
    pub async fn start(&self, release: &Release, wait: impl Into<Wait>) -> Result<Option<String>> {
        self.execute_plan(release, &self.plan_release(release, &wait.into()).await?).await
    }

    /// Waits until an operation finishes. Returns an error if Helm failed.
    pub async fn wait_for(&self, operation_id: &str, wait: impl Into<Wait>) -> Result<()> {
        self.wait_for_operation(operation_id, &wait.into(), &[]).await
    }

    /// Returns Helm's output for an operation whose pod has started. It is a secret, because charts print passwords.
    pub async fn log(&self, operation_id: &str) -> Result<Secret> {
        Ok(self.operations.get_link_response(operation_id, "logs", &[]).await?.into_text()?.into())
    }

    /// Returns a release's user-supplied values. Requires the permission to read Secrets in its namespace.
    #[doc(alias = "deployment_values")]
    pub async fn values(&self, app_id: &str) -> Result<Secret<Value>> {
        let call = async {
            let app = self.apps.endpoint.get(app_id).await?;
            Ok(installed::fetch_values(&self.apps.endpoint, &app).await?.into())
        };
        self.apps.run_with_deadline(pin!(call)).await
    }

    /// Uninstalls the release `namespace/name`, waits until it is deleted, and returns whether it existed.
    ///
    /// A CRD chart that was installed with it is kept, because removing a CRD deletes all of its custom resources.
    pub async fn uninstall(&self, app_id: &str, wait: impl Into<Wait>) -> Result<bool> {
        if self.apps.get_opt(app_id).await?.is_none() {
            return Ok(false);
        }
        let wait = wait.into().with_shared_deadline();
        let operation =
            start_operation(self.apps.endpoint.build_item_request(Method::POST, app_id), "uninstall", &json!({}))
                .await?;
        self.wait_for_operation(&operation, &wait, &[]).await?;
        self.apps.wait_gone(app_id, wait).await.map(|()| true)
    }

    async fn execute_plan(&self, release: &Release, plan: &ReleasePlan) -> Result<Option<String>> {
        let action = match plan.outcome {
            Outcome::Unchanged => return Ok(None),
            Outcome::Created => "install",
            _ => "upgrade",
        };
        let request = self.repositories.endpoint.build_item_request(Method::POST, &release.repository);
        let request =
            list_sensitive_strings(&plan.user_values).into_iter().fold(request, Request::with_redacted_secret);
        start_operation(request, action, &plan.body).await.map(Some)
    }

    /// Waits for the operation `id`. `secrets` are redacted in the error.
    async fn wait_for_operation(&self, id: &str, wait: &Wait, secrets: &[&str]) -> Result<()> {
        let check_finished = |operation: Value| {
            let state = &operation["metadata"]["state"];
            let has_finished = state["transitioning"] != true && operation["status"]["podCreated"] == true;
            Ok(if state["error"] == true || has_finished {
                Check::Done(operation)
            } else {
                Check::Pending(object::format_status(&operation))
            })
        };
        let operation = self.operations.endpoint.wait_until(id, "to end", wait, &check_finished).await?;
        let log = self.log(id).await;
        let summary = if operation["metadata"]["state"]["error"] == true {
            get_string(&operation, "/metadata/state/message").unwrap_or_default()
        } else if log.as_ref().is_err_and(Error::is_not_found) && !self.has_release_changed(&operation).await? {
            // Rancher resets the state of an operation whose pod does not exist, whatever Helm's result was.
            "its pod was deleted, and the release does not show that Helm succeeded"
        } else {
            return Ok(());
        };
        let log = log.unwrap_or_default();
        let cause = log.expose().lines().rfind(|line| line.starts_with("Error")).unwrap_or(summary.trim());
        let cause = redact_secrets(cause, secrets.iter().copied());
        Err(Error::new(ErrorKind::Failed, format!("the Helm operation {id} failed: {cause}")).with_object_id(id))
    }

    async fn has_release_changed(&self, operation: &Value) -> Result<bool> {
        let get_status = |key| operation["status"][key].as_str().unwrap_or_default();
        let app_id = format!("{}/{}", get_status("namespace"), get_status("releaseName"));
        Ok(installed::has_operation_succeeded(self.apps.endpoint.get_opt(&app_id).await?.as_ref(), operation))
    }
}

/// Runs an action, and returns the ID of the operation that it starts.
async fn start_operation(request: Request, action: &str, input: &Value) -> Result<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Started {
        operation_namespace: String,
        operation_name: String,
    }
    let started: Started = request.query("action", action).json(input).send().await?.json()?;
    Ok(format!("{}/{}", started.operation_namespace, started.operation_name))
}
