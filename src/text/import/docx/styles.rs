//! The formatting of paragraphs and runs, with what they inherit from named styles.

use std::collections::HashMap;

use super::get_value;
use crate::text::import::inline::Style;
use crate::text::import::xml::Element;

/// Ends a cycle of `basedOn` references.
const MAX_INHERITANCE_DEPTH: usize = 16;

/// A property that is `None` is inherited from the style `parent_id`.
#[derive(Default)]
pub(super) struct Properties {
    parent_id: Option<String>,
    bold: Option<bool>,
    italic: Option<bool>,
    struck: Option<bool>,
    /// From 0. Level 9 is body text.
    outline_level: Option<usize>,
    pub list_id: Option<usize>,
    pub list_level: Option<usize>,
    pub is_quote: bool,
    /// On an empty paragraph, it is a horizontal line.
    pub has_bottom_border: bool,
}

impl Properties {
    pub(super) fn from_run(run: &Element) -> Self {
        let Some(properties) = run.find_child("rPr") else { return Self::default() };
        let read_toggle = |name| {
            let value = properties.find_child(name)?.get_attribute("val");
            Some(!matches!(value.as_deref(), Some("0" | "false" | "off")))
        };
        Self {
            parent_id: get_value(properties, "rStyle"),
            bold: read_toggle("b"),
            italic: read_toggle("i"),
            struck: read_toggle("strike"),
            ..Self::default()
        }
    }

    pub(super) fn from_paragraph(paragraph: &Element) -> Self {
        let Some(properties) = paragraph.find_child("pPr") else { return Self::default() };
        let border = properties.find_child("pBdr").and_then(|borders| get_value(borders, "bottom"));
        let list = properties.find_child("numPr");
        let read_number = |parent: Option<&Element>, name| get_value(parent?, name)?.parse().ok();
        Self {
            parent_id: get_value(properties, "pStyle"),
            outline_level: read_number(Some(properties), "outlineLvl"),
            list_id: read_number(list, "numId"),
            list_level: read_number(list, "ilvl"),
            has_bottom_border: border.is_some_and(|kind| kind != "nil" && kind != "none"),
            ..Self::default()
        }
    }

    /// A style's id is localized, and its name is not.
    fn from_style(style: &Element) -> Self {
        let name = get_value(style, "name").unwrap_or_default().to_lowercase();
        let paragraph = Self::from_paragraph(style);
        Self {
            parent_id: get_value(style, "basedOn"),
            outline_level: parse_outline_level(&name).or(paragraph.outline_level),
            list_id: paragraph.list_id,
            list_level: paragraph.list_level,
            has_bottom_border: paragraph.has_bottom_border,
            is_quote: matches!(&*name, "quote" | "intense quote" | "block text" | "quotations"),
            ..Self::from_run(style)
        }
    }

    pub(super) fn get_heading_level(&self) -> Option<usize> {
        self.outline_level.filter(|&level| level < 9).map(|level| level + 1)
    }

    pub(super) fn apply_to(&self, style: Style) -> Style {
        Style {
            bold: self.bold.unwrap_or(style.bold),
            italic: self.italic.unwrap_or(style.italic),
            struck: self.struck.unwrap_or(style.struck),
        }
    }
}

fn parse_outline_level(style_name: &str) -> Option<usize> {
    style_name.to_lowercase().strip_prefix("heading")?.trim().parse::<usize>().ok()?.checked_sub(1)
}

pub(super) struct Styles(HashMap<String, Properties>);

impl Styles {
    pub(super) fn new(part: &Element) -> Self {
        let read_style = |style: &Element| {
            Some((style.get_attribute("styleId")?, Properties::from_style(style)))
        };
        Self(part.find_all("style").into_iter().filter_map(read_style).collect())
    }

    /// Fills in what `properties` inherits.
    pub(super) fn resolve(&self, mut properties: Properties) -> Properties {
        let Some(id) = properties.parent_id.take() else { return properties };
        let ancestors =
            std::iter::successors(self.0.get(&id), |style| self.0.get(style.parent_id.as_ref()?));
        for style in ancestors.take(MAX_INHERITANCE_DEPTH) {
            properties.bold = properties.bold.or(style.bold);
            properties.italic = properties.italic.or(style.italic);
            properties.struck = properties.struck.or(style.struck);
            properties.outline_level = properties.outline_level.or(style.outline_level);
            properties.list_id = properties.list_id.or(style.list_id);
            properties.list_level = properties.list_level.or(style.list_level);
            properties.is_quote |= style.is_quote;
            properties.has_bottom_border |= style.has_bottom_border;
        }
        // Some producers use `Heading1` and do not define it.
        properties.outline_level = properties.outline_level.or_else(|| parse_outline_level(&id));
        properties
    }
}
