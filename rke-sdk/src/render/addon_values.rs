//! The variables of each add-on's template, with the names that rke uses.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::process::{format_certificate_path, format_key_path, format_kubeconfig_path};
use super::{AddonKind, aci};
use crate::config::accessors::{AsStr, as_slice_or_empty, get_map_value};
use crate::config::state_json::to_json;
use crate::config::{CheckedConfig, Diagnostic};
use crate::version::{get_image_tag, get_minor_prefix};

pub(super) fn build_values(kind: AddonKind, checked: &CheckedConfig) -> Result<Value, Diagnostic> {
    let config = checked.config();
    let common = json!({
        "RBACConfig": config.authorization().mode.as_str_or_empty(),
    });
    Ok(match kind {
        AddonKind::Network if config.network().plugin.as_str_or_empty() == "aci" => aci::build_values(checked)?,
        AddonKind::Network => {
            merge_objects([common, build_scheduling_values(config.network()), build_network_values(checked)?])
        }
        AddonKind::CoreDns => merge_objects([
            common,
            build_scheduling_values(config.dns()),
            build_dns_values(checked),
            build_core_dns_values(checked),
        ]),
        AddonKind::KubeDns => merge_objects([
            common,
            build_scheduling_values(config.dns()),
            build_dns_values(checked),
            build_kube_dns_values(checked),
        ]),
        AddonKind::Nodelocal => {
            merge_objects([common, build_scheduling_values(config.nodelocal()), build_nodelocal_values(checked)])
        }
        AddonKind::Metrics => {
            merge_objects([common, build_scheduling_values(config.monitoring()), build_metrics_values(checked)])
        }
        AddonKind::Ingress => {
            merge_objects([common, build_scheduling_values(config.ingress()), build_ingress_values(checked)])
        }
        AddonKind::User => to_json(&config.addons),
        AddonKind::UserIncludes => to_json(&config.addons_include),
    })
}

pub(super) fn merge_objects(parts: impl IntoIterator<Item = Value>) -> Value {
    let entries = |part| if let Value::Object(entries) = part { Some(entries) } else { None };
    parts.into_iter().filter_map(entries).flatten().collect()
}

/// Converts `None` to an empty map, because a template cannot range over null.
fn to_json_map<T: Serialize>(field: &Option<BTreeMap<String, T>>) -> Value {
    field.as_ref().map_or_else(|| json!({}), to_json)
}

/// Returns the node selector, tolerations and update strategy, which every add-on's config `block` has.
fn build_scheduling_values(block: &impl Serialize) -> Value {
    let block = to_json(block);
    let strategy = match block["updateStrategy"].as_object() {
        // In a Go template, a pointer to an empty struct is true and an empty map is false.
        Some(fields) if fields.is_empty() => json!({crate::go_compat::template::EMPTY_STRUCT: true}),
        Some(fields) => {
            fields.iter().map(|(key, value)| (if key == "strategy" { "type" } else { key }, value.clone())).collect()
        }
        None => Value::Null,
    };
    json!({
        "NodeSelector": block.get("nodeSelector").unwrap_or(&json!({})),
        "Tolerations": block.get("tolerations").unwrap_or(&json!([])),
        "UpdateStrategy": strategy,
    })
}

