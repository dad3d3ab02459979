//! The API methods for VMware admin clusters.

use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use rancher_sdk_core::http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::changes::{compute_field_mask, retain_writable_fields, set_body, to_json};
use crate::models::VmwareAdminCluster;
use crate::name::COLLECTION;
use crate::options::QueryParameters;
use crate::{
    Client, ClusterName, CreateOptions, Error, ErrorKind, Location, OperationOutput, Poller, ReadOptions, Result,
    UnenrollOptions, UpdateOptions,
};

/// The maximum page size that the API allows.
const PAGE_SIZE: &str = "1000";

/// The API handle for VMware admin clusters. The API has no delete method: see [`unenroll`](Self::unenroll).
#[derive(Clone, Debug)]
pub struct VmwareAdminClusters {
    client: Client,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Page {
    vmware_admin_clusters: Vec<VmwareAdminCluster>,
    next_page_token: String,
    unreachable: Vec<String>,
}

impl VmwareAdminClusters {
    pub(crate) fn new(client: Client) -> Self {
        Self { client }
    }

    /// Reads one cluster.
    ///
    /// ```no_run
    /// # use gkeonprem_sdk::{models::*, *};
    /// # async fn example(clusters: VmwareAdminClusters) -> Result<()> {
    /// let cluster = clusters.get(&"us-west1/admin".parse()?).await?;
    /// println!("{:?}", cluster.state);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the cluster does not exist.
    pub async fn get(&self, name: &ClusterName) -> Result<VmwareAdminCluster> {
        self.get_with(name, &ReadOptions::default()).await
    }

    /// Reads one cluster, with options.
    pub async fn get_with(&self, name: &ClusterName, options: &ReadOptions) -> Result<VmwareAdminCluster> {
        self.client
            .send(options.add_to_request(self.client.create_request(
                Method::GET,
                name.location(),
                &[COLLECTION, name.id()],
            )?))
            .await
    }

    /// Streams the clusters in `location`. The region `-` selects all regions.
    /// If a region is unreachable, the stream ends with an error, so an incomplete list is never mistaken for a full one.
    ///
    /// ```no_run
    /// # use gkeonprem_sdk::{models::*, *};
    /// # async fn example(clusters: VmwareAdminClusters) -> Result<()> {
    /// use futures::TryStreamExt;
    ///
    /// let all_clusters: Vec<_> = clusters.list(&"-".parse()?).try_collect().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The stream returns [`ErrorKind::Unavailable`] if a region is unreachable.
    pub fn list(&self, location: &Location) -> BoxStream<'static, Result<VmwareAdminCluster>> {
        self.list_with(location, &ReadOptions::default())
    }

