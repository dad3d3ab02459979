//! The types of `cluster.yml`, generated at build time.
//!
//! Every field is an `Option`, and `None` selects the default. A builder takes the fields in any order, and the
//! `with_*` and `*_mut` methods change an existing value:
//!
//! ```
//! use rke_sdk::models::{ClusterConfig, Node, Role};
//!
//! let node = Node::builder().address("10.0.0.1").user("ubuntu").role([Role::Etcd, Role::Controlplane]).build();
//! let mut config = ClusterConfig::builder().cluster_name("demo").nodes([node]).build();
//! config.services_mut().kubelet_mut().extra_args_mut().insert("max-pods".into(), "200".into());
//! ```
//!
//! Omitting a required field is a compile error:
//!
//! ```compile_fail
//! let node = rke_sdk::models::Node::builder().address("10.0.0.1").user("ubuntu").build();
//! ```

pub use rancher_sdk_core::model::{Extra, IntOrString, Model, Secret};

include!(concat!(env!("OUT_DIR"), "/models.rs"));
