//! Mistakes in a config file or working directory must not destroy data without approval.

use std::fs;

use crate::lab::{
    ALL_ROLES, CommandOutput, ENCRYPTED, Lab, NO_ADDONS, STATE_FILE, VERSION_1_30, VERSION_1_31, create_cluster,
    get_address, wait_until,
};

const PREFIX_PATH: &str = "prefix_path: /opt/rke";

fn is_secret_encrypted(lab: &Lab) -> bool {
    lab.run_ssh(1, "docker exec etcd etcdctl get /registry/secrets/default/marker | grep -ac k8s:enc:aescbc || true")
        == "1"
}

fn copy_file(lab: &Lab, source: &str, destination: &str) {
    fs::copy(lab.get_path(source), lab.get_path(destination)).unwrap();
}

#[test]
#[ignore = "needs the lab"]
fn ci_config_and_directory_mistakes_destroy_no_data() {
    let lab = Lab::with_hosts(2);
    lab.write_config(&[ALL_ROLES, "worker"], &[VERSION_1_31, NO_ADDONS, ENCRYPTED, PREFIX_PATH]);
    lab.edit_config("hostname_override: host2, ", "");
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    let containers = lab.list_all_containers();

    check_typo_keeps_encryption(&lab);
    check_wrong_address_keeps_worker(&lab);
    check_stale_checkout_is_rejected(&lab);
    check_remove_needs_approval(&lab);
    assert_eq!(lab.list_all_containers(), containers);
    assert!(is_secret_encrypted(&lab));
    lab.assert_converged(2);

    // `remove` cleans the paths that the running cluster uses, not those in the config file.
    let state = lab.read_file(STATE_FILE);
    lab.edit_config(PREFIX_PATH, "");
    let removal = lab.run_rke("remove --force");
    assert!([1, 2].iter().all(|&host| removal.text.contains(&format!("host {} loses", get_address(host)))));
    removal.expect_success();
    assert_eq!(lab.run_ssh(1, "find /opt/rke/etc/kubernetes /opt/rke/var/lib/etcd -type f"), "");
    let mut files =
        fs::read_dir(lab.get_path("")).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap_or_default());
    assert!(
        !lab.get_path(STATE_FILE).exists() && files.any(|content| content == state.as_bytes()),
        "no copy of the state"
    );
}

fn check_typo_keeps_encryption(lab: &Lab) {
    let misspelt = ENCRYPTED.replace("secrets_", "secret_");
    lab.edit_config(ENCRYPTED, &misspelt);
    lab.run_rke("up").expect_failure("secrets_encryption_config");
    lab.edit_config(&misspelt, "services: {}");
    let plan = lab.run_rke("plan").expect_success();
    assert!(plan.contains("take a snapshot before the encryption change"), "{plan}");
    lab.run_rke("up").expect_failure("--allow encryption=secrets");
    lab.edit_config("services: {}", ENCRYPTED);
}

fn check_wrong_address_keeps_worker(lab: &Lab) {
    let (correct, mistyped) = (format!("{},", get_address(2)), format!("{}2,", get_address(2)));
    lab.edit_config(&correct, &mistyped);
    lab.run_rke("up").expect_failure(&format!("the added host {}2 is unreachable", get_address(2)));
    assert_eq!(
        lab.run_kubectl(&format!("get node {} -o jsonpath={{.spec.unschedulable}}", get_address(2))).expect_success(),
        ""
    );
    lab.edit_config(&mistyped, &correct);
    lab.run_rke("up").expect_success();
}

fn check_stale_checkout_is_rejected(lab: &Lab) {
    copy_file(lab, "cluster.yml", "stale.yml");
    copy_file(lab, STATE_FILE, "stale.rkestate");
    lab.edit_config("host1,", "host1, labels: {tier: gold},");
    lab.run_rke("up").expect_success();
    let error = lab.run_rke("up --config stale.yml").expect_failure("rke util get-state-file");
    assert!(error.contains("labels"), "{error}");
    assert_eq!(lab.run_kubectl("get nodes -l tier=gold -o name").expect_success(), "node/host1");
    let report = lab.run_rke("util get-state-file --config stale.yml").expect_success();
    assert!(report.contains("labels"), "{report}");
}

fn check_remove_needs_approval(lab: &Lab) {
    lab.run_rke("remove").expect_failure("not a terminal");
    let local_removal =
        lab.create_rke_command("remove --local --force").env("DOCKER_HOST", lab.get_path("absent.sock")).output();
    CommandOutput::from(local_removal.unwrap()).expect_failure(&format!("--allow unlisted-host={}", get_address(1)));

    // A copied directory whose file names another host.
    fs::write(
        lab.get_path("copy.yml"),
        lab.read_file("cluster.yml").replace(&get_address(1), &format!("{}2", get_address(1))),
    )
    .unwrap();
    copy_file(lab, STATE_FILE, "copy.rkestate");
    lab.run_rke("remove --force --config copy.yml")
        .expect_failure(&format!("--allow unlisted-host={}", get_address(1)));

    // A copied file with no state, and also without its prefix path.
    fs::write(lab.get_path("stateless.yml"), lab.read_file("cluster.yml").replace(PREFIX_PATH, "")).unwrap();
    let approval = format!("--allow unknown-cluster={}", get_address(2));
    let error =
        lab.run_rke(&format!("remove --force --config stateless.yml {approval}")).expect_failure("need approval");
    assert!(error.ends_with(&format!("pass --allow unknown-cluster={}\n", get_address(1))), "{error}");
}

