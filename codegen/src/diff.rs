//! Compares two versions of a package, and classifies each change as breaking or not for code that uses its models.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::Package;
use crate::model::{Body, Definition, Field, Flag, Type, Types};

/// One difference between two packages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Whether the item was added, removed or changed.
    pub action: Action,
    /// The kind of definition that `name` refers to.
    pub subject: Subject,
    /// The module-qualified name of the resource, lookup or type.
    pub name: String,
    /// The field or enum value, or `None` if the change applies to the whole definition.
    pub member: Option<String>,
    /// A description of the difference, such as `now required`.
    pub detail: Option<String>,
    /// Whether code written against the old models can fail to compile against the new.
    pub breaking: bool,
}

/// The kinds of [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// The item exists only in the new package.
    Added,
    /// The item exists only in the old package.
    Removed,
    /// The item exists in both packages, and differs.
    Changed,
}

/// The kinds of definition in a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Subject {
    /// A resource that can be created.
    Resource,
    /// A function that reads a resource, which Terraform calls a data source.
    Lookup,
    /// A nested type or an enum.
    Type,
}

/// Returns the changes from `old` to `new`, in a deterministic order. Declaration order and descriptions are ignored.
/// If either package is TypeScript, so are the properties that it cannot express: secrets, and integer or float.
pub fn diff(old: &Package, new: &Package) -> Vec<Change> {
    let mut differ = Differ { changes: Vec::new(), typescript: old.from_typescript || new.from_typescript };
    differ.diff_section(Subject::Resource, &old.resources, &new.resources);
    differ.diff_section(Subject::Lookup, &old.lookups, &new.lookups);
    differ.diff_section(Subject::Type, &old.types, &new.types);
    differ.changes
}

struct Differ {
    changes: Vec<Change>,
    typescript: bool,
}

/// The action, the detail and the `breaking` flag of a [`Change`].
type Difference = (Action, Option<String>, bool);

const ADDED: Difference = (Action::Added, None, false);
const REMOVED: Difference = (Action::Removed, None, true);

fn create_difference(detail: impl Into<String>, breaking: bool) -> Difference {
    (Action::Changed, Some(detail.into()), breaking)
}

/// Returns whether the builder requires `field`.
fn is_required_by_builder(field: &Field) -> bool {
    field.has_flag(Flag::Required) && !field.has_flag(Flag::Constant)
}

impl Differ {
    fn diff_section(&mut self, subject: Subject, old: &Types, new: &Types) {
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let differences = match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) => self.diff_members(old, new),
                (Some(_), None) => vec![(None, REMOVED)],
                (None, _) => vec![(None, ADDED)],
            };
            self.changes.extend(differences.into_iter().map(|(member, (action, detail, breaking))| Change {
                action,
                subject,
                name: name.clone(),
                member: member.cloned(),
                detail,
                breaking,
            }));
        }
    }

    fn diff_members<'a>(&self, old: &'a Definition, new: &'a Definition) -> Vec<(Option<&'a String>, Difference)> {
        match (&old.body, &new.body) {
            (Body::Struct(_), Body::Struct(_)) => {
                let keys: BTreeSet<_> = old.fields().iter().chain(new.fields()).map(|field| &field.key).collect();
                let diff_key = |key: &'a String| {
                    self.diff_field(old.find_field(key), new.find_field(key))
                        .into_iter()
                        .map(move |difference| (Some(key), difference))
                };
                keys.into_iter().flat_map(diff_key).collect()
            }
            (Body::Enum(old), Body::Enum(new)) => {
                let removed = old.iter().filter(|value| !new.contains(value)).map(|value| (Some(value), REMOVED));
                removed
                    .chain(new.iter().filter(|value| !old.contains(value)).map(|value| (Some(value), ADDED)))
                    .collect()
            }
            _ => vec![(None, create_difference("changed between object and enum", true))],
        }
    }

    fn diff_field(&self, old: Option<&Field>, new: Option<&Field>) -> Vec<Difference> {
        let (old, new) = match (old, new) {
            (Some(old), Some(new)) => (old, new),
            (None, Some(new)) if is_required_by_builder(new) => {
                return vec![(Action::Added, Some("required".to_owned()), true)];
            }
            (None, _) => return vec![ADDED],
            (Some(_), None) => return vec![REMOVED],
        };
        let mut differences = Vec::new();
        if self.normalize_type(&old.ty) != self.normalize_type(&new.ty) {
            differences.push(create_difference(format!("type {} is now {}", old.ty, new.ty), true));
        }
        let is_secret = |field: &Field| field.has_flag(Flag::Secret) && !self.typescript;
        let mut compare = |property: &str,
                           has_property: &dyn Fn(&Field) -> bool,
                           is_addition_breaking,
                           is_removal_breaking| match (has_property(old), has_property(new)) {
            (false, true) => differences.push(create_difference(format!("now {property}"), is_addition_breaking)),
            (true, false) => differences.push(create_difference(format!("no longer {property}"), is_removal_breaking)),
            _ => {}
        };
        // A secret has a different type, and a read-only field has no setter.
        compare("required", &is_required_by_builder, true, false);
        compare("secret", &is_secret, true, true);
        compare("read-only", &Field::is_read_only, true, false);
        compare("deprecated", &|field| field.has_flag(Flag::Deprecated), false, false);
        differences
    }

    fn normalize_type(&self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        let leaf = ty.get_leaf_mut();
        match leaf {
            Type::Int if self.typescript => *leaf = Type::Float,
            Type::IntOrString if self.typescript => *leaf = Type::Union(vec![Type::String, Type::Float]),
            Type::Union(variants) => variants.iter_mut().for_each(|variant| *variant = self.normalize_type(variant)),
            _ => {}
        }
        ty
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = format!("{:<7} {:?}", format!("{:?}", self.action), self.subject).to_lowercase();
        write!(formatter, "{kind} {}", self.name)?;
        self.member.iter().try_for_each(|member| write!(formatter, ".{member}"))?;
        self.detail.iter().try_for_each(|detail| write!(formatter, ": {detail}"))?;
        formatter.write_str(if self.breaking { " (breaking)" } else { "" })
    }
}
