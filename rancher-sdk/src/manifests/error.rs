//! The errors of loading manifests.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Diagnostic;
use crate::Error;

/// The limit on reported diagnostics. Each one costs a search for its fix.
pub(super) const MAX_DIAGNOSTICS: usize = 100;

/// An error in a manifest file. It never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileDiagnostic {
    /// The file's path.
    pub file: PathBuf,
    /// The line, key, message and likely fix.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
}

impl FileDiagnostic {
    pub(super) fn new(file: &Path, diagnostic: Diagnostic) -> Self {
        Self { file: file.to_owned(), diagnostic }
    }
}

/// `FILE:LINE: KEY: MESSAGE; FIX`, which editors and CI systems parse.
impl fmt::Display for FileDiagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut diagnostic = self.diagnostic.clone();
        let line = diagnostic.line.take().map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}: {diagnostic}", self.file.display())
    }
}

/// The reason why manifests could not be loaded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ManifestError {
    /// The manifests have these errors, in the order of their files and lines.
    Invalid(Vec<FileDiagnostic>),
    /// A request to the server failed.
    Request(Error),
}

impl ManifestError {
    /// Fails if there are any `diagnostics`.
    pub(super) fn check(mut diagnostics: Vec<FileDiagnostic>) -> Result<(), Self> {
        diagnostics.sort_by(|a, b| (&a.file, a.diagnostic.line).cmp(&(&b.file, b.diagnostic.line)));
        diagnostics.dedup();
        diagnostics.truncate(MAX_DIAGNOSTICS);
        if diagnostics.is_empty() { Ok(()) } else { Err(Self::Invalid(diagnostics)) }
    }
}

impl fmt::Display for ManifestError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(diagnostics) => {
                formatter.write_str(&diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
            }
            Self::Request(error) => error.fmt(formatter),
        }
    }
}

/// `Display` shows a request's error, so the source is that error's own.
impl std::error::Error for ManifestError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Invalid(_) => None,
            Self::Request(error) => error.source(),
        }
    }
}

impl From<Error> for ManifestError {
    fn from(error: Error) -> Self {
        Self::Request(error)
    }
}
