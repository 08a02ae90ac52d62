//! Lists the names that are valid at a cursor, each with its documentation and its definition.

mod code;
mod declarations;
mod reference;

use gen_lsp_types::CompletionItemKind;
use indexmap::IndexMap;
use indexmap::map::Entry;

use super::cursor::{Cursor, SchemaNode, Site};
use super::rule_root::FileRole;
use crate::diagnostic::Span;
use crate::rules::{Route, RuleSet};

pub(super) struct Symbol {
    pub name: String,
    pub kind: CompletionItemKind,
    /// Markdown.
    pub documentation: String,
    /// Several routes may each declare the name.
    pub definitions: Vec<Span>,
}

impl Symbol {
    fn new(name: &str, kind: CompletionItemKind, documentation: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind,
            documentation: documentation.into(),
            definitions: Vec::new(),
        }
    }

    fn with_definition(self, span: Span) -> Self {
        Self { definitions: vec![span], ..self }
    }
}

/// The most specific symbols come first.
pub(super) fn list_symbols(rules: &RuleSet, role: FileRole, cursor: &Cursor) -> Vec<Symbol> {
    let mut routes = Vec::from_iter(
        rules.routes.iter().filter(|route| is_declared_in(route, &cursor.source.path)),
    );
    if routes.is_empty() {
        // Any other TOML file in `rules/` is data.
        let is_group = regex::regex!(r"(?m)^\[\[?(phase|artifacts|layer|projection|plan|merge)\b");
        if role == FileRole::Toml("group") && !is_group.is_match(&cursor.source.text) {
            return Vec::new();
        }
        routes = rules.routes.iter().collect();
    }
    let symbols = match &cursor.site {
        Site::Key { table, is_header, assigned_keys } => {
            let keys =
                table.list_keys().into_iter().filter(|key| !is_header || key.has_type("object"));
            keys.filter(|key| assigned_keys.iter().all(|assigned| assigned != key.get_key()))
                .map(|key| {
                    Symbol::new(key.get_key(), CompletionItemKind::Property, describe_key(&key))
                })
                .collect()
        }
        Site::Value(schema) => {
            let booleans =
                [("true", ""), ("false", "")].into_iter().filter(|_| schema.has_type("boolean"));
            let values = schema.list_allowed_values().into_iter().chain(booleans);
            values
                .map(|(value, text)| Symbol::new(value, CompletionItemKind::EnumMember, text))
                .collect()
        }
        Site::Reference(meaning) => declarations::list_declarations(rules, &routes, *meaning),
        Site::Code(code) => code::list_code_symbols(rules, &routes, role, code),
    };
    let mut by_name = IndexMap::<String, Symbol>::new();
    for symbol in symbols {
        match by_name.entry(symbol.name.clone()) {
            Entry::Occupied(first) if first.get().kind == symbol.kind => {
                first.into_mut().definitions.extend(symbol.definitions);
            }
            entry => drop(entry.or_insert(symbol)),
        }
    }
    by_name.into_values().collect()
}

/// Whether the file at `path` is the route's own, or one of its overlays, groups or includes.
fn is_declared_in(route: &Route, path: &str) -> bool {
    let artifacts = route.artifacts.iter().map(|artifact| &artifact.span);
    let phases = route.phases.iter().map(|phase| &phase.span);
    let layers = route.layers.iter().map(|layer| &layer.span);
    let settings = route.setting_names.iter().map(|name| &name.span);
    let spans =
        [&route.span].into_iter().chain(artifacts).chain(phases).chain(layers).chain(settings);
    let overlays = route.overlays.iter().map(|overlay| &overlay.source);
    spans.map(|span| &span.source).chain(overlays).any(|source| source.path == path)
}

fn describe_key(key: &SchemaNode) -> String {
    let description = key.find_description().unwrap_or_default();
    let values =
        Vec::from_iter(key.list_allowed_values().iter().map(|(value, _)| format!("`\"{value}\"`")));
    if values.is_empty() {
        description.into()
    } else {
        format!("{description}\n\nOne of {}.", values.join(", ")).trim_start().into()
    }
}
