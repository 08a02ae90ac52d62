//! Converts between byte offsets and the protocol's positions, whose columns count UTF-16 units.
//!
//! Every text here has LF line ends. Its lines and columns equal those of its CRLF form.

use std::ops::Range;

use gen_lsp_types::{self as lsp, Position};

use crate::rules::syntax::expand::find_placeholders;

/// Returns the range of the 0-based line `index`, without its line end.
pub(super) fn get_line_range(text: &str, index: usize) -> Range<usize> {
    let start: usize = text.split_inclusive('\n').take(index).map(str::len).sum();
    start..text[start..].find('\n').map_or(text.len(), |length| start + length)
}

/// Returns the 0-based line of `offset`, and the text before it on that line.
pub(super) fn split_at_line(text: &str, offset: usize) -> (usize, &str) {
    let before = &text[..text.floor_char_boundary(offset)];
    (before.matches('\n').count(), before.rsplit('\n').next().unwrap_or_default())
}

pub(super) fn to_position(text: &str, offset: usize) -> Position {
    let (line, before) = split_at_line(text, offset);
    let to_u32 = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    Position { line: to_u32(line), character: to_u32(before.encode_utf16().count()) }
}

pub(super) fn to_range(text: &str, range: &Range<usize>) -> lsp::Range {
    lsp::Range { start: to_position(text, range.start), end: to_position(text, range.end) }
}

/// A position past the end of its line is that end.
pub(super) fn to_offset(text: &str, position: Position) -> usize {
    let (line, mut column) = (get_line_range(text, position.line as usize), 0);
    let found = text[line.clone()].char_indices().find(|(_, character)| {
        column += character.len_utf16();
        column > position.character as usize
    });
    found.map_or(line.end, |(index, _)| line.start + index)
}

/// Maps `range` of `source` to `file`. They differ for a group, whose source has each `<<name>>`
/// replaced within its line. A range in such a value maps to the placeholder.
pub(super) fn map_to_file(source: &str, file: &str, range: &Range<usize>) -> Range<usize> {
    if source == file {
        return range.clone();
    }
    let map_offset = |offset: usize| {
        let (index, before) = split_at_line(source, offset);
        let line = get_line_range(file, index);
        let mapped =
            map_column(&source[get_line_range(source, index)], &file[line.clone()], before.len());
        line.start + mapped.start..line.start + mapped.end
    };
    let start = map_offset(range.start).start;
    start..map_offset(range.end).end.max(start)
}

/// Returns the placeholder that produced `column` of `source_line`, or else an empty range.
fn map_column(source_line: &str, file_line: &str, column: usize) -> Range<usize> {
    let (placeholders, mut file_start, mut source_start) = (find_placeholders(file_line), 0, 0);
    for (index, placeholder) in placeholders.iter().enumerate() {
        let value_start = source_start + placeholder.range.start - file_start;
        if column <= value_start {
            break;
        }
        let rest = source_line.get(value_start..).unwrap_or_default();
        let value_length = match placeholders.get(index + 1) {
            Some(next) => {
                rest.find(&file_line[placeholder.range.end..next.range.start]).unwrap_or(0)
            }
            None => rest.len().saturating_sub(file_line.len() - placeholder.range.end),
        };
        (file_start, source_start) = (placeholder.range.end, value_start + value_length);
        if column < source_start {
            return placeholder.range.clone();
        }
    }
    let column = file_line.floor_char_boundary(file_start + column - source_start);
    column..column
}
