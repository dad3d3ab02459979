//! A plan that is executed without being computed again.

use std::fmt;

use super::plan::PlannedRun;
use super::{ObjectSet, Plan, PlanMode, Report};
use crate::Wait;

/// A plan that a program inspects and then executes at once, from [`ObjectSet::prepare`].
///
/// If a person reviews the plan in between, use [`ObjectSet::apply_plan`], which checks that it is still current.
#[must_use]
pub struct PreparedRun<'a> {
    set: &'a ObjectSet,
    plan: Plan,
    run: PlannedRun,
}

impl ObjectSet {
    /// Computes the plan for `mode`. It writes nothing.
    pub async fn prepare(&self, mode: PlanMode) -> PreparedRun<'_> {
        let run = self.create_plan(mode).await;
        PreparedRun { set: self, plan: Plan::new(self, &run), run }
    }
}

impl PreparedRun<'_> {
    /// What [`execute`](Self::execute) does.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Executes the plan. `wait` limits the deletions.
    pub async fn execute(self, wait: impl Into<Wait>) -> Report {
        self.set.execute(self.plan, self.run, wait.into()).await
    }
}

impl fmt::Debug for PreparedRun<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PreparedRun").field("plan", &self.plan).finish_non_exhaustive()
    }
}
