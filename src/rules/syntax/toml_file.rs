//! Deserializes TOML, keeping the span of every value and reporting every error.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use toml::de::{DeTable, DeValue};

use crate::diagnostic::{Finding, Fix, Source, Span, find_closest_name, suggest_rename};
use crate::text::data::describe_confusable_at;

/// A value and its span.
#[derive(Clone, Debug, Default)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

thread_local! {
    /// Serde cannot pass the source file to each value.
    static CURRENT_SOURCE: RefCell<Arc<Source>> = RefCell::default();
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::<T>::deserialize(deserializer)?;
        let location =
            Span { source: CURRENT_SOURCE.with_borrow(Arc::clone), range: spanned.span() };
        Ok(Self { value: spanned.into_inner(), span: location })
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Spanned<T> {}

impl<T: Hash> Hash for Spanned<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}

/// The name of a TOML file without its ending. `None` for any other file.
pub(crate) fn strip_toml_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    extension.eq_ignore_ascii_case("toml").then_some(stem)
}

pub(crate) struct TomlError {
    pub finding: Finding,
    /// The key, if the error is that the target type has no such field.
    pub unknown_key: Option<String>,
}

/// Returns the valid part of the file, so that later passes can report their errors in the same run.
pub(crate) fn read_toml<T: DeserializeOwned>(
    source: &Arc<Source>,
    diagnostics: &mut Vec<Finding>,
) -> Option<T> {
    let mut errors = Vec::new();
    let value = read_with_errors(source, &mut errors);
    diagnostics.extend(errors.into_iter().map(|error| error.finding));
    value
}

/// Like [`read`], for a caller that branches on the kind of error.
pub(crate) fn read_with_errors<T: DeserializeOwned>(
    source: &Arc<Source>,
    errors: &mut Vec<TomlError>,
) -> Option<T> {
    CURRENT_SOURCE.set(source.clone());
    if let Ok(value) = toml::from_str(&source.text) {
        return Some(value);
    }
    let location = |error: &toml::de::Error| Span {
        source: source.clone(),
        range: error.span().unwrap_or(0..0),
    };
    let (mut table, syntax) = DeTable::parse_recoverable(&source.text);
    if !syntax.is_empty() {
        // After a malformed header, valid keys go to the wrong table and appear to be duplicates.
        let is_repeat = |error: &&toml::de::Error| error.message().starts_with("duplicate key");
        let only_repeats = syntax.iter().all(|error| is_repeat(&error));
        let causes = syntax.iter().filter(|error| only_repeats || !is_repeat(error));
        let report_error = |error: &toml::de::Error| {
            let confusable =
                error.span().and_then(|span| describe_confusable_at(&source.text, span));
            let fix = confusable.map_or(suggest_syntax_fix(error.message()).into(), |confusable| {
                format!("retype it: {confusable}")
            });
            location(error).create_diagnostic(error.message(), fix)
        };
        let mut found: Vec<_> = causes.map(report_error).collect();
        found.dedup_by_key(|report_error| report_error.line);
        errors.extend(found.into_iter().map(|finding| TomlError { finding, unknown_key: None }));
        return None;
    }
    // Serde stops at the first error, so each is corrected or removed before the next attempt.
    loop {
        let error = match T::deserialize(toml::de::Deserializer::from(table.clone())) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let (message, fix, suggestion) = reword_serde_error(error.message());
        let location = location(&error);
        let unknown_key =
            error.message().strip_prefix("unknown field `").and_then(|rest| rest.split('`').next());
        errors.push(TomlError {
            finding: location.create_diagnostic(message, fix),
            unknown_key: unknown_key.map(String::from),
        });
        if !repair_table(table.get_mut(), &location.range, suggestion.as_deref()) {
            return None;
        }
    }
}

fn suggest_syntax_fix(message: &str) -> &'static str {
    match message {
        _ if message.starts_with("duplicate key") => {
            "give each key once in its table; is the `[[…]]` header above it missing?"
        }
        _ if message.contains("escape") => "write a string that contains `\\` in single quotes",
        _ if message.contains("expected newline") => {
            "a string ends at its first inner quote: put one that contains `\"` in single quotes"
        }
        _ => "fix the TOML syntax",
    }
}

/// A message and a fix in a rule author's words, and the key that was probably meant.
fn reword_serde_error(message: &str) -> (String, Fix, Option<String>) {
    let (start, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let input = start.split('`').nth(1).unwrap_or_default();
    let known = || expected.split('`').skip(1).step_by(2);
    if start.starts_with("unknown field") && input == "gate" && known().any(|key| key == "phase") {
        ("a gate belongs to a phase".into(), "write `[[phase.gate]]`, below its phase".into(), None)
    } else if start.starts_with("unknown field") {
        (
            format!("unknown key `{input}`"),
            suggest_rename(input, known()),
            find_closest_name(input, known()).map(String::from),
        )
    } else if start.starts_with("unknown variant") {
        (format!("`{input}` is not allowed here"), suggest_rename(input, known()), None)
    } else if start.starts_with("missing field") {
        (format!("the key `{input}` is missing"), format!("add `{input} = …`").into(), None)
    } else {
        let expected_type = match expected {
            "a sequence" => "a list, in `[…]`",
            "a boolean" => "`true` or `false`",
            "a map" => "a table",
            "a nonzero u32" => "a whole number above 0",
            "i64" => "a whole number",
            "u32" | "u64" | "usize" => "a whole number that is not negative",
            _ if expected.starts_with("struct") => "a table",
            "" => return (message.into(), "fix the value".into(), None),
            other => other,
        };
        let found =
            start.split_once(": ").map_or(start, |(_, found)| found).replace("sequence", "a list");
        (format!("{found} is not valid here"), format!("write {expected_type}").into(), None)
    }
}

fn repair_table(table: &mut DeTable, span: &Range<usize>, suggestion: Option<&str>) -> bool {
    if table.iter_mut().any(|(_, value)| repair_value(value.get_mut(), span, suggestion)) {
        return true;
    }
    let invalid_entry =
        table.iter().find(|(key, value)| key.span() == *span || value.span() == *span);
    let Some((key, value)) = invalid_entry.map(|(key, value)| (key.clone(), value.clone())) else {
        return false;
    };
    table.remove(&key);
    if let Some(suggestion) = suggestion.filter(|suggestion| !table.contains_key(*suggestion)) {
        table.insert(toml::Spanned::new(key.span(), suggestion.to_owned().into()), value);
    }
    true
}

fn repair_value(value: &mut DeValue, span: &Range<usize>, suggestion: Option<&str>) -> bool {
    match value {
        DeValue::Table(table) => repair_table(table, span, suggestion),
        DeValue::Array(items) => {
            let count = items.len();
            items.iter_mut().any(|item| repair_value(item.get_mut(), span, suggestion)) || {
                *items = items.iter().filter(|item| item.span() != *span).cloned().collect();
                items.len() < count
            }
        }
        _ => false,
    }
}
