//! Decides whether a line end is a hard wrap or the end of a paragraph.
//!
//! A line end that is a wrap in a text is also one after blank lines are inserted between the
//! paragraphs, and after the text is concatenated with others. So a text that was normalised with
//! `paragraphs` exports with the same paragraphs.

mod ambiguity;
mod rewrite;

use std::cell::OnceCell;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

pub(crate) use self::ambiguity::find_ambiguous_line_ends;
pub(crate) use self::rewrite::{ParagraphEnd, rewrite_line_ends};
use super::blocks::{measure_indentation, scan_blocks};
use super::{Block, Kind};
use crate::text::line_ranges;
use crate::text::sentences::{ends_sentence, ends_with_abbreviation};
use crate::text::tokens::is_wide;

/// No text is wrapped at a higher column.
const MAX_WRAP_COLUMN: usize = 200;
/// Verse, addresses and text that was wrapped by hand stay within this width.
const MAX_SHORT_LINE_WIDTH: usize = 100;
/// A narrower line with no final punctuation may be a title.
const MIN_WRAP_COLUMN: usize = 16;
/// Columns by which wrapped lines differ, since punctuation never starts a line.
const WRAP_TOLERANCE: usize = 4;
/// One space is treated as a typo.
const MIN_INDENT: usize = 2;
/// The most lines that emphasis may span. A stray `*` must not join a whole chapter.
const MAX_EMPHASIS_LINES: usize = 8;
const OPENING_QUOTES: [char; 3] = ['"', '“', '「'];
const CLOSING_QUOTES: [char; 3] = ['"', '”', '」'];

/// Splits the multi-line blocks of one text into paragraphs.
pub(super) struct ParagraphSplitter<'a> {
    text: &'a str,
    /// For each column, whether a sentence of the text wraps there. Computed on first use.
    wrap_columns: OnceCell<[bool; MAX_WRAP_COLUMN + 1]>,
}

/// The part of a block that `take_paragraph` has not yet returned.
pub(super) struct Remainder {
    block: Block,
    shape: BlockShape,
}

/// Measurements of all the lines of a block.
#[derive(Clone, Copy, Default)]
struct BlockShape {
    /// The width of the widest line that ends a sentence.
    max_width: usize,
    /// Whether an unindented line follows an indented one.
    has_first_line_indents: bool,
}

#[derive(Clone)]
struct Line<'a> {
    /// With the indentation and the trailing white space.
    range: Range<usize>,
    content_range: Range<usize>,
    /// The indentation, quote marks and item marker.
    margin: &'a str,
    content: &'a str,
    width: usize,
    /// Whether it ends in two spaces, which is a hard break in Markdown.
    has_trailing_spaces: bool,
}

impl<'a> ParagraphSplitter<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, wrap_columns: OnceCell::new() }
    }

    pub(super) fn measure_block(&self, block: Block) -> Remainder {
        let mut shape = BlockShape::default();
        if self.has_line_ends(&block) {
            let mut follows_indent = false;
            for line in iterate_lines(self.text, block.clone()) {
                if line.is_finished() {
                    shape.max_width = shape.max_width.max(line.width);
                }
                shape.has_first_line_indents |= follows_indent && line.margin.is_empty();
                follows_indent = line.measure_indent() >= MIN_INDENT;
            }
        }
        Remainder { block, shape }
    }

    /// Returns the first paragraph of `remainder`, and what follows it.
    pub(super) fn take_paragraph(&self, remainder: Remainder) -> (Block, Option<Remainder>) {
        let Remainder { block, shape } = remainder;
        let Some((last, next)) = self.find_paragraph_end(&block, shape) else {
            return (block, None);
        };
        let rest = Block {
            kind: Kind::Paragraph,
            is_quoted: next.margin.contains('>'),
            lines: next.range.start..block.lines.end,
            content: next.content_range.start..block.content.end,
        };
        let lines = block.lines.start..last.range.end;
        let content = block.content.start..last.content_range.end;
        (Block { lines, content, ..block }, Some(Remainder { block: rest, shape }))
    }

    fn has_line_ends(&self, block: &Block) -> bool {
        block.is_paragraph() && self.text[block.content.clone()].contains('\n')
    }

    /// Returns the lines before and after the first paragraph boundary in `block`.
    fn find_paragraph_end(&self, block: &Block, shape: BlockShape) -> Option<(Line<'a>, Line<'a>)> {
        if !self.has_line_ends(block) {
            return None;
        }
        let mut lines = iterate_lines(self.text, block.clone());
        let mut line = lines.next()?;
        let mut emphasis_end = 0;
        loop {
            if line.range.start >= emphasis_end && line.has_unpaired_emphasis() {
                let mut following = lines.clone().take(MAX_EMPHASIS_LINES);
                let closing = following.find(Line::has_unpaired_emphasis);
                emphasis_end = closing.map_or(0, |closing| closing.range.end);
            }
            let next = lines.next()?;
            let continues_item = block.kind != Kind::Paragraph
                && (next.margin.ends_with([' ', '\t']) || line.content.is_empty());
            if !continues_item
                && next.range.end > emphasis_end
                && !self.is_wrap(&line, &next, shape)
            {
                return Some((line, next));
            }
            line = next;
        }
    }

    fn is_wrap(&self, line: &Line, next: &Line, shape: BlockShape) -> bool {
        let BlockShape { max_width, has_first_line_indents } = shape;
        if line.content.ends_with('\\')
            || (line.has_trailing_spaces && max_width <= MAX_SHORT_LINE_WIDTH)
            || line.wraps_mid_sentence(next)
        {
            return true;
        }
        let is_indented = next.measure_indent() >= MIN_INDENT;
        if line.width > MAX_WRAP_COLUMN || (has_first_line_indents && is_indented) {
            return false;
        }
        // A block was not wrapped at a column that one of its lines exceeds.
        let min_column = max_width.saturating_sub(WRAP_TOLERANCE);
        let is_full =
            || self.has_wrap_column(min_column..line.width + next.measure_word() + WRAP_TOLERANCE);
        if line.is_finished() {
            // An unfinished indented line may belong to a hanging indent.
            let adds_indent =
                next.is_finished() && next.measure_indent() >= line.measure_indent() + MIN_INDENT;
            return !line.changes_speaker(next) && !adds_indent && is_full();
        }
        // A title or a salutation is much shorter than the paragraphs around it.
        let is_title = line.width * 2 < max_width
            && (max_width > MAX_SHORT_LINE_WIDTH || !line.ends_with_lowercase_word());
        !is_title || self.has_wrap_column(min_column..usize::MAX)
    }

    fn has_wrap_column(&self, range: Range<usize>) -> bool {
        let columns = self.wrap_columns.get_or_init(|| find_wrap_columns(self.text));
        columns.iter().take(range.end).skip(range.start).any(|&is_used| is_used)
    }
}

