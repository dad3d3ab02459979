//! Pulumi packages, which define the resources and fields that Terraform exposes.

mod json_schema;
#[cfg(feature = "typescript")]
mod typescript;
#[cfg(feature = "yaml")]
mod yaml;

use std::path::Path;

use crate::model::{Body, Definition, Field, Flag, Type, Types, find_reachable_ids};
use crate::{Diagnostic, Error, Result, files};

/// The maximum nesting depth of lists, maps, unions and namespaces.
const MAX_DEPTH: usize = 100;

/// The key of the field that contains a function's result, unless the result is an object.
const RESULT_KEY: &str = "result";

/// The definitions of one Pulumi package.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Package {
    pub(crate) name: String,
    /// Each resource has its inputs as fields, and its output-only properties as read-only fields.
    pub(crate) resources: Types,
    /// Functions such as `getCluster`, and methods as `Resource_method`. Their results are read-only fields.
    pub(crate) lookups: Types,
    pub(crate) types: Types,
    /// TypeScript declarations do not mark secrets, and do not distinguish integers from floats.
    pub(crate) from_typescript: bool,
    pub(crate) unrepresented: Vec<Diagnostic>,
}

enum Format {
    Json,
    Yaml,
    Npm,
}

impl Format {
    fn from_path(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        if path.is_dir() || name.ends_with(".tgz") || name.ends_with(".tar.gz") {
            return Self::Npm;
        }
        match name.trim_end_matches(".gz").rsplit('.').next() {
            Some("yaml" | "yml") => Self::Yaml,
            _ => Self::Json,
        }
    }
}

impl Package {
    /// Reads a Pulumi schema in JSON or YAML, optionally gzipped, or an npm package as an archive or a directory.
    /// The file name selects the format. YAML requires the feature `yaml`, and an npm package `typescript`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut package = match Format::from_path(path) {
            Format::Json => json_schema::parse_package(path, &files::read_json_text(path)?)?,
            #[cfg(feature = "yaml")]
            Format::Yaml => json_schema::parse_package(path, &yaml::read_as_json(path)?)?,
            #[cfg(not(feature = "yaml"))]
            Format::Yaml => return Err(Error::from_invalid_input(path, None, "YAML requires the feature `yaml`")),
            #[cfg(feature = "typescript")]
            Format::Npm => typescript::read_package(path)?,
            #[cfg(not(feature = "typescript"))]
            Format::Npm => {
                return Err(Error::from_invalid_input(path, None, "an npm package requires the feature `typescript`"));
            }
        };
        if package.resources.is_empty() && package.lookups.is_empty() && package.types.is_empty() {
            return Err(Error::from_invalid_input(
                path,
                None,
                "not a Pulumi package: it has no resource, function or type",
            ));
        }
        package.normalize_fields();
        package.relax_output_types();
        package.unrepresented.sort();
        package.unrepresented.dedup();
        Ok(package)
    }

    /// The package's name, such as `rancher2`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns whether the package was read from TypeScript declarations, which do not mark secrets.
    pub fn is_from_typescript(&self) -> bool {
        self.from_typescript
    }

    /// A warning for each declaration that is omitted, and for each field whose value is untyped JSON because its type has no
    /// Rust representation.
    pub fn unrepresented(&self) -> &[Diagnostic] {
        &self.unrepresented
    }

    pub(crate) fn sections_mut(&mut self) -> [&mut Types; 3] {
        [&mut self.resources, &mut self.lookups, &mut self.types]
    }

    /// Adds the definitions and fields that only `other` has.
    pub(crate) fn merge_missing(&mut self, mut other: Self) {
        for (target, source) in self.sections_mut().into_iter().zip(other.sections_mut()) {
            for (id, definition) in std::mem::take(source) {
                let target = target.entry(id).or_insert_with(|| definition.clone());
                let missing: Vec<_> = definition
                    .fields()
                    .iter()
                    .filter(|field| target.find_field(&field.key).is_none())
                    .cloned()
                    .collect();
                if let Some(body) = target.as_struct_mut() {
                    body.fields.extend(missing);
                }
            }
        }
    }

    /// Removes [`Flag::Required`] in output-only types, where it means "always present" and must not affect a builder.
    fn relax_output_types(&mut self) {
        let find_reachable = |read_only: bool| {
            let fields = self.resources.values().chain(self.lookups.values()).flat_map(Definition::fields);
            find_reachable_ids(
                &self.types,
                fields
                    .filter(|field| field.is_read_only() == read_only)
                    .flat_map(|field| field.ty.list_referenced_ids()),
            )
        };
        let (inputs, outputs) = (find_reachable(false), find_reachable(true));
        for (_, definition) in self.types.iter_mut().filter(|(id, _)| outputs.contains(*id) && !inputs.contains(*id)) {
            definition.fields_mut().iter_mut().for_each(|field| field.flags.retain(|flag| *flag != Flag::Required));
        }
    }

    /// Simplifies unions, and merges each output field into the input field that has the same key.
    fn normalize_fields(&mut self) {
        let is_enum = |definition: &Definition| matches!(definition.body, Body::Enum(_));
        let enums: Vec<_> =
            self.types.iter().filter(|(_, definition)| is_enum(definition)).map(|(id, _)| id.clone()).collect();
        for section in self.sections_mut() {
            for field in section.values_mut().flat_map(Definition::fields_mut) {
                simplify_union(&mut field.ty, &enums);
            }
            for body in section.values_mut().filter_map(Definition::as_struct_mut) {
                body.fields.dedup_by(|output, input| {
                    let is_same_key = output.key == input.key;
                    if is_same_key {
                        input.ty = merge_types(&input.ty, &output.ty, &enums);
                        input.flags.extend(output.has_flag(Flag::Secret).then_some(Flag::Secret));
                    }
                    is_same_key
                });
            }
        }
    }
}

