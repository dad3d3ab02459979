//! A problem that a check has found, with its fix.

use std::fmt;

use serde::Serialize;

use crate::config::Diagnostic;
use crate::{Error, Hint};

const MAX_LISTED_NAMES: usize = 5;

/// One problem, with its fix. It contains no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Whether the problem is an error or a warning.
    pub severity: Severity,
    /// The check that found the problem.
    pub check: Check,
    /// The address of the affected host, or `None` for the whole cluster.
    pub host: Option<String>,
    /// The description of the problem.
    pub message: String,
    /// The action that resolves the problem.
    pub fix: String,
    /// The operations that perform the fix. They are not serialized.
    #[serde(skip)]
    pub hints: Vec<Hint>,
}

/// The severity of a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The problem stops `up` or the upgrade, or endangers data now.
    Error,
    /// The problem does not stop `up` or the upgrade.
    Warning,
}

/// The subject of a [`Finding`]. `Display` and `Serialize` give the name in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Check {
    /// The config's validation, and whether a plan can be made for it.
    Config,
    /// Whether the state exists and matches the hosts.
    State,
    /// The SSH connection, host key and login.
    Ssh,
    /// Access to the Docker socket, and Docker's version.
    Docker,
    /// TCP connections between hosts, and ports that other programs use.
    Ports,
    /// Clock skew.
    Clock,
    /// Free disk space and inodes.
    Disk,
    /// Active swap.
    Swap,
    /// Kernel modules, and the network settings that depend on them.
    Kernel,
    /// The cgroup version and controllers.
    Cgroups,
    /// Certificate expiry.
    Certificates,
    /// etcd's quorum, leader, alarms and database size.
    Etcd,
    /// The age and copies of the newest snapshot.
    Snapshot,
    /// The health of the components, the Nodes and the system workloads.
    Health,
    /// An API version that an upgrade removes.
    RemovedApi,
    /// A flag, feature gate or admission plugin that an upgrade removes.
    RemovedSetting,
    /// The removal of PodSecurityPolicy.
    PodSecurityPolicy,
    /// The removal of dockershim.
    Dockershim,
    /// The removal of an in-tree cloud provider.
    CloudProvider,
}

impl Finding {
    pub(crate) fn new(severity: Severity, check: Check, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity, check, host: None, message: message.into(), fix: fix.into(), hints: vec![] }
    }

    pub(crate) fn new_error(check: Check, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Severity::Error, check, message, fix)
    }

    pub(crate) fn new_warning(check: Check, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Severity::Warning, check, message, fix)
    }

    pub(crate) fn from_diagnostic(severity: Severity, check: Check, mut diagnostic: Diagnostic) -> Self {
        let fix = diagnostic.fix.take().unwrap_or_else(|| "correct this setting in the config".into());
        Self::new(severity, check, diagnostic.to_string(), fix)
    }

    /// Creates an error with the message, host and hints of `error`.
    pub(crate) fn from_error(check: Check, error: &Error, fix: impl Into<String>) -> Self {
        let host = error.host().map(str::to_owned);
        let message = format!("{:#}", error.clone().without_host(host.as_deref().unwrap_or_default()));
        Self { host, hints: error.hints().into_iter().cloned().collect(), ..Self::new_error(check, message, fix) }
    }

    /// Converts the error from validating or planning a config, to one finding for each of its diagnostics if it has any.
    pub(crate) fn from_plan_error(error: &Error) -> Vec<Self> {
        let to_finding =
            |diagnostic: &Diagnostic| Self::from_diagnostic(Severity::Error, Check::Config, diagnostic.clone());
        match (error.diagnostics(), error.kind()) {
            (diagnostics, _) if !diagnostics.is_empty() => diagnostics.into_iter().map(to_finding).collect(),
            (_, crate::ErrorKind::State) => vec![Self::from_error(Check::State, error, "restore or rebuild the state")],
            _ => vec![Self::from_error(Check::Config, error, "resolve this error, which stops every run")],
        }
    }

    pub(crate) fn with_host(self, address: &str) -> Self {
        Self { host: Some(address.to_owned()), ..self }
    }

    pub(crate) fn with_hint(mut self, hint: Hint) -> Self {
        self.hints.push(hint);
        self
    }

    /// Whether the severity is [`Severity::Error`].
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Sorts errors first, and then by check and host.
pub(crate) fn sort_findings(findings: &mut [Finding]) {
    findings.sort_by(|a, b| (a.severity, a.check, &a.host).cmp(&(b.severity, b.check, &b.host)));
}

/// Joins the first few of `names`, and counts the rest.
pub(crate) fn format_names<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let listed: Vec<_> = names.by_ref().take(MAX_LISTED_NAMES).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => listed.join(", "),
        remaining_count => format!("{} and {remaining_count} more", listed.join(", ")),
    }
}

/// Writes each finding, and then their counts. Findings that differ only in their host are written once.
pub(crate) fn write_findings(formatter: &mut fmt::Formatter<'_>, findings: &[Finding]) -> fmt::Result {
    let mut groups: Vec<Vec<&Finding>> = vec![];
    let mut group_indexes = std::collections::HashMap::new();
    for finding in findings {
        let index = *group_indexes.entry((finding.check, &finding.message, &finding.fix)).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(finding);
    }
    for group in groups {
        let Finding { severity, check, message, fix, .. } = group[0];
        let hosts = format_names(group.iter().filter_map(|finding| finding.host.as_ref()));
        let separator = if hosts.is_empty() { "" } else { ": " };
        writeln!(formatter, "{severity} [{check}] {hosts}{separator}{message}\n  fix: {fix}")?;
    }
    let error_count = findings.iter().filter(|finding| finding.is_error()).count();
    write!(formatter, "Errors: {error_count}. Warnings: {}.", findings.len() - error_count)
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Prints the host and the message.
impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(formatter, "host {host}: "))?;
        formatter.write_str(&self.message)
    }
}
