use std::io::Cursor;

use proptest::prelude::{Strategy, prop, prop_assert_eq, proptest};
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::{Value, json};

use crate::test_support::{create_seeded_config, generate_markdown};

const BOOK: &str = "---\nid: 1\n---\n# Ann's Tides\n\n## One\n\n\
    \"*Must* we?\" she asked\nat <Dawn> & <b>ran\u{7}--or... <!-- note -->\n\n    \
    '**No**,' he said, `a\"b`.\n\n* * *\n\n> Quoted  \n> twice\n\n- a\n  - [A] b\n\n3. c\n\n#\n\n\
    ## 二\n\n**注意：**正\n文。\n\n| d |\n|---|\n| e |\n\n```\n\"f\"\n```";

fn create_docx(markdown: &str, options: Value) -> Vec<u8> {
    super::export_docx(markdown, serde_json::from_value(options).unwrap()).unwrap()
}

fn create_epub(markdown: &str, options: Value) -> Vec<u8> {
    super::export_epub(markdown, serde_json::from_value(options).unwrap()).unwrap()
}

fn create_options() -> Value {
    json!({ "title": "Ann's Tides", "author": "Ann <&> Lee" })
}

fn read_entry(archive: &[u8], path: &str) -> String {
    let mut zip = zip::ZipArchive::new(Cursor::new(archive)).unwrap();
    std::io::read_to_string(zip.by_name(path).unwrap()).unwrap()
}

fn parse_xml(xml: &str) -> Document<'_> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(xml, options).unwrap()
}

/// Returns one line for each paragraph: its style, its text, and its marks in braces.
fn describe_paragraphs(docx: &[u8], path: &str) -> String {
    let describe_node = |node: Node| {
        let get_attribute = |name| node.attributes().find(|it| it.name() == name).unwrap().value();
        match node.tag_name().name() {
            "p" => "\n".into(),
            "pStyle" => format!("{}: ", get_attribute("val")),
            "t" => node.text().unwrap().into(),
            "instrText" => format!("{{{}}}", node.text().unwrap().trim()),
            "bookmarkStart" => format!("{{{}}}", get_attribute("name")),
            name @ ("pageBreakBefore" | "b" | "i" | "br" | "tab" | "numPr") => {
                format!("{{{name}}}")
            }
            _ => String::new(),
        }
    };
    let description: String =
        parse_xml(&read_entry(docx, path)).descendants().map(describe_node).collect();
    description.trim().to_owned()
}

fn read_body(epub: &[u8], id: &str) -> String {
    let xhtml = read_entry(epub, &format!("EPUB/{id}.xhtml"));
    xhtml[xhtml.find("<body").unwrap()..].to_owned()
}

fn list_spine(epub: &[u8]) -> Vec<String> {
    let package = read_entry(epub, "EPUB/package.opf");
    parse_xml(&package)
        .descendants()
        .filter_map(|node| Some(node.attribute("idref")?.into()))
        .collect()
}

