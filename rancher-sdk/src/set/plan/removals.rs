//! Decides which objects are deleted, released or kept, without I/O.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::losses::{assess_dependents, index_declared_steps, list_own_losses};
use crate::error::build_rejection_error;
use crate::resource::{RemovalPhase, ResourceKind};
use crate::set::note::Note;
use crate::set::observe::dependents::Dependent;
use crate::set::ownership::{ObjectIdentity, Owner};
use crate::set::step::{Intent, Step, StoredObject};
use crate::set::usage::UsageKey;
use crate::set::{Action, ObjectSet};
use crate::{Error, ErrorKind, Loss, LossKind, Result, object};

/// Creates the steps for the owned objects that are not declared.
///
/// A clone that kept its original's display name has a matching annotation. It is indistinguishable from the original,
/// so it is ignored if that identity is declared, and otherwise neither is deleted.
pub(super) fn create_prune_steps(undeclared: Vec<StoredObject>, declared: &HashSet<ObjectIdentity>) -> Vec<Step> {
    let get_identity = |step: &Step| Some(step.get_owner()?.get_record()?.object.clone());
    let create_step = |StoredObject { endpoint, value }| Step::new(Intent::Prune, endpoint, value.clone(), Some(value));
    let mut steps: Vec<_> = undeclared.into_iter().map(create_step).collect();
    steps.retain(|step| get_identity(step).is_none_or(|identity| !declared.contains(&identity)));
    let mut counts = HashMap::<_, usize>::new();
    steps.iter().filter_map(get_identity).for_each(|identity| *counts.entry(identity).or_default() += 1);
    for step in &mut steps {
        if let Some(count) = get_identity(step).map(|identity| counts[&identity]).filter(|&count| count > 1) {
            let message = format!(
                "{count} objects are named {:?} and have the same owner annotation; rename the clone",
                step.get_name().name
            );
            step.record_error(Error::new(ErrorKind::Ambiguous, message));
        }
    }
    steps
}

/// Sets the action of a step that releases, destroys or prunes its object.
pub(super) fn select_action(
    set: &ObjectSet,
    step: &mut Step,
    system_namespaces: &Result<BTreeSet<String>>,
) -> Result<()> {
    let owner = step.get_owner().filter(|owner| owner.get_set_name() == set.name);
    let (Some(owner), Some(stored)) = (owner, &step.stored) else { return Ok(()) };
    if step.intent == Intent::Release {
        step.action = Action::Release;
        return Ok(());
    }
    if owner.is_protected() {
        step.action = Action::Delete;
        return Err(build_rejection_error(format!(
            "{} is protected; apply it without the option `protect` first, or release it",
            step.get_name()
        )));
    }
    let is_system_namespace = step.endpoint.resource.get_kind() == ResourceKind::Namespace
        && system_namespaces.as_ref().map_err(Error::clone)?.contains(object::get_id(stored).unwrap_or_default());
    let is_built_in = is_system_namespace || (step.endpoint.resource.rules.is_built_in)(stored);
    let name = step.get_name();
    let adoption =
        Loss::new(LossKind::AdoptedObject, &name.name, format!("deletes {name}, which the set did not create"));
    let (action, note) = match &owner {
        _ if is_built_in => (Action::Release, Some(Note::IsBuiltIn)),
        _ if owner.is_creator() => (Action::Delete, None),
        _ if step.endpoint.approval.covers(&adoption) => {
            step.losses.push(adoption);
            (Action::Delete, None)
        }
        Owner::Legacy { .. } if step.intent == Intent::Prune => (Action::Keep, Some(Note::HasUnknownOrigin(name.name))),
        _ => (Action::Release, Some(Note::IsAdopted(name.name))),
    };
    if action == Action::Release {
        let mut reset = stored.clone();
        (step.endpoint.resource.rules.reset)(&mut reset);
        let diff = step.endpoint.compare_versions(stored.clone(), reset)?.diff;
        (step.changes, step.losses) = (diff.changes, diff.losses);
    }
    step.action = action;
    step.note = note;
    step.endpoint.approval.check(&step.losses)
}

