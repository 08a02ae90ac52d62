//! The state of every phase.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name_mismatch::find_mismatches_in_small_project;
use super::next::{find_next, list_held};
use crate::Result;
use crate::derive::State;
use crate::diagnostic::Finding;
use crate::engine::{HeldTask, NextQuery, ReadTransaction};
use crate::rules::{Route, RouteId};
use crate::state::ProjectState;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub subjects: Vec<SubjectStatus>,
    /// What keeps whole routes from being listed, or files from being read.
    pub findings: Vec<Finding>,
    pub held: Vec<HeldTask>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubjectStatus {
    pub route: String,
    pub subject: Option<String>,
    pub phases: Vec<PhaseStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PhaseStatus {
    pub id: String,
    pub state: State,
    pub findings: Vec<Finding>,
}

pub(crate) fn describe_subject(state: &ProjectState, route: RouteId, row: usize) -> SubjectStatus {
    let (rules, name) = (&state.rules.routes[route], state.get_name(route, row));
    let phases =
        rules.phases.iter().zip(state.get_states(route, row)).zip(state.get_findings(route, row));
    SubjectStatus {
        route: rules.id.clone(),
        subject: (!name.is_empty()).then(|| name.into()),
        phases: phases
            .map(|((phase, state), findings)| PhaseStatus {
                id: phase.id.clone(),
                state: state.state,
                findings,
            })
            .collect(),
    }
}

pub(crate) fn get_status_page(
    transaction: &ReadTransaction,
    only: Option<&str>,
    offset: usize,
    limit: usize,
) -> Result<(Status, usize)> {
    let state = transaction.get_state();
    let selector = only.map(|text| state.parse_selector(&transaction.deriver, text)).transpose()?;
    let rows: Vec<_> = state.list_selected_rows(selector.as_ref()).collect();
    let describe = |&(route, row): &(RouteId, usize)| {
        let (mut subject, mut cells) =
            (describe_subject(&state, route, row), state.list_row_cells(route, row));
        subject.phases.retain(|_| {
            cells.next().is_some_and(|cell| state.is_selected(selector.as_ref(), cell))
        });
        subject
    };
    let mut subjects = Vec::from_iter(rows.iter().skip(offset).take(limit).map(describe));
    for route in &state.rules.routes {
        omit_removed_phases(route, &mut subjects);
    }
    let status = Status {
        subjects,
        findings: [
            state.list_route_errors(),
            find_mismatches_in_small_project(&transaction.deriver, &state),
        ]
        .concat(),
        held: list_held(transaction)?,
    };
    Ok((status, rows.len()))
}

/// Omits the phases of `route` that an overlay removed, unless one has an error or is the only one
/// selected. All the subjects of a route keep the same phases.
fn omit_removed_phases(route: &Route, subjects: &mut [SubjectStatus]) {
    for id in route.overlays.iter().flat_map(|overlay| &overlay.removed_phases) {
        let rows = Vec::from_iter(subjects.iter_mut().filter(|subject| subject.route == route.id));
        let has_error =
            |phase: &PhaseStatus| phase.id == *id && phase.findings.iter().any(Finding::is_error);
        if rows.iter().all(|row| row.phases.len() > 1 && !row.phases.iter().any(has_error)) {
            rows.into_iter().for_each(|row| row.phases.retain(|phase| phase.id != *id));
        }
    }
}

pub(crate) fn list_problems(transaction: &ReadTransaction, limit: usize) -> Result<Vec<Finding>> {
    let state = transaction.get_state();
    let list_in_state =
        |expected, limit| state.list_problems(|phase| phase.state == expected, Some(limit));
    let (mut findings, route_error_count) =
        (list_in_state(State::Blocked, limit), state.list_route_errors().len());
    if let Some(remaining @ 1..) = limit.checked_sub(findings.len()) {
        findings.extend(
            list_in_state(State::Stale, remaining + route_error_count)
                .into_iter()
                .skip(route_error_count),
        );
    }
    if findings.is_empty() {
        // Tasks may still wait for each other, and a file may have changed under a seal.
        findings = find_next(transaction, &NextQuery::default())?.findings;
        findings.retain(|finding| {
            finding.is_error() || finding.code == crate::diagnostic::code::OUTPUT_CHANGED
        });
    }
    Ok(findings)
}
