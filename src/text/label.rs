//! Matching headings and keys as people type them.

use unicode_normalization::UnicodeNormalization;

use super::is_invisible;
use super::tokens::{is_unspaced, is_wide};

/// Placeholder for any emoji while a label is normalized.
const EMOJI: char = '☺';

/// Normalizes case, width, emphasis and spacing, for comparison.
pub(crate) fn fold_text(text: &str) -> String {
    let mut folded = String::new();
    for word in normalize(text).replace('—', "-").split([' ', EMOJI]).filter(|w| !w.is_empty()) {
        if folded.ends_with(|c| !is_wide(c)) && !word.starts_with(is_wide) {
            folded.push(' ');
        }
        folded.push_str(word);
    }
    folded
}

/// The candidates whose label is one of `names`: the closest first, and otherwise in order.
pub(crate) fn find_matching_labels<T>(
    candidates: impl IntoIterator<Item = T>,
    label: impl Fn(&T) -> &str,
    names: &[impl AsRef<str>],
) -> Vec<T> {
    let names: Vec<_> = names
        .iter()
        .map(|name| (name.as_ref().trim(), remove_separators(&normalize(name.as_ref()))))
        .collect();
    let mut found: Vec<_> = candidates
        .into_iter()
        .filter_map(|candidate| Some((measure_closeness(label(&candidate), &names)?, candidate)))
        .collect();
    found.sort_by_key(|(closeness, _)| *closeness);
    found.into_iter().map(|(_, candidate)| candidate).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Exact,
    Folded,
    Numbered,
    Noted,
}

fn measure_closeness(label: &str, names: &[(&str, String)]) -> Option<Closeness> {
    if names.iter().any(|(name, _)| *name == label) {
        return Some(Closeness::Exact);
    }
    let is_name = |label: &str| {
        let squeezed = remove_separators(label);
        !squeezed.is_empty() && names.iter().any(|(_, name)| *name == squeezed)
    };
    let normal = normalize(label);
    let label = normal.trim_start_matches([' ', EMOJI]);
    let unnumbered = strip_numbering(label);
    if is_name(label) {
        Some(Closeness::Folded)
    } else if unnumbered.is_some_and(is_name) {
        Some(Closeness::Numbered)
    } else {
        let mut heads =
            std::iter::once(label).chain(unnumbered).flat_map(list_prefixes_before_notes);
        heads.any(is_name).then_some(Closeness::Noted)
    }
}

fn normalize(text: &str) -> String {
    let plain = |c| match c {
        '*' | '`' => None,
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        '‐'..='–' | '−' => Some('-'),
        '【' | '〔' => Some('['),
        '】' | '〕' => Some(']'),
        '\u{20e3}' | '\u{2190}'..='\u{21ff}' | '\u{2300}'..='\u{23ff}' => Some(EMOJI),
        '\u{25a0}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}' => {
            Some(EMOJI)
        }
        _ if c.is_whitespace() => Some(' '),
        _ => (!is_invisible(c)).then_some(c),
    };
    if text.is_ascii() {
        return text.to_ascii_lowercase().chars().filter_map(plain).collect();
    }
    // NFKC would make a letter of this emoji.
    let text = text.chars().map(|c| if c == 'ℹ' { EMOJI } else { c });
    text.nfkc().flat_map(char::to_lowercase).filter_map(plain).collect()
}

/// Removes word separators, except between digits, so that `1-2` differs from `12`.
fn remove_separators(normal: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut squeezed = String::with_capacity(normal.len());
    let words = normal.trim_end_matches([' ', ':', '.', '。', '?', '!', '_', EMOJI]);
    for word in words.split([' ', '_', '-', '—', '[', ']', EMOJI]) {
        if squeezed.ends_with(is_digit) && word.starts_with(is_digit) {
            squeezed.push(' ');
        }
        squeezed.push_str(word);
    }
    squeezed
}

