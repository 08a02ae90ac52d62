//! A compact notation for a JSON Schema, which loses none of its conditions.

use serde_json::{Map, Value};

pub(super) const LEGEND: &str =
    "`key?`: optional. `...`: other keys. `[T]`: a list; with `+`, not empty. `text`: not blank.";
const ANNOTATIONS: [&str; 5] = ["$schema", "$id", "$comment", "title", "default"];

pub(super) fn format_schema(schema: &Value) -> String {
    let mut schema = schema.clone();
    // References are resolved already, unless they are recursive.
    if !schema.to_string().contains("\"$ref\"") {
        schema
            .as_object_mut()
            .map(|keywords| ["$defs", "definitions"].map(|key| keywords.shift_remove(key)));
    }
    format_node(&schema)
}

fn join_alternatives<'a>(
    values: impl IntoIterator<Item = &'a Value>,
    format: impl Fn(&Value) -> String,
) -> String {
    Vec::from_iter(values.into_iter().map(format)).join(" | ")
}

/// Each step removes the keywords that it expresses, and the rest are shown as they are.
fn format_node(schema: &Value) -> String {
    let Some(mut keywords) = schema.as_object().cloned() else {
        return if *schema == false { "never" } else { "any" }.into();
    };
    keywords.retain(|key, _| !ANNOTATIONS.contains(&key.as_str()));
    let description = keywords.shift_remove("description");
    let types = match keywords.shift_remove("type") {
        Some(Value::Array(types)) => types,
        single => Vec::from_iter(single),
    };
    let constant = keywords.shift_remove("const").map(|value| Value::Array(vec![value]));
    let mut text = match constant.or_else(|| keywords.shift_remove("enum")) {
        Some(Value::Array(values)) => join_alternatives(&values, Value::to_string),
        _ if types.is_empty() && keywords.contains_key("properties") => {
            format_object(&mut keywords)
        }
        _ if types.is_empty() => match keywords.shift_remove("anyOf") {
            Some(Value::Array(schemas)) => join_alternatives(&schemas, format_node),
            _ => "any".into(),
        },
        _ => Vec::from_iter(types.iter().map(|name| match name.as_str().unwrap_or_default() {
            "object" => format_object(&mut keywords),
            "array"
                if !keywords.contains_key("prefixItems")
                    && !keywords.get("items").is_some_and(Value::is_array) =>
            {
                let is_filled = keywords.get("minItems").is_some_and(|count| count == 1)
                    && keywords.shift_remove("minItems").is_some();
                format!(
                    "[{}]{}",
                    format_node(&keywords.shift_remove("items").unwrap_or_default()),
                    if is_filled { "+" } else { "" }
                )
            }
            "string" if keywords.get("pattern").is_some_and(|pattern| pattern == r"\S") => {
                keywords.shift_remove("pattern");
                "text".into()
            }
            name => name.into(),
        }))
        .join(" | "),
    };
    let conditions = ["if", "then", "else"]
        .map(|key| Some(format!("{key} {}", format_condition(&keywords.shift_remove(key)?))));
    let others = keywords.iter().map(|(key, value)| format!("{key} {value}"));
    let constraints = Vec::from_iter(others.chain(conditions.into_iter().flatten()));
    if !constraints.is_empty() {
        text += &format!(" ({})", constraints.join(", "));
    }
    text.extend(
        description
            .as_ref()
            .and_then(Value::as_str)
            .map(|description| format!(" /* {} */", description.trim())),
    );
    text
}

/// Words the simple forms of `if`, `then` and `else`.
fn format_condition(schema: &Value) -> String {
    let Some(keywords) = schema.as_object().filter(|keywords| !keywords.is_empty()) else {
        return schema.to_string();
    };
    let format_keyword = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("required", Value::Array(keys)) => {
            format!("has {}", Vec::from_iter(keys.iter().filter_map(Value::as_str)).join(" and "))
        }
        ("properties", Value::Object(properties)) => Vec::from_iter(
            properties.iter().map(|(name, schema)| format!("{name} {}", format_condition(schema))),
        )
        .join(" and "),
        ("const", _) => format!("is {value}"),
        ("if" | "then" | "else", _) => format!("{key} {}", format_condition(value)),
        _ => format!("{key} {value}"),
    };
    let text = Vec::from_iter(keywords.iter().map(format_keyword)).join(", ");
    if keywords.len() > 1 { format!("({text})") } else { text }
}

fn format_object(keywords: &mut Map<String, Value>) -> String {
    let [properties, required] =
        ["properties", "required"].map(|key| keywords.shift_remove(key).unwrap_or_default());
    let required =
        Vec::from_iter(required.as_array().into_iter().flatten().filter_map(Value::as_str));
    let declared = properties.as_object().into_iter().flatten();
    let fields = declared.map(|(key, schema)| {
        format!(
            "{key}{}: {}",
            if required.contains(&key.as_str()) { "" } else { "?" },
            format_node(schema)
        )
    });
    let undeclared = required
        .iter()
        .filter(|key| properties.get(key).is_none())
        .map(|key| format!("{key}: any"));
    let others = match keywords.shift_remove("additionalProperties") {
        Some(Value::Bool(false)) => None,
        Some(schema @ Value::Object(_)) => Some(format!("...: {}", format_node(&schema))),
        _ => Some("...".into()),
    };
    format!("{{{}}}", Vec::from_iter(fields.chain(undeclared).chain(others)).join(", "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_condition_of_a_schema_is_kept() {
        let schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object", "required": ["verdict", "items", "id"], "additionalProperties": false,
            "properties": {
                "verdict": { "enum": ["pass", "revise"], "description": "The result." },
                "title": { "type": ["string", "null"], "minLength": 3 },
                "items": { "type": "array", "minItems": 1, "items": { "type": "object", "additionalProperties": { "type": "integer" } } },
            },
            "if": { "required": ["title"] }, "then": { "maxProperties": 3 },
        });
        insta::assert_snapshot!(super::format_schema(&schema), @r#"{verdict: "pass" | "revise" /* The result. */, title?: string | null (minLength 3), items: [{...: integer}]+, id: any} (if has title, then maxProperties 3)"#);
    }
}
