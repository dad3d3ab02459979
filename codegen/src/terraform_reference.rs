//! Lists where each argument of a Terraform resource is in an SDK's models, for the manual's reference page.

use std::collections::BTreeMap;
use std::path::Path;

use crate::join::{Coverage, Inputs};
use crate::model::{Definition, Field, Type, Types};
use crate::naming::{to_ident, to_pascal_case, to_singular, to_snake_case};
use crate::{FieldBinding, Package, Result};

/// A Terraform argument that is a block, that has another name, type or unit in Rust, or that has no field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TerraformArgument {
    /// The dotted path in the resource, such as `resource_quota.project_limit`.
    pub path: String,
    /// The struct that has the first of `setters`, unless that is the struct of the enclosing block.
    pub owner: Option<String>,
    /// The builder methods that lead to the value, each with the type that it takes. A map's key has no type.
    pub setters: Vec<(String, String)>,
    /// Why the argument has no field, or the description of the field.
    pub note: Option<String>,
}

/// Returns the arguments that a user cannot derive from Terraform's documentation, by resource name, for the SDK whose
/// inputs are in `directory`.
pub fn list_terraform_arguments(directory: impl AsRef<Path>) -> Result<BTreeMap<String, Vec<TerraformArgument>>> {
    let inputs = Inputs::load(directory.as_ref())?;
    let (package, features) = (inputs.package.clone(), inputs.list_features());
    let names: Vec<_> = package.resources.keys().map(|id| inputs.bindings.format_terraform_name(id)).collect();
    let (joined, coverage) = inputs.join(&features)?;
    let lister = ArgumentLister { package: &package, types: &joined.types, coverage: &coverage };
    let arguments = package.resources.iter().map(|(id, resource)| lister.list_block_arguments(id, resource, "", None));
    Ok(names.into_iter().zip(arguments).collect())
}

struct ArgumentLister<'a> {
    package: &'a Package,
    types: &'a Types,
    coverage: &'a Coverage,
}

impl ArgumentLister<'_> {
    /// `block_type` is the wire type of the block `id`, or `None` for a resource.
    fn list_block_arguments(
        &self,
        id: &str,
        block: &Definition,
        prefix: &str,
        block_type: Option<&str>,
    ) -> Vec<TerraformArgument> {
        let mut arguments = Vec::new();
        for field in block.fields().iter().filter(|field| !field.is_read_only()) {
            let name = to_snake_case(&field.key);
            let (wire_type, wire_path) = match self.coverage.get(&format!("{id}.{}", field.key)) {
                Some(FieldBinding::Bound { wire_type, path }) => (wire_type, path),
                Some(FieldBinding::Client(reason) | FieldBinding::Unused(reason)) => {
                    let (path, note) = (format!("{prefix}{name}"), Some(reason.clone()));
                    arguments.push(TerraformArgument { path, note, ..TerraformArgument::default() });
                    continue;
                }
                None => continue,
            };
            let (setters, target) = self.resolve_setters(wire_type, wire_path);
            let value_type = target.map_or_else(|| Type::Named(wire_type.clone()), |target| target.ty.clone());

            // Pulumi pluralizes the name of every list, and Terraform's name is usually that of the wire key.
            let is_pluralized = matches!(field.ty, Type::List(_))
                && target.is_some_and(|target| to_snake_case(&target.key) == to_singular(&name));
            let name = if is_pluralized { to_singular(&name) } else { name };
            let path = format!("{prefix}{name}");
            let nested = field.ty.get_leaf_id().and_then(|id| self.package.types.get_key_value(id));
            let has_same_name = matches!(&setters[..], [(setter, _)] if setter.trim_start_matches("r#") == name);
            let note = target.filter(|_| nested.is_none()).and_then(|target| target.rust.doc.clone());
            // A difference of unit is known only to the field's description.
            let has_other_unit = note.as_ref().is_some_and(|note| note.contains("Terraform"));
            if nested.is_some()
                || !has_same_name
                || has_other_unit
                || !self.accepts_same_literal(&field.ty, &value_type)
            {
                let is_other_type = setters.is_empty() || block_type.is_some_and(|block_type| block_type != wire_type);
                let owner = is_other_type.then(|| self.types[wire_type].name.clone());
                arguments.push(TerraformArgument { path: path.clone(), owner, setters, note });
            }
            if let (Some((id, nested)), Some(nested_type)) = (nested, value_type.get_leaf_id()) {
                arguments.extend(self.list_block_arguments(id, nested, &format!("{path}."), Some(nested_type)));
            }
        }
        arguments
    }

    /// Returns the setters that lead to `path` in `wire_type`, and the last struct field on that path.
    fn resolve_setters(&self, wire_type: &str, path: &[String]) -> (Vec<(String, String)>, Option<&Field>) {
        let (mut setters, mut target) = (Vec::new(), None);
        let mut owner = self.types.get(wire_type).and_then(Definition::as_struct);
        let shortcut = owner.and_then(|body| body.shortcuts.iter().find(|shortcut| shortcut.path == path));
        for key in path {
            let Some((body, field)) = owner.and_then(|body| Some((body, body.fields.iter().find(|f| f.key == *key)?)))
            else {
                setters.push((format!("{key:?}"), String::new()));
                continue;
            };
            let name = body.find_choice(field).map_or(&field.rust.name, |choice| &choice.field);
            setters.push((to_ident(name).to_string(), self.format_type(&field.ty)));
            target = Some(field);
            owner = field.ty.get_leaf_id().and_then(|id| self.types.get(id)?.as_struct());
        }
        if let (Some(shortcut), Some(field)) = (shortcut, target) {
            setters = vec![(to_ident(&shortcut.name).to_string(), self.format_type(&field.ty))];
        }
        (setters, target)
    }

    /// Returns whether a value that Terraform accepts for `argument` can be passed to a setter of the type `value`.
    fn accepts_same_literal(&self, argument: &Type, value: &Type) -> bool {
        match (argument, value) {
            (Type::List(argument), Type::List(value)) | (Type::Map(argument), Type::Map(value)) => {
                self.accepts_same_literal(argument, value)
            }
            (Type::Float | Type::Int, Type::Int | Type::QuotedInt | Type::IntOrString) => true,
            (Type::String, Type::IntOrString) | (Type::Any, Type::String) => true,
            (Type::String, Type::Named(id)) => self.types[id].as_struct().is_none(),
            _ => argument == value,
        }
    }

    fn format_type(&self, ty: &Type) -> String {
        match ty {
            Type::List(item) => format!("Vec<{}>", self.format_type(item)),
            Type::Map(item) => format!("BTreeMap<String, {}>", self.format_type(item)),
            Type::Named(id) => self.types[id].name.clone(),
            Type::Bool => "bool".to_owned(),
            Type::Int | Type::QuotedInt => "i64".to_owned(),
            Type::Float => "f64".to_owned(),
            Type::String | Type::IntOrString => to_pascal_case(&ty.to_string()),
            Type::Any | Type::Union(_) => "serde_json::Value".to_owned(),
        }
    }
}
