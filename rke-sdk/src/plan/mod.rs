//! Computes the plan: a dependency graph of steps that takes the observed cluster to the desired one, without I/O.
//!
//! # Algorithm
//!
//! The planner first renders the desired containers and files of each reachable host and compares them with the
//! observed ones. The result is an unordered set of changes per host. A change is *disruptive* if it stops a container
//! that may be serving. The phases below then turn the changes into steps.
//!
//! | Phase | Steps |
//! | --- | --- |
//! | Preparation | Pull images, check new hosts, generate certificates, save the state and write files. |
//! | etcd | Take a snapshot, start stopped members, remove failed ones, then add and restart members one at a time. |
//! | Control plane | Start missing components on all hosts concurrently, then restart the others in a rolling update. |
//! | Workers | The same for hosts without an API server. Then drain the hosts that the config no longer has. |
//! | Host removal | Remove etcd members, clean the removed hosts and delete their Nodes. |
//! | Encryption | Restart the API servers with new providers, and rewrite the encrypted resources. |
//! | Add-ons | Apply changed manifests and repair drifted objects. |
//! | Cleanup | Link logs, and delete the objects of disabled add-ons. |
//!
//! Phases are not barriers. Each phase returns the IDs of its last steps, and a later step depends only on those that
//! it needs, so the executor runs independent steps concurrently. A step can only depend on steps that were added
//! before it, which makes the graph acyclic and the list of steps a topological order. Where many steps depend on many
//! others, a barrier step between them keeps the number of edges linear in the number of hosts.
//!
//! Three rules apply to every phase:
//!
//! - No disruptive container replacement starts until the preparation of all hosts has succeeded.
//! - A change that is unsafe in this run, such as a restart that exceeds `max_unavailable` because a host is down,
//!   becomes a [`Deferred`] entry instead of a step. The phases that depend on it defer their changes too.
//! - Each step declares its [`Impact`]. A [`Loss`] that the config does not request needs an [`Approval`].
//!
//! The planner keeps no record of progress. After an interrupted run, the next plan follows from a new observation.

mod action;
mod addon_removal;
mod addons;
mod approval;
mod changes;
mod compare;
mod config_keys;
mod declared_objects;
mod display;
pub(crate) mod encryption;
mod encryption_change;
mod etcd;
mod host_removal;
mod impact;
pub(crate) mod losses;
pub(crate) mod maintenance;
mod node_rename;
mod nodes;
pub(crate) mod observed;
pub(crate) mod paths;
mod planner;
mod preparation;
mod rollout;
#[cfg(test)]
mod tests;
mod workers;

use std::fmt;

use serde::Serialize;

pub use crate::loss::{Loss, RiskKind};
pub(crate) use crate::plan::action::{Action, CLEAN_HOST, Deploy, DeployMode};
pub(crate) use crate::plan::addon_removal::{AddonRemoval, format_objects};
pub use crate::plan::approval::Approval;
pub(crate) use crate::plan::approval::{Approvals, Approved};
pub(crate) use crate::plan::compare::has_differences;
pub(crate) use crate::plan::declared_objects::DEFAULT_NAMESPACE;
pub use crate::plan::impact::Impact;
pub(crate) use crate::plan::impact::{DeclaresImpact, collect_losses};
pub(crate) use crate::plan::nodes::NodeEdit;
pub(crate) use crate::plan::planner::{PlanInputs, create_plan, find_unknown_nodes, reject_mistyped_keys};
pub(crate) use crate::plan::preparation::list_port_targets;

/// The steps that `up` would run. `up` executes exactly this value.
///
/// `Display` groups the steps by host, and `Serialize` gives the JSON of `rke plan`. Neither output contains a secret.
#[derive(Clone, Default)]
pub struct Plan {
    /// In topological order: each step follows its dependencies.
    pub(crate) steps: Vec<Step>,
    deferred: Vec<Deferred>,
    risks: Vec<Loss>,
    unknown_nodes: Vec<String>,
    unreachable: Vec<Unreachable>,
    warnings: Vec<String>,
}

