//! The first phase, which restarts nothing: image pulls, host checks, certificates, the state and the hosts' files.

use std::collections::BTreeSet;

use super::encryption;
use super::planner::{HostIndex, Planner};
use super::{Action, DeployMode, Reason, StepId};
use crate::config::{CheckedConfig, Host};
use crate::plan::observed::OUTDATED_CONTAINERS_PATH;
use crate::ports;
use crate::render::Component;

/// Iterates over the etcd and API server ports of the other hosts that `host` must be able to connect to.
pub(crate) fn list_port_targets<'a>(
    config: &'a CheckedConfig,
    host: &'a Host,
) -> impl Iterator<Item = (&'a Host, u16)> {
    let etcd =
        config.etcd_hosts().filter(|_| host.etcd || host.control_plane).map(|target| (target, ports::ETCD_CLIENT));
    let peers = config.etcd_hosts().filter(|_| host.etcd).map(|target| (target, ports::ETCD_PEER));
    let servers = config.control_plane_hosts().map(|target| (target, ports::API_SERVER));
    etcd.chain(peers).chain(servers).filter(|(target, _)| target.address != host.address)
}

impl Planner<'_> {
    pub(super) fn plan_preparation(&mut self) {
        let new_certificates = self.inputs.certificates.is_none();
        let observed = self.inputs.observed;
        let members = observed.members.as_deref().unwrap_or_default();
        self.plan.warnings.extend(observed.alarms.iter().map(|alarm| alarm.describe(members)));
        let mut checks: Vec<StepId> = vec![];
        checks.extend(new_certificates.then(|| self.add_step(None, Action::GenerateCertificates, &[])));
        for index in self.select_hosts(|_| true) {
            self.pull_images(index);
            checks.extend(self.check_new_host(index));
        }
        let losses = self.find_config_losses();
        self.state_saved = vec![self.add_step(None, Action::SaveState { losses }, &[&checks])];

        let mut prepared = vec![];
        for index in self.select_hosts(|_| true) {
            let host = self.hosts[index].changes.host;
            let (tools_pull, files) =
                (self.find_tools_pull(index), std::mem::take(&mut self.hosts[index].changes.files));
            self.hosts[index].ready.clone_from(&tools_pull);
            // The sidekick never runs. It only provides volumes to containers that are created later.
            prepared.extend(self.deploy_component(index, Component::Sidekick, &[]));
            if new_certificates || !files.is_empty() {
                let reported_files = files.iter().filter(|file| {
                    file.path != OUTDATED_CONTAINERS_PATH && !self.hosts[index].changes.observed.has_no_containers()
                });
                let reasons = reported_files.map(|file| Reason::without_field(&file.path)).collect();
                let write = self.add_step_with_reasons(
                    Some(host),
                    Action::WriteFiles { files, new_certificates },
                    &[&tools_pull],
                    reasons,
                );
                self.hosts[index].ready = vec![write];
            }
            prepared.extend(self.hosts[index].ready.iter().chain(self.hosts[index].pulls.values()));
        }
        self.prepared = self.join_steps(&[&prepared]);
    }

    fn pull_images(&mut self, index: HostIndex) {
        let (config, changes) = (self.inputs.config, &self.hosts[index].changes);
        let created = changes.containers.values().filter(|change| change.deploy.mode != DeployMode::Start);
        let mut images: BTreeSet<String> = created.map(|change| change.deploy.spec.image.clone()).collect();
        if changes.containers.contains_key(&Component::Kubelet) {
            images.insert(config.pause_image().into());
        }
        if !changes.containers.is_empty() || !changes.files.is_empty() {
            images.insert(config.tools_image().into());
        }
        let (host, present) = (changes.host, &changes.observed.images);
        for image in images.into_iter().filter(|image| !present.contains_key(image)) {
            let step = self.add_step(Some(host), Action::Pull { image: image.clone() }, &[]);
            self.hosts[index].pulls.insert(image, step);
        }
    }

    /// Returns the step that pulls the helper containers' image, if the host needs one.
    fn find_tools_pull(&self, index: HostIndex) -> Vec<StepId> {
        self.hosts[index].pulls.get(self.inputs.config.tools_image()).copied().into_iter().collect()
    }

    fn check_new_host(&mut self, index: HostIndex) -> Vec<StepId> {
        let changes = &self.hosts[index].changes;
        let (host, config) = (changes.host, self.inputs.config);
        if !changes.observed.has_no_containers() {
            return vec![];
        }
        let targets: Vec<_> = list_port_targets(config, host)
            .filter(|(target, _)| self.inputs.observed.hosts.contains_key(&target.address))
            .map(|(target, port)| (target.internal_address.clone(), port))
            .collect();
        let mut checks = vec![self.add_step(Some(host), Action::InspectDisk, &[&self.find_tools_pull(index)])];
        if self.inputs.check_ports && !targets.is_empty() {
            checks.push(self.add_step(Some(host), Action::CheckPorts { targets }, &[]));
        }
        checks
    }

    /// Links the logs on each host whose containers change, and deletes an unused encryption config.
    pub(super) fn plan_cleanup(&mut self) {
        for index in self.select_hosts(|_| true) {
            let (changes, deployed) = (&self.hosts[index].changes, &self.hosts[index].deployed);
            let after: Vec<StepId> = deployed.values().copied().collect();
            let unused = changes.encryption.is_some()
                && self.inputs.encryption.text().is_none()
                && self.plan.deferred.is_empty()
                && changes.observed.files.contains_key(encryption::ENCRYPTION_CONFIG_PATH);
            if !after.is_empty() {
                self.add_step(
                    Some(changes.host),
                    Action::LinkLogs { unused_file: unused.then_some(encryption::ENCRYPTION_CONFIG_PATH) },
                    &[&after],
                );
            }
        }
    }
}
