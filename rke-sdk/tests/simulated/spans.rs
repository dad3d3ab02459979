//! The `tracing` spans of operations, hosts and steps.

use std::sync::Arc;

use tracing::Dispatch;
use tracing::subscriber::NoSubscriber;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::hosts::Simulation;
use crate::hosts::docker::UNKNOWN_FLAG;
use crate::{assert_converges, open_cluster};

const ROLES: [&str; 1] = ["etcd, controlplane, worker"];

#[tokio::test]
async fn up_emits_nested_spans_without_secrets() {
    let log_file = tempfile::NamedTempFile::new().unwrap();
    // With a single dispatcher, `tracing` would cache "disabled" for a span that another test's thread reaches first.
    let _second_dispatcher = Dispatch::new(NoSubscriber::default());
    let subscriber =
        tracing_subscriber::fmt().with_span_events(FmtSpan::CLOSE).with_writer(Arc::new(log_file.reopen().unwrap()));
    let _guard = tracing::subscriber::set_default(subscriber.finish());

    let simulation = Simulation::default();
    assert_converges(&simulation, &ROLES, "services: {kubelet: {extra_env: [PASSWORD=secret-marker]}}").await;
    let invalid_settings = format!("services: {{kubelet: {{extra_args: {{{UNKNOWN_FLAG}: secret-marker}}}}}}");
    open_cluster(&simulation, &ROLES, &invalid_settings).up().await.unwrap_err();

    let log = std::fs::read_to_string(log_file.path()).unwrap();
    let host_step = r#"operation{name="apply_up"}:host{address="10.0.0.1"}:step{id="#;
    for expected_parts in [
        [host_step, "kubelet"],
        [host_step, "error_kind=Unhealthy"],
        [r#"operation{name="apply_up"}:step{id="#, "save the final state"],
        [r#"operation{name="prepare_up"}"#, r#"host{address="10.0.0.1"}"#],
        [r#"operation{name="plan"}"#, "close"],
    ] {
        let is_match = |line: &str| expected_parts.iter().all(|part| line.contains(part));
        assert!(log.lines().any(is_match), "no line has {expected_parts:?}:\n{log}");
    }
    assert!(!log.contains("secret-marker") && !log.contains("PRIVATE KEY"), "{log}");
}
