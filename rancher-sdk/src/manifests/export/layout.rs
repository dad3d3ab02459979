//! Assigns the manifests of an export to files, and formats them as YAML.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use heck::ToKebabCase;
use rancher_sdk_core::input::yaml::Output;
use serde_json::{Map, Value, json};

use super::convert::Converter;
use super::{Export, FreeFormValues, SelectedObject};
use crate::manifests::fields::list_top_level_fields;
use crate::manifests::kind::{MACHINE_CONFIG_GROUP, ManifestKind, SET_KIND};
use crate::manifests::names::{NameQuery, StoredNames};
use crate::manifests::reference::ReferenceType;
use crate::resource::{Identity, ResourceKind};
use crate::set::get_owner_name;
use crate::{Client, object};

const SET_FILE: &str = "set.yaml";
const EXISTING_FILE: &str = "existing.yaml";
/// Within a nested mapping these keys come first, and the others in alphabetical order.
const LEADING_KEYS: [&str; 4] = ["from_env", "kind", "name", "namespace"];

pub(super) fn build_export(
    client: &Client,
    set_name: &str,
    names: &StoredNames,
    free_form_values: FreeFormValues,
    mut objects: Vec<SelectedObject>,
    mut warnings: Vec<String>,
) -> Export {
    // Generated IDs differ by server, so the order and the variables' suffixes follow the names.
    objects.sort_by_cached_key(|selected| {
        let name = object::get_string(&selected.stored, "/username").or_else(|| object::get_name(&selected.stored));
        (
            get_file_path(names, selected),
            object::get_namespace(&selected.stored).map(str::to_owned),
            name.map(str::to_owned),
        )
    });
    objects.retain(|selected| check_has_unique_name(names, selected).map_err(|warning| warnings.push(warning)).is_ok());
    warnings.extend(describe_other_owners(client, set_name, &objects));
    let mut converter =
        Converter { names, free_form_values, variables: Default::default(), referents: BTreeSet::new(), warnings };
    let mut documents = BTreeMap::<PathBuf, BTreeSet<String>>::new();
    let mut identities = HashSet::new();
    for selected in &objects {
        if identities.insert(get_identity(selected)) {
            let kind_name = if selected.kind.is_modelled() {
                selected.kind.shape.name.into()
            } else {
                selected.stored["kind"].clone()
            };
            let document = format_document(&selected.kind, kind_name, converter.convert_object(selected));
            documents.entry(get_file_path(names, selected)).or_default().insert(document);
        }
    }
    let existing = list_existing_objects(names, &objects, converter.referents);
    documents.extend((!existing.is_empty()).then(|| (EXISTING_FILE.into(), existing)));
    let set = Output::Map(vec![("kind", Output::Text(SET_KIND)), ("name", Output::Text(set_name))]);
    documents.insert(SET_FILE.into(), [set.to_yaml()].into());
    let join = |(path, documents): (PathBuf, BTreeSet<String>)| (path, Vec::from_iter(documents).join("---\n"));
    let files = documents.into_iter().map(join).collect();
    Export { files, object_count: identities.len(), secrets: converter.variables.secrets, warnings: converter.warnings }
}

/// Duplicate bindings grant the same permissions, so they have one identity.
fn get_identity(selected: &SelectedObject) -> String {
    let values: Vec<_> = match selected.kind.resource.rules.identity {
        Identity::Binding(keys) => {
            let subject = Identity::SUBJECT_KEYS
                .iter()
                .find(|key| selected.stored[**key].as_str().is_some_and(|id| !id.is_empty()));
            keys.iter().chain(subject).map(|key| &selected.stored[*key]).collect()
        }
        _ => vec![&selected.stored["id"]],
    };
    json!([selected.kind.get_name(), selected.scope.get_cluster_id(), values]).to_string()
}

/// A manifest identifies its object by name, so it cannot stand for one of several that share a name.
fn check_has_unique_name(names: &StoredNames, selected: &SelectedObject) -> Result<(), String> {
    let SelectedObject { kind, stored, .. } = selected;
    let reference_type = ReferenceType::from_kind(kind)
        .filter(|_| !matches!(kind.get_model_kind(), ResourceKind::ClusterTemplateRevision | ResourceKind::ClusterV2));
    let Some(reference_type) = reference_type else { return Ok(()) };
    let name = stored[reference_type.get_name_key()].as_str().filter(|name| !name.is_empty());
    let name =
        name.ok_or_else(|| format!("{selected} is not exported: it has no {}", reference_type.get_name_key()))?;
    let query = NameQuery {
        reference_type,
        name,
        cluster_id: stored["clusterId"].as_str(),
        role_context: stored["context"].as_str(),
    };
    names
        .find_id(&query)
        .map(drop)
        .map_err(|error| format!("{selected} is not exported: {}; rename it", error.message()))
}

