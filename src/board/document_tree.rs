//! Converts a file to a tree of nodes for the page.
//!
//! Every tag comes from this module, so the file's content can only be text. Nothing is hidden from
//! whoever approves it: comments, HTML and link targets are all shown.

use serde::Serialize;
use serde_json::Value;

use crate::text::Document;
use crate::text::data::{Format, front_matter};
use crate::text::mapped::Mapped;
use crate::text::markdown::{Block, Inline, Kind, Row, parse_blocks, unwrap_lines};

/// As JSON, a string or `[tag, children]`. A tag may end in `.class`.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Node {
    Text(String),
    Element(&'static str, Vec<Node>),
}

impl Node {
    pub(crate) fn leaf(tag: &'static str, text: impl Into<String>) -> Self {
        Self::Element(tag, vec![Self::Text(text.into())])
    }
}

pub(crate) fn render_document(path: &str, text: &str) -> Vec<Node> {
    let document = Document::new(path, text.into());
    let verbatim = |text: &str| Node::leaf("pre", text);
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension).to_lowercase();
    if Format::from_path(path) != Format::FrontMatter {
        return vec![document.data().map_or_else(|_| verbatim(text), render_data)];
    }
    if !matches!(extension.as_str(), "md" | "markdown" | "mdx" | "txt") {
        return vec![verbatim(text)];
    }
    let (head, body) = text.split_at(front_matter::find_body_start(text));
    let head =
        (!head.is_empty()).then(|| document.data().map_or_else(|_| verbatim(head), render_data));
    let blocks = parse_blocks(body);
    let renderer = MarkdownRenderer { text: body, inline: Inline::new(body, &blocks) };
    let groups = blocks.chunk_by(|above, next| match next.kind {
        Kind::Item { .. } => matches!(above.kind, Kind::Item { .. }),
        _ => next.kind == Kind::Row { is_header: false },
    });
    head.into_iter().chain(groups.map(|group| renderer.render_group(group))).collect()
}

fn render_data(value: &Value) -> Node {
    let field = |(key, value): (&String, _)| {
        [Node::leaf("dt", key), Node::Element("dd", vec![render_data(value)])]
    };
    match value {
        Value::Object(map) if !map.is_empty() => {
            Node::Element("dl", map.iter().flat_map(field).collect())
        }
        Value::Array(items) if !items.is_empty() => Node::Element(
            "ul.values",
            items.iter().map(|item| Node::Element("li", vec![render_data(item)])).collect(),
        ),
        Value::String(text) if !text.is_empty() => Node::leaf("span", text),
        other => Node::leaf("code", other.to_string()),
    }
}

/// Read as the engine reads it, so a paragraph on each line and `**注意：**正文` come out right.
struct MarkdownRenderer<'a> {
    text: &'a str,
    inline: Inline,
}

