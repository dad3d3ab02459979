//! The steps that apply RBAC objects and add-ons through the Kubernetes API.

use std::collections::BTreeMap;

use rancher_sdk_core::manifest::{self, Difference, ObjectId};
use serde_json::{Value, json};

use super::declared_objects::{DeclaredObjects, get_declared_id};
use super::planner::{Phase, Planner};
use super::{Action, Reason, StepId};
use crate::plan::observed::ObservedAddon;
use crate::render::{self, Addon, AddonKind, Manifest};
use crate::{Result, metadata};

impl Planner<'_> {
    /// Adds a step after `api` if the kubelets' RBAC objects are missing. Returns that step, or else `api`.
    pub(super) fn plan_rbac(&mut self, api: Vec<StepId>) -> Vec<StepId> {
        let is_complete = self.inputs.observed.api.as_ref().is_some_and(|api| api.rbac_is_complete);
        if is_complete || !self.has_api() { api } else { vec![self.add_step(None, Action::ApplyRbac, &[&api])] }
    }

    pub(super) fn has_api(&self) -> bool {
        self.hosts.iter().any(|plan| plan.changes.host.control_plane)
    }

    pub(super) fn plan_addons(&mut self, api: &[StepId], control_plane: &Phase, workers: &Phase) -> Result<()> {
        if !self.has_api() {
            return Ok(());
        }
        // During an upgrade, the new version's add-ons depend on the upgraded control plane and workers.
        let blocked = control_plane.blocked.as_ref().filter(|_| self.upgrading);
        let start =
            if self.upgrading { self.join_steps(&[api, &control_plane.done, &workers.done]) } else { api.to_vec() };
        let mut applied: Vec<(StepId, &Addon)> = vec![];
        for addon in self.inputs.addons {
            let kind = addon.kind;
            let (action, reasons) = match self.find_addon_change(addon)? {
                Some((action, change)) => {
                    let key = if self.upgrading && !kind.is_user_defined() {
                        "kubernetes_version"
                    } else {
                        get_config_key(kind)
                    };
                    (action, vec![Reason::new(change, Some(key))])
                }
                None => match self.plan_repair(addon, &applied) {
                    Some(repair) => repair,
                    None => continue,
                },
            };
            if let Some(reason) = blocked.filter(|_| !kind.is_user_defined()) {
                self.has_deferred_addon = true;
                self.defer_change(None, action, reason);
                continue;
            }
            // A user add-on can depend on any add-on that precedes it.
            let preceding = applied.iter().filter(|(_, other)| kind.is_user_defined() && !may_depend_on(other, addon));
            let preceding: Vec<StepId> = preceding.map(|(step, _)| *step).collect();
            applied.push((self.add_step_with_reasons(None, action, &[&start, &preceding], reasons), addon));
        }
        Ok(())
    }

    /// Restores the objects of an unchanged user add-on that have drifted, or that one of `applied` overwrites.
    fn plan_repair(&mut self, addon: &Addon, applied: &[(StepId, &Addon)]) -> Option<(Action, Vec<Reason>)> {
        let inputs = self.inputs;
        let stored = inputs.observed.api.as_ref()?.addons.get(&addon.kind).filter(|_| addon.kind.is_user_defined())?;
        if stored.drift.is_empty() && applied.is_empty() {
            return None;
        }
        let objects = parse_objects(addon);
        // If two add-ons declare an object, the later one takes precedence.
        let later: Vec<_> =
            inputs.addons.iter().filter(|other| other.kind > addon.kind).flat_map(parse_objects).collect();
        let earlier: Vec<_> = applied.iter().flat_map(|(_, other)| parse_objects(other)).collect();
        let (later, earlier) = (DeclaredObjects::new(&later), DeclaredObjects::new(&earlier));
        let mut changes = BTreeMap::new();
        for (index, object) in objects.iter().enumerate() {
            let id = get_declared_id(object);
            if earlier.contains(&id) && !later.contains(&id) {
                changes.insert(index, format!("another add-on overwrites {}", ObjectId::from_object(object)));
            }
        }
        for drift in stored.drift.iter().filter(|drift| !later.contains(&drift.id)) {
            let id = &drift.id;
            match &drift.difference {
                Difference::Deleted => _ = changes.insert(drift.index, format!("{id} was deleted")),
                Difference::Changed(paths) => {
                    _ = changes.insert(drift.index, format!("{id} differs in {}", paths.join(", ")))
                }
                Difference::Unknown(status) => self.plan.warnings.push(format!(
                    "{id} of add-on {} may differ from its manifest, and is not repaired: \
                     the API server responds with status {status}",
                    addon.kind.name()
                )),
            }
        }
        let items: Vec<_> = changes.keys().filter_map(|&index| objects.get(index)).collect();
        let manifest = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string().into();
        let reasons: Vec<_> = changes.into_values().map(Reason::without_field).collect();
        (!reasons.is_empty()).then_some((Action::RepairAddon { kind: addon.kind, manifest }, reasons))
    }

    pub(super) fn get_stored_addon(&self, kind: AddonKind) -> Option<&ObservedAddon> {
        self.inputs.observed.api.as_ref()?.addons.get(&kind)
    }

    fn find_addon_change(&self, Addon { kind, manifest }: &Addon) -> Result<Option<(Action, &'static str)>> {
        let stored = self.get_stored_addon(*kind);
        let stored_text = stored.and_then(|stored| stored.manifest.as_deref());
        let is_unchanged = |previous| render::has_equal_addon_inputs(*kind, self.inputs.config, previous);
        let manifest = match (manifest, stored_text) {
            (Manifest::Text(text), _) => text.clone(),
            _ if !self.inputs.history.get_baseline().is_some_and(is_unchanged) => {
                return Err(metadata::create_missing_metadata_error(format!("change the add-on {}", kind.name())));
            }
            (Manifest::NoTemplate, Some(text)) => text.into(),
            (Manifest::NoTemplate, None) => return Ok(None),
        };
        let change = match stored {
            _ if self.inputs.observed.api.is_none() || stored_text.is_none() => "the add-on has no deployment record",
            _ if stored_text != Some(manifest.expose()) => "the manifest has changed",
            Some(stored) if !stored.has_job => "the add-on has no deployment record",
            Some(stored) if !stored.job_is_complete => "the last deployment did not complete",
            _ => return Ok(None),
        };
        Ok(Some((Action::ApplyAddon { kind: *kind, manifest }, change)))
    }
}

