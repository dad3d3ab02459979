//! etcd's members, alarms and database size.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use crate::hint::Hint;

/// The size of one etcd member's database, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DatabaseSize {
    /// The size of the file, which counts against the quota.
    pub size: u64,
    /// The part of the file that contains data. A defragmentation frees the rest. Before etcd 3.4 it equals `size`.
    pub size_in_use: u64,
    /// The size at which etcd raises the alarm `NOSPACE`.
    pub quota: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct Member {
    #[serde(rename = "ID", deserialize_with = "deserialize_u64_string")]
    pub id: u64,
    /// Empty until the member has started.
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(rename = "clientURLs")]
    pub client_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub is_learner: bool,
}

/// An alarm raised by one member. It applies to the whole cluster, and persists across restarts until it is disarmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct Alarm {
    #[serde(rename = "memberID", default, deserialize_with = "deserialize_u64_string")]
    pub member_id: u64,
    #[serde(rename = "alarm")]
    pub kind: AlarmKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum AlarmKind {
    NoSpace,
    Corrupt,
}

impl fmt::Display for AlarmKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoSpace => "NOSPACE",
            Self::Corrupt => "CORRUPT",
        })
    }
}

impl AlarmKind {
    pub fn to_hint(self) -> Hint {
        match self {
            Self::NoSpace => Hint::DefragmentEtcd,
            Self::Corrupt => Hint::RestoreSnapshot,
        }
    }
}

impl Alarm {
    /// Describes the alarm, its effect and its fix. `members` supplies the name of the member that raised it.
    pub fn describe(&self, members: &[Member]) -> String {
        let member = members.iter().find(|member| member.id == self.member_id);
        let name = member.map_or_else(|| format!("{:x}", self.member_id), |member| member.name.clone());
        let (rejected, fix) = match self.kind {
            AlarmKind::NoSpace => (
                "writes",
                "Defragment etcd, which clears the alarm; if the data itself exceeds the quota, first raise \
                 services.etcd.extra_args.quota-backend-bytes",
            ),
            AlarmKind::Corrupt => (
                "reads and writes",
                "Restore a snapshot, or replace that member and then run `docker exec etcd etcdctl alarm disarm` on an \
                 etcd host",
            ),
        };
        format!("etcd member {name} has raised the alarm {}, so etcd rejects {rejected}. {fix}", self.kind)
    }
}

/// The gateway encodes 64-bit integers as JSON strings.
pub(crate) fn deserialize_u64_string<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}
