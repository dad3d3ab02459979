//! Infers default flags from a running container, for a Kubernetes version that is not in the metadata.

use std::collections::BTreeMap;

use super::container::split_flag;
use super::control_plane::ADMISSION_PLUGINS_FLAG;
use super::process::{Extras, HostRenderer};
use super::{Component, HostFacts};
use crate::config::CheckedConfig;
use crate::config::accessors::get_map_value;

/// Flags that are set only on some hosts, and are therefore not defaults.
const HOST_SPECIFIC_FLAGS: [&str; 3] = ["advertise-address", "node-ip", "register-with-taints"];

impl CheckedConfig {
    /// Infers the default flags of `component` from `live_arguments`, those of a container rendered from `previous`.
    /// Returns an unchanged copy if the metadata has the default flags of this version.
    #[must_use]
    pub(crate) fn with_inferred_flags(
        &self,
        component: Component,
        live_arguments: &[String],
        previous: &CheckedConfig,
    ) -> Self {
        let host = previous.hosts().iter().find(|host| component.runs_on(previous, host));
        let (Some(service), Some(host), false) = (component.get_service_key(), host, self.has_default_flags()) else {
            return self.clone();
        };
        let without_defaults = previous.clone_with(|checked| checked.flags.by_service.clear());
        let computed = HostRenderer::new(&without_defaults, host, &HostFacts::default()).render_container(component);
        let extras = Extras::from_config(previous.config(), component);
        let is_overridden = |name: &str| {
            get_map_value(extras.args, name).is_some() || get_map_value(extras.repeated_args, name).is_some()
        };

        let mut inferred = BTreeMap::new();
        for (name, value) in live_arguments.iter().filter_map(|argument| split_flag(argument)) {
            let default = match computed.get_flag(name) {
                _ if is_overridden(name) || HOST_SPECIFIC_FLAGS.contains(&name) => continue,
                Some(added) if name == ADMISSION_PLUGINS_FLAG => value.strip_suffix(added).unwrap_or(value),
                Some(_) => continue,
                None if value.is_empty() => "''",
                None => value,
            };
            inferred.insert(name.to_owned(), default.to_owned());
        }
        self.clone_with(|checked| {
            // A default that the user overrides cannot be inferred, so that of the nearest version is kept.
            let defaults = checked.flags.by_service.entry(service.to_owned()).or_default();
            defaults.retain(|name, _| is_overridden(name));
            defaults.extend(inferred);
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::config::CheckedConfig;
    use crate::metadata::Metadata;
    use crate::models::ClusterConfig;
    use crate::render::{self, Component, ContainerSpec, HostFacts};

    fn validate_config(settings: &str, running: Option<&ClusterConfig>) -> CheckedConfig {
        let yaml = format!("nodes: [{{address: 192.0.2.1, user: u, role: [etcd, controlplane, worker]}}]\n{settings}");
        CheckedConfig::new(&ClusterConfig::from_yaml(&yaml).unwrap(), &Metadata::built_in(), running).unwrap()
    }

    fn render_api_server(config: &CheckedConfig) -> ContainerSpec {
        render::render_host(config, &config.hosts()[0], &HostFacts::default()).containers[&Component::KubeApiserver]
            .clone()
    }

    #[test]
    fn default_flags_of_unknown_version_are_inferred_from_containers() {
        let settings = "services: {kube-api: {always_pull_images: true, extra_args: {v: 4}}}";
        let mut running =
            validate_config(settings, None).config().clone().with_kubernetes_version("v1.32.4-rancher1-1");
        running.system_images_mut().kubernetes = Some("rancher/hyperkube:v1.32.4-rancher1".into());
        let previous = CheckedConfig::from_state(&running, &Metadata::built_in()).unwrap();
        let mut observed = render_api_server(&previous);
        observed.entrypoint.retain(|flag| !flag.starts_with("--profiling="));
        observed.set_flag("new-in-1-32", "true");

        let infer_flags = |settings: &str| {
            let desired = validate_config(settings, Some(&running));
            assert!(!desired.has_default_flags());
            render_api_server(&desired.with_inferred_flags(Component::KubeApiserver, &observed.entrypoint, &previous))
        };
        assert_eq!(BTreeSet::from_iter(&infer_flags(settings).entrypoint), BTreeSet::from_iter(&observed.entrypoint));
        let default_spec = infer_flags("");
        assert_eq!((default_spec.get_flag("v"), default_spec.get_flag("new-in-1-32")), (None, Some("true")));
        assert!(!default_spec.get_flag("enable-admission-plugins").unwrap().contains("AlwaysPullImages"));
    }
}
