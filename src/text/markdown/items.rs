//! List items with all that is nested in them, and their check boxes.

use std::ops::Range;

use super::hidden::{Hidden, blank_ranges};
use super::{Block, Kind, parse_blocks};
use crate::text::data::front_matter::find_body_start;

#[derive(Clone, Debug)]
pub(crate) struct ListItem {
    pub depth: usize,
    pub checked: Option<bool>,
    /// From after its box to the end of the last block in it.
    pub content: Range<usize>,
}

/// Returns the items of a whole file, outside its front matter, code and comments. After them come
/// its table rows, and its paragraphs from each of their lines.
pub(crate) fn parse_items(file: &str) -> Vec<ListItem> {
    let start = find_body_start(file);
    let body = &file[start..];
    let blanked = blank_ranges(body, &Hidden::scan(body).comments);
    let text = blanked.as_ref().map_or(body, |blanked| blanked.text());
    let (mut items, mut open) = (Vec::<ListItem>::new(), Vec::<(usize, usize)>::new());
    let mut others = Vec::new();
    for Block { kind, lines, content, .. } in parse_blocks(text) {
        let indent = text[lines.clone()].len() - text[lines.clone()].trim_start().len();
        open.retain(|&(index, marker_indent)| match kind {
            Kind::Item { depth, .. } => items[index].depth < depth,
            _ => marker_indent < indent,
        });
        if let Kind::Item { depth, checked, .. } = kind {
            open.push((items.len(), indent));
            items.push(ListItem {
                depth,
                checked,
                content: start + content.start..start + content.end,
            });
        }
        open.iter().for_each(|&(index, _)| items[index].content.end = start + lines.end);
        if matches!(kind, Kind::Paragraph | Kind::Row { .. }) {
            let line_starts =
                text[lines.clone()].match_indices('\n').map(|(end, _)| lines.start + end + 1);
            others.extend([lines.start].into_iter().chain(line_starts).map(|line_start| {
                let content = text[line_start..lines.end].trim_start_matches([' ', '\t', '>', '|']);
                ListItem {
                    depth: 0,
                    checked: None,
                    content: start + lines.end - content.len()..start + lines.end,
                }
            }));
        }
    }
    items.extend(others);
    items
}

/// Whether `content` starts with the whole of `label`: `T1` is not the start of `T10`, `T1.2` or `T1-T3`.
pub(crate) fn starts_with_label(content: &str, label: &str) -> bool {
    let rest = content
        .strip_prefix(label)
        .or_else(|| content.trim_start_matches(['*', '_', '`', '[']).strip_prefix(label));
    rest.is_some_and(|rest| {
        !rest
            .strip_prefix(['.', '-', '_'])
            .unwrap_or(rest)
            .starts_with(|c: char| c.is_ascii_alphanumeric())
    })
}

/// Returns the range of the box before an item's content, with the space after it.
fn find_box(text: &str, content_start: usize) -> Option<Range<usize>> {
    let line_start = text[..content_start].rfind('\n').map_or(0, |line_end| line_end + 1);
    Some(
        line_start + text[line_start..content_start].rfind(['[', '［', '【', '☐', '☑', '☒'])?
            ..content_start,
    )
}

/// Returns `text` with the box of the item whose content starts at `content_start` set.
pub(crate) fn set_box(text: &str, content_start: usize, is_checked: bool) -> Option<String> {
    let range = find_box(text, content_start)?;
    Some(
        [&text[..range.start], if is_checked { "[x] " } else { "[ ] " }, &text[range.end..]]
            .concat(),
    )
}

/// Returns `text` with every box open.
pub(crate) fn clear_boxes(text: &str) -> String {
    let (mut cleared, mut copied) = (String::new(), 0);
    let boxes = parse_blocks(text)
        .into_iter()
        .filter(|block| matches!(block.kind, Kind::Item { checked: Some(_), .. }));
    for range in boxes.filter_map(|block| find_box(text, block.content.start)) {
        cleared.extend([&text[copied..range.start], "[ ] "]);
        copied = range.end;
    }
    cleared + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::{clear_boxes, parse_items, starts_with_label};

    #[test]
    fn an_item_holds_what_is_indented_under_it() {
        let text = "- [x] T1 a\n  - b\n\n  c\n<!-- - T3 -->\n- T2 d\n\nText.\n";
        let contents =
            Vec::from_iter(parse_items(text).into_iter().map(|item| &text[item.content]));
        assert_eq!(contents, ["T1 a\n  - b\n\n  c", "b", "T2 d", "c", "Text."]);
    }

    #[test]
    fn a_label_matches_whole() {
        for content in ["T1 a", "**T1** a", "T1: a", "T1. a", "[T1] a", "T1", "T1写"] {
            assert!(starts_with_label(content, "T1"), "{content}");
        }
        for content in ["T10", "T1a", "T1.2", "T1-T3", "a T1"] {
            assert!(!starts_with_label(content, "T1"), "{content}");
        }
    }

    #[test]
    fn clearing_boxes_leaves_code_and_links() {
        let text = "- [X] a [x]\n1. 【√】b\n- [x](link)\n```\n- [x] c\n```\n";
        assert_eq!(clear_boxes(text), "- [ ] a [x]\n1. [ ] b\n- [x](link)\n```\n- [x] c\n```\n");
    }
}
