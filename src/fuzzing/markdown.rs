//! Invariants of Markdown structure, word counts and section replacement.

use super::{assert_range_in_text, split_fields};
use crate::text::chunks::split_chunks;
use crate::text::data::front_matter::find_body_start;
use crate::text::markdown::hidden::{Hidden, find_fenced_lines, is_wrapped};
use crate::text::markdown::{
    Flow, Inline, parse_blocks, parse_fields, parse_sections, parse_tables, replace_section,
};
use crate::text::{count_words, find_conflict_marker, is_blank};

/// The input is a Markdown file.
pub fn check_markdown(input: &[u8]) {
    let [text] = &split_fields(input);
    check_blocks(text);
    check_chunks(text, input.len() % 40 + 1);

    let hidden = Hidden::scan(text);
    let sections = parse_sections(text).into_iter().flat_map(|found| [found.heading, found.body]);
    let fields = parse_fields(text).into_iter().map(|field| field.value);
    let tables = parse_tables(text).into_iter();
    let rows = tables.flat_map(|table| table.rows.into_iter().chain([table.header]));
    [hidden.code, hidden.comments, find_fenced_lines(text)]
        .into_iter()
        .flatten()
        .chain(sections.chain(fields))
        .chain(rows.flat_map(|row| row.cells.into_iter().chain([row.range])))
        .for_each(|range| assert_range_in_text(text, &range));

    assert!(text.is_char_boundary(find_body_start(text)));
    assert!(count_words(text) <= text.chars().count());
    assert!(!is_wrapped(text) || !is_blank(text));
    let is_marker = |line: &str| matches!(line.split(' ').next(), Some("<<<<<<<" | ">>>>>>>"));
    let first_marker = text.split('\n').position(is_marker).map(|index| index + 1);
    assert_eq!(find_conflict_marker(text), first_marker);
}

fn check_blocks(text: &str) {
    let blocks = parse_blocks(text);
    assert!(blocks.array_windows().all(|[a, b]| a.lines.end < b.lines.start), "{blocks:?}");
    for block in &blocks {
        assert_range_in_text(text, &block.lines);
        assert_range_in_text(text, &block.content);
        assert!(block.lines.start <= block.content.start && block.content.end <= block.lines.end);
    }
    let inline = Inline::new(text, &blocks);
    let flow = Flow::new(text, blocks);
    let prose = flow.strip_markup(&inline).mapped;
    for (offset, character) in prose.text().char_indices() {
        let range = prose.get_source_range(offset..offset + character.len_utf8());
        assert_range_in_text(flow.mapped.text(), &range);
        assert_range_in_text(text, &flow.mapped.get_source_range(range));
    }
}

fn check_chunks(text: &str, max_chars: usize) {
    let chunks =
        Vec::from_iter(split_chunks(text, max_chars).into_iter().map(|range| &text[range]));
    assert_eq!(chunks.concat(), text);
    assert!(chunks.iter().all(|chunk| (1..=max_chars).contains(&chunk.chars().count())));
}

/// Fields: a Markdown file, and the new body of its section `Log`.
pub fn check_section(input: &[u8]) {
    let [text, body] = &split_fields(input);
    let replaced = replace_section(text, "Log", body);
    assert_eq!(replace_section(&replaced, "Log", body), replaced);
}