/// Adds the cascade and losses of each deletion, and checks their approval. `dependents` has indexes into `steps`.
pub(super) fn assess_deletions(set: &ObjectSet, steps: &mut [Step], dependents: Vec<(usize, Result<Vec<Dependent>>)>) {
    let declared = index_declared_steps(steps);
    let assess = |(index, dependents): (usize, Result<_>)| {
        (index, dependents.and_then(|dependents| assess_dependents(&set.name, &steps[index], dependents, &declared)))
    };
    for (index, collateral) in dependents.into_iter().map(assess).collect::<Vec<_>>() {
        let step = &mut steps[index];
        step.losses.extend(list_own_losses(step));
        let result = collateral.and_then(|collateral| {
            step.cascade = collateral.objects;
            step.losses.extend(collateral.losses);
            step.endpoint.approval.check(&step.losses)
        });
        step.error = result.err();
    }
}

/// Returns an error if a failed member could correspond to any undeclared object, as after a typo in its cluster ID.
///
/// An offline cluster is not such a failure, since a large installation always has one.
pub(in crate::set) fn find_blocking_failure(steps: &[Step]) -> Option<Error> {
    let is_blocking = |step: &&Step| {
        step.intent != Intent::Prune
            && step.get_error_kind().is_some_and(|kind| !matches!(kind, ErrorKind::Offline | ErrorKind::Skipped))
    };
    steps.iter().find(is_blocking).map(create_pruning_error)
}

fn create_pruning_error(failed: &Step) -> Error {
    Error::new(ErrorKind::Skipped, format!("pruning is skipped because {} failed", failed.get_name()))
}

/// Cancels the pruning of each object that a failed member could explain: all of them after a
/// [blocking failure](find_blocking_failure), and otherwise those with the type and name of a failed member.
pub(in crate::set) fn cancel_pruning_after_failures(steps: &mut [Step]) {
    let get_key = |step: &Step| {
        let name = object::get_string(&step.object, "/username").or_else(|| object::get_name(&step.object));
        let name = name.filter(|_| step.endpoint.resource.get_kind() != ResourceKind::Binding);
        (step.endpoint.resource.name().to_owned(), name.map(str::to_owned))
    };
    let blocking_failure = find_blocking_failure(steps);
    let failed_members = steps.iter().filter(|step| step.intent != Intent::Prune && step.error.is_some());
    let errors: HashMap<_, _> = failed_members.map(|step| (get_key(step), create_pruning_error(step))).collect();
    for step in steps.iter_mut().filter(|step| step.intent == Intent::Prune && step.action != Action::Keep) {
        if let Some(error) = blocking_failure.as_ref().or_else(|| errors.get(&get_key(step))) {
            step.record_error(error.clone());
        }
    }
}

/// Cancels each deletion of an object that a remaining object uses, transitively.
pub(in crate::set) fn cancel_deletions_in_use(steps: &mut [Step]) {
    loop {
        let mut consumers = HashMap::new();
        for step in steps.iter().filter(|step| is_remaining(step)) {
            consumers.extend(step.used_keys.iter().map(|key| (key, step)));
        }
        // A cluster has no field that identifies its cluster driver.
        let is_driver_consumer = |step: &&Step| {
            step.intent != Intent::Apply
                && is_remaining(step)
                && step.endpoint.resource.rules.removal >= RemovalPhase::Clusters
        };
        let driver_consumer = steps.iter().filter(is_driver_consumer).find(|step| !is_driver(step));
        let find_cancellation = |(index, step): (usize, &Step)| {
            let key = UsageKey::from_object(&step.endpoint, step.stored.as_ref()?)?;
            let consumer = consumers.get(&key).copied().or(driver_consumer.filter(|_| is_driver(step)))?;
            let kind = if consumer.error.is_some() { ErrorKind::Skipped } else { ErrorKind::Refused };
            Some((index, Error::new(kind, format!("{} still uses {}", consumer.get_name(), step.get_name()))))
        };
        let deletions = steps.iter().enumerate().filter(|(_, step)| step.is_executable_as(Action::Delete));
        let cancellations: Vec<_> = deletions.filter_map(find_cancellation).collect();
        if cancellations.is_empty() {
            return;
        }
        cancellations.into_iter().for_each(|(index, error)| steps[index].record_error(error));
    }
}

fn is_driver(step: &Step) -> bool {
    step.endpoint.resource.rules.removal == RemovalPhase::Drivers
}

/// Whether the object of `step` stays in the set. The contents of an offline cluster do not prevent its deletion.
fn is_remaining(step: &Step) -> bool {
    match step.get_error_kind() {
        _ if step.intent == Intent::Apply => true,
        None | Some(ErrorKind::Offline) => false,
        Some(ErrorKind::Skipped) => step.stored.is_some(),
        Some(_) => true,
    }
}
