//! Recovery from a lost state file, expired certificates and lost etcd data.

use std::fs;

use rcgen::{CertificateParams, CertificateSigningRequestParams, Issuer, KeyPair, date_time_ymd};
use serde_json::Value;

use crate::api_monitor::assert_api_stays_up;
use crate::lab::{
    ALL_ROLES, ENCRYPTED, KUBECONFIG_FILE, Lab, NO_ADDONS, STATE_FILE, VERSION_1_30, VERSION_1_31, create_cluster,
};

const SNAPSHOTS: &str = "/opt/rke/etcd-snapshots";

fn read_state(lab: &Lab) -> Value {
    serde_json::from_str(&lab.read_file(STATE_FILE)).unwrap()
}

fn get_pem(state: &Value, name: &str, part: &str) -> String {
    state["currentState"]["certificatesBundle"][name][part].as_str().unwrap().into()
}

fn delete_local_files(lab: &Lab) {
    [STATE_FILE, KUBECONFIG_FILE].iter().for_each(|file| fs::remove_file(lab.get_path(file)).unwrap());
}

#[test]
#[ignore = "needs the lab"]
fn ci_missing_corrupt_or_stale_state_is_rebuilt_from_hosts() {
    let lab = create_cluster(&[ALL_ROLES], 1, &[VERSION_1_30, NO_ADDONS, ENCRYPTED]);
    let stale = lab.read_file(STATE_FILE);
    lab.run_rke("cert rotate --service kube-scheduler").expect_success();
    let (valid_state, containers) = (lab.read_file(STATE_FILE), lab.list_all_containers());
    for invalid_state in [Some(&stale[..]), Some(&valid_state[..valid_state.len() / 2]), None] {
        delete_local_files(&lab);
        invalid_state.into_iter().for_each(|invalid_state| fs::write(lab.get_path(STATE_FILE), invalid_state).unwrap());
        lab.run_rke("up").expect_failure("rke util get-state-file");
        assert_eq!(lab.run_rke("util get-state-file").expect_success().contains(".bak"), invalid_state.is_some());
        assert!(lab.read_file(STATE_FILE) == valid_state);
    }
    assert_eq!(lab.list_all_containers(), containers);

    // Without the API or a version in the config, the state is rebuilt from the hosts' files and containers alone.
    delete_local_files(&lab);
    lab.edit_config(VERSION_1_30, "");
    // A leader that loses its lease during the pause exits and is started again by Docker, so only IDs are compared.
    let list_container_ids = || lab.run_ssh(1, "docker ps -aq --no-trunc | sort");
    let container_ids = list_container_ids();
    lab.run_ssh(1, "docker pause kube-apiserver");
    lab.run_rke("util get-state-file").expect_success();
    lab.run_ssh(1, "docker unpause kube-apiserver");
    let (old, new) = (serde_json::from_str(&valid_state).unwrap(), read_state(&lab));
    assert!(get_pem(&old, "kube-ca", "keyPEM") == get_pem(&new, "kube-ca", "keyPEM"));
    assert!(old["currentState"]["encryptionConfig"] == new["currentState"]["encryptionConfig"]);
    lab.run_rke("up").expect_success();
    assert_eq!(list_container_ids(), container_ids);
    lab.assert_converged(1);
}

#[test]
#[ignore = "needs the lab"]
fn ci_restore_verifies_archive_and_needs_no_other_file() {
    let addon = "addons: '{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped-since}}'";
    let lab = create_cluster(&[ALL_ROLES], 1, &[VERSION_1_31, NO_ADDONS, ENCRYPTED, addon]);
    lab.run_rke("etcd snapshot-save --name one").expect_success();
    lab.edit_config(addon, "");
    assert!(lab.run_rke("status").expect_success().contains("Last snapshot:       one at "));
    lab.run_kubectl("delete secret marker").expect_success();

    let containers = lab.list_all_containers();
    lab.run_ssh(
        1,
        &format!("cd {SNAPSHOTS}; cp one.zip bad.zip; printf damage | dd of=bad.zip bs=1 seek=9000 conv=notrunc"),
    );
    lab.run_rke("etcd snapshot-restore --name bad").expect_failure("the archive is corrupt");
    lab.run_rke("etcd snapshot-restore --name absent").expect_failure("not found");
    assert_eq!(lab.list_all_containers(), containers);

    lab.kill_rke("etcd snapshot-restore --name one", "replace etcd's data with the snapshot", 0);
    assert!(lab.run_ssh(1, &format!("ls {SNAPSHOTS}")).contains("before-restore-"));
    lab.run_ssh(1, "docker ps -aq | xargs -r docker rm -f; rm -rf /var/lib/etcd /etc/kubernetes");
    delete_local_files(&lab);
    lab.run_rke("etcd snapshot-restore --name one").expect_success();
    // A restore removes no add-on.
    lab.run_kubectl("get -n kube-system configmap dropped-since").expect_success();
    lab.run_rke("up --allow addon").expect_success();
    lab.assert_converged(1);
}

/// Signs each request from `rke cert generate-csr`. The certificates expire on January 1 of `year`.
fn sign_requests(lab: &Lab, year: i32, authority: impl Fn(&str) -> [String; 2]) -> Vec<(String, String)> {
    let requests = lab.run_rke("cert generate-csr").expect_success();
    let sign = |path: &str| {
        let name = path.strip_prefix("cluster_certs/").unwrap().strip_suffix("-csr.pem").unwrap();
        let [ca, key] =
            authority(if name.ends_with("proxy-client") { "kube-apiserver-requestheader-ca" } else { "kube-ca" });
        let mut request = CertificateSigningRequestParams::from_pem(&lab.read_file(path)).unwrap();
        request.params.not_after = date_time_ymd(year, 1, 1);
        let issuer = Issuer::from_ca_cert_pem(&ca, KeyPair::from_pem(&key).unwrap()).unwrap();
        (name.to_owned(), request.signed_by(&issuer).unwrap().pem())
    };
    requests.lines().map(sign).collect()
}

