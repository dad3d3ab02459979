//! The objects that manifests declare, indexed for comparison with live objects.

use std::collections::{BTreeMap, BTreeSet};

use rancher_sdk_core::manifest::{LiveObject, ObjectId};
use serde_json::Value;

/// The namespace of manifest objects that declare none. `rke` applies manifests from a pod in `kube-system`.
pub(crate) const DEFAULT_NAMESPACE: &str = "kube-system";

#[derive(Default)]
pub(super) struct DeclaredObjects {
    /// By kind and name. An object that declares no namespace has the default one, even if its kind has none.
    ids: BTreeMap<(String, String), Vec<ObjectId>>,
    namespaces: BTreeSet<String>,
    /// Group and kind.
    types: BTreeSet<(String, String)>,
}

/// Returns the ID of a manifest's object, with the default namespace if it declares none.
pub(super) fn get_declared_id(object: &Value) -> ObjectId {
    let id = ObjectId::from_object(object);
    if id.namespace.is_empty() { ObjectId { namespace: DEFAULT_NAMESPACE.into(), ..id } } else { id }
}

impl DeclaredObjects {
    pub(super) fn new<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut declared = Self::default();
        for id in objects.into_iter().map(get_declared_id) {
            declared.namespaces.insert(id.namespace.clone());
            declared.types.insert((id.group.clone(), id.kind.clone()));
            declared.ids.entry((id.kind.clone(), id.name.clone())).or_default().push(id);
        }
        declared
    }

    pub(super) fn contains(&self, id: &ObjectId) -> bool {
        let mut candidates = self.ids.get(&(id.kind.clone(), id.name.clone())).into_iter().flatten();
        candidates.any(|declared| {
            // Every kind of the group `extensions` has moved to another group.
            let is_same_group =
                declared.group == id.group || declared.group == "extensions" || id.group == "extensions";
            is_same_group && (id.namespace.is_empty() || declared.namespace == id.namespace)
        })
    }

    /// Whether `object` is declared, is the namespace of a declared object, or is the CRD of one.
    pub(super) fn requires(&self, object: &LiveObject) -> bool {
        self.contains(&object.id)
            || object.id.has_kind("Namespace") && self.namespaces.contains(&object.id.name)
            || object
                .defined_type
                .as_ref()
                .is_some_and(|defined| self.types.contains(&(defined.group.clone(), defined.kind.clone())))
    }
}
