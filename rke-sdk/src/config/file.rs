//! A parsed `cluster.yml`.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::checked::SourceInfo;
use super::input::{self, MAX_FILE_BYTES};
use super::parse::lines::KeyLines;
use super::parse::reader::Reader;
use super::parse::reference::SecretReference;
use super::redact::{ReferencedSecrets, redact_config};
use super::validate::mistyped_keys::UnknownKey;
use super::{CheckedConfig, KubernetesVersion, serialize};
use crate::Result;
use crate::config::state_json::{from_json, to_json};
use crate::go_compat::yaml;
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use rancher_sdk_core::input::Diagnostic;

/// A config with the warnings, line numbers and secret references of its source file.
///
/// ```
/// use rke_sdk::config::ConfigFile;
///
/// let mut file = ConfigFile::parse(b"cluster_name: old\nssh_agent_aut: true\n")?;
/// assert_eq!(file.warnings[0].fix.as_deref(), Some("did you mean `ssh_agent_auth`?"));
///
/// file.config = file.config.with_cluster_name("new");
/// assert_eq!(file.to_yaml(), "cluster_name: new\nssh_agent_aut: true\n");
/// # Ok::<(), rke_sdk::Error>(())
/// ```
#[derive(Clone)]
pub struct ConfigFile {
    /// The settings in the file, without defaults.
    pub config: ClusterConfig,
    /// Unknown, misplaced and duplicate keys.
    pub warnings: Vec<Diagnostic>,
    lines: KeyLines,
    unknown_keys: Vec<UnknownKey>,
    pub(super) references: Vec<SecretReference>,
    /// The absolute path of the file, if the config was read from one.
    pub(crate) path: Option<PathBuf>,
}

impl ConfigFile {
    /// Reads the file at `path`, and resolves its `{from_env: NAME}` and `{from_file: PATH}` references.
    ///
    /// # Errors
    /// If the file or a secret is missing, the YAML is malformed or exceeds a limit, or a value has the wrong type.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = Self::parse_trusted(&input::read_file(path, MAX_FILE_BYTES)?);
        Ok(Self { path: std::path::absolute(path).ok(), ..file.map_err(|error| error.context(path.display()))? })
    }

    /// Parses `content` without accessing the environment or the file system.
    ///
    /// # Errors
    /// As [`read`](Self::read), and if the text has a `from_env` or `from_file`.
    pub fn parse(content: &[u8]) -> Result<Self> {
        Self::parse_with_reader(content, Reader::new(false))
    }

    /// Parses `content` and resolves its references. The author of `content` can read this process's environment and
    /// files.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn parse_trusted(content: &[u8]) -> Result<Self> {
        Self::parse_with_reader(content, Reader::new(true))
    }

    fn parse_with_reader(content: &[u8], mut reader: Reader) -> Result<Self> {
        if content.len() > MAX_FILE_BYTES {
            return Err(input::create_size_limit_error("the config", MAX_FILE_BYTES));
        }
        let document = yaml::parse_document(&yaml::decode_text(content)?)?;
        let value = document.root.map(|root| reader.read_document(&root)).unwrap_or_default();
        let Reader { errors, mut warnings, lines, unknown_keys, references, .. } = reader;
        crate::Error::check_diagnostics(errors)?;
        warnings.extend(document.next_line.map(|line| {
            Diagnostic::at_line(line, "only the first YAML document has any effect").with_fix("remove the `---` above")
        }));
        warnings.sort_by_key(|warning| warning.line);
        if value == Value::Null {
            return Err(Diagnostic::new("", "the config is empty").into());
        }
        Ok(Self { config: from_json(value)?, warnings, lines, unknown_keys, references, path: None })
    }

    /// Returns a copy that pins `version`.
    pub(crate) fn with_version(&self, version: &KubernetesVersion) -> Self {
        let mut file = self.clone();
        file.config.kubernetes_version = Some(version.to_string());
        file
    }

    /// Validates the config as [`CheckedConfig::new`] does, and adds line numbers and this file's warnings to the
    /// diagnostics.
    ///
    /// # Errors
    /// As [`CheckedConfig::new`].
    pub fn check(&self, metadata: &Metadata, running: Option<&ClusterConfig>) -> Result<CheckedConfig> {
        let origin = SourceInfo {
            lines: self.lines.clone(),
            warnings: self.warnings.clone(),
            unknown_keys: self.unknown_keys.clone(),
            referenced_secrets: ReferencedSecrets::new(&self.references),
        };
        CheckedConfig::from_origin(&self.config, metadata, running, origin)
    }

    /// Serializes the config as YAML. Unknown keys and secret references are preserved. Comments are dropped, and
    /// aliases are expanded.
    pub fn to_yaml(&self) -> String {
        serialize::to_yaml(&to_json(&self.config), &self.references)
    }
}

impl fmt::Debug for ConfigFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config =
            ReferencedSecrets::new(&self.references).redact_occurrences(&redact_config(&self.config).to_string());
        let mut output = formatter.debug_struct("ConfigFile");
        output.field("config", &format_args!("{config}")).field("warnings", &self.warnings).finish_non_exhaustive()
    }
}

impl From<ClusterConfig> for ConfigFile {
    fn from(config: ClusterConfig) -> Self {
        Self {
            config,
            warnings: Vec::new(),
            lines: KeyLines::default(),
            unknown_keys: Vec::new(),
            references: Vec::new(),
            path: None,
        }
    }
}

impl ClusterConfig {
    /// Reads a `cluster.yml`. [`ConfigFile::read`] also returns the warnings.
    ///
    /// # Errors
    /// As [`ConfigFile::read`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        ConfigFile::read(path).map(|file| file.config)
    }

    /// Parses the text of a `cluster.yml`. [`ConfigFile::parse`] also returns the warnings.
    ///
    /// # Errors
    /// As [`ConfigFile::parse`].
    #[doc(alias = "clusterYaml", alias = "cluster_yaml")]
    pub fn from_yaml(text: &str) -> Result<Self> {
        ConfigFile::parse(text.as_bytes()).map(|file| file.config)
    }

    /// Serializes the config as a `cluster.yml` that rke can also read. The output contains secrets in plaintext.
    pub fn to_yaml(&self) -> String {
        serialize::to_yaml(&to_json(self), &[])
    }
}
