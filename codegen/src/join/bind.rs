//! Finds the wire location of each package field, and copies the field's attributes to it.

use std::collections::{BTreeMap, BTreeSet};

use super::overrides::set_builder_mode;
use crate::bindings::{Bindings, PackageBinding};
use crate::model::{BuilderMode, Definition, Field, Flag, Type, Types};
use crate::naming::{to_singular, to_snake_case};
use crate::{Error, Package, Result};

/// The binding of each field of each resource, lookup and nested type, by `Type.field`.
pub type Coverage = BTreeMap<String, FieldBinding>;

/// How the bindings handle one package field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldBinding {
    /// The field maps to a value on the wire.
    Bound {
        /// The ID of the wire type that contains the value.
        wire_type: String,
        /// The keys that lead to the value. It is empty if the value is the whole object.
        path: Vec<String>,
    },
    /// The client implements the field itself, as the string describes.
    Client(String),
    /// The field is not used, for this reason.
    Unused(String),
}

pub fn bind_package(types: &mut Types, package: &Package, bindings: &Bindings) -> Result<Coverage> {
    for field in types.values_mut().flat_map(Definition::fields_mut).filter(|field| field.has_flag(Flag::Required)) {
        field.rust.builder_mode = BuilderMode::Required;
    }
    let mut binder = Binder { types, package, bindings, state: BindingState::default() };
    for (section, usage) in [(&package.resources, Usage::Resource), (&package.lookups, Usage::Output)] {
        for (id, definition) in section {
            binder.bind_resource(id, definition, usage);
        }
    }
    binder.propagate_required_fields();
    binder.report_stale_entries();
    Error::check_bindings(binder.state.errors)?;
    Ok(binder.state.coverage)
}

/// How a package type is used, which determines the meaning of its "required" flags.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    Resource,
    NestedInput,
    /// In an output type, "required" only means that the field is always present.
    Output,
}

struct Binder<'a> {
    types: &'a mut Types,
    package: &'a Package,
    bindings: &'a Bindings,
    state: BindingState<'a>,
}

#[derive(Default)]
struct BindingState<'a> {
    coverage: Coverage,
    errors: Vec<String>,
    visited: BTreeSet<(&'a str, Vec<String>, Usage)>,
    /// The entries of the bindings that were used, as pairs of pattern and field.
    used: BTreeSet<(&'a str, &'a str)>,
    /// For each wire type, the required keys of each package type that is bound to it.
    required: BTreeMap<String, Vec<BTreeSet<String>>>,
}

/// The wire location of a package field: `path` under the wire type `root`.
struct WirePath {
    root: String,
    path: Vec<String>,
    /// The owner type and the key of the last struct field on `path`.
    field: Option<(String, String)>,
    ty: Type,
}

impl<'a> Binder<'a> {
    fn bind_resource(&mut self, id: &'a str, definition: &'a Definition, usage: Usage) {
        let entries: Vec<_> = self.bindings.find_package_bindings(id).collect();
        let wire: Vec<_> = entries.iter().flat_map(|(_, entry)| entry.wire.iter().cloned()).collect();
        self.state.used.extend(entries.iter().map(|(pattern, _)| (*pattern, "")));
        let name = id.rsplit('.').next().unwrap_or(id);
        for wire_id in &wire {
            let Some(target) = self.types.get_mut(wire_id) else {
                return self.state.errors.push(format!("package.{name}: the wire schema has no type `{wire_id}`"));
            };
            if usage == Usage::Resource {
                target.terraform_names.insert(self.bindings.format_terraform_name(id));
                if wire.len() == 1 && target.name.is_empty() {
                    name.clone_into(&mut target.name);
                }
            }
        }
        self.bind_struct(id, definition, wire, usage);
    }

