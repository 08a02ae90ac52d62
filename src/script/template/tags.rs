//! Finds the code in a template, also if the template does not parse.

use std::ops::Range;

/// Returns the range inside each `{{ … }}` and `{% … %}`, outside comments and raw blocks.
/// An unclosed tag ends at the next tag, or with the text.
pub(crate) fn list_tags(text: &str) -> Vec<Range<usize>> {
    let (mut tags, mut offset) = (Vec::new(), 0);
    let get_keyword = |tag: &Range<usize>| text[tag.clone()].trim_matches(['-', '+', ' ', '\n']);
    while let Some(start) = text[offset..].find('{').map(|index| offset + index + 2) {
        offset = match text.as_bytes().get(start - 1) {
            Some(b'#') => text[start..].find("#}").map_or(text.len(), |index| start + index),
            Some(b'{' | b'%') => {
                let tag = start..start + measure_tag(&text[start..]);
                let raw_length = (get_keyword(&tag) == "raw")
                    .then(|| text[tag.end..].find("endraw").unwrap_or(text.len() - tag.end));
                tags.push(tag.clone());
                tag.end + raw_length.unwrap_or(0)
            }
            _ => start - 1,
        };
    }
    tags
}

fn measure_tag(code: &str) -> usize {
    let (bytes, mut quote, mut index) = (code.as_bytes(), None, 0);
    while index < bytes.len() {
        match (quote, &bytes[index..]) {
            (None, [b'}' | b'%', b'}', ..] | [b'{', b'{' | b'%', ..]) => return index,
            (None, [first @ (b'"' | b'\''), ..]) => quote = Some(*first),
            (Some(_), [b'\\', ..]) => index += 1,
            (Some(open), [first, ..]) if open == *first => quote = None,
            _ => {}
        }
        index += 1;
    }
    code.len()
}

#[cfg(test)]
mod tests {
    use super::list_tags;

    #[test]
    fn comments_raw_blocks_and_strings_open_no_tag() {
        let text = "{ 中 {{ a }} {# {{ b }} #} {% raw %}{{ c }}{% endraw %} {{ '}}' }} {{ d {% e";
        let tags = Vec::from_iter(list_tags(text).into_iter().map(|tag| text[tag].trim()));
        assert_eq!(tags, ["a", "raw", "'}}'", "d", "e"]);
    }
}
