//! Measures an operation's wall time, request count and client CPU time.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tracing::span::{Attributes, Id};
use tracing::{Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

static REQUESTS: AtomicUsize = AtomicUsize::new(0);

/// Counts the spans that the SDKs open for their requests.
struct RequestCounter;

impl<S: Subscriber> Layer<S> for RequestCounter {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.name() == "request" && metadata.target().starts_with("rancher_sdk")
    }

    fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        REQUESTS.fetch_add(1, Relaxed);
    }
}

pub fn install_subscriber() {
    tracing_subscriber::registry().with(RequestCounter).init();
    println!("| Group | Size | Operation | Milliseconds | Of which our CPU | Requests |");
    println!("| --- | --- | --- | --- | --- | --- |");
}

/// Prints one row for each operation.
#[derive(Default)]
pub struct OperationTimer {
    heading: RefCell<String>,
}

impl OperationTimer {
    /// Sets the first cells of the rows that follow.
    pub fn set_heading(&self, heading: String) {
        self.heading.replace(heading);
    }

    pub async fn time<T>(&self, name: &str, operation: impl IntoFuture<Output = T>) -> T {
        REQUESTS.store(0, Relaxed);
        let (start, cpu_at_start) = (Instant::now(), read_thread_cpu_time());
        let outcome = operation.await;
        let [time, cpu] =
            [start.elapsed(), read_thread_cpu_time() - cpu_at_start].map(|time| time.as_secs_f64() * 1000.0);
        println!("| {} | {name} | {time:.0} | {cpu:.0} | {} |", self.heading.borrow(), REQUESTS.load(Relaxed));
        outcome
    }
}

/// Returns zero on systems other than Linux.
fn read_thread_cpu_time() -> Duration {
    let counters = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    Duration::from_nanos(counters.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or(0))
}
