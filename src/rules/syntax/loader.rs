//! Loads the raw routes, with their includes, groups and overlays applied.

use std::sync::Arc;

use serde_json::Value;

use super::expand::{Expander, insert_missing};
use super::overlay::{self, AppliedOverlay};
use super::{raw, toml_file};
use crate::diagnostic::{Finding, Source, Span};
use crate::rules::is_id;
use crate::rules::sources::RuleFiles;

/// The file in `rules/` whose settings every route has.
const SHARED_SETTINGS: &str = "settings.toml";

pub(crate) struct LoadedRoute {
    pub id: String,
    pub source: Arc<Source>,
    pub raw: raw::Route,
    pub overlays: Vec<AppliedOverlay>,
    /// False if one of its files could not be read. It is then empty, as any name in it might seem unknown.
    pub is_readable: bool,
}

/// In the order of work: by priority, then by id.
pub(crate) fn load_routes(files: &RuleFiles, diagnostics: &mut Vec<Finding>) -> Vec<LoadedRoute> {
    let shared: Option<raw::Table<Value>> = match files.library.get(SHARED_SETTINGS) {
        Some(source) => toml_file::read_toml(source, diagnostics),
        None => Some(raw::Table::new()),
    };
    let mut routes = Vec::new();
    for (name, source) in &files.routes {
        let Some(id) = toml_file::strip_toml_extension(name) else { continue };
        if !is_id(id) {
            let fix = "put it directly in `routes/`, named with letters, digits, `-`, `_` and `.`";
            diagnostics.push(
                Span::file_start(source)
                    .create_diagnostic(format!("`{id}` cannot be a route's id"), fix),
            );
        }
        let initial_count = diagnostics.len();
        let mut errors = Vec::new();
        let read: Option<raw::Route> = toml_file::read_with_errors(source, &mut errors);
        match errors.iter().find(|error| error.unknown_key.as_deref() == Some("extends")) {
            Some(error) => diagnostics.push(Finding {
                message: "this is an overlay, not a route".into(),
                fix: "move it to `overlays/`".into(),
                ..error.finding.clone()
            }),
            None => diagnostics.extend(errors.into_iter().map(|error| error.finding)),
        }
        if read.as_ref().is_some_and(|raw| raw.phase.is_empty())
            && diagnostics.len() == initial_count
        {
            let fix = "add a `[[phase]]` with an `id`";
            diagnostics
                .push(Span::file_start(source).create_diagnostic("the route has no phases", fix));
        }
        let parsed = read.is_some() && shared.is_some();
        let (mut raw, mut expander) =
            (read.unwrap_or_default(), Expander::new(&files.library, diagnostics));
        expander.expand(&mut raw);
        insert_missing(&mut raw.settings, shared.clone().unwrap_or_default());
        let is_readable = parsed && expander.is_complete;
        let (id, source) = (id.to_owned(), source.clone());
        routes.push(LoadedRoute { id, source, raw, overlays: Vec::new(), is_readable });
    }
    overlay::apply_overlays(files, &mut routes, diagnostics);
    for route in routes.iter_mut().filter(|route| !route.is_readable) {
        (route.raw, route.overlays) = Default::default();
    }
    routes.sort_by(|a, b| b.raw.priority.cmp(&a.raw.priority).then_with(|| a.id.cmp(&b.id)));
    routes
}
