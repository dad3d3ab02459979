//! Checks the losses of an operation against the caller's approvals.

use std::ops::Deref;
use std::str::FromStr;

use super::impact::{DeclaresImpact, collect_losses};
use super::{Loss, RiskKind};
use crate::{Error, ErrorKind, Result};

/// Permission for every [`Loss`] of a kind, or for the one with a given name.
///
/// ```
/// use rke_sdk::UpOptions;
/// use rke_sdk::plan::{Approval, RiskKind};
///
/// let options = UpOptions::default().allow(RiskKind::Addon).allow(Approval::named(RiskKind::Namespace, "shop"));
/// assert_eq!("namespace=shop".parse::<Approval>()?, Approval::named(RiskKind::Namespace, "shop"));
/// # Ok::<(), rke_sdk::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    kind: RiskKind,
    name: Option<String>,
}

/// The caller's approvals.
#[derive(Clone, Debug, Default)]
pub(crate) struct Approvals(Vec<Approval>);

/// Actions that have passed [`Approvals::check_actions`], the only constructor. Every executor requires this type.
pub(crate) struct Approved<'a, A>(&'a [A]);

impl Approval {
    /// Permits only the losses of `kind` whose [name](Loss::name) is `name`.
    pub fn named(kind: RiskKind, name: impl Into<String>) -> Self {
        Self { kind, name: Some(name.into()) }
    }

    /// Whether this approval permits `loss`.
    pub fn covers(&self, loss: &Loss) -> bool {
        self.kind == loss.kind && self.name.as_ref().is_none_or(|name| *name == loss.name)
    }
}

impl From<RiskKind> for Approval {
    fn from(kind: RiskKind) -> Self {
        Self { kind, name: None }
    }
}

impl From<&Loss> for Approval {
    fn from(loss: &Loss) -> Self {
        Self::named(loss.kind, &loss.name)
    }
}

impl FromStr for RiskKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            Error::new(ErrorKind::Config, format!("unknown kind `{name}`; expected one of {}", names.join(", ")))
        })
    }
}

/// Parses `KIND` or `KIND=NAME`.
impl FromStr for Approval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('=') {
            Some((kind, name)) => Ok(Self::named(kind.parse()?, name)),
            None => text.parse::<RiskKind>().map(Into::into),
        }
    }
}

impl Approvals {
    pub(crate) fn add_approval(&mut self, approval: impl Into<Approval>) {
        self.0.push(approval.into());
    }

    /// Fails with [`ErrorKind::Refused`] if `actions` have a loss that is neither requested nor approved.
    pub(crate) fn check_actions<'a, A: DeclaresImpact>(&self, actions: &'a [A]) -> Result<Approved<'a, A>> {
        let mut unapproved = collect_losses(actions);
        unapproved.retain(|loss| !loss.requested && !self.0.iter().any(|approval| approval.covers(loss)));
        if unapproved.is_empty() {
            return Ok(Approved(actions));
        }
        let format_line = |loss: &Loss| format!("\n  {} ({}={})", loss.description, loss.kind.name(), loss.name);
        let lines: String = unapproved.iter().map(format_line).collect();
        let message = format!("nothing was changed, because these losses need approval:{lines}");
        Err(Error::new(ErrorKind::Refused, message).with_unapproved_losses(unapproved))
    }
}

impl<A> Deref for Approved<'_, A> {
    type Target = [A];

    fn deref(&self) -> &[A] {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Impact;

    impl DeclaresImpact for Loss {
        fn impact(&self) -> Impact {
            Impact::Destructive(vec![self.clone()])
        }
    }

    #[test]
    fn approval_covers_only_its_kind_and_name() {
        let losses = [
            Loss::new(RiskKind::Namespace, "shop", "deletes shop"),
            Loss::new(RiskKind::Namespace, "bank", "deletes bank"),
            Loss::new(RiskKind::Host, "10.0.0.1", "cleans the host").with_requested(true),
        ];
        let list_unapproved = |approvals: &[&str]| {
            let approvals = Approvals(approvals.iter().map(|text| text.parse().unwrap()).collect());
            let error = approvals.check_actions(&losses).err();
            error.iter().flat_map(Error::unapproved_losses).map(|loss| loss.name.clone()).collect::<Vec<_>>()
        };
        assert_eq!(list_unapproved(&["volume", "crd=shop", "namespace="]), ["shop", "bank"]);
        assert_eq!(list_unapproved(&["namespace=shop"]), ["bank"]);
        assert_eq!(list_unapproved(&["namespace"]), [""; 0]);
        assert!("namespaces=shop".parse::<Approval>().unwrap_err().to_string().contains("unknown kind `namespaces`"));
    }
}
