//! Markdown, counting, search, data formats and export. Pure functions; positions are byte ranges.

pub(crate) mod attribution;
pub(crate) mod chunks;
pub(crate) mod data;
mod document;
pub(crate) mod export;
pub(crate) mod import;
pub(crate) mod label;
pub(crate) mod mapped;
pub(crate) mod markdown;
pub(crate) mod overlap;
pub(crate) mod phrases;
pub(crate) mod sentences;
pub(crate) mod tokens;
pub(crate) mod tool_report;

use std::ops::Range;

pub(crate) use document::Document;
pub(crate) use markdown::count_words;

/// Reads UTF-8, or UTF-16 with a byte-order mark, as text with no mark and LF line ends.
pub(crate) fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then(|| normalize_line_ends(&text))
}

/// Returns `text` with LF line ends and no byte-order mark.
fn normalize_line_ends(text: &str) -> String {
    // Some tools keep the byte-order mark as text, and the next editor then adds a second one.
    let text = text.trim_start_matches('\u{feff}');
    match memchr::memchr(b'\r', text.as_bytes()) {
        Some(_) => text.replace("\r\n", "\n").replace('\r', "\n"),
        None => text.to_owned(),
    }
}

/// Whether there is nothing but white space and HTML comments.
pub(crate) fn is_blank(mut text: &str) -> bool {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || is_invisible(c));
        match text.strip_prefix("<!--").and_then(|comment| comment.split_once("-->")) {
            Some((_, rest)) => text = rest,
            None => return text.is_empty(),
        }
    }
}

/// Returns the number of the first line that starts or ends a merge conflict.
pub(crate) fn find_conflict_marker(text: &str) -> Option<usize> {
    let find = |marker: &str| {
        let is_marker = |&start: &usize| {
            (start == 0 || text[..start].ends_with('\n'))
                && matches!(text[start + marker.len()..].chars().next(), None | Some(' ' | '\n'))
        };
        memchr::memmem::find_iter(text.as_bytes(), marker).find(is_marker)
    };
    let start = ["<<<<<<<", ">>>>>>>"].into_iter().filter_map(find).min()?;
    Some(text[..start].matches('\n').count() + 1)
}

/// Characters with no width, which arrive with pasted text.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

/// Each line's range, without its line end.
pub(crate) fn line_ranges(text: &str) -> impl Iterator<Item = Range<usize>> + Clone {
    let last = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    memchr::memchr_iter(b'\n', text.as_bytes()).chain(last).scan(0, |start, end| {
        let line = *start..end;
        *start = end + 1;
        Some(line)
    })
}

/// The range without the white space at its ends.
fn trim_range(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = text[range.clone()].trim_start();
    let start = range.end - rest.len();
    start..start + rest.trim_end().len()
}

fn count_line_ends(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

#[cfg(test)]
mod tests {
    use super::{decode, find_conflict_marker, is_blank};

    #[test]
    fn marks_and_line_ends_give_the_clean_text() {
        let utf16 = |to_bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            "\u{feff}## 为何\r\nb".encode_utf16().flat_map(to_bytes).collect()
        };
        let marked = "\u{feff}## 为何\r\nb".into();
        for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked, "## 为何\rb".into()]
        {
            assert_eq!(decode(&bytes).as_deref(), Some("## 为何\nb"));
        }
        assert_eq!(decode(b"caf\xe9"), None);
    }

    #[test]
    fn only_space_and_comments_are_blank() {
        for text in ["", " \n\u{3000}\u{200b}", "<!-- a\nb -->\n<!--c-->"] {
            assert!(is_blank(text), "{text:?}");
        }
        for text in ["a", "<!-- a --> b", "<!-- never closed"] {
            assert!(!is_blank(text), "{text:?}");
        }
    }

    #[test]
    fn the_first_conflict_marker_may_be_a_closing_one() {
        assert_eq!(find_conflict_marker("a\n>>>>>>> b\n<<<<<<< c\n"), Some(2));
    }
}
