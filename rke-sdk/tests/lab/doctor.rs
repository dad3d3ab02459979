//! `rke doctor`, with each fault that a lab host can have.
//!
//! The hosts share this machine's kernel, so clock skew is not tested here. For swap and kernel modules, the test
//! replaces only the files that list them, inside one host.

use serde_json::Value;

use crate::lab::{ALL_ROLES, Lab, NO_ADDONS, STATE_FILE, VERSION_1_31, create_cluster, get_address, wait_until};
use crate::ssh::replace_host_key;

/// Runs `doctor`, and asserts that each finding starts with one of `expected`, in the form `SEVERITY CHECK HOST TEXT`.
#[track_caller]
fn assert_findings(lab: &Lab, expected: &[&str]) {
    let output = lab.run_rke("doctor --output json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let findings = report["findings"].as_array().unwrap().iter().map(|finding| {
        let [severity, check, host, message, fix] =
            ["severity", "check", "host", "message", "fix"].map(|key| finding[key].as_str().unwrap_or("-"));
        assert!(fix.len() > 1, "{finding}");
        format!("{severity} {check} {} {message}", host.replace("198.18.0.1", "host"))
    });
    // The hosts share this machine's disk and swap.
    let is_from_machine = |line: &String| line.starts_with("warning disk") || line.starts_with("warning swap");
    let findings: Vec<_> = findings.filter(|line| !is_from_machine(line)).collect();
    let is_match = |(line, prefix): (&String, &&str)| line.starts_with(prefix);
    assert!(findings.len() == expected.len() && findings.iter().zip(expected).all(is_match), "{findings:#?}");
    assert_eq!(output.code, Some(expected.iter().any(|line| line.starts_with("error")).into()));
}

/// Lists each host's containers, images, volumes, listening ports and the directories that a run would create.
fn list_host_contents(lab: &Lab) -> Vec<String> {
    let script = "docker ps -aq; docker images --format '{{.Repository}}:{{.Tag}}' | sort; docker volume ls -q
        ss -Hltn | awk '{print $4}' | sort; ls -A / /etc /opt /var/lib";
    (1..=3).map(|host| lab.run_ssh(host, script)).collect()
}

#[test]
#[ignore = "needs the lab"]
fn doctor_finds_host_faults_before_first_up() {
    let lab = Lab::with_hosts(3);
    lab.write_config(&[ALL_ROLES, "etcd", "worker"], &[VERSION_1_31, "services: {kubelet: {fail_swap_on: true}}"]);
    lab.run_ssh(3, "docker images --format '{{.Repository}}:{{.Tag}}' rancher/rke-tools | xargs docker rmi");
    let contents = list_host_contents(&lab);
    assert_findings(&lab, &[]);
    assert_eq!(list_host_contents(&lab), contents);
    assert!(!lab.get_path(STATE_FILE).exists() && !lab.get_path("cluster.hostkeys").exists());

    lab.kill_rke("doctor", "check the hosts", 1500);
    wait_until("the killed run's listeners have exited", || {
        lab.run_ssh(1, "docker ps -q; ss -Hltn sport = 6443").is_empty()
    });

    lab.run_ssh(
        1,
        "iptables -A INPUT -p tcp --dport 6443 -s 198.18.0.13 -j REJECT
        sysctl -w net.ipv4.ip_forward=0 net.bridge.bridge-nf-call-iptables=0
        printf 'Filename\\n/swapfile file 1024 0 -2\\n' >/tmp/swaps; mount --bind /tmp/swaps /proc/swaps",
    );
    lab.run_ssh(
        2,
        "iptables -A INPUT -p tcp --dport 2380 -j DROP
        mkdir /srv/small; mount -t tmpfs -o size=64m tmpfs /srv/small; ln -s /srv/small /var/lib/etcd
        index=/lib/modules/$(uname -r); mkdir -p $index; touch $index/modules.dep",
    );
    lab.run_ssh(
        3,
        "iptables -A INPUT -p tcp --dport 10250 -j REJECT; umount /sys/fs/cgroup/cpuacct || umount /sys/fs/cgroup/cpu,cpuacct
        /usr/sbin/sshd -h /etc/ssh/host_key -p 10256 -o PidFile=none",
    );
    assert_findings(
        &lab,
        &[
            "error ports host1 TCP port 6443 is unreachable from 198.18.0.13",
            "error ports host2 TCP port 2380 is unreachable from 198.18.0.11",
            "error ports host3 another program listens on port 10256",
            "error disk host2 the file system of /var/lib/etcd has 64.0 MiB free",
            "error swap host1 swap is active on /swapfile",
            "error cgroups host3 the kubelet does not start without",
            "warning ports host3 TCP port 10250 is unreachable from 198.18.0.11",
            "warning kernel host1 net.ipv4.ip_forward is 0",
            "warning kernel host1 net.bridge.bridge-nf-call-iptables is 0",
            "warning kernel host2 the kernel does not have modules",
        ],
    );

    lab.run_script(&["halt", "1"]).expect_success();
    lab.run_ssh(2, &format!("rm ~{}/.ssh/authorized_keys", lab.get_ssh_user()));
    lab.run_ssh(3, "chmod 600 /run/docker.sock");
    assert_findings(&lab, &["error ssh host1", "error ssh host2", "error docker host3"]);

    lab.edit_config("role: [etcd]", "role: [ectd]");
    assert_findings(&lab, &["error config - line 5: nodes[1].role"]);
    lab.edit_config("role: [ectd]", "role: [etcd");
    assert_findings(&lab, &["error config - line 5"]);
}

