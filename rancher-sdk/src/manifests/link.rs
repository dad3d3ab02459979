//! Resolves the references between documents, without a server, and sorts the documents by them.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use rancher_sdk_core::spelling::find_similar;
use serde_json::{Value, json};

use super::document::{Document, Reference, Referent};
use super::error::MAX_DIAGNOSTICS;
use super::kind::MACHINE_CONFIG_GROUP;
use super::read::ParsedFile;
use super::reference::ReferenceType;
use super::{Diagnostic, FileDiagnostic, ManifestError};
use crate::object;
use crate::resource::{Identity, ResourceKind};
use crate::set::sort_topologically;

const EXISTING_FIX: &str = "add its manifest, with `options: {existing: true}` if this set does not manage it";

/// Returns the set's name, and the documents in dependency order. `default_path` locates an error that has no file.
pub(super) fn link_files(
    files: Vec<ParsedFile>,
    default_path: &Path,
) -> Result<(String, Vec<Document>), ManifestError> {
    let mut merged = ParsedFile::default();
    for file in files {
        merged.documents.extend(file.documents);
        merged.set_names.extend(file.set_names);
        merged.diagnostics.extend(file.diagnostics);
        merged.is_incomplete |= file.is_incomplete;
    }
    let ParsedFile { mut documents, set_names, mut diagnostics, is_incomplete } = merged;
    let set_name = set_names.first().map(|(name, ..)| name.clone()).unwrap_or_default();
    for (name, file, line) in set_names.iter().filter(|(name, ..)| *name != set_name) {
        let message = format!("the set is named {name:?} here, and {set_name:?} in {}", set_names[0].1.display());
        let diagnostic = Diagnostic::new("name", message).with_line(*line).with_fix("apply one set at a time");
        diagnostics.push(FileDiagnostic::new(file, diagnostic));
    }
    if set_names.is_empty() && !is_incomplete {
        let diagnostic = Diagnostic::new("", "no manifest names the set");
        let fix = "add a manifest with `kind: Set` and `name: NAME`";
        diagnostics.push(FileDiagnostic::new(default_path, diagnostic.with_fix(fix)));
    }
    // A document without its name would make each reference to it an error too.
    let has_unnamed_document = documents
        .iter()
        .any(|document| ReferenceType::from_kind(&document.kind).is_some() && document.get_name().is_empty());
    if diagnostics.is_empty() {
        diagnostics.extend(find_duplicates(&documents));
    }
    if !is_incomplete && !has_unnamed_document {
        add_initial_projects(&mut documents);
        link_documents(&mut documents, &mut diagnostics);
    }
    ManifestError::check(diagnostics)?;
    Ok((set_name, sort_documents(documents)?))
}

/// Returns the values that identify the object of `document`.
fn get_identity(document: &Document) -> String {
    let Document { kind, object, .. } = document;
    let reference_type = ReferenceType::from_kind(kind);
    let type_name = reference_type.map_or(kind.get_name(), |reference| reference.as_kind_name());
    let (keys, name) = match kind.resource.rules.identity {
        Identity::Binding(keys) => ([keys, Identity::SUBJECT_KEYS].concat(), ""),
        Identity::Keys(keys) => (keys.to_vec(), ""),
        Identity::NameAndOptional(key) => (vec![key], document.get_name()),
        Identity::Fixed(_) | Identity::OnePerNamespace => (Vec::new(), ""),
        Identity::IdOnly => (vec!["id"], ""),
        Identity::Name | Identity::Untyped => (Vec::new(), document.get_name()),
    };
    if reference_type == Some(ReferenceType::Cluster) {
        return json!([type_name, document.get_name()]).to_string();
    }
    // A namespace is the same object in any project of its cluster.
    let project = if kind.is_namespace() { &Value::Null } else { &object["projectId"] };
    let values: Vec<_> = keys.iter().map(|key| &object[*key]).collect();
    json!([type_name, object["clusterId"], project, document.get_namespace(), name, values]).to_string()
}

fn find_duplicates(documents: &[Document]) -> Vec<FileDiagnostic> {
    let mut first_by_identity = HashMap::new();
    let mut diagnostics = Vec::new();
    for document in documents {
        let first = *first_by_identity.entry(get_identity(document)).or_insert(document);
        if !std::ptr::eq(first, document) {
            let kind_name = document.kind.get_name();
            let message = format!("duplicate of the {kind_name} at {}:{}", first.file.display(), first.line);
            diagnostics.push(document.locate(Diagnostic::new("", message).with_fix("remove or rename one of them")));
        }
    }
    diagnostics
}

