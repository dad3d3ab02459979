//! References to values outside a file: `{from_env: NAME}`, `{from_file: PATH}` and `{from_raw_file: PATH}`.

use std::path::Path;

use super::yaml::{self, Content, Node, Output};
use super::{MAX_FILE_BYTES, is_key_material};
use crate::limit::read_file;
use crate::model::REDACTED;

/// The location of a referenced value.
#[derive(Clone, Debug, PartialEq)]
pub enum SecretSource {
    /// An environment variable.
    Variable(String),
    /// A text file, whose line endings are normalized.
    File(String),
    /// A file whose line endings are kept.
    RawFile(String),
}

impl SecretSource {
    /// Returns the source for a mapping entry, or `None` if `key` is not one of the three reference keys.
    pub fn from_entry(key: &str, value: &str) -> Option<Self> {
        match key {
            "from_env" => Some(Self::Variable(value.to_owned())),
            "from_file" => Some(Self::File(value.to_owned())),
            "from_raw_file" => Some(Self::RawFile(value.to_owned())),
            _ => None,
        }
    }

    /// Returns the source if `node` is a mapping whose only entry is a reference.
    pub fn from_node(node: &Node) -> Option<Self> {
        let Content::Map(children) = &node.content else { return None };
        let [key, value] = &children[..] else { return None };
        Self::from_entry(key.as_scalar()?.0, value.as_scalar()?.0)
    }

    /// Returns the source that resolves to exactly `content`, if the file at `path` has that content.
    pub fn for_file(path: String, content: &str) -> Self {
        if Self::preserves_text(content) { Self::File(path) } else { Self::RawFile(path) }
    }

    /// Whether a variable or text file that contains `content` resolves to exactly `content`.
    pub fn preserves_text(content: &str) -> bool {
        !content.starts_with('\u{FEFF}') && trim_line_ending(content) == content && !content.contains("\r\n")
    }

    /// Reads the value. A path is relative to `directory`. The error message does not contain the value.
    pub fn resolve_value(
        &self,
        directory: &Path,
        get_variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<String, String> {
        let read_bytes = |path: &str| {
            // Users sometimes paste a file's content instead of its path.
            let name = if is_key_material(path) { REDACTED } else { path };
            read_file(&directory.join(path), MAX_FILE_BYTES).map_err(|error| format!("cannot read {name}: {error}"))
        };
        let (text, origin) = match self {
            Self::Variable(name) => {
                // Anything but a variable's name is probably the secret itself, written here by mistake.
                let is_name = name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
                let origin = format!("the environment variable {}", if is_name { name } else { REDACTED });
                (get_variable(name).ok_or_else(|| format!("{origin} is not set, or is not valid UTF-8"))?, origin)
            }
            Self::File(path) => {
                let bytes = read_bytes(path)?;
                let text = yaml::decode_text(&bytes).map_err(|diagnostic| format!("{path}: {}", diagnostic.message))?;
                (text.replace("\r\n", "\n"), format!("the file {path}"))
            }
            Self::RawFile(path) => {
                let text = String::from_utf8(read_bytes(path)?).ok().filter(|text| !text.is_empty());
                return text.ok_or_else(|| format!("the file {path} is empty, or is not valid UTF-8"));
            }
        };
        match trim_line_ending(&text) {
            "" => Err(format!("{origin} is empty")),
            value => Ok(value.to_owned()),
        }
    }

    /// Returns the reference as YAML.
    pub fn to_output(&self) -> Output<'_> {
        Output::Map(vec![match self {
            Self::Variable(name) => ("from_env", Output::Text(name)),
            Self::File(path) => ("from_file", Output::Text(path)),
            Self::RawFile(path) => ("from_raw_file", Output::Text(path)),
        }])
    }
}

/// Removes the line ending that an editor or `echo` adds to a single line. Multi-line text, such as a key, is
/// unchanged.
fn trim_line_ending(text: &str) -> &str {
    Some(text.trim_end_matches(['\r', '\n'])).filter(|line| !line.contains('\n')).unwrap_or(text)
}
