//! A YAML document tree that preserves each scalar's text and line, and duplicate keys.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, Tag};

use super::Scalar;
use crate::input::Diagnostic;

const MAX_DEPTH: usize = 64;
/// The document limits count every alias as a copy of its anchor.
const MAX_VALUES: usize = 1_000_000;
const MAX_TEXT_BYTES: usize = 64 << 20;

/// A value, and its position in the file.
pub struct Node {
    /// The line on which the value starts, counted from 1.
    pub line: usize,
    /// The value.
    pub content: Content,
    /// Whether an alias can refer to the node.
    pub has_anchor: bool,
    size: Size,
}

/// The value of a [`Node`].
pub enum Content {
    /// The text as it is written, and its resolved type.
    Scalar(String, Scalar),
    /// A sequence.
    List(Vec<Rc<Node>>),
    /// Alternating keys and values.
    Map(Vec<Rc<Node>>),
    /// The unquoted scalar `<<`.
    MergeKey,
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// A key and its value.
pub struct Entry<'a> {
    /// The key, which is a scalar.
    pub key: &'a Node,
    /// The value.
    pub value: &'a Node,
    /// Whether the entry came from a `<<` merge key.
    pub merged: bool,
    /// Whether the key has no value and is on the line of the previous entry's value. It is then probably the rest of
    /// that value, as in `{password: ab,cd}`.
    pub key_follows_comma: bool,
}

impl Node {
    /// Returns the text and type of a scalar, or `None` for a list or mapping.
    pub fn as_scalar(&self) -> Option<(&str, Scalar)> {
        match &self.content {
            Content::Scalar(text, scalar) => Some((text, *scalar)),
            Content::MergeKey => Some(("<<", Scalar::Text)),
            Content::List(_) | Content::Map(_) => None,
        }
    }

    /// Returns a mapping's entries in the order in which go-yaml assigns them: `<<` is expanded at its position.
    pub fn list_entries(&self) -> Result<Vec<Entry<'_>>, Diagnostic> {
        let mut entries = Vec::new();
        self.collect_entries(false, &mut entries).map(|()| entries)
    }

    fn collect_entries<'a>(&'a self, merged: bool, entries: &mut Vec<Entry<'a>>) -> Result<(), Diagnostic> {
        let Content::Map(children) = &self.content else {
            return Err(Diagnostic::at_line(self.line, "`<<` takes a mapping or a list of mappings"));
        };
        let mut previous_line = None;
        for [key, value] in children.as_chunks().0 {
            let key_follows_comma =
                previous_line == Some(key.line) && matches!(value.as_scalar(), Some((_, Scalar::Null)));
            previous_line = Some(if key_follows_comma { key.line } else { value.line });
            match (&key.content, &value.content) {
                (Content::MergeKey, Content::List(maps)) => {
                    maps.iter().rev().try_for_each(|map| map.collect_entries(true, entries))?;
                }
                (Content::MergeKey, _) => value.collect_entries(true, entries)?,
                (Content::Scalar(..), _) => entries.push(Entry { key, value, merged, key_follows_comma }),
                _ => {
                    let fix = "if this is a template such as `{{ name }}`, render the template first";
                    return Err(Diagnostic::at_line(key.line, "a key must be a scalar").with_fix(fix));
                }
            }
        }
        Ok(())
    }

    /// Returns the scalar's text after a round trip through JSON: `yes` becomes `true`, and `1.10` becomes `1.1`.
    pub fn to_normalized_text(&self) -> String {
        match self.as_scalar().map(|(text, scalar)| scalar.to_json(text)) {
            Some(Value::String(text)) => text,
            Some(Value::Number(number)) if number.is_f64() => super::format_float(number.as_f64().unwrap_or_default()),
            Some(Value::Null) | None => String::new(),
            Some(other) => other.to_string(),
        }
    }

    /// Converts the node to JSON without a schema. For duplicate keys, the last value is used.
    pub fn to_json(&self) -> Result<Value, Diagnostic> {
        match &self.content {
            Content::List(items) => items.iter().map(|item| item.to_json()).collect(),
            Content::Map(_) => self
                .list_entries()?
                .iter()
                .map(|entry| Ok((entry.key.to_normalized_text(), entry.value.to_json()?)))
                .collect(),
            Content::Scalar(text, scalar) => Ok(scalar.to_json(text)),
            Content::MergeKey => Ok("<<".into()),
        }
    }
}

/// Decodes `bytes` as UTF-8, or as UTF-16 if they start with its byte-order mark, as the YAML standard requires.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, Diagnostic> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok();
        text.filter(|_| odd.is_empty())
            .map(Cow::Owned)
            .ok_or_else(|| Diagnostic::new("", "the text is not valid UTF-16"))
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).map(Cow::Borrowed).map_err(|error| {
            let line = 1 + rest[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            Diagnostic::at_line(line, "the text is not valid UTF-8").with_fix("save the file as UTF-8")
        }),
    }
}

/// The first document of a stream.
pub struct Document {
    /// `None` if the stream is empty.
    pub root: Option<Rc<Node>>,
    /// The first line of content in a subsequent document.
    pub next_line: Option<usize>,
}

/// Parses the first document of `text`.
pub fn parse_document(text: &str) -> Result<Document, Diagnostic> {
    let mut parser = Parser::new_from_str_with_options(text, create_parser_options());
    let mut builder = TreeBuilder::default();
    for event in parser.by_ref() {
        let (event, span) = event.map_err(|error| create_syntax_error(text, error.marker().line(), error.info()))?;
        if matches!(event, Event::DocumentEnd { .. }) {
            break;
        }
        builder.handle_event(event, span.start.line())?;
    }
    let next_document = parser.map_while(Result::ok).find(|(event, _)| matches!(event, Event::MappingStart { .. }));
    Ok(Document { root: builder.root, next_line: next_document.map(|(_, span)| span.start.line()) })
}

