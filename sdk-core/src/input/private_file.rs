//! Writes a file that can contain a secret.

use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::path::Path;

/// Atomically creates a file of mode 0600 at `path`, with any missing directories. Returns its size.
///
/// # Errors
/// If `path` exists or cannot be written. No partial file remains.
pub fn create_private_file(path: &Path, content: &mut dyn Read) -> io::Result<u64> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(directory)?;
    let mut temporary = tempfile::NamedTempFile::new_in(directory)?;
    let size = io::copy(content, &mut temporary)?;
    temporary.as_file().sync_all()?;
    temporary.persist_noclobber(&path)?;
    Ok(size)
}

/// Atomically replaces the file at `path` with one of mode 0600, and syncs it to disk.
pub fn replace_private_file(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_file(path, content, None)
}

/// Atomically replaces the content of the existing file at `path`, and keeps its mode and owner.
pub fn rewrite_file(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_file(path, content, Some(path.metadata()?))
}

fn replace_file(path: &Path, content: &[u8], original: Option<Metadata>) -> io::Result<()> {
    // Resolve symbolic links: renaming over a link would leave its target stale.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().unwrap_or(&path);
    let mut temporary = tempfile::NamedTempFile::new_in(directory)?;
    temporary.write_all(content)?;
    if let Some(original) = original {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt as _, fchown};
            // Only root can change a file's owner. Another user can only select one of its own groups.
            _ = fchown(&temporary, Some(original.uid()), Some(original.gid()))
                .or_else(|_| fchown(&temporary, None, Some(original.gid())));
        }
        temporary.as_file().set_permissions(original.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    // Windows cannot open a directory as a file.
    #[cfg(unix)]
    std::fs::File::open(directory)?.sync_all()?;
    Ok(())
}
