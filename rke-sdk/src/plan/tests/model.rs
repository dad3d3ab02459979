//! A model of a cluster that executes the steps of a plan in any order that their dependencies allow.

use std::collections::{BTreeMap, BTreeSet};

use super::simulated_objects::SimulatedObjects;
use crate::config::{CheckedConfig, Host};
use crate::etcd_types::Member;
use crate::host_file::HostFile;
use crate::models::ClusterConfig;
use crate::pki::Bundle;
use crate::plan::encryption::Encryption;
use crate::plan::observed::{
    CORDON_ANNOTATION, ContainerStatus, Node, ObservedAddon, ObservedApi, ObservedCluster, ObservedContainer,
    ObservedHost,
};
use crate::plan::{self, Action, Deploy, DeployMode, Plan, PlanInputs, Step};
use crate::render::{self, Addon, AddonKind, Component, ContainerSpec, Manifest};
use crate::state::history::History;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Default)]
pub(super) struct ClusterModel {
    pub hosts: BTreeMap<String, ObservedHost>,
    pub members: Vec<Member>,
    pub api: ObservedApi,
    pub objects: SimulatedObjects,
    /// The enabled add-ons, in addition to the config's `addons`.
    pub other_addons: Vec<Addon>,
    pub history: History,
    pub certificates: Bundle,
    pub unreachable_addresses: BTreeSet<String>,
    /// The encryption configs that the stored Secrets were written with.
    pub written_with: Vec<Encryption>,
    pub encryption: Encryption,
    stored_data_encryption: Option<Encryption>,
    /// The encryption config that each host's API server loaded at startup, by address.
    loaded_encryptions: BTreeMap<String, Encryption>,
    drained_addresses: BTreeSet<String>,
    last_id: u64,
}

impl ClusterModel {
    pub fn from_config(config: &CheckedConfig) -> Self {
        let mut model = Self::default();
        model.run_up(config);
        model
    }

    pub fn run_up(&mut self, config: &CheckedConfig) -> Plan {
        let plan = self.create_plan(config).unwrap();
        self.execute_plan(config, &plan);
        plan
    }

    pub fn execute_plan(&mut self, config: &CheckedConfig, plan: &Plan) {
        for step in &plan.steps {
            self.begin_step(config, step);
            self.end_step(config, step);
        }
        self.commit_state(config, plan);
    }

    pub fn create_plan(&mut self, config: &CheckedConfig) -> Result<Plan> {
        self.plan_with_update_only(config, false)
    }

    pub fn plan_with_update_only(&mut self, config: &CheckedConfig, update_only: bool) -> Result<Plan> {
        self.plan_with_declared(config, config.config(), update_only)
    }

    pub fn plan_with_declared(
        &mut self,
        config: &CheckedConfig,
        declared: &ClusterConfig,
        update_only: bool,
    ) -> Result<Plan> {
        if config.is_secrets_encryption_enabled() != self.encryption.text().is_some() {
            self.encryption =
                if config.is_secrets_encryption_enabled() { Encryption::generate()? } else { Encryption::default() };
        }
        let user = config.config().addons.as_ref().map(|text| Manifest::Text(text.to_string().into()));
        let mut addons = self.other_addons.clone();
        addons.extend(user.map(|manifest| Addon { kind: AddonKind::User, manifest }));
        addons.sort_by_key(|addon| addon.kind);
        plan::create_plan(&PlanInputs {
            config,
            declared,
            skip_addons: false,
            history: &self.history,
            observed: &self.observe_state(config),
            certificates: Some(&self.certificates),
            encryption: &self.encryption,
            stored_data_encryption: self.stored_data_encryption.as_ref(),
            addons: &addons,
            update_only,
            check_ports: true,
        })
    }

    pub fn commit_state(&mut self, config: &CheckedConfig, plan: &Plan) {
        self.history.attempted = Some(config.clone());
        if plan.deferred().is_empty() {
            self.history.completed = Some(config.clone());
            self.stored_data_encryption = Some(self.encryption.clone());
        }
    }