    fn bind_struct(&mut self, id: &'a str, definition: &'a Definition, wire: Vec<String>, usage: Usage) {
        if !self.state.visited.insert((id, wire.clone(), usage)) {
            return;
        }
        let entries: Vec<_> = self.bindings.find_package_bindings(id).collect();
        let mut required = BTreeSet::new();
        for field in definition.fields() {
            let label = format!("{id}.{}", field.key);
            if let Some(binding) = self.find_explicit_binding(&entries, &field.key) {
                self.state.coverage.insert(label, binding);
                continue;
            }
            let target = self.find_explicit_target(&entries, &field.key);
            let locations = self.find_wire_paths(&wire, field, target);
            let Some(first) = locations.first() else {
                let search_scope = target.map_or_else(|| format!("in {wire:?}"), |target| format!("at `{target}`"));
                self.state.errors.push(format!("{label} matches no wire field {search_scope}"));
                continue;
            };
            self.state
                .coverage
                .insert(label.clone(), FieldBinding::Bound { wire_type: first.root.clone(), path: first.path.clone() });
            let usage = if field.is_read_only() { Usage::Output } else { usage };
            for location in locations {
                self.copy_attributes(field, &location);
                match usage {
                    Usage::Resource => self.add_to_builder(field, &location, target.is_some()),
                    Usage::NestedInput if field.has_flag(Flag::Required) => {
                        required.extend(location.path.first().cloned())
                    }
                    _ => {}
                }
                self.bind_nested(&label, field, &location, usage);
            }
        }
        if let (Usage::NestedInput, [wire_id]) = (usage, wire.as_slice()) {
            self.state.required.entry(wire_id.clone()).or_default().push(required);
        }
    }

    fn bind_nested(&mut self, label: &str, field: &Field, location: &WirePath, usage: Usage) {
        let Some((id, nested)) = field.ty.get_leaf_id().and_then(|id| self.package.types.get_key_value(id)) else {
            return;
        };
        let usage = match usage {
            // The block maps to the wire object itself, like the driver block of a machine config.
            Usage::Resource if location.path.is_empty() => Usage::Resource,
            Usage::Resource => Usage::NestedInput,
            other => other,
        };
        match location.ty.get_leaf() {
            Type::Named(wire_id) => self.bind_struct(id, nested, vec![wire_id.clone()], usage),
            Type::Any => {}
            _ if nested.as_struct().is_none() => {}
            other => self.state.errors.push(format!("{label} is an object in the package, but `{other}` on the wire")),
        }
    }

    fn find_explicit_binding(&mut self, entries: &[(&'a str, &'a PackageBinding)], key: &str) -> Option<FieldBinding> {
        for &(pattern, entry) in entries {
            let client = entry.client.iter().map(|(reason, keys)| (FieldBinding::Client as fn(_) -> _, reason, keys));
            let unused = entry.unused.iter().map(|(reason, keys)| (FieldBinding::Unused as fn(_) -> _, reason, keys));
            for (binding, reason, keys) in client.chain(unused) {
                if let Some(listed) = keys.iter().find(|listed| *listed == key) {
                    self.state.used.insert((pattern, listed));
                    return Some(binding(reason.clone()));
                }
            }
        }
        None
    }

