//! Upgrades a cluster through each minor version in turn.
//!
//! Each step is an ordinary `up`. The next version follows from the state, so a killed upgrade needs no record.

mod preflight;
mod workloads;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use rancher_sdk_core::input::rewrite_file;

use self::preflight::{Preflight, run_preflight};
use super::up;
use crate::checks::upgrade::versions::select_versions;
use crate::checks::{UpgradeReport, format_names, health};
use crate::config::input::{self, MAX_FILE_BYTES};
use crate::config::version_edit::replace_version;
use crate::config::{CheckedConfig, KubernetesVersion};
use crate::engine::observe::{observe_leniently, parse_container};
use crate::engine::spans::instrument_operation;
use crate::engine::waiting::{Check, wait_until};
use crate::engine::{ClusterContext, Outputs, Session, UpOptions};
use crate::plan::Approval;
use crate::render::Component;
use crate::state::State;
use crate::state::history::History;
use crate::storage::write_file_with;
use crate::{Error, ErrorKind, Hint, Result};

const DEFAULT_HEALTH_TIMEOUT: Duration = Duration::from_secs(600);
/// Each health check inspects every host.
const HEALTH_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// An upgrade whose preflight has run. It holds no lock: each step acquires its own.
pub struct PreparedUpgrade {
    context: ClusterContext,
    options: UpOptions,
    running: CheckedConfig,
    versions: Vec<KubernetesVersion>,
    preflight: Preflight,
    health_timeout: Duration,
}

pub(crate) async fn prepare_upgrade(
    mut context: ClusterContext,
    target: String,
    options: UpOptions,
) -> Result<PreparedUpgrade> {
    let state = State::load_required(context.storage()).await?;
    let metadata = context.metadata.load().await?;
    let running = History::from_state(&state, &metadata)?.completed.ok_or_else(|| {
        Error::new(ErrorKind::State, "cannot upgrade: the state records no completed run").with_hint(Hint::Up)
    })?;
    let versions = select_versions(&metadata, running.version(), &target)?;
    context.metadata = metadata.into();
    let options = options.with_update_only(false);
    let preflight = run_preflight(&context, &running, &versions, &options).await?;
    Ok(PreparedUpgrade { context, options, running, versions, preflight, health_timeout: DEFAULT_HEALTH_TIMEOUT })
}

impl PreparedUpgrade {
    /// Returns the versions of the upgrade, and what would break in them.
    pub fn report(&self) -> &UpgradeReport {
        &self.preflight.report
    }

    /// Approves one of the report's [risks](UpgradeReport::risks).
    #[must_use]
    pub fn allow(self, approval: impl Into<Approval>) -> Self {
        Self { options: self.options.allow(approval), ..self }
    }

    /// Sets the timeout of the health check after each step. The default is 10 minutes.
    #[must_use]
    pub fn with_health_timeout(self, health_timeout: Duration) -> Self {
        Self { health_timeout, ..self }
    }

