//! Finds a valid copy of a snapshot.

use std::path::Path;

use super::Session;
use super::snapshot_inventory::{fetch_host_copy, list_host_copies};
use super::snapshot_store::list_etcd_hosts;
use crate::config::Host;
use crate::error::OrError;
use crate::remote::s3::Bucket;
use crate::snapshot::archive::{self, ArchiveContents};
use crate::snapshot::on_host;
use crate::snapshot::spool::Spool;
use crate::{Error, ErrorKind, Result};

const MAX_LISTED_NAMES: usize = 20;

/// A location that can have a copy of a snapshot.
#[derive(Clone, Copy)]
pub(crate) enum Location<'a> {
    Bucket(&'a Bucket),
    Host(&'a Host),
}

impl<'a> Location<'a> {
    /// Returns `bucket`, followed by the hosts that have the etcd role in the config or the state.
    pub(crate) fn list_all(session: &'a Session, bucket: Option<&'a Bucket>) -> Vec<Self> {
        bucket.map(Self::Bucket).into_iter().chain(list_etcd_hosts(session).into_iter().map(Self::Host)).collect()
    }

    pub(crate) fn describe(self, name: &str) -> String {
        match self {
            Self::Bucket(bucket) => bucket.get_url(name),
            Self::Host(host) => format!("{}:{}", host.address, on_host::DIRECTORY),
        }
    }

    /// Downloads, verifies and unpacks this location's copy of the snapshot `name`, if it has one.
    pub(crate) async fn fetch_verified(self, session: &Session, name: &str) -> Result<Option<ArchiveContents>> {
        let archive = match self {
            Self::Bucket(bucket) => match bucket.download(name).await? {
                Some(chunks) => Some(Spool::collect(chunks).await?),
                None => None,
            },
            Self::Host(host) => fetch_host_copy(session, host, name).await?,
        };
        let Some(archive) = archive else { return Ok(None) };
        archive::unpack_archive(archive).await.map(Some)
    }

    /// Lists the snapshot names, oldest first.
    async fn list_names(self, session: &Session) -> Result<Vec<String>> {
        Ok(match self {
            Self::Bucket(bucket) => bucket.list_snapshots().await?.into_iter().map(|entry| entry.name).collect(),
            Self::Host(host) => list_host_copies(session, host).await?.into_iter().map(|copy| copy.name).collect(),
        })
    }
}

/// Verifies and unpacks the local archive at `path`.
pub(crate) async fn unpack_file(path: &Path) -> Result<ArchiveContents> {
    let file = std::fs::File::open(path).or_error(ErrorKind::Snapshot, format!("cannot read {}", path.display()))?;
    archive::unpack_archive(file.into()).await.map_err(|error| error.context(path.display()))
}

/// Unpacks the first valid copy of the snapshot `name` in `locations`.
pub(crate) async fn find_snapshot(
    session: &Session,
    name: &str,
    locations: &[Location<'_>],
) -> Result<ArchiveContents> {
    let mut report = String::new();
    for location in locations {
        let problem = match location.fetch_verified(session, name).await {
            Ok(Some(contents)) => return Ok(contents),
            Ok(None) => format!("not found; {}", describe_snapshots(location.list_names(session).await)),
            Err(error) => {
                let warning = format!("skipping {}: {error:#}", location.describe(name));
                session.context.warn_with_hints(warning, error.hints());
                format!("{error:#}")
            }
        };
        report += &format!("\n  {}: {problem}", location.describe(name));
    }
    Err(Error::new(ErrorKind::Snapshot, format!("no valid copy of the snapshot exists; nothing was changed{report}")))
}

/// `names` has the oldest snapshot first.
fn describe_snapshots(names: Result<Vec<String>>) -> String {
    match names {
        Err(error) => format!("cannot list the snapshots: {error:#}"),
        Ok(names) if names.is_empty() => "no snapshots exist".to_owned(),
        Ok(names) => {
            let newest: Vec<_> = names.iter().rev().take(MAX_LISTED_NAMES).map(String::as_str).collect();
            let suffix = if names.len() > newest.len() { ", and older ones" } else { "" };
            format!("existing snapshots, newest first: {}{suffix}", newest.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn describe_snapshots_lists_the_newest_first() {
        let describe = |count: usize| describe_snapshots(Ok((1..=count).map(|index| index.to_string()).collect()));
        assert_eq!(describe(0), "no snapshots exist");
        assert_eq!(describe(2), "existing snapshots, newest first: 2, 1");
        assert!(describe(MAX_LISTED_NAMES + 1).ends_with(" 3, 2, and older ones"));
    }
}
