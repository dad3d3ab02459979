//! The API server, the controller manager and the scheduler.

use std::net::IpAddr;

use super::process::{Flags, HostRenderer, format_certificate_path, format_key_path, format_kubeconfig_path};
use super::{Component, ContainerSpec, HealthProbe, files};
use crate::config::accessors::{AsStr, as_slice_or_empty};
use crate::ports;
use crate::version::KubernetesVersion;

pub(super) const ADMISSION_PLUGINS_FLAG: &str = "enable-admission-plugins";

impl HostRenderer<'_> {
    pub(super) fn render_kube_apiserver(&self) -> ContainerSpec {
        let mut flags = self.build_apiserver_base_flags();
        self.add_etcd_client_flags(&mut flags);
        let mut env = self.add_cloud_provider(&mut flags);
        self.add_default_flags(Component::KubeApiserver, &mut flags);
        if self.checked.is_rbac_enabled() {
            flags.set("authorization-mode", "Node,RBAC");
        }
        if self.host.internal_address.parse::<IpAddr>().is_ok() {
            flags.set("advertise-address", &self.host.internal_address);
        }
        self.add_admission_plugins(&mut flags);
        self.add_audit_flags(&mut flags);

        let mut binds = Vec::new();
        env.extend(
            files::render_admission_config(self.checked)
                .map(|text| self.format_checksum_variable("RKE_ADMISSION_CONFIG_CHECKSUM", &text)),
        );
        if let Some(policy) = files::render_audit_policy(self.checked) {
            binds.push(format!("{}:/var/log/kube-audit", self.resolve_host_path("/var/log/kube-audit")));
            env.push(self.format_checksum_variable("RKE_AUDITLOG_CONFIG_CHECKSUM", &policy));
        }
        ContainerSpec {
            health: HealthProbe::on_loopback(true, ports::API_SERVER),
            ..self.build_kubernetes_container(Component::KubeApiserver, flags, &binds, &env)
        }
    }

    fn build_apiserver_base_flags(&self) -> Flags {
        let mut flags = Flags::default();
        flags.set("admission-control-config-file", files::ADMISSION);
        flags.set("client-ca-file", format_certificate_path("kube-ca"));
        flags.set_key_pair(["kubelet-client-certificate", "kubelet-client-key"], "kube-apiserver");
        flags.set_key_pair(["tls-cert-file", "tls-private-key-file"], "kube-apiserver");
        flags.set_key_pair(["proxy-client-cert-file", "proxy-client-key-file"], "kube-apiserver-proxy-client");
        flags.set("requestheader-allowed-names", "kube-apiserver-proxy-client");
        flags.set("requestheader-client-ca-file", format_certificate_path("kube-apiserver-requestheader-ca"));
        flags.set("service-account-key-file", format_key_path("kube-service-account-token"));
        flags.set("service-cluster-ip-range", self.checked.service_cidr());
        flags.set("service-node-port-range", self.config.kube_api().service_node_port_range.as_str_or_empty());
        if let Some(webhook) = &self.config.authentication().webhook {
            flags.set("authentication-token-webhook-config-file", files::AUTHENTICATION_WEBHOOK);
            flags.set("authentication-token-webhook-cache-ttl", webhook.cache_timeout.as_str_or_empty());
        }
        if self.checked.is_secrets_encryption_enabled() {
            flags.set("encryption-provider-config", files::ENCRYPTION);
        }
        if self.checked.has_kubelet_serving_certificates() {
            flags.set("kubelet-certificate-authority", format_certificate_path("kube-ca"));
        }
        flags
    }

    fn add_etcd_client_flags(&self, flags: &mut Flags) {
        let (urls, prefix, authority, client) = match self.checked.get_external_etcd() {
            Some(etcd) => (
                as_slice_or_empty(&self.config.etcd().external_urls).to_vec(),
                etcd.path,
                "kube-etcd-client-ca",
                "kube-etcd-client",
            ),
            None => {
                let mut members: Vec<_> = self.checked.etcd_hosts().collect();
                members.sort_by_key(|member| member.internal_address != self.host.internal_address);
                (members.iter().map(|member| member.get_client_url()).collect(), "/registry", "kube-ca", "kube-node")
            }
        };
        flags.set("etcd-servers", urls.join(","));
        flags.set("etcd-prefix", prefix);
        flags.set("etcd-cafile", format_certificate_path(authority));
        flags.set_key_pair(["etcd-certfile", "etcd-keyfile"], client);
    }

    fn add_admission_plugins(&self, flags: &mut Flags) {
        let api = self.config.kube_api();
        let limits_events = api.event_rate_limit.as_ref().is_some_and(|limit| limit.enabled == Some(true));
        if self.config.has_pod_security_policy() {
            flags.set("runtime-config", "policy/v1beta1/podsecuritypolicy=true");
        }
        for (plugin, is_enabled) in [
            (",PodSecurityPolicy", self.config.has_pod_security_policy()),
            (",AlwaysPullImages", api.always_pull_images == Some(true)),
            (",EventRateLimit", limits_events),
        ] {
            if is_enabled {
                flags.0.entry(ADMISSION_PLUGINS_FLAG.to_owned()).or_default().push_str(plugin);
            }
        }
    }

    /// rke sets these flags whenever `audit_log.configuration` exists, even if the audit log is disabled.
    fn add_audit_flags(&self, flags: &mut Flags) {
        let Some(log) = self.config.kube_api().audit_log.as_ref().and_then(|audit| audit.configuration.as_ref()) else {
            return;
        };
        flags.set("audit-log-path", log.path.as_str_or_empty());
        flags.set("audit-log-maxage", log.max_age.unwrap_or_default());
        flags.set("audit-log-maxbackup", log.max_backup.unwrap_or_default());
        flags.set("audit-log-maxsize", log.max_size.unwrap_or_default());
        flags.set("audit-log-format", log.format.as_str_or_empty());
        flags.set("audit-policy-file", files::AUDIT_POLICY);
    }

    pub(super) fn render_kube_controller_manager(&self) -> ContainerSpec {
        let mut flags = Flags::default();
        flags.set("cluster-cidr", self.checked.cluster_cidr());
        flags.set("root-ca-file", format_certificate_path("kube-ca"));
        flags.set("service-account-private-key-file", format_key_path("kube-service-account-token"));
        flags.set("service-cluster-ip-range", self.config.controller().service_cluster_ip_range.as_str_or_empty());
        let env = self.add_cloud_provider(&mut flags);
        ContainerSpec {
            cmd: Vec::from_iter(
                self.checked.is_rbac_enabled().then(|| "--use-service-account-credentials=true".to_owned()),
            ),
            health: if self.is_image_at_least(22) {
                HealthProbe::on_loopback(true, ports::CONTROLLER_MANAGER_HTTPS)
            } else {
                HealthProbe::on_loopback(false, ports::CONTROLLER_MANAGER_HTTP)
            },
            ..self.build_api_client_container(Component::KubeControllerManager, flags, &env)
        }
    }

    pub(super) fn render_kube_scheduler(&self) -> ContainerSpec {
        ContainerSpec {
            env: as_slice_or_empty(&self.config.scheduler().extra_env).to_vec(),
            health: if self.is_image_at_least(23) {
                HealthProbe::on_loopback(true, ports::SCHEDULER_HTTPS)
            } else {
                HealthProbe::on_loopback(false, ports::SCHEDULER_HTTP)
            },
            ..self.build_api_client_container(Component::KubeScheduler, Flags::default(), &[])
        }
    }

    fn build_api_client_container(&self, component: Component, mut flags: Flags, env: &[String]) -> ContainerSpec {
        let kubeconfig_path = format_kubeconfig_path(component.name());
        flags.set("kubeconfig", &kubeconfig_path);
        if self.checked.0.is_dind && !self.version.is_at_least(24) {
            flags.set("address", "0.0.0.0");
        }
        self.add_default_flags(component, &mut flags);
        if self.version.is_at_least(22) {
            flags.set("authentication-kubeconfig", &kubeconfig_path);
            flags.set("authorization-kubeconfig", &kubeconfig_path);
        }
        self.build_kubernetes_container(component, flags, &[], env)
    }

    fn is_image_at_least(&self, minor: u64) -> bool {
        KubernetesVersion::from_image(self.checked.kubernetes_image())
            .as_ref()
            .unwrap_or(self.version)
            .is_at_least(minor)
    }
}
