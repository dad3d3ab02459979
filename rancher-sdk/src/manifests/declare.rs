//! Adds documents to an [`ObjectSet`], with their references and external values resolved.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures::future::join_all;
use rancher_sdk_core::input::SecretSource;
use rancher_sdk_core::spelling::find_similar;
use serde_json::Value;

use super::document::{Document, ExternalValue, Location, Referent};
use super::names::{NameQuery, StoredNames};
use super::reference::ReferenceType;
use super::{Diagnostic, FileDiagnostic, ManifestError, Manifests, helm_release, read};
use crate::api::{Api, ApiScope};
use crate::change::FieldSchema;
use crate::models::Namespace;
use crate::resource::ScopeKind;
use crate::set::{check_is_connected, format_pointer, parse_pointer};
use crate::{
    ApiKind, ApplyOptions, Client, DynamicObject, FieldPath, ListParams, Member, MemberOptions, ObjectSet, object,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Apply,
    /// External values are not read, and namespaces are not checked.
    Destroy,
}

/// The result of adding a document.
enum Declared {
    Member(Member<DynamicObject>),
    /// The ID of an object with the option `existing`.
    Existing(String),
    /// An error has been reported.
    Invalid,
}

struct SetBuilder<'a> {
    manifests: &'a Manifests,
    client: &'a Client,
    purpose: Purpose,
    names: StoredNames,
    set: ObjectSet,
    /// One for each document that has been added.
    declared: Vec<Declared>,
    diagnostics: Vec<FileDiagnostic>,
}

pub(super) async fn create_set(
    manifests: &Manifests,
    client: &Client,
    purpose: Purpose,
) -> Result<ObjectSet, ManifestError> {
    let namespace_users =
        if purpose == Purpose::Apply { list_undeclared_namespace_users(manifests) } else { BTreeMap::new() };
    let mut types = BTreeSet::new();
    types.extend(namespace_users.keys().any(|cluster| *cluster != "local").then_some(ReferenceType::Cluster));
    for document in &manifests.documents {
        types.extend(ReferenceType::from_kind(&document.kind).filter(|_| document.options.is_existing));
        let stored_references = document.references.iter().filter(|reference| reference.referent == Referent::Stored);
        types.extend(stored_references.map(|reference| reference.reference_type));
    }
    let names = StoredNames::fetch(client, types).await?;
    let checks: Vec<_> = namespace_users
        .iter()
        .map(|(cluster, documents)| check_namespaces(client, &names, manifests, cluster, documents))
        .collect();
    let mut diagnostics: Vec<_> = join_all(checks).await.into_iter().flatten().flatten().collect();
    for document in
        manifests.documents.iter().filter(|document| document.options.is_existing && document.kind.is_machine_config())
    {
        let id = format!("{}/{}", document.get_namespace().unwrap_or_default(), document.get_name());
        if purpose == Purpose::Apply
            && document.kind.create_endpoint(client, ApiScope::Server).get_opt(&id).await?.is_none()
        {
            let message = format!("the server has no {} {id:?}", document.kind.get_name());
            diagnostics.push(document.locate(Diagnostic::new("", message)));
        }
    }
    let set = ObjectSet::new(client, &manifests.set_name);
    let mut builder = SetBuilder { manifests, client, purpose, names, set, declared: Vec::new(), diagnostics };
    for document in &manifests.documents {
        let declared = builder.add_document(document).unwrap_or(Declared::Invalid);
        builder.declared.push(declared);
    }
    ManifestError::check(builder.diagnostics).map(|()| builder.set)
}

