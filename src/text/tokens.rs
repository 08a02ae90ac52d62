//! Words: a Han, kana or Hangul character, or a run of letters in a spaced script.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::is_invisible;

/// Whether the character is a word by itself.
pub(crate) fn is_single_char_word(c: char) -> bool {
    is_unspaced(c)
        || matches!(c, '\u{ac00}'..='\u{d7a3}' | '\u{3131}'..='\u{318e}' | '\u{1100}'..='\u{115f}')
}

/// What completes a Hangul syllable or a voiced kana in decomposed text.
fn completes_syllable(c: char) -> bool {
    matches!(c, '\u{1160}'..='\u{11ff}' | '\u{3099}' | '\u{309a}')
}

/// Han and kana, which are written without spaces.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{4e00}'..='\u{9fff}' | '\u{3400}'..='\u{4dbf}' | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{3ffff}' | '\u{2e80}'..='\u{2fdf}' | '々' | '〇'
        | '\u{3041}'..='\u{3096}' | '\u{309d}'..='\u{309f}' | '\u{30a1}'..='\u{30fa}'
        | '\u{30fc}'..='\u{30ff}' | '\u{31f0}'..='\u{31ff}' | '\u{ff66}'..='\u{ff9d}')
}

/// Han, kana and their punctuation: a line may wrap beside these where no space was.
pub(crate) fn is_wide(c: char) -> bool {
    is_unspaced(c) || matches!(c, '\u{3001}'..='\u{303f}' | '\u{ff01}'..='\u{ff65}')
}

/// A letter or digit of a script that puts spaces between words.
pub(crate) fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || (!c.is_ascii() && !is_single_char_word(c) && c.is_alphanumeric())
}

/// The range of each word in plain text.
pub(crate) fn split_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let mut chars = text[from..].char_indices();
        let (skipped, first) = chars.find(|&(_, c)| is_single_char_word(c) || is_letter(c))?;
        let start = from + skipped;
        from = if is_single_char_word(first) {
            text.len() - chars.as_str().trim_start_matches(completes_syllable).len()
        } else {
            find_word_end(text, start)
        };
        Some(start..from)
    })
}

/// Returns where `word` occurs exactly, other than inside a longer word.
pub(crate) fn find_whole_words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    let starts = text.match_indices(word).map(|(start, _)| start);
    starts.filter(|&start| !splits_word(text, start) && !splits_word(text, start + word.len()))
}

pub(crate) fn splits_word(text: &str, offset: usize) -> bool {
    // In JSON, a letter after a backslash is a line end or a tab.
    let before = &text[..offset];
    before.ends_with(is_letter) && !before.ends_with("\\n") && text[offset..].starts_with(is_letter)
}

fn find_word_end(text: &str, mut end: usize) -> usize {
    loop {
        end += text.as_bytes()[end..].iter().take_while(|b| b.is_ascii_alphanumeric()).count();
        let mut rest = text[end..].chars();
        let Some(c) = rest.next() else { return end };
        let continues = match c {
            ' ' => false,
            ':' if rest.as_str().starts_with("//") => {
                return end + text[end..].bytes().take_while(u8::is_ascii_graphic).count();
            }
            '\'' | '’' | '-' | '‐' | '‑' | '.' | '_' | '&' | '@' => {
                rest.next().is_some_and(is_letter)
            }
            ',' | ':' => {
                let is_digit = |c: char| c.is_ascii_digit();
                text[..end].ends_with(is_digit) && rest.as_str().starts_with(is_digit)
            }
            _ => !c.is_ascii() && (is_letter(c) || is_combining_mark(c) || is_invisible(c)),
        };
        if !continues {
            return end;
        }
        end += c.len_utf8();
    }
}

#[cfg(test)]
mod tests {
    use super::split_words;

    #[test]
    fn words_hold_together_and_han_stands_alone() {
        let text =
            "Don't--well-known 3.14, 1,000 含SEO约束。cafe\u{301} 한글 かー https://a.b/c?d 😀 —";
        let words: Vec<_> = split_words(text).map(|word| &text[word]).collect();
        assert_eq!(
            words.join("|"),
            "Don't|well-known|3.14|1,000|含|SEO|约|束|cafe\u{301}|한|글|か|ー|https://a.b/c?d"
        );
    }
}
