//! How the planner compares a host's containers and files.

use tokio::sync::OnceCell;

use super::model::ClusterModel;
use super::{create_config, list_changes};
use crate::ErrorKind;
use crate::config::CheckedConfig;
use crate::host_file::HostFile;
use crate::metadata::Metadata;
use crate::pki::{self, Bundle, rotation};
use crate::plan::paths::CA_PATH;
use crate::plan::{Action, Deploy, DeployMode, Plan};
use crate::render::{Component, ContainerSpec};

const HOST: &str = "10.0.1.1";
const ETCD_KEY: &str = "/etc/kubernetes/ssl/kube-etcd-10-0-1-1-key.pem";

async fn create_model(config: &CheckedConfig) -> ClusterModel {
    static BUNDLE: OnceCell<Bundle> = OnceCell::const_new();
    let bundle =
        BUNDLE.get_or_init(async || pki::ensure_certificates(config, &Bundle::default(), "").await.unwrap()).await;
    let mut model = ClusterModel::default();
    model.certificates = bundle.clone();
    model.run_up(config);
    model
}

fn configure_uid(uid: Option<u32>) -> CheckedConfig {
    create_config(&["ecw"], &uid.map(|uid| format!("services: {{etcd: {{uid: {uid}, gid: 7}}}}")).unwrap_or_default())
}

fn get_spec(model: &mut ClusterModel, component: Component) -> &mut ContainerSpec {
    &mut model.hosts.get_mut(HOST).unwrap().containers.get_mut(&component).unwrap().spec
}

fn find_deploy(plan: &Plan, component: Component) -> &Deploy {
    let deploy = plan.steps.iter().find_map(|step| match &step.action {
        Action::Deploy(deploy) if deploy.component == component => Some(deploy),
        _ => None,
    });
    deploy.unwrap_or_else(|| panic!("no step for {component}:\n{plan}"))
}

fn get_key_uid(files: &[HostFile]) -> Option<u32> {
    files.iter().find(|file| file.path == ETCD_KEY).map(|file| file.uid)
}

#[tokio::test]
async fn etcd_files_stay_readable_during_uid_change() {
    let uids = [None, Some(52034), Some(1000)];
    for (before, after) in uids.into_iter().flat_map(|uid| uids.map(|other| (uid, other))).filter(|(a, b)| a != b) {
        let (mut model, desired) = (create_model(&configure_uid(before)).await, configure_uid(after));
        let plan = model.create_plan(&desired).unwrap();
        for step in &plan.steps {
            model.begin_step(&desired, step);
            model.end_step(&desired, step);
            let files = &model.hosts[HOST].files;
            if let Some(user) = model.find_running_container(HOST, Component::Etcd).unwrap().spec.get_user() {
                assert!(user.starts_with(&format!("{}:", files[ETCD_KEY].uid)), "{before:?} to {after:?}: {step:?}");
                assert_eq!(files[CA_PATH].mode, 0o644, "{before:?} to {after:?}: {step:?}");
            }
        }
        assert_eq!(get_key_uid(&find_deploy(&plan, Component::Etcd).previous_files), before);
        assert_eq!(list_changes(&plan).iter().filter(|change| change.contains("restart")).count(), 1, "{plan}");
        assert_eq!(model.hosts[HOST].files[ETCD_KEY].uid, after.unwrap_or(0));
        model.commit_state(&desired, &plan);
        assert!(model.create_plan(&desired).unwrap().is_empty());
    }
}

#[tokio::test]
async fn interrupted_uid_change_resumes_and_can_roll_back() {
    let (mut model, desired) = (create_model(&configure_uid(Some(52034))).await, configure_uid(Some(1000)));
    model.create_plan(&desired).unwrap().steps.iter().for_each(|step| model.begin_step(&desired, step));
    let plan = model.create_plan(&desired).unwrap();
    let deploy = find_deploy(&plan, Component::Etcd);
    assert_eq!(deploy.mode, DeployMode::ResumeReplace);
    assert_eq!((get_key_uid(&deploy.files), get_key_uid(&deploy.previous_files)), (Some(1000), Some(52034)));
}

#[tokio::test]
async fn changed_file_mode_or_owner_is_reset_without_restart() {
    let config = configure_uid(None);
    let edits: [fn(&mut HostFile); 3] = [|file| file.mode = 0o666, |file| file.uid = 5, |file| file.gid = 5];
    for path in [ETCD_KEY, "/etc/kubernetes/ssl/kubecfg-kube-node.yaml", "/etc/kubernetes/admission.yaml"] {
        for edit in edits {
            let mut model = create_model(&config).await;
            let expected = model.hosts[HOST].files.clone();
            edit(model.hosts.get_mut(HOST).unwrap().files.get_mut(path).unwrap());
            let plan = model.run_up(&config);
            assert!(plan.steps().all(|step| step.container().is_none()), "{plan}");
            assert_eq!(model.hosts[HOST].files, expected);
        }
    }
}

