//! The options of each call.

use rancher_sdk_core::http::Request;
use typed_builder::TypedBuilder;

/// The options of a create.
#[derive(Clone, Debug, Default, TypedBuilder)]
#[builder(doc, field_defaults(default))]
pub struct CreateOptions {
    /// Validates the request without creating the cluster.
    validate_only: bool,
    /// Keeps the cluster resource if its preflight checks fail, so that an update can fix it.
    allow_preflight_failure: bool,
    /// The names of the preflight checks to skip.
    #[builder(setter(transform = |names: impl IntoIterator<Item = impl Into<String>>| names.into_iter().map(Into::into).collect()))]
    skip_validations: Vec<String>,
}

/// The options of an update.
#[derive(Clone, Debug, Default, TypedBuilder)]
#[builder(doc, field_defaults(default))]
pub struct UpdateOptions {
    /// Validates the request without changing the cluster.
    validate_only: bool,
    /// The names of the preflight checks to skip.
    #[builder(setter(transform = |names: impl IntoIterator<Item = impl Into<String>>| names.into_iter().map(Into::into).collect()))]
    skip_validations: Vec<String>,
}

/// The options of a get or a list.
#[derive(Clone, Debug, Default, TypedBuilder)]
#[builder(doc, field_defaults(default))]
pub struct ReadOptions {
    /// Returns only each cluster's name and membership.
    basic_view: bool,
    /// Also returns clusters that exist only as an API resource, such as one whose preflight checks failed.
    allow_missing: bool,
}

/// The options of an unenroll.
#[derive(Clone, Debug, Default, TypedBuilder)]
#[builder(doc, field_defaults(default))]
pub struct UnenrollOptions {
    /// Validates the request without unenrolling the cluster.
    validate_only: bool,
    /// Succeeds even if the cluster does not exist.
    allow_missing: bool,
    /// Continues even if the cluster is unreachable.
    ignore_errors: bool,
    /// Fails unless this value matches the cluster's current `etag`.
    #[builder(setter(strip_option, into))]
    etag: Option<String>,
}

/// A call's options as query parameters.
pub(crate) trait QueryParameters {
    /// Returns each parameter with its value, or with `None` if it is not sent.
    fn list_parameters(&self) -> Vec<(&'static str, Option<&str>)>;

    fn add_to_request(&self, request: Request) -> Request {
        let present = self.list_parameters().into_iter().filter_map(|(key, value)| Some((key, value?)));
        present.fold(request, |request, (key, value)| request.query(key, value))
    }

    fn is_validate_only(&self) -> bool {
        self.list_parameters().contains(&create_flag("validateOnly", true))
    }
}

fn create_flag(key: &'static str, is_set: bool) -> (&'static str, Option<&'static str>) {
    (key, is_set.then_some("true"))
}

fn list_skip_parameters(names: &[String]) -> impl Iterator<Item = (&'static str, Option<&str>)> {
    names.iter().map(|name| ("skipValidations", Some(name.as_str())))
}

impl QueryParameters for CreateOptions {
    fn list_parameters(&self) -> Vec<(&'static str, Option<&str>)> {
        let flags = [
            create_flag("validateOnly", self.validate_only),
            create_flag("allowPreflightFailure", self.allow_preflight_failure),
        ];
        list_skip_parameters(&self.skip_validations).chain(flags).collect()
    }
}

impl QueryParameters for UpdateOptions {
    fn list_parameters(&self) -> Vec<(&'static str, Option<&str>)> {
        list_skip_parameters(&self.skip_validations).chain([create_flag("validateOnly", self.validate_only)]).collect()
    }
}

impl QueryParameters for ReadOptions {
    fn list_parameters(&self) -> Vec<(&'static str, Option<&str>)> {
        vec![("view", self.basic_view.then_some("BASIC")), create_flag("allowMissing", self.allow_missing)]
    }
}

impl QueryParameters for UnenrollOptions {
    fn list_parameters(&self) -> Vec<(&'static str, Option<&str>)> {
        vec![
            create_flag("validateOnly", self.validate_only),
            create_flag("allowMissing", self.allow_missing),
            create_flag("ignoreErrors", self.ignore_errors),
            ("etag", self.etag.as_deref()),
        ]
    }
}
