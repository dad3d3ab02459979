//! Generates one module for each Markdown page that has a Rust block, so that a new page needs no registration.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../README.md");
    println!("cargo::rerun-if-changed=../docs");
    let mut pages = vec![PathBuf::from("../README.md")];
    for entry in fs::read_dir("../docs")? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();

    let mut modules = String::new();
    for page in pages {
        if fs::read_to_string(&page)?.contains("```rust") {
            let name = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
            writeln!(modules, r#"#[doc = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {page:?}))]"#)?;
            writeln!(modules, "mod {name} {{}}")?;
        }
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("pages.rs"), modules)?)
}
