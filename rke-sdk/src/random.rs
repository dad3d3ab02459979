//! Random numbers from the system's cryptographically secure generator.

use crate::error::{ErrorKind, OrError, Result};

pub(crate) fn generate_random_u64() -> Result<u64> {
    let mut bytes = [0; 8];
    aws_lc_rs::rand::fill(&mut bytes).or_error(ErrorKind::Certificate, "the system random number generator failed")?;
    Ok(u64::from_ne_bytes(bytes))
}
