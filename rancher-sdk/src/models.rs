//! Rancher's resources, generated at build time in the server's wire format.
//!
//! Every field is an `Option`, and `None` leaves the server's value unchanged. A builder takes the fields in any
//! order. On an existing value, the `with_*` methods set a field and the `clear_*` methods make an update remove it:
//!
//! ```
//! use rancher_sdk::models::{Cluster, ImportedConfig};
//!
//! let cluster = Cluster::builder()
//!     .name("edge")
//!     .imported_config(ImportedConfig::builder().private_registry_url("registry.example.com").build())
//!     .build()
//!     .clear_description();
//!
//! assert_eq!(
//!     serde_json::to_string(&cluster).unwrap(),
//!     r#"{"importedConfig":{"privateRegistryURL":"registry.example.com"},"name":"edge","description":null}"#
//! );
//! ```
//!
//! Omitting a required field is a compile error:
//!
//! ```compile_fail
//! let config = rancher_sdk::models::ClusterProxyConfigV2::builder().cluster_id("c-abcde").build();
//! ```
//!
//! Each field has its Terraform name, such as `cluster_auth_endpoint`, as a rustdoc search alias.

pub use rancher_sdk_core::model::{Extra, IntOrString, Model, Secret};

include!(concat!(env!("OUT_DIR"), "/models.rs"));
