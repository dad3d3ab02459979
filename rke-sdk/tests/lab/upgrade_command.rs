//! `rke upgrade`, and its table of removed settings.

use std::collections::BTreeMap;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, iter, thread};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::lab::{ALL_ROLES, CommandOutput, ENCRYPTED, Lab, NO_ADDONS, Profile, get_lab_directory};
use crate::upgrades::{VERSIONS, assert_minor_version};
use crate::workload::wait_for_replicas;

const REMOVED_SETTINGS: &str = include_str!("../../src/checks/upgrade/removed_settings.txt");
const OLD_ROLE: &str = "{apiVersion: rbac.authorization.k8s.io/v1beta1, kind: Role, metadata: {name: reader}}";

/// Stores a deployed release in the format of Helm 3's Secret driver, and creates its object through the old API.
fn create_helm_release(lab: &Lab) {
    let mut encoder = GzEncoder::new(vec![], Compression::default());
    encoder.write_all(json!({"name": "shop", "manifest": OLD_ROLE}).to_string().as_bytes()).unwrap();
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {"name": "sh.helm.release.v1.shop.v1", "labels": {"owner": "helm", "name": "shop", "status": "deployed"}},
        "stringData": {"release": BASE64_STANDARD.encode(encoder.finish().unwrap())},
    });
    fs::write(lab.get_path("release.yml"), format!("---\n{secret}\n---\n{OLD_ROLE}\n")).unwrap();
    lab.run_kubectl("create -f release.yml").expect_success();
}

