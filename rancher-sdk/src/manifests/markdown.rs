//! A plan as Markdown, for a pull request.

use crate::Plan;

/// GitHub rejects a comment of more than 65,536 characters.
const MAX_DETAIL_BYTES: usize = 60_000;

/// Formats `plan` as Markdown: the counts, the blocked objects and losses, and then each write in a `diff` block.
///
/// The result fits into a GitHub comment. If lines are omitted for that, the text says how many.
pub fn format_markdown(plan: &Plan) -> String {
    let (entries, summary) = (plan.format_entries(), plan.format_summary());
    let mut markdown =
        format!("### Plan for {} on {}\n\n**{summary}**\n", format_code(&plan.set), format_code(&plan.server));
    let mut warnings = Vec::new();
    for entry in &plan.entries {
        warnings.extend(entry.error.iter().map(|error| format!("! {}: {error}", entry.object)));
        warnings.extend(entry.losses.iter().filter(|_| entry.error.is_none()).map(|loss| format!("! {loss}")));
    }
    let details = entries.lines().map(move_marker_to_first_column).collect();
    for (heading, lines) in [("Blocked objects and losses", warnings), ("Changes", details)] {
        if !lines.is_empty() {
            let block = format_block(&lines, MAX_DETAIL_BYTES.saturating_sub(markdown.len()));
            markdown.push_str(&format!("\n#### {heading}\n\n{block}"));
        }
    }
    markdown
}

/// A `diff` block colours a line by its first character.
fn move_marker_to_first_column(line: &str) -> String {
    if let Some((marker @ ("+" | "-" | "~" | "!"), rest)) =
        line.strip_prefix("    ").and_then(|line| line.split_once(' '))
    {
        return format!("{}     {rest}", marker.replace('~', "!"));
    }
    let marker = match line.split(' ').next() {
        Some("create") => '+',
        Some("delete") => '-',
        Some("adopt" | "cannot" | "release" | "update") => '!',
        _ => ' ',
    };
    format!("{marker} {line}")
}

fn format_block(lines: &[String], max_bytes: usize) -> String {
    let mut content = String::new();
    let mut omitted_count = 0;
    for line in lines {
        if omitted_count > 0 || content.len() + line.len() >= max_bytes {
            omitted_count += 1;
        } else {
            content.extend([line, "\n"]);
        }
    }
    let fence = create_fence(&content, 3);
    let note = if omitted_count == 0 { String::new() } else { format!("\n{omitted_count} more lines are omitted.\n") };
    format!("{fence}diff\n{content}{fence}\n{note}")
}

fn format_code(text: &str) -> String {
    let fence = create_fence(text, 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", text.replace(char::is_control, " "))
}

/// Returns more backticks than any run in `content` has, so that an object's values cannot end the block.
fn create_fence(content: &str, min_length: usize) -> String {
    let longest_run = content.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}
