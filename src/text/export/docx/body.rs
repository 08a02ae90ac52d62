//! Writes a book's elements as paragraphs, runs and tables.

use std::io::{self, Write};

use quick_xml::escape::partial_escape;

use super::Document;
use super::layout::format_list_indent;
use super::styles::MONOSPACE_FONTS;
use crate::text::export::book::PlacedElement;
use crate::text::export::elements::{Element, Role};
use crate::text::export::rich_text::{LINE_BREAK, RichText};
use crate::text::markdown::Style;

pub(super) const PAGE_BREAK_BEFORE: &str = "<w:pageBreakBefore/>";
/// A manuscript's chapter starts a third of the way down its page.
const CHAPTER_SPACING: &str = r#"<w:spacing w:before="2880"/>"#;

pub(super) fn write_body(output: &mut dyn Write, document: &Document) -> io::Result<()> {
    let mut elements = document.book.iterate_elements();
    if let Some(first) = elements.next() {
        write_element(output, document, first, document.has_title_page())?;
    }
    elements.try_for_each(|placed| {
        let has_page_break = placed.starts_page;
        write_element(output, document, placed, has_page_break)
    })
}

fn write_element(
    output: &mut dyn Write,
    document: &Document,
    placed: PlacedElement,
    has_page_break: bool,
) -> io::Result<()> {
    let PlacedElement { element: Element { role, mut text }, chapter_index, starts_page } = placed;
    let mut properties = String::from(if has_page_break { PAGE_BREAK_BEFORE } else { "" });
    let style_id = match &role {
        Role::Table { rows, column_count } => {
            return write_table(output, document, rows, *column_count, &properties);
        }
        Role::Heading { level } => {
            properties +=
                if starts_page && document.is_manuscript() { CHAPTER_SPACING } else { "" };
            &format!("Heading{level}")
        }
        Role::Item { depth, marker } => {
            properties += &match marker.is_empty() {
                true => {
                    format!(r#"<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="1"/></w:numPr>"#)
                }
                false => format_list_indent(*depth),
            };
            "ListParagraph"
        }
        Role::Break => {
            text = document.layout.break_mark.map_or(text, RichText::from_plain);
            "ThematicBreak"
        }
        Role::Paragraph { is_first: true } => "FirstParagraph",
        Role::Paragraph { is_first: false } => "BodyText",
        Role::Quote => "Quote",
        Role::Code => "SourceCode",
    };
    write_paragraph(output, style_id, &properties, |output| {
        if let Role::Item { marker, .. } = &role
            && !marker.is_empty()
        {
            write_plain_run(output, &format!("{marker}\t"))?;
        }
        let Some(index) = chapter_index else { return write_runs(output, &text) };
        let name = format_bookmark_name(index);
        write!(output, r#"<w:bookmarkStart w:id="{index}" w:name="{name}"/>"#)?;
        write_runs(output, &text)?;
        write!(output, r#"<w:bookmarkEnd w:id="{index}"/>"#)
    })
}

pub(super) fn format_bookmark_name(chapter_index: usize) -> String {
    format!("_Toc{:09}", chapter_index + 1)
}

fn write_table(
    output: &mut dyn Write,
    document: &Document,
    rows: &[Vec<RichText>],
    column_count: usize,
    header_properties: &str,
) -> io::Result<()> {
    let width = document.layout.get_text_width();
    let borders = ["top", "left", "bottom", "right", "insideH", "insideV"]
        .map(|side| format!(r#"<w:{side} w:val="single" w:sz="2" w:color="000000"/>"#))
        .concat();
    let columns = format!(r#"<w:gridCol w:w="{}"/>"#, width / column_count).repeat(column_count);
    write!(
        output,
        "<w:tbl><w:tblPr><w:tblW w:w=\"{width}\" w:type=\"dxa\"/><w:tblBorders>{borders}</w:tblBorders>\
         <w:tblCellMar><w:left w:w=\"100\" w:type=\"dxa\"/><w:right w:w=\"100\" w:type=\"dxa\"/>\
         </w:tblCellMar></w:tblPr><w:tblGrid>{columns}</w:tblGrid>"
    )?;
    for (index, cells) in rows.iter().enumerate() {
        let (style_id, properties) =
            if index == 0 { ("TableHeading", header_properties) } else { ("TableText", "") };
        write!(output, "<w:tr>")?;
        for cell in cells {
            write!(output, "<w:tc>")?;
            write_paragraph(output, style_id, properties, |output| write_runs(output, cell))?;
            write!(output, "</w:tc>")?;
        }
        write!(output, "</w:tr>")?;
    }
    // Word merges adjacent tables, and expects a paragraph at the end of the body.
    write!(output, "</w:tbl><w:p/>")
}

/// `properties` are the children of `w:pPr` that follow the style.
pub(super) fn write_paragraph(
    output: &mut dyn Write,
    style_id: &str,
    properties: &str,
    write_content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    write!(output, r#"<w:p><w:pPr><w:pStyle w:val="{style_id}"/>{properties}</w:pPr>"#)?;
    write_content(output)?;
    write!(output, "</w:p>")
}

fn write_runs(output: &mut dyn Write, text: &RichText) -> io::Result<()> {
    text.runs.iter().try_for_each(|run| write_run(output, &run.text, run.style))
}

pub(super) fn write_plain_run(output: &mut dyn Write, text: &str) -> io::Result<()> {
    write_run(output, text, Style::default())
}

fn write_run(output: &mut dyn Write, text: &str, style: Style) -> io::Result<()> {
    write!(output, "<w:r>")?;
    if style != Style::default() {
        let properties = [
            (style.code, MONOSPACE_FONTS),
            (style.bold, "<w:b/>"),
            (style.italic, "<w:i/>"),
            (style.struck, "<w:strike/>"),
        ];
        let properties = properties.map(|(applies, xml)| if applies { xml } else { "" }).concat();
        write!(output, "<w:rPr>{properties}</w:rPr>")?;
    }
    for (line_index, line) in text.split(LINE_BREAK).enumerate() {
        if line_index > 0 {
            write!(output, "<w:br/>")?;
        }
        for (piece_index, piece) in line.split('\t').enumerate() {
            if piece_index > 0 {
                write!(output, "<w:tab/>")?;
            }
            if !piece.is_empty() {
                write!(output, r#"<w:t xml:space="preserve">{}</w:t>"#, partial_escape(piece))?;
            }
        }
    }
    write!(output, "</w:r>")
}
