//! References from one member of a set to another.
//!
//! A model's fields are strings, so a reference is encoded as one. It is decoded with the field that contains it,
//! which determines the member types that are valid and the identifier that is substituted.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use serde_json::Value;

use super::member::Declaration;
use super::name::ObjectName;
use crate::api::{ApiScope, Endpoint, Lookup};
use crate::error::build_input_error;
use crate::resource::ResourceKind;
use crate::{ApiKind, Result, object};

const PREFIX: &str = "rancher-sdk-member-";
const PLACEHOLDER_PREFIX: &str = "(known after apply of ";

/// Returns whether `text` has the form of a placeholder. It is for display only: decisions use [`Placeholders`].
pub(super) fn is_placeholder(text: &str) -> bool {
    text.starts_with(PLACEHOLDER_PREFIX)
}

/// The placeholders that were substituted for identifiers that the server has not generated yet.
#[derive(Default)]
pub(super) struct Placeholders(BTreeSet<String>);

impl Placeholders {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether `identifier`, such as the ID `namespace/name`, includes one of the placeholders.
    pub fn occur_in(&self, identifier: &str) -> bool {
        self.0.iter().any(|placeholder| identifier.contains(placeholder))
    }
}

/// A declaration with its references substituted.
pub(super) struct ResolvedMember {
    pub endpoint: Endpoint,
    pub object: Value,
    pub placeholders: Placeholders,
}

