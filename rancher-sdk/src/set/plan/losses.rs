//! Computes the losses that a deletion causes, without I/O.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::error::build_rejection_error;
use crate::resource::hosted::HOSTED_OPERATORS;
use crate::resource::{Cascade, ResourceKind};
use crate::set::observe::dependents::{Dependent, Relation};
use crate::set::ownership::{Owner, format_pointer};
use crate::set::step::{Intent, Step, StoredObject, get_uid};
use crate::set::usage::UsageKey;
use crate::{Loss, LossKind, Result, object};

/// Whether a management cluster was generated from an RKE2 or K3s `ClusterV2`, which is deleted along with it.
pub(in crate::set) fn is_generated_from_cluster_v2(cluster: &Value) -> bool {
    object::get_annotation(cluster, "provisioning.cattle.io/administrated") == Some("true")
}

/// Returns the losses of the machines or volume that the object of `step` itself represents.
///
/// `destroy` implicitly approves the loss of what the declaration created. Pruning approves nothing, because it
/// results from an omission.
pub(super) fn list_own_losses(step: &Step) -> Vec<Loss> {
    let Some(stored) = &step.stored else { return Vec::new() };
    let (name, is_destroy) = (step.get_name(), step.intent == Intent::Destroy);
    let create_machine_loss = |loss_name: &str, description: String, is_declared: bool| {
        Loss::new(LossKind::MachineDeletion, loss_name, description).with_requested(is_destroy && is_declared)
    };
    match step.endpoint.resource.rules.cascade {
        _ if step.endpoint.resource.get_kind() == ResourceKind::HelmRelease => list_release_losses(stored),
        Cascade::ProvisionedCluster => {
            let owner = step.get_owner();
            let record = owner.as_ref().and_then(Owner::get_record);
            let pools = stored["spec"]["rkeConfig"]["machinePools"].as_array().into_iter().flatten();
            let create_pool_loss = |pool_name: &str| {
                let pointer = format_pointer(&["spec", "rkeConfig", "machinePools", pool_name, "name"]);
                let is_declared = record.is_some_and(|record| record.fields.contains(&pointer));
                let loss_name = format!("{}/{pool_name}", object::get_name(stored).unwrap_or_default());
                create_machine_loss(
                    &loss_name,
                    format!("deletes the machines of pool {pool_name} of {name}"),
                    is_declared,
                )
            };
            pools.filter_map(|pool| pool["name"].as_str()).map(create_pool_loss).collect()
        }
        Cascade::ClusterContents => {
            let spec = stored.get("spec").unwrap_or(stored);
            let mut hosted_configs = HOSTED_OPERATORS.iter().map(|operator| &spec[operator.cluster_key]);
            let is_hosted = hosted_configs.any(|config| config.is_object() && config["imported"] != true);
            let is_provisioned = is_generated_from_cluster_v2(stored);
            let has_machines = is_hosted || is_provisioned || spec["rancherKubernetesEngineConfig"].is_object();
            let loss = || create_machine_loss(&name.name, format!("deletes the machines of {name}"), !is_provisioned);
            has_machines.then(loss).into_iter().collect()
        }
        Cascade::Machines => vec![create_machine_loss(&name.name, format!("deletes the machines of {name}"), true)],
        Cascade::Volume => {
            vec![
                Loss::new(LossKind::Volume, &name.name, format!("deletes the data of {name}"))
                    .with_requested(is_destroy),
            ]
        }
        Cascade::None
        | Cascade::ProjectNamespaces
        | Cascade::NamespaceContents
        | Cascade::UserResources
        | Cascade::RoleTemplateBindings
        | Cascade::GlobalRoleBindings
        | Cascade::TemplateRevisions
        | Cascade::DriverObjects
        | Cascade::SecretCopies
        | Cascade::CustomResources
        | Cascade::OwnedObjects => Vec::new(),
    }
}

/// The objects that one deletion cascades to, and the resulting losses.
#[derive(Default)]
pub(in crate::set) struct Collateral {
    pub objects: Vec<StoredObject>,
    pub losses: Vec<Loss>,
}

