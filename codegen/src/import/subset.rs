//! Reduces a package to the subset that an SDK uses.

use crate::model::{Definition, Flag, Type, find_reachable_ids};
use crate::{Error, Package, Result};

/// Retains the resources and fields in `selection` with their lookups, or all of them if `selection` is empty.
/// The `Provider` resource, its methods and unreachable types are always removed.
pub fn retain_selection(package: &mut Package, selection: &[String]) -> Result<()> {
    package.resources.remove("Provider");
    package.lookups.retain(|id, _| !id.starts_with("Provider_"));
    let split = |entry: &'_ String| {
        entry.split_once('.').map_or((entry.clone(), None), |(id, key)| (id.to_owned(), Some(key.to_owned())))
    };
    let selection: Vec<_> = selection.iter().map(split).collect();
    let exists = |(id, key): &&(String, Option<String>)| {
        package
            .resources
            .get(id)
            .is_some_and(|resource| key.as_ref().is_none_or(|key| resource.find_field(key).is_some()))
    };
    Error::check_bindings(
        selection
            .iter()
            .filter(|entry| !exists(entry))
            .map(|entry| format!("keep: the package has no resource or field {entry:?}"))
            .collect(),
    )?;
    if !selection.is_empty() {
        for section in [&mut package.resources, &mut package.lookups] {
            section.retain(|id, definition| {
                let name = id.strip_prefix("get").unwrap_or(id);
                let Some(body) = definition.as_struct_mut() else { return false };
                body.fields.retain(|field| {
                    selection.iter().any(|(id, key)| id == name && key.as_ref().is_none_or(|key| *key == field.key))
                });
                !body.fields.is_empty()
            });
        }
    }
    let roots = package
        .resources
        .values()
        .chain(package.lookups.values())
        .flat_map(Definition::list_member_types)
        .flat_map(Type::list_referenced_ids);
    let reachable_ids = find_reachable_ids(&package.types, roots.collect::<Vec<_>>());
    package.types.retain(|id, _| reachable_ids.contains(id));
    Ok(())
}

pub fn copy_secrets(package: &mut Package, mut source: Package) {
    for (section, source_section) in package.sections_mut().into_iter().zip(source.sections_mut()) {
        for (id, definition) in section {
            for field in definition.fields_mut() {
                let source_field = source_section.get(id).and_then(|definition| definition.find_field(&field.key));
                field.flags.extend(
                    source_field.filter(|source_field| source_field.has_flag(Flag::Secret)).map(|_| Flag::Secret),
                );
            }
        }
    }
}
