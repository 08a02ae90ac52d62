//! Tracks the list items around a line, because a fence or a comment that opens in one ends with it.

use std::ops::Range;

use super::markers::{parse_heading, parse_item};
use crate::text::line_ranges;

pub(super) struct OpenItems<'a> {
    text: &'a str,
    /// Each open item's marker indentation, and its end once that was looked for.
    stack: Vec<(usize, Option<usize>)>,
    follows_blank: bool,
    /// The start of the next block, once that was looked for.
    next_block: usize,
}

/// Returns a line's indentation and the rest of it, without quote marks.
fn split_indentation(line: &str) -> (usize, &str) {
    let rest = line.trim_start_matches([' ', '\t', '>']);
    (
        line[..line.len() - rest.len()].chars().map(|c| if c == '\t' { 4 } else { 1 }).sum(),
        rest.trim_end(),
    )
}

fn starts_block(rest: &str) -> bool {
    parse_item(rest).is_some() || parse_heading(rest).is_some()
}

impl<'a> OpenItems<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, stack: Vec::new(), follows_blank: false, next_block: 0 }
    }

    pub(super) fn read_line(&mut self, line: &Range<usize>) {
        let (indent, rest) = split_indentation(&self.text[line.clone()]);
        // Text with too little indentation continues the item, unless a blank line comes first.
        let is_fence = rest.starts_with("```") || rest.starts_with("~~~");
        if !rest.is_empty() && (self.follows_blank || is_fence || starts_block(rest)) {
            self.stack.retain(|(marker_indent, _)| *marker_indent < indent);
        }
        self.stack.extend(parse_item(rest).map(|_| (indent, None)));
        self.follows_blank = rest.is_empty();
    }

    /// Returns the start of the first line after `line` that `is_end` accepts, or the text's length.
    fn find_line(&self, line: &Range<usize>, is_end: impl Fn(usize, &str) -> bool) -> usize {
        let rest = &self.text[line.end..];
        let found = line_ranges(rest).skip(1).find(|later| {
            let (indent, content) = split_indentation(&rest[later.clone()]);
            is_end(indent, content)
        });
        found.map_or(self.text.len(), |later| line.end + later.start)
    }

    /// Returns where the innermost item around `line` ends, or the text's length if there is none.
    pub(super) fn find_end(&mut self, line: &Range<usize>) -> usize {
        let Some((marker_indent, end)) = self.stack.pop() else { return self.text.len() };
        let end = end.filter(|end| *end > line.start).unwrap_or_else(|| {
            self.find_line(line, |indent, rest| !rest.is_empty() && indent <= marker_indent)
        });
        self.stack.push((marker_indent, Some(end)));
        end
    }

    /// Returns where a comment that opens at `start` in `line` must have closed.
    pub(super) fn find_comment_limit(&mut self, line: &Range<usize>, start: usize) -> usize {
        if self.stack.is_empty() || self.text[line.start..start].trim().is_empty() {
            // One at the margin interrupts the list.
            let is_inside = self.stack.last().is_some_and(|(marker_indent, _)| {
                *marker_indent < split_indentation(&self.text[line.clone()]).0
            });
            return if is_inside { self.find_end(line) } else { self.text.len() };
        }
        if self.next_block <= line.start {
            self.next_block = self.find_line(line, |_, rest| starts_block(rest));
        }
        self.next_block
    }
}
