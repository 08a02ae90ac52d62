//! The properties of every `Text`, and its string operators.

use rhai::{Dynamic, Engine, ImmutableString, Map};

use super::value::Text;
use super::{ScriptResult, register_getter, to_int, to_string};
use crate::text::is_blank;

pub(crate) fn register(engine: &mut Engine) {
    engine.register_type_with_name::<Text>("Text");
    engine.register_fn("text", Text::string);
    engine.register_fn("text", |text: Text| text);
    register_getter(engine, "exists", |text| Ok(text.exists()));
    register_getter(engine, "path", |text| Ok(text.path().to_owned()));
    register_getter(engine, "name", |text| Ok(get_file_name(text).to_owned()));
    register_getter(engine, "stem", |text| Ok(get_file_stem(get_file_name(text)).to_owned()));
    register_getter(engine, "vars", |text| {
        Ok(text
            .variables()
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect::<Map>())
    });
    register_getter(engine, "line", |text| Ok(to_int(text.line())));
    register_getter(engine, "last_line", |text| Ok(to_int(text.last_line())));
    register_getter(engine, "offset", |text| {
        Ok(to_int(
            text.file.document.count_chars_before(text.to_file_range(text.range.clone()).start),
        ))
    });
    register_getter(engine, "end", |text| {
        Ok(to_int(
            text.file.document.count_chars_before(text.to_file_range(text.range.clone()).end),
        ))
    });
    register_getter(engine, "text", |text| text.as_str().map(ImmutableString::from));
    register_getter(engine, "trimmed", |text| Ok(ImmutableString::from(text.as_str()?.trim())));
    register_getter(engine, "words", |text| text.count_words().map(to_int));
    register_getter(engine, "chars", |text| Ok(to_int(text.as_str()?.chars().count())));
    register_getter(engine, "is_blank", |text| text.as_str().map(is_blank));
    register_getter(engine, "sha256", |text| {
        Ok(text.sha256().map_or(Dynamic::UNIT, Dynamic::from))
    });
    register_getter(engine, "data", get_data);
    register_getter(engine, "parses", |text| Ok(text.data().is_ok()));
    engine.register_fn("at", |text: Text, key: &str| text.get_key(key));
    engine.register_fn("finding", |text: Text, message: &str| create_finding(&text, message, None));
    engine.register_fn("finding", |text: Text, message: &str, fix: &str| {
        create_finding(&text, message, Some(fix))
    });
    register_as_string(engine);
}

fn register_as_string(engine: &mut Engine) {
    for name in ["to_string", "to_debug"] {
        engine.register_fn(name, |text: Text| -> ScriptResult<_> { Ok(text.as_str()?.to_owned()) });
    }
    engine.register_fn("==", |_: Text, (): ()| false);
    engine.register_fn("!=", |_: Text, (): ()| true);
    type Operator = fn(&str, &str) -> Dynamic;
    let operators: [(_, Operator); 3] = [
        ("==", |a, b| (a == b).into()),
        ("!=", |a, b| (a != b).into()),
        ("+", |a, b| [a, b].concat().into()),
    ];
    for (name, apply) in operators {
        engine.register_fn(name, move |a: Text, b: Dynamic| -> ScriptResult<_> {
            Ok(apply(a.as_str()?, &to_string(b)?))
        });
        engine.register_fn(name, move |a: &str, b: Text| -> ScriptResult<_> {
            Ok(apply(a, b.as_str()?))
        });
    }
}

fn get_file_name(text: &Text) -> &str {
    text.path().rsplit('/').next().unwrap_or_default()
}

fn get_file_stem(name: &str) -> &str {
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

fn get_data(text: &Text) -> Result<Dynamic, String> {
    let data = text.data()?;
    if let Some(converted) = text.file.data.get() {
        return Ok(converted.clone());
    }
    let converted = rhai::serde::to_dynamic(data).map_err(|error| error.to_string())?;
    Ok(text.file.data.get_or_init(|| converted).clone())
}

impl Text {
    /// Returns its path and line, where it has them.
    pub(crate) fn get_location(&self) -> (Option<String>, Option<usize>) {
        let path = Some(self.path()).filter(|path| !path.is_empty());
        (path.map(String::from), path.filter(|_| self.has_line()).map(|_| self.line()))
    }
}

fn create_finding(text: &Text, message: &str, fix: Option<&str>) -> Map {
    let (path, line) = text.get_location();
    let entries: [(_, Option<Dynamic>); 4] = [
        ("message", Some(message.into())),
        ("fix", fix.map(Into::into)),
        ("path", path.map(Into::into)),
        ("line", line.map(|line| to_int(line).into())),
    ];
    entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}
