//! Assigns every module, type and field a Rust name that is unique in its scope.

use std::collections::BTreeMap;

use crate::model::{Body, Definition, Struct, Type, Types};
use crate::naming::{Scope, to_pascal_case, to_singular, to_snake_case};

/// Merges inline enums into one type if more than two structs declare the same values under the same key.
pub fn merge_identical_enums(types: &mut Types) {
    let mut by_key = BTreeMap::<&str, Vec<(&String, &Definition)>>::new();
    for (id, definition) in types.iter().filter(|(_, definition)| matches!(definition.body, Body::Enum(_))) {
        if let Some((_, key)) = id.rsplit_once('/') {
            by_key.entry(key).or_default().push((id, definition));
        }
    }
    let mut shared = BTreeMap::new();
    for (key, candidates) in by_key {
        if candidates.len() > 2
            && candidates.iter().all(|(_, candidate)| candidate.body == candidates[0].1.body)
            && !types.contains_key(key)
        {
            shared.extend(candidates.into_iter().map(|(id, _)| (id.clone(), key.to_owned())));
        }
    }
    for (id, key) in &shared {
        let definition = types.remove(id).unwrap_or_default();
        types.insert(key.clone(), definition);
    }
    for field in types.values_mut().flat_map(Definition::fields_mut) {
        if let Type::Named(id) = field.ty.get_leaf_mut()
            && let Some(key) = shared.get(id)
        {
            id.clone_from(key);
        }
    }
}

pub fn assign_names(types: &mut Types) {
    // Explicit names are allocated first. In ID order, a parent precedes its inline types.
    let mut ids: Vec<_> = types.keys().cloned().collect();
    ids.sort_by_key(|id| types[id].name.is_empty());
    let mut modules = Modules::default();
    let mut scopes = BTreeMap::<Vec<String>, Scope>::new();
    // typed-builder refers to these traits by unqualified name.
    let reserved = || Scope::with_reserved(&["Clone", "Default", "Into"]);
    for id in ids {
        let preferred_name = derive_preferred_name(types, &id);
        let Some(definition) = types.get_mut(&id) else { continue };
        definition.module = modules.resolve_rust_path(&definition.module);
        let list_related_names =
            |name: &str| vec![name.to_owned(), format!("{name}Builder"), format!("{name}RequiredFields")];
        definition.name = scopes
            .entry(definition.module.clone())
            .or_insert_with(reserved)
            .allocate_with_related(&preferred_name, list_related_names);
        if let Some(body) = definition.as_struct_mut() {
            assign_field_names(body);
        }
    }
}

fn derive_preferred_name(types: &Types, id: &str) -> String {
    if !types[id].name.is_empty() {
        return to_pascal_case(&types[id].name);
    }
    let mut splits = id.rmatch_indices('/').map(|(index, _)| (&id[..index], &id[index + 1..]));
    match splits.find_map(|(parent, key)| Some((types.get(parent)?, key))) {
        Some((parent, key)) => {
            let is_collection =
                parent.find_field(key).is_some_and(|field| matches!(field.ty, Type::List(_) | Type::Map(_)));
            format!("{}{}", parent.name, to_pascal_case(&if is_collection { to_singular(key) } else { key.to_owned() }))
        }
        None => to_pascal_case(id),
    }
}

fn assign_field_names(body: &mut Struct) {
    // A builder has a method for each field, in addition to `build` and `clone`.
    let mut scope = Scope::with_reserved(&["extra", "build", "clone"]);
    let list_related_names = |name: &str| {
        vec![name.to_owned(), format!("with_{name}()"), format!("clear_{name}()"), format!("{name}_mut()")]
    };
    for choice in &mut body.choices {
        choice.field = scope.allocate_with_related(&to_snake_case(&choice.field), list_related_names);
    }
    for field in &mut body.fields {
        let preferred_name = if field.rust.name.is_empty() { &field.key } else { &field.rust.name };
        field.rust.name = scope.allocate_with_related(&to_snake_case(preferred_name), list_related_names);
    }
    for shortcut in &mut body.shortcuts {
        shortcut.name = scope.allocate_with_related(&to_snake_case(&shortcut.name), list_related_names);
    }
}

#[derive(Default)]
struct Modules {
    rust_paths: BTreeMap<Vec<String>, Vec<String>>,
    scopes: BTreeMap<Vec<String>, Scope>,
}

impl Modules {
    fn resolve_rust_path(&mut self, module: &[String]) -> Vec<String> {
        let Some((last, parent)) = module.split_last() else { return Vec::new() };
        if !self.rust_paths.contains_key(module) {
            let mut path = self.resolve_rust_path(parent);
            // These names are used by the generated crate itself, or are special as file names.
            let reserved = || Scope::with_reserved(&["runtime", "lib", "main", "mod"]);
            path.push(self.scopes.entry(parent.to_vec()).or_insert_with(reserved).allocate(&to_snake_case(last)));
            self.rust_paths.insert(module.to_vec(), path);
        }
        self.rust_paths[module].clone()
    }
}
