//! The integration with the `kube` crate.

mod direct;
mod proxy;

pub(crate) use direct::DirectClient;
