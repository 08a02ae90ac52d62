//! The styles part and the numbering part.

use super::layout::{SINGLE_SPACING, format_list_indent};
use super::{Document, NAMESPACES};
use crate::text::export::elements::LIST_LEVEL_COUNT;
use crate::text::export::language::{Language, Script};

pub(super) const MONOSPACE_FONTS: &str =
    r#"<w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/>"#;

#[derive(Clone, Default)]
struct ParagraphStyle {
    id: String,
    name: String,
    next_id: Option<&'static str>,
    keeps_with_next: bool,
    has_right_tab: bool,
    /// Before and after.
    spacing: (usize, usize),
    is_single_spaced: bool,
    /// The attributes of `w:ind`.
    indent: Option<String>,
    alignment: Option<&'static str>,
    outline_level: Option<usize>,
    /// A `w:rFonts` element.
    fonts: Option<String>,
    is_bold: bool,
    /// In half points.
    font_size: Option<usize>,
}

impl ParagraphStyle {
    fn new(id: &str, name: &str, spacing: (usize, usize)) -> ParagraphStyle {
        ParagraphStyle { id: id.into(), name: name.into(), spacing, ..ParagraphStyle::default() }
    }

    fn centered(id: &str, name: &str, spacing: (usize, usize)) -> ParagraphStyle {
        ParagraphStyle { alignment: Some("center"), ..ParagraphStyle::new(id, name, spacing) }
    }

