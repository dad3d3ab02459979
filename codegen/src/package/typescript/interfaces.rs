//! Finds interfaces by name, and collects their members, including the inherited ones.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use super::syntax::{Interface, Kind, Member, TypeExpression};
use super::{File, Role, format_qualified_name};
use crate::Diagnostic;
use crate::package::join_id;

/// One declaration of an interface. TypeScript merges the declarations that have the same name.
#[derive(Clone, Copy)]
pub struct InterfacePart<'a> {
    file: &'a File,
    namespace: &'a [String],
    interface: &'a Interface,
}

pub struct InterfaceIndex<'a> {
    /// By file and dotted name. A name such as `inputs.Filter`, which any file can use, has no file.
    parts: BTreeMap<(Option<&'a Path>, String), Vec<InterfacePart<'a>>>,
}

impl<'a> InterfaceIndex<'a> {
    pub fn new(files: &'a [File]) -> Self {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            for declaration in &file.declarations {
                let Kind::Interface(interface) = &declaration.kind else { continue };
                let part = InterfacePart { file, namespace: &declaration.namespace, interface };
                let local_name = join_id(&declaration.namespace, &declaration.name);
                parts.entry((Some(file.path.as_path()), local_name)).or_default().push(part);
                if file.role != Role::Resources {
                    parts.entry((None, format_qualified_name(file, declaration))).or_default().push(part);
                }
            }
        }
        Self { parts }
    }

    /// Returns the interface of `file` that `name` refers to inside `namespace`.
    pub fn find_local(&self, file: &'a File, namespace: &[String], name: &str) -> Option<&[InterfacePart<'a>]> {
        let mut keys = (0..=namespace.len()).rev().map(|depth| (Some(&*file.path), join_id(&namespace[..depth], name)));
        keys.find_map(|key| self.parts.get(&key)).map(Vec::as_slice)
    }

    /// Returns the members of `parts` and of the interfaces that they extend, each with its file. A member overrides
    /// an inherited one of the same name. Adds a diagnostic to `warnings` for everything that is omitted.
    pub fn collect_members(
        &self,
        parts: &[InterfacePart<'a>],
        warnings: &mut Vec<Diagnostic>,
    ) -> Vec<(&'a File, &'a Member)> {
        let mut members = BTreeMap::new();
        let (mut pending, mut visited) = (VecDeque::from(parts.to_vec()), BTreeSet::new());
        while let Some(InterfacePart { file, namespace, interface }) = pending.pop_front() {
            if !visited.insert(std::ptr::from_ref(interface)) {
                continue;
            }
            for member in &interface.members {
                members.entry(&member.name).or_insert((file, member));
            }
            warnings.extend(interface.omissions.iter().map(|omission| file.create_omission_warning(omission)));
            for base in &interface.bases {
                match self.find_base(file, namespace, &base.ty) {
                    Some(base_parts) => pending.extend(base_parts),
                    None => {
                        let reason = "it is not an interface of this file, of `inputs` or of `outputs`";
                        let message = format!("the members of `{}` are omitted: {reason}", base.name);
                        warnings.push(Diagnostic::new(&file.path, Some(base.line), message));
                    }
                }
            }
        }
        members.into_values().collect()
    }

    fn find_base(&self, file: &'a File, namespace: &[String], base: &TypeExpression) -> Option<&[InterfacePart<'a>]> {
        let TypeExpression::Name(name) = base else { return None };
        self.find_local(file, namespace, name).or_else(|| self.parts.get(&(None, name.clone())).map(Vec::as_slice))
    }
}
