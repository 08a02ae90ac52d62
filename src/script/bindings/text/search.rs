//! Phrase lists and regexes, each compiled once.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use regex::{Regex, RegexBuilder};
use rhai::{Array, Dynamic, Engine, ImmutableString};

use super::value::{Text, TextKind};
use super::{ScriptResult, take_within_budget, to_array, to_string, to_strings};
use crate::script::hints::describe_regex_error;
use crate::text::phrases::Phrases;

pub(crate) fn register(engine: &mut Engine) {
    engine.register_fn("find", find_phrases);
    engine.register_fn("search", |text: Text, pattern: &str| -> ScriptResult<_> {
        let regex = compile_regex(pattern, Anchors::Lines)?;
        Ok(to_array(
            find_matches(&text, &regex)?.into_iter().map(|(range, role)| text.slice(range, role)),
        ))
    });
    engine.register_fn("split_at", split_at);
    engine.register_fn("is_match", |text: Dynamic, pattern: &str| -> ScriptResult<_> {
        Ok(compile_regex(pattern, Anchors::Ends)?.is_match(&to_string(text)?))
    });
    // Rhai finds a function for exact types sooner than one for any, and a text need not be copied.
    engine.register_fn("is_match", |text: &mut Text, pattern: &str| -> ScriptResult<_> {
        Ok(compile_regex(pattern, Anchors::Ends)?.is_match(text.as_str()?))
    });
    engine.register_fn("captures", |text: Dynamic, pattern: &str| -> ScriptResult<_> {
        let text = to_string(text)?;
        let found = compile_regex(pattern, Anchors::Ends)?.captures(&text);
        let groups = found.iter().flat_map(|groups| groups.iter());
        Ok(to_array(groups.map(|group| group.map_or("", |group| group.as_str()).to_owned())))
    });
    engine.register_fn(
        "replace_regex",
        |text: Dynamic, pattern: &str, with: &str| -> ScriptResult<_> {
            Ok(compile_regex(pattern, Anchors::Ends)?
                .replace_all(&to_string(text)?, with)
                .into_owned())
        },
    );
}

fn find_phrases(text: Text, phrases: Dynamic) -> ScriptResult<Array> {
    static COMPILED: Cache<Vec<ImmutableString>, Phrases> = Cache::new();
    let phrases = to_strings(phrases)?;
    let compiled =
        COMPILED.get(&phrases, || Phrases::new(&phrases).map_err(|error| error.to_string()))?;
    let hits = compiled.find(text.as_str()?).into_iter();
    Ok(to_array(
        hits.map(|hit| text.slice(hit.range, TextKind::Phrase(phrases[hit.phrase_index].clone()))),
    ))
}

fn split_at(text: Text, pattern: &str) -> ScriptResult<Array> {
    let regex = compile_regex(pattern, Anchors::Lines)?;
    let mut parts = Vec::new();
    let mut end = text.range.len();
    for (matched, role) in find_matches(&text, &regex)?.into_iter().rev() {
        parts.push(text.slice(matched.start..end, role));
        end = matched.start;
    }
    if end > 0 {
        parts.push(text.slice(0..end, TextKind::Match { regex, groups: Arc::new([]) }));
    }
    Ok(to_array(parts.into_iter().rev()))
}

fn find_matches(text: &Text, regex: &Arc<Regex>) -> Result<Vec<(Range<usize>, TextKind)>, String> {
    let found = |captures: regex::Captures| {
        let groups =
            captures.iter().map(|group| Some(text.to_backing_range(group?.range()))).collect();
        (captures.get_match().range(), TextKind::Match { regex: regex.clone(), groups })
    };
    let haystack = text.as_str()?;
    Ok(take_within_budget(regex.captures_iter(haystack))
        .filter(|_| text.exists())
        .map(found)
        .collect())
}

/// Where `^` and `$` match.
#[derive(Clone, Copy, PartialEq)]
enum Anchors {
    Ends,
    Lines,
}

fn compile_regex(pattern: &str, anchors: Anchors) -> Result<Arc<Regex>, String> {
    static COMPILED: [Cache<String, Regex>; 2] = [Cache::new(), Cache::new()];
    COMPILED[anchors as usize].get(pattern, || {
        RegexBuilder::new(pattern)
            .multi_line(anchors == Anchors::Lines)
            .build()
            .map_err(|error| describe_regex_error(pattern, &error.to_string()).0)
    })
}

struct Cache<Key, Compiled>(LazyLock<RwLock<HashMap<Key, Arc<Compiled>>>>);

impl<Key: Hash + Eq, Compiled> Cache<Key, Compiled> {
    /// Scripts can build patterns from files, so a server's cache must not grow for ever.
    const CAPACITY: usize = 512;

    const fn new() -> Self {
        Cache(LazyLock::new(RwLock::default))
    }

    fn get<Q>(
        &self,
        key: &Q,
        compile: impl FnOnce() -> Result<Compiled, String>,
    ) -> Result<Arc<Compiled>, String>
    where
        Q: Hash + Eq + ToOwned<Owned = Key> + ?Sized,
        Key: Borrow<Q>,
    {
        if let Some(compiled) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(key) {
            return Ok(compiled.clone());
        }
        let compiled = Arc::new(compile()?);
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= Self::CAPACITY {
            entries.clear();
        }
        entries.insert(key.to_owned(), compiled.clone());
        Ok(compiled)
    }
}
