//! Checks that each module imports only from lower layers, and that the pure modules do no I/O.

#[path = "../../sdk-core/tests/support/layers.rs"]
mod layers;

use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

const SOURCE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// Lowest first. Modules in one row do not import each other.
const LAYERS: &[&[&str]] = &[
    &["hint", "host_file", "loss", "models", "ports", "redaction", "table"],
    &["error", "etcd_types"],
    &["go_compat", "random", "version"],
    &["metadata"],
    &["config"],
    &["render"],
    &["export", "pki"],
    &["storage"],
    &["state"],
    &["plan"],
    &["remote"],
    &["snapshot"],
    &["checks", "engine"],
    &["operations"],
    &["cluster"],
];

const PURE_MODULES: [&str; 5] = ["go_compat", "metadata", "render", "plan", "checks"];

/// Identifiers that only code with file, network or process I/O needs.
const IO_IDENTIFIERS: &[&str] = &[
    "async",
    "await",
    "tokio",
    "hyper",
    "reqwest",
    "russh",
    "tempfile",
    "fs",
    "read_file",
    "TcpStream",
    "TcpListener",
    "UdpSocket",
    "UnixStream",
    "ToSocketAddrs",
    "Command",
    "stdin",
    "stdout",
    "stderr",
    "println",
    "eprintln",
];

#[test]
fn modules_import_only_lower_layers() {
    layers::assert_layers(SOURCE_DIRECTORY, LAYERS);
}

#[test]
fn pure_modules_do_no_io() {
    let violations = PURE_MODULES.map(|module| find_io_in_path(&Path::new(SOURCE_DIRECTORY).join(module))).concat();
    assert!(violations.is_empty(), "I/O in pure modules:\n{}", violations.join("\n"));
}

#[test]
fn io_scanner_ignores_comments_strings_and_test_modules() {
    let source = r#"
        /// Uses no tokio.
        fn load() { let text = "tokio"; std::fs::read(text); }
        mod tests { use reqwest::Client; }"#;
    assert_eq!(find_io_identifiers(source.parse().unwrap()), ["fs"]);
}

/// Scans a source file, or a directory recursively. Modules named `tests` are exempt.
fn find_io_in_path(path: &Path) -> Vec<String> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        vec![]
    } else if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| find_io_in_path(&entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let identifiers = find_io_identifiers(fs::read_to_string(path).unwrap().parse().unwrap());
        identifiers.iter().map(|identifier| format!("{} uses `{identifier}`", path.display())).collect()
    } else {
        assert!(path.exists(), "{} does not exist", path.display());
        vec![]
    }
}

fn find_io_identifiers(stream: TokenStream) -> Vec<String> {
    let mut identifiers = vec![];
    let mut tokens = stream.into_iter();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(keyword) if keyword == "mod" => {
                let module_name = tokens.next().map(|name| name.to_string());
                if module_name.as_deref() == Some("tests") {
                    tokens.next();
                }
            }
            TokenTree::Ident(name) if IO_IDENTIFIERS.iter().any(|identifier| name == identifier) => {
                identifiers.push(name.to_string());
            }
            TokenTree::Group(group) => identifiers.extend(find_io_identifiers(group.stream())),
            _ => {}
        }
    }
    identifiers
}
