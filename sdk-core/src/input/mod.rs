//! Reads the files that users write for `rke` and `rancherctl`, and reports their errors.

mod diagnostic;
mod private_file;
mod secret_source;
pub mod terraform;
mod type_error;
pub mod yaml;

use std::io;

pub use diagnostic::Diagnostic;
pub use private_file::{create_private_file, replace_private_file, rewrite_file};
pub use secret_source::SecretSource;
pub use type_error::ExpectedType;

/// The size limit of a YAML file, and of each file that it references. 1,000 nodes with inline keys take 4 MiB.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// The maximum length of a printed value, or of one item of a comma-separated value. Encoded keys are longer.
pub const MAX_ITEM_BYTES: usize = 255;

/// Whether `text`, which is expected to be a name or a path, looks like a key that was pasted in its place.
pub fn is_key_material(text: &str) -> bool {
    text.trim_end().contains(['\n', '\r'])
        || text.contains("-----BEGIN")
        || text.split(',').any(|item| item.len() > MAX_ITEM_BYTES)
}

/// Asks `question` on standard error. Returns whether the line on standard input is `y` or `yes`.
pub fn prompt_for_confirmation(question: &str) -> io::Result<bool> {
    eprint!("{question} [y/n]: ");
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}
