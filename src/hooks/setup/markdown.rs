//! Our part of a Markdown file, between two comments.

use std::ops::Range;

use pulldown_cmark::{Event, Parser};

use super::MergeError;

const BEGIN: &str = "<!-- gatefold:begin (`gatefold setup` rewrites this part) -->";
const END: &str = "<!-- gatefold:end -->";

/// From the first comment to the end of the second's line. One quoted in a code block is neither.
fn find_section(text: &str) -> Result<Option<Range<usize>>, MergeError> {
    let comments = |start: &str| -> Vec<Range<usize>> {
        let events = Parser::new(text).into_offset_iter();
        let ours = events
            .filter(|(event, _)| matches!(event, Event::Html(html) if html.starts_with(start)));
        ours.map(|(_, range)| range).collect()
    };
    match (&comments("<!-- gatefold:begin")[..], &comments(END)[..]) {
        ([], []) => Ok(None),
        ([begin], [end]) if begin.start < end.start => Ok(Some(begin.start..end.end)),
        ([.., unmatched], _) | (_, [.., unmatched]) => Err(MergeError {
            predicate:
                "does not have exactly one `gatefold:begin` comment and then one `gatefold:end`"
                    .into(),
            line: Some(text[..unmatched.start].matches('\n').count() + 1),
        }),
    }
}

pub(crate) fn add_section(text: &str, body: &str) -> Result<String, MergeError> {
    let section = format!("{BEGIN}\n{body}{END}\n");
    if let Some(old) = find_section(text)? {
        return Ok([&text[..old.start], &section, &text[old.end..]].concat());
    }
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    let merged = [text, gap, &section].concat();
    match find_section(&merged)? {
        Some(_) => Ok(merged),
        None => Err(MergeError {
            predicate: "ends inside a code block".into(),
            line: Some(text.lines().count()),
        }),
    }
}

pub(crate) fn remove_section(text: &str) -> Result<String, MergeError> {
    let Some(old) = find_section(text)? else { return Ok(text.into()) };
    let (before, after) = (&text[..old.start], &text[old.end..]);
    // Keep the added blank line if it now separates two texts.
    let is_redundant = before.ends_with("\n\n") && (after.is_empty() || after.starts_with('\n'));
    Ok([&before[..before.len() - usize::from(is_redundant)], after].concat())
}

/// Whether the user's own text imports `AGENTS.md`.
pub(crate) fn imports_agents_file(text: &str) -> Result<bool, MergeError> {
    let (own, mut in_code) = (remove_section(text)?, false);
    Ok(Parser::new(&own).any(|event| match event {
        Event::Start(pulldown_cmark::Tag::CodeBlock(_))
        | Event::End(pulldown_cmark::TagEnd::CodeBlock) => {
            in_code = !in_code;
            false
        }
        Event::Text(text) if !in_code => {
            text.split_whitespace().any(|word| matches!(word, "@AGENTS.md" | "@./AGENTS.md"))
        }
        _ => false,
    }))
}
