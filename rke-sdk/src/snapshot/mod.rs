//! etcd snapshots, in an archive format that `rke` can also restore.
//!
//! See [`Cluster::save_snapshot`](crate::Cluster::save_snapshot) and
//! [`Cluster::restore_snapshot`](crate::Cluster::restore_snapshot).

pub(crate) mod archive;
pub(crate) mod inventory;
pub(crate) mod on_host;
pub(crate) mod replication;
pub(crate) mod retention;
pub(crate) mod spool;

pub use self::archive::read_state;
pub use self::inventory::{SnapshotInfo, SnapshotKind, SnapshotList};
pub use self::on_host::StoredSnapshot;
use crate::config::CheckedConfig;
use crate::models::S3BackupConfig;
pub use crate::operations::prune_snapshots::PruneOptions;
pub use crate::operations::read_snapshots::{LookupOptions, VerifiedCopy, verify_file};
pub use crate::operations::restore_snapshot::RestoreOptions;
pub use crate::operations::save_snapshot::{SaveOptions, SavedSnapshot};
use crate::remote::s3;
use crate::{Error, ErrorKind, Result};

const MAX_NAME_LENGTH: usize = 200;

/// Validates a snapshot name and strips `.zip`. The name must be a single path component, and safe in the shell
/// commands that `rke` builds from it.
pub(crate) fn validate_name(name: &str) -> Result<&str> {
    let name = name.strip_suffix(".zip").unwrap_or(name);
    let is_allowed = |character: char| character.is_alphanumeric() || "-_.:+@=,".contains(character);
    if name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed) && name.len() <= MAX_NAME_LENGTH {
        return Ok(name);
    }
    let rule = format!("up to {MAX_NAME_LENGTH} letters, digits and `-_.:+@=,`, starting with a letter or digit");
    Err(Error::new(ErrorKind::Config, format!("invalid snapshot name {name:?}: expected {rule}")))
}

pub(crate) fn reject_external_etcd(config: &CheckedConfig) -> Result<()> {
    match config.get_external_etcd() {
        Some(_) => Err(Error::new(
            ErrorKind::Config,
            "snapshots are not supported with external etcd (services.etcd.external_urls)",
        )),
        None => Ok(()),
    }
}

/// Opens the bucket `requested`, or else the config's bucket, if any.
pub(crate) async fn open_bucket(
    requested: Option<&S3BackupConfig>,
    config: &CheckedConfig,
) -> Result<Option<s3::Bucket>> {
    let configured = config.config().etcd().backup_config.as_ref().and_then(|backup| backup.s3_backup_config.as_ref());
    match requested.or(configured) {
        Some(settings) => s3::Bucket::open(settings).await.map(Some),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::validate_name;

    #[test]
    fn validate_name_rejects_paths_and_shell_syntax() {
        assert_eq!(validate_name("2027-01-03T14:01:10+01:00_etcd.zip").unwrap(), "2027-01-03T14:01:10+01:00_etcd");
        for invalid_name in
            ["", ".zip", "..", "../a", "a/b", "-f", "a b", "a\n", "$(id)", "a'b", "a?b", "a%2Fb", &"a".repeat(201)]
        {
            assert!(validate_name(invalid_name).is_err(), "{invalid_name:?}");
        }
    }
}
