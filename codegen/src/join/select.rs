//! Removes the types and fields that are unreachable, or that belong to a disabled feature.

use std::collections::BTreeSet;

use crate::bindings::Bindings;
use crate::model::{Definition, Field, Types, find_reachable_ids, find_reachable_ids_through};
use crate::{Error, Result};

pub fn retain_reachable<'a>(types: &mut Types, roots: impl Iterator<Item = &'a str>) -> Result<()> {
    let reachable_ids = find_reachable_ids(types, roots.collect::<Vec<_>>());
    let missing = reachable_ids.iter().filter(|id| !types.contains_key(*id));
    Error::check_bindings(missing.map(|id| format!("the wire schema has no type `{id}`")).collect())?;
    types.retain(|id, _| reachable_ids.contains(id));
    Ok(())
}

/// Assigns each type to the family `core` if it needs no feature, and otherwise to the first feature that needs it.
pub fn assign_families(types: &mut Types, bindings: &Bindings, enabled: &BTreeSet<String>) {
    let features: Vec<_> = enabled.iter().collect();
    for count in 0..=features.len() {
        let active = &features[..count];
        let feature_roots = active.iter().filter_map(|feature| bindings.features.get(*feature)).flatten();
        let roots = bindings.roots.iter().chain(feature_roots).map(String::as_str);
        let is_active = |field: &Field| field.rust.feature.as_ref().is_none_or(|feature| active.contains(&feature));
        let reachable_ids = find_reachable_ids_through(types, roots, is_active);
        for (id, definition) in types.iter_mut() {
            if definition.family.is_empty() && reachable_ids.contains(id) {
                active.last().map_or("core", |feature| feature.as_str()).clone_into(&mut definition.family);
            }
        }
    }
}

pub fn retain_enabled_features(types: &mut Types, bindings: &Bindings, enabled: &BTreeSet<String>) -> Result<()> {
    for body in types.values_mut().filter_map(Definition::as_struct_mut) {
        body.fields.retain(|field| field.rust.feature.as_ref().is_none_or(|feature| enabled.contains(feature)));
        for choice in &mut body.choices {
            choice.variants.retain(|key, _| body.fields.iter().any(|field| field.key == *key));
        }
        body.choices.retain(|choice| !choice.variants.is_empty());
    }
    let added = bindings.features.iter().filter(|(feature, _)| enabled.contains(*feature)).flat_map(|(_, roots)| roots);
    retain_reachable(types, bindings.roots.iter().chain(added).map(String::as_str))
}
