//! The settings of every RKE2 host: its identity, and the configuration of its components.

use std::net::IpAddr;

use super::HostExporter;
use crate::config::accessors::{AsStr, get_non_empty, iter_entries};
use crate::config::redact::{redact_entry_name, redact_text};
use crate::render::process::Extras;
use crate::render::{self, Component};

impl HostExporter<'_> {
    pub(super) fn export_node_settings(&mut self) {
        let host = self.host;
        self.set_key("node-name", host.name.as_str());
        self.set_addresses();
        self.export_labels();
        self.export_taints();
        self.export_extras(Component::Kubelet, "kubelet");
        self.export_extras(Component::KubeProxy, "kubeproxy");
        self.export_cloud_provider();
    }

    /// Without `node-ip` RKE2 uses the default route's address, which can be on another interface.
    fn set_addresses(&mut self) {
        let host = self.host;
        let has_two_addresses = host.internal_address != host.address;
        // RKE2 rejects `node-external-ip` together with `cloud-provider-name`: the provider reports that address.
        let needs_external_ip = has_two_addresses && self.checked.cloud_provider_name().is_empty();
        for (key, address, is_needed) in [
            ("node-ip", &host.internal_address, true),
            ("node-external-ip", &host.address, needs_external_ip),
            // A server advertises `node-external-ip` by default, where rke's advertises the internal address.
            ("advertise-address", &host.internal_address, has_two_addresses && (host.etcd || host.control_plane)),
        ] {
            match address.parse::<IpAddr>() {
                _ if !is_needed => {}
                Ok(_) => self.set_key(key, address.as_str()),
                Err(_) => {
                    let reason = format!("RKE2's {key} must be an IP address, and {} is a name", redact_text(address));
                    self.tracker.report_omitted("nodes", reason);
                }
            }
        }
        if self.checked.cluster_cidr().contains(',') {
            self.tracker
                .report_omitted("nodes", "with dual stack, add each host's address of the other family to node-ip");
        }
    }

    fn export_labels(&mut self) {
        for (name, value) in &self.host.labels {
            if is_kubelet_label_allowed(name) {
                self.append_to_key("node-label", format!("{name}={value}"));
            } else {
                let reason = format!(
                    "a kubelet cannot set the label {name} on its own Node; use `kubectl label node {}`",
                    self.host.name
                );
                self.tracker.report_omitted("nodes", reason);
            }
        }
    }

    fn export_taints(&mut self) {
        let host = self.host;
        for taint in host.taints.iter().filter(|taint| !render::is_role_taint(taint)) {
            self.append_to_key(
                "node-taint",
                format!(
                    "{}={}:{}",
                    taint.key.as_str_or_empty(),
                    taint.value.as_str_or_empty(),
                    taint.effect.as_str_or_empty()
                ),
            );
        }
        for (has_role, taint) in [(host.etcd, "etcd:NoExecute"), (host.control_plane, "control-plane:NoSchedule")] {
            if has_role && !host.worker {
                self.append_to_key("node-taint", format!("node-role.kubernetes.io/{taint}"));
            }
        }
    }

    /// Exports a component's extra flags, mounts and environment variables. `block` is its key under `services`.
    pub(super) fn export_extras(&mut self, component: Component, block: &str) {
        let extras = Extras::from_config(self.checked.config(), component);
        let repeated =
            iter_entries(extras.repeated_args).flat_map(|(name, values)| values.iter().map(move |value| (name, value)));
        for (name, value) in iter_entries(extras.args).chain(repeated) {
            if value.contains("/etc/kubernetes/") {
                let name = redact_entry_name(name, false);
                let reason = format!("--{name} names a file in /etc/kubernetes, which RKE2's hosts do not have");
                self.tracker.report_omitted(&format!("services.{block}.extra_args"), reason);
            } else {
                self.append_to_key(&format!("{component}-arg"), format!("{name}={value}"));
            }
        }
        self.tracker.mark_handled(&format!("services.{block}.extra_args services.{block}.extra_args_array"));
        // RKE2 runs the kubelet as a host process, not as a container.
        if component == Component::Kubelet {
            return;
        }
        for bind in extras.binds {
            let mut parts = bind.split(':');
            let paths = parts.by_ref().take(2).collect::<Vec<_>>().join(":");
            let is_read_only = parts.any(|options| options.split(',').any(|option| option == "ro"));
            self.append_to_key(&format!("{component}-extra-mount"), paths + if is_read_only { ":ro" } else { "" });
        }
        self.set_key(&format!("{component}-extra-env"), extras.env);
        self.tracker.mark_handled(&format!("services.{block}.extra_binds services.{block}.extra_env"));
    }

    fn export_cloud_provider(&mut self) {
        let cloud = self.checked.config().cloud();
        let Some(name) = get_non_empty(&cloud.name) else { return };
        if !matches!(name, "external" | "external-aws") {
            let reason =
                format!("current Kubernetes has no built-in provider {name}; deploy its cloud controller manager");
            self.tracker.report_omitted("cloud_provider.name", reason);
        }
        self.set_key("cloud-provider-name", "external");
        self.tracker.mark_handled("cloud_provider.name");
        if let Some(text) = render::cloud_config::render_cloud_config(cloud).filter(|text| !text.is_empty()) {
            let path = self.add_file("cloud-config", text);
            self.set_key("cloud-provider-config", path);
            for provider in ["aws", "azure", "openstack", "vsphere", "harvester", "custom"] {
                self.tracker.mark_handled(&format!("cloud_provider.{provider}CloudProvider"));
            }
        }
    }
}

/// The kubelet fails to start with a label in the `kubernetes.io` or `k8s.io` domain, except for those listed here.
fn is_kubelet_label_allowed(label: &str) -> bool {
    let domain = label.split_once('/').map_or("", |(domain, _)| domain);
    let is_under = |parent: &str| domain == parent || domain.ends_with(&format!(".{parent}"));
    !(is_under("kubernetes.io") || is_under("k8s.io"))
        || is_under("node.kubernetes.io")
        || is_under("kubelet.kubernetes.io")
        || matches!(label, "topology.kubernetes.io/region" | "topology.kubernetes.io/zone")
}
