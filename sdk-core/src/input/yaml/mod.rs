//! A YAML parser and emitter with the semantics of go-yaml v2, which determines the bytes of rke's files.

mod emit;
mod scalar;
mod tree;

pub use emit::{Output, to_yaml};
pub use scalar::{Scalar, format_float};
pub use tree::{Content, Entry, Node, decode_text, parse_document, parse_documents};
