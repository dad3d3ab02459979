//! The plan as it is shown and saved.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::name::{DisplayNames, ObjectName};
use super::reference::is_placeholder;
use crate::change::FieldPath;
use crate::error::build_rejection_error;
use crate::{Change, Error, ErrorKind, Loss, Result};

/// The operation that a [`Plan`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PlanMode {
    /// Applies the declared objects.
    Apply,
    /// Applies the declared objects, and removes the owned objects that are not declared.
    Prune,
    /// Removes the declared objects.
    Destroy,
}

/// The action of a [`Plan`] on one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// The object needs no write.
    None,
    /// Creates the object.
    Create,
    /// Adds the owner annotation to an existing object, and updates the object.
    Adopt,
    /// Updates the object.
    Update,
    /// Removes the owner annotation, and leaves the object on the server.
    Release,
    /// Deletes the object.
    Delete,
    /// Leaves an undeclared object as it is, because its deletion is not approved.
    Keep,
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::None => "leave",
            Self::Create => "create",
            Self::Adopt => "adopt",
            Self::Update => "update",
            Self::Release => "release",
            Self::Delete => "delete",
            Self::Keep => "keep",
        })
    }
}

/// An object that the server deletes along with another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CascadedObject {
    /// The object's type and name.
    #[serde(flatten)]
    pub object: ObjectName,
    /// The object's Kubernetes UID.
    pub uid: String,
}

/// The planned action on one object. Secret values are redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanEntry {
    /// The object's type and name.
    #[serde(flatten)]
    pub object: ObjectName,
    /// The object's ID, if it exists.
    pub id: Option<String>,
    /// The object's Kubernetes UID, if it exists.
    pub uid: Option<String>,
    /// The action, which is not executed if there is an `error`.
    pub action: Action,
    /// The error that prevents the action.
    pub error: Option<String>,
    /// The values of a create, or the values that an update changes.
    pub changes: Vec<Change>,
    /// The write-only fields that are not sent although their stored values are unknown.
    pub not_compared: Vec<FieldPath>,
    /// The objects that the server deletes along with this one.
    pub cascade: Vec<CascadedObject>,
    /// The losses that the action causes, whether approved or not.
    pub losses: Vec<Loss>,
    /// Explanations of the action.
    pub notes: Vec<String>,
}

impl PlanEntry {
    fn is_write(&self) -> bool {
        self.error.is_none() && !matches!(self.action, Action::None | Action::Keep)
    }

    /// Compares without names and messages, which can differ between two plans of the same writes.
    fn is_same_write(&self, other: &Self) -> bool {
        let list_uids = |entry: &Self| entry.cascade.iter().map(|object| object.uid.clone()).collect::<Vec<_>>();
        let is_same_object = self.uid == other.uid && (self.uid.is_some() || self.object == other.object);
        is_same_object
            && (self.action, &self.changes, &self.notes) == (other.action, &other.changes, &other.notes)
            && list_uids(self) == list_uids(other)
    }
}

/// A type or cluster that pruning could not search. It can contain owned objects that are no longer declared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnsearchedScope {
    /// The type, or `None` for all types.
    pub resource_type: Option<String>,
    /// The cluster, or `None` for the server.
    pub cluster_id: Option<String>,
    /// The error.
    pub reason: String,
    /// Whether the run fails. It is `false` for a type that the caller may not list and the set declares no object of.
    pub is_failure: bool,
}

impl UnsearchedScope {
    pub(super) fn new(resource_type: Option<&str>, cluster_id: Option<&str>, error: &Error, is_failure: bool) -> Self {
        let (resource_type, cluster_id) = (resource_type.map(str::to_owned), cluster_id.map(str::to_owned));
        Self { resource_type, cluster_id, reason: error.to_string(), is_failure }
    }
}

impl fmt::Display for UnsearchedScope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "not searched: {}", self.resource_type.as_deref().unwrap_or("all types"))?;
        self.cluster_id.iter().try_for_each(|id| write!(formatter, " in cluster {id}"))?;
        write!(formatter, ": {}", self.reason)
    }
}

/// The writes that a set would send. A plan contains no secret, so it can be saved and reviewed.
///
/// [`ObjectSet::apply_plan`](crate::ObjectSet::apply_plan) executes the plan. `Display` lists each write with its
/// values, and ends with the counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Plan {
    /// The set's name.
    pub set: String,
    /// The server's URL.
    pub server: String,
    /// The operation.
    pub mode: PlanMode,
    /// The declared objects in the order in which they were added, and then the undeclared ones.
    pub entries: Vec<PlanEntry>,
    /// The types and clusters that pruning could not search.
    pub unsearched: Vec<UnsearchedScope>,
    /// The ID of the Secret that is created as the key of the set's digests, if there is none yet.
    pub new_digest_key: Option<String>,
    /// The names of the users, projects and roles whose IDs the changes can contain.
    pub display_names: BTreeMap<String, String>,
}

