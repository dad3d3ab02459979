//! The actions of steps. Each contains all of its inputs, and is safe to retry after a crash.

use std::fmt;

use rancher_sdk_core::model::Secret;

use super::maintenance::MaintenanceAction;
use super::nodes::NodeEdit;
use super::{AddonRemoval, DeclaresImpact, Effect, Impact, Loss};
use crate::config::DrainOptions;
use crate::host_file::HostFile;
use crate::render::{AddonKind, Component, ContainerSpec};

/// The description of [`Action::CleanHost`].
pub(crate) const CLEAN_HOST: &str = "remove the cluster's containers and files";

#[derive(Clone)]
pub(crate) enum Action {
    /// Does nothing. It joins many steps to many dependents, which keeps the number of edges linear.
    Barrier,
    Pull {
        image: String,
    },
    /// Rejects a host that has no containers but has another cluster's data on its disk.
    InspectDisk,
    CheckPorts {
        targets: Vec<(String, u16)>,
    },
    GenerateCertificates,
    /// Commits the run to the new config, so `losses` are those of the config change itself.
    SaveState {
        losses: Vec<Loss>,
    },
    /// With `new_certificates`, also writes the host's certificates from [`Action::GenerateCertificates`].
    WriteFiles {
        files: Vec<HostFile>,
        new_certificates: bool,
    },
    Deploy(Box<Deploy>),
    RemoveContainer(Component),
    /// Links the containers' logs where log collectors expect them, and deletes a file that is no longer used.
    LinkLogs {
        unused_file: Option<&'static str>,
    },
    Snapshot {
        trigger: &'static str,
    },
    /// Copies stored snapshots to the configured etcd hosts, so that none is lost with a replaced host.
    ReplicateSnapshots,
    JoinEtcd(Box<ContainerSpec>),
    RemoveMember {
        id: u64,
        name: String,
        loss: Loss,
    },
    /// `node_name` differs from the host's name while the host is being renamed.
    Cordon {
        node_name: String,
    },
    Drain {
        node_name: String,
        rules: DrainOptions,
    },
    Uncordon {
        node_name: String,
    },
    /// Waits until a new Node is Ready, before another Node's pods are evicted.
    WaitForNode,
    EditNode(Box<NodeEdit>),
    DeleteNode {
        name: String,
        loss: Loss,
    },
    /// Removes the cluster's containers and files from a host.
    CleanHost(Loss),
    DeleteEtcdData(Loss),
    ApplyRbac,
    ApplyAddon {
        kind: AddonKind,
        manifest: Secret,
    },
    /// Restores the objects of `manifest`, which is a part of the add-on's.
    RepairAddon {
        kind: AddonKind,
        manifest: Secret,
    },
    /// Waits until the workloads of `manifest` have available pods.
    WaitForAddon {
        kind: AddonKind,
        manifest: Secret,
    },
    RemoveAddon(Box<AddonRemoval>),
    Reencrypt {
        resources: Vec<String>,
        losses: Vec<Loss>,
    },
    /// A step of an operation other than `up`.
    Maintenance(Box<MaintenanceAction>),
}

/// Deploys one container with its desired spec, and waits until it is healthy.
#[derive(Clone)]
pub(crate) struct Deploy {
    pub component: Component,
    pub spec: ContainerSpec,
    pub mode: DeployMode,
    /// Files that change with the container.
    pub files: Vec<HostFile>,
    /// The previous versions of `files`, which a rollback restores.
    pub previous_files: Vec<HostFile>,
    /// Whether the step stops a container that may be serving. Such steps run as a rolling update.
    pub disruptive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DeployMode {
    Create,
    /// The container has the desired spec, but is stopped, unhealthy, or not yet verified after a replacement.
    Start,
    Replace,
    /// Retries an interrupted replacement, and keeps its backup container for a rollback.
    ResumeReplace,
}

impl Action {
    pub(super) fn effect(&self) -> Effect {
        match self {
            Self::Deploy(deploy) => match deploy.mode {
                DeployMode::Create => Effect::Create,
                DeployMode::Start => Effect::Start,
                DeployMode::Replace | DeployMode::ResumeReplace => Effect::Restart,
            },
            Self::JoinEtcd(_) => Effect::Create,
            Self::RemoveContainer(_)
            | Self::RemoveMember { .. }
            | Self::DeleteNode { .. }
            | Self::CleanHost(_)
            | Self::DeleteEtcdData(_)
            | Self::RemoveAddon(_) => Effect::Remove,
            Self::WriteFiles { .. }
            | Self::EditNode(_)
            | Self::ApplyRbac
            | Self::ApplyAddon { .. }
            | Self::RepairAddon { .. }
            | Self::Reencrypt { .. } => Effect::Update,
            Self::Maintenance(action) => action.effect(),
            _ => Effect::Support,
        }
    }

