//! Iteration over the causes of an error.

use std::error::Error as StdError;
use std::io;

/// Iterates over `error` and its sources, including the payload of an `io::Error`, which `source()` skips.
pub fn iterate_causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|payload| payload as _),
        None => error.source(),
    })
}
