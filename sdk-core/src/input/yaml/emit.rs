//! Emits YAML that equals go-yaml v2's byte for byte, because rke compares and checksums manifests.

use std::cmp::Ordering;

use serde_json::Value;

use super::scalar::{format_float, is_ambiguous};

/// Text is folded at the first space past this column.
const FOLD_COLUMN: usize = 80;
/// A longer key needs the `? key` form.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

/// A value whose keys are in output order.
pub enum Output<'a> {
    /// A number, a boolean or null.
    Unquoted(String),
    /// A string, which is quoted if necessary.
    Text(&'a str),
    /// A sequence.
    List(Vec<Output<'a>>),
    /// A mapping.
    Map(Vec<(&'a str, Output<'a>)>),
}

/// Converts JSON to YAML with sorted keys, as the Kubernetes libraries do.
pub fn to_yaml(value: &Value) -> String {
    Output::from(value).to_yaml()
}

impl<'a> From<&'a Value> for Output<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text),
            Value::Number(number) if number.is_f64() => {
                Self::Unquoted(format_float(number.as_f64().unwrap_or_default()))
            }
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(map) => {
                let mut entries: Vec<_> = map.iter().map(|(key, value)| (key.as_str(), value.into())).collect();
                entries.sort_by_cached_key(|(key, _)| build_sort_key(key));
                Self::Map(entries)
            }
            other => Self::Unquoted(other.to_string()),
        }
    }
}

impl Output<'_> {
    /// Returns the value as a YAML document.
    pub fn to_yaml(&self) -> String {
        let mut writer = Writer::default();
        writer.write_value(self, 0);
        writer.start_line(0);
        writer.text
    }
}

/// Punctuation sorts first, then digit sequences by numeric value, then letters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum KeyPart {
    Punctuation(char),
    Number { value: u64, digits: usize },
    Letter(char),
}

fn build_sort_key(key: &str) -> Vec<KeyPart> {
    let mut parts = Vec::new();
    for character in key.chars() {
        match (character.to_digit(10).map(u64::from), parts.last_mut()) {
            (Some(digit), Some(KeyPart::Number { value, digits })) => {
                *value = value.saturating_mul(10).saturating_add(digit);
                *digits += 1;
            }
            (Some(value), _) => parts.push(KeyPart::Number { value, digits: 1 }),
            (None, _) if character.is_alphabetic() => parts.push(KeyPart::Letter(character)),
            (None, _) => parts.push(KeyPart::Punctuation(character)),
        }
    }
    parts
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Single,
    Double,
    Literal,
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{A0}'..='\u{FFFD}')
        && !matches!(character, '\u{FEFF}' | '\u{2028}' | '\u{2029}')
}

fn select_style(text: &str) -> Style {
    if !text.chars().all(is_printable) {
        return Style::Double;
    }
    if text.contains('\n') {
        return if text.ends_with(' ') || text.contains(" \n") { Style::Double } else { Style::Literal };
    }
    if is_ambiguous(text) {
        return Style::Double;
    }
    let has_indicator = text.starts_with(|first| "#,[]{}&*!|>'\"%@` ".contains(first))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([':', ' '])
        || text.contains(": ")
        || text.contains(" #");
    if has_indicator { Style::Single } else { Style::Plain }
}

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
}

impl Writer {
    fn write_char(&mut self, character: char) {
        self.text.push(character);
        self.column = if character == '\n' { 0 } else { self.column + 1 };
    }

