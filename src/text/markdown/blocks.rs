//! A text's blocks, in one pass over its lines.

use std::collections::VecDeque;
use std::ops::Range;

use super::hidden::Hidden;
use super::wrapping::ParagraphSplitter;
use super::{markers, tables};
use crate::text::sentences::ends_sentence;
use crate::text::{is_invisible, line_ranges, trim_range};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Heading {
        level: usize,
    },
    Paragraph,
    /// `number` is empty for a bullet.
    Item {
        depth: usize,
        number: Range<usize>,
        checked: Option<bool>,
    },
    Row {
        is_header: bool,
    },
    Code,
    Break,
    /// The content is the label that it defines.
    LinkDefinition,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub kind: Kind,
    pub is_quoted: bool,
    /// Its whole lines, without the last line end.
    pub lines: Range<usize>,
    /// The range without the block's markers.
    pub content: Range<usize>,
}

impl Block {
    /// Whether it is running text, which may wrap.
    pub(crate) fn is_paragraph(&self) -> bool {
        matches!(self.kind, Kind::Paragraph | Kind::Item { .. })
    }

    /// The content line by line, without indentation and quote marks.
    pub(crate) fn content_lines(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let start = self.content.start;
        line_ranges(&text[self.content.clone()])
            .map(move |line| self.trim_line(text, start + line.start..start + line.end))
    }

    pub(super) fn trim_line(&self, text: &str, line: Range<usize>) -> Range<usize> {
        if self.is_quoted { unquote(text, line) } else { trim_range(text, line) }
    }
}

/// The blocks of a text that has no front matter or comments.
pub(crate) fn parse_blocks(text: &str) -> Vec<Block> {
    iterate_blocks(text).collect()
}

/// Yields the blocks of `parse_blocks` one at a time, without storing them.
pub(crate) fn iterate_blocks(text: &str) -> impl Iterator<Item = Block> {
    let splitter = ParagraphSplitter::new(text);
    let (mut blocks, mut remainder) = (scan_blocks(text), None);
    std::iter::from_fn(move || {
        let current = remainder.take().or_else(|| Some(splitter.measure_block(blocks.next()?)))?;
        let (block, rest) = splitter.take_paragraph(current);
        remainder = rest;
        Some(block)
    })
}

/// Yields blocks in which adjacent lines of running text are not yet split into paragraphs.
pub(super) fn scan_blocks(text: &str) -> impl Iterator<Item = Block> {
    let mut scanner = Scanner { text, blocks: VecDeque::new(), indents: Vec::new() };
    let mut code = Hidden::scan(text).code.into_iter().peekable();
    let mut lines = line_ranges(text);
    let mut resume_offset = 0;
    std::iter::from_fn(move || {
        while scanner.blocks.len() < 2
            && let Some(line) = lines.next()
        {
            if let Some(lines) = code.next_if(|code| code.start == line.start) {
                resume_offset = lines.end;
                let start = line.end + 1;
                let end = text[..lines.end].rfind('\n').unwrap_or(0).max(start);
                let content = start..end;
                scanner.blocks.push_back(Block {
                    kind: Kind::Code,
                    is_quoted: false,
                    lines,
                    content,
                });
            } else if line.start >= resume_offset {
                scanner.read_line(line);
            }
        }
        scanner.blocks.pop_front()
    })
}

fn unquote(text: &str, line: Range<usize>) -> Range<usize> {
    let rest = text[line.clone()]
        .trim_start_matches(|c: char| c == '>' || c.is_whitespace() || is_invisible(c));
    trim_range(text, line.end - rest.len()..line.end)
}

struct Scanner<'a> {
    text: &'a str,
    /// The blocks not yet yielded. The next line may change the last one.
    blocks: VecDeque<Block>,
    /// The indentation of each open list level.
    indents: Vec<usize>,
}

