//! Cluster operations that take several requests.

mod import;
mod kubeconfig;
mod proxy_config;
#[cfg(feature = "kube")]
mod register;
mod sync;

pub use import::{Imported, VersionManagement};
pub use kubeconfig::Kubeconfig;
pub use sync::{ClusterSync, SyncOptions};
