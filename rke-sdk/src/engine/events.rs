//! Progress events.

use std::fmt;
use std::time::Duration;

use crate::{Error, Hint};

/// A progress event of an operation. Events contain no secrets.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A plan is about to be executed.
    Planned {
        /// The number of steps in the plan.
        steps: usize,
    },
    /// An activity has started.
    Started(Activity),
    /// An activity has succeeded, with its duration.
    Finished(Activity, Duration),
    /// An activity has failed. The operation's error also includes this error.
    Failed(Activity, Error),
    /// A problem that does not stop the operation.
    Warning(String),
    /// A suggestion for resolving the preceding warning.
    Hint(Hint),
}

/// A unit of work whose start and end are reported as events.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// An ID that is unique within one [`Cluster`](crate::Cluster).
    pub id: u64,
    /// The address of the affected host, or `None` for cluster-wide work.
    pub host: Option<String>,
    /// A description of the work, such as `restart kubelet`.
    pub description: String,
}

impl fmt::Display for Activity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}] {}", self.host.as_deref().unwrap_or("cluster"), self.description)
    }
}
