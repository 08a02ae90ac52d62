//! Finds fenced code and HTML comments, whose content is not Markdown structure.

use super::open_items::OpenItems;
use std::ops::Range;

use memchr::memmem;

use crate::text::line_ranges;
use crate::text::mapped::Mapped;

/// An unclosed fence or comment is ordinary text, so that a typo hides nothing from a gate.
#[derive(Default)]
pub(crate) struct Hidden {
    /// Whole lines, fences included.
    pub code: Vec<Range<usize>>,
    pub comments: Vec<Range<usize>>,
}

impl Hidden {
    pub(crate) fn scan(text: &str) -> Hidden {
        let mut hidden = Hidden::default();
        let opens = |offset: usize| {
            ["```", "~~~", "<!--"].iter().any(|opener| text[offset..].starts_with(opener))
        };
        if !memchr::memchr3_iter(b'`', b'~', b'<', text.as_bytes()).any(opens) {
            return hidden;
        }
        // Remembering what never closes, and up to where, keeps the scan linear.
        let mut unclosed: Vec<(&str, usize)> = Vec::new();
        let mut comment_end = 0;
        let (mut resume_offset, mut items) = (0, OpenItems::new(text));
        let mut lines = line_ranges(text);
        while let Some(line) = lines.next() {
            let unquoted =
                |line: &Range<usize>| text[line.clone()].trim_start_matches([' ', '\t', '>']);
            if line.start >= resume_offset {
                items.read_line(&line);
            }
            unclosed.retain(|(_, limit)| line.start < *limit);
            let fence = split_fence(unquoted(&line)).filter(|(fence, info)| {
                line.start >= resume_offset
                    && !info.contains('`')
                    && !unclosed.iter().any(|(open, _)| fence.starts_with(open))
            });
            if let Some((fence, _)) = fence {
                let (mut ahead, limit) = (lines.clone(), items.find_end(&line));
                if let Some(closing) = ahead
                    .by_ref()
                    .take_while(|line| line.start < limit)
                    .find(|line| is_closing_fence(unquoted(line), fence))
                {
                    hidden.code.push(line.start..closing.end);
                    lines = ahead;
                    continue;
                }
                unclosed.push((fence, limit));
            }
            resume_offset = resume_offset.max(line.start);
            let last_tick = text[line.clone()].rfind('`').map_or(0, |offset| line.start + offset);
            while let Some(start) = find_comment_start(text, resume_offset..line.end, last_tick) {
                if comment_end < start + 5 {
                    comment_end =
                        text[start + 2..].find("-->").map_or(usize::MAX, |end| start + end + 5);
                }
                if comment_end > line.end && comment_end > items.find_comment_limit(&line, start) {
                    break;
                }
                resume_offset = comment_end;
                hidden.comments.push(start..resume_offset);
            }
        }
        hidden
    }
}

/// The fence that a line starts with, and what follows it.
fn split_fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let length = line.len() - line.trim_start_matches(mark).len();
    (length >= 3).then(|| line.split_at(length))
}

fn is_closing_fence(line: &str, opening: &str) -> bool {
    split_fence(line)
        .is_some_and(|(fence, rest)| fence.starts_with(opening) && rest.trim().is_empty())
}

/// Whether the whole text is one fence labelled as a document, as a chat answer wraps a file.
pub(crate) fn is_wrapped(text: &str) -> bool {
    let text = text.trim();
    let (Some((first, _)), Some((_, last))) = (text.split_once('\n'), text.rsplit_once('\n'))
    else {
        return false;
    };
    split_fence(first).is_some_and(|(fence, label)| {
        let labels = ["markdown", "md", "json", "yaml", "yml", "toml"];
        let is_document = labels.iter().any(|known| known.eq_ignore_ascii_case(label.trim()));
        is_document && is_closing_fence(last, fence) && find_fenced_lines(text).len() == 1
    })
}

/// The first `<!--` in `range` that is neither escaped nor in a code span. `range` is part of one
/// line, whose last backtick is at the offset `last_tick`.
fn find_comment_start(text: &str, range: Range<usize>, last_tick: usize) -> Option<usize> {
    let (line, mut counted, mut in_span) = (text.get(range.clone())?, 0, false);
    let offset = memmem::find_iter(line.as_bytes(), "<!--").find(|&offset| {
        in_span ^= line[counted..offset].matches('`').count() % 2 == 1;
        counted = offset;
        !(line[..offset].ends_with('\\') || (in_span && last_tick > range.start + offset))
    })?;
    Some(range.start + offset)
}

/// Finds fenced lines as line-based tools do: any line that starts with a fence opens one, which
/// may be unclosed.
pub(crate) fn find_fenced_lines(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut lines = line_ranges(text);
    while let Some(line) = lines.next() {
        // A line such as ```a``` is inline code.
        if let Some((fence, info)) = split_fence(&text[line.clone()])
            && !(fence.starts_with('`') && info.contains('`'))
        {
            let closing = lines.find(|line| is_closing_fence(&text[line.clone()], fence));
            found.push(line.start..closing.map_or(text.len(), |line| line.end));
        }
    }
    found
}

/// Replaces `ranges` with spaces, keeping line ends. Returns `None` if `ranges` is empty.
pub(crate) fn blank_ranges(text: &str, ranges: &[Range<usize>]) -> Option<Mapped> {
    let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
    replace_ranges(text, ranges, |hidden| hidden.bytes().map(blank).collect())
}

/// The text without its comments. `None` if it has none.
pub(crate) fn strip_comments(text: &str) -> Option<Mapped> {
    text.contains("<!--")
        .then(|| replace_ranges(text, &Hidden::scan(text).comments, |_| String::new()))?
}

fn replace_ranges(
    text: &str,
    ranges: &[Range<usize>],
    replacement: impl Fn(&str) -> String,
) -> Option<Mapped> {
    ranges.first()?;
    let mut mapped = Mapped::default();
    let mut copied = 0;
    for range in ranges {
        mapped.copy(text, copied..range.start);
        mapped.push(&replacement(&text[range.clone()]), range.clone());
        copied = range.end;
    }
    mapped.copy(text, copied..text.len());
    Some(mapped)
}

#[cfg(test)]
mod tests {
    use super::Hidden;

    #[test]
    fn fences_and_comments_hide_each_other() {
        let text = "````md\n```\n<!-- a\n````\n`<!--` b <!-- c\n```\n--> d <!--e-->\n```x``` f\n~~~\n<!-- g";
        let hidden = Hidden::scan(text);
        let found: Vec<_> =
            hidden.code.into_iter().chain(hidden.comments).map(|r| &text[r]).collect();
        assert_eq!(found, ["````md\n```\n<!-- a\n````", "<!-- c\n```\n-->", "<!--e-->"]);
    }

    #[test]
    fn many_comment_openers_in_a_code_span_take_linear_time() {
        let text = format!("`{}`{}\n-->", "<!--".repeat(200_000), "a".repeat(1 << 20));
        assert_eq!(Hidden::scan(&text).comments.len(), 0);
    }
}
