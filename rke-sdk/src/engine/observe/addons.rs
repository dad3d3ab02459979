//! Reads each add-on's record, and those of its live objects that a plan depends on.

use rancher_sdk_core::manifest;
use serde::Deserialize;
use serde_json::Value;

use super::api::read_data_object;
use crate::config::CheckedConfig;
use crate::plan::observed::{Condition, Inventory, ObservedAddon};
use crate::remote::kubernetes::{CONFIG_MAPS, JOBS, Kubernetes, MANIFEST_OPTIONS};
use crate::render::AddonKind;
use crate::{Error, Result};

/// An annotation on an add-on's ConfigMap while its objects may not match the stored manifest.
pub(crate) const APPLYING: &str = "rke.cattle.io/applying";

const DEFAULT_BACKEND_NAME: &str = "name: default-http-backend";
/// The objects that rke deletes if `ingress.default_backend` is false.
const DEFAULT_BACKEND: &str = "
{apiVersion: v1, kind: Service, metadata: {name: default-http-backend, namespace: ingress-nginx}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: default-http-backend, namespace: ingress-nginx}}";

pub(crate) fn get_job_path(kind: AddonKind) -> String {
    format!("{JOBS}/{}-deploy-job", kind.name())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    spec: JobSpec,
    status: JobStatus,
}

#[derive(Default, Deserialize)]
struct JobSpec {
    completions: Option<u32>,
}

#[derive(Default, Deserialize)]
struct JobStatus {
    conditions: Option<Vec<Condition>>,
}

/// The engine's own Jobs have zero completions, and count as complete before the Job controller has processed them.
pub(crate) fn is_job_complete(job: &Value) -> bool {
    let Job { spec, status } = Job::deserialize(job).unwrap_or_default();
    let mut conditions = status.conditions.into_iter().flatten();
    spec.completions == Some(0)
        || conditions.any(|condition| condition.r#type == "Complete" && condition.status == "True")
}

/// Reads the ConfigMap and the Job, and none of the add-on's objects.
pub(crate) async fn read_addon_record(api: &Kubernetes, kind: AddonKind) -> Result<ObservedAddon> {
    let (config_map, job) = (format!("{CONFIG_MAPS}/{}", kind.name()), get_job_path(kind));
    let (config_map, job) = futures::try_join!(read_data_object(api, &config_map), api.get(&job))?;
    let is_applied = config_map.as_ref().is_some_and(|config_map| !config_map.has_annotation(APPLYING));
    Ok(ObservedAddon {
        manifest: config_map.and_then(|config_map| config_map.into_value(kind.name())),
        has_job: job.is_some(),
        job_is_complete: is_applied && job.as_ref().is_some_and(is_job_complete),
        ..ObservedAddon::default()
    })
}

pub(super) async fn observe_addon(api: &Kubernetes, config: &CheckedConfig, kind: AddonKind) -> Result<ObservedAddon> {
    let mut addon = read_addon_record(api, kind).await?;
    let yaml = addon.manifest.as_deref().unwrap_or_default();
    if !kind.is_enabled(config) {
        if addon.has_job && kind.is_removable() {
            addon.inventory = Some(read_inventory(api, yaml).await);
        }
    } else if kind.is_user_defined() && addon.job_is_complete {
        addon.drift = match manifest::find_drift(api, yaml, MANIFEST_OPTIONS).await {
            Err(manifest::Error::Parse(_)) => vec![],
            result => result?,
        };
    } else if kind == AddonKind::Ingress && !config.has_ingress_default_backend() && yaml.contains(DEFAULT_BACKEND_NAME)
    {
        addon.inventory = Some(read_inventory(api, DEFAULT_BACKEND).await);
    }
    Ok(addon)
}

async fn read_inventory(api: &Kubernetes, yaml: &str) -> Result<Inventory, String> {
    let describe = |error| format!("the add-on's objects cannot be read: {:#}", Error::from(error));
    let objects = match manifest::read_objects(api, yaml, MANIFEST_OPTIONS).await {
        // rke stores a manifest before it applies it, so the stored manifest can be invalid.
        Err(manifest::Error::Parse(_)) => vec![],
        result => result.map_err(describe)?,
    };
    Ok(Inventory { cascades: manifest::find_cascades(api, &objects).await.map_err(describe)?, objects })
}
