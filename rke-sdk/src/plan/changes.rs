//! The unordered differences between one host's observed and desired containers and files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::compare;
use super::config_keys::{ConfigComparison, find_config_key};
use super::encryption::{self, Encryption};
use super::planner::PlanInputs;
use super::{Deploy, DeployMode, Reason};
use crate::config::Host;
use crate::host_file::HostFile;
use crate::plan::observed::{ContainerStatus, OUTDATED_CONTAINERS_PATH, ObservedContainer, ObservedHost};
use crate::plan::paths::{CA_PATH, ETCD_DATA_DIR, EtcdStorage, KUBERNETES_DIR, resolve_host_path};
use crate::render::{self, Component, ContainerSpec, HostState};
use crate::{Error, ErrorKind, Result, pki};

/// A container deployment, with the differences that cause it.
pub(super) struct Change {
    pub deploy: Deploy,
    pub reasons: Vec<Reason>,
}

pub(super) struct HostChanges<'a> {
    pub host: &'a Host,
    pub observed: &'a ObservedHost,
    pub desired: HostState,
    /// The changes that have not become steps yet.
    pub containers: BTreeMap<Component, Change>,
    /// Files that can be written before any restart.
    pub files: Vec<HostFile>,
    /// The encryption config of the host's API server until the encryption phase.
    pub encryption: Option<Encryption>,
}

impl<'a> HostChanges<'a> {
    pub(super) fn from_observation(
        inputs: &PlanInputs,
        configs: &ConfigComparison,
        host: &'a Host,
        observed: &'a ObservedHost,
        encryption: Option<Encryption>,
    ) -> Result<Self> {
        let mut desired = render::render_host(inputs.config, host, &observed.facts);
        if let (Some(encryption), Some(server)) = (&encryption, desired.containers.get_mut(&Component::KubeApiserver)) {
            encryption.configure_server(server);
        }
        let controller_manager = desired.containers.get_mut(&Component::KubeControllerManager);
        let signers = inputs.certificates.zip(controller_manager).map(|(bundle, spec)| bundle.redirect_signers(spec));
        let mut changes = Self { host, observed, desired, containers: BTreeMap::new(), files: vec![], encryption };
        changes.reject_moved_data()?;
        let desired_certificates = changes.list_certificates(inputs, signers.unwrap_or_default());
        let certificates = changes.find_changed_certificates(&desired_certificates);
        let mut settings = changes.find_changed_settings();
        let mut outdated: Vec<&str> = vec![];
        for (&component, spec) in &changes.desired.containers {
            let replaced = certificates
                .iter()
                .filter(|file| changes.overwrites_file(file) && changes.reads_file(component, spec, file));
            let mut reasons: Vec<_> =
                replaced.map(|file| Reason::without_field(format!("new {}", file.path))).collect();
            if let Some(live) = observed.get_active_container(component) {
                if reasons.is_empty()
                    && observed
                        .get_file_text(OUTDATED_CONTAINERS_PATH)
                        .is_some_and(|list| list.lines().any(|id| id == live.id))
                {
                    reasons.push(Reason::without_field("the container uses certificates that have been replaced"));
                }
                outdated.extend((!reasons.is_empty()).then_some(live.id.as_str()));
            }
            let is_read_by_container =
                |file: &mut HostFile| changes.overwrites_file(file) && changes.reads_file(component, spec, file);
            let files = settings.extract_if(.., is_read_by_container).collect();
            if let Some(change) = changes.find_change(inputs, configs, component, files, reasons) {
                changes.containers.insert(component, change);
            }
        }
        changes.reject_unbound_etcd_data()?;
        changes.add_etcd_key_owner_change(&desired_certificates);
        if !outdated.is_empty() && !certificates.is_empty() {
            changes.files.push(HostFile::new_private(OUTDATED_CONTAINERS_PATH, outdated.join("\n").into_bytes()));
        }
        changes.files.extend(certificates.into_iter().chain(settings));
        Ok(changes)
    }

