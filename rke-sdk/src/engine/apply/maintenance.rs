//! Executes a maintenance plan, which changes neither the config nor the state.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::Run;
use crate::config::Host;
use crate::engine::Session;
use crate::engine::converge::PlannedRun;
use crate::engine::snapshot_inventory::delete_host_copies;
use crate::plan::maintenance::MaintenanceAction;
use crate::plan::{Approved, Loss, Step};
use crate::remote::s3::Bucket;
use crate::{Error, ErrorKind, Event, Result};

/// The caller's work on a host that is out of service.
pub(crate) type HostTask = Arc<dyn Fn(Host) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// The inputs of maintenance steps that a pure plan cannot contain.
#[derive(Default)]
pub(crate) struct MaintenanceResources {
    pub task: Option<HostTask>,
    pub bucket: Option<Bucket>,
    /// A host that is in neither the config nor the state.
    pub departed_host: Option<Host>,
}

pub(crate) async fn execute_maintenance(
    session: &Session,
    planned_run: &PlannedRun,
    steps: &Approved<'_, Step>,
    resources: MaintenanceResources,
) -> Result<()> {
    session.context.emit(Event::Planned { steps: planned_run.plan.steps().count() });
    Run { resources, ..Run::new(session, planned_run) }.execute_steps(steps).await
}

impl Run<'_> {
    pub(super) async fn execute_maintenance_step(&self, step: &Step, action: &MaintenanceAction) -> Result<()> {
        let target = self.connect_host(step);
        match action {
            MaintenanceAction::CompactHistory => self.compact_history(&target.await?).await,
            MaintenanceAction::Defragment { waits_for_members } => {
                self.defragment_member(&target.await?, *waits_for_members).await
            }
            MaintenanceAction::DisarmNoSpaceAlarms => self.disarm_no_space_alarms(&target.await?).await,
            MaintenanceAction::CheckMemberData(spec) => self.check_member_data(&target.await?, spec).await,
            MaintenanceAction::StopMember => self.stop_member(&target.await?).await,
            MaintenanceAction::CopyMemberData(spec) => self.copy_etcd_data(&target.await?, spec).await,
            MaintenanceAction::ForceNewCluster { spec, .. } => self.force_new_cluster(&target.await?, spec).await,
            MaintenanceAction::Restart { component, keeps_quorum } => {
                self.restart_component(&target.await?, *component, *keeps_quorum).await
            }
            MaintenanceAction::SetSchedulable(is_schedulable) => {
                self.set_schedulable(self.get_host(step)?, *is_schedulable).await
            }
            MaintenanceAction::BeginBatch { number: 1, .. } => Ok(()),
            MaintenanceAction::BeginBatch { .. } => self.wait_for_availability().await,
            MaintenanceAction::RunTask { components, resume } => {
                self.run_host_task(self.get_host(step)?, components, *resume).await
            }
            MaintenanceAction::DeleteSnapshots { losses } => self.delete_snapshots(step, losses).await,
        }
    }

    async fn delete_snapshots(&self, step: &Step, losses: &[Loss]) -> Result<()> {
        let names: Vec<String> = losses.iter().map(|loss| loss.name.clone()).collect();
        if step.host().is_some() {
            return delete_host_copies(self.session, self.get_host(step)?, &names).await;
        }
        let bucket = self.resources.bucket.as_ref().ok_or_else(|| Error::new(ErrorKind::Config, "no bucket is set"))?;
        for name in &names {
            bucket.delete_snapshot(name).await.map_err(|error| error.context(bucket.get_url(name)))?;
        }
        Ok(())
    }
}
