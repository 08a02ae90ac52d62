//! Limits the size of results. Whatever is omitted is counted, so a truncated result never looks
//! complete.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// The most JSON that one list or one text takes. Clients cut a result at about 25,000 tokens.
const PAGE_BYTES: usize = 16_000;
/// The most JSON that the other fields of a page take.
const METADATA_BYTES: usize = 4_000;

fn measure_json(value: &Value) -> usize {
    value.to_string().len()
}

/// The answer, with its lists and texts cut until it is the size of a page.
pub(crate) fn truncate_to_page(answer: impl Serialize) -> Value {
    truncate_to_bytes(json!(answer), PAGE_BYTES)
}

fn truncate_to_bytes(mut value: Value, bytes: usize) -> Value {
    let (whole, mut items) = (value.clone(), 64);
    while measure_json(&value) > bytes && items > 0 {
        value = truncate_value(&whole, items, items * 100);
        items /= 2;
    }
    value
}

fn truncate_value(value: &Value, items: usize, chars: usize) -> Value {
    match value {
        Value::String(text) => match text.char_indices().nth(chars) {
            Some((end, _)) => {
                format!("{}… [{} more characters]", &text[..end], text[end..].chars().count())
                    .into()
            }
            None => value.clone(),
        },
        Value::Array(list) => {
            list.iter().take(items).map(|item| truncate_value(item, items, chars)).collect()
        }
        Value::Object(fields) => {
            let mut kept = Map::new();
            for (key, field) in fields {
                kept.insert(key.clone(), truncate_value(field, items, chars));
                if let Some(more @ 1..) =
                    field.as_array().map(|list| list.len().saturating_sub(items))
                {
                    kept.insert(format!("{key}_left_out"), more.into());
                }
            }
            kept.into()
        }
        _ => value.clone(),
    }
}

fn build_page(metadata: Value, key: &str, content: Value, end: usize, total: usize) -> Value {
    let mut answer = truncate_to_bytes(metadata, METADATA_BYTES);
    answer[key] = content;
    answer["total"] = total.into();
    if end < total {
        answer["next_offset"] = end.into();
    }
    answer
}

/// Adds to `metadata` as many of `items` as fit. They start at `offset` in a list of `total`.
pub(crate) fn paginate_list(
    metadata: Value,
    key: &str,
    items: impl IntoIterator<Item = Value>,
    offset: usize,
    total: usize,
) -> Value {
    let (mut content, mut used) = (Vec::new(), 0);
    for item in items.into_iter().map(truncate_to_page) {
        used += measure_json(&item) + 1;
        if used > PAGE_BYTES && !content.is_empty() {
            break;
        }
        content.push(item);
    }
    let end = offset.saturating_add(content.len());
    build_page(metadata, key, content.into(), end, total)
}

/// Adds to `metadata` as much of `text` as fits. Offsets count characters.
pub(crate) fn paginate_text(metadata: Value, key: &str, text: &str, offset: usize) -> Value {
    let mut used = 0;
    let fits = |c: &char| {
        used += match c {
            '\n' | '\t' | '"' | '\\' => 2,
            '\0'..' ' => 6,
            _ => c.len_utf8(),
        };
        used <= PAGE_BYTES
    };
    let content: String = text.chars().skip(offset).take_while(fits).collect();
    let end = offset.saturating_add(content.chars().count());
    build_page(metadata, key, content.into(), end, text.chars().count())
}
