//! Relative links between Markdown pages.

use std::fs;
use std::path::Path;

use crate::{REPOSITORY_ROOT, list_files, to_anchor};

/// Returns the lines of `page` that are outside fenced code blocks.
fn read_prose_lines(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).flat_map(str::lines).map(str::to_owned).collect()
}

fn has_target(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let is_heading = |line: &String| line.starts_with('#') && to_anchor(line.trim_start_matches('#')) == anchor;
    target.exists() && (anchor.is_empty() || read_prose_lines(&target).iter().any(is_heading))
}

#[test]
fn relative_links_resolve_to_existing_file_and_heading() {
    let root = Path::new(REPOSITORY_ROOT);
    let mut pages = list_files(&root.join("docs"), "md");
    pages.extend(["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"].map(|name| root.join(name)));

    let mut broken_links = Vec::new();
    for page in pages {
        for line in read_prose_lines(&page) {
            let links = line.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
            let broken = links.filter(|link| !link.contains("://") && !has_target(&page, link));
            broken_links.extend(broken.map(|link| format!("{}: {link}", page.display())));
        }
    }
    assert!(broken_links.is_empty(), "broken links: {broken_links:#?}");
}
