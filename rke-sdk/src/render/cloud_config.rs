//! The cloud provider's config file. It must equal rke's byte for byte, because three containers have its checksum.

use rancher_sdk_core::model::{Kind, Model};
use serde_json::Value;

use crate::config::accessors::{AsStr, get_non_empty, iter_entries};
use crate::config::cloud::CloudProviderKind;
use crate::config::state_json::{is_empty, to_json};
use crate::go_compat::json as go_json;
use crate::models::{
    AwsCloudProvider, AzureCloudProvider, CloudProvider, OpenstackCloudProvider, VsphereCloudProvider,
};

const AWS_KEYS: [(&str, &str); 10] = [
    ("zone", "Zone"),
    ("vpc", "VPC"),
    ("subnet-id", "SubnetID"),
    ("routetable-id", "RouteTableID"),
    ("role-arn", "RoleARN"),
    ("kubernetes-cluster-tag", "KubernetesClusterTag"),
    ("kubernetes-cluster-id", "KubernetesClusterID"),
    ("disable-security-group-ingress", "DisableSecurityGroupIngress"),
    ("elb-security-group", "ElbSecurityGroup"),
    ("disable-strict-zone-check", "DisableStrictZoneCheck"),
];
const AWS_OVERRIDE_KEYS: [(&str, &str); 6] = [
    ("service", "Service"),
    ("region", "Region"),
    ("url", "URL"),
    ("signing-region", "SigningRegion"),
    ("signing-method", "SigningMethod"),
    ("signing-name", "SigningName"),
];

/// Returns `None` if the provider has no name. A named provider always has a file, which can be empty.
pub(crate) fn render_cloud_config(cloud: &CloudProvider) -> Option<String> {
    get_non_empty(&cloud.name)?;
    let text = CloudProviderKind::from_config(cloud).and_then(|provider| match provider {
        CloudProviderKind::Aws => cloud.aws_cloud_provider.as_ref().map(render_aws_config),
        CloudProviderKind::Azure => cloud.azure_cloud_provider.as_ref().map(render_azure_config),
        CloudProviderKind::Openstack => cloud.openstack_cloud_provider.as_ref().map(render_openstack_config),
        CloudProviderKind::Vsphere => cloud.vsphere_cloud_provider.as_ref().map(render_vsphere_config),
        CloudProviderKind::Harvester => {
            cloud.harvester_cloud_provider.as_ref().map(|block| block.cloud_config.as_str_or_empty().to_owned())
        }
        CloudProviderKind::Custom => Some(cloud.custom_cloud_provider.as_str_or_empty().to_owned()),
    });
    Some(text.unwrap_or_default())
}

fn to_unquoted_string(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Formats a section like go-ini: empty values are omitted, and the `=` signs are aligned.
fn format_ini_section<'a>(title: &str, block: &Value, keys: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let present_keys: Vec<_> = keys.into_iter().filter(|(key, _)| !is_empty(&block[key])).collect();
    let width = present_keys.iter().map(|(_, name)| name.len()).max().unwrap_or_default();
    let lines = present_keys.iter().map(|(key, name)| match to_unquoted_string(&block[key]) {
        value if value.contains(['\n', '`']) => format!("{name:width$} = \"\"\"{value}\"\"\"\n"),
        value => format!("{name:width$} = {value}\n"),
    });
    format!("[{title}]\n{}\n", lines.collect::<String>())
}

fn render_aws_config(provider: &AwsCloudProvider) -> String {
    // rke fails on any `service_override`. These sections are in the form that Kubernetes reads.
    let overrides = iter_entries(&provider.service_override).map(|(name, block)| {
        format_ini_section(&format!("ServiceOverride {name:?}"), &to_json(block), AWS_OVERRIDE_KEYS)
    });
    format_ini_section("Global", &to_json(&provider.global), AWS_KEYS) + &overrides.collect::<String>()
}

fn render_openstack_config(provider: &OpenstackCloudProvider) -> String {
    let blocks = to_json(provider);
    let sections = OpenstackCloudProvider::shape().fields.iter().filter_map(|section| {
        let Kind::Struct(shape) = section.kind else { return None };
        let title = section.key[..1].to_uppercase() + &section.key[1..];
        Some(format_ini_section(&title, &blocks[section.key], shape.fields.iter().map(|field| (field.key, field.key))))
    });
    sections.collect()
}

fn render_azure_config(provider: &AzureCloudProvider) -> String {
    // rke passes a newline as the indent argument of Go's JSON encoder.
    go_json::to_string_indented(provider, "\n")
}

/// In `keys`, `key?` is omitted when its value is empty, and `key=default` has a default value.
fn format_vsphere_lines(block: &Value, indent: usize, keys: &str) -> String {
    let format_line = |key: &str| {
        let (name, default) = key.trim_end_matches('?').split_once('=').unwrap_or((key.trim_end_matches('?'), ""));
        let value = block.get(name).map_or_else(|| default.to_owned(), to_unquoted_string);
        (!value.is_empty() || !key.ends_with('?')).then(|| format!("{:indent$}{name} = \"{value}\"\n", ""))
    };
    keys.split_whitespace().filter_map(format_line).collect()
}

fn render_vsphere_config(provider: &VsphereCloudProvider) -> String {
    let blocks = to_json(provider);
    let global_keys = "user password server? port? insecure-flag=false datacenters? datacenter? datastore? \
        working-dir? soap-roundtrip-count=0 vm-uuid? vm-name?";
    let mut text = format!("\n[Global]\n{}\n\n", format_vsphere_lines(&blocks["global"], 0, global_keys));
    for (name, center) in iter_entries(&provider.virtual_center) {
        let lines =
            format_vsphere_lines(&to_json(center), 8, "user password port? datacenters? soap-roundtrip-count=0");
        text += &format!("[VirtualCenter \"{name}\"]\n{lines}");
    }
    let workspace =
        format_vsphere_lines(&blocks["workspace"], 8, "server datacenter folder default-datastore resourcepool-path");
    let controller = blocks["disk"].get("scsicontrollertype");
    let disk = controller
        .map(|name| format!("{:8}scsicontrollertype = {}\n", "", to_unquoted_string(name)))
        .unwrap_or_default();
    let network = format_vsphere_lines(&blocks["network"], 8, "public-network?");
    format!("{text}\n[Workspace]\n{workspace}\n[Disk]\n{disk}\n[Network]\n{network}")
}