    fn write_str(&mut self, text: &str) {
        text.chars().for_each(|character| self.write_char(character));
    }

    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.write_char('\n');
        }
        (0..indent).for_each(|_| self.write_char(' '));
    }

    /// Writes `value` at the current column, and indents its continuation lines by `indent`.
    fn write_value(&mut self, value: &Output<'_>, indent: usize) {
        match value {
            Output::Unquoted(text) => self.write_str(text),
            Output::Text(text) => self.write_scalar(text, Some(indent.max(2))),
            Output::List(items) if items.is_empty() => self.write_str("[]"),
            Output::Map(entries) if entries.is_empty() => self.write_str("{}"),
            Output::List(items) => self.write_lines(items, indent, |writer, item| {
                writer.write_str("- ");
                writer.write_value(item, indent + 2);
            }),
            Output::Map(entries) => {
                self.write_lines(entries, indent, |writer, (key, value)| writer.write_entry(key, value, indent))
            }
        }
    }

    fn write_lines<T>(&mut self, items: &[T], indent: usize, write: impl Fn(&mut Self, &T)) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.start_line(indent);
            }
            write(self, item);
        }
    }

    fn write_entry(&mut self, key: &str, value: &Output<'_>, indent: usize) {
        if key.len() > MAX_SIMPLE_KEY_BYTES || key.contains('\n') {
            self.write_str("? ");
            self.write_scalar(key, Some(indent + 2));
            self.start_line(indent);
            self.write_str(": ");
            return self.write_value(value, indent + 2);
        }
        // Unquoted, this key would be a merge key.
        if key == "<<" {
            self.write_str("\"<<\"")
        } else {
            self.write_scalar(key, None)
        }
        self.write_char(':');
        let inner = if matches!(value, Output::List(_)) { indent } else { indent + 2 };
        match value {
            Output::List(items) if !items.is_empty() => self.start_line(inner),
            Output::Map(entries) if !entries.is_empty() => self.start_line(inner),
            _ => self.write_char(' '),
        }
        self.write_value(value, inner);
    }

    /// Writes a scalar. If `indent` is `None`, the scalar is not folded.
    fn write_scalar(&mut self, text: &str, indent: Option<usize>) {
        let style = select_style(text);
        let quote = match style {
            Style::Literal => return self.write_literal(text, indent.unwrap_or_default()),
            Style::Plain => "",
            Style::Single => "'",
            Style::Double => "\"",
        };
        self.write_str(quote);
        for (position, character) in text.char_indices() {
            let (before, after) = (&text[..position], &text[position + character.len_utf8()..]);
            let may_fold = character == ' '
                && self.column > FOLD_COLUMN
                && !(before.is_empty() || before.ends_with(' ') || after.is_empty())
                && (style == Style::Double || !after.starts_with(' '));
            match (style, character, indent) {
                (_, _, Some(indent)) if may_fold => {
                    self.start_line(indent);
                    self.write_str(if after.starts_with(' ') { "\\" } else { "" });
                }
                (Style::Single, '\'', _) => self.write_str("''"),
                (Style::Double, '"' | '\\' | '\n', _) => self.write_escape(character),
                _ if !is_printable(character) => self.write_escape(character),
                _ => self.write_char(character),
            }
        }
        self.write_str(quote);
    }

    fn write_escape(&mut self, character: char) {
        let short = "\0\x07\x08\t\n\x0B\x0C\r\x1B\"\\\u{85}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\NLP".chars());
        let code = u32::from(character);
        self.write_str(&match short.into_iter().find(|(long, _)| *long == character) {
            Some((_, letter)) => format!("\\{letter}"),
            None if code <= 0xFF => format!("\\x{code:02X}"),
            None if code <= 0xFFFF => format!("\\u{code:04X}"),
            None => format!("\\U{code:08X}"),
        });
    }

    fn write_literal(&mut self, text: &str, indent: usize) {
        self.write_str(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        let final_newlines = text.len() - text.trim_end_matches('\n').len();
        self.write_str(match final_newlines.cmp(&1) {
            Ordering::Less => "-\n",
            Ordering::Equal if text != "\n" => "\n",
            _ => "+\n",
        });
        for line in text.split_inclusive('\n') {
            if line != "\n" {
                self.start_line(indent);
            }
            self.write_str(line);
        }
    }
}
