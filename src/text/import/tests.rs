use std::io::{Cursor, Write};

use insta::assert_snapshot;
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::archive::MAX_EXPANDED_BYTES;
use super::inline::Style;
use super::writer::{BlockKind, Writer};
use super::{convert_docx, convert_epub, decode_as};

fn create_archive(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in entries {
        zip.start_file(*path, SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// In `body`, `{a}` stands for a run with the text `a`.
fn create_docx(body: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let body = body.replace('{', "<w:r><w:t>").replace('}', "</w:t></w:r>");
    let document = format!("<w:document><w:body>{body}</w:body></w:document>");
    create_archive(&[&[("word/document.xml", &*document)], parts].concat())
}

/// The spine has the entries `OPS/b 1.xhtml` and `OPS/a.xhtml`, in that order.
fn create_epub(entries: &[(&str, &str)]) -> Vec<u8> {
    let container = r#"<container><rootfile full-path="OPS/book.opf"/></container>"#;
    let package = r#"<package><manifest><item id="a" href="a.xhtml"/><item id="b" href="../OPS/b%201.xhtml"/>
        <item id="css" href="s.css" media-type="text/css"/>
        <item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/></manifest>
        <spine><itemref idref="b"/><itemref idref="a"/></spine></package>"#;
    let required = [("META-INF/container.xml", container), ("OPS/book.opf", package)];
    create_archive(&[&required, entries].concat())
}

#[test]
fn docx_keeps_inherited_styles_and_computed_numbers() {
    let styles = r#"<w:styles><w:style w:styleId="1"><w:name w:val="heading 1"/><w:rPr><w:b/></w:rPr></w:style>
        <w:style w:styleId="Own"><w:basedOn w:val="1"/><w:pPr><w:numPr><w:numId w:val="5"/></w:numPr></w:pPr></w:style>
        <w:style w:styleId="Em"><w:basedOn w:val="Em"/><w:rPr><w:i/></w:rPr></w:style></w:styles>"#;
    let numbering = r#"<w:numbering><w:abstractNum w:abstractNumId="0"><w:lvl><w:start w:val="9"/>
        <w:numFmt w:val="upperRoman"/><w:lvlText w:val="Chapter %1"/></w:lvl></w:abstractNum>
        <w:num w:numId="5"><w:abstractNumId w:val="0"/></w:num></w:numbering>"#;
    let body = r#"<w:p><w:pPr><w:pStyle w:val="Own"/></w:pPr>{Road}</w:p>
        <w:p><w:r><w:rPr><w:rStyle w:val="Em"/></w:rPr><w:t>so </w:t></w:r><w:r><w:rPr><w:i/></w:rPr><w:t>far </w:t></w:r>
        <w:r><w:rPr><w:b/><w:i w:val="0"/></w:rPr><w:t>注意：</w:t></w:r>{正文 5*3 &lt;b&gt;}<w:r><w:br/></w:r>{- dash}</w:p>
        <w:p>{* * *}</w:p><w:p><w:pPr><w:pStyle w:val="Own"/></w:pPr></w:p>"#;
    let docx = create_docx(body, &[("word/styles.xml", styles), ("word/numbering.xml", numbering)]);
    assert_snapshot!(convert_docx(&docx).unwrap(), @r"
    # Chapter IX Road

    *so far* **注意**：正文 5\*3 \<b>\
    \- dash

    * * *

    # Chapter X
    ");
}

#[test]
fn docx_keeps_notes_tables_text_boxes_and_insertions() {
    let notes = r#"<w:footnotes><w:footnote w:id="7"><w:p><w:r><w:t>A note.</w:t></w:r></w:p></w:footnote></w:footnotes>"#;
    let body = r#"<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{He }<w:del>{ran}</w:del><w:moveFrom>{far}</w:moveFrom></w:p>
        <w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr>{w}</w:p><w:p><w:ins>{alked}</w:ins><w:r><w:instrText>PAGE</w:instrText><mc:AlternateContent>
        <mc:Choice><w:txbxContent><w:p>{Boxed}</w:p></w:txbxContent></mc:Choice>
        <mc:Fallback><w:txbxContent><w:p>{Boxed}</w:p></w:txbxContent></mc:Fallback></mc:AlternateContent></w:r>{ home.}</w:p>
        <w:tbl><w:tr><w:tc><w:p>{a|b}</w:p><w:p>{c}</w:p></w:tc><w:tc><w:p>{d}<w:r><w:footnoteReference w:id="7"/></w:r></w:p></w:tc></w:tr></w:tbl>"#;
    assert_snapshot!(convert_docx(&create_docx(body, &[("word/footnotes.xml", notes)])).unwrap(), @r"
    He walked home.

    Boxed

    | a\|b c | d[^1] |
    | --- | --- |

    [^1]: A note.
    ");
}

#[test]
fn epub_follows_the_spine_and_reads_css_classes() {
    let first = "<html><head><title>T</title></head><body><hgroup><h2>I</h2><p>Road</p></hgroup>\
        <p>It&nbsp;was\n  <span class='x slant'>late</span>&mdash;<br>very.</p><hr/></body></html>";
    let second = "<body><h2>II</h2><blockquote><p>1. <b>No</b></p></blockquote>Loose text</body>";
    let css = "/* c */ span.slant { font-style : italic }";
    let epub =
        create_epub(&[("OPS/a.xhtml", second), ("OPS/b 1.xhtml", first), ("OPS/s.css", css)]);
    let expected = "## I Road\n\nIt\u{a0}was *late*—\\\nvery.\n\n* * *\n\n## II\n\n> 1\\. **No**\n\nLoose text\n";
    assert_eq!(convert_epub(&epub).unwrap(), expected);
}

#[test]
fn epub_without_headings_takes_them_from_the_navigation() {
    let navigation = r#"<ncx><navPoint><navLabel><text>Road</text></navLabel><content src="b%201.xhtml"/></navPoint>
        <navPoint><navLabel><text>Inn</text></navLabel><content src="a.xhtml#inn"/></navPoint></ncx>"#;
    let epub = create_epub(&[
        ("OPS/b 1.xhtml", "<body><p>Road</p><p>One.</p></body>"),
        ("OPS/a.xhtml", "<body><p>Two.</p><p id='inn'>Three.</p></body>"),
        ("OPS/toc.ncx", navigation),
    ]);
    assert_eq!(convert_epub(&epub).unwrap(), "# Road\n\nOne.\n\nTwo.\n\n# Inn\n\nThree.\n");
}

#[test]
fn errors_name_the_cause_and_the_location() {
    let encryption = r#"<encryption><CipherReference URI="OPS/b%201.xhtml"/></encryption>"#;
    let results = [
        convert_docx(b"\xd0\xcf\x11\xe0"),
        convert_docx(&create_archive(&[("other", "")])),
        convert_docx(&create_docx("\n<w:p></w:r>", &[])),
        convert_docx(&create_docx(&"<w:p>".repeat(200), &[])),
        convert_epub(&create_epub(&[])),
        convert_epub(&create_epub(&[("META-INF/encryption.xml", encryption)])),
        decode_as(b"a\r\n\xff\xff", "gbk"),
        decode_as(b"a\n\n\0", "utf-8"),
        decode_as(b"a", "klingon"),
    ];
    assert_snapshot!(results.map(Result::unwrap_err).join("\n"), @"
    is password-protected, or is in the older `.doc` format
    has no entry `word/document.xml`
    has invalid XML in `word/document.xml` at line 2, column 11: `</w:r>` does not close `<w:p>`
    has invalid XML in `word/document.xml` at line 1, column 655: elements nest past the limit of 128 levels
    has no entry `OPS/b 1.xhtml`
    has an entry `OPS/b 1.xhtml` that is encrypted (DRM)
    is not valid GBK on line 2
    has a NUL byte on line 3
    cannot be decoded as `klingon`, which is not a known encoding
    ");
}

#[test]
fn an_archive_past_the_limit_is_refused_whatever_size_it_declares() {
    let size = MAX_EXPANDED_BYTES as usize + 1;
    let mut docx = create_archive(&[("word/document.xml", &" ".repeat(size))]);
    assert_eq!(
        convert_docx(&docx).unwrap_err(),
        "expands past the limit of 64 MiB at `word/document.xml`"
    );
    for offset in Vec::from_iter(memchr::memmem::find_iter(&docx, &(size as u32).to_le_bytes())) {
        docx[offset + 3] = 0;
    }
    let error = convert_docx(&docx).unwrap_err();
    assert!(error.contains("past the limit") || error.contains("cannot be read"), "{error}");
}

proptest! {
    #[test]
    fn any_styled_text_renders_to_itself(
        runs in prop::collection::vec(("[a1字“：;.!*_`~#>+=|&<()\\[\\]\\\\ \n-]{0,6}", any::<[bool; 3]>()), 0..6),
    ) {
        let mut writer = Writer::default();
        writer.push_text("a\n", Style::default());
        for (text, [bold, italic, struck]) in &runs {
            writer.push_text(text, Style { bold: *bold, italic: *italic, struck: *struck });
        }
        writer.end_block(BlockKind::Paragraph);
        let markdown = writer.finish();
        let mut rendered = String::new();
        for event in Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES) {
            if let Event::Text(text) = event {
                rendered.extend(text.split_whitespace());
            }
        }
        let expected: String = runs.iter().flat_map(|(text, _)| text.split_whitespace()).collect();
        prop_assert_eq!(rendered, format!("a{expected}"), "{}", markdown);
    }
}
