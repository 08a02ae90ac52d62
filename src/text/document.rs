//! A file's text, with lazily parsed data and a position index.

use std::sync::OnceLock;

use serde_json::Value;

use super::count_line_ends;
use super::data::{self, DataError, Format};
use super::markdown::{self, ListItem, Section};

/// Bytes between two index entries, and so the most that a lookup scans.
const INDEX_STRIDE: usize = 256;

/// A decoded file. It parses and indexes itself when first asked.
#[derive(Debug)]
pub(crate) struct Document {
    path: String,
    text: String,
    data: OnceLock<Result<Value, DataError>>,
    index: OnceLock<Vec<Position>>,
    items: OnceLock<Vec<ListItem>>,
    sections: OnceLock<Vec<Section>>,
}

/// A position, as the counts of what precedes it.
#[derive(Clone, Copy, Debug, Default)]
struct Position {
    bytes: usize,
    chars: usize,
    line_ends: usize,
}

impl Document {
    pub(crate) fn new(path: &str, text: String) -> Document {
        Document {
            path: path.to_owned(),
            text,
            data: OnceLock::new(),
            index: OnceLock::new(),
            items: OnceLock::new(),
            sections: OnceLock::new(),
        }
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The JSON, TOML, YAML or front matter, as the path's extension says.
    pub(crate) fn data(&self) -> Result<&Value, &DataError> {
        self.data.get_or_init(|| data::parse(Format::from_path(&self.path), &self.text)).as_ref()
    }

    /// Returns the sections of the text after its front matter. Their ranges start there.
    pub(crate) fn get_sections(&self) -> &[Section] {
        self.sections.get_or_init(|| {
            markdown::parse_sections(&self.text[data::front_matter::find_body_start(&self.text)..])
        })
    }

    /// Returns the first item that starts with `label`. One with a box comes before any without.
    pub(crate) fn find_item(&self, label: &str) -> Option<&ListItem> {
        let items = self.items.get_or_init(|| markdown::parse_items(&self.text)).iter();
        items
            .filter(|item| markdown::starts_with_label(&self.text[item.content.clone()], label))
            .min_by_key(|item| item.checked.is_none())
    }

    /// Returns the 1-based number of the line that contains `byte`.
    pub(crate) fn get_line_number(&self, byte: usize) -> usize {
        self.get_position(byte).line_ends + 1
    }

    /// How many characters come before a byte.
    pub(crate) fn count_chars_before(&self, byte: usize) -> usize {
        self.get_position(byte).chars
    }

    /// Returns the byte offset of the character at `offset`, or the length of the text.
    pub(crate) fn get_char_offset(&self, offset: usize) -> usize {
        let from = self.find_last_entry(|position| position.chars <= offset);
        let found = self.text[from.bytes..].char_indices().nth(offset - from.chars);
        found.map_or(self.text.len(), |(byte, _)| from.bytes + byte)
    }

    /// Returns the byte offset of the 1-based `line`, or the length of the text.
    pub(crate) fn get_line_offset(&self, line: usize) -> usize {
        let Some(skipped) = line.checked_sub(2) else { return 0 };
        let from = self.find_last_entry(|position| position.line_ends <= skipped);
        let found = self.text[from.bytes..].match_indices('\n').nth(skipped - from.line_ends);
        found.map_or(self.text.len(), |(byte, _)| from.bytes + byte + 1)
    }

    fn get_position(&self, byte: usize) -> Position {
        self.advance(self.find_last_entry(|position| position.bytes <= byte), byte)
    }

    fn advance(&self, from: Position, byte: usize) -> Position {
        let bytes = self.text.floor_char_boundary(byte);
        let skipped_text = &self.text[from.bytes..bytes];
        Position {
            bytes,
            chars: from.chars + skipped_text.chars().count(),
            line_ends: from.line_ends + count_line_ends(skipped_text),
        }
    }

    fn find_last_entry(&self, is_before: impl Fn(&Position) -> bool) -> Position {
        let index = self.index.get_or_init(|| {
            let mut position = Position::default();
            let entry = |byte| {
                position = self.advance(position, byte);
                position
            };
            (0..self.text.len()).step_by(INDEX_STRIDE).map(entry).collect()
        });
        index[..index.partition_point(is_before)].last().copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::Document;

    #[test]
    fn the_index_agrees_with_counting() {
        let text = "é中 line\n\n😀\n".repeat(90);
        let document = Document::new("a.md", text.clone());
        let mut line = 1;
        for (offset, (byte, c)) in text.char_indices().enumerate() {
            assert_eq!(
                (document.get_line_number(byte), document.count_chars_before(byte)),
                (line, offset)
            );
            assert_eq!(document.get_char_offset(offset), byte);
            if c == '\n' {
                line += 1;
                assert_eq!(document.get_line_offset(line), byte + 1);
            }
        }
        assert_eq!(document.get_line_offset(9999), text.len());
    }
}
