//! Reads that fail when the input exceeds a size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The input is larger than `max_bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the size exceeds the limit of {}", format_size(*.max_bytes))]
#[non_exhaustive]
pub struct LimitExceeded {
    /// The limit.
    pub max_bytes: usize,
}

fn format_size(byte_count: usize) -> String {
    if byte_count.is_multiple_of(1 << 20) { format!("{} MiB", byte_count >> 20) } else { format!("{byte_count} bytes") }
}

/// Collects the chunks of a stream, such as a response body, up to a size limit.
pub struct LimitedBuffer {
    bytes: Vec<u8>,
    max_bytes: usize,
}

impl LimitedBuffer {
    /// Creates an empty buffer with capacity for `declared_size`, such as a `Content-Length`.
    ///
    /// # Errors
    /// If `declared_size` exceeds `max_bytes`.
    pub fn new(max_bytes: usize, declared_size: Option<u64>) -> Result<Self, LimitExceeded> {
        let capacity = usize::try_from(declared_size.unwrap_or(0)).ok().filter(|size| *size <= max_bytes);
        Ok(Self { bytes: Vec::with_capacity(capacity.ok_or(LimitExceeded { max_bytes })?), max_bytes })
    }

    /// Appends `chunk`.
    ///
    /// # Errors
    /// If the total size would exceed the limit.
    pub fn push(&mut self, chunk: &[u8]) -> Result<(), LimitExceeded> {
        if chunk.len() > self.max_bytes - self.bytes.len() {
            return Err(LimitExceeded { max_bytes: self.max_bytes });
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    /// Returns the collected bytes.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

/// Reads the file at `path`, which can also be a pipe or a device. It blocks the thread.
///
/// # Errors
/// If the file cannot be read, or with [`io::ErrorKind::FileTooLarge`] if it has more than `max_bytes` bytes.
pub fn read_file(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let to_io_error = |error| io::Error::new(io::ErrorKind::FileTooLarge, error);
    let file = File::open(path)?;
    let mut bytes = LimitedBuffer::new(max_bytes, Some(file.metadata()?.len())).map_err(to_io_error)?.into_bytes();
    file.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes { Err(to_io_error(LimitExceeded { max_bytes })) } else { Ok(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffer_accepts_exactly_max_bytes() {
        let mut buffer = LimitedBuffer::new(3, None).unwrap();
        assert_eq!([buffer.push(b"ab"), buffer.push(b"c")], [Ok(()); 2]);
        assert_eq!(buffer.push(b"d").unwrap_err().to_string(), "the size exceeds the limit of 3 bytes");
        assert_eq!(buffer.into_bytes(), b"abc");
        assert!(LimitedBuffer::new(3, Some(4)).is_err());
    }

    #[test]
    fn read_file_rejects_oversized_file() {
        let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
        let expected = std::fs::read(path).unwrap();
        assert_eq!(read_file(path, expected.len()).unwrap(), expected);
        assert_eq!(read_file(path, expected.len() - 1).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }
}
