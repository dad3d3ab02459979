//! The annotation that records which set owns an object, and which fields that set wrote.
//!
//! Rancher's controllers and the UI's Clone copy annotations to other objects. So the record includes the type,
//! scope and identity of the object that it was written to, and is ignored on any other.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::{ApiScope, Endpoint, Lookup};
use crate::change::FieldPath;
use crate::error::{build_input_error, to_json};
use crate::resource::{RemovalPhase, ResourceKind};
use crate::{ApiKind, ListParams, ResourceType, Result, object};

pub(super) const ANNOTATION: &str = "rancher-sdk/set";

/// Whether the set created or adopted the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Origin {
    Created,
    Adopted,
}

/// The annotation's value, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct OwnerRecord {
    pub set: String,
    pub object: ObjectIdentity,
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
    /// The JSON pointers of the fields that the set wrote.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fields: BTreeSet<String>,
    /// The digests of the write-only values, by JSON pointer.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, String>,
}

/// The object that a record was written to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ObjectIdentity {
    /// The API and the type, such as `v3/namespace`.
    #[serde(rename = "type")]
    pub resource_type: String,
    /// A cluster or project ID.
    pub scope: String,
    /// The ID or, where the server generates that, the identifying fields.
    pub keys: BTreeMap<String, String>,
}

impl ObjectIdentity {
    pub fn new(endpoint: &Endpoint, lookup: &Lookup, stored: Option<&Value>) -> Self {
        let keys = match lookup {
            Lookup::Id(id) => [("id".to_owned(), stored.and_then(object::get_id).unwrap_or(id).to_owned())].into(),
            Lookup::Search(params) => params.list_fields().iter().cloned().collect(),
        };
        Self { resource_type: format_type(endpoint), scope: get_scope(endpoint).to_owned(), keys }
    }

    /// Whether the record was written through `endpoint`'s type, and not through another view of the object.
    pub fn has_type_of(&self, endpoint: &Endpoint) -> bool {
        self.resource_type == format_type(endpoint)
    }

    fn parse_resource_type(&self) -> ResourceType {
        match self.resource_type.split_once('/').unwrap_or_default() {
            ("v1", name) => ResourceType::steve(name.to_owned()),
            (_, name) => ResourceType::norman(name.to_owned()),
        }
    }

    fn matches(&self, endpoint: &Endpoint, stored: &Value) -> bool {
        match self.keys.get("id") {
            // An object whose name is its ID can be read through both APIs, and through any project of its cluster.
            Some(id) => {
                let stored_id = object::get_id(stored).unwrap_or_default();
                let is_same_cluster = self.scope.split(':').next() == endpoint.scope.get_cluster_id().or(Some("local"));
                is_same_cluster
                    && id.replace(':', "/") == stored_id.replace(':', "/")
                    && (self.has_type_of(endpoint) || self.parse_resource_type().has_same_storage(&endpoint.resource))
            }
            None => {
                let params = self.keys.iter().fold(ListParams::default(), |all, (key, value)| all.filter(key, value));
                self.has_type_of(endpoint) && self.scope == get_scope(endpoint) && params.matches_object(stored)
            }
        }
    }
}

/// The set that owns a stored object.
#[derive(Clone, Debug)]
pub(super) enum Owner {
    Recorded(OwnerRecord),
    /// A version 0.1 annotation, `SET (TYPE in SCOPE/NAMESPACE)`. The object could be created, adopted or a clone.
    Legacy {
        set: String,
    },
}

impl Owner {
    /// Reads the annotation of `stored`. Returns `None` if there is none, or if it was copied from another object.
    pub fn read(endpoint: &Endpoint, stored: &Value) -> Option<Self> {
        let value = object::get_annotation(stored, ANNOTATION)?;
        match serde_json::from_str::<OwnerRecord>(value) {
            Ok(record) => record.object.matches(endpoint, stored).then_some(Self::Recorded(record)),
            Err(_) => Some(Self::Legacy { set: value.strip_suffix(&format_legacy_suffix(endpoint, stored))?.into() }),
        }
    }

    pub fn get_set_name(&self) -> &str {
        match self {
            Self::Recorded(OwnerRecord { set, .. }) | Self::Legacy { set } => set,
        }
    }

    pub fn get_record(&self) -> Option<&OwnerRecord> {
        match self {
            Self::Recorded(record) => Some(record),
            Self::Legacy { .. } => None,
        }
    }