    fn find_explicit_target(&mut self, entries: &[(&'a str, &'a PackageBinding)], key: &str) -> Option<&'a str> {
        let (pattern, (key, target)) =
            entries.iter().find_map(|&(pattern, entry)| Some((pattern, entry.fields.get_key_value(key)?)))?;
        self.state.used.insert((pattern, key));
        Some(target)
    }

    fn find_wire_paths(&self, wire: &[String], field: &Field, target: Option<&str>) -> Vec<WirePath> {
        let split = |path: &str| path.split('.').filter(|key| !key.is_empty()).map(str::to_owned).collect::<Vec<_>>();
        match target {
            Some(target) if let Some(absolute_target) = target.strip_prefix('@') => {
                let (root, path) = absolute_target.split_once(':').unwrap_or((absolute_target, ""));
                self.resolve_path(root, split(path)).into_iter().collect()
            }
            Some(path) => wire.iter().filter_map(|root| self.resolve_path(root, split(path))).collect(),
            None => wire.iter().filter_map(|root| self.find_similar_key(root, &field.key)).collect(),
        }
    }

    /// Finds a key that equals `name`, ignoring case, punctuation and pluralization.
    fn find_similar_key(&self, root: &str, name: &str) -> Option<WirePath> {
        fn normalize(text: &str) -> impl Iterator<Item = u8> {
            text.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
        }
        let prefixes = || std::iter::once(None).chain(self.bindings.flattened.iter().map(Some));
        [name, &to_singular(name)].iter().flat_map(|name| prefixes().map(move |prefix| (name, prefix))).find_map(
            |(name, prefix)| {
                let parent = self.resolve_path(root, prefix.into_iter().cloned().collect())?;
                let matched_field = self
                    .types
                    .get(parent.ty.get_leaf_id()?)?
                    .fields()
                    .iter()
                    .find(|field| normalize(&field.key).eq(normalize(name)))?;
                self.resolve_path(root, prefix.into_iter().chain([&matched_field.key]).cloned().collect())
            },
        )
    }

    fn resolve_path(&self, root: &str, path: Vec<String>) -> Option<WirePath> {
        self.types.get(root)?;
        let (mut ty, mut field) = (Type::Named(root.to_owned()), None);
        for key in &path {
            ty = match (ty.get_leaf_id(), &ty) {
                (Some(owner), _) => {
                    field = Some((owner.to_owned(), key.clone()));
                    self.types.get(owner)?.find_field(key)?.ty.clone()
                }
                (None, Type::Map(item)) => (**item).clone(),
                (None, Type::Any) => Type::Any,
                (None, _) => return None,
            };
        }
        Some(WirePath { root: root.to_owned(), path, field, ty })
    }

    fn copy_attributes(&mut self, field: &Field, location: &WirePath) {
        // A block that is marked secret is not redacted as a whole, because its fields have their own secret flags.
        let is_block = location
            .ty
            .get_leaf_id()
            .and_then(|id| self.types.get(id))
            .is_some_and(|nested| nested.as_struct().is_some());
        let Some(wire) =
            location.field.as_ref().and_then(|(owner, key)| self.types.get_mut(owner)?.find_field_mut(key))
        else {
            return;
        };
        wire.flags.extend((field.has_flag(Flag::Secret) && !is_block).then_some(Flag::Secret));
        wire.flags.extend((field.has_flag(Flag::Deprecated) && wire.key == field.key).then_some(Flag::Deprecated));
        // Pulumi pluralizes the name of every list, so Terraform's name is either the plural or the singular.
        let name = to_snake_case(&field.key);
        let is_pluralized = matches!(field.ty, Type::List(_)) && name != to_snake_case(&wire.key);
        wire.rust.terraform_names.extend(is_pluralized.then(|| to_singular(&name)));
        wire.rust.terraform_names.insert(name);
    }

    fn add_to_builder(&mut self, field: &Field, location: &WirePath, is_renamed: bool) {
        if field.has_flag(Flag::Required) || location.path.len() > 1 {
            let builder_mode =
                if field.has_flag(Flag::Required) { BuilderMode::Required } else { BuilderMode::Optional };
            set_builder_mode(
                self.types,
                &location.root,
                &location.path,
                is_renamed.then_some(&field.key),
                builder_mode,
            );
        }
    }

    fn propagate_required_fields(&mut self) {
        for (id, key_sets) in std::mem::take(&mut self.state.required) {
            for key in key_sets[0].iter().filter(|key| key_sets.iter().all(|keys| keys.contains(*key))) {
                set_builder_mode(self.types, &id, std::slice::from_ref(key), None, BuilderMode::Required);
            }
        }
    }

    fn report_stale_entries(&mut self) {
        for (pattern, entry) in &self.bindings.package {
            let listed = entry.client.values().chain(entry.unused.values()).flatten().chain(entry.fields.keys());
            for key in listed.map(String::as_str).chain((!entry.wire.is_empty()).then_some("")) {
                if !self.state.used.contains(&(pattern, key)) {
                    self.state
                        .errors
                        .push(format!("package.\"{pattern}\": the package has no such type or field `{key}`"));
                }
            }
        }
    }
}