/// Returns no objects if the manifest is unknown or invalid. The apply step reports an invalid manifest.
fn parse_objects(addon: &Addon) -> Vec<Value> {
    match &addon.manifest {
        Manifest::Text(yaml) => manifest::parse_manifest(yaml.expose()).unwrap_or_default(),
        Manifest::NoTemplate => vec![],
    }
}

/// Whether the user add-on `earlier` has an object of a kind that it does not define, and that `later` may provide.
/// `later` must then not wait for it, unless both declare one object and their order decides the result.
fn may_depend_on(earlier: &Addon, later: &Addon) -> bool {
    if !earlier.kind.is_user_defined() {
        return false;
    }
    let (objects, later_objects) = (parse_objects(earlier), DeclaredObjects::new(&parse_objects(later)));
    let defined_kinds: Vec<_> = objects.iter().filter_map(manifest::get_defined_kind).collect();
    let mut ids = objects.iter().map(get_declared_id);
    let is_external =
        |id: ObjectId| !manifest::is_built_in_group(&id.group) && !defined_kinds.contains(&(&id.group, &id.kind));
    ids.clone().any(is_external) && !ids.any(|id| id.kind != "Namespace" && later_objects.contains(&id))
}

pub(super) fn get_config_key(kind: AddonKind) -> &'static str {
    match kind {
        AddonKind::Network => "network",
        AddonKind::CoreDns | AddonKind::KubeDns => "dns",
        AddonKind::Nodelocal => "dns.nodelocal",
        AddonKind::Metrics => "monitoring",
        AddonKind::Ingress => "ingress",
        AddonKind::User => "addons",
        AddonKind::UserIncludes => "addons_include",
    }
}