#[test]
fn every_run_option_is_compared() {
    let config = configure_uid(None);
    let plan_edit = |edit: fn(&mut ContainerSpec)| {
        let mut model = ClusterModel::from_config(&config);
        edit(get_spec(&mut model, Component::Kubelet));
        model.create_plan(&config).unwrap().to_string()
    };
    assert!(plan_edit(|spec| spec.user = "5".into()).contains("drop --user=5"));
    assert!(plan_edit(|spec| spec.network_mode = "none".into()).contains("--network=none -> --network=host"));
    assert!(plan_edit(|spec| spec.pid_mode.clear()).contains("add --pid=host"));
    assert!(plan_edit(|spec| spec.restart_policy.clear()).contains("add --restart=always"));
    assert!(plan_edit(|spec| spec.privileged = false).contains("add --privileged=true"));
    assert!(plan_edit(|spec| spec.volumes_from.clear()).contains("add --volumes-from=service-sidekick"));
    assert!(plan_edit(|spec| spec.user = "0".into()).starts_with("No changes"));
}

#[tokio::test]
async fn signing_flag_refers_to_single_certificate_during_ca_rotation() {
    let flags = format!("cluster-signing-cert-file: {CA_PATH}, cluster-signing-kubelet-client-cert-file: {CA_PATH}");
    let config = create_config(&["ecw"], &format!("services: {{kube-controller: {{extra_args: {{{flags}}}}}}}"));
    let mut model = create_model(&config).await;
    for _ in 0..3 {
        model.certificates = rotation::advance_ca_rotation(&config, &model.certificates, "").await.unwrap();
        let plan = model.run_up(&config);
        // A reason with a key of the config would make an interrupted rotation report pending changes.
        assert!(plan.steps().flat_map(|step| step.reasons()).all(|reason| reason.field.is_none()), "{plan}");
        let expected = model.certificates.require_entry(pki::CA).unwrap().certificate_pem.clone();
        let expected = expected.split_inclusive("-----END CERTIFICATE-----").next().unwrap();
        let spec = get_spec(&mut model, Component::KubeControllerManager).clone();
        for flag in ["cluster-signing-cert-file", "cluster-signing-kubelet-client-cert-file"] {
            assert_eq!(model.hosts[HOST].get_file_text(spec.get_flag(flag).unwrap()).unwrap().trim(), expected.trim());
        }
        assert!(model.create_plan(&config).unwrap().is_empty());
    }
    assert_eq!(
        get_spec(&mut model, Component::KubeControllerManager).get_flag("cluster-signing-cert-file"),
        Some(CA_PATH)
    );
}

#[test]
fn snapshot_container_is_replaced_only_if_image_is_outdated() {
    let mut file = configure_uid(None).config().clone();
    file.system_images_mut().alpine = Some("example.com/rke-tools:v0.1.110".into());
    let config = CheckedConfig::new(&file, &Metadata::built_in(), None).unwrap();
    for (version, expected) in [("v0.1.107", &["10.0.1.1: restart etcd-rolling-snapshots"][..]), ("v0.1.108", &[])] {
        let mut model = ClusterModel::from_config(&config);
        get_spec(&mut model, Component::EtcdSnapshots).image = format!("example.com/rke-tools:{version}");
        assert_eq!(list_changes(&model.create_plan(&config).unwrap()), expected);
    }
}

#[test]
fn moved_or_unbound_etcd_data_is_rejected() {
    let configure = |etcd: &str| create_config(&["ecw"], &format!("services: {{etcd: {{{etcd}}}}}"));
    let configure_wal_disk =
        |disk: &str| configure(&format!("extra_args: {{wal-dir: /wal/log}}, extra_binds: ['{disk}:/wal']"));
    for (before, after) in [
        (configure(""), configure_wal_disk("/a")),
        (configure_wal_disk("/a"), configure("")),
        (configure_wal_disk("/a"), configure_wal_disk("/b")),
    ] {
        let error = ClusterModel::from_config(&before).create_plan(&after).unwrap_err();
        assert!(error.kind() == ErrorKind::Refused && error.to_string().contains("etcd's data would move"), "{error}");
    }
    let error = ClusterModel::default().create_plan(&configure("extra_args: {data-dir: /data}")).unwrap_err();
    assert!(error.to_string().contains("would be deleted with the container"), "{error}");
}