impl SetBuilder<'_> {
    /// Returns `None` if this document, or one that it refers to, has an error.
    fn add_document(&mut self, document: &Document) -> Option<Declared> {
        let mut object = document.object.clone();
        let mut options = MemberOptions::default();
        let has_values = self.resolve_external_values(document, &mut object, &mut options);
        self.resolve_references(document, &mut object)?;
        has_values?;
        if document.options.is_existing {
            let Some(reference_type) = ReferenceType::from_kind(&document.kind) else {
                return Some(Declared::Existing(String::new()));
            };
            let location = Location { key: reference_type.get_name_key().to_owned(), line: document.line };
            return self
                .find_stored_id(document, &object, reference_type, document.get_name(), &location)
                .map(Declared::Existing);
        }
        for &index in &document.dependencies {
            if let Declared::Member(member) = &self.declared[index] {
                options = options.after(member);
            }
        }
        // The reader has checked the keys already.
        options = options.allow_unknown_keys();
        if document.options.is_protected {
            options = options.protect();
        }
        if document.options.sends_write_only {
            options = options.with_apply_options(ApplyOptions::default().send_write_only());
        }
        let scope = take_scope(document, &mut object);
        let api = Api::<DynamicObject>::new(document.kind.create_endpoint(self.client, scope));
        let release = document.kind.is_helm_release().then(|| helm_release::build_release(&object));
        Some(Declared::Member(match (release, document.options.is_released) {
            (Some(release), false) => self.set.add_helm_release_at(api.endpoint, release, options),
            (Some(release), true) => self.set.release(&api, &DynamicObject(release.to_app())),
            (None, true) => self.set.release(&api, &DynamicObject(object)),
            (None, false) => self.set.add_with(&api, &DynamicObject(object), options),
        }))
    }

    fn resolve_references(&mut self, document: &Document, object: &mut Value) -> Option<()> {
        // A project is looked up in its cluster, so the cluster is resolved first.
        let mut references: Vec<_> = document.references.iter().collect();
        references.sort_by_key(|reference| reference.reference_type != ReferenceType::Cluster);
        for reference in references {
            let id = match reference.referent {
                Referent::Id => reference.name.clone(),
                Referent::Stored => self.find_stored_id(
                    document,
                    object,
                    reference.reference_type,
                    &reference.name,
                    &reference.location,
                )?,
                Referent::Document(index) => match &self.declared[index] {
                    Declared::Member(member) => member.id().to_owned(),
                    Declared::Existing(id) => id.clone(),
                    Declared::Invalid => return None,
                },
            };
            // An unset optional variable removes the list that contains it.
            object.pointer_mut(&reference.pointer).into_iter().for_each(|value| *value = id.as_str().into());
        }
        Some(())
    }

    fn find_stored_id(
        &mut self,
        document: &Document,
        object: &Value,
        reference_type: ReferenceType,
        name: &str,
        location: &Location,
    ) -> Option<String> {
        let cluster_id = object["clusterId"].as_str().filter(|_| reference_type == ReferenceType::Project);
        let query = NameQuery { reference_type, name, cluster_id, role_context: document.get_role_context() };
        let result = self.names.find_id(&query).map(str::to_owned);
        result.map_err(|error| self.diagnostics.push(document.locate(location.create_diagnostic(error.message())))).ok()
    }

    fn resolve_external_values(
        &mut self,
        document: &Document,
        object: &mut Value,
        options: &mut MemberOptions,
    ) -> Option<()> {
        let get_variable = |name: &str| match self.manifests.variables.get(name) {
            Some(value) => Some(value.expose().clone()),
            None => std::env::var(name).ok(),
        };
        let mut errors = Vec::new();
        let mut unset_pointers = Vec::new();
        for external in &document.external_values {
            let is_missing = matches!(&external.source, SecretSource::Variable(name) if get_variable(name).is_none());
            let is_unset = self.purpose == Purpose::Destroy || (external.is_optional && is_missing);
            let result = match self.purpose {
                Purpose::Destroy => Err("the value is not read for a destroy".to_owned()),
                Purpose::Apply => read_external_value(document, external, &get_variable),
            };
            match result {
                Ok(value) => {
                    options.external_values.add_value(&value);
                    object.pointer_mut(&external.pointer).into_iter().for_each(|target| *target = value.clone());
                }
                Err(message) if is_unset => {
                    let field = EnclosingField::find(document, &external.pointer);
                    let diagnostic = document.locate(external.location.create_diagnostic(message));
                    options.external_values.add_absent_field(field.path, diagnostic.to_string(), field.is_reported);
                    unset_pointers.push(field.pointer_keys);
                }
                Err(message) => errors.push(document.locate(external.location.create_diagnostic(message))),
            }
        }
        for (key, parent_keys) in unset_pointers.iter().filter_map(|keys| keys.split_last()) {
            let parent = object.pointer_mut(&format_pointer(parent_keys));
            parent.and_then(Value::as_object_mut).map(|parent| parent.remove(key));
        }
        let is_valid = errors.is_empty();
        self.diagnostics.extend(errors);
        is_valid.then_some(())
    }
}

