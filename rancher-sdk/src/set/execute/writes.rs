//! Creates and updates the declared objects, in dependency order.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::Reporter;
use crate::api::{Endpoint, build_conflict_retry_policy, build_post_create_retry_policy};
use crate::resource::ResourceKind;
use crate::set::digest::DigestKey;
use crate::set::member::Declaration;
use crate::set::observe::inventory::{Inventory, get_downstream_cluster};
use crate::set::plan::PlannedRun;
use crate::set::plan::write::{DesiredMember, Write};
use crate::set::progress::report_waits;
use crate::set::reference::{ReferenceTarget, ResolvedMember};
use crate::set::schedule::run_in_order;
use crate::set::step::{Intent, Step, create_dependency_error};
use crate::set::{Action, ObjectSet};
use crate::{ApiKind, Check, Error, ErrorKind, Result, Wait, object};

/// The timeout for a controller to create a derived object, or to set a generated ID, after a create.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(30);
/// The time after which a 403 is no longer retried. A single attempt can retry for about as long itself.
const PERMISSION_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn execute_writes(set: &ObjectSet, run: &mut PlannedRun) {
    let member_steps = &run.steps[..set.declarations.len()];
    if !member_steps.iter().any(is_write) {
        return;
    }
    let writer = &Writer {
        reporter: Reporter { set, names: &run.display_names },
        inventory: Inventory::new(&set.client),
        planned_key: &run.digest_key,
        created_key: OnceCell::new(),
    };
    let referenced: HashSet<_> = run.dependencies.iter().flatten().collect();
    let clusters = member_steps.iter().map(|step| get_downstream_cluster(&step.endpoint).map(str::to_owned)).collect();
    let start = |index: usize, finished: &[Option<(Step, ReferenceTarget)>]| {
        let (declaration, mut step) = (&set.declarations[index], member_steps[index].clone());
        let parents: Vec<_> =
            run.dependencies[index].iter().filter_map(|&other| Some(&finished[other].as_ref()?.0)).collect();
        let prepared = is_write(&step).then(|| {
            if let Some(failed) = parents.iter().find(|parent| parent.error.is_some()) {
                return Err(create_dependency_error(&failed.get_name()));
            }
            let ResolvedMember { endpoint, object, placeholders } =
                set.codec.resolve(declaration, &|other| Some(&finished.get(other)?.as_ref()?.1))?;
            if !placeholders.is_empty() {
                let message = format!("{} refers to a member that does not exist", step.get_name());
                return Err(Error::new(ErrorKind::NotFound, message));
            }
            let created_parents = || parents.iter().filter(|parent| parent.action == Action::Create);
            let context = WriteContext {
                follows_create: created_parents().next().is_some(),
                is_created_by_server: created_parents().any(|parent| is_created_by_server(&endpoint, &object, parent)),
                is_referenced: referenced.contains(&index),
            };
            Ok((endpoint, object, context))
        });
        async move {
            if let Some(prepared) = prepared {
                let (reporter, name) = (writer.reporter, writer.reporter.get_name(&step));
                reporter.report_start(&step);
                let write = async { writer.write_member(declaration, prepared?, &mut step).await };
                step.error = reporter
                    .track_waits(name, write)
                    .await
                    .err()
                    .map(|error| declaration.options.external_values.redact_error(error));
                step.error.iter().for_each(|error| writer.inventory.record_failure(&step.endpoint, error));
                reporter.report_finish(&step);
            }
            let target = ReferenceTarget::new(&step.endpoint, &step.object, step.stored.as_ref());
            (step, target)
        }
    };
    let finished = run_in_order(&run.dependencies, clusters, set.concurrency, start).await;
    for (step, finished) in run.steps.iter_mut().zip(finished) {
        if let Some((finished, _)) = finished {
            *step = finished;
        }
    }
}

fn is_write(step: &Step) -> bool {
    step.intent == Intent::Apply && step.action != Action::None && step.error.is_none()
}

