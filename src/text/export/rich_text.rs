//! The styled text of one paragraph or table cell. It holds only characters that XML allows.

use std::borrow::Cow;

use super::quotes::choose_curly_quotes;
use crate::text::markdown::Style;

/// Represents a line break inside a paragraph.
pub(super) const LINE_BREAK: &str = "\u{2028}";

#[derive(Default)]
pub(super) struct RichText {
    pub runs: Vec<Run>,
}

pub(super) struct Run {
    pub text: String,
    pub style: Style,
}

impl RichText {
    pub(super) fn from_plain(text: &str) -> RichText {
        let mut rich_text = RichText::default();
        rich_text.push(text, Style::default());
        rich_text
    }

    pub(super) fn push(&mut self, text: &str, style: Style) {
        // Text that looks like HTML is exported as text.
        let style = Style { is_hidden: false, ..style };
        let text = strip_forbidden_chars(text);
        match self.runs.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.style == style => last.text.push_str(&text),
            _ => self.runs.push(Run { text: text.into_owned(), style }),
        }
    }

    pub(super) fn to_plain(&self) -> String {
        self.runs.iter().map(|run| run.text.as_str()).collect()
    }

    pub(super) fn is_blank(&self) -> bool {
        self.runs.iter().all(|run| run.text.trim().is_empty())
    }

    /// Makes straight quotes curly, except in code. The context of a quote may be in another run.
    pub(super) fn curl_quotes(&mut self) {
        let has_quote = |run: &Run| memchr::memchr2(b'"', b'\'', run.text.as_bytes()).is_some();
        if !self.runs.iter().any(has_quote) {
            return;
        }
        let mask_code = |run: &'_ Run| if run.style.code { "x".into() } else { run.text.clone() };
        let context: String = self.runs.iter().map(mask_code).collect();
        let mut quotes = choose_curly_quotes(&context);
        for run in self.runs.iter_mut().filter(|run| !run.style.code) {
            let mut curled = String::with_capacity(run.text.len());
            for (index, piece) in run.text.split(['"', '\'']).enumerate() {
                curled.extend(if index > 0 { quotes.next() } else { None });
                curled.push_str(piece);
            }
            run.text = curled;
        }
    }
}

/// Returns an option's value as one trimmed line with curly quotes, or `None` if it is blank.
pub(super) fn normalize_label(value: &str) -> Option<String> {
    let mut label = RichText::from_plain(&value.replace(['\t', '\u{2028}'], " "));
    label.curl_quotes();
    (!label.is_blank()).then(|| label.to_plain().trim().to_owned())
}

/// Removes the characters that XML forbids or discourages. Such white space becomes a space.
fn strip_forbidden_chars(text: &str) -> Cow<'_, str> {
    let is_forbidden =
        |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{fffe}' | '\u{ffff}');
    if !text.contains(is_forbidden) {
        return text.into();
    }
    text.chars()
        .filter_map(|c| if is_forbidden(c) { c.is_whitespace().then_some(' ') } else { Some(c) })
        .collect()
}
