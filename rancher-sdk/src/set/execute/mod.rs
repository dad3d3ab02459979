//! Executes a plan: creates and updates first, releases and deletions last.

mod hosted;
mod removals;
mod writes;

use super::name::DisplayNames;
use super::plan::PlannedRun;
use super::progress::{SetEvent, track_waits};
use super::step::Step;
use super::{ObjectName, ObjectSet, ReportEntry};
use crate::Wait;

/// Executes the steps of `run`, and records their results in them. `wait` limits the removals.
pub(super) async fn execute(set: &ObjectSet, run: &mut PlannedRun, wait: Wait) {
    writes::execute_writes(set, run).await;
    removals::execute_removals(
        Reporter { set, names: &run.display_names },
        &mut run.steps,
        wait.with_shared_deadline(),
    )
    .await;
}

/// Sends the progress events of steps.
#[derive(Clone, Copy)]
struct Reporter<'a> {
    set: &'a ObjectSet,
    names: &'a DisplayNames,
}

impl Reporter<'_> {
    fn report_start(self, step: &Step) {
        if let Some(callback) = &self.set.progress_callback {
            callback(SetEvent::Started { object: &self.get_name(step), action: step.action });
        }
    }

    fn report_finish(self, step: &Step) {
        if let Some(callback) = &self.set.progress_callback {
            callback(SetEvent::Finished(&ReportEntry::new(step, self.names)));
        }
    }

    async fn track_waits<T>(self, object: ObjectName, future: impl Future<Output = T>) -> T {
        track_waits(self.set.progress_callback.as_ref(), &object, Box::pin(future)).await
    }

    fn get_name(self, step: &Step) -> ObjectName {
        ObjectName::with_display_names(&step.endpoint, &step.object, self.names)
    }
}