    pub fn find_running_container(&self, address: &str, component: Component) -> Option<&ObservedContainer> {
        let live = self.hosts.get(address)?.get_active_container(component)?;
        (live.status == ContainerStatus::Running && !self.unreachable_addresses.contains(address)).then_some(live)
    }

    /// Returns the number of voting members, and the number of those that are down.
    pub fn count_voters(&self) -> (usize, usize) {
        let voters: Vec<_> = self.members.iter().filter(|member| !member.is_learner).collect();
        let is_running = |member: &Member| {
            let mut running =
                self.hosts.keys().filter_map(|address| self.find_running_container(address, Component::Etcd));
            running.any(|live| live.spec.get_flag("initial-advertise-peer-urls") == Some(&member.peer_urls[0]))
        };
        (voters.len(), voters.into_iter().filter(|member| !is_running(member)).count())
    }

    pub fn has_quorum(&self) -> bool {
        let (voters, down) = self.count_voters();
        voters - down > voters / 2
    }

    pub fn observe_state(&self, config: &CheckedConfig) -> ObservedCluster {
        let mut observed =
            ObservedCluster { members: self.has_quorum().then(|| self.members.clone()), ..ObservedCluster::default() };
        for host in config.hosts().iter().chain(self.history.list_removed_hosts(config)) {
            if self.unreachable_addresses.contains(&host.address) {
                observed
                    .unreachable
                    .insert(host.address.clone(), Error::new(ErrorKind::Connection, "host is unreachable"));
                continue;
            }
            let mut observed_host = self.hosts.get(&host.address).cloned().unwrap_or_default();
            let is_member = self.members.iter().any(|member| member.peer_urls.contains(&host.get_peer_url()));
            observed_host.healthy = Component::ALL
                .into_iter()
                .filter(|&component| self.find_running_container(&host.address, component).is_some())
                .collect();
            observed_host.healthy.retain(|component| match component {
                Component::Etcd => self.has_quorum() && is_member,
                Component::KubeApiserver => self.has_quorum(),
                _ => true,
            });
            observed.hosts.insert(host.address.clone(), observed_host);
        }
        observed.api = observed
            .hosts
            .values()
            .any(|host| host.healthy.contains(&Component::KubeApiserver))
            .then(|| self.objects.observe_state(config, self.api.clone()));
        observed
    }

    fn create_container(&mut self, spec: &ContainerSpec, status: ContainerStatus) -> ObservedContainer {
        self.last_id += 1;
        ObservedContainer { id: self.last_id.to_string(), spec: spec.clone(), status, restart_count: 0 }
    }

    fn find_host(&self, config: &CheckedConfig, step: &Step) -> Option<Host> {
        [config].into_iter().chain(self.history.iter_configs()).find_map(|config| config.host(step.host()?)).cloned()
    }

    fn get_host_mut(&mut self, host: &Host) -> &mut ObservedHost {
        self.hosts.entry(host.address.clone()).or_default()
    }

    fn write_files(&mut self, host: &Host, files: &[HostFile]) {
        self.get_host_mut(host).files.extend(files.iter().map(|file| (file.path.clone(), file.clone())));
    }

    /// Applies the first half of a step: its least available state, which is also the state after a killed run.
    pub fn begin_step(&mut self, config: &CheckedConfig, step: &Step) {
        let Some(host) = self.find_host(config, step) else { return };
        match &step.action {
            Action::Deploy(deploy) if deploy.mode != DeployMode::Start => self.back_up_container(&host, deploy),
            Action::JoinEtcd(_)
                if !self.members.iter().any(|member| member.peer_urls.contains(&host.get_peer_url())) =>
            {
                self.add_member(&host, true);
            }
            _ => {}
        }
    }