/// Converts a union to its canonical form, which in most cases is a single type.
fn simplify_union(ty: &mut Type, sorted_enums: &[String]) {
    let leaf = ty.get_leaf_mut();
    let Type::Union(members) = leaf else { return };
    let mut variants = Vec::new();
    for mut variant in std::mem::take(members) {
        simplify_union(&mut variant, sorted_enums);
        match variant {
            Type::Union(inner) => variants.extend(inner),
            other => variants.push(other),
        }
    }
    variants.sort();
    variants.dedup();
    // A generated enum accepts any string, so a `string` variant is redundant.
    if variants.iter().any(|variant| matches!(variant, Type::Named(id) if sorted_enums.binary_search(id).is_ok())) {
        variants.retain(|variant| *variant != Type::String);
    }
    *leaf = match variants.as_slice() {
        [only] => only.clone(),
        [Type::String, Type::Int] => Type::IntOrString,
        all if all.is_empty() || all.contains(&Type::Any) => Type::Any,
        _ => Type::Union(variants),
    };
}

/// Returns a type that can represent the values of both `input` and `output`.
fn merge_types(input: &Type, output: &Type, sorted_enums: &[String]) -> Type {
    match (input, output) {
        _ if input == output || *input == Type::Any => input.clone(),
        (Type::List(input), Type::List(output)) => Type::new_list(merge_types(input, output, sorted_enums)),
        (Type::Map(input), Type::Map(output)) => Type::new_map(merge_types(input, output, sorted_enums)),
        // These unions are not simplified to untyped JSON, so that the input keeps its type.
        (Type::Union(variants), Type::Any) => Type::Union([variants.as_slice(), &[Type::Any]].concat()),
        (_, Type::Any) => Type::Union(vec![input.clone(), Type::Any]),
        _ => {
            let mut union = Type::Union(vec![input.clone(), output.clone()]);
            simplify_union(&mut union, sorted_enums);
            union
        }
    }
}

/// Creates the struct of a resource or function, with `outputs` as read-only fields. A key that is in both lists occurs
/// twice, with the input first, until [`Package::normalize_fields`] merges the two.
fn concat_inputs_and_outputs(inputs: Vec<Field>, outputs: Vec<Field>) -> Definition {
    create_sorted_struct(inputs.into_iter().chain(outputs.into_iter().map(Field::into_read_only)).collect())
}

/// Sorts `fields` by key. Declaration order has no meaning in a package, so it must not affect the output.
fn create_sorted_struct(mut fields: Vec<Field>) -> Definition {
    fields.sort_by(|a, b| a.key.cmp(&b.key));
    Definition::from_fields(fields)
}

/// Returns the fields of the struct that is the type of a function's `inputs` or `result`, or else that field itself.
fn expand_struct_field(field: Field, types: &Types) -> Vec<Field> {
    match &field.ty {
        Type::Named(id) if let Some(body) = types.get(id).and_then(Definition::as_struct) => {
            let secret_flag = [(Flag::Secret, field.has_flag(Flag::Secret))];
            body.fields.iter().map(|member| member.clone().with_flags(secret_flag)).collect()
        }
        _ => vec![field],
    }
}

fn create_sorted_enum(mut values: Vec<String>) -> Definition {
    values.sort();
    values.dedup();
    Definition::new(Body::Enum(values))
}

fn join_id(module: &[impl AsRef<str>], name: &str) -> String {
    module.iter().map(AsRef::as_ref).chain([name]).collect::<Vec<_>>().join(".")
}
