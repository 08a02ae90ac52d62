//! Finds what kind of name is expected at the cursor. It needs no text that parses.

mod code;
mod outline;
mod schema;

use std::ops::Range;
use std::sync::Arc;

pub(super) use code::{CodeCursor, Expectation};
use code::{find_name_range, is_path_char};
pub(super) use outline::repair_toml;
use outline::{NodeKind, Outline, mask_placeholders};
pub(super) use schema::{Meaning, SchemaNode};

use super::rule_root::FileRole;
use crate::diagnostic::{DecodedLiteral, Source, Span, is_word_char};

/// Inserted at the cursor, so that there is a token even where nothing is typed yet.
const MARKER: &str = "gatefold_cursor";

pub(super) struct Cursor {
    pub source: Arc<Source>,
    /// The name that the cursor is in. It may be empty.
    pub name_range: Range<usize>,
    /// A TOML string is expected, and has no quotes yet.
    pub needs_quotes: bool,
    pub site: Site,
}

pub(super) enum Site {
    /// A key of `table`. `assigned_keys` are those that it has already.
    Key {
        table: SchemaNode,
        is_header: bool,
        assigned_keys: Vec<String>,
    },
    /// One of the values that the schema lists.
    Value(SchemaNode),
    Reference(Meaning),
    Code(CodeCursor),
}

impl Cursor {
    pub(super) fn find(source: &Arc<Source>, role: FileRole, offset: usize) -> Option<Self> {
        match role {
            FileRole::Toml(schema_name) => Self::find_in_toml(source, schema_name, offset),
            FileRole::Script | FileRole::UnitTests | FileRole::Template => {
                let (code, span) = (source.text.to_string(), Span::whole_file(source));
                Some(Self::from_code(CodeCursor::find(
                    code,
                    span,
                    offset,
                    role == FileRole::Template,
                )?))
            }
            FileRole::Other => None,
        }
    }

    fn from_code(cursor: CodeCursor) -> Self {
        let name = cursor.span.narrow(&cursor.code, cursor.name_range.clone());
        let Span { source, range } = name.unwrap_or_else(|| cursor.span.clone());
        Self { source, name_range: range, needs_quotes: false, site: Site::Code(cursor) }
    }

    fn find_in_toml(source: &Arc<Source>, schema_name: &str, offset: usize) -> Option<Self> {
        let mut marked = mask_placeholders(&source.text);
        marked.insert_str(offset, MARKER);
        let outline = Outline::parse(&marked);
        let node = outline.nodes.iter().find(|node| node.range.contains(&offset))?;
        let schema = SchemaNode::find(schema_name, &node.path)?;
        let create_cursor = |site, is_part| Self {
            source: source.clone(),
            name_range: find_name_range(&source.text, offset, is_part),
            needs_quotes: node.kind == NodeKind::Bare && schema.has_type("string"),
            site,
        };
        if matches!(node.kind, NodeKind::HeaderKey | NodeKind::Key) {
            let site = schema.find_key_meaning().map(Site::Reference).unwrap_or_else(|| {
                let assigned = outline.assignments.iter().filter_map(|(table_start, path)| {
                    let (key, parent) = path.split_last()?;
                    (*table_start == node.table_start && parent == node.path).then(|| key.clone())
                });
                let is_header = node.kind == NodeKind::HeaderKey;
                Site::Key { table: schema, is_header, assigned_keys: assigned.collect() }
            });
            return Some(create_cursor(site, |c| is_word_char(c) || c == '-'));
        }
        let meaning = match schema.find_value_meaning() {
            None => return Some(create_cursor(Site::Value(schema), is_path_char)),
            Some(meaning @ (Meaning::Script | Meaning::Template)) => meaning,
            Some(meaning) => return Some(create_cursor(Site::Reference(meaning), is_path_char)),
        };
        let is_template = meaning == Meaning::Template;
        let span =
            Span { source: source.clone(), range: node.range.start..node.range.end - MARKER.len() };
        let literal = DecodedLiteral::new(span.get_text())?;
        let code_offset = literal.to_value_offset(offset - span.range.start);
        let code = literal.value;
        let is_file_name = code.chars().all(is_path_char)
            && (is_template && schema.get_key() != "command"
                || code.ends_with(".rhai")
                || code.contains('/'));
        if is_file_name {
            return Some(create_cursor(Site::Reference(meaning), is_path_char));
        }
        Some(Self::from_code(CodeCursor::find(code, span, code_offset, is_template)?))
    }
}