#[test]
#[ignore = "needs the lab"]
fn doctor_finds_faults_of_running_cluster() {
    let quota = "services: {etcd: {extra_args: {quota-backend-bytes: '16777216'}}}";
    let lab = create_cluster(&[ALL_ROLES, "etcd", "worker"], 3, &[VERSION_1_31, NO_ADDONS, quota]);
    let containers = lab.list_all_containers();
    assert_findings(&lab, &["warning snapshot - the cluster has no snapshot"]);
    lab.run_rke("etcd snapshot-save --name one").expect_success();
    assert_findings(&lab, &[]);
    assert_eq!(lab.list_all_containers(), containers);

    lab.run_ssh(1, "touch -d '3 days ago' /opt/rke/etcd-snapshots/one.zip");
    lab.run_ssh(2, "rm /opt/rke/etcd-snapshots/one.zip");
    lab.run_ssh(3, "docker stop -t 0 kube-proxy");
    assert_findings(
        &lab,
        &[
            "warning snapshot - the newest snapshot, one, is 72 hours old",
            "warning snapshot - the newest snapshot, one, has only one copy",
            "warning health host3 kube-proxy is stopped",
        ],
    );
    lab.run_ssh(3, "docker start kube-proxy");
    lab.run_rke("etcd snapshot-save --name two").expect_success();

    let fingerprint = replace_host_key(&lab, 3);
    lab.run_rke("doctor").expect_failure(&format!("accept-host-key '{}:22' {fingerprint}", get_address(3)));
    lab.run_rke(&format!("util accept-host-key {} {fingerprint}", get_address(3))).expect_success();
    lab.assert_converged(3);

    lab.run_ssh(1, "while head -c 1000000 /dev/zero | docker exec -i etcd etcdctl put filler; do :; done");
    let output = lab.run_rke("doctor").expect_failure("NOSPACE");
    assert!(output.contains("at its quota of 16.0 MiB"), "{output}");
    lab.run_rke("etcd defrag").expect_success();

    lab.run_ssh(2, "docker stop -t 0 etcd");
    lab.run_rke("doctor").expect_failure("etcd has no quorum");
    lab.run_rke("up").expect_success();
    lab.assert_converged(3);
}
