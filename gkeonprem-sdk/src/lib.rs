//! A typed async client for the VMware admin clusters of Google's GKE On-Prem API.
//!
//! It has run only against its own mock, which checks every request against Google's discovery document.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use gkeonprem_sdk::models::{VmwareAdminCluster, VmwareAdminNetworkConfig};
//! use gkeonprem_sdk::{Client, CreateOptions, Wait};
//!
//! # async fn example() -> gkeonprem_sdk::Result<()> {
//! let clusters = Client::builder().project("my-project").build()?.vmware_admin_clusters();
//! let network = VmwareAdminNetworkConfig::builder()
//!     .pod_address_cidr_blocks(["192.168.0.0/16"])
//!     .service_address_cidr_blocks(["10.96.0.0/12"])
//!     .build();
//! let cluster = VmwareAdminCluster::builder().network_config(network).build();
//!
//! let creation = clusters.create(&"us-west1/admin".parse()?, &cluster, &CreateOptions::default()).await?;
//! let created = creation.wait(&Wait::new(Duration::from_secs(3600))).await?;
//! println!("{:?}", created.endpoint);
//! # Ok(())
//! # }
//! ```

// Shows the required feature of each item on docs.rs.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod changes;
mod client;
mod clusters;
mod credentials;
mod failure;
#[cfg(feature = "mock")]
pub mod mock;
pub mod models;
mod name;
mod options;
mod poller;

pub use client::{Client, ClientBuilder};
pub use clusters::VmwareAdminClusters;
pub use credentials::{AccessToken, TokenSource};
pub use failure::OperationFailure;
pub use name::{ClusterName, Location};
pub use options::{CreateOptions, ReadOptions, UnenrollOptions, UpdateOptions};
pub use poller::{OperationOutput, Poller, Step};
pub use rancher_sdk_core::Secret;
pub use rancher_sdk_core::http::{Error, ErrorKind, Result};
pub use rancher_sdk_core::retry::RetryPolicy;
pub use rancher_sdk_core::wait::{Progress, Wait};
