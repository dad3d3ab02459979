//! Go's YAML, JSON, template and unit formats, which rke's files and checksums depend on.

pub(crate) mod json;
pub(crate) mod template;
pub(crate) mod units;

pub(crate) use rancher_sdk_core::input::yaml;
