//! Characters that word processors, input methods and web pages put where syntax belongs.

use std::ops::Range;

use serde_json::Value;

use crate::text::is_invisible;

fn is_unusual_space(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii()) || is_invisible(c)
}

/// Describes the first confusable character in `rejected_text`, which a parser rejected.
pub(crate) fn describe_confusable(rejected_text: &str) -> Option<String> {
    rejected_text.chars().find_map(|c| {
        let plain = match c {
            '“' | '”' => '"',
            '‘' | '’' => '\'',
            '：' | '，' | '＝' | '［' | '］' | '｛' | '｝' | '＂' => {
                char::from_u32(u32::from(c) - 0xfee0)?
            }
            _ if is_unusual_space(c) => {
                return Some(format!("U+{:04X} is not an ordinary space", u32::from(c)));
            }
            _ => return None,
        };
        Some(format!("`{c}` is not the plain `{plain}`"))
    })
}

/// Like [`describe_confusable`], for a parser's `span`, which is empty if a token is missing.
pub(crate) fn describe_confusable_at(text: &str, span: Range<usize>) -> Option<String> {
    describe_confusable(
        text.get(span.start..text.ceil_char_boundary(span.end.max(span.start + 1)))?,
    )
}

/// Returns a key that starts or ends with an unusual space. YAML treats it as part of the key.
pub(crate) fn find_padded_key(value: &Value) -> Option<&str> {
    match value {
        Value::Array(items) => items.iter().find_map(find_padded_key),
        Value::Object(entries) => entries.iter().find_map(|(key, value)| {
            let is_padded = key.starts_with(is_unusual_space) || key.ends_with(is_unusual_space);
            is_padded.then_some(key.as_str()).or_else(|| find_padded_key(value))
        }),
        _ => None,
    }
}
