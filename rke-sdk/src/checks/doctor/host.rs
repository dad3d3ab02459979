//! Checks one host's disks, swap, kernel and cgroups.

use std::collections::BTreeMap;

use super::probe::{FileSystem, HostProbe, ModuleStatus};
use crate::checks::{Check, Finding};
use crate::config::accessors::{AsStr, get_map_value};
use crate::config::{CheckedConfig, Host};
use crate::plan::paths::{EtcdStorage, resolve_host_path};
use crate::render::{self, Component, HostFacts, HostState};
use crate::table::format_mebibytes;

/// etcd preallocates two log files of 64 MB, and a container needs space for its own files and log.
const MIN_FREE_BYTES: u64 = 256 << 20;
/// The kubelet's default eviction thresholds `imagefs.available` and `nodefs.inodesFree`.
const MIN_FREE_SPACE_PERCENT: u64 = 15;
const MIN_FREE_INODES_PERCENT: u64 = 5;
const BRIDGE_MODULE: &str = "br_netfilter";
const BRIDGE_SYSCTL: &str = "net/bridge/bridge-nf-call-iptables";
const FORWARDING_SYSCTL: &str = "net/ipv4/ip_forward";
/// The first minor version whose kubelet starts with cgroup v2.
const CGROUP_V2_MINOR: u64 = 19;

/// What the config needs from one host.
pub(crate) struct HostRequirements<'a> {
    config: &'a CheckedConfig,
    pub desired: HostState,
    /// Each directory, with the free bytes that it needs in addition to [`MIN_FREE_BYTES`].
    pub directories: BTreeMap<String, u64>,
    pub modules: Vec<&'static str>,
}

impl<'a> HostRequirements<'a> {
    /// On an etcd host, `snapshot_directory` needs space for a snapshot of `database_bytes`.
    pub(crate) fn new(
        config: &'a CheckedConfig,
        host: &Host,
        facts: &HostFacts,
        snapshot_directory: &str,
        database_bytes: u64,
    ) -> Self {
        let desired = render::render_host(config, host, facts);
        let mut directories =
            BTreeMap::from([(facts.docker_root.clone(), 0), (desired.resolve_host_path("/var/lib/kubelet"), 0)]);
        if let Some(etcd) = desired.containers.get(&Component::Etcd) {
            let storage = EtcdStorage::from_spec(etcd);
            let paths = [storage.data_directory].into_iter().chain(storage.separate_wal_directory);
            let host_paths = paths.filter_map(|path| resolve_host_path(etcd, &path));
            directories.extend(host_paths.map(|path| (path.components().as_path().display().to_string(), 0)));
            directories.insert(snapshot_directory.into(), database_bytes);
        }

        let network = config.config().network();
        let plugin = network.plugin.as_str_or_empty();
        let backend_key = if plugin == "canal" { "canal_flannel_backend_type" } else { "flannel_backend_type" };
        let has_flannel = matches!(plugin, "canal" | "flannel");
        let optional_modules = [
            (BRIDGE_MODULE, has_flannel || plugin == "weave"),
            ("vxlan", has_flannel && get_map_value(&network.options, backend_key).as_str_or_empty() == "vxlan"),
            ("ipip", plugin == "calico"),
            ("ip_vs", desired.containers[&Component::KubeProxy].get_flag("proxy-mode") == Some("ipvs")),
        ];
        let mut modules = vec!["nf_conntrack", "veth", "xt_comment", "xt_conntrack", "xt_mark"];
        modules.extend(optional_modules.into_iter().filter_map(|(name, is_required)| is_required.then_some(name)));
        Self { config, desired, directories, modules }
    }

    /// The findings have no host.
    pub(crate) fn check_probe(&self, probe: &HostProbe) -> Vec<Finding> {
        let findings = self.check_disks(probe).into_iter().chain(self.check_swap(probe));
        findings.chain(self.check_kernel(probe)).chain(self.check_cgroups(probe)).collect()
    }

