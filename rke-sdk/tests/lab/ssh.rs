//! Each SSH authentication method, against OpenSSH. A plan for an empty host verifies authentication and Docker access.

use std::fs;

use crate::lab::{ALL_ROLES, CommandOutput, Lab, NO_ADDONS, VERSION_1_31, get_address, wait_until};

/// Runs `script` in the lab's network, with the path of `rke` as `$0`.
pub fn run_shell(lab: &Lab, script: &str) -> CommandOutput {
    lab.create_command("sh").args(["-ec", script, env!("CARGO_BIN_EXE_rke")]).output().unwrap().into()
}

/// Gives the host a new SSH key, as a reinstall does, and returns its fingerprint.
pub fn replace_host_key(lab: &Lab, host: usize) -> String {
    let script = "cd /etc/ssh; rm host_key*; ssh-keygen -qN '' -t ed25519 -f host_key; kill -HUP $(cat /run/sshd.pid)
        cat host_key.pub; ssh-keygen -lf host_key.pub | cut -d' ' -f2";
    let output = lab.run_ssh(host, script);
    let (public_key, fingerprint) = output.split_once('\n').unwrap();
    wait_until("sshd presents the new key", || {
        let scanned = run_shell(lab, &format!("ssh-keyscan -t ed25519 {}", get_address(host))).stdout;
        scanned.contains(public_key.split(' ').nth(1).unwrap())
    });
    fingerprint.into()
}

fn write_node_config(lab: &Lab, host: &str, auth_setting: &str, settings: &str) {
    let user = lab.get_ssh_user();
    let node = format!(
        "{{address: '{host}', hostname_override: a, user: {user}, role: [etcd, controlplane, worker], {auth_setting}}}"
    );
    fs::write(lab.get_path("cluster.yml"), format!("nodes: [{node}]\n{VERSION_1_31}\n{NO_ADDONS}\n{settings}"))
        .unwrap();
}

#[track_caller]
fn assert_authenticates(output: CommandOutput) {
    assert!(output.expect_success().contains("create etcd"));
}

#[test]
#[ignore = "needs the lab"]
fn ci_each_authentication_method_succeeds() {
    let (lab, host) = (Lab::with_hosts(1), &get_address(1));
    let user = lab.get_ssh_user();
    let keys = "ssh-keygen -qN '' -t rsa -b 2048 -f rsa; ssh-keygen -qN '' -t rsa -b 2048 -m PEM -f pem
        ssh-keygen -qN '' -t ecdsa -f ecdsa; ssh-keygen -qN '' -t ecdsa -b 384 -m PEM -f sec1
        ssh-keygen -qN '' -t ed25519 -f plain; ssh-keygen -qN sesame -a 1 -t ed25519 -f locked
        cat *.pub >authorized
        ssh-keygen -qN '' -t ed25519 -f ca; ssh-keygen -qN '' -t rsa -b 2048 -f signed
        ssh-keygen -qs ca -I test -n $user signed.pub; echo cert-authority $(cat ca.pub) | cat authorized -";
    lab.run_ssh(
        1,
        &format!(
            "echo '{}' >>~{user}/.ssh/authorized_keys",
            run_shell(&lab, &format!("user={user}; {keys}")).expect_success()
        ),
    );

    let inline = |file| serde_json::Value::from(lab.read_file(file));
    let mut auth_settings =
        ["rsa", "pem", "ecdsa", "sec1", "~/plain"].map(|key| format!("ssh_key_path: {key}")).to_vec();
    auth_settings.push("ssh_key_path: signed, ssh_cert_path: signed-cert.pub".into());
    auth_settings.push(format!("ssh_key: {}, ssh_cert: {}", inline("signed"), inline("signed-cert.pub")));
    for auth_setting in auth_settings {
        write_node_config(&lab, host, &auth_setting, "");
        assert_authenticates(lab.run_rke("plan"));
    }
    write_node_config(&lab, host, "ssh_key_path: signed", "");
    lab.run_rke("plan").expect_failure(&format!("{user}@{host}:22: the host rejected the key signed"));

    write_node_config(&lab, host, "ssh_key_path: locked", "");
    lab.run_rke("plan").expect_failure("the key is encrypted; set RKE_SSH_KEY_PASSPHRASE");
    run_shell(&lab, "RKE_SSH_KEY_PASSPHRASE=wrong $0 plan").expect_failure("the passphrase does not decrypt the key");
    assert_authenticates(run_shell(&lab, "RKE_SSH_KEY_PASSPHRASE=sesame $0 plan"));
    for keys in ["ca rsa", "signed"] {
        assert_authenticates(run_shell(
            &lab,
            &format!("ssh-agent sh -c \"ssh-add -q {keys} && $0 plan --ssh-agent-auth\""),
        ));
    }

    // The host is its own bastion, which alone can reach its IPv6 loopback.
    write_node_config(
        &lab,
        "::1",
        "ssh_key_path: ecdsa",
        &format!("bastion_host: {{address: {host}, user: {user}, ssh_key_path: rsa}}"),
    );
    assert_authenticates(lab.run_rke("plan"));
    assert!(!lab.get_path("cluster.hostkeys").exists());
}

#[test]
#[ignore = "needs the lab"]
fn ci_host_key_is_checked_against_known_hosts_and_accepted_on_request() {
    let (lab, host) = (Lab::with_hosts(1), &get_address(1));
    lab.write_config(&[ALL_ROLES], &[VERSION_1_31, NO_ADDONS]);
    let accept = format!("util accept-host-key {host}");
    let record_hashed_key =
        || run_shell(&lab, &format!("mkdir -p .ssh; ssh-keyscan -H {host} >.ssh/known_hosts")).expect_success();
    // `script` provides a terminal.
    let accept_on_terminal = |input| run_shell(&lab, &format!("echo {input} | script -qec \"$0 {accept}\" /dev/null"));
    record_hashed_key();
    assert_authenticates(lab.run_rke("plan"));

    let fingerprint = replace_host_key(&lab, 1);
    lab.run_rke("plan").expect_failure("has another key for the host");
    lab.run_rke(&accept).expect_failure(&format!("rke util accept-host-key '{host}:22' {fingerprint}"));
    accept_on_terminal("n").expect_failure(&fingerprint);
    assert!(!lab.get_path("cluster.hostkeys").exists());
    accept_on_terminal("y").expect_success();
    assert_authenticates(lab.run_rke("plan"));

    // A key that `known_hosts` lists needs no confirmation, but does not replace the pin by itself.
    let fingerprint = replace_host_key(&lab, 1);
    record_hashed_key();
    lab.run_rke("plan").expect_failure("cluster.hostkeys has SHA256:");
    lab.run_rke(&accept).expect_success();
    assert_eq!(lab.read_file("cluster.hostkeys"), format!("{host}:22 ssh-ed25519 {fingerprint}\n"));
    assert_authenticates(lab.run_rke("plan"));
}