fn build_network_values(checked: &CheckedConfig) -> Result<Value, Diagnostic> {
    let network = checked.config().network();
    let get_option = |key| get_map_value(&network.options, key).map_or("", AsStr::as_str_or_empty);
    let plugin_values = match network.plugin.as_str_or_empty() {
        "flannel" => json!({
            "Image": checked.get_image("flannel"),
            "CNIImage": checked.get_image("flannelCni"),
            "FlannelInterface": get_option("flannel_iface"),
            "FlannelBackend": build_flannel_backend(checked, "flannel_backend")?,
            "ClusterVersion": get_minor_prefix(checked.version().as_str()),
            "KubeFlannelPriorityClassName": get_option("kube_flannel_priority_class_name"),
        }),
        "calico" => json!({
            "CNIImage": checked.get_image("calicoCni"),
            "NodeImage": checked.get_image("calicoNode"),
            "Calicoctl": checked.get_image("calicoCtl"),
            "ControllersImage": checked.get_image("calicoControllers"),
            "FlexVolImg": checked.get_image("calicoFlexVol"),
            "CloudProvider": get_option("calico_cloud_provider"),
            "FlexVolPluginDir": get_option("calico_flex_volume_plugin_dir"),
            "CalicoNodePriorityClassName": get_option("calico_node_priority_class_name"),
            "CalicoKubeControllersPriorityClassName": get_option("calico_kube_controllers_priority_class_name"),
        }),
        "canal" => json!({
            "APIRoot": format!("https://127.0.0.1:{}", crate::ports::API_SERVER),
            "ClientCertPath": format_certificate_path("kube-node"),
            "ClientKeyPath": format_key_path("kube-node"),
            "ClientCAPath": format_certificate_path("kube-ca"),
            "NodeImage": checked.get_image("canalNode"),
            "CNIImage": checked.get_image("canalCni"),
            "ControllersImage": checked.get_image("canalControllers"),
            "CanalFlannelImg": checked.get_image("canalFlannel"),
            "FlexVolImg": checked.get_image("canalFlexVol"),
            "CanalInterface": get_option("canal_iface"),
            "FlannelBackend": build_flannel_backend(checked, "canal_flannel_backend")?,
            "FlexVolPluginDir": get_option("canal_flex_volume_plugin_dir"),
            "CanalPriorityClassName": get_option("canal_priority_class_name"),
            "CalicoKubeControllersPriorityClassName": get_option("calico_kube_controllers_priority_class_name"),
        }),
        "weave" => json!({
            "Image": checked.get_image("weaveNode"),
            "CNIImage": checked.get_image("weaveCni"),
            "WeaveLoopbackImage": checked.tools_image(),
            "WeavePassword": get_option("WeavePassword"),
            "WeaveNetPriorityClassName": get_option("weave_net_priority_class_name"),
        }),
        _ => Value::Null,
    };
    let mtu = network.mtu.unwrap_or_default();
    Ok(merge_objects([
        json!({"ClusterCIDR": checked.cluster_cidr(), "KubeCfg": format_kubeconfig_path("kube-node"), "MTU": mtu}),
        plugin_values,
    ]))
}

fn build_flannel_backend(checked: &CheckedConfig, prefix: &str) -> Result<Value, Diagnostic> {
    let get_option = |name| {
        get_map_value(&checked.config().network().options, &format!("{prefix}_{name}"))
            .map_or("", AsStr::as_str_or_empty)
    };
    let parse_number = |name, default: i64| match get_option(name) {
        "" => Ok(default),
        value => {
            value.parse().map_err(|_| Diagnostic::new(format!("network.options.{prefix}_{name}"), "is not a number"))
        }
    };
    Ok(json!({"Type": get_option("type"), "VNI": parse_number("vni", 1)?, "Port": parse_number("port", 8472)?}))
}

fn build_dns_values(checked: &CheckedConfig) -> Value {
    let dns = checked.config().dns();
    // Go encodes an integral float without a fractional part.
    let autoscaler_params =
        crate::go_compat::json::to_string(&dns.linear_autoscaler_params).replace(".0,", ",").replace(".0}", "}");
    json!({
        "ClusterDomain": checked.cluster_domain(),
        "ClusterDNSServer": checked.cluster_dns_server(),
        "UpstreamNameservers": as_slice_or_empty(&dns.upstreamnameservers),
        "ReverseCIDRs": as_slice_or_empty(&dns.reversecidrs),
        "LinearAutoscalerParams": autoscaler_params,
    })
}

fn build_core_dns_values(checked: &CheckedConfig) -> Value {
    let get_option = |key| get_map_value(&checked.config().dns().options, key).map_or("", AsStr::as_str_or_empty);
    json!({
        "CoreDNSImage": checked.get_image("coredns"),
        "CoreDNSAutoScalerImage": checked.get_image("corednsAutoscaler"),
        "CoreDNSPriorityClassName": get_option("coredns_priority_class_name"),
        "CoreDNSAutoscalerPriorityClassName": get_option("coredns_autoscaler_priority_class_name"),
    })
}

