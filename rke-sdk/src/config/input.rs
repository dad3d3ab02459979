//! Size-limited reads of `cluster.yml` and the local files that it references.

use std::path::Path;

pub(crate) use rancher_sdk_core::input::MAX_FILE_BYTES;
use rancher_sdk_core::model::REDACTED;

use super::redact::is_key_material;
use crate::error::OrError;
use crate::{Error, ErrorKind, Result};

pub(crate) fn create_size_limit_error(description: impl std::fmt::Display, max_bytes: usize) -> Error {
    Error::new(ErrorKind::Config, format!("{description} is larger than the limit of {} MiB", max_bytes >> 20))
}

pub(crate) fn read_file(path: &Path, max_bytes: usize) -> Result<Vec<u8>> {
    // Users sometimes paste a file's content instead of its path.
    let name = if is_key_material(&path.to_string_lossy()) { Path::new(REDACTED) } else { path };
    rancher_sdk_core::limit::read_file(path, max_bytes)
        .or_error(ErrorKind::Config, format_args!("cannot read {}", name.display()))
}