    /// Streams a location's clusters, with options.
    pub fn list_with(
        &self,
        location: &Location,
        options: &ReadOptions,
    ) -> BoxStream<'static, Result<VmwareAdminCluster>> {
        let (clusters, location, options) = (self.clone(), location.clone(), options.clone());
        let pages = stream::try_unfold(Some(String::new()), move |token| {
            let (clusters, location, options) = (clusters.clone(), location.clone(), options.clone());
            async move {
                let Some(token) = token else { return Ok(None) };
                let page = clusters.fetch_page(&location, &options, &token).await?;
                let unreachable_error = (!page.unreachable.is_empty()).then(|| {
                    let regions = page.unreachable.join(", ");
                    Error::new(
                        ErrorKind::Unavailable,
                        format!("the list is incomplete; unreachable regions: {regions}"),
                    )
                });
                let next = Some(page.next_page_token).filter(|next| !next.is_empty() && unreachable_error.is_none());
                Ok::<_, Error>(Some((
                    stream::iter(page.vmware_admin_clusters.into_iter().map(Ok).chain(unreachable_error.map(Err))),
                    next,
                )))
            }
        });
        pages.try_flatten().boxed()
    }

    async fn fetch_page(&self, location: &Location, options: &ReadOptions, token: &str) -> Result<Page> {
        let request = options
            .add_to_request(self.client.create_request(Method::GET, location, &[COLLECTION])?)
            .query("pageSize", PAGE_SIZE);
        let page: Page =
            self.client.send(if token.is_empty() { request } else { request.query("pageToken", token) }).await?;
        if !token.is_empty() && page.next_page_token == token {
            return Err(Error::new(
                ErrorKind::UnexpectedReply,
                "`nextPageToken` repeats the token of the current page",
            ));
        }
        Ok(page)
    }

    /// Starts creating a cluster. With `validate_only`, the poller returns `cluster` unchanged.
    ///
    /// ```no_run
    /// # use gkeonprem_sdk::{models::*, *};
    /// # async fn example(clusters: VmwareAdminClusters, cluster: VmwareAdminCluster) -> Result<()> {
    /// let name = "us-west1/admin".parse()?;
    /// let creation = clusters.create(&name, &cluster, &CreateOptions::default()).await?;
    /// let created = creation.wait(&Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyExists`] if `name` is in use. [`ErrorKind::Rejected`] if the API finds `cluster` invalid.
    /// The poller reports a failure of the operation itself.
    pub async fn create(
        &self,
        name: &ClusterName,
        cluster: &VmwareAdminCluster,
        options: &CreateOptions,
    ) -> Result<Poller<VmwareAdminCluster>> {
        let request = self
            .client
            .create_request(Method::POST, name.location(), &[COLLECTION])?
            .query("vmwareAdminClusterId", name.id());
        let operation = self
            .client
            .send(set_body(options.add_to_request(request), &retain_writable_fields(to_json(cluster)?))?)
            .await?;
        Ok(Poller::from_operation(self.client.clone(), operation, options.is_validate_only().then(|| cluster.clone())))
    }

    /// Starts an update of the fields that `patch` sets or clears. Annotations are merged by key; use
    /// [`edit`](Self::edit) to remove one. If no field differs, no update is sent and the poller is already done.
    ///
    /// Without an `etag`, `patch` is merged into the current cluster.
    ///
    /// ```no_run
    /// # use gkeonprem_sdk::{models::*, *};
    /// # async fn example(clusters: VmwareAdminClusters) -> Result<()> {
    /// let name = "us-west1/admin".parse()?;
    /// let patch = VmwareAdminCluster::default().with_description("The admin cluster");
    /// clusters.update(&name, &patch, &UpdateOptions::default()).await?.wait(&Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] if `patch` has an `etag`, as a fetched cluster does, and the cluster has changed since.
    /// [`ErrorKind::NotFound`] if the cluster does not exist.
    pub async fn update(
        &self,
        name: &ClusterName,
        patch: &VmwareAdminCluster,
        options: &UpdateOptions,
    ) -> Result<Poller<VmwareAdminCluster>> {
        let patch_json = to_json(patch)?;
        self.start_update(name, options, patch.etag.as_deref(), |current| {
            let mut desired = to_json(current)?;
            json_patch::merge(&mut desired, &patch_json);
            Ok(desired)
        })
        .await
    }

    /// Reads the cluster, calls `change` on it, and starts an update of the changed fields. A field set to `None` is
    /// cleared. After a concurrent write, it reads the cluster again and calls `change` again.
    ///
    /// ```no_run
    /// # use gkeonprem_sdk::{models::*, *};
    /// # async fn example(clusters: VmwareAdminClusters) -> Result<()> {
    /// let name = "us-west1/admin".parse()?;
    /// let remove_owner = |cluster: &mut VmwareAdminCluster| drop(cluster.annotations_mut().remove("owner"));
    /// clusters.edit(&name, &UpdateOptions::default(), remove_owner).await?.wait(&Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the cluster does not exist. [`ErrorKind::Conflict`] if every retry conflicts with
    /// another writer.
    pub async fn edit(
        &self,
        name: &ClusterName,
        options: &UpdateOptions,
        change: impl Fn(&mut VmwareAdminCluster) + Sync,
    ) -> Result<Poller<VmwareAdminCluster>> {
        self.start_update(name, options, None, |current| {
            let mut desired = current.clone();
            change(&mut desired);
            to_json(&desired)
        })
        .await
    }

    async fn start_update(
        &self,
        name: &ClusterName,
        options: &UpdateOptions,
        etag: Option<&str>,
        compute_desired: impl Fn(&VmwareAdminCluster) -> Result<Value> + Sync,
    ) -> Result<Poller<VmwareAdminCluster>> {
        let attempt = || async {
            // `allow_missing` also finds a cluster whose preflight checks failed, which only an update can fix.
            let current = self.get_with(name, &ReadOptions::builder().allow_missing(true).build()).await?;
            let mut body = retain_writable_fields(compute_desired(&current)?);
            let mask = compute_field_mask(&retain_writable_fields(to_json(&current)?), &body)?;
            if mask.is_empty() {
                return Ok(Poller::from_unchanged(self.client.clone(), current));
            }
            if let Some(etag) = etag.or(current.etag.as_deref()) {
                body["etag"] = etag.into();
            }
            let request = self.client.create_request(Method::PATCH, name.location(), &[COLLECTION, name.id()])?;
            let request = options.add_to_request(request).query("updateMask", &mask.join(","));
            let operation = self.client.send(set_body(request, &body)?).await?;
            Ok(Poller::from_operation(self.client.clone(), operation, options.is_validate_only().then_some(current)))
        };
        self.client.retry_policy().run_while(|error: &Error| error.is_conflict() && etag.is_none(), attempt).await
    }

    /// Starts enrolling an existing cluster in the API. `membership` is the full name of its fleet membership.
    ///
    /// ```no_run
    /// # use gkeonprem_sdk::{models::*, *};
    /// # async fn example(clusters: VmwareAdminClusters) -> Result<()> {
    /// let name = "us-west1/admin".parse()?;
    /// let membership = "projects/my-project/locations/global/memberships/admin";
    /// clusters.enroll(&name, membership).await?.wait(&Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyExists`] if `name` is in use.
    pub async fn enroll(&self, name: &ClusterName, membership: &str) -> Result<Poller<VmwareAdminCluster>> {
        let request = self.client.create_request(Method::POST, name.location(), &[&format!("{COLLECTION}:enroll")])?;
        let body = json!({"membership": membership, "vmwareAdminClusterId": name.id()});
        Ok(Poller::from_operation(self.client.clone(), self.client.send(request.json(&body)?).await?, None))
    }

    /// Starts unenrolling a cluster from the API. The cluster itself keeps running.
    ///
    /// ```no_run
    /// # use gkeonprem_sdk::{models::*, *};
    /// # async fn example(clusters: VmwareAdminClusters) -> Result<()> {
    /// let name = "us-west1/admin".parse()?;
    /// clusters.unenroll(&name, &UnenrollOptions::default()).await?.wait(&Wait::default()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the cluster does not exist.
    pub async fn unenroll(&self, name: &ClusterName, options: &UnenrollOptions) -> Result<Poller<()>> {
        let request = self.client.create_request(
            Method::DELETE,
            name.location(),
            &[COLLECTION, &format!("{}:unenroll", name.id())],
        )?;
        // If the first request succeeded, a retry would be rejected and the call would wrongly report a failure.
        let operation = self.client.send(options.add_to_request(request).with_idempotent(false)).await?;
        Ok(Poller::from_operation(self.client.clone(), operation, None))
    }

    /// Returns a poller for the operation with this [name](Poller::name), which another process may have started.
    /// `T` is [`VmwareAdminCluster`], or `()` for an unenroll or a validation.
    pub fn resume<T: OperationOutput>(&self, operation: &str) -> Poller<T> {
        Poller::from_name(self.client.clone(), operation.trim())
    }
}
