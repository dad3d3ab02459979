//! The state of the simulated chart repositories and Helm operations.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Default)]
pub(super) struct Helm {
    /// The published charts by repository URL, oldest first. Each is `{chart, values}`.
    pub charts: BTreeMap<String, Vec<Value>>,
    /// The pending jobs by operation name.
    pub jobs: BTreeMap<String, Job>,
    pub logs: BTreeMap<String, String>,
}

pub(super) struct Job {
    pub action: String,
    /// The name of each release, with the desired spec of its App.
    pub releases: Vec<(String, Value)>,
}
