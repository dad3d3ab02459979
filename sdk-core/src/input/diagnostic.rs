//! Errors and warnings about a file, with their location.

use std::fmt;

/// One error or warning about a config or a manifest. It never contains a secret.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The key's path in the file, such as `nodes[2].role`. Empty if the diagnostic applies to the whole file.
    pub key: String,
    /// The line in the file, counted from 1.
    pub line: Option<usize>,
    /// The description of the problem.
    pub message: String,
    /// The suggested fix.
    pub fix: Option<String>,
}

impl Diagnostic {
    /// Creates a diagnostic for `key`, without a line or a fix.
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { key: key.into(), line: None, message: message.into(), fix: None }
    }

    /// Creates a diagnostic for `line`, without a key.
    pub fn at_line(line: usize, message: impl Into<String>) -> Self {
        Self::new("", message).with_line(line)
    }

    /// Sets the line.
    pub fn with_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Sets the suggested fix.
    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Sets or clears the suggested fix.
    pub fn with_optional_fix(self, fix: Option<impl Into<String>>) -> Self {
        Self { fix: fix.map(Into::into), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        if !self.key.is_empty() {
            write!(formatter, "{}: ", self.key)?;
        }
        formatter.write_str(&self.message)?;
        self.fix.as_ref().map_or(Ok(()), |fix| write!(formatter, "; {fix}"))
    }
}
