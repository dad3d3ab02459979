//! The `rke` command against the lab's hosts, which run real sshd, Docker, etcd and Kubernetes.
//!
//! Each test causes a fault and then checks the cluster's data. CI runs those whose name has `ci_`.

mod accidents;
mod addons;
mod api_monitor;
mod api_server;
mod availability;
mod changes;
mod controller_manager;
mod doctor;
mod etcd_repair;
mod etcd_storage;
mod faults;
mod host_files;
mod lab;
mod lifecycle;
mod local;
mod manifests;
mod node_maintenance;
mod ports;
mod recovery;
mod s3;
mod secrets;
mod snapshot_copies;
mod snapshots;
mod ssh;
mod upgrade_command;
mod upgrades;
mod workload;