/// What follows numbering such as `2.`, `1.3`, `(1)`, `iv.`, `b)`, `三、` or `第三章`.
fn strip_numbering(label: &str) -> Option<&str> {
    let is_numeral = |c: char| c.is_ascii_digit() || "一二三四五六七八九十百".contains(c);
    let ends = ['.', ')', ']', '、', ':'];
    let label = label.trim_start_matches(['(', '[']);
    let rest = if let Some(ordinal) = label.strip_prefix('第') {
        ordinal.strip_prefix(is_numeral)?.split_once([' ', ':', '、'])?.1
    } else if label.starts_with(|c: char| c.is_ascii_digit()) {
        let rest = label.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &label[..label.len() - rest.len()];
        let is_year = number.len() > 3 && !number.contains('.');
        let is_in_word =
            !number.contains('.') && rest.starts_with(|c: char| c.is_ascii_alphabetic());
        (!is_year && !is_in_word).then_some(rest)?
    } else {
        let (number, rest) = label.split_once(ends)?;
        let is_roman = number.chars().all(|c| "ivx".contains(c));
        (number.len() == 1 || is_roman || number.chars().all(is_numeral)).then_some(rest)?
    };
    Some(rest.trim_start_matches(|c| ends.contains(&c) || [' ', '-', '—', EMOJI].contains(&c)))
}

/// Returns each prefix of `label` after which a note, such as `(updated)`, may start.
fn list_prefixes_before_notes(label: &str) -> impl Iterator<Item = &str> {
    const MAX_NOTES: usize = 8;
    let starts_note = move |offset: usize, c: char| {
        let (head, rest) = (&label[..offset], &label[offset + c.len_utf8()..]);
        let after_number = head.ends_with(|c: char| c.is_ascii_digit());
        match c {
            '(' | '[' | ':' | '|' | '—' | '·' | EMOJI => true,
            '-' | '/' if head.ends_with(' ') => true,
            '-' => rest.starts_with([' ', '-']),
            ' ' if head.starts_with('第') => true,
            ' ' | '.' | '、' => after_number && !rest.starts_with(|c: char| c.is_ascii_digit()),
            _ => after_number && is_unspaced(c),
        }
    };
    let cuts = label.char_indices().filter(move |&(offset, c)| starts_note(offset, c));
    cuts.take(MAX_NOTES).map(|(offset, _)| &label[..offset])
}

#[cfg(test)]
mod tests {
    use super::{find_matching_labels, fold_text};

    fn matches(label: &str, name: &str) -> bool {
        !find_matching_labels([label], |label| label, &[name]).is_empty()
    }

    #[test]
    fn labels_match_as_people_type_them() {
        for (name, labels) in [
            (
                "Phase status",
                "PHASE  STATUS|2. 📋 **Phase Status** (updated)|phase_status:|1️⃣ Phase status",
            ),
            (
                "Phase status",
                "Ｐｈａｓｅ　ｓｔａｔｕｓ|IV. Phase status — new|⚠️ Phase status ✅ done",
            ),
            ("SEO约束", "SEO 约束：|三、seo约束（必填）|【SEO约束】|（一）SEO约束|1.2SEO约束"),
            ("Phase 1", "Phase 1: Intent|Phase 1 Intent|phase1|Phase 1. Intent|Phase 1 - Intent"),
            ("第一章", "第一章 出发|第一章：出发"),
        ] {
            for label in labels.split('|') {
                assert!(matches(label, name), "`{label}` should be `{name}`");
            }
        }
    }

    #[test]
    fn other_labels_do_not() {
        for (name, labels) in [
            ("Phase 1", "Phase 1.5|Phase 10|Phase 1-2|Phase 1a|Phase 1.5: Phase 1"),
            ("Why", "Why not|Why-not|Whys|2024 Why"),
            ("风格", "风格克隆|写作风格"),
            ("C", "C++|C#"),
            ("📋", "✅"),
        ] {
            for label in labels.split('|') {
                assert!(!matches(label, name), "`{label}` should not be `{name}`");
            }
        }
    }

    #[test]
    fn the_closest_match_is_first() {
        let labels = ["Log (old)", "1. Log", "LOG", "Log"];
        assert_eq!(
            find_matching_labels(labels, |label| label, &["Log"]),
            ["Log", "LOG", "1. Log", "Log (old)"]
        );
    }

    #[test]
    fn folding_keeps_the_words() {
        assert_eq!(fold_text(" ✅ **Ｂｌｏｇ**  Post’s 博客 文章：１ "), "blog post's博客文章:1");
    }
}
