//! The public operations, one per module. [`Cluster`](crate::Cluster) exposes and documents them.

pub(crate) mod clean_node;
pub(crate) mod dind;
pub(crate) mod doctor;
pub(crate) mod host_keys;
pub(crate) mod logs;
pub(crate) mod nodes;
pub(crate) mod prepared;
pub(crate) mod prune_snapshots;
pub(crate) mod read_snapshots;
pub(crate) mod recover_state;
pub(crate) mod remove;
pub(crate) mod repair_etcd;
pub(crate) mod restore_snapshot;
pub(crate) mod rotate_certificates;
pub(crate) mod rotate_encryption_key;
pub(crate) mod save_snapshot;
pub(crate) mod server_version;
pub(crate) mod status;
pub(crate) mod up;
pub(crate) mod upgrade;
