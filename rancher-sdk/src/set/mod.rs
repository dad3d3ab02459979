//! Many objects, planned and applied together.
//!
//! [`observe`] reads the server, [`plan`] computes a [`step`] for each object, and [`execute`] runs the steps.

mod digest;
mod document;
mod execute;
mod external_values;
#[cfg(feature = "catalog")]
mod helm_release;
#[cfg(feature = "provisioning")]
mod machine_config;
mod member;
mod name;
mod note;
mod observe;
mod ownership;
mod plan;
mod prepared;
mod progress;
mod reference;
mod report;
mod schedule;
mod step;
mod usage;
mod validate;

use std::fmt;
use std::sync::Arc;

pub use document::{Action, CascadedObject, Plan, PlanEntry, PlanMode, UnsearchedScope};
use member::Declaration;
pub use member::{Member, MemberOptions};
pub use name::ObjectName;
use plan::{PlannedRun, create_plan};
pub use prepared::PreparedRun;
use progress::ProgressCallback;
pub use progress::SetEvent;
use reference::ReferenceCodec;
pub use report::{Report, ReportEntry};
#[cfg(feature = "manifests")]
pub(crate) use {
    observe::dependents::is_derived_object,
    observe::inventory::check_is_connected,
    ownership::{format_pointer, get_owner_name, parse_pointer},
    schedule::{run_concurrently, sort_topologically},
};

use crate::{Api, ApplyOptions, Approval, Client, Resource, Result, Wait};

/// Objects that are planned and applied together, concurrently and in dependency order.
///
/// An annotation on each object records the set, whether the set created or adopted the object, and the fields
/// that it wrote. So a set needs no state file to remove a field that is no longer declared, and deletes nothing
/// that it did not create unless the caller approves. Each object gets a result of its own.
///
/// ```no_run
/// use rancher_sdk::ObjectSet;
/// use rancher_sdk::models::{Cluster, Project};
///
/// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
/// let mut set = ObjectSet::new(&client, "shop");
/// let cluster = set.add(&client.api(), &Cluster::builder().name("edge").build());
/// set.add(&client.api(), &Project::builder().cluster_id(cluster.id()).name("shop").build());
///
/// print!("{}", set.diff().await);
/// set.apply().await.check()?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct ObjectSet {
    client: Client,
    name: String,
    declarations: Vec<Declaration>,
    codec: ReferenceCodec,
    options: ApplyOptions,
    approval: Approval,
    concurrency: usize,
    prune_wait: Option<Wait>,
    progress_callback: Option<ProgressCallback>,
}

impl ObjectSet {
    /// Creates an empty set. Its objects are annotated with `name`, which must therefore be the same in every run.
    pub fn new(client: &Client, name: impl Into<String>) -> Self {
        Self {
            client: client.clone(),
            name: name.into().trim().to_owned(),
            declarations: Vec::new(),
            codec: ReferenceCodec::new(),
            options: ApplyOptions::default(),
            approval: Approval::default(),
            concurrency: 32,
            prune_wait: None,
            progress_callback: None,
        }
    }

    /// Sets the options of each member that has none of its own.
    pub fn with_options(self, options: ApplyOptions) -> Self {
        Self { options, ..self }
    }

    /// Approves losses for all objects, in addition to the approval of a member's handle.
    pub fn with_approval(self, approval: Approval) -> Self {
        Self { approval, ..self }
    }

    /// Sets the maximum number of objects that are read or written concurrently. The default is 32.
    pub fn with_concurrency(self, concurrency: usize) -> Self {
        Self { concurrency: concurrency.max(1), ..self }
    }

    /// Makes an apply also remove the objects that the set owns and no longer declares. `wait` limits the deletions.
    pub fn with_pruning(self, wait: impl Into<Wait>) -> Self {
        Self { prune_wait: Some(wait.into()), ..self }
    }

