//! The generator's error type.

use std::fmt;
use std::path::{Path, PathBuf};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason why generation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("I/O error on {} ({})", path.display(), source.kind())]
    File {
        /// The path of the file or directory.
        path: PathBuf,
        /// The underlying error.
        source: std::io::Error,
    },
    /// An input file is invalid.
    #[error("{0}")]
    Input(Diagnostic),
    /// The package, the wire schema and the bindings are inconsistent. Each message names one field or type.
    #[error("the bindings do not match the package and the wire schema:\n  {}", .0.join("\n  "))]
    Bindings(Vec<String>),
}

/// An error or warning about a position in an input file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The path of the file.
    pub path: PathBuf,
    /// The 1-based line number, or `None` if the message applies to the whole file.
    pub line: Option<usize>,
    /// The description of the problem.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn new(path: &Path, line: Option<usize>, message: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), line, message: message.to_string() }
    }

    /// Creates the warning for the field `key`, whose type has no Rust representation for `reason`.
    pub(crate) fn from_untyped_field(path: &Path, line: usize, key: &str, reason: &str) -> Self {
        Self::new(path, Some(line), format!("`{key}`: {reason}, so its value is untyped JSON"))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(formatter, ":{line}")?;
        }
        write!(formatter, ": {}", self.message)
    }
}

impl Error {
    pub(crate) fn from_invalid_input(path: &Path, line: Option<usize>, message: impl fmt::Display) -> Self {
        Self::Input(Diagnostic::new(path, line, message))
    }

    pub(crate) fn map_io_error(path: &Path) -> impl FnOnce(std::io::Error) -> Self + '_ {
        |source| Self::File { path: path.to_owned(), source }
    }

    pub(crate) fn map_json_error(path: &Path) -> impl FnOnce(serde_json::Error) -> Self + '_ {
        |error| Self::from_invalid_input(path, Some(error.line()), error)
    }

    /// Returns [`Error::Bindings`] unless `messages` is empty.
    pub(crate) fn check_bindings(mut messages: Vec<String>) -> Result<()> {
        messages.sort();
        messages.dedup();
        if messages.is_empty() { Ok(()) } else { Err(Self::Bindings(messages)) }
    }
}
