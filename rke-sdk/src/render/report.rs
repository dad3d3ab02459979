//! The complete rendering of a config, as one JSON document.

use rancher_sdk_core::model::REDACTED;
use serde_json::{Map, Value, json};

use super::{ContainerSpec, HostFacts, Manifest, files, render_addons, render_custom_encryption_file};
use crate::Result;
use crate::config::accessors::AsStr;
use crate::config::redact::redact_text;
use crate::config::state_json::StateJson;
use crate::config::state_json::to_json;
use crate::config::{CheckedConfig, Host};

/// Whether output contains secrets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Secrets {
    /// Each secret is replaced by a placeholder.
    #[default]
    Redacted,
    /// Secrets are in plain text.
    Exposed,
}

/// Returns the defaulted `config`, the containers, files and labels of the `hosts`, and the manifests of the `addons`.
///
/// Hosts are assumed to have the default [`HostFacts`]. Add-ons with no template and `addons_include` are omitted.
///
/// # Errors
/// As [`render_addons`].
pub fn build_report(config: &CheckedConfig, secrets: Secrets) -> Result<Value> {
    let output_config = if secrets == Secrets::Exposed { config.clone() } else { config.to_redacted()? };
    let manifests = render_addons(&output_config)?.into_iter().filter_map(|addon| match addon.manifest {
        Manifest::Text(text) => Some((addon.kind.name(), text.into_exposed())),
        Manifest::NoTemplate => None,
    });
    let hosts = config.hosts().iter().map(|host| (&host.address, build_host_report(config, host, secrets)));
    let parts = [
        ("config", to_json(&StateJson(output_config.config()))),
        ("hosts", hosts.collect()),
        ("addons", manifests.collect()),
    ];
    let mut report = parts.into_iter().collect();
    if secrets == Secrets::Redacted {
        map_strings(&mut report, &|text| config.redact_references(text));
    }
    Ok(report)
}

fn map_strings(value: &mut Value, map: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = map(text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, map)),
        Value::Object(fields) => fields.values_mut().for_each(|field| map_strings(field, map)),
        _ => {}
    }
}

fn redact_container(spec: &ContainerSpec) -> Value {
    let mut spec = spec.to_redacted();
    for text in spec.binds.iter_mut().chain([&mut spec.image]) {
        *text = redact_text(text).into_owned();
    }
    to_json(&spec)
}

fn build_host_report(config: &CheckedConfig, host: &Host, secrets: Secrets) -> Value {
    let state = super::render_host(config, host, &HostFacts::default());
    let is_redacted = secrets == Secrets::Redacted;
    let containers = state
        .containers
        .values()
        .map(|spec| (&spec.name, if is_redacted { redact_container(spec) } else { to_json(spec) }));
    let encryption = host.control_plane.then(|| render_custom_encryption_file(config)).flatten();
    let texts = state.files.iter().map(|file| (file.path.as_str(), &file.text));
    let texts = texts.chain(encryption.iter().map(|text| (files::ENCRYPTION, text))).map(|(path, text)| {
        let is_public = [files::ADMISSION, files::AUDIT_POLICY].contains(&path) || text.as_str_or_empty().is_empty();
        (path, if is_redacted && !is_public { REDACTED } else { text.as_str_or_empty() })
    });
    let parts = [("containers", containers.collect()), ("files", texts.collect()), ("labels", json!(state.labels))];
    parts.into_iter().map(|(key, part)| (key.to_owned(), part)).collect::<Map<_, _>>().into()
}
