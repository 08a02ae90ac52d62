//! Parses the block marker at the start of a line. Each function takes a line with no indentation.

use crate::text::tokens::{is_unspaced, is_wide};

/// A heading's level and what follows its marks. `#tag` is no heading, but `##Title` is.
pub(crate) fn parse_heading(line: &str) -> Option<(usize, &str)> {
    let rest = line.trim_start_matches(['#', '＃']);
    let level = line[..line.len() - rest.len()].chars().count();
    let is_spaced = rest.is_empty() || rest.starts_with(char::is_whitespace);
    ((1..=6).contains(&level) && (is_spaced || level > 1)).then_some((level, rest))
}

/// A title without the marks that may close it.
pub(crate) fn strip_closing_marks(title: &str) -> &str {
    let open = title.trim_end_matches('#');
    if open.ends_with([' ', '\t']) { open.trim_end() } else { title }
}

/// The level of the heading that this line would underline.
pub(crate) fn parse_underline(line: &str) -> Option<usize> {
    let is_made_of = |mark| line.len() >= 3 && line.bytes().all(|byte| byte == mark);
    b"=-".iter().copied().position(is_made_of).map(|index| index + 1)
}

pub(crate) fn is_break(line: &str) -> bool {
    let marks = || line.chars().filter(|c| !c.is_whitespace());
    let is_row_of = |mark| marks().all(|c| c == mark) && marks().count() >= 3;
    line == "⁂"
        || line.chars().next().is_some_and(|mark| "-*_~＊※".contains(mark) && is_row_of(mark))
}

/// The label that a line such as `[label]: https://…` defines.
pub(crate) fn parse_link_label(line: &str) -> Option<&str> {
    let (label, rest) = line.strip_prefix('[')?.split_once("]:")?;
    let (target, title) = rest.trim_start().split_once(' ').unwrap_or((rest, ""));
    let is_target = target.trim_end_matches('.').contains(['/', '.', '#']);
    let is_title = title.is_empty() || title.starts_with(['"', '\'', '(']);
    (is_target && is_title && !label.starts_with('^') && !label.contains(']')).then_some(label)
}

pub(crate) struct Item<'a> {
    /// The number as typed, with its punctuation; empty for a bullet.
    pub number: &'a str,
    pub checked: Option<bool>,
    pub rest: &'a str,
}

pub(crate) fn parse_item(line: &str) -> Option<Item<'_>> {
    let (number, rest) = match strip_bullet(line) {
        Some(rest) => ("", rest),
        None if line.starts_with(['☐', '☑', '☒']) => ("", line),
        None => strip_number(line).map(|rest| line.split_at(line.len() - rest.len()))?,
    };
    let rest = rest.trim_start();
    Some(match parse_check_box(rest) {
        Some((checked, rest)) => Item { number, checked: Some(checked), rest: rest.trim_start() },
        None => Item { number, checked: None, rest },
    })
}

fn is_marker_boundary(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(char::is_whitespace) || parse_check_box(rest).is_some()
}

fn strip_bullet(line: &str) -> Option<&str> {
    let mut chars = line.chars();
    let (bullet, rest) = (chars.next()?, chars.as_str());
    let is_bullet = match bullet {
        '*' | '+' | '–' | '＊' | '＋' => is_marker_boundary(rest),
        '-' => is_marker_boundary(rest) || rest.starts_with(is_wide) || rest.starts_with("**"),
        '•' | '·' | '・' | '●' | '○' | '◦' | '▪' | '■' | '‣' | '－' => {
            !rest.starts_with(bullet)
        }
        _ => false,
    };
    is_bullet.then_some(rest)
}

/// Numbers have up to three digits: `1813. It rained.` is prose.
fn strip_number(line: &str) -> Option<&str> {
    let is_digit = |c| matches!(c, '0'..='9' | '０'..='９');
    let digits = line.strip_prefix(['(', '（']).unwrap_or(line);
    let length = digits.chars().take_while(|&c| is_digit(c)).count();
    let mut chars = digits.trim_start_matches(is_digit).chars();
    let (mark, rest) = (chars.next()?, chars.as_str());
    let is_number = match mark {
        '.' | ')' => (is_marker_boundary(rest) && !rest.is_empty()) || rest.starts_with(is_wide),
        '、' | '．' => !rest.starts_with(is_digit),
        _ => mark == '）',
    };
    (is_number && (1..=3).contains(&length)).then_some(rest)
}

/// Whether the box is ticked, and what follows it.
fn parse_check_box(text: &str) -> Option<(bool, &str)> {
    if let Some(rest) = text.strip_prefix(['☐', '☑', '☒']) {
        return Some((!text.starts_with('☐'), rest.trim_start_matches('\u{fe0f}')));
    }
    let (mark, rest) = text.strip_prefix(['[', '［', '【'])?.split_once([']', '］', '】'])?;
    let mark = mark.trim().trim_end_matches('\u{fe0f}');
    let is_checked = ["x", "X", "ｘ", "Ｘ", "×", "✓", "✔", "√", "✅"].contains(&mark);
    let is_label = mark.chars().nth(1).is_some()
        || mark.starts_with(|c: char| c.is_numeric() || is_unspaced(c));
    let is_link = !mark.is_empty() && rest.starts_with(['(', '[']);
    (!is_label && !is_link).then_some((is_checked, rest))
}
