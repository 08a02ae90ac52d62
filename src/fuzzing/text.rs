//! Invariants of text search, decoding and data files.

use super::{assert_line_in_text, assert_range_in_text, split_fields};
use crate::text::data::{Format, find_pointer_line, parse};
use crate::text::label::{find_matching_labels, fold_text};
use crate::text::overlap::{compute_overlap, compute_similarity, find_shared_runs};
use crate::text::phrases::Phrases;
use crate::text::sentences::split_sentences;
use crate::text::tokens::split_words;
use crate::text::{Document, decode};

/// Fields: a text, and a phrase on each line.
pub fn check_search(input: &[u8]) {
    let [text, query] = &split_fields(input);
    let phrases: Vec<&str> = query.lines().collect();
    for hit in Phrases::new(&phrases).iter().flat_map(|compiled| compiled.find(text)) {
        assert_range_in_text(text, &hit.range);
        assert!(hit.phrase_index < phrases.len());
    }
    for ranges in [split_words(text).collect(), split_sentences(text)] {
        ranges.iter().for_each(|range| assert_range_in_text(text, range));
        assert!(ranges.iter().all(|range| !range.is_empty()), "{ranges:?}");
        assert!(ranges.array_windows().all(|[a, b]| a.end <= b.start), "{ranges:?}");
    }

    let word_count = input.len() % 6;
    for run in find_shared_runs(text, &[query], word_count) {
        assert_range_in_text(text, &run.range);
        assert_range_in_text(query, &run.origin);
    }
    assert!((0.0..=1.0).contains(&compute_overlap(text, &[query], word_count)));
    assert!((0.0..=1.0).contains(&compute_similarity(text, query)));
    if split_words(text).next().is_some() {
        assert_eq!(compute_overlap(text, &[text], word_count), 1.0);
    }

    fold_text(text);
    find_matching_labels([text], |label| label, &phrases);
    assert_eq!(find_matching_labels([text.trim()], |label| label, &[text]).len(), 1);
}

/// The input is a file in any encoding, read in each data format.
pub fn check_data(input: &[u8]) {
    let Some(text) = decode(input) else { return };
    assert_eq!(decode(text.as_bytes()).as_ref(), Some(&text));
    for format in [Format::Json, Format::Toml, Format::Yaml, Format::FrontMatter] {
        let line = match parse(format, &text) {
            Ok(value) => find_pointer_line(format, &text, &format_last_pointer(&value)),
            Err(error) => error.line,
        };
        line.inspect(|&line| assert_line_in_text(&text, line));
    }

    let (document, mut line) = (Document::new("a.md", text), 1);
    for (index, (offset, character)) in document.text().char_indices().enumerate().take(1024) {
        assert_eq!(
            (document.get_line_number(offset), document.get_char_offset(index)),
            (line, offset)
        );
        line += usize::from(character == '\n');
    }
}

/// Returns the JSON pointer of the last leaf of `value`.
fn format_last_pointer(value: &serde_json::Value) -> String {
    let entry = value.as_object().and_then(|entries| entries.iter().next_back());
    let entry = entry.map(|(key, child)| (key.replace('~', "~0").replace('/', "~1"), child));
    let item = value.as_array().and_then(|items| items.iter().enumerate().next_back());
    entry
        .or(item.map(|(index, child)| (index.to_string(), child)))
        .map_or_default(|(step, child)| format!("/{step}{}", format_last_pointer(child)))
}
