//! `rke node` and `rke logs`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use crate::api_monitor::measure_longest_api_gap;
use crate::lab::{
    ALL_ROLES, BUSYBOX_IMAGE, Lab, NO_ADDONS, VERSION_1_31, create_cluster, get_address, get_lab_script, wait_until,
};
use crate::workload::wait_for_replicas;

/// Returns before the host loses power, as `shutdown -r +1` does.
const DELAYED_POWER_CYCLE: &str = r#"host=${RKE_HOST_NAME#host}; echo "$RKE_HOST_ADDRESS" >>cycled
(sleep 3; "$1" halt "$host"; sleep 2; "$1" boot "$host") >/dev/null 2>&1 &"#;

fn create_deployment(lab: &Lab) {
    let manifest = format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: idle}}, spec: {{replicas: 2,
          selector: {{matchLabels: {{app: idle}}}}, template: {{metadata: {{labels: {{app: idle}}}}, spec: {{
          terminationGracePeriodSeconds: 1, containers: [{{name: idle, image: '{BUSYBOX_IMAGE}', command: [sleep, '9999']}}]}}}}}}}}"
    );
    fs::write(lab.get_path("idle.yml"), format!("---\n{manifest}")).unwrap();
    lab.run_kubectl("apply -f idle.yml").expect_success();
    wait_for_replicas(lab, "default", "idle", 2);
}

fn list_pod_nodes(lab: &Lab) -> String {
    lab.run_kubectl("get pods -o jsonpath={.items[*].spec.nodeName}").expect_success()
}

#[test]
#[ignore = "needs the lab"]
fn all_hosts_are_power_cycled_while_api_stays_up() {
    let lab = create_cluster(&[ALL_ROLES; 3], 3, &[VERSION_1_31, NO_ADDONS]);
    create_deployment(&lab);
    let list_boot_ids = || [1, 2, 3].map(|host| lab.run_ssh(host, "stat -c %y /run/sshd"));
    let boot_ids = list_boot_ids();
    fs::write(lab.get_path("cycle.sh"), DELAYED_POWER_CYCLE).unwrap();
    let gap = measure_longest_api_gap(&lab, &[1, 2, 3], || {
        let arguments = format!("node maintain --wait-for-reboot -- sh cycle.sh {}", get_lab_script().display());
        lab.run_rke(&arguments).expect_success();
    });
    println!("longest API gap: {gap:.2?}");
    assert!(gap < Duration::from_secs(3), "{gap:?}");
    assert_eq!(lab.read_file("cycled").lines().count(), 3);
    assert!(list_boot_ids().iter().zip(boot_ids).all(|(new, old)| *new != old));
    assert!(!lab.list_all_containers().concat().contains("/rke-"));
    wait_for_replicas(&lab, "default", "idle", 2);
    lab.assert_converged(3);

    lab.run_rke("node maintain host1 -- false").expect_failure("false failed with exit status: 1");
    lab.run_rke("node restart --all").expect_success();
    lab.assert_converged(3);
}

#[test]
#[ignore = "needs the lab"]
fn worker_is_drained_logged_and_cleaned_after_leaving_while_down() {
    let lab = create_cluster(&[ALL_ROLES, "worker", "worker"], 3, &[VERSION_1_31, NO_ADDONS]);
    create_deployment(&lab);
    lab.run_rke("node drain host2 host3").expect_success();
    wait_for_replicas(&lab, "default", "idle", 2);
    assert_eq!(list_pod_nodes(&lab), "host1 host1");
    assert_eq!(lab.run_rke("plan").expect_success(), "No changes.");
    lab.run_rke("node uncordon --all").expect_success();
    lab.run_rke("node restart host1").expect_failure("--allow downtime=");
    check_logs_are_merged_and_followed(&lab);

    lab.run_rke(&format!("node clean {}", get_address(3))).expect_failure("the machine is the cluster's host");
    lab.run_ssh(2, "ip address add 198.18.0.99/24 dev eth0");
    lab.run_rke("node clean 198.18.0.99").expect_failure(&format!("the cluster's host {}", get_address(2)));
    lab.run_script(&["halt", "3"]).expect_success();
    lab.write_config(&[ALL_ROLES, "worker"], &[VERSION_1_31, NO_ADDONS]);
    lab.run_rke("up").expect_success();
    lab.run_script(&["boot", "3"]).expect_success();
    wait_until("the removed host registers again", || lab.run_kubectl("get node host3").code == Some(0));
    lab.run_rke(&format!("node clean {}", get_address(3))).expect_success();
    assert_eq!(lab.run_ssh(3, "docker ps -aq; find /etc/kubernetes -type f"), "");
    lab.assert_converged(2);
}

fn check_logs_are_merged_and_followed(lab: &Lab) {
    let output = lab.run_rke("logs kubelet --tail 3").expect_success();
    let lines: Vec<_> = output.lines().collect();
    assert!(lines.len() == 9 && lines.is_sorted_by_key(|line| line.split(' ').next()), "{output}");
    assert_eq!(lab.run_rke("logs etcd --tail 2 --since 1h").expect_success().lines().count(), 2);
    lab.run_rke("logs etcd --host host2").expect_failure("no container is named etcd");

    let mut command = lab.create_rke_command("logs kube-proxy --follow --tail 1 --host host2");
    let mut follower = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first_line = lines.next().unwrap();
    lab.run_ssh(2, "echo followed-line >/proc/$(docker inspect -f {{.State.Pid}} kube-proxy)/fd/1");
    assert!(lines.inspect(|line| assert_ne!(*line, first_line)).any(|line| line.ends_with(" followed-line")));
    follower.kill().and_then(|()| follower.wait()).unwrap();
}
