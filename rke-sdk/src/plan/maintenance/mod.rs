//! Plans the operations that repair or service a cluster without changing its config.
//!
//! Their plans have the same type as that of `up`, so they pass the same approval check and run on the same executor.

mod action;
mod batches;
mod etcd;
mod nodes;

pub(crate) use self::action::{MaintenanceAction, Resume};
pub(crate) use self::etcd::{plan_defragmentation, plan_recovery};
pub(crate) use self::nodes::{
    MaintenanceSettings, plan_cleanup, plan_drain, plan_maintenance, plan_restart, plan_uncordon,
};
use super::observed::ObservedCluster;
use super::{Action, Plan, Reason, Step, StepId, collect_losses};
use crate::config::{CheckedConfig, Host};
use crate::render::Component;
use crate::state::history::History;
use crate::{Error, ErrorKind, Hint, Result};

/// Everything that a maintenance plan depends on, other than the operation's options.
pub(crate) struct MaintenanceInputs<'a> {
    pub config: &'a CheckedConfig,
    pub history: &'a History,
    /// It has every etcd and control-plane host, and may omit the workers that the operation does not change.
    pub observed: &'a ObservedCluster,
}

impl MaintenanceInputs<'_> {
    /// Whether `component` passes its health probe on `host`.
    fn is_healthy(&self, host: &Host, component: Component) -> bool {
        self.observed.hosts.get(&host.address).is_some_and(|observed| observed.healthy.contains(&component))
    }

    /// Returns the error of `host` if it is unreachable.
    fn require_reachable(&self, host: &Host) -> Result<()> {
        Error::join(self.observed.unreachable.get(&host.address).cloned())
    }
}

/// Returns the hosts that the cluster has, with the names and roles that they run with. Pending config changes do not
/// count, but a host that an unfinished run added does.
pub(crate) fn list_running_hosts(history: &History) -> Vec<&Host> {
    let is_new = |host: &&Host| history.completed.as_ref().is_none_or(|config| config.host(&host.address).is_none());
    let added = history.attempted.iter().flat_map(CheckedConfig::hosts).filter(is_new);
    history.completed.iter().flat_map(CheckedConfig::hosts).chain(added).collect()
}

/// Returns the `hosts` whose address or Node name is in `selectors`, in the order of `hosts`.
pub(crate) fn select_hosts<'a>(hosts: &[&'a Host], selectors: &[String]) -> Result<Vec<&'a Host>> {
    let matches = |host: &Host, selector: &String| host.address == *selector || host.name == *selector;
    let unknown = selectors.iter().filter(|selector| !hosts.iter().any(|host| matches(host, selector)));
    Error::join(unknown.map(|selector| {
        Error::new(
            ErrorKind::Config,
            format!("{selector:?} is neither the address nor the name of a host of the cluster"),
        )
    }))?;
    Ok(hosts.iter().copied().filter(|host| selectors.iter().any(|selector| matches(host, selector))).collect())
}

fn create_refusal(problem: impl std::fmt::Display, hint: Hint) -> Error {
    Error::new(ErrorKind::Refused, format!("{problem}; nothing was changed")).with_hint(hint)
}

/// Builds a plan from stages. Each stage starts when the previous one has succeeded.
#[derive(Default)]
pub(crate) struct PlanBuilder {
    steps: Vec<Step>,
    previous_stage: Option<StepId>,
    current_stage: Vec<StepId>,
}

impl PlanBuilder {
    /// Adds `actions` to the current stage. They run in order, concurrently with the stage's other sequences.
    pub(crate) fn add_sequence(&mut self, host: Option<&Host>, actions: impl IntoIterator<Item = Action>) {
        let mut previous = self.previous_stage;
        for action in actions {
            let reasons = match &action {
                Action::Maintenance(action) => action.list_details().map(Reason::without_field).collect(),
                _ => vec![],
            };
            let address = host.map(|host| host.address.as_str());
            self.steps.push(Step::new(address, action, previous.into_iter().collect(), reasons));
            previous = Some(StepId(self.steps.len() - 1));
        }
        self.current_stage.extend(previous.filter(|_| previous != self.previous_stage));
    }

    fn end_stage(&mut self) {
        if !self.current_stage.is_empty() {
            self.steps.push(Step::new(None, Action::Barrier, std::mem::take(&mut self.current_stage), vec![]));
            self.previous_stage = Some(StepId(self.steps.len() - 1));
        }
    }

    /// Adds a stage with the single step `action`.
    fn add_stage(&mut self, host: Option<&Host>, action: impl Into<Action>) {
        self.end_stage();
        self.add_sequence(host, [action.into()]);
        self.end_stage();
    }

    pub(crate) fn build(self) -> Plan {
        let risks = collect_losses(&self.steps).into_iter().filter(|loss| !loss.requested).collect();
        Plan { steps: self.steps, risks, ..Plan::default() }
    }
}
