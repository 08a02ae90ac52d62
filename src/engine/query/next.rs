//! What is the next legal task?

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name_mismatch::{find_mismatches_in_small_project, find_similar_files};
use crate::derive::State;
use crate::diagnostic::{Finding, NextAction, code, format_command};
use crate::engine::ReadTransaction;
use crate::rules::{RuleSet, Subjects};
use crate::state::{Cell, ProjectState, Task};
use crate::store::{Lease, LeaseStage};
use crate::transition::{Actor, check_worker_eligible};
use crate::vfs::compare_naturally;
use crate::{Error, Result};

/// How many findings and commands about other tasks one answer has.
const MAX_LISTED: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct NextQuery {
    /// List every legal task, not only the first.
    pub all: bool,
    pub role: Option<String>,
    pub offset: usize,
    pub limit: Option<usize>,
    /// Who will type the commands.
    pub worker: Option<String>,
    /// A selector: `ROUTE[/SUBJECT[/PHASE]]`, where `*` matches within a segment.
    pub only: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OverallState {
    Ready,
    /// Every legal task is held, or is another role's.
    Waiting,
    Blocked,
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Next {
    pub state: OverallState,
    pub task: Option<Task>,
    /// What is blocked, or was changed under a seal, anywhere in the project or the selection.
    pub findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<Task>>,
    /// How many legal tasks nobody holds.
    pub legal: usize,
    pub held: Vec<HeldTask>,
    /// What to type next.
    pub commands: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldTask {
    pub task: String,
    pub worker: String,
    pub stage: LeaseStage,
    /// What its holder types next.
    pub command: String,
}

/// Returns the unfinished tasks that have a live lease.
pub(crate) fn list_held(transaction: &ReadTransaction) -> Result<Vec<HeldTask>> {
    let (state, mut held) = (transaction.get_state(), Vec::new());
    for lease in transaction.list_leases()?.into_iter().filter(Lease::is_live) {
        let Some(cell) = state.find_cell_by_name(&lease.task) else { continue };
        let (phase, task, worker) = (state.get_state(cell), &lease.task, &lease.worker);
        // Work in the project itself can make its task look finished or waiting before it is submitted.
        let changes_project = lease.is_command
            || (lease.is_in_project(state.get_phase(cell).in_place) && lease.is_open());
        if (phase.state.is_legal() || phase.is_openable || changes_project) && !phase.is_exhausted {
            let command = match (lease.is_command, lease.is_open()) {
                (true, _) => format_command(&["next"]),
                // Only the run knows whether its agent finished.
                (false, _) if lease.is_unattended => format_command(&["run"]),
                (false, true) => NextAction::Complete { task, worker }.to_string(),
                (false, false) => NextAction::Open { task, worker: Some(worker) }.to_string(),
            };
            held.push(HeldTask {
                task: lease.task,
                worker: lease.worker,
                stage: lease.stage,
                command,
            });
        }
    }
    held.sort_by(|a, b| compare_naturally(&a.task, &b.task));
    Ok(held)
}

/// `worker` is who will run the printed commands.
pub(crate) fn describe_task(
    transaction: &ReadTransaction,
    cell: Cell,
    worker: Option<&str>,
) -> Task {
    let state = transaction.get_state();
    let findings = state.get_findings(cell.route, cell.row).swap_remove(cell.phase);
    let context = transaction.deriver.create_context(&state.get_task(cell).subject);
    Task::new(&context, cell.phase, state.get_state(cell), findings, worker)
}

pub(crate) fn find_next(transaction: &ReadTransaction, query: &NextQuery) -> Result<Next> {
    let (state, mut held) = (transaction.get_state(), list_held(transaction)?);
    let selector = query
        .only
        .as_ref()
        .map(|text| state.parse_selector(&transaction.deriver, text))
        .transpose()?;
    let is_selected = |cell: &Cell| state.is_selected(selector.as_ref(), *cell);
    held.retain(|held| state.find_cell_by_name(&held.task).is_some_and(|cell| is_selected(&cell)));
    let held_cells: HashSet<Cell> =
        held.iter().filter_map(|held| state.find_cell_by_name(&held.task)).collect();
    let is_available = |cell: &Cell| {
        !held_cells.contains(cell)
            && (query.role.is_none() || state.get_phase(*cell).role == query.role)
    };
    let available: Vec<Cell> =
        state.list_ready().filter(is_selected).filter(is_available).collect();
    let describe = |cell: &Cell| describe_task(transaction, *cell, query.worker.as_deref());

    let has_problem = |&cell: &Cell| {
        state.get_state(cell).state == State::Blocked || state.get_state(cell).has_notice
    };
    let problems = Vec::from_iter(state.list_cells().filter(has_problem).filter(is_selected));
    // Spares two more passes over the cells.
    let is_finished = problems.is_empty()
        && state.rules.routes.indices().all(|route| state.is_route_finished(route));
    let mut findings = state.collect_problems(problems, Some(MAX_LISTED));
    let mut root_cause = None;
    let overall = if !available.is_empty() {
        OverallState::Ready
    } else if state.list_ready().any(|cell| is_selected(&cell)) || !held.is_empty() {
        OverallState::Waiting
    } else if is_finished && !findings.iter().any(Finding::is_error) {
        OverallState::Done
    } else if findings.iter().any(Finding::is_error)
        || state
            .list_cells()
            .filter(is_selected)
            .any(|cell| state.get_state(cell).state == State::Blocked)
    {
        OverallState::Blocked
    } else if let Some(cell) = state
        .list_cells()
        .filter(is_selected)
        .find(|&cell| state.get_state(cell).state == State::Waiting)
    {
        // What it waits for lies outside the selection, or else there is a cycle.
        root_cause = state.find_root_cause(cell);
        match root_cause {
            Some(root) if state.get_state(root).state.is_legal() => {
                findings.push(report_outside_dependency(&state, cell, root));
                OverallState::Waiting
            }
            Some(root) => {
                findings.extend(state.collect_problems(vec![root], None));
                OverallState::Blocked
            }
            None => {
                findings.push(state.report_wait_cycle(cell));
                OverallState::Blocked
            }
        }
    } else {
        OverallState::Done
    };

    let mut task = available.first().map(describe);
    let mut commands = match &mut task {
        Some(task) => {
            task.findings.extend(find_similar_files(&*transaction.deriver.view, &task.findings));
            task.commands.clone()
        }
        None => held.iter().take(MAX_LISTED).map(|held| held.command.clone()).collect(),
    };
    commands.extend(root_cause.map(|root| format_command(&["next", &state.format_task(root)])));
    if overall == OverallState::Done {
        findings.extend(find_mismatches_in_small_project(&transaction.deriver, &state));
        if state.list_cells().next().is_none() {
            report_empty_routes(&state.rules, &mut findings, &mut commands);
        }
    }
    let page = available.iter().skip(query.offset).take(query.limit.unwrap_or(usize::MAX));
    let tasks = query.all.then(|| page.map(describe).collect());
    Ok(Next { state: overall, task, findings, tasks, legal: available.len(), held, commands })
}

fn report_outside_dependency(state: &ProjectState, cell: Cell, root: Cell) -> Finding {
    let (task, root) = (state.format_task(cell), state.format_task(root));
    let message = format!("`{task}` waits for `{root}`, which is not selected");
    Finding::new(code::WAITING, message, "do that task first").with_task(task).into_warning()
}

fn report_empty_routes(rules: &RuleSet, findings: &mut Vec<Finding>, commands: &mut Vec<String>) {
    for route in &rules.routes {
        let Subjects::Each { globs, .. } = &route.subjects else { continue };
        let start = format_command(&["start", &route.id, "NAME"]);
        let message = format!("the route `{}` has no subjects yet", route.id);
        let fix = format!("add `{}`, or run `{start}`", globs.pattern);
        findings.push(Finding::new(code::NO_SUBJECTS, message, fix).into_warning());
        commands.extend(route.start.is_some().then_some(start));
    }
}

/// Returns why `actor` may not do the task called `name`; nothing if they may.
pub(crate) fn check_eligibility(
    transaction: &ReadTransaction,
    name: &str,
    actor: &Actor,
) -> Result<Vec<Finding>> {
    let (context, phase) = transaction.load_task(name)?;
    Ok(check_worker_eligible(&context, phase, &actor.name, actor.is_agent)
        .err()
        .map_or(Vec::new(), Error::into_findings))
}
