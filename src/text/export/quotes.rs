//! Chooses the curly form of each straight quote and apostrophe in a paragraph.

use crate::text::tokens::{is_letter, is_wide};

/// Words that start with an apostrophe in any letter case.
const ELISIONS: &[&str] = &["tis", "twas", "twere", "twill", "twould", "tain", "em", "til"];
/// With a capital, these more often start a quotation.
const LOWERCASE_ELISIONS: &[&str] = &["bout", "cause", "cept", "neath", "round", "till"];

/// Yields the replacement for each `"` and `'` in `text`, in order.
pub(super) fn choose_curly_quotes(text: &str) -> impl Iterator<Item = char> {
    let (mut in_double, mut in_single) = (false, false);
    let mut previous_curly = None;
    text.match_indices(['"', '\'', '“', '”', '‘', '’']).filter_map(move |(offset, mark)| {
        let (before, after) = (&text[..offset], &text[offset + mark.len()..]);
        let previous = match before.chars().next_back() {
            Some('"' | '\'') => previous_curly,
            other => other,
        };
        if is_unit_mark(mark, before, after, in_double, in_single) {
            previous_curly = mark.chars().next();
            return previous_curly;
        }
        let curly = match mark {
            "\"" if is_opening(previous, after, in_double) => '“',
            "\"" => '”',
            "'" if is_opening_single(previous, after, in_single) => '‘',
            "'" => '’',
            _ => mark.chars().next()?,
        };
        match curly {
            '“' | '”' => in_double = curly == '“',
            '’' if after.starts_with(is_letter) && !previous.is_some_and(is_wide) => {}
            _ => in_single = curly == '‘',
        }
        previous_curly = Some(curly);
        mark.is_ascii().then_some(curly)
    })
}

/// Whether `mark` is a straight sign for feet or inches, which stays as typed.
fn is_unit_mark(mark: &str, before: &str, after: &str, in_double: bool, in_single: bool) -> bool {
    let is_numeral = |c: char| c.is_ascii_digit() || "¼½¾".contains(c);
    if !before.ends_with(is_numeral) || after.starts_with(is_wide) {
        return false;
    }
    match mark {
        "'" => after.starts_with(is_numeral) || !(in_single || after.starts_with('s')),
        // Inside a quotation, a later mark must be left to close it.
        "\"" => {
            !in_double
                || after.find(['"', '“', '”']).is_some_and(|offset| {
                    let number = before.trim_end_matches(is_numeral).trim_end();
                    offset == 0
                        || number.ends_with('\'')
                            && !is_word_start(after[..offset].chars().next_back())
                })
        }
        _ => false,
    }
}

/// Whether only an opening quote is expected after `previous`.
fn is_word_start(previous: Option<char>) -> bool {
    previous.is_none_or(|c| c.is_whitespace() || "([{“‘«（【「『：".contains(c))
}

fn is_inside_word(previous: Option<char>, after: &str) -> bool {
    previous.is_some_and(is_letter) && after.starts_with(is_letter)
}

fn is_opening(previous: Option<char>, after: &str, is_open: bool) -> bool {
    let precedes_space = after.chars().next().is_none_or(char::is_whitespace);
    let precedes_punctuation =
        after.starts_with(|c| ",.;:!?)]}，。；！？、）".contains(c)) && !after.starts_with("..");
    let is_inch_mark = previous.is_some_and(|c| c.is_ascii_digit()) && !after.starts_with(is_wide);
    match (is_word_start(previous), precedes_space) {
        (true, false) => true,
        (true, true) => !is_open && !after.is_empty(),
        (false, true) => false,
        // Beside a dash, and in Chinese, no space shows the side: quotes alternate.
        (false, false) => !is_open && !precedes_punctuation && !is_inch_mark,
    }
}

fn is_opening_single(previous: Option<char>, after: &str, is_open: bool) -> bool {
    let (word, rest) = after.split_at(after.find(|c| !is_letter(c)).unwrap_or(after.len()));
    let is_suffix = !is_word_start(previous) && (previous.is_some_and(is_letter) || word == "s");
    if is_suffix || !is_opening(previous, after, is_open) || word.eq_ignore_ascii_case("n") {
        return false;
    }
    let is_elision = ELISIONS.iter().any(|elision| elision.eq_ignore_ascii_case(word))
        || LOWERCASE_ELISIONS.contains(&word)
        || matches!(word.as_bytes(), [b'0'..=b'9', b'0', b's']);
    if is_elision {
        return rest.strip_prefix('\'').is_some_and(|rest| !rest.starts_with(is_letter));
    }
    // `'ouse` and `'49` have no closing quote. A speech that continues in the next paragraph has
    // none either, but it starts with a capital.
    let may_be_elision = word.starts_with(|c: char| c.is_lowercase() || c.is_ascii_digit());
    !may_be_elision || (!is_open && has_closing_single(after))
}

/// Whether the next single quote outside a word is a closing one. Stopping there keeps the scan linear.
fn has_closing_single(text: &str) -> bool {
    let mut contexts = text
        .match_indices(['\'', '‘', '’'])
        .map(|(offset, mark)| (text[..offset].chars().next_back(), &text[offset + mark.len()..]));
    contexts
        .find(|(previous, after)| !is_inside_word(*previous, after))
        .is_some_and(|(previous, _)| !is_word_start(previous))
}

#[cfg(test)]
mod tests {
    use super::choose_curly_quotes;

    #[test]
    fn straight_quotes_get_the_curly_form_of_their_context() {
        for expected in [
            "“Don’t,” she said. “The Joneses’ dog isn’t goin’ anywhere.”",
            "“He said ‘no,’” I said. “‘Never,’ in fact.”",
            "’Tis the ’90s, and ’twas rock ’n’ roll in ’49. Get ’em, ’cause I’m goin’ home.",
            "“’Tis so,” said he--’tis his way.",
            "‘’Tis in the ’ouse,’ he said, ‘and 20 more.’ ‘20 minutes,’ I said.",
            "‘Cause and effect,’ not the ‘cause’ alone, nor the ‘real thing’.",
            "“But I—” He stopped—“why?”—and left. “...and then?” (“Yes”), “no”.",
            "“A speech that continues.",
            "He is 6'2\" tall, on a 5\"x7\" card, in the U.S.’s care.",
            "“I’m 6'2\",” he said, “and she is 5' 4\" or so.” “I’m 6'2,” I said.",
            "“Room 12” was ‘number 9’ in the 1990’s, by a 10' wall. “Go.”",
            "他说：“走吧。”她问“去哪”，又说“他叫‘老王’。”“好。”",
            "“……好”他用“SEO”和‘a’写了第3“章”。",
        ] {
            let straight = expected.replace(['“', '”'], "\"").replace(['‘', '’'], "'");
            let mut quotes = choose_curly_quotes(&straight);
            let curl = |c| if matches!(c, '"' | '\'') { quotes.next().unwrap() } else { c };
            assert_eq!(String::from_iter(straight.chars().map(curl)), expected);
        }
    }

    #[test]
    fn a_straight_quote_closes_a_curly_one() {
        assert_eq!(String::from_iter(choose_curly_quotes("他说“好\"就\"走\"了")), "”“”");
    }
}
