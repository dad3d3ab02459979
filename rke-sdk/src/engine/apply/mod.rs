//! Executes a plan. This module dispatches each step to the submodule that implements it.

mod addons;
mod clean;
mod containers;
mod controller_manager;
mod disk;
mod drain;
mod etcd;
mod etcd_data;
mod etcd_repair;
mod executor;
mod host_maintenance;
mod maintenance;
mod nodes;
mod ports;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use futures::FutureExt;
use tokio::sync::{OnceCell, RwLock};

pub(crate) use self::clean::{build_cleanup_binds, clean_host, is_component_container};
pub(crate) use self::containers::redact_log;
pub(crate) use self::maintenance::{HostTask, MaintenanceResources, execute_maintenance};
use super::converge::{PlannedRun, save_kubeconfig};
use super::health::Prober;
use super::snapshot_inventory::{delete_expired_snapshots, replicate_snapshots};
use super::snapshot_store::{generate_safety_snapshot_name, save_snapshot_on_hosts};
use super::{Session, stale_state};
use crate::pki::{self, Bundle};
use crate::plan::{Action, Approved, Step};
use crate::remote::connection::HostConnection;
use crate::remote::kubernetes::Kubernetes;
use crate::state::State;
use crate::storage::Item;
use crate::{Error, ErrorKind, Result, config};

/// The state that the steps of one plan share.
pub(super) struct Run<'a> {
    session: &'a Session,
    planned_run: &'a PlannedRun,
    /// The certificates of a new cluster, set by the step that generates them.
    generated_certificates: OnceLock<Bundle>,
    prober: OnceLock<Prober>,
    api: OnceCell<Kubernetes>,
    port_listeners: ports::PortListeners,
    /// Whether a controller manager with the desired settings has been the leader. A verification holds the write lock.
    has_controller_manager_led: RwLock<bool>,
    /// The number of etcd members that could not be created.
    failed_member_count: AtomicUsize,
    resources: MaintenanceResources,
}

/// A host with its connection.
struct ConnectedHost<'a> {
    host: &'a config::Host,
    connection: HostConnection,
}

pub(super) async fn execute_plan(run: &Run<'_>, steps: &Approved<'_, Step>) -> Result<()> {
    run.execute_steps(steps).await?;
    if run.planned_run.plan.deferred().is_empty() && !steps.is_empty() {
        run.verify_etcd_membership().await?;
        if steps.iter().any(|step| matches!(step.action, Action::Snapshot { .. })) {
            delete_expired_snapshots(run.session).await;
        }
    }
    Ok(())
}

impl<'a> Run<'a> {
    pub(super) fn new(session: &'a Session, planned_run: &'a PlannedRun) -> Self {
        Self {
            session,
            planned_run,
            generated_certificates: OnceLock::new(),
            prober: OnceLock::new(),
            api: OnceCell::new(),
            port_listeners: ports::PortListeners::default(),
            has_controller_manager_led: RwLock::default(),
            failed_member_count: AtomicUsize::default(),
            resources: MaintenanceResources::default(),
        }
    }

    /// Returns the state to save before any host changes.
    pub(super) fn build_state(&self) -> State {
        let mut state = self.planned_run.state.clone();
        state.desired.certificates = self.get_certificates().clone();
        state
    }

    fn get_certificates(&self) -> &Bundle {
        self.generated_certificates.get().unwrap_or(&self.planned_run.state.desired.certificates)
    }

    fn prober(&self) -> Result<&Prober> {
        match self.prober.get() {
            Some(prober) => Ok(prober),
            None => Prober::new(&self.session.config, self.get_certificates())
                .map(|prober| self.prober.get_or_init(|| prober)),
        }
    }

    async fn api(&self) -> Result<&Kubernetes> {
        self.api.get_or_try_init(|| self.session.connect_kubernetes(self.get_certificates())).await
    }

    fn get_host(&self, step: &Step) -> Result<&config::Host> {
        let (session, address) = (self.session, step.host().unwrap_or_default());
        let host = session
            .config
            .host(address)
            .or_else(|| session.history.iter_configs().find_map(|config| config.host(address)))
            .or(self.resources.departed_host.as_ref());
        host.ok_or_else(|| {
            Error::new(ErrorKind::State, format!("host {address} is in neither the config nor the state"))
        })
    }

    /// Returns the step's host with the name `node_name`, which is its previous name during a rename.
    fn get_node_owner(&self, step: &Step, node_name: &str) -> Result<config::Host> {
        Ok(config::Host { name: node_name.into(), ..self.get_host(step)?.clone() })
    }

