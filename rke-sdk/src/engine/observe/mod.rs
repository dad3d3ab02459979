//! Fetches the [observed state](crate::plan::observed) of the hosts, etcd and the Kubernetes API.

mod addons;
mod api;
mod cluster;
mod files;
mod host;

pub(crate) use self::addons::{APPLYING, get_job_path, is_job_complete, read_addon_record};
pub(crate) use self::api::{STATE_SECRET, read_state_copy};
pub(crate) use self::cluster::{HostFilter, observe_cluster, observe_leniently, observe_selected_hosts};
pub(crate) use self::files::{read_engine_files, read_kubernetes_files};
pub(crate) use self::host::{format_backup_name, parse_container, parse_host_facts};
