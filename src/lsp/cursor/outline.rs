//! The keys and values of TOML that may not parse, and the repair of such text.

use std::ops::Range;

use toml::de::DeTable;
use toml_parser::lexer::TokenKind;

use crate::diagnostic::get_opening_quote;
use crate::rules::syntax::expand::find_placeholders;

const MAX_NESTING: usize = 64;
const MAX_REPAIRS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NodeKind {
    HeaderKey,
    Key,
    String,
    /// A value with no quotes.
    Bare,
}

pub(super) struct Node {
    pub kind: NodeKind,
    pub range: Range<usize>,
    /// The keys that lead to it, without array indexes.
    pub path: Vec<String>,
    /// The offset of the header or the brace that opens its table.
    pub table_start: usize,
}

struct Statement {
    range: Range<usize>,
    is_header: bool,
    /// The quotes and brackets that its end lacks.
    closers: String,
}

#[derive(Default)]
pub(super) struct Outline {
    pub nodes: Vec<Node>,
    /// The `table_start` and the path of each key that has a `=`.
    pub assignments: Vec<(usize, Vec<String>)>,
    statements: Vec<Statement>,
}

struct Parser<'a> {
    text: &'a str,
    /// Without white space and comments, in reverse order.
    tokens: Vec<(TokenKind, Range<usize>)>,
    /// Of the last token that was no line end.
    last_end: usize,
    closers: String,
    outline: Outline,
}

impl Outline {
    pub(super) fn parse(text: &str) -> Self {
        let tokens = toml_parser::Source::new(text).lex();
        let mut tokens = Vec::from_iter(
            tokens.map(|token| (token.kind(), token.span().start()..token.span().end())),
        );
        tokens.retain(|(kind, _)| {
            !matches!(kind, TokenKind::Whitespace | TokenKind::Comment | TokenKind::Eof)
        });
        tokens.reverse();
        let mut parser =
            Parser { text, tokens, last_end: 0, closers: String::new(), outline: Self::default() };
        parser.parse_document();
        parser.outline
    }
}