fn find_wrap_columns(text: &str) -> [bool; MAX_WRAP_COLUMN + 1] {
    let mut columns = [false; MAX_WRAP_COLUMN + 1];
    for block in scan_blocks(text).filter(Block::is_paragraph) {
        if !text[block.content.clone()].contains('\n') {
            continue;
        }
        let mut lines = iterate_lines(text, block).peekable();
        while let (Some(line), Some(next)) = (lines.next(), lines.peek()) {
            if line.wraps_mid_sentence(next) {
                // At any of these columns, the next word would not have fitted.
                let candidates = columns.iter_mut().skip(line.width).take(next.measure_word());
                candidates.for_each(|is_used| *is_used = true);
            }
        }
    }
    columns
}

fn iterate_lines(text: &str, block: Block) -> impl Iterator<Item = Line<'_>> + Clone {
    let offset = block.lines.start;
    line_ranges(&text[block.lines.clone()]).map(move |range| {
        let range = offset + range.start..offset + range.end;
        let content_start = block.content.start.clamp(range.start, range.end);
        let content_range = block.trim_line(text, content_start..range.end);
        Line {
            margin: &text[range.start..content_range.start],
            content: &text[content_range.clone()],
            width: text[range.start..content_range.end].width(),
            has_trailing_spaces: text[content_range.end..range.end].starts_with("  "),
            content_range,
            range,
        }
    })
}

impl Line<'_> {
    /// Whether a paragraph could end with this line.
    fn is_finished(&self) -> bool {
        let content = self.content.trim_end_matches(['*', '_']);
        let unquoted = content.trim_end_matches(['"', '\'', '”', '’', '」', '』']);
        (ends_sentence(content) && !ends_with_abbreviation(content))
            || unquoted.ends_with([':', '：', '—', '–', '～'])
            || unquoted.ends_with("--")
            || (unquoted.len() < content.len() && unquoted.ends_with(['-', '*', '_']))
    }

    /// Whether the two lines alone show that a sentence continues on `next`.
    fn wraps_mid_sentence(&self, next: &Line) -> bool {
        let continues = next.content.trim_start_matches(['*', '_']).starts_with(char::is_lowercase);
        if self.is_finished() {
            // As in `"Why?"` and `she asked`.
            let has_full_stop = self.content.ends_with('.') || self.content.contains(is_wide);
            return continues && !has_full_stop && self.width <= MAX_WRAP_COLUMN;
        }
        let is_full = (MIN_WRAP_COLUMN..=MAX_WRAP_COLUMN).contains(&self.width)
            && self.width + next.measure_word() + WRAP_TOLERANCE >= next.width;
        continues
            || (is_full && (self.content.ends_with(is_wide) || self.ends_with_lowercase_word()))
    }

    fn changes_speaker(&self, next: &Line) -> bool {
        self.content.ends_with(CLOSING_QUOTES) && next.content.starts_with(OPENING_QUOTES)
    }

    fn has_hard_break(&self) -> bool {
        self.has_trailing_spaces || self.content.ends_with('\\')
    }

    fn measure_indent(&self) -> usize {
        if self.margin.trim().is_empty() { measure_indentation(self.margin) } else { 0 }
    }

    fn ends_with_lowercase_word(&self) -> bool {
        self.content.rsplit(' ').next().is_some_and(|word| word.starts_with(char::is_lowercase))
    }

    /// Returns the columns that the first word would take at the end of the previous line.
    fn measure_word(&self) -> usize {
        let word = self.content.split(|c| c == ' ' || is_wide(c)).next().unwrap_or_default();
        word.width().max(1) + 1
    }

    /// Whether the line has an odd number of `*` or `_` runs that could delimit emphasis.
    fn has_unpaired_emphasis(&self) -> bool {
        let bytes = self.content.as_bytes();
        let is_delimiter = |&start: &usize| {
            let (mark, before) = (bytes[start], bytes[..start].last().copied().unwrap_or(b' '));
            if before == mark || before == b'\\' {
                return false;
            }
            let after = bytes[start..].iter().copied().find(|&byte| byte != mark).unwrap_or(b' ');
            let is_in_word = before.is_ascii_alphanumeric() && after.is_ascii_alphanumeric();
            !is_in_word && (before, after) != (b' ', b' ')
        };
        memchr::memchr2_iter(b'*', b'_', bytes).filter(is_delimiter).count() % 2 == 1
    }
}

#[cfg(test)]
mod tests;
