//! Merges a desired object into the stored one.
//!
//! An absent key keeps the stored value, and `null` clears it. Structs and maps merge key by key, lists are replaced,
//! and pools and node groups are matched by name. A stored value that is equivalent to the desired one is kept, so that
//! a later comparison finds no difference.

use rancher_sdk_core::model::{Flags, Kind, Shape};
use serde_json::Value;

use super::equivalence::Equivalence;
use super::field_schema::{FieldSchema, is_type_tag};
use super::machines::PoolList;
use super::{Object, is_shared_map, is_system_key};
use crate::{ApiKind, ResourceType};

/// The keys that name an account or contain a certificate. A new one does not work with the previous one's secret,
/// so its write-only siblings are sent with it.
const ACCOUNT_KEYS: &[&str] = &[
    "aadClientCertPath",
    "aadClientId",
    "accessKey",
    "accessKeyId",
    "appId",
    "applicationId",
    "certificate",
    "certs",
    "clientId",
    "serviceAccountDistinguishedName",
    "serviceAccountUsername",
    "spCert",
    "sshCert",
    "user",
    "user-id",
    "userId",
    "username",
];

/// The webhook restores this annotation on an imported RKE2 or K3s cluster, but with the default value.
const VERSION_MANAGEMENT: &str = "rancher.io/imported-cluster-version-management";

#[derive(Clone, Copy)]
pub(crate) struct Merge {
    pub api_kind: ApiKind,
    /// Also merges write-only values, which always differ from the stored object.
    pub write_only: bool,
    /// Merges `false`, `0`, `""` and `[]` even where no value is stored, although that is usually equivalent.
    pub send_zeros: bool,
    /// Removes the keys that a desired map omits, other than in labels and annotations.
    pub replace_maps: bool,
    /// Removes the machine pools that the desired list omits.
    pub drop_pools: bool,
}

impl Merge {
    pub fn merge_desired(self, resource: &ResourceType, stored: &Value, desired: &Value) -> Value {
        let mut merged = stored.clone();
        if let (Some(target), Some(desired)) = (merged.as_object_mut(), desired.as_object()) {
            self.merge_entries(FieldSchema::from_resource(resource), target, desired);
        }
        merged
    }

    fn merge_entries(self, parent: FieldSchema, target: &mut Object, desired: &Object) {
        let changes_account =
            desired.iter().filter(|(key, _)| ACCOUNT_KEYS.contains(&key.as_str())).any(|(key, value)| {
                let (schema, stored) = (parent.get_entry(key), target.get(key).unwrap_or(&Value::Null));
                !schema.has_flag(Flags::WRITE_ONLY) && !self.get_equivalence().matches_value(schema, key, stored, value)
            });
        for (key, value) in desired {
            let schema = parent.get_entry(key);
            let should_send_secret = self.write_only || (changes_account && !schema.has_flag(Flags::NO_UPDATE));
            let is_skipped =
                schema.has_flag(Flags::READ_ONLY) || (schema.has_flag(Flags::WRITE_ONLY) && !should_send_secret);
            if is_skipped || is_type_tag(key, value) {
                continue;
            }
            let stored = target.get(key).unwrap_or(&Value::Null);
            if let Some(merged) = self.merge_value(schema, key, stored, value) {
                target.insert(key.clone(), merged);
            }
        }
    }

    /// Returns the new value, or `None` to keep the stored one.
    fn merge_value(self, schema: FieldSchema, key: &str, stored: &Value, desired: &Value) -> Option<Value> {
        let merged = match (desired, schema.get_pool_list()) {
            (Value::Null, _) => clear_value(schema, key, stored)?,
            (Value::Object(entries), _) => self.merge_object(schema, key, stored, entries)?,
            (Value::Array(pools), Some(list)) => self.merge_pools(list, schema.get_item(), stored, pools)?,
            _ if self.send_zeros && stored.is_null() => strip_null_fields(schema, desired),
            _ if self.get_equivalence().matches_value(schema, key, stored, desired) => return None,
            _ => strip_null_fields(schema, desired),
        };
        (merged != *stored).then_some(merged)
    }

