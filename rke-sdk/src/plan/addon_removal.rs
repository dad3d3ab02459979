//! The last phase, which deletes the objects of disabled add-ons.

use std::collections::BTreeSet;

use rancher_sdk_core::manifest::{self, Cascades, DEFINITION, LiveObject, ObjectId, VOLUME_CLAIM};
use rancher_sdk_core::model::Secret;

use super::addons::get_config_key;
use super::declared_objects::DeclaredObjects;
use super::planner::Planner;
use super::{Action, Loss, Reason, RiskKind, StepId};
use crate::config::accessors::{AsStr, get_non_empty};
use crate::plan::observed::Inventory;
use crate::render::{self, AddonKind};

/// The API server rejects the deletion of the first three, and the last contains the kubelets' heartbeat Leases.
const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];
/// The Secret that the ingress add-on's own Job creates.
const INGRESS_CERTIFICATE: &str = "Secret ingress-nginx/ingress-nginx-admission";
const MAX_LISTED_OBJECTS: usize = 20;

/// Deletes objects of an add-on.
#[derive(Clone)]
pub(crate) struct AddonRemoval {
    pub kind: AddonKind,
    /// `false` if the add-on stays enabled, and only the objects of a disabled option are deleted.
    pub is_addon_disabled: bool,
    pub objects: Vec<LiveObject>,
    /// The objects that the API server deletes together with `objects`.
    pub cascades: Cascades,
    pub losses: Vec<Loss>,
}