fn describe_other_owners(client: &Client, set_name: &str, objects: &[SelectedObject]) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for SelectedObject { kind, scope, stored, .. } in objects {
        let owner = get_owner_name(&kind.create_endpoint(client, scope.clone()), stored);
        owner.filter(|owner| owner != set_name).into_iter().for_each(|owner| *counts.entry(owner).or_default() += 1);
    }
    let describe = |(owner, count)| {
        format!("{count} objects belong to the set {owner:?}, so the set {set_name:?} cannot adopt them on this server")
    };
    counts.into_iter().map(describe).collect()
}

/// Returns a manifest with the option `existing` for each object that is referred to and not exported.
fn list_existing_objects(
    names: &StoredNames,
    objects: &[SelectedObject],
    mut referents: BTreeSet<(ReferenceType, String)>,
) -> BTreeSet<String> {
    let mut machine_configs = BTreeSet::new();
    for cluster in objects {
        for pool in cluster.stored["spec"]["rkeConfig"]["machinePools"].as_array().into_iter().flatten() {
            let get_field = |key: &str| pool["machineConfigRef"][key].as_str().unwrap_or_default();
            machine_configs.insert((
                get_field("kind"),
                object::get_namespace(&cluster.stored),
                Some(get_field("name")),
            ));
        }
    }
    for selected in objects {
        let SelectedObject { kind, stored, .. } = selected;
        machine_configs.remove(&(
            stored["kind"].as_str().unwrap_or_default(),
            object::get_namespace(stored),
            object::get_name(stored),
        ));
        if let Some(reference_type) = ReferenceType::from_kind(kind) {
            let id = if reference_type == ReferenceType::Cluster {
                selected.get_cluster_id()
            } else {
                object::get_id(stored)
            };
            referents.remove(&(reference_type, id.unwrap_or_default().to_owned()));
        }
    }
    let mut documents = BTreeSet::new();
    let mut add = |kind: &ManifestKind, kind_name: &str, mut manifest: Value| {
        manifest["options"] = json!({"existing": true});
        documents.insert(format_document(kind, kind_name.into(), manifest.as_object().cloned().unwrap_or_default()));
    };
    for (reference_type, id) in &referents {
        let Some(stored) = names.get_object(*reference_type, id) else { continue };
        let mut manifest = json!({reference_type.get_name_key(): names.get_name(*reference_type, id)});
        if let Some(cluster_id) = stored["clusterId"].as_str() {
            manifest["cluster"] = names.get_name(ReferenceType::Cluster, cluster_id).into();
        }
        if let Some(context) = object::get_string(stored, "/context") {
            manifest["context"] = context.into();
        }
        add(&reference_type.to_kind(), reference_type.as_kind_name(), manifest);
    }
    for (kind_name, namespace, name) in machine_configs {
        let api_version = format!("{}/v1", MACHINE_CONFIG_GROUP.trim_end_matches('.'));
        let kind = ManifestKind::from_api_version(&api_version, kind_name);
        add(&kind, kind_name, json!({"apiVersion": api_version, "metadata": {"name": name, "namespace": namespace}}));
    }
    documents
}

/// Returns `clusters/CLUSTER/KIND.yaml` or `global/KIND.yaml`.
fn get_file_path(names: &StoredNames, selected: &SelectedObject) -> PathBuf {
    let kind_name = selected.kind.get_name().trim_start_matches(MACHINE_CONFIG_GROUP).trim_end_matches("V2");
    let file_name = kind_name.to_kebab_case();
    let directory = selected.get_cluster_id().map_or_else(
        || PathBuf::from("global"),
        |id| {
            let name = names.get_name(ReferenceType::Cluster, id).unwrap_or(id);
            PathBuf::from("clusters")
                .join(name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "-"))
        },
    );
    directory.join(format!("{file_name}.yaml"))
}

fn format_document(kind: &ManifestKind, kind_name: Value, manifest: Map<String, Value>) -> String {
    let field_keys = list_top_level_fields(kind).into_iter().map(|field| field.key);
    let key_order: Vec<_> = ["apiVersion", "kind"].into_iter().chain(field_keys).collect();
    let mut entries: Vec<_> = manifest.iter().map(|(key, value)| (key.as_str(), to_output(value))).collect();
    entries.push(("kind", to_output(&kind_name)));
    entries.sort_by_key(|(key, _)| key_order.iter().position(|known| known == key).unwrap_or(key_order.len()));
    Output::Map(entries).to_yaml()
}

fn to_output(value: &Value) -> Output<'_> {
    match value {
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().map(|(key, value)| (key.as_str(), to_output(value))).collect();
            entries.sort_by_key(|(key, _)| (!LEADING_KEYS.contains(key), *key));
            Output::Map(entries)
        }
        Value::Array(items) => Output::List(items.iter().map(to_output).collect()),
        scalar => scalar.into(),
    }
}
