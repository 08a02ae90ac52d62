//! Sections: a heading and its body.

use std::ops::Range;

use super::hidden::strip_comments;
use super::{Kind, parse_blocks};
use crate::text::data::front_matter::find_body_start;
use crate::text::label::find_matching_labels;
use crate::text::mapped::Mapped;

#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub title: String,
    pub level: usize,
    /// The heading, without its line end.
    pub heading: Range<usize>,
    /// To the next heading of the same or a higher level.
    pub body: Range<usize>,
}

/// Every section of a text that has no front matter, nested ones too.
pub(crate) fn parse_sections(text: &str) -> Vec<Section> {
    let mapped = strip_comments(text);
    let visible = mapped.as_ref().map_or(text, Mapped::text);
    let source = |offset: usize| match &mapped {
        Some(mapped) if offset < visible.len() => mapped.get_source_range(offset..offset).start,
        Some(_) => text.len(),
        None => offset,
    };
    let mut found: Vec<Section> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    for block in parse_blocks(visible) {
        let (Kind::Heading { level }, false) = (block.kind, block.is_quoted) else { continue };
        let heading = source(block.lines.start)..source(block.lines.end);
        while let Some(closed) = open.pop_if(|index| found[*index].level >= level) {
            found[closed].body.end = heading.start;
        }
        open.push(found.len());
        let body = text.len().min(heading.end + 1)..text.len();
        found.push(Section { title: visible[block.content].to_owned(), level, heading, body });
    }
    found
}

/// The sections with one of these titles, the closest match first.
pub(crate) fn find_sections(sections: &[Section], titles: &[impl AsRef<str>]) -> Vec<Section> {
    let titles: Vec<_> = titles.iter().map(|title| strip_heading_marks(title.as_ref())).collect();
    find_matching_labels(sections, |section| &section.title, &titles).into_iter().cloned().collect()
}

fn strip_heading_marks(title: &str) -> &str {
    super::markers::parse_heading(title).map_or(title, |(_, rest)| rest).trim()
}

/// The level and body of the section with this title in a whole file.
fn find_section(text: &str, title: &str) -> Option<(usize, Range<usize>)> {
    let start = find_body_start(text);
    let Section { level, body, .. } =
        find_sections(&parse_sections(&text[start..]), &[title]).into_iter().next()?;
    Some((level, start + body.start..start + body.end))
}

/// The body under the heading with this title.
pub(crate) fn find_section_range(text: &str, title: &str) -> Option<Range<usize>> {
    find_section(text, title).map(|(_, body)| body)
}

/// The text with that section's body replaced, or with the section added at the end.
pub(crate) fn replace_section(text: &str, title: &str, body: &str) -> String {
    let title = strip_heading_marks(title).replace('\n', " ");
    let (level, mut before, after) = match find_section(text, &title) {
        Some((level, old)) => (level, text[..old.start].to_owned(), &text[old.end..]),
        None if text.is_empty() || text.ends_with("\n\n") => (2, format!("{text}## {title}"), ""),
        None => (2, format!("{}\n\n## {title}", text.strip_suffix('\n').unwrap_or(text)), ""),
    };
    if !before.ends_with('\n') {
        before.push('\n');
    }
    let with_body = |body: &str| {
        let body = nest_headings(body.trim_start_matches('\n'), &title, level);
        let body = if body.is_empty() { body } else { format!("\n{body}\n") };
        [before.as_str(), &body, if after.is_empty() { "" } else { "\n" }, after].concat()
    };
    let result = with_body(body);
    let is_intact =
        find_section_range(&result, &title) == Some(before.len()..result.len() - after.len());
    if is_intact { result } else { with_body(&escape_block_markers(body)) }
}

/// Escapes fence and comment markers, which could pair with one outside `body` and hide a heading.
fn escape_block_markers(body: &str) -> String {
    let marks = [
        ("```", r"\`\`\`"),
        ("~~~", r"\~\~\~"),
        ("<!--", "&lt;!--"),
        ("-->", "--&gt;"),
        ("---", r"\-\-\-"),
    ];
    marks.iter().fold(body.to_owned(), |body, (mark, escaped)| body.replace(mark, escaped))
}

/// Demotes the headings in `body`, so that none ends the section or matches its `title`.
fn nest_headings(body: &str, title: &str, level: usize) -> String {
    let headings = parse_sections(body);
    let highest = headings.iter().map(|section| section.level).min().unwrap_or(usize::MAX);
    let shift = (level + 1).saturating_sub(highest);
    let mut result = String::new();
    let mut copied = 0;
    for inner in headings {
        let has_same_title =
            !find_matching_labels([&inner], |inner| &inner.title, &[title]).is_empty();
        if shift > 0 || has_same_title {
            result.push_str(&body[copied..inner.heading.start]);
            result.push_str(&match inner.level + shift {
                lowered @ ..=6 if !has_same_title => {
                    format!("{} {}", "#".repeat(lowered), inner.title)
                }
                _ => format!("**{}**\n", inner.title),
            });
            copied = inner.heading.end;
        }
    }
    result.push_str(&body[copied..]);
    result.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::{find_section_range, replace_section};

    const TEXT: &str = "---\n# Log\na: 1\n---\n```\n## Log\n```\n<!--\n## Log\n-->\n## Log (old)\nx\n\
                        ##📋 log： <!-- c -->\ny\n### Inner\nz\n\nNext\n====\nw";

    #[test]
    fn a_section_runs_to_the_next_heading_as_high() {
        let body = |title| find_section_range(TEXT, title).map(|range| &TEXT[range]);
        assert_eq!(body("Log"), Some("y\n### Inner\nz\n\n"));
        assert_eq!(
            (body("## Inner"), body("next"), body("Absent")),
            (Some("z\n\n"), Some("w"), None)
        );
    }

    #[test]
    fn only_the_body_changes() {
        assert_eq!(replace_section(TEXT, "Log", "new\n"), TEXT.replace("y\n### Inner\nz", "\nnew"));
        assert_eq!(replace_section("a", "Log", "new"), "a\n\n## Log\n\nnew\n");
        assert_eq!(replace_section("", "Log", "# A\n## B"), "## Log\n\n### A\n#### B\n");
    }

    #[test]
    fn applying_twice_changes_nothing_and_loses_nothing() {
        for text in ["", "## Log", "```\nopen", "## Log\n## Kept\n```\nk\n```\n<!-- k -->", TEXT] {
            for body in ["", "a", "## Log\nb", "A\n===", "```\n## c", "<!-- d", "---"] {
                let once = replace_section(text, "Log", body);
                assert_eq!(replace_section(&once, "Log", body), once);
                assert_eq!(find_section_range(&once, "Kept").is_some(), text.contains("Kept"));
            }
        }
    }
}
