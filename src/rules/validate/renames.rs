//! Checks that each former id has one successor.

use std::collections::HashSet;

use oxc_index::IndexVec;

use crate::diagnostic::{Finding, Span};
use crate::rules::{Route, RouteId};

pub(crate) fn validate_former_ids(
    routes: &IndexVec<RouteId, Route>,
    diagnostics: &mut Vec<Finding>,
) {
    report_duplicates(routes.iter().map(|route| (&route.former_ids, &route.span)), diagnostics);
    for route in routes {
        report_duplicates(
            route.phases.iter().map(|phase| (&phase.former_ids, &phase.span)),
            diagnostics,
        );
    }
}

fn report_duplicates<'a>(
    items: impl Iterator<Item = (&'a Vec<String>, &'a Span)>,
    diagnostics: &mut Vec<Finding>,
) {
    let mut seen = HashSet::new();
    for (ids, span) in items {
        for id in ids.iter().filter(|id| !seen.insert(*id)) {
            let message = format!("`renamed_from` names `{id}` twice");
            diagnostics
                .push(span.create_diagnostic(message, "a history has one successor: remove one"));
        }
    }
}
