//! Making strings and files.

use rhai::{Array, Blob, Dynamic, Engine, ImmutableString, Map};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::value::{Text, sha256};
use super::{ScriptResult, to_string};
use crate::text::export::{ExportError, export_docx, export_epub};
use crate::text::label::fold_text;
use crate::text::markdown::replace_section;

/// As deep as JSON that can be read back.
const MAX_JSON_DEPTH: usize = 127;

pub(crate) fn register(engine: &mut Engine) {
    engine.register_get("trimmed", |text: &mut ImmutableString| text.trim().to_owned());
    engine.register_fn("trimmed", |text: Dynamic| -> ScriptResult<_> {
        Ok(to_string(text)?.trim().to_owned())
    });
    engine.register_fn("fold", |text: Dynamic| -> ScriptResult<_> {
        Ok(fold_text(&to_string(text)?))
    });
    engine.register_fn("sha256", |text: Dynamic| -> ScriptResult<_> {
        Ok(sha256(&to_string(text)?))
    });
    engine.register_fn("join", |list: Array, separator: &str| -> ScriptResult<_> {
        let shown = |item: Dynamic| {
            if item.is::<Text>() { to_string(item) } else { Ok(item.to_string().into()) }
        };
        Ok(list.into_iter().map(shown).collect::<Result<Vec<_>, _>>()?.join(separator))
    });
    engine.register_fn(
        "with_section",
        |text: Dynamic, title: &str, body: Dynamic| -> ScriptResult<_> {
            Ok(replace_section(&to_string(text)?, title, &to_string(body)?))
        },
    );
    register_export(engine, "docx", export_docx);
    register_export(engine, "epub", export_epub);
    engine.register_fn("to_json", to_json);
    // Rhai has a compact `to_json` for maps, which would otherwise be the closer match.
    engine.register_fn("to_json", |map: Map| to_json(map.into()));
}

/// Registers `name(markdown, options)` and `name(markdown)`.
fn register_export<Options: DeserializeOwned + 'static>(
    engine: &mut Engine,
    name: &'static str,
    export: fn(&str, Options) -> Result<Blob, ExportError>,
) {
    let create_blob = move |markdown: Dynamic, options: Map| -> ScriptResult<Blob> {
        let options = serde_json::from_value(to_json_value(options.into(), 0)?)
            .map_err(|error| format!("the options of `{name}` are not valid: {error}"))?;
        Ok(export(&to_string(markdown)?, options)
            .map_err(|error| format!("`{name}` failed: {error}"))?)
    };
    engine.register_fn(name, create_blob);
    engine.register_fn(name, move |markdown: Dynamic| create_blob(markdown, Map::new()));
}

fn to_json(value: Dynamic) -> ScriptResult<String> {
    Ok(format!("{:#}\n", to_json_value(value, 0)?))
}

fn to_json_value(value: Dynamic, depth: usize) -> ScriptResult<Value> {
    let value = value.flatten();
    if depth > MAX_JSON_DEPTH {
        Err(format!("the value is nested more than {MAX_JSON_DEPTH} levels deep").into())
    } else if value.is::<Text>() {
        Ok(to_string(value)?.as_str().into())
    } else if value.is_array() {
        value.cast::<Array>().into_iter().map(|item| to_json_value(item, depth + 1)).collect()
    } else if value.is_map() {
        let entries = value.cast::<Map>().into_iter();
        entries.map(|(key, item)| Ok((key.to_string(), to_json_value(item, depth + 1)?))).collect()
    } else if value.as_float().is_ok_and(|float| !float.is_finite()) {
        Err(format!("JSON cannot represent `{value}`").into())
    } else {
        rhai::serde::from_dynamic(&value)
    }
}
