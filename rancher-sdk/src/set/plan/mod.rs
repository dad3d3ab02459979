//! Computes the steps of a run. This file alternates reads with the pure functions of its submodules.

pub(super) mod losses;
mod members;
pub(super) mod removals;
pub(super) mod write;

use std::collections::{BTreeSet, HashSet};

use self::write::DesiredMember;
use super::ObjectSet;
use super::digest::{DigestKey, get_key_id};
use super::document::{Action, Plan, PlanEntry, PlanMode, UnsearchedScope};
use super::name::DisplayNames;
use super::observe::dependents::DependentSearch;
use super::observe::inventory::Inventory;
use super::observe::members::observe_members;
use super::observe::undeclared::find_undeclared;
use super::observe::{read_display_names, read_system_namespaces};
use super::schedule::run_concurrently;
use super::step::{Intent, Step};
use crate::resource::ResourceKind;
use crate::{Error, Result};

/// A plan in the form that is executed. [`Plan`] is its redacted form.
pub(super) struct PlannedRun {
    pub mode: PlanMode,
    /// One for each declaration, in order, and then one for each undeclared object.
    pub steps: Vec<Step>,
    /// For each declaration, the indexes of those that are applied before it.
    pub dependencies: Vec<BTreeSet<usize>>,
    pub unsearched: Vec<(UnsearchedScope, Option<Error>)>,
    pub digest_key: Result<DigestKey>,
    pub creates_digest_key: bool,
    pub display_names: DisplayNames,
}

pub(super) async fn create_plan(set: &ObjectSet, mode: PlanMode) -> PlannedRun {
    let inventory = Inventory::new(&set.client);
    let (observations, digest_key) = futures::join!(observe_members(set, &inventory, mode), read_digest_key(set, mode));
    let members::MemberPlan { mut steps, dependencies, identities, records_digest } =
        members::plan_members(set, mode, &observations, &digest_key).await;
    drop(observations);

    let mut unsearched = Vec::new();
    match (mode, removals::find_blocking_failure(&steps)) {
        (PlanMode::Prune, Some(error)) => unsearched.push((UnsearchedScope::new(None, None, &error, false), None)),
        (PlanMode::Prune, None) => {
            let undeclared = find_undeclared(set, &inventory, &steps).await;
            steps.extend(removals::create_prune_steps(undeclared.objects, &identities));
            unsearched = undeclared.unsearched;
        }
        (PlanMode::Apply | PlanMode::Destroy, _) => {}
    }
    plan_removals(set, &inventory, &mut steps).await;

    let display_names = read_display_names(&inventory, &steps, set.concurrency).await;
    let creates_digest_key = records_digest && matches!(digest_key, Ok(DigestKey::Missing));
    PlannedRun { mode, steps, dependencies, unsearched, digest_key, creates_digest_key, display_names }
}

/// Sends no request unless a member has a write-only value.
async fn read_digest_key(set: &ObjectSet, mode: PlanMode) -> Result<DigestKey> {
    let has_secrets = mode != PlanMode::Destroy
        && set.declarations.iter().any(|declaration| {
            let (endpoint, object) = declaration.clone_unresolved();
            DesiredMember::new(set, declaration, endpoint, object).is_ok_and(|member| !member.list_secrets().is_empty())
        });
    if has_secrets { DigestKey::read(&set.client, &set.name).await } else { Ok(DigestKey::Missing) }
}

async fn plan_removals(set: &ObjectSet, inventory: &Inventory, steps: &mut [Step]) {
    let is_removal = |step: &Step| step.intent != Intent::Apply && step.stored.is_some() && step.error.is_none();
    let removes_namespace =
        steps.iter().any(|step| is_removal(step) && step.endpoint.resource.get_kind() == ResourceKind::Namespace);
    let system_namespaces =
        if removes_namespace { read_system_namespaces(inventory).await } else { Ok(BTreeSet::new()) };
    for step in steps.iter_mut().filter(|step| is_removal(step)) {
        step.endpoint.approval = step.endpoint.approval.merge(&set.approval);
        step.error = removals::select_action(set, step, &system_namespaces).err();
    }
    removals::cancel_pruning_after_failures(steps);

    let deleted_uids = list_deleted_uids(steps);
    let search = DependentSearch { inventory, deleted_uids: &deleted_uids, includes_attachments: true };
    let (mut indexes, mut searches) = (Vec::new(), Vec::new());
    for (index, step) in steps.iter().enumerate() {
        if let Some(stored) = step.stored.as_ref().filter(|_| step.is_executable_as(Action::Delete)) {
            indexes.push(index);
            searches.push(Box::pin(search.find_dependents(&step.endpoint, stored)));
        }
    }
    let dependents = run_concurrently(searches, set.concurrency).await;
    removals::assess_deletions(set, steps, indexes.into_iter().zip(dependents).collect());
    removals::cancel_deletions_in_use(steps);
}

pub(super) fn list_deleted_uids(steps: &[Step]) -> HashSet<String> {
    steps
        .iter()
        .filter(|step| step.is_executable_as(Action::Delete))
        .filter_map(Step::get_uid)
        .map(str::to_owned)
        .collect()
}

impl Plan {
    pub(super) fn new(set: &ObjectSet, run: &PlannedRun) -> Self {
        Self {
            set: set.name.clone(),
            server: set.client.url().to_owned(),
            mode: run.mode,
            entries: run.steps.iter().map(|step| PlanEntry::new(step, &run.display_names)).collect(),
            unsearched: run.unsearched.iter().map(|(scope, _)| scope.clone()).collect(),
            new_digest_key: run.creates_digest_key.then(|| get_key_id(&set.name)),
            display_names: run.display_names.clone(),
        }
    }
}
