//! JSON, TOML, YAML and front matter, all read as JSON values.

mod confusables;
pub(crate) mod front_matter;
mod locate;
mod unique_keys;

use confusables::describe_confusable;
pub(crate) use confusables::describe_confusable_at;
pub(crate) use locate::find_pointer_line;
use serde_json::{Map, Value};
use unique_keys::UniqueKeys;

use super::count_line_ends;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Toml,
    Yaml,
    FrontMatter,
}

impl Format {
    pub(crate) fn from_path(path: &str) -> Format {
        match path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref()
        {
            Some("json") => Format::Json,
            Some("toml") => Format::Toml,
            Some("yaml" | "yml") => Format::Yaml,
            _ => Format::FrontMatter,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct DataError {
    pub message: String,
    pub line: Option<usize>,
}

impl DataError {
    /// Strips the position that parsers append to `message`, because `line` holds it.
    fn new(message: &str, line: Option<usize>) -> DataError {
        let message = message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause);
        DataError { message: message.trim().replace('\n', "; "), line }
    }

    fn with_cause(mut self, cause: Option<String>) -> DataError {
        self.message.extend(cause.map(|cause| format!(" ({cause})")));
        self
    }
}

/// Parses text. A duplicate key is an error, and nesting and aliases are bounded.
pub(crate) fn parse(format: Format, text: &str) -> Result<Value, DataError> {
    match format {
        Format::Json => parse_json(text),
        Format::Toml => parse_toml(text),
        Format::Yaml => parse_yaml(text),
        Format::FrontMatter => parse_front_matter(text),
    }
}

/// Serializes `data` in `format`.
pub(crate) fn serialize(format: Format, data: &Value) -> Result<String, String> {
    match format {
        Format::Json => Ok(format!("{data:#}\n")),
        Format::Toml => toml::to_string(data).map_err(|e| e.to_string()),
        Format::Yaml => serde_saphyr::to_string(data).map_err(|e| e.to_string()),
        Format::FrontMatter => Err("it is not a JSON, TOML or YAML file".into()),
    }
}

fn parse_json(text: &str) -> Result<Value, DataError> {
    serde_json::from_str(text).map(|UniqueKeys(value)| value).map_err(|error| {
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        let rest = &line[line.floor_char_boundary(error.column().saturating_sub(1))..];
        let cause = match rest.chars().next() {
            Some('/' | '#') => Some("JSON has no comments".into()),
            Some('\'') => Some("JSON takes double quotes".into()),
            other => describe_confusable(&String::from_iter(other)),
        };
        DataError::new(&error.to_string(), Some(error.line())).with_cause(cause)
    })
}

fn parse_yaml(text: &str) -> Result<Value, DataError> {
    let value = serde_saphyr::from_str_with_options(text, yaml_options()).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let line = error.location().map(|location| location.line() as usize);
        // A line that lacks its `: ` runs on into the next, where the parser first notices.
        let nearby_lines =
            text.lines().take(line.unwrap_or(0)).skip(line.unwrap_or(0).saturating_sub(2));
        let cause =
            nearby_lines.filter_map(|line| describe_confusable(line.split(": ").next()?)).next();
        DataError::new(&message, line).with_cause(cause)
    })?;
    let Some(key) = confusables::find_padded_key(&value) else { return Ok(value) };
    let message = format!("the key `{}` starts or ends with an invisible character", key.trim());
    let line = text.find(key).map(|offset| find_line_number(text, offset));
    Err(DataError::new(&message, line).with_cause(describe_confusable(key)))
}

fn parse_front_matter(text: &str) -> Result<Value, DataError> {
    let found = front_matter::find_front_matter(text)
        .map(|found| parse(found.format, &found.to_padded_data()));
    match found.transpose()? {
        None | Some(Value::Null) => Ok(Value::Object(Map::new())),
        Some(object @ Value::Object(_)) => Ok(object),
        Some(_) => {
            Err(DataError::new("front matter needs `: ` between a key and its value", Some(2)))
        }
    }
}

fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        strict_booleans: true,
        // `001` is an id, and would otherwise come back as `1.0`.
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        // One anchor used often is ordinary; the limit on replayed events stops aliases that multiply.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
    }
}

