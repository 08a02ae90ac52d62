//! Emphasis, links, code spans and tags within one block.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{BrokenLink, CowStr, Event, Options, Parser, Tag, TagEnd};

use super::{Block, Kind};
use crate::text::tokens::is_wide;

/// Prepended to a block's content, so that the parser treats it as a plain paragraph.
const PARAGRAPH_PREFIX: &str = "x ";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub code: bool,
    /// An HTML tag or an image's description, which a browser would not show.
    pub is_hidden: bool,
}

pub(crate) struct InlineSpan<'a> {
    pub text: &'a str,
    pub source: Range<usize>,
    pub style: Style,
}

/// Reads inline markup, knowing which link labels the text defines.
pub(crate) struct Inline {
    labels: HashSet<String>,
}

impl Inline {
    pub(crate) fn new(text: &str, blocks: impl IntoIterator<Item: Borrow<Block>>) -> Inline {
        let get_label = |block: &Block| {
            (block.kind == Kind::LinkDefinition).then(|| text[block.content.clone()].to_lowercase())
        };
        Inline {
            labels: blocks.into_iter().filter_map(|block| get_label(block.borrow())).collect(),
        }
    }

    pub(crate) fn has_markup(text: &str) -> bool {
        [b"*_`", b"[<&", b"\\~~"]
            .iter()
            .any(|&&[a, b, c]| memchr::memchr3(a, b, c, text.as_bytes()).is_some())
    }

    /// Calls `visit` for each span of text in the unwrapped `line`.
    pub(crate) fn visit_spans(&self, line: &str, mut visit: impl FnMut(InlineSpan)) {
        self.visit_lines(&[line], |_, span| visit(span));
    }

    /// Calls `visit` with the index in `lines` and each span of that line. A parser allocates about
    /// 20 KB, so the lines share one; they must contain no line end.
    pub(crate) fn visit_lines(&self, lines: &[&str], mut visit: impl FnMut(usize, InlineSpan)) {
        let mut input = String::new();
        // The index of each line with markup, and its offset in `input`.
        let mut offsets = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            if Inline::has_markup(line) {
                input.push_str(if input.is_empty() { "" } else { "\n\n" });
                offsets.push((index, input.len() + PARAGRAPH_PREFIX.len()));
                input.push_str(&prepare_parser_input(line));
            } else {
                let style = Style::default();
                visit(index, InlineSpan { text: line, source: 0..line.len(), style });
            }
        }
        if offsets.is_empty() {
            return;
        }
        let resolve = |link: BrokenLink| {
            let is_defined = self.labels.contains(&link.reference.to_lowercase());
            is_defined.then_some((CowStr::Borrowed(""), CowStr::Borrowed("")))
        };
        let parser = Parser::new_with_broken_link_callback(
            &input,
            Options::ENABLE_STRIKETHROUGH,
            Some(resolve),
        );
        let mut style = Style::default();
        let mut outer = Vec::new();
        for (event, range) in parser.into_offset_iter() {
            let started_count = offsets
                .partition_point(|(_, offset)| *offset <= range.start + PARAGRAPH_PREFIX.len());
            let (index, offset) = offsets[started_count - 1];
            let (line, mut visit) = (lines[index], |span: InlineSpan| visit(index, span));
            let source = range.start.saturating_sub(offset)..range.end.saturating_sub(offset);
            let source_text = line.get(source.clone()).unwrap_or_default();
            match event {
                Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                Event::Start(tag) => {
                    outer.push(style);
                    style.bold |= tag == Tag::Strong;
                    style.italic |= tag == Tag::Emphasis;
                    style.struck |= tag == Tag::Strikethrough;
                    style.is_hidden |= matches!(tag, Tag::Image { .. });
                }
                Event::End(_) => style = outer.pop().unwrap_or_default(),
                Event::Text(text) if *text == input[range] => {
                    visit(InlineSpan { text: source_text, source, style })
                }
                Event::Text(entity) if source_text.starts_with('&') => {
                    visit(InlineSpan { text: &entity, source, style })
                }
                Event::Text(_) => {
                    visit(InlineSpan { text: source_text.trim_matches(['<', '>']), source, style })
                }
                Event::Code(_) => {
                    let text = source_text.trim_matches('`').trim();
                    let start = source.start + source_text.find(text).unwrap_or(0);
                    visit(InlineSpan {
                        text,
                        source: start..start + text.len(),
                        style: Style { code: true, ..style },
                    });
                }
                _ => visit(InlineSpan {
                    text: source_text,
                    source,
                    style: Style { is_hidden: true, ..style },
                }),
            }
        }
    }
}

/// CommonMark does not close the emphasis in `**注意：**正文`, because the markers are next to
/// punctuation. This replaces such punctuation with letters of the same byte length; spans are
/// sliced from the original line. A single `~` is also masked, because `3~5` is a range.
fn prepare_parser_input(line: &str) -> String {
    let mut input = format!("{PARAGRAPH_PREFIX}{line}");
    let mut mask_char = |offset: usize, c: char| {
        let letter = ["x", "é", "字", "𠀀"][c.len_utf8() - 1];
        input.replace_range(
            PARAGRAPH_PREFIX.len() + offset..PARAGRAPH_PREFIX.len() + offset + letter.len(),
            letter,
        );
    };
    let is_punctuation = |c: &char| {
        if c.is_ascii() {
            ":;,.?\"'%".contains(*c)
        } else {
            !c.is_alphanumeric() && !c.is_whitespace()
        }
    };
    let mut end = 0;
    while let Some(skipped) = line[end..].find(['*', '~']) {
        let start = end + skipped;
        let mark = if line[start..].starts_with('*') { '*' } else { '~' };
        end = line.len() - line[start..].trim_start_matches(mark).len();
        let (before, after) = (line[..start].chars().next_back(), line[end..].chars().next());
        if &line[start..end] == "~" {
            mask_char(start, mark);
        } else if before.into_iter().chain(after).any(is_wide) {
            before.filter(is_punctuation).inspect(|&c| mask_char(start - c.len_utf8(), c));
            after.filter(is_punctuation).inspect(|&c| mask_char(end, c));
        }
    }
    input
}