    fn back_up_container(&mut self, host: &Host, deploy: &Deploy) {
        let new = self.create_container(&deploy.spec, ContainerStatus::Stopped);
        self.write_files(host, &deploy.files);
        let observed_host = self.get_host_mut(host);
        let old = observed_host.containers.insert(deploy.component, new);
        assert_eq!(
            old.is_none() && !observed_host.backup_containers.contains_key(&deploy.component),
            deploy.mode == DeployMode::Create
        );
        if let Some(old) = old.filter(|_| deploy.mode == DeployMode::Replace && deploy.component != Component::Sidekick)
        {
            observed_host
                .backup_containers
                .insert(deploy.component, ObservedContainer { status: ContainerStatus::Stopped, ..old });
        }
    }

    fn add_member(&mut self, host: &Host, is_learner: bool) {
        self.last_id += 1;
        let (id, name, peer_urls) = (self.last_id, host.get_etcd_member_name(), vec![host.get_peer_url()]);
        self.members.push(Member { id, name, peer_urls, is_learner, ..Member::default() });
    }

    pub fn end_step(&mut self, config: &CheckedConfig, step: &Step) {
        match (&step.action, self.find_host(config, step)) {
            (Action::SaveState { .. }, _) => self.history.attempted = Some(config.clone()),
            (Action::RemoveMember { id, .. }, _) => self.members.retain(|member| member.id != *id),
            (Action::DeleteNode { name, .. }, _) => _ = self.api.nodes.remove(name),
            (Action::ApplyRbac, _) => self.api.rbac_is_complete = true,
            (Action::ApplyAddon { kind, manifest }, _) => {
                self.objects.apply_manifest(manifest.expose());
                let manifest = Some(manifest.expose().clone());
                self.api.addons.insert(
                    *kind,
                    ObservedAddon { manifest, has_job: true, job_is_complete: true, ..ObservedAddon::default() },
                );
            }
            (Action::RepairAddon { manifest, .. }, _) => self.objects.apply_manifest(manifest.expose()),
            (Action::RemoveAddon(removal), _) => {
                removal.objects.iter().for_each(|object| self.objects.delete_object(&object.id));
                self.api.addons.remove(&removal.kind);
            }
            (Action::Reencrypt { .. }, _) => self.written_with.clear(),
            (action, Some(host)) => self.end_host_step(config, action, &host),
            _ => {}
        }
        let writers: Vec<_> =
            self.list_server_encryptions().into_iter().filter(|file| !self.written_with.contains(file)).collect();
        self.written_with.extend(writers);
    }

    /// Returns the encryption configs of the running API servers.
    pub fn list_server_encryptions(&self) -> Vec<Encryption> {
        let running = self
            .loaded_encryptions
            .iter()
            .filter(|(address, _)| self.find_running_container(address, Component::KubeApiserver).is_some());
        running.map(|(_, file)| file.clone()).collect()
    }

    /// Whether the host's kubelet is configured with an API server that is configured with a current etcd member.
    pub fn can_reach_api(&self, host: &Host) -> bool {
        let get_spec = |address: &str, component| Some(&self.hosts.get(address)?.get_active_container(component)?.spec);
        let proxied =
            get_spec(&host.address, Component::NginxProxy).and_then(|proxy| proxy.cmd[0].strip_prefix("CP_HOSTS="));
        let servers = proxied.unwrap_or(&host.address).split(',');
        let mut etcd_server_lists =
            servers.filter_map(|address| get_spec(address, Component::KubeApiserver)?.get_flag("etcd-servers"));
        etcd_server_lists
            .any(|urls| self.members.iter().any(|member| urls.contains(&member.peer_urls[0].replace("2380", "2379"))))
    }

