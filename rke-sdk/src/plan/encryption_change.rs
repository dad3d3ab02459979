//! The phase that changes how Secrets are encrypted, with every Secret readable by every API server throughout.
//!
//! Enabling, disabling, a new key and a new custom config all use the same four stages: every server adds the new
//! provider for reading, every server writes with it, the data is rewritten, and every server removes the old provider.
//! The stages are derived from the files on the hosts, so the next run resumes an interrupted change.

use std::collections::BTreeMap;

use super::changes::{Change, to_encryption_file};
use super::encryption::Encryption;
use super::planner::{HostIndex, Phase, PlanInputs, Planner};
use super::{Action, Deploy, DeployMode, Reason, StepId, losses};
use crate::render::{self, Component::KubeApiserver};
use crate::{Error, ErrorKind, Result};

const CONFIG_KEY: &str = "services.kube-api.secrets_encryption_config";

/// Returns each control-plane host's current or initial encryption config, by address. Empty if the user sets the flag.
pub(super) fn get_initial_encryptions(inputs: &PlanInputs) -> Result<BTreeMap<String, Encryption>> {
    let mut live = BTreeMap::new();
    for (address, host) in &inputs.observed.hosts {
        live.extend(host.parse_encryption().map_err(|error| error.with_host(address))?.map(|file| (address, file)));
    }
    // A new server writes with the same provider as the others, and reads with every provider that any may have used.
    let mut known_files =
        live.values().chain(inputs.stored_data_encryption).chain(live.is_empty().then_some(inputs.encryption));
    let first = known_files.next().cloned().unwrap_or_default();
    let initial_file = known_files.fold(first, |merged, file| merged.with_readers_of(file));
    let mut hosts = inputs.config.control_plane_hosts().peekable();
    let has_user_flag = hosts.peek().is_some_and(|host| {
        let desired = render::render_host(inputs.config, host, &render::HostFacts::default());
        desired.containers.get(&KubeApiserver).is_some_and(Encryption::is_used_by)
            != inputs.config.is_secrets_encryption_enabled()
    });
    let get_file = |address| live.get(address).unwrap_or(&initial_file).clone();
    Ok(hosts.filter(|_| !has_user_flag).map(|host| (host.address.clone(), get_file(&host.address))).collect())
}

impl Planner<'_> {
    pub(super) fn plan_encryption_change(
        &mut self,
        api: &[StepId],
        control_plane: &Phase,
        removals: &Phase,
    ) -> Result<()> {
        let target = self.inputs.encryption;
        let hosts = self.select_hosts(|_| true).into_iter();
        let mut servers: Vec<(HostIndex, Encryption)> =
            hosts.filter_map(|index| Some((index, self.hosts[index].changes.encryption.clone()?))).collect();
        let is_data_current = self.inputs.stored_data_encryption.is_none_or(|converged| converged == target);
        if servers.iter().all(|(_, file)| file == target) && (is_data_current || servers.is_empty()) {
            return Ok(());
        }
        if let Some(reason) = self.find_control_plane_blocker(control_plane).or(removals.blocked.clone()) {
            self.defer_change(None, "change the encryption of Secrets", &reason);
            return Ok(());
        }
        let initial_files: Vec<Encryption> = servers.iter().map(|(_, file)| file.clone()).collect();
        let merged = initial_files
            .iter()
            .chain(self.inputs.stored_data_encryption)
            .fold(target.clone(), |merged, file| merged.with_readers_of(file));
        let resources: Vec<String> = merged.list_resources().cloned().collect();
        if let Some(wildcard) = resources.iter().find(|resource| resource.contains('*')) {
            let message =
                format!("{CONFIG_KEY}: cannot change the encryption of `{wildcard}` safely; name each resource");
            return Err(Error::new(ErrorKind::Refused, message));
        }

        let files_in_use = initial_files.iter().chain(self.inputs.stored_data_encryption);
        let losses = losses::find_encryption_losses(
            files_in_use,
            target,
            self.inputs.history.get_baseline(),
            self.inputs.declared,
        );
        let snapshot = if losses.is_empty() { vec![] } else { self.require_snapshot("encryption change", api) };
        let mut last_steps = self.join_steps(&[api, &control_plane.done, &removals.done, &snapshot]);
        let is_single_server = servers.len() == 1;
        self.restart_servers(&mut servers, &mut last_steps, "add the new provider for reading", |current| {
            (!is_single_server && !current.can_read_data_of(target)).then(|| current.with_readers_of(&merged))
        });
        self.restart_servers(&mut servers, &mut last_steps, "write with the new provider", |current| {
            (!current.has_same_write_providers(target)
                || !initial_files.iter().all(|other| current.can_read_data_of(other)))
            .then(|| merged.clone())
        });
        let reasons = vec![Reason::new("objects are stored with the old provider", Some(CONFIG_KEY))];
        last_steps =
            vec![self.add_step_with_reasons(None, Action::Reencrypt { resources, losses }, &[&last_steps], reasons)];
        self.restart_servers(&mut servers, &mut last_steps, "remove the old provider", |current| {
            (current != target).then(|| target.clone())
        });
        Ok(())
    }

    /// Restarts, one at a time, each server for which `get_next_file` returns a new config. Updates `last_steps`.
    fn restart_servers(
        &mut self,
        servers: &mut [(HostIndex, Encryption)],
        last_steps: &mut Vec<StepId>,
        purpose: &str,
        get_next_file: impl Fn(&Encryption) -> Option<Encryption>,
    ) {
        for (index, file) in servers {
            let desired = self.hosts[*index].changes.desired.containers.get(&KubeApiserver).cloned();
            let (Some(next), Some(mut spec)) = (get_next_file(file), desired) else { continue };
            next.configure_server(&mut spec);
            let (files, previous_files) =
                (to_encryption_file(&next).into_iter().collect(), to_encryption_file(file).into_iter().collect());
            let deploy = Deploy {
                component: KubeApiserver,
                spec,
                mode: DeployMode::Replace,
                files,
                previous_files,
                disruptive: true,
            };
            *last_steps = vec![self.add_change(
                *index,
                Change { deploy, reasons: vec![Reason::new(purpose, Some(CONFIG_KEY))] },
                &[last_steps],
            )];
            *file = next;
        }
    }
}
