//! Reading files that are not UTF-8 text.

use rhai::{Dynamic, Engine};

use super::value::Text;
use super::{ScriptResult, register_getter, to_string};
use crate::text::import::{convert_docx, convert_epub, decode_as, escape_markdown};

pub(crate) fn register(engine: &mut Engine) {
    register_getter(engine, "is_text", |file| Ok(file.as_str().is_ok()));
    register_getter(engine, "read_error", |file| {
        Ok(file.as_str().err().map_or(Dynamic::UNIT, Dynamic::from))
    });
    engine.register_fn("read_docx", |file: Text| convert_file(&file, convert_docx));
    engine.register_fn("read_epub", |file: Text| convert_file(&file, convert_epub));
    engine.register_fn("decode", |file: Text, label: &str| match file.as_str() {
        Ok(_) => Ok(file),
        Err(_) => convert_file(&file, |bytes| decode_as(bytes, label)),
    });
    engine.register_fn("escape_markdown", |text: Dynamic| -> ScriptResult<_> {
        Ok(escape_markdown(&to_string(text)?))
    });
}

/// Scripts cannot catch errors, so bad input gives a `Text` with a `read_error`.
fn convert_file(
    file: &Text,
    convert: impl FnOnce(&[u8]) -> Result<String, String>,
) -> ScriptResult<Text> {
    Ok(match convert(file.get_bytes()?) {
        Ok(text) => file.replace_content(text),
        Err(cause) => Text::opaque(file.path(), None, format!("`{}` {cause}", file.path())),
    })
}
