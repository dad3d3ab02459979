//! Polls for a condition until a timeout.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::retry::Retryable;

/// The minimum timeout of one poll, so that even a wait with a zero timeout completes one poll.
const MIN_POLL_TIMEOUT: Duration = Duration::from_secs(2);

type ProgressCallback = Arc<dyn Fn(&Progress<'_>) + Send + Sync>;

/// The result of one poll.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Check<T = ()> {
    /// The condition is met, with this result.
    Done(T),
    /// The condition is not met yet. The string describes the current state, for progress reports and timeout errors.
    Pending(String),
}

impl<T> Check<T> {
    /// Creates a [`Self::Pending`] result with `state`.
    pub fn pending(state: impl Into<String>) -> Self {
        Self::Pending(state.into())
    }

    /// Applies `function` to the value of a [`Self::Done`] result.
    pub fn map<U>(self, function: impl FnOnce(T) -> U) -> Check<U> {
        match self {
            Self::Done(value) => Check::Done(function(value)),
            Self::Pending(state) => Check::Pending(state),
        }
    }
}

/// A state change during a wait, as passed to the callback of [`Wait::on_progress`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The description of the awaited condition, such as `cluster c-abc12 to be ready`.
    pub what: &'a str,
    /// The current state, or the message of the transient error that the last poll returned.
    pub state: &'a str,
    /// The time since the start of the wait.
    pub elapsed: Duration,
}

/// The timeout, poll interval and progress callback of a wait.
///
/// A wait polls immediately, then at intervals that grow from 50 ms to 2 s. The default timeout is ten minutes.
#[derive(Clone)]
#[must_use]
pub struct Wait {
    timeout: Duration,
    min_interval: Duration,
    max_interval: Duration,
    start: Option<Instant>,
    reporter: Option<ProgressCallback>,
}

impl Default for Wait {
    fn default() -> Self {
        Self::new(Duration::from_secs(600))
    }
}

impl From<Duration> for Wait {
    fn from(timeout: Duration) -> Self {
        Self::new(timeout)
    }
}

impl Wait {
    /// Creates a wait that fails after `timeout`.
    pub fn new(timeout: Duration) -> Self {
        let (min_interval, max_interval) = (Duration::from_millis(50), Duration::from_secs(2));
        Self { timeout, min_interval, max_interval, start: None, reporter: None }
    }

    /// Sets the initial poll interval, and the upper bound at which the interval stops growing.
    pub fn with_poll_interval(self, min_interval: Duration, max_interval: Duration) -> Self {
        Self { min_interval, max_interval: max_interval.max(min_interval), ..self }
    }

    /// Sets a callback that is called whenever the state changes.
    pub fn on_progress(self, report: impl Fn(&Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { reporter: Some(Arc::new(report)), ..self }
    }

    /// Starts the timeout now, so that all later uses of this wait and its clones share one deadline.
    pub fn with_shared_deadline(self) -> Self {
        Self { start: self.start.or_else(|| Some(Instant::now())), ..self }
    }

    /// Polls `check` until it returns `Done`. A retryable error is treated as pending; any other error ends the wait.
    ///
    /// `description` completes the phrase "waiting for ..." in progress reports and in the timeout error.
    pub async fn poll_until<T, E, F>(&self, description: &str, mut check: impl FnMut() -> F) -> Result<T, WaitError<E>>
    where
        E: Retryable + fmt::Display,
        F: Future<Output = Result<Check<T>, E>>,
    {
        let mut history = WaitState::new(self, description);
        let mut interval = self.min_interval;
        loop {
            let retry_after =
                match tokio::time::timeout(history.get_remaining_time().max(MIN_POLL_TIMEOUT), check()).await {
                    Ok(Ok(Check::Done(value))) => return Ok(value),
                    Ok(Ok(Check::Pending(state))) => {
                        history.record_state(state);
                        None
                    }
                    Ok(Err(error)) if error.is_retryable() => {
                        history.record_error(error.to_string());
                        error.retry_after()
                    }
                    Ok(Err(error)) => return Err(WaitError::Failed(error)),
                    Err(_) => None,
                };
            if history.get_remaining_time().is_zero() {
                return Err(WaitError::TimedOut(history.into_timeout()));
            }
            tokio::time::sleep(interval.max(retry_after.unwrap_or_default()).min(history.get_remaining_time())).await;
            interval = interval.saturating_add(interval / 4).min(self.max_interval);
        }
    }
}

impl fmt::Debug for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Wait").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

/// The start time of one wait, and the last state and error that it observed.
struct WaitState<'a> {
    wait: &'a Wait,
    description: &'a str,
    start: Instant,
    state: Option<String>,
    error: Option<String>,
}

