//! Reports the progress of the waits inside a write, such as a driver's activation, which take no `Wait` parameter.

use std::sync::Arc;

use crate::{Progress, Wait};

pub(crate) type WaitCallback = Arc<dyn Fn(&Progress<'_>) + Send + Sync>;

tokio::task_local! {
    static WAIT_CALLBACK: Option<WaitCallback>;
}

/// Runs `write`. Each wait that it passes to [`report_waits`] calls `callback`.
pub(crate) fn run_with_wait_callback<F: Future>(
    callback: Option<WaitCallback>,
    write: F,
) -> impl Future<Output = F::Output> {
    WAIT_CALLBACK.scope(callback, write)
}

/// Makes `wait` report to the callback of the enclosing [`run_with_wait_callback`], if there is one.
pub(crate) fn report_waits(wait: Wait) -> Wait {
    match WAIT_CALLBACK.try_with(Clone::clone) {
        Ok(Some(callback)) => wait.on_progress(move |progress| callback(progress)),
        _ => wait,
    }
}
