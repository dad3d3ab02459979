//! Upgrades across several minor versions: their order, their checks, and the edits of the config file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rke_sdk::config::ConfigFile;
use rke_sdk::metadata::Metadata;
use rke_sdk::plan::RiskKind;
use rke_sdk::{CancellationToken, Cluster, ErrorKind, Event, UpOptions};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::NO_ADDONS;
use crate::hosts::Simulation;
use crate::hosts::docker::UNKNOWN_FLAG;
use crate::hosts::etcd::EtcdEvent;

const VERSIONS: [&str; 4] = ["v1.28.14-rancher1-1", "v1.29.9-rancher1-1", "v1.30.5-rancher1-1", "v1.31.1-rancher1-1"];
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/kube-system/deployments";

/// A cluster at the first of [`VERSIONS`], with its config in a file.
struct Fixture {
    simulation: Simulation,
    file: NamedTempFile,
}

fn format_config(version: &str, settings: &str) -> String {
    format!(
        "# Created with {}.\nkubernetes_version:  '{version}'  # Pinned.\nnodes:
- {{address: 10.0.0.1, user: root, role: [etcd, controlplane]}}
- {{address: 10.0.0.2, user: root, role: [worker]}}\n{NO_ADDONS}\n{settings}",
        VERSIONS[0]
    )
}

impl Fixture {
    async fn start(settings: &str) -> Self {
        let fixture = Self { simulation: Simulation::default(), file: NamedTempFile::new().unwrap() };
        fs::write(&fixture.file, format_config(VERSIONS[0], settings)).unwrap();
        fixture.open_cluster().up().await.unwrap();
        fixture.simulation.lock_etcd().take_events();
        fixture
    }

    fn open_cluster(&self) -> Cluster {
        let create_table =
            |get_value: fn(&str) -> Value| Value::from_iter(VERSIONS.map(|version| (version, get_value(version))));
        let data = json!({
            "RKEDefaultK8sVersions": {"default": VERSIONS[3]},
            "K8sVersionRKESystemImages": create_table(|version| json!(Metadata::built_in().images(version).unwrap())),
            "K8sVersionServiceOptions": create_table(|_| json!({"kubelet": {"v": "2"}})),
            "K8sVersionedTemplates": {"templateKeys": {}},
        });
        let metadata = Metadata::from_json(data.to_string().as_bytes()).unwrap();
        self.simulation.open_cluster(ConfigFile::read(&self.file).unwrap(), &metadata.into())
    }

    fn count_snapshots(&self) -> usize {
        self.simulation.lock_etcd().take_events().iter().filter(|event| **event == EtcdEvent::Snapshot).count()
    }

    #[track_caller]
    fn assert_file(&self, version: &str, settings: &str) {
        assert_eq!(fs::read_to_string(&self.file).unwrap(), format_config(version, settings));
    }
}

