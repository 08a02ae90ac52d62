//! Converts one XHTML document to Markdown.

use std::collections::HashMap;

use super::inline::Style;
use super::writer::{BlockKind, Writer};
use super::xml::{Element, Node};

const BLOCK_ELEMENTS: [&str; 23] = [
    "address",
    "article",
    "aside",
    "body",
    "caption",
    "center",
    "dd",
    "div",
    "dl",
    "dt",
    "figcaption",
    "figure",
    "footer",
    "header",
    "main",
    "nav",
    "ol",
    "p",
    "pre",
    "section",
    "td",
    "th",
    "ul",
];

/// The level and text of the headings to insert before each element id. The id `""` is the start.
pub(super) type Titles = HashMap<String, Vec<(usize, String)>>;

/// The italic and bold declarations of the CSS rules that select by one class.
#[derive(Default)]
pub(super) struct ClassStyles(HashMap<String, Style>);

impl ClassStyles {
    pub(super) fn add_rules(&mut self, css: &str) {
        for (selectors, declarations) in css.split('}').filter_map(|rule| rule.rsplit_once('{')) {
            let style = parse_declarations(declarations);
            let selectors = selectors.rsplit(['/', ';', '{']).next().unwrap_or_default();
            for (tag, class) in selectors.split(',').filter_map(|one| one.trim().split_once('.')) {
                if tag.chars().all(char::is_alphanumeric) {
                    let known = self.0.entry(class.into()).or_default();
                    *known = combine_styles(*known, style);
                }
            }
        }
    }

    fn get_style(&self, element: &Element) -> Style {
        let name = element.name();
        let by_name = Style {
            bold: matches!(name, "b" | "strong"),
            italic: matches!(name, "i" | "em" | "cite"),
            struck: matches!(name, "s" | "strike" | "del"),
        };
        let classes = element.get_attribute("class").unwrap_or_default();
        let by_class = classes.split_whitespace().filter_map(|class| self.0.get(class).copied());
        let inline = element.get_attribute("style").map(|css| parse_declarations(&css));
        by_class.chain(inline).fold(by_name, combine_styles)
    }
}

fn parse_declarations(css: &str) -> Style {
    let css: String = css.split_whitespace().collect();
    Style {
        bold: css.contains("font-weight:bold") || css.contains("font-weight:700"),
        italic: css.contains("font-style:italic") || css.contains("font-style:oblique"),
        struck: false,
    }
}

fn combine_styles(a: Style, b: Style) -> Style {
    Style { bold: a.bold | b.bold, italic: a.italic | b.italic, struck: a.struck | b.struck }
}

fn parse_heading_level(element: &Element) -> Option<usize> {
    element.name().strip_prefix('h')?.parse().ok()
}

pub(super) fn write_html(
    root: &Element,
    classes: &mut ClassStyles,
    titles: Titles,
    writer: &mut Writer,
) {
    root.find_all("style").iter().for_each(|style| classes.add_rules(&style.collect_text()));
    let mut converter =
        Converter { writer, classes, titles, inserted_title: None, ends_in_space: false };
    converter.insert_titles("", BlockKind::Paragraph);
    converter.write_children(root, Context::default());
    converter.writer.end_block(BlockKind::Paragraph);
}

/// What an element inherits from its ancestors.
#[derive(Clone, Copy, Default)]
struct Context {
    style: Style,
    kind: BlockKind,
    is_preformatted: bool,
}

struct Converter<'a> {
    writer: &'a mut Writer,
    classes: &'a ClassStyles,
    titles: Titles,
    /// A heading from `titles` that no text has followed yet, without its white space.
    inserted_title: Option<String>,
    ends_in_space: bool,
}

