//! Translates between the names and the IDs of a server's objects.

use std::collections::{BTreeMap, HashMap};

use futures::future::try_join_all;
use rancher_sdk_core::spelling::find_similar;
use serde_json::Value;

use super::reference::ReferenceType;
use crate::api::ApiScope;
use crate::{Client, Error, ErrorKind, ListParams, Result, object};

/// The stored objects of some [`ReferenceType`]s, by ID.
#[derive(Default)]
pub(super) struct StoredNames(HashMap<ReferenceType, BTreeMap<String, Value>>);

/// The name of an object, and the values that distinguish it from others of that name.
pub(super) struct NameQuery<'a> {
    pub reference_type: ReferenceType,
    pub name: &'a str,
    /// The cluster of a project.
    pub cluster_id: Option<&'a str>,
    /// The preferred context of a role template.
    pub role_context: Option<&'a str>,
}

impl StoredNames {
    /// Lists each of `types` once. A type that the server does not have is empty.
    pub async fn fetch(client: &Client, types: impl IntoIterator<Item = ReferenceType>) -> Result<Self> {
        let list = |reference_type: ReferenceType| async move {
            let kind = reference_type.to_kind();
            let objects = match kind.create_endpoint(client, ApiScope::Server).list_json(ListParams::default()).await {
                Err(error) if error.kind() == ErrorKind::Unsupported => Vec::new(),
                result => result?,
            };
            let objects = objects.into_iter().filter(|stored| !object::is_being_deleted(stored));
            let objects = objects.map(|stored| (object::get_id(&stored).unwrap_or_default().to_owned(), stored));
            Ok::<_, Error>((reference_type, objects.collect()))
        };
        let lists: Vec<_> = types.into_iter().map(list).collect();
        Ok(Self(try_join_all(lists).await?.into_iter().collect()))
    }

    pub fn list_objects(&self, reference_type: ReferenceType) -> impl Iterator<Item = &Value> {
        self.0.get(&reference_type).into_iter().flat_map(BTreeMap::values)
    }

    pub fn get_object(&self, reference_type: ReferenceType, id: &str) -> Option<&Value> {
        self.0.get(&reference_type)?.get(id)
    }

    /// Returns the name by which a manifest refers to the object `id`.
    pub fn get_name(&self, reference_type: ReferenceType, id: &str) -> Option<&str> {
        let stored = self.get_object(reference_type, id)?;
        if stored["builtin"] == true || id == "local" {
            return object::get_id(stored);
        }
        // An external user has no user name.
        let mut principal_ids = stored["principalIds"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let name = stored[reference_type.get_name_key()].as_str().filter(|name| !name.is_empty());
        name.or_else(|| principal_ids.find(|id| !id.starts_with("local://") && !id.starts_with("system://")))
    }

    /// Returns the ID of the single object named `query.name`. If there is none, matches the name against IDs and principal IDs.
    pub fn find_id(&self, query: &NameQuery<'_>) -> Result<&str> {
        let NameQuery { reference_type, name, cluster_id, role_context } = *query;
        let candidates =
            || self.list_objects(reference_type).filter(|stored| cluster_id.is_none_or(|id| stored["clusterId"] == id));
        let mut matches: Vec<_> = candidates().filter(|stored| stored[reference_type.get_name_key()] == name).collect();
        if matches.is_empty() {
            let has_principal =
                |stored: &Value| stored["principalIds"].as_array().is_some_and(|ids| ids.iter().any(|id| id == name));
            matches.extend(candidates().filter(|stored| stored["id"] == name || has_principal(stored)));
        }
        if matches.len() > 1 && reference_type == ReferenceType::RoleTemplate {
            matches.retain(|stored| stored["context"].as_str() == role_context);
        }
        let ids: Vec<_> = matches.into_iter().filter_map(object::get_id).collect();
        let kind_name = reference_type.as_kind_name();
        match ids[..] {
            [id] => Ok(id),
            [] => {
                let names = candidates().filter_map(|stored| stored[reference_type.get_name_key()].as_str());
                let hint = find_similar(name, names).map(|(similar, _)| format!("; did you mean {similar:?}?"));
                let message = format!("the server has no {kind_name} named {name:?}{}", hint.unwrap_or_default());
                Err(Error::new(ErrorKind::NotFound, message))
            }
            _ => {
                let message =
                    format!("the server has several objects of kind {kind_name} named {name:?}: {}", ids.join(", "));
                Err(Error::new(ErrorKind::Ambiguous, message))
            }
        }
    }

    pub fn find_cluster_id(&self, name: &str) -> Result<&str> {
        if name == "local" {
            return Ok("local");
        }
        self.find_id(&NameQuery { reference_type: ReferenceType::Cluster, name, cluster_id: None, role_context: None })
    }
}
