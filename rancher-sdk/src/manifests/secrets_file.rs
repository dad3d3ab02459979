//! Reads the variables of a file that [`Export::write_secrets`](super::Export::write_secrets) wrote.

use std::path::Path;

use rancher_sdk_core::input::yaml;
use rancher_sdk_core::limit::read_file;

use super::{Diagnostic, FileDiagnostic, ManifestError, Manifests};

/// The file has the data of every exported ConfigMap and Secret, each of which can have 1 MiB.
const MAX_SECRETS_FILE_BYTES: usize = 256 << 20;

impl Manifests {
    /// Supplies values for `from_env` from a file of `NAME=VALUE` assignments, each with an optional `export`.
    ///
    /// Quotes and comments are those of a POSIX shell, but nothing is expanded or run. Unlike the environment, the
    /// file can hold a value of more than 128 KiB.
    pub fn with_secrets_file(self, path: impl AsRef<Path>) -> Result<Self, ManifestError> {
        let path = path.as_ref();
        let variables = read_variables(path)
            .map_err(|diagnostic| ManifestError::Invalid(vec![FileDiagnostic::new(path, diagnostic)]))?;
        Ok(self.with_variables(variables))
    }
}

fn read_variables(path: &Path) -> Result<Vec<(String, String)>, Diagnostic> {
    let content = read_file(path, MAX_SECRETS_FILE_BYTES)
        .map_err(|error| Diagnostic::new("", format!("cannot read it: {error}")))?;
    let text = yaml::decode_text(&content)?.replace("\r\n", "\n").replace('\r', "\n");
    let (mut words, mut variables) = (shlex::Shlex::new(&text), Vec::new());
    let mut line = words.line_no;
    while let Some(word) = words.next() {
        let is_name =
            |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        match word.split_once('=').filter(|(name, _)| is_name(name)) {
            Some((name, value)) => variables.push((name.to_owned(), value.to_owned())),
            None if word == "export" => {}
            None => {
                let fix = "put a value that has a space in quotes, and write no space around `=`";
                return Err(Diagnostic::at_line(line, "expected NAME=VALUE").with_fix(fix));
            }
        }
        line = words.line_no;
    }
    if words.had_error {
        return Err(Diagnostic::at_line(line, "a quote is not closed"));
    }
    Ok(variables)
}
