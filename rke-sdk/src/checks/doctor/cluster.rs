//! Checks a running cluster's certificates, etcd databases and snapshots.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::Hint;
use crate::checks::{Check, Finding, format_names};
use crate::config::CheckedConfig;
use crate::pki::{self, EXPIRY_MARGIN, Expiry};
use crate::snapshot::SnapshotInfo;
use crate::table::format_mebibytes;

const MAX_QUOTA_PERCENT: u64 = 80;
/// The default of `backup_config.interval_hours`.
const DEFAULT_SNAPSHOT_INTERVAL_HOURS: i64 = 12;

/// Returns an error for the expired certificates, and a warning for those that expire soon. `expiries` are sorted.
pub(crate) fn check_certificates(expiries: &[Expiry], now: Timestamp) -> Vec<Finding> {
    let expiring: Vec<_> =
        expiries.iter().filter(|expiry| now.duration_until(expiry.not_after) < EXPIRY_MARGIN).collect();
    let (expired, expiring): (Vec<&Expiry>, Vec<_>) = expiring.into_iter().partition(|expiry| expiry.not_after <= now);
    let findings = [expired, expiring].into_iter().filter_map(|group| {
        let (time, names) = (group.first()?.not_after, format_names(group.iter().map(|expiry| &expiry.name)));
        let finding = match time <= now {
            true => {
                Finding::new_error(Check::Certificates, format!("expired, the first at {time}: {names}"), "renew them")
            }
            false => Finding::new_warning(
                Check::Certificates,
                format!("expiring, the first at {time}: {names}"),
                "renew them",
            ),
        };
        let has_authority =
            group.iter().any(|expiry| [pki::CA, pki::REQUEST_HEADER_CA].contains(&expiry.name.as_str()));
        Some(finding.with_hint(if has_authority { Hint::RotateCa } else { Hint::RotateCertificates }))
    });
    findings.collect()
}

/// Returns a warning if an etcd member's database is close to its quota. The finding has no host.
pub(crate) fn check_database_size(database_bytes: u64, quota_bytes: u64) -> Option<Finding> {
    let (size, quota) = (format_mebibytes(database_bytes), format_mebibytes(quota_bytes));
    let message = format!("etcd's database has {size}, and etcd rejects writes at its quota of {quota}");
    let fix = "defragment etcd, or raise services.etcd.extra_args.quota-backend-bytes";
    (database_bytes >= quota_bytes / 100 * MAX_QUOTA_PERCENT)
        .then(|| Finding::new_warning(Check::Etcd, message, fix).with_hint(Hint::DefragmentEtcd))
}

/// Checks that the newest of `snapshots` is younger than two backup intervals, and survives the loss of a host.
///
/// Each host names its recurring snapshots differently, so every snapshot of the last two intervals counts as a copy.
pub(crate) fn check_snapshots(config: &CheckedConfig, snapshots: &[SnapshotInfo], now: Timestamp) -> Vec<Finding> {
    let create_warning =
        |message, fix| Finding::new_warning(Check::Snapshot, message, fix).with_hint(Hint::SaveSnapshot);
    let Some(SnapshotInfo { name, time, .. }) = snapshots.iter().max_by_key(|snapshot| snapshot.time) else {
        return vec![create_warning("the cluster has no snapshot".to_owned(), "save one")];
    };
    let backup = config.config().etcd().backup_config.as_ref();
    let interval_hours = backup.and_then(|backup| backup.interval_hours).unwrap_or(DEFAULT_SNAPSHOT_INTERVAL_HOURS);
    let (age, max_age) =
        (now.duration_since(*time), SignedDuration::from_secs(interval_hours.max(1).saturating_mul(2 * 3600)));
    let mut findings = vec![];
    if age > max_age {
        let message = format!("the newest snapshot, {name}, is {} hours old", age.as_hours());
        findings.push(create_warning(message, "enable recurring snapshots, or read the log of etcd-rolling-snapshots"));
    }
    let recent = snapshots.iter().filter(|snapshot| time.duration_since(snapshot.time) <= max_age);
    if recent.clone().any(|snapshot| snapshot.s3_url.is_some()) {
        return findings;
    }
    if backup.is_some_and(|backup| backup.s3_backup_config.is_some()) {
        let message = format!("the newest snapshot, {name}, is not in the S3 bucket");
        findings.push(create_warning(message, "check the bucket's settings, and save a snapshot"));
    } else if recent.flat_map(|snapshot| &snapshot.hosts).collect::<BTreeSet<_>>().len() < 2 {
        let message = format!("the newest snapshot, {name}, has only one copy");
        findings.push(create_warning(message, "copy it to another machine, or set `backup_config.s3backupconfig`"));
    }
    findings
}
