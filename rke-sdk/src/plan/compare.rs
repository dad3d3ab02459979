//! Compares a live container with the desired one, on every setting that affects how it runs.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::redact::redact_text;
use crate::plan::observed::{ObservedContainer, ObservedHost};
use crate::render::{self, ContainerSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SettingKind {
    Image,
    Flag,
    Variable,
    Bind,
    SecurityOption,
    /// The user, the namespaces and similar options, in the syntax of `docker run`.
    RunOption,
}

/// One flag, variable or other setting that differs.
#[derive(Debug)]
pub(super) struct Difference {
    pub part: SettingKind,
    /// The flag's or variable's name.
    pub name: String,
    pub live: Vec<String>,
    pub desired: Vec<String>,
}

impl Difference {
    /// Returns the live values, followed by the desired ones.
    pub(super) fn list_values(&self) -> impl Iterator<Item = &String> {
        self.live.iter().chain(&self.desired)
    }

    pub(super) fn describe(&self) -> String {
        let format_values = |values: &[String]| {
            let redacted = values.iter().map(|value| match self.part {
                SettingKind::Flag | SettingKind::Variable => render::redact_argument(value),
                _ => redact_text(value),
            });
            redacted.collect::<Vec<_>>().join(" ")
        };
        match (format_values(&self.live), format_values(&self.desired)) {
            (live, desired) if live.is_empty() => format!("add {desired}"),
            (live, desired) if desired.is_empty() => format!("drop {live}"),
            (live, desired) => format!("{live} -> {desired}"),
        }
    }
}

pub(crate) fn has_differences(host: &ObservedHost, live: &ObservedContainer, desired: &ContainerSpec) -> bool {
    !find_differences(host, &live.spec, desired).is_empty()
}

pub(super) fn find_differences(host: &ObservedHost, live: &ContainerSpec, desired: &ContainerSpec) -> Vec<Difference> {
    // If the image's tag was deleted, the image's variables cannot be distinguished from those of the spec.
    let image_env = host.images.get(&live.image).unwrap_or(&live.env);
    let (live_options, desired_options) = (list_run_options(live), list_run_options(desired));
    let mut differences = BTreeMap::<(SettingKind, &str), Difference>::new();
    let mut compare = |part, live, desired, ignored: &[String]| {
        let (live, desired): (BTreeSet<&String>, BTreeSet<&String>) = (to_set(live), to_set(desired));
        for &value in
            live.symmetric_difference(&desired).filter(|value| desired.contains(*value) || !ignored.contains(value))
        {
            let name = if part == SettingKind::Image { "" } else { parse_setting_name(value) };
            let create_difference = || Difference { part, name: name.into(), live: vec![], desired: vec![] };
            let difference = differences.entry((part, name)).or_insert_with(create_difference);
            if live.contains(value) { &mut difference.live } else { &mut difference.desired }.push(value.clone());
        }
    };
    compare(SettingKind::Image, std::slice::from_ref(&live.image), std::slice::from_ref(&desired.image), &[]);
    // Docker fills an empty entrypoint, or both when both are empty, from the image.
    if !desired.entrypoint.is_empty() {
        compare(SettingKind::Flag, &live.entrypoint, &desired.entrypoint, &[]);
    }
    compare(SettingKind::Flag, &live.cmd, &desired.cmd, &[]);
    compare(SettingKind::Variable, &live.env, &desired.env, image_env);
    compare(SettingKind::Bind, &live.binds, &desired.binds, &[]);
    // Docker adds `label=disable` to a privileged container.
    compare(SettingKind::SecurityOption, &live.security_opt, &desired.security_opt, &["label=disable".into()]);
    compare(SettingKind::RunOption, &live_options, &desired_options, &[]);
    differences.into_values().collect()
}

fn list_run_options(spec: &ContainerSpec) -> Vec<String> {
    let options = [
        ("user", spec.get_user().unwrap_or_default()),
        ("network", &spec.network_mode),
        ("pid", &spec.pid_mode),
        ("restart", &spec.restart_policy),
        ("privileged", if spec.privileged { "true" } else { "" }),
    ];
    let volumes = spec.volumes_from.iter().map(|container| ("volumes-from", container.as_str()));
    let options = options.into_iter().chain(volumes).filter(|(_, value)| !value.is_empty());
    options.map(|(name, value)| format!("--{name}={value}")).collect()
}

fn to_set(values: &[String]) -> BTreeSet<&String> {
    values.iter().collect()
}

fn parse_setting_name(value: &str) -> &str {
    value.split_once('=').map_or(value, |(name, _)| name).trim_start_matches("--")
}
