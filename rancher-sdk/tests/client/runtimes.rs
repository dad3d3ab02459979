//! One client in several Tokio runtimes.

use tokio::runtime::{Builder, Runtime};

use crate::*;

fn create_runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn client_sends_requests_while_another_runtime_is_idle() {
    let [first, second] = [create_runtime(), create_runtime()];
    let mock = first.block_on(MockRancher::start());
    // Without retries, a request that stalls on the idle runtime's connection fails at its timeout.
    let client = Client::builder(mock.url()).token(mock.token()).retry(RetryPolicy::none()).build().unwrap();
    let clusters = client.api::<Cluster>();
    for runtime in [&first, &second, &first, &second] {
        runtime.block_on(clusters.get("local")).unwrap();
    }
    drop(first);
    second.block_on(client.api().create(&build_local_project("shop"))).unwrap();
}
