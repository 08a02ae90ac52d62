//! Measures how much of one plain text occurs in another.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::is_invisible;
use super::tokens::{is_single_char_word, split_words};

/// Five words carry about as much information as eight Han characters, so one run length serves
/// both.
const WORD_WEIGHT: usize = 8;
const CHARACTER_WEIGHT: usize = 5;

/// A range of a text in which every window also occurs in a source.
pub(crate) struct SharedRun {
    pub range: Range<usize>,
    /// The index of the source that contains the first window. `origin` is its range there.
    pub source: usize,
    pub origin: Range<usize>,
}

/// Returns the ranges of `text`, at least `word_count` words long, that also occur in `sources`.
pub(crate) fn find_shared_runs(text: &str, sources: &[&str], word_count: usize) -> Vec<SharedRun> {
    let max_weight = word_count.max(1).saturating_mul(WORD_WEIGHT);
    // A text shorter than a run is copied if all of it is.
    let weight = max_weight
        .min(list_weighted_words(text).take(max_weight).map(|word| word.weight).sum())
        .max(1);
    // Only `text` is indexed: the sources may be whole books.
    let mut origins: HashMap<_, _> =
        hash_windows(text, weight).map(|(hash, _)| (hash, None)).collect();
    for (source, source_text) in sources.iter().enumerate() {
        for (hash, range) in hash_windows(source_text, weight) {
            if let Some(origin @ None) = origins.get_mut(&hash) {
                *origin = Some((source, range));
            }
        }
    }
    let mut runs: Vec<SharedRun> = Vec::new();
    for (hash, range) in hash_windows(text, weight) {
        let Some(Some((source, origin))) = origins.get(&hash) else { continue };
        match runs.last_mut() {
            Some(run) if range.start < run.range.end => run.range.end = range.end,
            _ => runs.push(SharedRun { range, source: *source, origin: origin.clone() }),
        }
    }
    runs
}

/// Returns the fraction of the words of `text` that are in a shared run.
pub(crate) fn compute_overlap(text: &str, sources: &[&str], word_count: usize) -> f64 {
    let runs = find_shared_runs(text, sources, word_count);
    let shared: usize = runs.into_iter().map(|run| split_words(&text[run.range]).count()).sum();
    shared as f64 / split_words(text).count().max(1) as f64
}

/// The Dice coefficient of two texts' pairs of neighbouring words.
pub(crate) fn compute_similarity(a: &str, b: &str) -> f64 {
    let mut counts: HashMap<(u64, u64), [usize; 2]> = HashMap::new();
    for (side, text) in [a, b].into_iter().enumerate() {
        // The edges pair with nothing, so that even a text of one word has pairs.
        let mut previous = 0;
        for hash in list_weighted_words(text).map(|word| word.hash).chain([0]) {
            counts.entry((previous, hash)).or_default()[side] += 1;
            previous = hash;
        }
    }
    let (shared, total) =
        counts.values().fold((0, 0), |(shared, total), [a, b]| (shared + a.min(b), total + a + b));
    2.0 * shared as f64 / total as f64
}

/// A word in the form in which words are compared and counted.
pub(crate) fn normalize_word(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    word.to_lowercase().replace('’', "'").nfc().filter(|&c| !is_invisible(c)).collect()
}

struct Word {
    start: usize,
    end: usize,
    hash: u64,
    weight: usize,
}

fn list_weighted_words(text: &str) -> impl Iterator<Item = Word> {
    split_words(text).map(|Range { start, end }| {
        let word = &text[start..end];
        let is_character = word.starts_with(is_single_char_word);
        let is_composed = is_character && word.chars().nth(1).is_none();
        let hash = match is_composed || word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            true => xxh3_64(word.as_bytes()),
            false => xxh3_64(normalize_word(word).as_bytes()),
        };
        Word { start, end, hash, weight: if is_character { CHARACTER_WEIGHT } else { WORD_WEIGHT } }
    })
}

/// For each word, the hash and range of the shortest window of that weight which ends with it.
fn hash_windows(text: &str, weight: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut window: VecDeque<Word> = VecDeque::new();
    let (mut window_weight, mut hash) = (0, 0_u64);
    list_weighted_words(text).flat_map(move |word| {
        let (end, was_short) = (word.end, window_weight < weight);
        window_weight += word.weight;
        hash = hash.wrapping_mul(BASE).wrapping_add(word.hash);
        window.push_back(word);
        // Emit the first full window too, or a low-weight first word would be in no window.
        let opening = (was_short && window_weight >= weight).then(|| (hash, window[0].start..end));
        while let Some(first) = window.pop_front_if(|first| window_weight - first.weight >= weight)
        {
            window_weight -= first.weight;
            hash =
                hash.wrapping_sub(first.hash.wrapping_mul(BASE.wrapping_pow(window.len() as u32)));
        }
        opening.into_iter().chain((window_weight >= weight).then(|| (hash, window[0].start..end)))
    })
}

#[cfg(test)]
mod tests {
    use super::{compute_overlap, compute_similarity, find_shared_runs};

    #[test]
    fn runs_are_five_words_or_eight_characters() {
        let source = "It is a truth universally acknowledged, that. 山上有个阁子，名叫蓬莱阁";
        let text = "So IT IS a truth; universally acknowledged by all";
        let runs = find_shared_runs(text, &["other", source], 5);
        assert_eq!(&text[runs[0].range.clone()], "IT IS a truth; universally acknowledged");
        assert_eq!(
            (runs[0].source, &source[runs[0].origin.clone()]),
            (1, "It is a truth universally")
        );
        assert_eq!(compute_overlap(text, &[source], 5), 6.0 / 9.0);
        assert_eq!(compute_overlap("so it is a truth indeed", &[source], 5), 0.0);
        assert_eq!(compute_overlap("那山上有个阁子名叫甲", &[source], 5), 0.8);
        assert_eq!(compute_overlap("那山上有个阁子名甲乙", &[source], 5), 0.0);
        assert_eq!(
            (compute_overlap("a truth", &[source], 5), compute_overlap("", &[source], 5)),
            (1.0, 0.0)
        );
    }

    #[test]
    fn similarity_runs_from_nothing_shared_to_the_same_words() {
        assert_eq!(compute_similarity("She leaves.", "she LEAVES"), 1.0);
        assert_eq!(compute_similarity("她走了", "他留下"), 0.0);
        assert_eq!(compute_similarity("a b c", "a b d"), 0.5);
    }
}
