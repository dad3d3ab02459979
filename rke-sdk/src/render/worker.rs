//! The containers that every host has, and the proxy to the API servers.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ipnet::IpNet;

use super::process::{Flags, HostRenderer, format_certificate_path, format_kubeconfig_path};
use super::{CONTROL_PLANE_ROLE, Component, ContainerSpec, HealthProbe};
use crate::config::accessors::get_non_empty;
use crate::ports;

impl HostRenderer<'_> {
    pub(super) fn render_sidekick(&self) -> ContainerSpec {
        ContainerSpec {
            image: self.checked.get_image("kubernetesServicesSidecar").to_owned(),
            entrypoint: vec!["/bin/bash".to_owned()],
            network_mode: "none".to_owned(),
            ..ContainerSpec::default()
        }
    }

    pub(super) fn render_nginx_proxy(&self) -> ContainerSpec {
        let servers: Vec<_> = self.checked.control_plane_hosts().map(|host| host.get_url_host()).collect();
        let hosts_variable = vec![format!("CP_HOSTS={}", servers.join(","))];
        ContainerSpec {
            entrypoint: vec!["nginx-proxy".to_owned()],
            cmd: hosts_variable.clone(),
            env: hosts_variable,
            ..Self::build_daemon_container(self.checked.get_image("nginxProxy"))
        }
    }

    pub(super) fn render_kubelet(&self) -> ContainerSpec {
        let mut flags = self.build_kubelet_base_flags();
        let mut binds = self.build_kubelet_binds();
        let mut env = self.add_cloud_provider(&mut flags);
        if self.config.enable_cri_dockerd == Some(true) {
            self.add_cri_dockerd(&mut flags, &mut binds, &mut env);
        }
        if let Some(docker_config) = self.checked.build_kubelet_docker_config() {
            env.push(format!("RKE_KUBELET_DOCKER_CONFIG={}", BASE64_STANDARD.encode(docker_config)));
            env.push(format!("RKE_KUBELET_DOCKER_FILE={}", self.resolve_host_path("/var/lib/kubelet/config.json")));
        }
        self.add_default_flags(Component::Kubelet, &mut flags);
        let mut spec = self.build_privileged_container(Component::Kubelet, ports::KUBELET_HEALTH, flags, &binds, &env);
        // The node-local DNS address overrides even `extra_args`.
        if let Some(cache_address) = get_non_empty(&self.config.nodelocal().ip_address) {
            spec.set_flag("cluster-dns", cache_address);
        }
        spec
    }

    fn build_kubelet_base_flags(&self) -> Flags {
        let mut flags = self.build_node_flags(&["external-aws"]);
        flags.set("client-ca-file", format_certificate_path("kube-ca"));
        flags.set("cluster-dns", self.checked.cluster_dns_server());
        flags.set("cluster-domain", self.checked.cluster_domain());
        flags.set("fail-swap-on", self.config.kubelet().fail_swap_on == Some(true));
        flags.set("kubeconfig", format_kubeconfig_path("kube-node"));
        flags.set("pod-infra-container-image", self.checked.pause_image());
        flags.set("root-dir", self.resolve_host_path("/var/lib/kubelet"));
        if self.checked.0.is_dind {
            flags.set("healthz-bind-address", "0.0.0.0");
        }
        if self.host.control_plane && !self.host.worker {
            flags.set("register-with-taints", format!("{CONTROL_PLANE_ROLE}=true:NoSchedule"));
        }
        if self.host.address != self.host.internal_address {
            flags.set("node-ip", &self.host.internal_address);
        }
        if self.checked.has_kubelet_serving_certificates() {
            flags.set_key_pair(["tls-cert-file", "tls-private-key-file"], &self.host.get_kubelet_certificate_name());
        }
        flags
    }

    fn build_kubelet_binds(&self) -> Vec<String> {
        let bind_same_path = |path: &str, options| self.format_bind(path, path, options);
        let root = self.resolve_host_path("/var/lib/kubelet");
        let mut binds = vec![
            bind_same_path("/etc/cni", "rw"),
            bind_same_path("/opt/cni", "rw"),
            self.format_bind(&self.resolve_host_path("/var/lib/cni"), "/var/lib/cni", ""),
            bind_same_path("/var/lib/calico", ""),
            "/etc/resolv.conf:/etc/resolv.conf".to_owned(),
            "/sys:/sys:rprivate".to_owned(),
            bind_same_path(&self.facts.docker_root, "rw,rslave"),
            bind_same_path(&root, "shared"),
            bind_same_path("/var/lib/rancher", "shared"),
            "/var/run:/var/run:rw,rprivate".to_owned(),
            "/run:/run:rprivate".to_owned(),
            format!("{}:/etc/ceph", self.resolve_host_path("/etc/ceph")),
            "/dev:/host/dev:rprivate".to_owned(),
            bind_same_path("/var/log/containers", ""),
            bind_same_path("/var/log/pods", ""),
            "/usr:/host/usr:ro".to_owned(),
            "/etc:/host/etc:ro".to_owned(),
        ];
        if root != "/var/lib/kubelet" {
            binds.push(bind_same_path("/var/lib/kubelet/volumeplugins", "shared"));
        }
        binds
    }

    fn add_cri_dockerd(&self, flags: &mut Flags, binds: &mut Vec<String>, env: &mut Vec<String>) {
        if !self.version.is_at_least(27) {
            flags.set("container-runtime", "remote");
        }
        if self.version.is_at_least(24) {
            flags.set("container-runtime-endpoint", "unix:///var/run/cri-dockerd.sock");
            binds.push(format!("{}:/var/lib/cri-dockerd", self.resolve_host_path("/var/lib/cri-dockerd")));
        } else {
            flags.set("container-runtime-endpoint", "/var/run/dockershim.sock");
        }
        let ranges = self.checked.cluster_cidr().split(',').filter_map(|range| range.parse::<IpNet>().ok());
        let (ipv4, ipv6): (Vec<_>, Vec<_>) = ranges.partition(|range| range.addr().is_ipv4());
        let variables = [
            ("RKE_KUBELET_CRIDOCKERD", Some("true")),
            ("CRIDOCKERD_STREAM_SERVER_ADDRESS", get_non_empty(&self.config.cri_dockerd_stream_server_address)),
            ("CRIDOCKERD_STREAM_SERVER_PORT", get_non_empty(&self.config.cri_dockerd_stream_server_port)),
            ("RKE_KUBELET_CRIDOCKERD_DUALSTACK", (!ipv4.is_empty() && !ipv6.is_empty()).then_some("true")),
        ];
        env.extend(variables.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?))));
    }

    pub(super) fn render_kube_proxy(&self) -> ContainerSpec {
        let mut flags = self.build_node_flags(&["aws", "external-aws"]);
        flags.set("cluster-cidr", self.checked.cluster_cidr());
        flags.set("kubeconfig", format_kubeconfig_path("kube-proxy"));
        self.add_default_flags(Component::KubeProxy, &mut flags);
        // A cloud provider can rename the Node, and then kube-proxy cannot look up the Node's address.
        if !self.checked.cloud_provider_name().is_empty() {
            flags.set("bind-address", &self.host.internal_address);
        }
        if self.checked.0.is_dind {
            flags.set("healthz-bind-address", "0.0.0.0");
        }
        let binds = ["/run:/run", "/lib/modules:/lib/modules:ro"].map(str::to_owned);
        let loads_module = self.config.network().enable_br_netfilter == Some(true);
        let env = loads_module.then(|| "RKE_KUBE_PROXY_BR_NETFILTER=true".to_owned());
        self.build_privileged_container(Component::KubeProxy, ports::KUBE_PROXY_HEALTH, flags, &binds, env.as_slice())
    }

    /// Sets `hostname-override`, unless the cloud provider is in `naming_providers` and supplies the node's name.
    fn build_node_flags(&self, naming_providers: &[&str]) -> Flags {
        let mut flags = Flags::default();
        let uses_cloud_hostname = self.config.cloud().use_instance_metadata_hostname == Some(true);
        if !(uses_cloud_hostname && naming_providers.contains(&self.checked.cloud_provider_name())) {
            flags.set("hostname-override", &self.host.name);
        }
        flags
    }

    fn build_privileged_container(
        &self,
        component: Component,
        health_port: u16,
        flags: Flags,
        binds: &[String],
        env: &[String],
    ) -> ContainerSpec {
        ContainerSpec {
            pid_mode: "host".to_owned(),
            privileged: true,
            health: HealthProbe::on_loopback(false, health_port),
            ..self.build_kubernetes_container(component, flags, binds, env)
        }
    }
}
