//! Compares a generated page of `docs/` with the committed file. Tests include this file with `#[path]`.

use std::path::Path;
use std::{env, fs};

const HEADER: &str =
    "<!-- Generated. To update it, run: UPDATE_DOCS=1 cargo test --workspace --all-features reference_is_current -->";

/// Asserts that `docs/{file_name}` has `content`. If `UPDATE_DOCS` is set, writes the file instead.
pub fn assert_page_is_current(file_name: &str, content: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(file_name);
    let expected = format!("{HEADER}\n\n{content}");
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    // Git on Windows can check the file out with CRLF.
    let actual = fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
    assert!(actual == expected, "docs/{file_name} is out of date; run this test with UPDATE_DOCS=1 to rewrite it");
}

/// Formats a Markdown table, preceded by an empty line. A column without content is omitted, as is an empty table.
pub fn format_table<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let columns: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let format_row = |cells: [&str; N]| {
        let cells: Vec<_> = columns.iter().map(|&column| cells[column].replace('|', "\\|")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let body: String = rows.iter().map(|row| format_row(row.each_ref().map(String::as_str))).collect();
    format!("\n{}{}{body}", format_row(headings), format_row(["---"; N]))
}
