//! Applies the bindings' overrides to the wire types.

use crate::bindings::{Bindings, TypeBinding, matches_pattern};
use crate::model::{Body, BuilderMode, Definition, Field, Flag, READ_ONLY, Shortcut, Type, Types};
use crate::{Error, Package, Result};

/// Adds the types and fields that are missing from the wire schema. It runs before binding, which can refer to them.
pub fn define_types(types: &mut Types, package: &Package, bindings: &Bindings) -> Result<()> {
    let mut errors = Vec::new();
    for (id, binding) in &bindings.enums {
        types.insert(
            id.clone(),
            Definition { doc: Some(binding.doc.clone()), ..Definition::new(Body::Enum(binding.values.clone())) },
        );
    }
    for (id, binding) in bindings.types.iter().filter(|(_, binding)| binding.new || binding.like.is_some()) {
        match &binding.like {
            _ if types.contains_key(id) => {
                errors.push(format!("types.\"{id}\": the type already exists in the wire schema"))
            }
            Some(like) if !package.types.contains_key(like) => {
                errors.push(format!("types.\"{id}\": the package has no type `{like}`"))
            }
            Some(like) => copy_package_type(types, package, bindings, like, id),
            None => drop(types.insert(id.clone(), Definition::default())),
        }
    }
    for (pattern, binding) in &bindings.types {
        for body in find_matching_types(types, pattern).filter_map(|(_, definition)| definition.as_struct_mut()) {
            for (key, ty) in &binding.fields {
                match body.fields.iter_mut().find(|field| field.key == *key) {
                    Some(field) => field.ty = ty.clone(),
                    None => body.fields.push(Field::new(key, ty.clone())),
                }
            }
        }
    }
    Error::check_bindings(errors)
}

fn find_matching_types<'a>(
    types: &'a mut Types,
    pattern: &'a str,
) -> impl Iterator<Item = (&'a String, &'a mut Definition)> {
    types.iter_mut().filter(move |(id, _)| matches_pattern(pattern, id))
}

fn copy_package_type(types: &mut Types, package: &Package, bindings: &Bindings, source: &str, id: &str) {
    let entries: Vec<_> = bindings.find_package_bindings(source).map(|(_, binding)| binding).collect();
    let excluded_keys: Vec<_> =
        entries.iter().flat_map(|entry| entry.client.values().chain(entry.unused.values())).flatten().collect();
    let mut fields = Vec::new();
    for field in package.types[source].fields().iter().filter(|field| !excluded_keys.contains(&&field.key)) {
        let key = entries.iter().find_map(|entry| entry.fields.get(&field.key)).unwrap_or(&field.key);
        let mut ty = field.ty.clone();
        match ty.get_leaf_mut() {
            Type::Named(nested) => {
                let nested_source = std::mem::replace(nested, format!("{id}/{key}"));
                copy_package_type(types, package, bindings, &nested_source, nested);
            }
            // In Terraform, every number in these types is an integer.
            number @ Type::Float => *number = Type::Int,
            _ => {}
        }
        fields.push(Field::new(key, ty).with_flags([(Flag::Nullable, true)]));
    }
    types.insert(id.to_owned(), Definition { unverified: true, ..Definition::from_fields(fields) });
}

/// Applies the remaining overrides. It runs after binding, so that they take precedence over the package.
pub fn apply_overrides(types: &mut Types, bindings: &Bindings) -> Result<()> {
    let mut errors = Vec::new();
    for (id, name) in &bindings.names {
        match types.get_mut(id) {
            Some(definition) => definition.name.clone_from(name),
            None => errors.push(format!("names: the wire schema has no type `{id}`")),
        }
    }
    for (pattern, binding) in &bindings.types {
        let mut ids = Vec::new();
        for (id, definition) in find_matching_types(types, pattern) {
            let missing = apply_type_binding(definition, binding);
            errors.extend(missing.into_iter().map(|key| format!("types.\"{pattern}\": `{id}` has no field `{key}`")));
            ids.push(id.clone());
        }
        if ids.is_empty() {
            errors.push(format!("types.\"{pattern}\": the pattern matches no type of the wire schema"));
        }
        for (id, (path, builder_mode)) in
            ids.iter().flat_map(|id| list_builder_rules(binding).map(move |rule| (id, rule)))
        {
            let path: Vec<_> = path.split('.').map(str::to_owned).collect();
            if !set_builder_mode(types, id, &path, None, builder_mode) {
                let path = path.join(".");
                errors.push(format!("types.\"{pattern}\": `{id}` has no field `{path}` of a compatible type"));
            }
        }
    }
    Error::check_bindings(errors)
}

