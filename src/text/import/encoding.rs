//! Decodes text in an encoding that the caller names.

use encoding_rs::Encoding;

use crate::text::{count_line_ends, normalize_line_ends};

/// Decodes `bytes` in the encoding with the WHATWG `label`. A byte-order mark overrides `label`.
pub(crate) fn decode_as(bytes: &[u8], label: &str) -> Result<String, String> {
    let encoding = Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| format!("cannot be decoded as `{label}`, which is not a known encoding"))?;
    let (text, encoding, is_malformed) = encoding.decode(bytes);
    let text = normalize_line_ends(&text);
    let find_line = |c: char| text.find(c).map(|offset| count_line_ends(&text[..offset]) + 1);
    if let Some(line) = find_line('\0') {
        return Err(format!("has a NUL byte on line {line}"));
    }
    if is_malformed {
        let line = find_line(char::REPLACEMENT_CHARACTER).unwrap_or(1);
        return Err(format!("is not valid {} on line {line}", encoding.name()));
    }
    Ok(text)
}
