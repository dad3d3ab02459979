//! Generates the reference page of a command from its clap definition. Each command includes this file with `#[path]`.

#[path = "generated_page.rs"]
mod generated_page;

use clap::{Arg, ArgAction, Command};

use self::generated_page::{assert_page_is_current, format_table};

/// Asserts that `docs/NAME-reference.md` describes `command`. `introduction` is the page's first paragraph.
pub fn assert_reference_is_current(command: Command, introduction: &str) {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let name = command.get_name().to_owned();
    let leaves = list_leaf_commands(&command, &name);

    let summaries: Vec<_> = leaves
        .iter()
        .map(|(path, leaf)| {
            [
                format!("[`{path}`](#{})", path.replace(' ', "-")),
                leaf.get_about().map(format_sentence).unwrap_or_default(),
            ]
        })
        .collect();
    let mut page = format!("# `{name}` command reference\n\n{introduction}\n");
    page += &format_table(["Command", "Description"], &summaries);
    page += "\n## Global options\n";
    page += &format_arguments(command.get_arguments());
    for (path, leaf) in leaves {
        let description = leaf.get_long_about().or(leaf.get_about()).map(format_sentence).unwrap_or_default();
        page += &format!("\n## `{path}`\n\n{description}\n");
        page += &format_arguments(leaf.get_arguments().filter(|argument| !argument.is_global_set()));
    }
    assert_page_is_current(&format!("{name}-reference.md"), &page);
}

/// Returns each visible command below `command` that has no subcommands, with its full name.
fn list_leaf_commands<'a>(command: &'a Command, path: &str) -> Vec<(String, &'a Command)> {
    if !command.has_subcommands() {
        return vec![(path.to_owned(), command)];
    }
    let subcommands = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
    subcommands.flat_map(|child| list_leaf_commands(child, &format!("{path} {}", child.get_name()))).collect()
}

fn format_arguments<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: Vec<_> = arguments
        .filter(|argument| !argument.is_hide_set() && !matches!(argument.get_action(), ArgAction::Help))
        .map(|argument| [format_syntax(argument), describe_argument(argument)])
        .collect();
    format_table(["Argument", "Description"], &rows)
}

fn format_syntax(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("`-{letter}`"));
    let aliases = argument.get_visible_aliases().into_iter().flatten().map(|alias| format!("`--{alias}`"));
    let short = short.filter(|_| argument.get_long().is_some());
    short.into_iter().chain([format!("`{argument}`")]).chain(aliases).collect::<Vec<_>>().join(", ")
}

fn describe_argument(argument: &Arg) -> String {
    let mut sentences = Vec::from_iter(argument.get_long_help().or(argument.get_help()).map(format_sentence));
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let defaults = argument.get_default_values().iter().map(|value| value.display().to_string()).collect();
        let variables = argument.get_env().iter().map(|name| name.display().to_string()).collect();
        let lists: [(_, Vec<_>); 3] = [("Values", values), ("Default", defaults), ("Environment variable", variables)];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
        sentences.extend(lists.map(|(label, items)| format!("{label}: `{}`.", items.join("`, `"))));
    }
    sentences.join(" ")
}

/// Joins the lines of a help text, and restores the final period that clap removes.
fn format_sentence(help: &clap::builder::StyledStr) -> String {
    let text = help.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}.", text.trim_end_matches('.'))
}