    /// Returns at most one finding for each file system.
    fn check_disks(&self, probe: &HostProbe) -> Vec<Finding> {
        let mut devices: BTreeMap<u64, (FileSystem, Vec<&str>, u64)> = BTreeMap::new();
        for (directory, extra_bytes) in &self.directories {
            let Some(file_system) = probe.file_systems.get(directory) else { continue };
            let (_, directories, required_bytes) =
                devices.entry(file_system.device_id).or_insert((*file_system, vec![], MIN_FREE_BYTES));
            directories.push(directory);
            *required_bytes += extra_bytes;
        }
        let findings = devices.into_values().filter_map(|(file_system, directories, required_bytes)| {
            let FileSystem { total_bytes, free_bytes, total_inodes, free_inodes, .. } = file_system;
            let describe = |problem: String| format!("the file system of {} has {problem}", directories.join(", "));
            let (free, fix) =
                (format_mebibytes(free_bytes), "delete unused images, logs or snapshots, or grow the disk");
            if free_bytes < required_bytes {
                let problem = format!("{free} free, and needs {}", format_mebibytes(required_bytes));
                Some(Finding::new_error(Check::Disk, describe(problem), fix))
            } else if total_inodes > 0 && free_inodes == 0 {
                Some(Finding::new_error(Check::Disk, describe("no free inode".into()), fix))
            } else if free_bytes < total_bytes / 100 * MIN_FREE_SPACE_PERCENT {
                let problem = format!("{free} free, which is under {MIN_FREE_SPACE_PERCENT}%");
                Some(Finding::new_warning(Check::Disk, describe(problem), fix))
            } else if free_inodes < total_inodes / 100 * MIN_FREE_INODES_PERCENT {
                let problem = format!("{free_inodes} free inodes, which is under {MIN_FREE_INODES_PERCENT}%");
                Some(Finding::new_warning(Check::Disk, describe(problem), fix))
            } else {
                None
            }
        });
        findings.collect()
    }

    fn check_swap(&self, probe: &HostProbe) -> Option<Finding> {
        let message = format!("swap is active on {}", probe.swap_devices.first()?);
        let fix = "run `swapoff -a`, and remove the swap entries from /etc/fstab";
        Some(match self.desired.containers[&Component::Kubelet].get_flag("fail-swap-on") {
            Some("false") => Finding::new_warning(Check::Swap, message + ", so memory limits are unreliable", fix),
            _ => Finding::new_error(Check::Swap, message + ", and with `fail_swap_on` the kubelet does not start", fix),
        })
    }

    fn check_kernel(&self, probe: &HostProbe) -> Vec<Finding> {
        let mut findings = vec![];
        let mut add_warning =
            |message: String, fix: String| findings.push(Finding::new_warning(Check::Kernel, message, fix));
        let is_missing = |name: &str| probe.modules.get(name) == Some(&ModuleStatus::Missing);
        let missing: Vec<_> = self.modules.iter().copied().filter(|name| is_missing(name)).collect();
        if !missing.is_empty() {
            let message = format!("the kernel does not have modules that pod networking needs: {}", missing.join(", "));
            add_warning(message, "install the module packages of the running kernel, or boot the installed one".into());
        }
        let needs_bridge = self.modules.contains(&BRIDGE_MODULE) && !is_missing(BRIDGE_MODULE);
        // The kernel loads the other modules on demand.
        let is_loaded_by_proxy = self.config.config().network().enable_br_netfilter == Some(true);
        if needs_bridge && !probe.sysctls.contains_key(BRIDGE_SYSCTL) && !is_loaded_by_proxy {
            let message = format!("{BRIDGE_MODULE} is not loaded, so Services fail between pods of this host");
            add_warning(message, format!("run `modprobe {BRIDGE_MODULE}`, and list it in /etc/modules-load.d"));
        }
        for path in [FORWARDING_SYSCTL].into_iter().chain(needs_bridge.then_some(BRIDGE_SYSCTL)) {
            if probe.sysctls.get(path) == Some(&false) {
                let name = path.replace('/', ".");
                let fix = format!("run `sysctl -w {name}=1`, and set it in /etc/sysctl.d");
                add_warning(format!("{name} is 0, which breaks pod networking"), fix);
            }
        }
        findings
    }

    fn check_cgroups(&self, probe: &HostProbe) -> Option<Finding> {
        let version = self.config.version();
        if probe.has_cgroup_v2 && !version.is_at_least(CGROUP_V2_MINOR) {
            let message = format!("the host has cgroup v2, which the kubelet of {version} does not support");
            let fix =
                format!("boot with systemd.unified_cgroup_hierarchy=0, or use Kubernetes 1.{CGROUP_V2_MINOR} or later");
            return Some(Finding::new_error(Check::Cgroups, message, fix));
        }
        let required = ["cpu", "cpuset", "memory"].into_iter().chain((!probe.has_cgroup_v2).then_some("cpuacct"));
        let missing: Vec<_> = required.filter(|name| !probe.cgroup_controllers.contains(*name)).collect();
        let message = format!("the kubelet does not start without these cgroup controllers: {}", missing.join(", "));
        let fix = "enable them on the kernel's command line, as in cgroup_enable=memory, and reboot";
        (!missing.is_empty()).then(|| Finding::new_error(Check::Cgroups, message, fix))
    }
}
