//! The filters of a list or a watch.

use rancher_sdk_core::model::Kind;
use serde_json::Value;

use super::Endpoint;
use super::paging::MAX_PAGE_SIZE;
use crate::error::build_input_error;
use crate::{ApiKind, Method, Request, ResourceType, Result, object};

/// Query parameters of `/v3` that are not filters. `action=remove` would even turn a read into a delete.
const RESERVED_PARAMETERS: &[&str] = &["action", "limit", "marker", "order", "sort"];

/// The filters of a list, lookup or watch. An object must match all of them.
///
/// The client sends the filters that the server supports, and also applies every filter itself: the server ignores
/// unsupported filters, and some versions match substrings of names.
///
/// ```
/// # use rancher_sdk::ListParams;
/// let params = ListParams::default().filter("clusterId", "c-abc12").label("team", "shop");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ListParams {
    fields: Vec<(String, String)>,
    labels: Vec<(String, String)>,
    pub(super) page_size: Option<usize>,
}

impl ListParams {
    /// Selects the objects that have `value` at a wire key, such as `name` or `spec.kubernetesVersion`.
    /// An empty value also matches an object without the key.
    ///
    /// A key that the type's model does not have fails the list with [`InvalidInput`](crate::ErrorKind::InvalidInput).
    pub fn filter(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.fields.push((key.into(), value.to_string()));
        self
    }

    /// Selects the objects whose label `key` equals `value`.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.push((key.into(), value.into()));
        self
    }

    /// Sets the number of objects per request, at most 10,000. The default is 1,000, which `/v3` lists increase if the
    /// objects are small.
    pub fn page_size(self, size: usize) -> Self {
        Self { page_size: Some(size.clamp(1, MAX_PAGE_SIZE)), ..self }
    }

    /// Rejects a filter key that no object of type `resource` can have. A type without a model accepts every key.
    pub(super) fn validate_keys(&self, resource: &ResourceType) -> Result<()> {
        self.fields.iter().filter(|_| !resource.shape.fields.is_empty()).try_for_each(|(key, _)| {
            let field = key.split('.').try_fold(Kind::Struct(resource.shape), resolve_segment);
            field
                .map(drop)
                .map_err(|cause| build_input_error(format!("cannot filter {} by {key:?}: {cause}", resource.name)))
        })
    }

    pub(crate) fn is_unfiltered(&self) -> bool {
        self.fields.is_empty() && self.labels.is_empty()
    }

    pub(crate) fn matches_object(&self, object: &Value) -> bool {
        let has_field = |(key, expected): &(String, String)| match key.split('.').fold(object, |value, key| &value[key])
        {
            Value::Null => expected.is_empty(),
            Value::String(string) => string == expected,
            value => expected.parse::<Value>().is_ok_and(|expected| expected == *value),
        };
        self.fields.iter().all(has_field)
            && self.labels.iter().all(|(key, value)| object::get_label(object, key) == Some(value))
    }

    /// Returns the keys and values of the field filters.
    pub(crate) fn list_fields(&self) -> &[(String, String)] {
        &self.fields
    }

    /// Returns the values of the field filters.
    pub(crate) fn list_values(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(_, value)| value.as_str())
    }

    /// Formats the filters for an error message.
    pub(crate) fn describe_filters(&self) -> String {
        let conditions: Vec<_> =
            self.fields.iter().chain(&self.labels).map(|(key, value)| format!("{key} {value:?}")).collect();
        conditions.join(" and ")
    }

    /// Adds the handle's namespace as a filter.
    pub(crate) fn with_namespace_of(self, endpoint: &Endpoint) -> Self {
        match (&endpoint.namespace, endpoint.resource.api_kind) {
            (None, _) => self,
            (Some(namespace), ApiKind::Norman) => self.filter("namespaceId", namespace),
            (Some(namespace), ApiKind::Steve) => self.filter("metadata.namespace", namespace),
        }
    }

    /// Builds the collection request, with the filters that the server can apply safely.
    pub(crate) fn build_request(&self, endpoint: &Endpoint) -> Request {
        let fields = self.fields.iter().filter(|(_, value)| !value.is_empty());
        if endpoint.resource.api_kind == ApiKind::Norman {
            let is_filter = |key: &str| key.chars().all(char::is_alphanumeric) && !RESERVED_PARAMETERS.contains(&key);
            let filters = fields.filter(|(key, _)| is_filter(key));
            return filters.fold(endpoint.build_collection_request(Method::GET), |request, (key, value)| {
                request.query(key, value)
            });
        }
        let namespace = endpoint.namespace.as_deref().filter(|_| endpoint.resource.rules.namespaced != Some(false));
        let path: Vec<_> = [&*endpoint.resource.plural].into_iter().chain(namespace).collect();
        // The SQL cache rejects filters on unindexed fields, and interprets special characters in values.
        let is_plain = |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        fields
            .filter(|(key, value)| key == "metadata.name" && is_plain(value))
            .fold(endpoint.build_request(Method::GET, &path), |request, (key, value)| {
                request.query("filter", &format!("{key}={value}"))
            })
    }
}

/// Returns the type of the member `segment` of a value of type `parent`.
fn resolve_segment(parent: Kind, segment: &str) -> Result<Kind, String> {
    match parent {
        Kind::Struct(shape) => shape.find_field(segment).map(|field| field.kind).ok_or_else(|| {
            let normalized = segment.replace(['_', '-'], "");
            let similar = shape.fields.iter().find(|field| field.key.eq_ignore_ascii_case(&normalized));
            let hint = similar.map(|field| format!("; use {:?}", field.key)).unwrap_or_default();
            format!("{} has no key {segment:?}{hint}", shape.name)
        }),
        Kind::Map(item) => Ok(*item),
        Kind::Any => Ok(Kind::Any),
        _ => Err(format!("the value before {segment:?} is not an object; for a label, use ListParams::label")),
    }
}