impl ResolvedMember {
    /// Returns `declaration` with its references still encoded, for a member whose resolution failed.
    pub fn from_unresolved(declaration: &Declaration) -> Self {
        let (endpoint, object) = declaration.clone_unresolved();
        Self { endpoint, object, placeholders: Placeholders::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attribute {
    Id,
    Name,
}

/// Encodes references with a prefix that is random for each set, so that no other string is decoded as one.
#[derive(Clone, Debug)]
pub(super) struct ReferenceCodec(String);

impl ReferenceCodec {
    pub fn new() -> Self {
        Self(format!("{PREFIX}{:016x}-", RandomState::new().hash_one(())))
    }

    pub fn encode(&self, index: usize, attribute: Attribute) -> String {
        format!("{}{index}{}", self.0, if attribute == Attribute::Name { "-name" } else { "" })
    }

    pub fn decode(&self, text: &str) -> Option<(usize, Attribute)> {
        let text = text.strip_prefix(&self.0)?;
        match text.strip_suffix("-name") {
            Some(index) => Some((index.parse().ok()?, Attribute::Name)),
            None => Some((text.parse().ok()?, Attribute::Id)),
        }
    }

    /// Returns the indexes of the members that `endpoint` and `object` refer to.
    pub fn list_references(&self, endpoint: &Endpoint, object: &Value) -> BTreeSet<usize> {
        let mut indexes = BTreeSet::new();
        visit_strings(&mut endpoint.clone(), &mut object.clone(), &mut |_, text| {
            indexes.extend(self.decode(text).map(|(index, _)| index));
        });
        indexes
    }

    /// Substitutes the references of `declaration`. One for which `get_target` returns `None` is left as it is.
    pub fn resolve<'a>(
        &self,
        declaration: &Declaration,
        get_target: &dyn Fn(usize) -> Option<&'a ReferenceTarget>,
    ) -> Result<ResolvedMember> {
        let (mut endpoint, mut object) = (declaration.endpoint.clone(), declaration.object.clone()?);
        let create_error = |key: &str| {
            build_input_error(format!("{key}: a reference must be a whole value, and name a member of this set"))
        };
        let has_foreign_dependency = declaration.options.after.iter().any(|text| self.decode(text).is_none());
        let mut error = has_foreign_dependency.then(|| create_error("after"));
        let mut placeholders = Placeholders::default();
        visit_strings(&mut endpoint, &mut object, &mut |field, text| match self.decode(text) {
            Some((index, attribute)) => {
                match get_target(index).map(|target| (target, target.resolve(field, attribute))) {
                    Some((_, Ok(Some(identifier)))) => *text = identifier,
                    Some((target, Ok(None))) => {
                        *text = target.format_placeholder();
                        placeholders.0.insert(text.clone());
                    }
                    Some((_, Err(type_error))) => error = Some(type_error),
                    None => {}
                }
            }
            None if text.contains(PREFIX) => error = Some(create_error(field.key)),
            None => {}
        });
        error.map_or(Ok(ResolvedMember { endpoint, object, placeholders }), Err)
    }
}

/// The identifiers of a member that others refer to. Those that do not exist yet are `None`.
#[derive(Clone)]
pub(super) struct ReferenceTarget {
    kind: ResourceKind,
    dialect: ApiKind,
    id: Option<String>,
    name: Option<String>,
    /// The ID of the management cluster, if the member is a cluster.
    cluster_id: Option<String>,
    /// The Kubernetes kind, if the member is a machine config.
    machine_config_kind: Option<String>,
    pub object_name: ObjectName,
}

impl ReferenceTarget {
    pub fn new(endpoint: &Endpoint, desired: &Value, stored: Option<&Value>) -> Self {
        let (kind, object) = (endpoint.resource.get_kind(), stored.unwrap_or(desired));
        // Where the name is the ID, the ID is known before the object exists.
        let predict_id = || match endpoint.build_lookup(&endpoint.parse_desired(desired.clone()).ok()?) {
            Ok(Lookup::Id(id)) => Some(id),
            _ => None,
        };
        let id = stored.and_then(object::get_id).map(str::to_owned).or_else(predict_id);
        let id = id.as_deref();
        let cluster_id =
            if kind == ResourceKind::ClusterV2 { object::get_string(object, "/status/clusterName") } else { id };
        Self {
            kind,
            dialect: endpoint.resource.api_kind,
            id: id.map(str::to_owned),
            name: object::get_string(object, "/username").or_else(|| object::get_name(object)).map(str::to_owned),
            cluster_id: cluster_id.map(str::to_owned),
            machine_config_kind: endpoint.resource.format_machine_config_kind(),
            object_name: ObjectName::new(endpoint, desired),
        }
    }

    pub fn is_namespace(&self, name: &str) -> bool {
        self.kind == ResourceKind::Namespace && self.id.as_deref() == Some(name)
    }

    /// Formats the placeholder for an identifier that does not exist yet. The placeholder contains no ID separator.
    pub fn format_placeholder(&self) -> String {
        format!("{PLACEHOLDER_PREFIX}{})", self.object_name).replace(['/', ':'], " ")
    }

    /// Returns the identifier that `field` needs, or `None` if the server has not generated it yet.
    fn resolve(&self, field: Field<'_>, attribute: Attribute) -> Result<Option<String>> {
        let require = |kinds: &[ResourceKind], description: &str| match kinds.contains(&self.kind) {
            true => Ok(()),
            false => {
                Err(build_input_error(format!("{} needs {description}, but refers to {}", field.key, self.object_name)))
            }
        };
        let identifier = match (field.parent_key, field.key) {
            ("labels" | "annotations" | "data" | "stringData", _) if attribute == Attribute::Id => self.id.clone(),
            ("machineConfigRef", key) => {
                require(&[ResourceKind::MachineConfig], "a machine config")?;
                if key == "kind" { self.machine_config_kind.clone() } else { self.name.clone() }
            }
            _ if attribute == Attribute::Name => self.name.clone(),
            (_, "clusterId") => require(&[ResourceKind::Cluster, ResourceKind::ClusterV2], "a cluster")
                .map(|()| self.cluster_id.clone())?,
            (_, "projectId") => require(&[ResourceKind::Project], "a project").map(|()| self.get_norman_id())?,
            (_, "userId") => require(&[ResourceKind::User], "a user").map(|()| self.id.clone())?,
            (_, "userPrincipalId") => {
                require(&[ResourceKind::User], "a user").map(|()| self.id.as_ref().map(|id| format!("local://{id}")))?
            }
            (_, "globalRoleId") => require(&[ResourceKind::GlobalRole], "a global role").map(|()| self.id.clone())?,
            (_, "roleTemplateId" | "roleTemplateIds" | "inheritedClusterRoles") => {
                require(&[ResourceKind::RoleTemplate], "a role template").map(|()| self.id.clone())?
            }
            (_, "cloudCredentialSecretName") => self.get_norman_id(),
            // A cluster's backing namespace is named after its ID.
            ("metadata", "namespace") | (_, "clusterName") if self.kind == ResourceKind::ClusterV2 => {
                self.cluster_id.clone()
            }
            (_, key) if self.dialect == ApiKind::Steve && (key == "name" || key.ends_with("Name")) => self.name.clone(),
            _ => self.id.clone(),
        };
        Ok(identifier)
    }

    fn get_norman_id(&self) -> Option<String> {
        self.id.as_ref().map(|id| id.replace('/', ":"))
    }
}

/// The location of a string. An item of a list has the list's key.
#[derive(Clone, Copy)]
struct Field<'a> {
    parent_key: &'a str,
    key: &'a str,
}

type Visitor<'a> = &'a mut dyn FnMut(Field<'_>, &mut String);

fn visit_strings(endpoint: &mut Endpoint, object: &mut Value, visit: Visitor<'_>) {
    fn visit_value(field: Field<'_>, value: &mut Value, visit: Visitor<'_>) {
        match value {
            Value::String(text) => visit(field, text),
            Value::Array(items) => items.iter_mut().for_each(|item| visit_value(field, item, visit)),
            Value::Object(entries) => entries
                .iter_mut()
                .for_each(|(key, item)| visit_value(Field { parent_key: field.key, key }, item, visit)),
            _ => {}
        }
    }
    match &mut endpoint.scope {
        ApiScope::Server => {}
        ApiScope::Cluster(id) => visit(Field { parent_key: "", key: "clusterId" }, id),
        ApiScope::Project(id) => visit(Field { parent_key: "", key: "projectId" }, id),
    }
    if let Some(namespace) = &mut endpoint.namespace {
        visit(Field { parent_key: "metadata", key: "namespace" }, namespace);
    }
    visit_value(Field { parent_key: "", key: "" }, object, visit);
}