impl Plan {
    /// Returns the number of entries that have this action and no error.
    pub fn count(&self, action: Action) -> usize {
        self.entries.iter().filter(|entry| entry.action == action && entry.error.is_none()).count()
    }

    /// Whether the plan writes nothing.
    pub fn is_empty(&self) -> bool {
        !self.entries.iter().any(PlanEntry::is_write)
    }

    /// Fails with [`ErrorKind::Failed`] if an object cannot be applied, or a required scope could not be searched.
    pub fn check(&self) -> Result<()> {
        let errors =
            self.entries.iter().filter_map(|entry| Some(format!("{}: {}", entry.object, entry.error.as_ref()?)));
        let scopes = self.unsearched.iter().filter(|scope| scope.is_failure).map(UnsearchedScope::to_string);
        errors.chain(scopes).next().map_or(Ok(()), |message| Err(Error::new(ErrorKind::Failed, message)))
    }

    /// Returns the counts, which are the last line of `Display`: `N to create, N to update, N to delete`.
    pub fn format_summary(&self) -> String {
        let error_count = self.entries.iter().filter(|entry| entry.error.is_some()).count();
        let optional_counts = [(error_count, "blocked"), (self.count(Action::Release), "to release")];
        let counts = optional_counts.into_iter().filter(|(count, _)| *count > 0).chain([
            (self.count(Action::Create), "to create"),
            (self.count(Action::Update) + self.count(Action::Adopt), "to update"),
            (self.count(Action::Delete), "to delete"),
        ]);
        counts.map(|(count, label)| format!("{count} {label}")).collect::<Vec<_>>().join(", ")
    }

    /// Returns the lines of `Display` before the counts.
    pub(crate) fn format_entries(&self) -> String {
        PlanEntries(self).to_string()
    }

    /// Fails unless `current` has the same writes as this plan.
    pub(super) fn check_is_current(&self, current: &Self) -> Result<()> {
        if (&self.set, &self.server) != (&current.set, &current.server) {
            let (set, server) = (&self.set, &self.server);
            return Err(build_rejection_error(format!(
                "the plan is for the set {set:?} on {server}, not {:?} on {}",
                current.set, current.server
            )));
        }
        let [mut planned, mut required] =
            [self, current].map(|plan| plan.entries.iter().filter(|entry| entry.is_write()));
        let PlanEntry { object, .. } = loop {
            match (planned.next(), required.next()) {
                (None, None) => return Ok(()),
                (Some(planned), Some(required)) if planned.is_same_write(required) => {}
                (_, Some(entry)) | (Some(entry), None) => break entry,
            }
        };
        Err(build_rejection_error(format!(
            "the plan is stale: the server or the declaration has changed at {object}; a new plan is required"
        )))
    }
}

/// Writes the indented lines below an entry.
pub(super) fn write_details(
    formatter: &mut fmt::Formatter<'_>,
    entry: &PlanEntry,
    names: &DisplayNames,
) -> fmt::Result {
    for change in &entry.changes {
        let ids = [&change.before, &change.after].into_iter().filter_map(|value| value.as_ref()?.as_str());
        let is_name = |id: &&str| !is_placeholder(id);
        let names: Vec<_> =
            ids.filter(is_name).filter_map(|id| names.get(id)).map(|name| format!("{name:?}")).collect();
        let suffix = if names.is_empty() { String::new() } else { format!("  ({})", names.join(" -> ")) };
        writeln!(formatter, "    {change}{suffix}")?;
    }
    entry
        .not_compared
        .iter()
        .try_for_each(|path| writeln!(formatter, "    ? {}: not compared", path.join(".").escape_debug()))?;
    entry.cascade.iter().try_for_each(|cascaded| writeln!(formatter, "    - along with it: {}", cascaded.object))?;
    entry.losses.iter().try_for_each(|loss| writeln!(formatter, "    ! {loss}"))?;
    entry.notes.iter().try_for_each(|note| writeln!(formatter, "    {note}"))
}

struct PlanEntries<'a>(&'a Plan);

impl fmt::Display for PlanEntries<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(plan) = self;
        if let Some(id) = &plan.new_digest_key {
            writeln!(formatter, "create the set's digest key, secret {id}")?;
        }
        for entry @ PlanEntry { object, action, .. } in &plan.entries {
            match &entry.error {
                Some(error) if *action == Action::None => writeln!(formatter, "cannot plan {object}: {error}")?,
                Some(error) => writeln!(formatter, "cannot {action} {object}: {error}")?,
                None if *action == Action::None && entry.not_compared.is_empty() => continue,
                None => writeln!(formatter, "{action} {object}")?,
            }
            write_details(formatter, entry, &plan.display_names)?;
        }
        plan.unsearched.iter().try_for_each(|scope| writeln!(formatter, "{scope}"))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}{}", self.format_entries(), self.format_summary())
    }
}
