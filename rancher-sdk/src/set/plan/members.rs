//! Computes a step from each declaration and its observation, without I/O.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::write::DesiredMember;
use crate::error::build_input_error;
use crate::set::digest::DigestKey;
use crate::set::member::Declaration;
use crate::set::observe::members::Observation;
use crate::set::ownership::ObjectIdentity;
use crate::set::reference::ResolvedMember;
use crate::set::schedule::sort_topologically;
use crate::set::step::{Intent, Step, create_dependency_error};
use crate::set::usage::{UsageKey, list_used_keys};
use crate::set::validate::check_keys;
use crate::set::{ObjectSet, PlanMode};
use crate::{Result, object};

pub(in crate::set) struct MemberPlan {
    /// One for each declaration, in order.
    pub steps: Vec<Step>,
    pub dependencies: Vec<BTreeSet<usize>>,
    pub identities: HashSet<ObjectIdentity>,
    /// Whether a step records a new digest.
    pub records_digest: bool,
}

/// This function is `async` only because a PBKDF2 comparison runs on the blocking thread pool.
pub(in crate::set) async fn plan_members(
    set: &ObjectSet,
    mode: PlanMode,
    observations: &[Observation],
    key: &Result<DigestKey>,
) -> MemberPlan {
    let mut plan = MemberPlan {
        steps: Vec::new(),
        dependencies: list_dependencies(set),
        identities: HashSet::new(),
        records_digest: false,
    };
    let mut uids = HashSet::new();
    for (declaration, observation) in set.declarations.iter().zip(observations) {
        let resolved = set.codec.resolve(declaration, &|index| Some(&observations.get(index)?.target));
        let error = resolved.as_ref().err().or(observation.stored.as_ref().err()).cloned();
        let ResolvedMember { endpoint, object, .. } =
            resolved.unwrap_or_else(|_| ResolvedMember::from_unresolved(declaration));
        let intent = match mode {
            _ if declaration.is_release => Intent::Release,
            PlanMode::Destroy => Intent::Destroy,
            PlanMode::Apply | PlanMode::Prune => Intent::Apply,
        };
        let mut step = Step::new(intent, endpoint, object, observation.stored.clone().ok().flatten());
        let is_duplicate = step.get_uid().is_some_and(|uid| !uids.insert(uid.to_owned()));
        step.error = match error {
            Some(error) => Some(error),
            None => plan_member(set, declaration, key, is_duplicate, &mut step, &mut plan).await.err(),
        };
        #[cfg(feature = "catalog")]
        crate::set::helm_release::add_changes(&mut step, &observation.helm_changes);
        plan.steps.push(step);
    }
    if mode != PlanMode::Destroy {
        propagate_failures(&mut plan.steps, &plan.dependencies);
    }
    plan
}

async fn plan_member(
    set: &ObjectSet,
    declaration: &Declaration,
    key: &Result<DigestKey>,
    has_duplicate_uid: bool,
    step: &mut Step,
    plan: &mut MemberPlan,
) -> Result<()> {
    if set.name.is_empty() {
        return Err(build_input_error("the set's name is empty"));
    }
    let member = DesiredMember::new(set, declaration, step.endpoint.clone(), step.object.clone())?;
    if !plan.identities.insert(member.get_identity(step.stored.as_ref())?) || has_duplicate_uid {
        return Err(build_input_error(format!("the set declares {} twice", step.get_name())));
    }
    if step.intent != Intent::Apply {
        return Ok(());
    }
    // An object with an ID was read from a server, which can have keys that the model does not.
    if !declaration.options.allows_unknown_keys && object::get_id(&step.object).is_none() {
        check_keys(step.endpoint.resource.shape, &member.desired.object)?;
    }
    let secrets = member.compare_secrets(step.stored.as_ref(), key).await?;
    member.describe_write(&member.plan_write(step.stored.as_ref(), &secrets)?, &secrets, step);
    step.endpoint.approval.merge(&set.approval).check(&step.losses)?;
    plan.records_digest |= !secrets.undigested.is_empty();
    Ok(())
}

/// Returns, for each declaration, the members that it refers to, is ordered after, or uses by name.
fn list_dependencies(set: &ObjectSet) -> Vec<BTreeSet<usize>> {
    let unresolved: Vec<_> = set.declarations.iter().map(Declaration::clone_unresolved).collect();
    let indexes_by_key: HashMap<_, _> = (0..)
        .zip(&unresolved)
        .filter_map(|(index, (endpoint, object))| Some((UsageKey::from_object(endpoint, object)?, index)))
        .collect();
    let list = |(index, (endpoint, object)): (usize, &(_, _))| {
        let mut dependencies = set.codec.list_references(endpoint, object);
        let after = set.declarations[index].options.after.iter();
        dependencies.extend(after.filter_map(|text| set.codec.decode(text)).map(|(other, _)| other));
        let used = list_used_keys(endpoint, object).into_iter().filter_map(|key| indexes_by_key.get(&key).copied());
        dependencies.extend(used.filter(|&other| other != index));
        dependencies
    };
    unresolved.iter().enumerate().map(list).collect()
}

fn propagate_failures(steps: &mut [Step], dependencies: &[BTreeSet<usize>]) {
    let order = sort_topologically(dependencies);
    for &index in &order {
        if let Some(&failed) = dependencies[index].iter().find(|&&other| steps[other].error.is_some()) {
            let error = create_dependency_error(&steps[failed].get_name());
            steps[index].record_error(error);
        }
    }
    let acyclic: HashSet<_> = order.into_iter().collect();
    for (_, step) in steps.iter_mut().enumerate().filter(|(index, _)| !acyclic.contains(index)) {
        step.record_error(build_input_error(format!(
            "{} is part of, or depends on, a dependency cycle",
            step.get_name()
        )));
    }
}