    /// Whether the host has a container for `component` that the config does not require.
    pub(super) fn has_obsolete_container(&self, component: Component) -> bool {
        self.observed.get_active_container(component).is_some() && !self.desired.containers.contains_key(&component)
    }

    pub(super) fn has_disruptive_change(&self, component: Component) -> bool {
        self.containers.get(&component).is_some_and(|change| change.deploy.disruptive)
    }

    /// Returns the deployment that `component` needs, if any. `reasons` initially has the certificate changes.
    fn find_change(
        &self,
        inputs: &PlanInputs,
        configs: &ConfigComparison,
        component: Component,
        files: Vec<HostFile>,
        mut reasons: Vec<Reason>,
    ) -> Option<Change> {
        let (observed, spec) = (self.observed, self.desired.containers.get(&component)?);
        let new_certificates = !reasons.is_empty();
        let healthy = observed.healthy.contains(&component);
        let (current, backup) = (observed.containers.get(&component), observed.backup_containers.get(&component));
        reasons.extend(files.iter().map(|file| {
            Reason::new(format!("new {}", file.path), file.path.rsplit('/').next().and_then(find_config_key))
        }));
        reasons.extend(
            current.into_iter().flat_map(|live| self.describe_differences(inputs, configs, component, live, spec)),
        );
        // The interrupted run may not have changed the owner of the files and the data to the new user.
        if !healthy && backup.is_some_and(|backup| backup.spec.get_user() != spec.get_user()) {
            reasons.push(Reason::without_field("the container's user changes"));
        }
        let mode = match (current, backup) {
            (None, None) => DeployMode::Create,
            (_, Some(backup)) if current.is_none() || backup.status == ContainerStatus::Running => {
                DeployMode::ResumeReplace
            }
            (_, Some(_)) if !reasons.is_empty() && !healthy => DeployMode::ResumeReplace,
            _ if !reasons.is_empty() => DeployMode::Replace,
            (_, None) if healthy || component == Component::Sidekick => return None,
            _ => DeployMode::Start,
        };
        let running =
            observed.get_active_container(component).is_some_and(|live| live.status == ContainerStatus::Running);
        if backup.is_some() {
            reasons.push(Reason::without_field("a previous replacement of the container was interrupted"));
        } else if mode == DeployMode::Start {
            let state = if running { "unhealthy" } else { "not running" };
            reasons.push(Reason::without_field(format!("the container is {state}")));
        }
        // A running container may still serve although its probe failed. The exception is expired certificates: no
        // component recovers until all have restarted, so their restarts must not wait for each other.
        let serving = healthy || (running && !new_certificates);
        let disruptive = mode != DeployMode::Start
            && serving
            && !matches!(component, Component::Sidekick | Component::EtcdSnapshots);
        let previous_files = files.iter().filter_map(|file| observed.files.get(&file.path).cloned()).collect();
        Some(Change {
            deploy: Deploy { component, spec: spec.clone(), mode, files, previous_files, disruptive },
            reasons,
        })
    }

    fn describe_differences(
        &self,
        inputs: &PlanInputs,
        configs: &ConfigComparison,
        component: Component,
        live: &ObservedContainer,
        spec: &ContainerSpec,
    ) -> Vec<Reason> {
        let mut differences = compare::find_differences(self.observed, &live.spec, spec);
        differences.retain(|difference| !configs.is_due_to_release(component, difference));
        // Only rke reads `--initial-cluster` after bootstrap, and with under three members a restart stops the API.
        if component == Component::Etcd && inputs.config.etcd_hosts().count() < 3 {
            differences.retain(|difference| difference.name != "initial-cluster");
        }
        differences
            .iter()
            .map(|difference| {
                Reason::new(
                    inputs.config.redact_references(&difference.describe()),
                    configs.find_cause(component, difference),
                )
            })
            .collect()
    }

