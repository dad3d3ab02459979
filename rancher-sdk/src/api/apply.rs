//! Creates or updates an object so that it matches the desired state.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::write::build_conflict_retry_policy;
use super::{DesiredObject, Endpoint, Lookup, UpdateSpec};
use crate::resource::Identity;
use crate::{ApiKind, Change, Diff, Error, ErrorKind, FieldPath, Outcome, Result, object};

/// The options of [`Api::apply_with`](crate::Api::apply_with). All are disabled by default.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ApplyOptions {
    pub(super) write_only: bool,
    pub(super) replace_maps: bool,
    pub(super) drop_pools: bool,
    /// Sends zero values even where nothing is stored, as `update` does.
    pub(super) send_zeros: bool,
}

impl ApplyOptions {
    /// Sends write-only fields, such as passwords, to an existing object.
    /// They cannot be compared, so each apply with this option is an update.
    pub fn send_write_only(self) -> Self {
        Self { write_only: true, ..self }
    }

    /// Removes the keys that a desired map omits, such as those of a Secret's `data`.
    /// Labels and annotations are still merged, because other writers share them.
    pub fn replace_maps(self) -> Self {
        Self { replace_maps: true, ..self }
    }

    /// Removes the machine pools and hosted node groups that the desired list omits, and approves the deletion of their
    /// machines.
    pub fn drop_pools(self) -> Self {
        Self { drop_pools: true, ..self }
    }
}

impl From<ApplyOptions> for UpdateSpec {
    fn from(options: ApplyOptions) -> Self {
        Self { options, ..Self::default() }
    }
}

/// The result of an apply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Applied<K> {
    /// The stored object after the apply.
    pub object: K,
    /// Whether the object was created, updated or not written.
    pub outcome: Outcome,
    /// The changes that were written.
    pub changes: Vec<Change>,
    /// The write-only values that were neither compared nor sent. [`ApplyOptions::send_write_only`] sends them.
    pub not_compared: Vec<FieldPath>,
}

impl Applied<Value> {
    pub(crate) fn decode_object<K: crate::Resource>(self) -> Result<Applied<K>> {
        let Self { object, outcome, changes, not_compared } = self;
        let outcome = qualify_outcome(outcome, &not_compared);
        Ok(Applied { object: crate::error::from_json(object)?, outcome, changes, not_compared })
    }
}

/// An object is only known to be unchanged if every desired value was compared.
pub(super) fn qualify_outcome(outcome: Outcome, not_compared: &[FieldPath]) -> Outcome {
    if outcome == Outcome::Unchanged && !not_compared.is_empty() { Outcome::NotCompared } else { outcome }
}

/// A precondition on the stored object. An error aborts the apply before it writes.
pub(crate) type Precondition<'a> = &'a (dyn Fn(&Value) -> Result<()> + Sync);

impl Endpoint {
    pub fn compute_diff(&self, stored: Option<Value>, desired: &DesiredObject, options: ApplyOptions) -> Result<Diff> {
        match self.select_update_target(stored, desired)? {
            Some(stored) => Ok(self.plan_update(stored, desired, &options.into())?.diff),
            None => Ok(Diff::from_creation(&self.resource, &self.build_create_body(desired)?)),
        }
    }

    /// Applies `desired`. `stored` is the result of the first lookup, and each retry looks the object up again.
    pub async fn apply_desired(
        &self,
        stored: Option<Value>,
        desired: &DesiredObject,
        options: ApplyOptions,
        guard: Precondition<'_>,
    ) -> Result<Applied<Value>> {
        let (mut first_lookup, has_retried_create) = (Some(stored), AtomicBool::new(false));
        // `AlreadyExists` is retried once, because another writer may have created the object after the lookup.
        let should_retry = |error: &Error| match error.kind() {
            ErrorKind::AlreadyExists => !has_retried_create.swap(true, Ordering::Relaxed),
            _ => self.is_stale_write(error),
        };
        let attempt = || {
            let first_lookup = first_lookup.take();
            async move {
                let stored = match first_lookup {
                    Some(stored) => stored,
                    None => self.find_stored(desired, None).await?,
                };
                self.apply_once(stored, desired, options, guard).await
            }
        };
        build_conflict_retry_policy().run_while(should_retry, attempt).await
    }

    async fn apply_once(
        &self,
        stored: Option<Value>,
        desired: &DesiredObject,
        options: ApplyOptions,
        guard: Precondition<'_>,
    ) -> Result<Applied<Value>> {
        let (object, diff) = match self.select_update_target(stored, desired)? {
            Some(stored) => {
                guard(&stored)?;
                let update = self.plan_update(stored, desired, &options.into())?;
                (self.store_update(&update, true).await?, update.diff)
            }
            None => {
                let body = self.build_create_body(desired)?;
                (self.create_once(desired, &body, guard).await?, Diff::from_creation(&self.resource, &body))
            }
        };
        Ok(Applied { object, outcome: diff.outcome, changes: diff.changes, not_compared: diff.not_compared })
    }

    /// Creates the object. If the response is lost, checks whether the object exists.
    ///
    /// The server may still be processing the request, so it is sent again only if a duplicate would be rejected.
    pub async fn create_once(&self, desired: &DesiredObject, body: &Value, guard: Precondition<'_>) -> Result<Value> {
        let has_unique_name = matches!(self.build_lookup(desired)?, Lookup::Id(_));
        let first_error = OnceLock::<Error>::new();
        let attempt = || async {
            if let Some(error) = first_error.get() {
                match self.find_stored(desired, None).await? {
                    Some(created) if !object::is_being_deleted(&created) => return guard(&created).map(|()| created),
                    _ if !has_unique_name => return Err(error.clone()),
                    _ => {}
                }
            }
            self.post_object(body).await.inspect_err(|error| _ = first_error.set(error.clone()))
        };
        let is_response_lost = |error: &Error| matches!(error.kind(), ErrorKind::Transport | ErrorKind::Unavailable);
        self.client.transport.settings().retry.run_while(is_response_lost, attempt).await
    }

    /// Returns the object to update, or `None` if a new one must be created.
    fn select_update_target(&self, stored: Option<Value>, desired: &DesiredObject) -> Result<Option<Value>> {
        match (stored, self.build_lookup(desired)?) {
            (Some(stored), Lookup::Id(id)) if object::is_being_deleted(&stored) => {
                Err(self.build_terminating_error(&id))
            }
            (Some(stored), _) => Ok(Some(stored).filter(|stored| !object::is_being_deleted(stored))),
            // The server would assign a different ID to a new object, so each apply would create another one.
            (None, Lookup::Id(id)) if !self.is_identified_by_name() => {
                Err(Error::new(ErrorKind::NotFound, format!("{} {id} does not exist", self.resource.name)))
            }
            (None, _) => Ok(None),
        }
    }

    pub fn is_identified_by_name(&self) -> bool {
        self.resource.api_kind == ApiKind::Steve || matches!(self.resource.rules.identity, Identity::Name)
    }
}
