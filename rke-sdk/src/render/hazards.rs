//! [`CheckedConfig::hazards`], with the checks of `extra_args`, `extra_binds` and `extra_env`, which need the rendered
//! containers.

use std::path::Path;

use crate::config::accessors::iter_entries;
use crate::config::redact::{quote_value, redact_entry_name};
use crate::config::validate::{describe_typographic_character, hazards};
use crate::config::{CheckedConfig, Diagnostic};
use crate::render::process::Extras;
use crate::render::{self, Component, HostFacts};
use crate::{Result, metadata};

/// Each component that has extras, and its key under `services`.
pub(crate) const SERVICES: [(Component, &str); 6] = [
    (Component::Etcd, "etcd"),
    (Component::KubeApiserver, "kube-api"),
    (Component::KubeControllerManager, "kube-controller"),
    (Component::KubeScheduler, "scheduler"),
    (Component::Kubelet, "kubelet"),
    (Component::KubeProxy, "kubeproxy"),
];
const BIND_OPTIONS: &str = "ro rw z Z shared rshared slave rslave private rprivate nocopy consistent cached delegated";

impl CheckedConfig {
    /// Returns the errors that rke does not check for. They block a new cluster, but not one that already has them.
    pub fn hazards(&self) -> Vec<Diagnostic> {
        let hazards = hazards::find_hazards(self).into_iter().chain(find_extras_hazards(self));
        hazards.map(|hazard| self.locate_diagnostic(hazard)).collect()
    }

    /// Checks that a new cluster can be created from this config.
    ///
    /// # Errors
    /// If there are [`hazards`](Self::hazards), or the metadata is only the built-in table.
    pub fn check_for_new_cluster(&self) -> Result<()> {
        crate::Error::check_diagnostics(self.hazards())?;
        if self.0.metadata.has_templates() {
            Ok(())
        } else {
            Err(metadata::create_missing_metadata_error("create a cluster"))
        }
    }
}

fn find_extras_hazards(checked: &CheckedConfig) -> Vec<Diagnostic> {
    let mut hazards = Vec::new();
    for (component, service) in SERVICES {
        let extras = Extras::from_config(checked.config(), component);
        let get_key = |field: &str| format!("services.{service}.{field}");
        for (name, value) in iter_entries(extras.args) {
            hazards.extend(check_flag(&get_key("extra_args"), name, value));
        }
        for (name, values) in iter_entries(extras.repeated_args) {
            hazards.extend(check_flag(&get_key("extra_args_array"), name, &values.concat()));
        }
        for (index, variable) in extras.env.iter().enumerate() {
            hazards.extend(check_variable(&get_key(&format!("extra_env[{index}]")), variable));
        }
        let all_binds = if extras.binds.is_empty() { Vec::new() } else { get_binds(checked, component) };
        for (index, bind) in extras.binds.iter().enumerate() {
            hazards.extend(check_bind(&get_key(&format!("extra_binds[{index}]")), bind, &all_binds));
        }
    }
    let config = checked.config();
    for (key, flags) in
        [("ingress.extra_args", &config.ingress().extra_args), ("monitoring.options", &config.monitoring().options)]
    {
        for (name, value) in iter_entries(flags) {
            // The add-on's template omits `=` before an empty value, so `name=value:` is a valid flag there.
            let (name, value) = name.split_once('=').filter(|_| value.is_empty()).unwrap_or((name, value));
            hazards.extend(check_flag(key, name, value));
        }
    }
    hazards
}

fn check_characters(key: &str, text: &str) -> Option<Diagnostic> {
    Some(Diagnostic::new(key, describe_typographic_character(text)?).with_fix("retype it in ASCII"))
}

fn check_flag(block: &str, name: &str, value: &str) -> Option<Diagnostic> {
    let key = || format!("{block}.{}", redact_entry_name(name, value.is_empty()));
    let is_name_character = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    let (message, fix) = if !name.is_ascii() || !value.is_ascii() && name.chars().all(is_name_character) {
        return check_characters(&key(), &format!("{name}{value}"));
    } else if name.starts_with('-') {
        ("the flag name starts with a dash, and `--` is added to it", "remove the leading dashes")
    } else if name.is_empty() || !name.chars().all(is_name_character) {
        ("is not a valid flag name", "write `name: value`, and quote a value that has a comma")
    } else {
        return None;
    };
    Some(Diagnostic::new(key(), message).with_fix(fix))
}

fn check_variable(key: &str, variable: &str) -> Option<Diagnostic> {
    let is_valid_name = |name: &str| !name.is_empty() && !name.contains([' ', '\t', '"', '\'']);
    let is_valid =
        variable.trim().is_empty() || variable.trim().split_once('=').is_some_and(|(name, _)| is_valid_name(name));
    check_characters(key, variable).or_else(|| {
        let fix = "remove spaces and quotes from the name, and quote an entry that has a comma";
        (!is_valid).then(|| Diagnostic::new(key, "is not of the form NAME=value").with_fix(fix))
    })
}

/// Returns the binds of the component's container, including the default binds.
fn get_binds(checked: &CheckedConfig, component: Component) -> Vec<String> {
    let host = match component {
        Component::Etcd => checked.etcd_hosts().next(),
        Component::Kubelet | Component::KubeProxy => checked.hosts().first(),
        _ => checked.control_plane_hosts().next(),
    };
    let container =
        host.and_then(|host| render::render_host(checked, host, &HostFacts::default()).containers.remove(&component));
    container.map(|container| container.binds).unwrap_or_default()
}

/// `Path` compares by component, so that `/a/` equals `/a`, as it does for Docker.
fn get_bind_target(bind: &str) -> &Path {
    Path::new(bind.split(':').nth(1).unwrap_or(bind))
}

fn check_bind(key: &str, bind: &str, all_binds: &[String]) -> Option<Diagnostic> {
    let (untrimmed, bind) = (bind, bind.trim());
    if let Some(hazard) = check_characters(key, untrimmed) {
        return Some(hazard);
    }
    let target = get_bind_target(bind);
    let is_option = |option| BIND_OPTIONS.split(' ').any(|known| known == option);
    let has_valid_options = bind.splitn(3, ':').nth(2).is_none_or(|options| options.split(',').all(is_option));
    if !bind.is_empty() && (!target.has_root() || !has_valid_options || bind.starts_with([':', '.', '~', '"', '\''])) {
        return Some(Diagnostic::new(key, "is not of the form /source:/target[:options]"));
    }
    let first = all_binds.iter().find(|other| get_bind_target(other) == target).filter(|first| *first != bind)?;
    let message = format!("has the same target as {}, and Docker rejects a duplicate mount point", quote_value(first));
    Some(Diagnostic::new(key, message).with_fix("remove it, or mount it at another path"))
}
