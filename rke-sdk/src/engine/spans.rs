//! The `tracing` spans of operations, hosts and steps. Their fields are those of progress events, which have no secrets.

use futures::future::BoxFuture;
use tracing::{Instrument, Span, field, info_span};

use super::Activity;

/// Erases the operation's type, so that this crate compiles its code once. A program that polls a concrete future
/// compiles all of that code again, so the public method that calls this must be neither `async` nor generic.
pub(crate) fn instrument_operation<'a, T>(
    name: &'static str,
    operation: impl Future<Output = T> + Send + 'a,
) -> BoxFuture<'a, T> {
    Box::pin(operation.instrument(info_span!("operation", name)))
}

pub(crate) fn create_host_span(address: &str) -> Span {
    info_span!("host", address)
}

/// Creates the span of `activity`, inside a span of its host if it has one.
pub(super) fn create_step_span(activity: &Activity) -> Span {
    let (id, description) = (activity.id, activity.description.as_str());
    let host_span = activity.host.as_deref().map_or_else(Span::none, create_host_span);
    host_span.in_scope(|| info_span!("step", id, description, error_kind = field::Empty))
}
