//! Derived text that maps each piece back to its source range.

use std::ops::Range;

#[derive(Debug, Default)]
pub(crate) struct Mapped {
    text: String,
    pieces: Vec<Piece>,
}

#[derive(Debug)]
struct Piece {
    start: usize,
    source: Range<usize>,
}

impl Mapped {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// Appends `piece`, mapped to the `source` range.
    pub(crate) fn push(&mut self, piece: &str, source: Range<usize>) {
        let start = self.text.len();
        match self.pieces.last_mut() {
            _ if piece.is_empty() => {}
            Some(last)
                if last.source.end == source.start
                    && last.source.len() == start - last.start
                    && source.len() == piece.len() =>
            {
                last.source.end = source.end;
            }
            _ => self.pieces.push(Piece { start, source }),
        }
        self.text.push_str(piece);
    }

    /// Appends a range of the source as it is.
    pub(crate) fn copy(&mut self, source: &str, range: Range<usize>) {
        self.push(&source[range.clone()], range);
    }

    pub(crate) fn make_ascii_lowercase(&mut self) {
        self.text.make_ascii_lowercase();
    }

    /// Maps `range` of this text to the source.
    pub(crate) fn get_source_range(&self, range: Range<usize>) -> Range<usize> {
        let start = self.get_source_offset(range.start, |piece| piece.start <= range.start);
        start..self.get_source_offset(range.end, |piece| piece.start < range.end).max(start)
    }

    fn get_source_offset(&self, offset: usize, is_before: impl Fn(&Piece) -> bool) -> usize {
        let (before, after) = self.pieces.split_at(self.pieces.partition_point(is_before));
        let end = after.first().map_or(self.text.len(), |next| next.start);
        before.last().map_or(0, |piece| match offset == end {
            true => piece.source.end,
            false => (piece.source.start + offset - piece.start).min(piece.source.end),
        })
    }
}
