//! Handles one type in one scope as JSON. [`Api`](super::Api) adds the model, so this code is not monomorphized.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{UpdateSpec, build_post_create_retry_policy};
use crate::error::{build_input_error, build_response_error, ignore_not_found};
use crate::{ApiKind, Approval, Client, Error, Method, Request, ResourceType, Result, object};

/// The server, cluster or project that contains a type's objects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ApiScope {
    Server,
    Cluster(String),
    Project(String),
}

impl ApiScope {
    pub fn get_cluster_id(&self) -> Option<&str> {
        match self {
            Self::Server => None,
            Self::Cluster(id) => Some(id),
            Self::Project(id) => id.split(':').next(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub client: Client,
    pub resource: ResourceType,
    pub scope: ApiScope,
    pub namespace: Option<String>,
    pub approval: Approval,
}

impl Endpoint {
    pub fn new(client: Client, resource: ResourceType, scope: ApiScope) -> Self {
        Self { client, resource, scope, namespace: None, approval: Approval::default() }
    }

    /// Builds a request for `path`, relative to the root of this endpoint's API and scope.
    pub fn build_request(&self, method: Method, path: &[&str]) -> Request {
        let root = match (self.resource.api_kind, &self.scope) {
            (ApiKind::Norman, ApiScope::Server) => vec!["v3"],
            (ApiKind::Norman, ApiScope::Cluster(id)) => vec!["v3", "cluster", id],
            (ApiKind::Norman, ApiScope::Project(id)) => vec!["v3", "project", id],
            (ApiKind::Steve, scope) => match scope.get_cluster_id() {
                None | Some("local") => vec!["v1"],
                Some(id) => vec!["k8s", "clusters", id, "v1"],
            },
        };
        self.client.request(method, &[&root, path].concat())
    }

    pub fn build_collection_request(&self, method: Method) -> Request {
        self.build_request(method, &[&self.resource.plural])
    }

    pub fn build_item_request(&self, method: Method, id: &str) -> Request {
        match self.qualify_id(id) {
            Ok(id) if self.resource.api_kind == ApiKind::Norman => {
                self.build_request(method, &[&self.resource.plural, &id])
            }
            Ok(id) => {
                let path: Vec<_> = [&*self.resource.plural].into_iter().chain(id.splitn(2, '/')).collect();
                self.build_request(method, &path)
            }
            Err(error) => Request::new(self.client.clone(), Err(error)),
        }
    }

    pub fn get_id_separator(&self) -> char {
        if self.resource.api_kind == ApiKind::Norman { ':' } else { '/' }
    }

    pub fn get_namespace_or_default(&self) -> Option<&str> {
        self.namespace.as_deref().or(self.resource.rules.default_namespace)
    }

    /// Adds the handle's namespace to an unqualified name, which `/v1` would otherwise interpret as a namespace.
    fn qualify_id(&self, id: &str) -> Result<String> {
        let (separator, kind) = (self.get_id_separator(), &self.resource.name);
        match (self.resource.rules.namespaced, id.contains(separator), self.get_namespace_or_default()) {
            _ if id.is_empty() => Err(build_input_error(format!("the ID of a {kind} cannot be empty"))),
            (Some(true) | None, false, Some(namespace)) => Ok(format!("{namespace}{separator}{id}")),
            (Some(true), false, None) => {
                Err(build_input_error(format!("invalid {kind} ID {id:?}: expected the form PARENT{separator}NAME")))
            }
            _ => Ok(id.to_owned()),
        }
    }

    pub async fn get(&self, id: &str) -> Result<Value> {
        let object: Value = self.build_item_request(Method::GET, id).send().await?.json()?;
        match object::get_id(&object) {
            Some(_) => Ok(object),
            None => Err(self.build_non_object_error(id)),
        }
    }

    pub async fn get_opt(&self, id: &str) -> Result<Option<Value>> {
        ignore_not_found(self.get(id).await)
    }

    pub fn build_non_object_error(&self, id: &str) -> Error {
        build_response_error(format!(
            "the response for {} {id:?} is not a single object; the ID may be missing its namespace",
            self.resource.name
        ))
    }

    /// Redacts the sensitive values of `object`, which has this endpoint's type, in the errors of `request`.
    pub fn redact_errors(&self, request: Request, object: &Value) -> Request {
        self.resource.shape.list_sensitive_strings(object).into_iter().fold(request, Request::with_redacted_secret)
    }

    /// Sends `body` with the request from `create_request`. Retries while the write [is premature](Self::is_premature).
    pub async fn send_write(&self, create_request: impl Fn() -> Request, body: &Value) -> Result<Value> {
        let mut body = Cow::Borrowed(body);
        let mut delays = build_post_create_retry_policy().iter_delays().enumerate();
        let stored: Value = loop {
            let error = match self.redact_errors(create_request(), &body).json(&*body).send().await {
                Ok(response) => break response.json()?,
                Err(error) => error,
            };
            if let Some(namespace) = self.find_missing_namespace_id(&error, &body).await {
                body.to_mut()["namespaceId"] = namespace.into();
                continue;
            }
            match delays.next() {
                Some((retry_count, delay)) if self.is_premature(&error, &body, retry_count) => {
                    tokio::time::sleep(delay).await;
                }
                _ => return Err(error),
            }
        };
        if !stored.is_object() {
            return Err(build_response_error(format!(
                "the response to a write of a {} is not a JSON object",
                self.resource.name
            )));
        }
        Ok(stored)
    }

    /// Rancher checks the permission to write a project's secret in `namespaceId`, or else in a namespace named after
    /// the project. With the webhook that is not the backing namespace, so non-administrators must send the key.
    async fn find_missing_namespace_id(&self, error: &Error, body: &Value) -> Option<String> {
        let ApiScope::Project(project_id) = &self.scope else { return None };
        if !error.is_forbidden() || !self.resource.rules.is_stored_in_rancher || !body["namespaceId"].is_null() {
            return None;
        }
        // If the project cannot be read either, the caller gets the write's own error.
        let response = self.client.request(Method::GET, &["v3", "projects", project_id]).send().await.ok()?;
        object::get_string(&response.json().ok()?, "/backingNamespace").map(str::to_owned)
    }

    pub async fn post_object(&self, body: &Value) -> Result<Value> {
        self.run_pre_write(body).await?;
        let created = self.send_write(|| self.build_collection_request(Method::POST), body).await?;
        let id = object::get_id(&created).unwrap_or_default();
        self.client.session.recent_creates.record_create(id, self.resource.rules.grants_permissions);
        if !self.resource.rules.loses_labels_on_create || body["labels"].is_null() {
            return Ok(created);
        }
        let labels = self.parse_patch(json!({"labels": body["labels"]}))?;
        let labelled =
            self.modify_object(id, true, &|stored| self.plan_update(stored, &labels, &UpdateSpec::default())).await;
        labelled.map_err(|error| error.with_object_id(id))
    }
}