#[tokio::test]
async fn upgrade_applies_each_minor_with_snapshot_and_health_check() {
    let fixture = Fixture::start("").await;
    fs::set_permissions(&fixture.file, fs::Permissions::from_mode(0o640)).unwrap();
    let activities = Arc::new(Mutex::new(vec![]));
    let recorded = activities.clone();
    let cluster = fixture.open_cluster().on_event(move |event| match event {
        Event::Finished(activity, _) if VERSIONS.iter().any(|version| activity.description.ends_with(version)) => {
            recorded.lock().unwrap().push(activity.description.clone());
        }
        _ => {}
    });
    tokio::spawn(cluster.upgrade("1.31")).await.unwrap().unwrap();

    let expected = VERSIONS[1..]
        .iter()
        .flat_map(|version| [format!("upgrade to {version}"), format!("check the health of {version}")]);
    assert_eq!(*activities.lock().unwrap(), expected.collect::<Vec<_>>());
    assert_eq!(fixture.count_snapshots(), 3);
    fixture.assert_file(VERSIONS[3], "");
    assert_eq!(fs::metadata(&fixture.file).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(fixture.open_cluster().plan().await.unwrap().is_empty());

    cluster.upgrade("1.31").await.unwrap();
    assert_eq!(fixture.count_snapshots(), 0);
    assert_eq!(cluster.upgrade("1.30").await.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn cancelled_upgrade_leaves_file_at_running_api_server_and_resumes() {
    for (last_activity, expected_version) in [("save the state", VERSIONS[0]), ("restart kube-apiserver", VERSIONS[1])]
    {
        let (fixture, token) = (Fixture::start("").await, CancellationToken::new());
        let cluster = fixture.open_cluster().with_cancellation(token.clone()).on_event(move |event| {
            if matches!(event, Event::Finished(activity, _) if activity.description.starts_with(last_activity)) {
                token.cancel();
            }
        });
        assert_eq!(cluster.upgrade("1.31").await.unwrap_err().kind(), ErrorKind::Cancelled);
        fixture.assert_file(expected_version, "");
        assert_eq!(fixture.open_cluster().plan().await.unwrap().risks(), []);

        fixture.open_cluster().upgrade("1.31").await.unwrap();
        fixture.assert_file(VERSIONS[3], "");
        assert!(fixture.open_cluster().plan().await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn rolled_back_step_stops_upgrade_and_restores_file() {
    let fixture = Fixture::start("").await;
    let settings = format!("services: {{kube-api: {{extra_args: {{{UNKNOWN_FLAG}: 1}}}}}}");
    fs::write(&fixture.file, format_config(VERSIONS[0], &settings)).unwrap();
    assert_eq!(fixture.open_cluster().upgrade("1.31").await.unwrap_err().kind(), ErrorKind::Unhealthy);
    fixture.assert_file(VERSIONS[0], &settings);
    assert_eq!(fixture.count_snapshots(), 1);
}

#[tokio::test]
async fn problem_in_last_version_prevents_first_step() {
    let settings = "services: {kubelet: {extra_args: {keep-terminated-pod-volumes: true}}}";
    let fixture = Fixture::start(settings).await;
    let error = fixture.open_cluster().upgrade("1.31").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Refused && error.to_string().contains("1.31 removes this flag"), "{error}");
    fixture.assert_file(VERSIONS[0], settings);

    // Removing the flag is a loss of the first step's plan, and the client is one of the preflight.
    fs::write(&fixture.file, format_config(VERSIONS[0], "")).unwrap();
    let labels = r#"group="flowcontrol.apiserver.k8s.io",resource="flowschemas",verb="PUT",version="v1beta2""#;
    fixture.simulation.lock_api_server().set_response("/metrics", format!("apiserver_request_total{{{labels}}} 1"));
    let error = fixture.open_cluster().upgrade("1.31").await.unwrap_err();
    let kinds: Vec<_> = error.unapproved_losses().iter().map(|loss| loss.kind).collect();
    assert_eq!(kinds, [RiskKind::DroppedSetting, RiskKind::RemovedApi]);
    assert_eq!(fixture.count_snapshots(), 0);

    let options = kinds.into_iter().fold(UpOptions::default(), UpOptions::allow);
    fixture.open_cluster().prepare_upgrade("1.31", options).await.unwrap().apply().await.unwrap();
    fixture.assert_file(VERSIONS[3], "");
}

#[tokio::test]
async fn workload_that_becomes_unavailable_stops_upgrade() {
    let fixture = Fixture::start("").await;
    let set_available_count = |count: u32| {
        let status = json!({"updatedReplicas": 1, "availableReplicas": count});
        let deployment =
            json!({"metadata": {"namespace": "kube-system", "name": "dns"}, "spec": {"replicas": 1}, "status": status});
        fixture.simulation.lock_api_server().set_response(DEPLOYMENTS, json!({"items": [deployment]}));
    };
    set_available_count(1);
    let prepared = fixture.open_cluster().prepare_upgrade("1.31", UpOptions::default()).await.unwrap();
    set_available_count(0);
    let error = prepared.with_health_timeout(Duration::from_secs(1)).apply().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Timeout && error.to_string().contains("kube-system/dns"), "{error}");
    fixture.assert_file(VERSIONS[1], "");
}