    async fn connect_host(&self, step: &Step) -> Result<ConnectedHost<'_>> {
        let host = self.get_host(step)?;
        Ok(ConnectedHost { host, connection: self.session.hosts.connect(host).await? })
    }

    async fn execute_steps(&self, steps: &Approved<'_, Step>) -> Result<()> {
        let session = self.session;
        let perform = |id: usize| {
            let step = &steps[id];
            session.context.run_activity(step.host(), step.description(), self.execute_step(step)).boxed()
        };
        executor::run_steps(steps, session.context.concurrency, || session.check_not_cancelled(), perform).await
    }

    async fn execute_step(&self, step: &Step) -> Result<()> {
        let (session, target) = (self.session, self.connect_host(step));
        match &step.action {
            Action::Barrier => Ok(()),
            Action::Pull { image } => {
                target.await?.connection.docker().ensure_image(image, &session.config).await.map(drop)
            }
            Action::InspectDisk => self.inspect_disk(&target.await?).await,
            Action::CheckPorts { targets } => self.check_ports(&target.await?.connection, targets).await,
            Action::GenerateCertificates => self.generate_certificates().await,
            Action::SaveState { .. } => self.save_state().await,
            Action::WriteFiles { files, new_certificates } => {
                self.install_files(&target.await?, files, *new_certificates).await
            }
            Action::Deploy(deploy) => self.deploy_component(&target.await?, deploy).await,
            Action::RemoveContainer(component) => {
                containers::remove_component(&target.await?.connection, *component).await
            }
            Action::LinkLogs { unused_file } => self.link_logs(&target.await?, *unused_file).await,
            Action::Snapshot { trigger } => {
                save_snapshot_on_hosts(self.session, &self.session.state, &generate_safety_snapshot_name(trigger)).await
            }
            Action::ReplicateSnapshots => replicate_snapshots(session).await,
            Action::Maintenance(action) => self.execute_maintenance_step(step, action).boxed().await,
            Action::JoinEtcd(spec) => self.join_etcd(&target.await?, spec).await,
            Action::RemoveMember { id, .. } => self.remove_member(*id).await,
            Action::Cordon { node_name } => self.cordon_node(&self.get_node_owner(step, node_name)?).await,
            Action::Drain { node_name, rules } => self.drain_node(&self.get_node_owner(step, node_name)?, *rules).await,
            Action::Uncordon { node_name } => self.uncordon_node(&self.get_node_owner(step, node_name)?).await,
            Action::WaitForNode => self.wait_for_node(self.get_host(step)?).await,
            Action::EditNode(edit) => self.edit_node(self.get_host(step)?, edit).await,
            Action::DeleteNode { name, .. } => self.delete_node(name).await,
            Action::CleanHost(_) => clean_host(session, self.get_host(step)?).await,
            Action::DeleteEtcdData(_) => self.delete_etcd_data(&target.await?).await,
            Action::ApplyRbac => self.apply_rbac().await,
            Action::ApplyAddon { kind, manifest } => self.apply_addon(*kind, manifest.expose()).await,
            Action::RepairAddon { manifest, .. } => self.repair_addon(manifest.expose()).await,
            Action::WaitForAddon { manifest, .. } => self.wait_for_addon(manifest.expose()).await,
            Action::RemoveAddon(removal) => self.remove_addon(removal).await,
            Action::Reencrypt { resources, .. } => self.reencrypt_resources(resources).await,
        }
    }

    async fn generate_certificates(&self) -> Result<()> {
        let location = self.session.context.storage.location(Item::Kubeconfig);
        let certificates = pki::ensure_certificates(&self.session.config, &Bundle::default(), &location).await?;
        self.generated_certificates.get_or_init(|| certificates);
        Ok(())
    }

    async fn save_state(&self) -> Result<()> {
        let storage = self.session.context.storage();
        let mut state = self.build_state();
        if stale_state::is_restoring(&self.session.state) {
            state.desired.config = Some(stale_state::mark_restoring(self.session.config.config())?);
        }
        state.save(storage).await?;
        // A valid kubeconfig is replaced only at the end of the run. A missing or expired one is written now, so that
        // the operator has access if a later step fails.
        let in_use = &self.session.state.current.certificates;
        let has_expired = [pki::ADMIN, pki::CA].iter().any(|name| pki::rotation::has_expired(in_use, name));
        if has_expired || storage.load(Item::Kubeconfig).await?.is_none() {
            save_kubeconfig(self.session, self.get_certificates()).await?;
        }
        Ok(())
    }
}