/// Classifies the `dependents` of the object of `step`. Fails if one forbids the deletion regardless of approval.
///
/// `declared` has the steps of the objects that are to exist, by UID.
pub(in crate::set) fn assess_dependents(
    set_name: &str,
    step: &Step,
    dependents: Vec<Dependent>,
    declared: &HashMap<&str, &Step>,
) -> Result<Collateral> {
    let key = step.stored.as_ref().and_then(|stored| UsageKey::from_object(&step.endpoint, stored));
    let is_moved_out = |object: &StoredObject| {
        let member = declared.get(get_uid(&object.value)).filter(|member| member.error.is_none());
        member.is_some_and(|member| key.as_ref().is_some_and(|key| !member.used_keys.contains(key)))
    };
    let is_namespace =
        |dependent: &&Dependent| dependent.object.endpoint.resource.get_kind() == ResourceKind::Namespace;
    let is_created_by_set = |object: &StoredObject| {
        let owner = Owner::read(&object.endpoint, &object.value);
        owner.is_some_and(|owner| owner.get_set_name() == set_name && owner.is_creator())
    };
    let (mut moved_namespaces, mut foreign_namespaces) = (HashSet::new(), HashSet::new());
    for Dependent { object, .. } in dependents.iter().filter(is_namespace) {
        let name = object::get_id(&object.value).unwrap_or_default().to_owned();
        if is_moved_out(object) {
            moved_namespaces.insert(name);
        } else if !is_created_by_set(object) {
            foreign_namespaces.insert(name);
        }
    }
    let mut collateral = Collateral::default();
    for Dependent { object, relation } in dependents {
        let namespace = object::get_string(&object.value, "/metadata/namespace").unwrap_or_default();
        let can_move = relation == Relation::Consumer || object.endpoint.resource.get_kind() == ResourceKind::Namespace;
        if moved_namespaces.contains(namespace) || (can_move && is_moved_out(&object)) {
            continue;
        }
        let (name, owner) = (object.get_name(), Owner::read(&object.endpoint, &object.value));
        if relation == Relation::Consumer || declared.contains_key(get_uid(&object.value)) {
            return Err(build_rejection_error(format!("{name} still uses {}", step.get_name())));
        }
        if owner.as_ref().is_some_and(Owner::is_protected) {
            return Err(build_rejection_error(format!("the server would also delete {name}, which is protected")));
        }
        let loss_kind = match owner.filter(|owner| owner.get_set_name() == set_name) {
            _ if matches!(object.endpoint.resource.rules.cascade, Cascade::Volume) => Some(LossKind::Volume),
            // The approval of a namespace covers its contents, except volumes.
            _ if relation == Relation::Attachment || foreign_namespaces.contains(namespace) => None,
            Some(owner) if owner.is_creator() => None,
            Some(_) => Some(LossKind::AdoptedObject),
            None => Some(LossKind::ForeignObject),
        };
        let description = format!("the server also deletes {name}");
        collateral.losses.extend(loss_kind.map(|kind| Loss::new(kind, &name.name, description)));
        collateral.objects.push(object);
    }
    Ok(collateral)
}

/// Returns the steps of the stored objects that are to exist, by UID.
pub(in crate::set) fn index_declared_steps(steps: &[Step]) -> HashMap<&str, &Step> {
    let declared = steps.iter().filter(|step| step.intent == Intent::Apply);
    declared.filter_map(|step| Some((step.get_uid()?, step))).collect()
}

/// Returns the losses of uninstalling `app`: its objects that contain data, or that other objects are deleted with.
fn list_release_losses(app: &Value) -> Vec<Loss> {
    let create_loss = |resource: &Value| {
        let (kind_name, name) = (resource["kind"].as_str()?, resource["name"].as_str()?);
        let (loss_kind, name) = match kind_name {
            "PersistentVolume" => (LossKind::Volume, name.to_owned()),
            "PersistentVolumeClaim" => {
                let namespace =
                    resource["namespace"].as_str().filter(|name| !name.is_empty()).or(object::get_namespace(app))?;
                (LossKind::Volume, format!("{namespace}/{name}"))
            }
            "CustomResourceDefinition" | "Namespace" => (LossKind::ForeignObject, name.to_owned()),
            _ => return None,
        };
        Some(Loss::new(loss_kind, &name, format!("Helm also deletes the {kind_name} {name}, with its contents")))
    };
    app["spec"]["resources"].as_array().into_iter().flatten().filter_map(create_loss).collect()
}
