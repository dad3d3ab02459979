//! A typed async client for Rancher 2.11 to 2.15.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use rancher_sdk::Client;
//! use rancher_sdk::models::{Cluster, Project};
//!
//! #[tokio::main]
//! async fn main() -> rancher_sdk::Result<()> {
//!     let client = Client::from_env()?; // RANCHER_URL and RANCHER_TOKEN_KEY
//!     let clusters = client.api::<Cluster>();
//!
//!     let edge = clusters.import(&Cluster::builder().name("edge").build(), Duration::from_secs(120)).await?;
//!     println!("Run: {}", edge.registration.command.unwrap_or_default().expose());
//!     clusters.sync(&edge.id, Duration::from_secs(1800)).await?;
//!
//!     let shop = Project::builder().cluster_id(&edge.id).name("shop").build();
//!     println!("Project shop: {}", client.api().apply(&shop).await?.outcome);
//!     Ok(())
//! }
//! ```
//!
//! - [`Client`] contains the server's URL, the credentials and the connection pool.
//! - [`Api`] reads, changes, watches and waits for the objects of one type. Type-specific operations, such as
//!   importing a cluster, are additional methods of that type's handle.
//! - [`models`] has a struct for each supported type, and [`DynamicObject`] represents any other type.
//! - [`reflector()`] keeps a watch's objects in a [`Store`], and [`conditions`] has predicates for waits.
//! - [`ObjectSet`] applies many objects together, like a Terraform configuration.
//! - [`Error`] is the only error type, and reports whether the failure is retryable.
//! - [`ApiKind`] describes Rancher's two APIs, Norman (`/v3`) and Steve (`/v1`). Each model selects its own.
//!
//! # Features
//!
//! Clusters, their proxy configs and nodes, projects, tokens and settings need no feature.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `workloads`, `access`, `auth`, `provisioning`, `hosted`, `catalog`, `rke1` | A family of models each. `full` is all of them. |
//! | `kube` | A `kube::Client` for any cluster, and registering a cluster through its kubeconfig. The binary crate must enable a version feature of `k8s-openapi`, such as `earliest`. |
//! | `manifests` | YAML manifests: loading them into a set, and exporting objects as them. |
//! | `cli` | The command `rancherctl`. |
//! | `mock` | A stateful mock Rancher that runs in the test's process. |
//! | `schemars` | Structural schemas, so that models can be embedded in a custom resource. |

// Shows the required feature of each item on docs.rs.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod admin;
mod api;
mod change;
#[cfg(feature = "catalog")]
mod charts;
mod client;
mod cluster;
mod error;
#[cfg(feature = "kube")]
mod kubernetes;
#[cfg(feature = "manifests")]
pub mod manifests;
#[cfg(feature = "mock")]
pub mod mock;
pub mod models;
mod object;
#[cfg(feature = "access")]
mod principals;
mod resource;
mod set;
mod tokens;

pub use admin::{Administrator, FirstLogin};
#[cfg(feature = "auth")]
pub use admin::{AuthProvider, DirectoryProvider};
pub use api::{
    Api, Applied, ApplyOptions, Deletion, Event, ListParams, ResourceStream, Store, StoreEvent, conditions, reflector,
};
pub use change::{Approval, Change, Diff, FieldPath, Impact, Loss, LossKind, Outcome};
#[cfg(feature = "catalog")]
pub use charts::{AppliedRelease, ChartInfo, Charts, Release};
pub use client::{Client, ClientBuilder, CredentialSource, Login, Request};
pub use cluster::{ClusterSync, Imported, Kubeconfig, SyncOptions, VersionManagement};
/// The version of `kube` whose client [`Client::kube_client`] returns.
#[cfg(feature = "kube")]
pub use kube;
pub use rancher_sdk_core::Secret;
pub use rancher_sdk_core::http::{Error, ErrorKind, Method, Response, Result, StatusCode};
pub use rancher_sdk_core::retry::RetryPolicy;
pub use rancher_sdk_core::wait::{Check, Progress, Wait};
pub use resource::{ApiKind, DynamicObject, Resource, ResourceType, scope};
pub use set::{
    Action, CascadedObject, Member, MemberOptions, ObjectName, ObjectSet, Plan, PlanEntry, PlanMode, PreparedRun,
    Report, ReportEntry, SetEvent, UnsearchedScope,
};