    /// Returns the desired certificate files. A file whose content on the host is still valid keeps that content.
    fn list_certificates(&self, inputs: &PlanInputs, signers: Vec<HostFile>) -> Vec<HostFile> {
        let Some(bundle) = inputs.certificates else { return vec![] };
        let mut files = [bundle.list_host_files(inputs.config, self.host), signers].concat();
        for file in &mut files {
            let Some(existing) = self.observed.files.get(&file.path) else { continue };
            let name = file.path.rsplit('/').next().unwrap_or_default();
            // When members change, etcd's certificates are reissued with the same keys, and the old ones stay valid.
            let is_valid = match name.strip_suffix(".pem") {
                Some(name) if self.overwrites_file(file) => {
                    pki::is_etcd_certificate_usable(&existing.content, bundle, name)
                }
                _ => true,
            };
            if is_valid {
                file.content.clone_from(&existing.content);
            }
            // The CA certificate is public, and a member that still runs under `services.etcd.uid` reads it.
            if file.path == CA_PATH && existing.mode == pki::PUBLIC_MODE {
                file.mode = existing.mode;
            }
        }
        files
    }

    /// Returns the certificate files to write before any restart. etcd's files stay readable for the running member.
    fn find_changed_certificates(&self, desired: &[HostFile]) -> Vec<HostFile> {
        let running_uid =
            self.observed.get_active_container(Component::Etcd).and_then(|live| self.get_replaced_etcd_uid(live));
        let files = desired.iter().map(|file| match running_uid {
            Some(uid) if pki::is_etcd_file(file) => self.with_owner(file, uid),
            _ => file.clone(),
        });
        files.filter(|file| self.observed.files.get(&file.path) != Some(file)).collect()
    }

    /// Changes the owner of etcd's keys in the step that replaces its container, so that a rollback restores the owner.
    fn add_etcd_key_owner_change(&mut self, desired: &[HostFile]) {
        let mut containers = self.observed.list_containers(Component::Etcd);
        let Some(previous_uid) = containers.find_map(|live| self.get_replaced_etcd_uid(live)) else { return };
        let files: Vec<_> = desired.iter().filter(|file| pki::is_etcd_file(file)).cloned().collect();
        let former_files: Vec<_> = files.iter().map(|file| self.with_owner(file, previous_uid)).collect();
        if let Some(Change { deploy, .. }) = self.containers.get_mut(&Component::Etcd) {
            deploy.files.extend(files);
            deploy.previous_files.extend(former_files);
        }
    }

    /// Returns the user ID of an etcd container, unless it is the desired user or root, which can read any file.
    fn get_replaced_etcd_uid(&self, live: &ObservedContainer) -> Option<u32> {
        let desired_user = self.desired.containers.get(&Component::Etcd)?.get_user();
        live.spec.get_user().filter(|user| Some(*user) != desired_user)?.split(':').next()?.parse().ok()
    }

    fn with_owner(&self, file: &HostFile, uid: u32) -> HostFile {
        HostFile { uid, gid: self.observed.files.get(&file.path).map_or(uid, |existing| existing.gid), ..file.clone() }
    }

    fn find_changed_settings(&self) -> Vec<HostFile> {
        let rendered = self.desired.files.iter().filter(|file| !self.is_edited_in_place(&file.path));
        let mut files: Vec<_> = rendered.map(|file| HostFile::new_private(&file.path, file.to_bytes())).collect();
        files.extend(self.encryption.as_ref().and_then(to_encryption_file));
        let get_access = |file: &HostFile| (file.mode, file.uid, file.gid);
        files.retain(|file| {
            self.overwrites_file(file) || self.observed.files.get(&file.path).map(get_access) != Some(get_access(file))
        });
        files
    }

