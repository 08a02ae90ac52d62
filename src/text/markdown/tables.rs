//! Pipe tables.

use std::ops::Range;

use super::{Kind, parse_blocks};
use crate::text::trim_range;

pub(crate) const PIPES: [char; 2] = ['|', '｜'];

pub(crate) struct Table {
    pub range: Range<usize>,
    pub header: Row,
    pub rows: Vec<Row>,
}

pub(crate) struct Row {
    pub range: Range<usize>,
    pub cells: Vec<Range<usize>>,
}

/// The tables of a text that has no front matter or comments.
/// Short rows are not padded: under a wide header, that would take quadratic memory.
pub(crate) fn parse_tables(text: &str) -> Vec<Table> {
    let mut found: Vec<Table> = Vec::new();
    for block in parse_blocks(text) {
        let Kind::Row { is_header } = block.kind else { continue };
        let row = Row::new(text, block.content);
        match found.last_mut() {
            Some(table) if !is_header => {
                table.range.end = block.lines.end;
                table.rows.push(row);
            }
            _ => found.push(Table { range: block.lines, header: row, rows: Vec::new() }),
        }
    }
    found
}

impl Row {
    pub(crate) fn new(text: &str, range: Range<usize>) -> Row {
        let line = &text[range.clone()];
        // A full-width pipe is text in a row that has ordinary ones.
        let pipe = if line.contains('|') { '|' } else { '｜' };
        let mut cells = Vec::new();
        let mut start = range.start;
        for (offset, _) in
            line.match_indices(pipe).filter(|(offset, _)| !line[..*offset].ends_with('\\'))
        {
            if offset > 0 {
                cells.push(trim_range(text, start..range.start + offset));
            }
            start = range.start + offset + pipe.len_utf8();
        }
        if start < range.end {
            cells.push(trim_range(text, start..range.end));
        }
        Row { range, cells }
    }
}

/// Whether this is the line of dashes under a header.
pub(crate) fn is_delimiter(line: &str) -> bool {
    let is_dash = |c| matches!(c, '-' | '－' | '—');
    let is_part =
        |c: char| is_dash(c) || PIPES.contains(&c) || c.is_whitespace() || ":：".contains(c);
    line.chars().all(is_part) && line.contains(PIPES) && line.contains(is_dash)
}
