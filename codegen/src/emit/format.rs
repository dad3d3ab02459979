//! Formats the emitter's tokens as indented source code.
//!
//! It runs unoptimized in every user's build script, which rules out parsing the code for a general formatter. It
//! makes two linear passes, and supports only the syntax that the emitter produces: `<` and `>` are always angle
//! brackets, `|` always delimits a closure's parameters, and there are no character literals or binary operators.

use proc_macro2::TokenStream;

/// Parentheses or square brackets that would close after this column get one line per element.
const MAX_COLUMN: usize = 100;
const INDENT: &str = "    ";

/// Returns the source code of `tokens`, which are a sequence of items.
pub fn format_items(tokens: &TokenStream) -> String {
    let source = tokens.to_string();
    let mut printer = Printer { output: String::with_capacity(source.len()), line_start: 0, is_newline_pending: false };
    let tokens = tokenize(&source);
    printer.print_lines(&tokens, 0, tokens.len(), 0);
    printer.output + "\n"
}

#[derive(Clone, Copy)]
enum Kind {
    /// An identifier, a lifetime or a literal.
    Word,
    /// A keyword that a path or a parenthesis can follow.
    Keyword,
    /// `(` or `[`.
    Open,
    /// `)` or `]`.
    Close,
    OpenBrace,
    CloseBrace,
    OpenAngle,
    CloseAngle,
    Comma,
    Semicolon,
    Hash,
    /// `::`.
    PathSeparator,
    /// A symbol without a space before it, such as `:`.
    Suffix,
    /// A symbol without a space after it, such as `&`.
    Prefix,
    Dot,
    /// A symbol with a space on both sides, such as `=>`.
    Infix,
}

struct Token<'a> {
    text: &'a str,
    kind: Kind,
    has_space_before: bool,
    /// The column at which the token would end if all tokens were on one line.
    end_column: usize,
    /// For an opening delimiter, the index of the closing one.
    closing_index: usize,
}

fn needs_space(previous: Kind, next: Kind) -> bool {
    use Kind::*;
    !matches!(
        (previous, next),
        (Open | OpenAngle | Hash | PathSeparator | Prefix | Dot, _)
            | (_, Close | OpenAngle | CloseAngle | Comma | Semicolon | Suffix | Dot)
            | (Word, PathSeparator)
            | (Word | CloseAngle, Open)
            | (OpenBrace, CloseBrace)
    )
}

/// Returns the index after the string literal whose opening quote is at `start`.
fn find_string_end(bytes: &[u8], start: usize, is_raw: bool) -> usize {
    let mut index = start + 1;
    while bytes[index] != b'"' {
        index += if bytes[index] == b'\\' && !is_raw { 2 } else { 1 };
    }
    index + 1
}

fn tokenize(source: &str) -> Vec<Token<'_>> {
    let bytes = source.as_bytes();
    let (mut tokens, mut open_indices) = (Vec::<Token>::new(), Vec::<usize>::new());
    let (mut start, mut end_column, mut previous_kind, mut is_in_closure_parameters) = (0, 0, Kind::Open, false);
    while start < bytes.len() {
        let next_byte = if start + 1 < bytes.len() { bytes[start + 1] } else { b' ' };
        let (mut kind, mut end) = match (bytes[start], next_byte) {
            (b' ', _) => {
                start += 1;
                continue;
            }
            (b'"', _) => (Kind::Word, find_string_end(bytes, start, false)),
            (b'r', b'"') => (Kind::Word, find_string_end(bytes, start + 1, true)),
            (b':', b':') => (Kind::PathSeparator, start + 2),
            (b'-' | b'=', b'>') => (Kind::Infix, start + 2),
            (symbol, _) => {
                let kind = match symbol {
                    b'(' | b'[' => Kind::Open,
                    b')' | b']' => Kind::Close,
                    b'{' => Kind::OpenBrace,
                    b'}' => Kind::CloseBrace,
                    b'<' => Kind::OpenAngle,
                    b'>' => Kind::CloseAngle,
                    b',' => Kind::Comma,
                    b';' => Kind::Semicolon,
                    b'#' => Kind::Hash,
                    b'.' => Kind::Dot,
                    b'=' => Kind::Infix,
                    b':' | b'?' | b'!' => Kind::Suffix,
                    b'&' => Kind::Prefix,
                    b'|' => {
                        is_in_closure_parameters = !is_in_closure_parameters;
                        if is_in_closure_parameters { Kind::Prefix } else { Kind::Suffix }
                    }
                    _ => Kind::Word,
                };
                (kind, start + 1)
            }
        };
        if matches!(kind, Kind::Word) && end == start + 1 {
            while end < bytes.len() && matches!(bytes[end], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'#') {
                end += 1;
            }
            if matches!(&bytes[start..end], b"impl" | b"for" | b"mut" | b"use" | b"'static") {
                kind = Kind::Keyword;
            }
        }
        match kind {
            Kind::Open | Kind::OpenBrace => open_indices.push(tokens.len()),
            Kind::Close | Kind::CloseBrace => {
                let open_index = open_indices.pop().expect("the delimiters of a token stream are balanced");
                tokens[open_index].closing_index = tokens.len();
            }
            _ => {}
        }
        let has_space_before = needs_space(previous_kind, kind);
        end_column += usize::from(has_space_before) + end - start;
        tokens.push(Token { text: &source[start..end], kind, has_space_before, end_column, closing_index: 0 });
        (start, previous_kind) = (end, kind);
    }
    tokens
}

