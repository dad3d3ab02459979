//! Converts Google's error responses and failed operations to errors.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::models::{
    OperationStageStage, OperationStageState, Status, ValidationCheck, ValidationCheckResult,
    ValidationCheckResultState,
};
use crate::poller::Operation;
use crate::{Client, Error, ErrorKind, ReadOptions};

/// The details of a failed operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperationFailure {
    /// The operation's status: code, message and details.
    pub status: Status,
    /// The preflight checks that failed, from `status` or, if it has none, from the cluster resource.
    pub failed_checks: Vec<ValidationCheckResult>,
}

impl OperationFailure {
    /// Extracts the details from `error`. Returns `None` unless `error` reports a failed operation.
    pub fn of(error: &Error) -> Option<Self> {
        Self::deserialize(error.details().filter(|_| error.kind() == ErrorKind::Failed)?).ok()
    }
}

pub(crate) fn read_error(error: Error, body: &str) -> Error {
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    let Some(message) = body["error"]["message"].as_str() else { return error };
    let code = body["error"]["status"].as_str();
    // Both an existing name and a stale `etag` have HTTP status 409.
    let kind = if code == Some("ALREADY_EXISTS") { ErrorKind::AlreadyExists } else { error.kind() };
    error.with_kind(kind).with_message(message).with_code(code).with_details(body["error"].get("details").cloned())
}

pub(crate) async fn create_operation_error(client: &Client, operation: &Operation, status: &Status) -> Error {
    let mut checks = extract_checks(status);
    if checks.is_empty() && !has_passed_preflight(operation) {
        checks = fetch_stored_checks(client, operation).await.unwrap_or_default();
    }
    checks.retain(|check| {
        matches!(check.state, Some(ValidationCheckResultState::StateFailure | ValidationCheckResultState::StateFatal))
    });

    let mut message =
        format!("{} failed: {}", operation.name, status.message.as_deref().unwrap_or("the status has no message"));
    for check in &checks {
        let parts = [&check.description, &check.reason].into_iter().flatten().map(String::as_str);
        message += &format!("; failed check: {}", parts.collect::<Vec<_>>().join(": "));
    }
    let failure = OperationFailure { status: status.clone(), failed_checks: checks };
    Error::new(ErrorKind::Failed, message)
        .with_object_id(&operation.name)
        .with_details(serde_json::to_value(failure).ok())
}

fn extract_checks(status: &Status) -> Vec<ValidationCheckResult> {
    let is_check = |detail: &Value| detail["@type"].as_str().is_some_and(|name| name.ends_with(".ValidationCheck"));
    let details = status.details.iter().flatten().map(|detail| Value::from_iter(detail.clone())).filter(is_check);
    details.filter_map(|detail| ValidationCheck::deserialize(detail).ok()?.status?.result).flatten().collect()
}

/// If the preflight stage succeeded, the checks in the cluster resource are unrelated to this failure.
fn has_passed_preflight(operation: &Operation) -> bool {
    let mut stages = operation.metadata.progress.iter().flat_map(|progress| progress.stages.iter().flatten());
    stages.any(|stage| {
        stage.stage == Some(OperationStageStage::PreflightCheck) && stage.state == Some(OperationStageState::Succeeded)
    })
}

/// Returns `None` on any error: after a failed create the cluster may not exist, which must not mask the failure.
async fn fetch_stored_checks(client: &Client, operation: &Operation) -> Option<Vec<ValidationCheckResult>> {
    let name = operation.metadata.target.as_ref()?.parse().ok()?;
    let cluster = client
        .vmware_admin_clusters()
        .get_with(&name, &ReadOptions::builder().allow_missing(true).build())
        .await
        .ok()?;
    cluster.validation_check?.status?.result
}
