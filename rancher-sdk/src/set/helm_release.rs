//! Helm releases as members of a set.
//!
//! A release's stored object is its App, which carries the owner annotation. Rancher creates the App when Helm starts.

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use serde_json::Value;

use super::member::Declaration;
use super::note::Note;
use super::step::Step;
use super::{Action, Member, MemberOptions, ObjectSet};
use crate::api::{Endpoint, build_conflict_retry_policy};
use crate::charts::ReleasePlan;
use crate::error::to_json;
use crate::models::AppV2;
use crate::set::progress::report_waits;
use crate::{Change, Charts, Check, Error, Release, Result, Wait};

/// The time that a repository gets to download its index while a plan is computed.
const REPOSITORY_TIMEOUT: Duration = Duration::from_secs(60);

impl ObjectSet {
    /// Declares a Helm release in the cluster of `charts`. Removing it from the set uninstalls it.
    ///
    /// Uninstalling needs approval for each volume claim, namespace and CustomResourceDefinition of the release.
    pub fn add_helm_release(&mut self, charts: &Charts, release: &Release, options: MemberOptions) -> Member<AppV2> {
        self.add_helm_release_at(charts.get_app_endpoint().clone(), release.clone(), options)
    }

    pub(crate) fn add_helm_release_at<K>(
        &mut self,
        endpoint: Endpoint,
        release: Release,
        options: MemberOptions,
    ) -> Member<K> {
        let object = Ok(release.to_app());
        self.declare(Declaration {
            endpoint,
            object,
            options: MemberOptions { helm_release: Some(release), ..options },
            is_release: false,
        })
    }
}

fn get_charts(endpoint: &Endpoint) -> Charts {
    endpoint.client.charts(endpoint.scope.get_cluster_id().unwrap_or("local"))
}

/// Returns the changes of an install or upgrade. It is empty if `declaration` is not a release, or is up to date.
pub(super) async fn read_changes(
    declaration: &Declaration,
    endpoint: &Endpoint,
    app: Option<&Value>,
) -> Result<Vec<Change>> {
    match (&declaration.options.helm_release, app) {
        (None, _) => Ok(Vec::new()),
        // The repository can be a member that does not exist yet.
        (Some(release), None) => Ok(release.describe_install()),
        (Some(release), Some(_)) => Box::pin(get_charts(endpoint).diff(release, &Wait::new(REPOSITORY_TIMEOUT))).await,
    }
}

/// Adds the `changes` of [`read_changes`] to the step that writes the App's annotation.
pub(super) fn add_changes(step: &mut Step, changes: &[Change]) {
    if changes.is_empty() {
        return;
    }
    step.changes = changes.to_vec();
    step.note.take_if(|note| *note == Note::UpdatesOnlyAnnotation);
    if step.action == Action::None {
        step.action = Action::Update;
    }
}

/// An install or upgrade that is ready to start.
pub(super) struct HelmRun<'a> {
    charts: Charts,
    release: &'a Release,
    plan: ReleasePlan,
    wait: Wait,
}

impl<'a> HelmRun<'a> {
    /// Returns `None` unless the set's plan shows `changes` of a release.
    pub async fn prepare(
        declaration: &'a Declaration,
        endpoint: &Endpoint,
        changes: &[Change],
    ) -> Result<Option<Self>> {
        let Some(release) = declaration.options.helm_release.as_ref().filter(|_| !changes.is_empty()) else {
            return Ok(None);
        };
        let (charts, wait) = (get_charts(endpoint), report_waits(Wait::new(release.get_total_timeout())));
        let wait = wait.with_shared_deadline();
        let plan = Box::pin(charts.plan_named_release(release, &wait)).await?;
        Ok(Some(Self { charts, release, plan, wait }))
    }

    pub fn is_install(&self) -> bool {
        self.plan.installed.is_none()
    }

    /// Runs Helm, and returns the App afterwards.
    ///
    /// An install calls `write_owner` with the App as soon as that exists. If it fails, times out or is cancelled, the
    /// release is then still recorded as one that the set created.
    pub async fn execute<F: Future<Output = Result<Value>>>(self, write_owner: impl Fn(Value) -> F) -> Result<Value> {
        let (apps, app_id, is_install) = (self.charts.get_app_endpoint(), self.plan.app_id.clone(), self.is_install());
        let helm = Box::pin(self.charts.apply_release_plan(self.release, self.plan, &self.wait));
        if !is_install {
            return to_json(&helm.await?.app);
        }
        let write_if_present = || async {
            let Some(app) = apps.get_opt(&app_id).await? else { return Ok(Check::pending("the App does not exist")) };
            write_owner(app).await.map(|_| Check::Done(()))
        };
        let retry_policy = build_conflict_retry_policy();
        let write_with_retry = || retry_policy.run_while(|error: &Error| apps.is_stale_write(error), write_if_present);
        let owner_wait = Wait::new(self.release.get_total_timeout());
        let result = match select(helm, pin!(owner_wait.poll_until("the release's App", write_with_retry))).await {
            Either::Left((result, _)) => result,
            Either::Right((_, helm)) => helm.await,
        };
        match result {
            Ok(applied) => to_json(&applied.app),
            Err(error) => Err(match write_with_retry().await {
                Ok(_) => error,
                Err(cause) => {
                    let message = format!("{}; the owner of {app_id} was not recorded: {cause}", error.message());
                    error.with_message(message)
                }
            }),
        }
    }
}

pub(super) async fn uninstall(step: &Step, wait: &Wait) -> Result<()> {
    step.endpoint.approval.check(&step.losses)?;
    let charts = get_charts(&step.endpoint);
    Box::pin(charts.uninstall(step.get_id().unwrap_or_default(), report_waits(wait.clone()))).await.map(drop)
}
