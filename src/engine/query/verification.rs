//! `verify`: derives the whole project with no cache.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name_mismatch::find_mismatches;
use crate::derive::{PhaseState, State};
use crate::diagnostic::{Finding, Result, code, format_command};
use crate::engine::ReadTransaction;
use crate::state::{Cell, ProjectState};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    pub ok: bool,
    pub subjects: usize,
    pub findings: Vec<Finding>,
    /// Present where a branch was verified.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Base {
    /// As it was given.
    pub name: String,
    /// Where the rules and settings come from.
    pub commit: String,
    /// What the ledgers and rules are compared with: where the branch left the base, or else `commit`.
    pub since: String,
    /// What a reviewer should look at. None of it fails the branch.
    pub review: Vec<Finding>,
}

/// Also returns the state that it derived.
pub(crate) fn verify_project(
    transaction: &ReadTransaction,
    required: &[String],
) -> Result<(Verification, Arc<ProjectState>)> {
    let deriver = transaction.deriver.for_audit();
    let state = ProjectState::derive_uncached(transaction.loaded.rules.clone(), &deriver);
    let is_invalid = |phase: PhaseState| {
        phase.state == State::Blocked || (phase.state == State::Stale && !phase.is_rework)
    };
    let mut findings = state.list_problems(|phase| is_invalid(phase) || phase.has_notice, None);
    let mut unfinished =
        state.list_cells().filter(|&cell| !state.get_state(cell).state.is_finished()).peekable();
    if let Some(&first) = unfinished.peek().filter(|_| !findings.iter().any(Finding::is_error))
        && unfinished.all(|cell| state.get_state(cell).state == State::Waiting)
    {
        findings.push(state.report_wait_cycle(first));
    }
    let selectors = required
        .iter()
        .map(|text| state.parse_selector(&transaction.deriver, text))
        .collect::<Result<Vec<_>>>()?;
    let required_cells = state
        .list_cells()
        .filter(|&cell| selectors.iter().any(|selector| state.is_selected(Some(selector), cell)));
    findings.extend(report_incomplete_tasks(&state, required_cells));
    let ok = !findings.iter().any(Finding::is_error)
        && !state.list_cells().any(|cell| is_invalid(state.get_state(cell)));
    findings.extend(find_mismatches(&transaction.deriver));
    Ok((
        Verification { ok, subjects: state.count_all_subjects(), findings, base: None },
        state.clone(),
    ))
}

/// Returns an error for each subject's first unfinished task among `cells`, which are in the order of work.
pub(crate) fn report_incomplete_tasks(
    state: &ProjectState,
    cells: impl Iterator<Item = Cell>,
) -> Vec<Finding> {
    let is_unfinished = |phase: PhaseState| !phase.state.is_finished() || phase.has_notice;
    let mut unfinished: Vec<_> =
        cells.filter(|&cell| is_unfinished(state.get_state(cell))).collect();
    unfinished.dedup_by_key(|cell| (cell.route, cell.row));
    let report = |cell: Cell| {
        let task = state.format_task(cell);
        let message = match state.get_state(cell).state {
            State::Done | State::Skipped => {
                format!("`{task}` is required, but it was changed after it was finished")
            }
            other => format!("`{task}` is required, but it is {}", other.name()),
        };
        let fix = format!("finish it: `{}` shows how", format_command(&["explain", &task]));
        Finding::new(code::TASK_INCOMPLETE, message, fix).with_task(task)
    };
    unfinished.into_iter().map(report).collect()
}
