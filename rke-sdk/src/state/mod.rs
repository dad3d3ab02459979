//! The state file `cluster.rkestate`, byte-compatible with `rke`.

pub(crate) mod history;
mod terraform;
mod to_config;

use std::fmt;

use rancher_sdk_core::Secret;
use rancher_sdk_core::text::strip_json_comments;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::error::Category;
use serde_json::value::RawValue;

use crate::config::redact::redact_config;
use crate::config::state_json::StateJson;
use crate::error::OrError;
use crate::go_compat::json as go_json;
use crate::go_compat::yaml::decode_text;
use crate::models::ClusterConfig;
use crate::pki::Bundle;
use crate::storage::{Item, Storage, save_if_changed};
use crate::{Error, ErrorKind, Hint, Result};

/// The persisted state of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct State {
    /// The target state of the last run. It is saved before any host changes.
    #[serde(rename = "desiredState")]
    pub desired: ClusterState,
    /// The applied state. It is empty until the first run records its result.
    #[serde(rename = "currentState", default)]
    pub current: ClusterState,
}

/// The desired or the current part of a [`State`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ClusterState {
    /// The config, with its defaults.
    #[serde(rename = "rkeConfig", skip_serializing_if = "Option::is_none")]
    pub config: Option<StoredConfig>,
    /// The certificates and their keys.
    #[serde(rename = "certificatesBundle", skip_serializing_if = "Bundle::is_empty")]
    pub certificates: Bundle,
    /// The API server's encryption configuration, which contains the keys that encrypt Secrets.
    #[serde(rename = "encryptionConfig", skip_serializing_if = "Option::is_none")]
    pub encryption_config: Option<Secret>,
}

/// A config as stored in a state. Key order and the keys of other `rke` releases are preserved.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct StoredConfig(Box<RawValue>);

impl StoredConfig {
    pub(crate) fn new(config: &ClusterConfig) -> Result<Self> {
        let json = serde_json::value::to_raw_value(&StateJson(config));
        json.map(Self).or_error(ErrorKind::State, "cannot encode the config")
    }

    /// Parses the stored JSON into a typed config.
    ///
    /// # Errors
    /// If a value has the wrong type.
    pub fn parse(&self) -> Result<ClusterConfig> {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(self.0.get()))
            .map_err(|error| Error::new(ErrorKind::State, format!("rkeConfig.{} has the wrong type", error.path())))
    }

    fn to_json_value(&self) -> Value {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }
}

impl Serialize for StoredConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_transcode::transcode(&mut serde_json::Deserializer::from_str(self.0.get()), serializer)
    }
}

impl PartialEq for StoredConfig {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get() || self.to_json_value() == other.to_json_value()
    }
}

impl fmt::Debug for StoredConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parse().map(|config| redact_config(&config)).fmt(formatter)
    }
}

