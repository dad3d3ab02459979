//! Tracks the objects that a client has recently created or deleted.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

const DELETION_RETENTION: Duration = Duration::from_secs(3600);

/// The longest time that caches and controllers are expected to lag behind a create.
const MAX_PROPAGATION_DELAY: Duration = Duration::from_secs(30);

/// The URLs of the `DELETE` requests that the server accepted within the last hour, oldest first.
#[derive(Default)]
pub(crate) struct RecentDeletions(Mutex<VecDeque<(Instant, String)>>);

impl RecentDeletions {
    pub fn record_deletion(&self, url: &str) {
        let mut deletions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while deletions.pop_front_if(|(time, _)| time.elapsed() > DELETION_RETENTION).is_some() {}
        let url_without_query = url.split('?').next().unwrap_or(url);
        deletions.push_back((Instant::now(), url_without_query.to_owned()));
    }

    pub fn contains(&self, url: &str) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().rev().any(|(_, deleted)| deleted == url)
    }
}

/// The objects that were created with one set of credentials within [`MAX_PROPAGATION_DELAY`].
#[derive(Default)]
pub(crate) struct RecentCreates(Mutex<VecDeque<RecentCreate>>);

struct RecentCreate {
    time: Instant,
    id: String,
    grants_permissions: bool,
}

impl RecentCreates {
    pub fn record_create(&self, id: &str, grants_permissions: bool) {
        self.lock_and_prune().push_back(RecentCreate { time: Instant::now(), id: id.to_owned(), grants_permissions });
    }

    /// Controllers grant permissions to the creator asynchronously, after the create request has returned.
    pub fn has_pending_permissions(&self) -> bool {
        self.lock_and_prune().iter().any(|create| create.grants_permissions)
    }

    pub fn is_referenced_by(&self, body: &Value) -> bool {
        match body {
            Value::String(string) => self.lock_and_prune().iter().any(|create| create.id == *string),
            Value::Array(items) => items.iter().any(|item| self.is_referenced_by(item)),
            Value::Object(entries) => entries.values().any(|value| self.is_referenced_by(value)),
            _ => false,
        }
    }

    fn lock_and_prune(&self) -> MutexGuard<'_, VecDeque<RecentCreate>> {
        let mut creates = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while creates.front().is_some_and(|create| create.time.elapsed() > MAX_PROPAGATION_DELAY) {
            creates.pop_front();
        }
        creates
    }
}
