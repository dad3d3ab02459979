//! The connection pools of a transport, one for each Tokio runtime.
//!
//! hyper drives a connection in a task of the runtime that opened it. A request from another runtime that reused the
//! connection would stall while the first runtime is idle, as a current-thread runtime is outside `block_on`.

use std::sync::{Mutex, PoisonError};

use tokio::runtime::{self, Handle};
use tokio::task::JoinHandle;

use super::{Error, ErrorKind, Result};

#[derive(Default)]
pub(super) struct ConnectionPools(Mutex<Vec<RuntimePool>>);

struct RuntimePool {
    runtime_id: runtime::Id,
    client: reqwest::Client,
    /// A task that finishes only when the runtime shuts down.
    sentinel: JoinHandle<()>,
}

impl Drop for RuntimePool {
    fn drop(&mut self) {
        self.sentinel.abort();
    }
}

impl ConnectionPools {
    /// Returns the client of the current runtime, and creates it with `build_client` on first use.
    pub fn get_or_create_client(
        &self,
        build_client: impl FnOnce() -> Result<reqwest::Client>,
    ) -> Result<reqwest::Client> {
        let runtime = Handle::try_current()
            .map_err(|_| Error::new(ErrorKind::InvalidInput, "a request must be sent within a Tokio runtime"))?;
        let mut pools = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pools.retain(|pool| !pool.sentinel.is_finished());
        if let Some(pool) = pools.iter().find(|pool| pool.runtime_id == runtime.id()) {
            return Ok(pool.client.clone());
        }
        let client = build_client()?;
        let sentinel = runtime.spawn(std::future::pending());
        pools.push(RuntimePool { runtime_id: runtime.id(), client: client.clone(), sentinel });
        Ok(client)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn pool_is_reused_per_runtime_and_released_after_shutdown() {
        let (pools, build_count) = (ConnectionPools::default(), Cell::new(0));
        let get_client = || {
            pools.get_or_create_client(|| {
                build_count.set(build_count.get() + 1);
                Ok(reqwest::Client::builder().tls_danger_accept_invalid_certs(true).build().unwrap())
            })
        };
        assert_eq!(get_client().unwrap_err().kind(), ErrorKind::InvalidInput);
        let [first, second] = [(); 2].map(|()| runtime::Builder::new_current_thread().build().unwrap());
        for runtime in [&first, &second, &first, &second] {
            runtime.block_on(async { get_client() }).unwrap();
        }
        assert_eq!(build_count.get(), 2);
        drop(first);
        second.block_on(async { get_client() }).unwrap();
        assert_eq!((build_count.get(), pools.0.lock().unwrap().len()), (2, 1));
    }
}
