//! The labels that Word computes for list items and numbered headings.

use std::collections::HashMap;

use super::get_value;
use super::styles::Properties;
use crate::text::import::xml::Element;

const LEVEL_COUNT: usize = 9;
/// A template repeats in each paragraph, so its length multiplies the size of the output.
const MAX_TEMPLATE_CHARS: usize = 32;

pub(super) enum Label {
    Bullet,
    Text(String),
}

#[derive(Default)]
struct Level {
    format: String,
    /// `%1` is the number at the first level.
    template: String,
    start: usize,
    current: Option<usize>,
}

struct List {
    definition_id: String,
    /// Levels and the numbers at which they restart, when the list is first used.
    restarts: Vec<(usize, usize)>,
}

pub(super) struct Numbering {
    lists: HashMap<usize, List>,
    definitions: HashMap<String, Vec<Level>>,
}

impl Numbering {
    pub(super) fn new(part: &Element) -> Self {
        let parse_number = |value: Option<String>| value?.parse::<u16>().ok().map(usize::from);
        let read_level = |level: &Element| {
            let template = get_value(level, "lvlText").unwrap_or_default();
            Level {
                format: get_value(level, "numFmt").unwrap_or_default(),
                template: template.chars().take(MAX_TEMPLATE_CHARS).collect(),
                start: parse_number(get_value(level, "start")).unwrap_or(1),
                current: None,
            }
        };
        let read_definition = |definition: &Element| {
            let levels = definition.find_all("lvl").into_iter().take(LEVEL_COUNT).map(read_level);
            Some((definition.get_attribute("abstractNumId")?, levels.collect()))
        };
        let read_restart = |level: &Element| {
            parse_number(level.get_attribute("ilvl"))
                .zip(parse_number(get_value(level, "startOverride")))
        };
        let read_list = |list: &Element| {
            let restarts = list.children().filter_map(read_restart).collect();
            let id = list.get_attribute("numId")?.parse().ok()?;
            Some((id, List { definition_id: get_value(list, "abstractNumId")?, restarts }))
        };
        Self {
            lists: part.find_all("num").into_iter().filter_map(read_list).collect(),
            definitions: part
                .find_all("abstractNum")
                .into_iter()
                .filter_map(read_definition)
                .collect(),
        }
    }

    /// Returns the label of a paragraph, and advances its list.
    pub(super) fn take_label(&mut self, paragraph: &Properties) -> Option<Label> {
        let list = self.lists.get_mut(&paragraph.list_id?)?;
        let levels = self.definitions.get_mut(&list.definition_id)?;
        for (index, start) in list.restarts.drain(..) {
            if let Some(level) = levels.get_mut(index) {
                (level.start, level.current) = (start, None);
            }
        }
        let index = paragraph.list_level.unwrap_or(0);
        let (level, deeper) = levels.get_mut(index..)?.split_first_mut()?;
        level.current = Some(level.current.map_or(level.start, |number| number + 1));
        deeper.iter_mut().for_each(|level| level.current = None);
        if level.format == "bullet" {
            return Some(Label::Bullet);
        }
        let mut label = level.template.clone();
        for (level, position) in levels.iter().zip(1..) {
            let number = format_number(level.current.unwrap_or(level.start), &level.format);
            label = label.replace(&format!("%{position}"), &number);
        }
        Some(Label::Text(label))
    }
}

/// A format that is not listed here is written in decimal.
fn format_number(number: usize, format: &str) -> String {
    match (format, number) {
        ("none", _) => String::new(),
        ("upperRoman", 1..4000) => format_roman(number),
        ("lowerRoman", 1..4000) => format_roman(number).to_lowercase(),
        ("upperLetter", 1..=26) => char::from(b'@' + number as u8).into(),
        ("lowerLetter", 1..=26) => char::from(b'`' + number as u8).into(),
        (_, 1..100) if format.contains("Counting") => format_han(number),
        _ => number.to_string(),
    }
}

fn format_roman(mut number: usize) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut numeral = String::new();
    for (value, symbol) in values.into_iter().zip("M CM D CD C XC L XL X IX V IV I".split(' ')) {
        numeral += &symbol.repeat(number / value);
        number %= value;
    }
    numeral
}

fn format_han(number: usize) -> String {
    const DIGITS: [&str; 10] = ["", "一", "二", "三", "四", "五", "六", "七", "八", "九"];
    match (number / 10, DIGITS[number % 10]) {
        (0, units) => units.into(),
        (1, units) => format!("十{units}"),
        (tens, units) => format!("{}十{units}", DIGITS[tens]),
    }
}
