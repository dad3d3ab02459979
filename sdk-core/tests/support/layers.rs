//! Checks that the top-level modules of a crate import only from lower layers.
//!
//! The `layers` test of each SDK includes this file with `#[path]`, and needs `proc-macro2` as a dev-dependency.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

type ItemPath = Vec<String>;

/// Panics if a top-level module in `source_directory` is missing from `layers`, or refers to a module that is not in
/// an earlier layer. `layers` lists the lowest layer first, and modules of one layer may not refer to each other.
///
/// A name that `lib.rs` re-exports counts as the module that it comes from. `bin/` and modules named `tests` are
/// exempt, and so is a module's `pub use`, which only gives an item its documented path.
pub fn assert_layers(source_directory: impl AsRef<Path>, layers: &[&[&str]]) {
    let mut sources = BTreeMap::new();
    read_sources(source_directory.as_ref(), &[], &mut sources);
    let violations = find_violations(&sources, layers);
    assert!(violations.is_empty(), "layer violations:\n{}", violations.join("\n"));
}

/// Adds the text of each module below `directory` to `sources`, by module path. The crate root has the empty path.
fn read_sources(directory: &Path, parent_module: &[String], sources: &mut BTreeMap<ItemPath, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let module = match path.file_stem().unwrap().to_str().unwrap() {
            "bin" | "tests" => continue,
            "lib" | "mod" => parent_module.to_vec(),
            name => append_segment(parent_module, name),
        };
        if path.is_dir() {
            read_sources(&path, &module, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(module, fs::read_to_string(&path).unwrap());
        }
    }
}

fn find_violations(sources: &BTreeMap<ItemPath, String>, layers: &[&[&str]]) -> Vec<String> {
    let find_layer = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    let root_paths = list_paths(&sources[&ItemPath::new()], &[]);
    let resolve_root_name = |name: &String| {
        let reexport = root_paths.iter().find(|path| path.last() == Some(name));
        if find_layer(name).is_some() { name.clone() } else { reexport.map_or(name, |path| &path[0]).clone() }
    };
    let mut violations = BTreeSet::new();
    for name in layers.iter().copied().flatten().filter(|name| !sources.contains_key(&vec![name.to_string()])) {
        violations.insert(format!("module {name} does not exist"));
    }
    for (module, source) in sources {
        let Some(importer) = module.first() else { continue };
        let Some(importer_layer) = find_layer(importer) else {
            violations.insert(format!("module {importer} is in no layer"));
            continue;
        };
        for path in list_paths(source, module) {
            let imported = resolve_root_name(&path[0]);
            if imported == "*" || (imported != *importer && find_layer(&imported) >= Some(importer_layer)) {
                violations.insert(format!("{} imports crate::{}", module.join("::"), path.join("::")));
            }
        }
    }
    violations.into_iter().collect()
}

/// Returns the paths in `source` that start with `crate` or `super`, relative to the crate root.
/// For the crate root itself, also returns the paths of its `use` declarations.
fn list_paths(source: &str, module: &[String]) -> Vec<ItemPath> {
    let mut paths = Vec::new();
    scan_tokens(source.parse().unwrap(), module, &mut paths);
    paths.retain(|path| !path.is_empty());
    paths
}

fn scan_tokens(stream: TokenStream, module: &[String], paths: &mut Vec<ItemPath>) {
    let tokens: Vec<_> = stream.into_iter().collect();
    let mut remaining = tokens.as_slice();
    loop {
        remaining = match remaining {
            [] => return,
            [TokenTree::Ident(keyword), TokenTree::Ident(name), TokenTree::Group(body), rest @ ..]
                if keyword == "mod" =>
            {
                if name != "tests" {
                    scan_tokens(body.stream(), &append_segment(module, &name.to_string()), paths);
                }
                rest
            }
            [TokenTree::Ident(visibility), TokenTree::Ident(keyword), rest @ ..]
                if visibility == "pub" && keyword == "use" && !module.is_empty() =>
            {
                parse_path(rest, module.to_vec(), &mut Vec::new())
            }
            [TokenTree::Ident(keyword), rest @ ..] if keyword == "use" && module.is_empty() => {
                parse_path(rest, Vec::new(), paths)
            }
            [TokenTree::Ident(keyword), rest @ ..]
                if (keyword == "crate" || keyword == "super") && strip_separator(rest).is_some() =>
            {
                parse_path(remaining, module.to_vec(), paths)
            }
            [TokenTree::Group(group), rest @ ..] => {
                scan_tokens(group.stream(), module, paths);
                rest
            }
            [_, rest @ ..] => rest,
        };
    }
}

/// Parses the path or `use` tree at the start of `tokens`, relative to `path`. Returns the tokens that follow it.
fn parse_path<'a>(tokens: &'a [TokenTree], mut path: ItemPath, paths: &mut Vec<ItemPath>) -> &'a [TokenTree] {
    let Some((first, rest)) = tokens.split_first() else { return tokens };
    match first {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            let branches: Vec<_> = group.stream().into_iter().collect();
            for branch in branches.split(|token| is_punctuation(token, ',')) {
                parse_path(branch, path.clone(), paths);
            }
            return rest;
        }
        TokenTree::Ident(name) if name == "crate" => path.clear(),
        TokenTree::Ident(name) if name == "super" => drop(path.pop()),
        TokenTree::Ident(name) if name == "self" => {}
        segment => path.push(segment.to_string()),
    }
    if let Some(rest) = strip_separator(rest) {
        return parse_path(rest, path, paths);
    }
    paths.push(path);
    rest
}

/// Returns the tokens after a leading `::`.
fn strip_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let (separator, rest) = tokens.split_at_checked(2)?;
    separator.iter().all(|token| is_punctuation(token, ':')).then_some(rest)
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}

fn append_segment(path: &[String], segment: &str) -> ItemPath {
    [path, &[segment.to_owned()]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks a crate in which `source` is the module `low::inner`.
    fn check_source(source: &str, layers: &[&[&str]]) -> Vec<String> {
        let files = [("", "pub use high::{Item};"), ("low", ""), ("low inner", source), ("high", "use crate::low;")];
        let sources = files.map(|(path, text)| (path.split_whitespace().map(str::to_owned).collect(), text.to_owned()));
        find_violations(&sources.into(), layers)
    }

    #[test]
    fn scanner_reports_upward_imports() {
        for source in [
            "use crate::high::Item;",
            "use crate::{low::{a, b}, high::{self, c}};",
            "use super::super::high;",
            "use super::{a, super::high};",
            "use crate::Item;",
            "use crate::*;",
            "pub(crate) use crate::high::Item;",
            "mod nested { use super::super::super::high; }",
            "fn run() { assert!(crate::high::is_ready::<u8>()); }",
        ] {
            assert!(!check_source(source, &[&["low"], &["high"]]).is_empty(), "{source}");
        }
    }

    #[test]
    fn scanner_ignores_comments_strings_and_local_paths() {
        let source = r#"
            /// See [`crate::high`].
            pub(crate) const TEXT: &str = "crate::high"; // crate::high
            use super::high;
            pub use crate::high::{Item};
            mod nested { use super::super::high; }
            mod tests { use crate::high; }"#;
        assert_eq!(check_source(source, &[&["low"], &["high"]]), [""; 0]);
    }

    #[test]
    fn scanner_reports_invalid_layer_lists() {
        assert_eq!(check_source("", &[&["low", "high"]]), ["high imports crate::low"]);
        assert_eq!(check_source("", &[&["low", "old"]]), ["module high is in no layer", "module old does not exist"]);
    }
}
