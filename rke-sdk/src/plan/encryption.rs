//! The API server's `EncryptionConfiguration`: its read and write providers, and how to merge two configs.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rancher_sdk_core::model::Secret;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::CheckedConfig;
use crate::error::OrError;
use crate::render::{self, ContainerSpec};
use crate::state::State;
use crate::{Error, ErrorKind, Result};

/// The path of the encryption config in the API server's container.
pub(crate) const ENCRYPTION_CONFIG_PATH: &str = "/etc/kubernetes/ssl/encryption.yaml";
const FLAG: &str = "encryption-provider-config";

/// An encryption config, or by default none. Two values are equal if they have the same providers.
#[derive(Clone, Default)]
pub(crate) struct Encryption {
    text: Option<Secret>,
    /// The providers of each resource, with one key each. The first provider writes, and all of them read.
    providers: BTreeMap<String, Vec<Value>>,
}

#[derive(Deserialize)]
struct EncryptionConfiguration {
    resources: Vec<ResourceConfiguration>,
}

#[derive(Deserialize)]
struct ResourceConfiguration {
    resources: Option<Vec<String>>,
    providers: Option<Vec<Value>>,
}

impl PartialEq for Encryption {
    fn eq(&self, other: &Self) -> bool {
        self.text.is_some() == other.text.is_some() && self.providers == other.providers
    }
}

impl Encryption {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        // The parser's error is discarded, because it may quote a key.
        let create_error = || Error::new(ErrorKind::State, "an encryption file is not a valid EncryptionConfiguration");
        // rke duplicates `apiVersion` and `kind` above a custom config.
        let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
        let document: Value = serde_saphyr::from_str_with_options(text, options).map_err(|_| create_error())?;
        let configuration = EncryptionConfiguration::deserialize(document).map_err(|_| create_error())?;
        let mut providers = BTreeMap::<String, Vec<Value>>::new();
        for rule in configuration.resources {
            for resource in rule.resources.into_iter().flatten() {
                providers.entry(resource).or_default().extend(rule.providers.iter().flatten().flat_map(split_by_key));
            }
        }
        Ok(Self { text: Some(text.into()), providers })
    }

    /// Parses the encryption config of a state section. An absent or empty `text` means no encryption.
    pub(crate) fn from_stored(text: Option<&Secret>) -> Result<Self> {
        text.filter(|text| !text.expose().is_empty()).map_or(Ok(Self::default()), |text| Self::parse(text.expose()))
    }

    /// Generates a config in rke's format, with a new random key.
    pub(crate) fn generate() -> Result<Self> {
        let mut random = [0; 21];
        aws_lc_rs::rand::fill(&mut random).or_error(ErrorKind::Certificate, "cannot generate an encryption key")?;
        let name: String = random[..5].iter().map(|byte| char::from(b'a' + byte % 26)).collect();
        let key: String = random[5..].iter().map(|byte| format!("{byte:02X}")).collect();
        Self::parse(&format!(
            "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n- resources:\n  \
             - secrets\n  providers:\n  - aescbc:\n      keys:\n      - name: k-{name}\n        \
             secret: {}\n  - identity: {{}}",
            BASE64_STANDARD.encode(key)
        ))
    }

    /// Returns the desired config: the user's custom one, the stored one with an `aescbc` key, or a generated one.
    pub(crate) fn resolve_desired(config: &CheckedConfig, state: &State) -> Result<Self> {
        if !config.is_secrets_encryption_enabled() {
            return Ok(Self::default());
        }
        if let Some(custom) = render::render_custom_encryption_file(config) {
            return Self::parse(custom.expose());
        }
        for section in [&state.desired, &state.current] {
            let stored = Self::from_stored(section.encryption_config.as_ref())?;
            if stored.get_providers("secrets").first().is_some_and(|writer| writer.get("aescbc").is_some()) {
                return Ok(stored);
            }
        }
        Self::generate()
    }

    pub(crate) fn text(&self) -> Option<&Secret> {
        self.text.as_ref()
    }

    /// The resources that the config lists.
    pub(crate) fn list_resources(&self) -> impl Iterator<Item = &String> {
        self.providers.keys()
    }

    /// Returns a config that writes with the provider of `self`, and reads with the providers of both.
    pub(crate) fn with_readers_of(&self, other: &Self) -> Self {
        let mut providers = BTreeMap::new();
        for resource in self.list_resources_with(other) {
            let mut merged = self.get_providers(resource);
            let added: Vec<_> =
                other.get_providers(resource).into_iter().filter(|provider| !merged.contains(provider)).collect();
            merged.extend(added);
            providers.insert(resource.clone(), merged);
        }
        if providers == self.providers {
            return self.clone();
        }
        let rules: Vec<_> =
            providers.iter().map(|(name, list)| json!({"resources": [name], "providers": list})).collect();
        let file =
            json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": rules});
        Self { text: Some(file.to_string().into()), providers }
    }

    pub(crate) fn can_read_data_of(&self, other: &Self) -> bool {
        self.list_resources_with(other).all(|name| {
            other.get_write_provider(name).is_none_or(|provider| self.get_providers(name).contains(&provider))
        })
    }

    pub(crate) fn has_same_write_providers(&self, other: &Self) -> bool {
        self.list_resources_with(other)
            .all(|resource| self.get_write_provider(resource) == other.get_write_provider(resource))
    }

    /// Whether `resource` is written with a provider other than `identity`.
    pub(crate) fn encrypts_resource(&self, resource: &str) -> bool {
        self.get_write_provider(resource).is_some_and(|provider| provider.get("identity").is_none())
    }

    /// Whether `other` contains every key of `self`.
    pub(crate) fn has_only_keys_of(&self, other: &Self) -> bool {
        let mut keyed = self.providers.values().flatten().filter(|provider| provider.get("identity").is_none());
        keyed.all(|provider| other.providers.values().flatten().any(|known| known == provider))
    }

    /// Whether the API server with `spec` loads the config at [`PATH`].
    pub(crate) fn is_used_by(spec: &ContainerSpec) -> bool {
        spec.get_flag(FLAG) == Some(ENCRYPTION_CONFIG_PATH)
    }

    /// Adds `--encryption-provider-config` to an API server's `spec`, or removes it if there is no config.
    pub(crate) fn configure_server(&self, spec: &mut ContainerSpec) {
        let flag = format!("--{FLAG}={ENCRYPTION_CONFIG_PATH}");
        if self.text.is_none() {
            spec.entrypoint.retain(|argument| *argument != flag);
        } else if spec.get_flag(FLAG).is_none() {
            spec.entrypoint.push(flag);
        }
    }

    fn list_resources_with<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        self.list_resources().chain(other.list_resources()).collect::<BTreeSet<_>>().into_iter()
    }

    fn get_providers(&self, resource: &str) -> Vec<Value> {
        self.providers.get(resource).cloned().unwrap_or_else(|| vec![json!({"identity": {}})])
    }

    fn get_write_provider(&self, resource: &str) -> Option<Value> {
        self.get_providers(resource).into_iter().next()
    }
}

fn split_by_key(provider: &Value) -> Vec<Value> {
    let kinds = provider.as_object().into_iter().flatten().filter(|(_, settings)| !settings.is_null());
    kinds
        .flat_map(|(kind, settings)| match settings["keys"].as_array() {
            Some(keys) => keys.iter().map(|key| json!({kind: {"keys": [key]}})).collect(),
            None => vec![json!({kind: settings})],
        })
        .collect()
}
