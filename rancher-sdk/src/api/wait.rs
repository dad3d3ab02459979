//! Polls an object until it is ready, is deleted or meets a condition.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Endpoint;
use super::conditions::{Condition, Observation};
use super::dependents::{check_control_plane, check_operator_cleanup};
use crate::error::from_json;
use crate::{Check, Error, ErrorKind, Resource, Result, Wait, object};

/// How long a wait retries on 403 and 404. Controllers grant permissions and create some objects asynchronously.
const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(30);

const STALE_STATUS: &str = "status.observedGeneration is behind metadata.generation";

impl Endpoint {
    /// Polls the object until `check` returns `Done`. `goal` completes the message "waiting for cluster c-1 ...".
    pub async fn wait_until<T>(
        &self,
        id: &str,
        goal: &str,
        wait: &Wait,
        check: &(dyn Fn(Value) -> Result<Check<T>> + Sync),
    ) -> Result<T> {
        self.poll_object(id, goal, wait, |object| std::future::ready(check(object))).await
    }

    pub async fn wait_ready(&self, id: &str, wait: &Wait) -> Result<Value> {
        let check = |object| async move {
            match self.check_readiness(object)? {
                Check::Done(object) => {
                    Ok(check_control_plane(self, &object).await.or_else(tolerate_server_error)?.map(|()| object))
                }
                pending => Ok(pending),
            }
        };
        self.poll_object(id, "to be ready", wait, check).await
    }

    async fn poll_object<T, F>(&self, id: &str, goal: &str, wait: &Wait, check: impl Fn(Value) -> F) -> Result<T>
    where
        F: Future<Output = Result<Check<T>>>,
    {
        let (start, has_appeared) = (Instant::now(), AtomicBool::new(false));
        let may_yet_appear = || !has_appeared.load(Ordering::Relaxed) && start.elapsed() < VISIBILITY_TIMEOUT;
        let poll = || async {
            match self.get(id).await {
                Ok(object) => {
                    has_appeared.store(true, Ordering::Relaxed);
                    if object::has_stale_status(&object) {
                        return Ok(Check::pending(STALE_STATUS));
                    }
                    check(object).await
                }
                Err(error) if is_missing_or_forbidden(&error) && may_yet_appear() => {
                    Ok(Check::Pending(error.to_string()))
                }
                Err(error) => tolerate_server_error(error),
            }
        };
        self.run_wait(id, goal, wait, poll).await
    }

    pub fn check_readiness(&self, object: Value) -> Result<Check<Value>> {
        if object::is_being_deleted(&object) {
            let (kind, id) = (&self.resource.name, object::get_id(&object).unwrap_or_default());
            return Err(Error::new(ErrorKind::Failed, format!("{kind} {id} is being deleted")));
        }
        Ok((self.resource.rules.check_ready)(&object)?.map(|()| object))
    }

    /// Waits until the object is deleted, and for a hosted cluster until its operator has deleted the cloud resources.
    pub async fn wait_gone(&self, id: &str, wait: &Wait) -> Result<()> {
        let is_terminating = AtomicBool::new(false);
        let poll = || async {
            match self.get(id).await {
                Ok(object) => {
                    is_terminating.store(object::is_being_deleted(&object), Ordering::Relaxed);
                    Ok(Check::Pending(object::format_status(&object)))
                }
                Err(error) if self.is_absence_error(&error, &is_terminating) => {
                    check_operator_cleanup(self, id).await.or_else(tolerate_server_error)
                }
                Err(error) => tolerate_server_error(error),
            }
        };
        self.run_wait(id, "to be deleted", wait, poll).await
    }

    /// Polls the object until `condition` is true. Returns `None` if it is true because the object does not exist.
    pub async fn await_condition<K: Resource>(
        &self,
        id: &str,
        condition: &Condition<K>,
        wait: &Wait,
    ) -> Result<Option<K>> {
        let (start, is_terminating) = (Instant::now(), AtomicBool::new(false));
        let poll = || async {
            let result = match self.get(id).await {
                Ok(json) => {
                    is_terminating.store(object::is_being_deleted(&json), Ordering::Relaxed);
                    self.check_condition(json, condition).await
                }
                Err(error) if self.is_absence_error(&error, &is_terminating) => match condition.evaluate(None) {
                    Some(true) => check_operator_cleanup(self, id).await.map(|state| state.map(|()| None)),
                    _ => Ok(Check::pending("the object does not exist")),
                },
                Err(error) if error.is_forbidden() && start.elapsed() < VISIBILITY_TIMEOUT => {
                    Ok(Check::Pending(error.to_string()))
                }
                Err(error) => Err(error),
            };
            result.or_else(tolerate_server_error)
        };
        self.run_wait(id, &format!("to meet the condition `{condition}`"), wait, poll).await
    }

    async fn check_condition<K: Resource>(&self, json: Value, condition: &Condition<K>) -> Result<Check<Option<K>>> {
        let object: K = from_json(json.clone())?;
        let mut observation = Observation::new(&self.resource, &object, &json);
        if observation.is_ready && condition.uses_readiness {
            observation.is_ready = check_control_plane(self, &json).await? == Check::Done(());
        }
        Ok(match condition.evaluate(Some(&observation)) {
            Some(true) => Check::Done(Some(object)),
            Some(false) => Check::Pending(object::format_status(&json)),
            None => Check::pending(STALE_STATUS),
        })
    }

    /// Returns whether `error`, from a read, shows that the object does not exist.
    ///
    /// Permissions on an object are deleted with it. So a 403 counts as deleted, but only if the deletion is known to
    /// have started: this client requested it, or a previous poll set `is_terminating`.
    fn is_absence_error(&self, error: &Error, is_terminating: &AtomicBool) -> bool {
        let has_deletion_started = || {
            is_terminating.load(Ordering::Relaxed)
                || error.url().is_some_and(|url| self.client.session.recent_deletions.contains(url))
        };
        error.is_not_found() || (error.is_forbidden() && has_deletion_started())
    }

    async fn run_wait<T, F>(&self, id: &str, goal: &str, wait: &Wait, poll: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<Check<T>>>,
    {
        let description = format!("{} {id} {goal}", self.resource.name);
        wait.poll_until(&description, poll).await.map_err(|error| Error::from(error).with_object_id(id))
    }
}

/// A caller with limited permissions gets 403 instead of 404 for an object that does not exist.
fn is_missing_or_forbidden(error: &Error) -> bool {
    error.is_not_found() || error.is_forbidden()
}

/// Converts a 500 to `Pending`. Rancher responds with 500 while it starts or while a cluster connects.
pub(crate) fn tolerate_server_error<T>(error: Error) -> Result<Check<T>> {
    if error.kind() == ErrorKind::Server { Ok(Check::Pending(error.to_string())) } else { Err(error) }
}
