//! The actions that only maintenance plans have.

use std::fmt;
use std::time::Duration;

use crate::plan::{Action, DeclaresImpact, Effect, Impact, Loss};
use crate::render::{Component, ContainerSpec};

#[derive(Clone)]
pub(crate) enum MaintenanceAction {
    /// Discards etcd's revisions before the current one, as the API server does every five minutes.
    CompactHistory,
    /// With `waits_for_members`, first waits until all members are healthy and transfers the leadership.
    Defragment {
        waits_for_members: bool,
    },
    /// Fails if a member's database still exceeds its quota.
    DisarmNoSpaceAlarms,
    /// Fails if the host lacks the data that etcd loads with this spec.
    CheckMemberData(ContainerSpec),
    StopMember,
    /// Copies the data of the stopped member with this spec.
    CopyMemberData(ContainerSpec),
    /// Makes the host's member the only one, and starts it.
    ForceNewCluster {
        spec: ContainerSpec,
        losses: Vec<Loss>,
    },
    /// With `keeps_quorum`, etcd stops only when all other members are healthy.
    Restart {
        component: Component,
        keeps_quorum: bool,
    },
    /// Sets `spec.unschedulable` as an operator does, so that `up` does not revert it.
    SetSchedulable(bool),
    /// Waits until the Nodes and API servers that were available at planning time still are.
    BeginBatch {
        number: usize,
        addresses: Vec<String>,
        losses: Vec<Loss>,
    },
    /// Stops `components`, runs the caller's task, and waits until they are healthy again.
    RunTask {
        components: Vec<Component>,
        resume: Resume,
    },
    /// Deletes the host's copies of the snapshots in `losses`, or the bucket's if the step has no host.
    DeleteSnapshots {
        losses: Vec<Loss>,
    },
}

/// How a host returns to service after the caller's task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Resume {
    /// Whether to wait until Docker restarts and starts the containers itself, instead of starting them.
    pub waits_for_reboot: bool,
    pub timeout: Duration,
}

impl MaintenanceAction {
    pub(crate) fn effect(&self) -> Effect {
        match self {
            Self::CompactHistory | Self::Defragment { .. } | Self::DisarmNoSpaceAlarms | Self::SetSchedulable(_) => {
                Effect::Update
            }
            Self::CheckMemberData(_) | Self::StopMember | Self::CopyMemberData(_) | Self::BeginBatch { .. } => {
                Effect::Support
            }
            Self::ForceNewCluster { .. } | Self::Restart { .. } | Self::RunTask { .. } => Effect::Restart,
            Self::DeleteSnapshots { .. } => Effect::Remove,
        }
    }

    /// Returns the lines that a plan prints below the step.
    pub(super) fn list_details(&self) -> impl Iterator<Item = &String> {
        if let Self::BeginBatch { addresses, .. } = self { addresses.iter() } else { [].iter() }
    }
}

impl From<MaintenanceAction> for Action {
    fn from(action: MaintenanceAction) -> Self {
        Self::Maintenance(Box::new(action))
    }
}

impl DeclaresImpact for MaintenanceAction {
    fn impact(&self) -> Impact {
        match self {
            Self::CompactHistory
            | Self::DisarmNoSpaceAlarms
            | Self::CheckMemberData(_)
            | Self::CopyMemberData(_)
            | Self::SetSchedulable(_) => Impact::None,
            Self::Defragment { .. } | Self::StopMember | Self::Restart { .. } | Self::RunTask { .. } => Impact::Restart,
            Self::ForceNewCluster { losses, .. } => Impact::Restart.with_losses(losses),
            Self::BeginBatch { losses, .. } | Self::DeleteSnapshots { losses } => Impact::None.with_losses(losses),
        }
    }
}

impl fmt::Display for MaintenanceAction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::CompactHistory => "compact etcd's history",
            Self::Defragment { .. } => "defragment etcd",
            Self::DisarmNoSpaceAlarms => "clear the alarm NOSPACE",
            Self::CheckMemberData(_) => "check for etcd's data",
            Self::StopMember => "stop etcd",
            Self::CopyMemberData(_) => "keep a copy of etcd's data",
            Self::ForceNewCluster { .. } => "start etcd as the only member",
            Self::Restart { component, .. } => return write!(formatter, "restart {component}"),
            Self::SetSchedulable(true) => "uncordon",
            Self::SetSchedulable(false) => "cordon",
            Self::BeginBatch { number, .. } => return write!(formatter, "begin batch {number}"),
            Self::RunTask { .. } => "stop the components, run the maintenance, and wait until the host is healthy",
            Self::DeleteSnapshots { .. } => "delete snapshots",
        })
    }
}
