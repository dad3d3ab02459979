//! The prompts of `rke config`. Their order matches rke's, because scripts pipe the answers in.

use std::io::BufRead;

use rke_sdk::metadata::Metadata;
use rke_sdk::models::{ClusterConfig, Node, Role};

use super::BoxError;

type PromptResult<T> = Result<T, BoxError>;

pub struct Prompter<R>(R);

impl<R: BufRead> Prompter<R> {
    pub fn new(input: R) -> Self {
        Self(input)
    }

    pub fn prompt_for_config(&mut self, metadata: &Metadata) -> PromptResult<ClusterConfig> {
        let mut config = ClusterConfig::default().with_kubernetes_version(metadata.default_version());
        config.ssh_key_path = self.prompt_for_override("Path of the SSH key for all hosts", "~/.ssh/id_rsa")?;
        let host_count =
            self.prompt_for_override("Number of hosts", "1")?.map_or(Ok(1), |host_count| host_count.parse::<u16>());
        for number in 1..=host_count.map_err(|_| "the number of hosts must be an integer from 0 to 65535")? {
            config.nodes_mut().push(self.prompt_for_node(number)?);
        }
        if let Some(plugin) =
            self.prompt_for_override("Network plugin (canal, calico, flannel, weave, aci, none)", "canal")?
        {
            config.network_mut().plugin = Some(plugin.into());
        }
        if let Some(strategy) = self.prompt_for_override("Authentication strategy", "x509")? {
            config.authentication_mut().strategy = Some(strategy);
        }
        if let Some(mode) = self.prompt_for_override("Authorization mode (rbac, none)", "rbac")? {
            config.authorization_mut().mode = Some(mode);
        }
        let default_image =
            metadata.images(metadata.default_version()).and_then(|mut images| images.remove("kubernetes"));
        if let Some(image) = self.prompt_for_override("Kubernetes image", &default_image.unwrap_or_default())? {
            config.system_images_mut().kubernetes = Some(image);
        }
        self.prompt_for_network(&mut config)?;
        let mut has_more = self.prompt_for_confirmation("Add manifests as add-ons", false)?;
        while has_more {
            config.addons_include_mut().extend(self.prompt_for_override("Path or URL of the manifest", "")?);
            has_more = self.prompt_for_confirmation("Add another", false)?;
        }
        Ok(config)
    }

    fn prompt_for_node(&mut self, number: u16) -> PromptResult<Node> {
        let format_prompt = |label: &str| format!("Host {number}: {label}");
        let mut node = Node::default();
        node.address = self.prompt_for_override(&format_prompt("SSH address"), "")?;
        node.port = self.prompt_for_override(&format_prompt("SSH port"), "22")?;
        node.ssh_key_path = self.prompt_for_override(&format_prompt("path of its own SSH key"), "")?;
        if node.ssh_key_path.is_none() {
            node.ssh_key = self.prompt_for_override(&format_prompt("its own SSH key"), "")?.map(Into::into);
        }
        node.user = self.prompt_for_override(&format_prompt("SSH user"), "ubuntu")?.or(Some("ubuntu".to_owned()));
        for (role, default) in [(Role::Controlplane, true), (Role::Worker, false), (Role::Etcd, false)] {
            if self.prompt_for_confirmation(&format_prompt(&format!("role {role}")), default)? {
                node.role_mut().push(role);
            }
        }
        node.hostname_override = self.prompt_for_override(&format_prompt("name in Kubernetes"), "")?;
        node.internal_address = self.prompt_for_override(&format_prompt("internal address"), "")?;
        node.docker_socket = self.prompt_for_override(&format_prompt("Docker's socket"), "/var/run/docker.sock")?;
        Ok(node)
    }

    fn prompt_for_network(&mut self, config: &mut ClusterConfig) -> PromptResult<()> {
        if let Some(domain) = self.prompt_for_override("Cluster domain", "cluster.local")? {
            config.services_mut().kubelet_mut().cluster_domain = Some(domain);
        }
        if let Some(range) = self.prompt_for_override("Address range of services", "10.43.0.0/16")? {
            config.services_mut().kube_api_mut().service_cluster_ip_range = Some(range.clone());
            config.services_mut().kube_controller_mut().service_cluster_ip_range = Some(range);
        }
        if let Some(range) = self.prompt_for_override("Address range of pods", "10.42.0.0/16")? {
            config.services_mut().kube_controller_mut().cluster_cidr = Some(range);
        }
        if let Some(address) = self.prompt_for_override("Address of the DNS service", "10.43.0.10")? {
            config.services_mut().kubelet_mut().cluster_dns_server = Some(address);
        }
        Ok(())
    }

    /// Prompts for a value. Returns `None` if the input is empty or equals `default`.
    fn prompt_for_override(&mut self, question: &str, default: &str) -> PromptResult<Option<String>> {
        eprint!("{question} [{}]: ", if default.is_empty() { "none" } else { default });
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Err(format!("the input ended at the question {question:?}").into());
        }
        Ok(Some(line.trim()).filter(|answer| !answer.is_empty() && *answer != default).map(str::to_owned))
    }

    fn prompt_for_confirmation(&mut self, question: &str, default: bool) -> PromptResult<bool> {
        let answer = self.prompt_for_override(&format!("{question} (y/n)?"), if default { "y" } else { "n" })?;
        Ok(answer.map_or(default, |answer| answer.starts_with(['y', 'Y'])))
    }
}