impl<'a> WaitState<'a> {
    fn new(wait: &'a Wait, description: &'a str) -> Self {
        Self { wait, description, start: wait.start.unwrap_or_else(Instant::now), state: None, error: None }
    }

    fn get_remaining_time(&self) -> Duration {
        self.wait.timeout.saturating_sub(self.start.elapsed())
    }

    fn record_state(&mut self, state: String) {
        if self.error.take().is_some() || self.state.as_ref() != Some(&state) {
            self.report_progress(&state);
        }
        self.state = Some(state);
    }

    fn record_error(&mut self, error: String) {
        if self.error.as_ref() != Some(&error) {
            self.report_progress(&error);
        }
        self.error = Some(error);
    }

    fn report_progress(&self, state: &str) {
        tracing::debug!(description = self.description, state, "waiting");
        if let Some(report) = &self.wait.reporter {
            report(&Progress { what: self.description, state, elapsed: self.start.elapsed() });
        }
    }

    fn into_timeout(self) -> Timeout {
        Timeout {
            description: self.description.to_owned(),
            timeout: self.wait.timeout,
            last_state: self.state,
            last_error: self.error,
        }
    }
}

/// The reason why a wait failed.
#[derive(Debug, thiserror::Error)]
pub enum WaitError<E> {
    /// A poll returned an error that is not retryable.
    #[error(transparent)]
    Failed(E),
    /// The timeout expired.
    #[error(transparent)]
    TimedOut(Timeout),
}

/// The error of a wait that timed out, with the last observed state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timeout {
    /// The description of the awaited condition.
    pub description: String,
    /// The configured timeout.
    pub timeout: Duration,
    /// The last state that a poll reported.
    pub last_state: Option<String>,
    /// The error of the last poll, if it failed.
    pub last_error: Option<String>,
}

impl fmt::Display for Timeout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "timed out after {:?} waiting for {}", self.timeout, self.description)?;
        if let Some(state) = &self.last_state {
            write!(formatter, "; last state: {state}")?;
        }
        if let Some(error) = &self.last_error {
            write!(formatter, "; last error: {error}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Timeout {}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};
    use std::sync::Mutex;

    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("failure")]
    struct Failure {
        is_transient: bool,
    }

    impl Retryable for Failure {
        fn is_retryable(&self) -> bool {
            self.is_transient
        }
    }

    type PollResult = Result<Check<u8>, Failure>;

    #[tokio::test]
    async fn wait_retries_transient_errors_and_reports_each_state_once() {
        let reports = Arc::new(Mutex::new(Vec::new()));
        let sink = reports.clone();
        let wait = Wait::new(Duration::MAX)
            .with_poll_interval(Duration::ZERO, Duration::ZERO)
            .on_progress(move |progress| sink.lock().unwrap().push(progress.state.to_owned()));
        let results: [PollResult; 4] =
            [Ok(Check::pending("a")), Ok(Check::pending("a")), Err(Failure { is_transient: true }), Ok(Check::Done(7))];
        let mut results = results.into_iter();
        assert_eq!(wait.poll_until("it", || ready(results.next().unwrap())).await.unwrap(), 7);
        assert_eq!(*reports.lock().unwrap(), ["a", "failure"]);
    }

    #[tokio::test]
    async fn wait_fails_on_permanent_error() {
        let result =
            Wait::default().poll_until("it", || ready::<PollResult>(Err(Failure { is_transient: false }))).await;
        assert!(matches!(result, Err(WaitError::Failed(_))));
    }

    #[tokio::test]
    async fn zero_timeout_polls_once_and_reports_state() {
        let error =
            Wait::new(Duration::ZERO).poll_until("it", || ready::<PollResult>(Ok(Check::pending("slow")))).await;
        assert_eq!(error.unwrap_err().to_string(), "timed out after 0ns waiting for it; last state: slow");
    }

    #[tokio::test]
    async fn wait_times_out_on_hanging_poll() {
        let result = Wait::new(Duration::ZERO).poll_until("it", pending::<PollResult>).await;
        assert!(matches!(result, Err(WaitError::TimedOut(_))));
    }
}