fn list_builder_rules(binding: &TypeBinding) -> impl Iterator<Item = (&String, BuilderMode)> {
    let required = binding.required.iter().map(|path| (path, BuilderMode::Required));
    let optional = binding.optional.iter().map(|path| (path, BuilderMode::Optional));
    required
        .chain(optional)
        .chain(binding.defaults.iter().map(|(path, value)| (path, BuilderMode::Defaulted(value.clone()))))
}

/// Applies `binding` to `definition`, and returns the keys of `binding` that `definition` does not have.
fn apply_type_binding(definition: &mut Definition, binding: &TypeBinding) -> Vec<String> {
    let mut missing = Vec::new();
    let mut change = |key: &String, edit: &dyn Fn(&mut Field)| match definition.find_field_mut(key) {
        Some(field) => edit(field),
        None => missing.push(key.clone()),
    };
    let added = [
        (&binding.secret, &[Flag::Secret][..]),
        (&binding.free_form, &[Flag::FreeForm]),
        (&binding.read_only, &READ_ONLY),
        (&binding.write_only, &[Flag::WriteOnly]),
        (&binding.nullable, &[Flag::Nullable]),
        (&binding.dynamic, &[Flag::Dynamic]),
    ];
    for (keys, flags) in added {
        keys.iter().for_each(|key| change(key, &|field| field.flags.extend(flags)));
    }
    binding.not_secret.iter().for_each(|key| change(key, &|field| field.flags.retain(|flag| *flag != Flag::Secret)));
    binding.yaml_keys.iter().for_each(|(key, text)| change(key, &|field| field.yaml_key = Some(text.clone())));
    binding.rust_names.iter().for_each(|(key, text)| change(key, &|field| field.rust.name.clone_from(text)));
    binding.docs.iter().for_each(|(key, text)| change(key, &|field| field.rust.doc = Some(text.clone())));
    for (feature, keys) in &binding.features {
        keys.iter().for_each(|key| change(key, &|field| field.rust.feature = Some(feature.clone())));
    }
    for key in binding.choices.iter().flat_map(|choice| choice.variants.keys()) {
        change(key, &|field| field.rust.builder_mode = BuilderMode::Optional);
    }
    if let Some(body) = definition.as_struct_mut() {
        body.choices.extend(binding.choices.iter().cloned());
    }
    definition.doc = binding.doc.clone().or(definition.doc.take());
    missing
}

/// Sets how the builder of `id` handles the field at `path`. A nested field gets a shortcut called `name`, or by
/// default its key. Returns `false` unless `path` leads through plain structs to a field of a compatible type.
pub fn set_builder_mode(
    types: &mut Types,
    id: &str,
    path: &[String],
    name: Option<&str>,
    builder_mode: BuilderMode,
) -> bool {
    let Some((key, parents)) = path.split_last() else { return false };
    let mut owner = id;
    for parent in parents {
        match types.get(owner).and_then(|definition| definition.find_field(parent)).map(|field| &field.ty) {
            Some(Type::Named(nested)) => owner = nested,
            _ => return false,
        }
    }
    let Some(field) = types.get(owner).and_then(|definition| definition.find_field(key)) else { return false };
    if matches!(&builder_mode, BuilderMode::Defaulted(value) if !field.ty.accepts_default(value, types)) {
        return false;
    }
    let Some(body) = types.get_mut(id).and_then(Definition::as_struct_mut) else { return false };
    let Some(first) = body.fields.iter_mut().find(|field| field.key == path[0]) else { return false };
    if parents.is_empty() {
        first.rust.builder_mode = builder_mode;
        return true;
    }
    if builder_mode != BuilderMode::Optional {
        // Setting the nested field creates its parent.
        first.rust.builder_mode = BuilderMode::Optional;
    }
    match body.shortcuts.iter_mut().find(|shortcut| shortcut.path == path) {
        Some(shortcut) => shortcut.builder_mode = builder_mode,
        None => {
            body.shortcuts.push(Shortcut { name: name.unwrap_or(key).to_owned(), path: path.to_vec(), builder_mode })
        }
    }
    true
}