impl Planner<'_> {
    /// Must be called after every other phase, because the removals depend on all existing steps.
    pub(super) fn plan_addon_removals(&mut self) {
        if !self.has_api() {
            return;
        }
        let Some(api) = &self.inputs.observed.api else { return self.warn_about_deferred_removals() };
        let is_obsolete = |kind: AddonKind| kind == AddonKind::Ingress || self.is_addon_disabled(kind);
        let inventories: Vec<_> = (api.addons.iter().filter(|(kind, _)| is_obsolete(**kind)))
            .filter_map(|(kind, stored)| Some((*kind, stored.inventory.as_ref()?)))
            .collect();
        if inventories.is_empty() {
            return;
        }
        let (declared, blocker) = (self.index_current_objects(), self.find_removal_blocker());
        let (mut removals, mut replacements) = (vec![], BTreeSet::new());
        for (kind, inventory) in inventories {
            let description = format!("remove add-on {}", kind.name());
            let (inventory, declared) = match (inventory, &declared) {
                (Ok(inventory), Ok(declared)) => (inventory, declared),
                (Err(reason), _) | (_, Err(reason)) => {
                    self.defer_change(None, description, reason);
                    continue;
                }
            };
            let (removal, reasons) = self.create_removal(kind, inventory, declared);
            match &blocker {
                _ if removal.objects.is_empty() && !removal.is_addon_disabled => {}
                Some(reason) => self.defer_change(None, Action::RemoveAddon(Box::new(removal)), reason),
                None => {
                    replacements.extend(self.list_replacements(&removal));
                    removals.push((removal, reasons));
                }
            }
        }
        if removals.is_empty() {
            return;
        }
        let mut previous = self.join_steps(&[&(0..self.plan.steps.len()).map(StepId).collect::<Vec<_>>()]);
        let waits: Vec<_> = (replacements.into_iter())
            .filter_map(|kind| Some(Action::WaitForAddon { kind, manifest: self.get_current_manifest(kind)? }))
            .collect();
        let waits: Vec<StepId> = waits.into_iter().map(|wait| self.add_step(None, wait, &[&previous])).collect();
        previous.extend(waits);
        if removals.iter().any(|(removal, _)| !removal.objects.is_empty()) {
            let snapshot = self.require_snapshot("add-on removal", &previous);
            previous.extend(snapshot);
        }
        for (removal, reasons) in removals {
            previous =
                vec![self.add_step_with_reasons(None, Action::RemoveAddon(Box::new(removal)), &[&previous], reasons)];
        }
    }

    fn is_addon_disabled(&self, kind: AddonKind) -> bool {
        kind.is_removable() && self.inputs.addons.iter().all(|addon| addon.kind != kind)
    }

    fn warn_about_deferred_removals(&mut self) {
        let was_enabled = |kind: &AddonKind| self.inputs.history.iter_configs().any(|config| kind.is_enabled(config));
        let kinds = AddonKind::ALL.into_iter().filter(|kind| self.is_addon_disabled(*kind)).filter(was_enabled);
        let describe = |kind: AddonKind| {
            format!("add-on {} is disabled, and is not removed until a run in which the API is up", kind.name())
        };
        let warnings: Vec<_> = kinds.map(describe).collect();
        self.plan.add_warnings(warnings);
    }

    fn find_removal_blocker(&self) -> Option<String> {
        self.find_replacement_blocker()
            .or_else(|| self.has_deferred_addon.then(|| "another add-on cannot be applied in this run".into()))
    }

    /// Returns the manifest that the add-on has after this run, or `None` if the add-on is removed.
    fn get_current_manifest(&self, kind: AddonKind) -> Option<Secret> {
        match self.inputs.addons.iter().find(|addon| addon.kind == kind).map(|addon| &addon.manifest) {
            Some(render::Manifest::Text(manifest)) => Some(manifest.clone()),
            _ if self.is_addon_disabled(kind) => None,
            _ => self.get_stored_addon(kind)?.manifest.as_deref().map(Into::into),
        }
    }

    /// Fails if a manifest is invalid, since any object could then be declared in it.
    fn index_current_objects(&self) -> Result<DeclaredObjects, String> {
        let mut objects = render::render_rbac_objects(self.inputs.config);
        for kind in AddonKind::ALL {
            let parsed =
                self.get_current_manifest(kind).map_or(Ok(vec![]), |yaml| manifest::parse_manifest(yaml.expose()));
            objects.extend(parsed.map_err(|error| format!("add-on {} has an {error}", kind.name()))?);
        }
        Ok(DeclaredObjects::new(&objects))
    }

    /// Returns the add-ons that must be ready before `removal`.
    fn list_replacements(&self, removal: &AddonRemoval) -> Vec<AddonKind> {
        let is_serving = removal.objects.iter().any(|object| object.workload.is_some_and(|pods| pods.is_serving));
        // A built-in add-on has no data, so with no available pod there is no service to lose.
        if removal.objects.is_empty() || !removal.kind.is_user_defined() && !is_serving {
            return vec![];
        }
        let applied = self.plan.steps.iter().filter_map(|step| match step.action {
            Action::ApplyAddon { kind, .. } | Action::RepairAddon { kind, .. } => Some(kind),
            _ => None,
        });
        // A previous run may have applied the replacement, and then timed out waiting for it.
        let successor = match removal.kind {
            AddonKind::CoreDns => Some(AddonKind::KubeDns),
            AddonKind::KubeDns => Some(AddonKind::CoreDns),
            AddonKind::User => Some(AddonKind::UserIncludes),
            AddonKind::UserIncludes => Some(AddonKind::User),
            AddonKind::Ingress => Some(AddonKind::Ingress),
            AddonKind::Network | AddonKind::Nodelocal | AddonKind::Metrics => None,
        };
        // A built-in add-on can replace a service, but not a user add-on that runs none.
        applied
            .filter(|kind| removal.is_addon_disabled && (is_serving || kind.is_user_defined()))
            .chain(successor)
            .collect()
    }

    fn create_removal(
        &self,
        kind: AddonKind,
        inventory: &Inventory,
        declared: &DeclaredObjects,
    ) -> (AddonRemoval, Vec<Reason>) {
        let is_retained = |object: &&LiveObject| {
            declared.requires(object)
                || inventory.cascades.get(&object.id).into_iter().flatten().any(|id| declared.contains(id))
                || object.id.has_kind("Namespace") && SYSTEM_NAMESPACES.contains(&object.id.name.as_str())
        };
        let (retained, objects): (Vec<_>, Vec<_>) = inventory.objects.iter().partition(is_retained);
        let cascades = objects.iter().filter_map(|object| inventory.cascades.get_key_value(&object.id));
        let mut removal = AddonRemoval {
            kind,
            is_addon_disabled: self.is_addon_disabled(kind),
            cascades: cascades.map(|(id, contents)| (id.clone(), contents.clone())).collect(),
            objects: objects.into_iter().cloned().collect(),
            losses: vec![],
        };
        removal.losses = list_losses(&removal, self.is_removal_requested(kind));
        let mut reasons = vec![Reason::new("disabled in the config", Some(get_config_key(kind)))];
        reasons.extend(removal.objects.iter().map(|object| Reason::without_field(format!("delete {}", object.id))));
        reasons.extend(
            retained.iter().map(|object| Reason::without_field(format!("keep {}, which is still in use", object.id))),
        );
        (removal, reasons)
    }

    /// Whether an explicit value in the config disables the add-on, as opposed to an omitted key.
    fn is_removal_requested(&self, kind: AddonKind) -> bool {
        let declared = self.inputs.declared;
        match kind {
            AddonKind::CoreDns | AddonKind::KubeDns => get_non_empty(&declared.dns().provider).is_some(),
            AddonKind::Nodelocal => {
                declared.dns().provider.as_str_or_empty() == "none"
                    || declared.nodelocal().ip_address.as_deref() == Some("")
            }
            AddonKind::Metrics => declared.monitoring().provider.as_str_or_empty() == "none",
            AddonKind::Ingress if self.is_addon_disabled(kind) => {
                declared.ingress().provider.as_str_or_empty() == "none"
            }
            // Kubernetes 1.21 changes the default of `default_backend`.
            AddonKind::Ingress => {
                declared.ingress().default_backend == Some(false) || self.is_default_backend_dropped()
            }
            AddonKind::Network | AddonKind::User | AddonKind::UserIncludes => false,
        }
    }

    fn is_default_backend_dropped(&self) -> bool {
        self.inputs.history.completed.as_ref().is_some_and(|previous| !previous.version().is_at_least(21))
    }
}

