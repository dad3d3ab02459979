//! The variables of the ACI network plugin's template.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::addon_values::merge_objects;
use crate::config::accessors::{AsStr, as_slice_or_empty, get_map_value};
use crate::config::{CheckedConfig, Diagnostic, aci, offset_address};

fn parse_cidrs(key: &str, cidrs: &str) -> Result<Vec<IpNet>, Diagnostic> {
    let report_invalid = |_| Diagnostic::new(key, format!("{cidrs:?} is not a CIDR"));
    cidrs.split(',').map(|range| range.parse::<IpNet>().map(|range| range.trunc()).map_err(report_invalid)).collect()
}

/// Returns the addresses of `range` without its network, gateway and broadcast addresses.
fn build_ip_pool(range: &IpNet) -> Value {
    json!({"Start": offset_address(range.network(), 2), "End": offset_address(range.broadcast(), -1)})
}

fn build_ip_pools(ranges: &[IpNet]) -> Value {
    ranges.iter().map(build_ip_pool).collect()
}

fn quote_cidrs(cidrs: &str) -> Value {
    cidrs.split(',').map(|range| format!("\"{range}\"")).collect()
}

pub(super) fn build_values(checked: &CheckedConfig) -> Result<Value, Diagnostic> {
    let network = checked.config().network();
    let provider = network.aci_network_provider.clone().unwrap_or_default();
    let get_option = |key| get_map_value(&network.options, key).map_or("", AsStr::as_str_or_empty);
    let parse_option_ranges =
        |option_key, key| parse_cidrs(&format!("network.aci_network_provider.{key}"), get_option(option_key));
    let pods = parse_cidrs("services.kube-controller.cluster_cidr", checked.cluster_cidr())?;
    let node_services = &build_ip_pools(&parse_option_ranges("aci_service_graph_subnet", "node_svc_subnet")?)[0];
    let pod_network =
        |range: &IpNet| json!({"Subnet": range.to_string(), "Gateway": offset_address(range.network(), 1)});
    let tenant_key = if get_option("aci_tenant").is_empty() { "aci_system_identifier" } else { "aci_tenant" };
    let computed = json!({
        "Tenant": get_option(tenant_key),
        "MTU": network.mtu.unwrap_or_default(),
        "ClusterCIDR": checked.cluster_cidr(),
        "PodSubnet": quote_cidrs(checked.cluster_cidr()),
        "PodNetwork": pods.iter().map(pod_network).collect::<Value>(),
        "PodIPPool": build_ip_pools(&pods),
        "NodeSubnet": quote_cidrs(get_option("aci_node_subnet")),
        "StaticExternalSubnet": quote_cidrs(get_option("aci_static_external_subnet")),
        "StaticServiceIPPool": build_ip_pools(&parse_option_ranges("aci_static_external_subnet", "extern_static")?),
        "DynamicExternalSubnet": quote_cidrs(get_option("aci_dynamic_external_subnet")),
        "ServiceIPPool": build_ip_pools(&parse_option_ranges("aci_dynamic_external_subnet", "extern_dynamic")?),
        "NodeServiceIPStart": node_services["Start"],
        "NodeServiceIPEnd": node_services["End"],
    });
    let lists = json!({
        "ApicHosts": as_slice_or_empty(&provider.apic_hosts),
        "L3OutExternalNetworks": as_slice_or_empty(&provider.l3out_external_networks),
        "KafkaBrokers": as_slice_or_empty(&provider.kafka_brokers),
        "ServiceGraphEndpointAddServices": as_slice_or_empty(&provider.service_graph_endpoint_add_services),
        "NodeSnatRedirectExclude": as_slice_or_empty(&provider.node_snat_redirect_exclude),
    });
    let images = json!({
        "AciCniDeployContainer": checked.get_image("aciCniDeployContainer"),
        "AciHostContainer": checked.get_image("aciHostContainer"),
        "AciOpflexContainer": checked.get_image("aciOpflexContainer"),
        "AciMcastContainer": checked.get_image("aciMcastContainer"),
        "AciOpenvSwitchContainer": checked.get_image("aciOvsContainer"),
        "AciControllerContainer": checked.get_image("aciControllerContainer"),
        "AciGbpServerContainer": checked.get_image("aciGbpServerContainer"),
        "AciOpflexServerContainer": checked.get_image("aciOpflexServerContainer"),
    });
    let options = aci::list_options().map(|definition| (definition.variable, get_option(definition.key))).collect();
    Ok(merge_objects([options, computed, lists, images]))
}
