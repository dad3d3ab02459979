//! All network I/O: SSH connections, the Docker, etcd and Kubernetes clients that use them, and downloads.

pub(crate) mod connection;
pub(crate) mod docker;
pub(crate) mod download;
#[cfg(feature = "s3")]
mod ecr;
pub(crate) mod etcd;
pub(crate) mod includes;
pub(crate) mod kubernetes;
pub(crate) mod metadata_source;
mod registry_auth;
#[cfg_attr(not(feature = "s3"), path = "no_s3.rs")]
pub(crate) mod s3;
pub mod ssh;
#[cfg(test)]
pub(crate) mod test_server;
pub mod transport;

/// A snapshot in a bucket.
pub(crate) struct BucketEntry {
    pub name: String,
    pub time: jiff::Timestamp,
    pub size: u64,
}
