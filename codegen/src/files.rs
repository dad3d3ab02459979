//! File I/O whose errors include the path.

use std::fs;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The largest public Pulumi schemas are less than half this size.
const MAX_FILE_BYTES: u64 = 512 << 20;

/// Reads a text file, and decompresses it if its name ends in `.gz`.
pub fn read_text(path: &Path) -> Result<String> {
    let file = fs::File::open(path).map_err(Error::map_io_error(path))?;
    check_size(path, file.metadata().map_err(Error::map_io_error(path))?.len())?;
    let is_gzipped = path.extension().is_some_and(|extension| extension == "gz");
    if is_gzipped { decode_text(path, flate2::read::GzDecoder::new(file)) } else { decode_text(path, file) }
}

fn check_size(path: &Path, byte_count: u64) -> Result<()> {
    if byte_count > MAX_FILE_BYTES {
        let message = format!("the file exceeds the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Error::from_invalid_input(path, None, message));
    }
    Ok(())
}

fn decode_text(path: &Path, reader: impl Read) -> Result<String> {
    // Only the CLI reads hand-edited files, and a build script should not have to compile the UTF-16 decoder.
    #[cfg(feature = "cli")]
    let reader = encoding_rs_io::DecodeReaderBytes::new(reader);
    let mut text = String::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_string(&mut text).map_err(Error::map_io_error(path))?;
    check_size(path, text.len() as u64)?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// Reads the text files whose names end in one of `suffixes` from a directory or a gzipped tar archive, by path.
/// Skips `node_modules`. An archive is read in memory, and its entries get paths below `path`.
#[cfg(feature = "typescript")]
pub fn read_tree(path: &Path, suffixes: &[&str]) -> Result<std::collections::BTreeMap<std::path::PathBuf, String>> {
    let mut texts = std::collections::BTreeMap::new();
    if path.is_dir() {
        for suffix in suffixes {
            for file_path in find_by_suffix(path, suffix)? {
                texts.insert(file_path.clone(), read_text(&file_path)?);
            }
        }
        return Ok(texts);
    }
    let create_error = |error| Error::from_invalid_input(path, None, format!("invalid gzipped tar archive: {error}"));
    let file = fs::File::open(path).map_err(Error::map_io_error(path))?;
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(file));
    for entry in archive.entries().map_err(create_error)? {
        let entry = entry.map_err(create_error)?;
        check_size(path, entry.raw_file_position().saturating_add(entry.size()))?;
        let name = entry.path().map_err(create_error)?.into_owned();
        if entry.header().entry_type().is_file()
            && suffixes.iter().any(|suffix| name.to_string_lossy().ends_with(suffix))
            && !name.iter().any(|component| component == "node_modules")
        {
            let entry_path = path.join(name);
            texts.insert(entry_path.clone(), decode_text(&entry_path, entry)?);
        }
    }
    Ok(texts)
}

/// Reads a JSON file, and replaces its comments and a leading `---` with spaces, which preserves error positions.
pub fn read_json_text(path: &Path) -> Result<String> {
    let text = std::io::read_to_string(json_comments::StripComments::new(read_text(path)?.as_bytes()))
        .map_err(Error::map_io_error(path))?;
    Ok(if text.trim_start().starts_with("---") { text.replacen("---", "   ", 1) } else { text })
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(Error::map_json_error(path))
}

pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    toml::from_str(&read_text(path)?).map_err(|error| Error::from_invalid_input(path, None, error))
}

pub fn write_text(path: &Path, text: &str) -> Result<()> {
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory).map_err(Error::map_io_error(directory))?;
    }
    fs::write(path, text).map_err(Error::map_io_error(path))
}

/// Returns the sorted paths of the files under `directory` whose names end in `suffix`. Skips `node_modules`.
#[cfg(any(feature = "standalone", feature = "typescript"))]
pub fn find_by_suffix(directory: &Path, suffix: &str) -> Result<Vec<std::path::PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory).map_err(Error::map_io_error(directory))? {
        let entry = entry.map_err(Error::map_io_error(directory))?;
        let name = entry.file_name();
        if entry.file_type().map_err(Error::map_io_error(directory))?.is_dir() && name != "node_modules" {
            paths.extend(find_by_suffix(&entry.path(), suffix)?);
        } else if name.to_string_lossy().ends_with(suffix) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