    fn merge_object(self, schema: FieldSchema, key: &str, stored: &Value, desired: &Object) -> Option<Value> {
        let before = stored.as_object().cloned().unwrap_or_default();
        let mut after = before.clone();
        if self.replace_maps && !schema.is_struct() && !is_shared_map(key) {
            after.retain(|key, _| desired.contains_key(key));
        }
        self.merge_entries(schema, &mut after, desired);
        // The presence of an empty struct can enable a feature.
        if after == before && !(schema.is_struct() && desired.is_empty() && stored.is_null()) {
            return None;
        }
        // A new struct needs its secrets.
        if !self.write_only && stored.is_null() {
            Self { write_only: true, ..self }.merge_entries(schema, &mut after, desired);
        }
        if !schema.is_struct() {
            after.retain(|key, value| !value.is_null() || before.get(key) == Some(&Value::Null));
        }
        Some(after.into())
    }

    fn merge_pools(self, list: &PoolList, schema: FieldSchema, stored: &Value, desired: &[Value]) -> Option<Value> {
        let mut pools = stored.as_array().cloned().unwrap_or_default();
        if self.drop_pools {
            pools.retain(|pool| desired.iter().any(|desired| list.get_name(desired) == list.get_name(pool)));
        }
        for desired in desired {
            match (pools.iter_mut().find(|pool| list.get_name(pool) == list.get_name(desired)), desired.as_object()) {
                (Some(Value::Object(pool)), Some(desired)) => self.merge_entries(schema, pool, desired),
                _ => pools.push(strip_null_fields(schema, desired)),
            }
        }
        (!pools.is_empty() || !stored.is_null()).then(|| pools.into())
    }

    fn get_equivalence(self) -> Equivalence {
        Equivalence { api_kind: self.api_kind, write_only: self.write_only }
    }
}

/// Restores Rancher's own keys where an edit cleared all labels or annotations, as a merge would.
pub(crate) fn keep_system_keys(shape: &'static Shape, before: &Value, after: &mut Value) {
    let metadata_pointer = if before["metadata"].is_object() { "/metadata" } else { "" };
    let (Some(before), Some(Value::Object(after))) =
        (before.pointer(metadata_pointer), after.pointer_mut(metadata_pointer))
    else {
        return;
    };
    for key in ["labels", "annotations"] {
        if before[key].is_object() && after.get(key).is_none_or(Value::is_null) {
            after.extend(
                clear_value(FieldSchema::from_shape(shape), key, &before[key])
                    .map(|system_entries| (key.to_owned(), system_entries)),
            );
        }
    }
}

fn clear_value(schema: FieldSchema, key: &str, stored: &Value) -> Option<Value> {
    match stored {
        Value::Object(entries) if is_shared_map(key) => {
            let system_entries = entries.iter().filter(|(key, _)| is_system_key(key) || *key == VERSION_MANAGEMENT);
            Some(system_entries.map(|(key, value)| (key.clone(), value.clone())).collect())
        }
        // The field may have a stored value that the server does not return.
        _ if schema.has_flag(Flags::WRITE_ONLY) && matches!(schema.kind, Kind::String) => Some("".into()),
        _ if schema.is_blank(stored) => None,
        _ => Some(Value::Null),
    }
}

/// Removes type tags from `value`, and the `null` fields of its structs, which have no effect in a new value.
pub(super) fn strip_null_fields(schema: FieldSchema, value: &Value) -> Value {
    match value {
        Value::Object(entries) => entries
            .iter()
            .filter(|(key, value)| !(schema.is_struct() && (value.is_null() || is_type_tag(key, value))))
            .map(|(key, value)| (key.clone(), strip_null_fields(schema.get_entry(key), value)))
            .collect(),
        Value::Array(items) => items.iter().map(|item| strip_null_fields(schema.get_item(), item)).collect(),
        _ => value.clone(),
    }
}
