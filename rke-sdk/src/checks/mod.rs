//! The checks of [`Cluster::doctor`](crate::Cluster::doctor) and of an upgrade's preflight, and their reports.
//!
//! Each check is a pure function from collected facts to [`Finding`]s. `operations` collects the facts.

pub(crate) mod doctor;
mod finding;
pub(crate) mod health;
pub(crate) mod upgrade;

pub use self::doctor::DoctorReport;
pub(crate) use self::finding::format_names;
pub use self::finding::{Check, Finding, Severity};
pub use self::upgrade::UpgradeReport;
