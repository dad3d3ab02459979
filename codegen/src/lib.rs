//! Generates Rust models and builders from Pulumi package definitions, in JSON schema or TypeScript declarations.
//!
//! - [`build_models`] generates the models of any package, with one call from a build script.
//! - `write_crate` (feature `standalone`) and [`diff`] implement the `codegen` command.
//! - [`build_sdk_models`] and [`import`] are for the SDKs, whose packages are joined with a wire schema.
//!
//! ```no_run
//! use rancher_codegen::Package;
//!
//! let (old, new) = (Package::load("old/schema.json")?, Package::load("new/schema.json")?);
//! for change in rancher_codegen::diff(&old, &new).iter().filter(|change| change.breaking) {
//!     println!("{change}");
//! }
//! # Ok::<(), rancher_codegen::Error>(())
//! ```

// Shows the required feature of each item on docs.rs.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod bindings;
mod diff;
mod emit;
mod error;
mod files;
mod generate;
mod import;
mod join;
mod model;
mod naming;
mod package;
mod sdk;
#[cfg(feature = "standalone")]
mod standalone;
mod terraform_reference;
mod wire;

pub use diff::{Action, Change, Subject, diff};
pub use error::{Diagnostic, Error, Result};
pub use generate::build_models;
pub use import::{import, render_imported_files};
pub use join::{Coverage, FieldBinding};
pub use package::Package;
pub use sdk::{build_sdk_models, compute_coverage, render_sdk_models};
#[cfg(feature = "standalone")]
pub use standalone::{render_crate, write_crate};
pub use terraform_reference::{TerraformArgument, list_terraform_arguments};
