//! [`Api`], the generic handle for all resource types.

mod apply;
pub mod conditions;
mod consistency;
mod constructors;
mod delete;
mod dependents;
mod endpoint;
mod identity;
mod list;
mod page;
mod paging;
mod params;
pub(crate) mod pre_write;
mod progress;
mod reflector;
mod socket;
mod wait;
mod watch;
mod write;
#[cfg(test)]
mod write_tests;

use std::marker::PhantomData;
use std::pin::{Pin, pin};

pub(crate) use apply::Precondition;
pub use apply::{Applied, ApplyOptions};
pub(crate) use consistency::build_post_create_retry_policy;
pub use delete::Deletion;
pub(crate) use endpoint::{ApiScope, Endpoint};
pub(crate) use identity::{DesiredObject, Lookup};
pub use list::ResourceStream;
pub use params::ListParams;
pub(crate) use progress::{WaitCallback, report_waits, run_with_wait_callback};
pub use reflector::{Store, StoreEvent, reflector};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub(crate) use wait::tolerate_server_error;
pub use watch::Event;
pub(crate) use write::{PlannedUpdate, UpdateSpec, build_conflict_retry_policy};

use crate::change::merge::keep_system_keys;
use crate::error::{from_json, ignore_not_found, to_json};
use crate::{Approval, Check, Client, Diff, DynamicObject, Method, Resource, ResourceType, Result, Wait, object};

/// Reads, writes, watches and waits for the objects of one type, in either of [Rancher's APIs](crate::ApiKind).
///
/// [`Client::api`], [`Client::cluster_api`] and [`Client::project_api`] return a handle. An `id` parameter is the
/// server's ID of an object: `c-abc12`, `c-abc12:p-def34`, or `namespace/name` for a Kubernetes-style type.
///
/// ```no_run
/// use rancher_sdk::models::Project;
///
/// # async fn example(client: rancher_sdk::Client) -> rancher_sdk::Result<()> {
/// let projects = client.api::<Project>();
/// let shop = Project::builder().cluster_id("c-abc12").name("shop").description("The web shop").build();
/// print!("{}", projects.diff(&shop).await?);
/// println!("{}", projects.apply(&shop).await?.outcome);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Api<K> {
    pub(crate) endpoint: Endpoint,
    model: PhantomData<fn() -> K>,
}