impl Scanner<'_> {
    fn read_line(&mut self, line: Range<usize>) {
        let content = unquote(self.text, line.clone());
        if content.is_empty() {
            return;
        }
        let is_quoted = self.text[line.start..content.start].contains('>');
        let mut block = Block { kind: Kind::Paragraph, is_quoted, lines: line, content };
        if !self.apply_underline(&block) {
            self.classify(&mut block);
            self.add_block(block);
        }
    }

    /// The block that ends on the line before.
    fn get_previous_block(&mut self, block: &Block) -> Option<&mut Block> {
        self.blocks.back_mut().filter(|previous| previous.lines.end + 1 == block.lines.start)
    }

    /// If `block` is an underline or a delimiter row, converts the previous line to a heading or a
    /// table header.
    fn apply_underline(&mut self, block: &Block) -> bool {
        let text = self.text;
        let line = &text[block.content.clone()];
        let level = markers::parse_underline(line);
        if level.is_none() && !tables::is_delimiter(line) {
            return false;
        }
        let Some(previous) =
            self.get_previous_block(block).filter(|previous| previous.is_paragraph())
        else {
            return false;
        };
        let last = match text[previous.content.clone()].rfind('\n') {
            Some(length) => {
                unquote(text, previous.content.start + length + 1..previous.content.end)
            }
            None => previous.content.clone(),
        };
        let is_one_line = previous.kind == Kind::Paragraph && last == previous.content;
        let title = &text[last.clone()];
        // Under a sentence or a field, dashes are a scene break.
        let is_title = level == Some(1) || !(ends_sentence(title) || title.contains([':', '：']));
        let kind = match level {
            Some(level) if is_one_line && is_title => Kind::Heading { level },
            None if title.contains(tables::PIPES) => Kind::Row { is_header: true },
            _ => return false,
        };
        match text[previous.lines.start..last.start].rfind('\n') {
            None => (previous.kind, previous.lines.end) = (kind, block.lines.end),
            Some(length) => {
                previous.lines.end = previous.lines.start + length;
                previous.content = trim_range(text, previous.content.start..previous.lines.end);
                let lines = previous.lines.end + 1..block.lines.end;
                self.blocks.push_back(Block {
                    kind,
                    is_quoted: block.is_quoted,
                    lines,
                    content: last,
                });
            }
        }
        true
    }

    fn classify(&mut self, block: &mut Block) {
        let text = self.text;
        let Range { start, end } = block.content;
        let line = &text[start..end];
        let indent = measure_indentation(&text[block.lines.start..start]);
        let previous = self
            .get_previous_block(block)
            .map(|previous| (previous.kind.clone(), &text[previous.content.clone()]));
        let wrapped =
            previous.as_ref().filter(|(kind, _)| *kind == Kind::Paragraph).map(|(_, text)| *text);
        if let Some((level, rest)) = markers::parse_heading(line).filter(|_| indent < 4) {
            let start = end - rest.trim_start().len();
            block.kind = Kind::Heading { level };
            block.content = start..start + markers::strip_closing_marks(&text[start..end]).len();
        } else if markers::is_break(line) {
            block.kind = Kind::Break;
        } else if matches!(previous, Some((Kind::Row { .. }, _))) && line.contains(tables::PIPES) {
            block.kind = Kind::Row { is_header: false };
        } else if let Some(item) =
            markers::parse_item(line).filter(|item| !is_wrapped_number(item, wrapped))
        {
            let number = start..start + item.number.len();
            block.kind =
                Kind::Item { depth: self.push_indent(indent), number, checked: item.checked };
            block.content = end - item.rest.len()..end;
        } else if let Some(label) = markers::parse_link_label(line).filter(|_| wrapped.is_none()) {
            block.kind = Kind::LinkDefinition;
            block.content = start + 1..start + 1 + label.len();
        }
    }

    fn push_indent(&mut self, indent: usize) -> usize {
        // One extra space is treated as a typo, not as a nesting level.
        self.indents.retain(|&open| open + 1 < indent);
        self.indents.push(indent);
        self.indents.len() - 1
    }

    fn add_block(&mut self, block: Block) {
        let margin = &self.text[block.lines.start..block.content.start];
        let is_chinese_indent = margin.starts_with('\u{3000}');
        if block.kind == Kind::Paragraph
            && let Some(previous) = self.get_previous_block(&block)
            && previous.is_paragraph()
            && (previous.is_quoted || !block.is_quoted)
            && !is_chinese_indent
        {
            (previous.lines.end, previous.content.end) = (block.lines.end, block.content.end);
            return;
        }
        if !matches!(block.kind, Kind::Item { .. }) && !margin.starts_with([' ', '\t']) {
            self.indents.clear();
        }
        self.blocks.push_back(block);
    }
}

pub(super) fn measure_indentation(margin: &str) -> usize {
    let width = |c| match c {
        '\t' => 4,
        '\u{3000}' => 2,
        _ => 1,
    };
    margin.chars().map(width).sum()
}

/// Whether a line starts with a number only because a sentence wrapped there.
fn is_wrapped_number(item: &markers::Item, paragraph: Option<&str>) -> bool {
    let is_unfinished = |text: &str| text.ends_with(|c: char| c.is_ascii_alphabetic() || c == ',');
    item.checked.is_none()
        && item.number.ends_with(['.', ')'])
        && !["1.", "1)", "(1)"].contains(&item.number)
        && paragraph.is_some_and(is_unfinished)
}