/// Returns whether Rancher creates `object` itself shortly after `parent`, so that a create would duplicate it.
fn is_created_by_server(endpoint: &Endpoint, object: &Value, parent: &Step) -> bool {
    let Some(parent_object) = &parent.stored else { return false };
    let is_creator = object["userId"].is_string() && object["userId"] == parent_object["creatorId"];
    match (endpoint.resource.get_kind(), parent.endpoint.resource.get_kind()) {
        (ResourceKind::Binding, ResourceKind::Project) => is_creator && object["roleTemplateId"] == "project-owner",
        (ResourceKind::Binding, ResourceKind::Cluster) => is_creator && object["roleTemplateId"] == "cluster-owner",
        (ResourceKind::Project, ResourceKind::Cluster | ResourceKind::ClusterV2) => {
            matches!(object::get_name(object), Some("Default" | "System"))
        }
        _ => false,
    }
}

struct WriteContext {
    /// Whether a dependency was created in this run.
    follows_create: bool,
    is_created_by_server: bool,
    /// Whether another member depends on this one.
    is_referenced: bool,
}

struct Writer<'a> {
    reporter: Reporter<'a>,
    inventory: Inventory,
    planned_key: &'a Result<DigestKey>,
    created_key: OnceCell<Result<DigestKey>>,
}

impl Writer<'_> {
    async fn write_member(
        &self,
        declaration: &Declaration,
        (mut endpoint, object, context): (Endpoint, Value, WriteContext),
        step: &mut Step,
    ) -> Result<()> {
        let set = self.reporter.set;
        endpoint.approval = endpoint.approval.merge(&set.approval);
        #[cfg_attr(not(feature = "catalog"), allow(unused_mut, reason = "only a Helm install changes it"))]
        let mut member = DesiredMember::new(set, declaration, endpoint.clone(), object.clone())?;
        // The planned object keeps its placeholders for IDs, which have display names.
        step.endpoint = endpoint;
        if step.endpoint.resource.get_kind() != ResourceKind::Binding {
            step.object = object;
        }
        if step.stored.is_none() {
            self.inventory.check_is_online(&member.endpoint).await?;
        }
        // Controllers grant the permissions on a new object asynchronously.
        let start = Instant::now();
        let mut permission_delays = build_post_create_retry_policy()
            .iter_delays()
            .take_while(|_| context.follows_create && start.elapsed() < PERMISSION_TIMEOUT);
        let mut conflict_delays = build_conflict_retry_policy().iter_delays();
        let mut stored = match step.get_id() {
            // `/v3` replaces maps and lists with no version check, so the read must be recent.
            Some(id) if member.endpoint.resource.api_kind == ApiKind::Norman => Some(member.endpoint.get(id).await?),
            None if context.is_created_by_server => wait_for_server_creation(&member).await?,
            _ => step.stored.clone(),
        };
        #[cfg(feature = "catalog")]
        let helm_result = Box::pin(self.run_helm(declaration, &mut member, step)).await?;
        #[cfg(not(feature = "catalog"))]
        let helm_result = None;
        let helm_step = helm_result.is_some().then(|| step.clone());
        stored = helm_result.or(stored);
        let mut result = self.write_once(&member, stored.as_ref(), step).await;
        let mut is_duplicate_expected = stored.is_none();
        while let Err(error) = &result {
            let is_duplicate = error.kind() == ErrorKind::AlreadyExists && std::mem::take(&mut is_duplicate_expected);
            let delay = match error {
                _ if is_duplicate || member.endpoint.is_stale_write(error) => conflict_delays.next(),
                error if error.is_forbidden() => permission_delays.next(),
                _ => None,
            };
            tokio::time::sleep(delay.ok_or_else(|| error.clone())?).await;
            // After a 403 nothing was stored, unless a follow-up write of the create failed.
            if !error.is_forbidden() || error.object_id().is_some() {
                stored = match stored.as_ref().and_then(object::get_id) {
                    Some(id) => Some(member.endpoint.get(id).await?),
                    None => member.endpoint.find_stored(&member.desired, None).await?,
                };
            }
            result = self.write_once(&member, stored.as_ref(), step).await;
        }
        // The write of a release's owner annotation is not the action that is reported.
        if let Some(planned) = helm_step {
            *step = planned;
        }
        step.stored = Some(result?);
        if context.is_referenced && member.endpoint.resource.get_kind() == ResourceKind::ClusterV2 {
            step.stored = Some(wait_for_management_cluster(step).await?);
        }
        Ok(())
    }

    /// Returns the release's App afterwards, or `None` if `step` needs no Helm operation.
    #[cfg(feature = "catalog")]
    async fn run_helm(
        &self,
        declaration: &Declaration,
        member: &mut DesiredMember<'_>,
        step: &Step,
    ) -> Result<Option<Value>> {
        use crate::set::helm_release::HelmRun;
        let Some(run) = HelmRun::prepare(declaration, &member.endpoint, &step.changes).await? else { return Ok(None) };
        member.is_created_by_helm = run.is_install();
        let member = &*member;
        run.execute(|app| async move { self.write_once(member, Some(&app), &mut step.clone()).await }).await.map(Some)
    }

    async fn write_once(&self, member: &DesiredMember<'_>, stored: Option<&Value>, step: &mut Step) -> Result<Value> {
        let mut secrets = member.compare_secrets(stored, self.created_key.get().unwrap_or(self.planned_key)).await?;
        if !secrets.undigested.is_empty() {
            secrets.compute_digests(self.get_or_create_key().await?).await?;
        }
        let write = member.plan_write(stored, &secrets)?;
        member.describe_write(&write, &secrets, step);
        match &write {
            Write::Create { desired, body } => {
                member.endpoint.create_once(desired, body, &|stored| member.check_can_own(stored)).await
            }
            // A password is set by an action before the update that records its digest.
            Write::Update(revision) => member.endpoint.store_update(revision, true).await,
        }
    }

    async fn get_or_create_key(&self) -> Result<&DigestKey> {
        let set = self.reporter.set;
        let key = match self.planned_key {
            Ok(DigestKey::Missing) => self.created_key.get_or_init(|| DigestKey::create(&set.client, &set.name)).await,
            key => key,
        };
        key.as_ref().map_err(Error::clone)
    }
}

