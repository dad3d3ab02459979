//! The schemas from which the SDKs' build scripts generate their models.
//!
//! They are a crate so that Cargo provides them to a build from a checkout, a git URL or a registry.

/// The path of the directory with the inputs of `gkeonprem-sdk`. It is valid only on the build machine.
pub const GKEONPREM_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/gkeonprem");

/// The path of the directory with the inputs of `rancher-sdk`. It is valid only on the build machine.
pub const RANCHER_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/rancher");

/// The path of the directory with the inputs of `rke-sdk`. It is valid only on the build machine.
pub const RKE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/rke");

/// The excerpt of Google's discovery document against which the mock of `gkeonprem-sdk` validates requests.
pub const GKEONPREM_DISCOVERY: &str = include_str!("gkeonprem/discovery.json");
