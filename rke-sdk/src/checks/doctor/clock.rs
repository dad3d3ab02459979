//! Checks the hosts' clocks against each other, and against the validity of the certificates.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use crate::checks::{Check, Finding};

/// etcd reports a larger difference between its members.
const MAX_SKEW: SignedDuration = SignedDuration::from_secs(1);
const FIX: &str = "synchronize the clocks of the hosts and of this machine with NTP";

/// One reading of a host's clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ClockSample {
    /// The host's time minus this machine's.
    pub offset: SignedDuration,
    /// The maximum error of `offset`.
    pub uncertainty: SignedDuration,
}

impl ClockSample {
    /// The host reported `host_time` during `request`, which is in this machine's time.
    pub(crate) fn new(host_time: Timestamp, request: Range<Timestamp>) -> Self {
        let uncertainty = request.end.duration_since(request.start).abs() / 2;
        Self { offset: host_time.duration_since(request.start) - uncertainty, uncertainty }
    }
}

/// Compares each host's clock with the median of all clocks, including this machine's.
///
/// A host whose time is outside `validity` at this machine's time `now` rejects the cluster's certificates.
pub(crate) fn check_clocks(
    samples: &[(&str, ClockSample)],
    now: Timestamp,
    validity: Range<Timestamp>,
) -> Vec<Finding> {
    let mut sorted: Vec<_> = samples.iter().map(|(_, sample)| *sample).chain([ClockSample::default()]).collect();
    sorted.sort_by_key(|sample| sample.offset);
    let (lower, upper) = (sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2]);
    let median = std::cmp::min_by_key(lower, upper, |sample| sample.offset.abs());
    let valid_offsets = validity.start.duration_since(now)..validity.end.duration_since(now);
    let describe = |offset: SignedDuration, reference| {
        let direction = if offset.is_negative() { "behind" } else { "ahead of" };
        format!("the clock is {:.1} s {direction} {reference}", offset.abs().as_secs_f64())
    };
    let findings = samples.iter().filter_map(|(address, ClockSample { offset, uncertainty })| {
        let skew = *offset - median.offset;
        let finding = if validity.contains(&now) && !valid_offsets.contains(offset) {
            let message = describe(*offset, "this machine's, so the host rejects the cluster's certificates");
            Finding::new_error(Check::Clock, message, FIX)
        } else if skew.abs() > MAX_SKEW + *uncertainty + median.uncertainty {
            Finding::new_warning(Check::Clock, describe(skew, "the other clocks"), FIX)
        } else {
            return None;
        };
        Some(finding.with_host(address))
    });
    findings.collect()
}
