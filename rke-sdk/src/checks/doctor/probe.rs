//! The script that inspects a host from a helper container, and the parser of its output.

use std::collections::{BTreeMap, BTreeSet};

pub(crate) const PROBE_SCRIPT: &str = include_str!("probe.sh");

/// The output of [`PROBE_SCRIPT`].
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct HostProbe {
    /// A module is absent if it is not loaded and the host has no module index.
    pub modules: BTreeMap<String, ModuleStatus>,
    /// The file system of each requested directory.
    pub file_systems: BTreeMap<String, FileSystem>,
    /// The requested directories that do not exist yet.
    pub absent_directories: BTreeSet<String>,
    /// Whether each setting is non-zero, by its path below `/proc/sys`.
    pub sysctls: BTreeMap<String, bool>,
    pub has_cgroup_v2: bool,
    /// With cgroup v1, this also has the other mount options of each hierarchy.
    pub cgroup_controllers: BTreeSet<String>,
    pub swap_devices: Vec<String>,
    pub listening_ports: BTreeSet<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ModuleStatus {
    /// Loaded, or built into the kernel.
    Loaded,
    Available,
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileSystem {
    pub device_id: u64,
    pub total_bytes: u64,
    pub free_bytes: u64,
    /// 0 for a file system that allocates inodes dynamically.
    pub total_inodes: u64,
    pub free_inodes: u64,
}

impl HostProbe {
    /// Returns `None` if `output` is truncated. Other lines, such as the script's error messages, are ignored.
    pub(crate) fn parse(output: &str) -> Option<Self> {
        let mut probe = Self::default();
        output.lines().for_each(|line| _ = probe.add_line(line));
        output.lines().any(|line| line == "end").then_some(probe)
    }

    fn add_line(&mut self, line: &str) -> Option<()> {
        let (key, value) = line.split_once(' ')?;
        match key {
            "module" => {
                let (name, status) = value.split_once(' ')?;
                let status = match status {
                    "loaded" => ModuleStatus::Loaded,
                    "available" => ModuleStatus::Available,
                    _ => ModuleStatus::Missing,
                };
                self.modules.insert(name.into(), status);
            }
            "disk" => {
                let mut fields = value.splitn(7, ' ');
                let mut read_number = || fields.next()?.parse::<u64>().ok();
                let (device_id, block_bytes) = (read_number()?, read_number()?);
                let file_system = FileSystem {
                    device_id,
                    total_bytes: read_number()?.saturating_mul(block_bytes),
                    free_bytes: read_number()?.saturating_mul(block_bytes),
                    total_inodes: read_number()?,
                    free_inodes: read_number()?,
                };
                self.file_systems.insert(fields.next()?.into(), file_system);
            }
            "sysctl" => {
                let (name, value) = value.split_once(' ')?;
                self.sysctls.insert(name.into(), value != "0");
            }
            "cgroup1" | "cgroup2" => {
                self.has_cgroup_v2 = key == "cgroup2";
                self.cgroup_controllers.extend(value.split(' ').map(String::from));
            }
            "absent" => _ = self.absent_directories.insert(value.into()),
            "swap" => self.swap_devices.push(value.into()),
            "listen" => _ = self.listening_ports.insert(u16::from_str_radix(value, 16).ok()?),
            _ => {}
        }
        Some(())
    }
}
