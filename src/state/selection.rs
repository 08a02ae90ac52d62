//! The tasks that a selector names.

use super::{Cell, ProjectState};
use crate::derive::Deriver;
use crate::diagnostic::{Error, Result};
use crate::rules::{RouteId, Selector};

impl ProjectState {
    /// With no selector, every task is selected.
    pub(crate) fn is_selected(&self, selector: Option<&Selector>, cell: Cell) -> bool {
        selector.is_none_or(|selector| {
            selector.matches(
                &self.rules.routes[cell.route],
                self.get_name(cell.route, cell.row),
                Some(cell.phase),
            )
        })
    }

    /// Returns the rows that have a selected task.
    pub(crate) fn list_selected_rows(
        &self,
        selector: Option<&Selector>,
    ) -> impl Iterator<Item = (RouteId, usize)> {
        let routes = self.rules.routes.iter_enumerated().filter(move |(_, rules)| {
            selector.is_none_or(|selector| selector.matches_route(rules))
        });
        routes.flat_map(move |(route, rules)| {
            let is_selected = move |&row: &usize| {
                selector.is_none_or(|selector| {
                    selector.matches_any_phase(rules, self.get_name(route, row))
                })
            };
            self.list_rows(route).filter(is_selected).map(move |row| (route, row))
        })
    }

    /// Fails if `text` selects nothing.
    pub(crate) fn parse_selector(&self, deriver: &Deriver, text: &str) -> Result<Selector> {
        let selector = Selector::parse(text);
        let names_route = selector.is_route_only()
            && self.rules.routes.iter().any(|route| selector.matches_route(route));
        if names_route || self.list_selected_rows(Some(&selector)).next().is_some() {
            Ok(selector)
        } else {
            Err(report_empty_selection(deriver, &selector))
        }
    }
}

/// Names the segment that is wrong, if the selector has no wildcard.
pub(crate) fn report_empty_selection(deriver: &Deriver, selector: &Selector) -> Error {
    let text = &selector.text;
    let check_segments = || {
        let parent = text
            .rsplit_once('/')
            .and_then(|(subject, _)| deriver.rules.parse_subject(subject).ok());
        if parent.is_some_and(|parent| deriver.has_subject(&parent))
            || deriver.rules.parse_task(text).is_ok()
        {
            return deriver.resolve_task(text).map(drop);
        }
        deriver.require_subject(&deriver.rules.parse_subject(text)?)
    };
    match (!selector.has_wildcard()).then(check_segments) {
        Some(Err(error)) => error,
        _ => Error::usage(
            format!("`{text}` selects no task"),
            "write `ROUTE[/SUBJECT[/PHASE]]`, where `*` matches within a segment",
        ),
    }
}