#[test]
fn a_reading_copy_has_contents_and_a_style_for_each_block() {
    let docx = create_docx(BOOK, create_options());
    insta::assert_snapshot!(describe_paragraphs(&docx, "word/document.xml"), @r#"
    Title: Ann’s Tides
    Author: Ann <&> Lee
    TOCHeading: {pageBreakBefore}Contents
    TOC2: One{tab}{PAGEREF _Toc000000001 \h}
    TOC2: 二{tab}{PAGEREF _Toc000000002 \h}
    Heading2: {pageBreakBefore}{_Toc000000001}One
    FirstParagraph: “{i}Must we?” she asked at <Dawn> & <b>ran--or...
    BodyText: ‘{b}No,’ he said, a"b.
    ThematicBreak: * * *
    Quote: Quoted{br}twice
    ListParagraph: {numPr}a
    ListParagraph: [A]{tab}b
    ListParagraph: 3.{tab}c
    ThematicBreak: * * *
    Heading2: {pageBreakBefore}{_Toc000000002}二
    FirstParagraph: {b}注意：正文。
    TableHeading: d
    TableText: e

    SourceCode: "f"
    "#);
}

#[test]
fn a_manuscript_has_a_title_page_and_a_header() {
    let markdown = format!("## One\n\n{}\n\n---\n\nEnd.\n\n## Two", "**a** ".repeat(1240));
    let options = json!({
        "title": "Tides", "author": "Ann Lee", "format": "manuscript", "contact": ["12 Mill Lane", "Leeds"],
    });
    let docx = create_docx(&markdown, options);
    let body = describe_paragraphs(&docx, "word/document.xml").replace("{b}a ", "");
    insta::assert_snapshot!(body, @"
    Contact: Ann Lee{tab}about 1,200 words
    Contact: 12 Mill Lane
    Contact: Leeds
    Title: Tides
    Author: by Ann Lee
    Heading2: {pageBreakBefore}{_Toc000000001}One
    FirstParagraph: {b}a
    ThematicBreak: #
    FirstParagraph: End.
    Heading2: {pageBreakBefore}{_Toc000000002}Two
    ");
    insta::assert_snapshot!(describe_paragraphs(&docx, "word/header1.xml"), @"Header: Lee / Tides / {PAGE}1");
}

#[test]
fn a_chinese_manuscript_has_chinese_labels() {
    let options = json!({ "title": "潮", "author": "林晚", "format": "manuscript", "contact": "北京\n100000" });
    let docx = create_docx("他说\"走\"。\n天黑了。\n\n***\n\n完。", options);
    insta::assert_snapshot!(describe_paragraphs(&docx, "word/document.xml"), @"
    Contact: 林晚{tab}约 7 字
    Contact: 北京
    Contact: 100000
    Title: 潮
    Author: 林晚　著
    FirstParagraph: {pageBreakBefore}他说“走”。
    BodyText: 天黑了。
    ThematicBreak: ＊　＊　＊
    FirstParagraph: 完。
    ");
    insta::assert_snapshot!(describe_paragraphs(&docx, "word/header1.xml"), @"Header: 林晚 / 潮 / {PAGE}1");
}

#[test]
fn paper_spacing_and_indent_depend_on_format_and_language() {
    for (format, language, page_width, font_size, line_spacing, indent) in [
        ("reading", "en", 8391, 22, 276, r#"w:firstLine="340""#),
        ("reading", "zh_TW", 8391, 22, 300, r#"w:firstLineChars="200""#),
        ("manuscript", "en", 12240, 24, 480, r#"w:firstLine="720""#),
        ("manuscript", "en-GB", 11906, 24, 480, r#"w:firstLine="720""#),
        ("manuscript", "zh-CN", 11906, 24, 360, r#"w:firstLineChars="200""#),
    ] {
        let docx = create_docx("a", json!({ "format": format, "language": language }));
        let xml =
            ["word/document.xml", "word/styles.xml"].map(|path| read_entry(&docx, path)).concat();
        for expected in [
            format!(r#"<w:pgSz w:w="{page_width}""#),
            format!(
                r#"<w:szCs w:val="{font_size}"/><w:lang w:val="{}""#,
                language.replace('_', "-")
            ),
            format!(r#"w:line="{line_spacing}" w:lineRule="auto"/><w:ind {indent}"#),
        ] {
            assert!(xml.contains(&expected), "{format}, {language}: {expected}");
        }
    }
}

#[test]
fn an_epub_has_a_file_for_each_chapter() {
    let epub = create_epub(BOOK, create_options());
    let spine = list_spine(&epub);
    assert_eq!(spine, ["title", "nav", "text-001", "text-002"]);
    insta::assert_snapshot!(String::from_iter(spine.iter().map(|id| read_body(&epub, id))), @r#"
    <body>
    <h1 class="title">Ann’s Tides</h1>
    <p class="author">Ann &lt;&amp;&gt; Lee</p>
    </body></html>
    <body>
    <nav epub:type="toc" role="doc-toc"><h2>Contents</h2>
    <ol>
    <li><a href="text-001.xhtml#chapter-1">One</a></li>
    <li><a href="text-002.xhtml#chapter-2">二</a></li></ol>
    </nav>
    </body></html>
    <body>
    <h2 id="chapter-1">One</h2>
    <p class="first">“<em>Must</em> we?” she asked at &lt;Dawn&gt; &amp; &lt;b&gt;ran--or...</p>
    <p>‘<strong>No</strong>,’ he said, <code>a"b</code>.</p>
    <p class="break" role="separator">* * *</p>
    <blockquote><p>Quoted<br/>twice</p></blockquote>
    <ul>
    <li>a<ul>
    <li class="marked">[A] b</li></ul>
    </li>
    <li class="marked">3. c</li></ul>
    <p class="break" role="separator">* * *</p>
    </body></html>
    <body>
    <h2 id="chapter-2">二</h2>
    <p class="first"><strong>注意：</strong>正文。</p>
    <table>
    <tr><th>d</th></tr>
    <tr><td>e</td></tr>
    </table>
    <pre>"f"</pre>
    </body></html>
    "#);
}

#[test]
fn a_part_keeps_its_heading_and_nests_its_chapters() {
    let markdown = "# Tides\n\n## In\n\na\n\n## Out\n\n# Ebb\n\nb";
    let epub = create_epub(markdown, json!({ "title": "Tides", "chapter_level": 2 }));
    insta::assert_snapshot!(read_body(&epub, "nav"), @r#"
    <body>
    <nav epub:type="toc" role="doc-toc"><h2>Contents</h2>
    <ol>
    <li><a href="text-001.xhtml#chapter-1">Tides</a><ol>
    <li><a href="text-001.xhtml#chapter-2">In</a></li>
    <li><a href="text-002.xhtml#chapter-3">Out</a></li></ol>
    </li>
    <li><a href="text-003.xhtml#chapter-4">Ebb</a></li></ol>
    </nav>
    </body></html>
    "#);
}

#[test]
fn short_rows_are_padded_to_at_most_63_columns() {
    let docx = create_docx(&format!("{}\n-|-\nb|\n", "a|".repeat(100)), json!({}));
    let xml = read_entry(&docx, "word/document.xml");
    let cell_counts = xml.split("<w:tr>").skip(1).map(|row| row.matches("<w:tc>").count());
    assert_eq!(Vec::from_iter(cell_counts), [100, 63]);
}

/// Returns the text of the DOCX, and the text of the EPUB. Panics if either is not well-formed.
fn extract_texts(markdown: &str) -> [String; 2] {
    let extract_text = |xml: String| -> String {
        let document = parse_xml(&xml);
        let body = document.descendants().find(|node| node.tag_name().name() == "body").unwrap();
        body.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
    };
    let epub = create_epub(markdown, json!({}));
    let files =
        list_spine(&epub).into_iter().map(|id| read_entry(&epub, &format!("EPUB/{id}.xhtml")));
    [
        extract_text(read_entry(&create_docx(markdown, json!({})), "word/document.xml")),
        files.map(extract_text).collect(),
    ]
}

/// Markdown without the syntax that hides text: links, comments and front matter.
fn generate_story() -> impl Strategy<Value = String> {
    let pieces = "\n¦\n\n¦\r\n¦ ¦\n    ¦\n\t¦　¦word¦Two¦tis¦90s¦é¦字¦😀¦。¦a.¦...¦a--b¦—¦,¦\"¦'¦“¦’¦\
                  *¦**¦_¦\n## ¦\n- ¦\n> ¦\n7) x¦\na | b\n-|-\n¦<b>¦& ¦<¦\0¦\u{c}¦\u{ffff}";
    let pieces = prop::sample::select(Vec::from_iter(pieces.split('¦')));
    prop::collection::vec(pieces, 0..400).prop_map(|pieces| pieces.concat())
}

/// Removes white space, markup and forbidden characters, and makes quotes straight.
fn normalize_text(text: &str) -> String {
    let text = text.replace("a--b", "a==b").replace(['“', '”'], "\"").replace(['‘', '’'], "'");
    text.replace(|c: char| c.is_whitespace() || "*_#->|\0\u{ffff}".contains(c), "")
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn no_text_is_lost_or_changed(markdown in generate_story()) {
        for text in extract_texts(&markdown) {
            prop_assert_eq!(text.find(['"', '\'']), None);
            prop_assert_eq!(normalize_text(&text), normalize_text(&markdown));
        }
    }

    #[test]
    fn both_formats_are_well_formed_and_hold_the_same_text(markdown in generate_markdown()) {
        let [docx, epub] = extract_texts(&markdown).map(|text| text.replace(char::is_whitespace, ""));
        prop_assert_eq!(docx, epub);
    }
}
