//! The planned action on one object, with the data that executing it needs.

use std::collections::HashSet;

use serde_json::Value;

use super::document::{Action, CascadedObject, PlanEntry};
use super::name::{DisplayNames, ObjectName};
use super::note::Note;
use super::ownership::Owner;
use super::usage::{UsageKey, list_used_keys};
use crate::api::Endpoint;
use crate::change::FieldPath;
use crate::{Change, Error, ErrorKind, Loss, object};

/// An object that was read from the server.
#[derive(Clone)]
pub(super) struct StoredObject {
    pub endpoint: Endpoint,
    pub value: Value,
}

impl StoredObject {
    pub fn get_name(&self) -> ObjectName {
        ObjectName::new(&self.endpoint, &self.value)
    }
}

/// Returns the Kubernetes UID of `stored`, which is the same through either API. For a type without one, its ID.
pub(super) fn get_uid(stored: &Value) -> &str {
    let uid = object::get_string(stored, "/metadata/uid").or_else(|| object::get_string(stored, "/uuid"));
    uid.or_else(|| object::get_id(stored)).unwrap_or_default()
}

/// The reason that an object is in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intent {
    /// The object is declared, and is to exist.
    Apply,
    /// The object is declared as released.
    Release,
    /// The object is declared, and the set is being destroyed.
    Destroy,
    /// The object is owned and no longer declared.
    Prune,
}

/// Unlike a [`PlanEntry`], a step contains secrets.
#[derive(Clone)]
pub(super) struct Step {
    pub intent: Intent,
    pub endpoint: Endpoint,
    /// The desired object with its references resolved, or the stored object if it is not declared.
    pub object: Value,
    pub stored: Option<Value>,
    pub action: Action,
    /// The error that prevents `action`, or with which it failed.
    pub error: Option<Error>,
    pub changes: Vec<Change>,
    pub not_compared: Vec<FieldPath>,
    /// The objects that the server deletes along with this one.
    pub cascade: Vec<StoredObject>,
    pub losses: Vec<Loss>,
    pub note: Option<Note>,
    /// The objects that this one uses, once it is applied.
    pub used_keys: HashSet<UsageKey>,
}

impl Step {
    /// Creates a step with [`Action::None`].
    pub fn new(intent: Intent, endpoint: Endpoint, object: Value, stored: Option<Value>) -> Self {
        let versions = std::iter::once(&object).chain(&stored);
        let used_keys = versions.flat_map(|version| list_used_keys(&endpoint, version)).collect();
        Self {
            intent,
            endpoint,
            object,
            stored,
            action: Action::None,
            error: None,
            changes: Vec::new(),
            not_compared: Vec::new(),
            cascade: Vec::new(),
            losses: Vec::new(),
            note: None,
            used_keys,
        }
    }

    pub fn get_name(&self) -> ObjectName {
        ObjectName::new(&self.endpoint, &self.object)
    }

    pub fn get_id(&self) -> Option<&str> {
        object::get_id(self.stored.as_ref()?)
    }

    pub fn get_uid(&self) -> Option<&str> {
        self.stored.as_ref().map(get_uid)
    }

    pub fn get_owner(&self) -> Option<Owner> {
        Owner::read(&self.endpoint, self.stored.as_ref()?)
    }

    pub fn get_error_kind(&self) -> Option<ErrorKind> {
        self.error.as_ref().map(Error::kind)
    }

    /// Whether the step has this action and no error.
    pub fn is_executable_as(&self, action: Action) -> bool {
        self.action == action && self.error.is_none()
    }

    /// Records `error` unless the step has one already.
    pub fn record_error(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }
}

/// Creates the error of a step that is not attempted because `dependency` failed.
pub(super) fn create_dependency_error(dependency: &ObjectName) -> Error {
    Error::new(ErrorKind::Skipped, format!("the dependency {dependency} failed"))
}

impl PlanEntry {
    pub(super) fn new(step: &Step, names: &DisplayNames) -> Self {
        let describe = |StoredObject { endpoint, value }: &StoredObject| CascadedObject {
            object: ObjectName::with_display_names(endpoint, value, names),
            uid: get_uid(value).to_owned(),
        };
        Self {
            object: ObjectName::with_display_names(&step.endpoint, &step.object, names),
            id: step.get_id().map(str::to_owned),
            uid: step.get_uid().map(str::to_owned),
            action: step.action,
            error: step.error.as_ref().map(Error::to_string),
            changes: step.changes.clone(),
            not_compared: step.not_compared.clone(),
            cascade: step.cascade.iter().map(describe).collect(),
            losses: step.losses.clone(),
            notes: step.note.iter().map(Note::to_string).collect(),
        }
    }
}
