//! Releases and deletes objects, in an order in which none is deleted while another needs it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use serde_json::Value;

use super::{Reporter, hosted};
use crate::api::build_post_create_retry_policy;
use crate::error::{build_rejection_error, ignore_not_found};
use crate::resource::{RemovalPhase, ResourceKind};
use crate::set::Action;
use crate::set::observe::dependents::DependentSearch;
use crate::set::observe::inventory::Inventory;
use crate::set::ownership::{self, Owner};
use crate::set::plan::list_deleted_uids;
use crate::set::plan::losses::{assess_dependents, index_declared_steps};
use crate::set::plan::removals::{cancel_deletions_in_use, cancel_pruning_after_failures};
use crate::set::progress::report_waits;
use crate::set::schedule::run_concurrently;
use crate::set::step::{Intent, Step, get_uid};
use crate::set::usage::UsageKey;
use crate::{Check, Deletion, Error, ErrorKind, Result, Wait, object};

/// The server processes all deletions while one is polled, so more concurrent polls would only add load.
const CONCURRENT_WAITS: usize = 4;
const NAMESPACE_MOVE_TIMEOUT: Duration = Duration::from_secs(60);

/// Objects of one stage are removed concurrently.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stage {
    order: RemovalPhase,
    /// The length of the longest chain of objects of the same `order` that use the object, such as inheriting roles.
    depth: usize,
}

pub(super) async fn execute_removals(reporter: Reporter<'_>, steps: &mut [Step], wait: Wait) {
    let stages = assign_stages(steps);
    cancel_pruning_after_failures(steps);
    let mut in_progress = Vec::new();
    for (stage, mut indexes) in stages {
        // Namespaces and projects delete their contents anyway, so the previous deletions need only have started.
        if stage.order >= RemovalPhase::Clusters || stage.depth > 0 {
            wait_for_deletions(reporter, steps, std::mem::take(&mut in_progress), &wait).await;
        }
        cancel_deletions_in_use(steps);
        indexes.retain(|&index| steps[index].error.is_none());
        let remover = Remover {
            reporter,
            steps,
            declared: index_declared_steps(steps),
            deleted_uids: list_deleted_uids(steps),
            inventory: Inventory::new(&reporter.set.client),
            wait: &wait,
            stage,
        };
        let removals = indexes.iter().map(|&index| remover.remove(&steps[index])).collect();
        let results = run_concurrently(removals, reporter.set.concurrency).await;
        for (index, result) in indexes.into_iter().zip(results) {
            match result {
                Ok(Deletion::Started) => in_progress.push(index),
                result => {
                    steps[index].error = result.err();
                    reporter.report_finish(&steps[index]);
                }
            }
        }
    }
    wait_for_deletions(reporter, steps, in_progress, &wait).await;
}

fn assign_stages(steps: &[Step]) -> BTreeMap<Stage, Vec<usize>> {
    let get_order = |index: usize| steps[index].endpoint.resource.rules.removal;
    let is_removal = |&index: &usize| {
        steps[index].is_executable_as(Action::Delete) || steps[index].is_executable_as(Action::Release)
    };
    let mut remaining: Vec<_> = (0..steps.len()).filter(is_removal).collect();
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    let mut depth = 0;
    while !remaining.is_empty() {
        let mut used = HashSet::new();
        for &index in &remaining {
            used.extend(steps[index].used_keys.iter().map(|key| (get_order(index) as u8, key)));
        }
        let is_used = |&index: &usize| {
            let key =
                steps[index].stored.as_ref().and_then(|stored| UsageKey::from_object(&steps[index].endpoint, stored));
            key.is_some_and(|key| used.contains(&(get_order(index) as u8, &key)))
        };
        let (mut later, mut current): (Vec<_>, Vec<_>) = remaining.iter().copied().partition(is_used);
        if current.is_empty() {
            // The remaining objects use each other.
            current = std::mem::take(&mut later);
        }
        current
            .into_iter()
            .for_each(|index| stages.entry(Stage { order: get_order(index), depth }).or_default().push(index));
        (remaining, depth) = (later, depth + 1);
    }
    stages
}

async fn wait_for_deletions(reporter: Reporter<'_>, steps: &mut [Step], indexes: Vec<usize>, wait: &Wait) {
    let mut waits = Vec::new();
    for step in indexes.iter().map(|&index| &steps[index]) {
        waits.push(reporter.track_waits(reporter.get_name(step), async move {
            let result = step.endpoint.wait_gone(step.get_id().unwrap_or_default(), &report_waits(wait.clone())).await;
            reporter.report_finish(&Step { error: result.clone().err(), ..step.clone() });
            result
        }));
    }
    let results = run_concurrently(waits, CONCURRENT_WAITS).await;
    for (index, result) in indexes.into_iter().zip(results) {
        steps[index].error = result.err();
    }
}

struct Remover<'a> {
    reporter: Reporter<'a>,
    steps: &'a [Step],
    declared: HashMap<&'a str, &'a Step>,
    deleted_uids: HashSet<String>,
    inventory: Inventory,
    wait: &'a Wait,
    stage: Stage,
}