    /// Applies each version in turn.
    ///
    /// # Errors
    /// Same as [`Cluster::upgrade`](crate::Cluster::upgrade).
    pub fn apply(self) -> BoxFuture<'static, Result<Outputs>> {
        instrument_operation("apply_upgrade", self.apply_versions())
    }

    async fn apply_versions(mut self) -> Result<Outputs> {
        self.check_report()?;
        if self.versions.is_empty() && !self.preflight.is_resuming {
            write_config_version(&self.context, self.running.version()).await?;
        }
        for (index, version) in self.versions.iter().enumerate() {
            let context = pin_version(&self.context, version);
            context.run_activity(None, format!("upgrade to {version}"), self.apply_step(&context, version)).await?;
            let session = Session::open(&context).await?;
            let health_check = wait_until_healthy(&session, &self.preflight, self.health_timeout);
            context.run_activity(None, format!("check the health of {version}"), health_check).await?;
            self.running = session.config;

            // The interrupted step left the API unavailable to the first preflight, or its workloads in mid-rollout.
            let remaining_versions = &self.versions[index + 1..];
            if self.preflight.is_resuming && !remaining_versions.is_empty() {
                self.preflight = run_preflight(&self.context, &self.running, remaining_versions, &self.options).await?;
                self.check_report().map_err(|error| error.context(format!("after the upgrade to {version}")))?;
            }
        }
        Outputs::new(&self.running, &State::load_required(self.context.storage()).await?)
    }

    fn check_report(&self) -> Result<()> {
        self.report().reject_errors()?;
        self.options.approvals.check_actions(std::slice::from_ref(self.report())).map(drop)
    }

    /// Writes the config file under the lock and before any host changes, so that after a kill `up` completes the step
    /// and does not downgrade.
    async fn apply_step(&self, context: &ClusterContext, version: &KubernetesVersion) -> Result<()> {
        let prepared = up::prepare_up(context.clone(), self.options.clone()).await?;
        write_config_version(context, version).await?;
        let Err(error) = prepared.apply().await else { return Ok(()) };
        if has_no_upgraded_server(context).await.unwrap_or(false) {
            let revert_error = write_config_version(context, self.running.version()).await.err();
            return Error::join([error].into_iter().chain(revert_error));
        }
        Err(error)
    }
}

fn pin_version(context: &ClusterContext, version: &KubernetesVersion) -> ClusterContext {
    let mut context = context.clone();
    context.file = Arc::new(context.file.with_version(version));
    context
}

/// Returns the config file's current content with `version`. `None` if there is no file, or it needs no change.
fn edit_config_version(context: &ClusterContext, version: &KubernetesVersion) -> Result<Option<Vec<u8>>> {
    let Some(path) = &context.file.path else { return Ok(None) };
    replace_version(&input::read_file(path, MAX_FILE_BYTES)?, version).map_err(|error| error.context(path.display()))
}

async fn write_config_version(context: &ClusterContext, version: &KubernetesVersion) -> Result<()> {
    match context.file.path.clone().zip(edit_config_version(context, version)?) {
        Some((path, content)) => write_file_with(rewrite_file, path, content).await,
        None => Ok(()),
    }
}

/// Whether no API server has the image of the version in `context`.
async fn has_no_upgraded_server(context: &ClusterContext) -> Result<bool> {
    let session = Session::open(context).await?;
    for host in session.config.control_plane_hosts() {
        let connection = session.hosts.connect(host).await?;
        let server = connection.docker().inspect_container(Component::KubeApiserver.name()).await?;
        if server.is_some_and(|server| parse_container(server).spec.image == session.config.kubernetes_image()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Waits until every host, component and Node is healthy, and the system workloads have rolled out.
///
/// A workload that was unavailable in `preflight` is ignored, unless an interrupted step can have been the cause.
async fn wait_until_healthy(session: &Session, preflight: &Preflight, timeout: Duration) -> Result<()> {
    let (config, certificates) = (&session.config, &session.state.desired.certificates);
    wait_until(timeout, "the cluster to be healthy", || async {
        session.check_not_cancelled().map_err(|error| error.with_retryable(false))?;
        let observed = observe_leniently(session, certificates).await?;
        let findings =
            [health::check_etcd_availability(config, &observed), health::check_components(config, config, &observed)];
        let mut problems: Vec<_> = observed.unreachable.values().map(|error| format!("{error:#}")).collect();
        problems.extend(findings.iter().flatten().map(ToString::to_string));
        if problems.is_empty() {
            let workloads = workloads::read_system_workloads(&session.connect_kubernetes(certificates).await?).await?;
            let pending = workloads
                .unavailable
                .iter()
                .filter(|name| preflight.is_resuming || preflight.available_workloads.contains(*name));
            problems.extend(pending.map(|name| format!("{name} has not rolled out")));
        }
        if problems.is_empty() {
            return Ok(Check::Done(()));
        }
        tokio::time::sleep(HEALTH_POLL_INTERVAL.min(timeout)).await;
        Ok(Check::pending(format_names(problems)))
    })
    .await
}