fn read_external_value(
    document: &Document,
    external: &ExternalValue,
    get_variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Value, String> {
    let text = external.source.resolve_value(document.get_directory(), get_variable)?;
    match external.yaml_kind {
        Some(kind) => {
            read::parse_external_yaml(&text, kind).map_err(|diagnostic| format!("invalid YAML value: {diagnostic}"))
        }
        None => Ok(text.into()),
    }
}

/// The smallest value around an external value that is written as a whole. That is the value itself, unless it is in a
/// chart's values, or in a list whose items are not pools.
struct EnclosingField {
    /// Addresses a pool by its name.
    path: FieldPath,
    /// Addresses a pool by its index.
    pointer_keys: Vec<String>,
    /// Whether omitting the field can also omit an edit of the manifest, so that the plan must show it.
    is_reported: bool,
}

impl EnclosingField {
    fn find(document: &Document, pointer: &str) -> Self {
        let mut field = Self { path: Vec::new(), pointer_keys: Vec::new(), is_reported: false };
        let (mut value, mut schema) = (&document.object, FieldSchema::from_resource(&document.kind.resource));
        for key in parse_pointer(pointer) {
            let item = key.parse::<usize>().ok().and_then(|index| value.as_array()?.get(index));
            let is_in_helm_values = document.kind.is_helm_release() && !field.path.is_empty();
            field.is_reported |= item.is_some() || is_in_helm_values;
            let path_key = match item.map(|item| schema.get_pool_name(item)) {
                Some(Some(pool_name)) => pool_name,
                None if !is_in_helm_values => &key,
                _ => break,
            };
            field.path.push(path_key.to_owned());
            (value, schema) = (item.unwrap_or(&value[&key]), schema.get_entry(&key));
            field.pointer_keys.push(key);
        }
        field
    }
}

/// Removes the keys of `object` that only select its scope, and returns that scope.
fn take_scope(document: &Document, object: &mut Value) -> ApiScope {
    let kind = &document.kind;
    let is_model_field = kind.shape.find_field("clusterId").is_some()
        || (!kind.is_modelled() && kind.resource.api_kind == ApiKind::Norman);
    let mut take = |key: &str| {
        let value = object.as_object_mut().and_then(|fields| fields.remove(key));
        value.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned()
    };
    let cluster_id = if is_model_field { String::new() } else { take("clusterId") };
    match kind.scope_kind {
        ScopeKind::InProject => ApiScope::Project(take("projectId")),
        ScopeKind::InCluster => ApiScope::Cluster(cluster_id),
        ScopeKind::Global if kind.is_in_cluster_namespace() => {
            object["metadata"]["namespace"] = cluster_id.into();
            ApiScope::Server
        }
        ScopeKind::Global => ApiScope::Server,
    }
}

/// Groups by cluster name the documents whose namespace no manifest creates. Helm creates a release's namespace.
fn list_undeclared_namespace_users(manifests: &Manifests) -> BTreeMap<&str, Vec<&Document>> {
    let mut declared = HashSet::new();
    for document in &manifests.documents {
        let release_namespace = document.get_namespace().filter(|_| document.kind.is_helm_release());
        let namespace = document.kind.is_namespace().then(|| document.get_name()).or(release_namespace);
        declared.extend(document.get_cluster_name().zip(namespace));
    }
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for document in manifests.documents.iter().filter(|document| document.kind.scope_kind != ScopeKind::Global) {
        // `dependsOn` can name a chart that creates the namespace.
        if let Some(key) = document.get_cluster_name().zip(document.get_namespace())
            && !declared.contains(&key)
            && !document.options.is_released
            && document.options.depends_on.is_empty()
        {
            users.entry(key.0).or_default().push(document);
        }
    }
    users
}

/// Returns `None` if the cluster's namespaces cannot be listed. The plan then reports the cause for each object.
async fn check_namespaces(
    client: &Client,
    names: &StoredNames,
    manifests: &Manifests,
    cluster_name: &str,
    documents: &[&Document],
) -> Option<Vec<FileDiagnostic>> {
    let cluster_id = names.find_cluster_id(cluster_name).ok()?;
    if cluster_id != "local" {
        check_is_connected(names.get_object(ReferenceType::Cluster, cluster_id)?).ok()?;
    }
    let endpoint = client.cluster_api::<Namespace>(cluster_id).endpoint;
    let namespaces = endpoint.list_json(ListParams::default()).await.ok()?;
    let mut known_names: BTreeSet<_> = namespaces.iter().filter_map(object::get_id).collect();
    // Every cluster has this namespace, so a list without it is filtered by the caller's permissions.
    known_names.get("kube-system")?;
    let declared = manifests
        .documents
        .iter()
        .filter(|other| other.kind.is_namespace() && other.get_cluster_name() == Some(cluster_name));
    known_names.extend(declared.map(Document::get_name));
    let check = |document: &&Document| {
        let name = document.get_namespace().filter(|name| !known_names.contains(name))?;
        let message = format!("cluster {cluster_name:?} has no namespace {name:?}, and no manifest declares it");
        let fix = match find_similar(name, known_names.iter().copied()) {
            Some((similar, _)) => format!("did you mean {similar:?}?"),
            None => "add a manifest of kind Namespace".to_owned(),
        };
        Some(document.locate(document.namespace_location.as_ref()?.create_diagnostic(message).with_fix(fix)))
    };
    Some(documents.iter().filter_map(check).collect())
}