    pub fn is_protected(&self) -> bool {
        self.get_record().is_some_and(|record| record.protected)
    }

    pub fn is_creator(&self) -> bool {
        self.get_record().is_some_and(|record| record.origin == Origin::Created)
    }
}

/// Returns the name of the set that owns `stored`.
#[cfg(feature = "manifests")]
pub(crate) fn get_owner_name(endpoint: &Endpoint, stored: &Value) -> Option<String> {
    Owner::read(endpoint, stored).map(|owner| owner.get_set_name().to_owned())
}

fn format_legacy_suffix(endpoint: &Endpoint, stored: &Value) -> String {
    let name = endpoint.resource.name();
    let has_namespace = endpoint.resource.api_kind == ApiKind::Steve
        || endpoint.resource.get_kind() == ResourceKind::NamespacedSecretView;
    let namespace = object::get_namespace(stored).filter(|_| has_namespace).unwrap_or_default();
    format!(" ({name} in {}/{namespace})", get_scope(endpoint))
}

/// Returns the type name and scope in an annotation of the set `set_name`, even if `stored` is only a copy.
pub(super) fn get_annotated_location(set_name: &str, stored: &Value) -> Option<(String, String)> {
    let value = object::get_annotation(stored, ANNOTATION)?;
    if let Ok(OwnerRecord { set, object, .. }) = serde_json::from_str(value) {
        let type_name = object.resource_type.split_once('/')?.1.to_owned();
        return (set == set_name).then_some((type_name, object.scope));
    }
    let (type_name, location) = value.strip_prefix(set_name)?.strip_prefix(" (")?.split_once(" in ")?;
    Some((type_name.to_owned(), location.split_once('/')?.0.to_owned()))
}

/// Auth configs, features, nodes and tokens belong to the server, and are never annotated.
pub(super) fn supports_annotation(endpoint: &Endpoint) -> bool {
    endpoint.resource.rules.removal != RemovalPhase::Never
}

pub(super) fn write_record(endpoint: &Endpoint, object: &mut Value, record: &OwnerRecord) -> Result<()> {
    let path = get_annotation_path(endpoint);
    let annotations = path[..path.len() - 1]
        .iter()
        .try_fold(object, |parent, &key| Some(parent.as_object_mut()?.entry(key).or_insert_with(|| Map::new().into())));
    let annotations = annotations.and_then(Value::as_object_mut);
    let annotations = annotations.ok_or_else(|| {
        build_input_error(format!("`annotations` must be a map, because the set stores {ANNOTATION} in it"))
    })?;
    annotations.insert(ANNOTATION.to_owned(), to_json(record)?.to_string().into());
    Ok(())
}

pub(super) fn remove_record(endpoint: &Endpoint, object: &mut Value) {
    let path = get_annotation_path(endpoint);
    let annotations = object.pointer_mut(&format_pointer(&path[..path.len() - 1]));
    annotations.and_then(Value::as_object_mut).map(|annotations| annotations.remove(ANNOTATION));
}

pub(super) fn get_annotation_path(endpoint: &Endpoint) -> &'static [&'static str] {
    match endpoint.resource.api_kind {
        ApiKind::Steve => &["metadata", "annotations", ANNOTATION],
        ApiKind::Norman => &["annotations", ANNOTATION],
    }
}

/// Formats `path` as a JSON pointer (RFC 6901).
pub(crate) fn format_pointer(path: &[impl AsRef<str>]) -> String {
    path.iter().map(|key| format!("/{}", key.as_ref().replace('~', "~0").replace('/', "~1"))).collect()
}

pub(crate) fn parse_pointer(pointer: &str) -> FieldPath {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

fn format_type(endpoint: &Endpoint) -> String {
    let api = if endpoint.resource.api_kind == ApiKind::Steve { "v1" } else { "v3" };
    let name =
        if endpoint.resource.get_kind() == ResourceKind::Namespace { "namespace" } else { endpoint.resource.name() };
    format!("{api}/{name}")
}

fn get_scope(endpoint: &Endpoint) -> &str {
    match &endpoint.scope {
        ApiScope::Server => "local",
        ApiScope::Cluster(id) | ApiScope::Project(id) => id,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn pointer_round_trips(path in prop::collection::vec("[a/~01.]{0,5}", 1..4)) {
            prop_assert_eq!(parse_pointer(&format_pointer(&path)), path);
        }
    }
}
