//! A replicated Service, and a pod on another host that calls it by name five times a second.

use std::fs;
use std::time::Duration;

use crate::lab::{BUSYBOX_IMAGE, Lab, wait_until};

/// The client appends the kernel's uptime to this file on its host after each successful call.
const CALL_LOG: &str = "/var/log/workload/calls";

const MANIFEST: &str = r#"
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: $REPLICA_COUNT
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations: [{key: node-role.kubernetes.io/controlplane, operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$SERVER_NODES]}]}]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
      containers:
      - name: httpd
        image: $IMAGE
        command: [sh, -c, "echo hello >/tmp/index.html; exec httpd -f -h /tmp"]
        readinessProbe: {httpGet: {port: 80}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  nodeName: $CLIENT_NODE
  terminationGracePeriodSeconds: 1
  volumes: [{name: log, hostPath: {path: /var/log/workload}}]
  containers:
  - name: wget
    image: $IMAGE
    volumeMounts: [{name: log, mountPath: /var/log/workload}]
    command:
    - sh
    - -c
    - while sleep 0.2; do [ "$(timeout 1 wget -qO- http://web)" != hello ] || cat /proc/uptime >>$CALL_LOG; done
"#;

pub struct Workload<'a> {
    lab: &'a Lab,
    client_host: usize,
}

/// Parses a line of `/proc/uptime`, which all hosts share with this process.
fn parse_uptime(line: &str) -> Duration {
    Duration::from_secs_f64(line.split(' ').next().unwrap().parse().unwrap())
}

fn read_uptime() -> Duration {
    parse_uptime(&fs::read_to_string("/proc/uptime").unwrap())
}

impl<'a> Workload<'a> {
    /// Runs one replica on each of `server_hosts`, and returns once the client has called the Service. Needs CoreDNS.
    pub fn deploy(lab: &'a Lab, server_hosts: &[usize], client_host: usize) -> Self {
        let server_nodes: Vec<_> = server_hosts.iter().map(|host| format!("host{host}")).collect();
        let manifest = MANIFEST
            .replace("$REPLICA_COUNT", &server_hosts.len().to_string())
            .replace("$SERVER_NODES", &server_nodes.join(", "))
            .replace("$CLIENT_NODE", &format!("host{client_host}"))
            .replace("$IMAGE", BUSYBOX_IMAGE)
            .replace("$CALL_LOG", CALL_LOG);
        fs::write(lab.get_path("workload.yml"), manifest).unwrap();
        // Pods are rejected until the default ServiceAccount exists.
        wait_until("the workload is accepted", || lab.run_kubectl("apply -f workload.yml").code == Some(0));
        wait_for_replicas(lab, "default", "web", server_hosts.len());
        let workload = Self { lab, client_host };
        workload.wait_for_call();
        workload
    }

    fn read_call_times(&self) -> Vec<Duration> {
        self.lab
            .run_ssh(self.client_host, &format!("cat {CALL_LOG} 2>/dev/null; true"))
            .lines()
            .map(parse_uptime)
            .collect()
    }

    /// Waits for the next successful call.
    pub fn wait_for_call(&self) {
        let start = read_uptime();
        wait_until("the client calls the Service by name", || self.read_call_times().last() > Some(&start));
    }

    /// Runs `change`, and returns the longest interval between successful calls that overlaps it.
    pub fn measure_longest_gap(&self, change: impl FnOnce()) -> Duration {
        self.wait_for_call();
        let first_index = self.read_call_times().len() - 1;
        change();
        self.wait_for_call();
        let times = self.read_call_times();
        let (gap, start) = times[first_index..].windows(2).map(|pair| (pair[1] - pair[0], pair[0])).max().unwrap();
        println!("longest gap: {gap:.2?}, {:.1?} after the change began", start - times[first_index]);
        gap
    }
}

/// Waits until the Deployment has finished rolling out, with `replica_count` ready pods.
pub fn wait_for_replicas(lab: &Lab, namespace: &str, name: &str, replica_count: usize) {
    let fields = "{.status.replicas},{.status.updatedReplicas},{.status.readyReplicas}";
    wait_until(&format!("Deployment {name} has {replica_count} ready replicas"), || {
        lab.run_kubectl(&format!("get -n {namespace} deployment {name} -o jsonpath={fields}")).stdout
            == format!("{replica_count},{replica_count},{replica_count}")
    });
}