    fn end_host_step(&mut self, config: &CheckedConfig, action: &Action, host: &Host) {
        if matches!(action, Action::Drain { .. }) && self.drained_addresses.insert(host.address.clone()) {
            assert!(
                self.can_reach_api(host),
                "the kubelet on {} cannot reach the API to terminate its pods",
                host.address
            );
        }
        let previous_node = match action {
            Action::EditNode(edit) => edit.previous_name.as_ref().and_then(|name| self.api.nodes.get(name)).cloned(),
            _ => None,
        };
        let node = self.api.nodes.get_mut(match action {
            Action::Cordon { node_name } | Action::Uncordon { node_name } => node_name,
            _ => &host.name,
        });
        match action {
            Action::Pull { image } => _ = self.get_host_mut(host).images.insert(image.clone(), vec![]),
            Action::WriteFiles { files, .. } => self.write_files(host, files),
            Action::Deploy(deploy) => self.start_container(config, host, deploy.component),
            Action::JoinEtcd(spec) => {
                let mut spec = ContainerSpec::clone(spec);
                let joined = config
                    .etcd_hosts()
                    .filter(|host| self.members.iter().any(|member| member.name == host.get_etcd_member_name()));
                spec.set_flag("initial-cluster", render::format_initial_cluster(joined));
                let container = self.create_container(&spec, ContainerStatus::Running);
                self.get_host_mut(host).containers.insert(Component::Etcd, container);
                self.members
                    .iter_mut()
                    .for_each(|member| member.is_learner &= member.peer_urls[0] != host.get_peer_url());
            }
            Action::RemoveContainer(component) => {
                self.get_host_mut(host).containers.remove(component);
                self.get_host_mut(host).backup_containers.remove(component);
            }
            Action::DeleteEtcdData(_) | Action::CleanHost(_) => {
                assert!(
                    self.members.iter().all(|member| member.peer_urls[0] != host.get_peer_url()),
                    "the data of a current etcd member is deleted"
                );
                if matches!(action, Action::CleanHost(_)) {
                    self.hosts.remove(&host.address);
                }
            }
            Action::EditNode(edit) => {
                let node = node.expect("the host's kubelet has registered its Node");
                *node = edit.apply_to(node, previous_node.as_ref());
            }
            Action::Cordon { .. } => node.into_iter().filter(|node| !node.unschedulable).for_each(|node| {
                node.unschedulable = true;
                node.annotations.insert(CORDON_ANNOTATION.into(), "true".into());
            }),
            Action::Uncordon { .. } => node
                .into_iter()
                .for_each(|node| node.unschedulable &= node.annotations.remove(CORDON_ANNOTATION).is_none()),
            _ => {}
        }
    }

    fn start_container(&mut self, config: &CheckedConfig, host: &Host, component: Component) {
        let observed_host = self.get_host_mut(host);
        observed_host.backup_containers.remove(&component);
        let other_on_port = match component {
            Component::KubeApiserver => observed_host.get_active_container(Component::NginxProxy),
            Component::NginxProxy => observed_host.get_active_container(Component::KubeApiserver),
            _ => None,
        };
        assert!(other_on_port.is_none(), "port 6443 is in use on {}", host.address);
        let live = observed_host.containers.get_mut(&component).expect("the container has been created");
        assert!(observed_host.images.contains_key(&live.spec.image), "{} has not been pulled", live.spec.image);
        live.status =
            if component == Component::Sidekick { ContainerStatus::Stopped } else { ContainerStatus::Running };
        if component == Component::Etcd && self.members.is_empty() {
            config.etcd_hosts().for_each(|initial_member| self.add_member(initial_member, false));
        }
        if component == Component::KubeApiserver {
            let file =
                self.get_host_mut(host).parse_encryption().unwrap().expect("the API server's encryption config exists");
            self.loaded_encryptions.insert(host.address.clone(), file);
        }
        if component == Component::Kubelet {
            self.api.nodes.entry(host.name.clone()).or_insert(Node {
                name: host.name.clone(),
                ready: true,
                ..Node::default()
            });
        }
    }
}