fn build_kube_dns_values(checked: &CheckedConfig) -> Value {
    let get_option = |key| get_map_value(&checked.config().dns().options, key).map_or("", AsStr::as_str_or_empty);
    json!({
        "KubeDNSImage": checked.get_image("kubedns"),
        "KubeDNSSidecarImage": checked.get_image("kubednsSidecar"),
        "KubeDNSAutoScalerImage": checked.get_image("kubednsAutoscaler"),
        "DNSMasqImage": checked.get_image("dnsmasq"),
        "StubDomains": to_json_map(&checked.config().dns().stubdomains),
        "KubeDNSPriorityClassName": get_option("kube_dns_priority_class_name"),
        "KubeDNSAutoscalerPriorityClassName": get_option("kube_dns_autoscaler_priority_class_name"),
    })
}

fn build_nodelocal_values(checked: &CheckedConfig) -> Value {
    let nodelocal = checked.config().nodelocal();
    json!({
        "NodelocalImage": checked.get_image("nodelocal"),
        "ClusterDomain": checked.cluster_domain(),
        "ClusterDNSServer": checked.cluster_dns_server(),
        "IPAddress": nodelocal.ip_address.as_str_or_empty(),
        "NodeLocalDNSPriorityClassName": nodelocal.node_local_dns_priority_class_name.as_str_or_empty(),
    })
}

fn build_metrics_values(checked: &CheckedConfig) -> Value {
    let monitoring = checked.config().monitoring();
    let image = checked.get_image("metricsServer");
    json!({
        "MetricsServerImage": image,
        "Version": get_minor_prefix(get_image_tag(image).unwrap_or_default()),
        "Options": to_json_map(&monitoring.options),
        // A string, because a pointer to 0 is true in a Go template.
        "Replicas": monitoring.replicas.map(|count| count.to_string()),
        "MetricsServerPriorityClassName": monitoring.metrics_server_priority_class_name.as_str_or_empty(),
    })
}

fn build_ingress_values(checked: &CheckedConfig) -> Value {
    let ingress = checked.config().ingress();
    // A tag is `0.21.0-rancher3` or `nginx-0.43.0-rancher1`. rke compares the version in it lexicographically.
    let parts: Vec<_> = get_image_tag(checked.get_image("ingress")).unwrap_or_default().split('-').collect();
    let release = Some(if parts.len() > 2 { parts[1] } else { parts[0] }).filter(|release| !release.is_empty());
    let mut extra_args = to_json_map(&ingress.extra_args);
    if release.is_some_and(|release| release >= "1.1.0") && extra_args.get("watch-ingress-without-class").is_none() {
        extra_args["watch-ingress-without-class"] = "true".into();
    }
    json!({
        "IngressImage": checked.get_image("ingress"),
        "IngressBackend": checked.get_image("ingressBackend"),
        "IngressWebhook": checked.get_image("ingressWebhook"),
        "AlpineImage": if release.is_some_and(|release| release < "0.16.0") { checked.tools_image() } else { "" },
        "Options": to_json_map(&ingress.options),
        "ExtraArgs": extra_args,
        "ExtraEnvs": as_slice_or_empty(&ingress.extra_envs),
        "ExtraVolumes": as_slice_or_empty(&ingress.extra_volumes),
        "ExtraVolumeMounts": as_slice_or_empty(&ingress.extra_volume_mounts),
        "DNSPolicy": ingress.dns_policy.as_str_or_empty(),
        "NetworkMode": ingress.network_mode.as_str_or_empty(),
        "HTTPPort": ingress.http_port.unwrap_or_default(),
        "HTTPSPort": ingress.https_port.unwrap_or_default(),
        "DefaultBackend": checked.has_ingress_default_backend(),
        "DefaultIngressClass": ingress.default_ingress_class != Some(false),
        "NginxIngressControllerPriorityClassName": ingress.nginx_ingress_controller_priority_class_name.as_str_or_empty(),
        "DefaultHTTPBackendPriorityClassName": ingress.default_http_backend_priority_class_name.as_str_or_empty(),
    })
}
