//! Deletes snapshots from the etcd hosts and the bucket.

use std::time::Duration;

use jiff::Timestamp;

use super::prepared::PreparedOperation;
use crate::engine::snapshot_inventory::list_snapshots;
use crate::engine::snapshot_store::list_etcd_hosts;
use crate::engine::{ClusterContext, Session};
use crate::models::S3BackupConfig;
use crate::plan::maintenance::{MaintenanceAction, PlanBuilder};
use crate::plan::{Loss, Plan, RiskKind};
use crate::remote::s3::Bucket;
use crate::snapshot::{SnapshotInfo, SnapshotKind, open_bucket, reject_external_etcd, retention};
use crate::{Error, ErrorKind, Result};

/// Selects the snapshots that [`Cluster::prepare_prune_snapshots`](crate::Cluster::prepare_prune_snapshots) deletes.
///
/// The default selects the automatic snapshots whose retention has ended.
#[derive(Clone, Debug, Default)]
pub struct PruneOptions {
    names: Vec<String>,
    kinds: Vec<SnapshotKind>,
    kept_count: Option<usize>,
    min_age: Option<Duration>,
    s3: Option<S3BackupConfig>,
}

impl PruneOptions {
    /// Adds the snapshot `name` to the selection. With names and neither a count nor an age, nothing else is selected.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.names.push(name.into());
        self
    }

    /// Adds a kind to which the count and the age apply. The default is [`SnapshotKind::Automatic`] alone.
    #[must_use]
    pub fn with_kind(mut self, kind: SnapshotKind) -> Self {
        self.kinds.push(kind);
        self
    }

    /// Keeps the newest `count` snapshots of each kind, and selects the rest.
    #[must_use]
    pub fn with_kept_count(self, count: usize) -> Self {
        Self { kept_count: Some(count), ..self }
    }

    /// Selects only snapshots that are older than `age`.
    #[must_use]
    pub fn with_min_age(self, age: Duration) -> Self {
        Self { min_age: Some(age), ..self }
    }

    /// Prunes `bucket` instead of the config's bucket.
    #[must_use]
    pub fn with_s3(self, bucket: S3BackupConfig) -> Self {
        Self { s3: Some(bucket), ..self }
    }

    /// Returns the selected `snapshots`, which has the newest first.
    fn select_snapshots<'a>(&self, snapshots: &'a [SnapshotInfo], now: Timestamp) -> Result<Vec<&'a SnapshotInfo>> {
        let has_rule = self.kept_count.is_some() || self.min_age.is_some();
        if !has_rule && self.kinds.iter().any(|&kind| kind != SnapshotKind::Automatic) {
            return Err(Error::new(ErrorKind::Config, "manual and recurring snapshots need a count to keep or an age"));
        }
        if !has_rule && self.names.is_empty() {
            return Ok(retention::select_expired(snapshots, now));
        }
        let names: Vec<&str> = self.names.iter().map(|name| name.strip_suffix(".zip").unwrap_or(name)).collect();
        let unknown = names.iter().filter(|name| snapshots.iter().all(|snapshot| snapshot.name != **name));
        Error::join(unknown.map(|name| Error::new(ErrorKind::Snapshot, format!("no snapshot is named {name:?}"))))?;

        let kinds = if self.kinds.is_empty() { &[SnapshotKind::Automatic] } else { &self.kinds[..] };
        let mut seen_counts = vec![0; kinds.len()];
        let selected = snapshots.iter().filter(|snapshot| {
            let age = Duration::try_from(now.duration_since(snapshot.time)).unwrap_or_default();
            let matches_rule = kinds.iter().position(|&kind| has_rule && kind == snapshot.kind).is_some_and(|index| {
                seen_counts[index] += 1;
                seen_counts[index] > self.kept_count.unwrap_or(0) && self.min_age.is_none_or(|min_age| age > min_age)
            });
            matches_rule || names.contains(&snapshot.name.as_str())
        });
        Ok(selected.collect())
    }
}

pub(crate) async fn prepare_pruning(context: ClusterContext, options: PruneOptions) -> Result<PreparedOperation> {
    let mut session = Session::open_leniently(&context).await?;
    reject_external_etcd(&session.config)?;
    let bucket = open_bucket(options.s3.as_ref(), &session.config).await?;
    session.lock().await?;
    let planned = plan_pruning(&session, &options, bucket.as_ref()).await.map(|plan| (Default::default(), plan));
    let mut operation = PreparedOperation::new(session, planned).await?;
    operation.resources.bucket = bucket;
    Ok(operation)
}

async fn plan_pruning(session: &Session, options: &PruneOptions, bucket: Option<&Bucket>) -> Result<Plan> {
    let list = list_snapshots(session, bucket).await;
    if list.snapshots.is_empty() {
        Error::join(list.errors.clone())?;
    }
    let selected = options.select_snapshots(&list.snapshots, Timestamp::now())?;
    let create_deletion = |has_copy: &dyn Fn(&SnapshotInfo) -> bool| {
        let losses = selected.iter().filter(|snapshot| has_copy(snapshot)).map(|snapshot| {
            let is_newest = std::ptr::eq(*snapshot, &list.snapshots[0]);
            let description =
                format!("{}snapshot {} is deleted", if is_newest { "the newest " } else { "" }, snapshot.name);
            Loss::new(RiskKind::Snapshot, &snapshot.name, description).with_requested(!is_newest)
        });
        let losses: Vec<Loss> = losses.collect();
        (!losses.is_empty()).then(|| MaintenanceAction::DeleteSnapshots { losses }.into())
    };
    let mut builder = PlanBuilder::default();
    for host in list_etcd_hosts(session) {
        builder.add_sequence(Some(host), create_deletion(&|snapshot| snapshot.hosts.contains(&host.address)));
    }
    builder.add_sequence(None, create_deletion(&|snapshot| snapshot.s3_url.is_some()));
    let mut plan = builder.build();
    plan.add_warnings(list.errors.iter().map(|error| format!("some copies are not pruned: {error:#}")));
    Ok(plan)
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn selection_follows_names_kinds_count_and_age() {
        let now: Timestamp = "2027-01-10T00:00:00Z".parse().unwrap();
        let names = ["a", "before-upgrade-20270108T000000Z", "b", "before-upgrade-20270106T000000Z", "c"];
        let snapshots: Vec<_> = (names.iter().zip(1..))
            .map(|(name, days)| SnapshotInfo::new((*name).into(), now - SignedDuration::from_hours(24 * days), 0))
            .collect();
        let select = |options: PruneOptions| {
            let selected = options.select_snapshots(&snapshots, now).map_err(|error| error.kind())?;
            Ok(Vec::from_iter(selected.iter().map(|snapshot| snapshot.name.as_str())))
        };
        let (default, four_days) = (PruneOptions::default, Duration::from_hours(4 * 24));
        let manual = || default().with_kind(SnapshotKind::Manual);
        assert_eq!(select(default()), Ok(vec![]));
        assert_eq!(select(default().with_kept_count(1)), Ok(vec![names[3]]));
        assert_eq!(select(default().with_name("b.zip")), Ok(vec!["b"]));
        assert_eq!(select(manual().with_kept_count(1)), Ok(vec!["b", "c"]));
        assert_eq!(select(manual().with_kept_count(1).with_min_age(four_days)), Ok(vec!["c"]));
        assert_eq!(select(manual().with_kind(SnapshotKind::Automatic).with_kept_count(2)), Ok(vec!["c"]));
        assert_eq!(select(manual()), Err(ErrorKind::Config));
        assert_eq!(select(default().with_name("d")), Err(ErrorKind::Snapshot));
    }
}
