//! Finds and reads manifest files.

use std::collections::HashSet;
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use rancher_sdk_core::input::{MAX_FILE_BYTES, SecretSource};
use rancher_sdk_core::limit::read_file;

use super::Diagnostic;
use super::read::{ParsedFile, parse_file};

/// The limit on directory entries, which stops a search of a whole file system.
const MAX_DIRECTORY_ENTRIES: usize = 100_000;

#[derive(Default)]
struct FileSearch {
    /// Canonical paths, so that a symbolic link or a repeated argument is read once.
    visited_paths: HashSet<PathBuf>,
    entry_count: usize,
    files: Vec<(PathBuf, ParsedFile)>,
}

/// Parses each file of `paths`, and the YAML files below each directory in the order of their names.
pub(super) fn read_paths(paths: &[PathBuf]) -> Vec<ParsedFile> {
    let mut search = FileSearch::default();
    paths.iter().for_each(|path| search.visit_path(path));
    // A file that a manifest includes, such as a chart's `values.yaml`, is not itself a manifest.
    let mut included_paths = HashSet::new();
    for document in search.files.iter().flat_map(|(_, file)| &file.documents) {
        for value in &document.external_values {
            if let SecretSource::File(path) | SecretSource::RawFile(path) = &value.source {
                included_paths.extend(document.get_directory().join(path).canonicalize());
            }
        }
    }
    search.files.into_iter().filter(|(path, _)| !included_paths.contains(path)).map(|(_, file)| file).collect()
}

impl FileSearch {
    fn visit_path(&mut self, path: &Path) {
        if let Err(error) = self.read_path(path) {
            let file = ParsedFile::from_error(path, Diagnostic::new("", format!("cannot read it: {error}")));
            self.files.push((path.canonicalize().unwrap_or_default(), file));
        }
    }

    fn read_path(&mut self, path: &Path) -> io::Result<()> {
        if path == Path::new("-") {
            let mut content = Vec::new();
            io::stdin().take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content)?;
            self.files.push((PathBuf::new(), parse_file(path, &content)));
            return Ok(());
        }
        // A pipe, such as that of a shell's process substitution, has no canonical path.
        let canonical_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if !self.visited_paths.insert(canonical_path.clone()) {
            return Ok(());
        }
        if !path.is_dir() {
            self.files.push((canonical_path, parse_file(path, &read_file(path, MAX_FILE_BYTES)?)));
            return Ok(());
        }
        let mut children = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        self.entry_count += children.len();
        if self.entry_count > MAX_DIRECTORY_ENTRIES {
            return Err(io::Error::other(format!("the directories have more than {MAX_DIRECTORY_ENTRIES} entries")));
        }
        children.sort();
        for child in children {
            let is_hidden = child.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let extension = child.extension().unwrap_or_default().to_ascii_lowercase();
            if !is_hidden
                && self.entry_count <= MAX_DIRECTORY_ENTRIES
                && (extension == "yaml" || extension == "yml" || child.is_dir())
            {
                self.visit_path(&child);
            }
        }
        Ok(())
    }
}
