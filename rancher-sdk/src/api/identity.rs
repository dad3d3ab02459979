//! Finds the stored object that corresponds to a desired one.

use serde_json::Value;

use super::{ApiScope, Endpoint, ListParams};
use crate::change::{body, machines};
use crate::error::{build_input_error, build_response_error};
use crate::object::{self, get_string};
use crate::resource::{DriverSource, Identity, PreWrite};
use crate::{ApiKind, Error, ErrorKind, Method, Result};

/// The desired state of an object, without the fields that only the server sets.
#[derive(Clone)]
pub(crate) struct DesiredObject {
    /// Set if the object was read from the server.
    pub id: Option<String>,
    pub object: Value,
}

pub(crate) enum Lookup {
    Id(String),
    Search(ListParams),
}

impl Endpoint {
    /// Parses a partial object, for an update whose ID the caller passes separately.
    pub fn parse_patch(&self, mut object: Value) -> Result<DesiredObject> {
        let id = object::get_id(&object).map(str::to_owned);
        body::strip_envelope(&self.resource, &mut object)?;
        machines::check_pool_names(&self.resource, &object)?;
        Ok(DesiredObject { id, object })
    }

    /// Sets the namespace of a new `/v1` object to its type's default, unless the object or the handle has one.
    pub fn add_default_namespace(&self, mut object: Value) -> Value {
        let rules = self.resource.rules;
        let is_named_in_namespace = rules.namespaced == Some(true) && matches!(rules.identity, Identity::Name);
        if is_named_in_namespace
            && self.namespace.is_none()
            && object::get_id(&object).is_none()
            && let Some(Value::Object(metadata)) = object.get_mut("metadata")
        {
            metadata.entry("namespace").or_insert_with(|| rules.default_namespace.unwrap_or("default").into());
        }
        object
    }

    /// Parses a complete object. Its project and namespace default to the handle's.
    pub fn parse_desired(&self, object: Value) -> Result<DesiredObject> {
        let mut desired = self.parse_patch(object)?;
        if let ApiScope::Project(handle_project) = &self.scope {
            match get_string(&desired.object, "/projectId") {
                Some(object_project) if object_project != handle_project => {
                    return Err(build_input_error(format!(
                        "the object has projectId {object_project}, but the handle is scoped to project {handle_project}"
                    )));
                }
                None if self.resource.shape.find_field("projectId").is_some() => {
                    desired.object["projectId"] = handle_project.as_str().into();
                }
                _ => {}
            }
        }
        if let (Some(handle_namespace), Some(object_namespace)) =
            (&self.namespace, object::get_namespace(&desired.object))
            && object_namespace != handle_namespace
        {
            return Err(build_input_error(format!(
                "the object has namespace {object_namespace}, but the handle is scoped to namespace \
                 {handle_namespace}"
            )));
        }
        let namespace = self.get_namespace_or_default().filter(|_| self.resource.rules.namespaced != Some(false));
        if let (None, Some(namespace)) = (object::get_namespace(&desired.object), namespace) {
            match (self.resource.api_kind, &desired.object["metadata"]) {
                (ApiKind::Norman, _) => desired.object["namespaceId"] = namespace.into(),
                (ApiKind::Steve, Value::Null | Value::Object(_)) => {
                    desired.object["metadata"]["namespace"] = namespace.into()
                }
                (ApiKind::Steve, _) => return Err(build_input_error("metadata must be a JSON object")),
            }
        }
        Ok(desired)
    }

    pub fn build_lookup(&self, desired: &DesiredObject) -> Result<Lookup> {
        if let Some(id) = &desired.id {
            return Ok(Lookup::Id(id.clone()));
        }
        let object = &desired.object;
        match (self.resource.rules.identity, self.resource.api_kind) {
            (Identity::Fixed(id), _) => Ok(Lookup::Id(id.to_owned())),
            (Identity::Name | Identity::OnePerNamespace, _) | (Identity::Untyped, ApiKind::Steve) => {
                self.build_name_lookup(object)
            }
            (Identity::Keys(keys), _) => self.build_search_params(object, keys).map(Lookup::Search),
            (Identity::NameAndOptional(key), _) => {
                let has_key = object[key].as_str().is_some_and(|value| !value.is_empty());
                self.build_search_params(object, &["name", key][..1 + usize::from(has_key)]).map(Lookup::Search)
            }
            (Identity::Untyped, ApiKind::Norman) => {
                let parents =
                    ["clusterId", "projectId", "namespaceId"].into_iter().filter(|&key| object[key].is_string());
                self.build_search_params(object, &["name"].into_iter().chain(parents).collect::<Vec<_>>())
                    .map(Lookup::Search)
            }
            (Identity::Binding(keys), _) => {
                let subject =
                    Identity::SUBJECT_KEYS.iter().find(|key| get_string(object, &format!("/{key}")).is_some());
                let subject = subject.ok_or_else(|| self.create_missing_key_error("user or group"))?;
                self.build_search_params(object, &[keys, &[subject]].concat()).map(Lookup::Search)
            }
            (Identity::IdOnly, _) => Err(self.create_missing_key_error("id")),
        }
    }

