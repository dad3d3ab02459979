//! Long-running operations.

use std::future::IntoFuture;
use std::time::Duration;

use futures::future::BoxFuture;
use rancher_sdk_core::http::{Method, decode_json};
use rancher_sdk_core::wait::Check;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::models::{OperationMetadata, OperationStageState, Status, VmwareAdminCluster};
use crate::{Client, Error, ErrorKind, Result, Wait, failure};

/// Creating or upgrading a cluster takes up to an hour.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Operation {
    pub name: String,
    pub done: bool,
    pub metadata: OperationMetadata,
    pub error: Option<Status>,
    pub response: Option<Map<String, Value>>,
}

/// The result type of an operation: a [`VmwareAdminCluster`], or `()`.
pub trait OperationOutput: Clone + Send + Sync + 'static {
    #[doc(hidden)]
    fn from_response(response: Map<String, Value>) -> Result<Self>;
}

impl OperationOutput for () {
    fn from_response(_: Map<String, Value>) -> Result<Self> {
        Ok(())
    }
}

impl OperationOutput for VmwareAdminCluster {
    fn from_response(mut response: Map<String, Value>) -> Result<Self> {
        response.remove("@type");
        if response.is_empty() {
            return Err(Error::new(
                ErrorKind::UnexpectedReply,
                "the operation succeeded, but its response has no cluster",
            ));
        }
        decode_json(&Value::Object(response).to_string())
    }
}

/// The result of one poll of an operation.
#[derive(Clone, Debug, PartialEq)]
pub enum Step<T> {
    /// The operation is in progress, as its metadata describes.
    Running(Box<OperationMetadata>),
    /// The operation has succeeded.
    Done(T),
}

/// A handle to a long-running operation. Dropping it does not cancel the operation.
///
/// [`poll`](Self::poll) gets the current state, and [`wait`](Self::wait) polls until completion. Awaiting the poller
/// itself waits for up to two hours.
#[derive(Clone, Debug)]
#[must_use = "the operation can still fail"]
pub struct Poller<T> {
    client: Client,
    /// The operation as the server first returned it. If it is already done, it is not fetched again.
    operation: Operation,
    /// The result of an operation that changes nothing.
    unchanged: Option<T>,
}

impl<T: OperationOutput> Poller<T> {
    pub(crate) fn from_operation(client: Client, operation: Operation, unchanged: Option<T>) -> Self {
        Self { client, operation, unchanged }
    }

    pub(crate) fn from_name(client: Client, name: &str) -> Self {
        Self::from_operation(client, Operation { name: name.to_owned(), ..Operation::default() }, None)
    }

    pub(crate) fn from_unchanged(client: Client, unchanged: T) -> Self {
        Self::from_operation(client, Operation { done: true, ..Operation::default() }, Some(unchanged))
    }

    /// The operation name to pass to [`resume`](crate::VmwareAdminClusters::resume). `None` if no update was needed.
    pub fn name(&self) -> Option<&str> {
        Some(self.operation.name.as_str()).filter(|name| !name.is_empty())
    }

    /// Polls the operation once.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Failed`] if the operation failed. [`OperationFailure::of`](crate::OperationFailure::of) returns the
    /// details.
    pub async fn poll(&self) -> Result<Step<T>> {
        let operation = if self.operation.done { self.operation.clone() } else { self.fetch_operation().await? };
        match (operation.done, &operation.error, &self.unchanged) {
            (false, ..) => Ok(Step::Running(Box::new(operation.metadata))),
            (true, Some(status), _) => Err(failure::create_operation_error(&self.client, &operation, status).await),
            (true, None, Some(unchanged)) => Ok(Step::Done(unchanged.clone())),
            (true, None, None) => T::from_response(operation.response.unwrap_or_default()).map(Step::Done),
        }
    }

    /// Polls until the operation completes.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Failed`] if the operation failed. [`ErrorKind::Timeout`] if `wait` expires; the error's
    /// `object_id` is then the name to pass to `resume`.
    pub async fn wait(&self, wait: &Wait) -> Result<T> {
        let check = || async {
            Ok::<_, Error>(match self.poll().await? {
                Step::Running(metadata) => Check::Pending(describe_progress(&metadata)),
                Step::Done(output) => Check::Done(output),
            })
        };
        let name = &self.operation.name;
        wait.poll_until(name, check).await.map_err(|error| Error::from(error).with_object_id(name))
    }

    async fn fetch_operation(&self) -> Result<Operation> {
        let name = &self.operation.name;
        let create_error = || {
            Error::new(
                ErrorKind::InvalidInput,
                format!("{name:?} is not of the form projects/P/locations/L/operations/ID"),
            )
        };
        let parts: Vec<_> = name.split('/').collect();
        match parts.as_slice() {
            ["projects", project, "locations", region, rest @ ..] if matches!(rest, [.., "operations", id] if !id.contains(':')) => {
                self.client
                    .send(self.client.create_request(Method::GET, &format!("{project}/{region}").parse()?, rest)?)
                    .await
            }
            _ => Err(create_error()),
        }
    }
}

impl<T: OperationOutput> IntoFuture for Poller<T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'static, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        let wait = Wait::new(DEFAULT_TIMEOUT).with_poll_interval(Duration::from_millis(250), Duration::from_secs(15));
        Box::pin(async move { self.wait(&wait).await })
    }
}

/// Formats the running stage and the server's status message.
fn describe_progress(metadata: &OperationMetadata) -> String {
    let stages = metadata.progress.iter().flat_map(|progress| progress.stages.iter().flatten());
    let running =
        stages.filter(|stage| stage.state == Some(OperationStageState::Running)).find_map(|stage| stage.stage.as_ref());
    let disconnected =
        (metadata.control_plane_disconnected == Some(true)).then_some("the control plane is disconnected");
    let parts =
        [Some(running.map_or("running", |stage| stage.as_str())), metadata.status_message.as_deref(), disconnected];
    parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
}
