//! Rewrites a text whose paragraph convention is known, so that no line end has to be inferred.

use std::collections::HashSet;
use std::str::FromStr;

use super::{MIN_INDENT, iterate_lines};
use crate::text::data::front_matter::find_body_start;
use crate::text::markdown::blocks::scan_blocks;
use crate::text::markdown::prose::choose_line_separator;
use crate::text::markdown::{Kind, iterate_blocks};

/// What ends a paragraph, besides a blank line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParagraphEnd {
    /// Every line end.
    Line,
    /// Only an indent on the next line.
    BlankLine,
    /// A line that ends a sentence before the wrap column.
    ShortLine,
}

impl FromStr for ParagraphEnd {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "line" => Ok(Self::Line),
            "blank-line" => Ok(Self::BlankLine),
            "short-line" => Ok(Self::ShortLine),
            _ => Err(format!(
                "unknown paragraph end `{name}`; expected `line`, `blank-line` or `short-line`"
            )),
        }
    }
}

/// Returns `text` with a blank line between its paragraphs.
pub(crate) fn rewrite_line_ends(text: &str, paragraph_end: ParagraphEnd) -> String {
    let (front_matter, text) = text.split_at(find_body_start(text));
    let inferred_starts: HashSet<_> = iterate_blocks(text).map(|block| block.lines.start).collect();
    let mut rewritten = front_matter.to_owned();
    let mut copied_end = 0;
    for block in scan_blocks(text).filter(|block| block.kind == Kind::Paragraph) {
        let (blank_line, margin) = if block.is_quoted { ("\n>\n", "> ") } else { ("\n\n", "") };
        let lines = iterate_lines(text, block);
        for (line, next) in lines.clone().zip(lines.skip(1)) {
            let is_indented = next.measure_indent() >= line.measure_indent() + MIN_INDENT;
            let separator = match paragraph_end {
                _ if line.content.ends_with('\\') => continue,
                ParagraphEnd::ShortLine if !inferred_starts.contains(&next.range.start) => continue,
                ParagraphEnd::BlankLine if line.has_trailing_spaces => ["\\\n", margin],
                ParagraphEnd::BlankLine if !(is_indented && line.is_finished()) => {
                    [choose_line_separator(line.content, next.content), ""]
                }
                _ if next.margin.contains('>') => [blank_line, margin],
                _ => ["\n\n", ""],
            };
            rewritten.push_str(&text[copied_end..line.content_range.end]);
            rewritten.extend(separator);
            copied_end = next.content_range.start;
        }
    }
    rewritten + &text[copied_end..]
}
