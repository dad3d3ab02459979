//! Finds the manifests and clients that use an API version which the upgrade removes.

use std::collections::{BTreeMap, BTreeSet};

use rancher_sdk_core::manifest::{ObjectId, parse_manifest};
use serde_json::Value;

use super::helm::Release;
use super::removed_apis::{RemovedApi, get_resource_name, iter_removed_kinds};
use super::{MinorRange, UpgradeReport};
use crate::checks::finding::format_names;
use crate::checks::{Check, Finding, Severity};
use crate::plan::{Loss, RiskKind};
use crate::render::{Addon, AddonKind, Manifest};

/// Kubernetes' garbage collector, quota controller and namespace controller send these for every resource.
const CONTROLLER_VERBS: [&str; 4] = ["LIST", "WATCH", "DELETE", "DELETECOLLECTION"];

/// The verbs that the API servers have received, by group version and resource.
#[derive(Debug, Default)]
pub(crate) struct RequestedApis(BTreeMap<(String, String), BTreeSet<String>>);

impl RequestedApis {
    /// Adds the series of `apiserver_request_total` in one API server's `metrics`, in Prometheus' text format.
    pub(crate) fn add_metrics(&mut self, metrics: &str) {
        for labels in metrics.lines().filter_map(|line| line.strip_prefix("apiserver_request_total{")) {
            let get_label = |name: &str| {
                let mut pairs = labels.split('"');
                pairs.find(|text| text.trim_start_matches(',').strip_suffix('=') == Some(name));
                pairs.next().unwrap_or_default().to_owned()
            };
            let key = (format!("{}/{}", get_label("group"), get_label("version")), get_label("resource"));
            self.0.entry(key).or_default().insert(get_label("verb"));
        }
    }
}

/// Whether the upgrade removes any API version.
pub(crate) fn has_removed_apis(range: MinorRange) -> bool {
    iter_removed_kinds(range).next().is_some()
}

fn parse_addon(addon: &Addon) -> Vec<Value> {
    match &addon.manifest {
        // The plan reports a malformed manifest.
        Manifest::Text(text) => parse_manifest(text.expose()).unwrap_or_default(),
        Manifest::NoTemplate => vec![],
    }
}

fn has_type(object: &Value, api: &RemovedApi, kind: &str) -> bool {
    object["apiVersion"] == api.api_version && object["kind"] == kind
}

/// Returns one finding for each removed kind among the `objects` of `subject`.
fn check_objects(objects: &[Value], subject: &str, severity: Severity, range: MinorRange) -> Vec<Finding> {
    let findings = iter_removed_kinds(range).filter_map(|(api, kind)| {
        let matching = objects.iter().filter(|object| has_type(object, api, kind));
        let names = format_names(matching.map(|object| ObjectId::from_object(object).get_qualified_name()));
        let RemovedApi { removal_minor, api_version, .. } = api;
        let message =
            format!("Kubernetes 1.{removal_minor} removes {api_version} {kind}, which {subject} has: {names}");
        let fix = api.describe_fix(subject, range.running);
        (!names.is_empty()).then(|| Finding::new(severity, Check::RemovedApi, message, fix))
    });
    findings.collect()
}

/// Returns an error for each removed kind in the user's add-ons, because `up` could no longer apply them.
pub(crate) fn check_user_addons(addons: &[Addon], range: MinorRange) -> Vec<Finding> {
    let findings = addons.iter().filter(|addon| addon.kind.is_user_defined()).flat_map(|addon| {
        let key = if addon.kind == AddonKind::User { "`addons`" } else { "`addons_include`" };
        check_objects(&parse_addon(addon), key, Severity::Error, range)
    });
    findings.collect()
}

impl UpgradeReport {
    /// Adds a risk if `release` has a removed kind, because Helm cannot upgrade a release whose manifest has one.
    pub(crate) fn add_helm_release(&mut self, Release { name, manifest }: &Release, range: MinorRange) {
        let subject = format!("the Helm release {name}");
        let Some(objects) = manifest.as_deref().and_then(|manifest| parse_manifest(manifest).ok()) else {
            let message = format!("{subject} was not checked, because its manifest cannot be parsed");
            let fix = "check the output of `helm get manifest` for removed API versions";
            return self.findings.push(Finding::new_warning(Check::RemovedApi, message, fix));
        };
        let findings = check_objects(&objects, &subject, Severity::Warning, range);
        if !findings.is_empty() {
            self.risks.push(Loss::new(RiskKind::RemovedApi, name, format!("Helm can no longer upgrade {name}")));
        }
        self.findings.extend(findings);
    }

    /// Adds a warning for each removed API that has received requests.
    ///
    /// The metrics do not identify clients, so it adds a risk only for requests that cannot have come from Kubernetes
    /// itself or from applying `running_addons`.
    pub(crate) fn add_requests(&mut self, requested: &RequestedApis, running_addons: &[Addon], range: MinorRange) {
        let built_in = running_addons.iter().filter(|addon| !addon.kind.is_user_defined());
        let built_in_objects: Vec<_> = built_in.flat_map(parse_addon).collect();
        for (api, kind) in iter_removed_kinds(range) {
            let RemovedApi { removal_minor, api_version, replacement, .. } = api;
            let resource = get_resource_name(kind);
            let Some(verbs) = requested.0.get(&((*api_version).to_owned(), resource.clone())) else { continue };
            // Kubernetes' components switch to a replacement up to one minor version after its introduction.
            let is_external = replacement.is_some_and(|(_, minor)| minor < range.running)
                && verbs.iter().any(|verb| !CONTROLLER_VERBS.contains(&verb.as_str()))
                && !built_in_objects.iter().any(|object| has_type(object, api, kind));
            let sender = if is_external { "a client" } else { "Kubernetes itself or a client" };
            let message = format!(
                "Kubernetes 1.{removal_minor} removes {api_version} {kind}, which {sender} has requested: {}",
                format_names(verbs)
            );
            let fix = api.describe_fix("each client that the audit log shows for it", range.running);
            self.findings.push(Finding::new_warning(Check::RemovedApi, message, fix));
            if is_external {
                let name = format!("{api_version}/{resource}");
                self.risks.push(Loss::new(RiskKind::RemovedApi, &name, format!("the clients of {name} stop working")));
            }
        }
    }
}
