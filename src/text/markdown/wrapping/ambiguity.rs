//! Finds the line ends that may or may not end a paragraph, given how the whole text is typed.

use std::collections::HashSet;
use std::ops::Range;

use super::{
    CLOSING_QUOTES, Line, MAX_SHORT_LINE_WIDTH, MAX_WRAP_COLUMN, MIN_INDENT, OPENING_QUOTES,
    iterate_lines,
};
use crate::text::markdown::blocks::scan_blocks;
use crate::text::markdown::{Kind, iterate_blocks};
use crate::text::sentences::{ends_sentence, split_sentences};

/// A block with more lines is more likely a section with a paragraph on each line.
const MAX_PARAGRAPH_LINES: usize = 30;
/// With a sentence on each line, at most one line in this many has several.
const LINES_PER_EXCEPTION: usize = 10;
/// The same, if most lines are in blocks of more than `MAX_PARAGRAPH_LINES`.
const LINES_PER_EXCEPTION_IN_SECTIONS: usize = 40;
/// With a sentence on each line, there is such a line end in at least one block of this many.
const BLOCKS_PER_SENTENCE_LINE: usize = 4;
/// In a wrapped block, at least one line in this many ends in mid-sentence.
const LINES_PER_WRAP: usize = 10;
/// Beside longer lines, a block within this width is verse and not wrapped prose.
const MAX_VERSE_WIDTH: usize = 55;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A sentence ends at the wrap column, where no blank line or indent marks paragraphs.
    FullLine,
    /// A sentence ends before the wrap column, where blank lines mark paragraphs.
    ShortLine,
    /// Each line has one sentence, and blank lines group the lines.
    SingleSentence,
}

impl Cause {
    pub(crate) fn get_name(self) -> &'static str {
        match self {
            Self::FullLine => "full-line",
            Self::ShortLine => "short-line",
            Self::SingleSentence => "sentence-line",
        }
    }
}

/// The lines of a block of running text.
#[derive(Default)]
struct BlockSummary {
    line_count: usize,
    multi_sentence_line_count: usize,
    max_width: usize,
    is_wrapped: bool,
    /// Whether only a blank line or an indent separates it from other running text before it.
    follows_paragraph: bool,
    /// The lines that end a sentence with no other mark, and are read as wrapped.
    joined: Vec<Range<usize>>,
    /// The same, read as the end of a paragraph.
    split: Vec<Range<usize>>,
}

/// Returns the content of each line whose end is ambiguous, in order.
pub(crate) fn find_ambiguous_line_ends(text: &str) -> Vec<(Range<usize>, Cause)> {
    let blocks = summarize_blocks(text);
    let separator_count = blocks.iter().filter(|block| block.follows_paragraph).count();
    let has_sentence_lines = separator_count > 0 && has_sentence_lines(&blocks);
    let wrapped = blocks.iter().filter(|block| block.is_wrapped);
    let lacks_separators = wrapped.map(|block| block.split.len()).sum::<usize>() >= separator_count;
    let mut found = Vec::new();
    for block in blocks {
        let (lines, cause) = if has_sentence_lines {
            (block.split, Cause::SingleSentence)
        } else if !block.is_wrapped {
            continue;
        } else if lacks_separators || (block.split.len() > 1 && !block.joined.is_empty()) {
            (block.joined, Cause::FullLine)
        } else {
            (block.split, Cause::ShortLine)
        };
        found.extend(lines.into_iter().map(|line| (line, cause)));
    }
    found
}

fn has_sentence_lines(blocks: &[BlockSummary]) -> bool {
    let sum = |count: fn(&BlockSummary) -> usize| blocks.iter().map(count).sum::<usize>();
    let line_count = sum(|block| block.line_count);
    let section_line_count =
        sum(|block| if block.line_count > MAX_PARAGRAPH_LINES { block.line_count } else { 0 });
    let lines_per_exception = if section_line_count * 2 > line_count {
        LINES_PER_EXCEPTION_IN_SECTIONS
    } else {
        LINES_PER_EXCEPTION
    };
    sum(|block| block.multi_sentence_line_count) * lines_per_exception <= line_count
        && sum(|block| block.split.len()) * BLOCKS_PER_SENTENCE_LINE >= blocks.len()
}

fn summarize_blocks(text: &str) -> Vec<BlockSummary> {
    let inferred_starts: HashSet<_> = iterate_blocks(text).map(|block| block.lines.start).collect();
    let mut summaries = Vec::new();
    let mut follows_paragraph = false;
    for block in scan_blocks(text) {
        if block.kind != Kind::Paragraph || block.is_quoted {
            follows_paragraph = false;
            continue;
        }
        let lines = Vec::from_iter(iterate_lines(text, block));
        // The blank lines around a title show nothing about paragraphs.
        follows_paragraph &= !starts_with_title(&lines);
        summaries
            .push(BlockSummary { follows_paragraph, ..summarize_lines(&lines, &inferred_starts) });
        follows_paragraph = lines.last().is_some_and(Line::is_finished);
    }
    if summaries.iter().any(|block| block.max_width > MAX_SHORT_LINE_WIDTH) {
        for block in &mut summaries {
            block.is_wrapped &= block.max_width > MAX_VERSE_WIDTH;
        }
    }
    summaries
}

fn starts_with_title(lines: &[Line]) -> bool {
    let [first, rest @ ..] = lines else { return false };
    !first.is_finished()
        && !first.content.ends_with([',', '，', ';', '；'])
        && rest.first().is_none_or(|next| !first.wraps_mid_sentence(next))
}

fn summarize_lines(lines: &[Line], inferred_starts: &HashSet<usize>) -> BlockSummary {
    let mut summary = BlockSummary {
        line_count: lines.len(),
        multi_sentence_line_count: lines.iter().filter(|line| has_several_sentences(line)).count(),
        max_width: lines.iter().map(|line| line.width).max().unwrap_or(0),
        ..BlockSummary::default()
    };
    let has_indents = lines.iter().any(|line| line.measure_indent() >= MIN_INDENT);
    let mut wrap_count = 0;
    for [line, next] in lines.array_windows() {
        if line.wraps_mid_sentence(next) {
            wrap_count += 1;
        } else if has_indents || line.has_hard_break() || !line.is_finished() {
            continue;
        } else if !inferred_starts.contains(&next.range.start) {
            summary.joined.push(line.content_range.clone());
        } else if ends_sentence(line.content) && !answers_speech(line, next) {
            summary.split.push(line.content_range.clone());
        }
    }
    summary.is_wrapped =
        wrap_count * LINES_PER_WRAP >= lines.len() && summary.max_width <= MAX_WRAP_COLUMN;
    summary
}

/// Whether `next` starts a speech after a line with one, as dialogue is typed in any convention.
fn answers_speech(line: &Line, next: &Line) -> bool {
    let starts_speech = |line: &Line| {
        line.content.starts_with(OPENING_QUOTES) || line.content.starts_with(['\'', '‘', '—', '–'])
    };
    starts_speech(next) && (starts_speech(line) || line.content.contains(CLOSING_QUOTES))
}

/// A speech of several sentences counts as one, since it is often kept on one line.
fn has_several_sentences(line: &Line) -> bool {
    let is_quote = |c: &char| OPENING_QUOTES.contains(c) || CLOSING_QUOTES.contains(c);
    let mut quote_count = 0;
    split_sentences(line.content).into_iter().rev().skip(1).rev().any(|sentence| {
        quote_count += line.content[sentence].chars().filter(is_quote).count();
        quote_count % 2 == 0
    })
}