/// Declares each referenced `Default` or `System` project of a managed cluster, which has no ID before that
/// cluster exists.
fn add_initial_projects(documents: &mut Vec<Document>) {
    let index = NameIndex::new(documents);
    let mut projects = Vec::<Document>::new();
    for document in documents.iter() {
        let find_reference = |pointer| document.references.iter().find(|reference| reference.pointer == pointer);
        let (Some(cluster), Some(project)) = (find_reference("/clusterId"), find_reference("/projectId")) else {
            continue;
        };
        let object = json!({"clusterId": cluster.name, "name": project.name});
        let is_managed_cluster = cluster.name != "local"
            && index.find(document, cluster).iter().any(|&other| !documents[other].options.is_existing);
        if is_managed_cluster
            && ReferenceType::Project.is_predeclared(&project.name)
            && index.find(document, project).is_empty()
            && !projects.iter().any(|other| other.object == object)
        {
            projects.push(Document {
                file: document.file.clone(),
                line: project.location.line,
                kind: ReferenceType::Project.to_kind(),
                object,
                references: vec![cluster.clone()],
                external_values: Vec::new(),
                options: Default::default(),
                namespace_location: None,
                machine_config_locations: Vec::new(),
                dependencies: BTreeSet::new(),
            });
        }
    }
    documents.extend(projects);
}

/// The documents that can be referred to, by type, cluster name (for a project) and name.
struct NameIndex<'a> {
    documents: &'a [Document],
    indexes: HashMap<(ReferenceType, Option<&'a str>, &'a str), Vec<usize>>,
}

impl<'a> NameIndex<'a> {
    fn new(documents: &'a [Document]) -> Self {
        let mut indexes = HashMap::<_, Vec<_>>::new();
        for (index, document) in documents.iter().enumerate() {
            if let Some(reference_type) = ReferenceType::from_kind(&document.kind) {
                let key = (reference_type, get_parent_name(document, reference_type), document.get_name());
                indexes.entry(key).or_default().push(index);
            }
        }
        Self { documents, indexes }
    }

    /// Returns the documents that `reference`, a reference of `document`, can name.
    fn find(&self, document: &Document, reference: &Reference) -> Vec<usize> {
        let key = (reference.reference_type, get_parent_name(document, reference.reference_type), &*reference.name);
        let mut indexes = self.indexes.get(&key).cloned().unwrap_or_default();
        if indexes.len() > 1 && reference.reference_type == ReferenceType::RoleTemplate {
            indexes.retain(|&index| self.documents[index].get_role_context() == document.get_role_context());
        }
        indexes
    }

    fn resolve(&self, document: &Document, reference: &Reference) -> Result<Referent, Diagnostic> {
        let Reference { reference_type, name, location, .. } = reference;
        let kind_name = reference_type.as_kind_name();
        if reference.referent == Referent::Id || (*reference_type == ReferenceType::Cluster && name == "local") {
            return Ok(Referent::Id);
        }
        match self.find(document, reference)[..] {
            [index] => Ok(Referent::Document(index)),
            [] if reference_type.is_predeclared(name) => Ok(match reference_type {
                ReferenceType::Project | ReferenceType::User => Referent::Stored,
                _ => Referent::Id,
            }),
            [] => {
                let parent = get_parent_name(document, *reference_type);
                let siblings = self.indexes.keys().filter(|key| (key.0, key.1) == (*reference_type, parent));
                let mut names: Vec<_> = siblings.map(|key| key.2).collect();
                names.sort_unstable();
                names.extend(reference_type.list_built_in_names().map(|name| -> &str { name }));
                let cluster = parent.map(|cluster| format!(" in cluster {cluster:?}")).unwrap_or_default();
                let message = format!("no manifest declares the {kind_name} {name:?}{cluster}");
                Err(location.create_diagnostic(message).with_fix(suggest_name_fix(name, names)))
            }
            _ => Err(location.create_diagnostic(format!("several manifests declare a {kind_name} named {name:?}"))),
        }
    }
}

fn get_parent_name(document: &Document, reference_type: ReferenceType) -> Option<&str> {
    document.get_cluster_name().filter(|_| reference_type == ReferenceType::Project)
}

fn suggest_name_fix<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    match find_similar(name, candidates) {
        Some((similar, _)) => format!("did you mean {similar:?}? If not, {EXISTING_FIX}"),
        None => EXISTING_FIX.to_owned(),
    }
}

fn link_documents(documents: &mut [Document], diagnostics: &mut Vec<FileDiagnostic>) {
    let index = NameIndex::new(documents);
    let mut indexes_by_name = HashMap::<_, Vec<_>>::new();
    for (position, document) in documents.iter().enumerate() {
        indexes_by_name.entry(document.get_name()).or_default().push(position);
    }
    let mut links = Vec::new();
    for document in documents.iter() {
        if diagnostics.len() >= MAX_DIAGNOSTICS {
            return;
        }
        let mut errors = Vec::new();
        let mut referents = Vec::new();
        for reference in &document.references {
            // The project of an unknown cluster is the same error.
            if reference.reference_type != ReferenceType::Project || errors.is_empty() {
                referents.extend(index.resolve(document, reference).map_err(|error| errors.push(error)));
            }
        }
        let dependencies = list_dependencies(document, documents, &indexes_by_name, &mut errors);
        if document.options.is_existing
            && ReferenceType::from_kind(&document.kind).is_none()
            && !document.kind.is_machine_config()
        {
            let diagnostic =
                Diagnostic::new("options.existing", format!("no field refers to a {}", document.kind.get_name()));
            errors.push(diagnostic.with_fix("remove the manifest"));
        }
        diagnostics.extend(errors.into_iter().map(|error| document.locate(error)));
        links.push((referents, dependencies));
    }
    for (document, (referents, dependencies)) in documents.iter_mut().zip(links) {
        document.references.iter_mut().zip(referents).for_each(|(reference, referent)| reference.referent = referent);
        document.dependencies = dependencies;
    }
}

