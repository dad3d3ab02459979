//! Cluster-wide steps: RBAC, add-ons, and re-encryption of stored objects.

use std::collections::BTreeSet;
use std::time::Duration;

use rancher_sdk_core::manifest;
use serde_json::{Value, json};

use super::Run;
use crate::engine::objects::{ApiGroup, PartialObject, get_object, parse_object};
use crate::engine::observe::{APPLYING, get_job_path, is_job_complete, read_addon_record};
use crate::engine::waiting::{Check, DEFAULT_TIMEOUT, retry_until_timeout, run_concurrently, wait_until};
use crate::error::OrAbsent;
use crate::plan::{AddonRemoval, format_objects};
use crate::remote::kubernetes::{
    CONFIG_MAPS, JOBS, Kubernetes, MANIFEST_OPTIONS, encode_segment, mark_races_retryable,
};
use crate::render::{self, AddonKind};
use crate::{Error, ErrorKind, Hint, Result};

const MAX_CONCURRENT_REWRITES: usize = 16;

/// A Job's pod template is immutable, so these Jobs must be deleted before the ingress controller is reapplied.
const INGRESS_JOBS: [&str; 2] = [
    "/apis/batch/v1/namespaces/ingress-nginx/jobs/ingress-nginx-admission-create",
    "/apis/batch/v1/namespaces/ingress-nginx/jobs/ingress-nginx-admission-patch",
];

