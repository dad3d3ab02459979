//! Parsing and validation: converts a `cluster.yml` or a built model to a [`CheckedConfig`].
//!
//! ```
//! use rke_sdk::config::CheckedConfig;
//! use rke_sdk::metadata::Metadata;
//! use rke_sdk::models::ClusterConfig;
//!
//! let config = ClusterConfig::from_yaml(
//!     "nodes: [{address: 192.0.2.1, user: deploy, role: [etcd, controlplane, worker]}]",
//! )?;
//! let checked = CheckedConfig::new(&config, &Metadata::built_in(), None)?;
//! assert_eq!(checked.cluster_cidr(), "10.42.0.0/16");
//! assert!(checked.hazards().is_empty());
//! # Ok::<(), rke_sdk::Error>(())
//! ```

pub(crate) mod accessors;
pub(crate) mod aci;
mod checked;
pub(crate) mod cloud;
pub(crate) mod defaults;
mod diff;
mod file;
mod host;
pub(crate) mod images;
pub(crate) mod input;
pub(crate) mod minimize;
mod parse;
mod pod_security_policy;
pub(crate) mod redact;
pub(crate) mod registry;
pub(crate) mod schema;
mod secret_files;
mod serialize;
mod settings;
pub(crate) mod state_json;
pub(crate) mod validate;
pub(crate) mod version_edit;

pub use crate::version::KubernetesVersion;
pub use checked::CheckedConfig;
pub(crate) use checked::offset_address;
pub use diff::{ConfigChange, ConfigValue};
pub use file::ConfigFile;
pub(crate) use host::{CONTROL_PLANE_ROLE, ETCD_ROLE, ROLE_TAINTS, WORKER_ROLE, is_role_taint};
pub use host::{Host, SshTarget};
pub use rancher_sdk_core::input::Diagnostic;
pub(crate) use registry::RegistryCredentials;
pub use settings::{DrainOptions, ExternalEtcd};
pub use state_json::StateJson;
pub use validate::mistyped_keys::MistypedKey;
