//! Finding many phrases in one pass.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, Input, MatchKind};
use unicode_normalization::{UnicodeNormalization, is_nfc};
use unicode_segmentation::UnicodeSegmentation;

use super::is_invisible;
use super::mapped::Mapped;
use super::tokens::{is_wide, splits_word};

/// Building a DFA takes quadratic time in the length of a repetitive phrase.
const MAX_DFA_PHRASE_BYTES: usize = 256;

/// A compiled list of phrases.
pub(crate) struct Phrases {
    automaton: AhoCorasick,
    /// For each pattern, its index in the phrase list, which may also contain blank phrases.
    phrase_indexes: Vec<usize>,
}

pub(crate) struct Hit {
    pub range: Range<usize>,
    /// The index in the phrase list.
    pub phrase_index: usize,
}

impl Phrases {
    pub(crate) fn new(phrases: &[impl AsRef<str>]) -> Result<Phrases, BuildError> {
        let patterns = phrases.iter().map(|phrase_index| {
            normalize_for_search(&phrase_index.as_ref().nfc().collect::<String>())
                .text()
                .trim()
                .to_owned()
        });
        let (phrase_indexes, patterns): (_, Vec<_>) =
            patterns.enumerate().filter(|(_, pattern)| !pattern.is_empty()).unzip();
        let has_long_phrase = patterns.iter().map(String::len).max() > Some(MAX_DFA_PHRASE_BYTES);
        let automaton = AhoCorasick::builder()
            .kind(has_long_phrase.then_some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .build(patterns)?;
        Ok(Phrases { automaton, phrase_indexes })
    }

    /// Whole-word hits in order. Of those that overlap, the first and longest stays.
    pub(crate) fn find(&self, text: &str) -> Vec<Hit> {
        let composed = compose_accents(text);
        let searchable = normalize_for_search(composed.as_ref().map_or(text, Mapped::text));
        let haystack = searchable.text();
        let splits_word = |offset| splits_word(haystack, offset);
        let search = |range| self.automaton.find(Input::new(haystack).range::<Range<usize>>(range));
        let in_text =
            |range| composed.iter().fold(range, |range, composed| composed.get_source_range(range));
        let (mut hits, mut from) = (Vec::new(), 0);
        while let Some(longest) = search(from..haystack.len()) {
            // A long phrase that ends inside a word must not hide a short one.
            let shorter = |hit: &aho_corasick::Match| {
                search(hit.start()..hit.end() - 1).filter(|next| next.start() == hit.start())
            };
            let whole = std::iter::successors(Some(longest), shorter)
                .find(|hit| !splits_word(hit.start()) && !splits_word(hit.end()));
            from = whole.map_or(longest.start() + 1, |hit| hit.end());
            hits.extend(whole.map(|hit| Hit {
                range: in_text(searchable.get_source_range(hit.range())),
                phrase_index: self.phrase_indexes[hit.pattern().as_usize()],
            }));
        }
        hits
    }
}

/// Converts `text` to NFC. Returns `None` if it already is.
fn compose_accents(text: &str) -> Option<Mapped> {
    // Combining accents and Hangul jamo start with one of these bytes.
    let may_be_decomposed = memchr::memchr3(0xcc, 0xcd, 0xe1, text.as_bytes()).is_some()
        || ["\u{3099}", "\u{309a}"]
            .iter()
            .any(|mark| memchr::memmem::find(text.as_bytes(), mark.as_bytes()).is_some());
    (may_be_decomposed && !is_nfc(text)).then(|| {
        let mut mapped = Mapped::default();
        for (offset, letter) in text.grapheme_indices(true) {
            mapped.push(&letter.nfc().collect::<String>(), offset..offset + letter.len());
        }
        mapped
    })
}

/// Normalizes case, width and white space.
fn normalize_for_search(text: &str) -> Mapped {
    let mut mapped = Mapped::default();
    let (mut copied, mut offset) = (0, 0);
    loop {
        offset += count_unchanged_bytes(&text.as_bytes()[offset..]);
        let Some(c) = text[offset..].chars().next() else { break };
        let mut end = offset + c.len_utf8();
        let replacement = if c.is_whitespace() {
            end = text.len() - text[offset..].trim_start().len();
            normalize_space(&text[..offset], &text[offset..end], &text[end..])
        } else {
            normalize_char(c)
        };
        if replacement != Some(c) || end > offset + c.len_utf8() {
            mapped.copy(text, copied..offset);
            if let Some(replacement) = replacement {
                mapped.push(replacement.encode_utf8(&mut [0; 4]), offset..end);
            }
            copied = end;
        }
        offset = end;
    }
    mapped.copy(text, copied..text.len());
    mapped.make_ascii_lowercase();
    mapped
}

/// How many bytes are visible ASCII, common Han, or single spaces inside ASCII: nearly all text.
fn count_unchanged_bytes(bytes: &[u8]) -> usize {
    let is_visible = |offset: usize| bytes.get(offset).is_some_and(u8::is_ascii_graphic);
    let mut offset = 0;
    while let Some(chunk) =
        bytes[offset..].first_chunk::<33>().filter(|bytes| is_plain_ascii(bytes))
    {
        offset += if chunk[32] == b' ' { 31 } else { 32 };
    }
    loop {
        match bytes.get(offset) {
            Some(b'!'..=b'~') => {
                offset += if bytes.get(offset + 1) == Some(&b' ') && is_visible(offset + 2) {
                    2
                } else {
                    1
                }
            }
            Some(0xe4..=0xe9) => offset += 3,
            _ => return offset,
        }
    }
}

/// Printable ASCII, with no space first or doubled. It has no branch, so it compiles to vector code.
fn is_plain_ascii(bytes: &[u8; 33]) -> bool {
    let fits = |(this, next): (&u8, &u8)| {
        (b' '..=b'~').contains(next) & ((*this != b' ') | (*next != b' '))
    };
    bytes.iter().zip(&bytes[1..]).fold(bytes[0].is_ascii_graphic(), |all, pair| all & fits(pair))
}

/// No phrase crosses a blank line, and spaces beside Chinese mean nothing.
fn normalize_space(before: &str, space: &str, after: &str) -> Option<char> {
    if space.bytes().filter(|&byte| byte == b'\n').count() > 1 {
        Some('\n')
    } else {
        (!before.ends_with(is_wide) && !after.starts_with(is_wide)).then_some(' ')
    }
}

/// Punctuation keeps its width, so that a rule can tell `,` from `，`.
fn normalize_char(c: char) -> Option<char> {
    match c {
        '‘' | '’' | '『' | '』' => Some('\''),
        '“' | '”' | '„' | '「' | '」' | '＂' => Some('"'),
        'ς' => Some('σ'),
        '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ' => char::from_u32(u32::from(c) - 0xfee0),
        _ if is_wide(c) => Some(c),
        _ if is_invisible(c) => None,
        _ => c.to_lowercase().next(),
    }
}

#[cfg(test)]
mod tests {
    use super::Phrases;

