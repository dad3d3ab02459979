//! Import of the state of Terraform's rke provider.

use rancher_sdk_core::input::terraform::parse_state;

use crate::state::State;
use crate::{Error, ErrorKind, Result};

const RESOURCE_TYPE: &str = "rke_cluster";

impl State {
    /// Extracts the state of an `rke_cluster` from a Terraform state: a `terraform.tfstate` of format 3 or 4, or the
    /// output of `terraform state pull` or `terraform show -json`. Deposed instances are ignored. If there are several
    /// clusters, `address` selects one, such as `module.prod.rke_cluster.main`.
    ///
    /// # Errors
    /// If there is no such resource, or more than one.
    pub fn from_terraform(content: &[u8], address: Option<&str>) -> Result<Self> {
        let mut instances = parse_state(content).map_err(|error| Error::new(ErrorKind::State, error.to_string()))?;
        instances.retain(|instance| instance.resource_type == RESOURCE_TYPE);
        let clusters: Vec<_> = (instances.iter())
            .filter_map(|instance| Some((instance.address.as_str(), instance.attributes["rke_state"].as_str()?)))
            .filter(|(_, state)| !state.is_empty())
            .collect();
        let selected: Vec<_> =
            clusters.iter().filter(|(other, _)| address.is_none_or(|address| address == *other)).collect();
        let addresses = clusters.iter().map(|(address, _)| *address).collect::<Vec<_>>().join(", ");
        let message = match selected[..] {
            [(address, state)] => {
                return Self::from_bytes(state.as_bytes())
                    .map_err(|error| error.context(format!("{address}.rke_state")));
            }
            _ if instances.is_empty() => "the Terraform state has no rke_cluster".to_owned(),
            _ if clusters.is_empty() => "no rke_cluster in the Terraform state has an rke_state".to_owned(),
            _ => format!("the resource address must be one of those in the Terraform state: {addresses}"),
        };
        Err(Error::new(ErrorKind::State, message))
    }
}
