//! Durations in Go's canonical format.

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// Formats a duration as Go does: `90s` becomes `1m30s`. Returns `None` if `text` is not a duration.
pub(crate) fn canonicalize_duration(text: &str) -> Option<String> {
    let duration = text.parse::<jiff::SignedDuration>().ok()?.unsigned_abs();
    let (hours, minutes) = (duration.as_secs() / 3600, duration.as_secs() / 60 % 60);
    let seconds = (duration.as_nanos() % (60 * NANOS_PER_SECOND)) as f64 / 1e9;
    Some(match (hours, minutes) {
        _ if duration.as_secs() == 0 && !duration.is_zero() => format!("{}ms", duration.as_nanos() as f64 / 1e6),
        (0, 0) => format!("{seconds}s"),
        (0, _) => format!("{minutes}m{seconds}s"),
        _ => format!("{hours}h{minutes}m{seconds}s"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duration_format_matches_go() {
        for (input, canonical) in [("90s", "1m30s"), ("1h", "1h0m0s"), ("0.5s", "500ms"), ("3s", "3s")] {
            assert_eq!(canonicalize_duration(input).as_deref(), Some(canonical));
        }
    }
}
