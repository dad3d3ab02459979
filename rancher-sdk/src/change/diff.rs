//! The difference between two versions of an object, redacted for display.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field_schema::{FieldSchema, is_type_tag};
use super::impact::{Effect, RawChange};
use super::machines::PoolList;
use super::{FieldPath, Impact, Loss};
use crate::ResourceType;

/// The result of an apply for one object, or its expected result in a [`Diff`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// The object did not exist.
    Created,
    /// The stored object differed.
    Updated,
    /// The stored object matched the desired one, so nothing was written.
    Unchanged,
    /// Nothing was written. The readable fields matched, but the desired object has write-only values that may differ.
    NotCompared,
    /// A set deleted the object.
    Deleted,
    /// A set removed its owner annotation, and the object still exists.
    Released,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::NotCompared => "not compared",
            Self::Deleted => "deleted",
            Self::Released => "released",
        })
    }
}

/// One value that differs. Secrets, free-form values and values that are not in the model are redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The wire keys that lead to the value.
    pub path: FieldPath,
    /// The stored value, if there is one.
    pub before: Option<Value>,
    /// The new value, or `None` if it is cleared.
    pub after: Option<Value>,
    /// The effect of the change on machines, data and security.
    pub impact: Impact,
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.join(".");
        let path = path.escape_debug();
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => write!(formatter, "~ {path}: {before} -> {after}")?,
            (Some(before), None) => write!(formatter, "- {path}: {before}")?,
            (None, after) => write!(formatter, "+ {path}: {}", after.as_ref().unwrap_or(&Value::Null))?,
        }
        formatter.write_str(match self.impact {
            Impact::None => "",
            Impact::Restarts => "  (restarts components)",
            Impact::LowersSecurity => "  (lowers security)",
            Impact::DeletesData => "  (deletes data)",
            Impact::ReplacesMachines => "  (replaces machines)",
            Impact::DeletesMachines => "  (deletes machines)",
        })
    }
}

/// The changes of an apply. `Display` prints one line for each change, uncompared value and unrequested loss.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diff {
    /// Whether the object is created, updated or not written.
    pub outcome: Outcome,
    /// The values that differ.
    pub changes: Vec<Change>,
    /// The losses that the changes cause. An apply is rejected unless its [`Approval`](crate::Approval) covers each.
    pub losses: Vec<Loss>,
    /// The write-only values that are neither compared nor sent.
    pub not_compared: Vec<FieldPath>,
}

impl Diff {
    /// Whether nothing is written.
    pub fn is_empty(&self) -> bool {
        matches!(self.outcome, Outcome::Unchanged | Outcome::NotCompared)
    }

    /// Returns the most severe impact of any change.
    pub fn get_max_impact(&self) -> Impact {
        self.changes.iter().map(|change| change.impact).max().unwrap_or(Impact::None)
    }

    pub(crate) fn from_creation(resource: &ResourceType, object: &Value) -> Self {
        Self {
            outcome: Outcome::Created,
            ..Self::compare_objects(resource, &Value::Null, object, &|_, _, _| Effect::None)
        }
    }

    pub(crate) fn from_update(resource: &ResourceType, stored: &Value, updated: &Value) -> Self {
        Self::compare_objects(resource, stored, updated, &|path, before, after| {
            let path = path.strip_prefix(&["spec"]).unwrap_or(path);
            resource.rules.update.classify_change(RawChange { path, before, after, stored, updated })
        })
    }

    fn compare_objects(resource: &ResourceType, before: &Value, after: &Value, classify: Classifier) -> Self {
        let mut comparison = Comparison { classify, path: Vec::new(), changes: Vec::new(), losses: Vec::new() };
        comparison.compare_values(FieldSchema::from_resource(resource), before, after);
        let Comparison { changes, losses, .. } = comparison;
        let outcome = if changes.is_empty() { Outcome::Unchanged } else { Outcome::Updated };
        Self { outcome, changes, losses, not_compared: Vec::new() }
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changes.iter().try_for_each(|change| writeln!(formatter, "{change}"))?;
        for path in &self.not_compared {
            writeln!(formatter, "? {}: write-only, not compared", path.join(".").escape_debug())?;
        }
        self.losses.iter().filter(|loss| !loss.is_requested).try_for_each(|loss| writeln!(formatter, "! {loss}"))
    }
}

/// Takes a path, and the values before and after.
type Classifier<'a> = &'a dyn Fn(&[&str], &Value, &Value) -> Effect;

struct Comparison<'a> {
    classify: Classifier<'a>,
    path: Vec<&'a str>,
    changes: Vec<Change>,
    losses: Vec<Loss>,
}

impl<'a> Comparison<'a> {
    fn compare_values(&mut self, schema: FieldSchema, before: &'a Value, after: &'a Value) {
        let has_entries = |value: &Value| value.as_object().is_some_and(|entries| !entries.is_empty());
        if before == after {
            return;
        }
        if let Some(list) = schema.get_pool_list() {
            return self.compare_pools(list, schema.get_item(), before, after);
        }
        // A struct is always compared by key, so that no value of the wrong type can hide what is removed.
        let are_objects = [before, after].iter().all(|value| value.is_null() || value.is_object());
        if (are_objects || schema.can_contain_pools()) && (has_entries(before) || has_entries(after)) {
            let entries = [before, after].into_iter().filter_map(Value::as_object).flatten();
            let keys: BTreeSet<_> =
                entries.filter(|(key, value)| !is_type_tag(key, value)).map(|(key, _)| key).collect();
            for key in keys {
                self.visit_key(key, |this| this.compare_values(schema.get_entry(key), &before[key], &after[key]));
            }
        } else {
            self.record_change(schema, before, after);
        }
    }

    fn compare_pools(&mut self, list: &PoolList, schema: FieldSchema, before: &'a Value, after: &'a Value) {
        let pools = [before, after].into_iter().filter_map(Value::as_array).flatten();
        let names: BTreeSet<_> = pools.filter_map(|pool| list.get_name(pool)).collect();
        for name in names {
            self.visit_key(name, |this| match [before, after].map(|pools| list.find_pool(pools, name)) {
                [Some(before), Some(after)] => this.compare_values(schema, before, after),
                [before, after] => this.record_change(schema, &summarize_pool(before), &summarize_pool(after)),
            });
        }
    }

    fn visit_key(&mut self, key: &'a str, compare: impl FnOnce(&mut Self)) {
        self.path.push(key);
        compare(self);
        self.path.pop();
    }

    fn record_change(&mut self, schema: FieldSchema, before: &Value, after: &Value) {
        let effect = (self.classify)(&self.path, before, after);
        let [before, after] = [before, after].map(|value| (!value.is_null()).then(|| schema.redact_value(value)));
        let path = self.path.iter().map(|&key| key.to_owned()).collect();
        self.changes.push(Change { path, before, after, impact: effect.get_impact() });
        let Effect::Destructive(losses) = effect else { return };
        for loss in losses {
            let is_same = |other: &Loss| {
                (other.kind, &other.name, other.is_requested) == (loss.kind, &loss.name, loss.is_requested)
            };
            if !self.losses.iter().any(is_same) {
                self.losses.push(loss);
            }
        }
    }
}

/// Omits the driver's schema, which the server adds and which is several kilobytes long.
fn summarize_pool(pool: Option<&Value>) -> Value {
    let mut pool = pool.cloned().unwrap_or_default();
    pool.as_object_mut().map(|keys| keys.remove("dynamicSchemaSpec"));
    pool
}
