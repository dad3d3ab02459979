//! The crate's error type.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use crate::hint::Hint;
use crate::loss::Loss;
use rancher_sdk_core::input::Diagnostic;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The config, an option or a file that they reference is invalid.
    Config,
    /// Kubernetes version metadata is missing or invalid.
    Metadata,
    /// The state is missing or corrupt, or does not match the cluster on the hosts.
    State,
    /// The storage could not be read or written.
    Storage,
    /// A key or certificate could not be parsed or generated.
    Certificate,
    /// A host is unreachable, or the connection to it was lost.
    Connection,
    /// A host rejected the SSH key.
    Authentication,
    /// A host's SSH key does not match the pinned key.
    HostKey,
    /// Docker returned an error response.
    Docker,
    /// The Kubernetes API returned an error response.
    Kubernetes,
    /// etcd returned an error response.
    Etcd,
    /// A snapshot could not be saved, found or verified.
    Snapshot,
    /// A component did not become healthy.
    Unhealthy,
    /// The operation was rejected as unsafe, and nothing was changed.
    Refused,
    /// Another run holds the cluster's lock.
    Locked,
    /// All safe steps were applied. The remaining steps are deferred because hosts are unreachable.
    Incomplete,
    /// A request or a wait exceeded its timeout.
    Timeout,
    /// The caller's maintenance task failed.
    Task,
    /// The caller cancelled the operation.
    Cancelled,
}

/// An error with its kind, the affected host, its source and [hints](Self::hints) for resolving it.
///
/// `{}` prints the message, and `{:#}` appends the chain of sources. Neither contains a secret.
#[derive(Clone, Debug)]
pub struct Error(Box<ErrorInner>);

#[derive(Clone, Debug)]
struct ErrorInner {
    kind: ErrorKind,
    message: String,
    /// The description of the outermost activity that failed with this error.
    activity: Option<String>,
    /// The last log lines of the container that failed.
    log_tail: Option<String>,
    hints: Vec<Hint>,
    host: Option<String>,
    retryable: bool,
    status: Option<u16>,
    grpc_code: Option<u64>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    others: Vec<Error>,
    diagnostic: Option<Diagnostic>,
    unapproved_losses: Vec<Loss>,
}