fn list_losses(removal: &AddonRemoval, is_requested: bool) -> Vec<Loss> {
    let addon_ids: BTreeSet<&ObjectId> = removal.objects.iter().map(|object| &object.id).collect();
    if addon_ids.is_empty() {
        return vec![];
    }
    let name = removal.kind.name();
    let description = format!("add-on {name} loses {}", format_objects(&addon_ids));
    let mut losses = vec![Loss::new(RiskKind::Addon, name, description).with_requested(is_requested)];
    for &id in &addon_ids {
        let risk = match id {
            _ if id.has_kind("Namespace") => RiskKind::Namespace,
            _ if id.has_kind(DEFINITION) => RiskKind::CustomResourceDefinition,
            _ => continue,
        };
        let is_ingress_certificate =
            |id: &ObjectId| removal.kind == AddonKind::Ingress && id.to_string() == INGRESS_CERTIFICATE;
        let contents = removal.cascades.get(id).into_iter().flatten();
        let foreign: BTreeSet<_> =
            contents.filter(|id| !addon_ids.contains(id) && !is_ingress_certificate(id)).collect();
        let description = if foreign.is_empty() {
            format!("{id} is deleted")
        } else {
            format!("{id} is deleted, and with it {}", format_objects(&foreign))
        };
        losses.push(Loss::new(risk, &id.name, description).with_requested(is_requested && foreign.is_empty()));
    }
    let deleted: BTreeSet<&ObjectId> = addon_ids.iter().copied().chain(removal.cascades.values().flatten()).collect();
    let volumes = deleted.into_iter().filter(|id| id.has_kind(VOLUME_CLAIM) || id.has_kind("PersistentVolume"));
    losses.extend(volumes.map(|id| {
        let description = format!("{id} is deleted, and no etcd snapshot contains the volume's data");
        Loss::new(RiskKind::Volume, id.get_qualified_name(), description)
    }));
    losses
}

/// Lists up to [`MAX_LISTED_OBJECTS`] of `ids`, followed by the number of the others.
pub(crate) fn format_objects(ids: &BTreeSet<&ObjectId>) -> String {
    let names: Vec<_> = ids.iter().take(MAX_LISTED_OBJECTS).map(ToString::to_string).collect();
    match ids.len() - names.len() {
        0 => names.join(", "),
        unlisted_count => format!("{} and {unlisted_count} more objects", names.join(", ")),
    }
}