/// One action on a host or on the cluster.
#[derive(Clone)]
pub struct Step {
    pub(crate) action: Action,
    /// The steps that must succeed before this one starts.
    pub(crate) dependencies: Vec<StepId>,
    host: Option<String>,
    reasons: Vec<Reason>,
}

/// The index of a step in [`Plan::steps`], barriers included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StepId(pub usize);

/// The category of change that a step makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effect {
    /// A container is created.
    Create,
    /// A stopped container is started unchanged, or an unhealthy one is awaited.
    Start,
    /// A container is replaced.
    Restart,
    /// Files or Kubernetes objects change.
    Update,
    /// A container, node, etcd member or add-on is removed.
    Remove,
    /// An auxiliary step that other steps need, such as an image pull, a cordon or a snapshot.
    Support,
}

/// The difference that causes a step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// The difference, such as `--max-pods=110 -> --max-pods=120`.
    pub change: String,
    /// The key of `cluster.yml` that causes the difference, if any.
    pub field: Option<String>,
}

/// A desired change that this run does not make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Deferred {
    /// The host's address, or `None` for a change to the whole cluster.
    pub host: Option<String>,
    /// The change, such as `restart kubelet`.
    pub description: String,
    /// The condition that blocks the change.
    pub reason: String,
}

/// A configured host that could not be inspected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unreachable {
    /// The host's address.
    pub host: String,
    /// The error message, with its causes.
    pub error: String,
}

impl Plan {
    /// Returns the steps in an order in which they could run sequentially.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| !matches!(step.action, Action::Barrier))
    }

    /// Returns `true` if the plan has no steps and no deferred changes.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.deferred.is_empty()
    }

    /// The changes that this run does not make, usually because a host is unreachable.
    pub fn deferred(&self) -> &[Deferred] {
        &self.deferred
    }

    /// The losses that the config does not request. `up` fails unless each is [allowed](crate::UpOptions::allow).
    pub fn risks(&self) -> &[Loss] {
        &self.risks
    }

    /// The names of the cluster's Nodes that belong to no host of the config or the state. `up` does not change them.
    pub fn unknown_nodes(&self) -> &[String] {
        &self.unknown_nodes
    }

    /// The configured hosts that could not be inspected.
    pub fn unreachable(&self) -> &[Unreachable] {
        &self.unreachable
    }

    /// Warnings, which do not block the run.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn add_warnings(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings);
    }
}

impl Step {
    pub(crate) fn new(host: Option<&str>, action: Action, dependencies: Vec<StepId>, reasons: Vec<Reason>) -> Self {
        Self { action, dependencies, host: host.map(Into::into), reasons }
    }

    /// The host's address, or `None` for a step on the whole cluster.
    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    /// The category of change that the step makes.
    pub fn effect(&self) -> Effect {
        self.action.effect()
    }

    /// Whether the step restarts anything, and which losses it causes.
    pub fn impact(&self) -> Impact {
        self.action.impact()
    }

    /// A short description, such as `restart kubelet`.
    pub fn description(&self) -> String {
        self.action.to_string()
    }

    /// The name of the container that the step creates, starts, restarts or removes.
    pub fn container(&self) -> Option<&str> {
        match &self.action {
            Action::Deploy(deploy) => Some(deploy.component.name()),
            Action::JoinEtcd(spec) => Some(&spec.name),
            Action::RemoveContainer(component) => Some(component.name()),
            _ => None,
        }
    }

    /// The differences that cause the step.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }
}

impl DeclaresImpact for Step {
    fn impact(&self) -> Impact {
        self.action.impact()
    }
}

impl Reason {
    fn new(change: impl Into<String>, field: Option<impl Into<String>>) -> Self {
        Self { change: change.into(), field: field.map(Into::into) }
    }

    /// Creates a reason that no config key causes.
    fn without_field(change: impl Into<String>) -> Self {
        Self { change: change.into(), field: None }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.host().unwrap_or("cluster"), self.action)
    }
}
