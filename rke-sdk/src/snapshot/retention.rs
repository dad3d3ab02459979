//! Selects the automatic snapshots to delete.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::inventory::{SnapshotInfo, parse_automatic_name};

const KEPT_NEWEST_COUNT: usize = 10;
const DAILY_RETENTION: SignedDuration = SignedDuration::from_hours(30 * 24);
const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

/// Returns the expired automatic snapshots among `snapshots`, which has the newest first.
///
/// The newest ones are kept at any age. So is, for [`DAILY_RETENTION`], each UTC day's first snapshot of each reason:
/// when a change is retried, only that one predates all attempts.
pub(crate) fn select_expired(snapshots: &[SnapshotInfo], now: Timestamp) -> Vec<&SnapshotInfo> {
    let automatic = snapshots.iter().filter_map(|snapshot| Some((snapshot, parse_automatic_name(&snapshot.name)?.0)));
    let older: Vec<_> = automatic.skip(KEPT_NEWEST_COUNT).collect();
    let mut seen_days = BTreeSet::new();
    let expired = older.into_iter().rev().filter(|(snapshot, reason)| {
        let is_first_of_day = seen_days.insert((*reason, snapshot.time.as_second().div_euclid(SECONDS_PER_DAY)));
        !is_first_of_day || now.duration_since(snapshot.time) > DAILY_RETENTION
    });
    expired.map(|(snapshot, _)| snapshot).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::inventory::{SnapshotKind, SnapshotList, format_automatic_name};
    use super::*;

    const NOW: Timestamp = Timestamp::constant(20_000 * SECONDS_PER_DAY - 1, 0);

    /// Each entry is a trigger, or `None` for a manual snapshot, and an age in minutes.
    fn create_snapshots(entries: impl IntoIterator<Item = (Option<&'static str>, i64)>) -> Vec<SnapshotInfo> {
        let copies = entries.into_iter().map(|(trigger, age)| {
            let time = NOW - SignedDuration::from_mins(age);
            let name = trigger.map_or(format!("manual-{age}"), |trigger| format_automatic_name(trigger, time));
            SnapshotInfo::new(name, time, 0)
        });
        SnapshotList::from_copies(copies, vec![]).snapshots
    }

    #[test]
    fn retries_do_not_expire_snapshot_before_first_attempt() {
        let snapshots = create_snapshots((0..15).map(|age| (Some("upgrade"), age)));
        assert_eq!(select_expired(&snapshots, NOW), Vec::from_iter(snapshots[10..14].iter().rev()));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn retention_is_stable_and_keeps_newest_and_manual_snapshots(
            entries in prop::collection::vec(
                (prop::sample::select(&[None, Some("upgrade"), Some("restore")][..]), 0..60 * 24 * 60_i64),
                0..80,
            ),
        ) {
            let snapshots = create_snapshots(entries);
            let expired = select_expired(&snapshots, NOW);
            let automatic = snapshots.iter().filter(|snapshot| snapshot.kind == SnapshotKind::Automatic);
            let older: Vec<_> = automatic.skip(KEPT_NEWEST_COUNT).collect();
            prop_assert!(expired.iter().all(|snapshot| older.contains(snapshot)));
            let is_recent = |snapshot: &SnapshotInfo| NOW.duration_since(snapshot.time) <= DAILY_RETENTION;
            prop_assert!(older.iter().all(|snapshot| is_recent(snapshot) || expired.contains(snapshot)));
            let kept: Vec<_> = snapshots.iter().filter(|snapshot| !expired.contains(snapshot)).cloned().collect();
            prop_assert!(select_expired(&kept, NOW).is_empty());
        }
    }
}