fn parse_toml(text: &str) -> Result<Value, DataError> {
    let table = text.parse().map_err(|error: toml::de::Error| {
        let message = match (error.message(), error.span().and_then(|span| text.get(span))) {
            (cause @ "duplicate key", Some(key)) => format!("{cause} `{key}`"),
            (cause, _) => cause.to_owned(),
        };
        DataError::new(&message, error.span().map(|span| find_line_number(text, span.start)))
            .with_cause(error.span().and_then(|span| describe_confusable_at(text, span)))
    })?;
    from_toml(toml::Value::Table(table))
}

fn from_toml(value: toml::Value) -> Result<Value, DataError> {
    Ok(match value {
        toml::Value::String(string) => string.into(),
        toml::Value::Integer(integer) => integer.into(),
        toml::Value::Float(float) if float.is_finite() => float.into(),
        toml::Value::Float(float) => {
            return Err(DataError::new(&format!("`{float}` is not a finite number"), None));
        }
        toml::Value::Boolean(boolean) => boolean.into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(array) => array.into_iter().map(from_toml).collect::<Result<_, _>>()?,
        toml::Value::Table(table) => {
            let entries = table.into_iter().map(|(key, value)| Ok((key, from_toml(value)?)));
            Value::Object(entries.collect::<Result<_, DataError>>()?)
        }
    })
}

fn find_line_number(text: &str, byte: usize) -> usize {
    count_line_ends(&text[..text.floor_char_boundary(byte)]) + 1
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Format::{FrontMatter, Json, Toml, Yaml};
    use super::{Format, parse};

    #[test]
    fn the_extension_names_the_format() {
        let formats = ["a.JSON", "b/c.Yml", "d.toml", "e.json/f"].map(Format::from_path);
        assert_eq!(formats, [Json, Yaml, Toml, FrontMatter]);
    }

    #[test]
    fn values_keep_their_meaning() {
        for (format, text, expected) in [
            (
                Yaml,
                "a: no\nb: true\nc: 2027-01-02\n1: ~",
                json!({"a": "no", "b": true, "c": "2027-01-02", "1": null}),
            ),
            (Yaml, "# nothing\n", json!(null)),
            (Toml, "# nothing\n", json!({})),
            (Toml, "a = [2027-01-02, 1.5]", json!({"a": ["2027-01-02", 1.5]})),
            (Json, r#"{"a": [1, -2, 0.5, null, "é"]}"#, json!({"a": [1, -2, 0.5, null, "é"]})),
            (
                FrontMatter,
                "--- \n# note\n标题: 潮\nWord count: 3\n---\nText",
                json!({"标题": "潮", "Word count": 3}),
            ),
            (FrontMatter, "+++\na = 1\n+++", json!({"a": 1})),
            (FrontMatter, "---\n---\n", json!({})),
            (FrontMatter, "Text\n\n---\na: 1\n---\n", json!({})),
        ] {
            assert_eq!(parse(format, text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn errors_name_the_cause_and_the_line() {
        let errors = [
            (Json, "{\"a\": 1,\n\"a\": 2}"),
            (Json, "{\n\"a\": 1,\n}"),
            (Toml, "a = 1\na = 2"),
            (Yaml, "a: 1\na: 2"),
            (FrontMatter, "---\na: 1\na: 2\n---\n"),
            (FrontMatter, "---\ntitle：潮\n---\n"),
            (FrontMatter, "---\na: [1\nb: 2\n---\n"),
        ]
        .map(|(format, text)| parse(format, text).unwrap_err())
        .map(|error| format!("{}: {error}", error.line.unwrap()));
        insta::assert_snapshot!(errors.join("\n"), @"
        2: duplicate key `a`
        3: trailing comma
        2: duplicate key `a`
        2: duplicate mapping key `a` is not allowed here
        3: duplicate mapping key `a` is not allowed here
        2: front matter needs `: ` between a key and its value
        3: illegal placement of ':' indicator
        ");
    }

    #[test]
    fn nesting_and_aliases_are_bounded() {
        let deep = ["[".repeat(200_000), "]".repeat(200_000)].concat();
        assert!(parse(Json, &deep).is_err());
        assert!(parse(Yaml, &deep).is_err());
        assert!(parse(Toml, &format!("a = {deep}")).is_err());
        assert!(parse(Toml, &format!("{}a = 1", "a.".repeat(200_000))).is_err());
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        let multiplying: String = (1..12).map(level).collect();
        assert!(parse(Yaml, &format!("a0: &a0 x\n{multiplying}")).is_err());
    }
}
