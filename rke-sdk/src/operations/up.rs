//! `plan`, `up` and `init`.

use futures::future::BoxFuture;

use crate::engine::converge::{
    PlannedRun, apply_plan, create_plan, create_plan_for, is_up_to_date, wait_for_stale_lock,
};
use crate::engine::spans::instrument_operation;
use crate::engine::{ClusterContext, Outputs, Session, UpOptions};
use crate::metadata::Metadata;
use crate::plan::{Approval, Plan};
use crate::state::history::History;
use crate::state::{State, StoredConfig};
use crate::storage::Item;
use crate::{Error, ErrorKind, Result, pki};

/// A plan that is ready to be applied. If the plan has changes, this holds the cluster's lock until it is applied or
/// dropped, so that no other run can invalidate the plan.
pub struct PreparedUp {
    session: Session,
    planned_run: PlannedRun,
    options: UpOptions,
}

impl PreparedUp {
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
    /// Same as [`Cluster::up`](crate::Cluster::up).
    pub fn apply(self) -> BoxFuture<'static, Result<Outputs>> {
        instrument_operation("apply_up", self.execute_plan())
    }

    async fn execute_plan(mut self) -> Result<Outputs> {
        let outcome = apply_plan(&mut self.session, self.planned_run, &self.options).await;
        self.session.close(outcome).await?;
        Outputs::new(&self.session.config, &self.session.state)
    }

    pub(super) async fn new(
        mut session: Session,
        target_state: State,
        options: UpOptions,
        expects_changes: bool,
    ) -> Result<Self> {
        match Self::plan_and_lock(&mut session, target_state, &options, expects_changes).await {
            Ok(planned_run) => {
                planned_run.plan.warnings().iter().for_each(|warning| session.context.warn(warning));
                Ok(Self { session, planned_run, options })
            }
            Err(error) => session.close(Err(error)).await,
        }
    }

    /// Skips the lock if the cluster is up to date, because acquiring it takes longer than inspecting the cluster.
    async fn plan_and_lock(
        session: &mut Session,
        target_state: State,
        options: &UpOptions,
        expects_changes: bool,
    ) -> Result<PlannedRun> {
        let context = session.context.clone();
        if !expects_changes {
            let proposal = context
                .run_activity(None, "inspect the cluster", create_plan_for(session, target_state.clone(), options))
                .await?;
            if !wait_for_stale_lock(session, &proposal.observed).await? && is_up_to_date(session, &proposal).await? {
                return session.hosts.connector.finish().await.map(|()| proposal);
            }
        }
        session.lock().await?;
        context.run_activity(None, "plan", create_plan_for(session, target_state, options)).await
    }
}

pub(crate) async fn plan_up(context: ClusterContext, options: UpOptions) -> Result<Plan> {
    Ok(create_plan(&mut Session::open(&context).await?, &options).await?.plan)
}

pub(crate) async fn prepare_up(context: ClusterContext, options: UpOptions) -> Result<PreparedUp> {
    let session = Session::open(&context).await?;
    let desired_config = StoredConfig::new(session.config.config())?;
    let is_edited = session.state.desired.config.as_ref().is_some_and(|stored| *stored != desired_config);
    let target_state = session.state.clone();
    PreparedUp::new(session, target_state, options, is_edited).await
}

pub(crate) async fn init_state(context: &ClusterContext, options: UpOptions) -> Result<()> {
    let mut session = Session::open(context).await?;
    if session.history.completed.is_some() {
        return Err(Error::new(ErrorKind::Refused, "cannot initialize the state: it already records a completed run"));
    }
    let mut state = create_plan(&mut session, &options).await?.state;
    if state.desired.certificates.is_empty() {
        let location = context.storage.location(Item::Kubeconfig);
        state.desired.certificates =
            pki::ensure_certificates(&session.config, &state.desired.certificates, &location).await?;
    }
    state.save(context.storage()).await.map(drop)
}

pub(crate) async fn load_outputs(context: &ClusterContext) -> Result<Option<Outputs>> {
    let Some(state) = State::load(context.storage()).await? else { return Ok(None) };
    let history = History::from_state(&state, &Metadata::built_in())?;
    history.get_baseline().map(|config| Outputs::new(config, &state)).transpose()
}
