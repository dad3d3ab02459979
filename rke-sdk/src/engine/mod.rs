//! Reconciles a cluster with its config.
//!
//! A [`Session`] loads the state and connects to the hosts. `observe` inspects the hosts, `verify` checks that they run
//! the cluster in the state, `crate::plan` computes a graph of steps without I/O, and `apply` executes the graph.
//! `converge` runs these phases in order.

pub(crate) mod apply;
pub(crate) mod cleanup;
mod context;
pub(crate) mod converge;
pub(crate) mod etcd_status;
mod events;
pub(crate) mod health;
pub(crate) mod host_access;
pub(crate) mod hosts;
pub(crate) mod lock;
mod objects;
pub(crate) mod observe;
mod options;
mod outputs;
pub(crate) mod running_state;
pub(crate) mod session;
pub(crate) mod snapshot_inventory;
pub(crate) mod snapshot_search;
pub(crate) mod snapshot_store;
pub(crate) mod spans;
pub(crate) mod stale_state;
pub(crate) mod verify;
pub(crate) mod waiting;

pub(crate) use self::context::ClusterContext;
pub use self::events::{Activity, Event};
pub use self::options::UpOptions;
pub use self::outputs::{HostOutput, Outputs};
pub(crate) use self::session::Session;
