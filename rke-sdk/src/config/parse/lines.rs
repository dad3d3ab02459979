//! The line numbers of the keys in a `cluster.yml`.

use rancher_sdk_core::input::Diagnostic;

/// The line of each key that a file sets.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeyLines(std::collections::HashMap<String, usize>);

impl KeyLines {
    pub(crate) fn insert(&mut self, key: &str, line: usize) {
        self.0.insert(key.to_owned(), line);
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Sets the line of `diagnostic` to that of its key, or of the nearest enclosing block.
    pub(crate) fn locate_diagnostic(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let mut keys =
            std::iter::successors(Some(diagnostic.key.as_str()), |key| key.rfind(['.', '[']).map(|end| &key[..end]));
        diagnostic.line = diagnostic.line.or_else(|| keys.find_map(|key| self.0.get(key).copied()));
        diagnostic
    }
}