impl Run<'_> {
    pub(super) async fn apply_rbac(&self) -> Result<()> {
        let api = self.api().await?;
        let list =
            json!({"apiVersion": "v1", "kind": "List", "items": render::render_rbac_objects(&self.session.config)})
                .to_string();
        // A newly started API server may not have created `kube-system` yet.
        retry_until_timeout("RBAC to be applied", || async {
            api.apply_manifest(&list).await.map_err(mark_races_retryable)
        })
        .await
    }

    /// `rke` treats the ConfigMap and the Job as the record of an applied add-on, so they are written after its
    /// objects.
    pub(super) async fn apply_addon(&self, kind: AddonKind, manifest: &str) -> Result<()> {
        let api = self.api().await?;
        // The API was down during planning, so compare now. As in `rke`, an unchanged built-in add-on keeps manual
        // edits.
        if self.planned_run.observed.api.is_none() && !kind.is_user_defined() {
            let stored = retry_until_timeout("the add-on's record to be read", || read_addon_record(api, kind)).await?;
            if stored.has_applied(manifest) {
                return Ok(());
            }
        }
        let (record, annotation_patch) =
            (format!("{CONFIG_MAPS}/{}", kind.name()), json!({"metadata": {"annotations": {APPLYING: "true"}}}));
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": kind.name()}, "data": {kind.name(): manifest}});
        wait_until(self.get_addon_timeout(), "the add-on to be accepted", || async {
            api.patch(&record, &annotation_patch).await.or_absent()?;
            for path in INGRESS_JOBS.iter().filter(|_| kind == AddonKind::Ingress) {
                api.delete(path).await?;
            }
            api.apply_manifest(manifest).await?;
            self.ensure_completed_job(api, kind).await?;
            api.put(CONFIG_MAPS, &config_map).await.map(Check::Done)
        })
        .await
    }

    /// Creates the Job that `rke` expects. With `completions: 0`, the Job completes without running a pod.
    async fn ensure_completed_job(&self, api: &Kubernetes, kind: AddonKind) -> Result<()> {
        let (config, path) = (&self.session.config, get_job_path(kind));
        match api.get(&path).await? {
            Some(job) if is_job_complete(&job) => return Ok(()),
            Some(_) => _ = api.delete(&path).await?,
            None => {}
        }
        let node = config.control_plane_hosts().next().map_or("", |host| &host.name);
        let mut job = render::render_addon_job(config, kind, node);
        job["spec"]["completions"] = 0.into();
        api.create(JOBS, &job).await.map(drop).map_err(mark_races_retryable)
    }

    pub(super) async fn repair_addon(&self, yaml: &str) -> Result<()> {
        let api = self.api().await?;
        wait_until(self.get_addon_timeout(), "the add-on's objects to be accepted", || async {
            Ok(Check::Done(manifest::repair(api, yaml, MANIFEST_OPTIONS).await?))
        })
        .await
    }

    pub(super) async fn wait_for_addon(&self, yaml: &str) -> Result<()> {
        let api = self.api().await?;
        wait_until(self.get_addon_timeout(), "the add-on to be ready, before another is removed", || async {
            let objects = manifest::read_objects(api, yaml, MANIFEST_OPTIONS).await?;
            let pending = objects.iter().find(|object| object.workload.is_some_and(|workload| !workload.is_ready));
            Ok(pending.map_or(Check::Done(()), |object| {
                Check::Pending(format!("{} has no available pod of its current template", object.id))
            }))
        })
        .await
    }

    /// The Job is deleted last, so that an interrupted removal is planned again.
    pub(super) async fn remove_addon(&self, removal: &AddonRemoval) -> Result<()> {
        let api = self.api().await?;
        let cascades = retry_until_timeout("the add-on's objects to be listed", || async {
            Ok(manifest::find_cascades(api, &removal.objects).await?)
        });
        let cascades = cascades.await?;
        let planned: BTreeSet<_> = removal.cascades.values().flatten().collect();
        let unplanned: BTreeSet<_> = cascades.values().flatten().filter(|id| !planned.contains(id)).collect();
        if !unplanned.is_empty() {
            let message = format!(
                "the add-on was not removed, because that would also delete {}, which the plan did not show",
                format_objects(&unplanned)
            );
            return Err(Error::new(ErrorKind::Refused, message).with_hint(Hint::Up));
        }
        retry_until_timeout("the add-on to be removed", || async {
            manifest::delete_objects(api, &removal.objects).await?;
            if removal.is_addon_disabled {
                api.delete(&get_job_path(removal.kind)).await?;
            }
            Ok(())
        })
        .await
    }

    fn get_addon_timeout(&self) -> Duration {
        self.session.config.addon_timeout().max(DEFAULT_TIMEOUT)
    }

    /// Writes each object back unchanged, so that the API server stores it with the current encryption provider and
    /// key.
    pub(super) async fn reencrypt_resources(&self, resources: &[String]) -> Result<()> {
        let api = self.api().await?;
        for resource in resources {
            let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
            let Some(root) =
                retry_until_timeout("the API groups to be listed", || fetch_group_path(api, group)).await?
            else {
                continue;
            };
            let collection = format!("{root}/{}", encode_segment(plural));
            let list_result =
                retry_until_timeout("the objects to be listed", || api.list(&collection)).await.or_absent()?;
            let objects = list_result.unwrap_or_default();
            let rewrites = run_concurrently(
                MAX_CONCURRENT_REWRITES,
                objects.iter().map(|object| rewrite_object(api, &root, plural, object)),
            );
            Error::join(rewrites.await.into_iter().filter_map(Result::err))?;
        }
        Ok(())
    }
}

async fn fetch_group_path(api: &Kubernetes, group: &str) -> Result<Option<String>> {
    if group.is_empty() {
        return Ok(Some("/api/v1".into()));
    }
    let api_group = get_object::<ApiGroup>(api, &format!("/apis/{}", encode_segment(group))).await?;
    Ok(api_group.and_then(|group| Some(format!("/apis/{}", group.preferred_version?.group_version))))
}

async fn rewrite_object(api: &Kubernetes, root: &str, plural: &str, object: &Value) -> Result<()> {
    let PartialObject { metadata } = parse_object(object)?;
    let namespace = if metadata.namespace.is_empty() {
        String::new()
    } else {
        format!("/namespaces/{}", encode_segment(&metadata.namespace))
    };
    let path = format!("{root}{namespace}/{}/{}", encode_segment(plural), encode_segment(&metadata.name));
    match retry_until_timeout("the object to be rewritten", || api.replace(&path, object)).await {
        // A concurrent update has already re-encrypted the object, and a deleted object needs no rewrite.
        Err(error) if !error.is_conflict() && !error.is_not_found() => Err(error.context(path)),
        _ => Ok(()),
    }
}