    fn build_name_lookup(&self, object: &Value) -> Result<Lookup> {
        let name = object::get_name(object).ok_or_else(|| self.create_missing_key_error("name"))?;
        if name.contains(self.get_id_separator()) {
            return Err(build_input_error(format!(
                "invalid {} name {name:?}: it contains {:?}",
                self.resource.name,
                self.get_id_separator()
            )));
        }
        match (self.resource.rules.namespaced, object::get_namespace(object)) {
            (Some(true), None) => Err(self.create_missing_key_error("namespace")),
            (Some(false), _) | (None, None) => Ok(Lookup::Id(name.to_owned())),
            (_, Some(namespace)) => Ok(Lookup::Id(format!("{namespace}{}{name}", self.get_id_separator()))),
        }
    }

    fn build_search_params(&self, object: &Value, keys: &[&str]) -> Result<ListParams> {
        keys.iter().try_fold(ListParams::default(), |params, &key| {
            // The server trims whitespace from stored strings.
            let value = object[key].as_str().map(str::trim).filter(|value| !value.is_empty());
            Ok(params.filter(key, value.ok_or_else(|| self.create_missing_key_error(key))?))
        })
    }

    fn create_missing_key_error(&self, key: &str) -> Error {
        build_input_error(format!("a {} is identified by its {key}, which is missing", self.resource.name))
    }

    /// Finds the stored object for `desired`. Pass the `matches` of its search, if known, to avoid a list request.
    pub async fn find_stored(&self, desired: &DesiredObject, matches: Option<Vec<Value>>) -> Result<Option<Value>> {
        let params = match self.build_lookup(desired)? {
            Lookup::Id(id) => match (self.get_if_served(&id).await?, object::get_namespace(&desired.object)) {
                (None, Some(namespace)) if matches!(self.resource.rules.identity, Identity::OnePerNamespace) => {
                    return self.find_single_in_namespace(namespace).await;
                }
                (stored, _) => return Ok(stored),
            },
            Lookup::Search(params) => params,
        };
        let mut matches = match matches {
            Some(matches) => matches,
            None => self.list_json(params.clone()).await?,
        };
        if self.resource.rules.is_per_user && matches.iter().any(|object| get_string(object, "/creatorId").is_some()) {
            let user_id = self.get_user_id().await?;
            matches.retain(|object| get_string(object, "/creatorId").is_none_or(|creator| creator == user_id));
        }
        // A terminating object does not make its replacement ambiguous.
        if !matches.iter().all(object::is_being_deleted) {
            matches.retain(|object| !object::is_being_deleted(object));
        }
        // Servers before 2.15 accept duplicate bindings, as when a caller binds a project's creator just before Rancher
        // does. Duplicates grant the same permissions, so any one is valid, but a set must select the one that it owns.
        if matches!(self.resource.rules.identity, Identity::Binding(_)) {
            let has_sdk_annotation = |binding: &Value| {
                binding["annotations"]
                    .as_object()
                    .is_some_and(|map| map.keys().any(|key| key.starts_with("rancher-sdk/")))
            };
            matches.sort_by_key(|binding| (!has_sdk_annotation(binding), object::get_id(binding).map(str::to_owned)));
            matches.truncate(1);
        }
        self.select_single_match(matches, &params)
    }

    /// Returns the calling user's ID, to filter per-user types: an administrator can list the objects of all users.
    async fn get_user_id(&self) -> Result<&str> {
        let read_user_id = || async {
            let users: Value =
                self.client.request(Method::GET, &["v3", "users"]).query("me", "true").send().await?.json()?;
            let caller = users["data"].as_array().into_iter().flatten().find(|user| user["me"] == true);
            let user_id = caller.and_then(object::get_id).map(str::to_owned);
            user_id.ok_or_else(|| build_response_error("GET /v3/users?me=true did not return the calling user"))
        };
        Ok(self.client.session.user_id.get_or_try_init(read_user_id).await?)
    }

    /// Treats a 403 as "not found": a caller with limited permissions also gets 403 for an unused name.
    /// If the name is in use, the create fails, and the following lookup returns the 403.
    pub async fn find_to_apply(&self, desired: &DesiredObject) -> Result<Option<Value>> {
        let is_by_name = desired.id.is_none()
            && self.is_identified_by_name()
            && matches!(self.build_lookup(desired)?, Lookup::Id(_));
        match self.find_stored(desired, None).await {
            Err(error) if error.is_forbidden() && is_by_name => Ok(None),
            result => result,
        }
    }

    /// A machine config type is not served until its driver is active. Creating the first object activates the driver.
    async fn get_if_served(&self, id: &str) -> Result<Option<Value>> {
        let requires_driver = self.resource.rules.pre_write == Some(PreWrite::ActivateDriver(DriverSource::TypeName));
        match self.get_opt(id).await {
            Err(error) if requires_driver && error.kind() == ErrorKind::Unsupported => Ok(None),
            result => result,
        }
    }

    /// Finds the single object in `namespace`, and reads it again by ID because a list can be stale.
    pub async fn find_single_in_namespace(&self, namespace: &str) -> Result<Option<Value>> {
        let endpoint = Self { namespace: Some(namespace.to_owned()), ..self.clone() };
        let objects = endpoint.list_json(ListParams::default()).await?;
        match self
            .select_single_match(objects, &ListParams::default().with_namespace_of(&endpoint))?
            .as_ref()
            .and_then(object::get_id)
        {
            Some(id) => self.get_opt(id).await,
            None => Ok(None),
        }
    }

    pub fn build_terminating_error(&self, id: &str) -> Error {
        let message =
            format!("{} {id} is being deleted, and cannot be created until that finishes", self.resource.name);
        Error::new(ErrorKind::Unavailable, message).with_object_id(id)
    }
}
