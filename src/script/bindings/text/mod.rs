//! The `Text` type and the text functions of scripts, as `docs/text-functions.md` describes them.

mod attributes;
mod basics;
mod change;
mod compare;
mod import;
mod output;
#[cfg(test)]
mod property_tests;
mod search;
mod structure;
#[cfg(test)]
mod tests;
mod transforms;
mod value;

use rhai::{Array, Dynamic, Engine, EvalAltResult, INT, ImmutableString};
pub(crate) use value::Text;

use crate::script::memory::take_within_budget;

type ScriptResult<T> = Result<T, Box<EvalAltResult>>;

pub(crate) fn register(engine: &mut Engine) {
    basics::register(engine);
    change::register(engine);
    compare::register(engine);
    import::register(engine);
    output::register(engine);
    attributes::register(engine);
    search::register(engine);
    structure::register(engine);
    transforms::register(engine);
}

fn register_getter<T: Clone + Send + Sync + 'static>(
    engine: &mut Engine,
    name: &str,
    get: fn(&Text) -> Result<T, String>,
) {
    engine.register_get(name, move |text: &mut Text| -> ScriptResult<T> { Ok(get(text)?) });
}

fn register_list_getter<T: Clone + Send + Sync + 'static>(
    engine: &mut Engine,
    name: &str,
    get: fn(&Text) -> Result<Vec<T>, String>,
) {
    engine.register_get(name, move |text: &mut Text| -> ScriptResult<Array> {
        Ok(to_array(get(text)?))
    });
}

fn to_array<T: Clone + Send + Sync + 'static>(items: impl IntoIterator<Item = T>) -> Array {
    take_within_budget(items).map(Dynamic::from).collect()
}

fn to_int(count: usize) -> INT {
    INT::try_from(count).unwrap_or(INT::MAX)
}

/// Converts a script integer to a count or an index. A negative value becomes 0.
fn to_count(int: INT) -> usize {
    usize::try_from(int).unwrap_or(0)
}

/// An argument that may be a string or a `Text`.
fn to_string(value: Dynamic) -> Result<ImmutableString, String> {
    match value.try_cast_result::<Text>() {
        Ok(text) => text.as_str().map(Into::into),
        Err(other) => {
            other.into_immutable_string().map_err(|kind| format!("expected text, found `{kind}`"))
        }
    }
}

fn to_strings(value: Dynamic) -> Result<Vec<ImmutableString>, String> {
    convert_one_or_many(value, to_string)
}

fn convert_one_or_many<T>(
    value: Dynamic,
    convert: fn(Dynamic) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    value
        .try_cast_result::<Array>()
        .unwrap_or_else(|one| vec![one])
        .into_iter()
        .map(convert)
        .collect()
}
