//! Fault injection between a client and the mock.

use std::time::Duration;

use super::message::{Request, Response};

/// A simulated server or network failure, for [`MockRancher::inject`](super::MockRancher::inject).
///
/// By default a fault applies once, to the next request. The setters select other requests:
///
/// ```
/// # use rancher_sdk::mock::Fault;
/// let second_and_third_list = Fault::status(503).on("GET", "/v3/clusters").after(1).times(2);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    pub(super) effect: FaultEffect,
    pub(super) retry_after: Option<u32>,
    pub(super) is_handled: bool,
    route: Option<(String, String)>,
    skip_count: u64,
    remaining_count: u64,
}

#[derive(Clone, Debug)]
pub(super) enum FaultEffect {
    Respond(Response),
    Delay(Duration),
    Reset,
    Truncate,
}

impl Fault {
    fn new(effect: FaultEffect, is_handled: bool) -> Self {
        Self { effect, retry_after: None, is_handled, route: None, skip_count: 0, remaining_count: 1 }
    }

    /// Responds with `status` and a plain-text body, as a proxy would. The request has no effect.
    pub fn status(status: u16) -> Self {
        Self::new(FaultEffect::Respond(Response::from_text(status, "injected fault")), false)
    }

    /// Handles the request, and sends the response after `delay`.
    pub fn delay(delay: Duration) -> Self {
        Self::new(FaultEffect::Delay(delay), true)
    }

    /// Closes the connection without a response. The request has no effect.
    pub fn reset() -> Self {
        Self::new(FaultEffect::Reset, false)
    }

    /// Handles the request, and closes the connection before the last byte of the response.
    pub fn cut_off() -> Self {
        Self::new(FaultEffect::Truncate, true)
    }

    /// Applies the fault only to requests with `method` whose path and query start with `prefix`.
    pub fn on(self, method: &str, prefix: &str) -> Self {
        Self { route: Some((method.to_owned(), prefix.to_owned())), ..self }
    }

    /// Skips the first `request_count` matching requests.
    pub fn after(self, request_count: u64) -> Self {
        Self { skip_count: request_count, ..self }
    }

    /// Applies the fault to `request_count` matching requests.
    pub fn times(self, request_count: u64) -> Self {
        Self { remaining_count: request_count, ..self }
    }

    /// Applies the fault to every matching request until the faults are cleared.
    pub fn always(self) -> Self {
        self.times(u64::MAX)
    }

    /// Handles the request before applying the fault, so that only the response is lost.
    pub fn once_handled(self) -> Self {
        Self { is_handled: true, ..self }
    }

    /// Adds a `Retry-After` header.
    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// Sets the body of a [`status`](Self::status) fault.
    pub fn body(mut self, content_type: &str, body: impl Into<String>) -> Self {
        if let FaultEffect::Respond(response) = &mut self.effect {
            *response = Response::new(response.status, content_type, body);
        }
        self
    }

    /// Counts `request` if it matches the route, and returns whether the fault applies to it.
    pub(super) fn try_trigger(&mut self, request: &Request) -> bool {
        let matches_route =
            |(method, prefix): &(String, String)| request.method == **method && request.target.starts_with(prefix);
        if self.remaining_count == 0 || !self.route.as_ref().is_none_or(matches_route) {
            return false;
        }
        let is_triggered = self.skip_count == 0;
        *(if is_triggered { &mut self.remaining_count } else { &mut self.skip_count }) -= 1;
        is_triggered
    }
}