/// Returns the root of each document in `text`. The size limits apply to all documents together.
pub fn parse_documents(text: &str) -> Result<Vec<Rc<Node>>, Diagnostic> {
    let (mut builder, mut roots) = (TreeBuilder::default(), Vec::new());
    for event in Parser::new_from_str_with_options(text, create_parser_options()) {
        let (event, span) = event.map_err(|error| create_syntax_error(text, error.marker().line(), error.info()))?;
        builder.handle_event(event, span.start.line())?;
        roots.extend(builder.root.take());
    }
    Ok(roots)
}

fn create_parser_options() -> Options {
    let mut options = Options::default();
    options.set_emit_comments(false);
    // A block of text at the very end of a file must get the same bytes, and so the same checksum, as with go-yaml.
    options.block_scalar_eof_without_line_feed = true;
    options
}

/// Adds a fix for pasted text. YAML does not treat a non-breaking space as white space, and reports it one line later.
fn create_syntax_error(text: &str, line: usize, message: String) -> Diagnostic {
    let mut nearby = text.lines().zip(1..=line).skip(line.saturating_sub(2));
    let nbsp_line = nearby.find(|(text, _)| text.contains('\u{A0}'));
    let fix = nbsp_line.map(|(_, line)| format!("replace the non-breaking space on line {line}"));
    let is_code_fence = text.lines().nth(line.saturating_sub(1)).is_some_and(|text| text.starts_with("```"));
    let fix = fix.or_else(|| is_code_fence.then(|| "remove the Markdown code fence".to_owned()));
    Diagnostic { fix, ..Diagnostic::at_line(line, message) }
}

#[derive(Default)]
struct TreeBuilder {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Rc<Node>>,
    total: Size,
    root: Option<Rc<Node>>,
}

/// A list or mapping whose end event has not been parsed yet.
struct OpenCollection {
    line: usize,
    anchor: usize,
    content: fn(Vec<Rc<Node>>) -> Content,
    children: Vec<Rc<Node>>,
}

impl TreeBuilder {
    fn handle_event(&mut self, event: Event<'_>, line: usize) -> Result<(), Diagnostic> {
        let one = Size { values: 1, bytes: 0, depth: 1 };
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let size = Size { bytes: value.len(), ..one };
                self.add_size(size, line)?;
                let content = resolve_scalar(value.into_owned(), style, tag.as_deref(), line)?;
                self.finish_node(Node { line, content, has_anchor: anchor_id != 0, size }, anchor_id);
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).cloned();
                let node = node
                    .ok_or_else(|| Diagnostic::at_line(line, "an alias is recursive: it is inside its own anchor"))?;
                self.add_size(node.size, line)?;
                self.attach_node(node);
            }
            Event::SequenceStart { anchor_id: anchor, .. } | Event::MappingStart { anchor_id: anchor, .. } => {
                self.add_size(one, line)?;
                let content = if matches!(event, Event::MappingStart { .. }) { Content::Map } else { Content::List };
                self.open.push(OpenCollection { line, anchor, content, children: Vec::new() });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(OpenCollection { line, anchor, content, children }) = self.open.pop() else { return Ok(()) };
                let size = children.iter().fold(one, |sum, child| Size {
                    values: sum.values + child.size.values,
                    bytes: sum.bytes + child.size.bytes,
                    depth: sum.depth.max(child.size.depth + 1),
                });
                self.finish_node(Node { line, content: content(children), has_anchor: anchor != 0, size }, anchor);
            }
            _ => {}
        }
        Ok(())
    }

    fn add_size(&mut self, size: Size, line: usize) -> Result<(), Diagnostic> {
        self.total.values += size.values;
        self.total.bytes += size.bytes;
        let message = if self.open.len() + size.depth > MAX_DEPTH {
            format!("the document is nested more than {MAX_DEPTH} deep")
        } else if self.total.values > MAX_VALUES {
            format!("with its aliases expanded, the document has more than {MAX_VALUES} values")
        } else if self.total.bytes > MAX_TEXT_BYTES {
            format!("with its aliases expanded, the document has more than {} MiB of text", MAX_TEXT_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Diagnostic::at_line(line, message))
    }

    fn finish_node(&mut self, node: Node, anchor: usize) {
        let node = Rc::new(node);
        if node.has_anchor {
            self.anchors.insert(anchor, Rc::clone(&node));
        }
        self.attach_node(node);
    }

    fn attach_node(&mut self, node: Rc<Node>) {
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => self.root = Some(node),
        }
    }
}

fn resolve_scalar(text: String, style: ScalarStyle, tag: Option<&Tag>, line: usize) -> Result<Content, Diagnostic> {
    let is_plain = matches!(style, ScalarStyle::Plain { .. });
    let resolved = match tag.map(Tag::suffix) {
        None if is_plain && text == "<<" => return Ok(Content::MergeKey),
        None if is_plain => Scalar::from_plain_text(&text),
        Some("null" | "bool" | "int" | "float") => Scalar::from_plain_text(&text),
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\n', ' '], "")).ok();
            let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            let decoded =
                decoded.ok_or_else(|| Diagnostic::at_line(line, "a `!!binary` value is not base64-encoded UTF-8"))?;
            return Ok(Content::Scalar(decoded, Scalar::Text));
        }
        _ => Scalar::Text,
    };
    Ok(Content::Scalar(text, resolved))
}
