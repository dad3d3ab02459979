//! Polling, retries and bounded concurrency.

use std::time::Duration;

use futures::{StreamExt, TryFutureExt, stream};
pub(crate) use rancher_sdk_core::wait::Check;
use rancher_sdk_core::wait::{Wait, WaitError};

use crate::remote::etcd::is_election_error;
use crate::{Error, ErrorKind, Result};

/// Long enough for a component to start on a heavily loaded host. A successful wait returns earlier.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);

/// Polls `check` until it returns [`Check::Done`] or `timeout` elapses. A retryable error counts as pending.
pub(crate) async fn wait_until<T, F>(timeout: Duration, description: &str, mut check: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Check<T>>>,
{
    let wait = Wait::new(timeout).with_poll_interval(Duration::from_millis(50), Duration::from_millis(200));
    // The API server reports an etcd election with status 500, so election errors are marked retryable explicitly.
    let mark_retryable = |error: Error| if is_election_error(&error) { error.with_retryable(true) } else { error };
    wait.poll_until(description, || check().map_err(mark_retryable)).await.map_err(|error| match error {
        WaitError::Failed(error) => error,
        WaitError::TimedOut(timeout) => Error::new(ErrorKind::Timeout, timeout.to_string()),
    })
}

/// Retries the idempotent `work` on transient errors, such as a server restart, for up to [`DEFAULT_TIMEOUT`].
pub(crate) async fn retry_until_timeout<T, F>(description: &str, mut work: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    wait_until(DEFAULT_TIMEOUT, description, || {
        let attempt = work();
        async { attempt.await.map(Check::Done) }
    })
    .await
}

/// Runs at most `limit` of the futures at a time, and returns their results in completion order.
pub(crate) fn run_concurrently<F: Future>(
    limit: usize,
    work: impl IntoIterator<Item = F>,
) -> impl Future<Output = Vec<F::Output>> {
    stream::iter(work.into_iter().collect::<Vec<_>>()).buffer_unordered(limit).collect()
}
