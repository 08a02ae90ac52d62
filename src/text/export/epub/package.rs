//! The container file and the package document: metadata, manifest and spine.

use std::io::{self, Write};

use quick_xml::escape::partial_escape;
use sha2::{Digest, Sha256};

use super::NAVIGATION_ID;
use crate::text::export::book::Book;

pub(super) const CONTAINER: &str = "\
    <container version=\"1.0\" xmlns=\"urn:oasis:names:tc:opendocument:xmlns:container\"><rootfiles>\
    <rootfile full-path=\"EPUB/package.opf\" media-type=\"application/oebps-package+xml\"/>\
    </rootfiles></container>";

/// EPUB requires a modification time. It is constant, so that the output is deterministic.
const MODIFICATION_TIME: &str = "1980-01-01T00:00:00Z";

pub(super) fn write_package(
    output: &mut dyn Write,
    book: &Book,
    title: &str,
    spine: &[String],
) -> io::Result<()> {
    let (uuid, tag, title) = (derive_uuid(book), &book.language.tag, partial_escape(title));
    writeln!(
        output,
        r#"<package xmlns="http://www.idpf.org/2007/opf" version="3.0" unique-identifier="uuid" xml:lang="{tag}">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:identifier id="uuid">urn:uuid:{uuid}</dc:identifier>
<dc:title>{title}</dc:title>
<dc:language>{tag}</dc:language>
<meta property="dcterms:modified">{MODIFICATION_TIME}</meta>"#
    )?;
    if let Some(author) = &book.author {
        writeln!(output, "<dc:creator>{}</dc:creator>", partial_escape(author))?;
    }
    writeln!(output, "</metadata>\n<manifest>")?;
    writeln!(output, r#"<item id="style" href="style.css" media-type="text/css"/>"#)?;
    let content_ids = spine.iter().map(String::as_str).filter(|id| *id != NAVIGATION_ID);
    for id in content_ids.chain([NAVIGATION_ID]) {
        let properties = if id == NAVIGATION_ID { r#" properties="nav""# } else { "" };
        writeln!(
            output,
            r#"<item id="{id}" href="{id}.xhtml" media-type="application/xhtml+xml"{properties}/>"#
        )?;
    }
    writeln!(output, "</manifest>\n<spine>")?;
    spine.iter().try_for_each(|id| writeln!(output, r#"<itemref idref="{id}"/>"#))?;
    writeln!(output, "</spine>\n</package>")
}

/// Returns a version 8 UUID from the hash of the book, so that a reader does not confuse two drafts.
fn derive_uuid(book: &Book) -> String {
    let mut hasher = Sha256::new();
    for field in [book.title.as_deref(), book.author.as_deref(), Some(&book.text)] {
        hasher.update(field.unwrap_or(""));
        hasher.update([0]);
    }
    let mut bytes = hasher.finalize();
    bytes[6] = bytes[6] & 0x0f | 0x80;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex::encode(&bytes[range])).join("-")
}
