//! Writes a book's elements as XHTML.

use std::io::{self, Write};

use quick_xml::escape::partial_escape;

use super::nested_list::NestedList;
use crate::text::export::book::PlacedElement;
use crate::text::export::elements::{Element, Role};
use crate::text::export::language::Language;
use crate::text::export::rich_text::{LINE_BREAK, RichText, Run};

pub(super) fn write_xhtml(
    output: &mut dyn Write,
    language: &Language,
    title: &str,
    write_body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let (tag, title) = (&language.tag, partial_escape(title));
    let class = if language.is_east_asian() { r#" class="east-asian""# } else { "" };
    writeln!(
        output,
        "<!DOCTYPE html>\n<html xmlns=\"http://www.w3.org/1999/xhtml\" \
         xmlns:epub=\"http://www.idpf.org/2007/ops\" lang=\"{tag}\" xml:lang=\"{tag}\">\n\
         <head><title>{title}</title><link rel=\"stylesheet\" href=\"style.css\"/></head>\n<body{class}>"
    )?;
    write_body(output)?;
    writeln!(output, "</body></html>")
}

pub(super) fn format_chapter_id(chapter_index: usize) -> String {
    format!("chapter-{}", chapter_index + 1)
}

pub(super) struct ContentWriter<'a> {
    output: &'a mut dyn Write,
    list: NestedList,
}

impl<'a> ContentWriter<'a> {
    pub(super) fn new(output: &'a mut dyn Write) -> Self {
        ContentWriter { output, list: NestedList::new("ul") }
    }

    pub(super) fn write_element(&mut self, placed: &PlacedElement) -> io::Result<()> {
        let Element { role, text } = &placed.element;
        if !matches!(role, Role::Item { .. }) {
            self.close_list()?;
        }
        match role {
            Role::Heading { level } => {
                let id = placed
                    .chapter_index
                    .map(|index| format!(r#" id="{}""#, format_chapter_id(index)));
                self.write_text(
                    &format!("<h{level}{}>", id.unwrap_or_default()),
                    text,
                    &format!("</h{level}>\n"),
                )
            }
            Role::Item { depth, marker } if marker.is_empty() => {
                self.list.start_item(self.output, *depth, "")?;
                self.write_text("", text, "")
            }
            Role::Item { depth, marker } => {
                self.list.start_item(self.output, *depth, r#" class="marked""#)?;
                self.write_text(&format!("{} ", partial_escape(marker)), text, "")
            }
            Role::Paragraph { is_first: true } => {
                self.write_text(r#"<p class="first">"#, text, "</p>\n")
            }
            Role::Paragraph { is_first: false } => self.write_text("<p>", text, "</p>\n"),
            Role::Quote => self.write_text("<blockquote><p>", text, "</p></blockquote>\n"),
            Role::Code => self.write_text("<pre>", text, "</pre>\n"),
            Role::Break => self.write_text(r#"<p class="break" role="separator">"#, text, "</p>\n"),
            Role::Table { rows, .. } => self.write_table(rows),
        }
    }

    pub(super) fn close_list(&mut self) -> io::Result<()> {
        self.list.close(self.output)
    }

    fn write_table(&mut self, rows: &[Vec<RichText>]) -> io::Result<()> {
        writeln!(self.output, "<table>")?;
        for (index, cells) in rows.iter().enumerate() {
            let (prefix, suffix) = if index == 0 { ("<th>", "</th>") } else { ("<td>", "</td>") };
            write!(self.output, "<tr>")?;
            cells.iter().try_for_each(|cell| self.write_text(prefix, cell, suffix))?;
            writeln!(self.output, "</tr>")?;
        }
        writeln!(self.output, "</table>")
    }

    fn write_text(&mut self, prefix: &str, text: &RichText, suffix: &str) -> io::Result<()> {
        write!(self.output, "{prefix}")?;
        for Run { text, style } in &text.runs {
            let tags = [
                (style.bold, "strong"),
                (style.italic, "em"),
                (style.struck, "s"),
                (style.code, "code"),
            ];
            let tags = tags.into_iter().filter_map(|(applies, tag)| applies.then_some(tag));
            tags.clone().try_for_each(|tag| write!(self.output, "<{tag}>"))?;
            write!(self.output, "{}", partial_escape(text).replace(LINE_BREAK, "<br/>"))?;
            tags.rev().try_for_each(|tag| write!(self.output, "</{tag}>"))?;
        }
        write!(self.output, "{suffix}")
    }
}
