//! The result of a run, for each object.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::Value;

use super::document::write_details;
use super::name::DisplayNames;
use super::plan::PlannedRun;
use super::reference::ReferenceCodec;
use super::step::Step;
use super::{Action, Member, ObjectName, Plan, PlanEntry, UnsearchedScope};
use crate::error::from_json;
use crate::{Change, Error, ErrorKind, Outcome, Resource, Result};

/// The result for one object.
#[derive(Clone)]
#[non_exhaustive]
pub struct ReportEntry {
    /// The server's name for the object's type.
    pub resource_type: String,
    /// The object's name, as in [`ObjectName::name`].
    pub name: String,
    /// The ID of the cluster that the object belongs to, if any.
    pub cluster_id: Option<String>,
    /// The object's ID, if it exists.
    pub id: Option<String>,
    /// The actual result or, in a diff, the predicted one.
    pub result: Result<Outcome>,
    /// The values that differ.
    pub changes: Vec<Change>,
    /// `None` for a scope that could not be searched.
    details: Option<PlanEntry>,
    stored: Option<Value>,
}

impl ReportEntry {
    pub(super) fn new(step: &Step, names: &DisplayNames) -> Self {
        let details = PlanEntry::new(step, names);
        let outcome = match step.action {
            Action::None if !step.not_compared.is_empty() => Outcome::NotCompared,
            Action::None | Action::Keep => Outcome::Unchanged,
            Action::Create => Outcome::Created,
            Action::Adopt | Action::Update => Outcome::Updated,
            Action::Release => Outcome::Released,
            Action::Delete => Outcome::Deleted,
        };
        let ObjectName { resource_type, name, cluster_id } = details.object.clone();
        Self {
            resource_type,
            name,
            cluster_id,
            id: details.id.clone(),
            result: step.error.clone().map_or(Ok(outcome), Err),
            changes: details.changes.clone(),
            details: Some(details),
            stored: step.stored.clone().filter(|_| step.error.is_none() && step.action != Action::Delete),
        }
    }

    fn for_unsearched_scope(scope: &UnsearchedScope, error: Error) -> Self {
        Self {
            resource_type: scope.resource_type.clone().unwrap_or_else(|| "all types".to_owned()),
            name: "(search for undeclared objects)".to_owned(),
            cluster_id: scope.cluster_id.clone(),
            id: None,
            result: Err(error),
            changes: Vec::new(),
            details: None,
            stored: None,
        }
    }

    /// The action as it was executed, with its cascade, losses and uncompared fields. `None` for an unsearched scope.
    pub fn get_details(&self) -> Option<&PlanEntry> {
        self.details.as_ref()
    }

    fn get_object_name(&self) -> ObjectName {
        let Self { resource_type, name, cluster_id, .. } = self;
        ObjectName { resource_type: resource_type.clone(), name: name.clone(), cluster_id: cluster_id.clone() }
    }

    fn is_kept(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.action == Action::Keep)
    }
}

impl fmt::Display for ReportEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Ok(_) if self.is_kept() => write!(formatter, "kept {}", self.get_object_name()),
            Ok(outcome) => write!(formatter, "{outcome} {}", self.get_object_name()),
            Err(error) => write!(formatter, "failed {}: {error}", self.get_object_name()),
        }
    }
}

/// Omits the stored object, because it can contain secrets.
impl fmt::Debug for ReportEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// The keys of a [`PlanEntry`], and `outcome`, which is `null` if there is an `error`.
impl Serialize for ReportEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        struct Entry<'a> {
            #[serde(flatten)]
            details: &'a Option<PlanEntry>,
            outcome: Option<&'a Outcome>,
        }
        Entry { details: &self.details, outcome: self.result.as_ref().ok() }.serialize(serializer)
    }
}

/// One result for each object of a set.
///
/// `Display` lists the entries that are not unchanged, and then the counts. For a diff it shows the [`Plan`].
#[derive(Clone, Debug)]
#[must_use = "it may contain errors"]
pub struct Report {
    entries: Vec<ReportEntry>,
    plan: Plan,
    is_executed: bool,
    codec: ReferenceCodec,
}