impl Remover<'_> {
    async fn remove(&self, step: &Step) -> Result<Deletion> {
        self.reporter.report_start(step);
        let removal = async {
            match step.action {
                Action::Release => release_object(step).await.map(|()| Deletion::Finished),
                _ => self.delete(step).await,
            }
        };
        self.reporter.track_waits(self.reporter.get_name(step), removal).await
    }

    async fn delete(&self, step: &Step) -> Result<Deletion> {
        let (endpoint, id) = (&step.endpoint, step.get_id().unwrap_or_default());
        // Pruning found the object in a list, which can lag behind a write, and the writes have taken time since.
        let current = match step.intent {
            Intent::Prune => endpoint.get_opt(id).await?,
            _ => step.stored.clone(),
        };
        let Some(current) = current else { return Ok(Deletion::Absent) };
        check_is_unchanged(step, &current)?;
        match endpoint.resource.get_kind() {
            ResourceKind::Project => self.wait_for_namespace_moves(step).await?,
            #[cfg(feature = "catalog")]
            ResourceKind::HelmRelease => {
                return crate::set::helm_release::uninstall(step, self.wait).await.map(|()| Deletion::Finished);
            }
            ResourceKind::CloudCredential => hosted::wait_for_operator(step, self.steps, self.wait).await?,
            _ => {}
        }
        self.check_cascade(step, &current).await?;
        // The webhook's cache can still contain an inheriting role that has just been deleted.
        let is_cache_lag = |error: &Error| self.stage.depth > 0 && error.kind() == ErrorKind::Rejected;
        build_post_create_retry_policy().run_while(is_cache_lag, || endpoint.delete_with_losses(id, &step.losses)).await
    }

    /// Fails if the deletion would now cascade to an object that the plan does not show.
    async fn check_cascade(&self, step: &Step, current: &Value) -> Result<()> {
        let search = DependentSearch {
            inventory: &self.inventory,
            deleted_uids: &self.deleted_uids,
            includes_attachments: false,
        };
        let dependents = Box::pin(search.find_dependents(&step.endpoint, current)).await?;
        let collateral = assess_dependents(&self.reporter.set.name, step, dependents, &self.declared)?;
        let planned: HashSet<_> = step.cascade.iter().map(|object| get_uid(&object.value)).collect();
        let is_built_in = |object: &crate::set::step::StoredObject| {
            object.endpoint.resource.get_kind() == ResourceKind::Project
                && (object.endpoint.resource.rules.is_built_in)(&object.value)
        };
        match collateral.objects.iter().find(|object| !planned.contains(get_uid(&object.value)) && !is_built_in(object))
        {
            Some(object) => Err(build_rejection_error(format!(
                "the server would also delete {}, which the plan does not show; a new plan is required",
                object.get_name()
            ))),
            None => Ok(()),
        }
    }

    /// Rancher finds a deleted project's namespaces in a cache, which must first see those that this run has moved.
    /// A controller labels a namespace with its new project once it has seen the move.
    async fn wait_for_namespace_moves(&self, project: &Step) -> Result<()> {
        let project_id = project.get_id().map(Value::from);
        let is_moved = |step: &&Step| {
            let is_move = |change: &crate::Change| change.path == ["projectId"] && change.before == project_id;
            step.endpoint.resource.get_kind() == ResourceKind::Namespace && step.changes.iter().any(is_move)
        };
        let check = |namespace: Value| {
            let project_name = object::get_string(&namespace, "/projectId").and_then(|id| id.split(':').nth(1));
            let is_labelled = object::get_label(&namespace, "field.cattle.io/projectId") == project_name;
            Ok(if is_labelled {
                Check::Done(())
            } else {
                Check::pending("the label field.cattle.io/projectId has its previous value")
            })
        };
        let moved: Vec<_> = self.steps.iter().filter(is_moved).collect();
        for namespace in moved {
            let wait = report_waits(Wait::new(NAMESPACE_MOVE_TIMEOUT));
            namespace.endpoint.wait_until(namespace.get_id().unwrap_or_default(), "to be moved", &wait, &check).await?;
        }
        Ok(())
    }
}

/// Fails unless `current` is the planned object, with the planned owner annotation.
fn check_is_unchanged(step: &Step, current: &Value) -> Result<()> {
    let get_annotation = |stored| object::get_annotation(stored, ownership::ANNOTATION);
    if step.get_uid() == Some(get_uid(current))
        && step.stored.as_ref().and_then(get_annotation) == get_annotation(current)
    {
        return Ok(());
    }
    let message =
        format!("{} was replaced, or its owner annotation changed, after the plan was created", step.get_name());
    Err(Error::new(ErrorKind::Conflict, message))
}

async fn release_object(step: &Step) -> Result<()> {
    let endpoint = &step.endpoint;
    let revise = |stored: Value| {
        let mut released = stored.clone();
        // A retry finds the annotation removed.
        if Owner::read(endpoint, &stored).is_some() {
            check_is_unchanged(step, &stored)?;
            ownership::remove_record(endpoint, &mut released);
            if step.intent != Intent::Release {
                (endpoint.resource.rules.reset)(&mut released);
            }
        }
        endpoint.compare_versions(stored, released)
    };
    ignore_not_found(endpoint.modify_object(step.get_id().unwrap_or_default(), true, &revise).await).map(drop)
}