/// Returns the text of the `#[doc = "..."]` attribute at the start of `tokens`, unless it needs Rust-specific escapes.
fn parse_doc_attribute(tokens: &[Token]) -> Option<String> {
    let [_, _, Token { text: "doc", .. }, Token { text: "=", .. }, literal, ..] = tokens else { return None };
    match literal.text.strip_prefix("r\"") {
        Some(raw) => Some(raw[..raw.len() - 1].trim_start().to_owned()),
        None => serde_json::from_str(literal.text).ok(),
    }
}

struct Printer {
    output: String,
    /// The offset of the current line in `output`.
    line_start: usize,
    is_newline_pending: bool,
}

impl Printer {
    fn print_text(&mut self, text: &str, has_space_before: bool, depth: usize) {
        if self.is_newline_pending {
            self.output.push('\n');
            (self.line_start, self.is_newline_pending) = (self.output.len(), false);
            (0..depth).for_each(|_| self.output.push_str(INDENT));
        } else if has_space_before {
            self.output.push(' ');
        }
        self.output.push_str(text);
    }

    /// Prints `tokens[start..end]` with one attribute, statement or list element per line.
    fn print_lines(&mut self, tokens: &[Token], start: usize, end: usize, depth: usize) {
        let (mut index, mut angle_depth) = (start, 0);
        while index < end {
            let token = &tokens[index];
            if let Kind::Hash = token.kind {
                index = self.print_attribute(tokens, index, depth);
                continue;
            }
            index = self.print_tree(tokens, index, depth);
            match token.kind {
                Kind::OpenAngle => angle_depth += 1,
                Kind::CloseAngle => angle_depth -= 1,
                Kind::Comma if angle_depth == 0 => self.is_newline_pending = true,
                // A blank line follows each item.
                Kind::Semicolon | Kind::OpenBrace if index < end => {
                    let starts_item = matches!(tokens[index].kind, Kind::Hash | Kind::Keyword | Kind::Word);
                    let is_statement_end = matches!(token.kind, Kind::Semicolon);
                    self.is_newline_pending = starts_item || is_statement_end;
                    if self.is_newline_pending && (depth == 0 || !is_statement_end) {
                        self.output.push('\n');
                    }
                }
                _ => {}
            }
        }
    }

    /// Prints the attribute at `index`, as a comment if it is documentation. Returns the index after it.
    fn print_attribute(&mut self, tokens: &[Token], index: usize, depth: usize) -> usize {
        let closing_index = tokens[index + 1].closing_index;
        if let Some(doc) = parse_doc_attribute(&tokens[index..]) {
            for line in doc.lines() {
                self.print_text("///", false, depth);
                self.print_text(line, !line.is_empty(), depth);
                self.is_newline_pending = true;
            }
        } else {
            self.print_text("#[", false, depth);
            let mut next_index = index + 2;
            while next_index <= closing_index {
                next_index = self.print_tree(tokens, next_index, depth);
            }
            self.is_newline_pending = true;
        }
        closing_index + 1
    }

    /// Prints the token at `index`, or the whole group that it opens. Returns the index after it.
    fn print_tree(&mut self, tokens: &[Token], index: usize, depth: usize) -> usize {
        let token = &tokens[index];
        self.print_text(token.text, token.has_space_before, depth);
        if !matches!(token.kind, Kind::Open | Kind::OpenBrace) {
            return index + 1;
        }
        let closing = &tokens[token.closing_index];
        let fits = self.output.len() - self.line_start + closing.end_column - token.end_column <= MAX_COLUMN;
        if token.closing_index == index + 1 || (fits && matches!(token.kind, Kind::Open)) {
            for inner in &tokens[index + 1..=token.closing_index] {
                self.print_text(inner.text, inner.has_space_before, depth);
            }
        } else {
            self.is_newline_pending = true;
            self.print_lines(tokens, index + 1, token.closing_index, depth + 1);
            self.is_newline_pending = true;
            self.print_text(closing.text, false, depth);
        }
        token.closing_index + 1
    }
}

#[cfg(test)]
mod tests {
    use quote::quote;

    use super::*;

    #[test]
    fn format_items_preserves_literals_and_escaped_docs() {
        let (doc, key) = ("\u{301}a", "a \\\" { ; #[ é");
        let expected = "#[doc = \"\\u{301}a\"]\nconst r#type: &'static [u8] = f(\"a \\\\\\\" { ; #[ é\");\n";
        assert_eq!(format_items(&quote!(#[doc = #doc] const r#type: &'static [u8] = f(#key);)), expected);
    }
}
