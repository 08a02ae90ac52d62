//! Where sentences end, in Chinese and English.

use std::ops::Range;

use super::tokens::is_wide;
use super::trim_range;

/// A full stop after one of these ends no sentence.
const ABBREVIATIONS: &[&str] = &[
    "mr", "mrs", "ms", "messrs", "mme", "mlle", "dr", "prof", "rev", "hon", "st", "mt", "capt",
    "col", "gen", "lt", "sgt", "gov", "sen", "e.g", "i.e", "cf", "vs", "viz", "approx",
];

/// A full stop after one of these ends no sentence if a number follows.
const ABBREVIATIONS_BEFORE_NUMBERS: &[&str] = &[
    "no", "p", "pp", "vol", "fig", "ch", "sec", "eq", "al", "jan", "feb", "mar", "apr", "jun",
    "jul", "aug", "sep", "sept", "oct", "nov", "dec",
];

fn is_terminator(c: char) -> bool {
    matches!(c, '.' | '!' | '?' | '…' | '。' | '！' | '？' | '｡')
}

fn is_closing_mark(c: char) -> bool {
    matches!(c, '"' | '\'' | '”' | '’' | '」' | '』' | ')' | '）' | ']' | '】' | '»')
}

/// Whether the text ends as a sentence does.
pub(crate) fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(|c| is_closing_mark(c) || c == '*' || c == '_').ends_with(is_terminator)
}

/// Whether the text ends with the full stop of a title or an initial, such as `Mr.`.
pub(crate) fn ends_with_abbreviation(text: &str) -> bool {
    text.strip_suffix('.').is_some_and(|before| is_abbreviation(before, ""))
}

/// The range of each sentence in a paragraph of plain text.
pub(crate) fn split_sentences(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let (mut start, mut from) = (0, 0);
    // A straight quote after a stop closes this sentence only if one is open.
    let mut in_quote = false;
    while let Some(skipped) = text[from..].find(is_terminator) {
        let stop = from + skipped;
        in_quote ^= text[from..stop].matches('"').count() % 2 == 1;
        let is_chinese = text[stop..].starts_with(is_wide);
        let rest = text[stop..].trim_start_matches(|c| match c {
            '"' => std::mem::take(&mut in_quote) || !is_chinese,
            _ => is_terminator(c) || is_closing_mark(c),
        });
        from = text.len() - rest.len();
        if is_boundary(&text[start..stop], &text[stop..from], rest) {
            found.push(trim_range(text, start..from));
            start = from;
        }
    }
    found.push(trim_range(text, start..text.len()));
    found.retain(|sentence| !sentence.is_empty());
    found
}

fn is_boundary(before: &str, stop: &str, after: &str) -> bool {
    let is_bare_ellipsis =
        (stop.starts_with('…') || stop.starts_with("..")) && !stop.ends_with(is_closing_mark);
    // Trimming the start would scan the same indentation again at every stop.
    if before.trim_end().is_empty() || after.starts_with([',', ';', '，', '；', '、', '》', '〉'])
    {
        return false;
    }
    if stop.contains(['。', '！', '？', '｡']) {
        return true;
    }
    if before.ends_with(is_wide) && !after.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return !is_bare_ellipsis;
    }
    let next = after.trim_start().trim_start_matches(['"', '\'', '“', '‘', '(', '[', '—', '-']);
    let continues = next.starts_with(|c: char| c.is_lowercase() || c == '.');
    after.starts_with(char::is_whitespace)
        && !continues
        && !(stop == "." && is_abbreviation(before, next))
}

fn is_abbreviation(before: &str, next: &str) -> bool {
    let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '.').next().unwrap_or(before);
    let is_in = |list: &[&str]| list.iter().any(|known| known.eq_ignore_ascii_case(word));
    let is_initial = |part: &str| part.len() == 1 && part.starts_with(char::is_uppercase);
    is_in(ABBREVIATIONS)
        || (word != "I" && word.split('.').all(is_initial))
        || (is_in(ABBREVIATIONS_BEFORE_NUMBERS) && next.starts_with(char::is_numeric))
}

#[cfg(test)]
mod tests {
    use super::split_sentences;

    #[test]
    fn sentences_end_where_a_reader_stops() {
        for expected in [
            "Mr. J. R. Bennet paid 3.14, e.g. Rent. |“Why?” she asked. |“Go.” |So did I. |See No. 5 now",
            "No. |It was 5 p.m. |Wait... what?! |\"Yes.\" |Fine.",
            "他说：“走吧。”|她没动……只是笑！|读过《为什么？》吗？|真的?|好",
            "他走了。|\"等等。\"|她喊。",
        ] {
            let text = expected.replace('|', "");
            let found: Vec<_> =
                split_sentences(&text).into_iter().map(|range| &text[range]).collect();
            assert_eq!(found, expected.split('|').map(str::trim).collect::<Vec<_>>());
        }
    }

    #[test]
    fn many_stops_after_indentation_take_linear_time() {
        let text = format!("{}a{}", " ".repeat(100_000), ".b".repeat(100_000));
        assert_eq!(split_sentences(&text), std::slice::from_ref(&(100_000..text.len())));
    }
}