impl Report {
    pub(super) fn new(run: PlannedRun, plan: Plan, is_executed: bool, codec: ReferenceCodec) -> Self {
        let PlannedRun { steps, unsearched, display_names, .. } = run;
        let mut entries: Vec<_> = steps.into_iter().map(|step| ReportEntry::new(&step, &display_names)).collect();
        for (scope, error) in unsearched {
            entries.extend(error.map(|error| ReportEntry::for_unsearched_scope(&scope, error)));
        }
        Self { entries, plan, is_executed, codec }
    }

    /// The declared objects in the order in which they were added, then the undeclared ones, then the failed searches.
    pub fn entries(&self) -> &[ReportEntry] {
        &self.entries
    }

    /// The plan that was executed or, in a diff, would be. It also lists the scopes that could not be searched.
    pub fn get_plan(&self) -> &Plan {
        &self.plan
    }

    /// Returns the entries that failed or were skipped.
    pub fn failures(&self) -> impl Iterator<Item = &ReportEntry> {
        self.entries.iter().filter(|entry| entry.result.is_err())
    }

    /// Returns the number of objects with this outcome.
    pub fn count(&self, outcome: Outcome) -> usize {
        self.entries.iter().filter(|entry| entry.result.as_ref().ok() == Some(&outcome)).count()
    }

    /// Returns the counts, which are the last line of `Display`, such as `2 created, 0 updated, ..., 0 failed`.
    pub fn format_summary(&self) -> String {
        if !self.is_executed {
            return self.plan.format_summary();
        }
        let optional_outcomes = [Outcome::Released, Outcome::NotCompared].into_iter();
        let counts: String = [Outcome::Created, Outcome::Updated, Outcome::Deleted, Outcome::Unchanged]
            .into_iter()
            .chain(optional_outcomes.filter(|&outcome| self.count(outcome) > 0))
            .map(|outcome| format!("{} {outcome}, ", self.count(outcome)))
            .collect();
        format!("{counts}{} failed", self.failures().count())
    }

    /// Returns the stored object of `member`, unless the member failed or does not exist.
    pub fn get<K: Resource>(&self, member: &Member<K>) -> Option<K> {
        from_json(self.entries.get(self.codec.decode(member.id())?.0)?.stored.clone()?).ok()
    }

    /// Fails with the first error that is not the consequence of another, if there is one.
    pub fn check(&self) -> Result<()> {
        let failures = self.entries.iter().filter_map(|entry| Some((entry, entry.result.as_ref().err()?)));
        let Some((entry, error)) = failures.min_by_key(|(_, error)| error.kind() == ErrorKind::Skipped) else {
            return Ok(());
        };
        let counts = format!("{} of {} objects failed", self.failures().count(), self.entries.len());
        Err(Error::clone(error).with_message(format!("{} ({}; {counts})", error.message(), entry.get_object_name())))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries: Vec<_> = self.entries.iter().filter(|entry| entry.details.is_some()).collect();
        let mut report = serializer.serialize_struct("Report", 4)?;
        report.serialize_field("set", &self.plan.set)?;
        report.serialize_field("is_executed", &self.is_executed)?;
        report.serialize_field("entries", &entries)?;
        report.serialize_field("unsearched", &self.plan.unsearched)?;
        report.end()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_executed {
            return self.plan.fmt(formatter);
        }
        for entry in &self.entries {
            let Some(details) = &entry.details else { continue };
            match entry.result {
                Ok(Outcome::Unchanged) if !entry.is_kept() => {}
                Ok(Outcome::Created) | Err(_) => writeln!(formatter, "{entry}")?,
                Ok(_) => {
                    writeln!(formatter, "{entry}")?;
                    write_details(formatter, details, &self.plan.display_names)?;
                }
            }
        }
        self.plan.unsearched.iter().try_for_each(|scope| writeln!(formatter, "{scope}"))?;
        writeln!(formatter, "{}", self.format_summary())
    }
}
