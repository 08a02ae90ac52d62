//! Maps offsets between a TOML string literal and its value.

pub(crate) struct DecodedLiteral {
    pub value: String,
    /// For each byte of `value`, and for its end: the offset in the literal.
    offsets: Vec<usize>,
}

impl DecodedLiteral {
    /// Accepts a literal that has no closing quote. Returns `None` if it has no opening quote.
    pub(crate) fn new(literal: &str) -> Option<Self> {
        let quote = get_opening_quote(literal)?;
        let content = &literal[quote.len()..];
        let end = quote.len() + content.strip_suffix(quote).unwrap_or(content).len();
        let mut offset = quote.len() + usize::from(quote.len() == 3 && content.starts_with('\n'));
        let (mut value, mut offsets) = (String::new(), Vec::new());
        while let Some(rest) = literal.get(offset..end)
            && let Some(first) = rest.chars().next()
        {
            let escape = rest.strip_prefix('\\').filter(|_| quote.starts_with('"'));
            let (character, length) =
                escape.and_then(decode_escape).unwrap_or((Some(first), first.len_utf8()));
            value.extend(character);
            offsets.resize(value.len(), offset);
            offset += length;
        }
        offsets.push(end);
        Some(Self { value, offsets })
    }

    /// An offset inside an escape maps to the character after it.
    pub(crate) fn to_value_offset(&self, literal_offset: usize) -> usize {
        self.offsets.partition_point(|&offset| offset < literal_offset).min(self.value.len())
    }

    pub(crate) fn to_literal_offset(&self, value_offset: usize) -> usize {
        self.offsets[value_offset.min(self.value.len())]
    }
}

pub(crate) fn get_opening_quote(literal: &str) -> Option<&'static str> {
    ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| literal.starts_with(quote))
}

/// `escape` follows a backslash. Returns the character, and the length with the backslash.
fn decode_escape(escape: &str) -> Option<(Option<char>, usize)> {
    let decode_hex = |digit_count: usize| {
        let code = u32::from_str_radix(escape.get(1..=digit_count)?, 16).ok()?;
        Some((char::from_u32(code), digit_count + 2))
    };
    let character = match escape.chars().next()? {
        'x' => return decode_hex(2),
        'u' => return decode_hex(4),
        'U' => return decode_hex(8),
        ' ' | '\t' | '\n' => {
            let rest = escape.trim_start_matches([' ', '\t', '\n']);
            return Some((None, 1 + escape.len() - rest.len()));
        }
        'b' => '\u{8}',
        'e' => '\u{1b}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other @ ('"' | '\\') => other,
        _ => return None,
    };
    Some((Some(character), 2))
}

#[cfg(test)]
mod tests {
    use super::DecodedLiteral;

    #[test]
    fn the_value_is_that_of_the_toml_parser() {
        let literals = [
            r#""a\"b\\c\n\u4E2D\U0001F600\x41\e end""#,
            r"'a\n 中 end'",
            "'''\n''a\\ end'''",
            "\"\"\"\na \\\n   b\\t end\"\"\"",
        ];
        for literal in literals {
            let table: toml::Table = format!("key = {literal}").parse().unwrap();
            let decoded = DecodedLiteral::new(literal).unwrap();
            assert_eq!(table["key"].as_str().unwrap(), decoded.value);
            let offset = decoded.to_literal_offset(decoded.value.find("end").unwrap());
            assert_eq!(Some(offset), literal.find("end"));
        }
    }
}
