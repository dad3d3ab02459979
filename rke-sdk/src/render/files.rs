//! The files in `/etc/kubernetes` that come from the config.

use rancher_sdk_core::model::Secret;
use serde_json::{Value, json};

use super::cloud_config;
use crate::config::accessors::AsStr;
use crate::config::defaults::build_default_event_rate_limits;
use crate::config::state_json::to_json;
use crate::config::{CheckedConfig, Host};
use crate::go_compat::yaml::to_yaml;

pub(super) const ADMISSION: &str = "/etc/kubernetes/admission.yaml";
pub(super) const AUDIT_POLICY: &str = "/etc/kubernetes/audit-policy.yaml";
pub(super) const AUTHENTICATION_WEBHOOK: &str = "/etc/kubernetes/kube-api-authn-webhook.yaml";
pub(super) const CLOUD_CONFIG: &str = "/etc/kubernetes/cloud-config";
pub(super) const ENCRYPTION: &str = "/etc/kubernetes/ssl/encryption.yaml";

/// The files outside the certificate directory that a config can produce.
pub(crate) const SETTINGS_FILES: [&str; 4] = [ADMISSION, AUDIT_POLICY, AUTHENTICATION_WEBHOOK, CLOUD_CONFIG];

/// A configuration file that is rendered for a host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RenderedFile {
    /// The file's path inside the containers.
    pub path: String,
    /// The text before escape processing, from which the containers' checksum variables are computed.
    pub text: Secret,
}

impl RenderedFile {
    /// Returns the bytes on disk. rke writes a file with bash's `echo -e`, which interprets backslash escapes and adds
    /// a newline. Existing configs rely on this, as in the vSphere user `DOMAIN\\\\name`.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut rest = self.text.as_str_or_empty();
        while let Some((before, escape)) = rest.split_once('\\') {
            bytes.extend(before.bytes());
            if escape.starts_with('c') {
                return bytes;
            }
            rest = decode_escape(escape, &mut bytes).unwrap_or_else(|| {
                bytes.push(b'\\');
                escape
            });
        }
        bytes.extend(rest.bytes().chain([b'\n']));
        bytes
    }
}

/// Decodes the escape sequence at the start of `text` into `bytes`, and returns the remaining text. `None` if invalid.
fn decode_escape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let (letter, rest) = text.split_at_checked(1)?;
    let (radix, max_digits) = match letter {
        "0" => (8, 3),
        "x" => (16, 2),
        "u" => (16, 4),
        "U" => (16, 8),
        _ => {
            bytes.push(b"\\\x07\x08\x1B\x1B\x0C\n\r\t\x0B"["\\abeEfnrtv".find(letter)?]);
            return Some(rest);
        }
    };
    let (digits, rest) = rest.split_at(rest.chars().take(max_digits).take_while(|digit| digit.is_digit(radix)).count());
    let code = u32::from_str_radix(digits, radix).ok().or((letter == "0").then_some(0))?;
    match letter {
        "0" | "x" => bytes.push(code as u8),
        _ => bytes.extend(char::from_u32(code)?.to_string().bytes()),
    }
    Some(rest)
}

pub(super) fn render_host_files(checked: &CheckedConfig, host: &Host) -> Vec<RenderedFile> {
    let config = checked.config();
    let mut files = vec![
        (CLOUD_CONFIG, cloud_config::render_cloud_config(config.cloud())),
        (
            AUTHENTICATION_WEBHOOK,
            config.authentication().webhook.as_ref().map(|hook| hook.config_file.as_str_or_empty().to_owned()),
        ),
    ];
    if host.control_plane {
        files.push((ADMISSION, render_admission_config(checked)));
        files.push((AUDIT_POLICY, render_audit_policy(checked).filter(|_| !config.has_api_flag("audit-policy-file"))));
    }
    files
        .into_iter()
        .filter_map(|(path, text)| Some(RenderedFile { path: path.to_owned(), text: text?.into() }))
        .collect()
}

pub(crate) fn render_audit_policy(checked: &CheckedConfig) -> Option<String> {
    let audit = checked.config().kube_api().audit_log.as_ref().filter(|audit| audit.enabled == Some(true))?;
    Some(to_yaml(audit.configuration.as_ref()?.policy.as_ref()?))
}

/// Precedence for each plugin: its entry in `admission_configuration`, then its dedicated key, then its default.
pub(crate) fn render_admission_config(checked: &CheckedConfig) -> Option<String> {
    if checked.config().has_api_flag("admission-control-config-file") {
        return None;
    }
    let api = checked.config().kube_api();
    let plugin = |name: &str, configuration: Value| {
        let configured = api.admission_configuration.as_ref().and_then(|block| block["plugins"].as_array());
        let configured = configured.into_iter().flatten().find(|plugin| plugin["name"] == name);
        configured.cloned().unwrap_or_else(|| json!({"name": name, "path": "", "configuration": configuration}))
    };
    let rate_limit = api.event_rate_limit.as_ref().filter(|limit| limit.enabled == Some(true));
    let limits =
        rate_limit.and_then(|limit| limit.configuration.clone()).unwrap_or_else(build_default_event_rate_limits);
    let mut plugins = vec![plugin("EventRateLimit", limits)];
    if checked.version().is_at_least(23) {
        plugins.push(plugin("PodSecurity", build_pod_security_config(checked)));
    }
    Some(to_yaml(
        &json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins}),
    ))
}

fn build_pod_security_config(checked: &CheckedConfig) -> Value {
    let version = if checked.version().is_at_least(25) { "v1" } else { "v1beta1" };
    let mut configuration = json!({
        "apiVersion": format!("pod-security.admission.config.k8s.io/{version}"),
        "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": "privileged", "enforce-version": "latest"},
        "exemptions": {},
    });
    if checked.config().kube_api().pod_security_configuration.as_str_or_empty() == "restricted" {
        configuration["exemptions"]["namespaces"] = json!(["ingress-nginx", "kube-system"]);
        for mode in ["enforce", "audit", "warn"] {
            configuration["defaults"][mode] = "restricted".into();
            configuration["defaults"][format!("{mode}-version")] = "latest".into();
        }
    }
    configuration
}

/// Renders the encryption config file if the config has `custom_config`, which contains the user's own keys.
pub(crate) fn render_custom_encryption_file(config: &CheckedConfig) -> Option<Secret> {
    let block = config
        .config()
        .kube_api()
        .secrets_encryption_config
        .as_ref()
        .filter(|_| config.is_secrets_encryption_enabled())?;
    let custom_config = to_yaml(&to_json(block.custom_config.as_ref()?));
    // As in rke's file, `apiVersion` and `kind` are duplicated if `custom_config` also has them.
    Some(format!("apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n{custom_config}\n").into())
}

#[cfg(test)]
mod tests {
    use super::RenderedFile;

    #[test]
    fn to_bytes_interprets_escapes_like_echo() {
        for (text, content) in [
            (r"DOMAIN\\\\name", "DOMAIN\\\\name\n"),
            (r#"a\tb\"\u0026\x41\0101\xé\"#, "a\tb\\\"&AA\\xé\\\n"),
            (r"cut\chere", "cut"),
            ("", "\n"),
        ] {
            assert_eq!(
                RenderedFile { path: String::new(), text: text.into() }.to_bytes(),
                content.as_bytes(),
                "{text}"
            );
        }
    }
}