    fn find<'a>(text: &'a str, phrases: &[&str]) -> Vec<(&'a str, usize)> {
        let hits = Phrases::new(phrases).unwrap().find(text);
        hits.into_iter().map(|hit| (&text[hit.range], hit.phrase_index)).collect()
    }

    #[test]
    fn case_wraps_and_apostrophes_do_not_hide_a_phrase() {
        let text = "IT’S  worth\n  noting: ÉLAN. 值得\n注意，ＳＥＯ 约束";
        assert_eq!(
            find(text, &["", "it's worth noting", "élan", "值得注意", "seo约束"]),
            [("IT’S  worth\n  noting", 1), ("ÉLAN", 2), ("值得\n注意", 3), ("ＳＥＯ 约束", 4)]
        );
    }

    #[test]
    fn only_whole_words_in_one_paragraph_match() {
        assert_eq!(find("Seoul 含SEO约束 museo", &["seo"]), [("SEO", 0)]);
        assert_eq!(find("in facts; in fact", &["in", "in fact"]), [("in", 0), ("in fact", 1)]);
        assert_eq!(find("in\n\nfact，", &["in fact", ","]), []);
    }

    #[test]
    fn a_long_repetitive_phrase_compiles_in_linear_time() {
        let phrase = "§b".repeat(20_000);
        assert_eq!(find(&phrase, &[&phrase]), [(phrase.as_str(), 0)]);
    }
}