    fn render_xml(&self, document: &Document) -> String {
        let Self { id, name, spacing: (before, after), .. } = self;
        let layout = &document.layout;
        let line = if self.is_single_spaced { SINGLE_SPACING } else { layout.line_spacing };
        let width = layout.get_text_width();
        let children = [
            Some(format!(r#"<w:name w:val="{name}"/><w:basedOn w:val="Normal"/>"#)),
            self.next_id.map(|id| format!(r#"<w:next w:val="{id}"/>"#)),
            Some("<w:qFormat/><w:pPr>".into()),
            self.keeps_with_next.then(|| "<w:keepNext/>".into()),
            self.has_right_tab
                .then(|| format!(r#"<w:tabs><w:tab w:val="right" w:pos="{width}"/></w:tabs>"#)),
            Some(format!(
                r#"<w:spacing w:before="{before}" w:after="{after}" w:line="{line}" w:lineRule="auto"/>"#
            )),
            self.indent.as_ref().map(|attributes| format!("<w:ind {attributes}/>")),
            self.alignment.map(|alignment| format!(r#"<w:jc w:val="{alignment}"/>"#)),
            self.outline_level.map(|level| format!(r#"<w:outlineLvl w:val="{level}"/>"#)),
            Some("</w:pPr><w:rPr>".into()),
            self.fonts.clone(),
            self.is_bold.then(|| "<w:b/>".into()),
            self.font_size.map(render_font_size),
            Some("</w:rPr>".into()),
        ];
        let children: String = children.into_iter().flatten().collect();
        format!(r#"<w:style w:type="paragraph" w:styleId="{id}">{children}</w:style>"#)
    }
}

pub(super) fn render_styles(document: &Document) -> String {
    let language = &document.book.language;
    let fonts = render_fonts(language, get_east_asian_fonts(language).0);
    let font_size = render_font_size(document.layout.font_size);
    // The language sets hyphenation, spelling and where Chinese lines may break.
    let tag = &language.tag;
    let east_asian_tag = if language.is_east_asian() { tag } else { "zh-CN" };
    let styles: String = list_body_styles(document)
        .into_iter()
        .chain(list_front_styles(document))
        .chain((1..=6).map(|level| create_heading_style(document, level)))
        .map(|style| style.render_xml(document))
        .collect();
    format!(
        "<w:styles {NAMESPACES}><w:docDefaults><w:rPrDefault><w:rPr>{fonts}{font_size}\
         <w:lang w:val=\"{tag}\" w:eastAsia=\"{east_asian_tag}\"/></w:rPr></w:rPrDefault>\
         <w:pPrDefault><w:pPr><w:widowControl/></w:pPr></w:pPrDefault></w:docDefaults>\
         <w:style w:type=\"paragraph\" w:default=\"1\" w:styleId=\"Normal\">\
         <w:name w:val=\"Normal\"/><w:qFormat/></w:style>{styles}</w:styles>"
    )
}

fn list_body_styles(document: &Document) -> Vec<ParagraphStyle> {
    let (is_reading, is_east_asian) =
        (!document.is_manuscript(), document.book.language.is_east_asian());
    // A manuscript has one font size, no extra space between paragraphs and a ragged right margin.
    let create_style = |id, name, spacing, font_size: Option<usize>| ParagraphStyle {
        font_size: font_size.filter(|_| is_reading),
        ..ParagraphStyle::new(id, name, if is_reading { (spacing, spacing) } else { (0, 0) })
    };
    let alignment = Some(if is_reading || is_east_asian { "both" } else { "left" });
    // An indent counted in characters stays right when the font size is changed.
    let in_characters = if is_east_asian { r#"w:firstLineChars="200" "# } else { "" };
    let indent =
        Some(format!(r#"{in_characters}w:firstLine="{}""#, document.layout.first_line_indent));
    vec![
        ParagraphStyle {
            next_id: Some("BodyText"),
            // Printed Latin books do not indent the first paragraph.
            indent: indent.clone().filter(|_| is_east_asian || !is_reading),
            alignment,
            ..create_style("FirstParagraph", "First Paragraph", 0, None)
        },
        ParagraphStyle { indent, alignment, ..create_style("BodyText", "Body Text", 0, None) },
        ParagraphStyle {
            indent: Some(r#"w:left="560" w:right="560""#.into()),
            alignment,
            ..create_style("Quote", "Quote", 120, Some(21))
        },
        ParagraphStyle {
            keeps_with_next: true,
            alignment: Some("center"),
            ..create_style("ThematicBreak", "Thematic Break", 200, None)
        },
        create_style("ListParagraph", "List Paragraph", 40, None),
        ParagraphStyle {
            fonts: Some(MONOSPACE_FONTS.into()),
            ..create_style("SourceCode", "Source Code", 120, Some(18))
        },
        create_style("TableText", "Table Text", 40, Some(20)),
        ParagraphStyle {
            keeps_with_next: true,
            is_bold: true,
            ..create_style("TableHeading", "Table Heading", 40, Some(20))
        },
    ]
}

/// The styles of the title page, the contents, and the header or footer.
fn list_front_styles(document: &Document) -> Vec<ParagraphStyle> {
    let language = &document.book.language;
    let display_title = |spacing, font_size| ParagraphStyle {
        fonts: Some(render_fonts(language, get_east_asian_fonts(language).1)),
        is_bold: true,
        font_size: Some(font_size),
        ..ParagraphStyle::centered("Title", "Title", spacing)
    };
    let author = ParagraphStyle::centered("Author", "Author", (0, 0));
    if document.is_manuscript() {
        let single_spaced = |id, name| ParagraphStyle {
            is_single_spaced: true,
            ..ParagraphStyle::new(id, name, (0, 0))
        };
        return vec![
            match language.is_east_asian() {
                true => display_title((4320, 240), 44),
                false => ParagraphStyle::centered("Title", "Title", (4320, 0)),
            },
            author,
            ParagraphStyle { has_right_tab: true, ..single_spaced("Contact", "Contact") },
            ParagraphStyle { alignment: Some("right"), ..single_spaced("Header", "header") },
        ];
    }
    let mut styles = vec![
        display_title((2800, 480), 48),
        ParagraphStyle { font_size: Some(28), ..author },
        ParagraphStyle {
            font_size: Some(18),
            ..ParagraphStyle::centered("Footer", "footer", (0, 0))
        },
        ParagraphStyle {
            id: "TOCHeading".into(),
            name: "TOC Heading".into(),
            outline_level: None,
            ..create_heading_style(document, 2)
        },
    ];
    let top_level = document.book.chapters.iter().map(|chapter| chapter.level).min().unwrap_or(1);
    styles.extend((1..=6_usize).map(|level| ParagraphStyle {
        has_right_tab: true,
        indent: Some(format!(r#"w:left="{}""#, 340 * level.saturating_sub(top_level))),
        ..ParagraphStyle::new(&format!("TOC{level}"), &format!("toc {level}"), (0, 60))
    }));
    styles
}

fn create_heading_style(document: &Document, level: usize) -> ParagraphStyle {
    let language = &document.book.language;
    let is_plain = document.is_manuscript() && !language.is_east_asian();
    let (font_size, spacing, alignment) = match level {
        _ if is_plain => (None, (0, 240), "center"),
        1 => (Some(34), (720, 440), "center"),
        2 => (Some(28), (480, 320), "center"),
        3 => (Some(24), (320, 120), "left"),
        _ => (None, (240, 80), "left"),
    };
    ParagraphStyle {
        next_id: Some("FirstParagraph"),
        keeps_with_next: true,
        alignment: Some(alignment),
        outline_level: Some(level - 1),
        fonts: Some(render_fonts(language, get_east_asian_fonts(language).1)),
        is_bold: !is_plain,
        font_size,
        ..ParagraphStyle::new(&format!("Heading{level}"), &format!("heading {level}"), spacing)
    }
}

/// Returns the fonts for text and for headings.
fn get_east_asian_fonts(language: &Language) -> (&'static str, &'static str) {
    match language.script {
        Script::TraditionalChinese => ("PMingLiU", "Microsoft JhengHei"),
        Script::Japanese => ("Yu Mincho", "Yu Gothic"),
        Script::Korean => ("Batang", "Malgun Gothic"),
        Script::SimplifiedChinese | Script::Other => ("SimSun", "SimHei"),
    }
}

fn render_fonts(language: &Language, east_asian_font: &str) -> String {
    let latin = "Times New Roman";
    // The hint gives quotation marks and dashes their full width.
    let hint = if language.is_east_asian() { r#" w:hint="eastAsia""# } else { "" };
    format!(
        r#"<w:rFonts{hint} w:ascii="{latin}" w:hAnsi="{latin}" w:eastAsia="{east_asian_font}" w:cs="{latin}"/>"#
    )
}

fn render_font_size(half_points: usize) -> String {
    format!(r#"<w:sz w:val="{half_points}"/><w:szCs w:val="{half_points}"/>"#)
}

/// Defines numbering 1, for bullets.
pub(super) fn render_numbering() -> String {
    let render_level = |depth: usize| {
        let (bullet, indent) = (["•", "◦"][depth % 2], format_list_indent(depth));
        format!(
            "<w:lvl w:ilvl=\"{depth}\"><w:start w:val=\"1\"/><w:numFmt w:val=\"bullet\"/>\
             <w:lvlText w:val=\"{bullet}\"/><w:lvlJc w:val=\"left\"/><w:pPr>{indent}</w:pPr></w:lvl>"
        )
    };
    let levels: String = (0..LIST_LEVEL_COUNT).map(render_level).collect();
    format!(
        "<w:numbering {NAMESPACES}><w:abstractNum w:abstractNumId=\"1\">{levels}</w:abstractNum>\
         <w:num w:numId=\"1\"><w:abstractNumId w:val=\"1\"/></w:num></w:numbering>"
    )
}
