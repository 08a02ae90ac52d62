//! `key: value` lines, and the rows of tables with two columns.

use std::ops::Range;

use super::{Kind, Row, parse_blocks};
use crate::text::trim_range;

/// More characters than this before a colon are a sentence, not a key.
const MAX_KEY_CHARS: usize = 80;

pub(crate) struct Field {
    pub key: String,
    pub value: Range<usize>,
}

impl Field {
    /// Strips the emphasis markers around `key` and `value`.
    pub(crate) fn new(text: &str, key: Range<usize>, value: Range<usize>) -> Field {
        let key = text[key].replace(['*', '`'], "").trim().trim_matches('_').to_owned();
        Field { key, value: strip_emphasis(text, value) }
    }
}

/// The fields of a text that has no front matter or comments.
pub(crate) fn parse_fields(text: &str) -> Vec<Field> {
    let mut found = Vec::new();
    for block in parse_blocks(text) {
        if block.is_paragraph() {
            found.extend(block.content_lines(text).filter_map(|line| parse_field(text, line)));
        } else if block.kind == (Kind::Row { is_header: false })
            && let [key, value] = Row::new(text, block.content).cells.as_slice()
        {
            found.push(Field::new(text, key.clone(), value.clone()));
        }
    }
    found.retain(|field| !field.key.is_empty());
    found
}

fn parse_field(text: &str, line: Range<usize>) -> Option<Field> {
    let (offset, colon) = find_key_colon(&text[line.clone()])?;
    let key = line.start..line.start + offset;
    let mut value = trim_range(text, key.end + colon.len_utf8()..line.end);
    // Emphasis that the key left open closes after the colon, or at the end of the line.
    let is_open = |mark: &&str| match *mark {
        "_" => text[key.clone()].starts_with('_') && !text[key.clone()].ends_with('_'),
        _ => text[key.clone()].matches(mark).count() % 2 == 1,
    };
    if let Some(mark) = ["***", "**", "__", "*", "_", "`"].into_iter().find(is_open) {
        match text[value.clone()].find(mark) {
            Some(0) => value.start += mark.len(),
            Some(offset) if offset + mark.len() == value.len() => value.end -= mark.len(),
            _ => {}
        }
    }
    Some(Field::new(text, key, value))
}

/// Returns the first colon that is not in brackets, a time or a URL.
fn find_key_colon(line: &str) -> Option<(usize, char)> {
    let mut depth = 0_usize;
    line.char_indices().take(MAX_KEY_CHARS).find(|&(offset, c)| {
        match c {
            '(' | '（' | '[' | '【' => depth += 1,
            ')' | '）' | ']' | '】' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let is_time = || {
            line[..offset].ends_with(|c: char| c.is_ascii_digit())
                && line[offset + 1..].starts_with(|c: char| c.is_ascii_digit())
        };
        depth == 0 && (c == '：' || (c == ':' && !is_time() && !line[offset..].starts_with("://")))
    })
}

fn strip_emphasis(text: &str, range: Range<usize>) -> Range<usize> {
    let mut range = trim_range(text, range);
    for mark in ["**", "__", "*", "_", "`"] {
        let inner = text[range.clone()].strip_prefix(mark).and_then(|rest| rest.strip_suffix(mark));
        if inner.is_some_and(|inner| !inner.is_empty() && !inner.contains(mark)) {
            range = trim_range(text, range.start + mark.len()..range.end - mark.len());
        }
    }
    range
}

#[cfg(test)]
mod tests {
    use super::parse_fields;

    fn read_fields(text: &str) -> Vec<(String, &str)> {
        parse_fields(text).into_iter().map(|field| (field.key, &text[field.value])).collect()
    }

    #[test]
    fn every_way_of_typing_a_field_gives_the_same() {
        let lines = "Mode: full|Mode ：full  |- **Mode**: full|• **Mode：**full|1. **Mode: full**|\
                     > __Mode:__ `full`|－Mode:**full**|* [x] *Mode:* full|**Mode:** **full**";
        for line in lines.split('|') {
            assert_eq!(read_fields(line), [("Mode".to_owned(), "full")], "{line}");
        }
    }

    #[test]
    fn other_colons_make_no_field() {
        assert_eq!(read_fields("See https://a.b at 10:30\n```\na: b\n```\n# c: d"), []);
        assert_eq!(read_fields("Due (as: set): 10:30"), [("Due (as: set)".to_owned(), "10:30")]);
    }
}
