//! Every input and output of the Pulumi and Terraform resource has an equivalent in this crate.

use std::collections::BTreeSet;

use rancher_sdk_core::model::Model;
use rke_sdk::models::ClusterConfig;
use rke_sdk::{Cluster, Dind, Outputs, UpOptions};
use serde_json::Value;

/// Builds an array of property names. Each name is paired with an expression that must compile.
macro_rules! counterparts {
    ($($name:literal => $item:expr,)*) => {
        [$({
            let _ = $item;
            $name
        }),*]
    };
}

macro_rules! outputs {
    ($($name:literal => $field:ident,)*) => {
        counterparts!($($name => |outputs: Outputs| outputs.$field,)*)
    };
}

/// Deprecated inputs that the provider never reads, and Terraform's own ID.
const UNUSED: &str = "nodesConfs servicesEtcd servicesKubeApi servicesKubeController servicesKubelet \
    servicesKubeproxy servicesScheduler clusterId";

#[test]
fn each_resource_property_maps_to_field_option_or_output() {
    let inputs = counterparts! {
        "addonsIncludes" => |config: ClusterConfig| config.addons_include,
        "clusterYaml" => ClusterConfig::from_yaml,
        "certDir" => |options: UpOptions| options.with_custom_certificates("certs"),
        "customCerts" => |options: UpOptions| options.with_custom_certificates("certs"),
        "disablePortCheck" => UpOptions::with_port_check,
        "updateOnly" => UpOptions::with_update_only,
        "dind" => Dind::start,
        "dindDnsServer" => Dind::with_dns_server,
        "dindStorageDriver" => |dind: Dind| dind.with_storage_driver("overlay2"),
        "delayOnCreation" => tokio::time::sleep,
        "timeouts" => |cluster: Cluster, limit| tokio::time::timeout(limit, cluster.up()),
    };
    let outputs = outputs! {
        "apiServerUrl" => api_server_url,
        "caCrt" => ca_crt,
        "certificates" => certificates,
        "clientCert" => client_cert,
        "clientKey" => client_key,
        "clusterCidr" => cluster_cidr,
        "clusterDnsServer" => cluster_dns_server,
        "clusterDomain" => cluster_domain,
        "controlPlaneHosts" => control_plane_hosts,
        "etcdHosts" => etcd_hosts,
        "inactiveHosts" => inactive_hosts,
        "internalKubeConfigYaml" => kube_config_yaml,
        "kubeAdminUser" => kube_admin_user,
        "kubeConfigYaml" => kube_config_yaml,
        "rkeClusterYaml" => rke_cluster_yaml,
        "rkeState" => rke_state,
        "runningSystemImages" => running_system_images,
        "workerHosts" => worker_hosts,
    };
    let listed: BTreeSet<_> = inputs.into_iter().chain(outputs).chain(UNUSED.split_whitespace()).collect();

    // The build already fails for a nested property that has no binding.
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/../schema/rke/pulumi.json");
    let schema: Value = serde_json::from_slice(&std::fs::read(schema).unwrap()).unwrap();
    let resource = &schema["resources"]["rke:index:Cluster"];
    let names = ["inputProperties", "properties"].iter().flat_map(|side| resource[side].as_object().unwrap().keys());
    let not_fields: BTreeSet<_> =
        names.map(String::as_str).filter(|name| ClusterConfig::shape().find_field(name).is_none()).collect();
    assert_eq!(not_fields, listed);
}
