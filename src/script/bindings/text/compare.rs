//! How alike two texts are.

use std::sync::Arc;

use rhai::{Array, Dynamic, Engine, INT};

use super::value::{Text, TextKind};
use super::{ScriptResult, convert_one_or_many, to_array, to_count, to_string};
use crate::text::overlap::{self, SharedRun};

/// Shorter runs of words recur by chance.
const DEFAULT_RUN_WORDS: INT = 5;

pub(crate) fn register(engine: &mut Engine) {
    engine.register_fn("overlap", compute_overlap);
    engine
        .register_fn("overlap", |a: Dynamic, b: Dynamic| compute_overlap(a, b, DEFAULT_RUN_WORDS));
    engine.register_fn("shared_runs", find_shared_runs);
    engine.register_fn("shared_runs", |a: Dynamic, b: Dynamic| {
        find_shared_runs(a, b, DEFAULT_RUN_WORDS)
    });
    engine.register_fn("similarity", |a: Dynamic, b: Dynamic| -> ScriptResult<_> {
        Ok(overlap::compute_similarity(to_prose(a)?.as_str()?, to_prose(b)?.as_str()?))
    });
}

fn compute_overlap(text: Dynamic, sources: Dynamic, words: INT) -> ScriptResult<f64> {
    let sources = convert_one_or_many(sources, to_prose)?;
    Ok(overlap::compute_overlap(
        to_prose(text)?.as_str()?,
        &get_contents(&sources)?,
        to_count(words),
    ))
}

fn find_shared_runs(text: Dynamic, sources: Dynamic, words: INT) -> ScriptResult<Array> {
    let (text, sources) = (to_prose(text)?, convert_one_or_many(sources, to_prose)?);
    let runs = overlap::find_shared_runs(text.as_str()?, &get_contents(&sources)?, to_count(words));
    Ok(to_array(runs.into_iter().map(|SharedRun { range, source, origin }| {
        text.slice(
            range,
            TextKind::Run { origin: Arc::new(sources[source].slice(origin, TextKind::Part)) },
        )
    })))
}

fn to_prose(value: Dynamic) -> Result<Text, String> {
    value
        .try_cast_result::<Text>()
        .or_else(|other| to_string(other).map(|item| Text::string(&item)))?
        .get_prose()
}

fn get_contents(texts: &[Text]) -> Result<Vec<&str>, String> {
    texts.iter().map(Text::as_str).collect()
}
