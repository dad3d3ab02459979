//! The three-way patch of `kubectl apply`, computed from the last-applied, declared and live versions of an object.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::get_string;
use super::object::get_group;

/// The format of a patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PatchType {
    /// Merges the lists that the built-in types mark as mergeable.
    Strategic,
    /// RFC 7386, which replaces every list. Custom resources accept no strategic patch.
    Merge,
}

impl PatchType {
    /// Selects the type to try first. A CRD can also be in a `k8s.io` group, and then the server responds with 415.
    pub fn select(object: &Value) -> Self {
        // Servers differ in whether a strategic patch merges or replaces a PodDisruptionBudget's selector.
        let is_strategic = is_built_in_group(get_group(object)) && object["kind"] != "PodDisruptionBudget";
        if is_strategic { Self::Strategic } else { Self::Merge }
    }

    pub fn get_media_type(self) -> &'static str {
        match self {
            Self::Strategic => "application/strategic-merge-patch+json",
            Self::Merge => "application/merge-patch+json",
        }
    }
}

/// Returns whether `group` is an API group name that Kubernetes reserves.
pub fn is_built_in_group(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// How a strategic patch treats a field, according to the `patchStrategy` and `patchMergeKey` tags of `k8s.io/api`.
#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// Maps are merged, and anything else is replaced.
    Default,
    /// A map whose undeclared keys are cleared.
    Union,
    /// A list of scalars that is merged as a set.
    Set,
    /// A list of maps that is merged by `key`. With `is_union`, each item is a [`Self::Union`].
    Keyed { key: &'static str, is_union: bool },
}

/// `parent` is the field that contains `field`, and is empty at the root.
fn get_strategy(parent: &str, field: &str) -> Strategy {
    let is_container = matches!(parent, "containers" | "initContainers" | "ephemeralContainers");
    let key = match (parent, field) {
        ("spec", "strategy") => return Strategy::Union,
        ("metadata", "finalizers") | ("spec", "podCIDRs") => return Strategy::Set,
        ("spec", "volumes" | "resourceClaims") => return Strategy::Keyed { key: "name", is_union: true },
        ("metadata", "ownerReferences") => "uid",
        ("", "secrets" | "webhooks")
        | ("spec" | "webhooks", "matchConditions")
        | ("spec", "containers" | "initContainers" | "ephemeralContainers" | "imagePullSecrets")
        | ("spec", "schedulingGates" | "variables" | "drivers") => "name",
        ("spec", "hostAliases") => "ip",
        ("spec", "topologySpreadConstraints") => "topologyKey",
        ("spec", "ports") => "port",
        (_, "env") if is_container => "name",
        (_, "ports") if is_container => "containerPort",
        (_, "volumeMounts") if is_container => "mountPath",
        (_, "volumeDevices") if is_container => "devicePath",
        _ => return Strategy::Default,
    };
    Strategy::Keyed { key, is_union: false }
}

/// Creates the patch that sets the fields of `declared`, and removes the fields that only `previous` has.
/// The patch is empty if `live` needs no change.
pub(super) fn create_patch(patch_type: PatchType, previous: &Value, declared: &Value, live: &Value) -> Value {
    if get_string(declared, "/apiVersion") == "policy/v1" && declared["spec"]["selector"].is_object() {
        // The selector is replaced as a whole, so all of the live one counts as previously applied.
        let mut previous = previous.clone();
        if previous["spec"].is_object() {
            previous["spec"]["selector"] = live["spec"]["selector"].clone();
        }
        return diff_maps(patch_type, "", false, &previous, declared, live).into();
    }
    diff_maps(patch_type, "", false, previous, declared, live).into()
}

fn diff_maps(
    patch_type: PatchType,
    parent: &str,
    is_union: bool,
    previous: &Value,
    declared: &Value,
    live: &Value,
) -> Map<String, Value> {
    let is_strategic = patch_type == PatchType::Strategic;
    let dropped = iterate_fields(previous).filter(|(field, _)| declared.get(field).is_none() && !live[field].is_null());
    let mut patch: Map<_, _> = dropped.map(|(field, _)| (field.clone(), Value::Null)).collect();
    for (field, value) in iterate_fields(declared) {
        let strategy = if is_strategic { get_strategy(parent, field) } else { Strategy::Default };
        match (value, &live[field], strategy) {
            (value, current, _) if value == current => {}
            // In a custom resource, an explicit null clears a field only once.
            (Value::Null, ..) if !is_strategic && previous.get(field).is_some_and(Value::is_null) => {}
            (Value::Object(_), current @ Value::Object(_), _) => {
                let nested =
                    diff_maps(patch_type, field, strategy == Strategy::Union, &previous[field], value, current);
                patch.extend((!nested.is_empty()).then(|| (field.clone(), nested.into())));
            }
            (Value::Array(items), Value::Array(current), Strategy::Set) => {
                patch.extend(diff_sets(field, get_items(&previous[field]), items, current));
            }
            (Value::Array(items), Value::Array(current), Strategy::Keyed { key, is_union }) => {
                patch.extend(diff_lists(field, key, is_union, get_items(&previous[field]), items, current));
            }
            _ => _ = patch.insert(field.clone(), value.clone()),
        }
    }
    if is_union && (!patch.is_empty() || iterate_fields(live).any(|(field, _)| declared.get(field).is_none())) {
        let retained = iterate_fields(declared).filter(|(_, value)| !value.is_null()).map(|(field, _)| field.as_str());
        let retained: Vec<_> = retained.collect();
        patch.extend((!retained.is_empty()).then(|| ("$retainKeys".to_owned(), retained.into())));
    }
    patch
}

fn diff_sets(field: &str, previous: &[Value], declared: &[Value], live: &[Value]) -> Vec<(String, Value)> {
    let added = declared.iter().filter(|item| !live.contains(item)).cloned().collect();
    let dropped: Vec<_> =
        previous.iter().filter(|item| !declared.contains(item) && live.contains(item)).cloned().collect();
    let is_ordered = dropped.is_empty() && live.iter().filter(|item| declared.contains(item)).eq(declared);
    collect_non_empty([
        (field.to_owned(), added),
        (format!("$deleteFromPrimitiveList/{field}"), dropped),
        (format!("$setElementOrder/{field}"), if is_ordered { vec![] } else { declared.into() }),
    ])
}

fn diff_lists(
    field: &str,
    key: &str,
    is_union: bool,
    previous: &[Value],
    declared: &[Value],
    live: &[Value],
) -> Vec<(String, Value)> {
    let [previous, declared, live] = [previous, declared, live].map(|items| index_items(items, key));
    let mut changes = vec![];
    for (id, item) in &declared {
        let Some(current) = find_item(&live, id) else {
            changes.push(Value::clone(item));
            continue;
        };
        let previous_item = find_item(&previous, id).unwrap_or(&Value::Null);
        let mut change = diff_maps(PatchType::Strategic, field, is_union, previous_item, item, current);
        if !change.is_empty() {
            change.insert(key.into(), item[key].clone());
            changes.push(change.into());
        }
    }
    let undeclared = live.iter().filter(|(id, _)| find_item(&declared, id).is_none());
    let (dropped, foreign): (Vec<_>, Vec<_>) = undeclared.partition(|(id, _)| find_item(&previous, id).is_some());
    changes.extend(dropped.iter().map(|(_, item)| json!({"$patch": "delete", key: item[key]})));
    let live_order = live.iter().map(|(id, _)| id).filter(|id| find_item(&declared, id).is_some());
    if changes.is_empty() && live_order.eq(declared.iter().map(|(id, _)| id)) {
        return vec![];
    }
    // The server would merge a change into the first item with its key, such as 53/TCP into 53/UDP.
    let is_ambiguous = |((_, occurrence), item): &(ItemId, &Value)| *occurrence > 0 || item[key].is_null();
    if declared.iter().chain(&live).any(is_ambiguous) {
        let items = declared.iter().chain(foreign).map(|(_, item)| Value::clone(item));
        return vec![(field.to_owned(), items.chain([json!({"$patch": "replace"})]).collect())];
    }
    let order = declared.iter().map(|(_, item)| json!({key: item[key]})).collect();
    collect_non_empty([(field.to_owned(), changes), (format!("$setElementOrder/{field}"), order)])
}

/// An item's merge key as JSON, and the number of earlier items that have the same key.
type ItemId = (String, usize);

fn index_items<'a>(items: &'a [Value], key: &str) -> Vec<(ItemId, &'a Value)> {
    let mut counts = BTreeMap::new();
    let mut create_id = |key: String| (key.clone(), *counts.entry(key).and_modify(|count| *count += 1).or_insert(0));
    items.iter().map(|item| (create_id(item[key].to_string()), item)).collect()
}

fn find_item<'a>(items: &[(ItemId, &'a Value)], id: &ItemId) -> Option<&'a Value> {
    items.iter().find(|(other, _)| other == id).map(|(_, item)| *item)
}

fn collect_non_empty(lists: impl IntoIterator<Item = (String, Vec<Value>)>) -> Vec<(String, Value)> {
    lists.into_iter().filter(|(_, items)| !items.is_empty()).map(|(field, items)| (field, items.into())).collect()
}

pub(super) fn iterate_fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(super) fn get_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Reduces `object` to the parts that [`create_patch`] reads from `previous`: field names and the keys of merged lists.
pub(super) fn strip_values(parent: &str, object: &Value) -> Value {
    let strip_field = |(field, value): (&String, &Value)| {
        let stripped = match (value, get_strategy(parent, field)) {
            (Value::Object(_), _) => strip_values(field, value),
            (Value::Array(_), Strategy::Default) => json!([]),
            (Value::String(string), _) if string.len() > 256 => json!(""),
            _ => value.clone(),
        };
        (field.clone(), stripped)
    };
    iterate_fields(object).map(strip_field).collect()
}