impl State {
    /// Reads a state file, the Secret `full-cluster-state`, or the copy in a snapshot.
    ///
    /// # Errors
    /// If the JSON, a config or a certificate is corrupt. The error gives the position and quotes no value.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let text = decode_text(bytes).map_err(|diagnostic| Error::new(ErrorKind::State, diagnostic.to_string()))?;
        let state: Self = serde_json::from_str(&strip_json_comments(&text)).map_err(|error| {
            let position = format!("line {}, column {}", error.line(), error.column());
            let message = match error.classify() {
                Category::Eof if text.trim().is_empty() => "the file is empty".to_owned(),
                Category::Eof => format!("the JSON is truncated at {position}"),
                // Unlike a data error, a syntax error quotes no value.
                Category::Syntax => format!("invalid JSON: {error}"),
                Category::Data | Category::Io => format!("the JSON does not match the state format at {position}"),
            };
            Error::new(ErrorKind::State, message)
        })?;
        for section in [&state.desired, &state.current] {
            section.config.as_ref().map(StoredConfig::parse).transpose()?;
            section
                .certificates
                .validate_certificates()
                .map_err(|error| Error::new(ErrorKind::State, error.to_string()))?;
        }
        Ok(state)
    }

    /// Returns the config that the cluster runs: the current one, or the desired one if no run has recorded its result.
    ///
    /// # Errors
    /// As [`StoredConfig::parse`].
    pub fn get_running_config(&self) -> Result<Option<ClusterConfig>> {
        self.current.config.as_ref().or(self.desired.config.as_ref()).map(StoredConfig::parse).transpose()
    }

    /// The content of the state file.
    pub fn to_file_bytes(&self) -> Vec<u8> {
        go_json::to_string_pretty(self).into_bytes()
    }

    /// The content of the Secret `full-cluster-state`.
    pub(crate) fn to_compact_bytes(&self) -> Vec<u8> {
        go_json::to_string(self).into_bytes()
    }

    /// Loads the state from `storage`. Returns `None` if none is stored.
    ///
    /// # Errors
    /// If the storage fails, or the state is corrupt. A corrupt state is never treated as a new cluster.
    pub async fn load(storage: &dyn Storage) -> Result<Option<Self>> {
        let Some(bytes) = storage.load(Item::State).await? else { return Ok(None) };
        Self::from_bytes(&bytes).map(Some).map_err(|error| {
            let location = storage.location(Item::State);
            let message = format!("{location} is corrupt: {error}");
            Error::new(ErrorKind::State, message).with_hint(Hint::RecoverState)
        })
    }

    pub(crate) async fn load_required(storage: &dyn Storage) -> Result<Self> {
        Self::load(storage).await?.ok_or_else(|| {
            let message = format!("{} is missing", storage.location(Item::State));
            Error::new(ErrorKind::State, message).with_hint(Hint::RecoverState)
        })
    }

    /// Saves the state if it differs from the stored one. Returns whether it was written.
    pub(crate) async fn save(&self, storage: &dyn Storage) -> Result<bool> {
        let bytes = self.to_file_bytes();
        Self::from_bytes(&bytes).map_err(|error| error.context("the serialized state does not parse"))?;
        save_if_changed(storage, Item::State, &bytes).await
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::storage::MemoryStorage;

    fn create_state(text: &str) -> State {
        let config = ClusterConfig::default().with_cluster_name(text).with_addons(format!("{text}<&>"));
        let desired = ClusterState {
            config: Some(StoredConfig::new(&config).unwrap()),
            encryption_config: Some(text.into()),
            ..ClusterState::default()
        };
        State { desired, ..State::default() }
    }

    #[test]
    fn unknown_keys_keep_their_order() {
        let compact =
            r#"{"desiredState":{"rkeConfig":{"zeta":{"b":1,"a":"\u003c"},"clusterName":"c"}},"currentState":{}}"#;
        assert_eq!(State::from_bytes(compact.as_bytes()).unwrap().to_compact_bytes(), compact.as_bytes());
    }

    #[test]
    fn from_bytes_ignores_bom_comments_and_crlf() {
        let clean = String::from_utf8(create_state("# edge").to_file_bytes()).unwrap();
        let saved = format!("\u{feff}---\r\n# Keep this safe\r\n{}", clean.replace('\n', " \r\n  // Ours\r\n"));
        assert_eq!(State::from_bytes(saved.as_bytes()).unwrap(), create_state("# edge"));
    }

    #[tokio::test]
    async fn corrupt_state_error_has_hint_and_quotes_no_value() {
        let deep =
            format!(r#"{{"desiredState":{{"rkeConfig":{{"x":{}{}}}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
        let wrong_types = [r#"{"desiredState":"hunter2"}"#, r#"{"desiredState":{"rkeConfig":{"nodes":"hunter2"}}}"#];
        let bad_certificate = r#"{"desiredState":{"certificatesBundle":{"kube-ca":{"certificatePEM":"hunter2"}}}}"#;
        for corrupt in ["", "{}", "null", "nodes: []", &deep, bad_certificate].into_iter().chain(wrong_types) {
            let storage = MemoryStorage::default();
            storage.save(Item::State, corrupt.as_bytes()).await.unwrap();
            let error = State::load(&storage).await.unwrap_err();
            assert_eq!(error.hints(), [&Hint::RecoverState]);
            assert!(!format!("{error:#}").contains("hunter2"), "{error:#}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn state_round_trips_and_truncated_state_is_rejected(text in "(?s).{0,40}", truncation_index: prop::sample::Index) {
            let bytes = create_state(&text).to_file_bytes();
            let read = State::from_bytes(&bytes).unwrap();
            prop_assert_eq!(&read, &create_state(&text));
            prop_assert_eq!(&read.to_file_bytes(), &bytes);
            prop_assert!(!bytes.contains(&b'<') && State::from_bytes(&bytes[..truncation_index.index(bytes.len())]).is_err());
        }
    }
}
