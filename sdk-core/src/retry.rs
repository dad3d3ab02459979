//! Retries with exponential backoff.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable as _};

/// If `Retry-After` exceeds this, the call is not retried and the error is returned to the caller.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// An error that can be classified as transient or permanent.
pub trait Retryable {
    /// Returns whether the error is transient.
    fn is_retryable(&self) -> bool;

    /// Returns the minimum delay that the server requested before a retry.
    fn retry_after(&self) -> Option<Duration> {
        None
    }
}

/// The number of retries of a failed call, and the delays between them.
///
/// The default is five retries, with delays that double from 200 ms to 3.2 s. Random jitter adds up to 100% to each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct RetryPolicy {
    retries: usize,
    min_delay: Duration,
    max_delay: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { retries: 5, min_delay: Duration::from_millis(200), max_delay: Duration::from_secs(5) }
    }
}

impl RetryPolicy {
    /// Creates a policy that never retries.
    pub fn none() -> Self {
        Self::default().with_retries(0)
    }

    /// Sets the maximum number of retries after the first attempt.
    pub fn with_retries(self, retries: usize) -> Self {
        Self { retries, ..self }
    }

    /// Sets the delay before the first retry, and the upper bound at which the delay stops doubling.
    pub fn with_backoff(self, min_delay: Duration, max_delay: Duration) -> Self {
        Self { min_delay, max_delay: max_delay.max(min_delay), ..self }
    }

    /// Returns the delay before each retry.
    pub fn iter_delays(&self) -> impl Iterator<Item = Duration> + Send + Sync + use<> {
        ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(self.min_delay)
            .with_max_delay(self.max_delay)
            .with_max_times(self.retries)
            .build()
    }

    /// Runs `call`, and retries it while it fails with a retryable error. `call` must be idempotent.
    pub async fn run<T, E: Retryable, F: Future<Output = Result<T, E>>>(
        &self,
        call: impl FnMut() -> F,
    ) -> Result<T, E> {
        self.run_while(E::is_retryable, call).await
    }

    /// Runs `call`, and retries it while `should_retry` returns `true` for its error.
    pub async fn run_while<T, E: Retryable, F: Future<Output = Result<T, E>>>(
        &self,
        should_retry: impl Fn(&E) -> bool,
        call: impl FnMut() -> F,
    ) -> Result<T, E> {
        call.retry(self.iter_delays())
            .sleep(tokio::time::sleep)
            .when(should_retry)
            .adjust(apply_retry_after)
            .notify(|_, delay| tracing::debug!(?delay, "retrying a failed call"))
            .await
    }
}

/// Raises `delay` to the `Retry-After` of `error`. Returns `None` if the call must not be retried.
fn apply_retry_after<E: Retryable>(error: &E, delay: Option<Duration>) -> Option<Duration> {
    let retry_after = error.retry_after().unwrap_or_default();
    (retry_after <= MAX_RETRY_AFTER).then_some(delay?.max(retry_after))
}

#[cfg(test)]
mod tests {
    use std::future::ready;
    use std::time::Instant;

    use super::*;

    #[derive(Debug, PartialEq)]
    struct Failure(bool, Option<Duration>);

    impl Retryable for Failure {
        fn is_retryable(&self) -> bool {
            self.0
        }

        fn retry_after(&self) -> Option<Duration> {
            self.1
        }
    }

    async fn count_calls(retryable: bool, retry_after: Option<Duration>) -> usize {
        let policy = RetryPolicy::default().with_retries(2).with_backoff(Duration::ZERO, Duration::ZERO);
        let mut call_count = 0;
        let result = policy.run(|| {
            call_count += 1;
            ready(Err::<(), _>(Failure(retryable, retry_after)))
        });
        assert_eq!(result.await, Err(Failure(retryable, retry_after)));
        call_count
    }

    #[tokio::test]
    async fn run_retries_only_retryable_errors() {
        assert_eq!(count_calls(true, None).await, 3);
        assert_eq!(count_calls(false, None).await, 1);
    }

    #[tokio::test]
    async fn run_honours_retry_after_up_to_limit() {
        let start = Instant::now();
        assert_eq!(count_calls(true, Some(Duration::from_millis(20))).await, 3);
        assert!(start.elapsed() >= Duration::from_millis(40));
        assert_eq!(count_calls(true, Some(Duration::from_secs(3600))).await, 1);
    }
}
