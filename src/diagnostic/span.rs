//! The text of rule files, and spans in it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::diagnostic::{DecodedLiteral, Edit, Excerpt, Finding, Fix, code, get_opening_quote};

#[derive(Debug, Default)]
pub struct Source {
    /// The path to display.
    pub path: String,
    pub text: Arc<str>,
}

#[derive(Clone, Debug, Default)]
pub struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.source.path, self.line())
    }
}

impl Span {
    pub fn whole_file(source: &Arc<Source>) -> Self {
        Self { source: source.clone(), range: 0..source.text.len() }
    }

    /// An empty span at offset 0, for a finding about the whole file.
    pub fn file_start(source: &Arc<Source>) -> Self {
        Self { source: source.clone(), range: 0..0 }
    }

    pub fn line(&self) -> usize {
        let before = &self.source.text.as_bytes()[..self.range.start.min(self.source.text.len())];
        memchr::memchr_iter(b'\n', before).count() + 1
    }

    pub fn get_text(&self) -> &str {
        self.source.text.get(self.range.clone()).unwrap_or_default()
    }

    /// Returns the span of the token at `offset` in `value`. This span covers `value` itself, or its
    /// TOML literal.
    pub fn narrow_to_word(&self, value: &str, offset: usize) -> Self {
        let length = measure_token(value.get(offset..).unwrap_or_default());
        self.narrow(value, offset..offset + length).unwrap_or_else(|| self.clone())
    }

    /// Like [`Self::narrow_to_word`], for a range. Returns `None` if the range is not in the file.
    pub fn narrow(&self, value: &str, range: Range<usize>) -> Option<Self> {
        let (literal, part) = (self.get_text(), value.get(range.clone())?);
        let verbatim_start = if literal == value {
            Some(0)
        } else {
            // A multi-line string may start with a line end that is no part of `value`.
            get_opening_quote(literal).and_then(|quote| {
                let opening = literal.strip_suffix(quote)?.strip_suffix(value)?;
                (opening.strip_suffix('\n').unwrap_or(opening) == quote).then_some(opening.len())
            })
        };
        let [start, end] = match verbatim_start {
            Some(start) => [start + range.start, start + range.end],
            None => {
                let decoded = DecodedLiteral::new(literal)?;
                // An overlay's parameter makes `value` differ from the decoded literal.
                let start = if decoded.value.starts_with(&value[..range.end]) {
                    range.start
                } else if let Some(before) = decoded.value.strip_suffix(&value[range.start..]) {
                    before.len()
                } else {
                    decoded.value.find(part)?
                };
                [start, start + part.len()].map(|offset| decoded.to_literal_offset(offset))
            }
        };
        let range = self.range.start + start..self.range.start + end;
        Some(Self { source: self.source.clone(), range })
    }

    /// Returns the edit that replaces `range` of `value` with `text`, escaped for the literal.
    pub fn create_edit(&self, value: &str, range: Range<usize>, text: &str) -> Option<Edit> {
        let quote = get_opening_quote(self.get_text()).filter(|_| self.get_text() != value);
        let text = match quote {
            Some("\"" | "\"\"\"") => text.replace('\\', "\\\\").replace('"', "\\\""),
            _ => text.into(),
        };
        Some(Edit { range: self.narrow(value, range)?.range, text })
    }

    /// Returns the first occurrence of `name` that starts in this span and is no part of a longer name.
    pub(super) fn find_name(&self, name: &str) -> Option<Range<usize>> {
        let is_name_char = |c: char| is_word_char(c) || c == '-';
        let (text, inside) = (&self.source.text, self.get_text());
        let starts = inside.char_indices().map(|(index, _)| index);
        let mut starts = starts.filter(|&index| !inside[..index].ends_with(is_name_char));
        starts.find_map(|index| {
            let start = self.range.start + index;
            let (rest, end) = (text[start..].strip_prefix(name)?, start + name.len());
            let is_whole = end == self.range.end || !rest.starts_with(is_name_char);
            is_whole.then_some(start..end)
        })
    }

    pub fn create_finding(
        &self,
        code: &str,
        message: impl Into<String>,
        fix: impl Into<Fix>,
    ) -> Finding {
        let (fix, edit) = fix.into().resolve(self);
        let excerpt = Excerpt { source: self.source.text.clone(), span: self.range.clone(), edit };
        let finding = Finding::new(code, message, fix)
            .with_path(&self.source.path)
            .with_line(Some(self.line()));
        Finding { excerpt: Some(Box::new(excerpt)), ..finding }
    }

    /// Creates a `RULES_INVALID` finding at this span.
    pub fn create_diagnostic(&self, message: impl Into<String>, fix: impl Into<Fix>) -> Finding {
        self.create_finding(code::RULES_INVALID, message, fix)
    }
}

pub(crate) fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns the length of the word, the operator or the one-line string that starts `code`.
fn measure_token(code: &str) -> usize {
    let measure_run = |is_part: fn(char) -> bool| code.find(|c| !is_part(c)).unwrap_or(code.len());
    let is_operator = |character| "=!<>&|".contains(character);
    match code.chars().next() {
        Some(first) if is_word_char(first) => measure_run(is_word_char),
        Some(first) if is_operator(first) => measure_run(is_operator),
        Some(quote @ ('"' | '\'')) => {
            code[1..].lines().next().and_then(|line| line.find(quote)).map_or(1, |end| end + 2)
        }
        first => first.map_or(0, char::len_utf8),
    }
}