    /// Azure's startup script edits the cloud config on disk, so the kubelet's checksum variable is compared instead.
    fn is_edited_in_place(&self, path: &str) -> bool {
        let checksum =
            |spec: &ContainerSpec| spec.env.iter().find(|entry| entry.starts_with("RKE_CLOUD_CONFIG")).cloned();
        let live = self.observed.get_active_container(Component::Kubelet).and_then(|live| checksum(&live.spec));
        path.ends_with("/cloud-config")
            && self.observed.files.contains_key(path)
            && live.is_some()
            && live == self.desired.containers.get(&Component::Kubelet).and_then(checksum)
    }

    /// Whether the host has a file at this path with different content.
    fn overwrites_file(&self, file: &HostFile) -> bool {
        self.observed
            .files
            .get(&file.path)
            .is_some_and(|existing| existing.content.trim_ascii_end() != file.content.trim_ascii_end())
    }

    /// Whether the container reads `file` at startup, through a flag or through a kubeconfig that a flag names.
    fn reads_file(&self, component: Component, spec: &ContainerSpec, file: &HostFile) -> bool {
        let mut values = spec.entrypoint.iter().chain(&spec.cmd).filter_map(|flag| Some(flag.split_once('=')?.1));
        let is_referenced_by = |path: &str| {
            path.contains("/kubecfg-")
                && self.observed.get_file_text(path).is_some_and(|text| text.contains(&file.path))
        };
        component != Component::EtcdSnapshots && values.any(|value| value == file.path || is_referenced_by(value))
    }

    /// Rejects etcd data in the container's own file system, which is deleted with the container.
    fn reject_unbound_etcd_data(&self) -> Result<()> {
        let change = self.containers.get(&Component::Etcd).filter(|change| change.deploy.mode != DeployMode::Start);
        if change.is_none_or(|change| !locate_etcd_data(&change.deploy.spec).contains(&None)) {
            return Ok(());
        }
        let message = format!(
            "etcd's data-dir or wal-dir is neither under {ETCD_DATA_DIR} nor in services.etcd.extra_binds, so the data \
             would be deleted with the container"
        );
        Err(Error::new(ErrorKind::Refused, message).with_host(&self.host.address))
    }

    /// Rejects a change of a data directory or peer URL, after which the component would start without its data.
    fn reject_moved_data(&self) -> Result<()> {
        for (&component, desired) in &self.desired.containers {
            let Some(ObservedContainer { spec: live, .. }) = self.observed.get_active_container(component) else {
                continue;
            };
            let moved = |path| resolve_host_path(live, path) != resolve_host_path(desired, path);
            let problem = if moved(KUBERNETES_DIR) || (component == Component::Etcd && moved(ETCD_DATA_DIR)) {
                "the host's data directories would move (prefix_path)"
            } else if component == Component::Etcd && locate_etcd_data(live) != locate_etcd_data(desired) {
                "etcd's data would move (services.etcd.extra_args.data-dir, wal-dir or extra_binds)"
            } else if live.get_flag("initial-advertise-peer-urls") != desired.get_flag("initial-advertise-peer-urls") {
                "the etcd member's peer URL would change (nodes.internal_address)"
            } else {
                continue;
            };
            let message =
                format!("{problem}, which is not supported on a running host; remove the host and add it again");
            return Err(Error::new(ErrorKind::Refused, message).with_host(&self.host.address));
        }
        Ok(())
    }
}

/// Returns the host paths of etcd's data directory and write-ahead log.
fn locate_etcd_data(spec: &ContainerSpec) -> [Option<PathBuf>; 2] {
    let storage = EtcdStorage::from_spec(spec);
    [&storage.data_directory, &storage.get_wal_directory()].map(|path| resolve_host_path(spec, path))
}

pub(super) fn to_encryption_file(encryption: &Encryption) -> Option<HostFile> {
    encryption.text().map(|text| {
        HostFile::new_private(encryption::ENCRYPTION_CONFIG_PATH, format!("{}\n", text.expose()).into_bytes())
    })
}