impl Error {
    /// Creates an error, for example in a custom `Storage`. `kind` determines whether it is retryable.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        use ErrorKind::{Cancelled, Connection, Incomplete, Locked, Timeout};
        let retryable = matches!(kind, Connection | Locked | Incomplete | Timeout | Cancelled);
        let message = message.into();
        Self(Box::new(ErrorInner {
            kind,
            message,
            activity: None,
            log_tail: None,
            hints: vec![],
            host: None,
            retryable,
            status: None,
            grpc_code: None,
            source: None,
            others: vec![],
            diagnostic: None,
            unapproved_losses: vec![],
        }))
    }

    /// Sets the underlying error that [`source`](StdError::source) returns.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    /// Sets the affected host, unless the error already has one.
    #[must_use]
    pub fn with_host(mut self, address: impl Into<String>) -> Self {
        self.0.host.get_or_insert_with(|| address.into());
        self
    }

    /// Clears the affected host if it equals `address`.
    pub(crate) fn without_host(mut self, address: &str) -> Self {
        self.0.host.take_if(|host| host == address);
        self
    }

    /// Adds a suggestion for resolving the error.
    #[must_use]
    pub fn with_hint(mut self, hint: Hint) -> Self {
        self.0.hints.push(hint);
        self
    }

    /// Overrides whether the error is retryable.
    #[must_use]
    pub fn with_retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable;
        self
    }

    /// Sets the HTTP status of an error response. Status 500 is transient except from Docker, which also returns it
    /// for invalid requests.
    pub(crate) fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self.0.retryable =
            matches!(status, 409 | 429 | 502..=504) || (status == 500 && self.0.kind != ErrorKind::Docker);
        self
    }

    pub(crate) fn with_grpc_code(mut self, grpc_code: Option<u64>) -> Self {
        self.0.grpc_code = grpc_code;
        self
    }

    /// The gRPC status code in an error response from etcd's gateway.
    pub(crate) fn grpc_code(&self) -> Option<u64> {
        self.0.grpc_code
    }

    pub(crate) fn with_diagnostic(mut self, diagnostic: Diagnostic) -> Self {
        self.0.diagnostic = Some(diagnostic);
        self
    }

    /// Returns the key, line and suggested fix of each config error in this error and in its related errors.
    pub fn diagnostics(&self) -> Vec<&Diagnostic> {
        self.0.diagnostic.iter().chain(self.0.others.iter().flat_map(Self::diagnostics)).collect()
    }

    pub(crate) fn with_unapproved_losses(mut self, losses: Vec<Loss>) -> Self {
        self.0.unapproved_losses = losses;
        self
    }

    /// Prefixes the message with `operation`, a description of the work that failed.
    #[must_use]
    pub fn context(self, operation: impl fmt::Display) -> Self {
        let mut error = self.with_activity(None);
        error.0.message = format!("{operation}: {}", error.0.message);
        error
    }

    /// Sets the failed activity. A previously set activity becomes a prefix of the message.
    pub(crate) fn with_activity(mut self, description: Option<String>) -> Self {
        if let Some(previous) = std::mem::replace(&mut self.0.activity, description) {
            self.0.message = format!("{previous}: {}", self.0.message);
        }
        self
    }

    /// Appends `suffix` to the message.
    pub(crate) fn with_suffix(mut self, suffix: &str) -> Self {
        self.0.message += suffix;
        self
    }

    pub(crate) fn with_log_tail(mut self, log_tail: impl Into<String>) -> Self {
        self.0.log_tail = Some(log_tail.into());
        self
    }

    /// Combines the errors of concurrent tasks into the first one. The rest become its
    /// [`others`](Self::others).
    ///
    /// # Errors
    /// If `failures` is not empty.
    pub fn join(failures: impl IntoIterator<Item = Error>) -> Result<()> {
        let mut failures = failures.into_iter();
        let Some(mut first) = failures.next() else { return Ok(()) };
        first.0.others.extend(failures);
        Err(first)
    }

    /// Returns the error's category.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the address of the affected host.
    pub fn host(&self) -> Option<&str> {
        self.0.host.as_deref()
    }

    /// Returns the HTTP status of the error response from Docker, etcd or Kubernetes.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// Whether the server responded with 404 Not Found.
    pub fn is_not_found(&self) -> bool {
        self.0.status == Some(404)
    }

    /// Whether the server responded with 409 Conflict: the resource already exists, or was modified concurrently.
    pub fn is_conflict(&self) -> bool {
        self.0.status == Some(409)
    }

    /// Returns the suggestions for resolving this error and its related errors, without duplicates.
    pub fn hints(&self) -> Vec<&Hint> {
        let mut hints: Vec<_> = self.0.hints.iter().chain(self.0.others.iter().flat_map(Error::hints)).collect();
        let mut seen = std::collections::HashSet::new();
        hints.retain(|hint| seen.insert(*hint));
        hints
    }

    /// Returns the first line of the message and its sources, without the host, the failed activity or a container log.
    pub fn to_summary(&self) -> String {
        let sources = self.iter_sources().map(|source| format!(": {source}"));
        let message: String = [self.0.message.clone()].into_iter().chain(sources).collect();
        message.lines().next().unwrap_or_default().to_owned()
    }

    fn iter_sources(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        std::iter::successors(self.source(), |&cause| cause.source())
    }

    /// Returns the other errors of the same operation, such as those of other hosts.
    pub fn others(&self) -> &[Error] {
        &self.0.others
    }

    /// Returns the losses for which the operation was rejected. To proceed, [allow](crate::UpOptions::allow) each one.
    pub fn unapproved_losses(&self) -> &[Loss] {
        &self.0.unapproved_losses
    }

    /// Whether the error is transient, so that the same call can succeed later.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable && self.0.others.iter().all(Error::is_retryable)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(host) = &self.0.host {
            write!(formatter, "host {host}: ")?;
        }
        if let Some(activity) = &self.0.activity {
            write!(formatter, "{activity}: ")?;
        }
        formatter.write_str(&self.0.message)?;
        if formatter.alternate() {
            self.iter_sources().try_for_each(|source| write!(formatter, ": {source}"))?;
        }
        if let Some(log_tail) = &self.0.log_tail {
            write!(formatter, ". The end of its log:\n{log_tail}")?;
        }
        for other in &self.0.others {
            formatter.write_str("\n")?;
            other.fmt(formatter)?;
        }
        Ok(())
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(ErrorKind::Config, diagnostic.to_string()).with_diagnostic(diagnostic)
    }
}

impl Error {
    /// Returns one error that contains all of `diagnostics`, or `Ok` if there are none.
    pub(crate) fn check_diagnostics(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Result<()> {
        Self::join(diagnostics.into_iter().map(Self::from))
    }
}

impl rancher_sdk_core::retry::Retryable for Error {
    fn is_retryable(&self) -> bool {
        self.is_retryable()
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Wraps another library's error as the source of an [`Error`].
pub(crate) trait OrError<T> {
    fn or_error(self, kind: ErrorKind, message: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Box<dyn StdError + Send + Sync>>> OrError<T> for Result<T, E> {
    fn or_error(self, kind: ErrorKind, message: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::new(kind, message.to_string()).with_source(cause))
    }
}

/// Converts a 404 error to `None`.
pub(crate) trait OrAbsent<T> {
    fn or_absent(self) -> Result<Option<T>>;
}

impl<T> OrAbsent<T> for Result<T> {
    fn or_absent(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.is_not_found() => Ok(None),
            result => result.map(Some),
        }
    }
}
