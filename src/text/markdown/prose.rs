//! Converts blocks to visible text.

use std::ops::Range;

use super::hidden::strip_comments;
use super::{Block, Inline, InlineSpan, Kind, Row, parse_blocks};
use crate::text::data::front_matter::find_body_start;
use crate::text::mapped::Mapped;
use crate::text::tokens::{is_wide, split_words};

/// A text's headings, paragraphs, items and rows, each on one line, with a blank line between.
#[derive(Default)]
pub(crate) struct Flow {
    pub mapped: Mapped,
    /// Each block, and its line in `mapped`.
    pub lines: Vec<(Block, Range<usize>)>,
}

impl Flow {
    /// The flow of some of a text's blocks, with their inline markup.
    pub(crate) fn new(text: &str, blocks: impl IntoIterator<Item = Block>) -> Flow {
        let mut flow = Flow::default();
        for block in blocks.into_iter().filter(has_prose) {
            flow.add_block(block.content.start, block, |mapped, block| match block.kind {
                Kind::Row { .. } => {
                    for cell in Row::new(text, block.content.clone()).cells {
                        if mapped.text().ends_with(|c| c != '\n') {
                            mapped.push("\t", cell.start..cell.start);
                        }
                        mapped.copy(text, cell);
                    }
                }
                _ => unwrap_lines(text, block, None, mapped),
            });
        }
        flow
    }

    /// The same lines without inline markup, mapped to this flow.
    pub(crate) fn strip_markup(&self, inline: &Inline) -> Flow {
        let mut flow = Flow::default();
        for (block, line) in &self.lines {
            flow.add_block(line.start, block.clone(), |mapped, _| {
                inline.visit_spans(&self.mapped.text()[line.clone()], |span| {
                    mapped.push(
                        get_visible_text(&span),
                        line.start + span.source.start..line.start + span.source.end,
                    );
                });
            });
        }
        flow
    }

    fn add_block(&mut self, source: usize, block: Block, write: impl FnOnce(&mut Mapped, &Block)) {
        if self.lines.last().is_some_and(|(_, line)| !line.is_empty()) {
            self.mapped.push("\n\n", source..source);
        }
        let start = self.mapped.text().len();
        write(&mut self.mapped, &block);
        self.lines.push((block, start..self.mapped.text().len()));
    }
}

fn has_prose(block: &Block) -> bool {
    !matches!(block.kind, Kind::Code | Kind::Break | Kind::LinkDefinition)
}

/// Returns the text that a browser shows for `span`. A line-breaking tag becomes a space.
fn get_visible_text<'a>(span: &InlineSpan<'a>) -> &'a str {
    if !span.style.is_hidden {
        return span.text;
    }
    let name = span.text.trim_start_matches(['<', '/']).split([' ', '/', '>']).next().unwrap_or("");
    let breaks =
        ["br", "p", "div", "li", "td", "th"].iter().any(|tag| tag.eq_ignore_ascii_case(name));
    if breaks { " " } else { "" }
}

/// Appends a block's lines as one. A line that ends in two spaces or `\` is followed by `hard_break`.
pub(crate) fn unwrap_lines(
    text: &str,
    block: &Block,
    hard_break: Option<&str>,
    mapped: &mut Mapped,
) {
    let mut lines = block.content_lines(text).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        let Some(next) = lines.peek() else { return mapped.copy(text, line) };
        let kept = text[line.clone()].strip_suffix('\\').unwrap_or(&text[line.clone()]);
        let gap = line.start + kept.len()..next.start;
        let is_hard = text[gap.clone()].starts_with("  ") || gap.start < line.end;
        let separator = hard_break
            .filter(|_| is_hard)
            .unwrap_or_else(|| choose_line_separator(kept, &text[next.clone()]));
        mapped.push(kept, line.start..gap.start);
        mapped.push(separator, gap);
    }
}

pub(super) fn choose_line_separator(before: &str, after: &str) -> &'static str {
    // Both languages use these, so the letters beyond them decide.
    let is_shared = |c| "*_“”‘’—…".contains(c);
    let is_chinese = before.trim_end_matches(is_shared).ends_with(is_wide)
        || after.trim_start_matches(is_shared).starts_with(is_wide);
    if is_chinese { "" } else { " " }
}

/// How many words a reader sees: one for each Han, kana or Hangul character, and one for each
/// word of a spaced script.
pub(crate) fn count_words(markdown: &str) -> usize {
    let body = &markdown[find_body_start(markdown)..];
    let mapped = strip_comments(body);
    let text = mapped.as_ref().map_or(body, Mapped::text);
    let blocks = parse_blocks(text);
    let inline = Inline::new(text, &blocks);
    let count = |block: &Block| {
        let content = &text[block.content.clone()];
        match block.kind {
            Kind::LinkDefinition => 0,
            _ if !has_prose(block) || !Inline::has_markup(content) => split_words(content).count(),
            _ => split_words(Flow::new(text, [block.clone()]).strip_markup(&inline).mapped.text())
                .count(),
        }
    };
    blocks.iter().map(count).sum()
}

#[cfg(test)]
mod tests {
    use super::{Flow, Inline, count_words, parse_blocks};

    fn render_prose(text: &str) -> String {
        let blocks = parse_blocks(text);
        let inline = Inline::new(text, &blocks);
        Flow::new(text, blocks).strip_markup(&inline).mapped.text().replace("\n\n", "|")
    }

    #[test]
    fn only_what_a_reader_sees_is_counted() {
        for (text, expected) in [
            ("---\ntitle: Not this\n---\n# One two #", 2),
            ("---\n\nShe left.\n\n---\n\nHe stayed.", 4),
            ("don't well-known 3.14 含SEO约束。", 7),
            ("[one](http://a.b/c \"t\") ![no](x.png) [two][r] &amp;\n\n[r]: http://a.b", 2),
            ("<div class=\"a b\">one<br>two</div> <!-- no\n\nno -->", 2),
            ("1. [x] un*believ*able\n2. two\n\n* * *", 2),
            ("| a | b |\n|---|---|\n| `c` | d |", 4),
            ("```rust\nlet one\n```\n\n      indented letter", 4),
        ] {
            assert_eq!(count_words(text), expected, "{text}");
        }
    }

    #[test]
    fn wrapped_lines_join_as_their_language_does() {
        assert_eq!(
            render_prose("One\n  two.\nIn room\n12. Yes.\n\n> a\n> b\n>\n> c"),
            "One two. In room 12. Yes.|a b|c"
        );
        assert_eq!(
            render_prose("他走了很远很远的\n路才回到了家里。\n天黑了。\n“好。”"),
            "他走了很远很远的路才回到了家里。天黑了。|“好。”"
        );
        assert_eq!(
            render_prose("他走了很远。\n“好。”\n　　天黑\n　　灯亮"),
            "他走了很远。|“好。”|天黑|灯亮"
        );
        assert_eq!(render_prose("She left.\n---\nTitle\n---"), "She left.|Title");
    }

    #[test]
    fn markup_goes_and_text_stays() {
        assert_eq!(
            render_prose("**注意：**正文，他说**“好”**。**甲:**乙"),
            "注意：正文，他说“好”。甲:乙"
        );
        assert_eq!(
            render_prose("3~5 or 6~7, a[i][j], 2 * 3, \\*x\\* &lt; `a_b` <https://a.b>"),
            "3~5 or 6~7, a[i][j], 2 * 3, *x* < a_b https://a.b"
        );
    }
}
