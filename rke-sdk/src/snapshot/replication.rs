//! Selects the copies that keep every snapshot available when etcd hosts are replaced.

use super::inventory::{SnapshotInfo, SnapshotKind};

/// Returns each snapshot that needs more copies, with the `hosts` to copy it to. `hosts` are the remaining etcd hosts.
///
/// Every host saves its own recurring snapshots, so those need only one copy. They are spread over the hosts.
pub(crate) fn select_copies<'a>(
    snapshots: &'a [SnapshotInfo],
    hosts: &[&'a str],
) -> Vec<(&'a SnapshotInfo, Vec<&'a str>)> {
    let mut next_hosts = hosts.iter().copied().cycle();
    let copies = snapshots.iter().filter(|snapshot| !snapshot.hosts.is_empty()).map(|snapshot| {
        let mut targets = hosts.to_vec();
        targets.retain(|target| snapshot.hosts.iter().all(|host| host != target));
        match snapshot.kind {
            SnapshotKind::Manual | SnapshotKind::Automatic => (snapshot, targets),
            SnapshotKind::Recurring if targets.len() < hosts.len() => (snapshot, vec![]),
            SnapshotKind::Recurring => (snapshot, Vec::from_iter(next_hosts.next())),
        }
    });
    copies.filter(|(_, targets)| !targets.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn recurring_snapshots_get_one_copy_and_others_one_per_host() {
        let snapshots = [
            ("manual", "a"),
            ("2027-01-01T00:00:00Z_etcd", "a"),
            ("2027-01-02T00:00:00Z_etcd", "removed"),
            ("2027-01-03T00:00:00Z_etcd", "removed"),
            ("only-on-removed", "removed"),
        ]
        .map(|(name, host)| SnapshotInfo {
            hosts: vec![host.into()],
            ..SnapshotInfo::new(name.into(), Timestamp::UNIX_EPOCH, 0)
        });
        let expected = [(0, vec!["b"]), (2, vec!["a"]), (3, vec!["b"]), (4, vec!["a", "b"])];
        assert_eq!(select_copies(&snapshots, &["a", "b"]), expected.map(|(index, hosts)| (&snapshots[index], hosts)));
    }
}
