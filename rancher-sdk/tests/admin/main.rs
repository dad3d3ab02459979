//! Tests charts, drivers, authentication providers and the first login against the mock.

mod charts;
mod drivers;
mod server;

use std::time::Duration;

use rancher_sdk::Wait;

fn build_wait() -> Wait {
    Wait::new(Duration::from_secs(120)).with_poll_interval(Duration::from_millis(1), Duration::from_millis(20))
}
