//! A tree of XML elements that borrows from its source. Names are compared without their prefix.

use std::borrow::Cow;

use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::reader::Reader;

use super::inline::extract_text;
use crate::text::count_line_ends;

/// Bounds the recursion of the converters.
const MAX_DEPTH: usize = 128;
/// Keeps a tree within the memory limit of a script.
const MAX_NODES: usize = 2_000_000;
/// HTML elements with no content, which some EPUB producers leave unclosed.
const VOID_ELEMENTS: [&str; 5] = ["br", "hr", "img", "link", "meta"];

pub(super) enum Node<'a> {
    Element(Element<'a>),
    Text(Cow<'a, str>),
}

pub(super) struct Element<'a> {
    tag: BytesStart<'a>,
    pub nodes: Vec<Node<'a>>,
}

impl<'a> Element<'a> {
    fn new(tag: BytesStart<'a>) -> Self {
        Self { tag, nodes: Vec::new() }
    }

    pub(super) fn name(&self) -> &str {
        self.tag.local_name().into_inner()
    }

    pub(super) fn get_attribute(&self, name: &str) -> Option<String> {
        let mut attributes = self.tag.html_attributes();
        let mut attributes = attributes.with_checks(false).map_while(Result::ok);
        let value = attributes.find(|found| found.key.local_name().into_inner() == name)?.value;
        Some(unescape(&value).map_or_else(|_| value.to_string(), Cow::into_owned))
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &Element<'a>> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    pub(super) fn find_child(&self, name: &str) -> Option<&Element<'a>> {
        self.children().find(|child| child.name() == name)
    }

    /// Returns the descendants named `name` that are not inside another, in document order.
    pub(super) fn find_all(&self, name: &str) -> Vec<&Element<'a>> {
        self.children()
            .flat_map(|child| if child.name() == name { vec![child] } else { child.find_all(name) })
            .collect()
    }

    /// Returns the text of all descendants.
    pub(super) fn collect_text(&self) -> String {
        let get_text = |node: &Node| match node {
            Node::Element(element) => element.collect_text(),
            Node::Text(text) => text.to_string(),
        };
        self.nodes.iter().map(get_text).collect()
    }
}

/// Parses the archive entry `path`. Returns an unnamed element that contains the root.
pub(super) fn parse_xml<'a>(path: &str, source: &'a str) -> Result<Element<'a>, String> {
    let mut reader = Reader::from_str(source);
    let config = reader.config_mut();
    (config.check_end_names, config.allow_unmatched_ends) = (false, true);
    config.allow_dangling_amp = true;
    build_tree(&mut reader).map_err(|cause| {
        let before = &source[..source.floor_char_boundary(reader.buffer_position() as usize)];
        let line = count_line_ends(before) + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count();
        format!("has invalid XML in `{path}` at line {line}, column {column}: {cause}")
    })
}

fn build_tree<'a>(reader: &mut Reader<&'a [u8]>) -> Result<Element<'a>, String> {
    let (mut current, mut ancestors) = (Element::new(BytesStart::new("")), Vec::new());
    let mut node_count = 0;
    while node_count < MAX_NODES {
        let node = match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(tag) if !VOID_ELEMENTS.contains(&tag.name().into_inner()) => {
                if ancestors.len() == MAX_DEPTH {
                    return Err(format!("elements nest past the limit of {MAX_DEPTH} levels"));
                }
                ancestors.push(std::mem::replace(&mut current, Element::new(tag)));
                continue;
            }
            Event::Start(tag) | Event::Empty(tag) => Node::Element(Element::new(tag)),
            Event::End(tag) if !VOID_ELEMENTS.contains(&tag.name().into_inner()) => {
                let (found, expected) = (tag.name().into_inner(), current.tag.name().into_inner());
                let parent = ancestors.pop().filter(|_| found == expected);
                let parent =
                    parent.ok_or_else(|| format!("`</{found}>` does not close `<{expected}>`"))?;
                current.nodes.shrink_to_fit();
                Node::Element(std::mem::replace(&mut current, parent))
            }
            Event::Text(text) => Node::Text(text.into_inner()),
            Event::CData(text) => Node::Text(text.into_inner()),
            Event::GeneralRef(reference) => Node::Text(resolve_entity(&reference)),
            Event::Eof if ancestors.is_empty() => return Ok(current),
            Event::Eof => return Err(format!("`<{}>` is not closed", current.name())),
            _ => continue,
        };
        current.nodes.push(node);
        node_count += 1;
    }
    Err(format!("the nodes exceed the limit of {MAX_NODES}"))
}

/// An entity that a DTD declares is not expanded, and stays as it is written.
fn resolve_entity(reference: &BytesRef) -> Cow<'static, str> {
    match (reference.resolve_char_ref(), resolve_xml_entity(reference)) {
        (Ok(Some(c)), _) => c.to_string().into(),
        (_, Some(text)) => text.into(),
        // The Markdown parser has the table of HTML entities.
        _ => extract_text(&format!("&{};", &**reference)).into(),
    }
}
