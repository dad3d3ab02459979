//! Reads the server state that a plan is computed from. This module sends no write.

pub(super) mod dependents;
mod index;
pub(super) mod inventory;
mod kubernetes_list;
pub(super) mod members;
pub(super) mod undeclared;

use std::collections::BTreeSet;

use inventory::Inventory;

use super::name::{DisplayNames, NAMED_REFERENCES};
use super::reference::{ReferenceTarget, is_placeholder};
use super::schedule::run_concurrently;
use super::step::Step;
use super::{Action, ObjectName};
use crate::error::ignore_not_found;
use crate::resource::ResourceKind;
use crate::{Result, object};

/// Reads the names in the setting `system-namespaces`, which Rancher and its charts depend on.
pub(super) async fn read_system_namespaces(inventory: &Inventory) -> Result<BTreeSet<String>> {
    let setting =
        ignore_not_found(inventory.get(&inventory.get_norman_endpoint("setting"), "system-namespaces").await)?;
    let names = setting.as_deref().and_then(|setting| object::get_string(setting, "/value")).unwrap_or_default();
    Ok(names.split(',').map(|name| name.trim().to_owned()).collect())
}

/// Reads the names of the users, projects and roles whose IDs the plan shows. Omits a name that cannot be read.
pub(super) async fn read_display_names(inventory: &Inventory, steps: &[Step], concurrency: usize) -> DisplayNames {
    let mut names = DisplayNames::new();
    let has_display_name = |step: &&Step| {
        matches!(
            step.endpoint.resource.get_kind(),
            ResourceKind::User | ResourceKind::Project | ResourceKind::RoleTemplate | ResourceKind::GlobalRole
        )
    };
    for step in steps.iter().filter(has_display_name) {
        let id = step.get_id().map(str::to_owned);
        let id = id.unwrap_or_else(|| ReferenceTarget::new(&step.endpoint, &step.object, None).format_placeholder());
        names.insert(id, step.get_name().name);
    }
    let mut missing = BTreeSet::new();
    for step in steps.iter().filter(|step| step.action != Action::None) {
        for value in std::iter::once(&step.object).chain(step.cascade.iter().map(|dependent| &dependent.value)) {
            for (key, type_name, generated_prefix) in NAMED_REFERENCES {
                let is_generated = |id: &&str| !id.is_empty() && id.starts_with(generated_prefix);
                let id = value[key].as_str().filter(is_generated).filter(|id| !is_placeholder(id));
                missing.extend(id.filter(|&id| !names.contains_key(id)).map(|id| (type_name, id)));
            }
        }
    }
    let reads = missing.into_iter().map(|(type_name, id)| read_display_name(inventory, type_name, id)).collect();
    names.extend(run_concurrently(reads, concurrency).await.into_iter().flatten());
    names
}

async fn read_display_name(inventory: &Inventory, type_name: &'static str, id: &str) -> Option<(String, String)> {
    let endpoint = inventory.get_norman_endpoint(type_name);
    let stored = endpoint.get(id).await.ok()?;
    Some((id.to_owned(), ObjectName::new(&endpoint, &stored).name))
}