/// Returns `None` on a timeout, since an administrator can change the roles that a creator gets.
async fn wait_for_server_creation(member: &DesiredMember<'_>) -> Result<Option<Value>> {
    let poll = || async {
        match member.endpoint.find_stored(&member.desired, None).await {
            Ok(Some(stored)) => Ok(Check::Done(stored)),
            Err(error) if !error.is_forbidden() => Err(error),
            _ => Ok(Check::pending("the object does not exist yet")),
        }
    };
    match report_waits(Wait::new(CONTROLLER_TIMEOUT))
        .poll_until("Rancher to create the object", poll)
        .await
        .map_err(Error::from)
    {
        Err(error) if error.kind() == ErrorKind::Timeout => Ok(None),
        result => result.map(Some),
    }
}

/// A reference to a `ClusterV2` can resolve to `status.clusterName`, which a controller sets.
async fn wait_for_management_cluster(step: &Step) -> Result<Value> {
    let check = |cluster: Value| match object::get_string(&cluster, "/status/clusterName") {
        Some(_) => Ok(Check::Done(cluster)),
        None => Ok(Check::Pending(object::format_status(&cluster))),
    };
    if let Some(Ok(Check::Done(cluster))) = step.stored.clone().map(check) {
        return Ok(cluster);
    }
    let wait = report_waits(Wait::new(CONTROLLER_TIMEOUT));
    step.endpoint.wait_until(step.get_id().unwrap_or_default(), "to get a management cluster", &wait, &check).await
}