impl MarkdownRenderer<'_> {
    /// One block, or the items of a list, or the rows of a table.
    fn render_group(&self, group: &[Block]) -> Node {
        let block = &group[0];
        let node = match block.kind {
            Kind::Heading { level } => Node::Element(
                ["h4.title", "h5", "h6"][level.clamp(1, 3) - 1],
                self.render_content(block),
            ),
            Kind::Paragraph => Node::Element("p", self.render_content(block)),
            Kind::Item { .. } => {
                Node::Element("ul.items", group.iter().map(|item| self.render_item(item)).collect())
            }
            Kind::Row { .. } => {
                Node::Element("table", group.iter().map(|row| self.render_row(row)).collect())
            }
            Kind::Code => {
                Node::leaf("pre", self.text.get(block.content.clone()).unwrap_or_default())
            }
            Kind::Break => Node::Element("hr", Vec::new()),
            Kind::LinkDefinition => Node::leaf("p.unseen", &self.text[block.lines.clone()]),
        };
        if block.is_quoted { Node::Element("blockquote", vec![node]) } else { node }
    }

    /// Numbers stay as typed, since the text may refer to them.
    fn render_item(&self, block: &Block) -> Node {
        let Kind::Item { depth, number, checked } = &block.kind else {
            return Node::Text(String::new());
        };
        let check_box = checked.map_or("", |is_checked| if is_checked { "☑" } else { "☐" });
        let marker = format!("{}{check_box}", &self.text[number.clone()]);
        let marker = Node::leaf("span.marker", if marker.is_empty() { "•" } else { &marker });
        let tag = ["li", "li.depth-1", "li.depth-2", "li.depth-3"][(*depth).min(3)];
        Node::Element(tag, vec![marker, Node::Element("div", self.render_content(block))])
    }

    fn render_row(&self, block: &Block) -> Node {
        let tag = if block.kind == (Kind::Row { is_header: true }) { "th" } else { "td" };
        let cells = Row::new(self.text, block.content.clone()).cells.into_iter();
        Node::Element(
            "tr",
            cells.map(|cell| Node::Element(tag, self.render_line(&self.text[cell]))).collect(),
        )
    }

    fn render_content(&self, block: &Block) -> Vec<Node> {
        const LINE_BREAK: &str = "\u{2028}";
        let mut line = Mapped::default();
        unwrap_lines(self.text, block, Some(LINE_BREAK), &mut line);
        self.render_line(line.text())
    }

    fn render_line(&self, line: &str) -> Vec<Node> {
        let target = |marks: &str| {
            let start = marks.find("](")? + 1;
            Some(Node::leaf("span.unseen", marks.get(start..=marks.rfind(')')?)?))
        };
        let (mut nodes, mut end) = (Vec::new(), 0);
        self.inline.visit_spans(line, |span| {
            nodes.extend(line.get(end..span.source.start).and_then(target));
            end = span.source.end;
            let style = span.style;
            let tags = [
                (style.code, "code"),
                (style.struck, "s"),
                (style.italic, "em"),
                (style.bold, "strong"),
                (style.is_hidden, "span.unseen"),
            ];
            let text = Node::Text(span.text.replace('\u{2028}', "\n"));
            let tags = tags.into_iter().filter(|(applies, _)| *applies);
            nodes.push(tags.fold(text, |inner, (_, tag)| Node::Element(tag, vec![inner])));
        });
        nodes.extend(line.get(end..).and_then(target));
        nodes
    }
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;
    use proptest::prelude::*;

    fn render_json(path: &str, text: &str) -> String {
        let line = |node| serde_json::to_string(node).unwrap() + "\n";
        super::render_document(path, text).iter().map(line).collect()
    }

    #[test]
    fn markdown_is_laid_out_and_hides_nothing() {
        let text = "---\npov: 林\n---\n# 潮\n\n**注意：**涨潮了，\n快走。\n\n<!-- aside -->\n\n\
            See [this](javascript:x) <b>now</b>.\n\n1. one\n   - [x] two\n\n> said\n\na | b\n-|-\n1 | 2\n";
        assert_snapshot!(render_json("a.md", text), @r#"
        ["dl",[["dt",["pov"]],["dd",[["span",["林"]]]]]]
        ["h4.title",["潮"]]
        ["p",["",["strong",["注意："]],"涨潮了，快走。"]]
        ["p",["",["span.unseen",["<!-- aside -->"]]]]
        ["p",["See ","this",["span.unseen",["(javascript:x)"]]," ",["span.unseen",["<b>"]],"now",["span.unseen",["</b>"]],"."]]
        ["ul.items",[["li",[["span.marker",["1."]],["div",["one"]]]],["li.depth-1",[["span.marker",["☑"]],["div",["two"]]]]]]
        ["blockquote",[["p",["said"]]]]
        ["table",[["tr",[["th",["a"]],["th",["b"]]]],["tr",[["td",["1"]],["td",["2"]]]]]]
        "#);
    }

    #[test]
    fn data_is_a_list_of_fields_unless_it_does_not_parse() {
        assert_snapshot!(render_json("a.yaml", "b: [1, x]\na: {}") + render_json("a.json", "{").as_str(), @r#"
        ["dl",[["dt",["b"]],["dd",[["ul.values",[["li",[["code",["1"]]]],["li",[["span",["x"]]]]]]]],["dt",["a"]],["dd",[["code",["{}"]]]]]]
        ["pre",["{"]]
        "#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn any_mix_of_marks_renders_and_keeps_the_last_paragraph(text in "([-*#>|`\\[\\]()<! \n潮：a]|```|---){0,30}") {
            render_json("a.md", &text);
            let closed = format!("{text}\n\nend\n");
            prop_assert!(render_json("a.md", &closed).contains("end"));
        }
    }
}
