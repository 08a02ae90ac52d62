//! Which routes and phases an overlay applies to.

use std::sync::Arc;

use crate::diagnostic::{Finding, Source, Span, suggest_rename};
use crate::rules::syntax::loader::LoadedRoute;
use crate::rules::syntax::raw::{self, SpannedString};

/// In place of an id: every route, or every phase that a worker does.
pub(super) const WILDCARD: &str = "*";
/// In an added gate's `check`: the list of the phase's output files.
const OUTPUTS_PARAMETER: &str = "<<outputs>>";

/// Returns the indexes of the routes that `overlay` extends. `stem` is that of its file.
pub(super) fn find_routes(
    overlay: &raw::Overlay,
    source: &Arc<Source>,
    stem: &str,
    routes: &[LoadedRoute],
    diagnostics: &mut Vec<Finding>,
) -> Vec<usize> {
    let default = [stem.to_owned()];
    let ids = overlay.extends.as_ref().map_or(&default[..], |ids| ids.as_slice());
    for id in ids.iter().filter(|id| *id != WILDCARD && routes.iter().all(|route| route.id != **id))
    {
        let fix = suggest_rename(id, routes.iter().map(|route| route.id.as_str()));
        diagnostics.push(match &overlay.extends {
            Some(ids) => ids.span.create_diagnostic(format!("there is no route `{id}`"), fix),
            None => Span::file_start(source).create_diagnostic(
                "the overlay does not say which route it extends",
                format!("add `extends = \"ROUTE\"`: {}", fix.text),
            ),
        });
    }
    (0..routes.len())
        .filter(|&index| ids.iter().any(|id| id == WILDCARD || *id == routes[index].id))
        .collect()
}

/// Returns the phases of `route` that `key` names.
pub(super) fn match_phases(route: &raw::Route, key: &str) -> Vec<usize> {
    let is_work = |phase: &raw::Phase| {
        phase.ask.is_none()
            && phase.run.is_none()
            && phase.command.is_none()
            && phase.command_from.is_none()
            && !phase.writes.is_empty()
    };
    if key != WILDCARD {
        return Vec::from_iter(find_phase(route, key));
    }
    (0..route.phase.len()).filter(|&index| is_work(&route.phase[index])).collect()
}

/// `id` may be a former one, so that an overlay still applies after its route renames a phase.
pub(super) fn find_phase(route: &raw::Route, id: &str) -> Option<usize> {
    route.phase.iter().position(|phase| phase.id() == id).or_else(|| {
        route.phase.iter().position(|phase| {
            phase.renamed_from.iter().flat_map(|ids| ids.as_slice()).any(|former| former == id)
        })
    })
}

/// Replaces `<<outputs>>` in the gate's script.
pub(super) fn bind_outputs(mut gate: raw::Gate, route: &raw::Route, phase: usize) -> raw::Gate {
    let format_term = |name: &SpannedString| {
        Some(if route.artifacts.get(name)?.is_collection() {
            format!(" + {}", name.value)
        } else {
            format!(" + [{}]", name.value)
        })
    };
    let terms = String::from_iter(route.phase[phase].writes.iter().filter_map(format_term));
    for script in gate.check.iter_mut().chain(&mut gate.script) {
        script.value = script.replace(OUTPUTS_PARAMETER, &format!("([]{terms})"));
    }
    gate
}