impl<K: Resource> Api<K> {
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, model: PhantomData }
    }

    /// Returns the client that this handle uses.
    pub fn client(&self) -> &Client {
        &self.endpoint.client
    }

    /// Serializes a complete object, with its type's default namespace if neither it nor the handle has one.
    pub(crate) fn encode_object(&self, object: &K) -> Result<Value> {
        Ok(self.endpoint.add_default_namespace(to_json(object)?))
    }

    /// Runs `call`, which sends several requests, with one [deadline](crate::ClientBuilder::deadline).
    pub(crate) fn run_with_deadline<T>(
        &self,
        call: Pin<&mut impl Future<Output = Result<T>>>,
    ) -> impl Future<Output = Result<T>> {
        self.client().start_deadline().run(call)
    }

    /// Returns the type that this handle operates on.
    pub fn resource_type(&self) -> &ResourceType {
        &self.endpoint.resource
    }

    /// Restricts the handle to `namespace`. Lists and watches are filtered by it, an unqualified name is accepted as
    /// an ID, an object without a namespace gets this one, and an object in another namespace is rejected.
    #[must_use]
    pub fn in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.endpoint.namespace = Some(namespace.into());
        self
    }

    /// Allows every write through this handle to cause the losses that `approval` accepts.
    ///
    /// Without it, a write that would replace or delete machines, lower security or delete other objects fails with
    /// [`Refused`](crate::ErrorKind::Refused), unless the call explicitly asks for that, as a lower quantity does.
    ///
    /// ```no_run
    /// # use rancher_sdk::{Approval, LossKind, models::ClusterV2};
    /// # async fn example(clusters: rancher_sdk::Api<ClusterV2>, edge: ClusterV2) -> rancher_sdk::Result<()> {
    /// let approval = Approval::default().allow_named(LossKind::MachineReplacement, "edge/workers");
    /// clusters.clone().with_approval(approval).apply(&edge).await?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn with_approval(mut self, approval: Approval) -> Self {
        self.endpoint.approval = approval;
        self
    }

    /// Reads an object, in one request.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let project = projects.get("c-abc12:p-def34").await?;
    /// println!("{:?}", project.name);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if the object does not exist. See [`get_opt`](Self::get_opt).
    pub async fn get(&self, id: &str) -> Result<K> {
        let object: K = self.endpoint.build_item_request(Method::GET, id).send().await?.json()?;
        if object.id().is_some() { Ok(object) } else { Err(self.endpoint.build_non_object_error(id)) }
    }

    /// Reads an object, or returns `None` if it does not exist. A missing permission is still an error.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// if projects.get_opt("c-abc12:p-def34").await?.is_none() {
    ///     println!("the project does not exist");
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Forbidden`](crate::ErrorKind::Forbidden) if the caller may not read the object, whether or not it exists.
    pub async fn get_opt(&self, id: &str) -> Result<Option<K>> {
        ignore_not_found(self.get(id).await)
    }

    /// Streams all objects without duplicates, fetching one page at a time.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let mut stream = projects.list();
    /// while let Some(project) = stream.try_next().await? {
    ///     println!("{:?}", project.name);
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The stream returns the error of a failed page request, and then ends. Objects that the caller may not read are
    /// omitted without an error.
    pub fn list(&self) -> ResourceStream<K> {
        self.list_with(ListParams::default())
    }

    /// Streams the objects that match `params`.
    ///
    /// ```no_run
    /// # use rancher_sdk::{ListParams, models::*};
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let params = ListParams::default().filter("clusterId", "c-abc12").label("team", "shop");
    /// let matches = projects.list_with(params).into_vec().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The stream returns [`InvalidInput`](crate::ErrorKind::InvalidInput) if a filter names a key that the model does
    /// not have.
    pub fn list_with(&self, params: ListParams) -> ResourceStream<K> {
        self.endpoint.list(params)
    }

    /// Returns the single object that matches `params`, or `None` if no object matches.
    ///
    /// ```no_run
    /// # use rancher_sdk::{ListParams, models::*};
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let params = ListParams::default().filter("clusterId", "c-abc12").filter("name", "Default");
    /// let default_project = projects.find(params).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Ambiguous`](crate::ErrorKind::Ambiguous) if several objects match.
    pub async fn find(&self, params: ListParams) -> Result<Option<K>> {
        let matches = self.endpoint.list_json(params.clone()).await?;
        self.endpoint.select_single_match(matches, &params)?.map(from_json).transpose()
    }

    /// Returns the single object named `name`, if any. For clusters, projects and roles, this is the display name.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let id = projects.find_by_name("shop").await?.and_then(|project| project.id);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Ambiguous`](crate::ErrorKind::Ambiguous) if several objects have this name.
    pub async fn find_by_name(&self, name: &str) -> Result<Option<K>> {
        let key = if self.resource_type().api_kind == crate::ApiKind::Norman { "name" } else { "metadata.name" };
        self.find(ListParams::default().filter(key, name)).await
    }

    /// Creates an object. [`apply`](Self::apply) is the idempotent alternative.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let shop = Project::builder().cluster_id("c-abc12").name("shop").build();
    /// let created = projects.create(&shop).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists) if the type has unique names and the name is in use.
    /// [`Rejected`](crate::ErrorKind::Rejected) if the server finds the object invalid. After
    /// [`Transport`](crate::ErrorKind::Transport), the object may have been created.
    pub async fn create(&self, object: &K) -> Result<K> {
        let body = self.endpoint.build_create_body(&self.endpoint.parse_desired(self.encode_object(object)?)?)?;
        from_json(self.run_with_deadline(pin!(self.endpoint.post_object(&body))).await?)
    }

    /// Creates an object and waits until it is ready. If the wait fails, the error has the new object's ID.
    ///
    /// ```no_run
    /// # use rancher_sdk::{Wait, models::*};
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let shop = Project::builder().cluster_id("c-abc12").name("shop").build();
    /// let ready = projects.create_and_wait(&shop, Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The errors of [`create`](Self::create) and [`wait_ready`](Self::wait_ready).
    pub async fn create_and_wait(&self, object: &K, wait: impl Into<Wait>) -> Result<K> {
        let wait = wait.into().with_shared_deadline();
        let created = self.create(object).await?;
        self.wait_ready(created.id().unwrap_or_default(), wait).await
    }

    /// Changes the fields that `patch` sets or clears, and no others.
    ///
    /// Maps merge key by key, lists are replaced, and machine pools are matched by name.
    /// To remove a key from a map or an item from a list, use [`edit`](Self::edit).
    ///
    /// ```no_run
    /// # use rancher_sdk::models::Cluster;
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// let patch = Cluster::default().with_labels([("tier", "gold")]).clear_description();
    /// clusters.update("c-abc12", &patch).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if the object does not exist. [`Refused`](crate::ErrorKind::Refused) if
    /// the write causes a loss that is not [approved](Self::with_approval).
    pub async fn update(&self, id: &str, patch: &K) -> Result<K> {
        let desired = self.endpoint.parse_patch(to_json(patch)?)?;
        let spec = ApplyOptions { send_zeros: true, ..ApplyOptions::default().send_write_only() }.into();
        let plan_update = |stored| self.endpoint.plan_update(stored, &desired, &spec);
        from_json(self.run_with_deadline(pin!(self.endpoint.modify_object(id, true, &plan_update))).await?)
    }

    /// Reads an object, passes it to `change`, and writes the difference. A field that is set to `None` is cleared.
    ///
    /// After a conflict, the object is read again and `change` runs again.
    /// Removing a machine pool or a security setting requires [approval](Self::with_approval).
    ///
    /// ```no_run
    /// # use rancher_sdk::models::Cluster;
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// clusters.edit("c-abc12", |cluster| cluster.labels_mut().retain(|key, _| key != "tier")).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if the object does not exist. [`Conflict`](crate::ErrorKind::Conflict)
    /// if every retry conflicts with another writer. [`Refused`](crate::ErrorKind::Refused) if the write causes a loss
    /// that is not [approved](Self::with_approval).
    pub async fn edit(&self, id: &str, change: impl Fn(&mut K) + Sync) -> Result<K> {
        let plan_edit = |stored: Value| {
            let mut object: K = from_json(stored)?;
            let before = to_json(&object)?;
            change(&mut object);
            let mut after = to_json(&object)?;
            keep_system_keys(K::shape(), &before, &mut after);
            self.endpoint.compare_versions(before, after)
        };
        from_json(self.run_with_deadline(pin!(self.endpoint.modify_object(id, false, &plan_edit))).await?)
    }

    /// Creates the object, or updates the stored object with the same identity, and returns the outcome.
    ///
    /// This is a client-side get, merge and `PUT`. Unlike Kubernetes' server-side apply, it never removes a field that
    /// `object` omits. If the stored object already matches, apart from server defaults, nothing is written.
    ///
    /// Write-only values cannot be compared. They are sent on create and with a new account name. Otherwise
    /// [`Applied::not_compared`] lists them, and the outcome is [`NotCompared`](crate::Outcome::NotCompared) instead
    /// of `Unchanged`.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let shop = Project::builder().cluster_id("c-abc12").name("shop").build();
    /// let applied = projects.apply(&shop).await?;
    /// println!("{:?}: {}", applied.object.id, applied.outcome);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Ambiguous`](crate::ErrorKind::Ambiguous) if several stored objects have the identity of `object`.
    /// [`Rejected`](crate::ErrorKind::Rejected) if the server finds the object invalid.
    /// [`Refused`](crate::ErrorKind::Refused) if the write causes a loss that is not [approved](Self::with_approval).
    pub async fn apply(&self, object: &K) -> Result<Applied<K>> {
        self.apply_with(object, ApplyOptions::default()).await
    }

    /// Like [`apply`](Self::apply), with `options` that can remove map keys and pools or send write-only values.
    pub async fn apply_with(&self, object: &K, options: ApplyOptions) -> Result<Applied<K>> {
        self.apply_with_precondition(object, options, &|_| Ok(())).await
    }

    pub(crate) async fn apply_with_precondition(
        &self,
        object: &K,
        options: ApplyOptions,
        guard: Precondition<'_>,
    ) -> Result<Applied<K>> {
        let desired = self.endpoint.parse_desired(self.encode_object(object)?)?;
        let call = async {
            let stored = self.endpoint.find_to_apply(&desired).await?;
            self.endpoint.apply_desired(stored, &desired, options, guard).await
        };
        self.run_with_deadline(pin!(call)).await?.decode_object()
    }

    /// Returns the changes that [`apply`](Self::apply) would make, without writing anything.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let shop = Project::builder().cluster_id("c-abc12").name("shop").build();
    /// print!("{}", projects.diff(&shop).await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Ambiguous`](crate::ErrorKind::Ambiguous) if several stored objects have the identity of `object`.
    pub async fn diff(&self, object: &K) -> Result<Diff> {
        self.diff_with(object, ApplyOptions::default()).await
    }

    /// Returns the changes that [`apply_with`](Self::apply_with) would make.
    pub async fn diff_with(&self, object: &K, options: ApplyOptions) -> Result<Diff> {
        let desired = self.endpoint.parse_desired(self.encode_object(object)?)?;
        let stored = self.run_with_deadline(pin!(self.endpoint.find_stored(&desired, None))).await?;
        let diff = self.endpoint.compute_diff(stored, &desired, options)?;
        Ok(Diff { outcome: apply::qualify_outcome(diff.outcome, &diff.not_compared), ..diff })
    }

    /// Requests the deletion of an object. Returns [`Deletion::Absent`] if it does not exist.
    ///
    /// Deleting a project requires [approval](Self::with_approval) for each namespace that Rancher deletes with it.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// let deletion = projects.delete("c-abc12:p-def34").await?;
    /// println!("{deletion:?}");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Refused`](crate::ErrorKind::Refused) if the deletion causes a loss that is not
    /// [approved](Self::with_approval).
    pub async fn delete(&self, id: &str) -> Result<Deletion> {
        self.run_with_deadline(pin!(self.endpoint.delete(id))).await
    }

    /// Deletes an object and waits until it no longer exists.
    ///
    /// ```no_run
    /// # use rancher_sdk::{Wait, models::*};
    /// # async fn example(projects: rancher_sdk::Api<Project>) -> rancher_sdk::Result<()> {
    /// projects.delete_and_wait("c-abc12:p-def34", Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The errors of [`delete`](Self::delete) and [`wait_gone`](Self::wait_gone).
    pub async fn delete_and_wait(&self, id: &str, wait: impl Into<Wait>) -> Result<()> {
        let wait = wait.into().with_shared_deadline();
        match self.delete(id).await? {
            Deletion::Started => self.wait_gone(id, wait).await,
            Deletion::Finished | Deletion::Absent => Ok(()),
        }
    }

    /// Waits until an object is ready. A cluster is ready when its conditions `Connected` and `Ready` are true.
    ///
    /// `wait` is a [`Wait`], or a `Duration` for its timeout.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// let cluster = clusters.wait_ready("c-abc12", std::time::Duration::from_secs(1800)).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout), with the last state, if `wait` expires.
    /// [`Failed`](crate::ErrorKind::Failed) if the object is being deleted. [`NotFound`](crate::ErrorKind::NotFound) if
    /// it is deleted during the wait, or does not appear within 30 s.
    pub async fn wait_ready(&self, id: &str, wait: impl Into<Wait>) -> Result<K> {
        from_json(self.endpoint.wait_ready(id, &wait.into()).await?)
    }

    /// Waits until each of the object's `conditions` is `True`.
    ///
    /// ```no_run
    /// # use rancher_sdk::{Wait, models::*};
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// clusters.wait_for_conditions("c-abc12", &["Connected", "Ready"], Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout), with the last state, if `wait` expires.
    /// [`NotFound`](crate::ErrorKind::NotFound) if the object is deleted during the wait, or does not appear within 30
    /// s.
    pub async fn wait_for_conditions(&self, id: &str, conditions: &[&str], wait: impl Into<Wait>) -> Result<K> {
        let check =
            |object: Value| Ok(crate::resource::readiness::check_conditions(&object, conditions).map(|()| object));
        from_json(
            self.endpoint.wait_until(id, &format!("to be {}", conditions.join(" and ")), &wait.into(), &check).await?,
        )
    }

    /// Polls an object until `check` returns [`Check::Done`]. `check` is not called while the object's status is stale.
    ///
    /// ```no_run
    /// # use rancher_sdk::{Check, Wait, models::*};
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// let has_version = |cluster: &Cluster| match cluster.version {
    ///     Some(_) => Check::Done(()),
    ///     None => Check::pending("the Kubernetes version is unknown"),
    /// };
    /// clusters.wait_until("c-abc12", Wait::default(), has_version).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout), with the last state, if `wait` expires.
    /// [`NotFound`](crate::ErrorKind::NotFound) if the object is deleted during the wait, or does not appear within 30
    /// s.
    pub async fn wait_until(&self, id: &str, wait: impl Into<Wait>, check: impl Fn(&K) -> Check + Sync) -> Result<K> {
        let check = |object: Value| {
            let status = object::format_status(&object);
            let object = from_json(object)?;
            Ok(match check(&object) {
                Check::Pending(state) if state.is_empty() => Check::Pending(status),
                check => check.map(|()| object),
            })
        };
        self.endpoint.wait_until(id, "to reach the desired state", &wait.into(), &check).await
    }

    /// Waits until `condition` is true, and returns the object, or `None` if the condition accepts its absence.
    ///
    /// ```no_run
    /// use rancher_sdk::conditions::{is_deleted, is_ready};
    /// # use rancher_sdk::{Wait, models::Cluster};
    ///
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// match clusters.await_condition("c-abc12", &is_ready().or(is_deleted()), Wait::default()).await? {
    ///     Some(cluster) => println!("{:?} is ready", cluster.name),
    ///     None => println!("the cluster was deleted"),
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout), with the last state, if `wait` expires. A missing object is not an
    /// error. [`Forbidden`](crate::ErrorKind::Forbidden) if the caller still may not read the object after 30 s.
    pub async fn await_condition(
        &self,
        id: &str,
        condition: &conditions::Condition<K>,
        wait: impl Into<Wait>,
    ) -> Result<Option<K>> {
        self.endpoint.await_condition(id, condition, &wait.into()).await
    }

    /// Waits until a deleted object no longer exists.
    ///
    /// ```no_run
    /// # use rancher_sdk::{Wait, models::*};
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// clusters.delete("c-abc12").await?;
    /// clusters.wait_gone("c-abc12", Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout) if `wait` expires. [`Forbidden`](crate::ErrorKind::Forbidden) if the
    /// caller may not read the object and its deletion is not known to have started.
    pub async fn wait_gone(&self, id: &str, wait: impl Into<Wait>) -> Result<()> {
        self.endpoint.wait_gone(id, &wait.into()).await
    }

    /// Streams every existing object, then each change. The watch reconnects and resynchronizes automatically, and
    /// ends only with a permanent error, such as a rejected token.
    ///
    /// ```no_run
    /// # use rancher_sdk::{Event, models::Cluster};
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// let mut events = clusters.watch();
    /// while let Some(event) = events.try_next().await? {
    ///     if let Event::Changed(cluster) = event {
    ///         println!("{:?} is {:?}", cluster.name, cluster.state);
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The stream ends with [`Unauthorized`](crate::ErrorKind::Unauthorized) if the token is rejected, and with
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the server does not serve the type to the caller. A transient
    /// failure is an [`Event::Interrupted`] instead.
    pub fn watch(&self) -> ResourceStream<Event<K>> {
        self.watch_with(ListParams::default())
    }

    /// Watches the objects that match `params`.
    pub fn watch_with(&self, params: ListParams) -> ResourceStream<Event<K>> {
        self.endpoint.watch(params)
    }

    /// Runs an object's action `name`. For an action without input, pass `&()`. An empty response decodes as `null`.
    ///
    /// ```no_run
    /// # use rancher_sdk::models::*;
    /// # async fn example(clusters: rancher_sdk::Api<Cluster>) -> rancher_sdk::Result<()> {
    /// let output: serde_json::Value = clusters.action("c-abc12", "generateKubeconfig", &()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Rejected`](crate::ErrorKind::Rejected) if the object does not have the action.
    /// [`UnexpectedReply`](crate::ErrorKind::UnexpectedReply) if the response does not decode as `Output`.
    pub async fn action<Output: DeserializeOwned>(
        &self,
        id: &str,
        name: &str,
        input: &impl Serialize,
    ) -> Result<Output> {
        run_action(self.endpoint.build_item_request(Method::POST, id), name, to_json(input)?).await?.json()
    }

    /// Runs the collection's action `name`.
    pub async fn collection_action<Output: DeserializeOwned>(
        &self,
        name: &str,
        input: &impl Serialize,
    ) -> Result<Output> {
        run_action(self.endpoint.build_collection_request(Method::POST), name, to_json(input)?).await?.json()
    }

    /// Reads an object's link `name` as JSON. The client builds the URL, and ignores the URL in the object.
    pub async fn link<Output: DeserializeOwned>(&self, id: &str, name: &str, query: &[(&str, &str)]) -> Result<Output> {
        self.get_link_response(id, name, query).await?.json()
    }

    /// Reads an object's link `name`, and returns the raw response.
    pub async fn get_link_response(&self, id: &str, name: &str, query: &[(&str, &str)]) -> Result<crate::Response> {
        let request = match self.resource_type().api_kind {
            crate::ApiKind::Norman => {
                self.endpoint.build_request(Method::GET, &[&self.resource_type().plural, id, name])
            }
            crate::ApiKind::Steve => self.endpoint.build_item_request(Method::GET, id).query("link", name),
        };
        query.iter().fold(request, |request, (key, value)| request.query(key, value)).send().await
    }
}

async fn run_action(request: crate::Request, name: &str, input: Value) -> Result<crate::Response> {
    let input = if input.is_null() { serde_json::json!({}) } else { input };
    request.query("action", name).json(&input).send().await
}

impl Api<DynamicObject> {
    /// Scopes the handle to the cluster `cluster_id`.
    #[must_use]
    pub fn in_cluster(mut self, cluster_id: impl Into<String>) -> Self {
        self.endpoint.scope = ApiScope::Cluster(cluster_id.into());
        self
    }

    /// Scopes the handle to the project `project_id`.
    #[must_use]
    pub fn in_project(mut self, project_id: impl Into<String>) -> Self {
        self.endpoint.scope = ApiScope::Project(project_id.into());
        self
    }
}
