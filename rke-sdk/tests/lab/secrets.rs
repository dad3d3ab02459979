//! Private keys and passwords must not appear in output, logs, environments or command lines.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::lab::{ALL_ROLES, ENCRYPTED, Lab, NO_ADDONS, STATE_FILE, VERSION_1_31, create_cluster};

const MARKER: &str = "hunter2marker";

/// Returns one line of each private key in the state, and the Secret encryption key.
fn list_key_fragments(lab: &Lab) -> Vec<String> {
    let state: Value = serde_json::from_str(&lab.read_file(STATE_FILE)).unwrap();
    let entries = state["currentState"]["certificatesBundle"].as_object().unwrap().values();
    let mut keys: Vec<_> =
        entries.map(|entry| entry["keyPEM"].as_str().unwrap().lines().nth(10).unwrap().to_owned()).collect();
    let encryption = state["currentState"]["encryptionConfig"].as_str().unwrap();
    keys.push(encryption.lines().find_map(|line| line.trim().strip_prefix("secret: ")).unwrap().to_owned());
    keys
}

#[test]
#[ignore = "needs the lab"]
fn ci_commands_leak_no_key() {
    check_commands_leak_no_key(&[
        "plan --output json",
        "etcd snapshot-save --name one",
        "cert check",
        "status --output json",
        "util get-state-file",
    ]);
}

#[test]
#[ignore = "needs the lab"]
fn rotation_and_restore_leak_no_key() {
    check_commands_leak_no_key(&[
        "etcd snapshot-save --name one",
        "encrypt rotate-key",
        "cert rotate",
        "etcd snapshot-restore --name one",
    ]);
}

/// Creates a cluster and runs `commands`. Then searches their output, and the host's containers, logs and processes.
fn check_commands_leak_no_key(commands: &[&str]) {
    let lab = Lab::with_hosts(1);
    let registry = format!("private_registries: [{{url: registry.test, user: u, password: {MARKER}}}]");
    let addon =
        format!("addons: '{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, stringData: {{a: {MARKER}}}}}'");
    lab.write_config(&[ALL_ROLES], &[VERSION_1_31, NO_ADDONS, ENCRYPTED, &registry, &addon]);
    // Helper containers are removed within a second, so each container is inspected when it is created.
    let record = "docker events -f event=create --format {{.ID}} | xargs -n1 docker inspect";
    lab.run_ssh(1, &format!("setsid -f sh -c '{record}' >/root/created 2>/dev/null </dev/null"));

    let (mut printed, mut secrets) = (String::new(), vec![]);
    for command in ["up"].iter().chain(commands) {
        let output = lab.run_rke(&format!("--debug {command}"));
        printed += &output.text;
        output.expect_success();
        // The entrypoint of rke-tools prints this variable, and the kubelet's container must be the one that rke creates.
        printed += &lab
            .run_ssh(1, "docker ps -aq | xargs -n1 docker logs 2>&1 | grep -v ^RKE_KUBELET_DOCKER_CONFIG; ps -eo args");
        secrets.extend(list_key_fragments(&lab));
    }
    lab.edit_config("stringData", "data: 7, stringData");
    printed += &lab.run_rke("--debug up").expect_failure("Secret kube-system/a was rejected");
    assert!(!printed.contains(MARKER));

    let created = lab.run_ssh(1, "cat /root/created");
    assert!(created.contains("io.rancher.rke.helper") && created.contains("kube-apiserver"));
    assert!(!secrets.iter().any(|key| printed.contains(key) || created.contains(key)));
    assert_eq!(lab.run_ssh(1, "find /etc/kubernetes /opt/rke/etcd-snapshots -type f ! -perm 600"), "");
    for file in fs::read_dir(lab.get_path("")).unwrap().map(Result::unwrap).filter(|file| file.path().is_file()) {
        let is_written_by_rke = !["cluster.yml", "metadata.json"].map(Into::into).contains(&file.file_name());
        assert!(!is_written_by_rke || file.metadata().unwrap().permissions().mode() & 0o777 == 0o600, "{file:?}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn unwritable_state_directory_stops_run_before_host_changes() {
    let lab = create_cluster(&[ALL_ROLES], 1, &[VERSION_1_31, NO_ADDONS]);
    let (containers, state) = (lab.list_all_containers(), lab.read_file(STATE_FILE));
    lab.edit_config(VERSION_1_31, &format!("{VERSION_1_31}\nservices: {{kubelet: {{extra_args: {{max-pods: 120}}}}}}"));
    for (fault, cause) in [("cat /dev/zero >small/filler", "No space left"), ("mount -o remount,ro small", "Read-only")]
    {
        let script = format!(
            "mkdir -p small; mount -t tmpfs -o size=1m tmpfs small; cp cluster.* kube_config* small; {fault} 2>/dev/null
             \"$0\" up --config small/cluster.yml; code=$?; cp small/{STATE_FILE} state-after-run; exit $code"
        );
        let mut run = lab.create_command("unshare");
        run.args(["--mount", "sh", "-c", &script, env!("CARGO_BIN_EXE_rke")]);
        crate::lab::CommandOutput::from(run.output().unwrap()).expect_failure(cause);
        assert!(lab.read_file("state-after-run") == state);
        assert_eq!(lab.list_all_containers(), containers);
    }
}
