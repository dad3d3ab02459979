//! A file on a host, with its content, mode and owner.

use std::fmt;

/// A regular file. When it is written, a `path` that ends in `/` creates a directory.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct HostFile {
    /// The absolute path inside the container that mounts the file.
    pub path: String,
    pub content: Vec<u8>,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
}

impl HostFile {
    /// Creates a file that is owned by root and has mode 0600.
    pub fn new_private(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: content.into(), mode: 0o600, uid: 0, gid: 0 }
    }
}

/// Omits `content`, which can be a private key.
impl fmt::Debug for HostFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({:o} {}:{}, {} bytes)", self.path, self.mode, self.uid, self.gid, self.content.len())
    }
}
