//! Builds a Markdown document block by block.

use std::mem::{replace, take};

use super::inline::{Span, Style, escape_line_starts, render_spans};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum BlockKind {
    #[default]
    Paragraph,
    Heading {
        level: usize,
    },
    Bullet,
    Quote,
}

#[derive(Default)]
pub(super) struct Writer {
    blocks: Vec<String>,
    spans: Vec<Span>,
    /// In a table cell or a footnote, all blocks join into one line.
    pub is_single_line: bool,
    pub heading_count: usize,
}

impl Writer {
    pub(super) fn push_text(&mut self, text: &str, style: Style) {
        let text = text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "");
        // Emphasis ends with its line, since a line break may end the paragraph.
        for line in text.split_inclusive('\n') {
            // White space takes the style before it, so that a phrase has one pair of delimiters.
            let is_continued = |last: &&mut Span| {
                (line.trim().is_empty() || last.style == style)
                    && last.note_numbers.is_empty()
                    && !last.text.ends_with('\n')
            };
            match self.spans.last_mut().filter(is_continued) {
                Some(last) => last.text += line,
                None => {
                    self.spans.push(Span { text: line.into(), style, note_numbers: Vec::new() })
                }
            }
        }
    }

    pub(super) fn push_note_reference(&mut self, number: usize) {
        if self.spans.is_empty() {
            self.push_text(" ", Style::default());
        }
        if let Some(last) = self.spans.last_mut() {
            last.note_numbers.push(number);
        }
    }

    /// Writes the text that was pushed since the last block. Blank text makes no block.
    pub(super) fn end_block(&mut self, kind: BlockKind) {
        let mut spans = take(&mut self.spans);
        let plain: String = spans.iter().flat_map(|span| span.text.split_whitespace()).collect();
        // Standard manuscript format marks a break with a lone `#`.
        let is_break = plain == "#" || plain.len() >= 3 && plain.chars().all(|c| c == '*');
        if is_break && !self.is_single_line {
            return self.push_thematic_break();
        }
        if let BlockKind::Heading { .. } = kind {
            spans.iter_mut().for_each(|span| span.style.bold = false);
        }
        let markdown = render_spans(&spans);
        let lines: Vec<_> = markdown.lines().map(str::trim).collect();
        let join_lines = || Vec::from_iter(markdown.split_whitespace()).join(" ");
        match kind {
            _ if markdown.trim().is_empty() => {}
            _ if self.is_single_line => self.blocks.push(join_lines()),
            BlockKind::Heading { level } => {
                let title = join_lines().replace(" #", " \\#");
                self.blocks.push(format!("{} {title}", "#".repeat(level.clamp(1, 6))));
                self.heading_count += 1;
            }
            BlockKind::Paragraph => self.push_paragraphs(&lines, "", ""),
            BlockKind::Bullet => self.push_paragraphs(&lines, "- ", "  "),
            BlockKind::Quote => self.push_paragraphs(&lines, "> ", "> "),
        }
    }

    /// Two line breaks in a row end a paragraph.
    fn push_paragraphs(&mut self, lines: &[&str], marker: &str, indent: &str) {
        for paragraph in lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty()) {
            let text = escape_line_starts(&paragraph.join("\n"));
            self.blocks.push(format!("{marker}{}", text.replace('\n', &format!("\\\n{indent}"))));
        }
    }

    pub(super) fn push_thematic_break(&mut self) {
        if !self.is_single_line {
            self.blocks.push("* * *".into());
        }
    }

    pub(super) fn push_note(&mut self, number: usize, line: &str) {
        self.blocks.push(format!("[^{number}]: {}", escape_line_starts(line)).trim_end().into());
    }

    /// Markdown cannot nest tables, and a table with one column is only a frame for paragraphs.
    pub(super) fn is_table_flattened<Cell>(&self, rows: &[Vec<Cell>]) -> bool {
        self.is_single_line || rows.iter().all(|row| row.len() < 2)
    }

    /// The first of `rows` becomes the header.
    pub(super) fn push_table(&mut self, mut rows: Vec<Vec<String>>) {
        let column_count = rows.iter().map(Vec::len).max().unwrap_or(0);
        let Some(header) = rows.first_mut() else { return };
        header.resize(column_count, String::new());
        rows.insert(1, vec!["---".into(); column_count]);
        let lines: Vec<_> = rows.iter().map(|row| format!("| {} |", row.join(" | "))).collect();
        self.blocks.push(lines.join("\n"));
    }

    /// Starts a table cell or a footnote. Returns the state to pass to `end_line`.
    pub(super) fn begin_line(&mut self) -> Writer {
        replace(self, Writer { is_single_line: true, ..Writer::default() })
    }

    pub(super) fn end_line(&mut self, outer: Writer) -> String {
        self.end_block(BlockKind::Paragraph);
        replace(self, outer).blocks.join(" ")
    }

    pub(super) fn finish(mut self) -> String {
        self.end_block(BlockKind::Paragraph);
        self.blocks.join("\n\n") + "\n"
    }
}
