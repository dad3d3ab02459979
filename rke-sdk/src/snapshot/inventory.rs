//! The snapshots of a cluster, each with the locations of its copies.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Serialize;

use crate::Error;
use crate::table::{format_mebibytes, write_table};

const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
/// The `REASON` of each `before-REASON-TIME`. A name with another reason is a manual snapshot's.
const AUTOMATIC_REASONS: [&str; 5] = ["upgrade", "member-change", "restore", "add-on-removal", "encryption-change"];

/// What saved a snapshot, according to its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SnapshotKind {
    /// A user or another program saved it.
    Manual,
    /// An etcd host's snapshot container saved it, as `TIME_etcd`.
    Recurring,
    /// The engine saved it before a change, as `before-REASON-TIME`.
    Automatic,
}

/// One snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SnapshotInfo {
    /// The name to pass to `restore_snapshot`.
    pub name: String,
    /// What saved the snapshot.
    pub kind: SnapshotKind,
    /// The time in an automatic snapshot's name, and otherwise the modification time of the oldest copy.
    pub time: Timestamp,
    /// The size of the largest copy, in bytes.
    pub size: u64,
    /// The addresses of the hosts that have a copy, sorted.
    pub hosts: Vec<String>,
    /// The URL of the copy in S3.
    pub s3_url: Option<String>,
}

/// The snapshots on the etcd hosts and in the bucket. `Display` prints a table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SnapshotList {
    /// The snapshots, newest first.
    pub snapshots: Vec<SnapshotInfo>,
    /// The error of each host or bucket that could not be listed. Its copies are missing from `snapshots`.
    pub errors: Vec<Error>,
}

/// Returns the name of the automatic snapshot before `trigger`, such as `member change`.
pub(crate) fn format_automatic_name(trigger: &str, time: Timestamp) -> String {
    let name = format!("before-{}-{}", trigger.replace(' ', "-"), time.strftime(TIME_FORMAT));
    debug_assert!(parse_automatic_name(&name).is_some(), "`{trigger}` is missing from AUTOMATIC_REASONS");
    name
}

/// Returns the reason and time in the name of an automatic snapshot.
pub(crate) fn parse_automatic_name(name: &str) -> Option<(&str, Timestamp)> {
    let (reason, time) = name.strip_prefix("before-")?.rsplit_once('-')?;
    let time = Offset::UTC.to_timestamp(DateTime::strptime(TIME_FORMAT, time).ok()?).ok()?;
    AUTOMATIC_REASONS.contains(&reason).then_some((reason, time))
}

impl SnapshotInfo {
    /// Creates an entry with no copies.
    pub(crate) fn new(name: String, modified: Timestamp, size: u64) -> Self {
        let (kind, time) = match parse_automatic_name(&name) {
            Some((_, time)) => (SnapshotKind::Automatic, time),
            None if name.strip_suffix("_etcd").is_some_and(|time| time.parse::<Timestamp>().is_ok()) => {
                (SnapshotKind::Recurring, modified)
            }
            None => (SnapshotKind::Manual, modified),
        };
        Self { name, kind, time, size, hosts: vec![], s3_url: None }
    }
}

impl SnapshotList {
    /// Merges the `copies` that have the same name.
    pub(crate) fn from_copies(copies: impl IntoIterator<Item = SnapshotInfo>, errors: Vec<Error>) -> Self {
        let mut by_name = BTreeMap::<String, SnapshotInfo>::new();
        for copy in copies {
            let Some(merged) = by_name.get_mut(&copy.name) else {
                by_name.insert(copy.name.clone(), copy);
                continue;
            };
            (merged.time, merged.size) = (merged.time.min(copy.time), merged.size.max(copy.size));
            merged.s3_url = merged.s3_url.take().or(copy.s3_url);
            merged.hosts.extend(copy.hosts);
            merged.hosts.sort();
        }
        let mut snapshots: Vec<_> = by_name.into_values().collect();
        snapshots.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.time));
        Self { snapshots, errors }
    }
}

impl fmt::Display for SnapshotKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for SnapshotList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.snapshots.iter().map(|snapshot| {
            let hosts = snapshot.hosts.iter().map(String::as_str);
            let copies: Vec<&str> = hosts.chain(snapshot.s3_url.as_ref().map(|_| "S3")).collect();
            let (kind, time) = (snapshot.kind.to_string(), snapshot.time.to_string());
            [snapshot.name.clone(), kind, time, format_mebibytes(snapshot.size), copies.join(",")]
        });
        write_table(formatter, ["NAME", "KIND", "TIME", "SIZE", "COPIES"], rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kind_follows_only_exact_name_formats() {
        for (name, expected) in [
            ("before-member-change-20270103T140110Z", SnapshotKind::Automatic),
            ("before-upgrade", SnapshotKind::Manual),
            ("before-upgrade-20270103", SnapshotKind::Manual),
            ("before-cleanup-20270103T140110Z", SnapshotKind::Manual),
            ("before-upgrade-20270103T140110Z.keep", SnapshotKind::Manual),
            ("2027-01-03T14:01:10+01:00_etcd", SnapshotKind::Recurring),
            ("prod_etcd", SnapshotKind::Manual),
        ] {
            assert_eq!(SnapshotInfo::new(name.into(), Timestamp::UNIX_EPOCH, 0).kind, expected, "{name}");
        }
    }

    #[test]
    fn list_merges_copies_and_sorts_newest_first() {
        let create_copy = |name: &str, second, host: &str| SnapshotInfo {
            hosts: vec![host.into()],
            ..SnapshotInfo::new(name.into(), Timestamp::from_second(second).unwrap(), 1 << 20)
        };
        let copies = [create_copy("a", 9, "host2"), create_copy("b", 5, "host1"), create_copy("a", 1, "host1")];
        let expected = "NAME  KIND    TIME                  SIZE     COPIES\n\
                        b     manual  1970-01-01T00:00:05Z  1.0 MiB  host1\n\
                        a     manual  1970-01-01T00:00:01Z  1.0 MiB  host1,host2\n";
        assert_eq!(SnapshotList::from_copies(copies, vec![]).to_string(), expected);
    }
}