impl Parser<'_> {
    fn peek_kind(&self) -> TokenKind {
        self.tokens.last().map_or(TokenKind::Eof, |(kind, _)| *kind)
    }

    fn take_token(&mut self) -> Range<usize> {
        let Some((kind, range)) = self.tokens.pop() else {
            return self.text.len()..self.text.len();
        };
        if kind != TokenKind::Newline {
            self.last_end = range.end;
        }
        range
    }

    fn skip_while(&mut self, is_skipped: impl Fn(TokenKind) -> bool) {
        while !self.tokens.is_empty() && is_skipped(self.peek_kind()) {
            self.take_token();
        }
    }

    fn parse_document(&mut self) {
        let (mut path, mut table_start) = (Vec::new(), usize::MAX);
        loop {
            self.skip_while(|kind| kind == TokenKind::Newline);
            let Some(start) = self.tokens.last().map(|(_, range)| range.start) else { return };
            let is_header = self.peek_kind() == TokenKind::LeftSquareBracket;
            if is_header {
                self.skip_while(|kind| kind == TokenKind::LeftSquareBracket);
                (path, table_start) = (self.parse_keys(NodeKind::HeaderKey, &[], start), start);
            } else {
                self.parse_assignment(&path, table_start, 0);
            }
            // An unclosed array ends at the start of the next statement.
            if self.closers.is_empty() {
                self.skip_while(|kind| kind != TokenKind::Newline);
            }
            let closers = std::mem::take(&mut self.closers);
            self.outline.statements.push(Statement {
                range: start..self.last_end,
                is_header,
                closers,
            });
        }
    }

    /// Returns `parent` with the dotted keys that follow.
    fn parse_keys(&mut self, kind: NodeKind, parent: &[String], table_start: usize) -> Vec<String> {
        let mut path = parent.to_vec();
        while matches!(
            self.peek_kind(),
            TokenKind::Atom | TokenKind::BasicString | TokenKind::LiteralString
        ) {
            let range = self.take_token();
            let key = self.text[range.clone()].trim_matches(['"', '\'']).to_owned();
            self.outline.nodes.push(Node { kind, range, path: path.clone(), table_start });
            path.push(key);
            if self.peek_kind() != TokenKind::Dot || path.len() > MAX_NESTING {
                break;
            }
            self.take_token();
        }
        path
    }

    fn parse_assignment(&mut self, parent: &[String], table_start: usize, depth: usize) {
        let path = self.parse_keys(NodeKind::Key, parent, table_start);
        if self.peek_kind() == TokenKind::Equals {
            self.take_token();
            self.parse_value(&path, table_start, depth);
            self.outline.assignments.push((table_start, path));
        }
    }

    fn parse_value(&mut self, path: &[String], table_start: usize, depth: usize) {
        let kind = match self.peek_kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket if depth < MAX_NESTING => {
                return self.parse_container(path, depth + 1);
            }
            TokenKind::Atom => NodeKind::Bare,
            TokenKind::BasicString
            | TokenKind::LiteralString
            | TokenKind::MlBasicString
            | TokenKind::MlLiteralString => NodeKind::String,
            _ => return,
        };
        let range = self.take_token();
        let literal = &self.text[range.clone()];
        self.closers.extend(get_opening_quote(literal).filter(|quote| !is_closed(literal, quote)));
        self.outline.nodes.push(Node { kind, range, path: path.to_vec(), table_start });
    }

    /// Parses an array or an inline table.
    fn parse_container(&mut self, path: &[String], depth: usize) {
        let is_array = self.peek_kind() == TokenKind::LeftSquareBracket;
        let (end_kind, closer) = if is_array {
            (TokenKind::RightSquareBracket, ']')
        } else {
            (TokenKind::RightCurlyBracket, '}')
        };
        let start = self.take_token().start;
        loop {
            self.skip_while(|kind| matches!(kind, TokenKind::Comma | TokenKind::Newline));
            if self.peek_kind() == end_kind {
                self.take_token();
                return;
            }
            if self.is_at_statement(is_array) {
                return self.closers.push(closer);
            }
            let token_count = self.tokens.len();
            if is_array {
                self.parse_value(path, start, depth);
            } else {
                self.parse_assignment(path, start, depth);
            }
            if self.tokens.len() == token_count {
                self.take_token();
            }
        }
    }

    /// Whether the next token seems to start a statement, and not to continue a container.
    fn is_at_statement(&self, is_in_array: bool) -> bool {
        match &self.tokens[..] {
            [] => true,
            [.., (TokenKind::Equals, _), (TokenKind::Atom, _)] if is_in_array => true,
            [.., (kind, range)] => {
                matches!(kind, TokenKind::Atom | TokenKind::LeftSquareBracket)
                    && self.text[..range.start].ends_with('\n')
            }
        }
    }
}

fn is_closed(literal: &str, quote: &str) -> bool {
    literal[quote.len()..].strip_suffix(quote).is_some_and(|content| {
        quote.starts_with('\'')
            || (content.len() - content.trim_end_matches('\\').len()).is_multiple_of(2)
    })
}

/// Replaces each `<<name>>` with as many digits, which are valid as a key and as a value.
pub(super) fn mask_placeholders(text: &str) -> String {
    let mut masked = text.to_owned();
    for placeholder in find_placeholders(text) {
        masked.replace_range(placeholder.range.clone(), &"1".repeat(placeholder.range.len()));
    }
    masked
}

/// Closes the strings and brackets that are open, and then blanks each statement that still has a
/// syntax error. The text that remains keeps its line and its column.
pub(in crate::lsp) fn repair_toml(text: &str) -> String {
    let mut repaired = text.to_owned();
    if DeTable::parse(&mask_placeholders(text)).is_ok() {
        return repaired;
    }
    for statement in Outline::parse(&mask_placeholders(text)).statements.iter().rev() {
        repaired.insert_str(statement.range.end, &statement.closers);
    }
    for _ in 0..MAX_REPAIRS {
        let masked = mask_placeholders(&repaired);
        let Some(error) = DeTable::parse(&masked).err().and_then(|error| error.span()) else {
            break;
        };
        let statements = Outline::parse(&masked).statements;
        let Some(index) =
            statements.iter().rposition(|statement| statement.range.start <= error.start)
        else {
            break;
        };
        // Without their header, keys would join the table above.
        let (first, rest) = (&statements[index], &statements[index + 1..]);
        let last = rest.iter().take_while(|next| first.is_header && !next.is_header).last();
        let range = first.range.start..last.unwrap_or(first).range.end;
        let blank = String::from_iter(
            repaired[range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }),
        );
        repaired.replace_range(range, &blank);
    }
    repaired
}
