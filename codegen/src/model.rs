//! The intermediate representation, which the front ends produce, the passes transform and the emitter consumes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Definitions by ID. The ID of a package type is `module.Name`, and that of an inline type is `parent/key`.
pub type Types = BTreeMap<String, Definition>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definition {
    pub body: Body,
    /// The Rust name after the naming pass. Before that pass, the preferred name.
    pub name: String,
    pub module: Vec<String>,
    /// In an SDK, the name of the file that contains the type: `core`, or the first feature that needs the type.
    pub family: String,
    pub doc: Option<String>,
    pub terraform_names: BTreeSet<String>,
    /// Whether the keys come from the package, because no recorded server has this type.
    pub unverified: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Struct(Struct),
    Enum(Vec<String>),
    Union(Vec<Type>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Struct {
    pub fields: Vec<Field>,
    pub choices: Vec<Choice>,
    pub shortcuts: Vec<Shortcut>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Field {
    pub key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub yaml_key: Option<String>,
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub flags: BTreeSet<Flag>,
    /// The server's default, or the only value of a [`Flag::Constant`] field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// The server versions that have the field. Empty if all versions have it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_in: Vec<String>,
    #[serde(skip)]
    pub rust: RustField,
}

/// The attributes of a field that the passes compute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RustField {
    pub name: String,
    pub doc: Option<String>,
    pub terraform_names: BTreeSet<String>,
    pub feature: Option<String>,
    pub builder_mode: BuilderMode,
    pub boxed: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum BuilderMode {
    #[default]
    Optional,
    Required,
    /// The field is optional, and the builder sets it to this value if it is unset.
    Defaulted(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Flag {
    Secret,
    Required,
    NoCreate,
    NoUpdate,
    WriteOnly,
    Nullable,
    AlwaysWritten,
    Filter,
    Dynamic,
    Reference,
    Constant,
    FreeForm,
    Deprecated,
}

pub const READ_ONLY: [Flag; 2] = [Flag::NoCreate, Flag::NoUpdate];

/// A group of mutually exclusive keys, which share one Rust field of an enum type.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub field: String,
    pub name: String,
    pub doc: String,
    /// The variant name of each key.
    pub variants: BTreeMap<String, String>,
    #[serde(default)]
    pub required: bool,
}

/// A field of a nested struct that the outer struct sets directly, such as `metadata.name`.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortcut {
    pub name: String,
    pub path: Vec<String>,
    pub builder_mode: BuilderMode,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Type {
    #[default]
    String,
    Bool,
    Int,
    QuotedInt,
    Float,
    IntOrString,
    Any,
    List(Box<Type>),
    Map(Box<Type>),
    Named(String),
    /// Occurs only in packages. It is replaced with a named definition before emission.
    Union(Vec<Type>),
}

impl Default for Body {
    fn default() -> Self {
        Self::Struct(Struct::default())
    }
}

impl Definition {
    pub fn new(body: Body) -> Self {
        Self { body, ..Self::default() }
    }

    pub fn from_fields(fields: Vec<Field>) -> Self {
        Self::new(Body::Struct(Struct { fields, ..Struct::default() }))
    }

    pub fn as_struct(&self) -> Option<&Struct> {
        if let Body::Struct(body) = &self.body { Some(body) } else { None }
    }

    pub fn as_struct_mut(&mut self) -> Option<&mut Struct> {
        if let Body::Struct(body) = &mut self.body { Some(body) } else { None }
    }

    /// Returns the fields of a struct, or an empty slice for any other definition.
    pub fn fields(&self) -> &[Field] {
        self.as_struct().map_or(&[], |body| &body.fields)
    }

    pub fn fields_mut(&mut self) -> &mut [Field] {
        self.as_struct_mut().map_or(&mut [], |body| &mut body.fields)
    }

    pub fn find_field(&self, key: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.key == key)
    }

    pub fn find_field_mut(&mut self, key: &str) -> Option<&mut Field> {
        self.fields_mut().iter_mut().find(|field| field.key == key)
    }

    /// Returns the types of the fields or variants.
    pub fn list_member_types(&self) -> Vec<&Type> {
        match &self.body {
            Body::Union(variants) => variants.iter().collect(),
            _ => self.fields().iter().map(|field| &field.ty).collect(),
        }
    }
}

impl Field {
    pub fn new(key: impl Into<String>, ty: Type) -> Self {
        Self { key: key.into(), ty, ..Self::default() }
    }

    /// Adds each flag whose condition is true.
    pub fn with_flags(mut self, flags: impl IntoIterator<Item = (Flag, bool)>) -> Self {
        self.flags.extend(flags.into_iter().filter_map(|(flag, condition)| condition.then_some(flag)));
        self
    }

    pub fn into_read_only(mut self) -> Self {
        self.flags.remove(&Flag::Required);
        self.flags.extend(READ_ONLY);
        self
    }

    pub fn has_flag(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    pub fn is_read_only(&self) -> bool {
        READ_ONLY.iter().all(|flag| self.has_flag(*flag))
    }
}

impl Type {
    pub fn new_list(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    pub fn new_map(item: Self) -> Self {
        Self::Map(Box::new(item))
    }

    /// Returns the innermost element type of nested lists and maps, or `self` for any other type.
    pub fn get_leaf(&self) -> &Self {
        match self {
            Self::List(item) | Self::Map(item) => item.get_leaf(),
            leaf => leaf,
        }
    }

    pub fn get_leaf_mut(&mut self) -> &mut Self {
        match self {
            Self::List(item) | Self::Map(item) => item.get_leaf_mut(),
            leaf => leaf,
        }
    }

    /// Returns the ID of the innermost element type, if that is a named type.
    pub fn get_leaf_id(&self) -> Option<&str> {
        if let Self::Named(id) = self.get_leaf() { Some(id) } else { None }
    }

    /// Returns whether `value` is a valid builder default for a field of this type.
    pub fn accepts_default(&self, value: &Value, types: &Types) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Named(id) => {
                value.is_string() && types.get(id).is_some_and(|named| matches!(named.body, Body::Enum(_)))
            }
            Self::Bool => value.is_boolean(),
            Self::Int => value.is_i64(),
            Self::Float => value.is_number(),
            _ => false,
        }
    }

    /// Returns the ID of every definition that this type refers to.
    pub fn list_referenced_ids(&self) -> Vec<&str> {
        match self.get_leaf() {
            Self::Named(id) => vec![id],
            Self::Union(variants) => variants.iter().flat_map(Self::list_referenced_ids).collect(),
            _ => Vec::new(),
        }
    }
}

/// Returns the IDs of the definitions that are reachable from `roots`, including `roots`.
pub fn find_reachable_ids<'a>(types: &'a Types, roots: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    find_reachable_ids_through(types, roots, |_| true)
}

/// Like [`find_reachable_ids`], but ignores the fields for which `is_followed` is false.
pub fn find_reachable_ids_through<'a>(
    types: &'a Types,
    roots: impl IntoIterator<Item = &'a str>,
    is_followed: impl Fn(&Field) -> bool,
) -> BTreeSet<String> {
    let mut visited = BTreeSet::new();
    let mut pending: Vec<&str> = roots.into_iter().collect();
    while let Some(id) = pending.pop() {
        if visited.insert(id.to_owned())
            && let Some(definition) = types.get(id)
        {
            let variants = if let Body::Union(variants) = &definition.body { variants.as_slice() } else { &[] };
            let field_types = definition.fields().iter().filter(|field| is_followed(field)).map(|field| &field.ty);
            pending.extend(field_types.chain(variants).flat_map(Type::list_referenced_ids));
        }
    }
    visited
}

const SCALARS: [(&str, Type); 7] = [
    ("string", Type::String),
    ("bool", Type::Bool),
    ("int", Type::Int),
    ("quotedInt", Type::QuotedInt),
    ("float", Type::Float),
    ("intOrString", Type::IntOrString),
    ("any", Type::Any),
];

/// Returns `inner` if `text` has the form `wrapper[inner]`.
pub fn unwrap_brackets<'a>(text: &'a str, wrapper: &str) -> Option<&'a str> {
    text.strip_prefix(wrapper)?.strip_prefix('[')?.strip_suffix(']')
}

/// Parses the type notation of wire schemas and bindings, such as `list[map[string]]`.
impl From<String> for Type {
    fn from(text: String) -> Self {
        if let Some(item) = unwrap_brackets(&text, "list") {
            Self::new_list(item.to_owned().into())
        } else if let Some(item) = unwrap_brackets(&text, "map") {
            Self::new_map(item.to_owned().into())
        } else {
            SCALARS.into_iter().find(|(name, _)| *name == text).map_or(Self::Named(text), |(_, scalar)| scalar)
        }
    }
}

impl From<Type> for String {
    fn from(ty: Type) -> Self {
        ty.to_string()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(item) => write!(formatter, "list[{item}]"),
            Self::Map(item) => write!(formatter, "map[{item}]"),
            Self::Named(id) => formatter.write_str(id),
            Self::Union(variants) => {
                formatter.write_str(&variants.iter().map(Self::to_string).collect::<Vec<_>>().join(" | "))
            }
            scalar => SCALARS.iter().filter(|(_, ty)| ty == scalar).try_for_each(|(name, _)| formatter.write_str(name)),
        }
    }
}
