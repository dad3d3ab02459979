//! The reviewable plan of a maintenance operation.

use std::fmt;

use futures::future::BoxFuture;

use crate::Result;
use crate::config::Host;
use crate::engine::apply::{MaintenanceResources, execute_maintenance};
use crate::engine::converge::PlannedRun;
use crate::engine::observe::{HostFilter, observe_selected_hosts};
use crate::engine::spans::instrument_operation;
use crate::engine::verify::verify_hosts;
use crate::engine::{ClusterContext, Session, UpOptions};
use crate::plan::maintenance::MaintenanceInputs;
use crate::plan::observed::ObservedCluster;
use crate::plan::{Approval, Plan};
use crate::state::State;

/// Work that runs under the same lock and approvals after the plan has succeeded.
pub(super) type Continuation = for<'a> fn(&'a mut Session, UpOptions) -> BoxFuture<'a, Result<()>>;

/// A maintenance operation that has been planned, with nothing changed yet. It holds the cluster's lock until it is
/// applied, discarded or dropped, so that no other run can invalidate the plan.
///
/// ```no_run
/// # async fn example(cluster: rke_sdk::Cluster) -> rke_sdk::Result<()> {
/// let operation = cluster.prepare_defragment_etcd().await?;
/// println!("{}", operation.plan());
/// operation.apply().await
/// # }
/// ```
pub struct PreparedOperation {
    session: Session,
    planned_run: PlannedRun,
    options: UpOptions,
    pub(super) resources: MaintenanceResources,
    pub(super) continuation: Option<Continuation>,
}

impl PreparedOperation {
    /// Takes over the lock of `session`, or releases it if `planned` is an error.
    pub(super) async fn new(mut session: Session, planned: Result<(ObservedCluster, Plan)>) -> Result<Self> {
        let (observed, plan) = match planned {
            Ok(planned) => planned,
            Err(error) => return session.close(Err(error)).await,
        };
        plan.warnings().iter().for_each(|warning| session.context.warn(warning));
        let planned_run = PlannedRun { plan, observed, state: session.state.clone() };
        let (options, resources) = Default::default();
        Ok(Self { session, planned_run, options, resources, continuation: None })
    }

    /// Returns the plan that [`apply`](Self::apply) executes.
    pub fn plan(&self) -> &Plan {
        &self.planned_run.plan
    }

    /// Approves one of the plan's [risks](Plan::risks).
    #[must_use]
    pub fn allow(self, approval: impl Into<Approval>) -> Self {
        Self { options: self.options.allow(approval), ..self }
    }

    /// Executes the plan.
    ///
    /// # Errors
    /// `Refused`, with nothing changed, if the plan has unapproved risks. After a step has failed, no step that stops
    /// or deletes anything starts.
    pub fn apply(self) -> BoxFuture<'static, Result<()>> {
        let Self { mut session, planned_run, options, resources, continuation } = self;
        let operation = async move {
            let work = async {
                let steps = options.approvals.check_actions(&planned_run.plan.steps)?;
                execute_maintenance(&session, &planned_run, &steps, resources).await?;
                match continuation {
                    Some(continuation) => continuation(&mut session, options).await,
                    None => Ok(()),
                }
            };
            let result = work.await;
            session.close(result).await
        };
        instrument_operation("apply_maintenance", operation)
    }

    /// Releases the lock without executing the plan.
    pub async fn discard(mut self) {
        _ = self.session.close(Ok(())).await;
    }
}

impl fmt::Debug for PreparedOperation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PreparedOperation").field("plan", self.plan()).finish_non_exhaustive()
    }
}

/// Opens a session on an existing cluster.
pub(super) async fn open_session(context: &ClusterContext) -> Result<Session> {
    Session::with_state(context, State::load_required(context.storage()).await?).await
}

/// Acquires the lock, observes the etcd and control-plane hosts and the selected workers, and checks that they run the
/// cluster in the state.
pub(super) async fn lock_and_observe(session: &mut Session, is_selected: &HostFilter<'_>) -> Result<ObservedCluster> {
    session.lock().await?;
    let session = &*session;
    let is_observed = |host: &Host| {
        let mut roles = session.history.iter_configs().filter_map(|config| config.host(&host.address));
        roles.any(|host| host.etcd || host.control_plane || is_selected(host))
    };
    let observation = observe_selected_hosts(session, &session.state.desired.certificates, &is_observed);
    let mut observed = session.context.run_activity(None, "inspect the cluster", observation).await?;
    verify_hosts(session, &mut observed).map(|()| observed)
}

pub(super) fn build_inputs<'a>(session: &'a Session, observed: &'a ObservedCluster) -> MaintenanceInputs<'a> {
    MaintenanceInputs { config: &session.config, history: &session.history, observed }
}