/// Lists the documents that `document` needs by name: its machine configs, namespace and chart repository, and
/// those in `dependsOn`.
fn list_dependencies(
    document: &Document,
    documents: &[Document],
    indexes_by_name: &HashMap<&str, Vec<usize>>,
    errors: &mut Vec<Diagnostic>,
) -> BTreeSet<usize> {
    let find = |name: &str, is_match: &dyn Fn(&Document) -> bool| -> Vec<usize> {
        let candidates = indexes_by_name.get(name).into_iter().flatten().copied();
        candidates.filter(|&index| is_match(&documents[index]) && !std::ptr::eq(&documents[index], document)).collect()
    };
    let mut dependencies = BTreeSet::new();
    for (pointer, location) in &document.machine_config_locations {
        let get_field =
            |key: &str| object::get_string(&document.object, &format!("{pointer}/{key}")).unwrap_or_default();
        let (kind_name, name) = (get_field("kind"), get_field("name"));
        let type_name = format!("{MACHINE_CONFIG_GROUP}{}", kind_name.to_lowercase());
        let has_type = |other: &Document| other.kind.resource.name() == type_name;
        let configs = find(name, &has_type);
        // A pool can also refer to a Cluster API template, which has an `apiVersion` of its own.
        let api_version = get_field("apiVersion");
        if configs.is_empty() && (api_version.is_empty() || api_version.starts_with("rke-machine-config.")) {
            let other_config = find(name, &|other| other.kind.is_machine_config()).pop();
            let fix = match other_config.and_then(|other| documents[other].kind.resource.format_machine_config_kind()) {
                Some(other_kind) => format!("set `kind` to {other_kind}"),
                None => {
                    suggest_name_fix(name, documents.iter().filter(|other| has_type(other)).map(Document::get_name))
                }
            };
            let message = format!("no manifest declares the machine config {name:?} of kind {kind_name:?}");
            errors.push(location.create_diagnostic(message).with_fix(fix));
        }
        dependencies.extend(configs);
    }
    // The set cannot infer this one if the object's scope is a project that does not exist yet.
    if let Some(namespace) = document.get_namespace() {
        dependencies.extend(find(namespace, &|other| {
            other.kind.is_namespace() && other.get_cluster_name() == document.get_cluster_name()
        }));
    }
    if let Some(repository) = document.object["repository"].as_str().filter(|_| document.kind.is_helm_release()) {
        dependencies.extend(find(repository, &|other| {
            other.kind.get_model_kind() == ResourceKind::ChartRepository
                && other.get_cluster_name() == document.get_cluster_name()
        }));
    }
    for (text, location) in &document.options.depends_on {
        let (kind_name, name) = text.split_once('/').unwrap_or_default();
        let matches = find(name, &|other| other.kind.get_name() == kind_name || other.object["kind"] == kind_name);
        if matches.is_empty() {
            let diagnostic = location.create_diagnostic(format!("no other manifest declares {text:?}"));
            errors.push(diagnostic.with_fix("write KIND/NAME, such as HelmRelease/cert-manager"));
        }
        dependencies.extend(matches);
    }
    dependencies
}

/// Moves each document behind those that it depends on, and renumbers the references.
fn sort_documents(documents: Vec<Document>) -> Result<Vec<Document>, ManifestError> {
    let list_indexes = |document: &Document| -> BTreeSet<usize> {
        let referents = document.references.iter().filter_map(|reference| match reference.referent {
            Referent::Document(index) => Some(index),
            Referent::Id | Referent::Stored => None,
        });
        referents.chain(document.dependencies.iter().copied()).collect()
    };
    let order = sort_topologically(&documents.iter().map(list_indexes).collect::<Vec<_>>());
    let mut new_indexes = vec![usize::MAX; documents.len()];
    order.iter().enumerate().for_each(|(new_index, &index)| new_indexes[index] = new_index);
    let cyclic = documents.iter().zip(&new_indexes).filter(|(_, new_index)| **new_index == usize::MAX);
    let describe_cycle = |(document, _): (&Document, _)| {
        let (kind_name, name) = (document.kind.get_name(), document.get_name());
        document
            .locate(Diagnostic::new("", format!("{kind_name} {name:?} is part of, or depends on, a dependency cycle")))
    };
    ManifestError::check(cyclic.map(describe_cycle).collect())?;
    let mut sorted: Vec<_> = new_indexes.iter().copied().zip(documents).collect();
    sorted.sort_by_key(|(new_index, _)| *new_index);
    let renumber = |(_, mut document): (usize, Document)| {
        for reference in &mut document.references {
            if let Referent::Document(index) = &mut reference.referent {
                *index = new_indexes[*index];
            }
        }
        document.dependencies = document.dependencies.iter().map(|&index| new_indexes[index]).collect();
        document
    };
    Ok(sorted.into_iter().map(renumber).collect())
}
