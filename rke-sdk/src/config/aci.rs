//! The options of the Cisco ACI network plugin.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Diagnostic;
use super::accessors::{AsStr, as_slice_or_empty, get_map_value};
use crate::config::state_json::to_json;
use crate::models::NetworkConfig;

const REQUIRED: &str = "system_identifier token apic_user_name apic_user_key apic_user_crt encap_type \
    mcast_range_start mcast_range_end node_subnet aep vrf_name vrf_tenant l3out dynamic_external_subnet \
    static_external_subnet service_graph_subnet kubeapi_vlan service_vlan infra_vlan";

/// Options for ACI in a cloud, which rke does not support. They must keep their default values.
const CLOUD_ONLY: &str = "ep_registry opflex_mode use_host_netns_volume use_opflex_server_volume subnet_domain_name \
    kafka_client_crt kafka_client_key capic overlay_vrf_name gbp_pod_subnet run_gbp_container \
    run_opflex_server_container opflex_server_port";

pub(crate) struct AciOption {
    /// The key in `network.options`.
    pub key: &'static str,
    /// The JSON key in `aci_network_provider`.
    field: &'static str,
    /// The variable name in the add-on's template.
    pub variable: &'static str,
    default: &'static str,
}

pub(crate) fn list_options() -> impl Iterator<Item = AciOption> {
    include_str!("aci_options.txt").lines().skip(1).map(|line| {
        let mut columns = line.split_whitespace();
        let [key, field, variable, default] = std::array::from_fn(|_| columns.next().unwrap_or_default());
        AciOption { key, field, variable, default }
    })
}

/// Applies the defaults to `aci_network_provider`, and returns the `network.options` entries that the block implies.
pub(super) fn apply_defaults(network: &mut NetworkConfig) -> BTreeMap<&'static str, String> {
    let mut implied = BTreeMap::new();
    if network.plugin.as_str_or_empty() == "aci" {
        // rke stores these two under the names of their template variables as well.
        implied.insert("AciContainersMemoryRequest", "128Mi".to_owned());
        implied.insert("AciContainersMemoryLimit", "3Gi".to_owned());
    }
    if let Some(provider) = &mut network.aci_network_provider {
        let mut fields = to_json(provider);
        for option in list_options() {
            let value = fields[option.field].as_str().unwrap_or(option.default).to_owned();
            fields[option.field] = Value::from(value.as_str());
            implied.insert(option.key, value);
        }
        if let Ok(filled) = serde_json::from_value(fields) {
            *provider = filled;
        }
    }
    implied
}

pub(super) fn find_errors(network: &NetworkConfig) -> Vec<Diagnostic> {
    const BLOCK: &str = "network.aci_network_provider";
    let Some(provider) = &network.aci_network_provider else {
        return vec![Diagnostic::new(BLOCK, "is required when `network.plugin` is aci")];
    };
    let create_error = |field: &str, message| {
        let shape = <crate::models::AciNetworkProvider as rancher_sdk_core::model::Model>::shape();
        Diagnostic::new(format!("{BLOCK}.{}", shape.find_field(field).map_or(field, |field| field.yaml_key)), message)
    };
    let mut errors = Vec::new();
    for option in list_options() {
        let is_listed_in = |names: &str| names.split(' ').any(|name| option.key.strip_prefix("aci_") == Some(name));
        let value = get_map_value(&network.options, option.key);
        if is_listed_in(REQUIRED) && value.as_str_or_empty().is_empty() {
            errors.push(create_error(option.field, "is required"));
        } else if is_listed_in(CLOUD_ONLY) && value.as_str_or_empty() != option.default {
            errors.push(create_error(option.field, "is an option for ACI in a cloud, which is not supported"));
        }
    }
    let lists = [("apicHosts", &provider.apic_hosts), ("l3outExternalNetworks", &provider.l3out_external_networks)];
    errors.extend(
        lists
            .iter()
            .filter(|(_, items)| as_slice_or_empty(items).is_empty())
            .map(|(field, _)| create_error(field, "is required")),
    );
    errors
}
