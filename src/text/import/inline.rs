//! Writes styled text as inline Markdown that renders to the same text.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser};
use regex::Regex;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
}

/// A run of text in one style. A `\n` at its end is a hard line break.
pub(super) struct Span {
    pub text: String,
    pub style: Style,
    /// The footnotes whose references follow the text.
    pub note_numbers: Vec<usize>,
}

/// Escapes every character of `text` that Markdown would read as markup.
pub(crate) fn escape_markdown(text: &str) -> String {
    escape_line_starts(&escape_inline(text))
}

fn escape_inline(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (offset, c) in text.char_indices() {
        let is_entity = c == '&'
            && text[offset + 1..]
                .trim_start_matches(|c: char| c == '#' || c.is_ascii_alphanumeric())
                .starts_with(';');
        if is_entity || "\\*_`[<~|".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

pub(super) fn escape_line_starts(markdown: &str) -> String {
    #[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
    static BLOCK_MARKER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^([ \t]*)(?:([#>+=-])|([0-9]{1,9})([.)](?:[ \t]|$)))").unwrap()
    });
    BLOCK_MARKER.replace_all(markdown, r"$1$3\$2$4").into_owned()
}

pub(super) fn render_spans(spans: &[Span]) -> String {
    let plain = join_spans(spans, false);
    if spans.iter().all(|span| span.style == Style::default()) {
        return plain;
    }
    // Some sequences of delimiters inside a word do not parse, and would be printed.
    let styled = join_spans(spans, true);
    if extract_text(&styled) == extract_text(&plain) { styled } else { plain }
}

fn join_spans(spans: &[Span], has_styles: bool) -> String {
    let mut markdown = String::new();
    for (index, span) in spans.iter().enumerate() {
        let text = span.text.as_str();
        if markdown.ends_with(']') && text.starts_with(['(', ':'])
            || markdown.ends_with('&') && !text.starts_with(' ')
        {
            // The two spans would form a link, a definition or an entity.
            let start = markdown.len() - usize::from(markdown.ends_with('&'));
            markdown.insert(start, '\\');
        }
        let is_word_edge = |c: char| c.is_alphanumeric() || c == '*' || c == '~';
        let follows_word = markdown.ends_with(is_word_edge);
        let precedes_word = span.note_numbers.is_empty()
            && spans.get(index + 1).is_some_and(|next| next.text.starts_with(is_word_edge));
        // A delimiter is literal beside white space, or between punctuation and a word.
        let is_outside =
            |c: char, is_by_word: bool| c.is_whitespace() || is_by_word && !c.is_alphanumeric();
        let rest = text.trim_start_matches(|c| is_outside(c, follows_word));
        let inner = rest.trim_end_matches(|c| is_outside(c, precedes_word));
        let Style { bold, italic, struck } = span.style;
        let delimiters = [(struck, "~~"), (bold, "**"), (italic, "*")].map(|(is_set, mark)| {
            if is_set && has_styles && !inner.is_empty() { mark } else { "" }
        });
        markdown += &escape_inline(&text[..text.len() - rest.len()]);
        markdown.extend(delimiters);
        markdown += &escape_inline(inner);
        markdown.extend(delimiters.into_iter().rev());
        markdown += &escape_inline(&rest[inner.len()..]);
        markdown.extend(span.note_numbers.iter().map(|number| format!("[^{number}]")));
    }
    markdown
}

/// Returns the text that inline `markdown` renders to, without its line breaks.
pub(super) fn extract_text(markdown: &str) -> String {
    let paragraph = format!("x {}", markdown.replace('\n', " "));
    let events = Parser::new_ext(&paragraph, Options::ENABLE_STRIKETHROUGH);
    let texts = events.filter_map(|event| match event {
        Event::Text(text) => Some(text.into_string()),
        _ => None,
    });
    texts.collect::<String>().chars().skip(2).collect()
}