#[test]
#[ignore = "needs the lab"]
fn drain_respects_budgets_for_renamed_and_removed_nodes() {
    let roles = ["etcd,controlplane", "worker"];
    let lab =
        create_cluster(&roles, 2, &[VERSION_1_31, NO_ADDONS, "upgrade_strategy: {node_drain_input: {timeout: 7}}"]);
    let list_pods = || lab.run_kubectl("get pods -A -o jsonpath={..phase},{..nodeName}").expect_success();
    lab.run_kubectl("create namespace shop").expect_success();
    wait_until("the default service account exists", || lab.run_kubectl("-n shop get sa default").code == Some(0));
    lab.run_kubectl("-n shop run till --image=rancher/mirrored-pause:3.7 --labels=app=till").expect_success();
    lab.run_kubectl("-n shop create poddisruptionbudget till --selector=app=till --min-available=1").expect_success();
    wait_until("the pod runs", || list_pods() == "Running,host2");

    let config = lab.read_file("cluster.yml");
    lab.write_config(&roles[..1], &[VERSION_1_31, NO_ADDONS, "upgrade_strategy: {node_drain_input: {timeout: 7}}"]);
    let error = lab.run_rke("up").expect_failure("PodDisruptionBudget shop/till");
    assert!(error.contains("after 7s") && error.contains("Node host2 stays in the cluster, cordoned"), "{error}");
    fs::write(lab.get_path("cluster.yml"), config).unwrap();
    lab.run_rke("up").expect_success();

    lab.run_kubectl("label node host2 rack=seven").expect_success();
    lab.run_kubectl("cordon host2").expect_success();
    lab.edit_config("host2,", "renamed,");
    lab.run_rke("up").expect_failure("PodDisruptionBudget shop/till");
    assert_eq!(list_pods(), "Running,host2");

    // The API server rejects evictions in a terminating namespace, and the drain must wait for it instead.
    lab.edit_config("timeout: 7", "timeout: 120");
    lab.run_kubectl("delete namespace shop --wait=false").expect_success();
    lab.run_rke("up").expect_success();
    let inherited = lab
        .run_kubectl("get nodes -l rack=seven -o jsonpath={..metadata.name},{..spec.unschedulable}")
        .expect_success();
    assert_eq!(inherited, "renamed,true");
    lab.run_kubectl("uncordon renamed").expect_success();
    lab.assert_converged(2);

    // A host that was removed while it was down registers again.
    lab.run_script(&["halt", "2"]).expect_success();
    lab.write_config(&roles[..1], &[VERSION_1_31, NO_ADDONS]);
    lab.run_rke("up").expect_success();
    lab.run_script(&["boot", "2"]).expect_success();
    wait_until("the plan names the node", || lab.run_rke("plan").expect_success().contains("Unknown node: renamed"));
}

#[test]
#[ignore = "needs the lab"]
fn ci_restore_applies_no_pending_edit_without_approval() {
    let lab = create_cluster(&[ALL_ROLES], 1, &[VERSION_1_31, NO_ADDONS, ENCRYPTED]);
    lab.run_rke("etcd snapshot-save --name one").expect_success();
    let containers = lab.list_all_containers();
    for (settings, expected_error) in [
        ([VERSION_1_30, NO_ADDONS, ENCRYPTED], "--allow downgrade"),
        ([VERSION_1_31, NO_ADDONS, ""], "--allow encryption=secrets"),
        ([VERSION_1_31, NO_ADDONS, &format!("{ENCRYPTED}\n{PREFIX_PATH}")], "prefix_path changes"),
    ] {
        lab.write_config(&[ALL_ROLES], &settings);
        lab.run_rke("etcd snapshot-restore --name one").expect_failure(expected_error);
    }
    assert_eq!(lab.list_all_containers(), containers);

    // After a killed restore the cluster's copy of the state is the snapshot's, which must not stop `up`.
    lab.write_config(&[ALL_ROLES], &[VERSION_1_31, NO_ADDONS, ENCRYPTED]);
    lab.edit_config("host1,", "host1, labels: {tier: gold},");
    lab.kill_rke("etcd snapshot-restore --name one", "create kube-apiserver: done", 0);
    lab.run_rke("up").expect_success();
    assert!(is_secret_encrypted(&lab));
    lab.assert_converged(1);
}
