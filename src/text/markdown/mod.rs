//! Markdown as people type it.
//!
//! Blocks are found line by line here, since CommonMark knows nothing of `•`, `【x】` or a
//! paragraph on each line. Inline markup is left to `pulldown-cmark`.

mod blocks;
mod fields;
pub(crate) mod hidden;
mod inline;
mod items;
mod markers;
mod open_items;
mod prose;
mod sections;
mod tables;
mod wrapping;

pub(crate) use blocks::{Block, Kind, iterate_blocks, parse_blocks};
pub(crate) use fields::{Field, parse_fields};
pub(crate) use inline::{Inline, InlineSpan, Style};
pub(crate) use items::{ListItem, clear_boxes, parse_items, set_box, starts_with_label};
pub(crate) use prose::{Flow, count_words, unwrap_lines};
pub(crate) use sections::{Section, find_sections, parse_sections, replace_section};
pub(crate) use tables::{Row, Table, parse_tables};
pub(crate) use wrapping::{ParagraphEnd, find_ambiguous_line_ends, rewrite_line_ends};
