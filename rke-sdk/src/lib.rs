//! Provisions and runs RKE clusters over SSH and Docker. It is compatible with `rke`'s files and clusters.
//!
//! ```no_run
//! use rke_sdk::Cluster;
//! use rke_sdk::models::{ClusterConfig, Node, Role};
//! use rke_sdk::storage::FileStorage;
//!
//! #[tokio::main]
//! async fn main() -> rke_sdk::Result<()> {
//!     let roles = [Role::Etcd, Role::Controlplane, Role::Worker];
//!     let node = Node::builder().address("192.0.2.10").user("ubuntu").role(roles).build();
//!     let cluster = Cluster::new(ClusterConfig::default().with_nodes([node]), FileStorage::beside("cluster.yml"));
//!
//!     println!("{}", cluster.plan().await?);
//!     let outputs = cluster.up().await?;
//!     println!("The API is at {}", outputs.api_server_url.unwrap_or_default());
//!     Ok(())
//! }
//! ```
//!
//! - [`Cluster`] has every operation: `plan`, `up`, snapshots, certificates, recovery, `status` and `remove`.
//! - [`models`] are the keys of `cluster.yml`. [`config`] validates them, and [`render`] converts them to containers.
//! - [`storage`] stores the state, which contains the cluster's CA key, in files or in a custom backend.
//! - [`Error`] is the only error type. It reports whether a failure is retryable, and has [`Hint`]s for resolving it.
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `s3` | Snapshots in an S3 bucket, and authentication to Amazon ECR. |
//! | `schemars` | Structural schemas, so that models can be embedded in a custom resource. |
//! | `cli` | The command `rke`, with `s3`. |

// Shows the required feature of each item on docs.rs.
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod checks;
mod cluster;
pub mod config;
mod engine;
mod error;
mod etcd_types;
pub mod export;
mod go_compat;
mod hint;
mod host_file;
mod loss;
pub mod metadata;
pub mod models;
mod operations;
pub mod pki;
pub mod plan;
mod ports;
mod random;
mod redaction;
mod remote;
pub mod render;
pub mod snapshot;
pub mod state;
pub mod storage;
mod table;
mod version;

pub use cluster::Cluster;
pub use engine::{Activity, Event, HostOutput, Outputs, UpOptions};
pub use error::{Error, ErrorKind, Result};
pub use etcd_types::DatabaseSize;
pub use futures::future::BoxFuture;
pub use futures::stream::BoxStream;
pub use hint::Hint;
pub use operations::clean_node::CleanOptions;
pub use operations::dind::Dind;
pub use operations::logs::{LogLine, LogOptions};
pub use operations::nodes::{EvictionOptions, HostSelection, MaintainOptions};
pub use operations::prepared::PreparedOperation;
pub use operations::recover_state::RecoveredFile;
pub use operations::remove::PreparedRemove;
pub use operations::rotate_certificates::Rotation;
pub use operations::server_version::fetch_server_version;
pub use operations::status::{ComponentStatus, Health, HostStatus, MemberStatus, Status};
pub use operations::up::PreparedUp;
pub use operations::upgrade::PreparedUpgrade;
pub use remote::{ssh, transport};
pub use tokio_util::sync::CancellationToken;
