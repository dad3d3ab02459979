//! The configs of previous runs, from the state file.

use std::collections::BTreeMap;

use crate::Result;
use crate::config::{CheckedConfig, Host};
use crate::metadata::Metadata;
use crate::state::{ClusterState, State};

/// The configs of previous runs.
#[derive(Clone, Default)]
pub(crate) struct History {
    /// The config of the last run that completed.
    pub completed: Option<CheckedConfig>,
    /// The config of the last run that started to change hosts, whether or not it completed.
    pub attempted: Option<CheckedConfig>,
}

impl History {
    pub(crate) fn from_state(state: &State, metadata: &Metadata) -> Result<Self> {
        let read = |section: &ClusterState| {
            section.config.as_ref().map(|stored| CheckedConfig::from_state(&stored.parse()?, metadata)).transpose()
        };
        Ok(Self { completed: read(&state.current)?, attempted: read(&state.desired)? })
    }

    /// Returns the config that changes are compared against: `completed`, or else `attempted`.
    pub(crate) fn get_baseline(&self) -> Option<&CheckedConfig> {
        self.iter_configs().next()
    }

    pub(crate) fn iter_configs(&self) -> impl Iterator<Item = &CheckedConfig> {
        self.completed.iter().chain(&self.attempted)
    }

    /// Whether a previous run had a host with this address.
    pub(crate) fn has_host(&self, address: &str) -> bool {
        self.iter_configs().any(|config| config.host(address).is_some())
    }

    /// Whether `host` has the etcd role, or had it in a previous run.
    pub(crate) fn has_had_etcd(&self, host: &Host) -> bool {
        let previous = self.iter_configs().filter_map(|config| config.host(&host.address));
        previous.chain([host]).any(|host| host.etcd)
    }

    /// Returns the hosts of previous runs that are not in `config`.
    pub(crate) fn list_removed_hosts(&self, config: &CheckedConfig) -> Vec<&Host> {
        let previous = self.iter_configs().flat_map(CheckedConfig::hosts);
        let removed = previous.filter(|host| config.host(&host.address).is_none()).map(|host| (&host.address, host));
        removed.collect::<BTreeMap<_, _>>().into_values().collect()
    }
}
