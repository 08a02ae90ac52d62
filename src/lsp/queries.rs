//! Completion, hover and go to definition. All three use the symbols that are valid at the cursor.

use std::ops::Range;
use std::sync::Arc;

use gen_lsp_types::{
    CompletionItem, Hover, Location, MarkupContent, MarkupKind, Position, TextEdit,
};

use super::cursor::{Cursor, repair_toml};
use super::positions::{to_offset, to_range};
use super::rule_root::FileRole;
use super::snapshot::Snapshot;
use super::symbols::{Symbol, list_symbols};
use super::workspace::OpenRuleSet;
use crate::diagnostic::Source;
use crate::rules::Config;
use crate::vfs::{Overlay, ProjectPath};

pub(super) struct Query {
    snapshot: Arc<Snapshot>,
    text: Arc<str>,
    offset: usize,
    /// The name that the cursor is in. It may be empty.
    name_range: Range<usize>,
    needs_quotes: bool,
    symbols: Vec<Symbol>,
}

impl Query {
    /// Returns `None` if no name is expected at `position`.
    pub(super) fn new(
        rule_set: &OpenRuleSet,
        path: &ProjectPath,
        position: Position,
    ) -> Option<Self> {
        let snapshot = rule_set.snapshot.clone();
        let text = snapshot.buffers.get(path)?.text.clone();
        let (offset, role) = (to_offset(&text, position), snapshot.root.classify_file(path));
        let source = Arc::new(Source { path: path.to_string(), text: text.clone() });
        let cursor = Cursor::find(&source, role, offset)?;
        let view = repair_buffers(&snapshot).into();
        let (rules, _) =
            snapshot.load_rules(view, &Config::default(), rule_set.rules.as_ref()).ok()?;
        let symbols = list_symbols(&rules, role, &cursor);
        let Cursor { name_range, needs_quotes, .. } = cursor;
        Some(Self { snapshot, text, offset, name_range, needs_quotes, symbols })
    }

    pub(super) fn list_completions(&self) -> Vec<CompletionItem> {
        let range = to_range(&self.text, &(self.name_range.start..self.offset));
        let create_item = |(index, symbol): (usize, &Symbol)| {
            let new_text = if self.needs_quotes {
                format!("\"{}\"", symbol.name)
            } else {
                symbol.name.clone()
            };
            CompletionItem {
                label: symbol.name.clone(),
                kind: Some(symbol.kind),
                documentation: format_documentation(symbol).map(Into::into),
                sort_text: Some(format!("{index:04}")),
                text_edit: Some(TextEdit { range, new_text }.into()),
                ..CompletionItem::default()
            }
        };
        self.symbols.iter().enumerate().map(create_item).collect()
    }

    pub(super) fn create_hover(&self) -> Option<Hover> {
        let contents = format_documentation(self.find_symbol()?)?.into();
        Some(Hover { contents, range: Some(to_range(&self.text, &self.name_range)) })
    }

    pub(super) fn find_definitions(&self) -> Vec<Location> {
        let mut locations = Vec::new();
        for span in self.find_symbol().into_iter().flat_map(|symbol| &symbol.definitions) {
            let location = self.snapshot.locate_span(span);
            if !locations.contains(&location) {
                locations.push(location);
            }
        }
        locations
    }

    fn find_symbol(&self) -> Option<&Symbol> {
        let name = self.text.get(self.name_range.clone())?;
        let find = |name: &str| self.symbols.iter().find(|symbol| symbol.name == name);
        // The name of a rule file may start with its directory.
        find(name).or_else(|| find(name.strip_prefix("rules/")?))
    }
}

/// A route whose file does not parse would declare nothing.
fn repair_buffers(snapshot: &Snapshot) -> Overlay {
    let mut view = Overlay::clone(&snapshot.view);
    for (path, buffer) in &snapshot.buffers {
        if crate::rules::syntax::toml_file::strip_toml_extension(path).is_some()
            && snapshot.root.classify_file(path) != FileRole::Toml("scenario")
        {
            view.set(path.clone(), Some(repair_toml(&buffer.text).into_bytes().into()));
        }
    }
    view
}

fn format_documentation(symbol: &Symbol) -> Option<MarkupContent> {
    let value = Some(symbol.documentation.clone()).filter(|text| !text.is_empty())?;
    Some(MarkupContent { kind: MarkupKind::Markdown, value })
}