    /// Calls `callback` when a write starts, waits or finishes, instead of the callback of a deletion's [`Wait`].
    pub fn on_progress(self, callback: impl Fn(SetEvent<'_>) + Send + Sync + 'static) -> Self {
        Self { progress_callback: Some(Arc::new(callback)), ..self }
    }

    /// Declares an object. It is applied after the members that it refers to, and after its namespace, machine
    /// configs and Secrets if those are members.
    pub fn add<K: Resource>(&mut self, api: &Api<K>, object: &K) -> Member<K> {
        self.add_with(api, object, MemberOptions::default())
    }

    /// Like [`add`](Self::add), for an object that is also applied after the members with these [`id`](Member::id)s.
    pub fn add_after<K: Resource>(&mut self, api: &Api<K>, object: &K, after: &[&str]) -> Member<K> {
        let after = after.iter().map(|&id| id.to_owned()).collect();
        self.add_with(api, object, MemberOptions { after, ..MemberOptions::default() })
    }

    /// Like [`add`](Self::add), with options for this member.
    pub fn add_with<K: Resource>(&mut self, api: &Api<K>, object: &K, options: MemberOptions) -> Member<K> {
        self.declare(Declaration {
            endpoint: api.endpoint.clone(),
            object: api.encode_object(object),
            options,
            is_release: false,
        })
    }

    /// Declares that the set no longer owns the object with the identity of `object`.
    ///
    /// An apply or a destroy removes its owner annotation and changes nothing else, even if it is protected.
    pub fn release<K: Resource>(&mut self, api: &Api<K>, object: &K) -> Member<K> {
        let options = MemberOptions::default();
        self.declare(Declaration {
            endpoint: api.endpoint.clone(),
            object: api.encode_object(object),
            options,
            is_release: true,
        })
    }

    /// Returns the plan that [`apply`](Self::apply) would execute, without writing to the server.
    pub async fn plan(&self) -> Plan {
        Plan::new(self, &self.create_plan(self.get_apply_mode()).await)
    }

    /// Returns the plan that [`destroy`](Self::destroy) would execute, without writing to the server.
    pub async fn plan_destroy(&self) -> Plan {
        Plan::new(self, &self.create_plan(PlanMode::Destroy).await)
    }

    /// Returns the [`plan`](Self::plan) as a report, with typed errors and the stored objects, without writing.
    pub async fn diff(&self) -> Report {
        let run = self.create_plan(self.get_apply_mode()).await;
        let plan = Plan::new(self, &run);
        Report::new(run, plan, false, self.codec.clone())
    }

    /// Computes a plan and executes it. An object that exists already is adopted, and its undeclared fields stay.
    pub async fn apply(&self) -> Report {
        let run = self.create_plan(self.get_apply_mode()).await;
        self.execute(Plan::new(self, &run), run, self.prune_wait.clone().unwrap_or_default()).await
    }

    /// Executes a plan of this set, which may have been saved by another process. `wait` limits the deletions.
    ///
    /// A plan contains no secrets, so the values come from this set's members.
    ///
    /// # Errors
    ///
    /// [`Refused`](crate::ErrorKind::Refused), before any write, if the members and the server's current state
    /// require other writes than those of `plan`.
    pub async fn apply_plan(&self, plan: &Plan, wait: impl Into<Wait>) -> Result<Report> {
        let run = self.create_plan(plan.mode).await;
        let current = Plan::new(self, &run);
        plan.check_is_current(&current)?;
        Ok(self.execute(current, run, wait.into()).await)
    }

    /// Deletes the declared objects that the set created, waits until they are deleted, and releases those that it
    /// adopted. A built-in setting is reset to its default.
    pub async fn destroy(&self, wait: impl Into<Wait>) -> Report {
        let wait = wait.into().with_shared_deadline();
        let run = self.create_plan(PlanMode::Destroy).await;
        self.execute(Plan::new(self, &run), run, wait).await
    }

    fn declare<K>(&mut self, declaration: Declaration) -> Member<K> {
        self.declarations.push(declaration);
        Member::new(&self.codec, self.declarations.len() - 1)
    }

    fn get_apply_mode(&self) -> PlanMode {
        if self.prune_wait.is_some() { PlanMode::Prune } else { PlanMode::Apply }
    }

    /// The futures are boxed to keep the callers' futures small.
    async fn create_plan(&self, mode: PlanMode) -> PlannedRun {
        Box::pin(create_plan(self, mode)).await
    }

    async fn execute(&self, plan: Plan, mut run: PlannedRun, wait: Wait) -> Report {
        self.progress_callback.iter().for_each(|callback| callback(SetEvent::Planned(&plan)));
        Box::pin(execute::execute(self, &mut run, wait)).await;
        Report::new(run, plan, true, self.codec.clone())
    }
}

impl fmt::Debug for ObjectSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ObjectSet")
            .field("name", &self.name)
            .field("objects", &self.declarations.len())
            .finish()
    }
}