#[test]
#[ignore = "needs the lab"]
fn upgrade_crosses_three_minors_and_resumes_after_kill() {
    let lab = Lab::with_profile(Profile::Old, 1);
    let version_line = format!("kubernetes_version: \"{}\" # Pinned.", VERSIONS[0]);
    let services = ENCRYPTED.replace("{kube-api", "{kubelet: {extra_args: {chaos-chance: 0}}, kube-api");
    lab.write_config(&[ALL_ROLES], &["# The test cluster.", &version_line, &services, NO_ADDONS]);
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    // The preflight needs Ready Nodes.
    lab.assert_converged(1);
    let containers = lab.list_all_containers();

    lab.run_rke("upgrade --to 1.23").expect_failure("chaos-chance: Kubernetes 1.22 removes this flag");
    lab.edit_config("kubelet: {extra_args: {chaos-chance: 0}}, ", "");
    let original_config = lab.read_file("cluster.yml");
    let list_risks = || {
        let report: Value =
            serde_json::from_str(&lab.run_rke("upgrade --to 1.23 --dry-run -o json").expect_success()).unwrap();
        assert_eq!(report["versions"], json!(VERSIONS[1..4]));
        let risks = report["risks"].as_array().unwrap().iter().filter(|loss| loss["kind"] == "removed-api");
        risks.map(|loss| loss["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(list_risks(), [""; 0], "Kubernetes' own requests need no approval");
    create_helm_release(&lab);
    assert_eq!(list_risks(), ["default/shop", "rbac.authorization.k8s.io/v1beta1/roles"]);
    lab.run_rke("upgrade --to 1.23").expect_failure("--allow removed-api=default/shop");
    assert_eq!((lab.list_all_containers(), lab.read_file("cluster.yml")), (containers, original_config.clone()));

    // Only the second step changes etcd's minor version. The kill leaves the only API server stopped or starting.
    let command = "upgrade --to 1.23 --allow removed-api,dropped-setting";
    let mut child =
        lab.start_rke_until_all(command, &[&format!("upgrade to {} ...", VERSIONS[2]), "restart kube-apiserver ..."]);
    thread::sleep(Duration::from_millis(1500));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(lab.read_file("cluster.yml"), original_config.replace(VERSIONS[0], VERSIONS[2]));

    let output = lab.run_rke(command).expect_success();
    assert!(output.starts_with(&format!("Upgrade: {}\n", VERSIONS[1..4].join(" -> "))), "{output}");
    assert_eq!(lab.read_file("cluster.yml"), original_config.replace(VERSIONS[0], VERSIONS[3]));
    lab.assert_converged(1);
    assert_minor_version(&lab, 1, VERSIONS[3]);
    lab.run_kubectl("get role reader").expect_success();
    let snapshots = lab.run_ssh(1, "ls /opt/rke/etcd-snapshots");
    assert!(snapshots.matches("before-upgrade-").count() >= 3, "{snapshots}");
}

/// The lab has an image only for CoreDNS, so the health check must wait for that add-on and ignore the others.
#[test]
#[ignore = "needs the lab"]
fn upgrade_of_three_hosts_waits_only_for_available_addons() {
    let lab = Lab::with_profile(Profile::Old, 3);
    lab.write_config(&[ALL_ROLES, "etcd,worker", "etcd,worker"], &[&format!("kubernetes_version: {}", VERSIONS[3])]);
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    wait_for_replicas(&lab, "kube-system", "coredns", 1);

    let report = lab.run_rke("upgrade --to 1.25 --dry-run").expect_success();
    assert!(report.contains("warning [dockershim]") && report.contains("daemonset kube-system/canal"), "{report}");
    assert!(!report.contains("Needs approval") && !report.contains("kube-system/coredns,"), "{report}");
    lab.run_rke("upgrade --to 1.24").expect_success();
    lab.run_kubectl("rollout status -n kube-system deployment coredns --timeout=5s").expect_success();
    lab.assert_converged(3);
    assert_minor_version(&lab, 3, VERSIONS[4]);
}

/// Returns the directory of the programs of each Kubernetes minor version that the lab has installed.
fn find_program_directories() -> BTreeMap<u64, PathBuf> {
    let paths = fs::read_dir(get_lab_directory().join("cache/conda")).unwrap().map(|entry| entry.unwrap().path());
    let directories = paths.filter_map(|path| {
        let minor = path.file_name()?.to_str()?.strip_prefix("kubernetes-1.")?.split('.').next()?.parse().ok()?;
        Some((minor, path.join("bin")))
    });
    directories.collect()
}

/// With `--version`, a program parses its flags and exits.
#[test]
#[ignore = "needs the lab"]
fn removed_settings_match_real_programs() {
    let directories = find_program_directories();
    let mut mismatches = vec![];
    let mut run_count = 0;
    for row in REMOVED_SETTINGS.lines().filter(|row| row.starts_with("kube") || row.starts_with("feature-gate")) {
        let [subject, minor, names @ ..] = &row.split(' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let minor: u64 = minor.parse().unwrap();
        let accepting = directories.get(&(minor - 1)).map(|directory| (directory, false));
        let rejecting = directories.range(minor..).next().map(|(_, directory)| (directory, true));
        for (name, (directory, expects_rejection)) in
            names.iter().flat_map(|name| iter::repeat(name).zip(accepting.into_iter().chain(rejecting)))
        {
            let (program, flag, errors) = match *subject {
                "feature-gate" => {
                    ("kube-controller-manager", format!("--feature-gates={name}=true"), &["unrecognized feature"][..])
                }
                "feature-gate-value" => (
                    "kube-controller-manager",
                    format!("--feature-gates={name}"),
                    &["unrecognized feature", "is locked"][..],
                ),
                program => (program, format!("--{name}=1"), &["unknown flag"][..]),
            };
            let output =
                CommandOutput::from(Command::new(directory.join(program)).args([&flag, "--version"]).output().unwrap());
            run_count += 1;
            if errors.iter().any(|error| output.text.contains(error)) != expects_rejection {
                mismatches.push(format!("{subject} {minor} {name} in {}", directory.display()));
            }
        }
    }
    println!("{run_count} runs");
    assert!(run_count > 0 && mismatches.is_empty(), "{mismatches:#?}");
}
