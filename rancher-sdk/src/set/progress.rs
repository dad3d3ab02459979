//! Progress events.

use std::sync::Arc;

use super::{Action, ObjectName, ReportEntry};
use crate::Progress;
pub(super) use crate::api::report_waits;
use crate::api::{WaitCallback, run_with_wait_callback};

/// A progress event of a set, for [`ObjectSet::on_progress`](crate::ObjectSet::on_progress).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum SetEvent<'a> {
    /// The plan is complete, and its execution starts.
    Planned(&'a super::Plan),
    /// The write to an object starts.
    Started {
        /// The object.
        object: &'a ObjectName,
        /// The planned action.
        action: Action,
    },
    /// A write waits for the server, for example for a driver to start or for a deletion to finish.
    Waiting {
        /// The object.
        object: &'a ObjectName,
        /// The awaited condition and its current state.
        progress: &'a Progress<'a>,
    },
    /// The write to an object has succeeded or failed.
    Finished(&'a ReportEntry),
}

pub(super) type ProgressCallback = Arc<dyn Fn(SetEvent<'_>) + Send + Sync>;

/// Runs `write`, and reports each wait that it passes to [`report_waits`] as a wait of `object`.
pub(super) async fn track_waits<T>(
    callback: Option<&ProgressCallback>,
    object: &ObjectName,
    write: impl Future<Output = T>,
) -> T {
    let callback = callback.cloned().map(|callback| -> WaitCallback {
        let object = object.clone();
        Arc::new(move |progress| callback(SetEvent::Waiting { object: &object, progress }))
    });
    run_with_wait_callback(callback, write).await
}
