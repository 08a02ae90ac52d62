//! Converts the body of a DOCX file to Markdown.

mod numbering;
mod styles;

use std::collections::{HashMap, VecDeque};

use numbering::{Label, Numbering};
use styles::{Properties, Styles};

use super::archive::{Archive, resolve_reference};
use super::inline::Style;
use super::writer::{BlockKind, Writer};
use super::xml::{Element, parse_xml};

pub(crate) fn convert_docx(bytes: &[u8]) -> Result<String, String> {
    let mut archive = Archive::open(bytes)?;
    let main_path = read_relationships(&mut archive, "")?.remove("officeDocument");
    let main_path = main_path.unwrap_or_else(|| "word/document.xml".into());
    let main_source = archive.read_text(&main_path)?;
    let mut targets = read_relationships(&mut archive, &main_path)?;
    let mut read_part = |kind: &str| -> Result<_, String> {
        let path = targets.remove(kind).unwrap_or_else(|| format!("word/{kind}.xml"));
        let source = if archive.contains(&path) { archive.read_text(&path)? } else { "".into() };
        Ok((path, source))
    };
    let (path, source) = read_part("styles")?;
    let styles = Styles::new(&parse_xml(&path, &source)?);
    let (path, source) = read_part("numbering")?;
    let numbering = Numbering::new(&parse_xml(&path, &source)?);
    let (footnotes, endnotes) = (read_part("footnotes")?, read_part("endnotes")?);
    let footnotes = parse_xml(&footnotes.0, &footnotes.1)?;
    let endnotes = parse_xml(&endnotes.0, &endnotes.1)?;
    let notes = [footnotes.find_all("footnote"), endnotes.find_all("endnote")].concat();
    let document = parse_xml(&main_path, &main_source)?;
    let body = document.find_all("body").pop();
    let body = body.ok_or_else(|| format!("has no document body in `{main_path}`"))?;
    if !body.find_all("altChunk").is_empty() {
        return Err(format!(
            "has content that Word has not yet merged (`altChunk`) in `{main_path}`"
        ));
    }
    let mut converter = Converter {
        writer: Writer::default(),
        styles,
        numbering,
        notes: notes.into_iter().map(|note| (get_note_key(note), note)).collect(),
        note_count: 0,
        pending_notes: VecDeque::new(),
        pending_text_boxes: Vec::new(),
    };
    converter.write_children(body, Style::default());
    Ok(converter.writer.finish())
}

/// Maps the last segment of each relationship type of `part` to the path of its target.
fn read_relationships(
    archive: &mut Archive,
    part: &str,
) -> Result<HashMap<String, String>, String> {
    let (directory, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
    let path = format!("{directory}_rels/{name}.rels");
    if !archive.contains(&path) {
        return Ok(HashMap::new());
    }
    let source = archive.read_text(&path)?;
    let read_entry = |relationship: &Element| {
        let kind = relationship.get_attribute("Type")?.rsplit('/').next()?.to_owned();
        Some((kind, resolve_reference(part, &relationship.get_attribute("Target")?)))
    };
    Ok(parse_xml(&path, &source)?
        .find_all("Relationship")
        .into_iter()
        .filter_map(read_entry)
        .collect())
}

/// Whether it is a footnote, and its id. A note and its reference have the same key.
fn get_note_key(element: &Element) -> (bool, Option<String>) {
    (element.name().starts_with("footnote"), element.get_attribute("id"))
}

fn get_value(parent: &Element, child_name: &str) -> Option<String> {
    parent.find_child(child_name)?.get_attribute("val")
}

fn is_deleted(properties: Option<&Element>) -> bool {
    properties.is_some_and(|found| found.children().any(|c| matches!(c.name(), "del" | "moveFrom")))
}

/// A drop cap, or a paragraph whose mark is deleted, continues in the next paragraph.
fn is_continued(paragraph: &Element) -> bool {
    paragraph.find_child("pPr").is_some_and(|properties| {
        let drop_cap =
            properties.find_child("framePr").and_then(|frame| frame.get_attribute("dropCap"));
        is_deleted(properties.find_child("rPr")) || drop_cap.is_some_and(|kind| kind != "none")
    })
}

struct Converter<'a> {
    writer: Writer,
    styles: Styles,
    numbering: Numbering,
    /// The notes that have had no reference yet.
    notes: HashMap<(bool, Option<String>), &'a Element<'a>>,
    note_count: usize,
    /// Each follows the block that refers to it, so any range of blocks has its own notes.
    pending_notes: VecDeque<(usize, &'a Element<'a>)>,
    pending_text_boxes: Vec<&'a Element<'a>>,
}

