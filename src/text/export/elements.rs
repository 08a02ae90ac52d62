//! Converts Markdown blocks to the elements that a writer lays out.

use std::iter::Peekable;
use std::ops::Range;

use super::rich_text::{LINE_BREAK, RichText};
use crate::text::mapped::Mapped;
use crate::text::markdown::{Block, Inline, Kind, Row, unwrap_lines};

pub(super) const LIST_LEVEL_COUNT: usize = 6;
/// Word's limit on columns. Padding every row to one very wide row would take quadratic memory.
const MAX_PADDED_COLUMNS: usize = 63;
/// The number of elements that share one inline parser.
const BATCH_SIZE: usize = 64;
const DEFAULT_ORNAMENT: &str = "* * *";

pub(super) struct Element {
    pub role: Role,
    /// Empty for a table.
    pub text: RichText,
}

pub(super) enum Role {
    Heading {
        level: usize,
    },
    /// `is_first` holds unless a paragraph precedes it.
    Paragraph {
        is_first: bool,
    },
    Quote,
    /// `marker` is the number as typed, because the text may refer to it. It is empty for a bullet.
    Item {
        depth: usize,
        marker: String,
    },
    Code,
    Break,
    /// The first row is the header.
    Table {
        rows: Vec<Vec<RichText>>,
        column_count: usize,
    },
}

/// Yields the elements for `blocks` of `text`, and holds at most `BATCH_SIZE` in memory.
pub(super) fn iterate_elements(
    text: &str,
    inline: &Inline,
    blocks: impl Iterator<Item = Block>,
) -> impl Iterator<Item = Element> {
    let blocks = blocks.filter(|block| block.kind != Kind::LinkDefinition).peekable();
    let mut reader = ElementReader { text, blocks, follows_paragraph: false, lines: Vec::new() };
    std::iter::from_fn(move || Some(reader.read_batch(inline)).filter(|batch| !batch.is_empty()))
        .flatten()
}

struct ElementReader<'a, Blocks: Iterator> {
    text: &'a str,
    blocks: Peekable<Blocks>,
    follows_paragraph: bool,
    /// The Markdown of each text in the batch that `list_markup_targets` returns.
    lines: Vec<String>,
}

impl<Blocks: Iterator<Item = Block>> ElementReader<'_, Blocks> {
    fn read_batch(&mut self, inline: &Inline) -> Vec<Element> {
        self.lines.clear();
        let mut batch = Vec::from_iter(std::iter::from_fn(|| self.read_element()).take(BATCH_SIZE));
        let mut targets = list_markup_targets(&mut batch);
        let lines = Vec::from_iter(self.lines.iter().map(String::as_str));
        inline.visit_lines(&lines, |index, span| targets[index].push(span.text, span.style));
        targets.into_iter().for_each(RichText::curl_quotes);
        for element in &mut batch {
            // Manuscripts mark a break with a lone `#`.
            if matches!(element.role, Role::Heading { .. }) && element.text.is_blank() {
                *element =
                    Element { role: Role::Break, text: RichText::from_plain(DEFAULT_ORNAMENT) };
            }
        }
        batch
    }

    fn read_element(&mut self) -> Option<Element> {
        let mut block = self.blocks.next()?;
        let margin = &self.text[block.lines.start..block.content.start];
        // Markdown has no such bullet, and many languages start speech with it.
        if let (Kind::Item { checked: None, .. }, Some(dash)) =
            (&block.kind, margin.find(['–', '－']))
        {
            (block.kind, block.content.start) = (Kind::Paragraph, block.lines.start + dash);
        }
        let is_paragraph = block.kind == Kind::Paragraph;
        let is_first = !std::mem::replace(&mut self.follows_paragraph, is_paragraph);
        let content = &self.text[block.content.clone()];
        let create_literal = |role, text| Some(Element { role, text: RichText::from_plain(text) });
        let role = match &block.kind {
            Kind::Row { .. } => return create_literal(self.read_table(&block), ""),
            Kind::Code => return create_literal(Role::Code, &content.replace('\n', LINE_BREAK)),
            Kind::Break if content.starts_with(['-', '_', '~']) => {
                return create_literal(Role::Break, DEFAULT_ORNAMENT);
            }
            Kind::Break => return create_literal(Role::Break, content),
            Kind::Heading { level } => Role::Heading { level: *level },
            Kind::Item { depth, number, checked } => Role::Item {
                depth: (*depth).min(LIST_LEVEL_COUNT - 1),
                marker: self.format_marker(&block, number.clone(), *checked),
            },
            _ if block.is_quoted => Role::Quote,
            _ => Role::Paragraph { is_first },
        };
        let mut line = Mapped::default();
        unwrap_lines(self.text, &block, Some(LINE_BREAK), &mut line);
        self.lines.push(line.into_text());
        Some(Element { role, text: RichText::default() })
    }

    fn format_marker(&self, block: &Block, number: Range<usize>, checked: Option<bool>) -> String {
        let typed_box = &self.text[number.end..block.content.start];
        let check_box = match (checked, typed_box.find(['[', '［', '【'])) {
            (None, _) => "",
            (Some(true), _) => "☑",
            // `[A]` parses as an unticked box, but its letter is text.
            (_, Some(start)) if typed_box.contains(char::is_alphanumeric) => &typed_box[start..],
            _ => "☐",
        };
        RichText::from_plain(&format!("{}{}", &self.text[number], check_box.trim_end())).to_plain()
    }

    fn read_table(&mut self, header: &Block) -> Role {
        let is_body_row = |block: &Block| block.kind == Kind::Row { is_header: false };
        let body = std::iter::from_fn(|| self.blocks.next_if(is_body_row));
        let source_rows: Vec<_> = std::iter::once(header.clone())
            .chain(body)
            .map(|block| Row::new(self.text, block.content).cells)
            .collect();
        let column_count = source_rows.iter().map(Vec::len).max().unwrap_or(0).max(1);
        let mut rows = Vec::new();
        for mut cells in source_rows {
            cells.resize(cells.len().max(column_count.min(MAX_PADDED_COLUMNS)), 0..0);
            rows.push(cells.iter().map(|_| RichText::default()).collect());
            self.lines.extend(cells.into_iter().map(|cell| self.text[cell].to_owned()));
        }
        Role::Table { rows, column_count }
    }
}

/// Returns the texts that are filled by parsing inline markup, in source order.
fn list_markup_targets(elements: &mut [Element]) -> Vec<&mut RichText> {
    let mut targets = Vec::new();
    for Element { role, text } in elements {
        match role {
            Role::Code | Role::Break => {}
            Role::Table { rows, .. } => targets.extend(rows.iter_mut().flatten()),
            _ => targets.push(text),
        }
    }
    targets
}
