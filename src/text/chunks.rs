//! Cutting a long text into pieces of a bounded size.

use std::ops::Range;

use super::markdown::{Kind, parse_blocks};
use super::sentences::split_sentences;

/// Splits `text` into contiguous ranges of at most `max_chars` characters.
pub(crate) fn split_chunks(text: &str, max_chars: usize) -> Vec<Range<usize>> {
    // A heading stays with what follows it.
    let cuts: Vec<usize> = parse_blocks(text)
        .windows(2)
        .filter(|pair| !matches!(pair[0].kind, Kind::Heading { .. }))
        .map(|pair| pair[1].lines.start)
        .collect();
    let mut found = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let end = match text[start..].char_indices().nth(max_chars.max(1)) {
            None => text.len(),
            Some((max_bytes, _)) => {
                match cuts[..cuts.partition_point(|&cut| cut <= start + max_bytes)] {
                    [.., cut] if cut > start => cut,
                    _ => start + find_cut_in_paragraph(&text[start..start + max_bytes]),
                }
            }
        };
        found.push(start..end);
        start = end;
    }
    found
}

fn find_cut_in_paragraph(text: &str) -> usize {
    match &split_sentences(text)[..] {
        [_, .., unfinished] => unfinished.start,
        _ => text.rfind([' ', '\n']).map_or(text.len(), |space| space + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::split_chunks;

    #[test]
    fn cuts_prefer_paragraphs_then_sentences_then_spaces() {
        let expected = [
            "一二三。\n\n四五。\n\n",
            "# T\n\nOne two. ",
            "Three four five ",
            "abcdefghijklmnop",
            "q\n",
        ];
        let text = expected.concat();
        let found: Vec<_> = split_chunks(&text, 16).into_iter().map(|range| &text[range]).collect();
        assert_eq!(found, expected);
    }
}
