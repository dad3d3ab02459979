//! The error messages that `docs/troubleshooting.md` quotes.

use std::fs;
use std::path::Path;

use crate::{REPOSITORY_ROOT, list_files};

#[test]
fn troubleshooting_messages_occur_in_source() {
    let root = Path::new(REPOSITORY_ROOT);
    let crates = ["gkeonprem-sdk", "rancher-sdk", "rke-sdk", "sdk-core"];
    let files = crates.iter().flat_map(|name| list_files(&root.join(name).join("src"), "rs"));
    let source: String = files.map(|file| fs::read_to_string(file).unwrap()).collect();

    // The section before "Rancher" quotes the compiler.
    let page = fs::read_to_string(root.join("docs/troubleshooting.md")).unwrap();
    let (_, sections) = page.split_once("## Rancher").unwrap();
    let first_cells = sections.lines().filter_map(|line| Some(line.strip_prefix("| ")?.split_once(" | ")?.0));
    let messages: Vec<_> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(!messages.is_empty(), "the page has no table of messages");

    let missing_messages: Vec<_> = messages.into_iter().filter(|message| !source.contains(message)).collect();
    assert!(missing_messages.is_empty(), "messages that are not in the source: {missing_messages:#?}");
}