impl Converter<'_> {
    fn write_children(&mut self, parent: &Element, context: Context) {
        for node in &parent.nodes {
            match node {
                Node::Element(element) => self.write_element(element, context),
                Node::Text(text) => self.write_text(text, context),
            }
        }
    }

    fn write_text(&mut self, text: &str, context: Context) {
        if !text.trim().is_empty() {
            self.inserted_title = None;
        }
        let mut collapsed = String::new();
        for c in text.chars() {
            let is_space = c.is_ascii_whitespace() && !context.is_preformatted;
            if !(is_space && self.ends_in_space) {
                collapsed.push(if is_space { ' ' } else { c });
            }
            self.ends_in_space = is_space;
        }
        self.writer.push_text(&collapsed, context.style);
    }

    fn write_element(&mut self, element: &Element, outer: Context) {
        if let Some(id) = element.get_attribute("id") {
            self.insert_titles(&id, outer.kind);
        }
        let context = Context {
            style: combine_styles(outer.style, self.classes.get_style(element)),
            is_preformatted: outer.is_preformatted || element.name() == "pre",
            ..outer
        };
        let has_type =
            |name| element.get_attribute("type").is_some_and(|found| found.contains(name));
        let heading_level = match element.name() {
            "hgroup" => element.children().find_map(parse_heading_level),
            _ => parse_heading_level(element),
        };
        let kind = match (element.name(), heading_level) {
            ("head" | "script" | "style" | "rp", _) => return,
            ("span", _) if has_type("pagebreak") => return,
            ("br", _) => return self.writer.push_text("\n", context.style),
            ("hr", _) => {
                self.writer.end_block(outer.kind);
                return self.writer.push_thematic_break();
            }
            ("table", _) => return self.write_table(element, context),
            ("rt", _) => return self.write_between("(", element, ")", context),
            ("a", _) if has_type("noteref") => {
                return self.write_between("[", element, "]", context);
            }
            (_, Some(level)) => BlockKind::Heading { level },
            ("blockquote", _) => BlockKind::Quote,
            ("li", _) => BlockKind::Bullet,
            (name, _) if BLOCK_ELEMENTS.contains(&name) => outer.kind,
            _ => return self.write_children(element, context),
        };
        if let BlockKind::Heading { .. } = outer.kind {
            self.write_between(" ", element, " ", context);
        } else if !self.is_inserted_title(element) {
            self.writer.end_block(outer.kind);
            self.write_children(element, Context { kind, ..context });
            self.writer.end_block(kind);
        }
    }

    fn write_between(&mut self, before: &str, element: &Element, after: &str, context: Context) {
        self.write_text(before, context);
        self.write_children(element, context);
        self.write_text(after, context);
    }

    fn write_table(&mut self, table: &Element, context: Context) {
        self.writer.end_block(context.kind);
        let rows = table.find_all("tr").into_iter();
        let rows: Vec<Vec<_>> = rows.map(|row| row.children().collect()).collect();
        if self.writer.is_table_flattened(&rows) {
            return self.write_children(table, context);
        }
        if let Some(caption) = table.find_child("caption") {
            self.write_element(caption, context);
        }
        let mut render_cell = |cell| {
            let outer = self.writer.begin_line();
            self.write_children(cell, context);
            self.writer.end_line(outer)
        };
        let rows = rows.into_iter().map(|row| row.into_iter().map(&mut render_cell).collect());
        let rows = rows.collect();
        self.writer.push_table(rows);
    }

    fn insert_titles(&mut self, id: &str, open_kind: BlockKind) {
        for (level, title) in self.titles.remove(id).unwrap_or_default() {
            self.writer.end_block(open_kind);
            self.writer.push_text(&title, Style::default());
            self.writer.end_block(BlockKind::Heading { level });
            self.inserted_title = Some(title.split_whitespace().collect());
        }
    }

    /// Whether `block` only repeats the heading that was inserted before it.
    fn is_inserted_title(&self, block: &Element) -> bool {
        self.inserted_title.as_ref().is_some_and(|title| {
            block.collect_text().chars().filter(|c| !c.is_whitespace()).eq(title.chars())
        })
    }
}
