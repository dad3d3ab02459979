//! The bindings file, which lists the exceptions to the automatic binding rules. `docs/codegen.md` describes its keys.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::model::{Choice, Type};
use crate::naming::to_snake_case;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bindings {
    /// The current package, followed by older versions that supplement it.
    pub packages: Vec<PathBuf>,
    /// The prefix of Terraform's resource names.
    pub terraform_prefix: String,
    /// Boxes every nested struct, which keeps wide and mostly empty models small.
    pub box_nested: bool,
    /// Whether the server clears a field that is sent as `null`. If so, fields get a `clear_*` method.
    pub clearable: bool,
    /// The keys of nested objects in which a resource's field is searched for, in addition to the top level.
    pub flattened: Vec<String>,
    /// The wire types that are always generated.
    pub roots: Vec<String>,
    /// The wire types that each cargo feature adds.
    pub features: BTreeMap<String, Vec<String>>,
    /// Rust names by wire type.
    pub names: BTreeMap<String, String>,
    /// The bindings of package types, by name pattern.
    pub package: BTreeMap<String, PackageBinding>,
    /// The overrides of wire types, by ID pattern.
    pub types: BTreeMap<String, TypeBinding>,
    pub enums: BTreeMap<String, EnumBinding>,
    pub free_form: Option<FreeFormBinding>,
}

/// Selects the strings that are redacted although they are not secrets. The keys apply to every type.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FreeFormBinding {
    /// The keys whose string, or list of strings, is free-form.
    pub keys: Vec<String>,
    /// The maps of strings that are known to contain no secret. Every other one is free-form.
    pub plain_maps: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PackageBinding {
    /// The wire types of a resource. Each field must be in at least one.
    pub wire: Vec<String>,
    /// The resource's name in Terraform, without the prefix, if that is not the snake case of its name in the package.
    pub terraform_name: Option<String>,
    /// The target of each field: a dotted wire path, `.` for the same object, or `@type` for another wire type.
    pub fields: BTreeMap<String, String>,
    /// Fields that the client implements itself, grouped by reason.
    pub client: BTreeMap<String, Vec<String>>,
    /// Fields that are not used, grouped by reason.
    pub unused: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TypeBinding {
    pub doc: Option<String>,
    /// The package type from which to define this type, if no wire schema has it.
    pub like: Option<String>,
    /// Defines a type from `fields` alone.
    pub new: bool,
    /// Sets the type of a key, and adds the key if it is missing.
    #[serde(deserialize_with = "deserialize_in_order")]
    pub fields: Vec<(String, Type)>,
    pub yaml_keys: BTreeMap<String, String>,
    pub rust_names: BTreeMap<String, String>,
    pub docs: BTreeMap<String, String>,
    pub secret: Vec<String>,
    pub not_secret: Vec<String>,
    pub free_form: Vec<String>,
    pub read_only: Vec<String>,
    pub write_only: Vec<String>,
    pub nullable: Vec<String>,
    /// Keys that the server has only while their driver is active.
    pub dynamic: Vec<String>,
    /// Keys or dotted paths that the builder requires, regardless of the schemas. `optional` is the opposite.
    pub required: Vec<String>,
    pub optional: Vec<String>,
    /// The default values that the builder sets, by key or dotted path.
    pub defaults: BTreeMap<String, Value>,
    /// Keys that exist only with a cargo feature, by feature.
    pub features: BTreeMap<String, Vec<String>>,
    pub choices: Vec<Choice>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EnumBinding {
    pub doc: String,
    pub values: Vec<String>,
}

/// Preserves the order of declaration. It is the serialization order, which must equal Go's where bytes are compared.
fn deserialize_in_order<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, Type)>, D::Error> {
    let entries = toml::Table::deserialize(deserializer)?.into_iter();
    entries.map(|(key, ty)| Ok((key, ty.try_into().map_err(D::Error::custom)?))).collect()
}

impl Bindings {
    /// Returns the root wire types with all features enabled.
    pub fn list_all_roots(&self) -> impl Iterator<Item = &str> {
        self.roots.iter().chain(self.features.values().flatten()).map(String::as_str)
    }

    /// Returns Terraform's name of the resource `id`, such as `rancher2_cluster`.
    pub fn format_terraform_name(&self, id: &str) -> String {
        let explicit_name = self.find_package_bindings(id).find_map(|(_, binding)| binding.terraform_name.clone());
        let name = explicit_name.unwrap_or_else(|| to_snake_case(id.rsplit('.').next().unwrap_or(id)));
        format!("{}{name}", self.terraform_prefix)
    }

    /// Returns the bindings that match the package type `id`. A lookup and its types use those of their resource.
    pub fn find_package_bindings(&self, id: &str) -> impl Iterator<Item = (&str, &PackageBinding)> {
        let name = id.rsplit('.').next().unwrap_or(id);
        let name = name.strip_prefix("get").or_else(|| name.strip_prefix("Get")).unwrap_or(name);
        self.package
            .iter()
            .filter(move |(pattern, _)| matches_pattern(pattern, name))
            .map(|(pattern, binding)| (pattern.as_str(), binding))
    }
}

/// Returns whether `name` matches one of the `|`-separated alternatives of `pattern`. `*` matches any run without `/`.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    pattern.split('|').any(|alternative| match alternative.split_once('*') {
        Some((start, end)) => {
            name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).is_some_and(|middle| !middle.contains('/'))
        }
        None => alternative == name,
    })
}
