//! The impact of an action on the cluster.

use super::Loss;

/// The most severe consequence of an action for the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Impact {
    /// Nothing stops, and nothing is lost.
    None,
    /// A component or a pod restarts.
    Restart,
    /// Data or protection is lost.
    Destructive(Vec<Loss>),
}

/// An executable action, which must pass [`Approvals::check_actions`](super::Approvals::check_actions).
pub(crate) trait DeclaresImpact {
    /// Implement this as an exhaustive `match` with no default arm, so that a new action must be classified.
    fn impact(&self) -> Impact;
}

impl Impact {
    /// Returns `Destructive` if there are `losses`, and otherwise `self`.
    pub(crate) fn with_losses(self, losses: &[Loss]) -> Self {
        if losses.is_empty() { self } else { Self::Destructive(losses.into()) }
    }

    /// Returns the losses, which are empty unless the impact is destructive.
    pub fn into_losses(self) -> Vec<Loss> {
        match self {
            Self::None | Self::Restart => vec![],
            Self::Destructive(losses) => losses,
        }
    }

    pub(super) fn as_str(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Restart => "restart",
            Self::Destructive(_) => "destructive",
        }
    }
}

/// Returns the distinct losses of `actions`, in order.
pub(crate) fn collect_losses<'a, A: DeclaresImpact + 'a>(actions: impl IntoIterator<Item = &'a A>) -> Vec<Loss> {
    let mut seen = std::collections::HashSet::new();
    let losses = actions.into_iter().flat_map(|action| action.impact().into_losses());
    losses.filter(|loss| seen.insert((loss.kind, loss.name.clone(), loss.description.clone()))).collect()
}
