//! Runs the Rust blocks of `README.md` and `docs/` as doctests.
//!
//! Rustdoc also treats an indented block, or a fenced block without a language, as Rust. In a page that has a Rust
//! block, every other block must therefore name its language.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
