//! The time limit of a call, which can consist of several requests and the delays between them.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Error, ErrorKind, Method, Request, Result};

tokio::task_local! {
    /// Set while a call with a deadline is polled. Nested calls share it.
    static PROGRESS: Arc<Mutex<CallProgress>>;
}

/// What a call has done so far, for the error that reports its timeout.
#[derive(Default)]
struct CallProgress {
    /// The method and redacted URL of the most recent request.
    request: Option<(Method, String)>,
    attempt_count: usize,
    /// The error of the most recent attempt that has finished, if it failed.
    last_error: Option<Error>,
}

impl CallProgress {
    fn create_timeout_error(&self, limit: Duration) -> Error {
        let mut message = format!("the request exceeded its deadline, {limit:?} after the call started");
        if let Some(error) = &self.last_error {
            let status = error.status().map(|status| format!("{status}: ")).unwrap_or_default();
            message += format!("; last error: {status}{}", error.message()).trim_end_matches([':', ' ']);
        }
        let retry_after = self.last_error.as_ref().and_then(Error::retry_after);
        let error = Error::new(ErrorKind::Timeout, message).with_retry_after(retry_after);
        match self.request.clone() {
            Some((method, url)) => error.with_request(method, url).with_attempt_count(self.attempt_count),
            None => error,
        }
    }
}

fn update_progress(update: impl FnOnce(&mut CallProgress)) {
    // Without an enclosing deadline there is nothing to record.
    let _ = PROGRESS.try_with(|progress| update(&mut progress.lock().unwrap_or_else(PoisonError::into_inner)));
}

pub(super) fn record_attempt_start(request: &Request, attempt_count: usize) {
    update_progress(|progress| {
        progress.request = Some((request.method.clone(), request.format_redacted_url()));
        progress.attempt_count = attempt_count;
    });
}

pub(super) fn record_attempt_end(error: Option<&Error>) {
    update_progress(|progress| progress.last_error = error.cloned());
}

/// The point in time at which a call fails.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    start_time: Instant,
    limit: Option<Duration>,
}

impl Deadline {
    /// Creates a deadline that expires after `limit`, or never if `limit` is `None`.
    pub fn start(limit: Option<Duration>) -> Self {
        Self { start_time: Instant::now(), limit }
    }

    /// Runs `call`, and cancels it with [`ErrorKind::Timeout`] when the deadline expires. The error names the last
    /// request of `call`. The future is borrowed, so that the returned future does not contain a second copy of it.
    pub async fn run<T, F: Future<Output = Result<T>>>(self, call: Pin<&mut F>) -> Result<T> {
        let Some(limit) = self.limit else { return call.await };
        let progress = PROGRESS.try_with(Arc::clone).unwrap_or_default();
        let remaining_time = limit.saturating_sub(self.start_time.elapsed());
        let result = tokio::time::timeout(remaining_time, PROGRESS.scope(Arc::clone(&progress), call)).await;
        result.map_err(|_| progress.lock().unwrap_or_else(PoisonError::into_inner).create_timeout_error(limit))?
    }
}