#[test]
#[ignore = "needs the lab"]
fn rotation_works_with_every_leaf_expired() {
    let lab = create_cluster(&[ALL_ROLES, "etcd"], 2, &[VERSION_1_31, NO_ADDONS]);
    let mut state = read_state(&lab);
    fs::create_dir(lab.get_path("cluster_certs")).unwrap();
    for name in state["currentState"]["certificatesBundle"].as_object().unwrap().keys() {
        fs::write(lab.get_path(&format!("cluster_certs/{name}-key.pem")), get_pem(&state, name, "keyPEM")).unwrap();
    }
    for (name, expired) in
        sign_requests(&lab, 2001, |ca| ["certificatePEM", "keyPEM"].map(|part| get_pem(&state, ca, part)))
    {
        for host in [1, 2] {
            lab.run_ssh(
                host,
                &format!("cd /etc/kubernetes/ssl; [ ! -e {name}.pem ] || printf %s '{expired}' > {name}.pem"),
            );
        }
        for section in ["desiredState", "currentState"] {
            state[section]["certificatesBundle"][&name]["certificatePEM"] = expired.clone().into();
        }
    }
    fs::write(lab.get_path(STATE_FILE), state.to_string()).unwrap();
    lab.run_ssh(2, "docker restart -t 0 etcd");
    lab.run_ssh(1, "docker restart -t 0 etcd kube-apiserver");
    lab.run_rke("cert check").expect_failure("9 of the certificates");
    lab.run_rke("doctor").expect_failure("error [certificates] expired");
    assert_ne!(lab.run_kubectl("get nodes").code, Some(0));

    // A downgrade, a flag and a host's removal are pending in the file, and the rotation must apply none of them.
    lab.write_config(&[ALL_ROLES], &[VERSION_1_30, NO_ADDONS, "services: {kubelet: {extra_args: {max-pods: 120}}}"]);
    lab.run_rke("cert rotate").expect_success();
    lab.write_config(&[ALL_ROLES, "etcd"], &[VERSION_1_31, NO_ADDONS]);
    lab.run_rke("cert check").expect_success();
    lab.assert_converged(2);

    // Host 2 becomes a worker with another CA, which simulates a mistyped address.
    lab.run_rke("etcd snapshot-save --name one").expect_success();
    let foreign_ca = lab.run_ssh(1, "cat /etc/kubernetes/ssl/kube-apiserver-requestheader-ca.pem");
    lab.run_ssh(2, &format!("echo '{foreign_ca}' >/etc/kubernetes/ssl/kube-ca.pem"));
    lab.write_config(&[ALL_ROLES, "worker"], &[VERSION_1_31, NO_ADDONS]);
    let containers = lab.list_all_containers();
    lab.run_rke("etcd snapshot-restore --name one").expect_failure("the host belongs to a cluster with another CA");
    assert_eq!(lab.list_all_containers(), containers);
}

#[test]
#[ignore = "needs the lab"]
fn api_stays_up_during_certificate_and_ca_rotation() {
    let lab = create_cluster(&[ALL_ROLES; 3], 3, &[VERSION_1_31, NO_ADDONS]);
    let first = read_state(&lab);
    assert_api_stays_up(&lab, &[1, 2, 3], || _ = lab.run_rke("cert rotate").expect_success());
    let second = read_state(&lab);
    for (name, is_new) in
        [("kube-ca", false), ("kube-service-account-token", false), ("kube-node", true), ("kube-admin", true)]
    {
        assert_eq!(get_pem(&first, name, "keyPEM") != get_pem(&second, name, "keyPEM"), is_new, "{name}");
    }

    // The old CA signed the monitor's client certificate, so the monitor works only until the third restart round.
    assert_api_stays_up(&lab, &[1, 2, 3], || {
        lab.kill_rke("cert rotate --rotate-ca", "restart the system pods", 20_000)
    });
    lab.run_rke("cert rotate --rotate-ca").expect_success();
    let ca = get_pem(&read_state(&lab), "kube-ca", "certificatePEM");
    assert!(ca.matches("BEGIN").count() == 1 && ca != get_pem(&first, "kube-ca", "certificatePEM"));
    (1..=3).for_each(|host| assert_eq!(lab.run_ssh(host, "cat /etc/kubernetes/ssl/kube-ca.pem"), ca.trim()));
    lab.assert_converged(3);
}

#[test]
#[ignore = "needs the lab"]
fn cluster_runs_with_certificates_from_external_ca() {
    let lab = Lab::with_hosts(1);
    lab.write_config(&[ALL_ROLES], &[VERSION_1_31, NO_ADDONS]);
    let (key, mut authority) = (KeyPair::generate().unwrap(), CertificateParams::default());
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let ca = authority.self_signed(&key).unwrap().pem();
    for (name, pem) in sign_requests(&lab, 2090, |_| [ca.clone(), key.serialize_pem()])
        .into_iter()
        .chain([("kube-ca".into(), ca.clone())])
    {
        fs::write(lab.get_path(&format!("cluster_certs/{name}.pem")), pem).unwrap();
    }
    lab.run_rke("up --custom-certs").expect_success();
    lab.create_marker_secret();
    lab.run_rke("cert rotate").expect_failure("the CA's key is not in the state");
    lab.assert_converged(1);
}