    /// Whether the action stops or deletes something. No such action starts after any step has failed.
    pub(crate) fn is_disruptive(&self) -> bool {
        self.impact() != Impact::None
    }
}

impl DeclaresImpact for Action {
    fn impact(&self) -> Impact {
        match self {
            Self::Barrier
            | Self::Pull { .. }
            | Self::InspectDisk
            | Self::CheckPorts { .. }
            | Self::GenerateCertificates
            | Self::WriteFiles { .. }
            | Self::LinkLogs { .. }
            | Self::Snapshot { .. }
            | Self::ReplicateSnapshots
            // Data from a previous membership is renamed, not deleted.
            | Self::JoinEtcd(_)
            | Self::Uncordon { .. }
            | Self::WaitForNode
            | Self::EditNode(_)
            | Self::ApplyRbac
            | Self::ApplyAddon { .. }
            | Self::RepairAddon { .. }
            | Self::WaitForAddon { .. } => Impact::None,
            Self::Deploy(deploy) if deploy.disruptive => Impact::Restart,
            Self::Deploy(_) => Impact::None,
            Self::RemoveContainer(_) | Self::Cordon { .. } | Self::Drain { .. } => Impact::Restart,
            Self::Maintenance(action) => action.impact(),
            Self::RemoveAddon(removal) => Impact::None.with_losses(&removal.losses),
            Self::SaveState { losses } | Self::Reencrypt { losses, .. } => Impact::None.with_losses(losses),
            Self::RemoveMember { loss, .. }
            | Self::DeleteNode { loss, .. }
            | Self::CleanHost(loss)
            | Self::DeleteEtcdData(loss) => Impact::Destructive(vec![loss.clone()]),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Barrier => out.write_str("wait"),
            Self::Pull { image } => write!(out, "pull {image}"),
            Self::InspectDisk => out.write_str("check for another cluster's data"),
            Self::CheckPorts { .. } => out.write_str("check ports"),
            Self::GenerateCertificates => out.write_str("generate certificates"),
            Self::SaveState { .. } => out.write_str("save the state"),
            Self::WriteFiles { new_certificates: true, .. } => out.write_str("write certificates and files"),
            Self::WriteFiles { .. } => out.write_str("write files"),
            Self::Deploy(deploy) => write!(out, "{} {}", self.effect(), deploy.component.name()),
            Self::RemoveContainer(component) => write!(out, "remove {}", component.name()),
            Self::LinkLogs { .. } => out.write_str("link logs"),
            Self::Snapshot { trigger } => write!(out, "take a snapshot before the {trigger}"),
            Self::ReplicateSnapshots => out.write_str("copy the snapshots to the etcd hosts that lack them"),
            Self::Maintenance(action) => action.fmt(out),
            Self::JoinEtcd(_) => out.write_str("join etcd"),
            Self::RemoveMember { name, .. } => write!(out, "remove etcd member {name}"),
            Self::Cordon { .. } => out.write_str("cordon"),
            Self::Drain { .. } => out.write_str("drain"),
            Self::Uncordon { .. } => out.write_str("uncordon"),
            Self::WaitForNode => out.write_str("wait until the node is Ready"),
            Self::EditNode(_) => out.write_str("set the node's labels and taints"),
            Self::DeleteNode { name, .. } => write!(out, "delete node {name}"),
            Self::CleanHost(_) => out.write_str(CLEAN_HOST),
            Self::DeleteEtcdData(_) => out.write_str("delete etcd's data"),
            Self::ApplyRbac => out.write_str("apply RBAC"),
            Self::ApplyAddon { kind, .. } => write!(out, "apply add-on {}", kind.name()),
            Self::RepairAddon { kind, .. } => write!(out, "repair add-on {}", kind.name()),
            Self::WaitForAddon { kind, .. } => write!(out, "wait until add-on {} is ready", kind.name()),
            Self::RemoveAddon(removal) if removal.is_addon_disabled => {
                write!(out, "remove add-on {}", removal.kind.name())
            }
            Self::RemoveAddon(removal) => write!(out, "remove the default backend of add-on {}", removal.kind.name()),
            Self::Reencrypt { resources, .. } => write!(out, "rewrite all {}", resources.join(", ")),
        }
    }
}
