//! Distinguishes front matter from prose between two scene breaks.

use super::Format;
use crate::text::sentences::ends_sentence;
use crate::text::{count_line_ends, line_ranges};

pub(crate) struct FrontMatter<'a> {
    pub format: Format,
    /// From the end of the opening line.
    data: &'a str,
    /// The blank lines above the opening line.
    lines_above: usize,
    pub body_start: usize,
}

impl FrontMatter<'_> {
    /// Returns the data, padded so that its line numbers match the file's.
    pub(crate) fn to_padded_data(&self) -> String {
        "\n".repeat(self.lines_above) + self.data
    }
}

pub(crate) fn find_front_matter(text: &str) -> Option<FrontMatter<'_>> {
    let start = text.len() - text.trim_start().len();
    let (fence, format) = match text[start..].get(..3)? {
        "---" => ("---", Format::Yaml),
        "+++" => ("+++", Format::Toml),
        _ => return None,
    };
    let mut lines = line_ranges(text).skip_while(|line| line.end < start);
    let opening = lines.next().filter(|line| text[line.clone()].trim_end() == fence)?;
    let closing = lines.find(|line| text[line.clone()].trim_end() == fence)?;
    let data = &text[opening.end..closing.start];
    let is_data = if format == Format::Toml { data.contains('=') } else { is_yaml(data) };
    let (lines_above, body_start) =
        (count_line_ends(&text[..start]), text.len().min(closing.end + 1));
    is_data.then_some(FrontMatter { format, data, lines_above, body_start })
}

/// Where the text after any front matter starts.
pub(crate) fn find_body_start(text: &str) -> usize {
    find_front_matter(text).map_or(0, |found| found.body_start)
}

/// Checks the shape and does not parse, because malformed front matter must produce an error.
fn is_yaml(data: &str) -> bool {
    // JSON is YAML too, and programs write it.
    if data.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) {
        return true;
    }
    let starts_entry = |line: &&str| !line.is_empty() && !line.starts_with([' ', '\t', '#', '-']);
    let mut openers =
        data.split("\n\n").filter_map(|block| block.lines().find(starts_entry)).peekable();
    if openers.peek().is_none() {
        return data.lines().all(|line| line.trim().is_empty())
            || data.lines().any(|line| is_entry(line.trim()));
    }
    openers.all(is_entry)
}

fn is_entry(line: &str) -> bool {
    let Some((key, value)) = line.split_once([':', '：']) else { return false };
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_key = key.chars().all(|c| c.is_alphanumeric() || " _-.$@/".contains(c));
    let is_identifier = key.is_ascii() && !key.contains(' ');
    let is_spaced = line.contains(": ") || line.ends_with(':');
    let is_speech = ends_sentence(value.trim_end()) && (key.contains(' ') || !is_spaced);
    is_key && !key.is_empty() && (is_identifier || (!is_speech && key.split(' ').count() <= 4))
}

#[cfg(test)]
mod tests {
    use super::find_body_start;

    #[test]
    fn prose_between_scene_breaks_is_kept() {
        for prose in [
            "She left.",
            "\nShe said: go home.\n",
            "Warning: it rained.\n\nNobody came.",
            "他说：“走吧。”",
            "# Part one",
        ] {
            assert_eq!(find_body_start(&format!("---\n{prose}\n---\nMore.")), 0, "{prose}");
        }
        assert_eq!(find_body_start("---\ntitle: Go.\n\ntags:\n- a\n---\nMore."), 30);
        assert_eq!(find_body_start("---\n{\"a\":1}\n---\nMore."), 16);
    }
}