impl<'a> Converter<'a> {
    fn write_children(&mut self, parent: &'a Element<'a>, style: Style) {
        parent.children().for_each(|child| self.write_element(child, style));
    }

    fn write_element(&mut self, element: &'a Element<'a>, style: Style) {
        match element.name() {
            "p" => self.write_paragraph(element),
            "tbl" => self.write_table(element),
            "r" => {
                let properties = self.styles.resolve(Properties::from_run(element));
                self.write_children(element, properties.apply_to(style));
            }
            "t" => self.writer.push_text(&element.collect_text().replace('\n', " "), style),
            "tab" | "ptab" => self.writer.push_text("\t", style),
            "noBreakHyphen" => self.writer.push_text("\u{2011}", style),
            "br" | "cr" => {
                let is_page = element.get_attribute("type").is_some_and(|kind| kind == "page");
                self.writer.push_text(if is_page { "\n\n" } else { "\n" }, style);
            }
            "sym" => {
                let code = element.get_attribute("char");
                let symbol =
                    code.and_then(|hex| char::from_u32(u32::from_str_radix(&hex, 16).ok()?));
                self.writer.push_text(&String::from_iter(symbol), style);
            }
            "ruby" => {
                let (base, reading) = (element.find_child("rubyBase"), element.find_child("rt"));
                base.into_iter().for_each(|base| self.write_children(base, style));
                let reading = reading.map(Element::collect_text).unwrap_or_default();
                self.writer.push_text(&format!("({})", reading.trim()), style);
            }
            "footnoteReference" | "endnoteReference" => {
                if let Some(note) = self.notes.remove(&get_note_key(element)) {
                    self.note_count += 1;
                    self.writer.push_note_reference(self.note_count);
                    self.pending_notes.push_back((self.note_count, note));
                }
            }
            // A horizontal line in VML.
            "rect" if element.get_attribute("hr").is_some() => self.writer.push_text("***", style),
            "txbxContent" => self.pending_text_boxes.push(element),
            // Each alternative has the same content.
            "AlternateContent" => {
                let has_text = |choice: &&Element| !choice.collect_text().trim().is_empty();
                if let Some(choice) =
                    element.children().find(has_text).or(element.children().last())
                {
                    self.write_children(choice, style);
                }
            }
            "del" | "moveFrom" | "pPr" | "rPr" | "sdtPr" => {}
            _ => self.write_children(element, style),
        }
    }

    fn write_paragraph(&mut self, paragraph: &'a Element<'a>) {
        let properties = self.styles.resolve(Properties::from_paragraph(paragraph));
        let (mut kind, style) = match properties.get_heading_level() {
            Some(level) => (BlockKind::Heading { level }, Style::default()),
            None if properties.is_quote => {
                (BlockKind::Quote, properties.apply_to(Style::default()))
            }
            None => (BlockKind::Paragraph, properties.apply_to(Style::default())),
        };
        if is_continued(paragraph) {
            return self.write_children(paragraph, style);
        }
        match self.numbering.take_label(&properties) {
            Some(Label::Text(label)) => self.writer.push_text(&format!("{label} "), style),
            Some(Label::Bullet) if kind == BlockKind::Paragraph => kind = BlockKind::Bullet,
            _ => {}
        }
        self.write_children(paragraph, style);
        if properties.has_bottom_border && paragraph.collect_text().trim().is_empty() {
            self.writer.push_text("***", style);
        }
        self.writer.end_block(kind);
        for text_box in std::mem::take(&mut self.pending_text_boxes) {
            self.write_children(text_box, Style::default());
        }
        self.write_pending_notes();
    }

    fn write_table(&mut self, table: &'a Element<'a>) {
        let rows =
            table.find_all("tr").into_iter().filter(|row| !is_deleted(row.find_child("trPr")));
        let rows: Vec<_> = rows.map(|row| row.find_all("tc")).collect();
        if self.writer.is_table_flattened(&rows) {
            return rows
                .concat()
                .into_iter()
                .for_each(|cell| self.write_children(cell, Style::default()));
        }
        let render_row = |row: Vec<_>| row.into_iter().map(|cell| self.render_line(cell)).collect();
        let rows = rows.into_iter().map(render_row).collect();
        self.writer.push_table(rows);
        self.write_pending_notes();
    }

    fn write_pending_notes(&mut self) {
        while !self.writer.is_single_line
            && let Some((number, note)) = self.pending_notes.pop_front()
        {
            let line = self.render_line(note);
            self.writer.push_note(number, &line);
        }
    }

    fn render_line(&mut self, parent: &'a Element<'a>) -> String {
        let outer = self.writer.begin_line();
        self.write_children(parent, Style::default());
        self.writer.end_line(outer)
    }
}
