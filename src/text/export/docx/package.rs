//! The parts of a DOCX archive, and the relationships between them.

use std::io::{self, Write};

use quick_xml::escape::partial_escape;

use super::body::write_body;
use super::front_pages::{write_front_pages, write_page_label};
use super::styles::{render_numbering, render_styles};
use super::{Document, NAMESPACES};
use crate::text::export::archive::Archive;
use crate::text::export::book::Book;

const PACKAGE_SCHEMAS: &str = "http://schemas.openxmlformats.org/package/2006";
const RELATIONSHIP_TYPES: &str =
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const WORD_MEDIA_TYPE: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml";

/// A part that `word/document.xml` refers to. Its `name` is also its relationship id.
struct Part {
    name: String,
    kind: &'static str,
}

pub(super) fn write_package(document: &Document) -> io::Result<Vec<u8>> {
    let (label_kind, label_root) =
        if document.is_manuscript() { ("header", "hdr") } else { ("footer", "ftr") };
    let parts: Vec<_> = ["styles", "numbering", "settings"]
        .map(|kind| Part { name: kind.into(), kind })
        .into_iter()
        .chain(
            [1, 2].map(|number| Part { name: format!("{label_kind}{number}"), kind: label_kind }),
        )
        .collect();

    let mut archive = Archive::new();
    archive.add_xml("[Content_Types].xml", &render_content_types(&parts))?;
    archive.add_xml("_rels/.rels", &render_package_relationships())?;
    archive.add_xml("docProps/core.xml", &render_core_properties(&document.book))?;
    archive.add_xml("word/_rels/document.xml.rels", &render_document_relationships(&parts))?;
    archive.stream_xml("word/document.xml", |output| {
        write!(output, "<w:document {NAMESPACES}><w:body>")?;
        write_front_pages(output, document)?;
        write_body(output, document)?;
        write_section_properties(output, document, label_kind)?;
        write!(output, "</w:body></w:document>")
    })?;
    archive.add_xml("word/styles.xml", &render_styles(document))?;
    archive.add_xml("word/numbering.xml", &render_numbering())?;
    archive.add_xml("word/settings.xml", &render_settings())?;
    archive.stream_xml(&format!("word/{label_kind}1.xml"), |output| {
        write!(output, "<w:{label_root} {NAMESPACES}>")?;
        write_page_label(output, document)?;
        write!(output, "</w:{label_root}>")
    })?;
    // The title page's header or footer is empty.
    let empty_label = format!("<w:{label_root} {NAMESPACES}><w:p/></w:{label_root}>");
    archive.add_xml(&format!("word/{label_kind}2.xml"), &empty_label)?;
    archive.finish()
}

fn write_section_properties(
    output: &mut dyn Write,
    document: &Document,
    label_kind: &str,
) -> io::Result<()> {
    let layout = &document.layout;
    let ((width, height), margin, bottom) = (layout.page_size, layout.margin, layout.bottom_margin);
    let title_page = match (document.has_title_page(), document.is_manuscript()) {
        (false, _) => "",
        (true, false) => "<w:titlePg/>",
        // A manuscript's page 1 is its first page of text.
        (true, true) => r#"<w:pgNumType w:start="0"/><w:titlePg/>"#,
    };
    let label_margin = if document.is_manuscript() { 720 } else { 560 };
    write!(
        output,
        "<w:sectPr><w:{label_kind}Reference w:type=\"default\" r:id=\"{label_kind}1\"/>\
         <w:{label_kind}Reference w:type=\"first\" r:id=\"{label_kind}2\"/>\
         <w:pgSz w:w=\"{width}\" w:h=\"{height}\"/>\
         <w:pgMar w:top=\"{margin}\" w:right=\"{margin}\" w:bottom=\"{bottom}\" w:left=\"{margin}\" \
         w:header=\"{label_margin}\" w:footer=\"{label_margin}\" w:gutter=\"0\"/>{title_page}</w:sectPr>"
    )
}

fn render_content_types(parts: &[Part]) -> String {
    let render_override = |name: &str, kind: &str| {
        format!(
            r#"<Override PartName="/word/{name}.xml" ContentType="{WORD_MEDIA_TYPE}.{kind}+xml"/>"#
        )
    };
    let main = render_override("document", "document.main");
    let others: String = parts.iter().map(|part| render_override(&part.name, part.kind)).collect();
    let package_media_type = "application/vnd.openxmlformats-package";
    format!(
        "<Types xmlns=\"{PACKAGE_SCHEMAS}/content-types\">\
         <Default Extension=\"rels\" ContentType=\"{package_media_type}.relationships+xml\"/>\
         <Default Extension=\"xml\" ContentType=\"application/xml\"/>\
         <Override PartName=\"/docProps/core.xml\" ContentType=\"{package_media_type}.core-properties+xml\"/>\
         {main}{others}</Types>"
    )
}

fn render_package_relationships() -> String {
    let core_type = format!("{PACKAGE_SCHEMAS}/relationships/metadata/core-properties");
    render_relationships([
        ("document", format!("{RELATIONSHIP_TYPES}/officeDocument"), "word/document"),
        ("core", core_type, "docProps/core"),
    ])
}

fn render_document_relationships(parts: &[Part]) -> String {
    render_relationships(
        parts
            .iter()
            .map(|Part { name, kind }| (&**name, format!("{RELATIONSHIP_TYPES}/{kind}"), &**name)),
    )
}

/// Each relationship is an id, a type and a target without its extension.
fn render_relationships<'a>(
    relationships: impl IntoIterator<Item = (&'a str, String, &'a str)>,
) -> String {
    let render = |(id, kind, target)| {
        format!(r#"<Relationship Id="{id}" Type="{kind}" Target="{target}.xml"/>"#)
    };
    let children: String = relationships.into_iter().map(render).collect();
    format!(r#"<Relationships xmlns="{PACKAGE_SCHEMAS}/relationships">{children}</Relationships>"#)
}

fn render_core_properties(book: &Book) -> String {
    let [title, author] =
        [&book.title, &book.author].map(|value| partial_escape(value.as_deref().unwrap_or("")));
    let tag = &book.language.tag;
    format!(
        "<cp:coreProperties xmlns:cp=\"{PACKAGE_SCHEMAS}/metadata/core-properties\" \
         xmlns:dc=\"http://purl.org/dc/elements/1.1/\"><dc:title>{title}</dc:title>\
         <dc:creator>{author}</dc:creator><dc:language>{tag}</dc:language></cp:coreProperties>"
    )
}

/// Without the mode, Word opens the file in compatibility mode. Without the first setting, it
/// stretches a justified line that ends in a line break.
fn render_settings() -> String {
    format!(
        "<w:settings {NAMESPACES}><w:compat><w:doNotExpandShiftReturn/>\
         <w:compatSetting w:name=\"compatibilityMode\" \
         w:uri=\"http://schemas.microsoft.com/office/word\" w:val=\"15\"/></w:compat></w:settings>"
    )
}
