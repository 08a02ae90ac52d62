//! The dimensions of each format. Lengths are in twentieths of a point.

use serde::Deserialize;

use crate::text::export::language::Language;

const A4: (usize, usize) = (11906, 16838);
const A5: (usize, usize) = (8391, 11906);
const LETTER: (usize, usize) = (12240, 15840);
const INCH: usize = 1440;
pub(super) const SINGLE_SPACING: usize = 240;
const LIST_INDENT: usize = 420;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Format {
    Reading,
    Manuscript,
}

pub(super) struct Layout {
    pub format: Format,
    pub page_size: (usize, usize),
    pub margin: usize,
    pub bottom_margin: usize,
    /// In half points.
    pub font_size: usize,
    /// In 240ths of a line.
    pub line_spacing: usize,
    pub first_line_indent: usize,
    /// Replaces the ornament that the text has for a break.
    pub break_mark: Option<&'static str>,
}

impl Layout {
    pub(super) fn new(format: Format, language: &Language) -> Layout {
        let is_east_asian = language.is_east_asian();
        let layout = match format {
            Format::Reading => Layout {
                format,
                page_size: A5,
                margin: 1080,
                bottom_margin: 1240,
                font_size: 22,
                line_spacing: if is_east_asian { 300 } else { 276 },
                first_line_indent: 340,
                break_mark: None,
            },
            Format::Manuscript => Layout {
                format,
                page_size: if language.uses_letter_paper { LETTER } else { A4 },
                margin: INCH,
                bottom_margin: INCH,
                font_size: 24,
                line_spacing: if is_east_asian { 360 } else { 480 },
                first_line_indent: INCH / 2,
                break_mark: Some(if is_east_asian { "＊　＊　＊" } else { "#" }),
            },
        };
        let two_characters = 2 * 10 * layout.font_size;
        if is_east_asian { Layout { first_line_indent: two_characters, ..layout } } else { layout }
    }

    pub(super) fn get_text_width(&self) -> usize {
        self.page_size.0 - 2 * self.margin
    }
}

pub(super) fn format_list_indent(depth: usize) -> String {
    format!(r#"<w:ind w:left="{}" w:hanging="{LIST_INDENT}"/>"#, LIST_INDENT * (depth + 1))
}
